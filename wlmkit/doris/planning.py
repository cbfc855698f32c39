"""A cluster's rules for one trace, in the engine's terms."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..columns import Columns, Factor, combine
from ..engine.codes import KILLED, UNLIMITED
from ..errors import ConfigError, TraceError
from ..systems.evidence import (
    Slack,
    groups_by_user,
    loosened,
    memory_slack,
    proven_timeouts,
    recorded_by,
    recording_behind,
    tally,
    timeout_in_force,
)
from ..systems.plan import Gate, Plan, Quota, Route
from ..systems.system import System
from . import resources
from .cancelling import cancellations
from .groups import MAX_INT, Group
from .routing import Request, place, requests

if TYPE_CHECKING:
    from .cluster import Cluster


class Terms(NamedTuple):
    """What is decided for a request before its frontend and the cancelling policies are known."""

    group: str | None
    here: bool = True  # False for a row of another cluster, which keeps its recorded duration
    refusal: str | None = None
    queues: bool = False
    spills: bool = False
    deadline: float = inf


def recorded_cluster(cluster: Cluster, trace: Columns, ran_on: System) -> Cluster | None:
    """The cluster whose groups the trace names; None if it comes from another kind of system."""
    return ran_on if isinstance(ran_on, type(cluster)) and recorded_by(trace, "doris") else None


def plan(cluster: Cluster, trace: Columns, ran_on: System) -> Plan:
    before = recorded_cluster(cluster, trace, ran_on)
    terms = decide(cluster, before, trace)
    recording = recording_behind(trace)
    _refuse_guesses(cluster, before, trace, terms)
    reached = terms.map(lambda t: t.group if t.here and not t.refusal else None)
    timeouts, killed_at = cancellations(cluster, before if recording else None, trace, reached)
    size = _backend_bytes(cluster, before) if "memory_bytes" in trace else None
    slack: Slack = {}
    if size and before and recording:
        slack = recording.memo(("doris slack", before), lambda: _slack(before, recording))
    bases = {name: _base(cluster, _group(cluster, name), size, slack) for name in reached.values if name}
    kinds = combine(terms, _frontends(cluster, before, trace), timeouts)
    routes = [_route(cluster, bases.get(kind[0].group), *kind) for kind in kinds.values]
    return Plan(Factor(kinds.codes, routes), killed_at=killed_at)


def decide(cluster: Cluster, before: Cluster | None, trace: Columns) -> Factor:
    """Each request's `Terms`."""
    now, then = cluster.router, (before or cluster).router
    recording = recording_behind(trace) if before else None
    seen = groups_by_user(recording) if recording else {}
    proofs = recording.memo("doris timeouts", lambda: _proven_timeouts(recording)) if recording else {}
    nowhere: Counter = Counter()

    def terms(request: Request, recorded: str | None, here: bool, governed: bool | None) -> Terms:
        if not here:
            return Terms(recorded, here=False)
        group, refusal = place(now, then, request, recorded or None, seen.get(request.user, nowhere))
        needs_group = request.text.scans and (governed is None or bool(governed))
        if refusal:
            return Terms(group, refusal=refusal) if needs_group else Terms(group, here=False)
        queues = (
            needs_group and cluster.enable_query_queue and not now.switch(request, "bypass_workload_group")
        )
        deadline = now.timeout(request)
        proof = proofs.get((request.user, request.text.writes))
        if proof and proof[0] > deadline:
            deadline = timeout_in_force(deadline, then.timeout(request), proof)
        return Terms(group, True, None, queues, now.switch(request, "enable_spill"), deadline)

    named = cluster if before and before.name is None else before
    key = "doris kinds", named is None, named and named.name
    return trace.memo(key, lambda: _kinds(trace, named)).map(lambda kind: terms(*kind))


def _kinds(trace: Columns, before: Cluster | None) -> Factor:
    if before is None:
        return combine(requests(trace), *(Factor.constant(value, len(trace)) for value in (None, True, None)))
    return combine(
        requests(trace), trace.factor("group"), in_cluster(before, trace), trace.factor("governed")
    )


def in_cluster(cluster: Cluster, trace: Columns) -> Factor:
    """Whether each request ran in this cluster. The log says UNKNOWN where there are no clusters."""
    clusters = trace.factor("cluster").map(lambda name: None if name in ("", "UNKNOWN") else name)
    named = sorted(str(name) for name in tally(clusters) if name)
    if cluster.name in (None, "default") and len(named) == 1:
        return Factor.constant(True, len(trace))
    if named and cluster.name not in named:
        raise TraceError(
            f"the trace ran on {', '.join(named)}, but the cluster is named {cluster.name!r}; "
            f"name the one to replay, as in Cluster({named[0]!r})"
        )
    return clusters.map(lambda name: name in (None, cluster.name))


def _proven_timeouts(trace: Columns) -> dict:
    return proven_timeouts(trace, requests(trace).map(lambda r: (r.user, r.text.writes)), "submit")


