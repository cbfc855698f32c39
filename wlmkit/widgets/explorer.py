"""The workbench: settings beside their effect, and a tab for each further question."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import ipywidgets as ui
import pandas as pd
from markupsafe import Markup

from ..analysis.study import Study
from ..errors import TraceError
from ..metrics.timelines import Window
from ..reporting import blocks
from ..reporting.rendering import as_html
from ..systems.system import Setting, System
from ..text import markup
from .draft import Draft
from .files import Files
from .parts import Chart, Panel, Text, button, follow, labelled, menu, row
from .settings import SettingControls
from .tabs.advisor import AdvisorTab
from .tabs.definitions import DefinitionsTab
from .tabs.findings import FindingsTab
from .tabs.request import RequestTab
from .tabs.routing import RoutingTab
from .tabs.sql import SqlTab
from .tabs.tab import Tab
from .tabs.timeline import TimelineTab
from .window import WindowPicker


def explore(
    trace: pd.DataFrame | None = None, system: System | None = None, what_if: System | None = None
) -> Explorer:
    """A workbench for `trace`, which ran on `system`; it asks for files if either is missing.

    Its `system` is the one being edited, `sql` the script that gets there, and `run` its replay.
    """
    return Explorer(trace, system, what_if)


class Explorer(Panel):
    def __init__(self, trace: pd.DataFrame | None, system: System | None, what_if: System | None) -> None:
        self.heading, self.numbers, self.remarks, self.problem = Text(), Text(), Text(), Text()
        self.numbers.add_class("wlm-numbers")
        self.files = Files(self.start, trace, system)
        self._body = ui.VBox([self.files])
        super().__init__([self.heading, self._body], Chart(), "The explorer's controls")
        self._draft: Draft | None = None
        if trace is not None and system is not None:
            self.start(trace, system, what_if)
        else:
            self.heading.show(
                markup.paragraph("Upload the exports, and the DDL that they ran under.", "lead")
            )

    @property
    def draft(self) -> Draft:
        if self._draft is None:
            raise TraceError("the explorer has no trace yet: upload the exports first")
        return self._draft

    @property
    def trace(self) -> pd.DataFrame:
        return self.draft.study.trace

    @property
    def run(self) -> pd.DataFrame:
        return self.draft.run

    @property
    def sql(self) -> str:
        return blocks.scripts(self.draft.study, self.system)[0]

    @property
    def system(self) -> System:
        return self.draft.system

    @system.setter
    def system(self, system: System) -> None:
        self._list_groups(system)
        self.settings.load(system)
        self._edited(system)

    def start(self, trace: pd.DataFrame, system: System, what_if: System | None = None) -> None:
        """Start again on another trace."""
        study = Study(trace, system)
        if trace.empty:
            raise TraceError("the trace has no requests to explore")
        trust = as_html(blocks.trust(study.fidelity()))
        title = Markup("<p><b>{}</b> &middot; {}</p>").format(system.title, blocks.extent(study.baseline))
        self._draft = Draft(study, system)
        self.heading.show(title, trust)
        self._lay_out(study)
        self.system = what_if or system

    def _lay_out(self, study: Study) -> None:
        def edit(system: System) -> None:
            self.system = system

        self.group = menu([], 290)
        divider = labelled(Markup("<b>Group</b>"), self.group, 255)
        self.settings = SettingControls(study.system, self._is_shown, self._edited, divider)
        follow(lambda: self.settings.load(self.settings.system), self.group)
        self.window = WindowPicker(study.baseline, self._zoomed)
        self.timeline = TimelineTab(self.chart)
        self.pages: dict[str, Tab] = {
            "Timeline": self.timeline,
            "Why it waited": RequestTab(),
            "Findings": FindingsTab(edit),
            "Routing": RoutingTab(study, edit),
            "Definitions": DefinitionsTab(edit),
            "Advisor": AdvisorTab(study, edit),
            "SQL": SqlTab(edit),
        }
        self.tabs = ui.Tab([*self.pages.values(), self.files], titles=[*self.pages, "Files"])
        self.tabs.observe(lambda _: self._show_tab(), "selected_index")
        reset = button("Undo all changes", lambda: edit(study.system))
        controls = [self.settings, row(reset)]
        results = [self.problem, self.numbers, self.remarks]
        sides = [
            ui.VBox(controls, layout={"width": "565px", "flex": "none"}),
            ui.VBox(results, layout={"flex": "1 1 580px", "min_width": "0"}),
        ]
        top = ui.HBox(sides, layout={"flex_flow": "row wrap", "grid_gap": "4px 12px", "margin": "6px 0"})
        self._body.children = [top, self.window, self.tabs]

    def _still(self) -> Chart:
        return self.timeline.before if self._draft and not self._draft.is_changed else self.chart

    def _is_shown(self, setting: Setting) -> bool:
        return setting.group in (None, self.group.value)

    def _list_groups(self, system: System) -> None:
        """The groups that hold the system longest come first."""
        busy = self.draft.study.baseline.groupby("group", observed=True)["duration"].sum()
        names = dict.fromkeys(setting.group for setting in system.settings() if setting.group)
        groups, chosen = tuple(sorted(names, key=lambda name: -busy.get(name, 0))), self.group.value
        if groups != self.group.options:
            self.group.options = groups
            self.group.value = chosen if chosen in groups else next(iter(groups), None)

    def _edited(self, system: System) -> None:
        self._update(system=system)

    def _zoomed(self, window: Window | None) -> None:
        self._update(window=window)

    def _update(self, **changed: Any) -> None:
        """The numbers now; the open tab, and then the range, once the controls pause."""
        self._draft = draft = replace(self.draft, **changed)
        table = Markup()
        with self.problem.explaining():
            table = markup.table(blocks.outlook(draft.estimate()), most_rows=20)
        self.numbers.show(table)
        self.remarks.layout.visibility = "hidden"
        self.agenda.replace(self._show_tab, self._show_range)

    def _show_tab(self) -> None:
        page = self.tabs.children[self.tabs.selected_index]
        if isinstance(page, Tab):
            page.present(self.draft)

    def _show_range(self) -> None:
        draft = self.draft
        if not self.numbers.value:
            return
        with self.problem.explaining():
            self.numbers.show(markup.table(blocks.outlook(draft.table()), most_rows=20))
            notes = draft.prediction.notes if draft.is_changed else ("Move a control to try a change.",)
            cost = blocks.cost(draft.study.system, draft.system)
            self.remarks.show(markup.paragraph(cost), *(markup.paragraph(note, "muted") for note in notes))
            self.remarks.layout.visibility = None
