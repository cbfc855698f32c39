"""A trace as the engine sees it: checked arrays, in order of submission."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import overload

import numpy as np
import pandas as pd

from ..columns import Columns
from ..engine.arrays import NO_TIME, NONE
from ..engine.codes import COMPLETED, OUTCOMES
from ..engine.compile import kernel
from ..errors import TraceError
from .clock import Clock

MAX_REQUESTS = 100_000_000
MAX_DURATION = 1e9
# A request that comes this soon after its session's previous one was waiting for it.
CLOSE_GAP = 5.0
# Logs round their stamps, so that neighbours can seem to overlap by this much.
STAMP_ERROR = 0.005


@dataclass(frozen=True, eq=False)
class Load:
    """Optional arrays are None when nothing needs them. Spans are seconds."""

    trace: Columns
    clock: Clock
    order: np.ndarray | None  # the trace's rows in order of submission, unless they are so already
    submit: np.ndarray
    work: np.ndarray
    delay: np.ndarray | None = None
    cancel_after: np.ndarray | None = None
    fate: np.ndarray | None = None
    leader: np.ndarray | None = None
    follower: np.ndarray | None = None
    gap: np.ndarray | None = None
    recorded_start: np.ndarray | None = None
    recorded_end: np.ndarray | None = None
    cpu: np.ndarray | None = None
    read_rate: np.ndarray | None = None
    remote_read_rate: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.submit)

    @overload
    def sort(self, values: np.ndarray) -> np.ndarray: ...
    @overload
    def sort(self, values: None) -> None: ...
    def sort(self, values: np.ndarray | None) -> np.ndarray | None:
        return values if values is None or self.order is None else values.take(self.order)

    def unsort(self, values: np.ndarray) -> np.ndarray:
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def rows(self, stretch: slice) -> pd.DataFrame:
        """The trace's rows for consecutive requests."""
        return self.trace.frame.iloc[stretch if self.order is None else self.order[stretch]]

    def numbers(self, name: str) -> np.ndarray | None:
        return self.sort(self.trace.numbers(name))

    def amounts(self, name: str) -> np.ndarray | None:
        """A column in which a missing value counts as 0; None if it holds nothing else."""

        def compute() -> np.ndarray | None:
            values = self.numbers(name)
            return np.fmax(values, 0.0) if values is not None and (values > 0).any() else None

        return self.trace.memo(("amounts", name), compute)

    def codes(self, name: str) -> np.ndarray:
        """Equal values have equal codes; -1 where missing."""
        return self.trace.memo(("sorted codes", name), lambda: self.sort(self.trace.codes(name)))


def heaviest_stretch(weight: np.ndarray, length: int) -> slice:
    """The `length` consecutive requests whose weights add up to most."""
    total = np.concatenate([[0.0], weight.cumsum()])
    first = int((total[length:] - total[:-length]).argmax())
    return slice(first, first + length)


def load_of(frame: pd.DataFrame) -> Load:
    trace = _checked(frame)
    clock = Clock.of(trace)
    submit, work = clock.ticks(frame["submit"]), trace.numbers("duration")
    assert work is not None
    if not work.max(initial=0.0) <= MAX_DURATION:
        trace.refuse("duration", np.isnan(work), "every request needs one (0 if it never ran)")
        trace.refuse("duration", work > MAX_DURATION, f"must be seconds, and at most {MAX_DURATION:.0e}")
    load = Load(trace, clock, _order(submit), submit, work)
    load = replace(
        load,
        submit=load.sort(submit),
        work=load.sort(work),
        delay=load.amounts("delay"),
        cancel_after=load.numbers("cancel_after"),
        fate=load.sort(_fates(trace)),
    )
    if trace.is_recording:
        start, end = clock.ticks(frame["start"]), clock.ticks(frame["end"])
        early = round(STAMP_ERROR * clock.ticks_per_second)
        trace.refuse("start", (start != NO_TIME) & (start < submit - early), "must not be before submit")
        earliest_end = np.maximum(start, submit) - early
        trace.refuse("end", (end != NO_TIME) & (end < earliest_end), "must not be before start or submit")
        load = replace(load, recorded_start=load.sort(start), recorded_end=load.sort(end))
    return _with_sessions(load) if "session_id" in trace and len(load) else load


