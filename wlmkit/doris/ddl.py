"""Doris's statements, applied to a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError
from ..systems.dispatch import Handler, at_end, commas, run_statements
from ..systems.statements import Script, Token
from . import clauses
from .clauses import Pairs
from .groups import NAME, NORMAL, Group, validate_totals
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

Key = tuple[str, str]  # a group's cluster and name


class Reader:
    """A cluster's parts, open to change while one script is read."""

    def __init__(self, cluster: Cluster, sql: str, user: str) -> None:
        self.cluster, self.user = cluster, user
        self.script = Script(sql, "doris")
        self.groups = {group.key: group for group in cluster.workload_groups}
        self.policies = {policy.name: policy for policy in cluster.policies}
        self.properties = dict(cluster.user_properties)
        self.grants, self.members, self.roles = set(cluster.grants), set(cluster.members), set(cluster.roles)
        self.revoked = set(cluster.revoked)
        self.variables: dict[str, Any] = {}
        self.named = {group.cluster for group in cluster.workload_groups}  # and those that the script adds

    def run(self) -> dict[str, Any]:
        """The cluster's fields after the script."""
        handlers: dict[str, Handler] = {
            "CREATE WORKLOAD GROUP": partial(self.on_group, "IF NOT EXISTS", self.create_group),
            "ALTER WORKLOAD GROUP": partial(self.on_group, "", self.alter_group),
            "DROP WORKLOAD GROUP": partial(self.on_group, "IF EXISTS", self.drop_group),
            "CREATE WORKLOAD POLICY": self.create_policy,
            "ALTER WORKLOAD POLICY": self.alter_policy,
            "DROP WORKLOAD POLICY": self.drop_policy,
            "GRANT": partial(self.grant, "TO"),
            "REVOKE": partial(self.grant, "FROM"),
            "CREATE ROLE": self.create_role,
            "DROP ROLE": partial(self.drop_grantee, role=True),
            "CREATE USER": self.create_user,
            "DROP USER": partial(self.drop_grantee, role=False),
            "SET PROPERTY": self.set_property,
            "SET GLOBAL": self.set_global,
            "SET @ @ GLOBAL .": self.set_global,
            "ADMIN SET FRONTEND CONFIG": self.set_config,
            "ADMIN SET ALL FRONTENDS CONFIG": self.set_config,
        }
        skipped = run_statements(self.script, handlers, ("WORKLOAD GROUP", "WORKLOAD POLICY", "SET PROPERTY"))
        names = {name for _, name in self.groups} | {NORMAL, ALL_GROUPS, ADMIN_PRIV}
        groups = (g for _, g in sorted(self.groups.items()) if g != Group.normal(g.cluster, g.legacy))
        return self.variables | {
            "name": self.cluster_name(),
            "workload_groups": tuple(groups),
            "policies": tuple(policy for _, policy in sorted(self.policies.items())),
            "user_properties": tuple(sorted(self.properties.items())),
            "grants": frozenset(grant for grant in self.grants if grant[0] in names),
            "revoked": frozenset(self.revoked),
            "members": frozenset(self.members),
            "roles": frozenset(self.roles),
            "skipped": tuple(skipped),
        }

    def cluster_name(self) -> str | None:
        if self.cluster.name is not None:
            return self.cluster.name
        if len(self.named) > 1:
            listed = ", ".join(sorted(self.named))
            raise ConfigError(f"the script is for several clusters ({listed}); name one, as in Cluster(name)")
        return next(iter(self.named - {"default"}), None)

    # Workload groups

    def group_key(self) -> Key:
        name = self.script.name("a workload group's name").text
        if self.script.accept("FOR"):
            if self.cluster.legacy:
                raise ConfigError("FOR is not supported before 4.0, where groups are global")
            cluster = self.script.name("a cluster's name").text
            if not cluster:
                raise ConfigError("the cluster's name after FOR is empty")
        elif self.cluster.home != "default":
            raise ConfigError(f"Must specify compute group via FOR, as in {name} FOR {self.cluster.home}")
        else:
            cluster = "default"
        self.named.add(cluster)
        self.groups.setdefault((cluster, NORMAL), Group.normal(cluster, self.cluster.legacy))
        return cluster, name

    def overlay(self, group: Group, pairs: Pairs) -> Group:
        values = {}
        for key, token in pairs.items():
            with self.script.blame(token):
                values[key] = group.parse(key, token.text)
        group = group.with_values(values)
        group.validate()
        return group

    def store(self, group: Group) -> None:
        self.groups[group.key] = group
        validate_totals(other for other in self.groups.values() if other.cluster == group.cluster)

    def existing(self, key: Key) -> Group:
        if key[1] == NORMAL:
            self.groups.setdefault(key, Group.normal(key[0], self.cluster.legacy))
        if key not in self.groups:
            raise ConfigError(f"Can not find workload group {key[1]}: it does not exist in cluster {key[0]}")
        return self.groups[key]

    def on_group(self, guard: str, change: Callable[[Key, bool], None]) -> bool:
        """A statement FOR another cluster is checked and kept, but listed, since it does nothing here."""
        guarded = bool(guard) and self.script.accept(guard)
        key = self.group_key()
        change(key, guarded)
        return key[0] == self.only_cluster()

    def create_group(self, key: Key, if_missing: bool) -> None:
        cluster, name = key
        if not NAME.fullmatch(name):
            raise ConfigError(
                f"a group's name is a letter and up to 63 letters, digits, - or _, not {name!r}"
            )
        if not (pairs := clauses.property_list(self.script)):
            raise ConfigError("a workload group's properties can't be empty")
        group = self.overlay(Group(name, cluster, self.cluster.legacy), pairs)
        if group.key not in self.groups:
            self.store(group)
        elif not if_missing:
            raise ConfigError(f"cluster {cluster} already has workload group {name}")

    def alter_group(self, key: Key, _: bool) -> None:
        if not (pairs := clauses.property_list(self.script)):
            raise ConfigError("ALTER WORKLOAD GROUP should contain at least one property")
        self.store(self.overlay(self.existing(key), pairs))

    def drop_group(self, key: Key, if_present: bool) -> None:
        if key[1] == NORMAL:
            raise ConfigError(f"dropping the workload group {NORMAL} is not allowed")
        if if_present and key not in self.groups:
            return
        name = self.existing(key).name
        for (user, _), value in self.properties.items():
            if value == name:
                raise ConfigError(f"workload group {name} is set for user {user}; change that default first")
        for policy in self.policies.values():
            if policy.group == key:
                raise ConfigError(f"workload group {name} has related policy {policy.name}; drop that first")
        del self.groups[key]

    # Workload policies

    def create_policy(self) -> None:
        if_missing = self.script.accept("IF NOT EXISTS")
        name = self.script.name("a policy's name").text
        self.script.expect("CONDITIONS (")
        conditions = tuple(clauses.condition(self.script) for _ in commas(self.script))
        self.script.expect(") ACTIONS (")
        actions = [clauses.action(self.script) for _ in commas(self.script)]
        self.script.expect(")")
        if len({action and action[0] for action in actions}) < len(actions):
            raise ConfigError(f"policy {name} has a duplicate action")
        if len({c.metric == "username" for c in conditions} | {bool(action) for action in actions}) > 1:
            raise ConfigError("a policy is all frontend (username, set_session_variable) or all backend")
        policy = self.policy_properties(Policy(name, conditions, tuple(filter(None, actions))))
        if self.policies.setdefault(name, policy) is not policy and not if_missing:
            raise ConfigError(f"workload policy {name} already exists")

    def policy_properties(self, policy: Policy) -> Policy:
        for key, token in clauses.property_list(self.script).items():
            text = token.text
            if key == "enabled" and text in ("true", "false"):
                policy = replace(policy, enabled=text == "true")
            elif key == "priority":
                policy = replace(policy, priority=clauses.whole(key, text, 0, 100))
            elif key == "workload_group":
                cluster, _, name = text.rpartition(".")
                bound = self.existing((cluster or self.only_cluster(), name)).key if text else None
                policy = replace(policy, group=bound)
            else:
                rule = "a policy takes enabled (true or false, in lower case), priority and workload_group"
                self.script.fail(f"{rule}, not {key!r} = {token}", token)
        return policy

    def only_cluster(self) -> str:
        unnamed = self.cluster.name is None and len(self.named) == 1
        return next(iter(self.named)) if unnamed else self.cluster.home

    def alter_policy(self) -> None:
        name = self.script.name("a policy's name").text
        if name not in self.policies:
            raise ConfigError(f"workload policy {name} does not exist")
        if not self.script.at("PROPERTIES"):
            raise ConfigError("only a policy's PROPERTIES can be altered; drop and create it for the rest")
        self.policies[name] = self.policy_properties(self.policies[name])

    def drop_policy(self) -> None:
        if_present = self.script.accept("IF EXISTS")
        name = self.script.name("a policy's name").text
        if self.policies.pop(name, None) is None and not if_present:
            raise ConfigError(f"workload policy {name} does not exist")

    # Users, roles and variables

    def grant(self, preposition: str) -> bool:
        script = self.script
        listed = [script.name("a privilege or a role") for _ in commas(script)]
        if script.at(preposition):
            held, granted = self.members, {role.text for role in listed}
        elif script.accept("ON WORKLOAD GROUP"):
            held, granted = self.grants, {self.usable_group(listed, must_exist=preposition == "TO")}
        elif any(p.keyword == "ADMIN_PRIV" for p in listed) and script.accept("ON * . *"):
            script.accept(". *")
            held, granted = self.grants, {ADMIN_PRIV}
        else:
            return False
        script.expect(preposition)
        grantee = clauses.grantee(self.script)
        pairs = {(name, grantee) for name in granted}
        if preposition == "TO":
            held |= pairs
            self.revoked -= pairs
        else:
            self.revoked |= pairs - held if held is self.grants else set()
            held -= pairs
        return True

    def usable_group(self, privileges: list[Token], must_exist: bool) -> str:
        name = self.script.name("a workload group's name").text
        if not any(privilege.keyword in ("USAGE_PRIV", "USAGE") for privilege in privileges):
            raise ConfigError(f"the privilege to use a workload group is USAGE_PRIV, not {privileges[0]}")
        if must_exist and name not in (NORMAL, ALL_GROUPS) and all(name != key[1] for key in self.groups):
            raise ConfigError(f"Can not find workload group {name}")
        return name

    def create_role(self) -> None:
        self.script.accept("IF NOT EXISTS")
        self.roles.add(self.script.name("a role").text)
        if self.script.accept("COMMENT"):
            clauses.string(self.script)

    def create_user(self) -> bool:
        self.script.accept("IF NOT EXISTS")
        user = clauses.grantee(self.script)
        while not at_end(self.script) and not self.script.at("WORKLOAD") and not self.script.at("SET"):
            if self.script.accept("DEFAULT ROLE"):
                self.members.add((self.script.name("a role").text, user))
            else:
                self.script.take()
        return False

    def drop_grantee(self, role: bool) -> None:
        self.script.accept("IF EXISTS")
        gone = Grantee(self.script.name("a role").text, "") if role else clauses.grantee(self.script)
        self.grants = {grant for grant in self.grants if grant[1] != gone}
        self.members = {pair for pair in self.members if gone not in (Grantee(pair[0], ""), pair[1])}
        if role:
            self.roles.discard(gone.name)
        else:
            self.properties = {key: value for key, value in self.properties.items() if key[0] != gone.name}

    def set_property(self) -> bool:
        user = clauses.grantee(self.script).name if self.script.accept("FOR") else self.user
        pairs = {key.lower(): token for key, token in clauses.pairs(self.script).items()}
        for key, token in pairs.items():
            if key in USER_PROPERTIES:
                value = token.text if key == DEFAULT_GROUP else clauses.whole(key, token.text, -1)
                if value == "":
                    raise ConfigError(f"{DEFAULT_GROUP} may not be empty; set it to {NORMAL}")
                # With no default on record, `normal` stays on it: a recording may show another.
                was = self.properties.get((user, key), NORMAL if key == DEFAULT_GROUP else None)
                self.properties[user, key] = value
                if value == USER_PROPERTIES[key] and was != NORMAL:
                    del self.properties[user, key]
            elif "workload" in key:
                self.script.fail(f"unknown user property {key!r}; the group's is {DEFAULT_GROUP}", token)
        return any(key in USER_PROPERTIES for key in pairs)

    def set_global(self) -> bool:
        name = self.script.name("a variable").text.lower()
        if name not in VARIABLES:
            return False
        self.script.expect("=")
        default = self.script.accept("DEFAULT")
        self.variables[name] = (
            VARIABLES[name] if default else clauses.like(VARIABLES, name, self.script.value().text)
        )
        return True

    def set_config(self) -> bool:
        self.script.expect("(")
        pairs = {key: token for key, token in clauses.pairs(self.script).items() if key in FRONTEND_CONFIG}
        self.script.expect(")")
        self.variables |= {
            key: clauses.like(FRONTEND_CONFIG, key, token.text) for key, token in pairs.items()
        }
        return bool(pairs)
