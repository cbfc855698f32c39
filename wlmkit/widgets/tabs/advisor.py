"""The tab that takes goals and runs the advisor."""

from __future__ import annotations

from typing import Any

import ipywidgets as ui

from ... import plots
from ...analysis.advisor import Advice, Goal, advise
from ...analysis.study import Study
from ...errors import ConfigError
from ...plots.style import sheet
from ...text import markup, wording
from ..parts import Chart, Text, field, menu, row
from .tab import Edit, Tab, commonest, copyable


class AdvisorTab(Tab):
    def __init__(self, study: Study, edit: Edit) -> None:
        columns = ("group", "user", "label")
        whom = [(f"{c} {name}", {c: name}) for c in columns for name in commonest(study.baseline, c)]
        self.who, self.metric = menu([*whom, ("everyone", {})], 220), menu(["latency", "wait"], 100)
        self.percentile = menu([(f"p{percentile}", percentile) for percentile in (95, 99, 50, 100)], 80)
        self.target = field("5, or a time like 06:00", 170)
        self.goals: list[Goal] = []
        self.advice: Advice | None = None
        self._listed, self.answer, self._frontier, self._edit = Text(), Text(), Chart(), edit
        self._bar = ui.FloatProgress(max=1, layout={"display": "none"})
        self._use = self.button("Use this configuration", self._use_advice, primary=True)
        self._use.layout.display = "none"
        actions = [self.button("Add goal", self.add_goal), self.button("Clear goals", lambda: self._set([]))]
        super().__init__(
            row(self.who, self.percentile, self.metric, Text("within (seconds)"), self.target, *actions),
            self._listed,
            row(self.button("Run the advisor", self.search, primary=True), self._bar, self._use),
            self.answer,
            self._frontier,
        )

    def add_goal(self) -> None:
        text = self.target.value.strip()
        if not text.replace(".", "", 1).replace(":", "", 1).isdecimal():
            raise ConfigError("give the goal in seconds, or as the time (UTC) by which a job must end")
        target: dict[str, Any] = {"deadline": text} if ":" in text else {"seconds": float(text)}
        goal = Goal(**self.who.value, **target, percentile=self.percentile.value, metric=self.metric.value)
        self._set(list(dict.fromkeys([*self.goals, goal])))

    def _set(self, goals: list[Goal]) -> None:
        self.goals = goals
        self._listed.show(*(markup.paragraph(f"Goal: {goal}") for goal in goals))

    def search(self) -> None:
        if not self.goals:
            self.add_goal()
        study = self.draft.study
        self._bar.value, self._bar.layout.display, self._use.layout.display = 0, None, "none"
        self._frontier.show(None)
        self.answer.show(markup.paragraph("Searching from the recorded configuration...", "muted"))
        try:
            self.advice = advise(
                study.trace, study.system, self.goals, calibration=study.calibration, progress=self._advance
            )
        finally:
            self._bar.layout.display = "none"
            self.answer.show()
        self._show(self.advice)

    def _advance(self, done: int, total: int) -> None:
        self._bar.value = round(done / total, 2)

    def _show(self, advice: Advice) -> None:
        spans = advice.goals.drop(columns="met").map(wording.span).replace("never", "too many fail")
        goals = spans.assign(met=advice.goals["met"])
        self.answer.show(
            markup.paragraph(advice.verdict, "good" if advice.meets_goals else "warning"),
            markup.table(goals.rename(columns={"high": "worst of range", "held_out": "held out"})),
            copyable(advice.sql),
            *(markup.paragraph(note, "muted") for note in advice.notes),
        )
        self._use.layout.display = None if advice.sql else "none"
        if advice.frontier["hourly_cost"].nunique() > 1:
            figure = sheet()
            plots.frontier(advice.frontier, figure.add_subplot())
            self._frontier.show(figure)

    def _use_advice(self) -> None:
        assert self.advice
        self._edit(self.advice.system)
