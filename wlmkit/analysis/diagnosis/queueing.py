"""Symptoms of admission: why each group waited in a queue."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...engine import codes
from ...intervals import staircase
from ...systems.system import Lever
from ...text.wording import counted, span
from .findings import Finding
from .overlap import MAJORITY, Loss, Party, Scene, neighbour, party
from .remedies import Symptom, Turn, best_fix

# A group's waiting matters from this part of its latency, and this many seconds in all.
MIN_PART, MIN_SECONDS = 0.1, 30.0
MIN_OVERTAKERS = 3
HELP: tuple[Lever, ...] = ("importance", "reservation", "weight")
RESTRAIN: tuple[Lever, ...] = ("cap", "importance", "weight", "cpu_cap")
_POOL_LIMITS = (codes.SHARED_POOL, codes.MORE_IMPORTANT)


def matters(scene: Scene, lost: np.ndarray, part: float = MIN_PART) -> np.ndarray:
    """The groups that lose enough, the worst first, and at most eight."""
    total = scene.bench.by_group(lost)
    groups = np.flatnonzero((total >= part * scene.bench.by_group(scene.latency)) & (total >= MIN_SECONDS))
    return groups[np.argsort(-total[groups], kind="stable")][:8]


def queue_symptoms(scene: Scene) -> Iterator[Symptom]:
    obstacle = scene.bench.baseline.outcome.results.obstacle
    for limits in (_POOL_LIMITS, (codes.GROUP_CAP,), (codes.QUERY_LIMIT, codes.CLASS_LIMIT)):
        lost = np.where(np.isin(obstacle, limits), scene.queued, 0.0)
        for group in matters(scene, lost):
            yield _Wait(scene, group, np.where(scene.bench.group == group, lost, 0.0), limits[0]).explain()


class _Wait:
    """One group's waiting on one kind of limit."""

    def __init__(self, scene: Scene, group: int, lost: np.ndarray, limit: int) -> None:
        self.scene, self.bench, self.group, self.lost, self.limit = scene, scene.bench, group, lost, limit
        self.victim, self.waited = party(self.bench, group, lost), lost > 0
        self.loss = Loss(scene.ready[self.waited], scene.start[self.waited], np.ones(int(self.waited.sum())))
        self.outcome = outcome = self.bench.baseline.outcome
        self.route = outcome.tables.routes_in_order[outcome.results.route[lost.argmax()]]
        assert self.route.quota
        self.quota = self.route.quota
        self.quota_row = outcome.tables.routes["quota"].take(outcome.results.route)
        gate_row = outcome.tables.routes["gate"].take(outcome.results.route)
        rivals = gate_row == gate_row[lost.argmax()]
        if limit == codes.GROUP_CAP:
            rivals = self.victim.rows
        self.grant = outcome.sim.admission.grant * rivals
        amount = self.grant > 0 if limit == codes.QUERY_LIMIT else self.grant
        self.held = amount * self.loss.part_between(scene.start, scene.end)

    def symptom(
        self, kind: str, title: str, why: str, turns: list[Turn], who: Party | None = None
    ) -> Symptom:
        rows = (who or self.victim).rows
        waits = self.lost[rows & self.waited]
        evidence = (
            f"{counted(len(waits))} of {int(rows.sum()):,} queued, for {span(waits.mean())} on average "
            f"and up to {span(waits.max())}. {why}"
        )
        finding = Finding(kind, title, evidence, float(waits.sum()), self.victim.group)
        return Symptom(finding, rows, turns)

    def holding(self, rows: np.ndarray) -> str:
        amount = self.held[rows].sum()
        if self.limit == codes.QUERY_LIMIT or np.isnan(self.quota.percent_per_unit):
            return f"{amount:.1f} of the running places"
        return f"{amount * self.quota.percent_per_unit:.0f}% of the memory"

    def explain(self) -> Symptom:
        in_pool = self.limit == codes.SHARED_POOL
        return (
            (in_pool and self._idle_reservation())
            or self._runaways()
            or (self.limit != codes.GROUP_CAP and self._starvation())
            or self._neighbour()
            or self._own_limit()
        )

    def _idle_reservation(self) -> Symptom | None:
        idle = {}
        for quota in self.outcome.rules.parts[0].quotas.values():
            if quota.reserved and quota.gate.name == self.quota.gate.name and quota.name != self.quota.name:
                rows = self.quota_row == self.outcome.tables.row_of(quota)
                times, used = staircase(self.scene.start[rows], self.scene.end[rows], self.grant[rows])
                in_use = np.minimum(used[:-1], quota.reserved) @ self.loss.part_between(times[:-1], times[1:])
                idle[str(quota.name)] = (quota.reserved - in_use, quota.reserved)
        if not idle:
            return None
        owner = max(idle, key=lambda name: idle[name][0])
        unused, reserved = (amount * self.quota.percent_per_unit for amount in idle[owner])
        symptom = self.symptom(
            "idle reservation",
            f"{self.victim.name} waits while the reservation of {owner} lies idle",
            f"Meanwhile {owner} left {unused:.0f} of its reserved {reserved:.0f}% unused, "
            "which nobody else may take.",
            [Turn(("reservation",), -1, owner)],
        )
        # It is the cause only if it is a large holder, and giving it up would end most of the waiting.
        large = idle[owner][0] > self.bench.by_group(np.where(self.victim.rows, 0.0, self.held)).max()
        return symptom if large and best_fix(self.bench, symptom, symptom.turns, MAJORITY) else None

    def _runaways(self) -> Symptom | None:
        runaways = self.scene.runaways & (self.held > 0)
        rest = self.victim.rows & ~runaways
        if self.held[runaways].sum() <= MAJORITY * self.held.sum() or not (rest & self.waited).any():
            return None
        owner = party(
            self.bench, int(self.bench.by_group(self.held * runaways).argmax()), self.held * runaways
        )
        symptom = self.symptom(
            "runaway queries",
            f"{self.victim.name} waits behind runaway queries in {owner.group}",
            f"Meanwhile {counted(int(runaways.sum()))} that ran for up to "
            f"{span(self.bench.baseline.duration[runaways].max())} held {self.holding(runaways)}. "
            f"Most came from {owner.main_user or 'one group'}.",
            owner.turns(self.bench, ("timeout",), -1),
            Party(self.victim.group, rest, self.victim.main_user),
        )
        return replace(symptom, cuts_short=self.scene.runaways)

    def _starvation(self) -> Symptom | None:
        scene, rank = self.scene, self.outcome.by_route(lambda route: route.rank)
        for kind, adjective, passing in (
            ("starved unimportant request", "more important", rank > self.route.rank),
            ("starved large request", "smaller", (rank == self.route.rank) & (self.grant < self.quota.size)),
        ):
            passing &= (self.grant > 0) & ~self.victim.rows
            # Those that started during a wait, less those that were already queued when it began.
            started, arrived = np.sort(scene.start[passing]), np.sort(scene.ready[passing])
            passed = started.searchsorted(scene.start[self.waited]) - arrived.searchsorted(
                scene.ready[self.waited], "right"
            )
            lost = self.lost[self.waited]
            if (
                lost[passed >= MIN_OVERTAKERS].sum() > MAJORITY * lost.sum()
                and passing.sum() > self.victim.rows.sum()
            ):
                return self.symptom(
                    kind,
                    f"{self.victim.name} is starved by a stream of {adjective} requests",
                    f"Up to {counted(int(passed.max()), 'later request')} started ahead of one that was "
                    "waiting. Waiting longer gives a request no priority.",
                    self.victim.turns(self.bench, HELP, 1),
                )
        return None

    def _neighbour(self) -> Symptom | None:
        parties = neighbour(self.bench, self.group, self.held, self.lost)
        if parties is None or self.lost[parties[1].rows].sum() < MIN_SECONDS:
            return None
        culprit, victim = parties
        users = f", mostly for {culprit.main_user}" if culprit.main_user and not culprit.is_user else ""
        return self.symptom(
            "noisy neighbour",
            f"{'The rest of ' if culprit.is_user else ''}{victim.name} waits for {culprit.name}",
            f"They were held by the {codes.OBSTACLES[self.limit]}. Meanwhile {culprit.name} held "
            f"{self.holding(culprit.rows)}{users}.",
            culprit.turns(self.bench, RESTRAIN, -1) + victim.turns(self.bench, HELP, 1),
            victim,
        )

    def _own_limit(self) -> Symptom:
        name, own = self.victim.name, f"Its own requests held {self.holding(self.victim.rows)} meanwhile."
        if self.limit == codes.GROUP_CAP:
            turns = [Turn(("cap",), 1, self.victim.group), Turn(("cap",), 1)]
            return self.symptom("group at its cap", f"{name} is held at its own cap", own, turns)
        if self.limit == codes.QUERY_LIMIT:
            title = f"{name} is held by the limit on running queries"
            return self.symptom("query limit", title, f"{own} No group setting lifts that limit.", [])
        return self.symptom("pool full", f"{name} fills the pool by itself", own, [])
