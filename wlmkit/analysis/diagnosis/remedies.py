"""Finds a fix for a symptom by replaying the plausible ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ...replaying.load import heaviest_stretch
from ...systems.system import Lever, System
from ...text.wording import counted, span
from ..trials import SEARCH_REQUESTS, Bench, Trial, isolated, turned
from .findings import Finding

# A failure counts as the time that it took, and this much more for noticing and trying again.
FAILURE_SECONDS = 60.0
MIN_RELIEF = 0.2  # a fix wins back at least this part of the time lost
HARM_WEIGHT = 0.25  # doubling another group's latency is worth this part of the time lost
LONG_TRACE = 3 * SEARCH_REQUESTS

T = TypeVar("T")


@dataclass(frozen=True)
class Turn:
    """Levers to move for a group, or for one user, who first gets a group of their own."""

    levers: tuple[Lever, ...]
    direction: int
    group: str | None = None
    user: str | None = None


@dataclass(frozen=True, eq=False)
class Symptom:
    finding: Finding  # as yet without a fix
    sufferers: np.ndarray  # a mask of requests
    losses: np.ndarray  # the seconds that each of them lost
    turns: list[Turn] = field(default_factory=list)
    cuts_short: np.ndarray | None = None  # requests that the fix is meant to stop


def relief(bench: Bench, sufferers: np.ndarray, trial: Trial) -> float:
    """The seconds that a trial gives back to these requests."""
    before = bench.baseline
    both = sufferers & ~before.failed & ~trial.failed
    rescued = sufferers & before.failed & ~trial.failed
    saved = (before.latency[both] - trial.latency[both]).sum() + np.nansum(before.latency[rescued])
    return float(
        saved + FAILURE_SECONDS * (int(before.failed[sufferers].sum()) - int(trial.failed[sufferers].sum()))
    )


def _candidates(bench: Bench, turns: Iterable[Turn]) -> Iterator[System]:
    for turn in turns:
        system, group = bench.study.system, turn.group
        if turn.user is not None:
            if (own := isolated(bench.study, system, turn.user)) is None:
                continue
            system, group = own.system, own.group
            yield system
        for setting in system.settings():
            if setting.lever in turn.levers and str(setting.group).casefold() == str(group).casefold():
                yield from turned(system, setting, turn.direction, 2 if setting.lever == "size" else 6)


def best_fix(
    bench: Bench, symptom: Symptom, turns: Iterable[Turn], at_least: float = MIN_RELIEF
) -> Trial | None:
    """A long trace ranks the fixes on its worst stretch, and then tries them in that order on all of it."""
    candidates = _candidates(bench, turns)
    if len(bench.load) <= LONG_TRACE:
        return _best(_scored(bench, symptom, candidates, at_least))
    if not (systems := list(candidates)):
        return None
    scores = [
        (score, trial.system) for score, trial in _scored(*_worst_part(bench, symptom), systems, at_least / 2)
    ]
    while (system := _best(scores)) is not None:
        if trial := _best(_scored(bench, symptom, [system], at_least)):
            return trial
        scores = [(score, other) for score, other in scores if other is not system]
    return None


def _worst_part(bench: Bench, symptom: Symptom) -> tuple[Bench, Symptom]:
    lost = np.zeros(len(bench.load))
    lost[symptom.sufferers] = symptom.losses
    stretch = heaviest_stretch(lost, SEARCH_REQUESTS)
    sufferers, cuts = symptom.sufferers[stretch], symptom.cuts_short
    finding = replace(symptom.finding, seconds_lost=lost[stretch].sum())
    part = Symptom(finding, sufferers, lost[stretch][sufferers], [], None if cuts is None else cuts[stretch])
    return bench.within(stretch), part


def _scored(
    bench: Bench, symptom: Symptom, systems: Iterable[System], at_least: float
) -> Iterator[tuple[float, Trial]]:
    """Those that are safe and win back enough."""
    for system in systems:
        trial = bench.attempt(system)
        if trial is None or bench.lowers_grants(trial):
            continue
        if symptom.cuts_short is None:
            if bench.sheds_work(trial):
                continue
        elif (trial.failed & ~bench.baseline.failed & ~symptom.cuts_short).any():
            continue
        won = relief(bench, symptom.sufferers, trial) / symptom.finding.seconds_lost
        if won >= at_least:
            yield min(won, 1.0) - HARM_WEIGHT * np.log2(1 + max(bench.slowing(trial).max(), 0.0)), trial


def _best(scored: Iterable[tuple[float, T]]) -> T | None:
    """Nearer choices come first, and a later one must be clearly better."""
    best, best_score = None, -np.inf
    for score, each in scored:
        if score > best_score + 0.02:
            best, best_score = each, score
    return best


def describe(bench: Bench, sufferers: np.ndarray, trial: Trial) -> str:
    before = bench.baseline
    effects = []
    if (sufferers & ~before.failed).any() and (sufferers & ~trial.failed).any():
        old, new = (np.percentile(run.latency[sufferers & ~run.failed], 95) for run in (before, trial))
        effects.append(f"their p95 latency goes from {span(old)} to {span(new)}")
    failures = [int(run.failed[sufferers].sum()) for run in (before, trial)]
    if failures[0] != failures[1]:
        effects.append(f"their failures go from {failures[0]:,} to {failures[1]:,}")
    if stopped := int((trial.failed & ~before.failed & ~sufferers).sum()):
        effects.append(f"{counted(stopped, 'other request')} would be stopped")
    if bench.lowers_grants(trial):
        effects.append("some requests get less memory, and may spill")
    old_cost, new_cost = before.system.hourly_cost, trial.system.hourly_cost
    if old_cost is not None and new_cost != old_cost:
        effects.append(f"the hourly cost goes from {old_cost:.2f} to {new_cost:.2f}")
    return (
        f"Replayed with this fix, {'; '.join(effects) or 'nothing changes for them'}. {bench.who_pays(trial)}"
    )
