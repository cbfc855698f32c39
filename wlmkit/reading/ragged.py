"""Rows that a CSV parser cannot cut: SQL saved without quotes, and reports with columns of fixed width."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import threads
from .header import CELLS, PADDED, Header
from .source import MAX_ROW_BYTES, Source

_SSMS_TEXT_WIDTH = 256


def read(source: Source, header: Header) -> pa.Table:
    cut = _by_width if header.separator == PADDED else _by_shape
    with closing(source.records(header.row_marks, header.skip)) as batches:
        return pa.concat_tables(
            threads.each(lambda rows: pa.table(cut(source, header, header.trimmed(rows))), batches)
        )


def _by_shape(source: Source, header: Header, rows: pa.Array) -> dict[str, pa.Array]:
    """Free text gets whatever the columns of known shape around it leave."""
    names, free = header.names, [name for name in header.layout.free_text if name in header.names]
    cells, done = _from_both_ends(header, rows, names.index(free[0]))
    if done.false_count:
        harder = pc.invert(done)
        found = _by_pattern(header, rows.filter(harder), free)
        _refuse_unless(found.is_valid(), rows.filter(harder), source, header)
        cells = [pc.replace_with_mask(cell, harder, found.field(at)) for at, cell in enumerate(cells)]
    for name in free:
        swallowed = pc.match_substring_regex(cells[names.index(name)], _damaged_row(header))
        _refuse_unless(pc.invert(swallowed), rows, source, header)
    return {name: _unquoted(cells[place]) for name, place in header.kept.items()}


def _from_both_ends(header: Header, rows: pa.Array, free: int) -> tuple[list[pa.Array], pa.Array]:
    """The cells if only one holds separators, and the rows for which that is so. Captures would be slow."""
    after = len(header.names) - free - 1
    left = _split(rows, header.separator, free)
    right = _split(left.pop(), header.separator, after, reverse=True)
    others = pc.binary_join_element_wise("", *left, *right[1:], CELLS)
    shapes = replace(header, separator=CELLS).pattern(header.names[:free] + header.names[free + 1 :])
    fits = pc.match_substring_regex(others, f"^{CELLS}{shapes}$")
    open_quote = pc.match_substring_regex(others, f'{CELLS}(?:"[^"{CELLS}]*|[^"{CELLS}]+")(?:{CELLS}|$)')
    return left + right, pc.and_not(fits, open_quote).fill_null(False)


def _split(texts: pa.Array, separator: str, times: int, reverse: bool = False) -> list[pa.Array]:
    """Null throughout for a text with too few separators."""
    pieces = pc.split_pattern(texts, separator, max_splits=times, reverse=reverse)
    offsets = pieces.offsets.to_numpy()
    short = np.diff(offsets) <= times
    return [pieces.values.take(pa.array(offsets[:-1] + at, mask=short)) for at in range(times + 1)]


def _by_pattern(header: Header, rows: pa.Array, free: list[str]) -> pa.StructArray:
    """With as few columns of free text as will do."""
    found = pc.extract_regex(rows, f"^{header.pattern(header.names, free[:1])}$")
    for count in range(2, len(free) + 1):
        left = pc.if_else(found.is_null(), rows, None)
        found = pc.coalesce(found, pc.extract_regex(left, f"^{header.pattern(header.names, free[:count])}$"))
    return found


def _damaged_row(header: Header) -> str:
    """A line that would open a row if it were not spoilt or cut, and must not pass for part of the SQL."""
    opening, separator = header.opening, re.escape(header.separator)
    spoilt = ["".join([*opening[:n], rf"[^\n]*{separator}", *opening[n + 1 :]]) for n in range(len(opening))]
    cut = ["".join(opening[:2]) + r"[^\n)]*$"] if set(header.names[:2]) <= set(header.layout.shapes) else []
    ways = [*(spoilt if len(opening) > 3 else [header.row_start]), *cut]
    return rf"\n(?:{'|'.join(ways)})"


def _unquoted(values: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(values, '"')).as_py():
        return values
    inside = pc.replace_substring(pc.utf8_slice_codeunits(values, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(values, r'^"(?:[^"]|"")*"$'), inside, values)


def _by_width(source: Source, header: Header, rows: pa.Array) -> dict[str, pa.Array]:
    cells = _cells(rows, header)
    if cells.null_count:  # an editor changed the line ends inside the SQL, and so its length
        cells = pc.coalesce(cells, _cells(pc.replace_substring(rows, "\r\n", "\n"), header))
    if cells.null_count and [end - begin for begin, end in header.spans] == [*map(len, header.printed or ())]:
        raise source.error(
            "has single spaces between its columns, as sqlcmd -W saves them, which cannot be told from the "
            'spaces in values. Export it again with -s "," as well'
        )
    _refuse_unless(cells.is_valid(), rows, source, header)
    columns = {name: pc.utf8_trim(cells.field(place), " ") for name, place in header.kept.items()}
    for name in set(header.layout.free_text) & set(columns):
        begin, end = header.spans[header.kept[name]]
        note = f"has text in {name} that was cut at {_SSMS_TEXT_WIDTH} characters"
        longest = pc.max(pc.utf8_length(columns[name])).as_py()
        if end - begin == longest == _SSMS_TEXT_WIDTH and note not in source.notes:
            source.notes.append(note)
    return columns


def _cells(rows: pa.Array, header: Header) -> pa.StructArray:
    """Null for a row that has text in the gaps between columns, stops early, or runs on into another."""
    spans, cut = header.spans, _slicer(rows)
    aligned = pc.greater(pc.utf8_length(rows), spans[len(spans) // 2][0])
    for (_, end), (begin, _) in pairwise(spans):
        gap = cut(end, begin)
        aligned = pc.and_(aligned, pc.is_in(gap, pa.array([" ", ""])))
    cells = [cut(begin, end) for begin, end in spans[:-1]]
    cells.append(cut(spans[-1][0], MAX_ROW_BYTES))
    too_long = pc.greater(pc.utf8_length(cells[-1]), spans[-1][1] - spans[-1][0])
    aligned = pc.and_not(aligned, pc.and_(too_long, pc.match_substring(cells[-1], "\n")))
    return pa.StructArray.from_arrays(cells, [f"c{n}" for n in range(len(cells))], mask=pc.invert(aligned))


def _slicer(rows: pa.Array) -> Callable[[int, int], pa.Array]:
    """Characters have to be counted from the start of a row, except in ASCII, where each is a byte."""
    accented = pc.invert(pc.string_is_ascii(rows))
    plain, others = pc.if_else(accented, "", rows).view(pa.binary()), rows.filter(accented)

    def cut(begin: int, end: int) -> pa.Array:
        cells = pc.binary_slice(plain, begin, end).view(pa.string())
        if not len(others):
            return cells
        return pc.replace_with_mask(cells, accented, pc.utf8_slice_codeunits(others, begin, end))

    return cut


def _refuse_unless(good: pa.Array, rows: pa.Array, source: Source, header: Header) -> None:
    bad = rows.filter(pc.invert(good))
    if len(bad):
        how = "line up with the dashes under the header" if header.spans else "fit the file's columns"
        raise source.error(
            f"the row at {source.line_of(bad[0].as_py())} does not {how}: it or the next is cut short, "
            "or its text cannot be told from other fields. Export again, with the vendor's exports.QUERY"
        )
