"""Measures the work that each request got through in a run, for any guess at what they asked for."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from ..engine.arrays import EVENT, NONE
from ..engine.entry import measure_work
from .bundles import sharing_of, state_of
from .load import Load
from .phases import phases
from .simulation import EVENTS_PER_CALL, Outcome
from .tables import Tables


class Meter:
    def __init__(self, run: Outcome) -> None:
        self.rules, self.route, results = run.rules, run.results.route, run.results
        shared = Tables(run.rules.parts, 1).routes["share"] != NONE
        ran = np.flatnonzero(
            shared.take(self.route) & (results.start >= results.submit) & (results.end > results.start)
        )
        times = np.concatenate([results.end[ran], results.start[ran]])
        order = times.argsort(kind="stable")  # at one instant, ends come first
        self.events = np.empty(len(order), EVENT)
        self.events["time"], self.events["starts"] = times.take(order), order >= len(ran)
        self.events["request"] = ran.take(order, mode="wrap")

    def progress(self, load: Load, exponent: float) -> np.ndarray | None:
        """Ticks at full speed, given the load's demands. NaN where nothing slows one; None if all."""
        tables, state = Tables(self.rules.parts, load.clock.ticks_per_second), state_of(load)
        sharing, left = sharing_of(load, self.rules, tables), self.events
        if not len(sharing.kind):
            return None
        sharing.pace["exponent"] = exponent
        for system, _, until in phases(load, self.rules.system):
            tables.switch_to(system)
            sharing.pace["switched"] = sharing.pace["changed"] = True
            stop = bisect_left(left["time"], until)
            for first in range(0, stop + 1, EVENTS_PER_CALL):
                last = min(first + EVENTS_PER_CALL, stop)
                reached = until if last == stop else int(left["time"][last])
                measure_work(state, sharing, tables.routes, self.route, left[first:last], reached)
            if not len(left := left[stop:]):
                break
        return sharing.progress
