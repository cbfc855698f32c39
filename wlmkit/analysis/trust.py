"""How closely a replay reproduces a recording's waits, and the likely cause when it does not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..engine import codes
from ..errors import ConfigError, TraceError
from ..metrics import grouping
from ..replaying.bundles import HANDOVER_SECONDS
from ..replaying.recording import Recording
from ..replaying.replayer import Replayer
from ..replaying.run_frame import run_frame, spans
from ..replaying.simulation import simulate
from ..text.display import Block, Readable
from ..text.wording import counted, span

# The replay is trusted while each of these holds.
MAX_GROUP_ERROR = 0.15  # a group's mean wait is this close, as a part of its mean latency
MAX_TOTAL_ERROR = 0.25  # the total wait is this close, unless the gap is negligible beside total latency
NEGLIGIBLE = 0.02
MAX_MISMATCHES = 0.02  # this part of the requests succeed in only one of the two, or get another grant
MIN_GROUP_REQUESTS = 20
NEARBY_SIZES = 5
MAX_CAUTIONS = 4


@dataclass(frozen=True, repr=False, eq=False)
class Fidelity(Readable):
    verdict: str
    measurable: bool = False
    trusted: bool = True  # False only if the replay was measured and found wanting
    mean_error: float = np.nan  # seconds between a request's recorded and replayed wait
    unexplained: float = np.nan  # the part of all waiting that happened while there was room
    causes: tuple[str, ...] = ()
    table: pd.DataFrame = field(default_factory=pd.DataFrame)

    def beside(self, answer: list[Block]) -> list[Block]:
        """An answer with this verdict: after it, or first if the replay cannot be trusted."""
        trust: list[Block] = [self.verdict, *self.causes]
        return answer + trust if self.trusted else trust + answer

    def blocks(self) -> list[Block]:
        return [self.verdict, *self.causes, *([self.table] if self.measurable else [])]


class _Score:
    def __init__(self, recording: Recording) -> None:
        self.recording, load = recording, recording.load
        self.outcome = simulate(recording.as_recorded, recording.rules)
        self.scored = ~np.isnan(recording.wait) & (recording.fate != codes.UNFINISHED)
        if (logged := load.numbers("wait")) is not None:
            self.scored &= ~np.isnan(logged)
        self.recorded = np.where(self.scored, recording.wait, 0.0)
        self.replayed = np.where(self.scored, np.nan_to_num(spans(self.outcome)[0]), 0.0)
        self.error = np.abs(self.replayed - self.recorded)
        succeeded = recording.fate <= codes.CACHED
        self.other_outcome = succeeded != (self.outcome.results.status <= codes.CACHED)

    def other_grant(self) -> np.ndarray:
        """Where the recorded grant is outside what the system would give."""
        grant = self.recording.load.numbers("grant")
        if grant is None:
            return np.zeros(len(self.scored), bool)
        least, most = self.outcome.grants_by_route().T.take(self.outcome.results.route, 1, mode="wrap")
        return (grant > 0) & ((grant < least - 0.06) | (grant > most + 0.06))

    def badness(self) -> float:
        waited = max(self.recorded.sum(), 1e-9)
        return float(
            min(self.error.sum() / waited, 2.0) + self.other_grant().mean() + self.other_outcome.mean()
        )


def fidelity_of(study: Replayer) -> Fidelity:
    score = _Score(study.recording) if study.recording else None
    if score is None or not score.scored.any():
        verdict = "Fidelity is not measurable: the trace records no waits to check the replay against."
        return Fidelity(verdict, causes=_cautions(study))
    table = _by_group(score)
    total, latency = score.recorded.sum(), (score.recorded + study.load.work).sum()
    gap = (table["replayed_wait"] - table["recorded_wait"]).abs()
    weighty = (table["requests"] >= MIN_GROUP_REQUESTS) | (
        table["requests"] * table["latency"] > latency / 20
    )
    off = weighty & (gap > MAX_GROUP_ERROR * table["latency"])
    faults = []
    if off.any():
        worst = table.loc[(gap * table["requests"])[off].idxmax()]
        faults.append(
            f"{worst.name} waited {span(worst['recorded_wait'])} on average, "
            f"but {span(worst['replayed_wait'])} in the replay"
        )
    elif (gap * table["requests"]).sum() > max(MAX_TOTAL_ERROR * total, NEGLIGIBLE * latency):
        faults.append(f"requests waited {span(total)} in all, but {span(score.replayed.sum())} in the replay")
    for differs, what in ((score.other_outcome, "outcome"), (score.other_grant(), "grant")):
        if differs.mean() > MAX_MISMATCHES:
            faults.append(f"the {what} differs for {counted(int(differs.sum()))}")
    mean_error, requests = float(score.error[score.scored].mean()), int(score.scored.sum())
    unexplained = float(score.recording.unexplained[score.scored].sum() / total) if total else 0.0
    if faults:
        verdict = f"Do not rely on this replay yet. It does not reproduce the recording: {'; '.join(faults)}."
    else:
        verdict = f"The replay reproduces the recording: {_agreement(score, mean_error, total / requests)}."
    causes = tuple(_causes(study, score, unexplained)) if faults else _cautions(study)
    return Fidelity(verdict, True, not faults, mean_error, unexplained, causes, table.drop(columns="latency"))


def _agreement(score: _Score, mean_error: float, mean_wait: float) -> str:
    error = f"off by {span(mean_error)}" if mean_error >= 0.01 else "within 0.01 s"
    waits = f"waits are {error} on average, against a mean wait of {span(mean_wait)}"
    if max(mean_wait, mean_error) < 0.01:
        waits = "next to nothing waits in either"
    shed = np.isin(score.recording.fate, (codes.REJECTED, codes.QUEUE_TIMEOUT))
    if not shed.any():
        return waits
    return (
        f"{waits}, and {int((shed & ~score.other_outcome).sum()):,} of the {int(shed.sum()):,} requests "
        "that were turned away are turned away again"
    )


def _cautions(study: Replayer) -> tuple[str, ...]:
    """Where trace and configuration disagree. That can matter to a what-if, if not to the baseline."""
    anyway = study.system.check()
    shown = (notice for notice in study.system.check(study.load.trace) if notice not in anyway)
    doubts = [notice for notice in shown if notice.severity == "warning" and notice.fix is None]
    return tuple(f"Caution: {notice.message}" for notice in doubts[:MAX_CAUTIONS])


def _by_group(score: _Score) -> pd.DataFrame:
    load = score.recording.load
    group, names = grouping(run_frame(score.outcome, None, {}), "group")
    group = load.sort(group)
    requests = np.bincount(group, score.scored, len(names))
    sums = {
        "recorded_wait": score.recorded,
        "replayed_wait": score.replayed,
        "mean_error": score.error,
        "latency": score.recorded + load.work * score.scored,
    }
    means = {
        name: np.bincount(group, values, len(names)) / np.maximum(requests, 1)
        for name, values in sums.items()
    }
    other = np.bincount(group, score.other_outcome, len(names)).astype(int)
    return pd.DataFrame({"requests": requests.astype(int), **means, "other_outcome": other}, names)


def _causes(study: Replayer, score: _Score, unexplained: float) -> Iterator[str]:
    """Likely causes, the best supported first."""
    recording, load = score.recording, study.load
    if size := _better_size(study, score):
        yield f"Likely cause: the wrong size. The recording fits {size} far better."
        return
    for notice in study.system.check(load.trace):
        if notice.kind == "unknown group":
            yield f"Likely cause: missing DDL. {notice.message}"
            return
    overruns = int((recording.follow().results.obstacle[recording.start >= load.submit] != codes.FREE).sum())
    if overruns > MAX_MISMATCHES * len(load) or score.replayed.sum() > score.recorded.sum():
        yield (
            "Likely cause: the system was less strict than the one given. "
            f"{counted(overruns)} started when its limits had no room. "
            "Check that the size and the DDL are those of the recorded period."
        )
        return
    if score.other_grant().mean() > MAX_MISMATCHES or score.other_outcome.mean() > MAX_MISMATCHES:
        yield (
            "Likely cause: missing or outdated DDL. Check the groups' grants, queues, "
            "timeouts and memory limits."
        )
        return
    # What was already running when the export begins is missing from it, which shows only at its start.
    idle = np.cumsum(np.where(recording.unexplained > HANDOVER_SECONDS, recording.unexplained, 0.0))
    truncated = idle[len(idle) // 50] > 0 and idle[len(idle) // 4] > 0.9 * idle[-1]
    gaps = [note for note in study.trace.attrs.get("notes", ()) if "gap" in note.lower()]
    if truncated or gaps:
        yield "Likely cause: a truncated export. Requests waited for others that it does not hold."
        yield from gaps
    else:
        yield (
            "Likely cause: locks, or a limit that the DDL lacks. "
            f"{unexplained:.0%} of the waiting happened while there was room. "
            "An export of the lock waits would tell them apart."
        )


def _better_size(study: Replayer, score: _Score) -> str | None:
    best, least = None, score.badness() / 3
    for setting in study.system.settings():
        if setting.lever != "size":
            continue
        here = setting.choices.index(setting.value)
        for choice in setting.choices[max(here - NEARBY_SIZES, 0) : here + NEARBY_SIZES + 1]:
            try:
                badness = _Score(Recording(study.load, study.system.apply(setting.sql(choice)))).badness()
            except (ConfigError, TraceError):
                continue
            if badness < least:
                best, least = str(choice), badness
    return best
