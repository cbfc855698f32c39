"""What happens to one request: it is submitted, arrives at a queue, begins and finishes."""

from typing import Any

import numpy as np

from . import caching, memory, sharing
from .admission import dequeue, enqueue, hold_back, obstacle, release, revisit, settle_route, take
from .agenda import ARRIVE, CANCEL, DEADLINE, END, GIVE_UP, KILL, START, TIMEOUT, after, schedule
from .arrays import FOLLOW, NEVER, NO_TIME, NONE, Admission, Requests, Results, Simulation
from .codes import (
    CACHED,
    CANCELLED,
    COMPLETED,
    DUE,
    FAILED,
    FREE,
    GROUP_CAP,
    KILLED,
    PAUSED,
    QUEUE_TIMEOUT,
    QUEUED,
    REJECTED,
    RUNNING,
    TIMED_OUT,
)
from .compile import at, step
from .following import note_arrival, note_leaving


@step
def submit(state: Any, timers: np.ndarray, requests: Requests, results: Results, request: int) -> int:
    """Its submit time is now final. Returns when it reaches a queue."""
    results.status[request] = DUE
    time = results.submit[request]
    if len(requests.cancel_after):
        patience = requests.cancel_after[request] * state.ticks_per_second
        schedule(state, timers, max(after(time, patience), time + 1), CANCEL, request)
    return after(time, requests.delay[request] * state.ticks_per_second) if len(requests.delay) else time


@step
def arrive(state: Any, sim: Simulation, request: int) -> int:
    """RUNNING if it may start now, an outcome if it is turned away, and NONE if it waits."""
    requests, results, admission = sim.requests, sim.results, sim.admission
    index = settle_route(state, sim.routes, admission, requests.route[request] + state.route_offset)
    results.route[request] = index
    route = sim.routes[at(index)]
    if state.closed:
        results.obstacle[request] = PAUSED
        return REJECTED
    if route.refused:
        return FAILED
    fate = requests.fate[request] if len(requests.fate) else COMPLETED
    if fate == CACHED or (
        fate == COMPLETED and len(sim.cache.statement) and caching.look_up(sim.cache, state.now, request)
    ):
        results.route[request] = route.as_hit
        return RUNNING
    if route.line == NONE:
        return RUNNING
    line, quota = admission.lines[at(route.line)], admission.quotas[at(route.quota)]
    gate = admission.gates[at(route.gate)]
    reason = obstacle(gate, quota, line.rank)
    if state.mode == FOLLOW:
        note_arrival(state, results.ready, line, reason, request)
        if requests.recorded_start[request] != NO_TIME:
            schedule(state, sim.timers, max(state.now, requests.recorded_start[request]), START, request)
    elif reason == FREE:
        return RUNNING
    else:
        results.obstacle[request] = quota.cap_obstacle if reason == GROUP_CAP else reason
        if gate.queued >= gate.queue_limit:
            return REJECTED
        if route.queue_timeout < route.deadline:
            schedule(state, sim.timers, state.now + route.queue_timeout, GIVE_UP, request)
        if route.deadline < NEVER:
            schedule(state, sim.timers, state.now + route.deadline, DEADLINE, request)
    hold_back(gate, reason, line.rank)
    results.status[request] = QUEUED
    enqueue(state, admission, gate, line, request)
    return NONE


@step
def status_after(kind: int, route: Any, requests: Requests, status: int, request: int) -> int:
    """What an event other than arrival makes of a request, or NONE if it comes too late to matter."""
    if status >= COMPLETED:
        return NONE
    if kind == END:
        if route.is_hit:
            return CACHED
        if len(requests.killed_at) and requests.killed_at[request] < 1.0:
            return KILLED
        return requests.fate[request] if len(requests.fate) else COMPLETED
    if kind == TIMEOUT:
        return route.timeout_outcome
    if kind == DEADLINE:
        return TIMED_OUT if status == RUNNING else QUEUE_TIMEOUT
    if kind == KILL:
        return KILLED
    if kind == CANCEL:
        return CANCELLED
    if status != QUEUED:
        return NONE
    return RUNNING if kind == START else QUEUE_TIMEOUT


