"""The two loops behind every table: percentiles by cell, and time spent by cell."""

from __future__ import annotations

import numpy as np

from ..engine.compile import as_input, kernel, step


def percentiles(
    cell: np.ndarray, cells: int, values: np.ndarray, fractions: list[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean, and a row for each of the ascending `fractions`. NaN values are left out."""
    result = np.full((len(fractions) + 1, cells), np.nan)
    bounds, scratch = np.zeros(cells + 2, np.int64), np.empty(len(values))
    _percentiles(
        as_input(cell, np.int32), as_input(values), np.array(fractions, float), bounds, scratch, result
    )
    return result[-1], result[:-1]


def occupancy(
    group: np.ndarray, shape: tuple[int, int], begin: np.ndarray, end: np.ndarray, weight: np.ndarray | None
) -> np.ndarray:
    """The mean weight in force, by interval and group. Times are counted in intervals; NaN is left out."""
    partial, steps = np.zeros((2, shape[0] + 1, shape[1]))
    _occupancy(as_input(group, np.int32), as_input(begin), as_input(end), as_input(weight), partial, steps)
    return np.maximum((partial + steps.cumsum(axis=0))[:-1].round(9), 0.0)


@step
def _select(values: np.ndarray, low: int, high: int, rank: int) -> float:
    """Quickselect within [low, high). Its partition has no branch to mispredict."""
    state = rank
    while high - low > 1:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = values[low + state % (high - low)]
        split = low
        for at in range(low, high):
            value = values[at]
            values[at] = values[split]
            values[split] = value
            split += value < pivot
        if split == low:
            # The pivot is the least: set all its equals aside, for most waits are the same zero.
            for at in range(low, high):
                value = values[at]
                values[at] = values[split]
                values[split] = value
                split += value == pivot
            if rank < split:
                break
        if rank < split:
            high = split
        else:
            low = split
    return values[rank]


@kernel
def _percentiles(
    cell: np.ndarray,
    values: np.ndarray,
    fractions: np.ndarray,
    bounds: np.ndarray,
    scratch: np.ndarray,
    result: np.ndarray,
) -> None:
    for row in range(len(values)):
        bounds[cell[row] + 2] += values[row] == values[row]
    for at in range(2, len(bounds)):
        bounds[at] += bounds[at - 1]
    for row in range(len(values)):
        if values[row] == values[row]:
            scratch[bounds[cell[row] + 1]] = values[row]
            bounds[cell[row] + 1] += 1
    for at in range(result.shape[1]):
        first, stop = bounds[at], bounds[at + 1]
        if first == stop:
            continue
        total = 0.0
        for row in range(first, stop):
            total += scratch[row]
        result[len(fractions), at] = total / (stop - first)
        low = first
        for which in range(len(fractions)):
            position = fractions[which] * (stop - first - 1)
            rank = first + int(position)
            below = _select(scratch, low, stop, rank)
            above = scratch[stop - 1]
            for row in range(rank + 1, stop):
                above = scratch[row] if scratch[row] < above else above
            result[which, at] = below + (above - below) * (position - int(position))
            low = rank


@kernel
def _occupancy(
    group: np.ndarray,
    begin: np.ndarray,
    end: np.ndarray,
    weight: np.ndarray,
    partial: np.ndarray,
    steps: np.ndarray,
) -> None:
    intervals = float(len(partial) - 1)
    for row in range(len(begin)):
        amount = weight[row] if len(weight) else 1.0
        left = 0.0 if begin[row] < 0.0 else begin[row]
        right = intervals if end[row] > intervals else end[row]
        if right > left and amount > 0.0:
            first, last = int(left), int(right)
            if first == last:
                partial[first, group[row]] += amount * (right - left)
            else:
                partial[first, group[row]] += amount * (first + 1 - left)
                partial[last, group[row]] += amount * (right - last)
                steps[first + 1, group[row]] += amount
                steps[last, group[row]] -= amount
