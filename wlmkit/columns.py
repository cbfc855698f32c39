"""A trace's columns as integer codes, so that rules run once per distinct value and not once per row."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from .errors import TraceError
from .strings import arrow_text

T = TypeVar("T")

_LONG = 100_000

# True and false, as clients and spreadsheets spell them.
FLAGS = dict.fromkeys(("1", "true", "t", "yes", "on", "wahr", "1.0"), True)
FLAGS |= dict.fromkeys(("0", "false", "f", "no", "off", "falsch", "0.0"), False)


@dataclass(frozen=True, eq=False)
class Factor:
    """Row `i` holds `values[codes[i]]`. A missing value is None. Some values may have no row."""

    codes: np.ndarray
    values: list[Any]

    @classmethod
    def constant(cls, value: Any, rows: int) -> Factor:
        return cls(np.broadcast_to(np.int32(0), rows), [value])

    @classmethod
    def of(cls, column: pd.Series | np.ndarray) -> Factor:
        codes, uniques = encode(column)
        values = uniques.tolist()
        if len(codes) and codes.min() < 0:
            return cls(np.where(codes < 0, np.int32(len(values)), codes), [*values, None])
        return cls(codes, values)

    def map(self, function: Callable[[Any], Hashable]) -> Factor:
        """Apply `function` to each distinct value, and merge those that come out equal."""
        seen: dict[Hashable, int] = {}
        merged = [seen.setdefault(function(value), len(seen)) for value in self.values]
        if len(seen) == 1:
            return Factor.constant(next(iter(seen)), len(self.codes))
        if len(seen) == len(merged):
            return Factor(self.codes, list(seen))
        return Factor(np.array(merged, np.int32).take(self.codes), list(seen))

    def array(self, dtype: Any) -> np.ndarray:
        if len(self.values) == 1:
            return np.full(len(self.codes), self.values[0], dtype)
        return np.array(self.values, dtype).take(self.codes)

    def categorical(self) -> pd.Categorical:
        names = sorted({value for value in self.values if value is not None}, key=str)
        place = {name: position for position, name in enumerate(names)}
        lookup = np.array([place.get(v, -1) for v in self.values], np.min_scalar_type(-len(names) - 2))
        codes = np.full(len(self.codes), lookup[0]) if len(set(lookup)) == 1 else lookup.take(self.codes)
        return pd.Categorical.from_codes(codes, pd.Index(names), validate=False)


def encode(column: pd.Series | np.ndarray) -> tuple[np.ndarray, Any]:
    """Codes (-1 where missing) and the distinct values, which stay in the column's own storage."""
    if isinstance(column, pd.Series) and isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes.astype(np.int32), column.dtype.categories
    if isinstance(column.dtype, np.dtype) and column.dtype == np.int64 and len(column) > _LONG:
        from .repeats import coded_counters  # which loads numba

        if found := coded_counters(np.asarray(column)):
            return found
    codes, uniques = pd.factorize(column)
    return codes.astype(np.int32), uniques


def compact(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """Codes for keys from 0 to under `bound`, and the distinct keys in order."""
    if bound > 2 * len(keys) + 1000:
        codes, distinct = pd.factorize(keys, sort=True)
        return codes.astype(np.int32), distinct
    used = np.bincount(keys, minlength=bound) > 0
    return (np.cumsum(used, dtype=np.int32) - 1).take(keys), np.flatnonzero(used)


def combine(*factors: Factor) -> Factor:
    """The distinct combinations of several factors, as tuples."""
    rows = len(factors[0].codes)
    joined = Factor.constant((), rows)
    for factor in factors:
        width = len(factor.values)
        if width == 1:
            joined = Factor(joined.codes, [(*head, factor.values[0]) for head in joined.values])
        elif len(joined.values) == 1:
            joined = Factor(factor.codes, [(*joined.values[0], value) for value in factor.values])
        else:
            codes, pairs = compact(joined.codes * np.int64(width) + factor.codes, len(joined.values) * width)
            tuples = [(*joined.values[pair // width], factor.values[pair % width]) for pair in pairs.tolist()]
            joined = Factor(codes, tuples)
    return joined


class Columns:
    """A trace that remembers what has been worked out from it, for the next what-if."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.origin: Columns | None = None  # the recording that a changed workload was made from
        self._memo: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, trace: Trace) -> Columns:
        return trace if isinstance(trace, Columns) else cls(trace)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return name in self.frame.columns

    @property
    def is_recording(self) -> bool:
        return "start" in self and "end" in self

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def factor(self, name: str) -> Factor:
        """The column's distinct values; all None if the trace lacks it."""
        if name not in self or not len(self):
            return Factor.constant(None, len(self))
        return self.memo(("factor", name), lambda: Factor.of(self.frame[name]))

    def codes(self, name: str) -> np.ndarray:
        """Equal values have equal codes; -1 where missing. For a column with too many values to list."""
        return self._encoded(name)[0] if name in self else np.full(len(self), -1, np.int32)

    def _encoded(self, name: str) -> tuple[np.ndarray, Any]:
        return self.memo(("encoded", name), lambda: encode(self.frame[name]))

    @property
    def statements(self) -> pa.Array:
        """The distinct texts that `codes("sql")` stand for."""
        texts = self._encoded("sql")[1] if "sql" in self else []
        return self.memo("statements", lambda: arrow_text(pd.array(texts, "string[pyarrow]")))

    def numbers(self, name: str) -> np.ndarray | None:
        """The column as floats, NaN where missing; None if the trace lacks it."""
        return self.memo(("numbers", name), lambda: self._numbers(name)) if name in self else None

    def _numbers(self, name: str) -> np.ndarray:
        column = self.frame[name]
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        if column.dtype == np.float64:
            values = column.to_numpy()
        else:
            parsed = pd.to_numeric(column.astype(object) if column.dtype == "category" else column, "coerce")
            self.refuse(name, (parsed.isna() & column.notna()).to_numpy(), "must be a number")
            values = parsed.to_numpy(np.float64, na_value=np.nan)
        if len(values) and (np.fmin.reduce(values) < 0 or np.fmax.reduce(values) == np.inf):
            self.refuse(name, (values < 0) | (values == np.inf), "must be finite and not negative")
        return values

    def flags(self, name: str, missing: bool) -> Factor:
        found = self.factor(name).map(
            lambda value: missing if value is None else FLAGS.get(str(value).lower())
        )
        if None in found.values:
            self.refuse(name, found.map(lambda flag: flag is None).array(bool), "must be true or false")
        return found

    def refuse(self, name: str, bad: np.ndarray, rule: str) -> None:
        """Raise for the first row that `bad` marks, if there is one."""
        if bad.any():
            row = int(bad.argmax())
            others = f" ({int(bad.sum())} rows in all)" if bad.sum() > 1 else ""
            raise TraceError(
                f"row {self.frame.index[row]}: {name} is {self.frame[name].iloc[row]}, but {rule}{others}"
            )


Trace: TypeAlias = pd.DataFrame | Columns
