"""The pieces that every panel is made of."""

from __future__ import annotations

import asyncio
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any

import ipywidgets as ui
from markupsafe import Markup
from matplotlib.figure import Figure

from .. import plots
from ..text import markup

# Stands for a choice of None, which ipywidgets takes for no selection at all.
_NOT_SET = object()

_STYLE = """
.wlm-panel .widget-html-content { line-height: 1.45; min-width: 0; overflow-x: auto; }
.wlm-panel .widget-readout { min-width: 84px; max-width: 150px; text-align: left; margin-left: 10px; }
.wlm-panel .widget-tab-contents { padding: 10px 12px; }
.wlm-panel .wlm-numbers th, .wlm-panel .wlm-numbers td { padding: 3px 6px; }
.wlm-panel textarea { font-family: var(--jp-code-font-family, monospace); }
"""


class Text(ui.HTML):
    """Markup as it is, and anything else as text. Unlike a widget's description, it is never set as maths."""

    def __init__(self, content: Any = "", **layout: str) -> None:
        super().__init__(layout=layout)
        self.add_class("wlm")
        self.show(content)

    def show(self, *content: Any) -> None:
        self.value = str(Markup("").join(content))
        self.layout.display = None if self.value else "none"

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Show here why the input was refused, since an error in a callback would go unseen."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.show(markup.paragraph(error, "alert"))
        except Exception as error:
            self.show(markup.paragraph(f"Unexpected {type(error).__name__}: {error}", "alert"))
            raise
        else:
            self.show()


class Agenda:
    """Slow steps that wait for a pause. New ones replace the old, so that dragging builds no backlog."""

    # Seconds. In a drag the pause is longer, to outlast the browser's turn between two moves.
    PAUSE, PAUSE_IN_DRAG, DRAG = 0.02, 0.12, 0.4

    def __init__(self) -> None:
        self._steps: list[Callable[[], Any]] = []
        self._last_move = -inf

    def replace(self, *steps: Callable[[], Any]) -> None:
        self._steps = mine = list(steps)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            self.finish()
            return

        def advance() -> None:
            if self._steps is mine and mine:
                mine.pop(0)()
                loop.call_later(self.PAUSE, advance)

        dragging, self._last_move = loop.time() - self._last_move < self.DRAG, loop.time()
        loop.call_later(self.PAUSE_IN_DRAG if dragging else self.PAUSE, advance)

    def finish(self) -> None:
        while self._steps:
            self._steps.pop(0)()


class Chart(ui.Image):
    def __init__(self) -> None:
        super().__init__(format="png", layout={"max_width": "100%", "display": "none", "margin": "0"})

    def show(self, figure: Figure | None) -> None:
        self.layout.display = "none" if figure is None else None
        if figure is not None:
            self.layout.width = f"{figure.get_figwidth() * 96:.0f}px"
            self.value = plots.png(figure)


class Panel(ui.VBox):
    """Where no kernel runs, as in a saved notebook, a panel shows its chart and one line of text."""

    def __init__(self, children: Sequence[ui.Widget], chart: Chart, caption: str) -> None:
        style = ui.HTML(f"<style>{markup.STYLE}{_STYLE}</style>", layout={"display": "none"})
        super().__init__([style, *children])
        self.add_class("wlm-panel")
        self.chart, self.agenda, self._caption = chart, Agenda(), caption

    def __repr__(self) -> str:
        return f"[{self._caption}: run this cell to use them]"

    def close(self) -> None:
        for child in self.children:
            close_all(child)
        super().close()

    def _still(self) -> Chart:
        return self.chart

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        self.agenda.finish()
        picture = self._still().value
        still = {"image/png": b64encode(picture).decode()} if picture else {}
        return super()._repr_mimebundle_(**options) | {"text/plain": repr(self)} | still


def close_all(widget: ui.Widget) -> None:
    """With its parts: ipywidgets keeps each open widget, and so the trace that it works on."""
    for child in getattr(widget, "children", ()):
        close_all(child)
    widget.close()


def chooser(
    choices: Sequence[Any], value: Any, ordered: bool = True, names: Sequence[str] | None = None
) -> ui.Widget:
    """A slider, or a menu for choices that have no order."""
    if len(choices) == 2 and all(isinstance(choice, bool) for choice in choices):
        return ui.Checkbox(value, indent=False, layout={"width": "auto"})
    kind = ui.SelectionSlider if ordered and len(choices) > 1 else ui.Dropdown
    return kind(options=options(choices, names), index=list(choices).index(value), layout={"width": "290px"})


def options(choices: Sequence[Any], names: Sequence[str] | None = None) -> list[tuple[str, Any]]:
    values = [_NOT_SET if choice is None else choice for choice in choices]
    return list(zip(names or map(choice_name, choices), values, strict=True))


def chosen(control: ui.Widget) -> Any:
    return None if control.value is _NOT_SET else control.value


def choice_name(choice: Any) -> str:
    if isinstance(choice, float):
        return "no limit" if choice == inf else f"{choice:.10g}"
    return "not set" if choice is None else str(choice)


def labelled(name: Any, control: ui.Widget, width: int = 230) -> ui.HBox:
    return ui.HBox([Text(name, width=f"{width}px", flex="none"), control], layout={"align_items": "center"})


def row(*children: ui.Widget) -> ui.HBox:
    return ui.HBox(
        children, layout={"flex_flow": "row wrap", "align_items": "center", "grid_gap": "2px 12px"}
    )


def button(text: str, action: Callable[[], Any], primary: bool = False) -> ui.Button:
    pressed = ui.Button(description=text, button_style="primary" if primary else "", layout={"width": "auto"})
    pressed.on_click(lambda _: action())
    return pressed


def menu(items: Sequence[Any], width: int = 180) -> ui.Dropdown:
    return ui.Dropdown(options=items, layout={"width": f"{width}px"})


def field(placeholder: str, width: int = 180) -> ui.Text:
    return ui.Text(placeholder=placeholder, continuous_update=False, layout={"width": f"{width}px"})


def follow(action: Callable[[], Any], *controls: ui.Widget) -> None:
    for control in controls:
        control.observe(lambda _: action(), "value")
