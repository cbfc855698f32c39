"""How kernels are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime, passing bundles of arrays costs no reference counting.
UNCOUNTED: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def kernel(function: F) -> F:
    """A cached function that Python calls. It must call no compiled function from another file."""
    return cast(F, njit(cache=True, nogil=True, error_model="numpy")(function))


def step(function: F) -> F:
    """A part of the event loop: inlined, and free of reference counting, so it may not allocate."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **UNCOUNTED}
    return cast(F, njit(forceinline=True, **options)(function))


@step
def at(index: int) -> Any:
    """An unsigned position, which spares numba its check for negative indices."""
    return np.uint64(index)


@step
def span(first: int, stop: int) -> Any:
    return range(at(first), at(stop))


def as_input(values: np.ndarray | None, dtype: Any = np.float64) -> np.ndarray:
    """One array type for each input, whatever pandas handed over, so that a kernel compiles once."""
    view = np.ascontiguousarray(() if values is None else values, dtype).view()
    view.flags.writeable = False
    return view
