"""The tab that sends a user's requests to another group."""

from __future__ import annotations

from ... import metrics
from ...analysis.study import Study
from ...errors import ConfigError
from ...systems.schedule import first_system
from ...text import markup
from ..parts import Text, menu, row
from .tab import Edit, Tab, commonest


class RoutingTab(Tab):
    _OWN = "a new group of their own"

    def __init__(self, study: Study, edit: Edit) -> None:
        self.user, self.group = menu(commonest(study.trace, "user")), menu([], 220)
        self.label = menu(
            [("with any label", None), *((f"labelled {n}", n) for n in commonest(study.trace, "label"))]
        )
        self.routes, self._edit = Text(), edit
        send = self.button("Apply", self.route, primary=True)
        send.disabled = not self.user.options
        super().__init__(row(Text("Send"), self.user, self.label, Text("to"), self.group, send), self.routes)

    def refresh(self) -> None:
        system, run, chosen = self.draft.system, self.draft.run, self.group.value
        names = dict.fromkeys(
            [*(s.group for s in system.settings() if s.group), *first_system(system).table().index]
        )
        self.group.options = [(self._OWN, None), *((str(name), name) for name in names)]
        self.group.index = list(names).index(chosen) + 1 if chosen in names else 0
        by = [name for name in ("user", "label", "classifier", "group") if name in run]
        self.routes.show(markup.table(metrics.summary(run, by)[["requests", "failed", "wait_p95"]], 20))

    def route(self) -> None:
        system, trace = self.draft.system, self.draft.study.load.trace
        user, label, group = self.user.value, self.label.value, self.group.value
        sql = (
            system.isolate(trace, user, label) if group is None else system.assign(trace, user, group, label)
        )
        if sql is None:
            raise ConfigError(f"this system cannot send those requests to {group or self._OWN}")
        self._edit(system.apply(sql))
