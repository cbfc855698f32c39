import contextlib
import pickle

import pytest
from doris_cases import ARTICLE, alter, assign, cluster, create
from hypothesis import given, settings
from hypothesis import strategies as st

from wlmkit import ConfigError, doris
from wlmkit.doris.migration import identifier, string

BLANK, LEGACY = doris.Cluster(), doris.Cluster(version="2.1")
QUICK = settings(derandomize=True, deadline=None, max_examples=120)
SLOW = "CREATE WORKLOAD POLICY p CONDITIONS (query_time > 3000) ACTIONS (cancel_query)"


def test_the_guides_example():
    group = doris.Cluster("analytics").apply(ARTICLE).groups["reporting"]
    assert dict(group.changed) == {
        "max_cpu_percent": 50,
        "max_memory_percent": 50,
        "max_concurrency": 20,
        "max_queue_size": 50,
        "queue_timeout": 30_000,
        "read_bytes_per_second": 100 * 2**20,
        "remote_read_bytes_per_second": 50 * 2**20,
    }


def test_defaults():
    assert list(BLANK.groups["normal"].values.values()) == [
        *(0, 100, 0, 100, 2147483647, 0, 0, -1, -1, -1, -1, -1, 75, 85, "none", 20)
    ]
    normal = LEGACY.groups["normal"]
    assert (normal["cpu_share"], normal["memory_limit"], normal["enable_memory_overcommit"]) == (
        1024,
        30,
        True,
    )


