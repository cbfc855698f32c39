"""How a recorded placement fares under a what-if. It stands unless the change itself moves the request."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...columns import Columns, Factor, combine
from ...errors import TraceError
from ..levels import DEFAULT_CLASS
from ..objects import ROLE_WEIGHT, USER_WEIGHT, Classifier, Conditions, fold
from .classification import only_named
from .records import Record, shown_roles, users_and_records, with_evidence
from .rules import EVERYONE, Candidate, Judge, Request, Rules, cuts

_NO_USERS = "the trace has no users. Export sys.dm_pdw_exec_sessions and read it with the requests"


class Contest(NamedTuple):
    """The candidates for one kind of request during one stretch of the day, without and with the change."""

    record: Record
    incumbent: Candidate | None  # the one that accounts for the record
    before: tuple[Candidate, ...]
    after: tuple[Candidate, ...]


class Placement(NamedTuple):
    group: str  # in lower case
    importance: str
    classifier: str | None


Day = tuple[tuple[int, Contest], ...]  # each contest with the minute from which it holds


def contests(trace: Columns, old: Rules, new: Rules, from_pool: bool) -> Factor:
    """Each row's Day, or None if it takes no grant."""

    def compute() -> Factor:
        roles, named = shown_roles(trace, old) if from_pool else {}, old.named | new.named
        _require_evidence(trace, old, new, set().union(*roles.values()))
        if from_pool:
            _require_users(trace, old, new)
        days: dict[tuple[Request, Record], Day] = {}

        def day(kind: tuple[Any, ...]) -> Day | None:
            (user, record), label, context = kind
            if record is None:
                return None
            key = (
                Request(user if user in named else None, label, context, roles.get(user, frozenset())),
                record,
            )
            if key not in days:
                days[key] = _day(old, new, *key, context_known="context" in trace)
            return days[key]

        labels, contexts = (only_named(trace, column, old, new) for column in ("label", "context"))
        return combine(users_and_records(trace, from_pool), labels, contexts).map(day)

    return trace.memo(("synapse contests", old, new, from_pool), compute)


def _require_users(trace: Columns, old: Rules, new: Rules) -> None:
    """A change of members would otherwise seem to move nobody."""
    changed = {*old.members} ^ {*new.members} | {*new.former_members} - {*old.former_members}
    if changed and len(trace) and not any(trace.factor("user").values):
        raise TraceError(f"cannot tell which requests a change of role members would move: {_NO_USERS}")


def _require_evidence(trace: Columns, old: Rules, new: Rules, shown: set[str]) -> None:
    """`shown` are the roles whose members the recording shows."""
    # The recording shows whom an existing classifier takes, so one that asks the same can replace it.
    settled = {classifier.conditions for classifier in old.classifiers}
    added = [classifier for classifier in new.classifiers if classifier.conditions not in settled]
    if not added or not len(trace):
        return
    users = {new.database_user(fold(user)) for user in trace.factor("user").values} - {None}
    fresh = {each.key[1] for each in new.principals if each not in old.principals}
    for classifier in added:
        asked, problem = classifier.conditions, None
        if asked.context is not None and "context" not in trace:
            problem = (
                "the trace has no context column. No DMV keeps wlm_context, so export it from the "
                "application's own log, by session_id"
            )
        elif asked.label is not None and "label" not in trace:
            problem = "the trace has no label column. Export it from sys.dm_pdw_exec_requests"
        elif asked.member != EVERYONE and not users:
            problem = _NO_USERS
        elif asked.member not in users | new.known_members | fresh | shown:
            problem = (
                f"{classifier.member!r} is neither a user in the trace nor a role with known members. Export "
                "sys.database_role_members for synapse.from_catalog, or apply sp_addrolemember or CREATE USER"
            )
        if problem:
            raise TraceError(
                f"cannot tell which requests classifier {classifier.name!r} would take: {problem}"
            )


def _likely_classifier(
    old: Rules, request: Request, record: Record, context_known: bool
) -> Classifier | None:
    """For a row that names no classifier: the one to its group that only unexported facts could rule out."""
    group = fold(record.group)
    if group == DEFAULT_CLASS or any(c.classifier.group.lower() == group for c in old.candidates(request)):
        return None
    members = {*old.roles(request.user, request.shown_roles), old.database_user(request.user)}
    possible = [
        classifier
        for classifier in old.classifiers
        if classifier.group.lower() == group
        and classifier.conditions.label in (None, request.label)
        and (not context_known or classifier.conditions.context in (None, request.context))
        and (classifier.conditions.member in members or classifier.conditions.member not in old.known_members)
    ]
    return max(
        possible, key=lambda c: (c.conditions.member in members, c.conditions.extra_weight), default=None
    )


