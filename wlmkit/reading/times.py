"""Timestamps in the forms that clients and spreadsheets write, as UTC."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..strings import matches
from .table import Table

SECOND = np.timedelta64(1_000_000_000, "ns")
_NO_TIME = np.datetime64("NaT", "ns")
_HOUR = np.timedelta64(1, "h")
_STAMP = (
    r"^(?P<date>.*?\d\.?)(?:,? +|T)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+|:\d{3})?))?[\s\x{a0}\x{202f}]*(?P<half>(?i:[ap])\.?(?i:m)\.?)?"
    r" *(?P<zone>Z|UTC|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?(?: UTC)?)?$"
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?")
_SPREADSHEET = "Use the original export, or format the column as yyyy-mm-dd hh:mm:ss.000 before saving"


def times(table: Table, *columns: str, local: bool = False) -> list[np.ndarray]:
    """The columns as UTC `datetime64[ns]`. They are read together, so that all settle the order of day and
    month. `local` says that a time without a zone may not be UTC. Dates before 1970 stand for "not yet"."""
    clocks = {column: _standard(table, column) for column in columns}
    parts = table.gather({name: partial(_parts, table, name) for name in columns if clocks[name] is None})
    dayfirst = table.options.dayfirst
    if dayfirst is None and parts:
        dayfirst = _dayfirst([found.field("date") for found in parts.values()])
    result = []
    for column in columns:
        clock, zoned = clocks[column] or _assemble(table, column, parts[column], dayfirst)
        table.refuse(column, clock > np.datetime64("2200"), "which is too far in the future. Correct the row")
        if (unset := clock < np.datetime64("1970-01-02")).any():
            clock = np.where(unset, np.datetime64("NaT", "us"), clock)
        clock = clock.astype("datetime64[ns]", copy=False)
        if not zoned and table.options.tz:
            clock = _from_zone(table, column, clock)
        elif not zoned and local and column == columns[0]:
            _refuse_clock_change(table, column, clock)
            table.notes.append("gives no time zone, so its times are taken as UTC; tz= names another")
        result.append(clock)
    return result


def _standard(table: Table, column: str) -> tuple[np.ndarray, bool] | None:
    """Typed and ISO 8601 columns, and whether they have a zone. None for any other."""
    values = table.cells[column] if column in table else table.raw(column)
    if pa.types.is_timestamp(values.type):
        return values.to_numpy(), values.type.tz is not None
    values = table.raw(column)
    if values.null_count == len(values):
        return np.full(len(values), "NaT", "datetime64[ns]"), True
    if matches(values[:100], r"^[3-6]\d{4}\.\d{8,}$").any():  # a workbook's cells, without their format
        return _from_serial(table.numbers(column)), False
    if pc.min(pc.binary_length(values)).as_py() < len("2000-01-01 00:00:00"):
        return None
    if matches(values[:100], r"\.\d{7}").any():
        values = pc.replace_substring_regex(values, r"(\.\d{6})\d+", r"\1")
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("us", zone)
            values[:100].cast(kind)  # a failing cast is slow on a long column
            return values.cast(kind).to_numpy(), zone is not None
    return None


def _from_serial(days: np.ndarray) -> np.ndarray:
    """A spreadsheet's count of days."""
    days = np.clip(days, 0, 1e6)
    return np.datetime64("1899-12-30", "us") + np.round(days * 86_400_000).astype("timedelta64[ms]")


def _parts(table: Table, column: str) -> pa.StructArray:
    values = table.strings(column).combine_chunks()
    parts = pc.extract_regex(values, _STAMP)
    bad = pc.and_(values.is_valid(), parts.is_null()).to_numpy(zero_copy_only=False)
    if bad.any():
        cut = matches(values, r"^\d?\d:\d\d(?:[.,]\d+|:\d\d.*)?$")
        table.refuse(
            column, cut, f"a time whose date was cut off, as Excel's mm:ss.0 format does. {_SPREADSHEET}"
        )
        table.refuse(column, bad, f"which is no date with a time of day. {_SPREADSHEET}")
    # Whole minutes are enough for a log that someone typed, but not where waits are read from the stamps.
    if table.layout.shapes and not matches(parts.field("second"), r"\d").any():
        present = parts.is_valid().to_numpy(zero_copy_only=False)
        table.refuse(column, present, f"a time without seconds, as a spreadsheet saves it. {_SPREADSHEET}")
    return parts


def _dayfirst(columns: list[pa.Array]) -> bool | None:
    """What the dates themselves show, if anything."""
    dates = {text for column in columns for text in pc.unique(column).to_pylist() if text}
    found = [m for m in map(_NUMERIC_DATE.fullmatch, dates) if m and len(m[1]) <= 2]
    if any(int(m[1]) > 12 or m[2] == "." for m in found):
        return True
    if any(int(m[3]) > 12 for m in found):
        return False
    # A request that runs past midnight ends on the next day, and not in the next month.
    pairs = (
        pa.table({"from": columns[0], "to": columns[-1]}).group_by(["from", "to"]).aggregate([]).to_pylist()
    )
    nights = [pair for pair in pairs if pair["from"] and pair["to"] and pair["from"] != pair["to"]]
    day = np.timedelta64(1, "D")
    fit = [
        way for way in (True, False) if all(_day(n["to"], way) - _day(n["from"], way) == day for n in nights)
    ]
    return fit[0] if len(fit) == 1 else None


