"""Ids that a client or a spreadsheet took for numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..strings import matches
from .glance import DIGITS, may_start
from .layout import GROUPED

ROUNDED = (
    "an id that was rounded, as a spreadsheet such as Excel does past 15 digits, so that different "
    "ids look alike. Use the original export, or import the column as text"
)
_KEPT_DIGITS = 15


def restored(ids: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The ids without a decimal of 0 or marks between thousands, and which of them have lost digits."""
    rounded = np.zeros(len(ids), bool)
    if not may_start(ids, DIGITS):
        return ids, rounded  # so none was taken for a number
    if not pc.all(pc.ascii_is_decimal(ids)).as_py():
        formatted = pc.match_substring_regex(ids, rf"^(?:\d+\.0|{GROUPED.format(',.')})$")
        if pc.any(formatted).as_py():
            ids = pc.if_else(formatted, pc.replace_substring_regex(ids, r"\.0$|\D", ""), ids)
        rounded = matches(ids, r"^\d(?:[.,]\d+)?[eE]\+\d\d$")
    # A few real ids settle it for a long column.
    if _padded(ids[:100]) is not None and (long := _padded(ids)) is not None:
        # Ids that are built by a shift can end in zeros of their own.
        rounded[long] = [int(text) % (1 << 16) != 0 for text in ids.filter(pa.array(long)).to_pylist()]
    return ids, rounded


def _padded(ids: pa.ChunkedArray) -> np.ndarray | None:
    """Which ids are long numbers, unless one of those has more than zeros past the digits that are kept."""
    long = matches(ids, rf"^\d{{{_KEPT_DIGITS + 3},}}$")
    return long if matches(ids.filter(pa.array(long)), rf"^\d{{{_KEPT_DIGITS}}}0+$").all() else None
