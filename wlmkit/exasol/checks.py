"""Settings that Exasol accepts but that are probably not meant."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..columns import Columns, combine
from ..intervals import running_at
from ..systems.evidence import seconds, tally
from ..systems.system import Notice
from ..text.wording import some_of
from . import migration, planning, routing
from .groups import SIZES

if TYPE_CHECKING:
    from .database import Database


def notices(database: Database, trace: Columns | None) -> list[Notice]:
    found = [*_roles(database), *_limits(database)]
    return found if trace is None else [*found, *_trace(database, trace)]


def _roles(database: Database) -> Iterator[Notice]:
    groups, kinds = database.groups, dict(database.kinds)
    users = {name for name in (*database.held_roles, *database.assigned) if kinds.get(name) != "ROLE"}
    ties: dict[tuple[str, str], list[str]] = {}
    lighter: dict[tuple[str, str], list[str]] = {}
    for user in sorted(users):
        offered = [groups[name] for name in dict.fromkeys(c.group for c in routing.offers(database, user))]
        own = database.assigned.get(user)
        if own and offered and offered[0].standing > groups[own].standing:
            winner = own if database.direct_wins else offered[0].name
            message = (
                f"{user} has {own} directly and the higher {offered[0].name} through a role. {winner} is "
                "assumed to win; EXA_DBA_SESSIONS shows which does."
            )
            yield Notice(
                "direct group below a role's", message, group=own, fix=migration.assign(database, user, None)
            )
        elif not own and len(offered) > 1:
            best, heaviest = offered[0], max(offered, key=lambda group: group.cpu_weight)
            if best.precedence == offered[1].precedence:
                ties.setdefault((best.name, offered[1].name), []).append(user)
            elif heaviest.cpu_weight > best.cpu_weight:
                lighter.setdefault((best.name, heaviest.name), []).append(user)
    for (first, second), names in ties.items():
        message = f"The roles of {some_of(names)} offer {first} and {second}, which tie. {first} is assumed."
        yield Notice("role tie", message, group=first)
    for (first, second), names in lighter.items():
        message = (
            f"PRECEDENCE puts {some_of(names)} in {first}, though their roles offer the heavier {second}."
        )
        yield Notice("precedence against weight", message, "note", first)


def _limits(database: Database) -> Iterator[Notice]:
    for group in database.visible_groups:
        sizes = [(key.upper(), getattr(group, key)) for key in SIZES if getattr(group, key) is not None]
        for (wider, most), (narrower, size) in pairwise(sizes):
            if size > most:
                message = f"The {narrower} of {group.name} is above its {wider}, so it never applies."
                yield Notice("unreachable limit", message, "note", group.name)


def _trace(database: Database, trace: Columns) -> Iterator[Notice]:
    if planning.recorded_database(database, trace, database) is None:
        return
    if trace.is_recording and (most := _most_at_once(trace)) >= database.slots:
        message = (
            f"Up to {most} statements ran at once, for {database.slots} slots. Exasol logs no time in the "
            "queue, so there were waits that the trace and its replays leave out."
        )
        yield Notice("slots were full", message)
    strays: dict[str, dict[object, int]] = {}
    for (user, group), count in tally(combine(trace.factor("user"), trace.factor("group"))).items():
        placed = routing.place(database, database, user, group)
        if placed not in database.groups or (user is not None and placed != database.choice(user).group):
            strays.setdefault(placed, {})[user or "unknown users"] = count
    for group, users in sorted(strays.items()):
        ran = f"{sum(users.values()):,} requests of {some_of(users)} ran in {group}"
        if group not in database.groups:
            yield Notice("unknown group", f"{ran}, which the configuration lacks. Add its DDL.", group=group)
        else:
            cause = "an assignment or role grant that the configuration lacks, or IMPERSONATE"
            yield Notice(
                "unexpected group", f"{ran}, where the rules do not send them: {cause}.", "note", group
            )


def _most_at_once(recording: Columns) -> int:
    """In any one cluster."""
    start, end, clusters = seconds(recording, "start"), seconds(recording, "end"), recording.factor("cluster")
    most = 0
    for code in range(len(clusters.values)):
        rows = (clusters.codes == code) & (end > start)
        most = max(most, int(running_at(start[rows], end[rows], np.sort(start[rows])).max(initial=0)))
    return most
