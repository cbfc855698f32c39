"""Systems over time: scaling, pausing and changes of configuration."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from heapq import merge
from itertools import count, takewhile
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Columns, Trace
from ..errors import ConfigError
from .plan import Plan
from .system import Notice, Setting, System

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_RECURRING = re.compile(rf"(?:({'|'.join(WEEKDAYS)})[a-z]*\s+)?([01]?\d|2[0-3]):([0-5]\d)", re.IGNORECASE)

Change = tuple[pd.Timestamp, System | None]


@dataclass(frozen=True, order=True)
class Recurring:
    at: time
    weekday: int = -1  # every day; sorts first, so that a weekday's entry overrides a daily one

    def __str__(self) -> str:
        return f"{WEEKDAYS[self.weekday].title() if self.weekday >= 0 else 'daily'} {self.at:%H:%M}"


@dataclass(frozen=True, repr=False, init=False)
class Schedule(System):
    """`first`, then each change at its time. None pauses the system.

    A time is "02:00" (daily), "Sat 00:00" (weekly), a date and time, or seconds for a trace in seconds.
    Two or more recurring changes form a cycle that is already turning when the trace begins.
    """

    first: System
    changes: tuple[tuple[Recurring | pd.Timestamp, System | None], ...]
    tz: str

    def __init__(self, first: System, changes: Mapping[Any, System | None], tz: str = "UTC") -> None:
        for system in (first, *(system for system in changes.values() if system is not None)):
            if (
                type(system) is not type(first)
                or not isinstance(system, System)
                or isinstance(system, Schedule)
            ):
                raise ConfigError(f"a schedule holds systems of one kind, not a {type(system).__name__}")
        try:
            pd.Timestamp(0, tz=tz)
        except (KeyError, ValueError) as error:
            raise ConfigError(f"{tz!r} is not a time zone such as 'Europe/Berlin'") from error
        parsed = tuple((_moment(when, tz), system) for when, system in changes.items())
        for name, value in (("first", first), ("changes", parsed), ("tz", tz)):
            object.__setattr__(self, name, value)

    @property
    def systems(self) -> list[System]:
        distinct = [self.first]
        distinct += (s for _, s in self.changes if s is not None and s not in distinct)
        return distinct

    def changes_from(self, begin: pd.Timestamp) -> Iterator[Change]:
        """What is in force at `begin`, then each change. Endless if any recurs."""
        dated = sorted(((w, s) for w, s in self.changes if not isinstance(w, Recurring)), key=lambda c: c[0])
        pending: Change = (begin, self.first)
        for when, system in merge(self._recurrences(begin), dated, key=lambda change: change[0]):
            if when > pending[0]:
                yield pending
            pending = (max(when, begin), system)
        yield pending

    def _recurrences(self, begin: pd.Timestamp) -> Iterator[Change]:
        recurring = sorted(((w, s) for w, s in self.changes if isinstance(w, Recurring)), key=lambda c: c[0])
        first_day = begin.tz_convert(self.tz).date() - timedelta(days=7 if len(recurring) > 1 else 0)
        for day in (first_day + timedelta(days) for days in count()) if recurring else ():
            for when, system in recurring:
                if when.weekday in (-1, day.weekday()):
                    yield to_utc(pd.Timestamp(datetime.combine(day, when.at)), self.tz), system

    def phases(self, begin: Any, end: Any) -> list[tuple[Any, Any, System | None]]:
        """(from, to, system) for the period, in timestamps, or in seconds if it is given in seconds."""
        first, last = _instant(begin, "UTC"), _instant(end, "UTC")
        changes = list(takewhile(lambda c: c[0] < last or c[0] == first, self.changes_from(first)))
        changes = [c for at, c in enumerate(changes) if at == 0 or c[1] != changes[at - 1][1]]
        bounds: list[Any] = [*(when for when, _ in changes), last]
        if isinstance(begin, Real):
            bounds = [bound.timestamp() for bound in bounds]
        return [(bounds[at], bounds[at + 1], system) for at, (_, system) in enumerate(changes)]

    def _mapped(self, change: Callable[[System], System]) -> Schedule:
        changed = {when: system and change(system) for when, system in self.changes}
        return Schedule(change(self.first), changed, self.tz)

    def apply(self, sql: str) -> Schedule:
        """The statements apply to every system in the schedule."""
        return self._mapped(lambda system: system.apply(sql))

    def to_sql(self, since: System | None = None) -> str:
        """The script for the first system. SQL cannot schedule, so new timed changes follow as comments."""
        script = self.first.to_sql(first_system(since) if since else None)
        if isinstance(since, Schedule) and since._times == self._times:
            return script
        before = self.first
        for when, system in self.changes:
            steps = "pause" if system is None else system.to_sql(before) or "resume"
            script += f"\n-- At {when} ({self.tz}):\n" + "".join(f"--   {s}\n" for s in steps.splitlines())
            before = system or before
        return script

    def rollback(self, what_if: System, trace: Trace) -> str:
        if isinstance(what_if, Schedule) and self._times == what_if._times:
            return self.first.rollback(what_if.first, trace)
        return self.to_sql(since=what_if)

    @property
    def _times(self) -> list[Recurring | pd.Timestamp]:
        return [when for when, _ in self.changes]

    def classify(self, trace: pd.DataFrame) -> pd.DataFrame:
        if trace.empty:
            return self.first.classify(trace)
        phases = self.phases(trace["submit"].min(), trace["submit"].max())
        submit = trace["submit"]
        if submit.dtype.kind == "M":
            submit = pd.to_datetime(submit, utc=True)
        systems = self.systems
        in_force = np.array([systems.index(system or self.first) for _, _, system in phases])
        chosen = in_force[pd.Index([start for start, _, _ in phases]).searchsorted(submit, "right") - 1]
        parts = [systems[index].classify(trace[chosen == index]) for index in np.unique(chosen)]
        names = [name for name, kind in parts[0].dtypes.items() if kind == "category"]
        joined = pd.concat([part.astype(dict.fromkeys(names, object)) for part in parts])
        in_order = joined.iloc[np.argsort(np.argsort(chosen, kind="stable"))]
        return in_order.astype(dict.fromkeys(names, "category"))

    def plan(self, trace: Columns, ran_on: System) -> Plan:
        return self.first.plan(trace, first_system(ran_on))

    def table(self) -> pd.DataFrame:
        rows = {"first": self.first.title} | {str(w): s.title if s else "paused" for w, s in self.changes}
        return pd.DataFrame({"system": rows}).rename_axis(f"from ({self.tz})")

    @property
    def title(self) -> str:
        return f"{self.first.title}, on a schedule"

    @property
    def hourly_cost(self) -> float | None:
        """The mean over a week that begins with the last dated change, before any rounding to whole hours."""
        if self.first.hourly_cost is None:
            return None
        dated = [when for when, _ in self.changes if not isinstance(when, Recurring)]
        begin, week = max(dated, default=pd.Timestamp(0, tz="UTC")), pd.Timedelta(days=7)
        return sum((b - a) / week * (s.hourly_cost or 0) for a, b, s in self.phases(begin, begin + week) if s)

    @property
    def cache_state(self) -> Hashable:
        states = tuple(system.cache_state for system in self.systems)
        return states[0] if len(set(states)) == 1 else (states, tuple(self._times))

    def settings(self) -> list[Setting]:
        """Those that have one value throughout."""
        others = [{(s.group, s.name, s.value) for s in system.settings()} for system in self.systems[1:]]
        return [s for s in self.first.settings() if all((s.group, s.name, s.value) in o for o in others)]

    def isolate(self, trace: Trace, user: str, label: str | None = None) -> str | None:
        return self.first.isolate(trace, user, label)

    def assign(self, trace: Trace, user: str, group: str, label: str | None = None) -> str | None:
        return self.first.assign(trace, user, group, label)

    def check(self, trace: Trace | None = None) -> list[Notice]:
        checked = (system.check(trace if system is self.first else None) for system in self.systems)
        return list(dict.fromkeys(notice for notices in checked for notice in notices))


def first_system(system: System) -> System:
    return system.first if isinstance(system, Schedule) else system


def systems_of(system: System) -> list[System]:
    if not isinstance(system, System):
        raise ConfigError(f"expected a system such as synapse.Pool('DW1000c'), not a {type(system).__name__}")
    return system.systems if isinstance(system, Schedule) else [system]


def to_utc(stamp: pd.Timestamp, tz: str) -> pd.Timestamp:
    if stamp.tz is None:
        stamp = stamp.tz_localize(tz, ambiguous=True, nonexistent="shift_forward")
    return stamp.tz_convert("UTC")


def _instant(when: Any, tz: str) -> pd.Timestamp:
    if isinstance(when, Real):
        return pd.Timestamp(round(float(when) * 1e9), tz="UTC")
    return to_utc(pd.Timestamp(when), tz)


def _moment(when: Any, tz: str) -> Recurring | pd.Timestamp:
    if isinstance(when, Recurring):
        return when
    if isinstance(when, time):
        return Recurring(when)
    if isinstance(when, str) and (match := _RECURRING.fullmatch(when.strip())):
        return Recurring(
            time(int(match[2]), int(match[3])), WEEKDAYS.index(match[1].lower()) if match[1] else -1
        )
    try:
        return _instant(when if isinstance(when, Real | date) else datetime.fromisoformat(when), tz)
    except (TypeError, ValueError, OverflowError) as error:
        raise ConfigError(
            f"{when!r} is not a time like '02:00', 'Sat 00:00' or '2027-01-05 06:00'"
        ) from error
