import numpy as np
import pandas as pd
import pytest
from scenes import as_exported, group, pool, stream, together

import wlmkit as wlm
from wlmkit import doris, exasol
from wlmkit.replaying.calibration import Scaling


def busy(cpu, seed=0):
    """Quiet, then a rush, so that the same statements run under light and heavy load."""
    both = together(
        stream("app", 500, 8, seed, statements=20), stream("app", 500, 8, seed, 0, 1800, statements=20)
    )
    return both.assign(cpu=cpu, submit=both["submit"] + np.arange(len(both)) / 1000)


def recorded(trace, system):
    return as_exported(wlm.replay(trace, system))


def with_locks(recording, seed=0):
    """A fifth of the requests of an uncontended recording start late for no reason that it shows."""
    random = np.random.default_rng(seed)
    late = np.where(random.random(len(recording)) < 0.2, random.uniform(20, 90, len(recording)).round(3), 0)
    return recording.assign(**{name: recording[name] + late for name in ("start", "end", "wait", "latency")})


def test_calibration_recovers_a_planted_knee():
    calibration = wlm.calibrate(recorded(busy(1 / 4), wlm.Queues(50)), wlm.Queues(50))
    assert calibration.source == "fitted"
    assert (calibration.contention.knee, calibration.contention.exponent) == pytest.approx((4, 1), rel=0.15)


def test_more_slots_are_not_free():
    trace, tight, loose = busy(1 / 3), wlm.Queues(5), wlm.Queues(40)
    truth = wlm.replay(trace, loose)["latency"].quantile(0.95)
    row = wlm.predict(recorded(trace, tight), tight, loose).table.loc["app"]
    assert row["predicted"] == pytest.approx(truth, rel=0.25) and row["low"] <= truth <= row["high"]
    assert truth > 1.5 * recorded(trace, tight)["duration"].quantile(0.95)


def test_without_repeats_a_prior_is_stated_and_the_range_is_wide():
    recording = recorded(busy(0.0).drop(columns="sql"), wlm.Queues(2))
    prediction = wlm.predict(recording, wlm.Queues(2), wlm.Queues(40))
    row = prediction.table.loc["app"]
    assert row["low"] == pytest.approx(recording["duration"].quantile(0.95))
    assert row["low"] < row["predicted"] < row["high"] and "too few repeated" in " ".join(prediction.notes)


def test_no_slowing_seen_is_no_promise_beyond_the_concurrency_seen():
    contention = wlm.calibrate(recorded(busy(0.0), wlm.Queues(6)), wlm.Queues(6)).contention
    assert contention.slowdown(6) == 1 < contention.slowdown(24)


@pytest.mark.parametrize("locks", [False, True])
def test_a_change_that_changes_nothing_predicts_nothing(locks):
    system = pool(group("app", 20))
    recording = recorded(busy(0.0 if locks else 1 / 3), system)
    recording = with_locks(recorded(stream("app", 900, 8, statements=20), system)) if locks else recording
    idle_group = system.apply(group("nobody", 5).split(";")[0])
    table = wlm.predict(recording, system, idle_group).table
    for column in ("predicted", "low", "high"):
        np.testing.assert_allclose(table[column], table["now"], rtol=1e-6)
    np.testing.assert_allclose(
        wlm.replay(recording, system, idle_group)["end"], wlm.replay(recording, system)["end"]
    )


def test_unexplained_waits_carry_over_but_are_not_given_to_fidelity():
    recording = with_locks(recorded(stream("app", 500, 3, cpu=0.0), wlm.Queues(20)))
    run = wlm.replay(recording, wlm.Queues(20), wlm.Queues(99))
    np.testing.assert_allclose(run["wait"], recording["wait"], atol=1e-6)
    assert set(run["blocked_by"][run["wait"] > 0]) == {"unexplained"}
    fidelity = wlm.fidelity(recording, wlm.Queues(20))
    assert fidelity.mean_error == pytest.approx(recording["wait"].mean())
    assert not fidelity.trusted and "locks" in fidelity.causes[0]
    assert repr(wlm.predict(recording, wlm.Queues(20), wlm.Queues(99))).startswith("Do not rely")


