"""Charts that set groups, runs or configurations against each other."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from ..metrics import kernels, times
from ..metrics.groups import By
from ..text import wording
from . import style

MOST_ROWS = 12
_MARKERS = "oosD^vP"
_TICKS = {
    0.01: "0.01 s",
    0.1: "0.1 s",
    1: "1 s",
    10: "10 s",
    60: "1 min",
    600: "10 min",
    3600: "1 h",
    36000: "10 h",
}


def waits(
    run: pd.DataFrame, ax: Axes | None = None, *, of: str = "wait", by: By = "group", title: str | None = None
) -> Axes:
    """For each group, the share of requests whose wait (or "latency") was longer than each span."""
    if of not in ("wait", "latency"):
        raise ValueError(f"of is {of!r}, but must be 'wait' or 'latency'")
    codes, names = style.few_groups(run, by)
    failed = times.failed(run)
    seconds = times.wait(run) if of == "wait" else np.where(failed, np.nan, times.latency(run))
    longest = max(np.fmax.reduce(seconds, initial=0), 1.0)
    marks = np.geomspace(0.1, longest * 1.05, 300)
    passed = np.floor(np.log(np.maximum(seconds, 0.01) / marks[0]) / np.log(marks[1] / marks[0])) + 1
    counts = kernels.occupancy(codes, (len(marks), len(names)), np.zeros(len(run)), passed, None)
    known = np.bincount(codes[~np.isnan(seconds)], minlength=len(names))
    ax = style.axes(ax)
    lines = [
        ax.plot(marks, 100 * counts[:, code] / (known[code] or np.nan), color=colour, linestyle=dashes)[0]
        for code, (colour, dashes, _) in enumerate(style.looks(names))
    ]
    _span_axis(ax, marks[0], marks[-1])
    ax.set_ylim(bottom=0)
    lost = np.bincount(codes[failed], minlength=len(names))
    style.legend(
        ax, lines, [f"{n} ({count:,} failed)" if count else n for n, count in zip(names, lost, strict=True)]
    )
    verb = "waited" if of == "wait" else "took"
    return style.finish(ax, f"{of} (log scale)", f"% that {verb} longer", title, "both")


def before_after(
    comparison: pd.DataFrame, ax: Axes | None = None, *, metric: str = "latency_p95", title: str | None = None
) -> Axes:
    """A span from `wlm.compare`, for each group and run, with the failures beside it."""
    if not wording.is_span(metric):
        raise ValueError(f"metric is {metric!r}, but must be a wait or a latency")
    ax = _dots(ax, comparison[metric], comparison["failed"], None)
    return style.finish(ax, f"{wording.METRICS.get(metric, metric)} (log scale)", title=title, grid="x")


def prediction(predicted: Any, ax: Axes | None = None, *, title: str | None = None) -> Axes:
    """The result of `wlm.predict`, or its table: now, predicted, and the range. The title warns if the
    baseline is not to be trusted."""
    table = predicted if isinstance(predicted, pd.DataFrame) else predicted.table
    if table is not predicted and not predicted.fidelity.trusted:
        title = f"{title or 'Prediction'} (the baseline is not confirmed by the recording)"
    ax = _dots(ax, table[["now", "predicted"]], table[["failed_now", "failed"]], table[["low", "high"]])
    metric, _, statistic = getattr(predicted, "measure", "latency_p95").partition("_")
    return style.finish(ax, f"{statistic} {metric} (log scale)", title=title, grid="x")


def shares(
    values: pd.Series | pd.DataFrame | dict,
    ax: Axes | None = None,
    *,
    unit: str = "share of the machine (%)",
    groups: Sequence[Hashable] | None = None,
    title: str | None = None,
) -> Axes:
    """A bar for each item of a series or dict, coloured by its name or by `groups`. A frame gives a stacked
    bar for each row, with a part for each column."""
    values = pd.Series(values, dtype=float) if isinstance(values, dict) else values
    ax = style.axes(ax, min(max(1.6, 0.9 + 0.32 * len(values)), 9))
    rows = np.arange(len(values))
    if isinstance(values, pd.Series):
        owners = list(values.index if groups is None else groups)
        colours = style.colours(owners)
        ends = values.to_numpy(float)
        ax.barh(rows, ends, 0.7, color=[colours[owner] for owner in owners])
        for place, value in enumerate(ends):
            style.note(ax, f"{round(value, 2):,g}", value, place, (4, 0))
        if groups is not None:
            style.legend(ax, [Line2D([], [], color=c, linewidth=7) for c in colours.values()], colours)
    else:
        parts = values.fillna(0).to_numpy(float)
        ends, bars = parts.sum(axis=1), []
        for column, (colour, _, hatch) in enumerate(style.looks(list(values.columns))):
            left, width = parts[:, :column].sum(axis=1), parts[:, column]
            bars.append(ax.barh(rows, width, 0.7, left, color=colour, hatch=hatch, edgecolor="white")[0])
            for row in rows[width > 0.05 * ends.max()]:
                text, middle = f"{round(width[row], 1):,g}", left[row] + width[row] / 2
                style.note(ax, text, middle, int(row), (0, 0), ha="center", color="white", fontweight="bold")
        style.legend(ax, bars, values.columns)
    ax.set_xlim(0, 1.07 * np.fmax.reduce(ends, initial=100 if "%" in unit else 0) or 1)
    ax.set_ylim(max(len(values), 1) - 0.4, -0.6)
    style.name_rows(ax, list(rows), values.index)
    return style.finish(ax, unit, title=title, grid="x")


def frontier(
    table: pd.DataFrame,
    ax: Axes | None = None,
    *,
    cost: str = "hourly_cost",
    latency: str = "latency",
    goal: float | None = None,
    title: str | None = None,
) -> Axes:
    """A point for each row, named by the index, and a line through those that none beats on both counts.
    Points are hollow where a `meets_goals` column is false."""
    ax = style.axes(ax)
    table = table.sort_values([cost, latency])
    x, y = table[cost].to_numpy(float), table[latency].to_numpy(float)
    best = y <= np.fmin.accumulate(y)
    ax.plot(x[best], y[best], color=style.GREY, linewidth=1.2, zorder=1)
    meets = table["meets_goals"].to_numpy(bool) if "meets_goals" in table else best
    marks = [
        ax.plot(x[rows], y[rows], "o", color=style.PALETTE[0], markerfacecolor=fill, markersize=7)[0]
        for rows, fill in ((meets, style.PALETTE[0]), (~meets, "white"))
    ]
    named = np.flatnonzero((best | (len(table) <= MOST_ROWS)) & np.isfinite(x + y))
    for row, room in zip(named, np.diff(x[named], append=np.inf), strict=True):
        crowded = 0 < room < 0.12 * x[named[-1]]  # the next name would run into this one
        offset, side = ((-3, 8), "right") if crowded else ((5, 8), "left")
        style.note(ax, style.shown(table.index[row]), x[row], y[row], offset, ha=side)
    if "meets_goals" in table:
        style.legend(ax, marks, ["meets the goals", "misses them"])
    if goal is not None:
        ax.axhline(goal, color=style.MUTED, linestyle="--", linewidth=1)
        style.note(ax, "goal", 0, goal, (2, 6), xycoords=("axes fraction", "data"), color=style.MUTED)
    ax.margins(0.12, 0.15)
    ax.set_xlim(left=0)
    finite = y[np.isfinite(y)]
    if len(finite) and finite.max() > 20 * finite.min() > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())
    else:
        ax.set_ylim(bottom=0)
    unit = "cost an hour" if cost == "hourly_cost" else cost.replace("_", " ")
    return style.finish(ax, unit, f"{wording.METRICS.get(latency, latency)} (s)", title, "both")


def _dots(ax: Axes | None, spans: pd.DataFrame, failed: pd.DataFrame, ranges: pd.DataFrame | None) -> Axes:
    """A row for each group, and within it a dot for each column. `ranges` belongs to the last column."""
    values, lost = spans.to_numpy(float), failed.to_numpy(float)
    bounds = values[:, [-1, -1]] if ranges is None else ranges.to_numpy(float)
    moved = np.nan_to_num(np.abs(values[:, -1] - values[:, 0])) + 1e9 * (lost[:, -1] != lost[:, 0])
    kept = np.sort(np.argsort(-moved, kind="stable")[:MOST_ROWS])
    runs = values.shape[1]
    ax = style.axes(ax, max(1.9, 0.8 + len(kept) * (0.16 + 0.19 * runs)))
    everything = np.hstack([values[kept], bounds[kept]])
    least = max(np.fmin.reduce(everything, None, initial=1.0) / 1.5, 0.01)
    most = np.fmax.reduce(everything, None, initial=1.0)
    colours = style.colours(spans.index[kept])
    for place, row in enumerate(kept):
        colour = colours[spans.index[row]]
        x, y = np.maximum(values[row], least), place + (np.arange(runs) - (runs - 1) / 2) * 0.72 / runs
        if ranges is not None:
            ax.plot(
                np.maximum(bounds[row], least),
                y[[-1, -1]],
                color=style.pale(colour),
                linewidth=7,
                solid_capstyle="butt",
                zorder=1,
            )
        for column in range(runs):
            text, right = wording.span(values[row, column]), np.fmax(x[column], least)
            if column == runs - 1 and bounds[row, 1] > 1.01 * bounds[row, 0]:
                text += f" ({wording.span(bounds[row, 0])} to {wording.span(bounds[row, 1])})"
                right = max(right, bounds[row, 1])
            if lost[row, column]:
                text += f", {lost[row, column]:,.0f} failed"
            ax.plot(
                [least, x[column]], y[[column, column]], color=style.pale(colour), linewidth=1.5, zorder=0.8
            )
            ax.plot(x[column], y[column], clip_on=False, **_dot(column, colour))
            style.note(ax, text, right, y[column], (8, 0))
    _span_axis(ax, least, most * (most / least) ** (0.25 if ranges is None and not lost.any() else 0.45))
    ax.set_ylim(max(len(kept), 1) - 0.5, -0.5)
    style.name_rows(ax, range(len(kept)), spans.index[kept])
    keys = [Line2D([], [], **_dot(column, style.MUTED)) for column in range(runs)]
    names = list(spans.columns)
    if ranges is not None:
        keys, names = [*keys, Line2D([], [], color=style.pale(style.MUTED), linewidth=7)], [*names, "range"]
    if len(kept) < len(spans):
        keys, names = (
            [*keys, Line2D([], [], linestyle="")],
            [*names, f"{len(spans) - len(kept):,} more not shown"],
        )
    style.legend(ax, keys, names)
    return ax


def _dot(column: int, colour: str) -> dict[str, Any]:
    marker, fill = _MARKERS[column % len(_MARKERS)], colour if column else "white"
    return {
        "marker": marker,
        "color": colour,
        "markerfacecolor": fill,
        "markeredgewidth": 1.5,
        "linestyle": "",
    }


def _span_axis(ax: Axes, least: float, most: float) -> None:
    ax.set_xscale("log")
    ax.xaxis.set_minor_locator(NullLocator())
    ticks = {seconds: text for seconds, text in _TICKS.items() if least <= seconds <= most}
    if len(ticks) < 3:
        ticks |= {seconds: f"{seconds:g} s" for seconds in (0.2, 0.5, 2, 5, 30) if least <= seconds <= most}
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.set_xlim(least, most)
