import asyncio
import gc
import weakref
from pathlib import Path

import pandas as pd
import pytest
from markupsafe import escape
from synapse_sample import FOLDER

import wlmkit as wlm
from wlmkit import doris, exasol, plots, widgets

CAP = ("loads", "CAP_PERCENTAGE_RESOURCE")
DATA = Path(__file__).parents[2] / "data"


def open_tab(explorer, name):
    explorer.tabs.selected_index = explorer.tabs.titles.index(name)
    return explorer.pages[name]


@pytest.fixture
def explorer(morning, pool):
    """On a tab that draws nothing, for speed."""
    explorer = wlm.explore(morning, pool)
    open_tab(explorer, "SQL")
    return explorer


def test_play_follows_its_controls_and_explains_a_refusal(odd):
    def show(ax, count=2, loud=False):
        if count > 3:
            raise ValueError(f"too many {odd}")
        plots.shares({"a": count}, ax)
        return count, loud

    panel = widgets.play(show, count=range(5), loud=False)
    picture = panel.chart.value
    panel.controls["count"].value, panel.controls["loud"].value = 3, True
    assert panel.result == (3, True) and panel.chart.value != picture
    panel.controls["count"].value = 4
    assert escape(odd) in panel.problem.value and not panel.text.value


def test_tune_changes_the_system_and_moving_back_undoes_it(pool):
    panel = widgets.tune(pool, ("loads", "cap"))
    panel.controls[CAP].value = 50
    assert panel.system == pool.apply("ALTER WORKLOAD GROUP loads WITH (CAP_PERCENTAGE_RESOURCE = 50)")
    panel.controls[CAP].value = 100
    assert panel.system == pool and not panel.sql
    with pytest.raises(wlm.ConfigError, match="no setting matches 'lods'"):
        widgets.tune(pool, "lods")


def test_a_refused_value_is_explained_and_takes_effect_once_it_is_valid():
    class Narrow(wlm.Queues):
        def __post_init__(self):
            if self.slots > 4 * self.size:
                raise wlm.ConfigError("four slots to a unit")

    panel = widgets.tune(Narrow(2))
    panel.controls[None, "slots"].value = 8
    assert "four slots to a unit" in panel.settings.problem.value and panel.system.slots == 2
    panel.controls[None, "size"].value = 2
    assert panel.system == Narrow(8, size=2) and not panel.settings.problem.value


def test_the_explorer_shows_what_predict_gives(explorer, morning, pool):
    explorer.settings.controls[CAP].value = 50
    assert pool.apply(explorer.sql) == explorer.system != pool
    expected = wlm.predict(morning, pool, explorer.system).table
    assert explorer.draft.table().equals(expected.set_axis(explorer.draft.table().index))
    assert explorer.draft.estimate()["predicted"].tolist() == expected["predicted"].tolist()
    assert "reproduces the recording" in explorer.heading.value


def test_dragging_draws_one_chart(explorer):
    drawn = []
    open_tab(explorer, "Timeline")
    explorer.chart.observe(drawn.append, "value")

    async def drag():
        for cap in (90, 80, 70, 60, 50):
            explorer.settings.controls[CAP].value = cap
            await asyncio.sleep(0)
        assert not drawn and "-9" in explorer.numbers.value
        while explorer.remarks.layout.visibility:
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(drag(), 60))
    assert len(drawn) == 1


def test_a_window_limits_the_table_and_a_request_tells_its_story(explorer, morning):
    explorer.window.zoom(wlm.metrics.worst_period(morning))
    inside = morning["submit"].between(*explorer.draft.window).sum()
    assert 0 < explorer.draft.table()["requests"].sum() == inside < len(morning)
    tab = open_tab(explorer, "Why it waited")
    assert morning.loc[morning["wait"].idxmax(), "request_id"] in tab.story.value
    assert "(shared pool)" in tab.story.value and "<th>etl</th>" in tab.story.value
    tab.typed.value = "QID0"
    assert "no request has the id" in tab.problem.value


def test_where_nobody_queues_the_failed_and_the_slow_are_listed():
    trace = pd.DataFrame({"submit": [0, 10, 11], "duration": [2, 5, 5]})
    one = doris.Cluster().apply("ALTER WORKLOAD GROUP normal PROPERTIES ('max_concurrency' = '1')")
    listed = open_tab(wlm.explore(trace, one), "Why it waited").longest.options
    assert [(name.split(":")[0], at) for name, at in listed] == [
        ("Failed", 2),
        ("Took 5 s", 1),
        ("Took 2 s", 0),
    ]


def test_sql_is_applied_or_refused_in_place(explorer, pool):
    tab = explorer.pages["SQL"]
    tab.statements.value = "\nALTER WORKLOAD GROUP loads WITH (CAP_PERCENTAGE_RESOURCE = 400)"
    tab.attempt(tab.apply)
    assert "line 2" in tab.problem.value and explorer.system == pool
    tab.statements.value = tab.statements.value.replace("400", "41")
    tab.attempt(tab.apply)
    assert explorer.settings.controls[CAP].value == 41 and "= 41" in tab.scripts.value