def test_a_slow_handover_is_still_a_wait_for_the_slot():
    recording = pd.DataFrame(
        {"submit": [0, 1], "start": [0, 50.2], "end": [50, 55.2], "duration": [50, 5], "cpu": 0}
    )
    assert wlm.replay(recording, wlm.Queues(1), wlm.Queues(2))["wait"].tolist() == [0, 0]


def test_fidelity_names_the_wrong_level():
    recording = recorded(stream("app", 3000, 14), pool(level="DW200c"))
    fidelity = wlm.fidelity(recording.drop(columns="grant"), pool(level="DW500c"))
    assert not fidelity.trusted and "DW200c" in fidelity.causes[0]
    assert wlm.fidelity(recording, pool(level="DW200c")).trusted


def test_fidelity_names_missing_ddl():
    recording = recorded(stream("app", 1500, 8), pool(group("app", 10, cap=20)))
    fidelity = wlm.fidelity(recording, pool())
    assert not fidelity.trusted and "DDL" in fidelity.causes[0]


def test_fidelity_names_a_truncated_export():
    recording = recorded(
        together(stream("app", 4, 900, end=1), stream("app", 400, 20, begin=2)), wlm.Queues(4)
    )
    fidelity = wlm.fidelity(recording.iloc[4:].assign(duration=recording["duration"]), wlm.Queues(4))
    assert not fidelity.trusted and "truncated" in fidelity.causes[0]


def test_a_log_without_waits_is_not_measurable():
    trace = stream("app", 10, 1)
    log = trace.assign(start=trace["submit"], end=trace["submit"] + trace["duration"], wait=np.nan)
    for given in (trace, log):
        assert "not measurable" in wlm.fidelity(given, wlm.Queues(1)).verdict


def test_a_timed_out_request_borrows_from_its_repeats_or_makes_the_prediction_optimistic():
    strict, lax = pool(group("app", 5, more=", QUERY_EXECUTION_TIMEOUT_SEC = 60")), pool(group("app", 5))
    recording = pd.DataFrame(
        {
            "submit": [0, 200, 400],
            "duration": [100, 60, 60],
            "sql": ["SELECT a FROM t", "SELECT a FROM t", "SELECT b FROM t"],
            "outcome": ["completed", "failed", "failed"],
            "user": "app",
        }
    ).assign(start=lambda f: f["submit"], end=lambda f: f["submit"] + f["duration"])
    prediction = wlm.predict(recording, strict, lax)
    assert prediction.run["duration"].tolist() == pytest.approx([100, 100, 60], abs=1e-3)
    assert set(prediction.run["outcome"]) == {"completed"}
    assert prediction.optimistic and "1 request " in prediction.notes[0]


def test_a_request_that_failed_by_itself_fails_again():
    recording = pd.DataFrame({"submit": [0], "start": 0, "end": 5, "duration": 5, "outcome": "failed"})
    assert wlm.replay(recording, wlm.Queues(1), wlm.Queues(2))["outcome"].tolist() == ["failed"]


def test_a_smaller_level_is_a_range_and_says_that_grants_shrink():
    trace, system = stream("app", 200, 5), pool(group("app", 10))
    prediction = wlm.predict(trace, system, system.scaled("DW500c"))
    row = prediction.table.loc["app"]
    assert (row["low"], row["predicted"], row["high"]) == pytest.approx(
        row["now"] * 2 ** np.array([0, 0.75, 1])
    )
    assert any("from 60 GB to 30 GB" in note for note in prediction.notes)


def test_recordings_at_two_sizes_recover_amdahls_law_and_narrow_the_range():
    def at(size):
        trace = stream("app", 300, 5, statements=15)
        return recorded(
            trace.assign(duration=trace["duration"] * (0.3 + 0.7 / size)), wlm.Queues(50)
        ), wlm.Queues(50, size=size)

    calibration = wlm.calibrate(*at(1), at(4))
    alone, both = (wlm.predict(*at(1), at(2)[1], calibration=c).table.loc["app"] for c in (None, calibration))
    assert both["predicted"] == pytest.approx(both["now"] * 0.65, rel=0.02)
    assert both["high"] - both["low"] < 0.5 * (alone["high"] - alone["low"])


