"""The advisor's answer: the script, its rollback, and what it does to everyone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...systems.system import System
from ...text.display import Block, Readable, Sql
from ..prediction import Prediction, scenarios
from ..trials import Bench, Trial
from .goals import Yardstick, slowdown_of_others


@dataclass(frozen=True, repr=False, eq=False)
class Advice(Readable):
    system: System
    sql: str
    rollback: str
    meets_goals: bool  # on the whole trace, across the predicted range
    verdict: str
    goals: pd.DataFrame  # seconds; for a deadline, seconds past it
    prediction: Prediction
    frontier: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """Before and after for every group."""
        return self.prediction.table

    def blocks(self) -> list[Block]:
        answer: list[Block] = [self.verdict, self.goals]
        if self.sql:
            answer += [Sql(self.sql), "p95 latency in seconds, for everyone:", self.table]
            answer += ["To undo it:", Sql(self.rollback)]
        return [*self.prediction.fidelity.beside(answer), *self.notes]


class _Assessment(NamedTuple):
    goals: pd.DataFrame
    others_slowdown: float
    who_pays: str


class Assessor:
    """Holds systems against the goals on the whole trace. Each is replayed once, a corner at a time."""

    def __init__(self, bench: Bench, yardsticks: list[Yardstick]) -> None:
        self.bench, self.yardsticks = bench, yardsticks
        self._assessed: list[tuple[System, _Assessment]] = []

    def _assess(self, system: System) -> _Assessment:
        for known, assessment in self._assessed:
            if known == system:
                return assessment
        bench, study = self.bench, self.bench.study
        trial = bench.baseline if system == study.system else Trial(study, system)
        central = self._figures(trial)
        others = slowdown_of_others(bench, self.yardsticks, trial), bench.who_pays(trial)
        del trial
        corners = scenarios(study, system) if system != study.system else []
        worst = np.max([central, *(self._figures(Trial(study, system, *corner)) for corner in corners)], 0)
        goals = {
            "target": [stick.goal.seconds or 0.0 for stick in self.yardsticks],
            "now": [stick.value(bench.baseline, "all") for stick in self.yardsticks],
            "predicted": central[0],
            "high": worst[0],
            "held_out": worst[1],
            "met": worst[2] == 0,
        }
        names = pd.Index([str(stick.goal) for stick in self.yardsticks], name="goal")
        self._assessed.append((system, _Assessment(pd.DataFrame(goals, names), *others)))
        return self._assessed[-1][1]

    def _figures(self, trial: Trial) -> np.ndarray:
        """By goal: its value on all requests and on the held-out ones, and whether it is missed."""
        sheds = self.bench.sheds_work(trial)
        return np.transpose(
            [
                (
                    stick.value(trial, "all"),
                    stick.value(trial, "held out") if stick.can_split else np.nan,
                    sheds or stick.shortfall(trial, "all") > 0,
                )
                for stick in self.yardsticks
            ]
        )

    def goals(self, system: System) -> pd.DataFrame:
        """`high` is the worst point of the range, and `held_out` is that on requests not searched on."""
        return self._assess(system).goals

    def frontier(self, systems: Iterable[System]) -> pd.DataFrame:
        """The present system and the best found at each size. `latency` is the first goal's figure."""
        rows = {}
        for name, system in (("now", self.bench.study.system), *((_size_name(s), s) for s in systems)):
            goals, others_slowdown, _ = self._assess(system)
            rows[name] = {
                "hourly_cost": np.nan if system.hourly_cost is None else system.hourly_cost,
                "latency": goals["predicted"].iloc[0],
                "high": goals["high"].iloc[0],
                "others_slowdown": others_slowdown,
                "meets_goals": bool(goals["met"].all()),
            }
        return pd.DataFrame.from_dict(rows, "index").sort_values("hourly_cost", kind="stable")

    def verdict(self, system: System) -> str:
        now, (goals, _, who_pays) = self.bench.study.system, self._assess(system)
        if system == now and goals["met"].all():
            return "The goals are met already, and nothing cheaper that meets them was found."
        if system == now:
            return (
                "The goals cannot be met by any change that was tried, "
                "and none came nearer than the present settings."
            )
        if goals["met"].all():
            opening = "This change meets the goals."
        elif (goals["predicted"] <= goals["target"]).all():
            opening = (
                "The goals cannot be met across the predicted range; "
                "this change meets them at its central estimate."
            )
        else:
            opening = "The goals cannot be met; this is the nearest found."
        if now.hourly_cost is not None and system.hourly_cost != now.hourly_cost:
            opening += f" The hourly cost goes from {now.hourly_cost:.2f} to {system.hourly_cost:.2f}."
        return f"{opening} {who_pays}"


def _size_name(system: System) -> str:
    return next((str(setting.value) for setting in system.settings() if setting.lever == "size"), "tuned")
