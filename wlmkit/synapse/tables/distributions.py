"""How a table's rows spread over the 60 distributions, and which column spreads them best."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from ...errors import ConfigError, TraceError
from ...reading import Export, read_catalog
from ...text.display import Block, Readable, Sql
from ...text.wording import words
from ..levels import DISTRIBUTIONS, level_named
from ..statements.migration import bracket

IDS = pd.RangeIndex(1, DISTRIBUTIONS + 1, name="distribution")
TOLERATED_SKEW = 0.10
REPLICATE_BELOW_GB = 2
MAX_SLOWDOWN = 1.25  # of a hash key that is worth recommending
# How many standard deviations from the mean the largest of 60 normal draws is expected to lie.
_EXTREME_OF_60 = 2.32


def _columns(frame: pd.DataFrame, names: str | Collection[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(names)
    if absent := [name for name in names if name not in frame]:
        raise TraceError(
            f"the frame has no column {absent[0]!r}; it has {', '.join(map(str, frame.columns))}"
        )
    return names


def distribute(
    frame: pd.DataFrame, kind: str, key: str | Sequence[str] = (), level: str = "DW100c"
) -> pd.DataFrame:
    """The `node` and `rows` of each distribution, or of each copy of a replicated table.

    `kind` is "hash", "round_robin" or "replicate". Synapse's hash function is unpublished, so the counts are
    typical but the numbers of the distributions are not the real ones.
    """
    nodes, kind, key = level_named(level).nodes, kind.lower().replace(" ", "_"), _columns(frame, key)
    if kind not in ("hash", "round_robin", "replicate") or bool(key) != (kind == "hash"):
        raise ConfigError(
            f"expected 'hash' with a key, or 'round_robin' or 'replicate' without one, not {kind!r}"
        )
    if kind == "replicate":
        copies = pd.Index(["master", *(f"node {n + 1}" for n in range(nodes))], name="copy")
        return pd.DataFrame(
            {"node": pd.array([None, *range(1, nodes + 1)], "Int64"), "rows": len(frame)}, copies
        )
    places = pd.util.hash_pandas_object(frame[key], index=False).to_numpy() if key else np.arange(len(frame))
    rows = np.bincount((places % DISTRIBUTIONS).astype(np.int64), minlength=DISTRIBUTIONS)
    return pd.DataFrame({"node": np.arange(DISTRIBUTIONS) * nodes // DISTRIBUTIONS + 1, "rows": rows}, IDS)


@dataclass(frozen=True, eq=False, repr=False)
class Skew(Readable):
    rows: pd.Series  # in each of the 60 distributions

    @property
    def skew(self) -> float:
        """(largest - smallest) / largest, counting empty distributions."""
        return float((self.rows.max() - self.rows.min()) / max(self.rows.max(), 1))

    @property
    def slowdown(self) -> float:
        """Largest / mean: a scan takes this many times as long as it would on even data."""
        return float(self.rows.max() / self.rows.mean()) if self.rows.any() else 1.0

    @property
    def empty(self) -> int:
        return int((self.rows == 0).sum())

    @property
    def is_skewed(self) -> bool:
        return self.skew >= TOLERATED_SKEW

    @property
    def advisor_would_flag(self) -> bool:
        """By the far more lenient test behind Azure Advisor."""
        total = self.rows.sum()
        return bool(total > 1_000_000 and self.rows.max() - self.rows.min() >= TOLERATED_SKEW * total)

    def blocks(self) -> list[Block]:
        return [
            f"{'Skewed' if self.is_skewed else 'Even'}: {self.rows.min():,} to {self.rows.max():,} rows a "
            f"distribution ({self.skew:.0%} skew), with {self.empty} of {DISTRIBUTIONS} empty. A scan takes "
            f"{self.slowdown:.2f} times as long as on even data."
        ]


def skew(rows: Any) -> Skew:
    """Of row counts by distribution, or of what `distribute` returns. Distributions left out are empty."""
    counts = pd.to_numeric(pd.Series(rows["rows"] if isinstance(rows, pd.DataFrame) else rows), "coerce")
    if counts.index.name == "copy":
        raise TraceError("a replicated table has whole copies, and so no skew")
    if len(counts) > DISTRIBUTIONS or not counts.between(0, 2**53).all():
        raise TraceError(f"expected up to {DISTRIBUTIONS} row counts, none of them missing or negative")
    return Skew(
        pd.Series(np.pad(counts.to_numpy(np.int64), (0, DISTRIBUTIONS - len(counts))), IDS, name="rows")
    )


def space_used(export: Export) -> Skew:
    """The skew in the output of DBCC PDW_SHOWSPACEUSED for one table."""
    order = words("rows reserved_space data_space index_space unused_space pdw_node_id distribution_id")
    frame = read_catalog(export, expect=["reserved_space"], whole=order, names=order).drop_duplicates()
    if "rows" not in frame or "distribution_id" not in frame:
        raise TraceError("this is the output for a whole database; name a table in DBCC PDW_SHOWSPACEUSED")
    ids = pd.to_numeric(frame["distribution_id"], "coerce")
    if (ids == -1).any():
        raise TraceError("distribution_id -1 marks a replicated table, which has no skew")
    ids += int(ids.eq(0).any())  # whether they count from 0 or 1 is undocumented
    rows = pd.to_numeric(frame["rows"], "coerce")
    if not (valid := ids.isin(IDS) & (rows >= 0)).all():
        raise TraceError(
            f"row {valid.argmin() + 1}: expected a count of rows and a distribution_id from 1 to 60"
        )
    if sorted(ids) != list(IDS):
        raise TraceError(
            f"the output has {len(ids)} rows for {ids.nunique()} distributions, where one table gives a row "
            "for each of 60. Export it again, whole and alone"
        )
    return skew(rows.set_axis(ids.astype(int)).sort_index())


def _expected_extremes(counts: np.ndarray) -> tuple[float, float]:
    """The smallest and largest distribution of the whole table, relative to the mean, under any fair hash.

    A small sample looks uneven by chance alone. So this goes by how often two of its rows share a value,
    which does not depend on its size.
    """
    rows, top, rest = counts.sum(), counts[0], counts[1:].astype(float)
    pairs = max(rows * (rows - 1.0), 1.0)
    heaviest = sqrt(top * (top - 1.0) / pairs)
    spread = _EXTREME_OF_60 * sqrt((DISTRIBUTIONS - 1) * (rest * (rest - 1)).sum() / pairs)
    least = 0.0 if len(counts) < DISTRIBUTIONS else max(1 - heaviest - spread, 0.0)
    return least, 1 - heaviest + max(spread, DISTRIBUTIONS * heaviest)


def _counts(column: pd.Series) -> np.ndarray:
    """How often each value comes, NULL included. Millions of numbers are quicker sorted than hashed."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return np.unique(column.to_numpy(), return_counts=True)[1]
    return np.bincount(pd.factorize(column, use_na_sentinel=False)[0])


