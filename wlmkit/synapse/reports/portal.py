"""The Azure portal's workload group metrics, from a run or a recording."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...metrics import UNNAMED, grouping, kernels, spans
from ...metrics.timelines import extent, intervals
from ...replaying.recording import TIMEOUT_SLACK
from ...systems.system import System
from .usage import grants, group_values, phase_at, phases


def _timed_out(run: pd.DataFrame, ran: np.ndarray, timeout: np.ndarray) -> np.ndarray:
    """A DMV shows a timeout as a failure or a cancellation."""
    outcome = run["outcome"] if "outcome" in run else pd.Series("completed", run.index)
    at_limit = outcome.isin(["failed", "cancelled"]).to_numpy() & (ran >= timeout - TIMEOUT_SLACK)
    return outcome.isin(["timed_out"]).to_numpy() | at_limit


def portal_metrics(run: pd.DataFrame, system: System, every: float | str | None = None) -> pd.DataFrame:
    """A row for each interval and group. Timeouts are counted; the rest are averages over time."""
    times, (codes, names) = spans(run), grouping(run, "group")
    first, step, count = intervals(*extent(times), every, groups=len(names))
    edges = first + step * np.arange(count + 1)
    timeline = phases(system, times, first, edges[-1])
    reserving = {group.name for _, _, pool in timeline if pool for group in pool.groups}
    names = names.append(
        pd.Index(
            sorted(name for name in reserving if name.lower() not in set(map(str.lower, map(str, names))))
        )
    )
    shape = count, len(names)
    submit, start, end = ((moment - first) / step for moment in (times.submit, times.start, times.end))

    def mean_of(field: str) -> np.ndarray:
        bounds = np.array([*(begin for begin, _, _ in timeline), edges[-1]])
        values = np.nan_to_num(group_values(timeline, names, field))
        totals = np.vstack([np.zeros(len(names)), (values * np.diff(bounds)[:, None]).cumsum(axis=0)])
        return (
            np.array([np.diff(np.interp(edges, bounds, total)) / step for total in totals.T])
            .T.reshape(shape)
            .round(9)
        )

    cap, held = mean_of("cap"), kernels.occupancy(codes, shape, start, end, grants(run, times, timeline))
    limit = group_values(timeline, names, "timeout")[phase_at(timeline, times.submit), codes]
    ended = _timed_out(run, times.end - times.start, limit)
    timeouts = np.zeros(shape, np.int64)
    np.add.at(timeouts, (np.minimum(end[ended].astype(int), count - 1), codes[ended]), 1)
    metrics = {
        "Effective cap resource percent": cap,
        "Effective min resource percent": mean_of("reserved"),
        "Workload group active queries": kernels.occupancy(codes, shape, start, end, None),
        "Workload group allocation by cap resource percent": 100 * held / np.where(cap > 0, cap, np.nan),
        "Workload group allocation by system percent": held,
        "Workload group query timeouts": timeouts,
        "Workload group queued queries": kernels.occupancy(codes, shape, submit, start, None),
    }
    index = pd.MultiIndex.from_product([times.clock(edges[:-1]), names], names=["time", "group"])
    table = pd.DataFrame({name: values.ravel() for name, values in metrics.items()}, index)
    return table.drop(index=UNNAMED, level="group", errors="ignore")
