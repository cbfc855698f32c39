"""What an advisor or a slider may turn."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

from ..systems.system import Lever, Setting
from .levels import LEVELS
from .objects import GROUP_OPTIONS, IMPORTANCES, Classifier, Group, hundredths
from .statements import migration

if TYPE_CHECKING:
    from .pool import Pool

_GRANTS = (0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 6.25, 7.5, 8, 10, 12.5, 15, 20, 22, 25, 30, 33, 40, 50, 70, 100)
_TIMEOUTS = (10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400)


def _set_option(group: Group, field: str, value: Any) -> str:
    changed = replace(group, **{field: value})
    if field == "request_min_percent":
        follows = group.request_max_percent == group.request_min_percent
        changed = replace(
            changed, request_max_percent=value if follows else max(value, group.request_max_percent)
        )
    return migration.alter_group(group, changed)


def replace_classifier(classifier: Classifier, **changes: Any) -> str:
    changed = replace(classifier, **changes)
    return f"{migration.drop_classifier(classifier)}\n{migration.create_classifier(changed)}"


def _set_importance(classifier: Classifier, importance: str) -> str:
    return replace_classifier(classifier, importance=importance)


def _group_settings(pool: Pool, group: Group) -> Iterator[Setting]:
    reserved, cap, least = group.min_percent, group.cap_percent, group.request_min_percent
    grant = max(least, pool.limits.floor)
    unreserved = 100 - sum(other.min_percent for other in pool.groups) + reserved
    steps = [ceil(grant * running) for running in range(1, int(100 // grant) + 1)]
    factors = [quarters / 4 for quarters in range(3, 4 * reserved + 1) if 4 * reserved % quarters == 0]
    choices: list[tuple[Lever, Iterable[Any]]] = [
        ("reservation", (v for v in range(min(cap, unreserved) + 1) if 100 * v % hundredths(least) == 0)),
        ("cap", (v for v in (*steps, *range(5, 101, 5)) if v >= max(reserved, least))),
        ("grant", (v for v in factors or _GRANTS if pool.limits.floor <= v <= cap)),
        ("grant", (v for v in (least, cap, *_GRANTS) if least <= v <= cap)),
        ("importance", IMPORTANCES),
        ("timeout", (*_TIMEOUTS, 0)),
    ]
    generosity = {"importance": IMPORTANCES.index, "timeout": lambda seconds: seconds or 2**31}
    for (option, field), (lever, values) in zip(GROUP_OPTIONS.items(), choices, strict=True):
        value = getattr(group, field)
        ordered = sorted({value, *values}, key=generosity.get(field, float))
        yield Setting(group.name, option, lever, value, tuple(ordered), partial(_set_option, group, field))


def settings(pool: Pool) -> list[Setting]:
    level, cache = (partial(change, pool.database) for change in (migration.set_level, migration.set_cache))
    return [
        Setting(None, "SERVICE_OBJECTIVE", "size", pool.level, tuple(LEVELS), level),
        Setting(None, "RESULT_SET_CACHING", "cache", pool.result_cache, (False, True), cache),
        *(setting for group in pool.groups for setting in _group_settings(pool, group)),
        # A classifier's own importance hides its group's.
        *(
            Setting(
                c.group,
                f"IMPORTANCE of {c.name}",
                "importance",
                c.importance,
                IMPORTANCES,
                partial(_set_importance, c),
            )
            for c in pool.classifiers
            if c.importance
        ),
    ]
