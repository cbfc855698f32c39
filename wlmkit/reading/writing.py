"""What the vendors' writers share: a run's columns as text, and the lines of a CSV file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import Columns, encode
from ..engine.codes import OUTCOMES
from ..errors import TraceError
from ..saving import replacing
from ..strings import arrow_text, as_text, join
from .layout import FilePath
from .table import FORMULA
from .times import later

EPOCH = np.datetime64("2025-01-06", "ns")  # a Monday: where a run that counts seconds begins
_BATCH_ROWS = 100_000


class Run(Columns):
    """A replay's result or a recording, on its way to a file. A column that it lacks is all missing."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame)
        if "submit" not in self or not self.is_recording:
            raise TraceError("an export needs submit, start and end: write the result of wlm.replay")

    def moment(self, name: str) -> np.ndarray:
        """To the millisecond, as exports have it."""
        column = self.frame[name]
        if column.dtype.kind == "M":
            moments = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
        else:
            moments = later(np.array(EPOCH), column.to_numpy(float))
        return (moments + np.timedelta64(500, "us")).astype("datetime64[ms]")

    def amounts(self, name: str) -> np.ndarray:
        numbers = self.numbers(name)
        return np.full(len(self), np.nan) if numbers is None else numbers

    def by_outcome(self, meanings: Mapping[str, Any], otherwise: Any = None) -> pa.Array:
        names = self.factor("outcome")
        return pa.array([meanings.get(name or OUTCOMES[0], otherwise) for name in names.values]).take(
            names.codes
        )

    def has_outcome(self, *names: str) -> np.ndarray:
        return self.by_outcome(dict.fromkeys(names, True), False).to_numpy(zero_copy_only=False)

    def text(self, name: str) -> pa.Array:
        if name not in self:
            return pa.nulls(len(self), pa.large_string())
        if isinstance(self.frame[name].dtype, pd.StringDtype):
            return arrow_text(self.frame[name])
        codes, values = encode(self.frame[name])
        return arrow_text(pd.Index(values).astype(str)).take(pa.array(codes, mask=codes < 0))

    def own_ids(self, name: str, shape: str) -> pa.Array | None:
        """The run's ids, if all of them are already in the vendor's form."""
        ids = self.text(name)
        fit = not ids.null_count and pc.all(pc.match_substring_regex(ids, f"^(?:{shape})$")).as_py()
        return ids if fit else None

    def sessions(self) -> np.ndarray:
        """A number for each session, from 0. Each has one user, and a request without one gets its own."""
        session = self.factor("session_id")
        alone = np.array([value is None for value in session.values])[session.codes]
        codes = np.where(alone, len(session.values) + np.arange(len(self)), session.codes)
        user = self.factor("user")
        return pd.factorize(codes * len(user.values) + user.codes)[0]

    def arrival_rank(self) -> np.ndarray:
        return np.argsort(np.argsort(self.moment("submit"), kind="stable"))


def fixed(numbers: np.ndarray, places: int = 0) -> pa.Array:
    """Numbers with exactly so many decimals; null for NaN."""
    missing = np.isnan(numbers)
    whole, part = np.divmod(
        np.round(np.abs(np.where(missing, 0, numbers)) * 10**places).astype(np.int64), 10**places
    )
    digits = as_text(pa.array(whole, mask=missing))
    if places:
        digits = join(digits, ".", pc.utf8_lpad(as_text(part), places, "0"))
    return pc.if_else(numbers < 0, join("-", digits), digits)


def inert(text: pa.Array) -> pa.Array:
    """Users' text, such that no spreadsheet runs it. Reading takes the apostrophe off again."""
    risky = pc.match_substring_regex(text, rf"^\s*{FORMULA}").fill_null(False)
    return (
        pc.if_else(risky, join("'", pc.utf8_ltrim_whitespace(text)), text) if pc.any(risky).as_py() else text
    )


def csv_lines(columns: Mapping[str, Any], null: str) -> Iterator[pa.Array]:
    """A header and then batches of rows, with quotes only where they are needed."""
    yield pa.array([",".join(columns) + "\r\n"], pa.large_string())
    rows = max(
        len(values) for values in columns.values() if values is not None and not isinstance(values, str)
    )
    for begin in range(0, rows, _BATCH_ROWS):
        fields = []
        for values in columns.values():
            constant = values is None or isinstance(values, str)
            text = as_text(values if constant else values[begin : begin + _BATCH_ROWS])
            if not constant and _may_need_quotes(text):
                quoted = pc.match_substring_regex(text, '[",\r\n]')
                text = pc.if_else(quoted, join('"', pc.replace_substring(text, '"', '""'), '"'), text)
            fields.append(pc.coalesce(text, as_text(null)))
        yield join(pc.binary_join_element_wise(*fields, as_text(",")), "\r\n")


def _may_need_quotes(text: pa.Array) -> bool:
    """Searching all of its bytes at once is far quicker than searching each value."""
    joined = _end_to_end(text.drop_null()).to_pybytes()
    return any(character in joined for character in b'",\r\n')


def _end_to_end(text: pa.Array) -> pa.Buffer:
    return pc.binary_join(pa.LargeListArray.from_arrays([0, len(text)], text), as_text(""))[0].as_buffer()


def save(folder: FilePath, files: Mapping[str, Iterator[pa.Array]]) -> list[Path]:
    """Write batches of lines as UTF-8. No file is replaced until all are written."""
    paths = [Path(folder) / name for name in files]
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for path, batches in zip(paths, files.values(), strict=True):
            with stack.enter_context(replacing(path)).open("wb") as file:
                for lines in batches:
                    file.write(_end_to_end(lines))
    return paths
