import pandas as pd
import pytest
from doris_cases import ARTICLE, GIB, alter, assign, cluster, create, recording, trace

import wlmkit as wlm
from wlmkit import doris
from wlmkit.columns import Columns

OPEN = doris.Cluster().apply(
    create("a") + create("b") + create("c") + "GRANT USAGE_PRIV ON WORKLOAD GROUP '%' TO u;"
)
WITH_DEFAULT = OPEN.apply("SET PROPERTY FOR u 'default_workload_group' = 'a'")
HINTED = "SELECT /*+ SET_VAR(exec_mem_limit=1, workload_group='c') */ x FROM t"


def test_precedence():
    requests = trace("vuuu", session_group=[None, None, "b", "b"], sql=[None, None, None, HINTED])
    result = WITH_DEFAULT.classify(requests)
    assert result["group"].tolist() == ["normal", "a", "b", "c"]
    assert result["source"].tolist() == ["fall-back", "user default", "session variable", "hint"]
    assert WITH_DEFAULT.explain("u", "b", HINTED)["result"].tolist() == [
        *("chosen", "not set", "overridden", "not set", "overridden", "overridden")
    ]


def test_the_guides_assignments():
    script = f"{ARTICLE} GRANT USAGE_PRIV ON WORKLOAD GROUP reporting TO u;"
    system = doris.Cluster("analytics").apply(
        f"{script} SET PROPERTY 'default_workload_group' = 'reporting';", "u"
    )
    assert system.classify(trace("uv"))["group"].tolist() == ["reporting", "normal"]


def test_set_holds_for_the_rest_of_its_session():
    query = "SELECT x FROM t"
    sql = [query, "SET workload_group = 'b';", query, query, "set @@workload_group=''", query]
    requests = trace("uuuuuu", range(6), sql=sql, session_id=[1, 1, 1, 2, 1, 1])[::-1]
    assert "".join(WITH_DEFAULT.classify(requests)["group"].sort_index()) == "abbaaa"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT '/*+ SET_VAR(workload_group=c) */' FROM t",
        "SELECT /* SET_VAR(workload_group=c) */ x FROM t",
        "UPDATE t SET workload_group = 'c'",
    ],
)
def test_text_that_only_looks_like_a_hint(sql):
    assert WITH_DEFAULT.classify(trace("uu", [0, 1], sql=sql, session_id=1))["group"].tolist() == ["a", "a"]


def test_the_highest_policy_sets_the_variable():
    policy = (
        "CREATE WORKLOAD POLICY {0} CONDITIONS (username = 'u') "
        "ACTIONS (set_session_variable 'workload_group={0}') PROPERTIES ('priority' = '{1}');"
    )
    system = WITH_DEFAULT.apply(policy.format("b", 1) + policy.format("c", 2))
    assert system.classify(trace("uv"))["group"].tolist() == ["c", "normal"]
    disabled = system.apply("ALTER WORKLOAD POLICY c PROPERTIES ('enabled' = 'false')")
    assert disabled.classify(trace("u"))["group"].tolist() == ["b"]


def test_usage_comes_from_a_grant_a_role_or_being_admin():
    system = OPEN.apply(
        "GRANT USAGE_PRIV ON WORKLOAD GROUP a TO ROLE 'r'; GRANT 'r' TO v; GRANT ADMIN_PRIV ON *.*.* TO w"
    )
    requests = trace(["u", "v", "w", "root", "x", "u"], session_group=[*"aaaaa", "missing"])
    assert system.classify(requests)["error"].dropna().to_dict() == {
        4: "Access denied",
        5: "Can not find workload group",
    }
    run = wlm.replay(requests, system.apply("REVOKE 'r' FROM v"))
    assert (run["outcome"] == "failed").tolist() == [False, True, False, False, True, True]


def what_if(recorded, before, sql):
    run = wlm.replay(recorded, before, before.apply(sql))
    return list(zip(run["group"], run["outcome"], strict=True))


