"""The event loop. It can stop between any two events and go on later."""

from typing import Any

from . import lifecycle, sharing
from .admission import next_to_start
from .agenda import ARRIVE, END, KIND_SHIFT, LAST_ENDING, REQUEST_MASK, prune, schedule
from .arrays import FOLLOW, NEVER, NONE, Simulation
from .codes import COMPLETED, DUE, QUEUED, RUNNING
from .compile import at, step
from .following import next_recorded, observe
from .heap import pop, precedes

# One event schedules at most this many others, besides a kill for each running request.
TIMER_HEADROOM = 8
TIMER, LANE, TRACE = range(3)


@step
def _next_event(state: Any, sim: Simulation) -> tuple[int, int, int]:
    """The time, kind-and-request, and source of the earliest event."""
    pace, requests = sim.sharing.pace[0], sim.requests
    if pace.changed:
        sharing.find_next_end(
            state, sim.sharing, state.dirty == 0
        )  # otherwise more may start at this instant
    time, event, source = NEVER, 0, TIMER
    if state.timers:
        time, event = sim.timers[0].key, sim.timers[0].item
    if pace.due < NEVER:
        ending = END << KIND_SHIFT | sim.sharing.tags[at(pace.due_lane)][0].item
        if precedes(pace.due, ending, time, event):
            time, event, source = pace.due, ending, LANE
    while state.cursor < len(requests.gap) and requests.gap[state.cursor] >= 0.0:
        state.cursor += 1  # it moves with its leader
    if state.cursor < len(requests.work):
        submit, arrival = sim.results.submit[at(state.cursor)], ARRIVE << KIND_SHIFT | state.cursor
        if precedes(submit, arrival, time, event):
            time, event, source = submit, arrival, TRACE
    return time, event, source


@step
def _admit(state: Any, sim: Simulation) -> int:
    """The next request to leave the queue of a gate where something has changed, or NONE."""
    admission = sim.admission
    gate = admission.gates[at(admission.dirty[at(state.dirty - 1)])]
    if state.mode == FOLLOW:
        observe(state, admission, sim.results.ready, gate)
        request = next_recorded(state, admission, sim.requests.recorded_start, gate)
    else:
        request = next_to_start(admission, gate)
    if request == NONE or gate.queued == 1:
        gate.dirty = False
        state.dirty -= 1
    return request


@step
def _submit_from_trace(state: Any, sim: Simulation, request: int) -> bool:
    """True if it arrives at once, and is held up neither by its session nor by a delay."""
    state.cursor += 1
    leader = sim.requests.leader[request] if len(sim.requests.leader) else NONE
    if leader != NONE and sim.results.status[leader] < COMPLETED:
        return False
    arrival = lifecycle.submit(state, sim.timers, sim.requests, sim.results, request)
    if arrival > state.now:
        schedule(state, sim.timers, arrival, ARRIVE, request)
    return arrival == state.now


@step
def run_events(sim: Simulation, until: int, budget: int) -> bool:
    """Handle the events before `until`. False if it stopped early: out of budget, or a heap must grow."""
    state, results = sim.state[0], sim.results
    for _ in range(budget):
        if state.timers > state.prune_at:
            prune(state, sim.timers, results.status)
        if state.crowded or state.timers + state.running + TIMER_HEADROOM > len(sim.timers):
            return False
        time, event, source = _next_event(state, sim)
        kind, request = event >> KIND_SHIFT, event & REQUEST_MASK
        if state.dirty and not (time == state.now and kind <= LAST_ENDING):
            request, status = _admit(state, sim), RUNNING
            if request == NONE:
                continue
            request &= REQUEST_MASK  # shows the compiler that it is not negative
        else:
            state.now = min(time, until)
            if time >= until:
                return True
            if source == TIMER:
                state.timers = pop(sim.timers, state.timers)
            elif source == TRACE and not _submit_from_trace(state, sim, request):
                continue
            if kind == ARRIVE:
                status = lifecycle.arrive(state, sim, request) if results.status[request] == DUE else NONE
            else:
                route = sim.routes[at(results.route[request])]
                status = lifecycle.status_after(kind, route, sim.requests, results.status[request], request)
            if status == NONE:
                continue
        route, before = sim.routes[at(results.route[request])], results.status[request]
        results.status[request] = status
        if route.line != NONE:
            lifecycle.change_place(state, route, results, sim.admission, request, before)
        if status == RUNNING:
            lifecycle.begin(state, sim, route, request, before == QUEUED)
        else:
            lifecycle.finish(state, sim, route, request, before == RUNNING)
    return False
