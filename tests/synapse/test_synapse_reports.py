"""The bill, the portal's metrics, and pools and checks from exported views."""

import pandas as pd
import pytest
from synapse_cases import classifier, group, member, own_group, pool, requests, window

import wlmkit as wlm
from wlmkit import synapse
from wlmkit.reading.layout import ESCAPED

HOUR = 3600


def test_published_prices():
    assert [synapse.Pool(level).hourly_cost for level in ("DW1000c", "DW30000c")] == [12, 360]
    assert synapse.bill(None, synapse.Pool("DW100c"), 0, 730 * HOUR).total == pytest.approx(876)
    assert synapse.bill(
        None, pool(price=1.51), "2026-03-02 09:10", "2026-03-02 09:20"
    ).total == pytest.approx(15.1)


def test_an_hour_costs_its_highest_level_and_a_paused_one_nothing():
    small = pool(level="DW100c")
    schedule = wlm.Schedule(
        small, {"00:00": small, "01:50": small.scaled("DW1000c"), "02:10": small, "04:00": None}
    )
    bill = synapse.bill(None, schedule, "2026-03-02", "2026-03-02 06:00")
    assert bill.hours.cost.tolist() == pytest.approx([1.2, 12, 12, 1.2, 0, 0])
    assert bill.idle == bill.total and "4 billed hours" in repr(bill)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_schedule_is_billed_in_utc_whatever_the_runs_zone(zone):
    submit = pd.to_datetime(["2026-03-02 04:30", "2026-03-02 06:30"], utc=True).tz_convert(zone)
    schedule = wlm.Schedule(pool(), {"05:00": None, "06:00": pool()})
    run = wlm.replay(pd.DataFrame({"submit": submit, "duration": 1.0}), schedule)
    assert synapse.bill(run, schedule).hours.cost.tolist() == [12, 0, 12]


def test_chargeback():
    system = pool(own_group("etl", grant=50), own_group("bi", 25))
    run = wlm.replay(requests((0, 1.5 * HOUR, "etl"), (HOUR, HOUR / 2, "bi"), (HOUR, HOUR / 2, "bi")), system)
    bill = synapse.bill(run, system)
    assert bill.by("user").used.to_dict() == pytest.approx({"etl": 9, "bi": 3, "(idle)": 12})
    assert bill.by().with_idle.to_dict() == pytest.approx({"etl": 18, "bi": 6, "(idle)": 0})
    assert bill.hours.used.tolist() == pytest.approx([6, 6])
    assert bill.idle_reservations.to_dict() == pytest.approx({"bi": 0.25 * 1.5 * 12})
    assert synapse.bill(run.drop(columns="grant"), system).idle == pytest.approx(12)
    assert synapse.bill(run, system, 0, HOUR).by().used["etl"] == pytest.approx(6)


def test_portal_example_of_one_query_under_a_cap_of_75():
    system = pool(own_group("loads"), group("other", 25))
    metrics = synapse.portal_metrics(wlm.replay(requests((0, 60, "loads")), system), system, 60).loc[0]
    assert metrics.loc["loads"].round().to_dict() == {
        "Effective cap resource percent": 75,
        "Effective min resource percent": 0,
        "Workload group active queries": 1,
        "Workload group allocation by cap resource percent": 33,
        "Workload group allocation by system percent": 25,
        "Workload group query timeouts": 0,
        "Workload group queued queries": 0,
    }
    assert metrics["Effective min resource percent"].sum() == 25


def test_portal_examples_of_an_idle_reservation_and_a_bottleneck():
    system = pool(
        own_group("ceo", 25, 50, 5), own_group("analyst", 6, 9, 3, ", QUERY_EXECUTION_TIMEOUT_SEC = 100")
    )
    run = wlm.replay(requests(*[(0, 200, "ceo")] * 2, *[(0, 500, "analyst")] * 6), system)
    for shown in (run, run.assign(outcome=run.outcome.astype(str).replace("timed_out", "cancelled"))):
        metrics = synapse.portal_metrics(shown, system, 200).loc[0]
        assert metrics.loc["ceo"].iloc[[1, 4]].tolist() == [25, 10]
        assert metrics.loc["analyst"].iloc[2:].tolist() == [3, 100, 9, 6, 1.5]


def test_portal_values_follow_a_schedule():
    system = pool(own_group("g", 10, 100, 5))
    schedule = wlm.Schedule(system, {150: system.scaled("DW100c")})
    metrics = synapse.portal_metrics(
        wlm.replay(requests((0, 1, "g"), (500, 1, "g")), schedule), schedule, 100
    )
    assert metrics["Effective min resource percent"].tolist()[:3] == [10, 5, 0]


