"""Arrow and NumPy let go of the interpreter, so large columns can be worked on side by side."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

K = TypeVar("K")
V = TypeVar("V")

FROM_ROWS = 50_000


def gather(jobs: Mapping[K, Callable[[], V]], rows: int) -> dict[K, V]:
    """Each job's result. List the longest first."""
    if rows < FROM_ROWS:
        return {name: job() for name, job in jobs.items()}
    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        return dict(zip(jobs, pool.map(lambda job: job(), jobs.values()), strict=True))
