"""Which workload group a query gets, and whether its user may use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from ..columns import Columns, Factor, combine
from .groups import NORMAL
from .rules import ADMIN_PRIV, ADMIN_ROLES, ADMIN_USERS, ALL_GROUPS, DEFAULT_GROUP, Grantee
from .texts import Text, Variables, session_variables, texts, variables_in

if TYPE_CHECKING:
    from .cluster import Cluster

POLICY, FALLBACK = "workload policy", "fall-back"
SOURCES = ("hint", POLICY, "session variable", "global variable", "user default", FALLBACK)
NO_GROUP, NO_GRANT = "Can not find workload group", "Access denied"


class Request(NamedTuple):
    """All that routing can see of a query."""

    user: str | None
    text: Text
    session: Variables


class Choice(NamedTuple):
    group: str
    source: str


def requests(trace: Columns) -> Factor:
    def compute() -> Factor:
        parts = trace.factor("user"), texts(trace), session_variables(trace), trace.factor("session_group")
        return combine(*parts).map(lambda values: _request(*values))

    return trace.memo("doris requests", compute)


def _request(user: Any, text: Text, session: Variables, session_group: str | None) -> Request:
    if session_group:
        session = (*session, ("workload_group", session_group))
    return Request(None if user is None else str(user), text, session)


class Router:
    """A cluster's routing rules, indexed for many look-ups."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.properties = dict(cluster.user_properties)
        policies = (policy for policy in cluster.policies if policy.enabled and policy.variables)
        self.policies = sorted(policies, key=lambda policy: -policy.priority)
        by_role: dict[str, set[str]] = {role: {ALL_GROUPS} for role in ADMIN_ROLES}
        self.usable: dict[str | None, set[str]] = {user: {ALL_GROUPS} for user in ADMIN_USERS}
        for group, grantee in cluster.grants:
            holders: dict[Any, set[str]] = self.usable if grantee.host else by_role
            holders.setdefault(grantee.name, set()).add(ALL_GROUPS if group == ADMIN_PRIV else group)
        for role, member in cluster.members:
            self.usable.setdefault(member.name, set()).update(by_role.get(role, ()))
        self.revoked: dict[str, set[str]] = {}
        for group, grantee in cluster.revoked:
            users = [user for role, user in cluster.members if role == grantee.name]
            for user in [grantee] if grantee.host else users:
                self.revoked.setdefault(user.name, set()).add(group)

    def levels(self, request: Request, variable: str, user_property: str | None) -> tuple[Any, ...]:
        """A variable's value at each of SOURCES but the last; empty where it is not set."""
        user, text, session = request
        policy = next((p for p in self.policies if user is not None and p.matches_user(user)), None)
        return (
            _lookup(text.hint, variable),
            policy and _lookup(policy.variables, variable),
            _lookup(session, variable),
            getattr(self.cluster, variable, None),
            self.properties.get((user or "", user_property or "")),
        )

    def choose(self, request: Request) -> Choice:
        for source, group in zip(
            SOURCES, self.levels(request, "workload_group", DEFAULT_GROUP), strict=False
        ):
            if group:
                return Choice(group, source)
        return Choice(NORMAL, FALLBACK)

    def timeout(self, request: Request) -> float:
        """The statement timeout in seconds. A user's property replaces the global value in each session."""
        name = "insert_timeout" if request.text.writes else "query_timeout"
        *in_session, everyone, own = self.levels(request, name, name)
        for value in in_session:
            if value and value.isdecimal() and float(value) > 0:
                return float(value)
        return float(own if own and own > 0 else everyone)

    def switch(self, request: Request, variable: str) -> bool:
        value = next((value for value in self.levels(request, variable, None) if value), False)
        return value is True or str(value).lower() in ("true", "on", "1")

    def may_use(self, user: str | None, group: str) -> bool:
        return group == NORMAL or not self.usable.get(user, set()).isdisjoint((group, ALL_GROUPS))

    def refusal(self, user: str | None, group: str) -> str | None:
        if group not in self.cluster.groups:
            return NO_GROUP
        return None if user is None or self.may_use(user, group) else NO_GRANT

    def identities(self, user: str) -> list[Grantee]:
        """The user at each host that the configuration mentions, or at any host if it mentions none."""
        known = {g for _, g in self.cluster.grants | self.cluster.members if g.host and g.name == user}
        return sorted(known) or [Grantee(user)]


def _lookup(variables: Variables, name: str) -> str | None:
    return dict(variables).get(name) if variables else None


def place(
    now: Router, before: Router, request: Request, recorded: str | None, seen: Counter[Hashable]
) -> tuple[str, str | None]:
    """The group of a request that ran under `before`, and the reason if it now fails on arrival.

    `seen` counts the groups that its user is recorded in, each of which proves the group and the grant.
    """
    new = now.choose(request)
    old = new if before is now else before.choose(request)
    # A user who never ran in normal has a default that the configuration does not mention.
    unstated = old.source == FALLBACK and NORMAL not in seen
    if recorded is None and unstated and seen:
        recorded = str(seen.most_common(1)[0][0])
    overrides_session = POLICY in (new.source, old.source)
    moved = new != old and (recorded == old.group or unstated or overrides_session)
    group = new.group if recorded is None or moved else recorded
    user = request.user
    if group not in now.cluster.groups and (group not in seen or group in before.cluster.groups):
        return group, NO_GROUP
    if user is None or now.may_use(user, group):
        return group, None
    proven = group in seen or (group == recorded and not seen)
    revoked = not now.revoked.get(user, set()).isdisjoint(
        {group, ALL_GROUPS} - before.revoked.get(user, set())
    )
    return group, None if proven and not revoked and not before.may_use(user, group) else NO_GRANT


def classify(cluster: Cluster, trace: pd.DataFrame) -> pd.DataFrame:
    router, asked = cluster.router, requests(Columns(trace))
    choices = [router.choose(request) for request in asked.values]
    columns: dict[str, list] = {
        "group": [choice.group for choice in choices],
        "source": [choice.source for choice in choices],
        "error": [router.refusal(r.user, c.group) for r, c in zip(asked.values, choices, strict=True)],
    }
    results = {name: Factor(asked.codes, values).categorical() for name, values in columns.items()}
    return pd.DataFrame(results, index=trace.index)


def explain(cluster: Cluster, user: str, session_group: str | None, sql: str) -> pd.DataFrame:
    router = cluster.router
    request = _request(user, Text(hint=variables_in(sql)[0]), (), session_group)
    chosen = router.choose(request)
    groups = [*router.levels(request, "workload_group", DEFAULT_GROUP), NORMAL]
    refusal = router.refusal(user, chosen.group)
    verdicts = {chosen.source: f"chosen, but fails: {refusal}" if refusal else "chosen"}
    results = [
        verdicts.get(s, "overridden" if g else "not set") for s, g in zip(SOURCES, groups, strict=True)
    ]
    table = {"group": [group or "" for group in groups], "result": results}
    return pd.DataFrame(table, index=pd.Index(SOURCES, name="source"))
