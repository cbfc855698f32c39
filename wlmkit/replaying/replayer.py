"""Replays of one trace on one system, prepared once for any number of what-ifs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..engine.codes import OUTCOMES
from ..errors import TraceError
from ..systems.schedule import first_system, systems_of
from ..systems.system import System
from .calibration import Calibration, Contention, Outlook
from .fitting import fit
from .load import load_of
from .recording import Recording
from .rules import Rules
from .run_frame import cache_codes, run_frame
from .simulation import Outcome, simulate
from .work import Alone, Work, demands_of

Change = Callable[[pd.DataFrame], pd.DataFrame]
_RESULTS = ["start", "end", "wait", "latency", "grant", "blocked_by", "outcome", "unexplained", "cpu_work"]


class Replayer:
    """`system` is what the trace ran on. Without a `calibration`, a recording is calibrated on itself."""

    def __init__(self, trace: pd.DataFrame, system: System, calibration: Calibration | None = None) -> None:
        systems_of(system)
        self.load = load_of(trace)
        self.trace, self.system = trace, system
        self.recording = Recording(self.load, system) if self.load.trace.is_recording else None
        self._alone: dict[tuple[Contention, bool], Alone] = {}
        if calibration is not None:
            self.calibration = calibration

    @cached_property
    def calibration(self) -> Calibration:
        return fit([self.recording]) if self.recording else Calibration(extremes=(), source="given")

    @cached_property
    def baseline_outcome(self) -> Outcome:
        return self.simulate(self.system)

    @cached_property
    def baseline(self) -> pd.DataFrame:
        return self.frame(self.baseline_outcome)

    def replay(
        self,
        what_if: System | None = None,
        change: Change | None = None,
        contention: Contention | None = None,
        outlook: Outlook = "central",
    ) -> pd.DataFrame:
        """`contention` and `outlook` choose other points in the calibration's range."""
        what_if = self.system if what_if is None else what_if
        if change is None:
            return self.frame(self.simulate(what_if, contention, outlook))
        self._check(what_if)
        alone = self.alone(what_if, contention)
        changed = Replayer(change(self._frame_of(alone)), self.system, self.calibration)
        changed.load.trace.origin = self.load.trace
        load = changed.alone(what_if).load
        return changed.frame(self._run(Alone(load, alone.exponent), what_if, outlook))

    def simulate(
        self, what_if: System, contention: Contention | None = None, outlook: Outlook = "central"
    ) -> Outcome:
        self._check(what_if)
        if self.recording and what_if == self.system:
            return self.recording.baseline
        return self._run(self.alone(what_if, contention), what_if, outlook)

    def _check(self, what_if: System) -> None:
        recorded = systems_of(self.system)
        for system in systems_of(what_if):
            if not any(system is one for one in recorded) and system not in recorded[1:]:
                system.refuse_as_change(recorded[0], self.load.trace)

    def _run(self, alone: Alone, what_if: System, outlook: Outlook) -> Outcome:
        load, default_cpu = alone.load, first_system(what_if).default_cpu
        if load.cpu is None and default_cpu:
            load = replace(load, cpu=np.full(len(load), default_cpu))
        rules = Rules.of(load, what_if, self.system, with_cache=not self._keeps_recorded_hits(what_if))
        switched_on = what_if.cache_state is not None and what_if.cache_state != self.system.cache_state
        if switched_on and "sql" not in load.trace:
            raise TraceError(
                "the what-if turns the result cache on, but the trace has no sql column to match on"
            )
        return simulate(load, rules, exponent=alone.exponent, stretches=self.stretches(what_if, outlook))

    def stretches(self, system: System, outlook: Outlook = "central") -> list[float]:
        """Time alone under each of its systems, relative to ours. Another vendor's counts as equal."""
        ours, theirs = first_system(self.system), first_system(system)
        reference = (ours if type(ours) is type(theirs) else theirs).scale
        return [self.calibration.scaling.stretch(reference, one.scale, outlook) for one in systems_of(system)]

    def _keeps_recorded_hits(self, what_if: System) -> bool:
        return self.recording is not None and what_if.cache_state == self.system.cache_state

    @cached_property
    def _work(self) -> Work:
        assert self.recording
        return Work(self.recording)

    def alone(self, what_if: System, contention: Contention | None = None) -> Alone:
        contention = contention or self.calibration.contention
        key = (contention, self._keeps_recorded_hits(what_if))
        if key not in self._alone and self.recording:
            self._alone[key] = self._work.alone(contention, self.stretches(self.system), new_cache=not key[1])
        elif key not in self._alone:
            demands = demands_of(self.load, self.load.work, first_system(self.system))
            self._alone[key] = Alone(replace(self.load, **demands._asdict()))
        return self._alone[key]

    def _frame_of(self, alone: Alone) -> pd.DataFrame:
        """The trace without its contention, for a change to the workload to work on."""
        load = alone.load
        arrays = {"duration": load.work, "cpu": load.cpu, "gap": load.gap}
        arrays |= {"delay": load.delay, "cancel_after": load.cancel_after}
        columns: dict[str, Any] = {name: load.unsort(v) for name, v in arrays.items() if v is not None}
        if load.fate is not None:
            columns["outcome"] = pd.Categorical.from_codes(load.unsort(load.fate), OUTCOMES)
        if self.recording and load.leader is not None:
            # Requests that were seen to overlap their session must not be put in line behind it.
            linked = (load.leader >= 0).astype(np.int64)
            order = np.argsort(load.codes("session_id"), kind="stable")
            chain = np.empty(len(load), np.int64)
            chain[order] = np.cumsum(1 - linked[order])
            if chain.max() > self.trace["session_id"].nunique():
                columns["session_id"] = load.unsort(chain)
        return self.trace.drop(columns=_RESULTS, errors="ignore").assign(**columns)

    def frame(self, outcome: Outcome) -> pd.DataFrame:
        extra = cache_codes(outcome)
        if self._keeps_recorded_hits(outcome.rules.system):
            extra = {name: values for name, values in extra.items() if name not in self.trace}
        progress, cpu = outcome.sim.sharing.progress, outcome.load.cpu
        if cpu is not None and len(progress) and self.calibration.source in ("given", "logged"):
            extra["cpu_work"] = np.fmax(progress, 0.0) * cpu / outcome.load.clock.ticks_per_second
            if "cpu" not in self.trace:
                extra["cpu"] = cpu.copy()
        return run_frame(outcome, self.recording.unexplained if self.recording else None, extra)


def replay(
    trace: pd.DataFrame, system: System, what_if: System | None = None, change: Change | None = None
) -> pd.DataFrame:
    """The run of `trace`, which ran on `system`, under `what_if` and with `change` made to the workload."""
    return Replayer(trace, system).replay(what_if, change)