def _day(text: str, dayfirst: bool) -> np.datetime64:
    try:
        if numeric := _NUMERIC_DATE.fullmatch(text):
            first, second, last = int(numeric[1]), int(numeric[3]), int(numeric[4])
            if len(numeric[1]) == 4:
                return np.datetime64(date(first, second, last))
            year = last + 2000 if len(numeric[4]) == 2 else last
            return np.datetime64(date(year, second, first) if dayfirst else date(year, first, second))
        if re.fullmatch(r"\d{8}", text):
            return np.datetime64(date.fromisoformat(text))
        if re.search(r"[A-Za-z]{3}", text) and len(re.findall(r"\d+", text)) == 2:
            return np.datetime64(pd.to_datetime(text, dayfirst=True, format="mixed").date())
    except (ValueError, OverflowError):
        pass
    return np.datetime64("NaT", "D")


def _assemble(
    table: Table, column: str, parts: pa.StructArray, dayfirst: bool | None
) -> tuple[np.ndarray, bool]:
    def number(name: str) -> np.ndarray:
        digits = parts.field(name)
        for mark in ",:" if name == "second" else "":
            digits = pc.replace_substring(digits, mark, ".")
        return pc.ascii_lpad(digits, 1, "0").cast(pa.float64()).fill_null(0).to_numpy()

    present = parts.is_valid().to_numpy(zero_copy_only=False)
    dates = parts.field("date").fill_null("").dictionary_encode()
    codes, texts = dates.indices.to_numpy(), dates.dictionary.to_pylist()
    days = np.array([_day(text, bool(dayfirst)) for text in texts], "datetime64[D]")[codes]
    order = {None: "", True: " with the day first", False: " with the month first"}[dayfirst]
    table.refuse(
        column, present & np.isnat(days), f"which is no date{order}. Correct the row, or pass dayfirst="
    )
    if dayfirst is None:
        other = np.array([_day(text, True) for text in texts], "datetime64[D]")[codes]
        problem = (
            "which is ambiguous: the day or the month could be first. Pass dayfirst=True or dayfirst=False"
        )
        table.refuse(column, present & (days != other), problem)
    hour, half = number("hour"), parts.field("half")
    hour = np.where(matches(half, "."), hour % 12 + 12 * matches(half, "^[Pp]"), hour)
    zoned = matches(parts.field("zone"), ".")
    if zoned.any():
        table.refuse(
            column, present & ~zoned, "which has no zone, unlike other rows. Give all or none a zone"
        )
    offset = (number("hours") * 60 + number("minutes")) * np.where(matches(parts.field("sign"), "-"), -1, 1)
    seconds = (hour * 60 + number("minute") - offset) * 60 + number("second")
    return days + np.round(seconds * 1e6).astype("timedelta64[us]"), bool(zoned.any())


def _from_zone(table: Table, column: str, clock: np.ndarray) -> np.ndarray:
    zone = table.options.tz
    utc = (
        pd.DatetimeIndex(clock)
        .tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        .tz_convert(None)
        .to_numpy()
    )
    table.refuse(
        column,
        np.isnat(utc) & ~np.isnat(clock),
        f"which a daylight-saving change makes ambiguous or impossible in {zone}. Export the times in UTC, "
        "or read the rows before and after that hour separately",
    )
    return utc


def _refuse_clock_change(table: Table, column: str, clock: np.ndarray) -> None:
    """Look on the nights when Europe and North America change their clocks for an hour lost or repeated."""
    first, last = np.fmin.reduce(clock, initial=_NO_TIME), np.fmax.reduce(clock, initial=_NO_TIME)
    if np.isnat(first):
        return
    problem = "where the clock seems to {} for daylight-saving time. Pass its zone: tz='Europe/Berlin'"
    ticks = clock.view(np.int64)
    for year in range(pd.Timestamp(first).year, pd.Timestamp(last).year + 1):
        for earliest, lost in (("03-08", True), ("03-25", True), ("10-25", False), ("11-01", False)):
            sunday = np.busday_offset(f"{year}-{earliest}", 0, "forward", "Sun").astype(clock.dtype)
            if first < sunday + 3 * _HOUR and sunday + _HOUR < last:
                dusk, dawn = ((sunday + hours * _HOUR).astype(np.int64) for hours in (-3, 7))
                night = (ticks > dusk) & (ticks < dawn)
                hours = (clock[night] - sunday) / _HOUR
                night[night] = _after_a_lost_hour(hours) if lost else _in_a_repeated_hour(hours)
                table.refuse(column, night, problem.format("skip an hour" if lost else "go back an hour"))


def _after_a_lost_hour(hours: np.ndarray) -> np.ndarray:
    """The row that follows the night's only empty hour, if that is the one from 01:00 or 02:00."""
    night = np.sort(hours)
    gaps = np.flatnonzero(np.diff(night) >= 1)
    if len(gaps) == 1 and (int(night[gaps[0]]), int(night[gaps[0] + 1])) in ((0, 2), (1, 3)):
        return hours == night[gaps[0] + 1]
    return np.zeros(len(hours), bool)


def _in_a_repeated_hour(hours: np.ndarray) -> np.ndarray:
    """The row at which a log that is otherwise in order steps back."""
    night = np.flatnonzero((hours >= 0) & (hours < 4))
    steps, back = np.diff(hours[night]), np.zeros(len(hours), bool)
    back[night[1:]] = (steps < -0.5) & (steps > -1) & (hours[night[1:]] >= 1)
    return back & (back.sum() == 1)


def seconds(begin: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The span between timestamps, or between times given in seconds."""
    if begin.dtype.kind != "M":
        return end - begin
    spans = (end - begin).astype(SECOND.dtype, copy=False)
    counted = spans.view(np.int64) / 1e9  # several times quicker than dividing by a span
    counted[np.isnat(spans)] = np.nan
    return counted


def later(moment: np.ndarray, span: np.ndarray) -> np.ndarray:
    if moment.dtype.kind != "M":
        return moment + span
    return moment + np.round(span * 1e6).astype("timedelta64[us]")