def test_a_new_default_leaves_requests_that_a_session_variable_placed():
    moved = what_if(recording("uu", group=["a", "b"]), WITH_DEFAULT, assign("u", "c"))
    assert moved == [("c", "completed"), ("b", "completed")]


def test_a_recording_proves_defaults_grants_and_groups_that_the_script_lacks():
    recorded = recording("vvw", group=["a", None, "unlisted"])
    assert what_if(recorded, OPEN, alter("b", max_concurrency=1)) == [
        *(("a", "completed"), ("a", "completed"), ("unlisted", "completed"))
    ]
    assert what_if(recorded, OPEN, assign("v", "b"))[:2] == [("b", "completed")] * 2


@pytest.mark.parametrize("sql", ["DROP WORKLOAD GROUP b", "REVOKE USAGE_PRIV ON WORKLOAD GROUP '%' FROM u"])
def test_a_change_that_takes_the_group_away_fails_its_requests(sql):
    assert what_if(recording("u", group="b"), WITH_DEFAULT, sql) == [("b", "failed")]


def test_a_move_without_a_grant_fails():
    sql = "SET PROPERTY FOR v 'default_workload_group' = 'a'"
    assert what_if(recording("v", group="normal"), OPEN, sql) == [("a", "failed")]


def test_another_vendors_groups_do_not_stand():
    recorded = recording("uv", group="smallrc", cluster="MAIN")
    assert wlm.replay(recorded, wlm.Queues(5), WITH_DEFAULT)["group"].tolist() == ["a", "normal"]


def test_rows_of_another_cluster_do_not_compete():
    system = doris.Cluster("east").apply(alter("normal", "FOR east", max_concurrency=1))
    requests = trace("uuu", cpu=1.0, cluster=["east", "west", "west"])
    assert wlm.replay(requests, system)["latency"].tolist() == [10, 10, 10]
    with pytest.raises(wlm.TraceError, match="ran on east, west"):
        wlm.replay(requests, doris.Cluster("north"))


def test_a_timeout_that_a_user_outlived_holds_only_once_it_changes():
    recorded = recording("uv", duration=[2000.0, 500.0], group="normal", sql="SELECT x FROM t")
    assert wlm.replay(recorded, OPEN)["latency"].tolist() == [2000, 500]
    assert what_if(recorded, OPEN, alter("normal", max_concurrency=9)) == [("normal", "completed")] * 2
    assert what_if(recorded, OPEN, "SET GLOBAL query_timeout = 600")[0] == ("normal", "timed_out")


def test_evidence_outlasts_a_change_to_the_workload():
    recorded = recording("v", duration=2000.0, group="unlisted")
    assert wlm.replay(recorded, OPEN, change=lambda frame: frame)["outcome"].tolist() == ["completed"]


def test_peaks_that_did_not_coincide_kill_nothing():
    system = cluster({"g": {"max_memory_percent": 50}}, memory_gb=100)
    recorded = recording("gg", memory_bytes=30.0 * GIB, group="g")
    assert what_if(recorded, system, alter("g", max_concurrency=9)) == [("g", "completed")] * 2
    assert what_if(recorded, system, alter("g", max_memory_percent=40))[1] == ("g", "killed")


