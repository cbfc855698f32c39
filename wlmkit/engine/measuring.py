"""The work that requests got through, given when they ran."""

from typing import Any

import numpy as np

from .arrays import NONE, Sharing
from .compile import at, span, step
from .sharing import enter, find_next_end, withdraw


@step
def _move_on(state: Any, sharing: Sharing, time: int) -> None:
    if sharing.pace[0].changed:
        find_next_end(state, sharing, True)
    state.now = time


@step
def measure(
    state: Any, sharing: Sharing, routes: np.ndarray, route: np.ndarray, events: np.ndarray, until: int
) -> None:
    """Pass through starts and ends, in order of time, and on to `until`."""
    for index in span(0, len(events)):
        event = events[index]
        request = at(event.request)
        if sharing.kind[request] == NONE:
            continue
        if event.time > state.now:
            _move_on(state, sharing, event.time)
        if event.starts:
            enter(state, sharing, routes[at(route[request])], request)
        else:
            withdraw(state, sharing, routes[at(route[request])], request)
    _move_on(state, sharing, until)
