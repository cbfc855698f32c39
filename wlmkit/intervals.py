"""How much is in force over time, where each of many things lasts from a beginning to an end."""

import numpy as np


def running_at(begin: np.ndarray, end: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How many have begun and not ended at each time."""
    return np.sort(begin).searchsorted(times, "right") - np.sort(end).searchsorted(times, "right")


def staircase(begin: np.ndarray, end: np.ndarray, amount: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted times, and the sum of the amounts in force from each."""
    times = np.concatenate([begin, end])
    order = times.argsort(kind="stable")
    return times[order], np.concatenate([amount, -amount])[order].cumsum()
