"""One VeloDB cluster or Doris compute group, as a value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ..columns import Columns, Trace
from ..errors import ConfigError
from ..systems.hardware import require_positive
from ..systems.plan import Plan
from ..systems.system import Notice, Setting, System
from ..text.wording import some_of
from . import checks, migration, planning, resources, routing, tuning, upgrade
from .ddl import Reader
from .groups import MAX_INT, NORMAL, Group
from .rules import DEFAULT_GROUP, FRONTEND_CONFIG, VARIABLES, Grantee, Policy


@dataclass(frozen=True, repr=False)
class Cluster(System):
    """A cluster and its workload groups. Without a name, it takes the one that its first script is FOR."""

    name: str | None = None
    _: KW_ONLY
    version: float | str = 4  # below 4: the legacy properties
    backends: int = 1
    cores: float | None = None  # of each backend
    memory_gb: float | None = None  # of each backend
    data_dirs: int = 1  # of each backend
    frontends: int | None = None  # None: those in the trace, or else one

    # Choices where the documentation is silent or disagrees with the source.
    cgroup: int | None = None  # 1 or 2: share CPU by the weights that this cgroup version would hold
    zero_timeout_waits: bool | None = None  # whether queue_timeout 0 means "wait"; None: from 4.0
    spill_slowdown: float = 2.0

    # What statements set.
    query_timeout: int = VARIABLES["query_timeout"]
    insert_timeout: int = VARIABLES["insert_timeout"]
    enable_spill: bool = VARIABLES["enable_spill"]
    workload_group: str = VARIABLES["workload_group"]
    enable_query_queue: bool = FRONTEND_CONFIG["enable_query_queue"]
    enable_cpu_hard_limit: bool = FRONTEND_CONFIG["enable_cpu_hard_limit"]
    workload_groups: tuple[Group, ...] = ()  # of every cluster, since grants and user defaults span them
    policies: tuple[Policy, ...] = ()
    user_properties: tuple[tuple[tuple[str, str], Any], ...] = ()  # ((user, key), value)
    grants: frozenset[tuple[str, Grantee]] = frozenset()  # (group, grantee)
    # Revoked without having been granted here: a recording may still show that they held.
    revoked: frozenset[tuple[str, Grantee]] = frozenset()
    members: frozenset[tuple[str, Grantee]] = frozenset()  # (role, user)
    roles: frozenset[str] = field(default=frozenset(), compare=False)  # those that a script created
    skipped: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if self.name is not None and not (isinstance(self.name, str) and self.name):
            raise ConfigError(f"a cluster's name is text that is not empty, not {self.name!r}")
        major = str(self.version).partition(".")[0]
        if not major.isdecimal() or int(major) < 2:
            raise ConfigError(f"version must be 2.1 or later, such as 3 or '4.0', not {self.version!r}")
        object.__setattr__(self, "version", int(major))
        for name in ("backends", "data_dirs", "frontends", "query_timeout", "insert_timeout"):
            require_positive(name, getattr(self, name), whole=True, optional=name == "frontends")
        for name in ("cores", "memory_gb", "spill_slowdown"):
            require_positive(name, getattr(self, name), optional=name != "spill_slowdown")
        if any(group.legacy != self.legacy for group in self.workload_groups):
            raise ConfigError("the properties differ across version 4.0; use upgraded() to cross it")
        if self.cgroup not in (None, 1, 2):
            raise ConfigError(f"cgroup must be 1, 2 or None, not {self.cgroup!r}")

    @property
    def legacy(self) -> bool:
        return int(self.version) < 4

    @property
    def home(self) -> str:
        """The cluster that this one's groups are FOR. Legacy groups are global."""
        return "default" if self.legacy or self.name is None else self.name

    @property
    def waits_at_zero(self) -> bool:
        """Whether a queue_timeout of 0 lets a query wait until its statement timeout."""
        return not self.legacy if self.zero_timeout_waits is None else self.zero_timeout_waits

    @cached_property
    def groups(self) -> Mapping[str, Group]:
        """This cluster's groups by name."""
        own = {group.name: group for group in self.workload_groups if group.cluster == self.home}
        return {NORMAL: Group.normal(self.home, self.legacy)} | own

    @cached_property
    def router(self) -> routing.Router:
        return routing.Router(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("groups", "router")}

    @property
    def title(self) -> str:
        sizes = [f"{n:g} {unit}" for n, unit in ((self.cores, "cores"), (self.memory_gb, "GB")) if n]
        hardware = f", {self.backends} x {' and '.join(sizes)}" if sizes else ""
        return f"Doris {self.version}.x cluster {self.name or 'default'}{hardware}"

    @property
    def scale(self) -> float:
        return float(self.backends * (self.cores or 1))

    def apply(self, sql: str, user: str = "admin") -> Self:
        """The cluster after these statements, run by `user`: the target of SET PROPERTY without FOR."""
        return replace(self, **Reader(self, sql, user).run())

    def to_sql(self, since: Self | None = None) -> str:
        start = since or type(self)(self.name, version=self.version)
        return "".join(f"{statement}\n" for statement in migration.steps(start, self))

    def rollback(self, what_if: Self, trace: Trace) -> str:
        shown = tuning.unstated_defaults(self, what_if, Columns.of(trace))
        restored = replace(self, user_properties=tuple(sorted((*self.user_properties, *shown.items()))))
        return restored.to_sql(since=what_if)

    def resized(self, **hardware: Any) -> Self:
        """The same configuration with other keywords, such as `backends=6`."""
        return replace(self, **hardware)

    def upgraded(self) -> Cluster:
        """What the upgrade to 4.x makes of a legacy cluster."""
        return upgrade.upgraded(self)

    def upgrade_losses(self) -> pd.DataFrame:
        """Each legacy setting whose effect the upgrade to 4.x drops or changes."""
        return upgrade.losses(self)

    def classify(self, trace: pd.DataFrame) -> pd.DataFrame:
        """`group`, the `source` that chose it, and the `error` for a query that may not run there."""
        return routing.classify(self, trace)

    def explain(self, user: str, session_group: str | None = None, sql: str = "") -> pd.DataFrame:
        """Each way of choosing a group for one query, in order of precedence, and which one wins."""
        return routing.explain(self, user, session_group, sql)

    def allocation(self, demands: Mapping[str, float]) -> pd.Series:
        """The CPU percent that each group gets when it could use the percent given. Others are idle."""
        from ..systems.allocation import allocate

        demands = dict(demands)
        for name, demand in demands.items():
            if name not in self.groups:
                raise ConfigError(f"Can not find workload group {name}; there are {', '.join(self.groups)}")
            if not isinstance(demand, Real) or not float(demand) >= 0:
                raise ConfigError(f"the demand of {name} must be a percent of 0 or more, not {demand!r}")
        shares = [resources.share(self, self.groups[name]) for name in demands]
        fractions = allocate(shares, [min(demand, 100) / 100 for demand in demands.values()])
        return pd.Series(
            np.round(100 * fractions, 10), pd.Index(list(demands), name="group"), name="cpu_percent"
        )

    def table(self) -> pd.DataFrame:
        """The main properties, any other that some group sets, and whose default each group is."""
        groups = list(self.groups.values())
        used = {key for group in groups for key, _ in group.changed}
        keys = [key for at, key in enumerate(groups[0].known) if at < 7 or key in used]
        table = pd.DataFrame(
            [["-" if group[key] in (-1, MAX_INT) else group[key] for key in keys] for group in groups],
            pd.Index(list(self.groups), name="group"),
            keys,
        )
        defaults = [(user, value) for (user, key), value in self.user_properties if key == DEFAULT_GROUP]
        table["default_for"] = [some_of(user for user, value in defaults if value == g) for g in self.groups]
        return table

    def cpu_work(self, trace: Columns) -> np.ndarray | None:
        logged = trace.numbers("cpu_seconds")
        return super().cpu_work(trace) if logged is None or self.cores is None else logged / self.scale

    def plan(self, trace: Columns, ran_on: System) -> Plan:
        return planning.plan(self, trace, ran_on)

    def settings(self) -> list[Setting]:
        return tuning.settings(self)

    def isolate(self, trace: Trace, user: str, label: str | None = None) -> str | None:
        return None if label is not None else tuning.isolate(self, Columns.of(trace), user)

    def assign(self, trace: Trace, user: str, group: str, label: str | None = None) -> str | None:
        return None if label is not None or group not in self.groups else tuning.assign(self, user, group)

    def check(self, trace: Trace | None = None) -> list[Notice]:
        return checks.notices(self, None if trace is None else Columns.of(trace))
