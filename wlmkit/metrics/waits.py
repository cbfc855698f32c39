"""Why requests waited."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..columns import compact
from ..errors import TraceError
from . import times
from .groups import By, grouping
from .tables import figures


def blockers(run: pd.DataFrame, by: By = "group") -> pd.DataFrame:
    """Who waited on which limit, with the most seconds of waiting first."""
    if "blocked_by" not in run:
        raise TraceError("a recording does not say what held a request: give the result of wlm.replay")
    kept = run["blocked_by"].notna().to_numpy()
    codes, names = grouping(run, by)
    limit, limits = grouping(run, "blocked_by")
    cell, pairs = compact(codes[kept] * np.int64(len(limits)) + limit[kept], len(names) * len(limits))
    found = figures(run[kept], cell, len(pairs))
    spans = times.spans(run)
    table = pd.DataFrame(
        {
            "blocked_by": limits.take(pairs % max(len(limits), 1)),
            "requests": found["requests"],
            "failed": found["failed"],
            "wait_total": np.bincount(cell, (spans.start - spans.submit)[kept], len(pairs)),
            "wait_p95": found["wait_p95"],
        },
        names.take(pairs // max(len(limits), 1)),
    )
    return table.set_index("blocked_by", append=True).sort_values(
        "wait_total", ascending=False, kind="stable"
    )


def running_during(run: pd.DataFrame, request: Hashable, by: By = "group") -> pd.DataFrame:
    """Who ran while the request with this index label waited: how many in all, how many at once on average,
    and the percent of memory that they held, where the run has grants."""
    rows = run.index.get_indexer_for([request])
    if len(rows) != 1 or rows[0] < 0:
        raise TraceError(f"the run's index must hold {request!r} exactly once")
    spans = times.spans(run)
    begin, end = spans.submit[rows[0]], spans.start[rows[0]]
    overlap = np.minimum(spans.end, end) - np.maximum(spans.start, begin)
    kept = overlap > 0
    codes, names = grouping(run, by)
    part = overlap[kept] / (end - begin)
    weights = {"requests": None, "running": part}
    if "grant" in run:
        weights["grant"] = part * np.nan_to_num(times.numbers(run, "grant")[kept])
    table = pd.DataFrame(
        {name: np.bincount(codes[kept], w, len(names)) for name, w in weights.items()}, names
    )
    return table[table["requests"] > 0].sort_values(list(weights)[-1], ascending=False, kind="stable")
