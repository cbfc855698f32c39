"""How fast the running requests go. Those that slow by one factor share a lane, with one clock."""

from typing import Any

import numpy as np

from .agenda import after
from .arrays import Sharing
from .codes import RUNNING
from .compile import at, span, step
from .dividing import divide
from .heap import pop, push

TINY = 1e-200  # keeps a speed above 0, and makes it 1 where nothing is asked for


@step
def _throttle(lanes: np.ndarray, share: Any, stretch: float) -> None:
    """Slow the lanes that read to their share's limits."""
    read = remote = 0.0
    for index in span(share.first_lane, share.stop_lane):
        read += lanes[index].read / stretch
        remote += lanes[index].remote / stretch
    for index in span(share.first_lane, share.stop_lane):
        lane = lanes[index]
        lane.top_speed = 1.0
        if lane.uses_read and read > share.read_limit:
            lane.top_speed = share.read_limit / read
        if lane.uses_remote and remote > share.remote_read_limit:
            lane.top_speed = min(lane.top_speed, share.remote_read_limit / remote)


@step
def _set_demand(state: Any, sharing: Sharing, share: Any) -> None:
    if len(sharing.read) or len(sharing.remote):
        _throttle(sharing.lanes, share, state.stretch)
    demand = 0.0
    for index in span(share.first_lane, share.stop_lane):
        demand += sharing.lanes[index].cpu * sharing.lanes[index].top_speed
    share.demand = demand


@step
def _divide_machines(state: Any, sharing: Sharing) -> None:
    shares, pace = sharing.shares, sharing.pace[0]
    if pace.switched:
        pace.switched = False
        for index in span(0, len(shares)):
            _set_demand(state, sharing, shares[index])
    for index in span(0, len(sharing.machines)):
        machine = sharing.machines[index]
        machine.level = divide(shares, machine.first_share, machine.stop_share, machine.level)


@step
def _speed(lane: Any, share: Any, exponent: float) -> float:
    """A cap slows in proportion. Contention slows by the calibrated exponent."""
    if not lane.uses_cpu:
        return lane.top_speed
    given = share.given
    if exponent != 1.0 and given < share.ceiling:
        given = share.ceiling * (given / share.ceiling) ** exponent
    return lane.top_speed * (max(given, TINY) / max(share.demand, TINY))


@step
def _advance(lane: Any, now: int) -> None:
    lane.clock += lane.speed * (now - lane.as_of)
    lane.as_of = now


@step
def find_next_end(state: Any, sharing: Sharing, new_speeds: bool) -> None:
    if new_speeds:
        _divide_machines(state, sharing)
    pace, now, soonest, first = sharing.pace[0], state.now, np.inf, at(0)
    for index in span(0, len(sharing.lanes)):
        lane = sharing.lanes[index]
        _advance(lane, now)
        if new_speeds:
            lane.speed = _speed(lane, sharing.shares[at(lane.share)], pace.exponent)
        ticks = (lane.next_tag - lane.clock) / lane.speed
        first = max(first, index * at(ticks < soonest))  # a branch would be unpredictable
        soonest = min(ticks, soonest)
    pace.due, pace.due_lane, pace.changed = after(now, soonest), first, not new_speeds


@step
def _load(state: Any, sharing: Sharing, share: Any, lane: Any, request: int, sign: int) -> None:
    sharing.pace[0].changed = True
    share.running += sign
    lane.running += sign
    # An empty lane starts afresh, which keeps rounding errors to one busy spell.
    busy = np.float64(lane.running > 0)
    if lane.uses_cpu:
        lane.cpu = (lane.cpu + sign * sharing.cpu[request]) * busy
    if lane.uses_read:
        lane.read = (lane.read + sign * sharing.read[request]) * busy
    if lane.uses_remote:
        lane.remote = (lane.remote + sign * sharing.remote[request]) * busy
    lane.clock *= lane.running > max(sign, 0)
    _set_demand(state, sharing, share)


@step
def _first_tag(tags: np.ndarray, entries: int) -> float:
    return np.int64(tags[0].key).view(np.float64) if entries > 0 else np.inf


@step
def enter(state: Any, sharing: Sharing, route: Any, request: int) -> int:
    """Add its demand to its lane, whose position is returned."""
    share = sharing.shares[at(route.share)]
    index = at(share.first_lane + sharing.kind[request])
    _advance(sharing.lanes[index], state.now)
    _load(state, sharing, share, sharing.lanes[index], request, 1)
    sharing.progress[request] = sharing.lanes[index].clock
    return index


@step
def withdraw(state: Any, sharing: Sharing, route: Any, request: int) -> int:
    """The reverse of `enter`, which leaves the work done meanwhile in `progress`."""
    share = sharing.shares[at(route.share)]
    index = at(share.first_lane + sharing.kind[request])
    _advance(sharing.lanes[index], state.now)
    sharing.progress[request] = sharing.lanes[index].clock - sharing.progress[request]
    _load(state, sharing, share, sharing.lanes[index], request, -1)
    return index


@step
def join(state: Any, sharing: Sharing, route: Any, request: int, work: float) -> None:
    index = enter(state, sharing, route, request)
    lane, tags = sharing.lanes[index], sharing.tags[index]
    # Floats that are not negative sort as their bits do, so one kind of heap serves.
    tag: Any = np.float64(abs(lane.clock + work)).view(np.int64)
    lane.entries = push(tags, lane.entries, tag, request)
    lane.next_tag = _first_tag(tags, lane.entries)
    state.crowded |= lane.entries == len(tags)


@step
def leave(state: Any, sharing: Sharing, status: np.ndarray, route: Any, request: int) -> None:
    """If it was cut short, its tag stays in the heap until it comes to the top."""
    index = withdraw(state, sharing, route, request)
    lane, tags = sharing.lanes[index], sharing.tags[index]
    while lane.entries > 0 and status[at(tags[0].item)] != RUNNING:
        lane.entries = pop(tags, lane.entries)
    lane.next_tag = _first_tag(tags, lane.entries)
