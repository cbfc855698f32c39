"""What the explorer's tabs share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as ui
import pandas as pd
from markupsafe import Markup

from ...systems.system import System
from ...text import markup
from ..draft import Draft
from ..parts import Text, button

Edit = Callable[[System], None]

MOST_NAMES = 200
_COPY = Markup(
    '<button class="jupyter-button" style="width:auto" onclick="navigator.clipboard.writeText('
    "this.nextElementSibling.textContent).then(() => this.textContent = 'Copied')\">Copy</button>"
)


class Tab(ui.VBox):
    """Does its work only while it is open."""

    def __init__(self, *children: ui.Widget) -> None:
        self.problem = Text()
        super().__init__([self.problem, *children])
        self.draft: Draft

    def present(self, draft: Draft) -> None:
        self.draft = draft
        self.attempt(self.refresh)

    def attempt(self, action: Callable[[], Any]) -> None:
        with self.problem.explaining():
            action()

    def button(self, text: str, action: Callable[[], Any], primary: bool = False) -> ui.Button:
        return button(text, partial(self.attempt, action), primary)

    def refresh(self) -> None:
        pass


def copyable(sql: str) -> Markup:
    return _COPY + markup.code(sql) if sql.strip() else Markup()


def commonest(trace: pd.DataFrame, column: str) -> list[Any]:
    counts = trace[column].value_counts() if column in trace else pd.Series()
    return counts.index[counts > 0][:MOST_NAMES].tolist()
