"""CSV and its relatives, through Arrow's parser."""

from __future__ import annotations

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from . import ragged
from .header import FURNITURE, PADDED, Header
from .layout import NULLS
from .source import MAX_ROW_BYTES, Source

_FURNITURE = re.compile(FURNITURE)
_QUICK_BLOCK = 2 << 20  # stays in the processor's cache, but no row may be longer


def read(source: Source, header: Header) -> pa.Table:
    """The wanted columns, as text."""
    if header.separator == PADDED:
        return ragged.read(source, header)
    misfits: list[csv.InvalidRow] = []

    def judge(row: csv.InvalidRow) -> str:
        if _FURNITURE.fullmatch(row.text):
            return "skip"
        misfits.append(row)
        return "error"

    with source.reading():
        try:
            table = _parse(source, header)
        except pa.ArrowInvalid:
            try:
                table = _parse(source, header, judge)
            except pa.ArrowInvalid:
                if not misfits:
                    raise
    if not misfits and not _quote_left_open(source, header, table):
        return table
    if header.row_start and set(header.layout.free_text) & set(header.names):
        return ragged.read(source, header)
    if not misfits:
        raise source.error("has a quote that is never closed, which hides the rows after it. Export it again")
    row = misfits[0]
    raise source.error(
        f"{source.line_of(row.text)} has {row.actual_columns} fields where {row.expected_columns} are "
        "expected: it is cut short, or holds text that was saved without quotes. Export again with quotes"
    )


def _parse(source: Source, header: Header, judge: Callable[[csv.InvalidRow], str] | None = None) -> pa.Table:
    """Quickly, if every row is regular; or slowly, with a `judge` for those of the wrong width."""
    places = [str(place) for place in range(len(header.names))]
    kept = [str(place) for place in header.kept.values()]
    schema = pa.schema(dict.fromkeys(kept, pa.string()))
    threads = not judge and source.is_utf8
    block = MAX_ROW_BYTES if judge else _QUICK_BLOCK
    how = (
        csv.ReadOptions(use_threads=threads, block_size=block, skip_rows=header.skip, column_names=places),
        csv.ParseOptions(delimiter=header.separator, newlines_in_values=True, invalid_row_handler=judge),
        csv.ConvertOptions(
            column_types=schema, include_columns=kept, null_values=NULLS, strings_can_be_null=True
        ),
    )
    batches = []
    if source.has_text_after(header.skip):
        with source.open() as stream, source.progress() as bar:
            # Streaming is slower, but can show progress.
            for batch in (
                csv.open_csv(stream, *how) if source.large else csv.read_csv(stream, *how).to_batches()
            ):
                batches.append(batch)
                bar.update(block)
    return pa.Table.from_batches(batches, schema).rename_columns(list(header.kept))


def _quote_left_open(source: Source, header: Header, table: pa.Table) -> bool:
    """Arrow lets the end of the file close a quote, so the last cell may hold whole rows."""
    if not len(table) or header.names[-1] not in header.kept:
        return False
    if not pc.any(pc.match_substring_regex(table[header.names[-1]][-1:], "[\r\n]")).as_py():
        return False
    return not re.search(rf'"(?:(?>\r\n|\r|\n)(?:{FURNITURE}))*\Z', source.tail()[-1000:])
