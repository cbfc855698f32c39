"""Symptoms of sharing: why each group ran slower than it would alone."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...text.wording import span
from .findings import Finding
from .overlap import MAJORITY, Loss, Scene, neighbour, party
from .queueing import HELP, RESTRAIN, matters
from .remedies import Symptom, Turn, best_fix

# Some slowing is the price of using a machine well. It matters from these parts of a group's latency:
# the first where a limit or another group is the cause, and the second where the group slows itself.
MIN_PART, MIN_OWN_PART = 0.3, 0.5


def slowing_symptoms(scene: Scene) -> Iterator[Symptom]:
    bench, study = scene.bench, scene.bench.study
    if study.calibration.source == "prior":
        return  # an assumption is no evidence
    alone, duration = study.alone(study.system).load, bench.baseline.duration
    if alone.cpu is None and alone.read_rate is None and alone.remote_read_rate is None:
        return
    work = alone.work * bench.baseline.outcome.by_system(study.stretches(study.system))
    lost = np.where(bench.baseline.failed, 0.0, np.maximum(duration - work, 0.0))
    speed = np.divide(np.minimum(work, duration), duration, out=np.zeros(len(work)), where=duration > 0)
    used = speed * (0.0 if alone.cpu is None else alone.cpu)
    for group in matters(scene, lost, MIN_PART):
        if symptom := _explain(scene, group, np.where(bench.group == group, lost, 0.0), used):
            yield symptom


def _explain(scene: Scene, group: int, lost: np.ndarray, used: np.ndarray) -> Symptom | None:
    bench, slowed, duration = scene.bench, lost > 0, scene.bench.baseline.duration
    victim = party(bench, group, lost)
    loss = Loss(scene.start[slowed], scene.end[slowed], lost[slowed] / duration[slowed])
    held = used * loss.part_between(scene.start, scene.end)

    def symptom(
        kind: str, title: str, why: str, turns: list[Turn], rows: np.ndarray = victim.rows
    ) -> Symptom:
        ran, alone = duration[rows].mean(), (duration - lost)[rows].mean()
        evidence = f"Its requests ran for {span(ran)} on average, and would take {span(alone)} alone. {why}"
        finding = Finding(kind, title, evidence, float(lost[rows].sum()), victim.group)
        return Symptom(finding, rows, turns)

    why = "Lifting its own limit would win most of that back."
    own_limits = [Turn(("cpu_cap", "read_cap", "memory"), 1, victim.group)]
    capped = symptom("group at its cap", f"{victim.name} is slowed by its own limit", why, own_limits)
    if best_fix(bench, capped, own_limits, MAJORITY):
        return capped
    if crowded := _crowded(scene, group, lost):
        other, count = crowded
        return symptom(
            "crowded group",
            f"Each request of {victim.name} gets less than one of the lower group {bench.groups[other]}",
            f"A group's weight counts once, and about {count:.0f} of its requests were splitting it.",
            [*victim.turns(bench, ("weight",), 1), Turn(("weight",), -1, bench.groups[other])],
        )
    if held.any() and (parties := neighbour(bench, group, held, lost)) and lost[parties[1].rows].any():
        culprit, rest = parties
        return symptom(
            "noisy neighbour",
            f"{'The rest of ' if culprit.is_user else ''}{victim.name} is slowed by {culprit.name}",
            f"Meanwhile {culprit.name} took {held[culprit.rows].sum() / held.sum():.0%} of the CPU in use.",
            culprit.turns(bench, RESTRAIN, -1) + rest.turns(bench, HELP, 1),
            rest.rows,
        )
    if lost.sum() < MIN_OWN_PART * scene.latency[victim.rows].sum():
        return None
    why = "Most of what ran meanwhile was its own."
    return symptom("machine busy", f"The requests of {victim.name} slow each other down", why, [])


def _crowded(scene: Scene, group: int, lost: np.ndarray) -> tuple[int, float] | None:
    """A lower group whose requests each got more, for most of the time lost, and the size of the crowd."""
    bench = scene.bench
    if not any(s.lever == "weight" and s.group == bench.groups[group] for s in bench.study.system.settings()):
        return None
    weight = bench.baseline.outcome.by_route(lambda route: route.share.weight if route.share else 0.0)
    slowed, own = lost > 0, (bench.group == group) & (weight > 0)
    times = (scene.start[slowed] + scene.end[slowed]) / 2
    crowd = np.maximum(scene.running(own, times), 1)
    for other in range(len(bench.groups)):
        rows = (bench.group == other) & (weight > 0)
        if own.any() and rows.any() and weight[rows].max() < weight[own].max():
            count = scene.running(rows, times)
            inverted = (count > 0) & (weight[rows].max() * crowd > weight[own].max() * count)
            if lost[slowed][inverted].sum() > MAJORITY * lost.sum():
                return other, float(np.average(crowd, weights=lost[slowed]))
    return None
