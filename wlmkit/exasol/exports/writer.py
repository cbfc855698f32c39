"""A run in the layout of EXA_DBA_AUDIT_SQL and EXA_DBA_AUDIT_SESSIONS."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...reading.layout import FilePath
from ...reading.times import seconds
from ...reading.writing import Run, csv_lines, fixed, inert, save
from ...strings import as_text, join
from .layouts import SESSION_COLUMNS, STATEMENT_COLUMNS
from .reader import MIB

_ERRORS = {
    "timed_out": ("R0001", "Query terminated because timeout has been reached."),
    "cancelled": ("R0003", "Client requested execution abort."),
    "killed": (None, "Query terminated because a limit on TEMP_DB_RAM was exceeded."),
}
_CLASSES = {
    "SELECT": "DQL",
    "COMMIT": "TRANSACTION",
    "ROLLBACK": "TRANSACTION",
    "CREATE": "DDL",
    "DROP": "DDL",
}
_CLASSES |= dict.fromkeys(("INSERT", "UPDATE", "DELETE", "MERGE", "IMPORT", "EXPORT"), "DML")


def write(run: pd.DataFrame, folder: FilePath) -> list[Path]:
    """Save audit_sql.csv and audit_sessions.csv. Only statements that started and ended are logged."""
    rows = Run(run)
    rows = Run(
        run[~np.isnat(rows.moment("start")) & ~np.isnat(rows.moment("end")) & ~rows.has_outcome("unfinished")]
    )
    sessions, start, end = rows.sessions(), rows.moment("start"), rows.moment("end")
    by_start = pd.Series(start).groupby(sessions)
    first, login = by_start.idxmin().to_numpy(), by_start.min().to_numpy().astype(start.dtype)
    # Like the real ones, these ids hold the time of login and are too long for a float.
    made_up = (login.view(np.int64) << 20) + np.arange(len(first)) % (1 << 20)
    session_id = rows.own_ids("session_id", r"\d{19,20}") or as_text(made_up[sessions])
    cluster = inert(rows.text("cluster")).fill_null("MAIN")
    statements = _statements(rows, seconds(start, end)) | {
        "session_id": session_id,
        "stmt_id": fixed(by_start.rank(method="first").to_numpy()),
        "start_time": join(start, "000"),
        "stop_time": join(end, "000"),
        "cluster_name": cluster,
    }
    logins = {
        "session_id": session_id.take(first),
        "login_time": join(login, "000"),
        "logout_time": join(pd.Series(end).groupby(sessions).max().to_numpy().astype(end.dtype), "000"),
        "user_name": inert(rows.text("user").take(first)),
        "client": "wlmkit (synthetic)",
        "encrypted": "1",
        "success": "1",
        "cluster_name": cluster.take(first),
    }
    files = {
        "audit_sql.csv": (statements, STATEMENT_COLUMNS),
        "audit_sessions.csv": (logins, SESSION_COLUMNS),
    }
    lines = {
        file: csv_lines({n.upper(): got.get(n) for n in names}, "") for file, (got, names) in files.items()
    }
    return save(folder, lines)


def _statements(rows: Run, duration: np.ndarray) -> dict[str, Any]:
    sql = rows.text("sql")
    word = pc.utf8_upper(pc.extract_regex(sql, r"^\s*(?P<word>[A-Za-z]+)").field("word"))
    kind = pc.index_in(word, pa.array(list(_CLASSES), word.type)).fill_null(0)
    percent = 100 * rows.amounts("cpu_work") / np.maximum(duration, 0.001)
    return {
        "command_name": pa.array(list(_CLASSES)).take(kind),
        "command_class": pa.array(list(_CLASSES.values())).take(kind),
        "duration": fixed(duration, 3),
        "cpu": fixed(np.minimum(percent, 100), 1),
        "temp_db_ram_peak": fixed(rows.amounts("memory_bytes") / MIB, 1),
        "success": rows.has_outcome("completed", "cached").astype(int),
        "error_code": rows.by_outcome({outcome: code for outcome, (code, _) in _ERRORS.items()}),
        "error_text": rows.by_outcome({outcome: text for outcome, (_, text) in _ERRORS.items()}),
        "consumer_group": inert(rows.text("group")),
        "nice": rows.flags("nice", False).array(bool).astype(int),
        "execution_mode": rows.by_outcome({"cached": "CACHED"}, "EXECUTE"),
        "sql_text": inert(sql),
    }
