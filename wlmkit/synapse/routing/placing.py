"""Statements that send a user's requests to a group, whatever else the rules say of them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING, Any

from ...columns import Columns, Factor, combine
from ...systems.evidence import tally
from ...systems.naming import unused
from ...systems.plan import Route
from ..levels import RESOURCE_CLASSES
from ..objects import MAX_CLASSIFIERS, MAX_GROUPS, Classifier, Group, Membership, fold
from ..planning import judges
from ..statements import migration
from .records import shown_roles
from .rules import OWNER, OWNERS

if TYPE_CHECKING:
    from ..pool import Pool

NOON = 12 * 60


def unused_name(prefix: str, words: str, taken: Collection[str]) -> str:
    stem = prefix + "_" + re.sub(r"\W+", "_", words).strip("_")[:60]
    return unused(stem, lambda name: name.lower() in taken)


def valid_grant(percent: float) -> float:
    """The nearest grant that a workload group may ask for, without going lower."""
    return max(0.75, ceil(round(percent * 4, 6)) / 4)


def _alternatives(route: Route | None) -> Iterator[Route]:
    if route is not None:
        yield route
        yield from _alternatives(route.rival)
        yield from _alternatives(route.later)


def _present_terms(
    pool: Pool, trace: Columns, user: str, label: str | None, apart: set[str | None]
) -> Group | None:
    """The most generous terms that these requests have. None if there are none, or they already run alone."""

    def is_wanted(value: Any) -> bool:
        return fold(value) == fold(label) if label is not None else fold(value) not in apart

    is_user = trace.factor("user").map(lambda name: fold(name) == user.lower())
    planned = pool.plan(trace, pool).routes
    numbered = Factor(planned.codes, list(range(len(planned.values))))
    counts = tally(combine(is_user, trace.factor("label").map(is_wanted), numbered))
    routes = [(ours and wanted, planned.values[at]) for (ours, wanted, at), _ in counts.most_common()]
    own = [route for ours, route in routes if ours and route.group]
    names = {each.group for route in own for each in _alternatives(route)}
    shared = names & {*RESOURCE_CLASSES, *(route.group for ours, route in routes if not ours)}
    if not own or (len(names) == 1 and not shared and fold(own[0].group) in pool.all_groups):
        return None
    groups = [judges(pool, trace, pool)[1].groups[fold(name) or ""] for name in names]
    least = valid_grant(max(group.request_min_percent for group in groups))
    return Group(
        "",
        0,
        max(ceil(least), *(group.cap_percent for group in groups)),
        least,
        max(least, *(group.request_max_percent for group in groups)),
        own[0].importance or "normal",
        max(group.timeout for group in groups) if all(group.timeout for group in groups) else 0,
    )


def _classify_as(pool: Pool, trace: Columns, user: str, group: str, label: str | None) -> list[str] | None:
    """A classifier that wins, in place of the user's own for that label. Those for other labels stay."""
    rules, login = pool.rules, user.lower()
    name = rules.database_user(login)
    member = next((each.name[0] for each in rules.principals if each.key == ("USER", name)), user)
    in_the_way = [c for c in pool.classifiers if c.conditions[:2] == (name, fold(label))]
    shown = shown_roles(trace, rules).get(login, frozenset())
    roles = rules.roles(login, shown)
    # A resource class weighs as much as a classifier on the user alone. One held through a role cannot be
    # left, so two half-day windows outweigh it.
    classes = [each for each in RESOURCE_CLASSES if each in roles and label is None]
    direct = {*shown, *(role for role, holder in (each.key for each in pool.members) if holder == name)}
    leaving = classes if direct.issuperset(classes) else []
    windows = [(None, None)] if leaving == classes else [(0, NOON), (NOON, 0)]
    too_many = len(pool.classifiers) - len(in_the_way) + len(windows) > MAX_CLASSIFIERS
    if too_many or roles & {OWNER, OWNERS} or not 0 < len(member) <= 128 or len(label or "") > 255:
        return None

    taken = {*rules.by_name, *(str(each).lower() for each in trace.factor("classifier").values)}
    statements = [*map(migration.drop_classifier, in_the_way)]
    for start, end in windows:
        title = unused_name("wc", f"{user} {label or ''}", taken)
        taken.add(title.lower())
        statements.append(
            migration.create_classifier(Classifier(title, group, member, label, None, start, end))
        )
    return statements + [migration.change_member("drop", Membership(each, member)) for each in leaving]


def assign(pool: Pool, trace: Columns, user: str, group: str, label: str | None) -> str | None:
    target = pool.all_groups.get(group.lower())
    statements = target and _classify_as(pool, trace, user, target.name, label)
    return "\n".join(statements) if statements else None


def isolate(pool: Pool, trace: Columns, user: str, label: str | None) -> str | None:
    if len(pool.groups) == MAX_GROUPS:
        return None
    name = pool.rules.database_user(user.lower())
    own_labels = {c.conditions.label for c in pool.classifiers if c.conditions.member == name} - {None}
    terms = _present_terms(pool, trace, user, label, own_labels)
    taken = {*pool.all_groups, *(str(each).lower() for each in trace.factor("group").values)}
    title = unused_name("wg", f"{user} {label or ''}", taken)
    if terms is None or (statements := _classify_as(pool, trace, user, title, label)) is None:
        return None
    return "\n".join([migration.create_group(replace(terms, name=title)), *statements])
