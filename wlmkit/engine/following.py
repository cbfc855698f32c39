"""Watching a recording for time that requests spent waiting although they could have started."""

from typing import Any

import numpy as np

from .admission import hold_back, obstacle
from .arrays import NEVER, NONE, Admission
from .codes import FREE
from .compile import step


@step
def observe(state: Any, admission: Admission, ready: np.ndarray, gate: Any) -> None:
    """Note which lines have opened or closed. Whoever let an opening go by was not yet ready."""
    gate.barrier = NONE
    for index in range(gate.first_line, gate.stop_line):
        line = admission.lines[index]
        if line.waiting == 0:
            continue
        reason = obstacle(gate, admission.quotas[line.quota], line.rank)
        hold_back(gate, reason, line.rank)
        if reason == FREE:
            line.free_since = min(line.free_since, state.now)
        elif line.free_since != NEVER:
            # One tick more puts them behind whoever took the opening.
            if state.now - line.free_since > state.tolerance:
                line.idle_until = state.now + 1
            while line.first_fresh != NONE:
                ready[line.first_fresh] = state.now + 1
                line.first_fresh = admission.behind[line.first_fresh]
            line.free_since = NEVER


@step
def next_recorded(state: Any, admission: Admission, recorded_start: np.ndarray, gate: Any) -> int:
    """Those that started at one instant go in the queue's order, because the first gets the spare memory."""
    best, best_rank = NONE, NONE
    for index in range(gate.first_line, gate.stop_line):
        line = admission.lines[index]
        due = line.waiting > 0 and line.rank >= best_rank and recorded_start[line.head] == state.now
        if due and (best == NONE or admission.ticket[line.head] < admission.ticket[best]):
            best, best_rank = line.head, line.rank
    return best


@step
def note_arrival(state: Any, ready: np.ndarray, line: Any, reason: int, request: int) -> None:
    """Call before it joins the line. "Fresh" requests are those that arrived during the present opening."""
    if line.waiting == 0:
        line.free_since, line.first_fresh = NEVER, NONE
    ready[request] = state.now
    if reason == FREE:
        line.free_since = min(line.free_since, state.now)
        if line.first_fresh == NONE:
            line.first_fresh = request


@step
def note_leaving(state: Any, admission: Admission, ready: np.ndarray, line: Any, request: int) -> None:
    fresh = line.first_fresh != NONE and admission.ticket[request] >= admission.ticket[line.first_fresh]
    # A short opening is only the system handing over from one request to the next.
    if line.free_since != NEVER and (fresh or state.now - line.free_since > state.tolerance):
        ready[request] = state.now
    else:
        ready[request] = max(ready[request], line.idle_until)
