"""Whether a change takes memory from requests, whose cost a trace cannot show."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..columns import compact
from ..replaying.simulation import Outcome
from ..systems.schedule import systems_of


class Lowered(NamedTuple):
    requests: int
    before_gb: float  # the least grant, where it falls most
    after_gb: float


def lowered_grants(before: Outcome, after: Outcome) -> Lowered | None:
    """Of the requests whose least or greatest possible grant falls, in GB."""
    old, new = _gb_by_route(before), _gb_by_route(after)
    if np.isnan(old).all() or np.isnan(new).all():
        return None
    moves = before.results.route * np.int64(len(new)) + after.results.route
    move, made = compact(moves, len(old) * len(new))
    old, new = old[made // len(new)], new[made % len(new)]
    falls = (new < old * (1 - 1e-3)).any(axis=1)
    if not falls.any():
        return None
    worst = np.lexsort((-old[:, 0], (new[:, 0] / old[:, 0]).round(6), ~falls))[0]
    return Lowered(int(falls.take(move).sum()), old[worst, 0], new[worst, 0])


def _gb_by_route(outcome: Outcome) -> np.ndarray:
    memory = [system.memory_gb or np.nan for system in systems_of(outcome.rules.system)]
    gb = outcome.grants_by_route() * np.repeat(memory, np.diff(outcome.tables.first_route))[:, None] / 100
    return np.tile(gb, (2, 1))  # for the routes of cache hits
