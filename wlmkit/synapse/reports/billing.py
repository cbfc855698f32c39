"""The compute bill, hour by hour, and who used what it paid for."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd

from ...errors import TraceError
from ...intervals import staircase
from ...metrics import Spans, grouping, spans
from ...metrics.groups import By
from ...systems.system import System
from ...text.display import Block, Readable
from ...text.wording import counted
from ..effective import reservation
from .usage import Phase, grants, group_values, phase_at, phases

HOUR = 3600.0
MAX_HOURS = 100_000
IDLE = "(idle)"


@dataclass(frozen=True, eq=False, repr=False)
class Bill(Readable):
    """A request is charged for its grant while it runs. What no grant covers is idle."""

    hours: pd.DataFrame  # level, cost, used and idle
    charges: pd.Series  # by request
    idle_reservations: pd.Series  # the part of the idle cost that each group kept from the others
    _run: pd.DataFrame = field(repr=False)

    @property
    def total(self) -> float:
        return float(self.hours["cost"].sum())

    @property
    def idle(self) -> float:
        return float(self.hours["idle"].sum())

    def by(self, by: By = "group") -> pd.DataFrame:
        """Both columns add up to the total. `with_idle` shares the idle row out in proportion to use."""
        codes, names = grouping(self._run, by)
        used = pd.Series(np.bincount(codes, self.charges, len(names)), names.to_flat_index(), dtype=float)
        used = used.sort_values(ascending=False, kind="stable")
        table = pd.DataFrame({"used": used, "with_idle": used * (self.total / (used.sum() or np.inf))})
        idle = pd.DataFrame({"used": self.idle, "with_idle": 0.0 if used.sum() else self.idle}, [IDLE])
        return pd.concat([table, idle] if len(table) else [idle]).rename_axis(names.name)

    def blocks(self) -> list[Block]:
        billed = counted(int(self.hours["level"].notna().sum()), "billed hour")
        verdict = f"Compute costs {self.total:,.2f} for {billed}, of which {self.idle:,.2f} was idle."
        kept = [f"{name} ({cost:,.2f})" for name, cost in self.idle_reservations.items() if cost >= 0.005]
        return [
            verdict + (f" That includes unused reservations: {', '.join(kept)}." if kept else ""),
            self.by(),
        ]


def _period(times: Spans, begin: Any, end: Any) -> tuple[float, float]:
    if not len(times.submit) and (begin is None or end is None):
        raise TraceError("a bill without requests needs `begin` and `end`")
    first = times.submit.min() if begin is None else times.seconds(begin)
    last = max(times.end.max(), first + 1e-3) if end is None else times.seconds(end)
    if not 0 < last - first <= MAX_HOURS * HOUR:
        raise TraceError(
            f"a bill covers up to {MAX_HOURS:,} hours from `begin` to `end`, not {(last - first) / HOUR:,.0f}"
        )
    return first, last


def _highest(timeline: list[Phase], edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dearest level in each hour, and its price. Any part of an hour counts."""
    cost, level = np.zeros(len(edges) - 1), np.full(len(edges) - 1, None, object)
    running = [(pool.hourly_cost, pool.scale, pool.level, a, b) for a, b, pool in timeline if pool]
    for price, _, name, a, b in sorted(running):
        hours = slice(edges.searchsorted(a, "right") - 1, edges.searchsorted(b))
        cost[hours], level[hours] = price, name
    return level, cost


def _held(
    start: np.ndarray, end: np.ndarray, grant: np.ndarray, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Moments that include `cuts`, and the percent held from each to the next."""
    amounts = np.append(grant, np.zeros(len(cuts)))
    moments, held = staircase(np.append(start, cuts), np.append(end, cuts), amounts)
    return moments, held[:-1]


def bill(run: pd.DataFrame | None, system: System, begin: Any = None, end: Any = None) -> Bill:
    """For a run or a recording on a pool or a schedule, over its own span unless `begin` and `end` are given.

    Without a run, the price of that period.
    """
    if run is None:
        nothing = pd.Series([], dtype=float if isinstance(begin, int | float) else "datetime64[us, UTC]")
        run = pd.DataFrame({"submit": nothing, "start": nothing, "end": nothing})
    times = spans(run)
    first, last = _period(times, begin, end)
    edges = HOUR * np.arange(floor(first / HOUR), ceil(last / HOUR) + 1)
    timeline = phases(system, times, first, last)
    level, cost = _highest(timeline, edges)

    def paid_by(moments: np.ndarray) -> np.ndarray:
        """For one percent of the pool, since the first hour."""
        return np.interp(moments, edges, np.append(0, cost.cumsum())) / 100

    grant = grants(run, times, timeline)
    start, stop = times.start.clip(first, last), times.end.clip(first, last)
    moments, held = _held(start, stop, grant, edges)
    used = np.diff(np.interp(edges, moments, np.append(0, (held * np.diff(paid_by(moments))).cumsum())))
    hours = pd.DataFrame(
        {"level": level, "cost": cost, "used": used, "idle": cost - used}, times.clock(edges[:-1])
    )

    pools = [pool for _, _, pool in timeline if pool]
    reserving = pd.Index(
        sorted({g.name for pool in set(pools) for g in pool.groups if reservation(g, pool.limits)})
    )
    reserved = np.nan_to_num(group_values(timeline, reserving, "reserved"))
    codes, names = grouping(run, "group")
    unused = pd.Series(0.0, reserving.rename("group"))
    for at, name in enumerate(reserving):
        own = np.array([str(each).lower() == name.lower() for each in names], bool)[codes]
        moments, held = _held(
            start[own], stop[own], grant[own], np.array([edges[0], *(a for a, _, _ in timeline), edges[-1]])
        )
        spare = np.maximum(reserved[phase_at(timeline, moments[:-1]), at] - held, 0)
        unused[name] = spare @ np.diff(paid_by(moments))
    charges = pd.Series(grant * (paid_by(stop) - paid_by(start)), run.index, name="cost")
    return Bill(hours.rename_axis("hour"), charges, unused, run)
