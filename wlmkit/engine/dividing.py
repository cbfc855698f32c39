"""The division of one machine among its shares: by weight, within floors and caps."""

import numpy as np

from .arrays import NONE
from .compile import span, step

ROUNDING = 1e-13  # of the machine: floors that add up to all of it seldom do so exactly


@step
def _weigh_nice(shares: np.ndarray, first: int, stop: int) -> None:
    running = 0
    for index in span(first, stop):
        running += shares[index].running
    for index in span(first, stop):
        share = shares[index]
        if share.twin != NONE:
            share.pull *= share.running / max(share.running + shares[share.twin].running, 1)
        if share.nice:
            share.pull /= running


@step
def _highest_level(shares: np.ndarray, first: int, stop: int) -> float:
    """The level at which every share has all that it can use."""
    level = 0.0
    for index in span(first, stop):
        if shares[index].pull > 0.0:
            level = max(level, shares[index].ceiling / shares[index].pull)
    return level


@step
def divide(shares: np.ndarray, first: int, stop: int, level: float) -> float:
    """Set `given` for one machine's shares, from their `demand` and `running`.

    Under contention each gets `level` times its weight, within its floor and ceiling, at the level that uses
    up the machine. That level is returned, and is the best place to start from next time.
    """
    wanted, any_nice = 0.0, 0
    for index in span(first, stop):
        share = shares[index]
        share.given = share.ceiling = min(share.cap if share.cap < 1.0 else np.inf, share.demand)
        share.pull = share.weight
        wanted += share.ceiling
        any_nice |= share.nice
    if wanted <= 1.0:
        return level
    if any_nice:
        _weigh_nice(shares, first, stop)
    # The total is linear in the level until a share meets a bound, so Newton's method ends exactly. Where it
    # would leave the bracket, the bracket is halved instead.
    low, high = -1.0, np.inf
    while True:
        left, pull = 1.0, 0.0
        for index in span(first, stop):
            share = shares[index]
            fair = level * share.pull
            share.given = min(max(fair, share.floor), share.ceiling)
            unbounded = np.float64(share.given == fair)  # a branch would be unpredictable
            left -= share.given * (1.0 - unbounded)
            pull += share.pull * unbounded
        spare = left - level * pull
        if abs(spare) < ROUNDING:
            return level
        low, high = (level, high) if spare > 0.0 else (low, level)
        aim = max(left / pull, 0.0)
        if not low < aim < high or pull == 0.0:
            aim = (max(low, 0.0) + min(high, 2 * _highest_level(shares, first, stop))) / 2
        if not low < aim < high:
            return level
        level = aim
