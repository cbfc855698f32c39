"""A binary min-heap of (key, item) records, whose size the caller keeps. The item breaks ties."""

from typing import Any

import numpy as np

from .compile import step

# Unsigned positions spare numba its check for negative indices, in the loop's longest chain of loads.
ZERO, ONE = np.uint64(0), np.uint64(1)


@step
def precedes(key: int, item: int, other_key: int, other_item: int) -> bool:
    return key < other_key + (item < other_item)


@step
def push(heap: np.ndarray, size: Any, key: int, item: int) -> int:
    hole = np.uint64(size)
    while hole > ZERO:
        parent = (hole - ONE) >> ONE
        if not precedes(key, item, heap[parent].key, heap[parent].item):
            break
        heap[hole].key, heap[hole].item = heap[parent].key, heap[parent].item
        hole = parent
    heap[hole].key, heap[hole].item = key, item
    return size + 1


@step
def pop(heap: np.ndarray, size: int) -> int:
    """Drop the first record. The hole sinks to a leaf with no branch to mispredict, and the last fills it."""
    last, hole, child = np.uint64(size - 1), ZERO, ONE
    while child < last:
        left, right = heap[child], heap[child + ONE]
        child += np.uint64(precedes(right.key, right.item, left.key, left.item))
        heap[hole].key, heap[hole].item = heap[child].key, heap[child].item
        hole, child = child, child + child + ONE
    push(heap, hole, heap[last].key, heap[last].item)
    return size - 1
