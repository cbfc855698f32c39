"""What a reader knows before it opens a file: the layouts of exports, and the user's keywords."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

    from .source import Source

FilePath = str | PathLike[str]

NULLS = ("", "NULL", "(null)", "\\N")
# Under a header with this ending, these characters come as % and two hex digits, which clients leave alone.
ESCAPED, ESCAPES = "_escaped", '%,;"\r\n\t'
# Shapes are regular expressions that both `re` and RE2 read.
NUMBER = r"-?[\d.]+"
STAMP = r"(?:[a-z]{3} +)?\d[\d/.\- T]*:[\d:.]+(?: ?[AP]M|Z)?"
# Thousands, set off by spaces or by the marks that are formatted in. For RE2 only.
GROUPED = r"[1-9]\d{{0,2}}(?:[{} '\x{{a0}}\x{{202f}}]\d{{3}})+"


def optional(shape: str) -> str:
    return rf"{shape}|NULL|\(null\)|"


@dataclass(frozen=True, eq=False)
class Layout:
    """One kind of export. Column names are lower case."""

    name: str
    required: Collection[str]  # a header with all of these is this layout's
    wanted: Collection[str] | None = None  # the other columns worth loading; None for all
    aliases: Mapping[str, str] = field(default_factory=dict)  # other headers for its columns
    orders: Sequence[Sequence[str]] = ()  # how the columns come when there is no header, likeliest first
    # With these two, a row can be put together again after SQL was saved without quotes.
    shapes: Mapping[str, str] = field(default_factory=dict)
    free_text: Sequence[str] = ()  # columns that may hold anything, likeliest first
    whole: Collection[str] = ()  # columns of integers, where a point can only set off thousands
    # For a file that is no table: how its lines start, and what turns it into one.
    signature: str | None = None
    parse: Callable[[Source], pa.Table] | None = None

    def rename(self, header: Iterable[str]) -> list[str]:
        # A vendor's names have no spaces, but a tidied header may.
        names = (name.replace(" ", "_") for name in header) if self.shapes else header
        return [self.aliases.get(name, name.removesuffix(ESCAPED)) for name in names]

    def fits(self, header: Collection[str]) -> bool:
        possible = self.parse is None and len(header) >= len(self.required)
        return possible and set(self.rename(header)).issuperset(self.required)

    def keeps(self, name: str) -> bool:
        return bool(name) and (self.wanted is None or name in self.required or name in self.wanted)


@dataclass(frozen=True)
class Options:
    """What a file cannot say about itself."""

    tz: str | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    names: Sequence[str] | None = None
    pool: str | None = None


def plain(header: object) -> str:
    """A header without case, padding, quotes or the portal's ` [UTC]`."""
    return re.sub(r" ?\[utc\]$", "", str(header).strip().lower()).strip('"`')
