"""One pass of the engine over a load: from phase to phase of a schedule, with heaps that grow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import agenda, arrays, codes
from ..engine.arrays import FOLLOW, NEVER, SIMULATE
from ..engine.compile import as_input
from ..engine.entry import resume
from ..systems.plan import CacheRules, Plan, Route
from ..systems.schedule import Schedule
from ..text.progress import progress_bar
from .bundles import build
from .load import Load
from .phases import phases
from .rules import Rules
from .tables import Tables

# The loop returns this often, so that an interrupt is noticed and progress can be shown.
EVENTS_PER_CALL = 1_000_000


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a pass produced, in order of submission."""

    load: Load
    rules: Rules
    tables: Tables
    sim: arrays.Simulation

    @property
    def results(self) -> arrays.Results:
        return self.sim.results

    def by_route(self, attribute: Callable[[Route], Any], dtype: Any = np.float64) -> np.ndarray:
        values = np.array([attribute(route) for route in self.tables.routes_in_order], dtype)
        return values.take(self.results.route, mode="wrap")  # a cache hit's route is the twin of its own

    def grants_by_route(self) -> np.ndarray:
        """The least and greatest percent that each route's quota grants; NaN without one."""
        quotas = (route.quota for route in self.tables.routes_in_order)
        rows = [(q.size, max(q.size, q.max_size), q.percent_per_unit) if q else (np.nan,) * 3 for q in quotas]
        table = np.array(rows, float).reshape(-1, 3)
        return table[:, :2] * table[:, 2:]

    def by_system(self, values: list[Any]) -> np.ndarray:
        """For each request, the value of the system that it arrived under."""
        return np.repeat(values, np.diff(self.tables.first_route)).take(self.results.route, mode="wrap")


def simulate(
    load: Load,
    rules: Rules,
    mode: int = SIMULATE,
    exponent: float = 1.0,
    stretches: list[float] | None = None,
) -> Outcome:
    """`stretches` multiply the work under each system. Without them, `load.work` includes any spilling."""
    tables = Tables(rules.parts, load.clock.ticks_per_second)
    sim = build(load, rules, tables, mode)
    sim.sharing.pace["exponent"] = exponent
    if stretches is None:
        np.minimum(sim.routes["spill_slowdown"], 1.0, out=sim.routes["spill_slowdown"])
    requests = [_requests_under(plan, sim, load, only=len(rules.plans) == 1) for plan in rules.plans]
    state, in_force, oldest = sim.state[0], None, 0
    # What still waits after the last arrival gets a week of daily changes in which to be let in.
    patience = 14 * len(rules.system.changes) if isinstance(rules.system, Schedule) else 0
    with progress_bar("replaying", len(load), large=len(load) > 2_000_000) as bar:
        for system, closed, until in phases(load, rules.system):
            if closed and not state["closed"] and mode != FOLLOW:
                sim, oldest = _cancel_everything(sim, oldest)
            state["closed"] = closed and mode != FOLLOW
            if system != in_force:
                in_force, state["stretch"] = system, stretches[system] if stretches else 1.0
                sim = sim._replace(requests=requests[system])
                _switch(sim, tables, system, rules.caches[system])
            while not resume(sim, until, EVENTS_PER_CALL):
                sim = _with_room(sim)
                bar.update(state["cursor"] - bar.n)
            if state["cursor"] == len(load) and not state["timers"] and not state["running"]:
                patience -= 1
                if patience < 0 or not tables.gates["queued"].any():
                    break
    np.putmask(sim.results.status, sim.results.status < 0, codes.UNFINISHED)
    return Outcome(load, rules, tables, sim)


def _requests_under(plan: Plan, sim: arrays.Simulation, load: Load, only: bool) -> arrays.Requests:
    # With one system, the copy that the loop writes to can be read as well.
    route = sim.results.route if only else load.sort(plan.routes.codes)
    killed_at = None if sim.state[0]["mode"] == FOLLOW else load.sort(plan.killed_at)
    return sim.requests._replace(route=as_input(route, np.int32), killed_at=as_input(killed_at))


def _switch(sim: arrays.Simulation, tables: Tables, system: int, cache: CacheRules | None) -> None:
    """Bring one system's rules into force."""
    state = sim.state[0]
    tables.switch_to(system)
    state["route_offset"] = tables.first_route[system]
    waiting = np.flatnonzero(tables.gates["queued"])
    tables.gates["dirty"] = tables.gates["queued"] > 0
    sim.admission.dirty[: len(waiting)], state["dirty"] = waiting, len(waiting)
    sim.sharing.pace["switched"] = sim.sharing.pace["changed"] = len(sim.sharing.kind) > 0
    settings = sim.cache.rules[0]
    if (cache is not None) != settings["on"]:
        settings["on"], settings["emptied_at"] = cache is not None, state["now"]
    if cache:
        settings["idle_expiry"] = min(cache.idle_expiry * state["ticks_per_second"], NEVER)
        for name in ("capacity_bytes", "hit_seconds", "fill_slowdown"):
            settings[name] = getattr(cache, name)


def _cancel_everything(sim: arrays.Simulation, oldest: int) -> tuple[arrays.Simulation, int]:
    """Every request before `oldest` has ended. Its new value is returned, so that no pause scans them all."""
    state, status = sim.state[0], sim.results.status
    count, width = state["running"] + sim.admission.gates["queued"].sum(), 1024
    if not count:
        return sim, oldest
    while True:
        window = status[oldest : oldest + width]
        active = oldest + np.flatnonzero((window == codes.QUEUED) | (window == codes.RUNNING))
        if len(active) == count or oldest + width >= len(status):
            break
        width *= 2
    cancels = np.zeros(count, arrays.TIMER)
    cancels["key"], cancels["item"] = state["now"], agenda.CANCEL << agenda.KIND_SHIFT | active
    timers = np.concatenate([sim.timers[: state["timers"]], cancels])
    state["timers"] = len(timers)
    heap = timers[np.lexsort((timers["item"], timers["key"]))]  # sorted is a heap
    return sim._replace(timers=heap), oldest + int((window < 0).argmax())


def _with_room(sim: arrays.Simulation) -> arrays.Simulation:
    state = sim.state[0]
    needed = 2 * int(state["timers"] + state["running"] + 8)
    if needed > 1.5 * len(sim.timers):
        sim = sim._replace(
            timers=np.concatenate([sim.timers, np.zeros(needed - len(sim.timers), arrays.TIMER)])
        )
    if state["crowded"]:
        state["crowded"] = False
        sim = sim._replace(sharing=sim.sharing._replace(tags=np.hstack([sim.sharing.tags, sim.sharing.tags])))
    return sim
