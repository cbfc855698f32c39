"""The script that turns one pool into another, valid at every step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING, Any

from ..objects import CLASSIFIER_OPTIONS, GROUP_OPTIONS, Classifier, Definition, Group, Membership, clock

if TYPE_CHECKING:
    from ..pool import Pool

Order = frozenset[tuple[str, str]]  # pairs of names, older first


def bracket(name: str) -> str:
    return "[" + name.replace("]", "]]") + "]"


def quote(text: str) -> str:
    return ("'" if text.isascii() else "N'") + text.replace("'", "''") + "'"


def _literal(option: str, value: Any) -> str:
    if option == "IMPORTANCE":
        return value.upper()
    if option.endswith("_TIME"):
        return quote(clock(value))
    return quote(value) if isinstance(value, str) else f"{value:.12g}"


def _with(head: str, options: dict[str, Any]) -> str:
    pairs = [f"{option} = {_literal(option, value)}" for option, value in options.items()]
    if len(pairs) == 1:
        return f"{head} WITH ({pairs[0]});"
    return f"{head} WITH (\n    " + ",\n    ".join(pairs) + "\n);"


def create_group(group: Group) -> str:
    plain = Group("", -1, -1, -1, group.request_min_percent)
    return _with(f"CREATE WORKLOAD GROUP {bracket(group.name)}", _differences(plain, group))


def alter_group(old: Group, new: Group) -> str:
    options = _differences(old, new, with_maximum=old.request_min_percent != new.request_min_percent)
    return _with(f"ALTER WORKLOAD GROUP {bracket(new.name)}", options or {"IMPORTANCE": new.importance})


def _differences(old: Group, new: Group, with_maximum: bool = False) -> dict[str, Any]:
    return {
        option: getattr(new, name)
        for option, name in GROUP_OPTIONS.items()
        if getattr(old, name) != getattr(new, name) or (with_maximum and name == "request_max_percent")
    }


def create_classifier(classifier: Classifier) -> str:
    options = {option: getattr(classifier, name) for option, name in CLASSIFIER_OPTIONS.items()}
    given = {option: value for option, value in options.items() if value is not None}
    return _with(f"CREATE WORKLOAD CLASSIFIER {bracket(classifier.name)}", given)


def drop_classifier(classifier: Classifier) -> str:
    return f"DROP WORKLOAD CLASSIFIER {bracket(classifier.name)};"


def change_member(verb: str, membership: Membership) -> str:
    return f"EXEC sp_{verb}rolemember {quote(membership.role)}, {quote(membership.member)};"


def set_level(database: str, level: str) -> str:
    return f"ALTER DATABASE {bracket(database)} MODIFY (SERVICE_OBJECTIVE = '{level}');"


def set_cache(database: str, on: bool) -> str:
    return f"ALTER DATABASE {bracket(database)} SET RESULT_SET_CACHING {'ON' if on else 'OFF'};"


@lru_cache(maxsize=64)
def _possible_ties(classifiers: tuple[Classifier, ...]) -> list[tuple[Classifier, Classifier]]:
    return [(a, b) for a, b in combinations(classifiers, 2) if a.conditions.may_tie(b.conditions)]


def deciding_orders(groups: tuple[Group, ...], classifiers: tuple[Classifier, ...]) -> tuple[Order, Order]:
    """The pairs of groups, and of classifiers, whose order of creation could settle a tie."""
    ties = _possible_ties(classifiers)
    rivals = {frozenset((a.group, b.group)) for a, b in ties}
    return (
        frozenset(
            (a.name, b.name)
            for a, b in combinations(groups, 2)
            if a.request_min_percent == b.request_min_percent and {a.name, b.name} in rivals
        ),
        frozenset(
            (a.name, b.name)
            for a, b in ties
            if a.group == b.group and a.conditions.member == b.conditions.member
        ),
    )


def _keepable(existing: Sequence[str], wanted: Iterable[str], order: Order) -> set[str]:
    """The objects that need not be made again to come out in the right order."""
    position = {name: at for at, name in enumerate(existing)}
    kept: set[str] = set()
    for name in wanted:
        elders = (older for older, newer in order if newer == name)
        if name in position and all(older in kept and position[older] < position[name] for older in elders):
            kept.add(name)
    return kept


def _workload_changes(old: Pool, new: Pool) -> tuple[list[str], list[str]]:
    """The statements that make room and build the groups, and those that then fill them."""
    group_order, classifier_order = deciding_orders(new.groups, new.classifiers)
    was = {group.name: group for group in old.groups}
    kept = _keepable(list(was), (group.name for group in new.groups), group_order)
    dropped = set(was) - kept
    unchanged = [c.name for c in old.classifiers if c in new.classifiers and c.group not in dropped]
    staying = _keepable(unchanged, (c.name for c in new.classifiers), classifier_order)
    going = [c for c in old.classifiers if c.name not in staying]
    coming = [c for c in new.classifiers if c.name not in staying]
    altered = [group for group in new.groups if group.name in kept and group != was[group.name]]
    altered.sort(key=lambda group: group.min_percent - was[group.name].min_percent)
    statements = [*map(drop_classifier, going)]
    statements += [f"DROP WORKLOAD GROUP {bracket(name)};" for name in was if name in dropped]
    statements += [alter_group(was[group.name], group) for group in altered]
    statements += [create_group(group) for group in new.groups if group.name not in kept]
    return statements, [*map(create_classifier, coming)]


def _missing(items: Iterable[Any], *others: Iterable[Any]) -> list[Any]:
    excluded = {item for other in others for item in other}
    return [item for item in items if item not in excluded]


def _definitions(old: Pool, new: Pool) -> Iterator[str]:
    """Users and roles are only ever created: dropping one would take permissions that no pool knows of."""
    existing, wanted = ({each.key for each in pool.definitions} for pool in (old, new))
    yield from (_drop(each) for each in old.definitions if each.key not in wanted and not each.is_principal)
    for each in _missing(new.definitions, old.definitions):
        if each.kind == "VIEW":
            yield f"GO\n{each.sql.replace('CREATE', 'ALTER', each.key in existing)}\nGO"
        elif each.key not in existing:
            yield f"{each.sql};"
        elif not each.is_principal:
            yield f"{_drop(each)}\n{each.sql};"


def _drop(definition: Definition) -> str:
    return f"DROP {definition.kind} {'.'.join(map(bracket, definition.name))};"


def script(old: Pool, new: Pool, with_level: bool) -> str:
    groups, classifiers = _workload_changes(old, new)
    leaving = _missing(old.members, new.members) + _missing(
        new.former_members, old.former_members, old.members
    )
    joining = _missing(new.members, old.members) + _missing(
        old.former_members, new.former_members, new.members
    )
    statements = [
        *groups,
        *_definitions(old, new),
        *(change_member("add", membership) for membership in joining),
        *classifiers,
        *(change_member("drop", membership) for membership in leaving),
    ]
    in_master = []
    if new.result_cache != old.result_cache:
        in_master.append(set_cache(new.database, new.result_cache))
    if with_level or new.level != old.level:
        in_master.append(set_level(new.database, new.level))
    if in_master:
        warning = " Scaling cancels running and queued requests." if new.level != old.level else ""
        statements += ["GO"] * bool(statements) + [f"-- Run in master.{warning}", "\nGO\n".join(in_master)]
    return "".join(f"{statement}\n" for statement in statements)
