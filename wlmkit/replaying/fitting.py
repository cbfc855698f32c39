"""Fits a calibration to the repeated statements of one or more recordings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..engine import codes
from ..errors import TraceError
from ..systems.schedule import Schedule, first_system
from .calibration import FREE, ONE_AT_FULL_SPEED, PRIOR, Calibration, Contention, Scaling
from .load import heaviest_stretch, load_of
from .recording import Recording
from .work import Work

SAMPLE_SIZE = 20_000
MIN_REPEATS = 30
# Unless the load on repeats of a statement varies by this much in log terms, it says nothing of contention.
MIN_LOAD_SPREAD = 0.15
MIN_SHARED_STATEMENTS = 5
# A law is ruled out when its squared error is this many variances above the best. Independent repeats would
# justify 6; neighbours in time are not independent.
RULED_OUT = 30.0
MIN_EXPONENT = 0.125
# Short requests supply most repeats. A long one may count as up to this many of them.
MAX_LONG_FACTOR = 8.0
GAUSS_NEWTON_STEPS, NUDGE = 10, 0.02


class _Repeats:
    """The completed runs of statements that ran more than once, in the busiest stretch of a recording."""

    def __init__(self, recording: Recording) -> None:
        load = recording.load
        if len(load) > SAMPLE_SIZE:
            busiest = load.rows(heaviest_stretch(np.log1p(load.work), SAMPLE_SIZE))
            recording = Recording(load_of(busiest), recording.system)
        self.work, load, baseline = Work(recording), recording.load, recording.baseline
        shares = baseline.by_route(lambda route: route.share is not None, bool) & (
            recording.fate != codes.CACHED
        )
        start, end = (
            np.sort(t[shares & (self.work.ran > 0)]) for t in (baseline.results.start, baseline.results.end)
        )
        running = np.arange(1, len(start) + 1) - end.searchsorted(start, "right")
        self.peak = float(np.percentile(running, 99)) if len(running) else 1.0
        self.usual = float(np.median(running)) if len(running) else 1.0

        # The same text can be other work for another user, and on another size of machine.
        sql = load.codes("sql")
        setting = baseline.by_system(list(range(len(baseline.rules.plans))))
        keys = pd.DataFrame({"sql": sql, "user": load.codes("user"), "setting": setting})
        usable = shares & (sql >= 0) & (baseline.results.status == codes.COMPLETED) & (self.work.ran > 0)
        self.rows = keys.index[usable][keys[usable].duplicated(keep=False)].to_numpy()
        self.statement = keys.iloc[self.rows].groupby(list(keys)).ngroup().to_numpy()
        self._runs = np.bincount(self.statement)
        self.count = len(self.rows) - len(self._runs)

    def residuals(self, contention: Contention) -> np.ndarray:
        logs = np.log(np.maximum(self.work.seconds_under(contention)[self.rows], 1e-9))
        return logs - (np.bincount(self.statement, logs) / self._runs)[self.statement]


def fit(recordings: Sequence[Recording]) -> Calibration:
    """The first recording's system is the one that predictions start from."""
    source = Work(recordings[0]).cpu_source
    if source == "unknown":
        calibration = _fit_contention([_Repeats(r) for r in recordings if "sql" in r.load.trace])
    else:
        calibration = (
            Calibration.from_logged_cpu() if source == "logged" else Calibration(extremes=(), source="given")
        )
    if len(recordings) == 1:
        return calibration
    return replace(calibration, scaling=_fit_scaling(recordings, calibration.contention))


class _Objective:
    """The squared error that a law leaves among repeats, for every law tried."""

    def __init__(self, samples: list[_Repeats]) -> None:
        self.samples, self.peak = samples, max(sample.peak for sample in samples)
        self.errors: dict[Contention, float] = {}

    def residuals(self, law: Contention) -> np.ndarray:
        found = np.concatenate([sample.residuals(law) for sample in self.samples])
        self.errors[law] = float(found @ found)
        return found

    def descend(self, start: Contention, parameters: int) -> Contention:
        """Gauss-Newton on the logs of the knee, the exponent and, as a third parameter, the long factor."""
        upper = np.log([self.peak, 1.0, MAX_LONG_FACTOR])[:parameters]
        lower = np.log([1.0, MIN_EXPONENT, 1.0])[:parameters]

        def law(point: np.ndarray) -> Contention:
            return Contention(*np.exp(point).tolist())

        point = np.log([start.knee, start.exponent, start.long_factor])[:parameters]
        least = self.residuals(law(point))
        for _ in range(GAUSS_NEWTON_STEPS):
            nudged = (self.residuals(law(point - nudge)) for nudge in NUDGE * np.eye(parameters))
            slopes = np.column_stack([(least - found) / NUDGE for found in nudged])
            downhill = -slopes.T @ least
            slopes[:, np.where(downhill > 0, point >= upper, point <= lower)] = 0.0  # held at its bound
            step = np.linalg.lstsq(slopes, -least, rcond=1e-6)[0]
            for halvings in range(4):
                moved = np.clip(point + step / max(np.abs(step).max(), 1.0) / 2**halvings, lower, upper)
                found = self.residuals(law(moved))
                if found @ found < least @ least * (1 - 1e-3):
                    point, least = moved, found
                    break
            else:
                break
        return law(point)