EXPORTS = {
    "groups": """group_id,name,importance,min_percentage_resource,cap_percentage_resource,\
request_min_resource_grant_percent,request_max_resource_grant_percent,query_execution_timeout_sec
1,smallrc,normal,0,100,3.00,3.00,0
14,y,normal,0,100,25.00,25.00,0
13,x,high,26,100,3.25,10.00,60
""",
    "classifiers": """classifier_id,group_name,name,importance,is_enabled
1,smallrc,smallrc,normal,1
13,x,night,NULL,1
14,largerc,team,low,1
""",
    "details": """classifier_id,classifier_type,classifier_value
1,membername,smallrc
13,membername,etl
13,start_time,22:00
13,end_time,02:00
14,membername,analysts
14,wlm_label,007
""",
    "members": "ROLE_NAME,MEMBER_NAME\nanalysts,ann\nlargerc,etl\n",
    "views": "definition\nCREATE VIEW v AS SELECT a FROM t\n",
}


def saved(folder, texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8-sig")
    return [folder / f"{name}.csv" for name in texts]


def test_a_pool_from_its_catalog(tmp_path):
    assert synapse.from_catalog("DW1000c", *saved(tmp_path, EXPORTS)) == pool(
        group(
            "x",
            26,
            100,
            3.25,
            "REQUEST_MAX_RESOURCE_GRANT_PERCENT = 10 IMPORTANCE = HIGH QUERY_EXECUTION_TIMEOUT_SEC = 60",
        ),
        group("y"),
        classifier("night", "x", "etl", window("22:00", "02:00")),
        classifier("team", "largerc", "analysts", "WLM_LABEL = '007' IMPORTANCE = LOW"),
        member("analysts", "ann"),
        member("largerc", "etl"),
        "CREATE VIEW v AS SELECT a FROM t",
    )


def test_whole_catalog_views_need_no_header(tmp_path):
    made = "2026-03-02 08:00:00.003"
    texts = {
        "groups": f"1,smallrc,normal,0,100,3.00,3.00,0,0,{made},{made}\n"
        f"13,g,normal,10,50,5.00,5.00,0,0,{made},{made}\n",
        "classifiers": f"13,g,c,NULL,{made},{made},1\n",
        "details": "13,membername,u\n13,wlm_label,night\n",
    }
    expected = pool(group("g", 10, 50, 5), classifier("c", "g", "u", "WLM_LABEL = 'night'"))
    assert synapse.from_catalog("DW1000c", *saved(tmp_path, texts)) == expected
    (stats,) = saved(tmp_path, {"stats": f"13,g,{made},7,0,2,0,10,50,5.00,5.00\n"})
    assert synapse.verify_effective(expected, stats).agrees.tolist() == [True] * 4


def test_classifiers_as_the_shipped_query_exports_them(tmp_path):
    names = ",".join(name + ESCAPED for name in ("name", "group_name", "classifier_value"))
    text = f"classifier_id,importance,is_enabled,classifier_type,{names}\n"
    text += "13,NULL,1,membername,c,largerc,u\n13,NULL,1,wlm_label,c,largerc,a%2Cb\n"
    found = synapse.from_catalog("DW1000c", *saved(tmp_path, {"classifiers": text}))
    assert found == pool(classifier("c", "largerc", "u", "WLM_LABEL = 'a,b'"))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({name: EXPORTS[name] for name in ("groups", "classifiers")}, r"classifiers.csv, row 2: .*_details"),
        ({"groups": EXPORTS["groups"].replace("3.25", "4")}, "groups.csv, row 3: .*factor"),
        ({"other": "a,b\n1,2\n"}, "other.csv: its columns fit none"),
    ],
)
def test_catalog_errors_name_the_file(tmp_path, texts, message):
    with pytest.raises(ValueError, match=message):
        synapse.from_catalog("DW1000c", *saved(tmp_path, texts))


def test_effective_values_against_the_stats_view():
    columns = ["name", "effective_min_percentage_resource", "effective_cap_percentage_resource"]
    columns += [f"effective_request_{end}_resource_grant_percent" for end in ("min", "max")]
    stats = pd.DataFrame([("SmallRC", 0, 90, 3, 3), ("g", 10, 50, 5, 5)], columns=columns)
    system = pool(group("g", 10, 50, 5))
    assert synapse.verify_effective(system, stats).agrees.tolist() == [True] * 8
    wrong = synapse.verify_effective(system.scaled("DW500c"), stats).query("not agrees")
    assert wrong.index.tolist() == [("smallrc", "request_min_percent"), ("smallrc", "request_max_percent")]
    assert (~synapse.verify_effective(pool(), stats).agrees).sum() == 5
