"""A what-if can undo what only the recording shows."""

import pandas as pd

import wlmkit as wlm
from wlmkit import doris

CLUSTER = doris.Cluster().apply("CREATE WORKLOAD GROUP rep PROPERTIES ('max_concurrency' = '1');")
TRACE = pd.DataFrame(
    {"submit": [0, 9], "start": [0, 9], "end": [5, 14], "duration": 5, "user": ["bi", "ann"], "group": "rep"}
)


def test_a_default_set_back_to_normal():
    sql = "SET PROPERTY FOR 'bi' 'default_workload_group' = 'normal';\n"
    changed = CLUSTER.apply(sql)
    assert wlm.replay(TRACE, CLUSTER, changed)["group"].tolist() == ["normal", "rep"]
    assert changed.to_sql(since=CLUSTER) == sql
    assert changed.apply(sql) == changed


def test_a_revoked_grant():
    sql = "REVOKE USAGE_PRIV ON WORKLOAD GROUP 'rep' FROM 'bi'@'%';\n"
    changed = CLUSTER.apply(sql)
    assert wlm.replay(TRACE, CLUSTER, changed)["outcome"].tolist() == ["failed", "completed"]
    assert changed.to_sql(since=CLUSTER) == sql
    assert CLUSTER.to_sql(since=changed) == "GRANT USAGE_PRIV ON WORKLOAD GROUP 'rep' TO 'bi'@'%';\n"


def test_a_rollback_restores_the_default_that_only_the_recording_shows():
    changed = CLUSTER.apply(CLUSTER.isolate(TRACE, "bi"))
    rollback = CLUSTER.rollback(changed, TRACE)
    assert "SET PROPERTY FOR 'bi' 'default_workload_group' = 'rep';" in rollback and "normal" not in rollback
    assert wlm.replay(TRACE, CLUSTER, changed.apply(rollback))["group"].tolist() == ["rep", "rep"]


def test_a_user_who_also_ran_in_normal_goes_back_there():
    trace = TRACE.assign(user="bi", group=["rep", "normal"])
    changed = CLUSTER.apply(CLUSTER.assign(trace, "bi", "rep"))
    assert changed.apply(CLUSTER.rollback(changed, trace)) == CLUSTER


def test_a_frame_can_be_checked():
    assert "unexpected group" in [notice.kind for notice in CLUSTER.check(TRACE)]
