"""An Exasol database's resource management, as a value."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar, Self

import pandas as pd

from ..columns import Columns, Trace
from ..errors import ConfigError
from ..systems.hardware import require_positive
from ..systems.plan import Plan
from ..systems.system import Notice, Setting, System
from ..text.wording import some_of
from . import catalog, checks, migration, planning, routing, tuning
from .ddl import CONSUMER, PRIORITY, Reader
from .groups import ATTRIBUTES, BUILT_IN, PUBLIC, SYS_GROUP, Group
from .sessions import allocation

_NEWEST = (9999, 0)


@dataclass(frozen=True, repr=False, kw_only=True)
class Database(System):
    """A database with its groups. Without a version it reads both generations of statements."""

    default_cpu: ClassVar[float] = 1.0

    version: str | float | None = None  # such as "6.2", "7.1" or "8.29"
    nodes: int | None = None
    slots: int = 100  # active sessions in each cluster
    direct_wins: bool = True  # False: a user's own group competes with those of their roles

    # What statements set.
    all_groups: tuple[Group, ...] = BUILT_IN
    default_group: str = "MEDIUM"
    assignments: tuple[tuple[str, str], ...] = (("SYS", SYS_GROUP),)  # (user or role, group)
    members: frozenset[tuple[str, str]] = frozenset()  # (role, user or role)
    # Roles and own groups that were taken away without having been given here: a recording may show them.
    revoked: frozenset[tuple[str, str]] = frozenset()
    query_timeout: int = 0
    temp_db_ram_limit: int | None = None  # MiB, like the next two
    user_temp_db_ram_limit: int | None = None
    session_temp_db_ram_limit: int | None = None

    # What the statements revealed along the way, and `to_sql` needs.
    generation: str | None = field(default=None, compare=False)
    kinds: tuple[tuple[str, str], ...] = field(
        default=(("DBA", "ROLE"), (PUBLIC, "ROLE"), ("SYS", "USER")), compare=False
    )
    created_roles: frozenset[str] = field(default=frozenset(), compare=False)
    skipped: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        require_positive("nodes", self.nodes, whole=True, optional=True)
        require_positive("slots", self.slots, whole=True)
        if self.version is not None:
            if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4})*", str(self.version)):
                raise ConfigError(f"version must be like '6.2', '7.1' or '8.29', not {self.version!r}")
            object.__setattr__(self, "version", str(self.version))
            object.__setattr__(self, "generation", PRIORITY if self.release < (7, 0) else CONSUMER)

    @classmethod
    def from_tables(cls, *tables: Any, **keywords: Any) -> Self:
        """The database that exported group, user, role, role grant and parameter tables describe."""
        blank = cls(**keywords)
        return replace(blank, **catalog.fields(blank, tables))

    @property
    def release(self) -> tuple[int, int]:
        """Major and minor version. Where either is not stated, the newest that fits."""
        if self.version is None:
            return (6, 2) if self.has_priority_groups else _NEWEST
        major, minor, *_ = (*map(int, str(self.version).split(".")), _NEWEST[0])
        return major, minor

    @property
    def has_priority_groups(self) -> bool:
        return self.generation == PRIORITY

    @cached_property
    def groups(self) -> Mapping[str, Group]:
        return {group.name: group for group in self.all_groups}

    @cached_property
    def assigned(self) -> Mapping[str, str]:
        return dict(self.assignments)

    @cached_property
    def held_roles(self) -> Mapping[str, set[str]]:
        held: dict[str, set[str]] = {}
        for role, member in self.members:
            held.setdefault(member, set()).add(role)
        return held

    @cached_property
    def _choices(self) -> dict[object, routing.Choice]:
        return {}

    def choice(self, user: object) -> routing.Choice:
        """The group of a user's sessions, and where it comes from."""
        if user not in self._choices:
            self._choices[user] = routing.choose(self, user)
        return self._choices[user]

    @property
    def title(self) -> str:
        name = "Exasol" if self.version is None else f"Exasol {self.version}"
        nodes = f", {self.nodes} nodes" if self.nodes else ""
        return f"{name} with {'priority' if self.has_priority_groups else 'consumer'} groups{nodes}"

    @property
    def scale(self) -> float:
        return float(self.nodes or 1)

    def apply(self, sql: str) -> Self:
        return replace(self, **Reader(self, sql).run())

    def to_sql(self, since: Self | None = None) -> str:
        start = since or type(self)(version=self.version)
        return "".join(f"{statement}\n" for statement in migration.steps(start, self))

    def rollback(self, what_if: Self, trace: Trace) -> str:
        assigned = {**self.assigned, **tuning.unstated_groups(self, what_if, Columns.of(trace))}
        taken = {pair for pair in what_if.revoked - self.revoked if pair[0] != routing.OWN_GROUP}
        restored = replace(self, assignments=tuple(sorted(assigned.items())), members=self.members | taken)
        return restored.to_sql(since=what_if)

    def resized(self, **hardware: Any) -> Self:
        """The same configuration with other keywords, such as `nodes=8`, or `version="8"` for an upgrade."""
        return replace(self, **hardware)

    def classify(self, trace: pd.DataFrame) -> pd.DataFrame:
        """`group`, and its `source`: the user, a role or the default."""
        choices = Columns(trace).factor("user").map(self.choice)
        columns = {name: choices.map(attrgetter(name)).categorical() for name in routing.Choice._fields}
        return pd.DataFrame(columns, index=trace.index)

    def allocation(self, sessions: pd.DataFrame) -> pd.DataFrame:
        """The sessions (`user`; optional `active`, `nice`) with `group`, exact `percent` and `resources`."""
        return allocation(self, pd.DataFrame(sessions))

    def check_snapshot(self, snapshot: Any) -> pd.DataFrame:
        """An export of EXA_DBA_SESSIONS, with the groups and shares that this database expects beside it."""
        return catalog.check_snapshot(self, snapshot)

    def table(self) -> pd.DataFrame:
        """The groups by weight, with any other attribute that some group sets, and who holds each."""
        groups = sorted(self.visible_groups, key=lambda group: -group.cpu_weight)
        table = pd.DataFrame(index=pd.Index([group.name for group in groups], name="group"))
        for key in ATTRIBUTES[:1] if self.has_priority_groups else ATTRIBUTES:
            values = [getattr(group, key) for group in groups]
            if any(value != getattr(Group, key, None) for value in values):
                name = "weight" if self.has_priority_groups else key.replace("_limit", "_mib")
                table[name] = ["-" if value is None else value for value in values]
        holders = [("(default)", self.default_group), *self.assignments]
        table["held_by"] = [some_of(who for who, name in holders if name == group.name) for group in groups]
        return table

    @property
    def visible_groups(self) -> list[Group]:
        """The groups that this generation has: SYS got its own in 7.0."""
        return [g for g in self.all_groups if g.name != SYS_GROUP or not self.has_priority_groups]

    def plan(self, trace: Columns, ran_on: System) -> Plan:
        return planning.plan(self, trace, ran_on)

    def settings(self) -> list[Setting]:
        return tuning.settings(self)

    def isolate(self, trace: Trace, user: str, label: str | None = None) -> str | None:
        return None if label is not None else tuning.isolate(self, Columns.of(trace), user)

    def assign(self, trace: Trace, user: str, group: str, label: str | None = None) -> str | None:
        possible = label is None and group in self.groups
        return migration.assign(self, user.upper(), group) if possible else None

    def check(self, trace: Trace | None = None) -> list[Notice]:
        return checks.notices(self, None if trace is None else Columns.of(trace))
