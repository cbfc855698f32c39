"""The tab that applies statements, and shows the script and its rollback."""

from __future__ import annotations

import ipywidgets as ui

from ...inputs import skipped_by
from ...reporting import blocks
from ...text import markup
from ..parts import Text, row
from .tab import Edit, Tab, copyable


class SqlTab(Tab):
    def __init__(self, edit: Edit) -> None:
        self.statements = ui.Textarea(
            placeholder="Statements to try, in the vendor's SQL", rows=4, layout={"width": "98%"}
        )
        self.scripts, self._skipped, self._edit = Text(), Text(), edit
        apply = row(self.button("Apply statements", self.apply, primary=True))
        super().__init__(self.statements, apply, self._skipped, self.scripts)

    def apply(self) -> None:
        system = self.draft.system.apply(self.statements.value)
        lines = skipped_by(system)
        self._skipped.show(
            *(markup.paragraph(f"No effect on the model: {line}", "warning") for line in lines[:10])
        )
        self.statements.value = self.statements.value if lines else ""
        self._edit(system)

    def refresh(self) -> None:
        script, rollback = blocks.scripts(self.draft.study, self.draft.system)
        parts = {"The migration script": copyable(script), "Its rollback": copyable(rollback)}
        parts["The configuration"] = markup.table(self.draft.system.table())
        self.scripts.show(*(markup.paragraph(name, "lead") + part for name, part in parts.items() if part))
