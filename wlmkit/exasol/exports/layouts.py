"""The statement logs, the tables of sessions, and the queries that join them."""

from ...reading.layout import NUMBER, STAMP, Layout, optional
from ...text.wording import words

_QUERY = """\
EXPORT (
    SELECT s.USER_NAME, q.*
    FROM {statements} q
    LEFT JOIN {sessions} s ON s.SESSION_ID = q.SESSION_ID
    WHERE q.START_TIME >= ADD_DAYS(SYSTIMESTAMP, -1)
) INTO LOCAL CSV FILE 'statements.csv' WITH COLUMN NAMES;
"""
QUERY = _QUERY.format(statements="EXA_DBA_AUDIT_SQL", sessions="EXA_DBA_AUDIT_SESSIONS")
LAST_DAY_QUERY = _QUERY.format(statements="EXA_SQL_LAST_DAY", sessions="EXA_DBA_SESSIONS_LAST_DAY")

STATEMENT_COLUMNS = words("""
    session_id stmt_id command_name command_class duration start_time stop_time cpu temp_db_ram_peak
    persistent_db_ram_peak hdd_read hdd_write net success error_code error_text scope_schema consumer_group
    nice resources row_count execution_mode cluster_name sql_text""")
SESSION_COLUMNS = words("""
    session_id login_time logout_time user_name client driver encrypted host os_user os_name success
    error_code error_text cluster_name""")
_ID = r"\d+|\d[.,]\d+E\+\d\d"  # with a spreadsheet's rounding, so that it gets its own message
_FLAG = optional("[01]|true|false")


def _orders(columns: tuple[str, ...], *absences: tuple[str, ...]) -> list[list[str]]:
    return [[name for name in columns if name not in absent] for absent in absences]


_FROM_7_1 = (*STATEMENT_COLUMNS[:-1], "snapshot_mode", "sql_text")
_BEFORE = ((), ("snapshot_mode",), ("snapshot_mode", "cluster_name"))  # what 7.1, 7.0 and 6.2 lack
_AUDIT_ONLY = ("scope_schema", "sql_text")
STATEMENTS = Layout(
    "EXA_DBA_AUDIT_SQL or EXA_SQL_LAST_DAY",
    required=("session_id", "stmt_id", "duration", "start_time"),
    wanted=words("""
        command_name stop_time cpu temp_db_ram_peak success error_code error_text consumer_group nice
        execution_mode cluster_name sql_text user_name local_read_size remote_read_size"""),
    aliases={"priority": "consumer_group"},
    orders=_orders(_FROM_7_1, *_BEFORE, *((*_AUDIT_ONLY, *absent) for absent in _BEFORE)),
    shapes={
        "session_id": _ID,
        "stmt_id": r"\d+",
        "start_time": STAMP,
        "stop_time": STAMP,
        **dict.fromkeys(("duration", "cpu", "resources", "row_count"), optional(rf"{NUMBER}|\d+,\d+")),
        "success": _FLAG,
        "nice": _FLAG,
        "snapshot_mode": _FLAG,
        "execution_mode": optional("[a-z]+"),
        "cluster_name": r"\w*",
    },
    free_text=("sql_text", "error_text"),
    whole=("stmt_id",),
)
SESSIONS = Layout(
    "a table of Exasol's sessions",
    required=("session_id", "user_name"),
    wanted=(),
    orders=_orders(SESSION_COLUMNS, (), ("cluster_name",)),
    shapes={"session_id": _ID, "login_time": STAMP, "logout_time": optional(STAMP), "success": _FLAG},
    free_text=("sql_text", "error_text"),
)
