"""Log Analytics, where a request has a row for each change of state and a table may cover many pools."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...engine.codes import UNFINISHED
from ...errors import TraceError
from ...reading.table import Table
from ...text.wording import counted
from .states import refuse

_POOL_COLUMNS = ("_resourceid", "resourceid", "resource")
# Each kind's Category, and the columns that it cannot do without.
_KINDS = {
    "waits": ("waits", ("state", "lock_type", "timegenerated")),
    "steps": ("requeststeps", ("step_index", "operation_type", "start_time", "end_time")),
    "requests": ("execrequests", ("status", "start_time", "end_time")),
}


@dataclass
class Logs:
    requests: list[Table] = field(default_factory=list)
    waits: list[Table] = field(default_factory=list)
    steps: list[Table] = field(default_factory=list)


def sort(tables: Sequence[Table], notes: list[str]) -> Logs:
    """One pool's rows, by what they describe."""
    logs = Logs()
    for table in _one_pool(tables, notes):
        left = np.ones(len(table), bool)
        for kind, (category, needed) in _KINDS.items():
            if "category" in table:
                rows = table.test("category", f"{category}$")
            else:
                rows = (
                    left
                    & all(name in table for name in needed)
                    & (kind == "steps" or "step_index" not in table)
                )
            if rows.any():
                if lacking := [name for name in needed if name not in table]:
                    raise TraceError(
                        f"{table.name}: lacks {', '.join(lacking)}. Export all of the table's columns"
                    )
                getattr(logs, kind).append(table.filter(rows))
                left &= ~rows
        if left.all():
            raise TraceError(
                f"{table.name}: has no rows of requests, waits or steps. Export ExecRequests, whole"
            )
        if left.any():
            notes.append(f"Left out {counted(left.sum(), 'row')} of categories that describe no request.")
    return logs


def _one_pool(tables: Sequence[Table], notes: list[str]) -> list[Table]:
    columns = [next((name for name in _POOL_COLUMNS if name in table), "") for table in tables]
    ids = [table.text(column, pc.utf8_lower) for table, column in zip(tables, columns, strict=True)]
    pools = sorted({pool for each in ids for pool in each.categories})
    wanted = tables[0].options.pool if tables else None
    chosen = [
        pool for pool in pools if wanted is None or f"/{pool}".endswith(f"/{wanted.lower().lstrip('/')}")
    ]
    if pools and len(chosen) != 1:
        names = [pool.rsplit("/", 1)[-1] for pool in pools]
        listed = ", ".join(names if len(set(names)) == len(names) else pools)
        raise TraceError(f"{tables[0].name}: covers the pools {listed}. Name one of them with pool=")
    kept = [
        t.filter(np.asarray(each.isin(chosen) | each.isna())) for t, each in zip(tables, ids, strict=True)
    ]
    if others := sum(map(len, tables)) - sum(map(len, kept)):
        notes.append(f"Left out {counted(others, 'row')} of other pools.")
    return [table for before, table in zip(tables, kept, strict=True) if len(table) or not len(before)]


def merged(tables: Sequence[Table], rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Each request once, with the last value that its rows give for each column."""
    exported = rows[["seen", "submit", "start", "end"]].max().max()
    wrappers = np.concatenate([table.test("statement_type", "^(?:batch|execute)$") for table in tables])
    if wrappers.all():
        raise TraceError(
            f"{tables[0].name}: has only Batch and Execute rows, which wrap requests. Export the rest"
        )
    if wrappers.any():
        notes.append(
            f"Left out {counted(wrappers.sum(), 'row')} of Batch and Execute, which wrap other requests."
        )
    rows = rows[~wrappers]
    rows = rows.take(np.lexsort((rows["seen"], rows["status"] != UNFINISHED)))
    requests = rows.groupby(pd.factorize(rows["request_id"])[0], sort=False)
    frame = requests.last()
    frame[["start", "compiled", "end"]] = requests[["start", "compiled", "end"]].max()
    frame["submit"] = requests["submit"].min()
    reused = (requests["submit"].max() - frame["submit"] > pd.Timedelta(seconds=1)).to_numpy()
    problem = "but {request} was also submitted at another time. Export one pool, between two restarts"
    refuse(tables, frame, reused, "submit_time", problem)
    if len(frame) < len(rows):
        notes.append(f"Merged {counted(len(rows), 'row')} into {counted(len(frame), 'request')}.")
    if unknown := frame["submit"].isna().sum():
        first_seen = requests["seen"].min() if any("timegenerated" in t for t in tables) else frame["submit"]
        refuse(
            tables, frame, (frame["submit"].isna() & first_seen.isna()).to_numpy(), "submit_time", _NO_ARRIVAL
        )
        first_seen = np.fmin.reduce([first_seen, frame["compiled"], frame["start"], frame["end"]])
        frame["submit"] = frame["submit"].fillna(pd.Series(first_seen, frame.index))
        notes.append(
            f"With no SubmitTime, {counted(unknown, 'request')} count from their first sign in the log, "
            "so their waits may be too short."
        )
    return frame.assign(seen=exported)


_NO_ARRIVAL = "and there is no TimeGenerated either to say when {request} arrived. Export all columns"
