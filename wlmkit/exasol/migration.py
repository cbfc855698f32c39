"""The statements that turn one database into another, in an order that the server accepts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .groups import ATTRIBUTES, PARAMETERS, Group
from .routing import OWN_GROUP

if TYPE_CHECKING:
    from .database import Database


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _value(name: str, value: int | None) -> str:
    if not name.endswith("_limit"):
        return str(value)
    if value is None:
        return "'OFF'"
    return f"'{value // 1024}G'" if value and value % 1024 == 0 else f"'{value}M'"


def group_statement(database: Database, verb: str, name: str, values: Mapping[str, Any]) -> str:
    if database.has_priority_groups:
        values = {"weight": values["cpu_weight"]}
    settings = ", ".join(f"{key.upper()} = {_value(key, value)}" for key, value in values.items())
    return f"{verb} {_noun(database)} {identifier(name)} {'WITH' if verb == 'CREATE' else 'SET'} {settings};"


def create_group(database: Database, group: Group) -> str:
    values = _differences(Group(group.name, 0, 0), group)
    return group_statement(database, "CREATE", group.name, values)


def assign(database: Database, holder: str, group: str | None, kind: str = "USER") -> str:
    who = identifier(holder)
    if not database.has_priority_groups:
        return f"ALTER {kind} {who} SET CONSUMER_GROUP = {identifier(group) if group else 'NULL'};"
    if group is None:
        return f"REVOKE PRIORITY FROM {who};"
    return f"GRANT PRIORITY {'GROUP ' if database.release >= (6, 1) else ''}{identifier(group)} TO {who};"


def _noun(database: Database) -> str:
    return "PRIORITY GROUP" if database.has_priority_groups else "CONSUMER GROUP"


def _differences(old: Group, new: Group) -> dict[str, Any]:
    return {key: getattr(new, key) for key in ATTRIBUTES if getattr(new, key) != getattr(old, key)}


def steps(old: Database, new: Database) -> Iterator[str]:
    """Groups come before their holders, and go after them."""
    # Without a stated version, the later of the two syntaxes is the one that the server speaks.
    speaker = old if new.generation is None or (new.version is None and old.generation == "CONSUMER") else new
    noun = _noun(speaker)
    renamed: dict[str, str] = {}
    for group in new.groups.values():
        former = next((n for n in group.former_names if n in old.groups and n not in new.groups), None)
        if former and former not in renamed and group.name not in old.groups:
            renamed[former] = group.name
            yield f"RENAME {noun} {identifier(former)} TO {identifier(group.name)};"
    now = {renamed.get(name, name): group for name, group in old.groups.items()}
    for name, group in new.groups.items():
        if name not in now:
            yield create_group(speaker, group)
        elif values := _differences(now[name], group):
            yield group_statement(speaker, "ALTER", name, values)
        if group.comment != (now[name].comment if name in now else ""):
            text = group.comment.replace("'", "''")
            yield f"COMMENT ON {noun} {identifier(name)} IS '{text}';"
    if new.default_group != renamed.get(old.default_group, old.default_group):
        yield f"ALTER SYSTEM SET DEFAULT_{noun.replace(' ', '_')} = {identifier(new.default_group)};"
    for name in PARAMETERS:
        if getattr(new, name) != getattr(old, name):
            yield f"ALTER SYSTEM SET {name.upper()} = {_value(name, getattr(new, name))};"
    yield from _holders(old, new, speaker, renamed)
    yield from (f"DROP {noun} {identifier(name)};" for name in now if name not in new.groups)


def _holders(old: Database, new: Database, speaker: Database, renamed: dict[str, str]) -> Iterator[str]:
    kinds = dict(old.kinds) | dict(new.kinds)
    yield from (f"CREATE ROLE {identifier(role)};" for role in sorted(new.created_roles - old.created_roles))
    had = {holder: renamed.get(group, group) for holder, group in old.assignments}
    revoked = new.revoked - old.revoked
    cleared = {holder for role, holder in revoked if role == OWN_GROUP}
    for holder in sorted(had.keys() | new.assigned.keys() | cleared):
        if had.get(holder) != new.assigned.get(holder) or holder in cleared:
            yield assign(speaker, holder, new.assigned.get(holder), kinds.get(holder, "USER"))
    # Revoking first means that no step closes a circle of roles.
    for role, member in sorted(
        (old.members - new.members) | {pair for pair in revoked if pair[0] != OWN_GROUP}
    ):
        yield f"REVOKE {identifier(role)} FROM {identifier(member)};"
    for role, member in sorted(new.members - old.members):
        yield f"GRANT {identifier(role)} TO {identifier(member)};"
    in_use = {name for pair in new.members for name in pair} | new.assigned.keys()
    yield from (f"DROP ROLE {identifier(r)};" for r in sorted(old.created_roles - new.created_roles - in_use))
