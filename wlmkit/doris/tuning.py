"""The changes that an advisor or an explorer may try on a cluster."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from ..columns import Columns, combine
from ..systems.evidence import groups_by_user, tally
from ..systems.naming import unused
from ..systems.system import Lever, Setting
from . import migration, planning
from .groups import MAX_GROUPS, MAX_INT, NORMAL, Group
from .resources import KERNEL_WEIGHT
from .rules import DEFAULT_GROUP

if TYPE_CHECKING:
    from .cluster import Cluster

_PERCENTS = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100)
_CONCURRENCY = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, MAX_INT)
_RATES = (*(mib * 2**20 for mib in (25, 50, 100, 200, 400, 800, 1600)), -1)
_WAITS_MS = (1_000, 5_000, 10_000, 30_000, 60_000, 120_000, 300_000, 900_000)
ROOMY_QUEUE = 1000


def settings(cluster: Cluster) -> list[Setting]:
    return [
        _setting(cluster, group, key, lever, choices)
        for group in cluster.groups.values()
        for key, lever, choices in _options(cluster, group)
    ]


def _options(cluster: Cluster, group: Group) -> Iterator[tuple[str, Lever, Iterable[Any]]]:
    def within_total(key: str, most: int = 100) -> list[int]:
        free = 100 - sum(max(other[key], 0) for other in cluster.groups.values() if other is not group)
        return [percent for percent in _PERCENTS if percent <= min(free, most)]

    def from_minimum(key: str) -> list[int]:
        return [percent for percent in _PERCENTS if percent >= group[key]]

    yield "max_concurrency", "cap", _CONCURRENCY
    if group["max_concurrency"] < MAX_INT:
        yield "max_queue_size", "queue_size", (0, 10, 20, 50, 100, 200, ROOMY_QUEUE, 10 * ROOMY_QUEUE)
        yield "queue_timeout", "queue_timeout", (*_WAITS_MS, 0)
    if not cluster.legacy:
        yield "min_cpu_percent", "weight", (0, *within_total("min_cpu_percent", group["max_cpu_percent"]))
        yield "max_cpu_percent", "cpu_cap", from_minimum("min_cpu_percent")
    elif cluster.enable_cpu_hard_limit:
        yield "cpu_hard_limit", "cpu_cap", (*within_total("cpu_hard_limit"), -1)
    else:
        yield "cpu_share", "weight", (64, 128, 256, 512, 1024, 2048, 4096, 8192)
    if cluster.memory_gb and not cluster.legacy:
        yield (
            "min_memory_percent",
            "memory",
            (0, *within_total("min_memory_percent", group["max_memory_percent"])),
        )
        yield "max_memory_percent", "memory", from_minimum("min_memory_percent")
    yield "read_bytes_per_second", "read_cap", _RATES
    yield "remote_read_bytes_per_second", "read_cap", _RATES


def _setting(cluster: Cluster, group: Group, key: str, lever: Lever, choices: Iterable[Any]) -> Setting:
    def generosity(value: int) -> float:
        if key == "cpu_share" and value == -1:
            return KERNEL_WEIGHT[cluster.cgroup or 1]
        return (
            inf if value == -1 or (key == "queue_timeout" and value == 0 and cluster.waits_at_zero) else value
        )

    ordered = tuple(sorted({*choices, group[key]}, key=generosity))
    unit = "ms" if key == "queue_timeout" else ""
    return Setting(group.name, key, lever, group[key], ordered, partial(_alter, cluster, group, key), unit)


def _alter(cluster: Cluster, group: Group, key: str, value: Any) -> str:
    values = {key: value}
    # A first concurrency limit comes with a queue, or it would reject every query over the limit.
    if key == "max_concurrency" and value < group[key] == MAX_INT:
        values |= working_queue(cluster, group)
    return migration.group_statement("ALTER", group, values)


def working_queue(cluster: Cluster, group: Group) -> dict[str, int]:
    """The properties that a group lacks for a query to be able to wait."""
    values = {} if group["max_queue_size"] else {"max_queue_size": ROOMY_QUEUE}
    if not group["queue_timeout"]:
        values["queue_timeout"] = min(1000 * cluster.query_timeout, MAX_INT)
    return values


def assign(cluster: Cluster, user: str, group: str) -> str:
    lacking = [] if cluster.router.may_use(user, group) else cluster.router.identities(user)
    grants = (migration.grant_usage(group, identity) for identity in lacking)
    return "\n".join([*grants, migration.set_property(user, DEFAULT_GROUP, group)])


def isolate(cluster: Cluster, trace: Columns, user: str) -> str | None:
    """Copy the user's group, less the claims that count toward the cluster's totals."""

    def groups(system: Cluster) -> list[str]:
        terms = planning.decide(system, planning.recorded_cluster(cluster, trace, cluster), trace)
        pairs = tally(combine(trace.factor("user"), terms.map(lambda t: t.group if t.here else None)))
        return [group for (name, group), _ in pairs.most_common() if name == user and group]

    present = groups(cluster)
    # Some releases refuse the fifteenth group.
    if not present or present[0] not in cluster.groups or len(cluster.groups) >= MAX_GROUPS - 1:
        return None
    stem = "wg_" + re.sub(r"[^A-Za-z0-9_]", "_", user)[:56]
    taken = {group.name for group in cluster.workload_groups}
    name = unused(stem, taken.__contains__)
    source = cluster.groups[present[0]]
    kept = {key: value for key, value in source.changed if key not in source.claims}
    copy = Group(name, cluster.home, cluster.legacy).with_values(kept)
    sql = f"{migration.create_group(copy)}\n{assign(cluster, user, name)}"
    # A policy bound to the old group would no longer reach these queries, and a hint would keep them there.
    if any(policy.group == source.key for policy in cluster.policies):
        return None
    return sql if name in groups(cluster.apply(sql)) else None


def unstated_defaults(cluster: Cluster, what_if: Cluster, trace: Columns) -> dict[tuple[str, str], str]:
    """The defaults that `what_if` overwrites, which the trace shows and the configuration does not."""
    if planning.recorded_cluster(cluster, trace, cluster) is None or cluster.workload_group:
        return {}
    seen = groups_by_user(trace)
    return {
        (user, key): seen[user].most_common(1)[0][0]
        for user, key in dict(what_if.user_properties).keys() - dict(cluster.user_properties).keys()
        if key == DEFAULT_GROUP and user in seen and NORMAL not in seen[user]
    }
