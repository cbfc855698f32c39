"""Traps in a configuration that Synapse accepts without a word."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import ceil
from typing import TYPE_CHECKING

from ..systems.system import Notice
from .effective import effective_values, reservation, units_per_percent
from .levels import LEVELS, RESOURCE_CLASSES
from .objects import Classifier, Group, hundredths
from .routing.rules import OWNER, OWNERS, Candidate, Judge, Request, Rules, cuts
from .statements import migration

if TYPE_CHECKING:
    from .pool import Pool


def notices(pool: Pool) -> list[Notice]:
    found = [
        notice for group in pool.groups for notice in (*_settings(pool, group), *_reservation(pool, group))
    ]
    found += [*_room(pool), *_administrators(pool), *_rivalries(pool)]
    return sorted(found, key=lambda notice: notice.severity != "warning")


def _settings(pool: Pool, group: Group) -> Iterator[Notice]:
    name, cap, most = group.name, group.cap_percent, group.request_max_percent
    for what, value in (("reservation", group.min_percent), ("minimum grant", group.request_min_percent)):
        if value == cap:
            message = (
                f"The {what} of {name} equals its cap of {cap}%. Microsoft's pages disagree on allowing that."
            )
            yield Notice("equal to cap", message, group=name)
    if most > cap:
        fix = migration.alter_group(group, replace(group, request_max_percent=cap))
        message = f"{name} allows grants of {most:g}%, above its cap of {cap}%, so no request can get one."
        yield Notice("oversize grant", message, group=name, fix=fix)
    if hundredths(most) % 25:
        yield Notice(
            "uneven grant", f"The largest grant of {name}, {most:g}%, is not a multiple of 0.25.", group=name
        )
    if all(classifier.group != name for classifier in pool.classifiers):
        held = reservation(group, pool.limits)
        message = f"No classifier sends requests to {name}" + (f", yet it reserves {held}%." if held else ".")
        fix = f"DROP WORKLOAD GROUP {migration.bracket(name)};"
        yield Notice("unused group", message, "warning" if held else "note", name, fix)


def _reservation(pool: Pool, group: Group) -> Iterator[Notice]:
    name, percent, level = group.name, group.min_percent, pool.limits
    grant = max(group.request_min_percent, level.floor)
    losing = [each for each in LEVELS.values() if percent and not reservation(group, each)]
    if level in losing:
        message = (
            f"{name} has no reservation at {level.name}: its {percent}% is less than one grant of {grant:g}%."
        )
        room = min(group.cap_percent, 100 - sum(other.min_percent for other in pool.groups) + percent)
        valid = (
            v for v in range(ceil(grant), room + 1) if 100 * v % hundredths(group.request_min_percent) == 0
        )
        fix = next((migration.alter_group(group, replace(group, min_percent=v)) for v in valid), None)
        yield Notice("vanishing reservation", message, group=name, fix=fix)
        return
    if losing:
        message = f"{name} would lose its {percent}% reservation at {losing[-1].name} and below."
        yield Notice("vanishing reservation", message, "note", name)
    if hundredths(percent) % hundredths(grant):
        message = (
            f"At {level.name} each request of {name} takes {grant:g}%, so its {percent}% reservation "
            f"guarantees {int(percent // grant)} at once and leaves {percent % grant:g}% over."
        )
        yield Notice("uneven reservation", message, group=name)


def _room(pool: Pool) -> Iterator[Notice]:
    if not pool.shared_percent:
        message = (
            "Reservations take the whole pool, so all other requests run one at a time on a borrowed grant."
        )
        yield Notice("no shared pool", message)
    unit = units_per_percent(pool)
    for group in pool.groups_in_use:
        values = effective_values(pool, group)
        if values.least > values.cap and values.reach:
            message = (
                f"A request of {group.name} needs {values.least / unit:g}% at {pool.level}, but the "
                f"group can hold {values.cap / unit:g}%. The replay runs its requests one at a time."
            )
            raised = replace(group, cap_percent=ceil(values.least / unit))
            fix = migration.alter_group(group, raised) if values.least <= values.reach else None
            yield Notice("oversize grant", message, group=group.name, fix=fix)


def _administrators(pool: Pool) -> Iterator[Notice]:
    rules = pool.rules
    for classifier in pool.classifiers:
        if classifier.conditions.member != OWNER and OWNERS in {
            *rules.roles(member := classifier.member.lower()),
            member,
        }:
            message = (
                f"Classifier {classifier.name} names {classifier.member}, an administrator. Synapse may keep "
                "administrators in smallrc; those who connect as dbo need MEMBERNAME = 'dbo'."
            )
            yield Notice("administrator", message, group=classifier.group)
    for membership in pool.members:
        role, member = membership.key
        if role in RESOURCE_CLASSES and (member == OWNER or OWNERS in rules.roles(member)):
            yield Notice(
                "administrator", f"{membership.member} is an administrator, so {role} does not apply."
            )


def _probes(rules: Rules) -> Iterator[Request]:
    """One request of each kind that the classifiers can tell apart."""
    roles = {membership.key[0] for membership in rules.members}
    members = {classifier.conditions.member for classifier in rules.classifiers}
    people = sorted((members | {membership.key[1] for membership in rules.members}) - roles)
    distinct = {(frozenset(rules.roles(user)), user in members and user): user for user in people}
    for (held, _), user in distinct.items():
        asked = [c.conditions for c in rules.classifiers if c.conditions.member in (*held, user)]
        labels, contexts = (
            {None: 0} | {getattr(each, name): 0 for each in asked} for name in ("label", "context")
        )
        yield from (Request(user, label, context) for label, context in product(labels, contexts))


def _title(candidate: Candidate) -> str:
    name = candidate.classifier.name
    return f"membership of {name}" if name in RESOURCE_CLASSES else f"classifier {name}"


def _removal(pool: Pool, candidate: Candidate, user: str | None) -> str | None:
    if candidate.classifier in pool.classifiers:
        return migration.drop_classifier(candidate.classifier)
    held = (each for each in pool.members if each.key == (candidate.classifier.name, user))
    return next((migration.change_member("drop", each) for each in held), None)


def _rivalries(pool: Pool) -> Iterator[Notice]:
    judge = Judge(pool)
    winners: set[str] = set()
    beaten_by: dict[Classifier, tuple[Candidate, str | None]] = {}
    ties: dict[tuple[Candidate, Candidate], tuple[str | None, bool]] = {}
    for request in _probes(pool.rules):
        candidates = pool.rules.candidates(request)
        for minute in cuts(candidates):
            met = [each for each in candidates if each.classifier.conditions.open_at(minute)]
            finalists = judge.finalists(met)
            best = finalists[0]
            winners.update(each.classifier.name for each in finalists)
            for each in met:
                beaten_by.setdefault(each.classifier, (best, request.user))
                if each.weight == best.weight and each.classifier.group != best.classifier.group:
                    ties.setdefault((best, each), (request.user, each in finalists))
    for classifier in pool.classifiers:
        if classifier.start is not None and classifier.start == classifier.end:
            message = f"The window of classifier {classifier.name} starts when it ends, so it never matches."
            yield Notice("unmatched classifier", message, group=classifier.group)
        elif classifier in beaten_by and classifier.name not in winners:
            best, user = beaten_by[classifier]
            message = (
                f"Classifier {classifier.name} never wins for {classifier.member}, as far as its members are "
                f"known: {_title(best)} takes those requests."
            )
            yield Notice(
                "shadowed classifier", message, group=classifier.group, fix=_removal(pool, best, user)
            )
    for (best, other), (user, by_load) in ties.items():
        outcome = (
            "whichever group has more room" if by_load else f"{best.classifier.group}, for its larger grant"
        )
        rivals = f"{_title(best)} and {_title(other)}"
        message = f"For {user}, {rivals} both weigh {best.weight}. Requests go to {outcome}."
        yield Notice(
            "tied classifiers", message, group=other.classifier.group, fix=_removal(pool, best, user)
        )