def test_equivalent_spellings():
    assert BLANK.apply(create("g", max_cpu_percent="50", slot_memory_policy="FIXED")) == BLANK.apply(
        """/* a */ create workload group `g` -- b
        properties ("max_cpu_percent"="50%", "slot_memory_policy"='fixed') # c"""
    )


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (create("`1st`"), "a letter and up to 63"),
        (create("g" * 65), "a letter and up to 63"),
        ("CREATE WORKLOAD GROUP g", "properties can't be empty"),
        ("CREATE WORKLOAD GROUP g PROPERTIES ()", "properties can't be empty"),
        ("ALTER WORKLOAD GROUP normal", "should contain at least one property"),
        (create("g", tag="a"), "tag is deprecated"),
        (create("g", compute_group="a"), "can not be set in property"),
        (create("g", cpu_share=10), "is not supported from 4.0"),
        (create("g", MAX_CPU_PERCENT=10), "is not supported"),
        *(
            (create("g", max_cpu_percent=v), "The allowed max_cpu_percent")
            for v in (0, 101, -1, "0.5%", " 5")
        ),
        (create("g", max_memory_percent="100MB"), "The allowed max_memory_percent value"),
        (create("g", min_memory_percent=-1), "The allowed min_memory_percent value"),
        (create("g", queue_timeout="30s"), "The allowed queue_timeout value"),
        (create("g", max_concurrency=2**31), "The allowed max_concurrency value"),
        (create("g", max_queue_size="5%"), "The allowed max_queue_size value"),
        (create("g", scan_thread_num=0), "The allowed scan_thread_num value"),
        (create("g", read_bytes_per_second=0), "The allowed read_bytes_per_second value"),
        (create("g", slot_memory_policy="disabled"), "The allowed slot_memory_policy value"),
        (create("g", min_cpu_percent=60, max_cpu_percent=50), "has to be great or equal than"),
        (create("g", min_memory_percent=60) + alter("g", max_memory_percent=50), "has to be great or equal"),
        (create("g", max_remote_scan_thread_num=4), "must be specified simultaneously"),
        (create("g", max_remote_scan_thread_num=4, min_remote_scan_thread_num=5), "must bigger or equal"),
        (create("g", memory_low_watermark=86), "should bigger than"),
        (create("g") * 2, "already has workload group"),
        (create("IF NOT EXISTS normal", max_cpu_percent=0), "The allowed"),
        (alter("normal", min_cpu_percent=41) + create("g", min_cpu_percent=60), "Sum of min_cpu_percent"),
        (
            create("a", min_memory_percent=51) + create("b", min_memory_percent=50),
            "Sum of min_memory_percent",
        ),
        ("".join(create(f"g{n}") for n in range(15)), "line 15: .*can not exceed"),
        (create("g") + alter("G", max_concurrency=1), "Can not find workload group G"),
        ("DROP WORKLOAD GROUP g", "Can not find workload group"),
        ("DROP WORKLOAD GROUP IF EXISTS normal", "is not allowed"),
        (create("g") + assign("u", "g") + "DROP WORKLOAD GROUP g", "is set for user u"),
        (
            f"{create('g')}{SLOW} PROPERTIES ('workload_group'='g'); DROP WORKLOAD GROUP g",
            "has related policy",
        ),
        ("GRANT USAGE_PRIV ON WORKLOAD GROUP g TO u", "Can not find workload group"),
        ("SET PROPERTY 'default_workload_group' = ''", "may not be empty"),
        ("SET PROPERTY 'default_workload_grup' = 'g'", "unknown user property"),
        ("CREATE WORKLOAD GROUP g PROPERTIES ('max_concurrency' = 5)", "in quotes"),
        ("CREATE WORKLOAD GROUP g PROPERTIES ('queue_timeout'='1', 'queue_timeout'='2')", "twice"),
        ("CRATE WORKLOAD GROUP g PROPERTIES ('max_concurrency' = '5')", "check its verb"),
        ("USE shop\n" + create("g"), "line 2: .*semicolon"),
        (SLOW.replace("3000", "-1"), "query_time must be an integer"),
        (SLOW.replace("query_time", "mood"), "invalid metric"),
        (SLOW.replace("cancel_query", "shout"), "invalid action"),
        (SLOW.replace("cancel_query", "cancel_query, cancel_query"), "duplicate action"),
        (SLOW.replace("cancel_query", "set_session_variable 'a=b'"), "all frontend"),
        (f"{SLOW} PROPERTIES ('enabled'='TRUE')", "lower case"),
        (f"{SLOW} PROPERTIES ('priority'='101')", "from 0 to 100"),
        (f"{SLOW} PROPERTIES ('workload_group'='g')", "Can not find"),
        (f"{SLOW}; {SLOW}", "already exists"),
        (f"{SLOW}; ALTER WORKLOAD POLICY p CONDITIONS (query_time > 1)", "only a policy's PROPERTIES"),
        ("DROP WORKLOAD POLICY p", "does not exist"),
    ],
)
def test_refusals(sql, words):
    with pytest.raises(ConfigError, match=words) as refusal:
        BLANK.apply(sql)
    assert str(refusal.value).startswith("line ")


def test_an_error_names_the_line_of_the_value():
    with pytest.raises(ConfigError, match=r"line 5: .*'lots'"):
        doris.Cluster("analytics").apply(ARTICLE.replace('"20"', '"lots"'))


def test_boundaries_that_are_allowed():
    full = cluster({"a": {"min_cpu_percent": 60, "max_cpu_percent": 60}, "b": {"min_cpu_percent": 40}})
    assert (
        full.apply(create("IF NOT EXISTS a", min_cpu_percent=99) + "DROP WORKLOAD GROUP IF EXISTS c") == full
    )


def test_a_named_cluster_needs_for():
    with pytest.raises(ConfigError, match="Must specify compute group via"):
        doris.Cluster("analytics").apply(create("g"))


def test_clusters_are_independent():
    script = create("g", "FOR a", min_cpu_percent=80) + create("g", "FOR b", min_cpu_percent=70)
    assert [doris.Cluster(name).apply(script).groups["g"]["min_cpu_percent"] for name in "ab"] == [80, 70]
    third = doris.Cluster("c").apply(script)
    assert (list(third.groups), len(third.skipped)) == (["normal"], 2)
    with pytest.raises(ConfigError, match="several clusters"):
        doris.blank().apply(script)


