"""Changes to the workload, from trace to trace.

Keywords choose the requests: `user="etl"`, `label=["a", "b"]`, or any other column; with none, all of them.
For a recording, pass the change to the replay, which first takes that day's contention out:

    wlm.replay(trace, system, change=lambda trace: changes.multiply(trace, 2, user="dashboards"))
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import time
from heapq import heappush, heapreplace
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Factor
from ..errors import TraceError
from ..metrics import grouping
from ..replaying.load import MAX_REQUESTS
from ..systems.plan import DAY
from .chains import Chains
from .copies import Copies, delayed, renamed


def multiply(
    trace: pd.DataFrame, factor: float, *, within: float = 300.0, seed: int = 0, **chosen: Any
) -> pd.DataFrame:
    """`factor` times as many of the chosen requests: 2 doubles them, and 0.5 halves them.

    Whole bursts and chains are copied, into new sessions, each to a random moment in the `within` seconds
    after its original. The originals keep their index labels if those are integers.
    """
    chains = Chains.of(trace, chosen)
    rows = np.flatnonzero(chains.chosen)
    if not 0 <= factor * len(rows) <= MAX_REQUESTS:
        raise TraceError(f"factor is {factor}, but must give between 0 and {MAX_REQUESTS:,} requests")
    rng, burst = np.random.default_rng(seed), chains.bursts(rows)
    bursts = burst.max() + 1
    times = int(factor) + (rng.permutation(bursts) < round(factor % 1 * bursts))[burst]
    if factor <= 1:
        return chains.without(rows[times == 0])
    copies = Copies.of(chains, rows, burst, times - 1, rng.uniform(0, within, int(np.ceil(factor)) * bursts))
    own = trace.assign(gap=chains.gap) if "session_id" in trace else trace
    del chains, rows, burst, times  # they take more memory than the trace
    return copies.merged_into(own)


def move(
    trace: pd.DataFrame, to: str, *, tz: str = "UTC", idle: float = 1800.0, **chosen: Any
) -> pd.DataFrame:
    """Start each job of the chosen requests at the nearest `to`, a time such as "02:00" in the zone `tz`.

    A job keeps its own spacing, and ends once `idle` seconds pass with nothing to do. The column `moved`
    marks its requests, so that rules for a time of day are read again.
    """
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", str(to).strip())):
        raise TraceError(f"to is {to!r}, but must be a time of day such as '02:00'")
    chains = Chains.of(trace, chosen)
    rows = chains.in_order(np.flatnonzero(chains.chosen))
    busy_until = np.maximum.accumulate(chains.submit[rows] + trace["duration"].to_numpy(float)[rows])
    opens = np.append(True, chains.submit[chains.head[rows[1:]]] - busy_until[:-1] > idle)
    began = chains.submit[rows[opens]]
    shifts = np.zeros(len(trace))
    shifts[rows] = (_nearest(began, time(int(match[1]), int(match[2])), tz) - began)[opens.cumsum() - 1]
    moved = chains.detached()
    moved["submit"] = delayed(trace["submit"], shifts)
    moved["moved"] = chains.chosen | trace.get("moved", False)
    shared = rows[np.isin(chains.session[rows], chains.session[~chains.chosen])]
    if len(shared):
        moved["session_id"] = renamed(trace["session_id"], shared, pd.factorize(chains.session[shared])[0])
    return moved


def limit_parallel(
    trace: pd.DataFrame, limit: int, *, by: str | Sequence[str] = "user", **chosen: Any
) -> pd.DataFrame:
    """Each client (each value of `by`) sends at most `limit` of the chosen requests at once, as Power BI does
    with parallel loading off. Requests are dealt to `limit` sessions, and each session runs one at a time.

    A request that waits in the client is submitted later, so its latency hides that wait: compare `wlm.jobs`.
    """
    if not (limit >= 1 and limit == int(limit)):
        raise TraceError(f"limit is {limit}, but must be a whole number of at least 1")
    chains = Chains.of(trace, chosen)
    rows = chains.in_order(np.flatnonzero(chains.chosen))
    heads, chain = np.unique(chains.head[rows], return_inverse=True)
    takes = np.bincount(chain, trace["duration"].to_numpy(float)[rows])
    client = grouping(trace, None if by == "user" and by not in trace else by)[0][heads]
    order = np.argsort(chains.submit[heads], kind="stable")
    lanes = np.empty(len(heads), np.int64)
    lanes[order] = _deal(client[order], chains.submit[heads][order], takes[order], int(limit))
    limited = chains.detached()
    limited["session_id"] = renamed(
        trace.get("session_id", pd.Series(chains.session)), rows, pd.factorize(lanes[chain])[0]
    )
    # A chain's steps stand right behind its head, so that no other chain of the session comes between.
    place = np.where(chains.chosen, chains.head, np.arange(len(trace)))
    limited["submit"] = trace["submit"].array.take(place)
    limited["gap"] = limited.get("gap", np.nan)
    return limited.iloc[np.lexsort((chains.submit, place))]


def only_changed(trace: pd.DataFrame, tables: str | Sequence[str], **chosen: Any) -> pd.DataFrame:
    """Of the chosen requests, keep those whose SQL names one of `tables`: a refresh of changed tables.
    A request with no SQL is kept."""
    chains = Chains.of(trace, chosen)
    if "sql" not in trace:
        raise TraceError("the trace has no sql column, so the tables that a request reads are unknown")
    texts = Factor.of(trace["sql"][chains.chosen])
    needed = np.array([text is None for text in texts.values]).take(texts.codes)
    for table in [tables] if isinstance(tables, str) else tables:
        parts = (re.escape(part.strip('[]"`')) for part in table.split("."))
        name = re.compile(r"(?<!\w)" + r'[\]"`]?\s*\.\s*[\["`]?'.join(parts) + r"(?!\w)", re.IGNORECASE)
        found = np.array([bool(name.search(text or "")) for text in texts.values]).take(texts.codes)
        if not found.any():
            raise TraceError(f"none of the chosen requests names the table {table!r}")
        needed |= found
    return chains.without(np.flatnonzero(chains.chosen)[~needed])


def drop(trace: pd.DataFrame, **chosen: Any) -> pd.DataFrame:
    """The trace without the chosen requests. The later steps of a chain move up."""
    chains = Chains.of(trace, chosen)
    return chains.without(np.flatnonzero(chains.chosen))


def _nearest(seconds: np.ndarray, at: time, tz: str) -> np.ndarray:
    """For each moment, the closest one at which the clock in `tz` shows `at`. Both count from 1970."""
    try:
        local = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC").tz_convert(tz).tz_localize(None)
    except (KeyError, ValueError) as error:
        raise TraceError(f"{tz!r} is not a time zone such as 'Europe/Berlin'") from error
    offset = pd.Timedelta(hours=at.hour, minutes=at.minute)
    wall = (local - offset + pd.Timedelta(seconds=DAY / 2 - 1)).normalize() + offset
    return wall.tz_localize(tz, np.ones(len(wall), bool), "shift_forward").as_unit("s").asi8


def _deal(client: np.ndarray, submit: np.ndarray, takes: np.ndarray, limit: int) -> list[int]:
    """For each arrival, the connection of its client that would be free first if nothing else held it up."""
    pools: dict[int, list[tuple[float, int]]] = {}
    dealt = []
    for row, (who, arrival, seconds) in enumerate(
        zip(client.tolist(), submit.tolist(), takes.tolist(), strict=True)
    ):
        pool = pools.setdefault(who, [])
        if len(pool) < limit:
            heappush(pool, (-inf, row))
        free, lane = pool[0]
        heapreplace(pool, (max(free, arrival) + seconds, lane))
        dealt.append(lane)
    return dealt
