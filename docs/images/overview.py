"""Draws the README's picture from the bundled export: python docs/images/overview.py"""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

import wlmkit as wlm
from wlmkit import plots, synapse
from wlmkit.plots import style
from wlmkit.text import wording

FOLDER = Path(__file__).parents[2] / "data" / "synapse"
TARGET = Path(__file__).with_suffix(".png")
CHANGE = "ALTER WORKLOAD GROUP loads WITH (CAP_PERCENTAGE_RESOURCE = 75)"
MONDAY = ("2026-03-02 06:30", "2026-03-02 11:00")


def draw():
    trace = wlm.read(FOLDER / "requests.csv", FOLDER / "sessions.csv")
    pool = synapse.Pool("DW1000c").apply(wlm.read_script(FOLDER / "wlm.sql"))
    prediction = wlm.predict(trace, pool, pool.apply(CHANGE))
    figure = Figure(figsize=(11, 6.4), dpi=130, layout="constrained")
    top, middle, bottom = figure.subfigures(3, height_ratios=[3.4, 0.75, 2.0], hspace=0.03)
    grid = top.subplots(2, 2, sharex=True, sharey="row")
    titles = ("Your export: the load overruns, and dashboards queue", "The replay, with the change below")
    for (held, queued), run, title in zip(grid.T, (trace, prediction.run), titles, strict=True):
        plots.allocation(run, held, window=MONDAY, every=60, title=title)
        plots.allocation(run, queued, of="queued", window=MONDAY, every=60)
        held.set_xlabel("")
        queued.set_xlabel("Monday morning (UTC)")
    grid[1, 0].set_ylim(0, 160)
    for ax in grid.flat:
        ax.get_legend().remove()
    for ax in grid[:, 1]:
        ax.set_ylabel("")
    colours = plots.colours(["loads", "dashboards", "adhoc"])
    style.legend(grid[0, 1], [Patch(color=colour) for colour in colours.values()], colours)
    box = {"boxstyle": "round,pad=0.6", "facecolor": "#f1f3f5", "edgecolor": "none"}
    middle.text(0.5, 0.5, CHANGE, ha="center", va="center", family="monospace", size=13, bbox=box)
    now, after = (wording.span(prediction.table.loc["dashboards", name]) for name in ("now", "predicted"))
    title = f"The prediction: dashboards go from {now} to {after}, and the load pays (synthetic data)"
    plots.prediction(prediction, bottom.add_subplot(), title=title)
    return figure


if __name__ == "__main__":
    TARGET.write_bytes(plots.png(draw()))
