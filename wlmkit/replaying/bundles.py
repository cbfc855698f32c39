"""Allocates the engine's arrays for one pass."""

from __future__ import annotations

import numpy as np

from ..engine import arrays, codes
from ..engine.arrays import FOLLOW, NEVER, NO_TIME, NONE, SIMULATE
from ..engine.compile import as_input
from ..systems.plan import CacheRules
from .load import Load
from .rules import Rules
from .tables import Tables

# An opening shorter than this is the system handing over, not a request waiting for no reason.
HANDOVER_SECONDS = 1.0


def build(load: Load, rules: Rules, tables: Tables, mode: int) -> arrays.Simulation:
    count = len(load)
    requests = arrays.Requests(
        route=as_input(None, np.int32),
        work=as_input(load.work),
        delay=as_input(load.delay),
        cancel_after=as_input(load.cancel_after),
        fate=as_input(load.fate, np.int8),
        killed_at=as_input(None),
        leader=as_input(load.leader, np.int32),
        follower=as_input(load.follower, np.int32),
        gap=as_input(load.gap),
        recorded_start=as_input(load.recorded_start, np.int64),
    )
    results = arrays.Results(
        submit=np.require(load.submit, requirements="W") if load.leader is None else load.submit.copy(),
        start=np.full(count, NO_TIME),
        end=np.full(count, NO_TIME),
        status=np.full(count, codes.EXPECTED, np.int8),
        obstacle=np.full(count, codes.FREE, np.int8),
        route=load.sort(rules.plans[0].routes.codes).astype(np.int32),
        ready=np.full(count if mode == FOLLOW else 0, NO_TIME),
    )
    elastic = any(quota.max_size > quota.size for parts in rules.parts for quota in parts.quotas.values())
    admission = arrays.Admission(
        gates=tables.gates,
        quotas=tables.quotas,
        lines=tables.lines,
        dirty=np.empty(len(tables.gates), np.int64),
        behind=np.empty(count, np.int32),
        ticket=np.empty(count, np.int32),
        grant=np.zeros(count, np.int32),
        extra=np.zeros(count if elastic else 0, np.int32),
    )
    sharing = sharing_of(load, rules, tables)
    memory = _memory(
        load.amounts("memory_bytes") if len(tables.accounts) and mode != FOLLOW else None, tables
    )
    timers = np.zeros(1024, arrays.TIMER)
    cache = _cache(load, next((cache for cache in rules.caches if cache), None))
    return arrays.Simulation(
        state_of(load, mode), timers, tables.routes, requests, results, admission, sharing, memory, cache
    )


def state_of(load: Load, mode: int = SIMULATE) -> np.ndarray:
    state = np.zeros(1, arrays.STATE)
    state["mode"], state["ticks_per_second"], state["stretch"] = mode, load.clock.ticks_per_second, 1.0
    state["tolerance"] = HANDOVER_SECONDS * load.clock.ticks_per_second
    state["now"] = load.submit[0] if len(load) else 0
    return state


def sharing_of(load: Load, rules: Rules, tables: Tables) -> arrays.Sharing:
    """A lane for each share and each mix of resources that some request uses."""
    shares = [share for parts in rules.parts for share in parts.shares.values()]
    uses = {
        "uses_cpu": load.cpu if shares else None,
        "uses_read": load.read_rate if any(share.read_limit < np.inf for share in shares) else None,
        "uses_remote": load.remote_read_rate if any(s.remote_read_limit < np.inf for s in shares) else None,
    }
    mix = np.zeros(len(load) if any(rate is not None for rate in uses.values()) else 0, np.int8)
    for bit, rate in enumerate(uses.values()):
        if rate is not None:
            mix |= (rate > 0).view(np.int8) << bit
    mixes = np.array([value for value in range(1, int(mix.max(initial=0)) + 1) if (mix == value).any()], int)
    kind_of = np.full(8, NONE, np.int8)
    kind_of[mixes] = range(len(mixes))
    kind = kind_of.take(mix) if len(mixes) else None
    if kind is None:
        tables.routes["share"] = NONE
    lanes = np.zeros(len(tables.shares) * len(mixes), arrays.LANE)
    tables.shares["first_lane"] = np.arange(len(tables.shares)) * len(mixes)
    tables.shares["stop_lane"] = tables.shares["first_lane"] + len(mixes)
    lanes["share"] = np.repeat(np.arange(len(tables.shares)), len(mixes))
    lanes["top_speed"], lanes["speed"], lanes["next_tag"] = 1.0, 1.0, np.inf
    for bit, name in enumerate(uses):
        lanes[name] = np.tile(mixes >> bit & 1, len(tables.shares))
    pace = np.zeros(1, arrays.PACE)
    pace["due"] = NEVER
    tags = np.zeros((lanes.size, 256), arrays.TIMER)
    progress = np.full(0 if kind is None else len(load), np.nan)
    rates = map(as_input, uses.values())
    return arrays.Sharing(
        pace, tables.machines, tables.shares, lanes, tags, as_input(kind, np.int8), *rates, progress
    )  # type: ignore


def _memory(wanted: np.ndarray | None, tables: Tables) -> arrays.Memory:
    count = 0 if wanted is None else len(wanted)
    if wanted is None:
        tables.routes["account"] = NONE
    return arrays.Memory(
        accounts=tables.accounts,
        holder_count=np.zeros(1, np.int64),
        holders=np.empty(count, np.int32),
        wanted=as_input(None if wanted is None else np.rint(wanted)),  # whole numbers add up exactly
        held=np.zeros(count),
        place=np.empty(count, np.int32),
        spilled=np.zeros(count, np.bool_),
    )


def _cache(load: Load, rules: CacheRules | None) -> arrays.Cache:
    statements = len(rules.writes) if rules else 0
    entries = np.zeros(statements + 1, arrays.ENTRY)
    entries["filled_from"] = NO_TIME
    entries["older"] = entries["newer"] = statements
    settings = np.zeros(1, arrays.CACHE)
    settings["emptied_at"] = NO_TIME
    return arrays.Cache(
        rules=settings,
        entries=entries,
        first_table=as_input(rules.first_table if rules else None, np.int32),
        tables=as_input(rules.tables if rules else None, np.int32),
        writes=as_input(rules.writes if rules else None, np.bool_),
        result_bytes=as_input(rules.result_bytes if rules else None),
        changed_at=np.full(int(rules.tables.max(initial=0)) + 1 if rules else 0, NO_TIME),
        statement=as_input(load.sort(rules.statement) if rules else None, np.int32),
        refusal=as_input(load.sort(rules.refusal) if rules else None),
        hit=np.full(len(load) if rules else 0, NONE, np.int8),
    )
