"""Where a trace and a configuration disagree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..columns import Columns, Factor, combine
from ..errors import TraceError
from ..systems.evidence import tally
from ..systems.system import Notice
from ..text.wording import counted, some_of
from .levels import DEFAULT_CLASS, RESOURCE_CLASSES
from .objects import Classifier, fold
from .planning import judges
from .routing.classification import stretches, verdicts
from .routing.contests import Contest, contests
from .routing.governance import cache_was_on
from .routing.records import records
from .routing.rules import Judge
from .tuning import replace_classifier

if TYPE_CHECKING:
    from .pool import Pool

_CONTRADICTED = "the rules do not allow it"


def _numbered_contests(pool: Pool, trace: Columns) -> tuple[Factor, list[Contest | None]]:
    """Each row's contest at its time of day, by number."""
    days = contests(trace, pool.rules, pool.rules, True)
    pairs = combine(days, stretches(pool, trace))
    found = [day and next(c for start, c in reversed(day) if start <= minute) for day, minute in pairs.values]
    return Factor(pairs.codes, list(range(len(found)))), found


def _explanation(judge: Judge, contest: Contest) -> str:
    incumbent = contest.incumbent
    assert incumbent is not None
    classifier = incumbent.classifier
    if classifier.group.lower() not in judge.pool.all_groups:
        return "the pool has no such group"
    if not classifier.member and classifier.name.lower() not in (
        "",
        *RESOURCE_CLASSES,
        *judge.pool.rules.by_name,
    ):
        return f"the pool has no classifier {classifier.name}"
    finalists = judge.finalists(contest.before)
    if not classifier.member or all(each.classifier.group != classifier.group for each in finalists):
        return _CONTRADICTED
    if len(finalists) > 1:
        return "a tie, settled by what was running"
    if classifier.name in RESOURCE_CLASSES:
        return f"membership of {classifier.name}, which the pool does not list"
    return f"classifier {classifier.name}, through a role, context or time that the export does not show"


def _placements(pool: Pool, trace: Columns) -> pd.DataFrame:
    judge, (numbers, found) = judges(pool, trace, pool)[0], _numbered_contests(pool, trace)
    predicted = verdicts(pool, trace, by_text=False).map(lambda verdict: verdict[0])
    counts: Counter[tuple[Any, ...]] = Counter()
    for (user, group, number), count in tally(combine(trace.factor("user"), predicted, numbers)).items():
        if (contest := found[number]) and contest.record.group and not contest.record.borrowed:
            agrees = fold(group) == fold(contest.record.group)
            counts[
                user, contest.record.group, group, agrees, "" if agrees else _explanation(judge, contest)
            ] += count
    columns = ["user", "recorded", "predicted", "agrees", "why", "requests"]
    table = pd.DataFrame([(*key, count) for key, count in counts.items()], columns=columns).astype(
        {"agrees": bool}
    )
    table = table.sort_values(
        ["agrees", "requests", "user"], ascending=[True, False, True], ignore_index=True
    )
    return table[["user", "recorded", "predicted", "requests", "agrees", "why"]]


def verify_groups(trace: pd.DataFrame, pool: Pool) -> pd.DataFrame:
    """Recorded groups beside those that the rules alone predict. Disagreements come first, with a cause."""
    if "group" not in trace:
        raise TraceError("the trace has no group column to verify; export group_name with the requests")
    return _placements(pool, Columns(trace))


def notices(pool: Pool, trace: Columns) -> list[Notice]:
    if not len(trace):
        return []
    return [*_unknown(pool, trace), *_unexpected(pool, trace), *_unmatched(pool, trace), *_cache(pool, trace)]


def _unknown(pool: Pool, trace: Columns) -> Iterator[Notice]:
    judge = judges(pool, trace, pool)[0]
    for key, group in judge.groups.items():
        if key not in pool.all_groups:
            message = (
                f"Requests ran in {group.name}, which the configuration lacks. They are replayed with "
                f"grants of {group.request_min_percent:g}%, no reservation and no cap."
            )
            yield Notice("unknown group", message, group=group.name)
    named = {record.classifier for record in records(trace, True).values if record and record.classifier}
    if missing := {name for name in named if name.lower() not in (*pool.rules.by_name, *RESOURCE_CLASSES)}:
        yield Notice(
            "unknown classifier",
            f"The trace names classifiers that the configuration lacks: {some_of(missing)}.",
        )


def _unexpected(pool: Pool, trace: Columns) -> Iterator[Notice]:
    if "group" not in trace:
        return
    table = _placements(pool, trace)
    for (recorded, predicted), rows in table[table["why"] == _CONTRADICTED].groupby(
        ["recorded", "predicted"]
    ):
        hint = " An administrator's login is classified as dbo." if fold(recorded) == DEFAULT_CLASS else ""
        message = (
            f"{counted(rows['requests'].sum())} of {some_of(rows['user'].fillna('unknown users'))} "
            f"ran in {recorded}, but the rules send them to {predicted}.{hint}"
        )
        yield Notice("unexpected group", message, group=str(recorded))


def _unmatched(pool: Pool, trace: Columns) -> Iterator[Notice]:
    numbers, found = _numbered_contests(pool, trace)
    present = (found[number] for number in tally(numbers))
    met = {each.classifier.name.lower() for contest in present if contest for each in contest.before}
    for classifier in pool.classifiers:
        if classifier.name.lower() not in met and (
            classifier.start is None or classifier.start != classifier.end
        ):
            yield _why_unmatched(pool, trace, classifier)


def _nearest(wanted: str, values: list[Any]) -> str | None:
    spellings = {str(value).lower(): str(value) for value in values[:10_000] if value is not None}
    close = get_close_matches(wanted, spellings, 1, cutoff=0.8)
    return spellings[close[0]] if close and close[0] != wanted else None


def _why_unmatched(pool: Pool, trace: Columns, classifier: Classifier) -> Notice:
    asked, rules = classifier.conditions, pool.rules
    opening = f"Classifier {classifier.name} matches no request in the trace"
    users = trace.factor("user")
    theirs = users.map(
        lambda user: asked.member in (rules.database_user(fold(user)), *rules.roles(fold(user)))
    )
    rows = theirs.array(bool)
    suspects = [("member", users.values)] if not rows.any() else []
    suspects += [
        (name, list(tally(trace.factor(name), rows))) for name in ("label", "context") if getattr(asked, name)
    ]
    for field, values in suspects:
        if spelling := _nearest(getattr(asked, field), values):
            message = (
                f"{opening}: it asks for {getattr(classifier, field)!r}, and the requests have {spelling!r}."
            )
            fix = replace_classifier(classifier, **{field: spelling})
            return Notice("unmatched classifier", message, group=classifier.group, fix=fix)
    unknowable = (asked.context is not None and "context" not in trace) or not rows.any()
    if unknowable and "classifier" not in trace:
        return Notice(
            "unmatched classifier", f"{opening}, as far as the export can show.", "note", classifier.group
        )
    return Notice(
        "unmatched classifier", f"{opening}.", "warning" if rows.any() else "note", classifier.group
    )


def _cache(pool: Pool, trace: Columns) -> Iterator[Notice]:
    if pool.result_cache and "sql" not in trace:
        yield Notice(
            "no query text", "The trace has no sql column, so no replay can tell what the cache would serve."
        )
    if len(was_on := cache_was_on(trace)) and was_on.any() != pool.result_cache:
        state = "off" if pool.result_cache else "on"
        message = f"The trace shows that the result cache was {state}, but the configuration says otherwise."
        yield Notice("cache switch", message)
