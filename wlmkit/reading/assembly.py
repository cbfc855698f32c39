"""The steps that turn any vendor's tables into one trace."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..engine.codes import OUTCOMES
from ..errors import TraceError
from ..strings import arrow_text, categorical
from ..text.wording import counted, words
from .layout import Layout
from .table import Table
from .threads import gather
from .times import seconds

IDENTITY = words("request_id session_id user label context sql group importance classifier")
MOMENTS = ("submit", "start", "end")
SPANS = ("duration", "wait", "latency")
_ORDER = (*IDENTITY[:3], *MOMENTS, *SPANS, "outcome", *IDENTITY[6:], "grant", *IDENTITY[3:5])


def having(tables: Iterable[Table], *layouts: Layout) -> list[Table]:
    return [table for table in tables if table.layout in layouts]


def requests_among(tables: Sequence[Table], *layouts: Layout) -> list[Table]:
    """The tables that hold the requests, of which there must be some."""
    logs = having(tables, *layouts)
    if not logs:
        given = f"{tables[0].name} is {tables[0].layout.name}"
        wanted = f"{layouts[0].name}, exported with at least {', '.join(layouts[0].required)}"
        raise TraceError(f"{given}, which holds no requests. Read it together with {wanted}")
    if not any(len(log) for log in logs):
        raise TraceError(f"{logs[0].name}: has no rows, so there are no requests to read. Export it again")
    return [log for log in logs if len(log)]


def timing(submit: np.ndarray, start: np.ndarray, end: np.ndarray) -> dict[str, Any]:
    """The three moments and three spans. A request that never started waited until it left."""
    started = ~np.isnan(start)
    return {
        "submit": submit,
        "start": start,
        "end": end,
        "duration": np.where(started, seconds(start, end), 0.0),
        "wait": seconds(submit, np.where(started, start, end)),
        "latency": seconds(submit, end),
    }


def outcomes(codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes.astype(np.int8), OUTCOMES, validate=False)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """End to end, with categoricals kept and absent columns missing."""
    if len(frames) == 1:
        return frames[0]
    columns = {}
    for name in dict.fromkeys(name for frame in frames for name in frame):
        kind = next(frame[name] for frame in frames if name in frame)[:0]
        parts = [frame[name] if name in frame else kind.reindex(frame.index) for frame in frames]
        if all(part.dtype == "category" for part in parts) and any(
            part.dtype != kind.dtype for part in parts
        ):
            values = [arrow_text(part.cat.categories) for part in parts]
            offsets = np.cumsum([0, *map(len, values)])
            codes = [np.where(p.isna(), -1, p.array.codes + n) for p, n in zip(parts, offsets, strict=False)]
            columns[name] = categorical(np.concatenate(codes), pa.concat_arrays(values))
        else:
            columns[name] = pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns, copy=False)


def tied(values: np.ndarray) -> np.ndarray:
    """Which values are missing or come more than once. Quick on a log that is nearly in order."""
    if (values[1:] > values[:-1]).all():
        return np.zeros(len(values), bool)
    order = np.argsort(values, kind="stable")
    ordered, found = values[order], np.zeros(len(values), bool)
    ties = np.flatnonzero(~(ordered[1:] > ordered[:-1]))
    found[order[ties]] = found[order[ties + 1]] = True
    return found


def without_repeats(frame: pd.DataFrame, key: list[str], notes: list[str]) -> pd.DataFrame:
    """Rows that agree in all of `key` are one request, as where two exports overlap. Its first column
    should be quick to compare and seldom repeat."""
    if not (ties := tied(frame[key[0]].to_numpy())).any():
        return frame
    suspects = frame.loc[ties, key]
    repeats = suspects.index[suspects.duplicated()]
    if len(repeats):
        notes.append(f"Left out {counted(len(repeats), 'duplicate row')}.")
    return frame.drop(index=repeats).reset_index(drop=True) if len(repeats) else frame


def in_order(frame: pd.DataFrame, tie_break: np.ndarray) -> pd.DataFrame:
    """By submission."""
    submit = frame["submit"].to_numpy().view(np.int64)
    ties = np.flatnonzero(submit[1:] == submit[:-1])
    if not (submit[1:] < submit[:-1]).any() and not (tie_break[ties + 1] < tie_break[ties]).any():
        return frame
    order = np.lexsort((tie_break, submit))
    taken = gather({name: partial(column.values.take, order) for name, column in frame.items()}, len(frame))
    return pd.DataFrame(taken, copy=False)


def finished(
    frame: pd.DataFrame, tables: Iterable[Table], notes: Sequence[str], without: Sequence[str] = ()
) -> pd.DataFrame:
    """The trace as users get it."""
    names = [name for name in _ORDER if name in frame]
    names += sorted(
        (name for name in frame if name not in (*_ORDER, *without)), key=lambda name: name == "sql"
    )
    frame.index = pd.RangeIndex(len(frame))
    trace = pd.DataFrame(
        gather({name: partial(_final, frame[name]) for name in names}, len(frame)), copy=False
    )
    about_files = [f"{_short(table.name)} {note}." for table in tables for note in table.notes]
    trace.attrs["notes"] = tuple(dict.fromkeys([*about_files, *notes]))
    return trace


def _short(name: str) -> str:
    return name.replace("\\", "/").rsplit("/", 1)[-1]


def _final(column: pd.Series) -> Any:
    if column.dtype.kind == "M":
        return column.dt.tz_localize("UTC")
    if isinstance(column.dtype, pd.CategoricalDtype) and column.name != "outcome":
        values = column.array
        used = np.zeros(len(values.categories) + 1, bool)
        used[values.codes] = True
        if not used[:-1].all():
            codes = np.append(np.cumsum(used[:-1]) - 1, -1)[values.codes]
            return categorical(codes, arrow_text(values.categories[used[:-1]]), distinct=True)
    return column
