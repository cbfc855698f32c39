"""A run as an export of audit_log, or as fe.audit.log."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import TraceError
from ...reading.layout import FilePath
from ...reading.times import seconds
from ...reading.writing import Run, csv_lines, fixed, inert, save
from ...strings import as_text, join
from .logfile import KEYS

_MESSAGES = {
    "rejected": "query waiting queue is full",
    "queue_timeout": "query queue timeout",
    "timed_out": "query timeout",
    "killed": "[MEM_LIMIT_EXCEEDED] or cancelled by workload policy",
    "cancelled": "query is cancelled",
    "failed": "failed",
}


def write(
    run: pd.DataFrame, folder: FilePath, *, cores: float | None = None, log: bool = False
) -> list[Path]:
    """Save audit_log.csv, or with `log` fe.audit.log. Unfinished requests have no record in either.

    `cores`, the cluster's total, turns a run's `cpu_work` into `cpu_time_ms`.
    """
    rows = Run(run[run["outcome"] != "unfinished"] if "outcome" in run else run)
    columns = _identity(rows) | _result(rows) | _usage(rows, cores)
    texts = {"user": "user", "workload_group": "group", "compute_group": "cluster", "stmt": "sql"}
    columns |= {column: rows.text(name) if log else inert(rows.text(name)) for column, name in texts.items()}
    columns["compute_group"] = columns["compute_group"].fill_null("UNKNOWN")
    columns = {name: columns[name] for name in KEYS}
    if log:
        return save(folder, {"fe.audit.log": _log_lines(columns, rows.moment("end"))})
    return save(folder, {"audit_log.csv": csv_lines(columns, "")})


def _identity(rows: Run) -> dict[str, Any]:
    rank = rows.arrival_rank() + 1
    host, port = np.divmod(rows.sessions(), 30_000)
    own_client = rows.own_ids("session_id", r"[\d.]+:\d+")
    return {
        "query_id": rows.own_ids("request_id", r"[\da-f]+-[\da-f]+")
        or join("5f0c1d2e3a4b4000-8", pc.utf8_lpad(as_text(rank), 15, "0")),
        "client_ip": own_client or join("198.18.", host // 250, ".", host % 250 + 1, ":", port + 32_768),
        "frontend_ip": inert(rows.text("frontend")),
        "stmt_id": rank,
    }


def _result(rows: Run) -> dict[str, Any]:
    submit, start, end = map(rows.moment, ("submit", "start", "end"))
    wait = seconds(submit, np.fmin(start, end))
    succeeded = rows.has_outcome("completed", "cached")
    messages = {outcome: f"errCode = 2, detailMessage = {text}" for outcome, text in _MESSAGES.items()}
    return {
        "time": submit,
        "state": pa.array(np.where(succeeded, "EOF", "ERR"), pa.string()),
        "error_code": np.where(succeeded, 0, 1105),
        "error_message": rows.by_outcome(messages),
        "query_time": fixed(1000 * seconds(submit, end)),
        "queue_time_ms": fixed(np.where(np.isnan(rows.amounts("wait")) & ("wait" in rows), -1, 1000 * wait)),
        "hit_sql_cache": rows.has_outcome("cached").astype(int),
        "handled_in_fe": (~rows.flags("governed", True).array(bool)).astype(int),
    }


def _usage(rows: Run, cores: float | None) -> dict[str, Any]:
    cpu = rows.amounts("cpu_seconds")
    if cores is not None and "cpu_work" in rows:
        cpu = rows.amounts("cpu_work") * cores
    elif "cpu_seconds" not in rows and (rows.amounts("cpu_work") > 0).any():
        raise TraceError("the audit log counts CPU in cores: pass the cluster's total, as in cores=64")
    amounts = {
        "cpu_time_ms": 1000 * cpu,
        "peak_memory_bytes": rows.amounts("memory_bytes"),
        "scan_bytes": rows.amounts("scan_bytes"),
        "scan_rows": rows.amounts("scan_rows"),
        "scan_bytes_from_local_storage": rows.amounts("read_bytes"),
        "scan_bytes_from_remote_storage": rows.amounts("remote_read_bytes"),
    }
    started = ~np.isnat(rows.moment("start"))
    return {
        name: fixed(np.where(started, np.nan_to_num(values, nan=-1), 0)) for name, values in amounts.items()
    }


def _log_lines(columns: dict[str, Any], end: np.ndarray) -> Iterator[pa.Array]:
    """In the order in which statements end."""
    parts = [pc.replace_substring(as_text(end), ".", ","), " [query] "]
    for name, values in columns.items():
        text = pc.replace_substring(as_text(values), "\n", "\\n").fill_null("")
        text = pc.replace_substring(text, "\r", "\\r")
        if name in ("hit_sql_cache", "handled_in_fe"):
            text = as_text(values.astype(bool))
        parts += [f"|{KEYS[name]}=", text]
    yield join(*parts, "\n").take(np.argsort(end, kind="stable"))
