"""Requests at new times and under new ids."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..columns import compact, encode
from .chains import Chains


@dataclass(frozen=True)
class Copies:
    original: np.ndarray  # rows of the trace
    delay: np.ndarray
    session: np.ndarray  # a code for each copy of a session's part in a burst
    gap: np.ndarray

    @classmethod
    def of(
        cls, chains: Chains, rows: np.ndarray, burst: np.ndarray, counts: np.ndarray, delays: np.ndarray
    ) -> Copies:
        """`delays` has one for the first copy of each burst, then one for the second of each, and so on."""
        parts, part = np.unique(burst * len(chains.session) + chains.session[rows], return_inverse=True)
        source = np.repeat(np.arange(len(rows)), counts)
        nth = np.arange(len(source)) - (counts.cumsum() - counts)[source]
        session = compact(nth * len(parts) + part[source], counts.max() * len(parts))[0]
        delay = delays.round(3)[nth * (burst.max() + 1) + burst[source]]
        return cls(rows[source], delay, session, chains.detached_gap(rows)[source])

    def merged_into(self, trace: pd.DataFrame) -> pd.DataFrame:
        """In order of submission."""
        later = delayed(trace["submit"].iloc[self.original], self.delay)
        submit = pd.concat([trace["submit"], pd.Series(later)], ignore_index=True).array
        sources = submit.argsort(kind="stable")
        columns = {"submit": submit.take(sources)}
        labels = _labels(trace.index, len(later)).take(sources)
        del submit, later
        added = np.flatnonzero(sources >= len(trace))
        copy = sources[added] - len(trace)
        sources[added] = self.original[copy]

        def taken(name: str) -> pd.Series:
            return pd.Series(trace[name].array.take(sources), labels, trace[name].dtype, copy=False)

        if "request_id" in trace:
            columns["request_id"] = renamed(taken("request_id"), added, copy)
        if "session_id" in trace:
            columns["session_id"] = renamed(taken("session_id"), added, self.session[copy])
            columns["gap"] = trace["gap"].to_numpy().take(sources)
            columns["gap"][added] = self.gap[copy]
        del added, copy  # the other columns can have their memory
        return pd.DataFrame(
            {name: columns[name] if name in columns else taken(name) for name in trace}, labels, copy=False
        )


def _labels(index: pd.Index, more: int) -> pd.Index:
    if index.dtype.kind != "i":
        return pd.RangeIndex(len(index) + more)
    return index.append(pd.RangeIndex(index.max() + 1, index.max() + 1 + more, name=index.name))


def delayed(submit: pd.Series, seconds: np.ndarray) -> Any:
    if submit.dtype.kind != "M":
        return submit.to_numpy(float) + seconds
    return submit.array + (seconds * 1e6).round().astype("timedelta64[us]")


def renamed(ids: pd.Series, rows: np.ndarray, fresh: np.ndarray) -> Any:
    """`ids` with unused values at `rows`, equal wherever the codes `fresh` are."""
    if isinstance(ids.dtype, np.dtype) and ids.dtype.kind == "i":
        numbers = ids.to_numpy(np.int64, copy=True)
        numbers[rows] = np.add(fresh, numbers.max() + 1, dtype=np.int64)
        return numbers
    codes, values = encode(ids)
    taken, prefix = pd.Index(values).astype(str), "new"
    while taken.str.startswith(prefix).any():
        prefix += "+"
    codes[rows] = len(taken) + fresh
    return pd.Categorical.from_codes(
        codes, taken.append(prefix + pd.RangeIndex(fresh.max(initial=-1) + 1).astype(str))
    )
