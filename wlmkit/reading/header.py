"""Which layout a file has, where its rows begin, and what separates their fields."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import TraceError
from .layout import NULLS, Layout, optional, plain

MAX_TITLE_LINES = 50
MAX_COLUMNS = 2000
SEPARATORS = (",", ";", "\t", "|")
PADDED = " "  # columns of fixed width, over a line of dashes
CELLS = "\x1f"  # joins a worksheet's cells
# Lines that tools print around the rows: counts, rulers, and a spreadsheet's empty rows.
FURNITURE = (
    r"[ \t,;|\x1f]*|[-+][-+ \t,;|]+|```\w*|\(\d+ [^()\n]{3,30}\)[,;\t\x1f]*|Completion time: [^\n]*"
    r"|Total execution time: [^\n]*|\d+ rows? in set[^\n]*"
)
_AGAIN = " (again)"  # marks a header that a join repeats: the column is not read, but keeps its shape
_DASHES = re.compile(r"-+( -+)* *")
_DATUM = re.compile(r"[-+]?\d[\d.,:/ t-]*|null")


@dataclass(frozen=True)
class Header:
    layout: Layout
    names: list[str]  # in the layout's own terms
    separator: str
    skip: int  # lines before the first row
    printed: list[str] | None = None  # as the file has them; None if it has no header
    spans: Sequence[tuple[int, int]] = ()  # for PADDED

    @property
    def kept(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names) if self.layout.keeps(name)}

    def field(self, name: str) -> str:
        """The pattern of a column's usual values."""
        shape = self.layout.shapes.get(name.removesuffix(_AGAIN))
        if shape is None:
            return rf'"[^"\n]*"|[^{re.escape(self.separator)}\n]*'
        return rf' *"?(?i:{optional(shape) if name.endswith(_AGAIN) else shape})"? *'

    def pattern(self, names: Sequence[str], free: Sequence[str] = ()) -> str:
        """These columns side by side, captured as c0, c1 and so on. Those in `free` may hold anything."""
        fields = ("(?s:.*?)" if name in free else self.field(name) for name in names)
        return re.escape(self.separator).join(f"(?P<c{n}>{field})" for n, field in enumerate(fields))

    @property
    def opening(self) -> list[str]:
        """The patterns of the first fields, which tell a row's first line from a line of SQL."""
        names = list(takewhile(lambda name: name not in self.layout.free_text, self.names[:-1][:7]))
        while names and names[-1] not in self.layout.shapes:
            names.pop()
        return [f"(?:{self.field(name)}){re.escape(self.separator)}" for name in names]

    @property
    def row_start(self) -> str:
        return "".join(self.opening)

    @property
    def row_marks(self) -> list[str]:
        """A row's first line begins like each of these."""
        if self.separator != PADDED:
            return [self.row_start]
        columns = zip(self.names[: len(self.opening)], self.spans, strict=False)
        shaped = [(name, begin) for name, (begin, _) in columns if name in self.layout.shapes]
        return [_any_characters(begin) + rf"(?:{self.field(name)})(?:\s|$)" for name, begin in shaped] or [""]

    def trimmed(self, rows: pa.Array) -> pa.Array:
        """Rows without the furniture and repeated headers that follow them."""
        rows = pc.utf8_rtrim(rows, "\r\n")
        junk = FURNITURE
        if self.printed:
            junk += "|\ufeff?(?i:" + r"[^\w\n]*".join(["", *map(re.escape, self.printed), ""]) + ")"
        ending = rf"(?:\r?\n(?:{junk}))+$"
        if (followed := pc.match_substring_regex(rows, ending)).true_count:
            cleaned = pc.replace_substring_regex(rows.filter(followed), ending, "")
            rows = pc.replace_with_mask(rows, followed, cleaned)
        only_junk = pc.match_substring_regex(rows, f"^(?:{junk})$")
        return rows.filter(pc.invert(only_junk)) if only_junk.true_count else rows


