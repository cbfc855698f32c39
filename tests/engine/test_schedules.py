import numpy as np
import pandas as pd
import pytest

import wlmkit as wlm
from wlmkit import exasol, synapse

ONE, TWO = wlm.Queues(1), wlm.Queues(2)


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def test_a_daily_cycle_is_already_turning():
    phases = wlm.Schedule(ONE, {"06:00": ONE, "20:00": None}).phases(utc("2027-03-01"), utc("2027-03-02"))
    assert [(begin.hour, system) for begin, _, system in phases] == [(0, None), (6, ONE), (20, None)]


def test_local_times_follow_daylight_saving():
    schedule = wlm.Schedule(ONE, {"06:00": TWO, "20:00": ONE}, tz="Europe/Berlin")
    phases = schedule.phases(utc("2027-03-27"), utc("2027-03-29"))
    assert [begin.hour for begin, _, system in phases if system == TWO] == [5, 4]


def test_a_weekend_pause_costs_five_sevenths():
    pool = synapse.Pool("DW1000c")
    assert wlm.Schedule(pool, {"Sat 00:00": None, "Mon 00:00": pool}).hourly_cost == pytest.approx(12 * 5 / 7)


def test_scaling_cancels_takes_time_and_then_speeds_up():
    small = synapse.Pool("DW100c", scale_seconds=50, rollback_seconds=0)
    trace = pd.DataFrame({"submit": [0] * 5 + [120, 150], "duration": [500] * 5 + [1, 80]})
    run = wlm.replay(trace, wlm.Schedule(small, {100: small.scaled("DW200c")}))
    assert run["outcome"].tolist() == ["cancelled"] * 5 + ["rejected", "completed"]
    assert run["end"].tolist()[:5] == [100] * 5 and run["blocked_by"][5] == "paused"
    assert run["duration"][6] == pytest.approx(80 * 2**-0.75) and run["grant"][6] == 12.5


def test_an_alter_of_the_cap_waits_for_running_requests_and_one_of_the_grant_does_not():
    pool = synapse.Pool("DW1000c").apply(
        """CREATE WORKLOAD GROUP g WITH (MIN_PERCENTAGE_RESOURCE = 0, CAP_PERCENTAGE_RESOURCE = 30,
               REQUEST_MIN_RESOURCE_GRANT_PERCENT = 20)
           CREATE WORKLOAD CLASSIFIER c WITH (WORKLOAD_GROUP = 'g', MEMBERNAME = 'u')"""
    )
    trace = pd.DataFrame({"submit": [0, 1], "duration": [100, 5], "user": "u"})

    def after(option):
        return wlm.replay(
            trace, wlm.Schedule(pool, {10: pool.apply(f"ALTER WORKLOAD GROUP g WITH ({option})")})
        )

    assert after("CAP_PERCENTAGE_RESOURCE = 60")["start"].tolist() == [0, 100]
    smaller = after("REQUEST_MIN_RESOURCE_GRANT_PERCENT = 10, REQUEST_MAX_RESOURCE_GRANT_PERCENT = 10")
    assert smaller["start"].tolist() == [0, 10] and smaller["grant"].tolist() == [20, 10]


def test_a_new_weight_reaches_running_queries():
    even = exasol.Database().apply(
        "CREATE CONSUMER GROUP g WITH CPU_WEIGHT = 300; ALTER USER a SET CONSUMER_GROUP = g"
    )
    schedule = wlm.Schedule(even, {10: even.apply("ALTER CONSUMER GROUP g SET CPU_WEIGHT = 900")})
    run = wlm.replay(pd.DataFrame({"submit": 0, "duration": [20, 20], "user": ["a", "b"]}), schedule)
    assert run["end"].tolist() == pytest.approx([10 + 15 / 0.75, 40])


def test_a_recording_made_under_a_schedule_can_be_replayed_without_it():
    schedule = wlm.Schedule(ONE, {25: None, 40: ONE})
    trace = pd.DataFrame({"submit": [0, 20, 30], "duration": 10, "sql": "same", "cpu": 0.0})
    recording = wlm.replay(trace, schedule)
    assert recording["outcome"].tolist() == ["completed", "cancelled", "rejected"]
    assert wlm.replay(recording, schedule)["outcome"].tolist() == recording["outcome"].tolist()
    assert wlm.replay(recording, schedule, what_if=ONE)["end"].tolist() == [10, 30, 40]


def test_classify_uses_the_system_in_force():
    pool = synapse.Pool("DW1000c")
    schedule = wlm.Schedule(pool, {10: pool.apply("EXEC sp_addrolemember 'largerc', 'u'")})
    trace = pd.DataFrame({"submit": [20, 0, 10], "duration": 1, "user": "u"})
    assert schedule.classify(trace)["group"].tolist() == ["largerc", "smallrc", "largerc"]


@pytest.mark.parametrize("changes", [{"25:00": ONE}, {"01/02/2027": ONE}, {"02:00": "DW100c"}])
def test_bad_schedules_are_refused(changes):
    with pytest.raises(wlm.ConfigError):
        wlm.Schedule(ONE, changes)


def test_each_pause_cancels_what_is_active_however_long_ago_it_arrived():
    """One request a second on its own queue, of which every 3,000th outlasts the next pause."""
    submit = np.arange(20_000)
    trace = pd.DataFrame({"submit": submit, "duration": np.where(submit % 3000, 0.5, 9000), "user": submit})
    pauses = dict.fromkeys((5000.75, 10000.75, 15000.75))
    run = wlm.replay(trace, wlm.Schedule(ONE, pauses | {at + 0.125: ONE for at in pauses}))
    cancelled = run[run["outcome"] != "completed"]
    assert cancelled["end"].to_dict() == {
        0: 5000.75,
        3000: 5000.75,
        6000: 10_000.75,
        9000: 10_000.75,
        12_000: 15_000.75,
        15_000: 15_000.75,
    }
