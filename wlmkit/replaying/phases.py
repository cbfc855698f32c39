"""A schedule as stretches of the engine's time."""

from __future__ import annotations

from collections.abc import Iterator

from ..engine.arrays import NEVER, NO_TIME
from ..systems.schedule import Schedule, first_system
from ..systems.system import System
from .load import Load


def phases(load: Load, system: System) -> Iterator[tuple[int, bool, int]]:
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
