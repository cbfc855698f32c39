"""Any other log, through a map from trace columns to its headers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.codes import OUTCOMES, UNFINISHED
from ..errors import TraceError
from ..strings import categorical, coded, matches
from ..text.wording import counted, words
from . import assembly
from .assembly import IDENTITY, MOMENTS, SPANS
from .layout import Layout, plain
from .table import Table
from .times import later, seconds, times

Units = str | Mapping[str, str] | None

_TEXT = (*IDENTITY, "frontend", "cluster", "blocked_by")
_TIMED = (*SPANS, *words("delay lock_wait cancel_after cpu_work cpu_seconds move_seconds return_seconds"))
_AMOUNTS = words("cpu grant memory_bytes read_bytes remote_read_bytes result_bytes scan_bytes scan_rows")
_FLAGS = {"nice": False, "governed": True}
COLUMNS = (*MOMENTS, *_TIMED, *_TEXT, *_AMOUNTS, *_FLAGS, "outcome", "result_cache_hit")
_PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0, "min": 1 / 60, "h": 1 / 3600}
_UNIT_WORDS = {"nanoseconds": "ns", "microseconds": "us", "milliseconds": "ms", "millis": "ms"}
_UNIT_WORDS |= {"seconds": "s", "sec": "s", "minutes": "min", "hours": "h"}
_SERIAL = "excel"
_EPOCH_FROM, _EPOCH_TO = 3e8, 7e9  # seconds: 1979 to 2191
_ROUNDING_SECONDS = 1.001
_OUTCOMES = {name: code for code, name in enumerate(OUTCOMES)}
_OUTCOMES |= dict.fromkeys(("success", "succeeded", "finished", "ok"), _OUTCOMES["completed"])
_OUTCOMES |= dict.fromkeys(("fail", "failure", "error"), _OUTCOMES["failed"])
_OUTCOMES |= dict.fromkeys(("canceled", "aborted"), _OUTCOMES["cancelled"])
_OUTCOMES |= dict.fromkeys(("running", "queued"), UNFINISHED)

SAVED_TRACE = Layout("a saved trace", ("submit",), COLUMNS)


def layouts(columns: Mapping[str, str]) -> dict[Layout, dict[str, str]]:
    """A layout for each way round that the map can be meant, the documented one first."""
    ways = [
        {name: plain(header) for name, header in pairs}
        for pairs in (list(columns.items()), [(name, header) for header, name in columns.items()])
        if all(name in COLUMNS for name, _ in pairs) and len(dict(pairs)) == len(pairs)
    ]
    if not ways or not columns:
        unknown = ", ".join(repr(name) for name in columns if name not in COLUMNS) or "nothing"
        raise TraceError(f"columns= names {unknown}. Its keys are trace columns: {', '.join(COLUMNS)}")
    return {Layout("the log that columns= describes", tuple(way.values()), COLUMNS): way for way in ways}


def trace(tables: Sequence[Table], columns: Mapping[str, str], units: Units) -> pd.DataFrame:
    """In the order of the files. Without `columns`, the tables are saved traces."""
    logs = assembly.requests_among(tables, *(table.layout for table in tables))
    frames = [_Log(log, columns, units).frame() for log in logs]
    if len({frame["submit"].dtype for frame in frames}) > 1:
        raise TraceError(f"{logs[0].name} and the other files do not all have dates. Read them separately")
    frame = assembly.stacked(frames)
    notes: list[str] = []
    if "request_id" in frame and frame["request_id"].dropna().duplicated().any():
        frame = assembly.without_repeats(frame, ["submit", *frame.columns.drop("submit")], notes)
        if reused := frame["request_id"].dropna().duplicated().sum():
            notes.append(f"Kept {counted(reused, 'row')} with the duplicate id of a different request.")
    return assembly.finished(frame, tables, notes)


class _Log:
    def __init__(self, table: Table, columns: Mapping[str, str], units: Units) -> None:
        self.table = table
        self.is_log = bool(columns)
        # A header that happens to be a trace column's name may mean something else, so few are taken unasked.
        unasked = COLUMNS if not columns else [*IDENTITY]
        if columns and not set(columns) & set(MOMENTS):
            unasked = [*unasked, "submit"]
        if columns and not set(columns) & {"duration", "latency", "end"}:
            unasked = [*unasked, "duration", "start", "end"]
        self.headers = {name: name for name in unasked if name in table and name not in columns.values()}
        self.headers |= columns
        self.units = {plain(key): unit for key, unit in units.items()} if isinstance(units, Mapping) else {}
        self.default_unit = None if isinstance(units, Mapping) else units
        for key in self.units.keys() - {*self.headers, *self.headers.values()}:
            raise TraceError(
                f"units= names {key!r}, which is not among the columns: {', '.join(self.headers)}"
            )

    def frame(self) -> pd.DataFrame:
        table, found = self.table, dict[str, Any]()
        for name, header in self.headers.items():
            if name == "request_id":
                found[name] = table.ids(header).to_pandas()
            elif name == "session_id":
                found[name] = categorical(*coded(table.ids(header)), distinct=True)
            elif name == "sql":
                found[name] = table.long_text(header)
            elif name in _TEXT:
                found[name] = table.text(header, pc.utf8_lower if name == "importance" else None)
            elif name in _TIMED:
                found[name] = self._span(name)
            elif name in _FLAGS:
                found[name] = table.flags(header, _FLAGS[name])
            elif name == "outcome":
                found[name] = assembly.outcomes(table.choice(header, _OUTCOMES, None))
            elif name not in MOMENTS:
                found[name] = table.amounts(header) if name in _AMOUNTS else table.numbers(header)
        return pd.DataFrame(found | self._timing(found | self._moments()), copy=False)

    def _per_second(self, name: str) -> float:
        header = self.headers[name]
        named = re.search(r"[ _(\[](ms|us|ns|millis|milliseconds|microseconds|minutes)[)\]]?$", header)
        unit = (
            self.units.get(name)
            or self.units.get(header)
            or self.default_unit
            or (named[1] if named else "s")
        )
        if _UNIT_WORDS.get(unit, unit) not in _PER_SECOND:
            raise TraceError(f"units= has {unit!r}, but takes {', '.join(_PER_SECOND)}")
        return _PER_SECOND[_UNIT_WORDS.get(unit, unit)]

    def _span(self, name: str) -> np.ndarray:
        table, header = self.table, self.headers[name]
        if pa.types.is_duration(table.cells[header].type):
            spans = table.cells[header].to_numpy() / np.timedelta64(1, "s")
        elif matches(table.raw(header)[:100], ":").any():
            spans = (
                pd.to_timedelta(table.strings(header).to_pandas(), errors="coerce")
                .dt.total_seconds()
                .to_numpy()
            )
            table.refuse(
                header, np.isnan(spans) & table.test(header, "."), "which is no span such as 0:01:30"
            )
        else:
            return table.spans(header, self._per_second(name))
        table.refuse(header, spans < 0, "but cannot be negative. Correct or remove the row")
        return spans

    def _moments(self) -> dict[str, np.ndarray]:
        table = self.table
        headers = {name: self.headers[name] for name in MOMENTS if name in self.headers}
        if not headers:
            raise TraceError(f"{table.name}: columns= must say which header holds submit, start or end")
        first = next(iter(headers.values()))
        opening = table.filter(np.arange(len(table)) == table.raw(first).is_valid().index(True).as_py())
        if not opening.is_numeric(first) or self._has_serial_dates(*next(iter(headers.items()))):
            return dict(zip(headers, times(table, *headers.values(), local=True), strict=True))
        moments = {name: table.numbers(header) / self._per_second(name) for name, header in headers.items()}
        for name, values in moments.items():
            problem = (
                "which is no time in this unit. Name the unit, as in units='ms' or units={'submit': 'ms'}"
            )
            table.refuse(headers[name], np.abs(values) > _EPOCH_TO, problem)
        if not (next(iter(moments.values())) > _EPOCH_FROM).any():
            return moments
        return {name: later(np.array(0, "datetime64[ns]"), values) for name, values in moments.items()}

    def _has_serial_dates(self, name: str, header: str) -> bool:
        """Seconds and a spreadsheet's days look alike between these bounds, which are 2009 and 2050."""
        values = self.table.numbers(header)
        unit = self.units.get(name) or self.units.get(header)
        if (
            unit not in (None, _SERIAL)
            or not ((values > 40_000) & (values < 55_000)).all()
            or not (values % 1).any()
        ):
            return False
        problem = (
            f"which could be a spreadsheet's date. Pass units={{{name!r}: {_SERIAL!r}}}, or another unit"
        )
        self.table.refuse(header, np.full(len(values), unit is None), problem)
        return True

    def _timing(self, given: dict[str, Any]) -> dict[str, Any]:
        """All six timing columns from those that are given."""
        known = {name: given[name] for name in (*MOMENTS, *SPANS) if name in given}
        if not self.is_log and set(known) == {"submit", "duration"}:
            self._check(known, np.zeros(len(self.table), bool))
            return known
        _derive(known)
        if len(known) < 6 and "wait" not in known:
            # A log that cannot show waits.
            _derive(known, wait=np.zeros(len(self.table)))
            known["wait"] = np.full(len(self.table), np.nan)
        if len(known) < 6:
            raise TraceError(
                f"{self.table.name}: no column says how long requests took. Name duration in columns="
            )
        outcome = given.get("outcome", assembly.outcomes(np.zeros(len(self.table))))
        unfinished = outcome.codes == UNFINISHED
        # A request that left the queue without starting.
        left = np.isnan(known["start"]) & ~np.isnan(known["end"]) & (outcome.codes > _OUTCOMES["cached"])
        known["duration"] = np.where(
            (left | unfinished) & np.isnan(known["duration"]), 0.0, known["duration"]
        )
        known["wait"] = np.where(left, known["latency"], known["wait"])
        self._check(known, left | unfinished)
        return known | {"outcome": outcome}

    def _check(self, known: dict[str, Any], excused: np.ndarray) -> None:
        table, remedy = self.table, "Correct or remove the row, or check columns= and units="
        headers = {name: self.headers[name] for name in known if name in self.headers}
        for name, header in headers.items():
            needed = name == "submit" or (name != "wait" and ~excused)
            table.refuse(
                header, np.isnan(known[name]) & needed, f"but the request needs its {name}. {remedy}"
            )
        for span, begin, end in _SUMS:
            if {span, begin, end} <= known.keys():
                header = next(
                    headers[name] for name in (end, span, begin, *reversed(headers)) if name in headers
                )
                table.refuse(header, known[span] < -1e-6, f"which puts {end} before {begin}. {remedy}")
                off = np.abs(seconds(known[begin], known[end]) - known[span]) > _ROUNDING_SECONDS
                table.refuse(header, off, f"but {end} minus {begin} is not the {span}. {remedy}")
                known[span] = np.maximum(known[span], 0.0)
        if "wait" in known and not np.isnan(known["wait"]).all():
            header = next(iter(headers.values()))
            table.refuse(
                headers.get("wait", header), np.isnan(known["wait"]) & ~excused, f"with no wait. {remedy}"
            )


_SUMS = (("wait", "submit", "start"), ("duration", "start", "end"), ("latency", "submit", "end"))


def _derive(known: dict[str, Any], **assumed: np.ndarray) -> None:
    """Any two of a span, its beginning and its end give the third."""
    known.update(assumed)
    for _ in range(3):
        for span, begin, end in _SUMS:
            if span not in known and begin in known and end in known:
                known[span] = seconds(known[begin], known[end])
            elif span in known and begin in known and end not in known:
                known[end] = later(known[begin], known[span])
            elif span in known and end in known and begin not in known:
                known[begin] = later(known[end], -known[span])
