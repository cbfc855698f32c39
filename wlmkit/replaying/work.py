"""Takes a day's contention out of a recording, to leave the time that each request would need alone.

Contention is measured on the baseline replay, so that unchanged rules give that replay back exactly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..engine import codes
from ..engine.arrays import NO_TIME
from ..systems.schedule import first_system, systems_of
from ..systems.system import System
from .calibration import Contention
from .load import Load
from .meter import Meter
from .recording import Recording
from .run_frame import spans

MAX_PASSES = 25
SETTLED = 1e-3
LONG = 10.0  # times the median duration


class Demands(NamedTuple):
    """What each request uses while it runs at full speed."""

    cpu: np.ndarray | None
    read_rate: np.ndarray | None
    remote_read_rate: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Alone:
    """A load that holds no contention."""

    load: Load
    exponent: float = 1.0
    bounded: np.ndarray | None = None  # requests whose work is only a lower bound


def _rate(total: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return total / np.where(seconds > 0, seconds, np.inf)


def _logged_cpu(load: Load, system: System) -> np.ndarray | None:
    def compute() -> np.ndarray | None:
        logged = system.cpu_work(load.trace)
        return load.sort(logged) if logged is not None and (logged > 0).any() else None

    return load.trace.memo("logged cpu", compute)


def demands_of(load: Load, seconds: np.ndarray, system: System) -> Demands:
    """From the trace's totals, given that each request takes `seconds` alone."""
    cpu = load.numbers("cpu")
    if cpu is not None and np.fmax.reduce(cpu, initial=0.0) > 1:
        load.trace.refuse("cpu", load.unsort(cpu > 1), "must be a share of the machine, from 0 to 1")
    if cpu is None and (logged := _logged_cpu(load, system)) is not None:
        cpu = np.minimum(_rate(logged, seconds), 1.0)
    if cpu is None and system.default_cpu:
        cpu = np.full(len(load), system.default_cpu)
    elif cpu is not None and np.isnan(cpu.sum()):
        cpu = np.nan_to_num(cpu, nan=system.default_cpu)
    totals = (load.amounts(name) for name in ("read_bytes", "remote_read_bytes"))
    return Demands(cpu, *(None if total is None else _rate(total, seconds) for total in totals))


