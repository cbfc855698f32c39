"""The tab that lists the diagnosis, with a button for each fix."""

from __future__ import annotations

from functools import partial

import ipywidgets as ui

from ...analysis.diagnosis import diagnosis_of
from ...analysis.diagnosis.findings import NO_FINDINGS
from ...reporting import blocks
from ...reporting.rendering import as_html
from ...text import markup
from ..parts import Text, row
from .tab import Edit, Tab

MOST_FINDINGS = 10


class FindingsTab(Tab):
    def __init__(self, edit: Edit) -> None:
        self.findings, self._edit, self._done = ui.VBox([Text("Replaying possible fixes...")]), edit, False
        super().__init__(self.findings)

    def refresh(self) -> None:
        if self._done:
            return
        study, parts = self.draft.study, []
        for number, finding in enumerate(diagnosis_of(study)[:MOST_FINDINGS], 1):
            parts.append(Text(markup.joined(map(as_html, blocks.finding_blocks(number, finding)))))
            if finding.fix:
                parts.append(row(self.button("Try this fix alone", partial(self._try, finding.fix))))
        self.findings.children, self._done = parts or [Text(NO_FINDINGS)], True

    def _try(self, fix: str) -> None:
        self._edit(self.draft.study.system.apply(fix))
