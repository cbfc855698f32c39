"""A database's rules for one trace, in the engine's terms."""

from __future__ import annotations

from collections.abc import Hashable
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ..columns import Columns, Factor, combine
from ..errors import ConfigError, TraceError
from ..systems.evidence import (
    Slack,
    loosened,
    memory_slack,
    proven_timeouts,
    recorded_by,
    recording_behind,
    tally,
    timeout_in_force,
)
from ..systems.plan import Account, Gate, Plan, Quota, Route, Share
from ..systems.system import System
from ..text.wording import some_of
from .groups import PARAMETERS, PUBLIC, SIZES, Group
from .routing import place

if TYPE_CHECKING:
    from .database import Database


class Terms(NamedTuple):
    group: str
    cluster: Hashable
    nice: bool
    takes_slot: bool
    user: Hashable  # None unless a limit for each user applies
    timeout: float


def share(group: Group, cluster: Hashable, nice: bool) -> Share:
    return Share((cluster, group.name), cluster or "", float(group.cpu_weight), nice=nice)


def recorded_database(database: Database, trace: Columns, ran_on: System) -> Database | None:
    """The database whose groups the trace names; None if it comes from another kind of system."""
    return ran_on if isinstance(ran_on, type(database)) and recorded_by(trace, "exasol") else None


def plan(database: Database, trace: Columns, ran_on: System) -> Plan:
    before = recorded_database(database, trace, ran_on)
    terms = decide(database, before, trace)
    recording = recording_behind(trace)
    if before and not (recording and database == before):
        _refuse_guesses(database, before, trace)
    charged = "memory_bytes" in trace
    slack: Slack = {}
    if charged and before and recording:
        slack = recording.memo(("exasol slack", before), lambda: _slack(before, recording))
    # Only a stated version changes the queue's order: a what-if's syntax alone is no upgrade.
    by_weight = (before if before and database.version is None else database).release >= (8, 7)

    def route(terms: Terms) -> Route:
        group, gate = _group(database, terms.group), Gate(terms.cluster, running_limit=database.slots)
        return Route(
            group.name,
            quota=Quota((terms.cluster, group.name), gate) if terms.takes_slot else None,
            rank=group.cpu_weight if by_weight else 0,
            share=share(group, terms.cluster, terms.nice),
            account=loosened(_account(database, terms), slack) if charged else None,
            timeout=terms.timeout,
        )

    return Plan(Factor(terms.codes, [route(kind) for kind in terms.values]))


def decide(database: Database, before: Database | None, trace: Columns) -> Factor:
    """Each request's `Terms`."""
    then = before or database
    recording = recording_behind(trace) if before else None
    proofs = recording.memo("exasol timeouts", lambda: _proven_timeouts(recording)) if recording else {}

    def terms(
        user: Hashable, nice: bool, recorded: str | None, cluster: Hashable, governed: bool | None
    ) -> Terms:
        name = place(database, then, user, recorded)
        group = _group(database, name)
        timeout = _timeout(database, group)
        if timeout < inf:
            earlier = _timeout(then, _group(then, place(then, then, user, recorded)))
            timeout = timeout_in_force(timeout, earlier, proofs.get(user))
        limited = _bytes(group.user_temp_db_ram_limit, database.user_temp_db_ram_limit) < inf
        return Terms(
            name, cluster, nice, governed is None or bool(governed), user if limited else None, timeout
        )

    def kinds() -> Factor:
        own = (trace.factor(name) if before else Factor.constant(None, len(trace)) for name in _RECORDED)
        return combine(trace.factor("user"), trace.flags("nice", False), *own)

    return trace.memo(("exasol kinds", before is None), kinds).map(lambda kind: terms(*kind))


def _proven_timeouts(recording: Columns) -> dict:
    return proven_timeouts(recording, recording.factor("user"), "start")


_RECORDED = ("group", "cluster", "governed")


def _group(database: Database, name: str) -> Group:
    """A group that only the recording knows weighs as much as the default group."""
    if name in database.groups:
        return database.groups[name]
    return Group(name, *database.groups[database.default_group].standing[::-1])


def _timeout(database: Database, group: Group) -> float:
    return float(min(group.query_timeout or inf, database.query_timeout or inf))


def _bytes(*limits: int | None) -> float:
    return min((float(mib * 2**20) for mib in limits if mib is not None), default=inf)


def _account(database: Database, terms: Terms) -> Account | None:
    group, cluster = _group(database, terms.group), terms.cluster
    limits = (
        _bytes(database.temp_db_ram_limit),
        _bytes(group.group_temp_db_ram_limit),
        _bytes(group.user_temp_db_ram_limit, database.user_temp_db_ram_limit),
    )
    session = _bytes(group.session_temp_db_ram_limit, database.session_temp_db_ram_limit)
    if min(*limits, session) == inf:
        return None
    whole = Account(("database", cluster), limit=limits[0], kills_largest=True)
    shared = Account(("group", cluster, group.name), whole, limits[1], kills_largest=True)
    name = "user", cluster, group.name, terms.user
    return Account(name, shared, limits[2], request_limit=session, kills_largest=True)


def _slack(before: Database, trace: Columns) -> Slack:
    return memory_slack(trace, decide(before, before, trace).map(lambda terms: _account(before, terms)))


def _refuse_guesses(database: Database, before: Database, trace: Columns) -> None:
    """Raise where the answer turns on something that neither the trace nor the database says."""
    used = trace.memo("exasol groups", lambda: {str(name) for name in tally(trace.factor("group")) if name})
    if unknown := [name for name in used if name not in before.groups and name.upper() not in before.groups]:
        raise TraceError(
            f"the trace names the group {some_of(unknown)}, whose weight the database lacks; apply its "
            "CREATE statement, or export EXA_CONSUMER_GROUPS for Database.from_tables"
        )
    if (database.nodes is None) != (before.nodes is None):
        raise ConfigError("only one of the two databases states its nodes; give nodes= to both")
    changed = {holder for holder, group in database.assignments if before.assigned.get(holder) != group}
    changed = {
        h for h in changed if before.assigned.get(h) not in database.groups[database.assigned[h]].former_names
    }
    if changed - {PUBLIC} and "user" not in trace:
        raise TraceError("the change assigns groups, but the trace has no users; add EXA_DBA_AUDIT_SESSIONS")
    if changed:
        known = {str(user).upper() for user in trace.factor("user").values} | {PUBLIC}
        known |= {name for name, kind in database.kinds if kind == "USER"} | {r for r, _ in database.members}
        if strangers := changed - known:
            raise TraceError(
                f"the change assigns a group to {some_of(strangers)}: no known user, and no role with known "
                "members; apply the role's GRANTs, or export EXA_DBA_ROLE_PRIVS for Database.from_tables"
            )
    if (
        recording_behind(trace)
        and "memory_bytes" not in trace
        and _ram_limits(database) - _ram_limits(before)
    ):
        raise TraceError("the change is to a temp RAM limit, but the trace lacks TEMP_DB_RAM_PEAK")


def _ram_limits(database: Database) -> set[tuple[str, int]]:
    limits = {(name, getattr(database, name)) for name in PARAMETERS[1:]}
    limits |= {(name, getattr(group, name)) for group in database.all_groups for name in SIZES}
    return {limit for limit in limits if limit[1] is not None}
