"""The requests that a change chooses, and the chains of steps that must stay together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import TraceError
from ..replaying.load import Load, load_of

# One user's arrivals are a burst while they are this close, for up to a minute.
_BURST_GAP, _LONGEST_BURST = 1.0, 60.0


@dataclass(frozen=True)
class Chains:
    """Which requests follow their session's previous one, as the replay sees it. Arrays are in row order."""

    trace: pd.DataFrame
    load: Load
    chosen: np.ndarray
    submit: np.ndarray  # seconds
    session: np.ndarray
    gap: np.ndarray
    head: np.ndarray  # the first row of its chain, where chains also break between chosen and other requests

    @classmethod
    def of(cls, trace: pd.DataFrame, wanted: dict[str, Any]) -> Chains:
        load = load_of(trace)
        if load.trace.is_recording:
            raise TraceError(
                "this is a recording, whose durations hold the contention of its own arrivals: "
                "use wlm.replay(trace, system, change=lambda trace: ...), which takes that out first"
            )
        chosen, session = _chosen(trace, wanted), load.unsort(load.codes("session_id")).astype(np.int64)
        session[session < 0] = session.max() + 1 + np.arange((session < 0).sum())
        gap = np.full(len(trace), np.nan) if load.gap is None else load.unsort(load.gap)
        submit = load.unsort(load.submit) / load.clock.ticks_per_second
        return cls(trace, load, chosen, submit, session, gap, _heads(session, submit, gap, chosen))

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """Chain by chain, by the arrival of each one's head."""
        return rows[np.lexsort((self.submit[rows], self.head[rows], self.submit[self.head[rows]]))]

    def bursts(self, rows: np.ndarray) -> np.ndarray:
        user, opened = self.load.unsort(self.load.codes("user"))[rows], self.submit[self.head[rows]]
        order = np.lexsort((opened, user))
        user, opened = user[order], opened[order]
        opens = np.append(True, (np.diff(user) != 0) | (np.diff(opened) > _BURST_GAP))
        part = (opened - opened[opens][opens.cumsum() - 1]) // _LONGEST_BURST
        burst = np.empty(len(rows), np.int64)
        burst[order] = (opens | np.append(True, np.diff(part) != 0)).cumsum() - 1
        return burst

    def detached(self) -> pd.DataFrame:
        """A copy in which no chosen request follows another kind, nor the reverse."""
        if "session_id" not in self.trace:
            return self.trace.copy()
        return self.trace.assign(gap=self.detached_gap(np.arange(len(self.head))))

    def detached_gap(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self.head[rows] == rows, np.nan, self.gap[rows])

    def without(self, rows: np.ndarray) -> pd.DataFrame:
        kept = np.delete(np.arange(len(self.trace)), rows)
        if "session_id" not in self.trace:
            return self.trace.iloc[kept].copy()
        head = _heads(self.session, self.submit, self.gap, np.ones(len(self.trace), bool))
        gone = np.zeros(len(head), bool)
        gone[rows] = True
        headless = np.flatnonzero(gone[head] & ~gone)
        by_time = headless[np.argsort(self.submit[headless], kind="stable")]
        firsts = by_time[np.unique(head[by_time], return_index=True)[1]]
        submit, gap = self.trace["submit"].array.copy(), self.gap.copy()
        submit[firsts], gap[firsts] = submit[head[firsts]], np.nan
        return self.trace.assign(submit=submit, gap=gap).iloc[kept]


def _heads(session: np.ndarray, submit: np.ndarray, gap: np.ndarray, kind: np.ndarray) -> np.ndarray:
    chained = np.flatnonzero(np.isin(session, session[~np.isnan(gap)], kind="table"))
    order = chained[np.lexsort((submit[chained], session[chained]))]
    opens = np.isnan(gap[order]) | (np.diff(kind[order], prepend=~kind[order[:1]]) != 0)
    head = np.arange(len(session))
    head[order] = order[opens][opens.cumsum() - 1]
    return head


def _chosen(trace: pd.DataFrame, wanted: dict[str, Any]) -> np.ndarray:
    chosen = np.ones(len(trace), bool)
    for name, values in wanted.items():
        if name not in trace:
            raise TraceError(f"the trace has no column {name!r}; it has {', '.join(map(str, trace.columns))}")
        for value in values if pd.api.types.is_list_like(values) else [values]:
            if not trace[name].isin([value]).any():
                known = ", ".join(map(repr, trace[name].dropna().unique()[:10].tolist()))
                raise TraceError(f"no request has {name} {value!r}; the trace has {known}")
        chosen &= trace[name].isin(values if pd.api.types.is_list_like(values) else [values]).to_numpy(bool)
    if not chosen.any():
        raise TraceError(f"no request matches {wanted}" if wanted else "the trace is empty")
    return chosen
