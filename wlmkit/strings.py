"""Columns of text in Arrow, which works through them without a Python step for each."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MOST_SORTED = 50_000  # distinct values, past which they are not worth sorting
_SAMPLE = 50_000


def arrow_text(values: Any) -> pa.Array:
    """Text that may be held in chunks, as one array."""
    text = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def bounds_and_bytes(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Without copying: value `i` is the UTF-8 from `bounds[i]` to `bounds[i + 1]`."""
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int64 if values.type == pa.large_string() else np.int32)
    return bounds[values.offset : values.offset + len(values) + 1], np.frombuffer(data, np.uint8)


def join(*parts: Any, between: str = "") -> pa.Array:
    """Strings and columns, side by side."""
    return pc.binary_join_element_wise(*map(as_text, (*parts, between)))


def as_text(values: Any) -> Any:
    if values is None or isinstance(values, str):
        return pa.scalar(values, pa.large_string())
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    return arrow_text(values.cast(pa.large_string()))


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """The pattern is RE2, which takes linear time on any text."""
    return np.array(pc.match_substring_regex(values, pattern).fill_null(False), bool)


def places(keys: Any, among: Any) -> np.ndarray:
    """Where each key first comes among the others; -1 if nowhere."""
    return pc.index_in(arrow_text(keys), arrow_text(among), skip_nulls=True).fill_null(-1).to_numpy()


def seldom_repeat(values: pa.ChunkedArray) -> bool:
    """Whether the column is long, and much of its opening is distinct."""
    return len(values) > 4 * _SAMPLE and len(pc.unique(values[:_SAMPLE])) > 0.4 * _SAMPLE


def coded(values: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Codes (-1 where missing) into the distinct values, which are in order of appearance."""
    if values.null_count == len(values):
        return np.full(len(values), -1, np.int32), pa.array([], pa.large_string())
    if seldom_repeat(values):
        return _coded_ids(values)
    chunks = values.dictionary_encode().chunks
    codes = pa.concat_arrays([chunk.indices for chunk in chunks])
    return (codes.fill_null(-1) if codes.null_count else codes).to_numpy(), chunks[-1].dictionary


def _coded_ids(values: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    from .repeats import coded_ids  # which loads numba

    codes, distinct = coded_ids(values.drop_null().combine_chunks())
    if not values.null_count:
        return codes, distinct
    spread = np.full(len(values), -1, np.int32)
    spread[np.array(values.is_valid())] = codes
    return spread, distinct


def categorical(codes: np.ndarray, values: pa.Array, distinct: bool = False) -> pd.Categorical:
    """Row `i` holds `values[codes[i]]`, or nothing at -1. Unless `distinct`, they may repeat or be null."""
    if not distinct:
        merged = values.dictionary_encode()
        codes, values = _recoded(codes, merged.indices.fill_null(-1).to_numpy()), merged.dictionary
    if len(values) <= MOST_SORTED:
        order = pc.sort_indices(values).to_numpy()
        codes, values = _recoded(codes, np.argsort(order)), values.take(order)
    # The public constructor would hash them all again, as Python objects, to see that they are distinct.
    kind = pd.CategoricalDtype._from_fastpath(pd.Index(values.to_pandas()), False)
    return pd.Categorical.from_codes(codes, dtype=kind, validate=False)


def _recoded(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.append(new, -1).astype(np.min_scalar_type(-len(new) - 2)).take(codes)
