"""From goals to SQL."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from ...errors import ConfigError, TraceError
from ...replaying.calibration import Calibration
from ...replaying.load import heaviest_stretch
from ...systems.system import Lever, System
from ...text.progress import progress_bar
from ..study import Study
from ..trials import Bench
from .advice import Advice, Assessor
from .goals import Goal, Yardstick
from .moves import Options
from .search import OutOfBudget, Search

__all__ = ["Advice", "Goal", "advise"]

LEVERS = (*get_args(Lever), "routing")
# A longer trace is searched on its worst stretch of this many requests.
SEARCH_REQUESTS = 30_000


def advise(
    trace: pd.DataFrame,
    system: System,
    goals: Goal | Iterable[Goal],
    *,
    allow_smaller_grants: bool = False,
    max_slowdown: float = 2.0,
    levers: Collection[str] | None = None,
    calibration: Calibration | None = None,
    budget: int = 2000,
    seed: int = 0,
    progress: bool | Callable[[int, int], None] = True,
) -> Advice:
    """The cheapest configuration found that meets the goals, or the nearest if none does.

    A smaller size may slow requests without a goal by `max_slowdown` at most. `levers` limits what may
    change, and `budget` the configurations tried. An interrupt ends the search early.
    """
    goals = [goals] if isinstance(goals, Goal) else list(goals)
    if not goals:
        raise ConfigError("advise needs at least one goal, such as Goal(user='dashboards', seconds=5)")
    if unknown := set(levers or ()) - set(LEVERS):
        raise ConfigError(f"{unknown.pop()!r} is not a lever; choose from {', '.join(LEVERS)}")
    bench = Bench(Study(trace, system, calibration))
    yardsticks = [Yardstick(bench, goal) for goal in goals]
    assessor = Assessor(bench, yardsticks)
    searches: list[Search] = []
    with progress_bar("searching", budget, large=progress is True) as bar:

        def on_trial() -> None:
            bar.update()
            if callable(progress):
                progress(min(sum(search.trials for search in searches), budget), budget)

        options = Options(levers, allow_smaller_grants, max_slowdown, budget, seed, on_trial)
        searches.append(Search(_worst_stretch(bench, yardsticks), goals, "search", options))
        stopped = _run(searches[0])
        checked = assessor.goals(_found(searches[0], system))
        passed = checked["met"].all() and not (checked["held_out"] > checked["target"] + 1e-6).any()
        claimed = searches[0].best is not None and not searches[0].best.shortfall
        if claimed and not passed and not stopped:
            # A long trace gets fewer trials, so that the time stays in proportion.
            trials = max(budget * min(len(trace), SEARCH_REQUESTS) // len(trace), min(budget, 200))
            searches.append(Search(bench, goals, "all", replace(options, budget=trials)))
            stopped = _run(searches[1])
    search = searches[-1]
    best = _found(search, system)
    table, prediction = assessor.goals(best), bench.study.predict(best)
    return Advice(
        system=best,
        sql=best.to_sql(since=system),
        rollback=system.rollback(best, bench.load.trace),
        meets_goals=bool(table["met"].all()),
        verdict=assessor.verdict(best),
        goals=table.assign(held_out=np.nan) if search.part == "all" else table,
        prediction=prediction,
        frontier=assessor.frontier(search.frontier()),
        notes=(*_notes(search, stopped), *prediction.notes),
    )


def _notes(search: Search, stopped: str | None) -> Iterator[str]:
    if search.part == "all":
        yield (
            "The first answer missed a goal on the held-out requests, so this one was fitted to the whole "
            "trace. Check it on another export."
        )
    if stopped:
        yield f"The search {stopped}; this is the best so far."
    if search.bench.first_refusal:
        yield f"Some changes could not be tried: {search.bench.first_refusal}"
    if search.sizes_that_lower_grants:
        yield "A smaller size was ruled out because it lowers memory grants; see allow_smaller_grants."
    if search.sizes_that_slow_others:
        yield (
            "A cheaper configuration meets the goals, but makes other requests more than "
            f"{search.options.max_slowdown:g} times as slow; see max_slowdown."
        )


def _run(search: Search) -> str | None:
    """Why it stopped early, if it did."""
    try:
        search.run()
    except KeyboardInterrupt:
        return "was interrupted"
    except OutOfBudget:
        return f"used up its budget of {search.options.budget:,} trials"
    return None


def _found(search: Search, system: System) -> System:
    return search.best.system if search.best else system


def _worst_stretch(bench: Bench, yardsticks: list[Yardstick]) -> Bench:
    count = len(bench.load)
    if count <= SEARCH_REQUESTS:
        return bench
    trouble = np.zeros(count)
    for stick in yardsticks:
        latency = np.nan_to_num(bench.baseline.latency[stick.rows])
        trouble[stick.rows] += latency / max(latency.sum(), 1e-9)
    stretch = bench.within(heaviest_stretch(trouble, SEARCH_REQUESTS))
    with suppress(TraceError):  # a goal has no request there
        if all(len(Yardstick(stretch, stick.goal).rows) for stick in yardsticks):
            return stretch
    return bench