@pytest.mark.parametrize("time_at_4", [0.1, 0.25, 0.6, 1.0, 1.3])
@pytest.mark.parametrize("size", [0.5, 2, 4, 60])
def test_scaling_stays_positive_and_ordered_whatever_was_measured(time_at_4, size):
    scaling = Scaling(((1, 1.0), (4, time_at_4)))
    fast, central, slow = (scaling.stretch(1, size, outlook) for outlook in ("fast", "central", "slow"))
    assert 0 < fast <= central <= slow
    assert size != 4 or (fast, slow) == pytest.approx((time_at_4, time_at_4))


def test_another_vendor_is_taken_as_equal_hardware():
    prediction = wlm.predict(stream("app", 20, 1), pool(), exasol.Database())
    assert any("equal hardware" in note for note in prediction.notes) and "grant" not in prediction.run


def test_a_change_to_the_workload_starts_from_time_alone():
    trace, queues = busy(1 / 3), wlm.Queues(50)

    def halve(frame):
        return frame.iloc[::2]

    run = wlm.replay(wlm.replay(trace, queues), queues, change=halve)
    np.testing.assert_allclose(run["end"], wlm.replay(halve(trace), queues)["end"], atol=1e-4)


def test_names_stay_text_in_html():
    html = wlm.predict(stream("<b>x</b>", 5, 1), wlm.Queues(1), wlm.Queues(2))._repr_html_()
    assert "&lt;b&gt;x" in html and "<b>x" not in html


def test_the_cache_cannot_be_tried_without_query_text():
    with pytest.raises(wlm.TraceError, match="no sql column"):
        wlm.replay(stream("app", 5, 1), pool(), pool("ALTER DATABASE dw SET RESULT_SET_CACHING ON"))


def test_the_cache_does_not_rescue_a_request_that_failed_by_itself():
    trace = pd.DataFrame({"submit": [0, 10, 20], "duration": 5, "sql": "SELECT a FROM dw.t"})
    recording = recorded(trace.assign(outcome=["completed", "failed", "completed"]), pool())
    run = wlm.replay(recording, pool(), pool("ALTER DATABASE dw SET RESULT_SET_CACHING ON"))
    assert run["outcome"].tolist() == ["completed", "failed", "cached"]


def test_a_faithful_baseline_still_says_that_ddl_was_guessed():
    fidelity = wlm.fidelity(recorded(stream("app", 50, 1), pool(group("app", 10))), pool())
    assert fidelity.trusted and fidelity.causes[0].startswith("Caution") and "app" in fidelity.causes[0]


def test_a_rejection_that_the_given_system_cannot_explain_stays_a_failure():
    recording = pd.DataFrame(
        {
            "submit": [0, 1],
            "start": [0, None],
            "end": [5, 1],
            "duration": [5, 0],
            "outcome": ["completed", "rejected"],
        }
    )
    assert wlm.replay(recording, doris.Cluster("main"))["outcome"].tolist() == ["completed", "rejected"]
    assert not wlm.fidelity(recording, doris.Cluster("main")).trusted


def test_exasol_queries_that_only_ever_ran_together_each_want_the_whole_machine():
    both = {"submit": 0, "start": 0, "end": 20, "duration": 20, "cpu_work": 10}
    recording, database = pd.DataFrame(both | {"user": ["a", "b"]}), exasol.Database()
    run = wlm.replay(recording, database, database.apply("ALTER USER a SET CONSUMER_GROUP = HIGH"))
    assert run["end"].tolist() == pytest.approx([10 / 0.75, 20])


@pytest.mark.parametrize("metric", ["latency", "wait"])
def test_rows_given_as_a_series_get_the_range_of_the_same_column(metric):
    system = pool(
        group("bi", 25), group("etl", 25, more=", QUERY_EXECUTION_TIMEOUT_SEC = 200"), level="DW500c"
    )
    trace = together(stream("bi", 600, 8, cpu=0.3), stream("etl", 40, 120, cpu=0.4))
    recording = as_exported(wlm.replay(trace, system)).sample(frac=1, random_state=0)
    by_name, by_series = (
        wlm.predict(recording, system, system.scaled("DW1000c"), by=by, metric=metric).table
        for by in ("user", recording["user"])
    )
    assert (by_name["low"] < by_name["high"]).all()
    assert by_series.equals(by_name)
