"""Seeded synthetic workloads: four kinds of part, `mix` to join them, and `warehouse`, a ready-made mix.

A part is a trace whose `duration` is the time that a request takes alone. Times of day are UTC. A part has a
`cpu`, `memory_bytes` or `read_bytes` column only if it is given `cpu`, `memory_gb` or `read_mb_per_second`.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from zlib import crc32

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from .columns import encode
from .systems.plan import DAY

HOUR = 3600.0
MONDAY = "2026-03-02"
TABLES = ("sales", "orders", "returns", "stock", "shipments", "budget")
_DIMENSIONS = ("region", "product", "channel", "store", "brand", "segment", "campaign", "sales_month")
_REPEAT_SPREAD = 0.08  # log spread of one statement's time alone


def dashboards(
    days: int = 1,
    *,
    user: str = "dashboards",
    label: str = "dashboard",
    per_hour: float = 20.0,
    tiles: int = 8,
    seconds: float = 2.0,
    hours: tuple[float, float] = (7, 19),
    tables: Sequence[str] = TABLES,
    filters: int = 3,
    cpu: float | None = None,
    memory_gb: float | None = None,
    read_mb_per_second: float | None = None,
    start: str = MONDAY,
    seed: int = 0,
) -> pd.DataFrame:
    """Bursts: `per_hour` times an hour someone opens a page, whose `tiles` queries each take a session.

    There is a page for each table, seen under one of `filters` filters. Mornings are the busiest.
    """
    rng = _generator(seed, "dashboards", user, label)
    opened = _arrivals(rng, days, per_hour, hours, peak=0.15)
    view = _popular(rng, len(tables) * filters, len(opened))
    statement = (view[:, None] * tiles + np.arange(tiles)).ravel()
    texts = [
        f"SELECT {_dimension(tile)}, SUM(amount) AS tile_{tile + 1} FROM dw.{table} "
        f"WHERE sales_year = {2026 - year} GROUP BY {_dimension(tile)}"
        for year in range(filters)
        for table in tables
        for tile in range(tiles)
    ]
    submit = np.repeat(opened, tiles) + rng.uniform(0, 0.3, len(statement))
    duration = _durations(rng, statement, len(texts), seconds, 0.5)
    trace = _trace(
        start, submit, duration, np.arange(len(submit)), _same(user, submit), label, statement, texts
    )
    return _with_resources(rng, trace, cpu, memory_gb, read_mb_per_second)


def loads(
    days: int = 1,
    *,
    user: str = "etl",
    label: str = "nightly load",
    at: float = 2.0,
    streams: int = 3,
    steps: int = 8,
    seconds: float = 300.0,
    tables: Sequence[str] = TABLES,
    cpu: float | None = None,
    memory_gb: float | None = None,
    read_mb_per_second: float | None = None,
    start: str = MONDAY,
    seed: int = 0,
) -> pd.DataFrame:
    """Each day at hour `at`, `streams` sessions each run `steps` writes to `tables`, one after another."""
    rng = _generator(seed, "loads", user, label)
    texts = [
        f"INSERT INTO dw.{tables[n % len(tables)]} SELECT * FROM stage.{tables[n % len(tables)]} "
        f"WHERE batch = {n // len(tables) + 1}"
        for n in range(streams * steps)
    ]
    statement = np.tile(np.arange(len(texts)), days)
    session = np.repeat(np.arange(days * streams), steps)
    opened = np.repeat(np.arange(days) * DAY + at * HOUR, streams) + rng.uniform(0, 5, days * streams)
    duration = _durations(rng, statement, len(texts), seconds, 0.4)
    submit = _chained(opened, session, duration + rng.uniform(0.05, 0.4, len(session)))
    trace = _trace(start, submit, duration, session, _same(user, submit), label, statement, texts)
    return _with_resources(rng, trace, cpu, memory_gb, read_mb_per_second)


def adhoc(
    days: int = 1,
    *,
    users: Sequence[str] = ("analyst_1", "analyst_2", "analyst_3", "analyst_4"),
    label: str | None = None,
    per_hour: float = 40.0,
    seconds: float = 8.0,
    spread: float = 1.4,
    hours: tuple[float, float] = (8, 18),
    statements: int = 300,
    tables: Sequence[str] = TABLES,
    cpu: float | None = None,
    memory_gb: float | None = None,
    read_mb_per_second: float | None = None,
    start: str = MONDAY,
    seed: int = 0,
) -> pd.DataFrame:
    """Sittings of about five queries with time to think between. Durations are log-normal around the median
    `seconds`; at the default `spread`, one statement in a hundred takes over 25 times as long."""
    rng = _generator(seed, "adhoc", *users, label)
    opened = _arrivals(rng, days, per_hour / 5, hours, peak=0.5)
    session = np.repeat(np.arange(len(opened)), rng.geometric(1 / 5, len(opened)))
    statement = rng.integers(statements, size=len(session))
    texts = [_question(n, tables) for n in range(statements)]
    duration = _durations(rng, statement, statements, seconds, spread)
    submit = _chained(opened, session, duration + 20 + rng.exponential(120, len(session)))
    who = pd.Categorical.from_codes(rng.integers(len(users), size=len(opened))[session], list(users))
    trace = _trace(start, submit, duration, session, who, label, statement, texts)
    return _with_resources(rng, trace, cpu, memory_gb, read_mb_per_second)


def steady(
    requests: int,
    *,
    user: str = "app",
    label: str | None = None,
    per_hour: float = 360.0,
    seconds: float = 5.0,
    statements: int = 50,
    tables: Sequence[str] = TABLES,
    cpu: float | None = None,
    memory_gb: float | None = None,
    read_mb_per_second: float | None = None,
    start: str = MONDAY,
    seed: int = 0,
) -> pd.DataFrame:
    """Poisson arrivals around the clock, each in a session of its own."""
    rng = _generator(seed, "steady", user, label)
    submit = rng.exponential(HOUR / per_hour, requests).cumsum()
    statement = rng.integers(statements, size=requests)
    texts = [
        f"SELECT * FROM dw.{tables[n % len(tables)]} WHERE order_id = {n + 1}" for n in range(statements)
    ]
    duration = _durations(rng, statement, statements, seconds, 0.5)
    trace = _trace(start, submit, duration, np.arange(requests), _same(user, submit), label, statement, texts)
    return _with_resources(rng, trace, cpu, memory_gb, read_mb_per_second)


def mix(*parts: pd.DataFrame) -> pd.DataFrame:
    """Several parts as one trace in order of arrival, with request and session ids that do not clash."""
    order = pd.concat([part["submit"] for part in parts], ignore_index=True).argsort(kind="stable").to_numpy()
    columns = {"request_id": np.arange(1, len(order) + 1), "session_id": _sessions(parts, order)}
    for name in dict.fromkeys(name for part in parts for name in part if name not in columns):
        pieces = [part[name] if name in part else pd.Series(np.nan, part.index) for part in parts]
        if all(piece.dtype == "category" for piece in pieces):
            columns[name] = union_categoricals(pieces, sort_categories=True).take(order)
        else:
            columns[name] = pd.concat(pieces).array.take(order)
    return pd.DataFrame(columns, copy=False)


def _sessions(parts: Sequence[pd.DataFrame], order: np.ndarray) -> np.ndarray:
    sessions, taken = [], 0
    for part in parts:
        codes, distinct = encode(part["session_id"])
        sessions.append(codes + taken)
        taken += len(distinct)
    return np.add(encode(np.concatenate(sessions, dtype=np.int64)[order])[0], 1, dtype=np.int64)


def warehouse(
    days: int = 1,
    *,
    requests: int | None = None,
    busy: float = 1.0,
    cpu: bool = False,
    memory: bool = False,
    reads: bool = False,
    start: str = MONDAY,
    seed: int = 0,
) -> pd.DataFrame:
    """Dashboards, a load that ends about when they wake, and analysts: some 2,400 requests a day.

    `busy` multiplies the daytime traffic. With `requests`, the trace has that many rows, over as many days as
    it takes. `cpu`, `memory` and `reads` add those columns and change nothing else.
    """
    if requests is not None:
        days = ceil(requests / (2200 * busy + 32)) + 2

    def usual(share: float, gb: float, mb_per_second: float) -> dict:
        return {
            "cpu": share if cpu else None,
            "memory_gb": gb if memory else None,
            "read_mb_per_second": mb_per_second if reads else None,
            "start": start,
            "seed": seed,
        }

    trace = mix(
        dashboards(days, per_hour=20 * busy, **usual(0.08, 0.5, 50)),
        loads(days, at=5.5, streams=4, seconds=800, **usual(0.25, 12, 150)),
        adhoc(days, per_hour=40 * busy, **usual(0.15, 3, 200)),
    )
    return trace if requests is None else trace.iloc[:requests].copy(deep=False)


def _generator(seed: int, *names: str | None) -> np.random.Generator:
    """Parts that share a seed still draw independently."""
    return np.random.default_rng([seed, crc32(repr(names).encode())])


def _arrivals(
    rng: np.random.Generator, days: int, per_hour: float, hours: tuple[float, float], peak: float
) -> np.ndarray:
    """A Poisson process within `hours`, busiest at the fraction `peak` of the way through them."""
    first, last = hours
    if not 0 <= first < last <= 24:
        raise ValueError(f"hours is {hours}, but must run forward between 0 and 24")
    count = rng.poisson(days * per_hour * (last - first))
    through = np.where(rng.random(count) < 0.5, rng.random(count), rng.triangular(0, peak, 1, count))
    return np.sort(rng.integers(max(days, 1), size=count) * DAY + (first + through * (last - first)) * HOUR)


def _popular(rng: np.random.Generator, choices: int, count: int) -> np.ndarray:
    weights = 1 / np.arange(1, choices + 1)
    return rng.choice(choices, count, p=weights / weights.sum())


def _durations(
    rng: np.random.Generator, statement: np.ndarray, statements: int, median: float, spread: float
) -> np.ndarray:
    usual = median * rng.lognormal(0, spread, statements)
    return np.maximum(usual[statement] * rng.lognormal(0, _REPEAT_SPREAD, len(statement)), 0.001).round(3)


def _chained(opened: np.ndarray, session: np.ndarray, takes: np.ndarray) -> np.ndarray:
    """Arrivals when each request of a session follows the last. `session` is sorted and counts from 0."""
    before = takes.cumsum() - takes
    return (opened - before[np.searchsorted(session, np.arange(len(opened)))])[session] + before


def _dimension(n: int) -> str:
    return _DIMENSIONS[n % len(_DIMENSIONS)]


def _question(n: int, tables: Sequence[str]) -> str:
    recent = " AND f.sold_at < CURRENT_TIMESTAMP" if n % 7 == 0 else ""
    return (
        f"SELECT f.{_dimension(n)}, COUNT(*), AVG(f.amount)\nFROM dw.{tables[n % len(tables)]} AS f\n"
        f"JOIN dw.customers AS c ON c.customer_id = f.customer_id\n"
        f"WHERE c.account = 'AC-{10_007 + n * 13}'{recent}\nGROUP BY f.{_dimension(n)}"
    )


def _same(name: str | None, like: np.ndarray) -> pd.Categorical:
    names = pd.Index([name or ""])[: name is not None]
    return pd.Categorical.from_codes(np.full(len(like), len(names) - 1, np.int8), names)


def _trace(
    start: str,
    submit: np.ndarray,
    duration: np.ndarray,
    session: np.ndarray,
    user: pd.Categorical,
    label: str | None,
    statement: np.ndarray,
    texts: list[str],
) -> pd.DataFrame:
    order = np.argsort(submit, kind="stable")
    since = (submit[order] * 1000).round().astype("timedelta64[ms]")
    return pd.DataFrame(
        {
            "request_id": np.arange(1, len(order) + 1),
            "session_id": session[order] + 1,
            "submit": (pd.to_datetime(start, utc=True) + pd.TimedeltaIndex(since)).as_unit("us"),
            "duration": duration[order],
            "user": user.take(order),
            "label": _same(label, order),
            "sql": pd.Categorical.from_codes(statement[order], texts),
        },
        copy=False,
    )


def _with_resources(
    rng: np.random.Generator,
    trace: pd.DataFrame,
    cpu: float | None,
    memory_gb: float | None,
    read_mb_per_second: float | None,
) -> pd.DataFrame:
    """Each statement needs the same every time, scattered around the given medians."""
    statement = trace["sql"].array.codes
    scatter = rng.lognormal(0, 0.3, (3, len(trace["sql"].array.categories)))
    if cpu is not None:
        trace["cpu"] = np.minimum(cpu * scatter[0], 1.0).round(4)[statement]
    if memory_gb is not None:
        trace["memory_bytes"] = (memory_gb * 2**30 * scatter[1]).round()[statement]
    if read_mb_per_second is not None:
        trace["read_bytes"] = (
            (read_mb_per_second * 2**20 * scatter[2])[statement] * trace["duration"]
        ).round()
    return trace
