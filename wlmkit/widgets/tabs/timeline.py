"""The tab that draws the run now and with the change."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ... import plots
from ..parts import Chart, follow, menu
from .tab import Tab


class TimelineTab(Tab):
    VIEWS: tuple[tuple[str, Callable[..., Any]], ...] = (
        ("Queued and running", plots.gantt),
        ("Who holds the system", plots.allocation),
        ("Queue length", partial(plots.allocation, of="queued")),
        ("p95 wait", plots.over_time),
        ("p95 latency", partial(plots.over_time, metric="latency_p95")),
    )

    def __init__(self, after: Chart) -> None:
        self.view, self.before, self.after = menu(self.VIEWS, 220), Chart(), after
        super().__init__(self.view, self.before, self.after)
        follow(lambda: self.attempt(self.refresh), self.view)
        self._drawn: Any = None
        self._top = 0.0

    def refresh(self) -> None:
        draft = self.draft
        if self._drawn != (self.view.index, draft.window):
            before = self._figure(draft.study.baseline, "Now")
            self.before.show(before)
            self._drawn, self._top = (self.view.index, draft.window), before.axes[0].get_ylim()[1]
        try:
            figure = self._figure(draft.run, "With the change") if draft.is_changed else None
        except ValueError:
            figure = None  # the explorer has said why it cannot be replayed
        if figure and self.view.value is not plots.gantt:
            figure.axes[0].set_ylim(top=max(self._top, figure.axes[0].get_ylim()[1]))
        self.after.show(figure)

    def _figure(self, run: pd.DataFrame, title: str) -> Figure:
        """Fixed margins line the two charts up, and halve the time to draw."""
        height = max(2.5, 0.9 + 0.4 * min(run["group"].nunique(), 9))
        figure = Figure(figsize=(10.5, height), dpi=100)
        figure.subplots_adjust(0.13, 0.5 / height, 0.84, 1 - 0.32 / height)
        baseline = self.draft.study.baseline
        window = self.draft.window or (
            baseline["submit"].min(),
            max(baseline["end"].max(), baseline["submit"].max()),
        )
        self.view.value(run, figure.add_subplot(), window=window, title=title)
        return figure
