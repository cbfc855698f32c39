"""One export's cells, and their meaning as text, numbers, flags and ids."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import FLAGS
from ..errors import TraceError
from ..strings import categorical, coded, matches, seldom_repeat
from . import ids, threads
from .glance import BLANKS, may_end, may_start
from .layout import ESCAPES, GROUPED, NULLS, Layout, Options

# A spreadsheet would run text that starts so, and writers put an apostrophe before it.
FORMULA = r"'*[=+\-@]"
_NUMBER = {
    mark: rf"^[-+]?(?:(?:\d+|{GROUPED.format(other)})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"
    for mark, other in (".,", ",.")
}
_LONGEST_SECONDS = 366 * 86_400

Change = Callable[[pa.Array], pa.Array]


@dataclass(eq=False)
class Table:
    """A column that the file lacks reads as all missing."""

    name: str
    layout: Layout
    cells: pa.Table
    options: Options
    notes: list[str]  # each continues a sentence that starts with the file's name
    separator: str = ","
    escaped: Collection[str] = ()
    rows: np.ndarray | None = None  # after `filter`, each row's place in the file

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells.column_names

    def only(self, *columns: str) -> Table:
        return replace(self, cells=self.cells.select([name for name in columns if name in self]))

    def filter(self, keep: np.ndarray) -> Table:
        if keep.all():
            return self
        rows = np.flatnonzero(keep) if self.rows is None else self.rows[keep]
        return replace(
            self, cells=self.cells.filter(pa.array(keep)) if keep.any() else self.cells[:0], rows=rows
        )

    def filled(self, column: str, other: str) -> Table:
        """With `column` taken from `other` wherever it is empty."""
        values = self.raw(other)
        if self.raw(column).null_count < len(self):
            values = pc.coalesce(_tidy(self.raw(column)), values)
        cells = self.cells.drop_columns([name for name in (column, other) if name in self])
        escaped = {*self.escaped, column} if other in self.escaped else self.escaped
        return replace(self, cells=cells.append_column(column, values), escaped=escaped)

    def refuse(self, column: str, bad: np.ndarray, problem: str) -> None:
        """Raise for the first row that `bad` marks, if there is one."""
        if not bad.any():
            return
        at = int(bad.argmax())
        value = self.raw(column)[at].as_py()
        shown = "empty" if value is None else repr(value[:80])
        count = f" ({bad.sum():,} rows in all)" if bad.sum() > 1 else ""
        row = (at if self.rows is None else self.rows[at]) + 1
        raise TraceError(f"{self.name}, row {row}{count}: {column} is {shown}, {problem}")

    def raw(self, column: str) -> pa.ChunkedArray:
        if column not in self:
            return pa.chunked_array([pa.nulls(len(self), pa.string())])
        values = self.cells[column]
        if pa.types.is_nested(values.type):
            raise TraceError(f"{self.name}: {column} holds {values.type} values, not one value in each row")
        return values if values.type == pa.large_string() else values.cast(pa.string())

    def strings(self, column: str) -> pa.ChunkedArray:
        """The column without padding, null where it says so."""
        return _tidy(self.raw(column)).cast(pa.large_string())

    def distinct(self, column: str) -> tuple[np.ndarray, pa.Array]:
        """Codes (-1 where missing) into tidied values, among which there may be nulls and repeats."""
        codes, values = self._encoded(column)
        return codes, _tidy(values)

    def _encoded(self, column: str) -> tuple[np.ndarray, pa.Array]:
        return coded(self.raw(column).cast(pa.large_string()))

    def gather(self, jobs: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
        return threads.gather(jobs, len(self))

    def jobs(self, how: Callable[[str], Any], headers: Mapping[str, str]) -> dict[str, Callable[[], Any]]:
        """For `gather`: one way of reading, applied to those of the headers that the table has."""
        return {name: partial(how, header) for name, header in headers.items() if header in self}

    def text(self, column: str, change: Change | None = None) -> pd.Categorical:
        """`change` is applied to the distinct values."""
        codes, saved = self._encoded(column)
        values = self._as_typed(column, _tidy(saved), change)
        return categorical(codes, values, distinct=values.equals(saved))

    def long_text(self, column: str, change: Change | None = None) -> pd.Categorical | pd.Series:
        """As `text`, but not a categorical if the table is large and the values seldom repeat."""
        if seldom_repeat(self.raw(column)):
            chunks = threads.each(
                lambda part: self._as_typed(column, _tidy(part), change), self.raw(column).chunks
            )
            return pa.chunked_array(chunks).to_pandas()
        return self.text(column, change)

    def _as_typed(self, column: str, values: pa.Array, change: Change | None) -> pa.Array:
        """Undo what a query or a writer did to keep text from breaking a file."""
        if column in self.escaped:
            for character in reversed(ESCAPES):
                values = pc.replace_substring(values, f"%{ord(character):02X}", character)
            values = _tidy(values)
        elif may_start(values, "'"):
            values = pc.replace_substring_regex(values, f"^'({FORMULA})", r"\1")
        return change(values) if change else values

    def test(self, column: str, pattern: str) -> np.ndarray:
        """Which rows hold the pattern, in any case. A space in it stands for any run of blanks."""
        if column not in self:
            return np.zeros(len(self), bool)
        codes, values = self.distinct(column)
        values = pc.replace_substring_regex(values, r"[\s\pZ]+", " ")
        return np.append(matches(values, f"(?i){pattern}"), False).take(codes)

    def choice(self, column: str, meanings: Mapping[str, Any], missing: Any) -> np.ndarray:
        """The meaning of each value, in any case, of a column that has few."""
        if column not in self and missing is not None:
            return np.full(len(self), missing)
        codes, values = self.distinct(column)
        found = [meanings.get(value.lower()) if value else missing for value in values.to_pylist()]
        found.append(missing)
        if None in found:
            unknown = np.array([meaning is None for meaning in found]).take(codes)
            self.refuse(
                column, unknown, f"but should be one of {', '.join(meanings)}. Correct or remove the row"
            )
        return np.array([meaning or 0 for meaning in found]).take(codes)

    def flags(self, column: str, missing: bool = False) -> np.ndarray:
        return self.choice(column, FLAGS, missing).astype(bool)

    def ids(self, column: str) -> pa.ChunkedArray:
        """Ids as text, with every digit."""
        found, rounded = ids.restored(self._as_typed(column, self.strings(column), None))
        self.refuse(column, rounded, ids.ROUNDED)
        return found

    def is_numeric(self, column: str) -> bool:
        values = self.distinct(column)[1].drop_null()
        return len(values) > 0 and any(matches(values, pattern).all() for pattern in _NUMBER.values())

    def numbers(self, column: str) -> np.ndarray:
        """Floats, NaN where missing."""
        if column not in self:
            return np.full(len(self), np.nan)
        whole = column in self.layout.whole
        if whole or (self.options.decimal or self._decimal) == ".":
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                kind = pa.int64() if whole else pa.float64()
                numbers = self.cells[column].cast(kind).to_numpy().astype(float, copy=False)
                self.refuse(column, np.isinf(numbers), "which is no finite number. Correct or remove the row")
                return numbers
        codes, values = self.distinct(column)
        values = pc.if_else(
            pc.match_substring_regex(values, "^(?i:nan|null)$"), None, pc.utf8_rtrim(values, " %")
        )
        if whole and matches(values.drop_null(), r"^-?(?:0|[1-9]\d{0,2}(?:[.,]\d{3})*)$").all():
            values = pc.replace_substring_regex(values, "[.,]", "")
        mark = self._mark(column, codes, values)
        bare = pc.replace_substring(pc.replace_substring_regex(values, rf"[^-+\deE{mark}]", ""), ",", ".")
        return np.append(bare.cast(pa.float64()).to_numpy(zero_copy_only=False), np.nan)[codes]

    def amounts(self, column: str) -> np.ndarray:
        """Numbers that cannot be negative."""
        numbers = self.numbers(column)
        self.refuse(column, numbers < 0, "but cannot be negative. Correct or remove the row")
        return numbers

    def spans(self, column: str, per_second: float = 1.0, negative: bool = False) -> np.ndarray:
        """Seconds. With `negative`, a value below 0 stands for "not set"."""
        spans = (self.numbers(column) if negative else self.amounts(column)) / per_second
        self.refuse(
            column, spans > _LONGEST_SECONDS, "which is over a year. Check the row, and the column's unit"
        )
        return np.where(spans < 0, np.nan, spans) if negative else spans

    def _mark(self, column: str, codes: np.ndarray, values: pa.Array) -> str:
        """The column's decimal mark, by its own values or else by the rest of the file."""
        present = values.is_valid().to_numpy(zero_copy_only=False)
        marks = self.options.decimal or ".,"
        misfits = {mark: present & ~matches(values, _NUMBER[mark]) for mark in marks}
        mark = min(marks, key=lambda mark: misfits[mark].sum())
        self.refuse(
            column, np.append(misfits[mark], False)[codes], "which is no number. Correct or remove the row"
        )
        if len(marks) == 1 or any(misfit.any() for misfit in misfits.values()):
            return mark
        if self._decimal is None:
            self.refuse(
                column,
                np.append(matches(values, "[.,]"), False)[codes],
                "where the mark could set off decimals or thousands. Pass decimal='.' or decimal=','",
            )
        return self._decimal or "."

    @cached_property
    def _decimal(self) -> str | None:
        """The decimal mark that the opening rows show. None if they leave it open."""
        shown, unsure = set[str](), self.separator == ";"
        for column in self.cells.slice(0, 2000).columns:
            if column.type == pa.string() and column.null_count < len(column):
                values = _tidy(pc.unique(column)).drop_null()
                fits = [mark for mark, pattern in _NUMBER.items() if matches(values, pattern).all()]
                shown.update(fits if len(fits) == 1 else ())
                unsure |= len(fits) == 2 and bool(matches(values, ",").any())
        if len(shown) == 1:
            return shown.pop()
        return None if unsure or shown else "."


def _tidy(values: pa.Array) -> pa.Array:
    if may_start(values, BLANKS) or may_end(values, BLANKS):
        values = pc.ascii_trim_whitespace(values)
    if (pc.min(pc.binary_length(values)).as_py() or 0) > max(map(len, NULLS)):
        return values
    null = pc.is_in(values, pa.array(NULLS, values.type))
    return pc.if_else(null, None, values) if pc.any(null).as_py() else values
