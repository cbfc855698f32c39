"""A run laid against the pool, or the schedule of pools, that it ran on."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...errors import ConfigError
from ...metrics import Spans, grouping
from ...metrics.times import numbers
from ...systems.schedule import Schedule, first_system
from ...systems.system import System
from ..effective import effective_values, units_per_percent
from ..objects import fold
from ..pool import Pool

Phase = tuple[float, float, Pool | None]


def phases(system: System, spans: Spans, begin: float, end: float) -> list[Phase]:
    """What was in force from `begin` to `end`, in the seconds of `spans`. None is a pause."""
    if not isinstance(first := first_system(system), Pool):
        raise ConfigError(f"expected a synapse.Pool or a schedule of them, not a {type(first).__name__}")
    if not isinstance(system, Schedule):
        return [(begin, end, first)]
    origin = 0.0 if spans.origin is None else spans.origin.timestamp()
    found = system.phases(float(origin + begin), float(origin + end))
    # Rounding keeps a change on the hour from slipping into the hour beside it.
    bounds = [begin, *(round(start - origin, 3) for start, _, _ in found[1:]), end]
    pools = [pool if isinstance(pool, Pool) else None for _, _, pool in found]
    return list(zip(bounds[:-1], bounds[1:], pools, strict=True))


def phase_at(timeline: list[Phase], seconds: np.ndarray) -> np.ndarray:
    return np.maximum(np.searchsorted([begin for begin, _, _ in timeline], seconds, "right") - 1, 0)


def group_values(timeline: list[Phase], names: pd.Index, field: str) -> np.ndarray:
    """An effective value in percent, or the timeout, by phase and group. NaN where there is no such group."""

    def row(pool: Pool | None) -> list[float]:
        groups = [pool and pool.all_groups.get(fold(name) or "") for name in names]
        if pool is None or field == "timeout":
            return [group.timeout or np.nan if group else np.nan for group in groups]
        unit = units_per_percent(pool)
        return [getattr(effective_values(pool, group), field) / unit if group else np.nan for group in groups]

    rows = {pool: row(pool) for pool in {pool for _, _, pool in timeline}}
    return np.array([rows[pool] for _, _, pool in timeline]).reshape(len(timeline), len(names))


def grants(run: pd.DataFrame, spans: Spans, timeline: list[Phase]) -> np.ndarray:
    """The percent that each request held. Where an export leaves it out, the group's minimum."""
    held = numbers(run, "grant")
    if np.isnan(held).all():
        codes, names = grouping(run, "group")
        held = group_values(timeline, names, "least")[phase_at(timeline, spans.start), codes]
        if "outcome" in run:
            held[(run["outcome"] == "cached").to_numpy(bool, na_value=False)] = 0
    return np.nan_to_num(held)
