"""What users run to get their exports.

SSMS can be set to save no header, no quotes and no line breaks. So each query returns its header as the first
row, and writes the characters that would break a row as %2C and the like.
"""

from collections.abc import Mapping

from ...reading.layout import ESCAPED, ESCAPES
from .layouts import LIMITS


def _safe(expression: str) -> str:
    for character in ESCAPES:
        code = ord(character)
        literal = f"'{character}'" if character.isprintable() else f"CHAR({code})"
        expression = f"REPLACE({expression}, {literal}, '%{code:02X}')"
    return expression


def _query(source: str, columns: Mapping[str, str]) -> str:
    titles = ",\n".join(f"        '{name}' AS [{name}]" for name in columns)
    values = ",\n".join(f"        {expression}" for expression in columns.values())
    names = ",\n".join(f"    [{name}]" for name in columns)
    return (
        f"SELECT\n{names}\nFROM (\n    SELECT 0 AS part,\n{titles}\n    UNION ALL\n"
        f"    SELECT 1,\n{values}\n    FROM {source}\n) AS export\nORDER BY part;\n"
    )


def _title(column: str) -> str:
    return column.split(".")[-1].strip("[]")


def _plain(*columns: str) -> dict[str, str]:
    return {_title(column): f"CAST({column} AS nvarchar(255))" for column in columns}


def _times(*columns: str) -> dict[str, str]:
    return {_title(column): f"CONVERT(nvarchar(23), {column}, 126)" for column in columns}


def _texts(*columns: str) -> dict[str, str]:
    return _named(**{_title(column): column for column in columns})


def _named(**expressions: str) -> dict[str, str]:
    return {name + ESCAPED: _safe(expression) for name, expression in expressions.items()}


QUERY = _query(
    "sys.dm_pdw_exec_requests AS r\n"
    "    LEFT JOIN sys.dm_pdw_exec_sessions AS s ON s.session_id = r.session_id\n"
    "    WHERE r.session_id <> SESSION_ID()",
    _plain("r.request_id", "r.session_id", "r.status")
    | _times("r.submit_time", "r.start_time", "r.end_compile_time", "r.end_time")
    | _plain("r.total_elapsed_time", "r.importance", "r.resource_allocation_percentage", "r.result_cache_hit")
    | _texts("s.login_name", "r.group_name", "r.classifier_name", "r.[label]")
    | _named(command="COALESCE(r.command2, r.command)"),
)
WAITS_QUERY = _query(
    "sys.dm_pdw_waits AS w",
    _plain("w.request_id", "w.type", "w.object_type", "w.state") | _times("w.request_time", "w.acquire_time"),
)
STEPS_QUERY = _query(
    "sys.dm_pdw_request_steps AS s",
    _plain("s.request_id", "s.step_index", "s.operation_type", "s.total_elapsed_time"),
)
LOG_ANALYTICS_QUERY = """\
SynapseSqlPoolExecRequests
| where TimeGenerated > ago(1d)
| project-away ExplainOutput
"""
# For `from_catalog` and `verify_effective`, by the name to save each under.
CATALOG_QUERIES = {
    "groups.csv": _query(
        "sys.workload_management_workload_groups",
        _plain("group_id")
        | _texts("name")
        | _plain("importance", *LIMITS, "query_execution_timeout_sec")
        | _times("create_time"),
    ),
    "classifiers.csv": _query(
        "sys.workload_management_workload_classifiers AS c\n"
        "    JOIN sys.workload_management_workload_classifier_details AS d\n"
        "        ON d.classifier_id = c.classifier_id",
        _plain("c.classifier_id", "c.importance", "c.is_enabled", "d.classifier_type")
        | _texts("c.name", "c.group_name", "d.classifier_value"),
    ),
    "members.csv": _query(
        "sys.database_role_members AS x\n"
        "    JOIN sys.database_principals AS r ON r.principal_id = x.role_principal_id\n"
        "    JOIN sys.database_principals AS m ON m.principal_id = x.member_principal_id",
        _named(role_name="r.name", member_name="m.name"),
    ),
    "views.csv": _query(
        "sys.views AS v\n"
        "    JOIN sys.schemas AS s ON s.schema_id = v.schema_id\n"
        "    JOIN sys.sql_modules AS m ON m.object_id = v.object_id",
        _named(schema_name="s.name", view_name="v.name", definition="m.definition"),
    ),
    "effective.csv": _query(
        "sys.dm_workload_management_workload_groups_stats",
        _texts("name") | _plain(*(f"effective_{name}" for name in LIMITS)),
    ),
}