def _is_date(column: pd.Series) -> bool:
    """Also in the forms that a CSV leaves dates in: 2026-03-02 and 20260302."""
    some = column.dropna().head(1000)
    texts = some.astype(str)
    shaped = texts.str.match(r"(19|20)\d\d-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])($|[ T]|\.0$)")
    return len(some) > 0 and (isinstance(some.iloc[0], date) or bool(shaped.all()))


def rank_keys(
    frame: pd.DataFrame, joins: Collection[str] = (), filters: Collection[str] = ()
) -> pd.DataFrame:
    """A random sample's columns as hash keys, best first, with the table's expected `skew` and `slowdown`.

    `joins` are the columns that queries join or group on, and `filters` those in their WHERE clauses.
    """
    joins, filters = _columns(frame, joins), _columns(frame, filters)
    if len(frame) < DISTRIBUTIONS or not len(frame.columns):
        raise TraceError(f"a sample of {len(frame)} rows says nothing about {DISTRIBUTIONS} distributions")
    rows = []
    for name, column in frame.items():
        counts = np.sort(_counts(column))[::-1]
        (least, most), nulls = _expected_extremes(counts), column.isna().mean()
        faults = {
            f"only {len(counts)} distinct values": len(counts) < DISTRIBUTIONS,
            f"{nulls:.0%} NULL, all in one distribution": nulls * DISTRIBUTIONS > MAX_SLOWDOWN - 1,
            "a date, so one day's queries use one distribution": _is_date(column),
            f"uneven, so scans take {most:.1f} times as long": most > MAX_SLOWDOWN
            and len(counts) >= DISTRIBUTIONS,
        }
        remarks = {
            "used in joins": name in joins,
            "used in filters, which then use few distributions": name in filters,
        }
        why = "; ".join(text for text, holds in (faults | remarks).items() if holds) or "spreads evenly"
        usable = not any(faults.values())
        order = (
            not usable,
            usable and name not in joins,
            usable and name in filters,
            round(most, 2),
            -len(counts),
        )
        rows.append((order, name, usable, len(counts), nulls, 1 - least / most, most, why))
    columns = ["column", "usable", "distinct", "nulls", "skew", "slowdown", "why"]
    return pd.DataFrame([row[1:] for row in sorted(rows, key=lambda row: row[0])], columns=columns).set_index(
        "column"
    )


