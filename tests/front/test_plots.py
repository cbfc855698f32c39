import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import wlmkit as wlm
from wlmkit import plots
from wlmkit.plots import style

OVER_A_RUN = [plots.gantt, plots.allocation, plots.over_time, plots.waits]


@pytest.fixture
def ax():
    return style.sheet().add_subplot()


@pytest.fixture
def run():
    """Two run at once for 10 s; then the third, which has waited 8 s."""
    times = {"submit": [0.0, 0, 2], "start": [0.0, 0, 10], "end": [10.0, 10, 15]}
    return pd.DataFrame({**times, "group": ["big", "big", "small"], "grant": [50.0, 50, 5]})


def box(artist):
    return tuple(artist.get_paths()[0].get_extents().extents.round(6))


def test_gantt_shows_the_queue_and_then_the_run(run, ax):
    assert plots.gantt(run, ax) is ax
    queued, running = ax.collections[-2:]
    assert (box(queued)[::2], box(running)[::2]) == ((2, 10), (10, 15))
    assert to_hex(running.get_facecolor()[0]).upper() == plots.colours(["small"])["small"]


def test_allocation_stacks_grants(run, ax):
    big, small = (area.get_paths()[0] for area in plots.allocation(run, ax).collections)
    assert big.contains_point((5, 99)) and not big.contains_point((12, 2))
    assert small.contains_point((12, 4.9)) and not small.contains_point((12, 5.1))


def test_waits_give_the_share_that_waited_longer(run, ax):
    x, y = plots.waits(run, ax, by=None).lines[0].get_data()
    assert np.allclose(y, np.where(x < 8, 100 / 3, 0))


def test_over_time_counts_only_its_window(run, ax):
    line = plots.over_time(run, ax, metric="requests", by=None, every=1, window=(1, 3)).lines[0]
    assert list(line.get_ydata()) == [0, 1]


def test_failures_and_the_range_are_written_beside_the_figure(ax):
    row = {"now": 60.0, "predicted": 4.0, "low": 3.0, "high": 9.0, "failed_now": 0, "failed": 2}
    texts = plots.prediction(pd.DataFrame(row, ["a"]), ax).texts
    assert [text.get_text() for text in texts] == ["60 s", "4 s (3 s to 9 s), 2 failed"]


def test_the_frontier_skips_what_is_dearer_and_slower(ax):
    table = pd.DataFrame({"hourly_cost": [3.0, 1, 2], "latency": [5.0, 9, 12]})
    assert plots.frontier(table, ax).lines[0].get_xydata().tolist() == [[1, 9], [3, 5]]


def test_shares_stack_each_row(ax):
    bars = plots.shares(pd.DataFrame({"a": [30], "b": [70]}), ax).patches
    assert [(bar.get_x(), bar.get_width()) for bar in bars] == [(0, 30), (30, 70)]


def test_a_group_keeps_its_colour_and_neighbours_differ():
    first = plots.colours(["g1"])["g1"]
    together = plots.colours([f"g{n}" for n in range(8)])
    assert together["g1"] == first == plots.colours(["old -> G1"])["old -> G1"]
    assert len(set(together.values())) == 8


def test_a_colour_does_not_depend_on_earlier_charts(monkeypatch):
    def after(*earlier):
        monkeypatch.setattr(plots.style, "_given", {})
        for name in earlier:
            plots.colours([name])
        return plots.colours(["adhoc", "dashboards", "loads"])

    assert after() == after("etl", "a", "b", "c") == after("loads")


@pytest.mark.parametrize(
    "chart", [*OVER_A_RUN, lambda run, ax, title: plots.before_after(wlm.compare(a=run), ax)]
)
def test_names_are_drawn_as_typed(chart, run, ax):
    name = "_$x^$"
    chart(run.assign(group=name), ax, title=name)
    assert plots.png(ax.figure).startswith(b"\x89PNG")  # as maths, the name would be an error
    assert name in [text.get_text() for text in (*ax.get_yticklabels(), *ax.get_legend().get_texts())]


@pytest.mark.parametrize("chart", OVER_A_RUN)
def test_a_large_run_with_many_groups_stays_a_small_picture(chart, export, ax):
    chart(export, ax, by="session_id")
    assert len(ax.collections) + len(ax.lines) < 40
    assert sum(len(path.vertices) for area in ax.collections for path in area.get_paths()) < 60_000


@pytest.mark.parametrize("chart", OVER_A_RUN)
def test_an_empty_run_gives_empty_axes(chart, run, ax):
    assert not chart(run[:0], ax).has_data()


def test_a_prediction_names_what_it_measures(ax):
    trace = pd.DataFrame({"submit": [0, 1], "duration": 5})
    predicted = wlm.predict(trace, wlm.Queues(1), wlm.Queues(2), metric="wait", percentile="mean")
    assert plots.prediction(predicted, ax).get_xlabel().startswith("mean wait")
