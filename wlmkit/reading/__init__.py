"""From files as people save them to a trace."""

from __future__ import annotations

import codecs
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import vendors
from ..errors import ConfigError, TraceError
from ..systems.statements import MAX_SCRIPT_CHARACTERS
from . import mapped
from .files import load
from .layout import FilePath, Layout, Options, plain
from .source import Source
from .table import Table

__all__ = ["read", "read_catalog", "read_catalogs", "read_script", "read_table"]

_RELEASE_FROM_ROWS = 2_000_000

Export: TypeAlias = FilePath | pd.DataFrame
Names = Sequence[str] | Mapping[FilePath, Sequence[str]] | None


def read(
    *paths: Export | Iterable[Export],
    columns: Mapping[str, str] | None = None,
    units: mapped.Units = None,
    tz: str | None = None,
    dayfirst: bool | None = None,
    names: Names = None,
    decimal: str | None = None,
    encoding: str | None = None,
    pool: str | None = None,
) -> pd.DataFrame:
    """One trace from related exports, which are recognised by their columns and may come in any order.

    The keywords settle what a file cannot say:

    - `columns`, for any other log: each trace column's header, as in `{"submit": "at", "wait": "ms"}`.
    - `units` of that log's numeric times, such as `"ms"`, for all or by column. The default is seconds.
    - `tz`: the zone of times that have none. The default is UTC.
    - `dayfirst`: whether 03/04 is in April. `decimal`: whether 1,234 is about one.
    - `names`: the columns of a file without a header; for several such files, by path.
    - `encoding`: a code page other than Windows-1252.
    - `pool`: which one to read from a log that covers several.

    `trace.attrs["notes"]` tells of rows that were merged or left out, and of gaps and assumptions.
    """
    options = _checked(Options(tz, dayfirst, decimal, encoding, None, pool))
    exports = [export for path in paths for export in _exports(path)]
    if not exports:
        raise TraceError("no files were given to read")
    if columns is not None:
        ways = mapped.layouts(columns)
        tables = _load(exports, list(ways), options, names)
        return mapped.trace(tables, ways[tables[0].layout], units)
    readers = {name: import_module(f"..{name}.exports", __name__) for name in vendors.NAMES}
    owners = {layout: name for name, reader in readers.items() for layout in reader.LAYOUTS}
    tables = _load(exports, [*owners, mapped.SAVED_TRACE], options, names)
    vendor = owners.get(tables[0].layout)
    for table in tables:
        if owners.get(table.layout) != vendor:
            first, other = (f"{t.name} is {t.layout.name}" for t in (tables[0], table))
            raise TraceError(f"{first}, but {other}. Read the exports of different systems separately")
    if vendor is None:
        return mapped.trace(tables, {}, units)
    if units is not None:
        raise TraceError(
            f"{tables[0].name} is {tables[0].layout.name}, whose units are known. Leave out units="
        )
    trace = readers[vendor].trace(tables)
    trace.attrs["vendor"] = vendor
    del tables, table
    if len(trace) > _RELEASE_FROM_ROWS:
        # The cells took more memory than the trace, and the replay will need it.
        pa.default_memory_pool().release_unused()
    return trace


