"""How a workload's speed responds to concurrency and to the size of the machine, and how sure that is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf, log, sqrt
from typing import Literal

from ..text.display import Block, Readable
from ..text.wording import counted

# With one recorded size, time alone is taken to go as size ** -0.75: nearer to the linear speed-up that
# vendors suggest than to none.
PRIOR_SIZE_EXPONENT = 0.75

Outlook = Literal["central", "fast", "slow"]


@dataclass(frozen=True)
class Contention:
    """With n requests running, each goes at min(1, knee / n) ** exponent of its speed alone."""

    knee: float
    exponent: float
    long_factor: float = 1.0  # a long request counts as this many
    # Where CPU was logged instead: what to believe about use alone, which contention hides.
    appetite: Literal["middle", "least", "most"] = "middle"

    def slowdown(self, running: float) -> float:
        return max(1.0, running / self.knee) ** self.exponent


FREE = Contention(inf, 1.0)
PRIOR = Contention(4.0, 0.5)
ONE_AT_FULL_SPEED = Contention(1.0, 1.0)


@dataclass(frozen=True)
class Scaling:
    """Time alone against size. `points` are (size, relative time), measured on recordings."""

    points: tuple[tuple[float, float], ...] = ()

    def stretch(self, before: float, after: float, outlook: Outlook = "central") -> float:
        """What a change of size multiplies time alone by."""
        if before == after:
            return 1.0
        if len(self.points) < 2:
            ratio = before / after
            return _pick(outlook, ratio**PRIOR_SIZE_EXPONENT, 1.0, ratio)
        return self._time(after, outlook) / self._time(before, "central")

    def _time(self, size: float, outlook: Outlook) -> float:
        """Between no gain and linear gain, with returns that diminish as the machine grows."""
        above = min(max(sum(known < size for known, _ in self.points), 1), len(self.points) - 1)
        (small, slow), (large, fast) = self.points[above - 1 : above + 1]
        elasticity = log(slow / fast) / log(large / small)
        power_law = slow * (small / size) ** elasticity
        if small <= size <= large:
            other = min(max(fast, slow * small / size), power_law)
        else:
            other = fast if size > large else slow * small / size
        if not 0 <= elasticity <= 1:  # no mix of a fixed and a scaling part fits
            return _pick(
                outlook, power_law if elasticity > 1 or small <= size <= large else other, power_law, other
            )
        scaling_part = (slow - fast) / (1 / small - 1 / large)
        central = slow + scaling_part * (1 / size - 1 / small)
        if size < small:
            # A limit that neither recording reached can take over, so go at least halfway to the bound.
            central = max(central, sqrt(power_law * other))
        return _pick(outlook, central, power_law, other)


def _pick(outlook: Outlook, central: float, *bounds: float) -> float:
    return {"central": central, "fast": min(central, *bounds), "slow": max(central, *bounds)}[outlook]


@dataclass(frozen=True, repr=False)
class Calibration(Readable):
    """`source` says where the contention came from. `extremes` are others that the trace cannot rule out."""

    contention: Contention = PRIOR
    extremes: tuple[Contention, ...] = (FREE, ONE_AT_FULL_SPEED)
    scaling: Scaling = Scaling()
    source: Literal["prior", "fitted", "logged", "given"] = "prior"
    repeats: int = 0
    spread_before: float = 0.0  # standard deviation of log duration among repeats of a statement
    spread_after: float = 0.0

    @classmethod
    def from_logged_cpu(cls) -> Calibration:
        extremes = (replace(PRIOR, appetite="least"), replace(PRIOR, appetite="most"))
        return cls(extremes=extremes, source="logged")

    @property
    def concurrency_note(self) -> str:
        knee, exponent = self.contention.knee, self.contention.exponent
        law = (
            f"past {knee:.2g} running at once, "
            f"each doubling makes every request {2**exponent:.2g} times as slow"
        )
        if self.contention.long_factor >= 1.05:
            law += f", and one long request weighs as much as {self.contention.long_factor:.2g} short ones"
        explained = 1 - (self.spread_after / self.spread_before) ** 2 if self.spread_before else 0.0
        return {
            "prior": "The trace has too few repeated statements under varied load to measure the cost of "
            f"concurrency, so the range is wide. The estimate assumes that {law}.",
            "fitted": f"Fitted on {counted(self.repeats, 'repeat')} of statements: {law}. "
            f"That explains {max(explained, 0):.0%} of the variation among them.",
            "logged": "Contention follows the CPU that each request was logged as using.",
            "given": "Contention follows each request's `cpu`, or the system's default for it, as given.",
        }[self.source]

    @property
    def size_note(self) -> str:
        if len(self.scaling.points) < 2:
            return (
                f"One size was recorded, so time is taken to go as size to the power -{PRIOR_SIZE_EXPONENT}, "
                "in a range from no effect to linear. A recording at a second size narrows that."
            )
        first = self.scaling.points[0][1]
        measured = ", ".join(f"{time / first:.2f} at {size:g}" for size, time in self.scaling.points)
        return f"Relative time alone by size, from statements that the recordings share: {measured}."

    def blocks(self) -> list[Block]:
        return [self.concurrency_note, self.size_note]
