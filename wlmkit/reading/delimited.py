"""CSV and its relatives, through Arrow's parser."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from . import ragged, threads
from .header import FURNITURE, PADDED, Header
from .layout import NULLS
from .source import MAX_ROW_BYTES, Source

_FURNITURE = re.compile(FURNITURE)
_QUICK_BLOCK = 1 << 19  # stays in the processor's cache, but no row may be longer

Judge = Callable[[csv.InvalidRow], str]


def read(source: Source, header: Header) -> pa.Table:
    """The wanted columns: as integers where the layout expects them and all are plain, and else as text."""
    if header.separator == PADDED:
        return ragged.read(source, header)
    with source.reading():
        with suppress(pa.ArrowInvalid):
            return _wanted(_in_parts(source, header, header.layout.whole), header)
        return _in_one_piece(source, header)


def _in_parts(source: Source, header: Header, integers: Collection[str]) -> pa.Table:
    """Quicker than Arrow's own threads, which first go through all of the text to find the rows.

    Here the cuts are guesses, and a row of nulls after each part is the proof: an open quote swallows it.
    """
    proof = f"\nNULL{header.separator * (len(header.names) - 1)}\n".encode()

    def parse(numbered: tuple[int, pa.Buffer]) -> pa.Table:
        number, part = numbered
        how = _options(header, 0 if number else header.skip, _QUICK_BLOCK, _skip_furniture, integers)
        table = csv.read_csv(pa.BufferReader(part), *how)
        if not len(table) or table.columns[-1][-1].is_valid:
            raise pa.ArrowInvalid("a part ends inside quotes")
        return table.slice(0, len(table) - 1).combine_chunks()

    try:
        return pa.concat_tables(threads.each(parse, enumerate(source.parts(header.row_start, proof))))
    except pa.ArrowInvalid as error:
        if "conversion error to int64" not in str(error):
            raise
    return _in_parts(source, header, ())


def _in_one_piece(source: Source, header: Header) -> pa.Table:
    """For a file that is irregular or damaged, or where a line inside quotes passed for a row."""
    misfits: list[csv.InvalidRow] = []

    def judge(row: csv.InvalidRow) -> str:
        if (verdict := _skip_furniture(row)) == "error":
            misfits.append(row)
        return verdict

    try:
        with source.open() as stream, source.progress() as bar:
            reader, batches = csv.open_csv(stream, *_options(header, header.skip, MAX_ROW_BYTES, judge)), []
            for batch in reader:
                batches.append(batch)
                bar.update(MAX_ROW_BYTES)
        table = pa.Table.from_batches(batches, reader.schema)
        if not _quote_left_open(source, table):
            return _wanted(table, header)
    except pa.ArrowInvalid:
        if not misfits:
            raise
    if header.row_start and set(header.layout.free_text) & set(header.names):
        return ragged.read(source, header)
    if not misfits:
        raise source.error("has a quote that is never closed, which hides the rows after it. Export it again")
    row = misfits[0]
    raise source.error(
        f"{source.line_of(row.text)} has {row.actual_columns} fields where {row.expected_columns} are "
        "expected: it is cut short, or holds text that was saved without quotes. Export again with quotes"
    )


def _options(
    header: Header, skip: int, block: int, judge: Judge, integers: Collection[str] = ()
) -> tuple[csv.ReadOptions, csv.ParseOptions, csv.ConvertOptions]:
    """The last column is read even if it is not wanted, because only it shows a quote that stays open."""
    places = [str(place) for place in range(len(header.names))]
    types = {places[at]: pa.int64() if name in integers else pa.string() for name, at in header.kept.items()}
    types[places[-1]] = types.pop(places[-1], pa.binary())
    return (
        csv.ReadOptions(use_threads=False, block_size=block, skip_rows=skip, column_names=places),
        csv.ParseOptions(delimiter=header.separator, newlines_in_values=True, invalid_row_handler=judge),
        csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=NULLS, strings_can_be_null=True
        ),
    )


def _skip_furniture(row: csv.InvalidRow) -> str:
    return "skip" if _FURNITURE.fullmatch(row.text) else "error"


def _wanted(table: pa.Table, header: Header) -> pa.Table:
    return table.select([str(place) for place in header.kept.values()]).rename_columns(list(header.kept))


def _quote_left_open(source: Source, table: pa.Table) -> bool:
    """Arrow lets the end of the file close a quote, so the last cell may hold whole rows."""
    if not pc.any(pc.match_substring_regex(table.columns[-1][-1:].cast(pa.binary()), "[\r\n]")).as_py():
        return False
    return not re.search(rf'"(?:(?>\r\n|\r|\n)(?:{FURNITURE}))*\Z', source.tail()[-1000:])
