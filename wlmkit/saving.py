"""Files that appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A scratch file that takes the place of `path` if the block succeeds."""
    target = Path(path)
    scratch = target.with_name(f".{target.name}.{uuid4().hex}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
