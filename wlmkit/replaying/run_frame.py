"""Turns a pass of the engine into a run: the trace's frame with the simulated columns."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..columns import Factor
from ..engine import codes
from ..engine.arrays import NO_TIME
from ..engine.compile import kernel
from .bundles import HANDOVER_SECONDS
from .simulation import Outcome

_OUTCOMES = pd.CategoricalDtype(codes.OUTCOMES)
_OBSTACLES = pd.CategoricalDtype(codes.OBSTACLES)


@kernel
def _fill_spans(
    submit: np.ndarray, start: np.ndarray, end: np.ndarray, ticks_per_second: int, spans: np.ndarray
) -> None:
    for request in range(len(submit)):
        began = end[request] if start[request] == NO_TIME else start[request]
        ended = end[request] != NO_TIME
        spans[0, request] = (began - submit[request]) / ticks_per_second if began != NO_TIME else np.nan
        spans[1, request] = (end[request] - began) / ticks_per_second if ended else 0.0
        spans[2, request] = (end[request] - submit[request]) / ticks_per_second if ended else np.nan


def spans(outcome: Outcome) -> np.ndarray:
    """Rows of wait, duration and latency in seconds, in order of submission."""
    results, table = outcome.results, np.empty((3, len(outcome.load)))
    _fill_spans(results.submit, results.start, results.end, outcome.load.clock.ticks_per_second, table)
    return table


def timings(outcome: Outcome) -> pd.DataFrame:
    """Only the columns that a summary's waits and latencies come from."""
    load, (wait, _, latency) = outcome.load, spans(outcome)
    columns = {"wait": load.unsort(wait), "latency": load.unsort(latency), "outcome": _outcomes(outcome)}
    return pd.DataFrame(columns, load.trace.frame.index, copy=False)


def _outcomes(outcome: Outcome) -> pd.Categorical:
    status = outcome.load.unsort(outcome.results.status)
    return pd.Categorical.from_codes(status, dtype=_OUTCOMES, validate=False)


def run_frame(outcome: Outcome, unexplained: np.ndarray | None, extra: dict[str, np.ndarray]) -> pd.DataFrame:
    """`unexplained` and `extra` are in order of submission."""
    load, results, frame = outcome.load, outcome.results, outcome.load.trace.frame
    wait, duration, latency = spans(outcome)
    numbers = {"duration": duration, "wait": wait, "latency": latency, **_grants(outcome), **extra}
    if unexplained is not None:
        numbers["unexplained"] = unexplained.copy()
    columns: dict[str, Any] = _labels(outcome)
    times = {"start": results.start, "end": results.end}
    if load.leader is not None:
        times["submit"] = results.submit
    columns |= {name: load.clock.times(load.unsort(ticks)) for name, ticks in times.items()}
    columns |= {name: load.unsort(values) for name, values in numbers.items()}
    columns["outcome"] = _outcomes(outcome)
    obstacle = load.unsort(_obstacles(outcome, wait, unexplained))
    columns["blocked_by"] = pd.Categorical.from_codes(obstacle, dtype=_OBSTACLES, validate=False)
    # What another vendor decided says nothing about this run.
    stale = [
        n for n in ("importance", "classifier", "grant", "unexplained") if n in frame and n not in columns
    ]
    kept = frame.drop(columns=stale) if stale else frame
    return kept.assign(**{name: pd.Series(v, frame.index, copy=False) for name, v in columns.items()})


def _labels(outcome: Outcome) -> dict[str, Any]:
    routes, chosen = outcome.tables.routes_in_order, outcome.load.unsort(outcome.results.route)
    labels = {
        name: [getattr(route, name) for route in routes] for name in ("group", "importance", "classifier")
    }
    if not any(labels["importance"]):
        labels = {"group": labels["group"]}
    return {name: Factor(chosen, values * 2).categorical() for name, values in labels.items()}


@kernel
def _fill_grants(
    units: np.ndarray, route: np.ndarray, start: np.ndarray, per_percent: np.ndarray, grant: np.ndarray
) -> None:
    for request in range(len(grant)):
        # Dividing keeps 3.25 exact where multiplying by 0.01 would not.
        percent = units[request] / per_percent[np.uint64(route[request])]
        grant[request] = np.nan if start[request] == NO_TIME else percent


def _grants(outcome: Outcome) -> dict[str, np.ndarray]:
    routes, results = outcome.tables.routes_in_order, outcome.results
    per_percent = np.full(2 * len(routes), np.nan)
    per_percent[: len(routes)] = [1 / r.quota.percent_per_unit if r.quota else np.nan for r in routes]
    if np.isnan(per_percent).all():
        return {}
    grant = np.empty(len(outcome.load))
    _fill_grants(outcome.sim.admission.grant, results.route, results.start, per_percent, grant)
    return {"grant": grant}


def _obstacles(outcome: Outcome, wait: np.ndarray, unexplained: np.ndarray | None) -> np.ndarray:
    """The limit that held each request when it arrived, unless it spent longer on something else."""
    load, obstacle = outcome.load, outcome.results.obstacle
    longest = None
    for code, seconds in ((codes.LOCK, load.amounts("lock_wait")), (codes.UNEXPLAINED, unexplained)):
        if seconds is not None:
            if longest is None:
                longest = np.fmax(wait if load.delay is None else wait - load.delay, HANDOVER_SECONDS)
            obstacle = np.where(seconds > longest, np.int8(code), obstacle)
            longest = np.fmax(longest, seconds)
    return obstacle


def cache_codes(outcome: Outcome) -> dict[str, np.ndarray]:
    """`result_cache_hit`, and any other column that a plan gives as it is."""
    load, rules = outcome.load, outcome.rules
    columns: dict[str, np.ndarray] = {}
    for system, (plan, cache) in enumerate(zip(rules.plans, rules.caches, strict=True)):
        given = {name: load.sort(values) for name, values in plan.columns.items()}
        if cache:
            hit = outcome.sim.cache.hit
            given["result_cache_hit"] = np.where(hit >= 0, hit, outcome.sim.cache.refusal)
        for name, values in given.items():
            if name in columns:
                values = np.where(
                    outcome.by_system(list(range(len(rules.plans)))) == system, values, columns[name]
                )
            columns[name] = np.array(values)
    return columns
