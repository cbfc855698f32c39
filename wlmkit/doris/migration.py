"""The statements that turn one cluster into another, in an order that the server accepts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError
from .groups import MAX_GROUPS, NORMAL, Group, validate_totals
from .rules import (
    ADMIN_PRIV,
    ALL_GROUPS,
    DEFAULT_GROUP,
    FRONTEND_CONFIG,
    USER_PROPERTIES,
    VARIABLES,
    Grantee,
    Policy,
)

if TYPE_CHECKING:
    from .cluster import Cluster

Groups = dict[tuple[str, str], Group]


def identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def string(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def group_statement(verb: str, group: Group, values: Mapping[str, Any] | None = None) -> str:
    place = "" if group.cluster == "default" else f" FOR {identifier(group.cluster)}"
    texts = {key: group.known[key].text(value) for key, value in (values or {}).items()}
    return f"{verb} WORKLOAD GROUP {identifier(group.name)}{place}{_properties(texts)};"


def create_group(group: Group) -> str:
    # The server wants one property even where all are at their defaults.
    return group_statement("CREATE", group, dict(group.changed) or {"max_queue_size": 0})


def set_property(user: str, key: str, value: Any) -> str:
    return f"SET PROPERTY FOR {string(user)} {string(key)} = {string(value)};"


def grant_usage(group: str, grantee: Grantee, revoke: bool = False) -> str:
    what = "ADMIN_PRIV ON *.*.*" if group == ADMIN_PRIV else f"USAGE_PRIV ON WORKLOAD GROUP {string(group)}"
    return _grant(what, grantee, revoke)


def _grant(what: str, grantee: Grantee, revoke: bool = False) -> str:
    who = f"{string(grantee.name)}@{string(grantee.host)}" if grantee.host else f"ROLE {string(grantee.name)}"
    return f"REVOKE {what} FROM {who};" if revoke else f"GRANT {what} TO {who};"


def _properties(texts: Mapping[str, Any]) -> str:
    pairs = [f"{string(key)} = {string(text)}" for key, text in texts.items()]
    if len(pairs) > 1:
        return " PROPERTIES (\n    " + ",\n    ".join(pairs) + "\n)"
    return "".join(f" PROPERTIES ({pair})" for pair in pairs)


def _create_policy(policy: Policy) -> str:
    conditions = ", ".join(
        f"{metric} {sign} {string(value) if metric == 'username' else value}"
        for metric, sign, value in policy.conditions
    )
    actions = ", ".join(f"set_session_variable {string(f'{k}={v}')}" for k, v in policy.variables)
    properties: dict[str, Any] = {} if policy.enabled else {"enabled": False}
    if policy.priority:
        properties["priority"] = policy.priority
    if policy.group:
        cluster, name = policy.group
        properties["workload_group"] = name if cluster == "default" else f"{cluster}.{name}"
    return (
        f"CREATE WORKLOAD POLICY {identifier(policy.name)}\n"
        f"CONDITIONS ({conditions}) ACTIONS ({actions or 'cancel_query'}){_properties(properties)};"
    )


def steps(old: Cluster, new: Cluster) -> Iterator[str]:
    """New groups and grants come before the users that need them, and old ones go after."""
    if old.legacy != new.legacy:
        raise ConfigError("no statement crosses version 4.0; compare with since.upgraded() instead")
    clusters = {group.cluster for group in old.workload_groups + new.workload_groups}
    normals = {(cluster, NORMAL): Group.normal(cluster, new.legacy) for cluster in sorted(clusters)}
    now, wanted = (normals | {group.key: group for group in side.workload_groups} for side in (old, new))
    properties, wanted_properties = dict(old.user_properties), dict(new.user_properties)

    def drop(groups: Iterable[Group]) -> Iterator[str]:
        for group in groups:
            for key in [key for key, value in properties.items() if value == group.name]:
                del properties[key]
                yield set_property(key[0], DEFAULT_GROUP, NORMAL)
            del now[group.key]
            yield group_statement("DROP", group)

    def set_properties() -> Iterator[str]:
        for user, key in sorted(properties.keys() | wanted_properties.keys()):
            value = wanted_properties.get((user, key), USER_PROPERTIES[key])
            stated = (user, key) in wanted_properties
            if value != properties.get((user, key), None if stated else USER_PROPERTIES[key]):
                properties[user, key] = value
                yield set_property(user, key, value)

    yield from (f"DROP WORKLOAD POLICY {identifier(p.name)};" for p in old.policies if p not in new.policies)
    # Without room for old and new side by side, the old go first and their users pass through normal.
    crowded = {c for c in clusters if sum(key[0] == c for key in now | wanted) > MAX_GROUPS}
    yield from drop([group for key, group in now.items() if key not in wanted and key[0] in crowded])
    yield from _reshape(now, wanted)
    yield from (f"CREATE ROLE IF NOT EXISTS {identifier(role)};" for role in sorted(new.roles - old.roles))
    usable = {name for _, name in wanted} | {NORMAL, ALL_GROUPS, ADMIN_PRIV}
    restored = {grant for grant in old.revoked - new.revoked if grant[0] in usable}
    yield from (grant_usage(*grant) for grant in sorted((new.grants - old.grants) | restored))
    yield from (_grant(string(role), user) for role, user in sorted(new.members - old.members))
    yield from set_properties()
    yield from _variables(old, new)
    yield from (_create_policy(policy) for policy in new.policies if policy not in old.policies)
    yield from (_grant(string(role), user, True) for role, user in sorted(old.members - new.members))
    lost = (old.grants - new.grants) | (new.revoked - old.revoked)
    yield from (grant_usage(*grant, revoke=True) for grant in sorted(lost))
    for role in sorted(old.roles - new.roles):
        if all(role != held for held, _ in new.members) and all(g != (role, "") for _, g in new.grants):
            yield f"DROP ROLE {identifier(role)};"
    yield from drop([group for key, group in now.items() if key not in wanted])
    yield from set_properties()


def _reshape(now: Groups, wanted: Groups) -> Iterator[str]:
    """Create and alter groups, updating `now`, so that no total passes 100 on the way."""

    def move(group: Group) -> str:
        before, now[group.key] = now.get(group.key), group
        if before is None:
            return create_group(group)
        return group_statement("ALTER", group, {k: v for k, v in group.values.items() if v != before[k]})

    def fits(group: Group) -> bool:
        try:
            validate_totals(g for g in (now | {group.key: group}).values() if g.cluster == group.cluster)
        except ConfigError:
            return False
        return True

    while pending := [group for key, group in wanted.items() if now.get(key) != group]:
        if ready := next(filter(fits, pending), None):
            yield move(ready)
            continue
        # Each step waits for another's share, so first give up all that the end state does not keep.
        for key, group in list(now.items()):
            goal = wanted.get(key)
            if goal is None or goal.values.get("tag") != group.values.get("tag"):
                goal = Group(group.name, group.cluster, group.legacy)
            lowered = group.with_values({claim: min(group[claim], goal[claim]) for claim in group.claims})
            if lowered != group:
                yield move(lowered)


def _variables(old: Cluster, new: Cluster) -> Iterator[str]:
    for name in VARIABLES | FRONTEND_CONFIG:
        value = getattr(new, name)
        if value == getattr(old, name):
            continue
        if name in FRONTEND_CONFIG:
            yield f"ADMIN SET FRONTEND CONFIG ({string(name)} = {string(value)});"
        else:
            yield f"SET GLOBAL {name} = {string(value) if isinstance(value, str) else str(value).lower()};"
