"""Resource classes: what each grants, what limits a mix of them, and their conversion to workload groups."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import pandas as pd

from ..columns import Columns
from ..errors import ConfigError
from .effective import effective_values, system_groups, units_per_percent
from .levels import (
    DEFAULT_CLASS,
    DISTRIBUTIONS,
    DYNAMIC_PERCENT,
    DYNAMIC_QUERY_LIMIT,
    LEVELS,
    RESOURCE_CLASSES,
)
from .objects import Classifier, Group, Membership
from .pool import Pool
from .routing.placing import unused_name, valid_grant
from .routing.records import shown_roles
from .routing.rules import Request
from .statements import migration


def resource_classes(*levels: str) -> pd.DataFrame:
    """Percents beside legacy slots: by class for one level, and by level and class for several or all."""
    rows = {}
    for pool in map(Pool, levels or LEVELS):
        for name, group in system_groups(pool.limits).items():
            values = effective_values(pool, group)
            gb = pool.memory_gb * values.least / 10_000
            rows[pool.level, name] = {
                "percent": values.least / 100,
                "gb": gb,
                "mb_per_distribution": 1000 * gb / DISTRIBUTIONS,
                "concurrency": values.max_concurrency,
                "slots": pool.limits.class_slots(name),
                "slot_concurrency": effective_values(replace(pool, legacy_slots=True), group).max_concurrency,
            }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["level", "class"])
    return table.droplevel("level") if len(levels) == 1 else table


def binding_limits(pool: Pool, mix: Mapping[str, int]) -> pd.DataFrame:
    """What `mix`, a count of requests by group or class, needs of each limit. The tightest comes first."""
    unit, limits, shared, dynamic = units_per_percent(pool), {}, 0, 0
    if pool.legacy_slots:
        unit, what = 100 * 100, "slots"
    else:
        what = "percent"
    for name, count in mix.items():
        if (group := pool.all_groups.get(name.lower())) is None:
            raise ConfigError(f"{name!r} is neither a resource class nor a workload group of this pool")
        if not isinstance(count, Integral) or count < 0:
            raise ConfigError(f"the count for {name!r} is {count!r}, but must be a whole number from 0 up")
        values = effective_values(pool, group)
        shared += max(0, count * values.least - values.reserved)
        dynamic += count * (group.name in DYNAMIC_PERCENT)
        if values.cap < values.reach:
            limits[f"cap of {group.name} ({what})"] = count * values.least / unit, values.cap / unit
    limits[f"shared pool ({what})"] = shared / unit, pool.shared_percent * units_per_percent(pool) / unit
    limits["query limit"] = sum(mix.values()), pool.limits.max_queries
    if pool.limits.max_queries > DYNAMIC_QUERY_LIMIT:
        limits["dynamic class limit"] = dynamic, DYNAMIC_QUERY_LIMIT
    table = pd.DataFrame(limits.values(), pd.Index(limits, name="limit"), ["needed", "available"], float)
    table["filled"] = (table["needed"] / table["available"]).fillna(0.0)
    table["fits"] = table["needed"] <= table["available"]
    return table.sort_values("filled", ascending=False, kind="stable")


def convert_classes(pool: Pool, trace: pd.DataFrame | None = None) -> Pool:
    """The pool with a workload group in place of each resource class that has members, granting no less.

    A trace adds the memberships that it shows. `to_sql(since=pool)` on the result gives the script.
    """
    rules = pool.rules
    shown = {} if trace is None else shown_roles(Columns(trace), rules)
    leaving = [each for each in pool.members if each.key[0] in RESOURCE_CLASSES]
    leaving += [
        Membership(role, user)
        for user, roles in shown.items()
        for role in sorted(roles)
        if user and role in RESOURCE_CLASSES
    ]
    members = {each.key[1]: each.member for each in leaving}
    # Between two roles' classifiers, the larger grant would win, whatever its class.
    for membership in pool.members:
        if len(rules.roles(membership.key[1]) & set(RESOURCE_CLASSES)) > 1:
            members.setdefault(membership.key[1], membership.member)

    statements, groups = [], dict[float, Group]()
    taken = {*pool.all_groups, *rules.by_name}
    for key, member in members.items():
        name = rules.resource_class(Request(key, shown_roles=shown.get(key, frozenset()))) or DEFAULT_CLASS
        if name == DEFAULT_CLASS:
            continue
        grant = valid_grant(pool.limits.class_percent(name))
        if grant not in groups:
            groups[grant] = Group(unused_name("wg", name, taken), 0, 100, grant, grant)
            statements.append(migration.create_group(groups[grant]))
        classifier = Classifier(unused_name("wc", member, taken), groups[grant].name, member)
        taken.add(classifier.name.lower())
        statements.append(migration.create_classifier(classifier))
    statements += [migration.change_member("drop", membership) for membership in leaving]
    try:
        return pool.apply("\n".join(statements))
    except ConfigError as error:
        rule = str(error).partition(": ")[2]
        raise ConfigError(f"{len(groups)} groups for {len(members)} members do not fit: {rule}") from None
