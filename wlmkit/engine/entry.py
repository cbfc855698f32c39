"""The engine's compiled entry points."""

from __future__ import annotations

import hashlib
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numba import config, njit
from numba.core import event

from .arrays import Sharing, Simulation
from .compile import UNCOUNTED
from .dividing import divide
from .loop import run_events
from .measuring import measure


def _entry_points(fingerprint: str) -> list[Any]:
    # numba's disk cache misses edits to a callee in another file, but it does key on closure variables.
    def resume(sim: Simulation, until: int, budget: int) -> bool:
        _ = fingerprint
        return run_events(sim, until, budget)

    def measure_work(
        state: np.ndarray,
        sharing: Sharing,
        routes: np.ndarray,
        route: np.ndarray,
        events: np.ndarray,
        until: int,
    ) -> None:
        _ = fingerprint
        measure(state[0], sharing, routes, route, events, until)

    def divide_machine(shares: np.ndarray) -> None:
        _ = fingerprint
        divide(shares, 0, len(shares), 0.0)

    entries: list[Any] = [resume, measure_work, divide_machine]
    return [njit(cache=True, nogil=True, **UNCOUNTED)(entry) for entry in entries]


class _Announcer(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] is resume:
            print("wlmkit is compiling its engine. This happens once.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_fingerprint = f"{hashlib.sha256(_sources).hexdigest()} {config.BOUNDSCHECK}"  # type: ignore[attr-defined]
resume, measure_work, divide_machine = _entry_points(_fingerprint)
event.register("numba:compile", _Announcer())