def test_an_unnamed_cluster_is_the_one_that_its_script_is_for():
    assert doris.blank().apply(ARTICLE) == doris.blank("analytics").apply(ARTICLE)


def test_other_statements_are_listed_without_passwords():
    after = BLANK.apply("SHOW WORKLOAD GROUPS;\nCREATE USER u IDENTIFIED BY 'pw';\nSET workload_group = 'g';")
    assert after == BLANK
    assert after.skipped == (
        "line 1: SHOW WORKLOAD GROUPS",
        "line 2: CREATE USER u ...",
        "line 3: SET workload_group = 'g'",
    )


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (create("g", memory_limit="50"), "The allowed memory_limit"),
        (create("g", cpu_hard_limit="-1%"), "The allowed cpu_hard_limit"),
        (create("g", memory_limit="70.5%"), "Sum of memory_limit would be 100.5%"),
        (create("a", cpu_hard_limit=60) + create("b", cpu_hard_limit=41), "Sum of cpu_hard_limit"),
        (create("g", min_cpu_percent=5), "not supported before 4.0"),
        (create("g", "FOR a"), "FOR is not supported"),
    ],
)
def test_legacy_refusals(sql, words):
    with pytest.raises(ConfigError, match=words):
        LEGACY.apply(sql)


def test_legacy_totals_are_by_tag():
    assert LEGACY.apply(create("g", memory_limit="100%", tag="east")).groups["g"]["memory_limit"] == 100


def test_upgrade():
    hard = {"memory_limit": "20%", "enable_memory_overcommit": "false", "cpu_hard_limit": 25}
    soft = {
        "memory_limit": "40%",
        "cpu_share": 2048,
        "spill_threshold_low_watermark": 40,
        "max_concurrency": 3,
    }
    old = cluster({"hard": hard, "soft": soft}, version=3)
    wanted = {"hard": {"max_cpu_percent": 25, "max_memory_percent": 20}, "soft": {"max_concurrency": 3}}
    assert old.upgraded() == cluster(wanted)
    assert old.upgrade_losses().groupby("group")["property"].agg(list).to_dict() == {
        "hard": ["cpu_hard_limit"],
        "normal": ["cpu_share", "memory_limit"],
        "soft": ["cpu_share", "memory_limit", "spill_threshold_low_watermark"],
    }


@pytest.mark.parametrize(
    "keywords", [{"cores": 0}, {"backends": 1.5}, {"memory_gb": "8"}, {"version": "new"}]
)
def test_bad_hardware(keywords):
    with pytest.raises(ConfigError, match=next(iter(keywords))):
        doris.Cluster(**keywords)


def test_a_cluster_is_a_value():
    one = cluster({"g": {"max_concurrency": 2}})
    assert "max_concurrency" in repr(one)
    assert len({one, pickle.loads(pickle.dumps(one)), one.apply(""), BLANK}) == 2


def test_migration_when_groups_swap_shares():
    def split(cpu):
        claims = [{"min_cpu_percent": n, "min_memory_percent": 100 - n} for n in (cpu, 100 - cpu)]
        return cluster(dict(zip("ab", claims, strict=True)))

    assert split(80).apply(split(20).to_sql(split(80))) == split(20)


def test_migration_when_there_is_no_room_for_both():
    old, new = (cluster({f"{stem}{n}": {"min_cpu_percent": 7} for n in range(14)}) for stem in "ab")
    assert old.apply(new.to_sql(old)) == new


def test_migration_moves_users_before_it_drops_their_group():
    old, new = (BLANK.apply(create(name, min_cpu_percent=90) + assign("u", name)) for name in "ab")
    verbs = [line.split()[0] for line in new.to_sql(old).splitlines()]
    assert verbs == ["ALTER", "CREATE", "GRANT", "SET", "REVOKE", "DROP"]