def _fit_contention(samples: list[_Repeats]) -> Calibration:
    samples = [sample for sample in samples if sample.count]
    repeats = sum(sample.count for sample in samples)
    if repeats < MIN_REPEATS:
        return Calibration()
    objective = _Objective(samples)
    errors, peak, margin = objective.errors, objective.peak, 1 + RULED_OUT / repeats
    if np.std(objective.residuals(FREE) - objective.residuals(ONE_AT_FULL_SPEED)) < MIN_LOAD_SPREAD:
        return Calibration()
    grid = [
        Contention(min(2.0**power, peak), g)
        for power in range(int(peak).bit_length() + 1)
        for g in (0.5, 1.0)
    ]
    for law in grid:
        objective.residuals(law)
    best = objective.descend(min(grid, key=errors.__getitem__), 2)
    if errors[FREE] <= errors[best] * margin:
        # No slowing was seen, which says nothing about more concurrency than was seen.
        best, extremes = Contention(peak, PRIOR.exponent), [FREE, Contention(peak, 1.0)]
    else:
        plausible = [law for law, error in errors.items() if error <= errors[best] * margin]
        weighted = objective.descend(replace(best, long_factor=2.0), 3)
        if errors[weighted] * margin < errors[best]:
            best = weighted
        extremes = _extremes(best, plausible, min(sample.usual for sample in samples), peak)
    best = Contention(round(best.knee, 2), round(best.exponent, 2), round(best.long_factor, 2))
    spreads = (float(np.sqrt(np.square(objective.residuals(law)).sum() / repeats)) for law in (FREE, best))
    return Calibration(best, tuple(extremes), Scaling(), "fitted", repeats, *spreads)


def _extremes(best: Contention, plausible: list[Contention], usual: float, peak: float) -> list[Contention]:
    """One law stands for every request, though those with few repeats may be lighter or heavier. So the range
    goes a step beyond what the repeats allow."""
    ranked = sorted(plausible, key=lambda law: (law.slowdown(2 * peak) / law.slowdown(usual), -law.knee))
    gentle, harsh = ranked[0], ranked[-1]
    return [
        Contention(max(gentle.knee, best.knee * 2**0.5), min(gentle.exponent, best.exponent * 0.875)),
        Contention(
            max(min(harsh.knee, best.knee / 2), 1.0), min(max(harsh.exponent, best.exponent + 0.25), 1.0)
        ),
        replace(best, long_factor=max(2 * best.long_factor, MAX_LONG_FACTOR / 2)),
    ]


def _fit_scaling(recordings: Sequence[Recording], contention: Contention) -> Scaling:
    """Compares the total time alone of the statements that each recording shares with the first."""
    kind = type(first_system(recordings[0].system))
    by_size: dict[float, list[float]] = {}
    reference = _time_by_statement(recordings[0], contention)
    for number, recording in enumerate(recordings, 1):
        if isinstance(recording.system, Schedule) or type(recording.system) is not kind:
            raise TraceError(
                f"recording {number}: to compare sizes, each must have run on one {kind.__name__}"
            )
        shared = reference.join(_time_by_statement(recording, contention).add_suffix("_other"), how="inner")
        if len(shared) < MIN_SHARED_STATEMENTS:
            raise TraceError(
                f"recording {number} shares {len(shared)} completed statements (by user and sql) with the "
                f"first; comparing sizes takes at least {MIN_SHARED_STATEMENTS}"
            )
        weight = np.minimum(shared["count"], shared["count_other"])
        ratio = (weight @ shared["mean_other"]) / (weight @ shared["mean"])
        by_size.setdefault(recording.system.scale, []).append(ratio)
    return Scaling(tuple((size, float(np.mean(ratios))) for size, ratios in sorted(by_size.items())))


def _time_by_statement(recording: Recording, contention: Contention) -> pd.DataFrame:
    frame, load = recording.load.trace.frame, recording.load
    if "sql" not in frame:
        raise TraceError("comparing sizes takes a sql column, to match statements between the recordings")
    seconds = load.unsort(Work(recording).solve(contention)[1])
    kept = load.unsort(recording.fate == codes.COMPLETED) & frame["sql"].notna().to_numpy() & (seconds > 0)
    user = frame["user"].astype(str).fillna("").to_numpy() if "user" in frame else np.full(len(frame), "")
    keys = [user[kept], frame["sql"].astype(str).to_numpy()[kept]]
    return pd.Series(seconds[kept]).groupby(keys).agg(["mean", "count"])
