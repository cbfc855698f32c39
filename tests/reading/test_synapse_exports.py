import re
import sqlite3

import pandas as pd
import pytest
from export_samples import (
    REQUESTS,
    SESSIONS,
    changed,
    dated,
    load,
    notes,
    padded,
    restamped,
    table,
    unquoted,
    values,
    without,
)
from pandas.testing import assert_frame_equal
from sqlglot import parse_one

import wlmkit as wlm
from wlmkit.reading import read_table
from wlmkit.synapse import exports


@pytest.fixture
def trace(save):
    return wlm.read(save(SESSIONS), save(REQUESTS))


def test_spans_come_from_the_stamps_and_not_from_elapsed_time(trace):
    assert trace["submit"][0] == pd.Timestamp("2025-03-14 11:59:58", tz="UTC")
    assert values(trace["wait"]) == [5, 0.5, 0.01, 8, 10, None, 0]
    assert values(trace["latency"]) == [12.5, 2, 0.11, 8, None, None, 0.02]
    assert values(trace["duration"]) == [7.5, 1.5, 0.1, 0, 60, 0, 0.02]
    assert trace["start"].isna().tolist() == [False, False, False, True, False, True, False]


def test_compiling_is_a_delay_only_if_it_came_before_the_start(trace):
    assert values(trace["delay"]) == [0.25, 0, 0.01, 0.5, 1, 0.125, 0]


def test_outcomes_and_routing(trace):
    outcomes = ["completed", "completed", "cached", "cancelled", "unfinished", "unfinished", "failed"]
    assert values(trace["outcome"]) == outcomes
    assert values(trace["group"]) == ["reports", "smallrc", None, "reports", "largerc", "reports", None]
    assert values(trace["governed"]) == [True] * 6 + [False]
    assert values(trace["grant"]) == [12.5, 3, None, None, 22, None, None]
    assert values(trace["result_cache_hit"])[:4] == [0, None, 1, -36]
    assert trace.attrs["vendor"] == "synapse"


def test_text(trace):
    assert trace["sql"][0] == 'SELECT a, b\nFROM "café"\n\nWHERE x IN (1, 2); -- 5%2C'
    assert trace["sql"][1].endswith("\n2, 3")
    assert values(trace["label"])[:4] == ["sales, daily", None, None, "NA"]
    assert trace["sql"].dtype.name == trace["user"].dtype.name == "category"


def test_a_request_outlives_its_session(trace):
    assert values(trace["user"]) == [
        "dashboards",
        "Müller",
        "dashboards",
        "adhoc",
        "Müller",
        "dashboards",
        None,
    ]
    assert "No user is known for 1 request" in notes(trace)


def test_one_session_with_two_users_is_refused(save):
    with pytest.raises(wlm.TraceError, match="SID1 belongs to more than one user"):
        wlm.read(save(REQUESTS), save(SESSIONS), save(changed(SESSIONS, 1, login_name="other")))


def test_rows_come_in_order_of_arrival(save):
    rows = changed(REQUESTS, 2, submit_time=REQUESTS[1][3])
    trace = wlm.read(save([rows[0], *rows[:0:-1]]))
    assert trace["request_id"].tolist() == [f"QID{n}" for n in range(9, 16)]


def test_a_saturated_elapsed_time_is_no_clock(save):
    trace = wlm.read(save(changed(REQUESTS, 5, total_elapsed_time="2147483647")))
    assert trace["duration"][4] == 60


def test_an_old_pool_has_only_the_resource_class(save):
    assert wlm.read(save([row[:13] for row in REQUESTS]))["group"][1] == "smallrc"


def test_lost_milliseconds_and_cut_text_are_told(save):
    rows = [REQUESTS[0]] + [
        changed(REQUESTS, 1, request_id=f"QID{n}", command="x" * 254)[1] for n in range(20)
    ]
    assert "lost their milliseconds" in notes(
        wlm.read(save(restamped(rows, lambda t: f"{t:%m/%d/%Y %H:%M:%S}")))
    )
    assert "cut at 256" in notes(wlm.read(save(padded(rows).replace("x  ", "xxx"))))


def run_query(query, **views):
    """The query's rows on SQLite, as SSMS saves them by default."""
    database = sqlite3.connect(":memory:")
    database.execute("ATTACH ':memory:' AS sys")
    database.create_function("SESSION_ID", 0, lambda: "SID99")
    for view, rows in views.items():
        database.execute(f"CREATE TABLE sys.{view} ({', '.join(rows[0])})")
        database.executemany(f"INSERT INTO sys.{view} VALUES ({', '.join('?' * len(rows[0]))})", rows[1:])
    query = re.sub(r"CONVERT\(nvarchar\(23\), ([\w.]+), 126\)", r"REPLACE(\1, ' ', 'T')", query)
    rows = database.execute(query).fetchall()
    database.close()
    assert not any(re.search('[,;"\t\r\n]', cell or "") for row in rows for cell in row)
    return rows


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("headers", [1, 2])
def test_the_query_survives_ssms(save, trace, separator, headers):
    rows = run_query(exports.QUERY, dm_pdw_exec_requests=REQUESTS, dm_pdw_exec_sessions=SESSIONS)
    saved = unquoted(rows[:1] * headers + rows[1:], separator).encode("utf-8-sig")
    assert_frame_equal(wlm.read(save(saved)), trace)