def _any_characters(count: int) -> str:
    """RE2 repeats at most 1,000 times."""
    return ".{1000}" * (count // 1000) + f".{{{count % 1000}}}"


def find(lines: Sequence[str], layouts: Sequence[Layout], names: Sequence[str] | None) -> Header:
    """A known header; failing that the user's `names`; failing that a known order of columns."""
    opening = lines[:MAX_TITLE_LINES]
    if not any(line.strip() for line in opening):
        raise TraceError("is empty. Export it again")
    candidates = list(_candidates(opening))
    if any(len(cells) > MAX_COLUMNS for _, _, cells, _ in candidates):
        raise TraceError(f"has over {MAX_COLUMNS:,} columns, the limit")
    likeliest = _likeliest_header(candidates)
    for layout in layouts:
        for skip, separator, cells, spans in candidates if layout.required else likeliest:
            if layout.fits(cells):
                return _checked(Header(layout, layout.rename(cells), separator, skip, cells, spans))
    if names is not None:
        return _named(candidates, layouts, [plain(name) for name in names])
    for header in _known_orders(lines, layouts):
        return header
    if not likeliest:
        raise TraceError(
            "has no header, and its columns are in no known order. Export it with its header (in SSMS, "
            "Include column headers; in Exasol, WITH COLUMN NAMES), or for wlm.read pass names=[...]"
        )
    raise TraceError(_unknown(likeliest[0][2], layouts))


Candidate = tuple[int, str, list[str], Sequence[tuple[int, int]]]


def _candidates(lines: Sequence[str]) -> Iterator[Candidate]:
    """Each line cut in each way, with the number of lines up to the row after it."""
    for number, line in enumerate(lines):
        below = lines[number + 1] if number + 1 < len(lines) else ""
        if line.strip() and _DASHES.fullmatch(below):
            spans = [dashes.span() for dashes in re.finditer("-+", below)]
            yield number + 2, PADDED, [plain(line[begin:end]) for begin, end in spans], spans
        if line.strip(" -+|") and not line.startswith("sep="):
            for separator in [CELLS] if CELLS in line else SEPARATORS:
                cut = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
                yield number + 1, separator, [plain(cell) for cell in next(cut)], ()


def _likeliest_header(candidates: list[Candidate]) -> list[Candidate]:
    """Knowing no column, the first full line of the usual width, unless it holds data."""
    widths = Counter((separator, len(cells)) for _, separator, cells, _ in candidates if len(cells) > 1)
    usual = max(widths, key=lambda key: (widths[key], key[1]), default=(None, 1))
    padded = [c for c in candidates if c[1] == PADDED and (len(c[2]) > 1 or not widths)]
    rows = [c for c in candidates if len(c[2]) == usual[1] and usual[0] in (None, c[1])]
    fullest = max((sum(map(bool, c[2])) for c in rows), default=0)
    full = padded or [c for c in rows if sum(map(bool, c[2])) >= max(fullest - 1, min(fullest, 2))]
    return [c for c in full[:1] if not any(_DATUM.fullmatch(cell) for cell in c[2])]


def _named(candidates: list[Candidate], layouts: Sequence[Layout], names: list[str]) -> Header:
    layout = next((layout for layout in layouts if layout.fits(names)), None)
    if layout is None:
        raise TraceError(_unknown(names, layouts))
    wide: list[Callable[[int], bool]] = [
        lambda width: width == len(names),
        lambda width: width > len(names) / 2,
    ]
    for fits in wide:
        for skip, separator, cells, _ in candidates:
            if separator != PADDED and fits(len(cells)):
                first = next(c[0] for c in candidates if c[1] == separator and wide[1](len(c[2])))
                return _checked(Header(layout, layout.rename(names), separator, min(first, skip) - 1))
    raise TraceError(f"names= lists {len(names)} columns, but none of the first lines has as many")


def _known_orders(lines: Sequence[str], layouts: Sequence[Layout]) -> Iterator[Header]:
    for layout in layouts:
        for order in layout.orders:
            for separator in (*SEPARATORS, CELLS):
                header = _checked(Header(layout, list(order), separator, 0))
                start = re.compile(header.row_start)
                firsts = [number for number, line in enumerate(lines[:1000]) if start.match(line)][:21]
                if not firsts or firsts[0] >= MAX_TITLE_LINES:
                    continue
                ends = firsts[1:] or [len(lines)]
                rows = ["\n".join(lines[begin:end]) for begin, end in zip(firsts, ends, strict=False)]
                if _in_this_order(pa.array(rows), header):
                    yield replace(header, skip=firsts[0])


def _in_this_order(rows: pa.Array, header: Header) -> bool:
    """All rows can be read so, and some plainly: with one free column, in which no others hide."""
    rows, free = header.trimmed(rows), [name for name in header.layout.free_text if name in header.names]
    if not pc.all(pc.match_substring_regex(rows, f"^{header.pattern(header.names, free)}$")).as_py():
        return False
    plainly = pc.extract_regex(rows, f"^{header.pattern(header.names, free[:1])}$").drop_null()
    if not free or not len(plainly):
        return len(plainly) > 0
    separator = re.escape(header.separator)
    hidden = rf"{separator}(?:NULL)?(?:{separator}|$)|^[\w.]*{separator}."
    return not pc.all(pc.match_substring_regex(plainly.field(header.names.index(free[0])), hidden)).as_py()


def _checked(header: Header) -> Header:
    for name, count in Counter(header.names).items():
        # Joined views repeat their keys; the first one stands.
        if count > 1 and header.layout.keeps(name) and not header.layout.shapes:
            raise TraceError(f"has {count} columns named {name!r}. Rename or remove all but one")
    seen: set[str] = set()
    for place, name in enumerate(header.names):
        header.names[place] = name + _AGAIN if name and name in seen else name
        seen.add(name)
    return header


def _unknown(cells: list[str], layouts: Sequence[Layout]) -> str:
    def lacks(layout: Layout) -> list[str]:
        return [name for name in layout.required if name not in layout.rename(cells)]

    tables = [layout for layout in layouts if layout.parse is None and layout.required]
    nearest = min(tables, key=lambda layout: len(lacks(layout)) / len(layout.required))
    found = ", ".join(cell[:40] for cell in cells[:40] if cell not in NULLS)
    problem = f"has the columns {found}. As {nearest.name} it lacks {', '.join(lacks(nearest))}"
    if len(layouts) <= 2:
        return problem
    return f"{problem}. For any other log, pass columns={{'submit': ..., 'duration': ...}}"