def _order(submit: np.ndarray) -> np.ndarray | None:
    """Ties keep their rows' order. NumPy's stable sort is quick only on rows that are nearly in order."""
    steps_back = np.count_nonzero(submit[1:] < submit[:-1])
    if steps_back <= len(submit) / 4:
        return np.argsort(submit, kind="stable") if steps_back else None
    order = np.argsort(submit)
    instant = np.cumsum(np.diff(submit.take(order), prepend=0) != 0)
    return np.sort(instant << 32 | order) & 0xFFFFFFFF


def _checked(frame: pd.DataFrame) -> Columns:
    if not isinstance(frame, pd.DataFrame):
        raise TraceError(f"a trace is a pandas frame, not a {type(frame).__name__}: load files with wlm.read")
    if missing := [name for name in ("submit", "duration") if name not in frame]:
        found = ", ".join(map(str, frame.columns)) or "none"
        raise TraceError(f"the trace has no {' or '.join(missing)} column (it has: {found})")
    if not frame.columns.is_unique:
        raise TraceError(f"the trace has two columns named {frame.columns[frame.columns.duplicated()][0]}")
    if len(frame) > MAX_REQUESTS:
        raise TraceError(f"the trace has {len(frame):,} requests; the limit is {MAX_REQUESTS:,}")
    return Columns(frame)


def _fates(trace: Columns) -> np.ndarray | None:
    known = {None: COMPLETED} | {name: code for code, name in enumerate(OUTCOMES)}
    codes = trace.factor("outcome").map(lambda name: known.get(name and str(name).lower(), NONE))
    if codes.values == [COMPLETED]:
        return None
    fates = codes.array(np.int8)
    trace.refuse("outcome", fates == NONE, f"must be one of {', '.join(OUTCOMES)}")
    return fates


def _with_sessions(load: Load) -> Load:
    ticks = load.clock.ticks_per_second
    span = load.work if load.delay is None else load.work + load.delay
    ends = load.submit + np.rint(span * ticks).astype(np.int64)
    if load.recorded_end is not None:
        ends = np.where(load.recorded_end == NO_TIME, ends, load.recorded_end)
    sessions = load.codes("session_id")
    leader, follower = np.full(len(load), NONE, np.int32), np.full(len(load), NONE, np.int32)
    gap, latest = np.full(len(load), np.nan), np.full(sessions.max() + 1, NONE, np.int32)
    _link_sessions(sessions, load.submit, ends, ticks, load.trace.is_recording, latest, leader, follower, gap)
    if (given := load.numbers("gap")) is not None and not load.trace.is_recording:
        gap = np.where(leader == NONE, np.nan, given)
    return replace(load, leader=leader, follower=follower, gap=gap)


@kernel
def _link_sessions(
    sessions: np.ndarray,
    submit: np.ndarray,
    ends: np.ndarray,
    ticks_per_second: int,
    recorded: bool,
    latest: np.ndarray,
    leader: np.ndarray,
    follower: np.ndarray,
    gap: np.ndarray,
) -> None:
    for request in range(len(sessions)):
        if sessions[request] < 0:
            continue
        previous, latest[sessions[request]] = latest[sessions[request]], request
        if previous == NONE:
            continue
        pause = (submit[request] - ends[previous]) / ticks_per_second
        if recorded and pause < -STAMP_ERROR:
            continue  # they were seen to overlap, so the one did not wait for the other
        leader[request], follower[previous] = previous, request
        if -STAMP_ERROR <= pause <= CLOSE_GAP:
            gap[request] = max(pause, 0.0)
