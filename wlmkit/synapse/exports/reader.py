"""A trace from the DMVs or from Log Analytics."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...engine.codes import CACHED, COMPLETED, UNFINISHED
from ...errors import TraceError
from ...reading import assembly, sessions
from ...reading.assembly import having
from ...reading.table import Table
from ...reading.times import seconds
from ...text.wording import counted
from . import analytics, details, snapshots
from .layouts import LOG_ANALYTICS, REQUESTS, SESSIONS, STEPS, WAITS
from .states import refuse, states

_TICK = np.timedelta64(4, "ms")  # a datetime is rounded to a 300th of a second
_WORKING_COLUMNS = ["number", "status", "compiled", "seen", "file", "row"]


def trace(tables: Sequence[Table]) -> pd.DataFrame:
    notes: list[str] = []
    logs = analytics.sort(having(tables, LOG_ANALYTICS), notes)
    if logs.requests and having(tables, REQUESTS):
        raise TraceError(
            f"{logs.requests[0].name} is from Log Analytics. Read it or the DMV's requests, not both"
        )
    requests = logs.requests or assembly.requests_among(tables, REQUESTS)
    listings = having(tables, SESSIONS)
    frame = (analytics if logs.requests else snapshots).merged(requests, states(requests, listings), notes)
    frame = _timed(requests, frame, notes)
    notes += sessions.remarks(frame, listings)
    if waits := having(tables, WAITS) + logs.waits:
        frame["lock_wait"] = details.lock_waits(waits, frame, notes)
        frame["delay"] += frame["lock_wait"]
    if steps := having(tables, STEPS) + logs.steps:
        frame = frame.assign(**details.step_seconds(steps, frame, notes))
    if "group" in frame and frame["group"].notna().any():
        # A hit took no grant, but the same statement would need one on a miss.
        frame["governed"] = frame["group"].notna() | (frame["outcome"] == "cached")
    frame = assembly.in_order(frame, frame["number"].to_numpy())
    return assembly.finished(frame, tables, notes, without=_WORKING_COLUMNS)


def _timed(tables: Sequence[Table], frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Spans come from the stamps, because total_elapsed_time includes the queue."""
    submit, start, compiled, end, status = (
        frame[name].to_numpy() for name in ("submit", "start", "compiled", "end", "status")
    )
    unfinished, remedy = status == UNFINISHED, "Correct or remove the row"
    end = np.where(unfinished, np.datetime64("NaT", "ns"), end)
    refuse(tables, frame, np.isnat(end) & ~unfinished, "end_time", f"but {{request}} has finished. {remedy}")
    for column, moment, other, earliest in (
        ("start_time", start, "submit_time", submit),
        ("end_time", end, "start_time", start),
        ("end_time", end, "submit_time", submit),
    ):
        problem = f"which is before the {other} of {{request}}. {remedy}"
        refuse(tables, frame, moment < earliest - _TICK, column, problem)
    if (unstamped := (status == COMPLETED) & np.isnat(start)).any():
        notes.append(
            f"{counted(unstamped.sum(), 'completed request')} had no start_time, and got the submit_time."
        )
    start = np.where(unstamped, submit, np.maximum(start, submit))
    end = np.maximum(end, np.fmax(start, submit))
    columns = assembly.timing(submit, start, end)
    running = unfinished & ~np.isnat(start)
    columns["duration"][running] = seconds(start[running], frame["seen"].to_numpy()[running])
    # Some pools stamp the end of compilation after the start. It is then part of the duration.
    compiled_first = ~(compiled > start) & ~(compiled > end)
    columns["delay"] = np.fmax(np.where(compiled_first, seconds(submit, compiled), 0), 0)
    if "result_cache_hit" in frame:
        status = np.where((status == COMPLETED) & (frame["result_cache_hit"] == 1), CACHED, status)
    if (
        len(frame) >= 20
        and not (submit[:1000].view(np.int64) % 10**9).any()
        and not (columns["duration"] % 1).any()
    ):
        notes.append("The times have lost their milliseconds, so short waits and durations are rough.")
    return pd.DataFrame({**frame, **columns, "outcome": assembly.outcomes(status)}, copy=False)