def test_the_catalog_queries_survive_ssms(save):
    rows = run_query(
        exports.CATALOG_QUERIES["members.csv"],
        database_role_members=table("role_principal_id|member_principal_id\n1|2"),
        database_principals=table("principal_id|name\n1|largerc\n2|Doe, 100%2C"),
    )
    assert read_table(save(unquoted(rows))).to_dict("list") == {
        "role_name": ["largerc"],
        "member_name": ["Doe, 100%2C"],
    }


def test_a_pool_is_built_from_the_catalog_queries(save):
    limits = "min_percentage_resource|cap_percentage_resource|request_min_resource_grant_percent"
    views = {
        "workload_management_workload_groups": table(
            f"group_id|name|importance|{limits}|request_max_resource_grant_percent|query_execution_timeout_sec"
            "|create_time\n13|a, b|high|10|50|5.00|5.00|0|2025-03-14 10:00:00"
        ),
        "workload_management_workload_classifiers": table(
            "classifier_id|name|group_name|importance|is_enabled\n13|c|a, b||1"
        ),
        "workload_management_workload_classifier_details": table(
            "classifier_id|classifier_type|classifier_value\n13|membername|Doe; J"
        ),
    }
    queries = [exports.CATALOG_QUERIES[name] for name in ("groups.csv", "classifiers.csv")]
    pool = wlm.synapse.from_catalog("DW1000c", *(save(unquoted(run_query(q, **views))) for q in queries))
    assert pool.classify(pd.DataFrame({"submit": [0], "user": ["Doe; J"]}))["group"][0] == "a, b"


@pytest.mark.parametrize("name", ["QUERY", "WAITS_QUERY", "STEPS_QUERY", *exports.CATALOG_QUERIES])
def test_queries_are_t_sql(name):
    query = exports.CATALOG_QUERIES.get(name) or getattr(exports, name)
    union = parse_one(query, dialect="tsql").args["from_"].this.this
    assert len(union.left.selects) == len(union.right.selects)


LATER = changed(REQUESTS, 5, status="Completed", end_time="2025-03-14 13:05:00.000")


@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_snapshots_keep_the_latest_state(save, order):
    trace = wlm.read(*[save(REQUESTS[:7]), save([LATER[0], *LATER[4:]])][::order])
    assert trace["request_id"].tolist() == [row[0] for row in REQUESTS[1:]]
    assert (trace["outcome"][4], trace["duration"][4]) == ("completed", 290)
    assert "Merged 3 duplicate rows" in notes(trace)
    assert "gap" not in notes(trace)


def test_a_gap_between_snapshots_is_reported(save):
    trace = wlm.read(save(REQUESTS[:3]), save([REQUESTS[0], *REQUESTS[5:]]))
    assert "gap from 2025-03-14 12:00:10 to 2025-03-14 13:00:00" in notes(trace)
    assert "gap" not in notes(wlm.read(save(REQUESTS[:5]), save([REQUESTS[0], *REQUESTS[5:]])))


def test_an_id_that_is_used_again_is_another_request(save):
    trace = wlm.read(save(changed(REQUESTS, 7, request_id="QID9")))
    assert len(trace) == 7
    assert "duplicate id, such as QID9" in notes(trace)


WAITS = dated(
    table("""
wait_id|session_id|type|object_type|object_name|request_id|request_time|acquire_time|state|priority
1|SID1|Shared|OBJECT|db.dbo.a|QID9|11:59:58.250|12:00:00.250|Granted|5
2|SID1|Shared|OBJECT|db.dbo.b|QID9|11:59:59.250|12:00:01.250|Granted|5
3|SID1|UserConcurrencyResourceType|SYSTEM|NULL|QID9|12:00:01.250|12:00:03.000|Granted|5
4|SID1|Exclusive|OBJECT|db.dbo.a|QID14|13:00:30.125||Queued|5
5|SID7|Shared|DATABASE|db|QID77|13:00:50.125|13:00:50.125|Granted|5""")
)
STEPS = dated(
    table("""
request_id|step_index|operation_type|status|start_time|end_time|total_elapsed_time
QID9|0|ShuffleMoveOperation|Complete|12:00:03.000|12:00:05.000|2000
QID9|1|OnOperation|Complete|12:00:05.000|12:00:06.000|1000
QID9|2|BroadcastMoveOperation|Complete|12:00:06.000|12:00:06.500|500
QID9|3|ReturnOperation|Complete|12:00:06.500|12:00:10.500|4000
QID10|0|OnOperation|Complete|12:00:02.000|12:00:03.000|1000""")
)


