"""What a report is made of. The explorer shows several of the same blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..analysis.diagnosis import Finding
from ..analysis.study import Study
from ..analysis.trust import Fidelity
from ..systems.schedule import Schedule, first_system
from ..systems.system import System
from ..text import wording
from ..text.display import Sql
from ..text.wording import counted


@dataclass(frozen=True)
class Note:
    text: str
    kind: str  # "lead", "muted", "good", "warning" or "alert"


@dataclass(frozen=True)
class Picture:
    caption: str
    draw: Callable[[Any, Any], Any]  # given the plots module and an Axes, so that text needs no matplotlib
    height: float = 2.8


Block: TypeAlias = str | Note | Picture | pd.DataFrame


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: list[Block]
    page_only: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: list[Section]


def trust(fidelity: Fidelity) -> Note:
    kind = "alert" if not fidelity.trusted else "good" if fidelity.measurable else "warning"
    return Note(" ".join([fidelity.verdict, *fidelity.causes]), kind)


def extent(run: pd.DataFrame) -> str:
    first, last = run["submit"].min(), run["submit"].max()
    zone = f" ({last:%Y}, {last.tz or 'UTC'})" if isinstance(last, pd.Timestamp) else ""
    return f"{counted(len(run))}, {wording.period(first, last)}{zone}"


def finding_blocks(number: int, finding: Finding) -> Iterator[Block]:
    lost = f" Time lost: {wording.span(finding.seconds_lost)}." if finding.seconds_lost else ""
    yield Note(f"{number}. {finding.title}.{lost}", "lead")
    yield finding.evidence
    if finding.fix:
        yield Sql(finding.fix)
    if finding.effect:
        yield finding.effect


def outlook(table: pd.DataFrame, measure: str = "latency_p95") -> pd.DataFrame:
    """A prediction's table in words. Until it has `low` and `high`, the range is shown as pending."""
    pairs = list(zip(table["now"], table["predicted"], strict=True))
    name = wording.heading(measure)
    columns = {
        "requests": table["requests"].to_numpy(),
        f"{name} now": [wording.span(now) for now, _ in pairs],
        "predicted": [wording.span(after) for _, after in pairs],
        "range": list(map(wording.between, table["low"], table["high"])) if "low" in table else "...",
        "change": [wording.change(*pair) for pair in pairs],
        "failed now": table["failed_now"].to_numpy(),
        "failed after": table["failed"].to_numpy(),
    }
    return pd.DataFrame(columns, table.index)


def effects(table: pd.DataFrame, most: int = 4) -> str:
    """Who gains and who pays, with new failures first."""
    ratio = np.log((table["predicted"] + 0.1) / (table["now"] + 0.1))
    sentences = []
    for verb, moved in (("speeds up", -ratio), ("slows", ratio)):
        names = moved[moved > np.log(1.05)].sort_values(ascending=False).index
        parts = []
        for name, row in table.loc[names[:most]].iterrows():
            spread = wording.between(row["low"], row["high"])
            figures = f"from {wording.span(row['now'])} to {wording.span(row['predicted'])}"
            parts.append(f"{name} {figures}" + (f" (range {spread})" if " to " in spread else ""))
        parts += [f"{len(names) - most:,} more"] if len(names) > most else []
        if parts:
            listed = ", and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
            sentences.append(f"It {verb} {listed}.")
    sentences = sentences or ["No group's p95 latency moves by more than 5%."]
    extra = table["failed"] - table["failed_now"]
    worse, better = int(extra.clip(lower=0).sum()), -int(extra.clip(upper=0).sum())
    if better:
        sentences.insert(
            0, f"{counted(better, 'fewer request')} would fail{' in other groups' * (worse > 0)}."
        )
    if worse:
        sentences.insert(0, f"{counted(worse, 'more request')} would fail.")
    return " ".join(sentences)


def cost(system: System, what_if: System) -> str:
    now, after = system.hourly_cost, what_if.hourly_cost
    if now is None or after is None:
        return ""
    if now == after:
        return f"The cost stays at {now:,.2f} an hour."
    return f"The cost goes from {now:,.2f} to {after:,.2f} an hour."


def scripts(study: Study, what_if: System) -> tuple[str, str]:
    """The script and its rollback. A move to another vendor has a script of its own and no rollback."""
    system = study.system
    if type(first_system(system)) is not type(first_system(what_if)):
        return what_if.to_sql(), ""
    script = what_if.to_sql(since=_comparable(system, what_if))
    return script, system.rollback(_comparable(what_if, system), study.load.trace)


def _comparable(other: System, system: System) -> System:
    return other if isinstance(system, Schedule) else first_system(other)
