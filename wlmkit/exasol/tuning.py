"""The changes that an advisor or an explorer may try on a database."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from ..columns import Columns, combine
from ..systems.evidence import groups_by_user, tally
from ..systems.naming import unused
from ..systems.system import Lever, Setting
from . import migration, planning
from .groups import SIZES, SYS_GROUP
from .routing import OWN_GROUP

if TYPE_CHECKING:
    from .database import Database

_WEIGHTS = (1, 10, 25, 50, 100, 200, 300, 500, 700, 900, 1000)
_TIMEOUTS = (10, 30, 60, 120, 300, 600, 1800, 3600, 0)
_SIZES_MIB = (*(gib * 1024 for gib in (1, 4, 16, 64, 256, 1024)), None)


def settings(database: Database) -> list[Setting]:
    options: list[tuple[str, Lever, tuple[Any, ...]]] = []
    if database.release >= (6, 1):
        options.append(("cpu_weight", "weight", _WEIGHTS))
    if database.release >= (7, 0):
        options.extend((key, "memory", _SIZES_MIB) for key in SIZES)
    if database.release >= (7, 1):
        options.append(("query_timeout", "timeout", _TIMEOUTS))
    return [
        Setting(
            group.name,
            "WEIGHT" if database.has_priority_groups else key.upper(),
            lever,
            getattr(group, key),
            tuple(sorted({*choices, getattr(group, key)}, key=lambda value: value or inf)),
            partial(_alter, database, group.name, key),
            {"memory": "MiB", "timeout": "s"}.get(lever, ""),
        )
        for group in database.all_groups
        if group.name != SYS_GROUP
        for key, lever, choices in options
    ]


def _alter(database: Database, name: str, key: str, value: Any) -> str:
    return migration.group_statement(database, "ALTER", name, {key: value})


def isolate(database: Database, trace: Columns, user: str) -> str | None:
    """Copy the user's group, and assign the copy to the user directly."""
    terms = planning.decide(database, planning.recorded_database(database, trace, database), trace)
    pairs = tally(combine(trace.factor("user"), terms.map(lambda kind: kind.group)))
    present = next((group for (name, group), _ in pairs.most_common() if name == user), "")
    if present not in database.groups or database.release < (6, 1):
        return None
    stem = "GROUP_" + re.sub(r"[^A-Z0-9_]", "_", user.upper())[:100]
    name = unused(stem, database.groups.__contains__)
    copy = replace(database.groups[present], name=name)
    return f"{migration.create_group(database, copy)}\n{migration.assign(database, user.upper(), name)}"


def unstated_groups(database: Database, what_if: Database, trace: Columns) -> dict[str, str]:
    """For users whose own group `what_if` sets, the one they ran in if the configuration cannot say why.

    It may have been their own, which is then overwritten, or a role's. Granting it again serves either way.
    """
    if planning.recorded_database(database, trace, database) is None:
        return {}
    cleared = {holder for role, holder in what_if.revoked - database.revoked if role == OWN_GROUP}
    assigned = (what_if.assigned.keys() | cleared) - database.assigned.keys()
    return {
        str(user).upper(): usual
        for user, seen in groups_by_user(trace).items()
        if str(user).upper() in assigned
        and database.choice(user).group not in seen
        and (usual := seen.most_common(1)[0][0]) in database.groups
    }
