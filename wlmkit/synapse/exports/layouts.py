"""The columns of the DMVs, and of their copies in Log Analytics."""

from ...reading.layout import NUMBER, STAMP, Layout, optional
from ...text.wording import words

REQUEST_COLUMNS = words("""
    request_id session_id status submit_time start_time end_compile_time end_time total_elapsed_time label
    error_id database_id command resource_class importance group_name classifier_name
    resource_allocation_percentage result_cache_hit client_correlation_id command2""")
SESSION_COLUMNS = words("""
    session_id status request_id security_id login_name login_time query_count is_transactional client_id
    app_name sql_spid""")
WAIT_COLUMNS = words("""
    wait_id session_id type object_type object_name request_id request_time acquire_time state priority""")
STEP_COLUMNS = words("""
    request_id step_index plan_node_id operation_type distribution_type location_type status error_id
    start_time end_time total_elapsed_time row_count estimated_rows command""")
STAMPS = ("submit_time", "start_time", "end_compile_time", "end_time")

_USED = {*REQUEST_COLUMNS, "login_name"} - {"error_id", "database_id", "client_correlation_id"}
_ONLY_LOGGED = ("timegenerated", "statementtype")
_COUNT = optional(r"-?\d+")
_IMPORTANCE = optional("low|below_normal|normal|above_normal|high")
_IDS = {"request_id": r"QID\d+", "session_id": r"SID\d+"}
_TIME = optional(rf"{STAMP}|\d\d?:\d\d\.\d")  # with Excel's mm:ss.0, so that it gets its own message
_SESSION_SHAPES = {"login_time": _TIME, "query_count": _COUNT, "sql_spid": _COUNT}

REQUESTS = Layout(
    "sys.dm_pdw_exec_requests",
    required=("request_id", "submit_time", "start_time", "end_time"),
    wanted=_USED,
    never=_ONLY_LOGGED,
    orders=[
        (*REQUEST_COLUMNS, *SESSION_COLUMNS),
        (*REQUEST_COLUMNS, "login_name"),
        *(REQUEST_COLUMNS[:count] for count in range(20, 12, -1)),  # older pools have fewer columns
    ],
    shapes={
        **_IDS,
        **_SESSION_SHAPES,
        **dict.fromkeys(STAMPS, _TIME),
        "status": "[a-z]+",
        "total_elapsed_time": _COUNT,
        "error_id": optional(r"[\da-f-]{8,36}"),
        "database_id": _COUNT,
        "resource_class": optional(r"[^,;|\t\n\x1f()']+"),
        "importance": _IMPORTANCE,
        "resource_allocation_percentage": optional(rf"{NUMBER}|\d+,\d\d"),
        "result_cache_hit": _COUNT,
    },
    free_text=("command", "command2", "app_name", "label"),
    whole=("total_elapsed_time", "result_cache_hit"),
)
SESSIONS = Layout(
    "sys.dm_pdw_exec_sessions",
    required=("session_id", "login_name"),
    wanted=(),
    orders=[SESSION_COLUMNS],
    shapes={"session_id": _IDS["session_id"], "status": "active|idle|closed|terminated", **_SESSION_SHAPES},
    free_text=("app_name", "login_name"),
)
WAITS = Layout(
    "sys.dm_pdw_waits",
    required=("request_id", "type", "request_time", "acquire_time"),
    wanted=("object_type", "state"),
    orders=[WAIT_COLUMNS],
    shapes={
        "wait_id": r"\d+",
        "session_id": _IDS["session_id"],
        "request_time": _TIME,
        "acquire_time": _TIME,
    },
    free_text=("object_name",),
)
STEPS = Layout(
    "sys.dm_pdw_request_steps",
    required=("request_id", "step_index", "operation_type"),
    wanted=("start_time", "end_time", "total_elapsed_time"),
    never=_ONLY_LOGGED,
    orders=[
        STEP_COLUMNS,
        tuple(name for name in STEP_COLUMNS if name not in ("plan_node_id", "estimated_rows")),
    ],
    shapes={
        "request_id": _IDS["request_id"],
        "step_index": r"\d+",
        "operation_type": "[a-z]+operation",
        "start_time": _TIME,
        "end_time": _TIME,
        "total_elapsed_time": _COUNT,
    },
    free_text=("command",),
    whole=("total_elapsed_time",),
)

# Log Analytics drops the underscores, and AzureDiagnostics then adds a letter for the type.
_LOGGED = {
    name.replace("_", ""): name
    for name in (*_USED, "step_index", "operation_type", "state", "statement_type")
    if name != "request_id"
}
_LOGGED |= {"requestid": "requestid", "resourceallocationpercent": "resource_allocation_percentage"}
_ALIASES = {header + suffix: name for header, name in _LOGGED.items() for suffix in ("", "_s", "_t", "_d")}
_ALIASES |= {"locktype": "lock_type", "type_s": "lock_type", "locktype_s": "lock_type"}
LOG_ANALYTICS = Layout(
    "a Log Analytics export",
    required=("requestid",),
    wanted={*_ALIASES.values(), "timegenerated", "category", "_resourceid", "resourceid", "resource"},
    aliases=_ALIASES,
    shapes={"requestid": _IDS["request_id"]},
)

LAYOUTS = (REQUESTS, SESSIONS, WAITS, STEPS, LOG_ANALYTICS)


def _view(name: str, columns: str, **shapes: str) -> Layout:
    order = words(columns)
    return Layout(name, order, orders=[order], shapes={order[0]: r"\d+", **shapes})


LIMITS = words("""
    min_percentage_resource cap_percentage_resource request_min_resource_grant_percent
    request_max_resource_grant_percent""")
CATALOG_VIEWS = (
    _view(
        "sys.workload_management_workload_groups",
        f"""group_id name importance {" ".join(LIMITS)} query_execution_timeout_sec query_wait_timeout_sec
        create_time modify_time""",
        importance=_IMPORTANCE,
        create_time=_TIME,
    ),
    _view(
        "sys.workload_management_workload_classifiers",
        "classifier_id group_name name importance create_time modify_time is_enabled",
        importance=_IMPORTANCE,
        create_time=_TIME,
        is_enabled="[01]|true|false",
    ),
    _view(
        "sys.workload_management_workload_classifier_details",
        "classifier_id classifier_type classifier_value",
        classifier_type="membername|wlm_label|wlm_context|start_time|end_time",
    ),
)
GROUP_STATISTICS = _view(
    "sys.dm_workload_management_workload_groups_stats",
    f"""group_id name statistics_start_time total_request_count total_shared_resource_requests
    total_queued_request_count total_request_execution_timeouts
    {" ".join(f"effective_{limit}" for limit in LIMITS)}""",
    statistics_start_time=_TIME,
)
