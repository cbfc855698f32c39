"""Who may start: caps, reservations, the shared pool, limits on the number running, and importance."""

from typing import Any

import numpy as np

from .arrays import NONE, Admission
from .codes import CLASS_LIMIT, DRAINING, FREE, GROUP_CAP, MORE_IMPORTANT, QUERY_LIMIT, QUEUED, SHARED_POOL
from .compile import at, span, step


@step
def obstacle(gate: Any, quota: Any, rank: int) -> int:
    """What keeps one more request of this quota from starting now, or FREE."""
    if quota.draining:
        return DRAINING
    if quota.held + quota.extra + quota.size > quota.cap:
        return GROUP_CAP
    from_pool = max(quota.reserved, quota.held + quota.size) - max(quota.reserved, quota.held)
    if (
        from_pool > 0 and gate.committed + from_pool > gate.capacity
    ) or gate.used + quota.size > gate.capacity:
        return SHARED_POOL
    if (gate.places if quota.running >= quota.guaranteed else gate.running) >= gate.running_limit:
        return QUERY_LIMIT
    if quota.in_class and gate.in_class >= gate.class_limit:
        return CLASS_LIMIT
    if from_pool > 0 and rank < gate.barrier:
        return MORE_IMPORTANT
    return FREE


@step
def hold_back(gate: Any, reason: int, rank: int) -> None:
    """A request that waits for the shared pool closes it to less important ones."""
    if reason == SHARED_POOL:
        gate.barrier = max(gate.barrier, rank)


@step
def next_to_start(admission: Admission, gate: Any) -> int:
    """The most important waiting request that fits, and the earliest among equals."""
    gate.barrier = NONE
    best, best_rank = NONE, NONE
    for index in span(gate.first_line, gate.stop_line):
        line = admission.lines[index]
        if line.waiting == 0:
            continue
        if line.rank < best_rank:
            break
        # A line's requests are all one size, so if its head does not fit, none does.
        reason = obstacle(gate, admission.quotas[at(line.quota)], line.rank)
        hold_back(gate, reason, line.rank)
        if reason == FREE and (best == NONE or admission.ticket[line.head] < admission.ticket[best]):
            best, best_rank = line.head, line.rank
    return best


@step
def _occupy(gate: Any, quota: Any, count: int, size: int, extra: int) -> None:
    gate.committed += max(quota.reserved, quota.held + size) - max(quota.reserved, quota.held) + extra
    gate.places += max(quota.guaranteed, quota.running + count) - max(quota.guaranteed, quota.running)
    gate.used += size + extra
    gate.running += count
    gate.in_class += count * quota.in_class
    quota.held += size
    quota.extra += extra
    quota.running += count


@step
def take(admission: Admission, gate: Any, quota: Any, rank: int, request: int) -> None:
    """Grant the minimum, and as much more as leaves the group's guaranteed concurrency whole."""
    _occupy(gate, quota, 1, quota.size, 0)
    extra = 0
    if quota.max_size > quota.size and rank >= gate.barrier:
        under_cap = quota.cap - max(quota.reserved, quota.held) - quota.extra
        extra = max(0, min(quota.max_size - quota.size, under_cap, gate.capacity - gate.committed))
        _occupy(gate, quota, 0, 0, extra)
    admission.grant[request] = quota.size + extra
    if len(admission.extra):
        admission.extra[request] = extra


@step
def release(admission: Admission, gate: Any, quota: Any, request: int) -> None:
    extra = admission.extra[request] if len(admission.extra) else 0
    _occupy(gate, quota, -1, extra - admission.grant[request], -extra)
    if quota.running == 0:
        quota.draining = False


@step
def enqueue(state: Any, admission: Admission, gate: Any, line: Any, request: int) -> None:
    admission.ticket[request] = state.tickets
    state.tickets += 1
    admission.behind[request] = NONE
    if line.waiting == 0:
        line.head = request
    else:
        admission.behind[line.tail] = request
    line.tail = request
    line.waiting += 1
    gate.queued += 1


@step
def dequeue(admission: Admission, status: np.ndarray, gate: Any, line: Any) -> None:
    """Account for a request that is no longer QUEUED. It is unlinked when it reaches the head."""
    line.waiting -= 1
    gate.queued -= 1
    if gate.queued == 0:
        gate.barrier = NONE
    while line.waiting > 0 and status[at(line.head)] != QUEUED:
        line.head = admission.behind[at(line.head)]


@step
def revisit(state: Any, admission: Admission, gate: Any, gate_index: int) -> None:
    if gate.queued > 0 and not gate.dirty:
        gate.dirty = True
        admission.dirty[state.dirty] = gate_index
        state.dirty += 1


@step
def _room(admission: Admission, route: Any) -> int:
    quota, gate = admission.quotas[route.quota], admission.gates[route.gate]
    return min(quota.cap // max(quota.size, 1), gate.running_limit) - quota.running


@step
def settle_route(state: Any, routes: np.ndarray, admission: Admission, index: int) -> int:
    """Decide what depends on the moment of arrival: the time of day, and which rival has more room."""
    day = 86_400 * state.ticks_per_second
    while routes[at(index)].later != NONE and state.now % day >= routes[index].until:
        index = routes[index].later
    rival = routes[at(index)].rival
    while rival != NONE:
        if _room(admission, routes[rival]) > _room(admission, routes[index]):
            index = rival
        rival = routes[rival].rival
    return index
