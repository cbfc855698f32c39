"""Recordings that show more than the script states."""

import pandas as pd
import pytest

import wlmkit as wlm
from wlmkit import synapse

POOL = synapse.Pool("DW1000c")
CACHING = POOL.apply("ALTER DATABASE d SET RESULT_SET_CACHING ON")


def recording(**columns):
    return pd.DataFrame({"submit": [0, 20], "start": [0, 20], "end": [10, 30], "duration": 10, **columns})


def test_a_classifier_on_a_role_whose_members_the_recording_shows():
    create = "CREATE WORKLOAD CLASSIFIER {} WITH (WORKLOAD_GROUP = '{}', MEMBERNAME = 'loaders'{});"
    pool = POOL.apply(create.format("loads", "largerc", ""))
    trace = recording(user=["etl", "bi"], label="x", group=["largerc", "smallrc"], classifier=["loads", None])
    labelled = pool.apply(create.format("small_loads", "mediumrc", ", WLM_LABEL = 'x'"))
    assert wlm.replay(trace, pool, labelled)["group"].tolist() == ["mediumrc", "smallrc"]


@pytest.mark.parametrize("verb", ["add", "drop"])
def test_a_change_of_members_needs_users(verb):
    with pytest.raises(wlm.TraceError, match="dm_pdw_exec_sessions"):
        wlm.replay(recording(group="largerc"), POOL, POOL.apply(f"EXEC sp_{verb}rolemember 'largerc', 'etl'"))


def test_no_credit_for_a_cache_that_was_already_on():
    trace = recording(group="smallrc", sql="SELECT a FROM t", result_cache_hit=0)
    with pytest.raises(wlm.TraceError, match="already was"):
        wlm.replay(trace, POOL, CACHING)


def test_combined_reasons_still_show_that_the_cache_was_off():
    trace = recording(group="smallrc", sql=["SELECT a FROM t", "SELECT f()"], result_cache_hit=[-1, -37])
    assert "would serve" in synapse.cache_report(trace, POOL).verdict
    assert any("cache was off" in notice.message for notice in CACHING.check(trace))


def test_a_cache_that_the_script_never_turned_on_does_not_go_off_for_free():
    trace = recording(group="smallrc", sql="SELECT a FROM t", result_cache_hit=[0, 1])
    off = "ALTER DATABASE d SET RESULT_SET_CACHING OFF"
    with pytest.raises(wlm.TraceError, match="does not say that it was on"):
        wlm.predict(trace, POOL, POOL.apply(off))
    assert wlm.replay(trace, CACHING, CACHING.apply(off))["outcome"].tolist() == ["completed"] * 2
    assert len(wlm.replay(trace, POOL, POOL.scaled("DW500c"))) == 2
