"""The window of time that the explorer's numbers and tabs share."""

from __future__ import annotations

from collections.abc import Callable

import ipywidgets as ui
import numpy as np
import pandas as pd
from markupsafe import Markup

from .. import metrics
from ..metrics import times
from ..metrics.timelines import Window, extent, intervals
from ..text import wording
from .parts import Text, button, follow


class WindowPicker(ui.HBox):
    def __init__(self, run: pd.DataFrame, on_change: Callable[[Window | None], None]) -> None:
        spans = times.spans(run)
        first, step, count = intervals(*extent(spans), None, about=1000)
        self._edges, self._on_change = spans.clock(first + step * np.arange(count + 1)), on_change
        self.slider = ui.IntRangeSlider(
            value=(0, count), min=0, max=count, readout=False, layout={"flex": "1 1 200px"}
        )
        self._label = Text("the whole trace", width="260px", flex="none", margin="2px 2px 2px 12px")
        worst = metrics.worst_period(run)
        buttons = [
            button("Worst queueing", lambda: self.zoom(worst)),
            button("Whole trace", lambda: self.zoom(None)),
        ]
        buttons[0].disabled = worst is None
        children = [
            Text(Markup("<b>Window</b>"), flex="none", margin="2px 12px 2px 2px"),
            self.slider,
            self._label,
            *buttons,
        ]
        super().__init__(children, layout={"align_items": "center", "margin": "0 0 6px 0"})
        follow(self._moved, self.slider)

    def zoom(self, window: Window | None) -> None:
        last = len(self._edges) - 1
        if window is None:
            self.slider.value = 0, last
        else:
            begin, end = self._edges.searchsorted(window[0], "right") - 1, self._edges.searchsorted(window[1])
            self.slider.value = max(int(begin), 0), min(int(end), last)

    def _moved(self) -> None:
        begin, end = self.slider.value
        begin = min(begin, len(self._edges) - 2)
        window = self._edges[begin], self._edges[max(end, begin + 1)]
        whole = self.slider.value == (0, len(self._edges) - 1)
        self._label.show("the whole trace" if whole else wording.period(*window))
        self._on_change(None if whole else window)