@pytest.mark.parametrize(
    ("columns", "change", "words"),
    [
        ({"cpu_seconds": 40.0}, {"max_cpu_percent": 10}, "cores="),
        ({}, {"min_cpu_percent": 10}, "cpu_time_ms"),
        ({"memory_bytes": 1.0}, {"max_memory_percent": 10}, "memory_gb="),
        ({}, {"read_bytes_per_second": 10}, "read_bytes"),
    ],
)
def test_a_change_that_the_inputs_cannot_answer_is_refused(columns, change, words):
    recorded, system = recording("g", group="g", **columns), cluster({"g": {"max_cpu_percent": 50}})
    assert what_if(recorded, system, alter("g", max_concurrency=1)) == [("g", "completed")]
    with pytest.raises(ValueError, match=words):
        what_if(recorded, system, alter("g", **change))


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        (alter("a", max_concurrency=5), "no queue"),
        (alter("a", max_concurrency=5, max_queue_size=5), "zero queue timeout"),
        (alter("a", max_concurrency=0), "nothing can run"),
        (alter("a", max_queue_size=5), "unused queue"),
        (alter("a", min_cpu_percent=40), "mixed CPU minimums"),
        (alter("a", slot_memory_policy="fixed"), "tiny memory slots"),
        ("SET PROPERTY FOR v 'default_workload_group' = 'a'", "missing grant"),
        ("SET PROPERTY FOR v 'default_workload_group' = 'z'", "missing group"),
        ("".join(create(f"g{n}") for n in range(11)), "group limit"),
    ],
)
def test_notices_and_their_fixes(sql, kind):
    system = WITH_DEFAULT.apply(sql)
    (notice,) = system.check()
    assert notice.kind == kind
    assert notice.fix is None or system.apply(notice.fix).check() == []


def test_notices_from_a_trace():
    recorded = Columns(recording("uuu", group=["a", "b", "z"], cpu_seconds=100.0))
    assert [n.kind for n in WITH_DEFAULT.check(recorded)] == [
        "unexpected group",
        "unknown group",
        "unknown cores",
    ]
    assert WITH_DEFAULT.resized(cores=8).check(recorded)[-1].kind == "too few cores"


@pytest.mark.parametrize(
    "keywords", [{"memory_gb": 8}, {"version": 3}, {"version": 3, "enable_cpu_hard_limit": True}]
)
def test_every_choice_of_every_setting_applies(keywords):
    claims = (
        {"cpu_hard_limit": 35} if "version" in keywords else {"min_cpu_percent": 35, "max_cpu_percent": 65}
    )
    system = cluster({"g": {"max_concurrency": 7, **claims}}, **keywords)
    for setting in system.settings():
        assert setting.value in setting.choices
        for choice in setting.choices:
            assert system.apply(setting.sql(choice)).groups[setting.group][setting.name] == choice


def test_a_first_concurrency_limit_rejects_nothing():
    setting = next(s for s in OPEN.settings() if (s.group, s.lever) == ("normal", "cap"))
    assert wlm.replay(trace("uuu"), OPEN.apply(setting.sql(1)))["end"].tolist() == [10, 20, 30]


def test_isolate_copies_the_users_terms():
    system = cluster({"g": {"min_cpu_percent": 90, "max_concurrency": 3}}).apply(assign("'o''b'", "g"))
    requests = trace(["g", "o'b"])
    after = system.apply(system.isolate(Columns(requests), "o'b"))
    assert wlm.replay(requests, system, after)["group"].tolist() == ["g", "wg_o_b"]
    assert dict(after.groups["wg_o_b"].changed) == {"max_concurrency": 3}
    assert system.isolate(Columns(requests), "g", "a label") is None
    assert WITH_DEFAULT.isolate(Columns(recording("u", group="c", sql=HINTED)), "u") is None


def test_an_empty_trace():
    empty = trace("", sql=pd.Series(dtype=str), group=pd.Series(dtype=str))
    assert len(wlm.replay(empty, WITH_DEFAULT)) == len(WITH_DEFAULT.classify(empty)) == 0


def test_assign_grants_what_the_user_lacks():
    requests = trace("uv")
    scripts = [OPEN.assign(Columns(requests), user, "b") for user in "uv"]
    assert ["GRANT" in script for script in scripts] == [False, True]
    run = wlm.replay(requests, OPEN.apply("".join(scripts)))
    assert (set(run["group"]), set(run["outcome"])) == ({"b"}, {"completed"})