@dataclass(frozen=True, repr=False)
class Recommendation(Readable):
    distribution: str  # as it follows DISTRIBUTION =
    why: str

    def blocks(self) -> list[Block]:
        return [Sql(f"DISTRIBUTION = {self.distribution}"), self.why]


def recommend_distribution(
    frame: pd.DataFrame,
    gb: float,
    joins: Collection[str] = (),
    filters: Collection[str] = (),
    staging: bool = False,
    changes_often: bool = False,
) -> Recommendation:
    """For a table of `gb` compressed, of which `frame` is a sample."""
    if not 0 <= gb < np.inf:
        raise ConfigError(f"gb is {gb!r}, but must be the table's compressed size")
    if staging:
        return Recommendation("ROUND_ROBIN", "A staging table loads fastest when rows need no placing.")
    if gb < REPLICATE_BELOW_GB and not changes_often:
        return Recommendation(
            "REPLICATE", "It is under 2 GB and seldom changes, so each node can keep a copy."
        )
    if len(frame) < DISTRIBUTIONS and gb < REPLICATE_BELOW_GB:
        return Recommendation(
            "ROUND_ROBIN", "It changes too often to replicate and has too few rows to hash."
        )
    keys = rank_keys(frame, joins, filters)
    size = "is too large to replicate" if gb >= REPLICATE_BELOW_GB else "changes too often to replicate"
    name, best = keys.index[0], keys.iloc[0]
    if not best["usable"]:
        return Recommendation(
            "ROUND_ROBIN", f"It {size}, and no column hashes well. The best, {name}: {best['why']}."
        )
    why = f"It {size}, and {name} is the best key: {best['why']}, with about {best['skew']:.0%} skew."
    if joins and name not in _columns(frame, joins):
        why += " No join column hashes well, so joins will move data."
    return Recommendation(f"HASH({bracket(str(name))})", why)


def rowgroup_mb(columns: int, short_strings: int = 0, long_strings: int = 0, rows: int = 1_048_576) -> float:
    """The memory that compressing one columnstore rowgroup needs in each distribution.

    A short string has at most 32 bytes. Compare with `mb_per_distribution` in `resource_classes`.
    """
    return 72 + rows * (8 * columns + 32 * short_strings) / 2**20 + 16 * long_strings
