"""The changes that the advisor may try, and the systems that they build."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...systems.system import Lever, Setting, System
from ..trials import Bench, applied, isolated, steps, turned
from .goals import Yardstick

# Tightening these only ever fails work or spills it.
ONLY_LOOSEN = ("timeout", "queue_timeout", "queue_size", "memory")
MAX_ISOLATED_USERS = 4


@dataclass(frozen=True)
class Edit:
    """A setting's new value, or a new group for a user's requests if `name` is None."""

    subject: Any  # the group, or (user, label)
    name: str | None = None
    value: Any = None


Edits = tuple[Edit, ...]


@dataclass(frozen=True)
class Options:
    levers: Collection[Lever | str] | None
    allow_smaller_grants: bool
    max_slowdown: float
    budget: int
    seed: int
    on_trial: Callable[[], None]

    def allows(self, lever: str) -> bool:
        return self.levers is None or lever in self.levers


class Moves:
    def __init__(self, bench: Bench, yardsticks: list[Yardstick], options: Options) -> None:
        self.bench, self.yardsticks, self.options = bench, yardsticks, options
        self._built: dict[tuple[float, Edits], System | None] = {}

    def resized(self, system: System, direction: int) -> Iterator[System]:
        for setting in system.settings():
            if setting.lever == "size" and self.options.allows("size"):
                yield from turned(system, setting, direction, len(setting.choices))

    def from_here(self, base: System, edits: Edits) -> Iterator[Edits]:
        system = self.build(base, edits)
        if system is None:
            return
        for edit in self._turns(system):
            yield merged(edits, (edit,))
        for subject in self._subjects if self.options.allows("routing") else ():
            if Edit(subject) not in edits and (own := isolated(self.bench.study, system, *subject)):
                yield (*edits, Edit(subject))
                yield from (
                    (*edits, Edit(subject), e) for e in self._turns(own.system) if e.subject == own.group
                )

    def _turns(self, system: System) -> Iterator[Edit]:
        for setting in system.settings():
            if setting.lever == "size" or not self.options.allows(setting.lever):
                continue
            if (
                setting.lever in ONLY_LOOSEN
                and not self.bench.baseline.failed.any()
                and setting.lever != "memory"
            ):
                continue
            choices = [
                choice for way in self._directions(system, setting) for choice in steps(setting, way, 5)
            ]
            if setting.lever == "grant" and not self.options.allow_smaller_grants:
                # On a larger size, a smaller percent is as many GB.
                growth = system.scale / self.bench.study.system.scale
                choices = [c for c in setting.choices if setting.value / growth <= c < setting.value][:1]
            yield from (Edit(setting.group, setting.name, choice) for choice in choices)

    def _directions(self, system: System, setting: Setting) -> tuple[int, ...]:
        if setting.lever in ONLY_LOOSEN:
            return (1,)
        # Giving more to a group without a goal could help only by accident, unless a smaller size hurts it.
        bystander = str(setting.group).casefold() in self._bystanders
        if setting.lever == "grant" or (bystander and system.scale >= self.bench.study.system.scale):
            return (-1,)
        return (1, -1)

    @cached_property
    def _bystanders(self) -> set[str]:
        wanted = {
            int(group) for stick in self.yardsticks for group in np.unique(self.bench.group[stick.rows])
        }
        return {str(name).casefold() for group, name in enumerate(self.bench.groups) if group not in wanted}

    @cached_property
    def _subjects(self) -> list[tuple[str, str | None]]:
        """Who might get a group of their own: the goals' users and the heaviest, if they share one."""
        bench, subjects = self.bench, []
        tunable = {str(setting.group).casefold() for setting in bench.study.system.settings()}
        wishes = [(stick.rows, stick.goal.label) for stick in self.yardsticks]
        for rows, label in (*wishes, (np.arange(len(bench.load)), None)):
            weight = np.bincount(bench.user[rows], bench.baseline.duration[rows] + 1e-9)
            for user in np.argsort(-weight, kind="stable")[
                : min(MAX_ISOLATED_USERS, np.count_nonzero(weight))
            ]:
                own = rows[bench.user[rows] == user]
                group = int(np.bincount(bench.group[own]).argmax())
                shares_it = (bench.group == group).sum() > (bench.group[own] == group).sum()
                if bench.users[user] is not None and (
                    shares_it or str(bench.groups[group]).casefold() not in tunable
                ):
                    subjects.append((str(bench.users[user]), label))
        return list(dict.fromkeys(subjects))

    def keeping_grants(self, base: System) -> Edits:
        """Larger percents, where a smaller size would otherwise shrink a grant."""
        before, after = self.bench.study.system.memory_gb, base.memory_gb
        edits: Edits = ()
        if self.options.allow_smaller_grants or not before or not after or after >= before:
            return edits
        # A group's greatest grant must rise before its least can.
        for setting in [s for s in base.settings() if s.lever == "grant" and self.options.allows("grant")][
            ::-1
        ]:
            enough = (c for c in setting.choices if c * after >= setting.value * before)
            options = ((*edits, Edit(setting.group, setting.name, choice)) for choice in enough)
            edits = next((option for option in options if self.build(base, option)), edits)
        return edits

    def setting(self, base: System, edits: Edits, edit: Edit) -> Setting | None:
        system = self.build(base, edits)
        settings = system.settings() if system else []
        return next((s for s in settings if (s.group, s.name) == (edit.subject, edit.name)), None)

    def build(self, base: System, edits: Edits) -> System | None:
        if not edits:
            return base
        key = (base.scale, edits)
        if key not in self._built:
            system, last = self.build(base, edits[:-1]), edits[-1]
            if system is not None and last.name is None:
                system = applied(system, system.isolate(self.bench.load.trace, *last.subject))
            elif system is not None:
                setting = self.setting(base, edits[:-1], last)
                system = applied(system, setting.sql(last.value)) if setting else None
            self._built[key] = system
        return self._built[key]


def merged(edits: Edits, more: Edits) -> Edits:
    """Later values replace earlier ones of the same setting, in place."""
    return tuple({(edit.subject, edit.name): edit for edit in (*edits, *more)}.values())
