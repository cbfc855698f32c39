"""What a reader knows before it opens a file: the layouts of exports, and the user's keywords."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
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
    never: Collection[str] = ()  # columns that mark another export, with a like header
    aliases: Mapping[str, str] = field(default_factory=dict)  # other headers for its columns
    orders: Sequence[Sequence[str]] = ()  # how the columns come when there is no header, likeliest first
    # With these two, a row can be put together again after SQL was saved without quotes.
    shapes: Mapping[str, str] = field(default_factory=dict)
    free_text: Sequence[str] = ()  # columns that may hold anything, likeliest first
    whole: Collection[str] = ()  # columns of integers, where a point can only set off thousands
    # For a file that is no table: how its lines start, and what turns it into one.
    signature: str | None = None
    parse: Callable[[Source], pa.Table] | None = None

    @cached_property
    def _known(self) -> set[str]:
        return {*self.required, *self.never, *(self.wanted or ()), *self.aliases, *self.shapes, *self.whole}

    def rename(self, header: Iterable[str]) -> list[str]:
        """A tidied header may have spaces between the words of a name."""
        names = []
        for title in header:
            spellings = (title, title.replace(" ", "_"), title.replace(" ", ""))
            name = next((spelling for spelling in spellings if spelling in self._known), title)
            names.append(self.aliases.get(name, name.removesuffix(ESCAPED)))
        return names

    def fits(self, header: Collection[str]) -> bool:
        if self.parse is not None or len(header) < len(self.required):
            return False
        names = set(self.rename(header))
        return names.issuperset(self.required) and names.isdisjoint(self.never)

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
    every_sheet: bool = False  # refuse a sheet that holds an unknown table, where no note could tell of it


def plain(header: object) -> str:
    """A header without case, padding, quotes or the portal's ` [UTC]`."""
    return re.sub(r" ?\[utc\]$", "", str(header).strip().lower()).strip('"`')
