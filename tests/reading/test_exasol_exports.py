import pytest
from export_samples import AUDIT_SESSIONS, AUDIT_SQL, changed, notes, values, without
from pandas.testing import assert_frame_equal

import wlmkit as wlm


@pytest.fixture
def trace(save):
    return wlm.read(save(AUDIT_SQL), save(AUDIT_SESSIONS))


def test_ids_that_a_float_would_confuse_stay_apart(trace):
    assert values(trace["session_id"]) == ["1678224389846990848", "1678224389846990849"] * 2
    assert values(trace["user"]) == ["ANNA", "ETL"] * 2


def test_a_script_is_not_counted_beside_its_statements(trace):
    assert values(trace["sql"])[1:] == ["MERGE INTO t", "SELECT 1", "EXECUTE SCRIPT sleep"]
    assert "Left out 1 EXECUTE SCRIPT row" in notes(trace)


def test_columns(trace):
    assert values(trace["outcome"]) == ["completed", "timed_out", "cached", "cancelled"]
    assert trace["cpu_work"].tolist() == pytest.approx([1.7, 1, 0.000012, 0.1])
    assert trace["memory_bytes"][0] == 512.5 * 2**20
    assert trace["nice"].tolist() == [False, True, False, True]
    assert trace["wait"].isna().all()
    assert trace["start"].equals(trace["submit"])


def test_last_day_of_version_6(save):
    rows = without(AUDIT_SQL, "sql_text", "scope_schema", "cluster_name")
    rows[0] = [title.replace("CONSUMER_GROUP", "PRIORITY") for title in rows[0]]
    assert values(wlm.read(save(rows))["group"]) == ["HIGH", "LOW"] * 2


def test_the_shipped_query_has_its_users(save, trace):
    users = ["USER_NAME", "ANNA", "ETL", "ETL", "ANNA", "ETL"]
    assert_frame_equal(
        wlm.read(save([[user, *row] for user, row in zip(users, AUDIT_SQL, strict=True)])), trace
    )


def test_overlapping_exports(save, trace):
    paths = save(AUDIT_SQL[:5]), save(AUDIT_SQL[:1] + AUDIT_SQL[3:]), save(AUDIT_SESSIONS)
    assert_frame_equal(wlm.read(*paths), trace)


def test_a_statement_across_the_spring_change(save):
    rows = changed(
        AUDIT_SQL[:2], 1, start_time="2025-03-30 01:59:58.000", stop_time="2025-03-30 03:00:02.250"
    )
    trace = wlm.read(save(rows), tz="Europe/Berlin")
    assert str(trace["end"][0]) == "2025-03-30 01:00:02.250000+00:00"
    with pytest.raises(wlm.TraceError, match="daylight-saving"):
        wlm.read(save(rows))


@pytest.mark.parametrize("listings", [[], [AUDIT_SESSIONS]])
def test_a_statement_without_a_session_is_refused_at_its_row(save, listings):
    nameless = save(changed(AUDIT_SQL, 2, session_id=None), "second.csv")
    with pytest.raises(wlm.TraceError, match=r"second\.csv, row 2: session_id is empty"):
        wlm.read(save(AUDIT_SQL), nameless, *map(save, listings))