NAMES, USERS = st.sampled_from(["a", "b", "c", "normal"]), st.sampled_from(["u", "v"])
PERCENTS = st.sampled_from([0, 30, 60, 100])


def statements(legacy):
    keys = ("min_cpu_percent", "max_cpu_percent", "min_memory_percent", "max_concurrency")
    keys = ("cpu_hard_limit", "memory_limit", "tag") if legacy else keys
    values = st.dictionaries(st.sampled_from(keys), PERCENTS.map("{}%".format), min_size=1)
    places = st.sampled_from([""] if legacy else ["", "", "FOR other"])
    return st.one_of(
        st.builds(lambda f, n, p, v: f(n, p, **v), st.sampled_from([create, alter]), NAMES, places, values),
        st.builds("DROP WORKLOAD GROUP {} {}".format, NAMES, places),
        st.builds(assign, USERS, NAMES),
        st.builds(
            "GRANT USAGE_PRIV ON WORKLOAD GROUP {} TO ROLE r; GRANT 'r' TO {}@'h'".format, NAMES, USERS
        ),
        st.builds(
            f"{SLOW} PROPERTIES ('workload_group' = '{{}}', 'priority' = '{{}}')".format, NAMES, PERCENTS
        ),
        st.sampled_from(
            [
                "SET GLOBAL query_timeout = 60; SET GLOBAL enable_spill = true",
                "ADMIN SET FRONTEND CONFIG ('enable_query_queue' = 'false')",
                "GRANT ADMIN_PRIV ON *.*.* TO u; SET PROPERTY FOR v 'query_timeout' = '5'",
                "CREATE ROLE r",
            ]
        ),
    )


def after_valid(start, scripts):
    for script in scripts:
        with contextlib.suppress(ConfigError):
            start = start.apply(script)
    return start


def in_effect(cluster):
    """As the server sees it, where a default of normal is the same as none."""
    return cluster.resized(user_properties=tuple(p for p in cluster.user_properties if p[1] != "normal"))


@pytest.mark.parametrize("version", [3, 4])
@settings(QUICK, max_examples=50)
@given(data=st.data())
def test_any_cluster_can_be_turned_into_any_other(version, data):
    blank, scripts = (
        doris.Cluster("default", version=version),
        st.lists(statements(version < 4), min_size=6, max_size=14),
    )
    old, new = after_valid(blank, data.draw(scripts)), after_valid(blank, data.draw(scripts))
    assert blank.apply(new.to_sql()) == new
    assert in_effect(old.apply(new.to_sql(old))) == in_effect(new)


@QUICK
@given(
    st.from_regex(r"[A-Za-z][A-Za-z0-9_-]{0,63}", fullmatch=True), st.text("a '\"`\\%_;\n-#/*é$", min_size=1)
)
def test_any_name_survives(group, name):
    quoted, text = identifier(name), string(name)
    built = doris.Cluster(name).apply(
        f"{create(f'IF NOT EXISTS `{group}`', f'FOR {quoted}')}{assign(text, f'`{group}`')}"
        f"GRANT {text} TO {text}@{text}; CREATE WORKLOAD POLICY {quoted} CONDITIONS (username = {text}) "
        f"ACTIONS (set_session_variable 'workload_group={group}')"
    )
    assert built.members == {(name, (name, name))}
    assert built.policies[0].name == name
    assert doris.Cluster(name).apply(built.to_sql()) == built


WORDS = (
    f"{ARTICLE} {assign('u', 'g')} {SLOW} ; SET GLOBAL query_timeout DROP USER ROLE ADMIN_PRIV * . @".split()
)


@QUICK
@given(st.text(), st.integers(0, len(WORDS)), st.lists(st.sampled_from(WORDS), max_size=6))
def test_any_text_gives_a_cluster_or_a_config_error(text, cut, words):
    for script in (text, " ".join(WORDS[:cut] + words), " ".join([*words, text, *WORDS[cut:]])):
        assert isinstance(after_valid(BLANK, [script]), doris.Cluster)