@step
def change_place(
    state: Any, route: Any, results: Results, admission: Admission, request: int, before: int
) -> None:
    """Take or give up places in the queue and the pool, to match its new status."""
    line, quota = admission.lines[at(route.line)], admission.quotas[at(route.quota)]
    gate = admission.gates[at(route.gate)]
    starts = results.status[request] == RUNNING
    if state.mode == FOLLOW and before == QUEUED:
        note_leaving(state, admission, results.ready, line, request)
        if starts:
            # Only a hard limit counts as overrun, so it ranks with whoever closed the pool.
            results.obstacle[request] = obstacle(gate, quota, max(line.rank, gate.barrier))
    if starts:
        take(admission, gate, quota, line.rank, request)
    elif before == RUNNING:
        release(admission, gate, quota, request)
    if before == QUEUED:
        dequeue(admission, results.status, gate, line)
    if before != DUE:
        revisit(state, admission, gate, route.gate)


@step
def _work(state: Any, sim: Simulation, route: Any, request: int) -> float:
    """The ticks that it needs at full speed."""
    seconds = sim.requests.work[request] * state.stretch
    if len(sim.cache.statement):
        if route.is_hit:
            seconds = min(seconds, sim.cache.rules[0].hit_seconds)
        elif sim.cache.hit[request] == 0:
            seconds *= sim.cache.rules[0].fill_slowdown
    if route.account != NONE and sim.memory.spilled[request]:
        seconds *= route.spill_slowdown
    if len(sim.requests.killed_at) and sim.requests.killed_at[request] < 1.0 and not route.is_hit:
        seconds *= sim.requests.killed_at[request]
    return seconds * state.ticks_per_second


@step
def begin(state: Any, sim: Simulation, route: Any, request: int, waited: bool) -> None:
    sim.results.start[request] = state.now
    state.running += 1
    kind, ends = END, NEVER
    if route.account != NONE and not memory.charge(
        state, sim.timers, sim.routes, sim.results, sim.memory, request
    ):
        kind, ends = KILL, state.now
    work = _work(state, sim, route, request)
    slowed = route.share != NONE and sim.sharing.kind[request] != NONE
    if slowed:
        sharing.join(state, sim.sharing, route, request, work if kind == END else np.inf)
    if kind == END and not slowed:
        ends = after(state.now, work)
    # Only the first of these can happen. One that waited has its deadline already.
    if route.timeout < ends - state.now and route.timeout < NEVER:
        kind, ends = TIMEOUT, state.now + route.timeout
    if route.deadline < ends - state.now and route.deadline < NEVER and not waited:
        kind, ends = DEADLINE, state.now + route.deadline
    schedule(state, sim.timers, ends, kind, request)


@step
def finish(state: Any, sim: Simulation, route: Any, request: int, ran: bool) -> None:
    requests, results = sim.requests, sim.results
    results.end[request] = state.now
    if ran:
        state.running -= 1
        if route.share != NONE and sim.sharing.kind[request] != NONE:
            sharing.leave(state, sim.sharing, results.status, route, request)
        if route.account != NONE:
            memory.free(sim.memory, route.account, request)
        if len(sim.cache.statement) and results.status[request] == COMPLETED:
            caching.note_completion(sim.cache, results.start[request], state.now, request)
    follower = requests.follower[request] if len(requests.follower) else NONE
    if follower == NONE:
        return
    if requests.gap[follower] >= 0.0:
        results.submit[follower] = after(state.now, requests.gap[follower] * state.ticks_per_second)
    elif follower < state.cursor:
        results.submit[follower] = max(state.now, results.submit[follower])
    else:
        return  # its clock time is still to come
    schedule(state, sim.timers, submit(state, sim.timers, requests, results, follower), ARRIVE, follower)
