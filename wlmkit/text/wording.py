"""Numbers and lists as people say them, for charts, pages and the console."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf, isnan
from typing import Any

import numpy as np
import pandas as pd

METRICS = {
    "requests": "requests",
    "failed": "failed",
    "waited": "waited",
    "wait_mean": "mean wait",
    "wait_p95": "p95 wait",
    "latency_mean": "mean latency",
    "latency_p50": "median latency",
    "latency_p95": "p95 latency",
    "latency_max": "longest latency",
    "wait_total": "total wait",
    "blocked_by": "held by",
}


def is_span(metric: str) -> bool:
    return metric.startswith(("wait_", "latency"))


def span(seconds: float) -> str:
    if isnan(seconds):
        return "n/a"
    if seconds == inf:
        return "never"
    if seconds < 0:
        return f"-{span(-seconds)}"
    if seconds >= 7200:
        return f"{round(seconds / 3600, 1):,g} h"
    if seconds >= 180:
        return f"{round(seconds / 60, 1):g} min"
    return f"{round(seconds, 2 if seconds < 1 else 1 if seconds < 100 else 0):g} s"


def change(before: float, after: float) -> str:
    """Empty unless both are known and differ by at least one percent and a hundredth of a second."""
    if not abs(after - before) >= max(0.01 * before, 0.01):
        return ""
    if before < 0.01:
        return f"+{span(after)}"
    return f"{after / before:,.1f}x" if after >= 2 * before else f"{max(after / before - 1, -0.99):+.0%}"


def number(value: float) -> str:
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:,.2f}".rstrip("0").removesuffix(".")


def heading(column: object) -> str:
    return METRICS.get(str(column), str(column))


def cell(value: Any, in_seconds: bool = False) -> str:
    """A value as a table shows it."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and isnan(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer) and not in_seconds:
        return f"{value:,}" if abs(int(value)) < 10**15 else str(value)
    if isinstance(value, int | float | np.number):
        return span(float(value)) if in_seconds else number(float(value))
    return f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, pd.Timestamp) else str(value)


def moment(when: Any) -> str:
    return f"{when:%a %d %b %H:%M}" if isinstance(when, pd.Timestamp) else f"{number(when)} s"


def between(low: float, high: float) -> str:
    return span(low) if span(low) == span(high) else f"{span(low)} to {span(high)}"


def period(begin: Any, end: Any) -> str:
    same_day = isinstance(begin, pd.Timestamp) and begin.date() == end.date()
    if same_day and end - begin < pd.Timedelta(minutes=10):
        return f"{moment(begin)}:{begin:%S} to {end:%H:%M:%S}"
    return f"{moment(begin)} to {f'{end:%H:%M}' if same_day else moment(end)}"


def counted(count: int, noun: str = "request") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def longer(increase: float) -> str:
    return f"{increase:.0%} longer" if increase < 1 else f"{1 + increase:,.1f} times as long"


def some_of(names: Iterable[object], shown: int = 4) -> str:
    """The first few names in order, and a count of the rest."""
    texts = sorted(map(str, names))
    return ", ".join(texts[:shown]) + (f" and {len(texts) - shown} more" if len(texts) > shown else "")


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())
