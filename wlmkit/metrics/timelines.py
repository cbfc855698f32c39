"""A run's figures over time."""

from __future__ import annotations

from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd

from ..systems.plan import DAY
from . import kernels, times
from .groups import By, grouping
from .tables import figures

MAX_ROWS = 5_000_000
_USUAL_INTERVALS = 150
_ROUND_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 360, 1440)
_ROUND_SECONDS = (0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, *(60 * minutes for minutes in _ROUND_MINUTES))

Window = tuple[Any, Any]


def timeline(run: pd.DataFrame, every: float | str | None = None, by: By = "group") -> pd.DataFrame:
    """A row for each interval and group. `every` is seconds, or text such as "15min".

    The columns of `summary` describe the requests that arrived in the interval. `running` and `queued` are
    averages over it, as are `grant` and `cpu`, in percent of the machine, where the run has them.
    """
    codes, names = grouping(run, by)
    spans = times.spans(run)
    first, step, count = intervals(*extent(spans), every, groups=len(names))
    submit, start, end = ((moment - first) / step for moment in (spans.submit, spans.start, spans.end))
    cell = np.minimum(submit.astype(np.int32), count - 1) * np.int32(len(names)) + codes
    columns = figures(run, cell, count * len(names))
    shape = count, len(names)
    columns["queued"] = kernels.occupancy(codes, shape, submit, start, None).ravel()
    for name in ("running", *held(run)):
        columns[name] = kernels.occupancy(codes, shape, start, end, amount(run, spans, name)).ravel()
    clock = spans.clock(first + step * np.arange(count))
    levels = [clock, *(names.levels if isinstance(names, pd.MultiIndex) else [names])]
    inner = names.codes if isinstance(names, pd.MultiIndex) else [np.arange(len(names))]
    places = [np.repeat(np.arange(count), len(names)), *(np.tile(level, count) for level in inner)]
    index = pd.MultiIndex(levels, places, names=["time", *names.names], verify_integrity=False)
    return pd.DataFrame(columns, index, copy=False)


def worst_period(run: pd.DataFrame) -> Window | None:
    """The shortest stretch that holds most of the queueing, with a margin. None if nothing queued."""
    spans = times.spans(run)
    first, step, count = intervals(*extent(spans), None, about=2000)
    submit, start = (spans.submit - first) / step, (spans.start - first) / step
    queued = times.queued(run, spans.start - spans.submit).astype(float)
    total = np.append(0, kernels.occupancy(np.zeros(len(run)), (count, 1), submit, start, queued).cumsum())
    if not total[-1]:
        return None
    stops = np.searchsorted(total, total + 0.6 * total[-1])
    begin = int(np.where(stops <= count, stops - np.arange(count + 1), count + 1).argmin())
    margin = max(stops[begin] - begin, 5)
    edges = np.clip([begin - margin, stops[begin] + margin], 0, count)
    since, until = spans.clock(first + step * edges)
    return since, until


def held(run: pd.DataFrame) -> list[str]:
    """What the run can show its requests holding, besides a place."""
    return [name for name, column in (("grant", "grant"), ("cpu", "cpu_work")) if column in run]


def amount(run: pd.DataFrame, spans: times.Spans, name: str) -> np.ndarray | None:
    """How much each request holds while it runs. Its CPU is spread evenly over that time."""
    if name == "cpu":
        return 100 * times.numbers(run, "cpu_work") / np.maximum(spans.end - spans.start, 1e-9)
    return times.numbers(run, "grant") if name == "grant" else None


def extent(spans: times.Spans, window: Window | None = None) -> tuple[float, float]:
    """The seconds that a window covers. An end that is None is the run's own."""
    begin, end = window or (None, None)
    whole = (
        (spans.submit.min(), max(spans.end.max(), spans.submit.max())) if len(spans.submit) else (0.0, 0.0)
    )
    first = whole[0] if begin is None else spans.seconds(begin)
    return first, whole[1] if end is None else spans.seconds(end)


def intervals(
    begin: float, end: float, every: float | str | None, about: int = _USUAL_INTERVALS, groups: int = 1
) -> tuple[float, float, int]:
    """The first edge, the length and the number of round intervals that cover a span."""
    if every is None:
        least = (end - begin) / about
        step = next((seconds for seconds in _ROUND_SECONDS if seconds >= least), ceil(least / DAY) * DAY)
    else:
        step = (
            float(every)
            if isinstance(every, int | float | np.number)
            else pd.Timedelta(every).total_seconds()
        )
    if not 0 < step < np.inf:
        raise ValueError(f"every is {every!r}, but must be a positive span")
    first = floor(begin / step) * step
    count = max(ceil((end - first) / step), 1)
    if count * groups > MAX_ROWS:
        raise ValueError(f"{count:,} intervals by {groups:,} groups is over {MAX_ROWS:,} rows: widen `every`")
    return first, float(step), count
