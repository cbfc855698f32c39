"""CSV and its relatives, through Arrow's parser.

Arrow's own threads first go through all of the text to find the rows, and so gain little. Here each thread
gets a part that is cut where a row seems to begin, and the parser itself shows whether one did.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from uuid import uuid4

import numpy as np
import pyarrow as pa
from pyarrow import csv

from . import ragged, threads
from .header import FURNITURE, PADDED, Header
from .layout import NULLS
from .source import MAX_ROW_BYTES, TOO_LONG, Source

_FURNITURE = re.compile(FURNITURE)
_QUICK_BLOCK = 1 << 19  # stays in the processor's cache, but no row may be longer
_MARK = uuid4().hex  # no file holds it


class _Irregular(Exception):
    """`misfit` is the first row of the wrong width, or None if a quote is never closed."""

    def __init__(self, misfit: csv.InvalidRow | None = None) -> None:
        self.misfit = misfit


def read(source: Source, header: Header) -> pa.Table:
    """The wanted columns: as integers where the layout expects them and all are plain, and else as text."""
    if header.separator == PADDED:
        return ragged.read(source, header)
    with source.reading():
        try:
            return _typed(source, header)
        except _Irregular as irregular:
            row = irregular.misfit
    if header.row_start and set(header.layout.free_text) & set(header.names):
        return ragged.read(source, header)
    if row is None:
        raise source.error("has a quote that is never closed, which hides the rows after it. Export it again")
    raise source.error(
        f"{source.line_of(row.text)} has {row.actual_columns} fields where {row.expected_columns} are "
        "expected: it is cut short, or holds text that was saved without quotes. Export again with quotes"
    )


def _typed(source: Source, header: Header) -> pa.Table:
    try:
        return _in_parts(source, _Parser(header, header.layout.whole))
    except pa.ArrowInvalid as error:
        if "conversion error to int64" not in str(error):
            raise
    return _in_parts(source, _Parser(header, ()))


def _in_parts(source: Source, parser: _Parser) -> pa.Table:
    def attempt(numbered: tuple[int, pa.Buffer]) -> tuple[pa.Buffer, int, tuple[pa.Table, bytes] | None]:
        part, skip = numbered[1], 0 if numbered[0] else parser.header.skip
        with suppress(pa.ArrowInvalid, _Irregular):  # it may have begun inside quotes
            return part, skip, parser.parse(part, skip, _safe_block(part))
        return part, skip, None

    tables, open_row = [], b""
    # A notebook keeps the last traceback, and Windows locks a file that is open.
    with closing(source.parts(parser.header.row_start, parser.ending)) as parts:
        for part, skip, parsed in threads.each(attempt, enumerate(parts)):
            if open_row or parsed is None:
                text = pa.py_buffer(b"".join((open_row, part)))
                parsed = parser.parse(text, skip, len(text))
            table, open_row = parsed
            tables.append(table)
            if len(open_row) > MAX_ROW_BYTES:
                raise source.error(TOO_LONG)
    if open_row:
        raise _Irregular
    return pa.concat_tables(tables)


def _safe_block(part: pa.Buffer) -> int:
    """Arrow drops a line feed that follows a return in the block before, even inside quotes."""
    text, sizes = np.frombuffer(part, np.uint8), range(_QUICK_BLOCK, _QUICK_BLOCK + 20)
    return next((size for size in sizes if ord("\r") not in text[size - 1 :: size]), len(text))


@dataclass(frozen=True)
class _Parser:
    header: Header
    integers: Collection[str]

    @property
    def ending(self) -> bytes:
        """A line that closes any open quote, and is too wide, so that the parser hands its row over."""
        return f'\n{_MARK}"{self.header.separator * len(self.header.names)}\n'.encode()

    def parse(self, part: pa.Buffer, skip: int, block: int) -> tuple[pa.Table, bytes]:
        """The whole rows, and the text of the last if the part ends inside its quotes."""
        header, odd = self.header, []

        def judge(row: csv.InvalidRow) -> str:
            if _FURNITURE.fullmatch(row.text):
                return "skip"
            odd.append(row)
            return "skip" if _MARK in row.text else "error"

        places = [str(place) for place in range(len(header.names))]
        types = {
            places[at]: pa.int64() if name in self.integers else pa.string()
            for name, at in header.kept.items()
        }
        try:
            table = csv.read_csv(
                pa.BufferReader(part),
                csv.ReadOptions(use_threads=False, block_size=block, skip_rows=skip, column_names=places),
                csv.ParseOptions(
                    delimiter=header.separator, newlines_in_values=True, invalid_row_handler=judge
                ),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=NULLS,
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            if odd and _MARK not in odd[0].text:
                raise _Irregular(odd[0]) from None
            raise
        open_row = odd[0].text.rpartition(f"\n{_MARK}")[0]
        return table.rename_columns(list(header.kept)).combine_chunks(), open_row.encode()
