"""Progress bars, for work that is long enough to need one."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any


@contextmanager
def progress_bar(what: str, total: int | None, large: bool = True, unit: str = "") -> Iterator[Any]:
    """A tqdm bar that appears after a second. Small jobs do not even pay for the import."""
    if not large:
        yield SimpleNamespace(n=0, update=lambda steps=1: None)
        return
    from tqdm import tqdm

    with tqdm(desc=what, total=total, unit=unit, unit_scale=True, delay=1, leave=False) as bar:
        yield bar
