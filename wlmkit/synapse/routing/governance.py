"""Which requests need a grant."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ... import strings
from ...columns import Columns
from ...systems.evidence import with_outcome

TRUNCATED_AT = 4000  # characters of `command`

# Patterns are RE2, which takes linear time on any text.
GAP = r"(?:\s|--[^\n]*\n|/\*(?s:.*?)\*/)"
OPENING = rf"^(?:{GAP}|[(;])*"
_NAME = r'(?:\[[^\]]*\]|"[^"]*"|[^\s(\["])+'
_EXEMPT = (
    r"(?:CREATE|ALTER|DROP|TRUNCATE|RENAME|EXEC|EXECUTE|SET|USE|DBCC|EXPLAIN|BEGIN|COMMIT|ROLLBACK|DECLARE"
    rf"|GRANT|DENY|REVOKE|PRINT|KILL|IF|WHILE|UPDATE{GAP}+STATISTICS)\b|sp_"
    rf"|INSERT{GAP}+(?:INTO{GAP}+)?{_NAME}{GAP}*(?:\([^)]*\){GAP}*)?VALUES\b"
)
_HEAVY_DDL = (
    rf"CREATE\s+(?:\w+\s+){{0,3}}INDEX\b|ALTER\s+(?:INDEX|TABLE)\s(?s:.*)\b(?:REBUILD|REORGANIZE)\b"
    rf"|CREATE\s+(?:(?:EXTERNAL\s+)?TABLE|MATERIALIZED\s+VIEW)\b(?s:.*)\bAS(?:{GAP}|\()*(?:SELECT|WITH)\b"
)
# One pass settles most texts: a query on a name that cannot be a system schema.
_PLAIN_QUERY = r"^\s*SELECT\s(?s:.*)\sFROM\s+\[?[a-hj-rt-z]"
_SOURCE = r"\b(?:FROM|JOIN)\b"
_SYSTEM_SOURCE = rf'{_SOURCE}\s*(?:[\["]?(?:sys|information_schema)[\]"]?\.|\(\s*SELECT\b)'


def _only(texts: pa.Array, rows: np.ndarray) -> pa.Array:
    return texts if rows.all() else texts.filter(pa.array(rows))


def matches(texts: pa.Array, pattern: str, among: np.ndarray | None = None) -> np.ndarray:
    """In any case, and False outside `among`."""
    if among is None:
        return strings.matches(texts, f"(?i){pattern}")
    found = np.zeros(len(texts), bool)
    found[among] = matches(_only(texts, among), pattern)
    return found


def opens_with(texts: pa.Array, pattern: str, among: np.ndarray | None = None) -> np.ndarray:
    return matches(texts, f"{OPENING}(?:{pattern})", among)


def _takes_grant(texts: pa.Array) -> np.ndarray:
    exempt = opens_with(texts, _EXEMPT)
    exempt &= ~opens_with(texts, _HEAVY_DDL, exempt)
    # A text that was cut short may have lost its tables.
    queries = opens_with(texts, r"(?:SELECT|WITH)\b") & (pc.utf8_length(texts).to_numpy() != TRUNCATED_AT)
    exempt |= queries & ~matches(texts, _SOURCE, queries)
    on_system = matches(texts, r'\b(?:sys|information_schema)[\]"]?\.', queries)
    suspects = _only(texts, on_system)
    sources, harmless = (pc.count_substring_regex(suspects, f"(?i){p}") for p in (_SOURCE, _SYSTEM_SOURCE))
    exempt[on_system] = sources.to_numpy() == harmless.to_numpy()
    return ~exempt


def governed_by_text(trace: Columns, among: np.ndarray | None = None) -> np.ndarray:
    """By the statement's opening words. Unknown statements, and rows outside `among`, are governed."""
    if "sql" not in trace:
        return np.ones(len(trace), bool)
    codes, texts = trace.codes("sql"), trace.statements
    wanted = np.zeros(len(texts) + 1, bool)
    wanted[codes if among is None else codes[among]] = True
    wanted[-1] = False
    verdicts = np.ones(len(texts) + 1, bool)
    wanted[:-1] &= ~matches(texts, _PLAIN_QUERY, wanted[:-1])
    verdicts[wanted] = _takes_grant(_only(texts, wanted[:-1]))
    return verdicts[codes]


def rows_where(trace: Columns, column: str, wanted: Any) -> np.ndarray:
    return trace.factor(column).map(lambda value: value == wanted).array(bool)


def recorded_codes(trace: Columns) -> np.ndarray | None:
    """The trace's `result_cache_hit`, NaN where it has none."""
    if "result_cache_hit" not in trace:
        return None
    return trace.memo(
        "synapse codes",
        lambda: pd.to_numeric(trace.frame["result_cache_hit"], "coerce").to_numpy(float, na_value=np.nan),
    )


def cache_was_on(trace: Columns) -> np.ndarray:
    """The database's switch, as each recorded SELECT found it. Its reason is the lowest bit of the code."""
    codes = recorded_codes(trace) if trace.is_recording else None
    codes = np.zeros(0) if codes is None else codes[~np.isnan(codes)]
    return (codes >= 0) | (codes % 2 == 0)


def recorded_hits(trace: Columns) -> np.ndarray:
    codes = recorded_codes(trace)
    return with_outcome(trace, "cached") | (False if codes is None else codes == 1)


def governed(trace: Columns, from_pool: bool) -> np.ndarray:
    """As recorded where the trace says, and otherwise by the text. A cache hit would need a grant to run."""

    def compute() -> np.ndarray:
        yes, no = rows_where(trace, "governed", True), rows_where(trace, "governed", False)
        if from_pool:
            grouped = ~rows_where(trace, "group", None)
            yes |= grouped & ~no
            if trace.is_recording and grouped.any():
                no |= ~yes & trace.frame["start"].notna().to_numpy()
        yes |= recorded_hits(trace)
        unsettled = ~(yes | no)
        return yes | (unsettled & governed_by_text(trace, unsettled)) if unsettled.any() else yes

    return trace.memo(("synapse governed", from_pool), compute)