def _frontends(cluster: Cluster, before: Cluster | None, trace: Columns) -> Factor:
    """The recorded frontends, or else sessions dealt out in turn."""
    count = cluster.frontends or 1
    if before and "frontend" in trace:
        recorded = trace.factor("frontend")
        known = sum(name is not None for name in recorded.values)
        if cluster.frontends in (None, known) or (known and cluster.frontends == before.frontends):
            return recorded
    if count == 1:
        return Factor.constant(None, len(trace))

    def deal() -> Factor:
        turns = np.arange(len(trace), dtype=np.int32)
        if "session_id" in trace:
            sessions = trace.codes("session_id")
            turns = np.where(sessions < 0, turns, sessions)
        return Factor(turns % count, list(range(count)))

    return trace.memo(("doris frontends", count), deal)


def _group(cluster: Cluster, name: str) -> Group:
    """A group that only the recording knows runs without limits."""
    return cluster.groups.get(name) or Group(name, cluster.home, cluster.legacy)


def _backend_bytes(cluster: Cluster, before: Cluster | None) -> float | None:
    """A backend's memory in the trace's unit. Doris logs one backend's peak, and other systems the total."""
    if cluster.memory_gb is None:
        return None
    spread = cluster.backends / (before.backends if before else 1)
    return cluster.memory_gb * 2**30 * resources.BACKEND_MEMORY_SHARE * spread


def _slack(before: Cluster, trace: Columns) -> Slack:
    size = _backend_bytes(before, before)
    if size is None:
        return {}
    names = decide(before, before, trace).map(lambda terms: terms.group if terms.here else None)
    return memory_slack(trace, names.map(lambda name: name and resources.account(_group(before, name), size)))


def _base(cluster: Cluster, group: Group, backend_bytes: float | None, slack: Slack) -> Route:
    """The part of a route that follows from the group alone."""
    return Route(
        group.name,
        share=resources.share(cluster, group),
        account=loosened(resources.account(group, backend_bytes), slack) if backend_bytes else None,
        queue_timeout=group["queue_timeout"] / 1000 or (inf if cluster.waits_at_zero else 0.0),
        timeout_outcome=KILLED,
    )


def _route(cluster: Cluster, base: Route | None, terms: Terms, frontend: object, timeout: float) -> Route:
    if base is None or not terms.here or terms.refusal:
        return Route(terms.group, refused=bool(terms.refusal))
    quota = None
    if terms.queues:
        group = _group(cluster, str(terms.group))
        name, limit = (group.name, frontend), group["max_concurrency"]
        gate = Gate(name, queue_limit=group["max_queue_size"])
        quota = Quota(name, gate, cap=UNLIMITED if limit == MAX_INT else limit)
    spill = cluster.spill_slowdown if terms.spills else 0.0
    return replace(base, quota=quota, spill_slowdown=spill, timeout=timeout, deadline=terms.deadline)


def _refuse_guesses(cluster: Cluster, before: Cluster | None, trace: Columns, terms: Factor) -> None:
    """Raise where the answer turns on something that neither the trace nor the cluster says.

    A recording already holds the effect of the settings that it ran under, so only a change needs more.
    """
    recorded = before if recording_behind(trace) else None
    if cluster is recorded:
        return
    if before and (cluster.cores is None) != (before.cores is None):
        raise ConfigError("only one of the two clusters states its cores; give cores= to both")
    if before and "user" not in trace and cluster.user_properties != before.user_properties:
        raise TraceError("the change is to users' properties, but the trace has no user column")
    if recorded:
        old = trace.memo(("doris terms", recorded), lambda: decide(recorded, recorded, trace))
        moves = [(a.group, b.group) for a, b in combine(old, terms).values if a.here and a.group]
    else:
        moves = [(None, t.group) for t in terms.values if t.here]
    changed: set[str] = set()
    for old_name, name in set(moves):
        was = _limits(recorded, _group(recorded, old_name)) if recorded and old_name else _NO_LIMITS
        changed.update(
            kind for kind, value in _limits(cluster, _group(cluster, name)).items() if value != was[kind]
        )
    if "cpu" in changed and "cpu" not in trace and "cpu_work" not in trace:
        if "cpu_seconds" in trace and cluster.cores is None and before:
            raise ConfigError(
                "CPU limits are percents of a size that the log lacks; give Cluster cores= and backends="
            )
        if recorded and "cpu_seconds" not in trace:
            raise TraceError(
                "the change is to CPU limits, but the trace has no CPU times; export cpu_time_ms"
            )
    if "memory_bytes" in changed and "memory_bytes" in trace and cluster.memory_gb is None:
        raise ConfigError("memory limits are percents of a size that the log lacks; give Cluster memory_gb=")
    for column in sorted(changed - {"cpu"}):
        if recorded and column not in trace:
            raise TraceError(f"the change is to a limit on {column}, but the trace has no such column")


_NO_LIMITS = {"cpu": (1, 0, 1), "memory_bytes": (0, 1, 1), "read_bytes": -1, "remote_read_bytes": -1}


def _limits(cluster: Cluster, group: Group) -> dict[str, object]:
    """A group's limits, by the trace column that they act on."""
    return {
        "cpu": resources.cpu_terms(cluster, group),
        "memory_bytes": resources.memory_terms(group),
        "read_bytes": group["read_bytes_per_second"],
        "remote_read_bytes": group["remote_read_bytes_per_second"],
    }
