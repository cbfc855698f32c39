"""Quick looks at a column's bytes, which spare most columns a slower pass. False is certain; True is not."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..strings import bounds_and_bytes

BLANKS, DIGITS = "\t ", "09"


def may_hold(values: pa.Array, character: str) -> bool:
    return any((text[bounds[0] : bounds[-1]] == ord(character)).any() for bounds, text in _chunks(values))


def may_start(values: pa.Array, span: str) -> bool:
    """With an ASCII character from the first of `span` to its last."""
    return any(_within(text.take(bounds[:-1], mode="clip"), span) for bounds, text in _chunks(values))


def may_end(values: pa.Array, span: str) -> bool:
    return any(_within(text.take(bounds[1:] - 1, mode="clip"), span) for bounds, text in _chunks(values))


def _within(codes: np.ndarray, span: str) -> bool:
    return bool(((codes >= ord(span[0])) & (codes <= ord(span[-1]))).any())


def _chunks(values: pa.Array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for chunk in values.chunks if isinstance(values, pa.ChunkedArray) else [values]:
        if len(chunk) and chunk.buffers()[2]:
            yield bounds_and_bytes(chunk)
