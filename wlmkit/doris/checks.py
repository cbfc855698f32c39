"""Settings that Doris accepts but that are probably not meant."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..columns import Columns, combine
from ..systems.evidence import groups_by_user, tally
from ..systems.system import Notice
from ..text.wording import some_of
from . import migration, planning
from .groups import MAX_GROUPS, MAX_INT, Group
from .routing import NO_GRANT, NO_GROUP, requests
from .rules import DEFAULT_GROUP
from .tuning import working_queue

if TYPE_CHECKING:
    from .cluster import Cluster


def notices(cluster: Cluster, trace: Columns | None) -> list[Notice]:
    found = [notice for group in cluster.groups.values() for notice in _group(cluster, group)]
    found += [*_cluster(cluster), *_access(cluster, trace)]
    return found if trace is None else [*found, *_trace(cluster, trace)]


def _group(cluster: Cluster, group: Group) -> Iterator[Notice]:
    name, limit = group.name, group["max_concurrency"]
    queue = migration.group_statement("ALTER", group, working_queue(cluster, group))
    if limit == 0:
        message = f"{name} has max_concurrency 0, which starts nothing; it does not mean unlimited."
        yield Notice("nothing can run", message, group=name)
    elif limit < MAX_INT and not group["max_queue_size"]:
        message = f"{name} runs {limit} at once and has max_queue_size 0, so the next query is rejected."
        yield Notice("no queue", message, group=name, fix=queue)
    elif limit < MAX_INT and not group["queue_timeout"]:
        message = (
            f"{name} has queue_timeout 0. By the documentation a waiting query then fails at once; "
            "in newer source it waits until the statement timeout."
        )
        yield Notice("zero queue timeout", message, group=name, fix=queue)
    elif limit == MAX_INT and group["max_queue_size"]:
        yield Notice(
            "unused queue", f"{name} has a queue but no max_concurrency, so nothing waits.", "note", name
        )
    if group.values.get("slot_memory_policy") == "fixed" and limit == MAX_INT:
        message = (
            f"{name} divides its memory into fixed slots but has no max_concurrency: a slot is a few bytes."
        )
        yield Notice("tiny memory slots", message, group=name)
    if group.legacy and not cluster.enable_cpu_hard_limit and group["cpu_hard_limit"] > 0:
        message = f"The cpu_hard_limit of {name} does nothing while enable_cpu_hard_limit is false."
        yield Notice("ignored CPU limit", message, group=name)


def _cluster(cluster: Cluster) -> Iterator[Notice]:
    without = [name for name, group in cluster.groups.items() if group.values.get("min_cpu_percent") == 0]
    if 0 < len(without) < len(cluster.groups):
        message = (
            f"Some groups have a min_cpu_percent, but not {some_of(without)}. By the source, a group "
            "without one keeps the kernel's default weight and can outweigh the others."
        )
        yield Notice("mixed CPU minimums", message)
    if not cluster.legacy and len(cluster.groups) == MAX_GROUPS:
        yield Notice("group limit", f"There are {MAX_GROUPS} groups; some 4.x releases refuse the last one.")
    if others := {group.cluster for group in cluster.workload_groups} - {cluster.home}:
        message = f"Groups FOR {some_of(others)} have no effect on cluster {cluster.home}."
        yield Notice("other cluster", message, "note" if len(cluster.groups) > 1 else "warning")


def _access(cluster: Cluster, trace: Columns | None) -> Iterator[Notice]:
    """Defaults that make a user's queries fail, unless the recording shows that they ran."""
    seen = groups_by_user(trace) if trace is not None and trace.is_recording else {}
    elsewhere = {group.name for group in cluster.workload_groups}
    for (user, key), name in cluster.user_properties:
        refusal = (
            key == DEFAULT_GROUP and name not in seen.get(user, ()) and cluster.router.refusal(user, name)
        )
        if refusal == NO_GRANT:
            message = (
                f"{user} defaults to {name} but has no USAGE on it, so each query fails with {NO_GRANT}."
            )
            fix = "\n".join(migration.grant_usage(name, who) for who in cluster.router.identities(user))
            yield Notice("missing grant", message, group=name, fix=fix)
        elif refusal == NO_GROUP:
            message = (
                f"{user} defaults to {name}, which cluster {cluster.home} lacks, so their queries fail here."
            )
            yield Notice("missing group", message, "note" if name in elsewhere else "warning", name)


def _trace(cluster: Cluster, trace: Columns) -> Iterator[Notice]:
    if planning.recorded_cluster(cluster, trace, cluster) is None:
        return
    expected = requests(trace).map(lambda request: (request.user, cluster.router.choose(request).group))
    here = planning.in_cluster(cluster, trace).array(bool)
    strays: dict[str, dict[object, int]] = {}
    for ((user, chosen), group), count in tally(combine(expected, trace.factor("group")), here).items():
        if group and group != chosen:
            users = strays.setdefault(group, {})
            users[user] = users.get(user, 0) + count
    for group, users in sorted(strays.items()):
        ran = f"{sum(users.values()):,} requests of {some_of(users)} ran in {group}"
        if group not in cluster.groups:
            yield Notice("unknown group", f"{ran}, which the configuration lacks. Add its DDL.", group=group)
        elif set(users) != {None}:
            cause = "a session variable, or a user default that the configuration lacks"
            yield Notice(
                "unexpected group", f"{ran}, where the rules do not send them: {cause}.", "note", group
            )
    waits = trace.numbers("wait")
    queues = any(g["max_concurrency"] < MAX_INT and g["max_queue_size"] for g in cluster.groups.values())
    if queues and waits is not None and np.isnan(waits).all():
        message = "The log has no queue times, so waits are inferred from max_concurrency and the frontends."
        yield Notice("inferred waits", message, "note")
    if "cpu_seconds" in trace and "cpu" not in trace and cluster.cores is None:
        message = "The cluster's cores are not given, so CPU sharing is not replayed. Set cores and backends."
        yield Notice("unknown cores", message)
    elif (work := cluster.cpu_work(trace)) is not None and "duration" in trace:
        duration = np.asarray(trace.numbers("duration"))
        # Short queries are left out: their times are rounded to a millisecond.
        if over := int(((work > 1.05 * duration) & (duration > 0.1) & here).sum()):
            message = f"{over:,} requests used more CPU than the cluster has. Check cores and backends."
            yield Notice("too few cores", message)
