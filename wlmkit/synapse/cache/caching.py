"""Which requests may use the result cache, and which tables each reads or changes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...columns import Columns, encode
from ...errors import TraceError
from ...systems.evidence import seconds
from ...systems.plan import CacheRules
from ...text.progress import progress_bar
from ..objects import Definition
from ..routing.governance import TRUNCATED_AT, cache_was_on, governed, matches, opens_with, recorded_codes
from .footprint import Action, Footprint, Reason, footprint, view_footprint

if TYPE_CHECKING:
    from ..pool import Pool

CAPACITY_BYTES = 2**40
MAX_RESULT_BYTES = 10 * 2**30
MAX_ROW_BYTES = 64 * 2**10
IDLE_EXPIRY = 48 * 3600.0

# Keeps delimited names, and removes comments and literals, lists of them included.
_LITERALS = r"""(\[[^\]]*\]|"[^"]*")|--[^\n]*|/\*(?s:.*?)\*/|(?:'[^']*'|\b(?:0x[0-9a-fA-F]*|\d+)\b)[\s,]*"""
_SELDOM_IN_TEXT = Reason.ROW_LEVEL_SECURITY | Reason.LARGE_RESULT | Reason.WIDE_ROW | Reason.DATA_MASKING
_SWITCHES = Reason.DATABASE_OFF | Reason.SESSION_OFF


def shaping_definitions(pool: Pool) -> frozenset[Definition]:
    return frozenset(each for each in pool.definitions if not each.is_principal)


def refuse_false_switch(pool: Pool, ran_on: Pool, trace: Columns) -> None:
    """The switch is set in master, so scripts often lack it. A what-if would then get credit for turning on
    what was on, or seem to turn it off for free."""
    if ran_on.result_cache or not (pool.result_cache or pool.cache_stated > ran_on.cache_stated):
        return
    if len(was_on := cache_was_on(trace)) and was_on.all():
        change = "on, but the trace shows that it already was"
        if not pool.result_cache:
            change = "off, but the configuration does not say that it was on, as the trace shows"
        raise TraceError(
            f"the what-if turns the result cache {change}. Apply "
            "ALTER DATABASE ... SET RESULT_SET_CACHING ON to the pool that the trace ran on"
        )


def _shapes(trace: Columns) -> tuple[np.ndarray, list[Footprint]]:
    """For each distinct text, its number among the footprints. Texts that differ in literals share one."""

    def compute() -> tuple[np.ndarray, list[Footprint]]:
        texts = trace.statements
        shape = pc.replace_substring_regex(texts, _LITERALS, r"\1").dictionary_encode().indices.to_numpy()
        truncated = pc.utf8_length(texts).to_numpy() == TRUNCATED_AT
        shape = encode(2 * shape.astype(np.int64) + truncated)[0]
        example = np.zeros(shape.max(initial=-1) + 1, np.int64)
        example[shape] = np.arange(len(shape))
        footprints = []
        with progress_bar("reading SQL", len(example), large=len(example) > 1000) as bar:
            for text, cut in zip(texts.take(example).to_pylist(), truncated[example], strict=True):
                found = footprint(text)
                # Two texts that were cut alike need not be the same query.
                footprints.append(
                    Footprint(Action.UNREADABLE_READ) if cut and found.action == Action.READ else found
                )
                bar.update()
        return shape, footprints

    return trace.memo("synapse shapes", compute)


class _Catalog:
    def __init__(self, definitions: frozenset[Definition]) -> None:
        self.views = {each.key[1]: each.sql for each in definitions if each.kind == "VIEW"}
        self.external = {each.key[1] for each in definitions if each.kind == "EXTERNAL TABLE"}
        self.filtered = {
            name for each in definitions if each.kind == "SECURITY POLICY" for name in each.refers_to
        }
        self._views: dict[str, Footprint] = {}

    def resolved(self, found: Footprint) -> Footprint:
        """With the tables behind its views, and the reasons that those add."""
        action, tables, reasons = found.action, set(found.tables), found.reasons
        pending = list(tables & self.views.keys())
        while pending:
            name = pending.pop()
            view = self._views[name] = self._views.get(name) or view_footprint(self.views[name])
            if view.action != Action.READ:
                action = Action.UNREADABLE_READ if found.action == Action.READ else Action.UNREADABLE_WRITE
            pending += (view.tables - tables) & self.views.keys()
            tables |= view.tables
            reasons |= view.reasons & ~Reason.NO_DATA_SOURCE.value
        reasons |= Reason.SPECIAL_TABLE * bool(tables & self.external)
        reasons |= Reason.ROW_LEVEL_SECURITY * bool(tables & self.filtered)
        return Footprint(action, frozenset(() if action == Action.UNREADABLE_WRITE else tables), reasons)

    def describes(self, found: Footprint) -> bool:
        return any(
            name in self.views or name in self.external or name in self.filtered for name in found.tables
        )


@dataclass(frozen=True, eq=False)
class Analysis:
    action: np.ndarray  # per request
    footprints: list[Footprint]
    rules: CacheRules


