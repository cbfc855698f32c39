"""What a statement's text says about its group, its queue and its timeout."""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import Columns, Factor, combine
from ..strings import matches
from ..systems.evidence import seconds

# These run in Arrow's engine, which takes linear time and no Python step for each text.
_OPENING = r"(?is)^(?:\s|\(|/\*.*?\*/|(?:--|#)[^\n]*\n)*"
_WRITE = r"(?:insert|update|delete|merge|copy|create\s+table\b.*\bas\b.*\bselect)\b"
_COMMAND = (
    r"(?:set|show|use|create|alter|drop|grant|revoke|truncate|desc|describe|explain|begin|commit|rollback)\b"
)
_NO_SCAN = r"(?:select|insert\b.*\bvalues)\b"
_SYSTEM_SCAN = r"(?i)\b(?:from|join)\s+`?information_schema`?\."
_SCAN = r"(?i)\b(?:from|join)\b"
_VARIABLES = r"(?i)workload_group|_timeout|enable_spill"
# A longer text may have been cut off by the log before its FROM.
_SURELY_WHOLE = 1000

_HINT = re.compile(r"(?is)SET_VAR\s*\(([^()]*)\)")
_STRING_OR_COMMENT = re.compile(r"""(?s)'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|--[^\n]*|/\*(.*?)(?:\*/|$)""")
_SET = re.compile(r"(?is)\s*(?:/\*.*?\*/\s*)?SET\s+(?!GLOBAL\b|PROPERTY\b)(.*)")
_ASSIGNMENT = re.compile(
    r"""(?i)(?<![\w@.])(?:@@(?:session\.)?)?(workload_group|bypass_workload_group|query_timeout|insert_timeout"""
    r"""|enable_spill)["'`]?\s*=\s*["'`]?([\w-]*)"""
)

Variables = tuple[tuple[str, str], ...]


class Text(NamedTuple):
    scans: bool = True  # only a statement that scans a user's table goes through the queue
    writes: bool = False
    hint: Variables = ()
    sets: Variables = ()  # for the rest of the session


def variables_in(sql: str) -> tuple[Variables, Variables]:
    """The variables that a statement's hints set, and those that it sets in its session."""
    if statement := _SET.match(sql):
        return (), _assignments(statement[1])
    comments = (found[1] for found in _STRING_OR_COMMENT.finditer(sql))
    hints = (hint for comment in comments if comment and comment[0] == "+" for hint in _HINT.findall(comment))
    return _assignments(",".join(hints)), ()


def _assignments(text: str) -> Variables:
    return tuple((name.lower(), value) for name, value in _ASSIGNMENT.findall(text))


def texts(trace: Columns) -> Factor:
    """Each request's `Text`."""
    if "sql" not in trace or not len(trace):
        return Factor.constant(Text(), len(trace))
    return trace.memo("doris texts", lambda: _texts(trace.codes("sql"), trace.statements))


def _texts(codes: np.ndarray, sql: pa.Array) -> Factor:
    has = partial(matches, sql)
    writes = has(_OPENING + _WRITE)
    whole = np.asarray(pc.binary_length(sql)) < _SURELY_WHOLE
    scans_nothing = ~has(_SCAN)
    system = has(_SYSTEM_SCAN)
    scans_nothing[system] = ~matches(pc.replace_substring_regex(sql.filter(system), _SYSTEM_SCAN, " "), _SCAN)
    skips = (has(_OPENING + _COMMAND) & ~writes) | (has(_OPENING + _NO_SCAN) & scans_nothing & whole)
    kinds = np.append(skips + 2 * writes, 0).astype(np.int32)  # the last is for a missing text
    known = {Text(not kind & 1, bool(kind & 2)): kind for kind in range(4)}
    special = np.flatnonzero(has(_VARIABLES))
    for at, text in zip(special, sql.take(special).to_pylist(), strict=True):
        kinds[at] = known.setdefault(Text(not skips[at], bool(writes[at]), *variables_in(text)), len(known))
    return Factor(kinds.take(codes), list(known))


def session_variables(trace: Columns) -> Factor:
    """For each request, what earlier SET statements of its session left in force."""
    statements = texts(trace)
    names = sorted({name for text in statements.values for name, _ in text.sets})
    if not names or "session_id" not in trace:
        return Factor.constant((), len(trace))
    order = (
        np.argsort(seconds(trace, "submit"), kind="stable") if "submit" in trace else np.arange(len(trace))
    )
    sessions = trace.codes("session_id")[order]
    state = Factor.constant((), len(trace))
    for name in names:
        setting = statements.map(lambda text, name=name: dict(text.sets).get(name))  # type: ignore[misc]
        given = np.array([value is not None for value in setting.values])[setting.codes[order]]
        latest = pd.Series(setting.codes[order]).where(given & (sessions >= 0)).groupby(sessions).ffill()
        codes = np.empty(len(trace), np.int32)
        codes[order] = latest.fillna(len(setting.values))
        values = [*(((name, value),) for value in setting.values), ()]
        state = combine(state, Factor(codes, values)).map(lambda pair: pair[0] + pair[1])
    return state
