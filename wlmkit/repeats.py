"""Codes for a long column of ids that seldom repeat.

The hash tables of Arrow and pandas outgrow the processor's cache on these, and then slow down.
"""

import numpy as np
import pyarrow as pa

from .engine.compile import as_input, kernel
from .strings import bounds_and_bytes

_ROW_BITS, _ROW_MASK = np.uint64(32), np.uint64((1 << 32) - 1)
_FNV_BASIS, _FNV_PRIME = np.uint64(0x811C9DC5), np.uint64(0x01000193)


def coded_counters(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """As `coded_ids`, for integers. None unless they lie close together."""
    lowest, highest = int(ids.min()), int(ids.max())
    if highest - lowest > 2 * len(ids):
        return None
    codes, is_new = _look_up(as_input(ids, np.int64), lowest, np.full(highest - lowest + 1, -1, np.int32))
    return codes, ids[is_new]


@kernel
def _look_up(ids: np.ndarray, lowest: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, is_new, count = np.empty(len(ids), np.int32), np.empty(len(ids), np.bool_), 0
    for row in range(len(ids)):
        place = ids[row] - lowest
        is_new[row] = table[place] < 0
        codes[row] = table[place] = count if is_new[row] else table[place]
        count += is_new[row]
    return codes, is_new


def coded_ids(ids: pa.LargeStringArray) -> tuple[np.ndarray, pa.Array]:
    """Codes into the distinct ids, which are in order of appearance. None may be null."""
    bounds, text = bounds_and_bytes(ids)
    bounds, text = as_input(bounds.view(np.uint64), np.uint64), as_input(text, np.uint8)
    keys = _hashes_over_rows(bounds, text)
    keys.sort()
    codes, is_new = _codes(bounds, text, keys)
    return codes, ids.filter(pa.array(is_new))


@kernel
def _hashes_over_rows(bounds: np.ndarray, text: np.ndarray) -> np.ndarray:
    keys = np.empty(len(bounds) - 1, np.uint64)
    for row in range(len(keys)):
        value = _FNV_BASIS
        for place in range(bounds[row], bounds[row + 1]):
            value = (value ^ text[place]) * _FNV_PRIME
        keys[row] = value << _ROW_BITS | np.uint64(row)
    return keys


@kernel
def _codes(bounds: np.ndarray, text: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    earlier = np.full(len(keys), -1, np.int32)  # the last row before it with the same hash
    for place in range(1, len(keys)):
        if keys[place] >> _ROW_BITS == keys[place - 1] >> _ROW_BITS:
            earlier[keys[place] & _ROW_MASK] = keys[place - 1] & _ROW_MASK
    codes, is_new, count = np.empty_like(earlier), np.empty(len(keys), np.bool_), 0
    for row in range(len(keys)):
        twin = earlier[row]
        while twin >= 0 and not _same(text, bounds[row], bounds[row + 1], bounds[twin], bounds[twin + 1]):
            twin = earlier[twin]
        codes[row], is_new[row] = count if twin < 0 else codes[twin], twin < 0
        count += twin < 0
    return codes, is_new


@kernel
def _same(text: np.ndarray, first: int, stop: int, other_first: int, other_stop: int) -> bool:
    if stop - first != other_stop - other_first:
        return False
    differences = 0
    for place in range(stop - first):
        differences |= text[first + place] ^ text[other_first + place]
    return differences == 0
