"""Results that read well both as text and in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod
from textwrap import fill

import pandas as pd

from . import markup
from .markup import Block, Sql


class Readable(ABC):
    @abstractmethod
    def blocks(self) -> list[Block]:
        """Paragraphs, tables and scripts, with the main message first."""

    def __repr__(self) -> str:
        return "\n\n".join(_as_text(block) for block in self.blocks())

    def _repr_html_(self) -> str:
        parts = (markup.block(block, _html_table) for block in self.blocks())
        spaced = "".join(f'<div style="margin-bottom: 1em">{part}</div>' for part in parts)
        # The class keeps MathJax away from names that hold a dollar sign.
        return f'<div class="tex2jax_ignore mathjax_ignore">{spaced}</div>'


def _as_text(block: Block) -> str:
    if isinstance(block, pd.DataFrame):
        return block.to_string(float_format=_number, na_rep="-")
    return block.rstrip() if isinstance(block, Sql) else fill(block, 100)


def _html_table(frame: pd.DataFrame) -> str:
    """Unlike the report's tables, it keeps the column names and the seconds that the result's frame has."""
    return frame.to_html(float_format=_number, na_rep="-")


def _number(value: float) -> str:
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.2f}"