def _day(old: Rules, new: Rules, request: Request, record: Record, context_known: bool) -> Day:
    evidence = record
    if record.group is not None and record.classifier is None:
        likely = _likely_classifier(old, request, record, context_known)
        evidence = record._replace(classifier=likely.name) if likely else record
    request = with_evidence(old, request, evidence)
    before, after = old.candidates(request), new.candidates(request)
    if record.borrowed and len(cuts(before)) > 1:
        record = Record()  # at this time of day the windows may decide otherwise
    taken_by = old.by_name.get(fold(record.classifier) or "")
    proven = taken_by.conditions if taken_by else None

    day: list[tuple[int, Contest]] = []
    for minute in cuts(before + after):
        contest = _contest(
            old, new, request, record, *(_open(side, minute, proven) for side in (before, after))
        )
        if not day or contest != day[-1][1]:
            day.append((minute, contest))
    return tuple(day)


def _open(candidates: list[Candidate], minute: int, proven: Conditions | None) -> tuple[Candidate, ...]:
    return tuple(
        c for c in candidates if (asked := c.classifier.conditions) == proven or asked.open_at(minute)
    )


def _fit(candidate: Candidate, record: Record) -> tuple[int, bool, bool, int]:
    """Of several classifiers to the recorded group, the greatest most likely took the request."""
    own = candidate.classifier.importance
    return candidate.weight, own == record.importance, own is None, candidate.order


def _contest(
    old: Rules,
    new: Rules,
    request: Request,
    record: Record,
    before: tuple[Candidate, ...],
    after: tuple[Candidate, ...],
) -> Contest:
    if record.group is None:
        return Contest(record, None, before, after)
    group, name = record.group.lower(), fold(record.classifier)
    fitting = [
        each
        for each in before
        if each.classifier.group.lower() == group
        and name in (None, each.classifier.name.lower() or DEFAULT_CLASS)
    ]
    if fitting:
        return Contest(record, max(fitting, key=lambda each: _fit(each, record)), before, after)

    # The configuration cannot account for the record, so an unseen classifier stands in.
    namesake, successor = old.by_name.get(name or ""), new.by_name.get(name or "")
    weights = [each.weight for each in before if each.classifier == namesake]
    weight = weights[0] if weights else USER_WEIGHT if name == group and group in old.groups else ROLE_WEIGHT
    unseen = Candidate(Classifier(record.classifier or "", record.group, ""), weight)
    before = (*(each for each in before if each.classifier != namesake), unseen)
    if successor == namesake and (group in new.groups or group not in old.groups):
        after = (*(each for each in after if each.classifier != namesake), unseen)
    elif successor and not namesake:
        asked = successor.conditions
        after = (
            *after,
            Candidate(successor, new.member_weight(asked.member, request.user) + asked.extra_weight),
        )
    return Contest(record, unseen, before, after)


def _identity(candidate: Candidate) -> tuple[Conditions, str]:
    return candidate.classifier.conditions, candidate.classifier.group.lower()


def settle(contest: Contest, old: Judge, new: Judge) -> list[Placement]:
    """Where the request goes. Of several placements, the one with most room at its arrival applies."""
    record, incumbent, before, after = contest
    if incumbent is not None:
        # Whatever should have beaten the recorded choice, and did not, cannot have matched.
        refuted = {_identity(each) for each in before if old.strength(each) > old.strength(incumbent)}
        before, after = (tuple(c for c in side if _identity(c) not in refuted) for side in (before, after))
    winners = new.finalists(after)
    if record.group is None and record.importance is None:
        return [_placement(new, winner) for winner in winners]

    were = old.finalists(before)
    if incumbent is not None and len(winners) > 1 and _tie(old, were) == _tie(new, winners):
        winners = [each for each in winners if _identity(each)[1] == _identity(incumbent)[1]] or winners
    earlier = {_identity(each): each for each in (were if incumbent is None else [*were, incumbent])}
    if incumbent is not None:
        earlier = {key: each for key, each in earlier.items() if key[1] == _identity(incumbent)[1]}
    return [_carried_over(record, old, earlier.get(_identity(each)), new, each) for each in winners]


def _tie(judge: Judge, finalists: list[Candidate]) -> list[Any]:
    return [(_identity(each), judge.standing(each).free_concurrency) for each in finalists]


def _placement(judge: Judge, winner: Candidate) -> Placement:
    return Placement(
        winner.classifier.group.lower(), judge.importance(winner), winner.classifier.name or None
    )


def _carried_over(record: Record, old: Judge, was: Candidate | None, new: Judge, now: Candidate) -> Placement:
    placement = _placement(new, now)
    if was is None:
        return placement
    unseen = not was.classifier.member
    own_importance = unseen and record.importance != old.importance(was)
    if record.importance and (own_importance or old.importance(was) == placement.importance):
        placement = placement._replace(importance=record.importance)
    if record.classifier and was.classifier.name == now.classifier.name:
        placement = placement._replace(classifier=record.classifier)
    return placement
