"""Which classifiers a request meets, and which of them wins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..effective import effective_values
from ..levels import DEFAULT_CLASS, RESOURCE_CLASSES
from ..objects import IMPORTANCES, ROLE_WEIGHT, USER_WEIGHT, Classifier, Definition, Group, Membership

if TYPE_CHECKING:
    from ..pool import Pool

EVERYONE, OWNER, OWNERS = "public", "dbo", "db_owner"
SYSTEM_CLASSIFIERS = {name: Classifier(name, name, name) for name in RESOURCE_CLASSES}


class Candidate(NamedTuple):
    classifier: Classifier
    weight: int
    order: int = -1  # of creation


NO_MATCH = Candidate(Classifier("", DEFAULT_CLASS, EVERYONE), 0)


class Request(NamedTuple):
    """What classifiers can see of a request, in lower case. Its time is passed apart."""

    user: str | None
    label: str | None = None
    context: str | None = None
    shown_roles: frozenset[str] = frozenset()  # that a recording shows and the configuration lacks


@dataclass(frozen=True)
class Rules:
    """The part of a pool that decides which classifiers match. Most what-ifs leave it as it is."""

    groups: frozenset[str]
    classifiers: tuple[Classifier, ...]
    members: tuple[Membership, ...]
    former_members: tuple[Membership, ...]
    principals: tuple[Definition, ...]

    @cached_property
    def by_name(self) -> dict[str, Classifier]:
        return {classifier.name.lower(): classifier for classifier in self.classifiers}

    @cached_property
    def _by_member(self) -> dict[str, list[tuple[int, Classifier]]]:
        found = defaultdict(list)
        for order, classifier in enumerate(self.classifiers):
            found[classifier.conditions.member].append((order, classifier))
        return dict(found)

    @cached_property
    def _direct_roles(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for role, member in (membership.key for membership in self.members):
            found[member].append(role)
        return dict(found)

    @cached_property
    def _left(self) -> frozenset[tuple[str, str]]:
        return frozenset(membership.key for membership in self.former_members)

    @cached_property
    def user_of_login(self) -> dict[str, str]:
        pairs = ((login, each.key[1]) for each in self.principals for login in each.refers_to)
        return {login: user for login, user in pairs if login != user}

    @cached_property
    def known_members(self) -> frozenset[str]:
        """The users that the configuration names, and the roles whose members it lists."""
        users = (each.key[1] for each in self.principals if each.kind == "USER")
        return frozenset((EVERYONE, *users, *(name for each in self.members for name in each.key)))

    @cached_property
    def named(self) -> frozenset[str]:
        """Everyone whom a rule could treat differently from a stranger."""
        left = (member for _, member in self._left)
        return self.known_members.union(self._by_member, self.user_of_login, left, [OWNER])

    def database_user(self, login: str | None) -> str | None:
        return self.user_of_login.get(login, login) if login else login

    def roles(self, user: str | None, shown: Iterable[str] = ()) -> set[str]:
        """A user's roles, through any depth of nesting."""
        user = self.database_user(user)
        found = {EVERYONE}
        pending = [
            *self._direct_roles.get(user or "", ()),
            *(r for r in shown if (r, user) not in self._left),
        ]
        while pending:
            if (role := pending.pop()) not in found:
                found.add(role)
                pending += self._direct_roles.get(role, ())
        return found

    def resource_class(self, request: Request) -> str | None:
        roles = self.roles(request.user, request.shown_roles)
        if OWNERS in roles or self.database_user(request.user) == OWNER:
            return None
        return next((name for name in reversed(RESOURCE_CLASSES) if name in roles), None)

    def member_weight(self, member: str, user: str | None) -> int:
        return USER_WEIGHT if member in (self.database_user(user), OWNER) else ROLE_WEIGHT

    def candidates(self, request: Request) -> list[Candidate]:
        """The classifiers that a request meets at some time of day."""
        found = [NO_MATCH]
        if name := self.resource_class(request):
            found.append(Candidate(SYSTEM_CLASSIFIERS[name], USER_WEIGHT))
        members = self.roles(request.user, request.shown_roles) | {
            self.database_user(request.user) or EVERYONE
        }
        for order, classifier in sorted(
            pair for member in members for pair in self._by_member.get(member, ())
        ):
            asked = classifier.conditions
            if asked.label in (None, request.label) and asked.context in (None, request.context):
                weight = self.member_weight(asked.member, request.user) + asked.extra_weight
                found.append(Candidate(classifier, weight, order))
        return found


def cuts(candidates: Iterable[Candidate]) -> list[int]:
    """The minutes that open each stretch of the day in which the same candidates apply."""
    return sorted({0, *(minute for each in candidates for minute in each.classifier.conditions.window or ())})


class Standing(NamedTuple):
    """The greatest wins. Each field breaks a tie in those before it."""

    weight: int
    grant: float
    free_concurrency: int
    importance: int
    group_order: int
    classifier_order: int


class Judge:
    """Ranks candidates by the settings of their groups."""

    def __init__(self, pool: Pool, stand_ins: Mapping[str, Group] | None = None) -> None:
        self.pool = pool
        self.groups = {**stand_ins, **pool.all_groups} if stand_ins else pool.all_groups

    def group(self, candidate: Candidate) -> Group:
        return self.groups[candidate.classifier.group.lower()]

    def importance(self, candidate: Candidate) -> str:
        return candidate.classifier.importance or self.group(candidate).importance

    def standing(self, candidate: Candidate, running: int = 0) -> Standing:
        group = self.group(candidate)
        return Standing(
            candidate.weight,
            group.request_min_percent,
            effective_values(self.pool, group).max_concurrency - running,
            IMPORTANCES.index(self.importance(candidate)),
            list(self.groups).index(group.name.lower()),
            candidate.order,
        )

    def strength(self, candidate: Candidate) -> tuple[int, float]:
        """The part of its standing that does not depend on what is running."""
        return candidate.weight, self.group(candidate).request_min_percent

    def finalists(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those among which free concurrency decides: one a group, ordered by the later tie-breaks."""
        candidates = list(candidates)
        best = max(map(self.strength, candidates))
        tied = [each for each in candidates if self.strength(each) == best]
        if len(tied) == 1:
            return tied
        by_group: dict[str, Candidate] = {}
        for each in sorted(tied, key=lambda each: self.standing(each)[3:], reverse=True):
            by_group.setdefault(each.classifier.group.lower(), each)
        return list(by_group.values())
