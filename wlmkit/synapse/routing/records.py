"""What a trace says about where its requests ran, and what follows from that."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...columns import Columns, Factor, combine, compact
from ...errors import TraceError
from ...systems.evidence import recording_behind
from ..levels import DEFAULT_CLASS, RESOURCE_CLASSES, Level
from ..objects import IMPORTANCES, Group, fold
from .governance import governed, recorded_hits
from .rules import Request, Rules

MAX_STAND_INS = 100


class Record(NamedTuple):
    group: str | None = None
    importance: str | None = None
    classifier: str | None = None
    borrowed: bool = False  # from another time: from like requests for a cache hit, or from before a move


def _importances(trace: Columns) -> Factor:
    factor = trace.factor("importance").map(fold)
    unknown = np.array([value not in (None, *IMPORTANCES) for value in factor.values], bool)
    if unknown.any():
        trace.refuse("importance", unknown[factor.codes], f"must be one of {', '.join(IMPORTANCES)}")
    return factor


def _lend_to_hits(trace: Columns, records: Factor) -> Factor:
    """A hit has no group. It takes the commonest record of the same user, label and context."""
    placed = records.map(lambda record: record.group is not None).array(bool)
    needy = recorded_hits(trace) & ~placed
    if not needy.any() or not placed.any():
        return records
    keys = ["user", "label", "context"]
    rows = pd.DataFrame({key: trace.factor(key).codes for key in keys} | {"record": records.codes})
    commonest = rows[placed].value_counts().reset_index().drop_duplicates(keys)
    lent = rows.loc[needy, keys].merge(commonest, "left", keys)["record"].to_numpy(float)
    codes = records.codes.copy()
    codes[needy] = np.where(np.isnan(lent), codes[needy], lent + len(records.values))
    return Factor(codes, records.values + [record._replace(borrowed=True) for record in records.values])


def records(trace: Columns, from_pool: bool) -> Factor:
    """Each row's Record, or None if it takes no grant. Another vendor's groups mean nothing here."""

    def compute() -> Factor:
        found = Factor.constant(Record(), len(trace))
        if from_pool:
            group, classifier = (trace.factor(name).map(_text) for name in ("group", "classifier"))
            found = combine(group, _importances(trace), classifier).map(lambda values: Record(*values))
            found = _lend_to_hits(trace, found)
            if "moved" in trace:
                pairs = combine(found, trace.factor("moved"))
                found = pairs.map(lambda pair: pair[0]._replace(borrowed=True) if pair[1] else pair[0])
        needs_grant = governed(trace, from_pool)
        if not needs_grant.all():
            found = Factor(
                np.where(needs_grant, found.codes, np.int32(len(found.values))), [*found.values, None]
            )
        return _without_unused(found)

    return trace.memo(("synapse records", from_pool), compute)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _without_unused(factor: Factor) -> Factor:
    if len(factor.values) == 1:
        return factor
    codes, used = compact(factor.codes, len(factor.values))
    return Factor(codes, [factor.values[code] for code in used])


def users_and_records(trace: Columns, from_pool: bool) -> Factor:
    return trace.memo(
        ("synapse users", from_pool),
        lambda: combine(trace.factor("user").map(fold), records(trace, from_pool)),
    )


def shown_role(rules: Rules, user: str | None, record: Record) -> str | None:
    """The role that a record proves its user to hold."""
    if classifier := rules.by_name.get(fold(record.classifier) or ""):
        member = classifier.conditions.member
        return None if member == rules.database_user(user) else member
    group = fold(record.group)
    if (
        group not in RESOURCE_CLASSES
        or group == DEFAULT_CLASS
        or fold(record.classifier) not in (None, group)
    ):
        return None
    if record.classifier is None:  # an older export: a classifier to this class would explain it as well
        members = {*rules.roles(user), rules.database_user(user)}
        doubtful = (c.conditions.member for c in rules.classifiers if c.group == group)
        if any(member in members for member in doubtful):
            return None
    return group


def shown_roles(trace: Columns, rules: Rules) -> dict[str | None, frozenset[str]]:
    """By user, the roles that the trace proves and the configuration does not list."""

    def compute() -> dict[str | None, frozenset[str]]:
        found: dict[str | None, frozenset[str]] = {}
        for user, record in users_and_records(trace, True).values:
            role = user and record and shown_role(rules, user, record)
            if role and role not in rules.roles(user):
                found[user] = found.get(user, frozenset()) | {role}
        return found

    return trace.memo(("synapse roles", rules), compute)


def with_evidence(rules: Rules, request: Request, record: Record) -> Request:
    """The request as it must have been, given the classifier that took it."""
    role = shown_role(rules, request.user, record)
    if role and role not in rules.roles(request.user):
        request = request._replace(shown_roles=request.shown_roles | {role})
    if classifier := rules.by_name.get(fold(record.classifier) or ""):
        asked = classifier.conditions
        label = request.label if asked.label is None else asked.label
        return request._replace(
            label=label, context=request.context if asked.context is None else asked.context
        )
    return request


def stand_ins(trace: Columns, rules: Rules, level: Level) -> dict[str, Group]:
    """For each recorded group that the pool lacks, one with its smallest recorded grant and no limits."""

    def compute() -> dict[str, Group]:
        names = {r.group.lower(): r.group for r in records(trace, True).values if r and r.group is not None}
        missing = {key: name for key, name in names.items() if key not in rules.groups}
        if not missing:
            return {}
        recording = recording_behind(trace)
        source = trace if recording is None else recording
        keys, grants = source.factor("group").map(fold), source.numbers("grant")
        if grants is None and recording is None:
            lacking = np.array([key in missing for key in keys.values])[keys.codes]
            trace.refuse(
                "group", lacking, "the pool has no such workload group: create it, or drop the column"
            )
        if len(missing) > MAX_STAND_INS:
            raise TraceError(
                f"the trace has {len(missing):,} groups that the pool lacks; is `group` the right column?"
            )
        usual = max(level.floor, level.class_percent(DEFAULT_CLASS))
        grants = np.zeros(len(source)) if grants is None else grants
        smallest = pd.Series(grants[grants > 0]).groupby(keys.codes[grants > 0]).min()
        least = {keys.values[code]: percent for code, percent in smallest.items()}
        percents = {key: min(100.0, least.get(key, usual)) for key in missing}
        return {key: Group(name, 0, 100, percents[key], percents[key]) for key, name in missing.items()}

    return trace.memo(("synapse stand-ins", rules.groups, level), compute)