def read_table(
    path: Export,
    *,
    expect: Collection[str] = (),
    whole: Collection[str] = (),
    names: Sequence[str] | None = None,
    known: Sequence[Layout] = (),
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Any saved table, with lower-case headers.

    A column of numbers comes as integers, or as floats if it has decimals or gaps. All others, names, and
    ids of over 15 digits, come as text, with None where it is missing. `expect` lists headers that must be
    there, which also picks a workbook's sheet. `names` and the `known` layouts are used only if the file has
    no header. In the columns of `whole`, a point or comma can only set off thousands.
    """
    layout = Layout("the table that is needed", [plain(name) for name in expect], whole=whole)
    options = _checked(Options(decimal=decimal, encoding=encoding, names=names))
    return _frame(load(path, [layout, *known], options)[0])


def read_catalog(path: Export, **how: Any) -> pd.DataFrame:
    """As `read_table`, for one of a vendor's own tables."""
    return _with_underscores(read_table(path, **how))


def read_catalogs(
    path: Export, kinds: Iterable[Collection[str]], whole: Collection[str] = (), known: Sequence[Layout] = ()
) -> list[tuple[str, pd.DataFrame]]:
    """Each table in a file and where it is, but for a workbook's cover. `kinds` are headers to look for."""
    other = Layout("another table", (), whole=whole)
    layouts = [*(Layout("a catalog table", kind, whole=whole) for kind in kinds), other, *known]
    tables = load(path, layouts, Options(every_sheet=True))
    tables = [t for t in tables if t.layout is not other or t.cells.num_columns > 1] or tables
    return [(table.name, _with_underscores(_frame(table))) for table in tables]


def read_script(path: FilePath, encoding: str | None = None) -> str:
    """The text of a .sql file as SSMS or Notepad saves it, for a system's `apply`."""
    if Path(path).suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls", ".parquet"):
        raise ConfigError(
            f"{path}: is a table, and SQL statements are needed. For exported catalog tables, take the "
            "to_sql() of synapse.from_catalog or exasol.Database.from_tables"
        )
    try:
        source = Source(path, _checked(Options(encoding=encoding)).encoding)
        text = next(source.blocks(MAX_SCRIPT_CHARACTERS + 2))
    except TraceError as error:
        raise ConfigError(str(error)) from error
    if len(text) > MAX_SCRIPT_CHARACTERS:
        raise ConfigError(f"{path}: has over {MAX_SCRIPT_CHARACTERS:,} characters, the limit for a script")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _exports(path: Any) -> list[Export]:
    if isinstance(path, str | PathLike | pd.DataFrame):
        return [path]
    if isinstance(path, bytes) or hasattr(path, "read") or not isinstance(path, Iterable):
        raise TraceError(f"expected the path of a file, or a frame, not a {type(path).__name__}")
    return [export for each in path for export in _exports(each)]


def _load(exports: list[Export], layouts: list[Layout], options: Options, names: Names) -> list[Table]:
    def names_for(export: Export) -> Sequence[str] | None:
        if isinstance(export, pd.DataFrame):
            return None
        if not isinstance(names, Mapping):
            return names
        return next(
            (v for key, v in names.items() if Path(key) in (Path(export), Path(Path(export).name))), None
        )

    return [table for e in exports for table in load(e, layouts, replace(options, names=names_for(e)))]


def _checked(options: Options) -> Options:
    if options.decimal not in (None, ".", ","):
        raise TraceError(f"decimal is {options.decimal!r}, but must be '.' or ','")
    try:
        if isinstance(options.tz, str):
            ZoneInfo(options.tz)
    except (LookupError, ValueError, OSError):
        raise TraceError(f"tz is {options.tz!r}, but must name a zone such as 'Europe/Berlin'") from None
    try:
        codecs.lookup(options.encoding or "utf-8")
    except LookupError:
        raise TraceError(f"encoding is {options.encoding!r}, but must be a name such as 'cp1250'") from None
    return options


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame({column: _natural(table, column) for column in table.cells.column_names})


def _with_underscores(frame: pd.DataFrame) -> pd.DataFrame:
    """A vendor's names have them where a tidied header has spaces."""
    return frame.rename(columns=lambda name: name.replace(" ", "_"))


def _natural(table: Table, column: str) -> pd.Series:
    is_id = column.endswith("_id") and table.test(column, r"^\d{16,}(?:\.0)?$|^\d[.,]?\d*e\+\d\d$").any()
    # Digits after a leading zero are a name, such as 007.
    is_name = column.endswith("name") or table.test(column, r"^\d{16,}$|^0\d").any()
    if not is_id and not is_name and table.is_numeric(column):
        numbers = table.numbers(column)
        whole = ((numbers % 1 == 0) & (np.abs(numbers) < 2**53)).all()
        return pd.Series(numbers.astype(np.int64) if whole else numbers)
    if is_id:
        return pd.Series(table.ids(column).to_pylist(), dtype=object)
    text = table.text(column)
    return pd.Series(np.array([*text.categories, None], object)[text.codes], dtype=object)
