"""Symptoms outside the queue and the CPU: failures, waits that no limit explains, and repeated work."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...engine import codes
from ...systems.system import Lever
from ...text.wording import counted, span
from ..trials import turned
from .findings import Finding
from .overlap import Scene
from .queueing import MIN_SECONDS, matters
from .remedies import FAILURE_SECONDS, Symptom, Turn

MIN_FAILING_PART = 0.01
MIN_CACHEABLE_PART = 0.25
MIN_IDLE_WAIT = 1.0  # shorter ones are every system's overhead

_FAILURES: dict[int, tuple[str, str, tuple[Lever, ...]]] = {
    codes.REJECTED: ("rejections", "are turned away", ("queue_size", "cap")),
    codes.QUEUE_TIMEOUT: ("queue timeouts", "time out in the queue", ("queue_timeout", "cap")),
    codes.TIMED_OUT: ("timeouts", "time out while running", ("timeout",)),
    codes.KILLED: ("killed requests", "are killed by a memory limit or a policy", ("memory",)),
}


def failure_symptoms(scene: Scene) -> Iterator[Symptom]:
    bench, outcome = scene.bench, scene.bench.baseline.outcome
    requests = np.bincount(bench.group)
    for status, (kind, happens, levers) in _FAILURES.items():
        failed = outcome.results.status == status
        counts = bench.by_group(failed)
        for group in np.flatnonzero(counts >= np.maximum(MIN_FAILING_PART * requests, 2))[:8]:
            name, rows = bench.groups[group], bench.group == group
            evidence = f"That was the end of {counted(int(counts[group]))} of {requests[group]:,}."
            first = int((failed & rows).argmax())
            quota = outcome.tables.routes_in_order[outcome.results.route[first]].quota
            if outcome.results.obstacle[first] == codes.PAUSED:
                evidence += " They arrived while the system was paused or scaling."
            elif status == codes.REJECTED and quota:
                size = quota.gate.queue_limit
                evidence += f" The queue size is {size:,}" + (
                    ", and it was full." if size else ", so whatever cannot start at once is rejected."
                )
            lost = np.where(failed[rows], scene.latency[rows] + FAILURE_SECONDS, 0.0)
            finding = Finding(kind, f"Requests of {name} {happens}", evidence, float(lost.sum()), name)
            yield Symptom(finding, rows, [Turn(levers, 1, name)])


def idle_wait_findings(scene: Scene) -> Iterator[Finding]:
    bench, study = scene.bench, scene.bench.study
    causes = "" if study.fidelity().trusted else " ".join(study.fidelity().causes)
    causes = causes or "Locks are the usual cause: export the lock waits to see."
    unexplained = study.recording.unexplained if study.recording else None
    locked = bench.load.amounts("lock_wait")
    for kind, seconds, what, advice in (
        ("unexplained waits", unexplained, "although there is room", causes),
        ("lock waits", locked, "for locks", "Move or shorten the work that takes them."),
    ):
        if seconds is None:
            continue
        lost = np.where(seconds > MIN_IDLE_WAIT, seconds, 0.0)
        for group in matters(scene, lost):
            name, waits = bench.groups[group], lost[(bench.group == group) & (lost > 0)]
            evidence = f"{counted(len(waits))} waited so, for up to {span(waits.max())}. {advice}"
            effect = "A what-if keeps these waits, since no limit of the system accounts for them."
            yield Finding(kind, f"{name} waits {what}", evidence, float(waits.sum()), name, None, effect)


def cache_symptoms(scene: Scene) -> Iterator[Symptom]:
    bench, duration = scene.bench, scene.bench.baseline.duration
    statement, enough = bench.load.codes("sql"), max(MIN_CACHEABLE_PART * scene.latency.sum(), MIN_SECONDS)
    repeated = (statement >= 0) & (np.bincount(statement + 1)[statement + 1] > 1)
    if duration[repeated].sum() < enough:
        return  # and the SQL need not be parsed
    for setting in bench.study.system.settings():
        for system in turned(bench.study.system, setting, 1) if setting.lever == "cache" else ():
            if (trial := bench.attempt(system)) is None:
                continue
            hits = (trial.outcome.results.status == codes.CACHED) & ~bench.baseline.failed
            savings = (duration - trial.duration)[hits]
            if (saved := float(savings.sum())) >= enough:
                evidence = (
                    f"{counted(len(savings))} repeat one of {len(np.unique(statement[hits])):,} statements "
                    "on unchanged tables, while the result cache is off."
                )
                finding = Finding("cacheable repeats", "The same results are computed again", evidence, saved)
                yield Symptom(finding, hits, [Turn(("cache",), 1)])
