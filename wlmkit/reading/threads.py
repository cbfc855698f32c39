"""Arrow and NumPy let go of the interpreter, so large columns can be worked on side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

K = TypeVar("K")
V = TypeVar("V")

FROM_ROWS = 50_000
_WORKERS = min(pa.cpu_count(), 4)


def gather(jobs: Mapping[K, Callable[[], V]], rows: int) -> dict[K, V]:
    """Each job's result. List the longest first."""
    if rows < FROM_ROWS:
        return {name: job() for name, job in jobs.items()}
    with ThreadPoolExecutor(_WORKERS) as pool:
        return dict(zip(jobs, pool.map(lambda job: job(), jobs.values()), strict=True))


def slices(rows: int) -> Iterator[slice]:
    return (slice(first, first + FROM_ROWS) for first in range(0, rows, FROM_ROWS))


def each(function: Callable[[K], V], batches: Iterable[K]) -> Iterator[V]:
    """As `map`. Unlike an executor's, it takes only a few batches ahead, and so not the whole file."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        pending: deque[Future[V]] = deque()
        for batch in batches:
            pending.append(pool.submit(function, batch))
            if len(pending) > _WORKERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