class Work:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.load = recording, recording.load
        self.system = first_system(recording.system)
        self.ran = spans(recording.baseline)[1].copy()  # and not the two other rows
        self._cut = self.ran < recording.baseline.load.work - recording.tick * 0.75
        # One that the baseline cut shorter than the recording did keeps its recorded duration.
        self._credited = np.where(self._cut, np.maximum(self.ran, self.load.work), self.ran)

    @property
    def cpu_source(self) -> Literal["given", "logged", "unknown"]:
        cpu = self.load.numbers("cpu")
        if cpu is not None and not np.isnan(cpu).all():
            return "given"
        if cpu is None and _logged_cpu(self.load, self.system) is not None:
            return "logged"
        return "given" if self.system.default_cpu else "unknown"

    def _measure(self, demands: Demands, exponent: float) -> np.ndarray:
        """What each request got through in the baseline, as seconds at full speed."""
        progress = self._meter.progress(replace(self.load, **demands._asdict()), exponent)
        if progress is None:
            return self._credited
        progress *= self._seconds_per_tick
        return np.where(progress >= 0, progress, self._credited)

    @cached_property
    def _meter(self) -> Meter:
        return Meter(self.recording.baseline)

    @cached_property
    def _seconds_per_tick(self) -> np.ndarray:
        return self.recording.tick * _rate(self._credited, self.ran)

    def _cpu_under(self, contention: Contention) -> np.ndarray:
        cpu = np.full(len(self.load), 1 / contention.knee)
        if contention.long_factor != 1:
            cpu[self.ran > LONG * np.median(self.ran)] = min(contention.long_factor / contention.knee, 1.0)
        return cpu

    def seconds_under(self, contention: Contention) -> np.ndarray:
        return self._measure(Demands(self._cpu_under(contention), None, None), contention.exponent)

    def solve(self, contention: Contention) -> tuple[Demands, np.ndarray, float]:
        """Demands, seconds alone, and the exponent that goes with them."""
        source = self.cpu_source
        demands = demands_of(self.load, self._credited, self.system)
        if source == "unknown":
            demands = demands._replace(cpu=self._cpu_under(contention))
        elif source == "logged":
            least, most = self._cpu_bounds
            # Where a lone query takes everything by default, that stands unless the log rules it out.
            middle = np.where((most > 0.99) & (self.system.default_cpu == 1), most, np.sqrt(least * most))
            guesses = {"least": least, "most": most, "middle": middle}
            demands = demands._replace(cpu=guesses[contention.appetite])
        exponent = contention.exponent if source == "unknown" else 1.0
        return *self._refine(demands, exponent), exponent

    def _refine(self, demands: Demands, exponent: float) -> tuple[Demands, np.ndarray]:
        """A logged total gives a rate only once the time alone is known, and that depends on the rates.

        Taking them in turn corrects a guess wherever a request ran uncontended, and keeps it elsewhere.
        """
        logged = self.cpu_source == "logged"
        shares = (share for parts in self.recording.rules.parts for share in parts.shares.values())
        throttled = any(min(share.read_limit, share.remote_read_limit) < np.inf for share in shares)
        seconds = self._measure(demands, exponent)
        for _ in range(MAX_PASSES if logged or throttled else 0):
            refined = demands_of(self.load, seconds, self.system)
            demands = refined if logged else refined._replace(cpu=demands.cpu)
            before, seconds = seconds, self._measure(demands, exponent)
            if np.abs(seconds - before).sum() <= SETTLED * before.sum():
                break
        if not throttled:  # then the read rates played no part above, and can be exact
            demands = demands_of(self.load, seconds, self.system)._replace(cpu=demands.cpu)
        return demands, seconds

    @cached_property
    def _cpu_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """A statement uses at least the most that any run of it was logged as using, and at most what is left
        after refining from the whole machine downwards."""
        logged = demands_of(self.load, self._credited, self.system)
        assert logged.cpu is not None
        ceiling = self._refine(logged._replace(cpu=np.ceil(logged.cpu)), 1.0)[0].cpu
        statement = self.load.codes("sql")
        repeatable = (statement >= 0) & (logged.cpu > 0)
        runs = pd.DataFrame({"least": logged.cpu, "most": ceiling}).groupby(
            np.where(repeatable, statement, -1)
        )
        least = np.where(repeatable, runs["least"].transform("max"), logged.cpu)
        return least, np.maximum(least, np.where(repeatable, runs["most"].transform("min"), ceiling))

    def alone(self, contention: Contention, stretches: list[float], new_cache: bool) -> Alone:
        """The load on the first system's hardware. With `new_cache`, recorded hits have to run again."""
        demands, seconds, exponent = self.solve(contention)
        baseline, fate = self.recording.baseline, self.recording.fate
        if set(stretches) != {1.0}:
            seconds = seconds / baseline.by_system(stretches)
        if baseline.sim.memory.spilled.any():
            slowdown = baseline.by_route(lambda route: route.spill_slowdown or 1.0)
            seconds = np.where(baseline.sim.memory.spilled, seconds / slowdown, seconds)
        if new_cache and "result_cache_hit" in self.load.trace:
            filled = self.load.trace.frame["result_cache_hit"].to_numpy(np.float64, na_value=np.nan) == 0
            caches = [system.cache_rules(self.load.trace) for system in systems_of(self.recording.system)]
            fill = max(cache.fill_slowdown if cache else 1.0 for cache in caches)
            seconds = np.where(self.load.sort(filled), seconds / fill, seconds)
        load = replace(baseline.load, work=seconds, **demands._asdict())

        # A request that a rule of the system cut short may get further under other rules.
        freed = (self._cut | (baseline.results.start == NO_TIME)) & (fate > codes.CACHED)
        freed &= fate != codes.UNFINISHED
        freed &= (fate != codes.FAILED) | np.isin(baseline.results.status, (codes.TIMED_OUT, codes.KILLED))
        if new_cache:
            freed |= fate == codes.CACHED
        return self._with_borrowed_work(load, freed, exponent) if freed.any() else Alone(load, exponent)

    def _with_borrowed_work(self, load: Load, freed: np.ndarray, exponent: float) -> Alone:
        assert load.fate is not None
        borrowed = self.recording.borrowed(load.work)
        lent = freed & (borrowed > load.work)
        # A little past its bound, so that the same rule would cut it again.
        bound = np.where(freed & (load.work > 0), load.work * (1 + 1e-9) + 2 * self.recording.tick, load.work)
        rates: dict[str, Any] = {
            name: np.where(lent & (values == 0), self.recording.borrowed(values), values)
            for name in Demands._fields
            if (values := getattr(load, name)) is not None  # one that never ran logged no use of anything
        }
        fate = np.where(freed, np.int8(codes.COMPLETED), load.fate)
        return Alone(
            replace(load, work=np.where(lent, borrowed, bound), fate=fate, **rates), exponent, freed & ~lent
        )
