"""A trace from Exasol's statement logs, which have no column for the queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...engine import codes
from ...reading import assembly, sessions, threads
from ...reading.table import Table
from ...reading.times import later, seconds, times
from ...strings import arrow_text, join
from ...text.wording import counted
from .layouts import SESSIONS, STATEMENTS

MIB = 1 << 20
_TEXTS = {"user": "user_name", "group": "consumer_group", "cluster": "cluster_name"}
_SIZES = {
    "memory_bytes": "temp_db_ram_peak",
    "read_bytes": "local_read_size",
    "remote_read_bytes": "remote_read_size",
}
_REMEDY = "Correct or remove the row"
_NEEDED = f"but each statement needs one. {_REMEDY}"


def trace(tables: Sequence[Table]) -> pd.DataFrame:
    notes = ["Exasol logs no time in the queue, so waits are unknown."]
    logs, listings = assembly.requests_among(tables, STATEMENTS), assembly.having(tables, SESSIONS)
    frame = sessions.joined(logs, _statements, listings, "user_name")
    if frame["session_id"].hasnans:
        for log in logs:
            log.refuse("session_id", np.array(log.ids("session_id").is_null()), _NEEDED)
    frame = assembly.without_repeats(frame, ["submit", "session_id", "stmt_id", "duration", "prepare"], notes)
    if (wrappers := _wrappers(frame)).any():
        notes.append(
            f"Left out {counted(wrappers.sum(), 'EXECUTE SCRIPT row')}, whose statements have their own."
        )
        frame = frame[~wrappers].reset_index(drop=True)
    notes += sessions.remarks(frame, listings)
    frame = assembly.in_order(frame, frame["stmt_id"].to_numpy())
    frame["request_id"] = _request_ids(frame["session_id"].array, frame["stmt_id"].to_numpy())
    return assembly.finished(frame, tables, notes, without=["stmt_id", "script", "prepare"])


def _request_ids(session: pd.Categorical, statement: np.ndarray) -> Any:
    names = arrow_text(session.categories)

    def joined(rows: slice) -> pa.Array:
        return join(names.take(session.codes[rows]), statement[rows], between=":")

    return pa.chunked_array(threads.each(joined, threads.slices(len(statement)))).to_pandas().array


def _statements(table: Table) -> pd.DataFrame:
    columns = table.gather(
        {
            "timing": lambda: _timing(table),
            "stmt_id": lambda: table.amounts("stmt_id"),
            "outcome": lambda: assembly.outcomes(_outcomes(table)),
            "script": lambda: table.test("command_name", "^execute script$"),
            "prepare": lambda: table.test("execution_mode", "^prep"),
        }
        | table.jobs(table.long_text, {"sql": "sql_text"})
        | table.jobs(table.text, _TEXTS)
        | table.jobs(lambda header: table.amounts(header) * MIB, _SIZES)
        | table.jobs(table.amounts, {"cpu_work": "cpu"})
        | table.jobs(table.flags, {"nice": "nice"})
    )
    columns |= columns.pop("timing")
    table.refuse("stmt_id", ~(columns["stmt_id"] < 1e15), _NEEDED)
    columns["stmt_id"] = columns["stmt_id"].astype(np.int64)
    if "cpu" in table:
        percent = columns["cpu_work"]
        table.refuse("cpu", percent > 101, f"but is a percent of the whole system. {_REMEDY}")
        columns["cpu_work"] = columns["duration"] * np.minimum(percent, 100) / 100
    return pd.DataFrame(columns, copy=False)


def _timing(table: Table) -> dict[str, Any]:
    """DURATION sets the end, because the stamps are local times."""
    duration = table.spans("duration")
    start, stop = times(table, "start_time", "stop_time", local=True)
    table.refuse("duration", np.isnan(duration), _NEEDED)
    table.refuse("start_time", np.isnat(start), _NEEDED)
    off = np.abs(seconds(start, stop) - duration)
    table.refuse(
        "stop_time",
        np.abs(off - 3600) < 2,
        "an hour off its duration, as across a daylight-saving change. Pass its zone: tz='Europe/Berlin'",
    )
    table.refuse("stop_time", stop < start, f"which is before start_time. {_REMEDY}")
    moments = {"submit": start, "start": start.copy(), "end": later(start, duration)}
    return moments | {"duration": duration, "wait": np.nan, "latency": duration.copy()}


def _outcomes(table: Table) -> np.ndarray:
    failed = ~table.flags("success", True)
    errors = table.only("error_code", "error_text").filter(failed)
    outcome = np.where(table.test("execution_mode", "^cached$"), codes.CACHED, codes.COMPLETED)
    named = {
        codes.TIMED_OUT: errors.test("error_code", "^R0001$")
        | errors.test("error_text", "timeout has been reached"),
        codes.CANCELLED: errors.test("error_code", "^R0003$")
        | errors.test("error_text", "requested execution abort"),
        codes.KILLED: errors.test("error_text", "temp(?:orary)?[ _]?db[ _]?ram|out of memory"),
    }
    outcome[failed] = np.select(list(named.values()), list(named), codes.FAILED)
    return outcome


def _wrappers(frame: pd.DataFrame) -> np.ndarray:
    """Scripts during which their session began another statement. A script that ran none did its own work."""
    wrappers = np.zeros(len(frame), bool)
    if frame["script"].any():
        session, start, end = (
            frame["session_id"].array.codes,
            frame["start"].to_numpy(),
            frame["end"].to_numpy(),
        )
        order = np.lexsort((frame["stmt_id"], ~frame["script"], start, session))
        this, following = order[:-1], order[1:]
        inside = (session[this] == session[following]) & (
            start[following] < end[this] - np.timedelta64(1, "ms")
        )
        wrappers[this] = inside & frame["script"].to_numpy()[this]
    return wrappers
