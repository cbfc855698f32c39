"""A pool's rules in the engine's terms, such that every request can start on an idle pool."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ..columns import Columns, Factor, combine
from ..systems.evidence import succeeded
from ..systems.plan import Gate, Plan, Quota, Route, Share
from .cache.caching import codes_while_off
from .effective import effective_values, reservation, units_per_percent
from .levels import DYNAMIC_PERCENT, DYNAMIC_QUERY_LIMIT, QUEUE_LIMIT
from .objects import IMPORTANCES, Group, fold
from .routing.contests import Day, Placement, contests, settle
from .routing.records import stand_ins
from .routing.rules import Judge

if TYPE_CHECKING:
    from .pool import Pool

_EXEMPT = Route(None)
# Where reservations take everything, one other request at a time borrows from the system's own memory.
_SYSTEM_RESERVE = Gate("system reserve", running_limit=1, queue_limit=QUEUE_LIMIT)


def _kept_places(pool: Pool) -> dict[str, int]:
    """Guaranteed concurrency under the query limit, less what leaves a place for the unreserved groups."""
    reserving = (group for group in pool.groups if reservation(group, pool.limits))
    places = {group.name: effective_values(pool, group).guaranteed_concurrency for group in reserving}
    for _ in range(sum(places.values()) - pool.limits.max_queries + (pool.shared_percent > 0)):
        places[max(places, key=places.__getitem__)] -= 1
    return places


class _Router:
    def __init__(self, old: Judge, new: Judge) -> None:
        self.old, self.new, self.pool = old, new, new.pool
        self.unit = units_per_percent(self.pool)
        self.gate = Gate(
            "pool", 100 * self.unit, self.pool.limits.max_queries, QUEUE_LIMIT, DYNAMIC_QUERY_LIMIT
        )
        self.places = _kept_places(self.pool)
        self._terms: dict[str, tuple[Quota, Share]] = {}
        self._routes: dict[tuple[tuple[Placement, ...], float], Route] = {}

    def terms(self, group: Group) -> tuple[Quota, Share]:
        if group.name not in self._terms:
            values = effective_values(self.pool, group)
            size = min(values.least, values.reach)
            quota = Quota(
                group.name,
                self.gate if values.reach else _SYSTEM_RESERVE,
                cap=max(values.cap, size),
                reserved=values.reserved,
                size=size,
                max_size=size if self.pool.minimum_grants else min(values.most, values.reach),
                guaranteed=self.places.get(group.name, 0),
                in_class=group.name in DYNAMIC_PERCENT,
                percent_per_unit=1 / self.unit,
                terms=(group.min_percent, group.cap_percent),
            )
            self._terms[group.name] = quota, Share(group.name, weight=(quota.cap or values.least) / self.unit)
        return self._terms[group.name]

    def _route(self, placements: tuple[Placement, ...], outlives: float) -> Route:
        if (placements, outlives) not in self._routes:
            (key, importance, classifier), rivals = placements[0], placements[1:]
            group = self.new.groups[key]
            quota, share = self.terms(group)
            rank, rival = IMPORTANCES.index(importance), self._route(rivals, outlives) if rivals else None
            timeout = group.timeout if 0 < group.timeout < outlives else inf
            route = Route(
                group.name, importance, classifier, quota, rank, share, timeout=timeout, rival=rival
            )
            self._routes[placements, outlives] = route
        return self._routes[placements, outlives]

    def route(self, day: Day | None, outlives: float = inf) -> Route:
        """Timeouts from `outlives` seconds up pass the request by."""
        if day is None:
            return _EXEMPT
        routes = [self._route(tuple(settle(contest, self.old, self.new)), outlives) for _, contest in day]
        route = routes[-1]
        for at in range(len(day) - 1, 0, -1):
            if routes[at - 1] is not routes[at]:
                route = replace(routes[at - 1], until=60.0 * day[at][0], later=route)
        return route


def _returning_from(trace: Columns, ran_on: Pool, timeouts: tuple[int, ...]) -> Factor:
    """For each request, the shortest of these timeouts to fall in its return step, which is never cancelled.

    A request that completed after its recorded timeout had reached that step by then.
    """
    duration = trace.numbers("duration")
    assert duration is not None
    limit = trace.factor("group").map(
        lambda name: getattr(ran_on.all_groups.get(fold(name) or ""), "timeout", 0) or inf
    )
    reached = np.where(succeeded(trace), limit.array(float), inf)
    if (returning := trace.numbers("return_seconds")) is not None:
        reached = np.fmin(reached, duration - returning)
    options = np.array([*timeouts, inf])
    first = options.searchsorted(reached)
    codes = np.where(options[first] < duration, first, len(timeouts)).astype(np.int32)
    return (
        Factor(codes, options.tolist()) if (codes < len(timeouts)).any() else Factor.constant(inf, len(trace))
    )


def judges(pool: Pool, trace: Columns, ran_on: Pool | None) -> tuple[Judge, Judge]:
    if ran_on is None:
        return Judge(type(pool)(pool.level)), Judge(pool)
    missing = stand_ins(trace, ran_on.rules, ran_on.limits)
    return Judge(ran_on, missing), Judge(pool, missing)


def plan(pool: Pool, trace: Columns, ran_on: Pool | None) -> Plan:
    old, new = judges(pool, trace, ran_on)
    days = contests(trace, old.pool.rules, pool.rules, ran_on is not None)
    router = _Router(old, new)
    timeouts = tuple(sorted({group.timeout for group in pool.groups} - {0}))
    if timeouts and ran_on and "duration" in trace and (trace.is_recording or "return_seconds" in trace):
        key = ("synapse returning", ran_on.groups, timeouts)
        kinds = combine(days, trace.memo(key, lambda: _returning_from(trace, ran_on, timeouts)))
        routes = Factor(kinds.codes, [router.route(*kind) for kind in kinds.values])
    else:
        routes = Factor(days.codes, [router.route(day) for day in days.values])
    idle = tuple(router.terms(group)[0] for group in pool.groups if group.name in router.places)
    shows_codes = "sql" in trace and not pool.result_cache
    return Plan(routes, idle, columns={"result_cache_hit": codes_while_off(trace)} if shows_codes else {})
