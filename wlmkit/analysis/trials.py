"""Trying changes on a study: what the diagnosis and the advisor share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..engine import codes
from ..errors import ConfigError, TraceError
from ..metrics import grouping
from ..replaying.calibration import Contention, Outlook
from ..replaying.run_frame import spans
from ..systems.system import Setting, System
from ..text.wording import longer
from .grants import lowered_grants
from .study import Study

NOTICEABLE = 0.05
# A user is unlike the rest of their group when their mean run times differ by this factor.
UNLIKE = 3.0


class Trial:
    """One what-if's results as arrays, in order of submission."""

    def __init__(
        self, study: Study, system: System, contention: Contention | None = None, outlook: Outlook = "central"
    ) -> None:
        self.system = system
        self.outcome = study.simulate(system, contention, outlook)
        self.wait, self.duration, self.latency = spans(self.outcome)
        self.failed = self.outcome.results.status > codes.CACHED


class Bench:
    """A study's baseline, to hold trials against. Requests stay in the group that the baseline gave them."""

    def __init__(self, study: Study) -> None:
        self.study, self.load = study, study.load
        self.first_refusal: str | None = None
        self.baseline = Trial(study, study.system)
        group, names = grouping(study.baseline, "group")
        self.group, self.groups = self.load.sort(group), list(names)

    @cached_property
    def user(self) -> np.ndarray:
        return self.load.sort(self.load.trace.factor("user").codes)

    @property
    def users(self) -> list[str | None]:
        return self.load.trace.factor("user").values

    def within(self, stretch: slice) -> Bench:
        """The same for consecutive requests of a long trace, to search on."""
        return Bench(Study(self.load.rows(stretch), self.study.system, self.study.calibration))

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values, len(self.groups))

    def attempt(self, system: System) -> Trial | None:
        """None if the trace or the hardware given cannot tell what the system would do."""
        try:
            return Trial(self.study, system)
        except (ConfigError, TraceError) as error:
            self.first_refusal = self.first_refusal or str(error)
            return None

    def sheds_work(self, trial: Trial) -> bool:
        """Whether any group has more failures than before."""
        return bool(trial.failed.any() and (self.by_group(trial.failed) > self._failures).any())

    @cached_property
    def _failures(self) -> np.ndarray:
        return self.by_group(self.baseline.failed)

    def lowers_grants(self, trial: Trial) -> bool:
        return lowered_grants(self.baseline.outcome, trial.outcome) is not None

    @cached_property
    def _payers(self) -> tuple[np.ndarray, list[str]]:
        """Groups, split where a heavy user would hide what happens to a light one."""
        payer, names = self.group.copy(), [str(name) for name in self.groups]
        cells, pairs = pd.factorize(self.group * np.int64(len(self.users)) + self.user)
        requests, seconds = np.bincount(cells), np.bincount(cells, self.baseline.duration)
        groups, users = np.divmod(pairs, len(self.users))
        of_requests = requests / np.bincount(self.group)[groups]
        of_seconds = seconds / np.maximum(self.by_group(self.baseline.duration), 1e-9)[groups]
        heavier, lighter = of_seconds * (1 - of_requests), of_requests * (1 - of_seconds)
        unlike = np.maximum(heavier, lighter) > UNLIKE * np.minimum(heavier, lighter)
        for cell in np.flatnonzero(unlike & (np.maximum(of_requests, of_seconds) >= 0.1) & (of_requests < 1)):
            payer[cells == cell] = len(names)
            names.append(f"user {self.users[users[cell]]} in {self.groups[groups[cell]]}")
        return payer, names

    def slowing(self, trial: Trial, rows: np.ndarray | bool = True) -> np.ndarray:
        """For each payer, the relative change in the latency of the requests that succeed in both runs."""
        both, (payer, names) = ~(trial.failed | self.baseline.failed) & rows, self._payers
        before, after = (
            np.bincount(payer, np.where(both, r.latency, 0.0), len(names)) for r in (self.baseline, trial)
        )
        return np.divide(after - before, before, out=np.zeros(len(before)), where=before > 0)

    def who_pays(self, trial: Trial) -> str:
        slowing, names = self.slowing(trial), self._payers[1]
        worst = [payer for payer in np.argsort(-slowing, kind="stable")[:5] if slowing[payer] > NOTICEABLE]
        listed = "; ".join(f"{names[payer]} takes {longer(slowing[payer])}" for payer in worst)
        return f"Who pays: {listed}." if worst else f"Nobody slows by more than {NOTICEABLE:.0%} on average."


def applied(system: System, sql: str | None) -> System | None:
    """None if the vendor would refuse it."""
    try:
        return system.apply(sql) if sql else None
    except ConfigError:
        return None


def steps(setting: Setting, direction: int, most: int = 4) -> list[object]:
    """A few choices to one side of the present value, nearest first: more generous if `direction` is 1."""
    here = setting.choices.index(setting.value)
    side = setting.choices[here + 1 :] if direction > 0 else setting.choices[:here][::-1]
    picks = np.unique(np.linspace(0, len(side) - 1, min(most, len(side))).round().astype(int))
    return [side[pick] for pick in picks]


def turned(system: System, setting: Setting, direction: int, most: int = 4) -> Iterator[System]:
    for choice in steps(setting, direction, most):
        if changed := applied(system, setting.sql(choice)):
            yield changed


@dataclass(frozen=True)
class Isolated:
    system: System
    group: str


def isolated(study: Study, system: System, user: str, label: str | None = None) -> Isolated | None:
    """The system with a new group for these requests."""
    changed = applied(system, system.isolate(study.load.trace, user, label))
    if changed is None:
        return None
    new = {setting.group for setting in changed.settings()} - {setting.group for setting in system.settings()}
    return Isolated(changed, str(new.pop())) if new else None
