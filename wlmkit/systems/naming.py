"""Names for the groups and rules that advice creates."""

from collections.abc import Callable
from itertools import count


def unused(stem: str, is_taken: Callable[[str], bool]) -> str:
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if not is_taken(name))
