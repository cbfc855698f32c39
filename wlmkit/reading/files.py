"""Any saved table, as the `Table`s that it holds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import TraceError
from . import delimited
from .header import CELLS, FURNITURE, MAX_TITLE_LINES, Header, find
from .layout import ESCAPED, FilePath, Layout, Options, plain
from .source import Source
from .table import Table

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def load(path: FilePath | pd.DataFrame, layouts: Sequence[Layout], options: Options) -> list[Table]:
    """One table, or one for each sheet of a workbook that has a known layout."""
    if isinstance(path, pd.DataFrame):
        mixed = {name: "string" for name, kind in path.dtypes.items() if kind == "object"}
        cells = pa.Table.from_pandas(path.astype(mixed), preserve_index=False)
        return [_typed("the frame", cells, layouts, options)]
    source = Source(path, options.encoding)
    if source.magic in _WORKBOOKS:
        return _sheets(source, layouts, options)
    if source.magic == b"PAR1":
        from pyarrow import parquet

        with source.reading(), parquet.ParquetFile(source.path) as file:
            return [_typed(source.name, file.read(), layouts, options)]
    return [_text(source, layouts, options)]


def _header(name: str, lines: Sequence[str], layouts: Sequence[Layout], options: Options) -> Header:
    try:
        return find(lines, layouts, options.names)
    except TraceError as error:
        raise TraceError(f"{name}: {error}") from None


def _text(source: Source, layouts: Sequence[Layout], options: Options) -> Table:
    lines = source.head
    try:
        header = _header(source.name, lines, layouts, options)
    except TraceError:
        for layout in layouts:
            if layout.parse and any(re.match(layout.signature or "", line) for line in lines):
                return Table(source.name, layout, layout.parse(source), options, source.notes)
        raise
    return _table(
        source.name, header, _only_rows(delimited.read(source, header), header), options, source.notes
    )


def _table(name: str, header: Header, cells: pa.Table, options: Options, notes: list[str]) -> Table:
    if header.printed is None and options.names is None:
        notes.append(f"has no header, and was read in the column order of {header.layout.name}")
    escaped = [title.removesuffix(ESCAPED) for title in header.printed or () if title.endswith(ESCAPED)]
    return Table(name, header.layout, cells, options, notes, header.separator, escaped)


def _typed(name: str, cells: pa.Table, layouts: Sequence[Layout], options: Options) -> Table:
    header = _header(name, [CELLS.join(["", *cells.column_names])], layouts, options)
    columns = {column: cells.column(place - 1) for column, place in header.kept.items()}
    return _table(name, header, pa.table(columns), options, [])


def _sheets(source: Source, layouts: Sequence[Layout], options: Options) -> list[Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with source.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise source.error(f"is no readable workbook ({error}). If it is a zip archive, unpack it") from error
    tables, refusals = [], {}
    for sheet, cells in sheets.items():
        name = f"{source.name}, sheet {sheet}"
        rows = [[_cell_text(cell) for cell in row] for row in cells]
        lines = [re.sub('["\r\n]', " ", CELLS.join(row)) for row in rows[: 2 * MAX_TITLE_LINES]]
        try:
            header = _header(name, lines, layouts, options)
        except TraceError as error:
            if options.every_sheet and rows and len(rows[0]) > 1:
                raise
            refusals[sheet] = error
            continue
        body = rows[header.skip :]
        if body and len(body[0]) != len(header.names):
            raise TraceError(f"{name}: has {len(body[0])} columns where {len(header.names)} are expected")
        columns = {
            c: pa.array([row[at] or None for row in body], pa.string()) for c, at in header.kept.items()
        }
        tables.append(_table(name, header, _only_rows(pa.table(columns), header), options, []))
    if not tables:
        raise next(iter(refusals.values()), source.error("has no sheets"))
    tables[0].notes += [f"was read, but not the unknown sheet {name}" for name in refusals if sheets[name]]
    return tables


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        # A workbook keeps 15 digits, and the exponent shows the id check that the rest are lost.
        return f"{cell:.14e}" if abs(cell) >= 1e15 else repr(cell).removesuffix(".0")
    if hasattr(cell, "year") and not isinstance(cell, datetime):
        return f"{cell} 00:00:00"
    return str(cell)


def _only_rows(cells: pa.Table, header: Header) -> pa.Table:
    """Without empty rows, rulers, row counts, and the headers of files that were joined end to end."""
    if not cells.num_columns or not len(cells):
        return cells
    if any(column.type == pa.int64() and not column.null_count for column in cells.columns):
        return cells  # every row has a number, which none of those lines would
    printed = header.printed or header.names
    key = next((name for name in header.layout.required if name in header.kept), cells.column_names[0])
    # Nearly every row is cleared by the first character of one column.
    first = pc.utf8_slice_codeunits(cells[key].cast(pa.string()), 0, 2)
    title = printed[header.kept[key]][:2]
    odd = [
        value
        for value in pc.unique(first).to_pylist()
        if not value or value.lower() == title or not value[0].isalnum() or value in ("Co", "To")
    ]
    if not odd:
        return cells
    suspects = pc.indices_nonzero(pc.is_in(first, pa.array(odd, pa.string()))).to_numpy()
    junk = pa.repeat(True, len(suspects))
    for name, place in header.kept.items():
        suspects = suspects[junk.to_numpy(zero_copy_only=False)]
        furniture = (
            rf"^(?:{FURNITURE}|-|[\s\x{{feff}}\"]*(?i:{re.escape(plain(printed[place]))})(?: \[UTC\])?\W*)$"
        )
        values = cells[name].take(suspects).cast(pa.string()).combine_chunks()
        junk = pc.match_substring_regex(values, furniture).fill_null(True)
    keep = np.ones(len(cells), bool)
    keep[suspects[junk.to_numpy(zero_copy_only=False)]] = False
    return cells if keep.all() else cells.filter(pa.array(keep))
