"""What every system offers to the replay, the advisor and the explorer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from html import escape
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from ..columns import Columns, Trace
from .plan import CacheRules, Plan

Lever = Literal[
    "size",  # the hardware that is paid for
    "cache",
    "reservation",  # capacity that nobody else may hold, even while it is idle
    "cap",  # how much, or how many, a group may hold at once
    "grant",  # memory for each request
    "importance",  # order in the queue
    "weight",  # share of the CPU under contention
    "cpu_cap",
    "read_cap",
    "memory",  # a limit or reservation that spills or kills
    "queue_size",
    "queue_timeout",
    "timeout",
]


@dataclass(frozen=True)
class Setting:
    """One thing that an administrator can turn."""

    group: str | None  # None for the whole system
    name: str  # the vendor's word
    lever: Lever
    value: Any
    # From least to most generous to the group ("no limit" comes last), with `value` among them.
    choices: tuple[Any, ...]
    sql: Callable[[Any], str] = field(compare=False)  # the statement that sets it to a choice
    unit: str = ""  # of its numbers, where the name does not say


@dataclass(frozen=True)
class Notice:
    """Something in a configuration that is valid but probably not meant."""

    kind: str  # a short stable phrase, such as "shadowed classifier"
    message: str
    severity: Literal["warning", "note"] = "warning"
    group: str | None = None
    fix: str | None = None  # statements for `apply`


class System(ABC):
    """An immutable, comparable, picklable value. Subclasses are frozen dataclasses."""

    # The share of the machine that a request uses alone, where the trace does not say.
    default_cpu: ClassVar[float] = 0.0
    skipped: tuple[str, ...] = ()  # what the last `apply` passed over, as "line 3: CREATE TABLE ..."

    @abstractmethod
    def apply(self, sql: str) -> Self:
        """The system after these statements. Raises ConfigError for what the vendor refuses."""

    @abstractmethod
    def to_sql(self, since: Self | None = None) -> str:
        """The script that builds this system, or turns `since` into it."""

    def rollback(self, what_if: Self, trace: Trace) -> str:
        """The script that undoes `what_if`, given that the trace ran on this system."""
        return self.to_sql(since=what_if)

    @abstractmethod
    def classify(self, trace: pd.DataFrame) -> pd.DataFrame:
        """Where the rules alone send each request: `group`, and whatever else the vendor decides."""

    @abstractmethod
    def plan(self, trace: Columns, ran_on: System) -> Plan:
        """The rules for this trace, which ran on `ran_on`: this system, or the one that it would replace.

        The trace's own `group` and `importance` stand, unless the difference between the two moves a request.
        """

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The configuration at a glance, a row for each group."""

    @property
    @abstractmethod
    def title(self) -> str:
        """One line that names the system and its size."""

    @property
    def scale(self) -> float:
        """The size of the hardware, in any unit that is fixed for the vendor."""
        return 1.0

    @property
    def hourly_cost(self) -> float | None:
        return None

    @property
    def memory_gb(self) -> float | None:
        """The memory of which a run's `grant` is a percent."""
        return None

    @property
    def cache_state(self) -> Hashable:
        """Whatever decides cache hits, to tell if a what-if changes them. None while the cache is off."""
        return None

    def cache_rules(self, trace: Columns) -> CacheRules | None:
        return None

    def cpu_work(self, trace: Columns) -> np.ndarray | None:
        """The seconds of the whole machine that each request was logged as using; NaN where unknown."""
        return trace.numbers("cpu_work")

    def downtime(self, before: System) -> float | None:
        """Seconds out of service when this replaces `before`. None if running requests carry on."""
        return None

    @property
    def resume_time(self) -> float:
        """Seconds out of service when it resumes after a pause."""
        return 0.0

    def bare(self) -> Self:
        """Its size and switches, without the groups, rules and grants that it keeps in collections."""
        system: Any = self
        emptied = {f.name: f.default for f in fields(system) if isinstance(f.default, tuple | frozenset)}
        return replace(system, **emptied)

    def refuse_as_change(self, ran_on: System, trace: Columns) -> None:
        """Raise if the trace shows that this what-if starts from a false picture of `ran_on`."""
        return None

    def settings(self) -> list[Setting]:
        return []

    def isolate(self, trace: Trace, user: str, label: str | None = None) -> str | None:
        """Statements that give a user's requests (with this label) a group of their own, on terms as close to
        their present ones as the vendor allows. None if that cannot be done."""
        return None

    def assign(self, trace: Trace, user: str, group: str, label: str | None = None) -> str | None:
        """Statements that send a user's requests (with this label) to an existing group, if any can."""
        return None

    def check(self, trace: Trace | None = None) -> list[Notice]:
        """Traps in the configuration; with a trace, also rules that miss or misplace its requests."""
        return []

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table().to_string()}"

    def _repr_html_(self) -> str:
        # The class keeps MathJax away from names that hold a dollar sign.
        table = self.table().to_html()
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(self.title)}</b>{table}</div>'
