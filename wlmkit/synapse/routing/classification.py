"""Where the rules alone send requests, and why."""

from __future__ import annotations

from datetime import time
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...columns import Columns, Factor, combine
from ...errors import TraceError
from ..levels import RESOURCE_CLASSES
from ..objects import MINUTES_A_DAY, Classifier, clock, fold
from .governance import governed_by_text
from .rules import NO_MATCH, SYSTEM_CLASSIFIERS, Candidate, Judge, Request, Rules, cuts

if TYPE_CHECKING:
    from ..pool import Pool

_LOST_ON = (
    "lower weight",
    "same weight, smaller minimum grant",
    "same weight and grant, less free concurrency",
    "tied until importance, which is lower",
    "tied throughout, and its group is older",
    "tied within one group, and it is older",
)


def only_named(trace: Columns, column: str, *rules: Rules) -> Factor:
    """The labels or contexts in lower case, with None for all those that no classifier asks for."""
    named = frozenset(getattr(c.conditions, column) for each in rules for c in each.classifiers) - {None}
    if not named:
        return Factor.constant(None, len(trace))
    return trace.memo(
        ("synapse named", column, named),
        lambda: trace.factor(column).map(lambda value: fold(value) if fold(value) in named else None),
    )


def minute_of_day(submit: pd.Series) -> np.ndarray:
    if submit.isna().any():
        raise TraceError(
            f"row {submit.index[submit.isna().argmax()]}: submit is missing, but time windows need it"
        )
    if pd.api.types.is_numeric_dtype(submit):
        return (submit.to_numpy(float) // 60 % MINUTES_A_DAY).astype(np.int32)
    try:
        stamps = pd.to_datetime(submit, utc=True).dt
    except (ValueError, TypeError) as error:
        raise TraceError(f"submit must hold timestamps or seconds: {error}") from None
    return (stamps.hour * 60 + stamps.minute).to_numpy(np.int32)


def stretches(pool: Pool, trace: Columns) -> Factor:
    """For each row, the minute at which its stretch of the day begins."""
    starts = cuts(Candidate(classifier, 0) for classifier in pool.classifiers)
    if len(starts) == 1:
        return Factor.constant(0, len(trace))
    if "submit" not in trace:
        raise TraceError("the trace needs a submit column, since a classifier has a time window")
    codes = np.searchsorted(starts, minute_of_day(trace.frame["submit"]), "right") - 1
    return Factor(codes.astype(np.int32), starts)


def verdicts(pool: Pool, trace: Columns, by_text: bool = True) -> Factor:
    """Each row's group, importance, classifier and weight. With `by_text`, exempt statements have none."""
    judge, rules = Judge(pool), pool.rules

    def verdict(kind: tuple[Any, ...]) -> tuple[Any, ...]:
        governed, minute, *seen = kind
        if not governed:
            return None, None, None, 0
        met = [c for c in rules.candidates(Request(*seen)) if c.classifier.conditions.open_at(minute)]
        winner = max(judge.finalists(met), key=judge.standing)
        return (
            judge.group(winner).name,
            judge.importance(winner),
            winner.classifier.name or None,
            winner.weight,
        )

    return combine(
        Factor.of(governed_by_text(trace)) if by_text else Factor.constant(True, len(trace)),
        stretches(pool, trace),
        trace.factor("user").map(lambda user: fold(user) if fold(user) in rules.named else None),
        only_named(trace, "label", rules),
        only_named(trace, "context", rules),
    ).map(verdict)


def classify(pool: Pool, frame: pd.DataFrame) -> pd.DataFrame:
    found = verdicts(pool, Columns(frame))
    parts = [Factor(found.codes, [each[at] for each in found.values]) for at in range(4)]
    names = ("group", "importance", "classifier")
    columns = {name: part.categorical() for name, part in zip(names, parts, strict=False)}
    return pd.DataFrame({**columns, "weight": parts[3].array(np.int64)}, frame.index)


def _minute(at: Any) -> int:
    if isinstance(at, time):
        return at.hour * 60 + at.minute
    try:
        return int(minute_of_day(pd.Series([at if isinstance(at, Real) else pd.Timestamp(at)]))[0])
    except (ValueError, TypeError):
        raise TraceError(
            f"at is {at!r}, but must be a time such as '22:30', a timestamp or seconds"
        ) from None


def _unmet(rules: Rules, classifier: Classifier, request: Request, minute: int | None) -> str:
    asked, roles = classifier.conditions, rules.roles(request.user)
    reasons = []
    if asked.member not in (*roles, rules.database_user(request.user)):
        reasons.append(f"the user is not {classifier.member!r} or a known member of it")
    if asked.label not in (None, request.label):
        reasons.append(f"the label is not {classifier.label!r}")
    if asked.context not in (None, request.context):
        reasons.append(f"the context is not {classifier.context!r}")
    if asked.window and minute is not None and not asked.open_at(minute):
        reasons.append(f"{clock(minute)} is outside {clock(asked.window[0])} to {clock(asked.window[1])} UTC")
    if not reasons:  # a resource class that does not count
        chosen = rules.resource_class(request)
        reasons.append(f"{chosen} takes precedence" if chosen else "administrators stay in smallrc")
    return "no match: " + "; ".join(reasons)


def explain(
    pool: Pool, user: Any, label: Any, context: Any, at: Any, running: dict[str, int]
) -> pd.DataFrame:
    if isinstance(user, pd.Series):
        row = user.dropna()
        given = {"user": None, "label": label, "context": context, "submit": at}
        user, label, context, at = (
            row.get(name) if value is None else value for name, value in given.items()
        )
    judge, rules, request = Judge(pool), pool.rules, Request(fold(user), fold(label), fold(context))
    busy = {name.lower(): count for name, count in running.items()}
    if unknown := sorted(set(busy) - set(judge.groups)):
        raise TraceError(f"running names {unknown[0]!r}, which is not a workload group of this pool")
    met = rules.candidates(request)
    minute = None if at is None else _minute(at)
    if minute is None and len(cuts(met)) > 1:
        raise TraceError("a classifier for this request has a time window: pass at='HH:MM', in UTC")
    met = [each for each in met if each.classifier.conditions.open_at(minute or 0)]
    standings = {each: judge.standing(each, busy.get(each.classifier.group.lower(), 0)) for each in met}
    ranked = sorted(met, key=standings.__getitem__, reverse=True)

    def verdict(candidate: Candidate) -> str:
        pairs = zip(_LOST_ON, standings[candidate], standings[ranked[0]], strict=True)
        return next((f"lost: {reason}" for reason, own, best in pairs if own != best), "wins")

    outcomes = {each: verdict(each) for each in ranked if each != NO_MATCH or len(ranked) == 1}
    classes = [SYSTEM_CLASSIFIERS[name] for name in RESOURCE_CLASSES if name in rules.roles(request.user)]
    for classifier in (*classes, *pool.classifiers):
        if all(each.classifier != classifier for each in met):
            outcomes[Candidate(classifier, 0)] = _unmet(rules, classifier, request, minute)
    rows = [
        (judge.group(each).name, judge.importance(each), each.weight, why) for each, why in outcomes.items()
    ]
    names = pd.Index([each.classifier.name or "(default)" for each in outcomes], name="classifier")
    return pd.DataFrame(rows, names, ["group", "importance", "weight", "verdict"])
