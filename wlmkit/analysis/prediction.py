"""What a change would do, as an estimate with a range, beside the fidelity of the replay that it rests on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

from ..engine import codes
from ..metrics import summary
from ..metrics.groups import By
from ..metrics.tables import moved_groups
from ..replaying.calibration import Contention, Outlook
from ..replaying.replayer import Change, Replayer
from ..replaying.run_frame import timings
from ..replaying.simulation import Outcome
from ..systems.schedule import first_system
from ..systems.system import System
from ..text.display import Block, Readable
from ..text.wording import counted
from .grants import lowered_grants
from .trust import Fidelity


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Readable):
    table: pd.DataFrame  # seconds: `now` is the baseline replay, and `low` to `high` is the range
    measure: str  # such as "latency_p95"
    fidelity: Fidelity
    notes: tuple[str, ...]
    optimistic: bool  # some requests' work is known only as a lower bound
    run: pd.DataFrame

    def blocks(self) -> list[Block]:
        figures: list[Block] = [
            f"{self.measure.replace('_', ' ')} in seconds, now and predicted:",
            self.table,
        ]
        return [*self.fidelity.beside(figures), *self.notes]


def scenarios(study: Replayer, what_if: System) -> list[tuple[Contention | None, Outlook]]:
    """The corners of the range, apart from the central estimate."""
    resized = any(stretch != 1 for stretch in study.stretches(what_if))
    outlooks: tuple[Outlook, ...] = ("fast", "slow") if resized else ("central",)
    corners = product(study.calibration.extremes or (None,), outlooks)
    return [corner for corner in corners if corner != (None, "central")]


def prediction_of(
    study: Replayer,
    fidelity: Fidelity,
    what_if: System,
    change: Change | None,
    by: By,
    metric: str,
    percentile: float | str,
) -> Prediction:
    if metric not in ("latency", "wait"):
        raise ValueError(f"metric is {metric!r}, but must be 'latency' or 'wait'")
    percentiles = () if percentile == "mean" else (float(percentile),)
    statistic = "mean" if not percentiles else "max" if percentiles[0] == 100 else f"p{percentiles[0]:g}"
    measure = f"{metric}_{statistic}"
    outcome = study.simulate(what_if)
    run = study.frame(outcome) if change is None else study.replay(what_if, change)
    if isinstance(by, str) and by == "group" and (moved := moved_groups([study.baseline, run])) is not None:
        by = moved
    now, after = summary(study.baseline, by, percentiles), summary(run, by, percentiles)

    def run_at(*corner: Any) -> pd.DataFrame:
        if change is None and isinstance(by, pd.Series):
            return timings(study.simulate(what_if, *corner))
        return study.replay(what_if, change, *corner)

    corners = (summary(run_at(*corner), by, percentiles) for corner in scenarios(study, what_if))
    spread = pd.concat([figures[measure] for figures in (after, *corners)], axis=1)
    table = pd.DataFrame(
        {
            "requests": after["requests"],
            "now": now[measure],
            "predicted": after[measure],
            "low": spread.min(axis=1),
            "high": spread.max(axis=1),
            "failed_now": now["failed"],
            "failed": after["failed"],
        }
    )
    counts = ["requests", "failed_now", "failed"]
    table[counts] = table[counts].fillna(0).astype(int)
    bounded = _bounded_completions(study, outcome)
    notes = tuple(_notes(study, outcome, bounded, int(table["failed"].sum() - table["failed_now"].sum())))
    return Prediction(table, measure, fidelity, notes, bounded > 0, run)


def _bounded_completions(study: Replayer, outcome: Outcome) -> int:
    bounded = study.alone(outcome.rules.system).bounded
    if bounded is None:
        return 0
    before = study.baseline_outcome.results.status
    return int((bounded & (outcome.results.status == codes.COMPLETED) & (before != codes.COMPLETED)).sum())


def _notes(study: Replayer, outcome: Outcome, bounded: int, more_failures: int) -> Iterator[str]:
    what_if, before = outcome.rules.system, study.baseline_outcome
    if more_failures > 0:
        yield f"{counted(more_failures, 'more request')} would fail. Latency counts only those that succeed."
    if bounded:
        yield (
            f"This is optimistic: {counted(bounded)} that did not run to the end in the recording would now, "
            "and no completed repeat shows how long that takes. "
            "Each is given only the time that it was seen to run."
        )
    if lowered := lowered_grants(before, outcome):
        yield (
            f"This lowers the memory grant of {counted(lowered.requests)}, at worst from "
            f"{lowered.before_gb:.3g} GB to {lowered.after_gb:.3g} GB. "
            "They may spill, and loads may fail, which a trace cannot show."
        )
    if type(first_system(what_if)) is not type(first_system(study.system)):
        yield (
            "The trace is moved to another system on the assumption of equal hardware and equal query speed."
        )
    if study.recording:
        yield study.calibration.concurrency_note
    if any(stretch != 1 for stretch in study.stretches(what_if)):
        yield study.calibration.size_note
