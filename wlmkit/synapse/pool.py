"""A dedicated SQL pool as a value."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, replace
from datetime import datetime, time
from functools import cached_property
from math import inf
from numbers import Real
from typing import Any, Self

import pandas as pd

from ..columns import Columns, Trace
from ..errors import ConfigError
from ..systems.evidence import recorded_by
from ..systems.plan import CacheRules, Plan
from ..systems.system import Notice, Setting, System
from . import checks, planning, trace_checks, tuning
from .cache import caching
from .effective import effective_table, reservation, system_groups
from .levels import DEFAULT_CLASS, Level, level_named
from .objects import Classifier, Definition, Group, Membership
from .routing import classification, placing
from .routing.rules import Rules
from .statements import ddl, migration

_AMOUNTS = ("price", "scale_seconds", "resume_seconds", "rollback_seconds", "hit_seconds", "fill_slowdown")


@dataclass(frozen=True, repr=False, eq=False)
class Pool(System):
    """A pool at one service level. Groups, classifiers, roles and the cache switch come from `apply`."""

    level: str
    _: KW_ONLY
    price: float = 1.20  # for 100 DWU for an hour
    scale_seconds: float = 300.0
    resume_seconds: float = 300.0
    rollback_seconds: float = 0.0  # added to a scaling
    legacy_slots: bool = False  # resource classes take concurrency slots instead of percents
    minimum_grants: bool = False  # never grant more than the request minimum
    hit_seconds: float = 0.2
    fill_slowdown: float = 1.1
    database: str = "your_pool"  # for ALTER DATABASE, and no part of equality

    result_cache: bool = False
    cache_stated: bool = False  # by a statement, which may have left it off; no part of equality
    groups: tuple[Group, ...] = ()  # oldest first, as are the classifiers
    classifiers: tuple[Classifier, ...] = ()
    members: tuple[Membership, ...] = ()
    # Dropped without ever having been added here: a trace may still show that they held.
    former_members: tuple[Membership, ...] = ()
    definitions: tuple[Definition, ...] = ()
    skipped: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "level", level_named(self.level).name)
        for name in _AMOUNTS:
            value, least = getattr(self, name), int(name == "fill_slowdown")
            if not isinstance(value, Real) or not least <= float(value) < inf:
                raise ConfigError(f"{name} is {value!r}, but must be a number from {least} up")

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        options = (*_AMOUNTS, "level", "legacy_slots", "minimum_grants", "result_cache")
        return (
            tuple(getattr(self, name) for name in options),
            *map(frozenset, (self.groups, self.classifiers, self.members, self.former_members)),
            caching.shaping_definitions(self),
            frozenset(self.rules.user_of_login.items()),
            # The order of creation counts only where it can break a tie.
            *migration.deciding_orders(self.groups, self.classifiers),
        )

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Pool) and self._identity == other._identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    @cached_property
    def limits(self) -> Level:
        return level_named(self.level)

    @cached_property
    def all_groups(self) -> dict[str, Group]:
        """The system groups and then the user's, oldest first, by name in lower case."""
        return system_groups(self.limits) | {group.name.lower(): group for group in self.groups}

    @cached_property
    def shared_percent(self) -> int:
        """What no group reserves."""
        return 100 - sum(reservation(group, self.limits) for group in self.groups)

    @cached_property
    def rules(self) -> Rules:
        names = frozenset(self.all_groups)
        principals = tuple(each for each in self.definitions if each.is_principal)
        return Rules(names, self.classifiers, self.members, self.former_members, principals)

    def scaled(self, level: str) -> Self:
        """The same configuration at another service level."""
        return replace(self, level=level)

    def apply(self, sql: str) -> Self:
        return replace(self, **ddl.run(self, sql))

    def to_sql(self, since: Self | None = None) -> str:
        if since is not None and not isinstance(since, Pool):
            raise ConfigError(f"no script turns a {type(since).__name__} into a pool")
        return migration.script(since or Pool(self.level), self, with_level=since is None)

    def effective(self) -> pd.DataFrame:
        """Run-time values of the user's groups, then the system's, and why they differ from those set."""
        return effective_table(self, [*self.groups, *system_groups(self.limits).values()])

    def classify(self, trace: pd.DataFrame) -> pd.DataFrame:
        return classification.classify(self, trace)

    def explain(
        self,
        user: str | pd.Series,
        label: str | None = None,
        context: str | None = None,
        at: str | time | datetime | float | None = None,
        running: dict[str, int] | None = None,
    ) -> pd.DataFrame:
        """Every classifier's weight and verdict for one request, winner first.

        `user` is a name, or a row of a trace. `at` is the time in UTC, and `running` counts the requests
        running in each group.
        """
        return classification.explain(self, user, label, context, at, running or {})

    def plan(self, trace: Columns, ran_on: System) -> Plan:
        if isinstance(ran_on, Pool) and recorded_by(trace, "synapse"):
            return planning.plan(self, trace, ran_on)
        return planning.plan(self, trace, None)

    @property
    def cache_state(self) -> Hashable:
        return (
            (caching.shaping_definitions(self), self.hit_seconds, self.fill_slowdown)
            if self.result_cache
            else None
        )

    def refuse_as_change(self, ran_on: System, trace: Columns) -> None:
        if isinstance(ran_on, Pool) and recorded_by(trace, "synapse"):
            caching.refuse_false_switch(self, ran_on, trace)

    def cache_rules(self, trace: Columns) -> CacheRules | None:
        if not self.result_cache or "sql" not in trace:
            return None
        rules = caching.analysis(self, trace).rules
        return replace(rules, hit_seconds=self.hit_seconds, fill_slowdown=self.fill_slowdown)

    def settings(self) -> list[Setting]:
        return tuning.settings(self)

    def isolate(self, trace: Trace, user: str, label: str | None = None) -> str | None:
        return placing.isolate(self, Columns.of(trace), user, label)

    def assign(self, trace: Trace, user: str, group: str, label: str | None = None) -> str | None:
        return placing.assign(self, Columns.of(trace), user, group, label)

    def check(self, trace: Trace | None = None) -> list[Notice]:
        return checks.notices(self) + ([] if trace is None else trace_checks.notices(self, Columns.of(trace)))

    @property
    def groups_in_use(self) -> list[Group]:
        """The user's groups, and the system groups that the configuration sends anyone to."""
        named = {DEFAULT_CLASS, *(c.group for c in self.classifiers), *(m.role.lower() for m in self.members)}
        return [*self.groups, *(g for g in system_groups(self.limits).values() if g.name in named)]

    def table(self) -> pd.DataFrame:
        groups = self.groups_in_use
        values = effective_table(self, groups)

        def shown(group: Group, name: str) -> str:
            was, now = getattr(group, name), values.loc[group.name, name]
            return f"{now:.4g}" if was == now else f"{now:.4g} (set {was:.4g})"

        rows = [
            {
                "min %": shown(group, "min_percent"),
                "cap %": shown(group, "cap_percent"),
                "grant %": shown(group, "request_min_percent"),
                "max grant %": shown(group, "request_max_percent"),
                "concurrency": f"{guaranteed} to {at_most}",
                "importance": group.importance,
                "timeout": f"{group.timeout} s" if group.timeout else "",
                "classifiers": ", ".join(c.name for c in self.classifiers if c.group == group.name),
            }
            for group, guaranteed, at_most in zip(
                groups, values.guaranteed_concurrency, values.max_concurrency, strict=True
            )
        ]
        return pd.DataFrame(rows, values.index)

    @property
    def title(self) -> str:
        size = f"{self.limits.memory_gb:,} GB, up to {self.limits.max_queries} queries"
        cache = f"result cache {'on' if self.result_cache else 'off'}"
        return f"Synapse pool at {self.level}: {size}, {cache}" + ", legacy slots" * self.legacy_slots

    @property
    def scale(self) -> float:
        return float(self.limits.dwu)

    @property
    def hourly_cost(self) -> float:
        return self.limits.dwu // 100 * self.price

    @property
    def memory_gb(self) -> float:
        return float(self.limits.memory_gb)

    def downtime(self, before: System) -> float | None:
        if isinstance(before, Pool) and before.level == self.level:
            return None
        return self.scale_seconds + self.rollback_seconds

    @property
    def resume_time(self) -> float:
        return self.resume_seconds
