"""One pass of the engine over a load: from phase to phase of a schedule, with heaps that grow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import agenda, arrays, codes
from ..engine.arrays import FOLLOW, NEVER, NO_TIME, SIMULATE
from ..engine.compile import as_input
from ..engine.entry import resume
from ..systems.plan import Route
from ..systems.schedule import Schedule, first_system
from ..systems.system import System
from ..text.progress import progress_bar
from .bundles import build
from .load import Load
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

    def grant_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest percent that each request's quota grants; NaN without one."""
        least = self.by_route(lambda r: r.quota.size * r.quota.percent_per_unit if r.quota else np.nan)
        most = self.by_route(lambda r: r.quota.max_size * r.quota.percent_per_unit if r.quota else np.nan)
        return least, np.maximum(least, most)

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
    """`stretches` multiply the work under each system. Without them, `load.work` is what each request
    really took, spilling and all."""
    tables = Tables(rules.parts, load.clock.ticks_per_second)
    sim = build(load, rules, tables, mode)
    sim.sharing.pace["exponent"] = exponent
    if stretches is None:
        np.minimum(sim.routes["spill_slowdown"], 1.0, out=sim.routes["spill_slowdown"])
    state, idle_phases = sim.state[0], 0
    with progress_bar("replaying", len(load), large=len(load) > 2_000_000) as bar:
        for system, closed, until in _phases(load, rules.system):
            if closed and not state["closed"] and mode != FOLLOW:
                sim = _cancel_everything(sim)
            state["closed"] = closed and mode != FOLLOW
            state["stretch"] = stretches[system] if stretches else 1.0
            sim = _switch(sim, load, rules, tables, system)
            while not resume(sim, until, EVENTS_PER_CALL):
                sim = _with_room(sim)
                bar.update(state["cursor"] - bar.n)
            if state["cursor"] == len(load) and not state["timers"] and not state["running"]:
                # What still waits gets a week of daily changes in which to be let in.
                idle_phases += 1
                if not tables.gates["queued"].any() or idle_phases > 14 * len(
                    getattr(rules.system, "changes", ())
                ):
                    break
    np.putmask(sim.results.status, sim.results.status < 0, codes.UNFINISHED)
    return Outcome(load, rules, tables, sim)


def _phases(load: Load, system: System) -> Iterator[tuple[int, bool, int]]:
    """Each stretch of time: which system's rules apply, whether it is out of service, and when it ends."""
    if not isinstance(system, Schedule) or not len(load):
        yield 0, False, NEVER
        return
    systems, clock = system.systems, load.clock
    changes = system.changes_from(clock.timestamp(load.submit[0]))
    _, current = next(changes)
    last, opens = current or first_system(system), NO_TIME
    while True:
        when, following = next(changes, (None, None))
        ends = NEVER if when is None else min(clock.tick(when), NEVER)
        if current is None or opens != NO_TIME:
            yield systems.index(last), True, ends if current is None else min(opens, ends)
        if current is not None and opens < ends:
            yield systems.index(last), False, ends
        if ends == NEVER:
            return
        downtime = None
        if following is not None and following != current:
            downtime = following.resume_time if current is None else following.downtime(current)
        if downtime is not None:
            opens = ends + round(downtime * clock.ticks_per_second)
        elif opens <= ends:
            opens = NO_TIME
        current, last = following, following or last


def _switch(
    sim: arrays.Simulation, load: Load, rules: Rules, tables: Tables, system: int
) -> arrays.Simulation:
    """Bring one system's rules into force."""
    state, plan, cache = sim.state[0], rules.plans[system], rules.caches[system]
    if len(sim.requests.route) and state["route_offset"] == tables.first_route[system]:
        return sim
    tables.switch_to(system)
    state["route_offset"] = tables.first_route[system]
    waiting = np.flatnonzero(tables.gates["queued"])
    tables.gates["dirty"] = tables.gates["queued"] > 0
    sim.admission.dirty[: len(waiting)], state["dirty"] = waiting, len(waiting)
    sim.sharing.pace[["switched", "changed"]] = len(sim.sharing.kind) > 0
    settings = sim.cache.rules[0]
    if (cache is not None) != settings["on"]:
        settings["on"], settings["emptied_at"] = cache is not None, state["now"]
    if cache:
        settings["idle_expiry"] = min(cache.idle_expiry * load.clock.ticks_per_second, NEVER)
        for name in ("capacity_bytes", "hit_seconds", "fill_slowdown"):
            settings[name] = getattr(cache, name)
    # With one system, the copy that the loop writes to can be read as well.
    route = sim.results.route if len(rules.plans) == 1 else load.sort(plan.routes.codes)
    killed_at = None if state["mode"] == FOLLOW else load.sort(plan.killed_at)
    return sim._replace(
        requests=sim.requests._replace(route=as_input(route, np.int32), killed_at=as_input(killed_at))
    )


def _cancel_everything(sim: arrays.Simulation) -> arrays.Simulation:
    state = sim.state[0]
    if not state["running"] and not sim.admission.gates["queued"].any():
        return sim
    active = np.flatnonzero((sim.results.status == codes.QUEUED) | (sim.results.status == codes.RUNNING))
    cancels = np.zeros(len(active), arrays.TIMER)
    cancels["key"], cancels["item"] = state["now"], agenda.CANCEL << agenda.KIND_SHIFT | active
    timers = np.concatenate([sim.timers[: state["timers"]], cancels])
    state["timers"] = len(timers)
    return sim._replace(timers=timers[np.lexsort((timers["item"], timers["key"]))])  # sorted is a heap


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