def test_lock_waits_are_split_from_grant_waits(save):
    """Two locks that overlap by a second, in two snapshots; and one that is still pending."""
    trace = wlm.read(save(REQUESTS), save(WAITS), save(unquoted(WAITS[1:])))
    assert trace["lock_wait"].tolist() == [3, 0, 0, 0, 0, 20, 0]
    assert trace["delay"][0] == 3.25


@pytest.mark.parametrize("absent", ["total_elapsed_time", "start_time"])
def test_steps_give_time_spent_moving_and_returning(save, absent):
    trace = wlm.read(save(REQUESTS), save(without(STEPS, absent)), save(STEPS))
    assert values(trace["move_seconds"])[:3] == [2.5, 0, None]
    assert values(trace["return_seconds"])[:3] == [4, 0, None]


def test_empty_details_change_nothing(save):
    trace = wlm.read(save(REQUESTS), save(WAITS[:1]), save(STEPS[:1]), save(SESSIONS[:1]))
    assert not trace["lock_wait"].any()
    assert trace["move_seconds"].isna().all()


LOGGED = load("log_analytics")
LOGGED = [[re.sub(r"^(2025\S+) (.*)", r"\1T\2Z", cell) if cell else None for cell in row] for row in LOGGED]
SUFFIXED = (
    "TimeGenerated RequestId_s SessionId_s Status_s SubmitTime_t StartTime_t EndCompileTime_t EndTime_t"
)
DIAGNOSTICS = [[*SUFFIXED.split(), "Command_s", "ResourceClass_s", "StatementType_s", "Resource", "Category"]]
DIAGNOSTICS += [[*row[:-1], row[-1][-4:].upper(), "ExecRequests"] for row in LOGGED[1:]]


@pytest.mark.parametrize("rows", [LOGGED, DIAGNOSTICS], ids=["workspace", "standalone"])
def test_log_analytics(save, rows):
    for trace in (
        wlm.read(save(rows), pool="prod"),
        wlm.read(save(rows[:3]), save(rows[:1] + rows[3:]), pool="prod"),
    ):
        assert trace[
            ["request_id", "outcome", "group", "sql", "wait", "delay", "duration"]
        ].to_numpy().tolist() == [
            ["QID2", "completed", "largerc", "SELECT 1", 4, 0.5, 5],
            ["QID3", "unfinished", "smallrc", "SELECT 2", 0.1, 0, 4],
        ]
        assert "1 row of Batch and Execute" in notes(trace)
        assert "1 row of other pools" in notes(trace)


@pytest.mark.parametrize("pool", [None, "dev"])
def test_several_pools_are_never_blended(save, pool):
    with pytest.raises(wlm.TraceError, match=r"pools prod, test.*pool="):
        wlm.read(save(LOGGED), pool=pool)
    with pytest.raises(wlm.TraceError, match="QID2 was also submitted"):
        wlm.read(save(without(LOGGED, "_resourceid")))


def test_the_schema_without_submit_time(save):
    trace = wlm.read(save(without(LOGGED, "submittime [utc]", "sessionid")), pool="prod")
    assert trace["wait"].tolist() == [3.9, 0.1]
    assert "may be too short" in notes(trace)


def test_logged_waits_and_steps(save):
    waits = dated(
        table("""
TimeGenerated|RequestId|LockType|State|Type
12:00:00.500|QID2|Exclusive|Queued|SynapseSqlPoolWaits
12:00:02.000|QID2|Exclusive|Granted|SynapseSqlPoolWaits
12:00:02.000|QID2|UserConcurrencyResourceType|Queued|SynapseSqlPoolWaits
12:00:05.000|QID3|Shared|Granted|SynapseSqlPoolWaits""")
    )
    steps = dated(
        table("""
RequestId|StepIndex|OperationType|Status|StartTime|EndTime
QID2|0|ShuffleMoveOperation|Running|12:00:04.000|1601-01-01 00:00:00.000
QID2|0|ShuffleMoveOperation|Complete|12:00:04.000|12:00:06.000""")
    )
    trace = wlm.read(save(LOGGED), save(waits), save(steps), pool="prod")
    assert trace["lock_wait"].tolist() == [1.5, 0]
    assert values(trace["move_seconds"]) == [2, None]


def test_log_analytics_with_its_header_written_as_words(save):
    header = [re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", title).lstrip("_") for title in LOGGED[0]]
    worded, clean = (wlm.read(save(rows), pool="prod") for rows in ([header, *LOGGED[1:]], LOGGED))
    pd.testing.assert_frame_equal(worded, clean)
