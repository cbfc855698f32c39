"""What a diagnosis returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ...text.display import Block, Readable, Sql
from ...text.wording import span
from ..trust import Fidelity

NO_FINDINGS = "Nothing stands out: no group loses much time to a limit or to another group."


@dataclass(frozen=True, repr=False)
class Finding(Readable):
    kind: str  # a short stable phrase, such as "noisy neighbour"
    title: str
    evidence: str
    seconds_lost: float
    group: str | None = None  # who suffers
    fix: str | None = None  # statements for `apply`
    effect: str = ""  # of the fix, replayed; or why there is none

    def blocks(self) -> list[Block]:
        lost = f" Time lost: {span(self.seconds_lost)}." if self.seconds_lost else ""
        return [
            f"{self.title}.{lost}",
            f"{self.evidence} {self.effect}",
            *([Sql(self.fix)] if self.fix else []),
        ]


class Diagnosis(Readable, list[Finding]):
    """Findings, with the most time lost first."""

    def __init__(self, findings: Iterable[Finding], fidelity: Fidelity) -> None:
        super().__init__(findings)
        self.fidelity = fidelity

    def blocks(self) -> list[Block]:
        found: list[Block] = []
        for number, finding in enumerate(self, 1):
            title, *rest = finding.blocks()
            found += [f"{number}. {title}", *rest]
        return self.fidelity.beside(found or [NO_FINDINGS])
