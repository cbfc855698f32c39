"""The baseline replay of a recording: its own durations, with the waits that no limit explains kept."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..engine import codes
from ..engine.arrays import FOLLOW, NO_TIME
from ..systems.evidence import hidden_waits
from ..systems.plan import Route
from ..systems.schedule import Schedule
from ..systems.system import System
from .load import Load
from .rules import Rules
from .simulation import Outcome, simulate

# A request that failed this close to its timeout was ended by it.
TIMEOUT_SLACK = 1.0
# A cancellation this soon after a scheduled change was the change's doing, not the client's.
CHANGE_SLACK = 60.0


class Recording:
    def __init__(self, load: Load, system: System) -> None:
        assert load.recorded_start is not None and load.recorded_end is not None
        self.system, self.tick = system, 1 / load.clock.ticks_per_second
        self.rules = Rules.of(load, system, system, with_cache=False)
        self.start, self.end = load.recorded_start, load.recorded_end
        self.fate = np.zeros(len(load), np.int8) if load.fate is None else load.fate
        plan, *others = self.rules.plans
        if not others and (waits := load.sort(hidden_waits(load.trace, plan.routes))) is not None:
            # The log counts the queue as run time, which a replay would then count twice.
            self.start = self.start + np.rint(waits / self.tick).astype(np.int64)
            load = replace(load, work=np.maximum(load.work - waits, 0.0), recorded_start=self.start)
        self.load = load

    def _since_submit(self, ticks: np.ndarray) -> np.ndarray:
        return np.where(ticks == NO_TIME, np.nan, np.maximum(ticks - self.load.submit, 0) * self.tick)

    @cached_property
    def wait(self) -> np.ndarray:
        """Until it started or left; NaN if it was still waiting."""
        return self._since_submit(np.where(self.start == NO_TIME, self.end, self.start))

    @cached_property
    def known_delay(self) -> np.ndarray:
        return np.zeros(len(self.load)) if self.load.delay is None else np.fmin(self.load.delay, self.wait)

    def follow(self) -> Outcome:
        """The recording as it happened, watched through the system's rules."""
        left_after = np.where(self.start == NO_TIME, self.wait, np.nan)
        alone = replace(self.load, leader=None, follower=None, gap=None)
        return simulate(replace(alone, delay=self.known_delay, cancel_after=left_after), self.rules, FOLLOW)

    @cached_property
    def unexplained(self) -> np.ndarray:
        """Seconds of waiting before the last opening that each request let go by."""
        if not (self.wait > self.known_delay).any():
            return np.zeros(len(self.load))
        ready = self.follow().results.ready
        waited = np.fmin(self._since_submit(ready), self.wait)  # all of it, if no queue applied
        beyond_delay = np.fmax(waited - self.known_delay, 0.0)
        return np.where(beyond_delay < self.tick / 2, 0.0, beyond_delay)

    def borrowed(self, seconds: np.ndarray) -> np.ndarray:
        """The median of each statement's completed runs; NaN where it has none."""
        statement = self.load.codes("sql")
        lenders = (self.fate == codes.COMPLETED) & (statement >= 0)
        needed = np.zeros(statement.max(initial=0) + 2, bool)
        needed[statement[self.fate != codes.COMPLETED]] = True
        lenders &= needed.take(statement)
        medians = pd.Series(seconds[lenders]).groupby(statement[lenders]).median()
        return medians.reindex(range(len(needed))).to_numpy().take(statement)

    @cached_property
    def _turned_away(self) -> np.ndarray:
        return (self.fate == codes.REJECTED) | (self.fate == codes.QUEUE_TIMEOUT)

    @cached_property
    def as_recorded(self) -> Load:
        """Fixed durations and known delays. A request that was cut short gets just more work than it did,
        so that a rule which explains the cut makes it again."""
        load = replace(self.load, delay=self.known_delay if self.load.delay is not None else None)
        if load.fate is None:
            return load
        fate, work = self.fate.copy(), load.work.copy()
        stopped = np.isin(fate, (codes.TIMED_OUT, codes.KILLED, codes.FAILED, codes.CANCELLED))
        at_limit = np.zeros(len(load), bool)
        for plan in self.rules.plans:
            for limit, spent in (("timeout", work), ("deadline", work + self.wait - self.known_delay)):
                limits = np.array([getattr(route, limit) for route in plan.routes.values])
                if (limits < np.inf).any():
                    seconds = limits.take(load.sort(plan.routes.codes))
                    at_limit |= stopped & (spent >= seconds - np.minimum(TIMEOUT_SLACK, seconds / 10))
        work[at_limit] += 2 * TIMEOUT_SLACK
        work[(fate == codes.KILLED) | (fate == codes.CANCELLED)] += self.tick
        if self._turned_away.any():
            work = np.where(self._turned_away, np.fmax(work, self.borrowed(load.work)), work)
            fate[self._turned_away] = codes.COMPLETED
        by_client = (fate == codes.CANCELLED) & ~at_limit & ~self._ended_by_schedule()
        patience = np.where(by_client, self._since_submit(self.end), np.nan)
        if load.cancel_after is not None:
            patience = np.fmin(patience, load.cancel_after)
        return replace(
            load, fate=fate, work=work, cancel_after=None if np.isnan(patience).all() else patience
        )

    def _ended_by_schedule(self) -> np.ndarray:
        if not isinstance(self.system, Schedule):
            return np.zeros(len(self.load), bool)
        clock = self.load.clock
        last = clock.timestamp(max(self.end.max(), self.load.submit[-1])) + pd.Timedelta(seconds=1)
        phases = self.system.phases(clock.timestamp(self.load.submit[0]), last)
        changes = np.array([NO_TIME // 2, *(clock.tick(begin) for begin, _, _ in phases[1:])])
        latest = changes[np.maximum(changes.searchsorted(self.end, "right") - 1, 0)]
        return (self.end != NO_TIME) & (self.end - latest <= CHANGE_SLACK / self.tick)

    @cached_property
    def baseline(self) -> Outcome:
        delay = self.known_delay + self.unexplained
        load = replace(self.as_recorded, delay=delay if delay.any() else None)
        if self._turned_away.any() and not isinstance(self.system, Schedule):
            # Where the system has no limit that could have turned a request away, the record stands.
            stands = self._turned_away & ~load.sort(self.rules.plans[0].routes.map(_can_wait).array(bool))
            assert load.fate is not None
            load = replace(
                load, fate=np.where(stands, self.fate, load.fate), work=np.where(stands, 0.0, load.work)
            )
        return simulate(load, self.rules)


def _can_wait(route: Route) -> bool:
    quota = route.quota
    limited = (
        quota is not None and min(quota.cap, quota.gate.capacity, quota.gate.running_limit) < codes.UNLIMITED
    )
    return limited or (route.later is not None and _can_wait(route.later))
