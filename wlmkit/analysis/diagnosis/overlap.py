"""Who was running while others lost time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...engine.arrays import NO_TIME
from ...intervals import running_at, staircase
from ..trials import Bench
from .remedies import Turn

# A runaway takes this many times what nine in ten of its user's requests do, and is rare.
RUNAWAY_FACTOR, RUNAWAY_SECONDS = 20.0, 300.0
MAJORITY = 0.5


class Scene:
    """The baseline on one axis of seconds."""

    def __init__(self, bench: Bench) -> None:
        self.bench, run = bench, bench.baseline
        outcome, ticks = run.outcome, bench.load.clock.ticks_per_second
        submit = (outcome.results.submit - bench.load.submit[0]) / ticks
        self.latency = np.nan_to_num(run.latency)
        self.start = submit + np.nan_to_num(run.wait)
        self.end = self.start + run.duration
        self.ready = np.minimum(
            submit + (0.0 if outcome.load.delay is None else outcome.load.delay), self.start
        )
        self.queued = self.start - self.ready
        self.started = outcome.results.start != NO_TIME

    @cached_property
    def runaways(self) -> np.ndarray:
        duration = self.bench.baseline.duration
        usual = pd.Series(duration).groupby(self.bench.user).transform("quantile", 0.9).to_numpy()
        return duration > np.maximum(RUNAWAY_FACTOR * usual, RUNAWAY_SECONDS)

    def running(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """How many of these requests run at each time."""
        return running_at(self.start[rows], self.end[rows], times)


class Loss:
    """Time lost, added up along the axis: each sufferer loses at its own rate between two times."""

    def __init__(self, begin: np.ndarray, end: np.ndarray, rate: np.ndarray) -> None:
        self._times, level = staircase(begin, end, rate)
        self._total = np.concatenate([[0.0], np.cumsum(level[:-1] * np.diff(self._times))])
        self.seconds = float(self._total[-1])

    def part_between(self, begin: np.ndarray, end: np.ndarray) -> np.ndarray:
        return (
            np.interp(end, self._times, self._total) - np.interp(begin, self._times, self._total)
        ) / self.seconds


@dataclass(frozen=True, eq=False)
class Party:
    """A group, or one user in it."""

    group: str
    rows: np.ndarray
    main_user: str | None
    is_user: bool = False

    @property
    def name(self) -> str:
        return f"user {self.main_user}" if self.is_user else self.group

    def turns(self, bench: Bench, levers: tuple, direction: int) -> list[Turn]:
        """A group without settings, such as a built-in one, is tuned by moving its main user out."""
        tunable = any(
            str(s.group).casefold() == str(self.group).casefold() for s in bench.study.system.settings()
        )
        if tunable and not self.is_user:
            return [Turn(levers, direction, self.group)]
        return [Turn(levers, direction, user=self.main_user)] if self.main_user is not None else []


def party(bench: Bench, group: int, weight: np.ndarray, rows: np.ndarray | None = None) -> Party:
    rows = bench.group == group if rows is None else rows
    main = int(np.bincount(bench.user[rows], weight[rows]).argmax())
    return Party(bench.groups[group], rows, bench.users[main])


def neighbour(bench: Bench, group: int, held: np.ndarray, lost: np.ndarray) -> tuple[Party, Party] | None:
    """Who held most of the resource, and who in `group` suffered for it. None if the group crowds itself."""
    by_group = bench.by_group(held)
    others = np.where(np.arange(len(by_group)) == group, 0.0, by_group)
    if others.sum() > MAJORITY * by_group.sum():
        return party(bench, int(others.argmax()), held), party(bench, group, lost)
    hog = party(bench, group, held)
    own = hog.rows & (bench.user == bench.users.index(hog.main_user))
    rest = hog.rows & ~own
    # A user who holds much because they also send the most, and lose the most, is no neighbour.
    if not rest.any() or held[own].sum() <= MAJORITY * held.sum() or own.sum() > rest.sum():
        return None
    return Party(hog.group, own, hog.main_user, is_user=True), party(bench, group, lost, rest)
