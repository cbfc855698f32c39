"""A run in the layout of sys.dm_pdw_exec_requests and sys.dm_pdw_exec_sessions."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...reading.layout import FilePath
from ...reading.times import later, seconds
from ...reading.writing import Run, csv_lines, fixed, inert, save
from ...strings import as_text, join
from .layouts import REQUEST_COLUMNS, SESSION_COLUMNS

_STATUS = {
    "completed": "Completed",
    "cached": "Completed",
    "cancelled": "Cancelled",
    "timed_out": "Cancelled",
}
_COMMAND_LIMIT = 4000


def write(run: pd.DataFrame, folder: FilePath) -> list[Path]:
    """Save requests.csv and sessions.csv. Ids that are not in the DMV's form are renumbered."""
    rows = Run(run)
    sessions = rows.sessions()
    request_id = rows.own_ids("request_id", r"QID\d+") or join("QID", rows.arrival_rank() + 1001)
    session_id = rows.own_ids("session_id", r"SID\d+") or join("SID", sessions + 101)
    requests = {"request_id": request_id, "session_id": session_id} | _stamps(rows) | _routing(rows)
    sql = inert(rows.text("sql"))
    too_long = pc.greater(pc.utf8_length(sql), _COMMAND_LIMIT)
    requests |= {
        "label": inert(rows.text("label")),
        "database_id": "5",
        "command": pc.utf8_slice_codeunits(sql, 0, _COMMAND_LIMIT),
        "command2": pc.if_else(too_long, sql, None),
    }
    by_arrival = pd.Series(rows.arrival_rank()).groupby(sessions)
    first, last = by_arrival.idxmin().to_numpy(), by_arrival.idxmax().to_numpy()
    logins = {
        "session_id": session_id.take(first),
        "status": pa.array(np.where(rows.has_outcome("unfinished")[last], "Active", "Closed")),
        "request_id": request_id.take(last),
        "login_name": inert(rows.text("user").take(first)),
        "login_time": rows.moment("submit")[first],
        "query_count": by_arrival.size().to_numpy(),
        "is_transactional": "0",
        "app_name": "wlmkit (synthetic)",
    }
    files = {"requests.csv": (requests, REQUEST_COLUMNS), "sessions.csv": (logins, SESSION_COLUMNS)}
    lines = {
        file: csv_lines({name: got.get(name) for name in names}, "NULL")
        for file, (got, names) in files.items()
    }
    return save(folder, lines)


def _stamps(rows: Run) -> dict[str, Any]:
    submit, start, end = map(rows.moment, ("submit", "start", "end"))
    compiling = np.nan_to_num(rows.amounts("delay")) - np.nan_to_num(rows.amounts("lock_wait"))
    compiled = np.fmin(later(submit, compiling + 0.0005).astype(submit.dtype), np.fmin(start, end))
    unfinished = rows.has_outcome("unfinished")
    end = np.where(unfinished, np.datetime64("NaT", "ms"), end)
    reached = np.fmax(later(start, rows.amounts("duration")), submit)
    exported = np.fmax.reduce(np.where(unfinished, reached, end), initial=np.datetime64("NaT", "ms"))
    waiting = as_text(pa.array(np.where(np.isnat(start), "Suspended", "Running")))
    return {
        "status": pc.if_else(unfinished, waiting, as_text(rows.by_outcome(_STATUS, "Failed"))),
        "submit_time": submit,
        "start_time": start,
        "end_compile_time": compiled,
        "end_time": end,
        "total_elapsed_time": fixed(1000 * seconds(submit, np.where(unfinished, exported, end))),
    }


def _routing(rows: Run) -> dict[str, Any]:
    """NULL for a request that takes no grant."""
    ran_without = ~np.isnat(rows.moment("start")) & np.isnan(rows.amounts("grant")) & ("grant" in rows)
    granted = rows.flags("governed", True).array(bool) & ~rows.has_outcome("cached") & ~ran_without

    def where_granted(values: pa.Array) -> pa.Array:
        return pc.if_else(granted, values, None)

    group = where_granted(inert(rows.text("group")))
    hits = rows.frame.get("result_cache_hit", pd.Series(np.where(rows.has_outcome("cached"), 1, np.nan)))
    return {
        "resource_class": group,
        "importance": where_granted(rows.text("importance")),
        "group_name": group,
        "classifier_name": where_granted(inert(rows.text("classifier"))),
        "resource_allocation_percentage": where_granted(fixed(rows.amounts("grant"), 2)),
        "result_cache_hit": fixed(hits.to_numpy(float, na_value=np.nan)),
    }
