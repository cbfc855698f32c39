"""What the waits and the steps add to a request: time behind locks, moving data and returning rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...reading.assembly import stacked
from ...reading.table import Table
from ...reading.times import seconds, times
from ...strings import places
from ...text.wording import counted

_NOT_A_LOCK = "concurrency|^connection$"
_STEPS = {"move_seconds": "(?:move|copy|shuffle|broadcast|roundrobin)operation$", "return_seconds": "^return"}


def lock_waits(tables: Sequence[Table], frame: pd.DataFrame, notes: list[str]) -> np.ndarray:
    """Seconds between compiling and starting in which a request waited for at least one lock."""
    waits = stacked([_logged_locks(table) if "requestid" in table else _locks(table) for table in tables])
    waits["at"] = places(waits["request"], frame["request_id"])
    waits = waits[waits["at"] >= 0]
    at = waits["at"].to_numpy()
    submit, delay = frame["submit"].to_numpy()[at], frame["delay"].to_numpy()[at]
    queued = np.fmin(frame["wait"].to_numpy()[at], seconds(submit, frame["seen"].to_numpy()[at]))
    begin = np.clip(seconds(submit, waits["asked"].to_numpy()), delay, queued)
    end = np.clip(seconds(submit, waits["until"].to_numpy()), delay, queued)
    # A request asks for several locks at once, and snapshots repeat them: count each second once.
    spans = pd.DataFrame({"at": at, "begin": begin, "end": end}).dropna().sort_values(["at", "begin"])
    covered = spans.groupby("at")["end"].cummax().groupby(spans["at"]).shift()
    fresh = (spans["end"] - np.fmax(spans["begin"], covered)).clip(lower=0)
    total = np.bincount(spans["at"], fresh, len(frame)).astype(float)
    notes.append(
        f"The waits show {counted((total > 0).sum(), 'request')} behind locks; "
        "a lock wait that they did not catch counts as queueing."
    )
    return total


def _locks(table: Table) -> pd.DataFrame:
    asked, acquired = times(table, "request_time", "acquire_time")
    until = acquired
    if len(table):  # one that is still pending lasts at least to the last moment that the snapshot shows
        until = np.where(np.isnat(acquired), np.fmax.reduce(np.fmax(asked, acquired)), acquired)
    is_lock = ~table.test("type", _NOT_A_LOCK) & ~table.test("object_type", "^system$")
    return pd.DataFrame({"request": table.text("request_id"), "asked": asked, "until": until})[
        is_lock
    ].reset_index()


def _logged_locks(table: Table) -> pd.DataFrame:
    """Log Analytics has a row when a lock is asked for and one when it is granted."""
    table = table.filter(~table.test("lock_type", _NOT_A_LOCK))
    (moment,) = times(table, "timegenerated")
    rows = pd.DataFrame(
        {"request": table.text("requestid"), "lock": table.text("lock_type"), "asked": moment}
    )
    rows["until"] = rows["asked"].where(table.test("state", "^granted$"))
    rows["asked"] = rows["asked"].where(table.test("state", "^(?:queued|acquire)"))
    locks = rows.groupby(["request", "lock"], observed=True).agg({"asked": "min", "until": "max"})
    return locks.fillna({"until": pd.Series(moment).max()}).reset_index()


def step_seconds(tables: Sequence[Table], frame: pd.DataFrame, notes: list[str]) -> dict[str, np.ndarray]:
    """NaN for a request whose steps are no longer kept."""
    steps = stacked([_steps(table) for table in tables])
    steps["at"] = places(steps["request"], frame["request_id"])
    steps = steps[steps["at"] >= 0].sort_values("seconds").drop_duplicates(["at", "step"], keep="last")
    known = np.bincount(steps["at"], minlength=len(frame)) > 0
    notes.append(f"The steps cover {known.sum():,} of {counted(len(frame), 'request')}.")
    return {
        name: np.where(known, np.bincount(steps["at"], steps["seconds"] * steps[name], len(frame)), np.nan)
        for name in _STEPS
    }


def _steps(table: Table) -> pd.DataFrame:
    if "total_elapsed_time" in table:
        took = table.spans("total_elapsed_time", 1000)
    else:
        took = seconds(*times(table, "start_time", "end_time"))
        table.refuse("end_time", took < 0, "which is before start_time. Correct or remove the row")
    return pd.DataFrame(
        {
            "request": table.text("requestid" if "requestid" in table else "request_id"),
            "step": table.numbers("step_index"),
            "seconds": np.nan_to_num(took),
        }
        | {name: table.test("operation_type", pattern) for name, pattern in _STEPS.items()}
    )