def test_routing_moves_a_user(explorer):
    tab = open_tab(explorer, "Routing")
    tab.user.value, tab.group.value = "dashboards", "adhoc"
    tab.route()
    assert "dashboards -> adhoc" in explorer.draft.table().index


def test_a_definition_is_edited_copied_and_removed(explorer, pool):
    tab = open_tab(explorer, "Definitions")

    def act(action, name, old="", new=""):
        tab.chosen.label = next(label for label, _ in tab.chosen.options if f"[{name}]" in label)
        tab.text.value = tab.text.value.replace(old, new)
        tab.attempt(action)

    act(tab.remove, "loads")
    assert "Not removed" in tab.problem.value and explorer.system == pool
    act(tab.save, "power_bi", "MEMBERNAME", "START_TIME = '08:00', MEMBERNAME")
    assert "must be given together" in tab.problem.value and explorer.system == pool
    act(tab.save, "power_bi", "MEMBERNAME", "END_TIME = '09:00', MEMBERNAME")
    act(tab.add, "adhoc", "[adhoc]", "[spare]")
    act(tab.remove, "etl_loads")
    assert explorer.system == pool.apply("""
        DROP WORKLOAD CLASSIFIER power_bi  DROP WORKLOAD CLASSIFIER etl_loads
        CREATE WORKLOAD CLASSIFIER power_bi WITH (WORKLOAD_GROUP = 'dashboards', MEMBERNAME = 'dashboards',
            START_TIME = '08:00', END_TIME = '09:00')
        CREATE WORKLOAD GROUP spare WITH (MIN_PERCENTAGE_RESOURCE = 0, CAP_PERCENTAGE_RESOURCE = 40,
            REQUEST_MIN_RESOURCE_GRANT_PERCENT = 5, QUERY_EXECUTION_TIMEOUT_SEC = 3600)""")
    assert "loads -> smallrc" in explorer.draft.table().index


def test_a_finding_and_the_advice_can_be_taken_up(explorer, pool):
    open_tab(explorer, "Findings").findings.children[1].children[0].click()
    assert explorer.system != pool
    tab = open_tab(explorer, "Advisor")
    tab.who.value, tab.target.value = {"user": "dashboards"}, "5"
    tab.search()
    explorer.system = tab.advice.system
    assert wlm.summary(explorer.run, "user").loc["dashboards", "latency_p95"] <= 5


def test_an_untrusted_baseline_is_said_first(morning, pool):
    heading = wlm.explore(morning, pool.scaled("DW100c")).heading.value
    assert 'class="alert"' in heading and "Do not rely" in heading


def test_files_can_come_one_at_a_time(pool):
    explorer = wlm.explore()
    explorer.files.add({"wlm.sql": (FOLDER / "wlm.sql").read_bytes()})
    assert "now upload" in explorer.files.problem.value
    explorer.files.add({name: (FOLDER / name).read_bytes() for name in ("requests.csv", "sessions.csv")})
    assert "service level" in explorer.files.problem.value
    explorer.files.level.value = "DW1000c"
    assert explorer.system == pool and len(explorer.trace) == 10_000
    explorer.files.add({"../junk.csv": b"a,b\n1,2\n"})
    assert ">junk.csv" in explorer.files.problem.value and len(explorer.trace) == 10_000


@pytest.mark.parametrize(
    ("folder", "files", "blank"),
    [
        ("doris", ["audit_log.csv"], doris.Cluster(backends=3, cores=16, memory_gb=64)),
        ("exasol", ["audit_sql.csv", "audit_sessions.csv"], exasol.Database()),
    ],
)
def test_every_control_works_on_the_other_systems(folder, files, blank):
    system = blank.apply(wlm.read_script(DATA / folder / "wlm.sql"))
    explorer = wlm.explore(wlm.read(DATA / folder / name for name in files), system)
    open_tab(explorer, "Why it waited")
    for key in list(explorer.settings.controls):
        control = explorer.settings.controls[key]
        control.index = 0 if control.index else len(control.options) - 1
        assert system.apply(explorer.sql) == explorer.system != system, key
        assert not explorer.problem.value and not explorer.pages["Why it waited"].problem.value, key
        explorer.system = system
    tab = open_tab(explorer, "Definitions")
    tab.chosen.label = [label for label, _ in tab.chosen.options if "etl" in label.lower()][-1]
    tab.remove()
    assert system.apply(explorer.sql) == explorer.system
    assert wlm.summary(explorer.run).index.str.lower().isin(["normal", "medium", "reporting"]).all()


def test_names_stay_text(odd_trace, odd):
    explorer = wlm.explore(odd_trace, wlm.Queues(1))
    for text in (
        explorer.numbers,
        open_tab(explorer, "Why it waited").story,
        open_tab(explorer, "Routing").routes,
    ):
        assert escape(odd) in text.value and "<b>$" not in text.value and "<i>" not in text.value


def test_closing_frees_the_trace(morning, pool):
    trace = morning.copy()
    explorer, panel = wlm.explore(trace, pool), widgets.tune(pool, "cap", trace=trace)
    explorer.group.value = explorer.group.options[-1]
    for name in explorer.pages:
        open_tab(explorer, name)
    alive = weakref.ref(trace)
    explorer.close()
    panel.close()
    del trace, explorer, panel
    gc.collect()
    assert alive() is None
