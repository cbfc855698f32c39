"""Finds a fix for a symptom by replaying the plausible ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ...systems.system import Lever, System
from ...text.wording import counted, span
from ..trials import Bench, Trial, isolated, turned
from .findings import Finding

# A failure counts as the time that it took, and this much more for noticing and trying again.
FAILURE_SECONDS = 60.0
MIN_RELIEF = 0.2  # a fix wins back at least this part of the time lost
HARM_WEIGHT = 0.25  # doubling another group's latency is worth this part of the time lost
CLEARLY_BETTER = 0.02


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
    """Nearer choices come first, and a later one must be clearly better.

    Each is tried on the whole trace: its worst stretch alone would favour too strong a remedy.
    """
    best, to_beat = None, -np.inf
    for score, trial in _scored(bench, symptom, _candidates(bench, turns), at_least):
        if score > to_beat:
            best, to_beat = trial, score + CLEARLY_BETTER
        if to_beat >= 1:
            break
    return best


def _scored(
    bench: Bench, symptom: Symptom, systems: Iterable[System], at_least: float
) -> Iterator[tuple[float, Trial]]:
    """Those that are safe and win back enough, with a score of at most 1."""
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
