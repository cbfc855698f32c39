"""What a row of the DMV or of Log Analytics says about its request, before rows are merged."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.codes import CANCELLED, COMPLETED, FAILED, UNFINISHED
from ...reading import sessions
from ...reading.table import Table
from ...reading.times import later, times
from .layouts import STAMPS

_STATUSES = {"completed": COMPLETED, "failed": FAILED, "cancelled": CANCELLED, "canceled": CANCELLED}
_STATUSES |= {"running": UNFINISHED, "suspended": UNFINISHED}
_SATURATED_MS = 2**31 - 1
_SYSTEM_GROUP = r"^(?i:(?:small|medium|x?large)rc|staticrc[1-8]0)$"
_TEXTS = {"user": "login_name", "label": "label", "classifier": "classifier_name"}


def states(logs: Sequence[Table], listings: Sequence[Table]) -> pd.DataFrame:
    """`file` and `row` say where each came from, and `seen` is when the row was last known to be true."""
    return sessions.joined(logs, lambda log: _states(log, logs.index(log)), listings, "login_name")


def _states(table: Table, file: int) -> pd.DataFrame:
    key = "requestid" if "requestid" in table else "request_id"
    for column, other in (("command2", "command"), ("group_name", "resource_class")):
        table = table.filled(column, other) if other in table else table
    columns = table.gather(
        {
            "times": lambda: times(table, *STAMPS, *(["timegenerated"] if "timegenerated" in table else [])),
            "ids": lambda: _ids(table, key),
            "status": lambda: table.choice("status", _STATUSES, -1),
        }
        | table.jobs(table.long_text, {"sql": "command2"})
        | table.jobs(table.text, _TEXTS)
        | table.jobs(partial(table.text, change=_group), {"group": "group_name"})
        | table.jobs(partial(table.text, change=pc.utf8_lower), {"importance": "importance"})
        | table.jobs(table.amounts, {"grant": "resource_allocation_percentage"})
        | table.jobs(table.numbers, {"result_cache_hit": "result_cache_hit"})
    )
    stamps = columns.pop("times")
    columns |= dict(zip(("submit", "start", "compiled", "end", "seen"), stamps, strict=False))
    columns |= columns.pop("ids")
    unstated = np.where(np.isnat(columns["end"]), np.int8(UNFINISHED), np.int8(COMPLETED))
    status = np.where(columns["status"] >= 0, columns["status"].astype(np.int8), unstated)
    if "seen" not in columns:
        columns["seen"] = _exported(table, status, stamps)
    place = {"file": np.int32(file), "row": np.arange(len(table), dtype=np.int32)}
    return pd.DataFrame(columns | place | {"status": status}, copy=False)


def refuse(tables: Sequence[Table], frame: pd.DataFrame, bad: np.ndarray, column: str, problem: str) -> None:
    """Raise for the first of these states, at its place in its file."""
    if bad.any():
        first = frame[bad].iloc[0]
        table = tables[first["file"]]
        rows = frame["row"][bad & (frame["file"] == first["file"])]
        table.refuse(
            column, np.isin(np.arange(len(table)), rows), problem.format(request=first["request_id"])
        )


def _ids(table: Table, key: str) -> dict[str, Any]:
    """With `number`, the order of arrival that their digits give; 0 if they have another form."""
    ids = table.strings(key).combine_chunks()
    table.refuse(key, ids.is_null().to_numpy(zero_copy_only=False), "but each row needs one. Remove the row")
    digits = pc.binary_slice(ids.view(pa.large_binary()), 3, 30).view(ids.type)
    numeric = pc.all(pc.ascii_is_decimal(digits)).as_py() and pc.max(pc.binary_length(digits)).as_py() < 19
    return {"request_id": ids.to_pandas(), "number": digits.cast(pa.int64()).to_numpy() if numeric else 0}


def _exported(table: Table, status: np.ndarray, stamps: list[np.ndarray]) -> np.datetime64:
    """The last moment that a snapshot shows. Elapsed time counts from submission, queueing included."""
    unfinished = status == UNFINISHED
    elapsed = table.filter(unfinished).numbers("total_elapsed_time")
    reached = later(
        stamps[0][unfinished], np.where((elapsed > 0) & (elapsed < _SATURATED_MS), elapsed / 1000, 0)
    )
    return np.datetime64(max(int(s.view(np.int64).max()) for s in (*stamps, reached) if len(s)), "ns")


def _group(names: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(names, _SYSTEM_GROUP), pc.utf8_lower(names), names)
