"""What the result cache does for a trace, and what keeps it from doing more."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...analysis.study import Study
from ...columns import Columns
from ...errors import ConfigError, TraceError
from ...metrics import compare
from ...text.display import Block, Readable
from ...text.wording import counted, some_of, span
from ..pool import Pool
from ..routing.governance import cache_was_on
from .caching import analysis, shaping_definitions
from .footprint import Action, Reason

_WORDS = {
    Reason.DATABASE_OFF: "off for the database",
    Reason.SESSION_OFF: "off for the session",
    Reason.NO_DATA_SOURCE: "no data source",
    Reason.ROW_LEVEL_SECURITY: "row-level security",
    Reason.SPECIAL_TABLE: "system, temporary or external table",
    Reason.NON_DETERMINISTIC: "run-time value or user-defined function",
    Reason.LARGE_RESULT: "result over 10 GB",
    Reason.WIDE_ROW: "row over 64 KB",
    Reason.DATA_MASKING: "dynamic data masking",
}
FIRST_RUN, STALE, UNREADABLE = "first run", "changed, expired or still filling", "could not be read"


def cache_reasons(code: float | None) -> list[str]:
    """What a `result_cache_hit` value says. A negative one may hold several reasons."""
    if code is None or pd.isna(code):
        return ["not a SELECT"]
    if code != int(code) or not -2 * max(Reason) < code <= 1:
        raise TraceError(f"{code} is not a result_cache_hit value")
    if code >= 0:
        return ["hit" if code else "miss"]
    return [words for reason, words in _WORDS.items() if -int(code) & reason]


@dataclass(frozen=True, eq=False, repr=False)
class CacheReport(Readable):
    """`repeat_seconds` is the run time of texts seen before: the most that a fix could save."""

    verdict: str
    off: pd.DataFrame  # the run without the cache
    on: pd.DataFrame
    comparison: pd.DataFrame
    reasons: pd.DataFrame  # a request with two reasons counts under both
    statements: pd.DataFrame
    unreadable_writes: int
    notes: tuple[str, ...]

    def blocks(self) -> list[Block]:
        worst = self.statements.head(5)
        worst = worst.set_axis(pd.Index([" ".join(sql.split())[:60] for sql in worst.index], name="sql"))
        tables = [self.comparison, self.reasons, worst]
        return [self.verdict, *(table for table in tables if len(table)), *self.notes]


def _misses(run: pd.DataFrame, trace: Columns, action: np.ndarray) -> pd.DataFrame:
    """A row for each SELECT that had to run."""
    order = run["submit"].argsort(kind="stable").to_numpy()
    text = trace.codes("sql")[order]
    code = run["result_cache_hit"].to_numpy(float, na_value=np.nan)[order]
    repeat = pd.Series(text).duplicated().to_numpy() & (text >= 0)
    spent = run["duration"].to_numpy()[order]
    plain = np.where(action[order] == Action.UNREADABLE_READ, 2, repeat)
    columns = {
        "text": text,
        "why": np.where(code < 0, code, plain).astype(int),
        "misses": 1,
        "seconds": spent,
    }
    return pd.DataFrame({**columns, "repeat_seconds": spent * repeat})[code <= 0]


def _in_words(why: int) -> list[str]:
    return cache_reasons(why) if why < 0 else [(FIRST_RUN, STALE, UNREADABLE)[why]]


def _ranked(totals: pd.DataFrame) -> pd.DataFrame:
    return totals.sort_values(["repeat_seconds", "seconds"], ascending=False, kind="stable")


def _tables(misses: pd.DataFrame, trace: Columns) -> tuple[pd.DataFrame, pd.DataFrame]:
    amounts = ["misses", "seconds", "repeat_seconds"]
    by_code = misses.groupby("why")[amounts].sum()
    reasons = by_code.assign(reason=[_in_words(why) for why in by_code.index]).explode("reason")
    pairs = _ranked(misses[misses["text"] >= 0].groupby(["text", "why"])[amounts].sum()).reset_index()
    main = pairs.drop_duplicates("text").set_index("text")["why"]
    statements = _ranked(pairs.groupby("text")[amounts].sum())
    statements["reason"] = main.map({why: "; ".join(_in_words(why)) for why in by_code.index})
    texts = trace.statements.take(statements.index.to_numpy(np.int64)).to_pandas()
    return _ranked(reasons.groupby("reason")[amounts].sum()), statements.set_axis(pd.Index(texts, name="sql"))


def _notes(pool: Pool, trace: Columns, unreadable_writes: int) -> list[str]:
    notes = []
    if unreadable_writes:
        notes.append(
            f"{counted(unreadable_writes, 'statement')} might write to tables that the text hides. "
            "Each is taken to empty the cache, so there may be more hits than this."
        )
    found = analysis(pool, trace).footprints
    read, written = (
        {name for each in found if each.action == action and not each.reasons for name in each.tables}
        for action in (Action.READ, Action.WRITE)
    )
    if still := read - written - {each.key[1] for each in shaping_definitions(pool)}:
        notes.append(
            f"Nothing in the trace writes to {some_of(still)}. If any is a view, apply its CREATE VIEW "
            "to the pool; otherwise writes to its tables are missed and there are fewer hits than this."
        )
    if "result_bytes" not in trace:
        notes.append("Result sizes are unknown, so nothing is evicted or refused for its size.")
    return notes


def cache_report(trace: pd.DataFrame, pool: Pool) -> CacheReport:
    """The trace with the cache off and on. A recording's codes overrule `pool` on how it was set."""
    if not isinstance(pool, Pool):
        raise ConfigError(f"expected a synapse.Pool, not a {type(pool).__name__}")
    if "sql" not in trace:
        raise TraceError("the trace has no sql column; export `command` with the requests")
    if len(was_on := cache_was_on(Columns(trace))):
        pool = replace(pool, result_cache=bool(was_on.any()))
    study = Study(trace, pool)
    off, on = (study.replay(replace(pool, result_cache=state)) for state in (False, True))
    columns = study.load.trace
    action = analysis(pool, columns).action
    unreadable = int((action == Action.UNREADABLE_WRITE).sum())
    notes = _notes(pool, columns, unreadable)

    hit = (on["result_cache_hit"] == 1).to_numpy(bool, na_value=False)
    if pool.result_cache and study.recording:
        text = columns.codes("sql")
        if unmeasured := int((hit & ~np.isin(text, text[~hit])).sum()):
            notes.append(
                f"The trace has no full run for {counted(unmeasured, 'hit')}, whose short time is kept with "
                "the cache off, so turning it off would cost more than this."
            )
    before, after = (off, on) if not pool.result_cache else (on, off)
    share = f"{hit.sum():,} of {counted(int(on['result_cache_hit'].notna().sum()), 'SELECT')}"
    serves, state = ("serves", "off") if pool.result_cache else ("would serve", "on")
    ran, waited = (
        f"{span(before[name].sum())} to {span(after[name].sum())}" for name in ("duration", "wait")
    )
    verdict = (
        f"The cache {serves} {share}. Turning it {state} takes total run time from {ran}, and total waiting "
        f"from {waited}."
    )
    comparison = compare(off=off, on=on, metrics=["failed", "wait_p95", "latency_p95"])
    tables = _tables(_misses(on, columns, action), columns)
    return CacheReport(verdict, off, on, comparison, *tables, unreadable, tuple(notes))
