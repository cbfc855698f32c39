"""The explorer's tab that edits, copies or removes a group, a classifier or any other rule."""

from __future__ import annotations

import re
from textwrap import shorten

import ipywidgets as ui

from ...errors import ConfigError
from ...systems.schedule import first_system
from ...text import markup
from ..parts import Text, follow, menu, row
from .tab import Edit, Tab

_HINT = "Pick a group, classifier or grant, and edit its text. The SQL tab has the resulting script."


class DefinitionsTab(Tab):
    """The system is built again from the edited statements, so the vendor's own rules check the edit, and its
    own migration says what to drop and create."""

    def __init__(self, edit: Edit) -> None:
        self.chosen, self._edit = menu([], 620), edit
        self.text = ui.Textarea(rows=8, layout={"width": "98%"})
        self._statements: list[str] = []
        actions = row(
            self.button("Save", self.save, primary=True),
            self.button("Add as a new one", self.add),
            self.button("Remove", self.remove),
        )
        super().__init__(Text(markup.paragraph(_HINT, "muted")), self.chosen, self.text, actions)
        follow(self._show, self.chosen)

    def refresh(self) -> None:
        system = first_system(self.draft.system)
        statements = re.split(r"(?<=;\n)|(?<=\nGO\n)", system.to_sql(since=system.bare()))
        if statements == self._statements:
            return  # what is being typed stays
        self._statements, index = statements, self.chosen.index or 0
        offered = [(shorten(text, 110), at) for at, text in enumerate(statements) if text not in ("", "GO\n")]
        self.chosen.options = offered
        self.chosen.index = min(index, len(offered) - 1) if offered else None
        self._show()

    def _show(self) -> None:
        at = self.chosen.value
        self.text.value = "" if at is None else self._statements[at].strip()

    def save(self) -> None:
        self._splice(self.chosen.value, self.text.value)

    def add(self) -> None:
        self._splice(None, self.text.value)

    def remove(self) -> None:
        self._splice(self.chosen.value, "", "Not removed, since the other statements would then fail")

    def _splice(self, at: int | None, text: str, refusal: str = "Not applied") -> None:
        edited = [*self._statements, ""]
        edited[-1 if at is None else at] = text and f"{text.strip().removesuffix(';')}\n;\n"
        bare = first_system(self.draft.system).bare()
        try:
            before, after = (bare.apply("".join(script)) for script in (self._statements, edited))
            if len(after.skipped) > len(before.skipped):
                raise ConfigError("that statement has no effect on the model")
            system = self.draft.system.apply(after.to_sql(since=before))
        except ConfigError as error:
            # The line would be one of a script that the user never sees.
            raise ConfigError(re.sub(r"^(line \d+: )?", f"{refusal}: ", str(error))) from None
        if system == self.draft.system:
            raise ConfigError("That changes nothing in the model.")
        self._edit(system)