def _in_sessions(trace: Columns) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a session, by session and then by time, and their sessions."""
    if "session_id" not in trace:
        return np.zeros(0, np.int64), np.zeros(0, np.int32)
    session = trace.codes("session_id")
    order = np.lexsort((seconds(trace, "submit"), session))
    order = order[session[order] >= 0]
    return order, session[order]


def _wraps_others(trace: Columns) -> np.ndarray:
    """Whether the next request of its session arrived while it was still running."""
    order, session = _in_sessions(trace)
    submit, spans = seconds(trace, "submit"), trace.numbers("duration")
    end = seconds(trace, "end") if "end" in trace else submit + (0 if spans is None else spans)
    wraps = np.zeros(len(trace), bool)
    wraps[order[:-1]] = (session[1:] == session[:-1]) & (submit[order[1:]] < end[order[:-1]])
    return wraps


def _switched_off(trace: Columns, action: np.ndarray) -> np.ndarray:
    off = np.zeros(len(trace), bool)
    if (action == Action.SESSION_OFF).any():
        order, session = _in_sessions(trace)
        ordered = action[order]
        decides = (
            (ordered == Action.SESSION_OFF)
            | (ordered == Action.SESSION_ON)
            | (np.diff(session, prepend=-1) != 0)
        )
        off[order] = ordered[np.maximum.accumulate(np.arange(len(order)) * decides)] == Action.SESSION_OFF
    return off


def _largest(trace: Columns, column: str, statement: np.ndarray, count: int) -> np.ndarray:
    largest = np.zeros(count)
    if (values := trace.numbers(column)) is not None:
        np.fmax.at(largest, statement, values)
    return largest


def _as_recorded(
    codes: np.ndarray, statement: np.ndarray, reasons: np.ndarray, described: np.ndarray
) -> np.ndarray:
    """Each statement's reasons, as the pool gave them while it was looking.

    Where definitions are given, which a what-if may have changed, the text decides whatever it can show.
    """
    bits = np.where(codes < 0, -codes, 0).astype(np.int64)
    looked = ~np.isnan(codes) & (bits & _SWITCHES == 0)
    recorded, seen = np.zeros(len(reasons), np.int64), np.zeros(len(reasons), bool)
    np.bitwise_or.at(recorded, statement[bits > 0], bits[bits > 0] & ~_SWITCHES.value)
    seen[statement[looked]] = True
    return np.where(described, reasons | recorded & _SELDOM_IN_TEXT, np.where(seen, 0, reasons) | recorded)


def _table_lists(footprints: list[Footprint], shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    names = pd.Series([name for each in footprints for name in each.tables], dtype=object)
    sizes = np.array([len(each.tables) for each in footprints])
    first = np.concatenate([[0], sizes[shape].cumsum()])
    shift = np.repeat((sizes.cumsum() - sizes)[shape] - first[:-1], sizes[shape])
    return first.astype(np.int32), encode(names)[0][np.arange(first[-1]) + shift]


def _analyse(trace: Columns, definitions: frozenset[Definition]) -> Analysis:
    catalog, (shape, plain) = _Catalog(definitions), _shapes(trace)
    footprints = [*map(catalog.resolved, plain), Footprint(Action.UNREADABLE_WRITE)]
    shape = np.append(shape, len(plain))
    text = trace.codes("sql")
    statement = np.where(text < 0, np.int32(len(shape) - 1), text)
    actions = np.array([each.action for each in footprints], np.int8)[shape]
    action = actions[statement]
    if (calls := action == Action.CALL).any():
        action[calls] = np.where(_wraps_others(trace)[calls], Action.NONE, Action.UNREADABLE_WRITE)
    codes = recorded_codes(trace)
    if (text < 0).any():
        action[(text < 0) & ~governed(trace, True)] = Action.NONE
    if codes is not None:  # only a SELECT has a code
        action[~np.isnan(codes) & (action == Action.UNREADABLE_WRITE)] = Action.UNREADABLE_READ

    reasons = np.array([each.reasons for each in footprints], np.int64)[shape]
    if codes is not None:
        described = np.array([catalog.describes(each) for each in footprints])[shape]
        reasons = _as_recorded(codes, statement, reasons, described)
    result_bytes = _largest(trace, "result_bytes", statement, len(shape))
    reasons |= Reason.LARGE_RESULT * (result_bytes > MAX_RESULT_BYTES)
    reasons |= Reason.WIDE_ROW * (_largest(trace, "row_bytes", statement, len(shape)) > MAX_ROW_BYTES)
    off = _switched_off(trace, action)
    if codes is not None:
        off |= np.where(codes < 0, -codes, 0).astype(np.int64) & Reason.SESSION_OFF > 0
    is_query = (action == Action.READ) | (action == Action.UNREADABLE_READ)
    refusal = np.where(is_query, np.where(off, -Reason.SESSION_OFF.value, -reasons[statement]), np.nan)

    takes_part = np.isin(action, (Action.READ, Action.WRITE, Action.UNREADABLE_WRITE, Action.EMPTY_CACHE))
    lists = _table_lists(footprints, shape)
    rules = CacheRules(
        np.where(takes_part, statement, np.int32(-1)),
        refusal,
        *lists,
        writes=actions != Action.READ,
        result_bytes=result_bytes,
        capacity_bytes=CAPACITY_BYTES,
        idle_expiry=IDLE_EXPIRY,
        hit_seconds=0.0,
        fill_slowdown=1.0,
    )
    return Analysis(action, footprints, rules)


def analysis(pool: Pool, trace: Columns) -> Analysis:
    definitions = shaping_definitions(pool)
    return trace.memo(("synapse cache", definitions), lambda: _analyse(trace, definitions))


def codes_while_off(trace: Columns) -> np.ndarray:
    """-1 for a SELECT and NaN for the rest, without parsing."""

    def compute() -> np.ndarray:
        text, texts = trace.codes("sql"), trace.statements
        with_clause = opens_with(texts, r"WITH\b")
        with_clause &= ~matches(texts, r"\b(?:INSERT|UPDATE|DELETE|MERGE)\b", with_clause)
        return np.append(np.where(opens_with(texts, r"SELECT\b") | with_clause, -1.0, np.nan), np.nan)[text]

    return trace.memo("synapse codes while off", compute)
