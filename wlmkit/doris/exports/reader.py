"""A trace from audit logs, in either form and from any number of frontends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...engine import codes
from ...reading import assembly
from ...reading.glance import may_hold
from ...reading.table import Table
from ...reading.times import later, times
from ...text.wording import counted
from .layouts import AUDIT_FILE, AUDIT_TABLE

# The first that an error message matches is the outcome.
_ERRORS = {
    codes.QUEUE_TIMEOUT: r"query queue timeout|queue failed, reason=.*time ?out",
    codes.REJECTED: r"query waiting queue is full|queue failed, reason=",
    codes.KILLED: r"cancelled by workload policy|MEM_LIMIT_EXCEEDED|GC wg for|overcommit mem"
    r"|cancel top memory|memory (?:limit )?exceeded|exceeds? (?:the )?memory limit",
    codes.TIMED_OUT: r"(?:query|execute|insert|fetch data) (?:is )?timed? ?out"
    r"|\[TIMEOUT\]|(?:^|= )timeout",
    codes.CANCELLED: r"query is cancelled|cancel(?:l?ed)? (?:query )?by user|\[CANCELLED\]|(?:^|= )cancelled",
}
_STATES = {"eof": False, "ok": False, "noop": False, "err": True, "unknown": False}
_AMOUNTS = {
    "memory_bytes": "peak_memory_bytes",
    "read_bytes": "scan_bytes_from_local_storage",
    "remote_read_bytes": "scan_bytes_from_remote_storage",
    "scan_bytes": "scan_bytes",
    "scan_rows": "scan_rows",
}
_TEXTS = {"session_id": "client_ip", "group": "workload_group", "frontend": "frontend_ip"}
# Outside quotes a backslash is no SQL, so it was put there by the logger.
_ESCAPED_SQL = r"""(?s)^(?:[^'"\\]|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")*\\[nrt]"""
_SAME_REQUEST = ["stmt_id", "request_id", "latency", "outcome", "arrival"]


def trace(tables: Sequence[Table]) -> pd.DataFrame:
    notes: list[str] = []
    logs = assembly.requests_among(tables, AUDIT_TABLE, AUDIT_FILE)
    frame = assembly.stacked([_requests(log, notes) for log in logs])
    if frame["slow"].any():  # a slow statement is logged twice, and its main record should stand
        frame = frame.take(np.argsort(frame["slow"], kind="stable"))
    # The table and the file cut long statements at different lengths.
    same_sql = ["sql"] if "sql" in frame and len({log.layout for log in logs}) == 1 else []
    frame = assembly.without_repeats(frame, _SAME_REQUEST + same_sql, notes)
    if unknown := frame["wait"].isna().sum():
        notes.append(
            f"There is no queue time for {counted(unknown, 'request')}, so any wait is part of the duration."
        )
    frame = assembly.in_order(frame, frame["stmt_id"].fillna(0).to_numpy())
    return assembly.finished(frame, tables, notes, without=["slow", "stmt_id", "arrival"])


def _requests(table: Table, notes: list[str]) -> pd.DataFrame:
    measured = partial(_measured, table)
    columns = table.gather(
        {"timing": lambda: _timing(table, notes)}
        | table.jobs(partial(table.long_text, change=_unescaped), {"sql": "stmt"})
        | table.jobs(table.text, _TEXTS)
        | {
            "request_id": lambda: _unless("NaN")(table.strings("query_id")).to_pandas(),
            "stmt_id": lambda: table.numbers("stmt_id"),
            "slow": lambda: table.test("tag", "slow"),
            "in_frontend": lambda: table.flags("handled_in_fe"),
        }
        | table.jobs(partial(table.text, change=_unprefixed), {"user": "user"})
        | table.jobs(partial(table.text, change=_unless("UNKNOWN")), {"cluster": "compute_group"})
        | table.jobs(measured, _AMOUNTS)
        | table.jobs(lambda header: measured(header) / 1000, {"cpu_seconds": "cpu_time_ms"})
    )
    columns |= columns.pop("timing")
    in_frontend = columns.pop("in_frontend")
    columns["arrival"] = np.where(columns["request_id"].isna(), columns["submit"].view(np.int64), 0)
    if "handled_in_fe" in table or "hit_sql_cache" in table:
        columns["governed"] = ~in_frontend & (columns["outcome"].codes != codes.CACHED)
    return pd.DataFrame(columns, copy=False)


def _outcomes(table: Table) -> np.ndarray:
    failed = table.choice("state", _STATES, False).astype(bool)
    errors = table.only("error_message").filter(failed)
    outcome = np.where(table.flags("hit_sql_cache"), codes.CACHED, codes.COMPLETED)
    named = [errors.test("error_message", pattern) for pattern in _ERRORS.values()]
    outcome[failed] = np.select(named, list(_ERRORS), codes.FAILED)
    return outcome


def _timing(table: Table, notes: list[str]) -> dict[str, Any]:
    """`time` is the arrival, and `query_time` includes the queue."""
    outcome, remedy = _outcomes(table), "Correct or remove the row"
    latency = table.spans("query_time", 1000)
    table.refuse("query_time", np.isnan(latency), f"but each request needs one. {remedy}")
    if "logged" in table:
        logged, submit = times(table, "logged", "time", local=True)
        if (unstamped := np.isnat(submit)).any():
            submit = np.where(unstamped, later(logged, -latency), submit)
            notes.append(
                "Records without a Timestamp are dated back from when they were written, seconds late."
            )
    else:
        (submit,) = times(table, "time", local=True)
    table.refuse("time", np.isnat(submit), f"but each request needs one. {remedy}")
    wait = table.spans("queue_time_ms", 1000, negative=True)
    table.refuse("queue_time_ms", wait > latency + 0.1, f"which is more than its whole query_time. {remedy}")
    left_queue = np.isin(outcome, (codes.REJECTED, codes.QUEUE_TIMEOUT))
    left_queue |= (outcome == codes.CANCELLED) & (wait > 0) & (wait >= latency)
    start = later(submit, np.where(left_queue, np.nan, np.minimum(np.nan_to_num(wait), latency)))
    columns = assembly.timing(submit, start, later(submit, latency))
    # The waits of those that failed in the queue would otherwise pass for all waits.
    columns["wait"][np.isnan(wait) & (~left_queue | np.isnan(wait).all())] = np.nan
    return columns | {"outcome": assembly.outcomes(outcome)}


def _measured(table: Table, column: str) -> np.ndarray:
    """-1 stands for "not set"."""
    numbers = table.numbers(column)
    return np.where(unset, np.nan, numbers) if (unset := numbers < 0).any() else numbers


def _unless(placeholder: str) -> Callable[[pa.Array], pa.Array]:
    def blanked(values: pa.Array) -> pa.Array:
        found = pc.equal(values, placeholder)
        return pc.if_else(found, None, values) if pc.any(found).as_py() else values

    return blanked


def _unprefixed(users: pa.Array) -> pa.Array:
    """Early releases log a prefix that no statement names."""
    return pc.replace_substring_regex(users, "^default_cluster:", "")


def _unescaped(sql: pa.Array) -> pa.Array:
    if not may_hold(sql, "\\"):
        return sql
    plain = sql
    for escape, character in (("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t")):
        plain = pc.replace_substring(plain, escape, character)
    return pc.if_else(pc.match_substring_regex(sql, _ESCAPED_SQL), pc.utf8_trim_whitespace(plain), sql)
