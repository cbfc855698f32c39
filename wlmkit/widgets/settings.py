"""Controls for a system's settings."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as ui
from markupsafe import Markup

from ..errors import ConfigError
from ..systems.system import Setting, System
from ..text import markup
from .parts import Text, choice_name, chooser, chosen, close_all, labelled, options, row

Key = tuple[str | None, str]


class SettingControls(ui.VBox):
    """`system` follows the controls. A value that the vendor would refuse is explained and left pending, and
    takes effect if another control makes it valid."""

    def __init__(
        self,
        system: System,
        wanted: Callable[[Setting], bool],
        on_change: Callable[[System], None],
        divider: ui.Widget | None = None,
    ) -> None:
        """A `divider` stands between the settings of the whole system and those of the group it names."""
        self._rows, self.problem = row(), Text()
        super().__init__([self._rows, self.problem])
        self._on_change, self._divider = on_change, divider
        self.controls: dict[Key, ui.Widget] = {}
        self._wanted = wanted
        self.load(system)

    def load(self, system: System) -> None:
        """Show another system, without reporting it as a change."""
        self.system = system
        self._pending: dict[Key, Any] = {}
        # Each move of one control starts from the same system, so that moving it back undoes everything.
        self._dragged: tuple[Key, System, Setting] | None = None
        self._syncing = False
        self.problem.show()
        self._sync()

    def _sync(self, held: Key | None = None) -> None:
        self._settings = {(s.group, s.name): s for s in self.system.settings()}
        ordered = sorted(self._settings.items(), key=lambda item: item[1].group is not None)
        shown = {key: setting for key, setting in ordered if self._wanted(setting)}
        if list(shown) != list(self.controls):
            self._build(shown)
            return
        self._syncing = True
        for key, setting in shown.items():
            if key != held and key not in self._pending:
                _set(self.controls[key], setting)
        self._syncing = False

    def _build(self, shown: dict[Key, Setting]) -> None:
        self.controls = {key: chooser(s.choices, s.value, names=_names(s)) for key, s in shown.items()}
        rows = []
        for (group, name), control in self.controls.items():
            control.observe(partial(self._moved, (group, name)), "value")
            owner = Markup("<b>{}</b> ").format(group) if group and not self._divider else Markup()
            rows.append(labelled(owner + name.lower(), control, 255 if self._divider else 330))
        if self._divider and any(group for group, _ in shown):
            rows.insert(sum(group is None for group, _ in shown), self._divider)
        replaced, self._rows.children = set(self._rows.children) - {self._divider}, rows
        for old in replaced:
            close_all(old)

    def _moved(self, key: Key, _: Any) -> None:
        if self._syncing:
            return
        if self._dragged is None or self._dragged[0] != key:
            self._dragged = key, self.system, self._settings[key]
        before, setting = self._dragged[1:]
        value = chosen(self.controls[key])
        self._pending.pop(key, None)
        refusals, system = [], self.system
        try:
            system = before if value == setting.value else before.apply(setting.sql(value))
        except ConfigError as error:
            refusals.append(_refusal(key, value, error))
        waiting, self._pending = self._pending, {key: value} if refusals else {}
        for other, wish in waiting.items():
            try:
                current = {(s.group, s.name): s for s in system.settings()}
                system = system.apply(current[other].sql(wish)) if other in current else system
                self._dragged = None
            except ConfigError as error:
                self._pending[other] = wish
                refusals.append(_refusal(other, wish, error))
        self.problem.show(*refusals)
        if system != self.system:
            self.system = system
            self._sync(held=key)
            self._on_change(system)


def _set(control: ui.Widget, setting: Setting) -> None:
    if isinstance(control, ui.Checkbox):
        control.value = setting.value
        return
    if list(control.options) != (offered := options(setting.choices, _names(setting))):
        control.options = offered
    control.index = setting.choices.index(setting.value)


def _names(setting: Setting) -> list[str]:
    """Vendors write "no limit", which is the last choice, as 0, -1 or the largest integer."""
    unit = setting.unit and f" {setting.unit}"
    names = [choice_name(choice) + unit * (choice is not None) for choice in setting.choices]
    before, last = (setting.choices * 2)[-2:]
    if all(isinstance(choice, int | float) for choice in (before, last)) and (
        last < before or last == 2**31 - 1
    ):
        names[-1] = "no limit"
    return names


def _refusal(key: Key, value: Any, error: ConfigError) -> Markup:
    name, reason = " ".join(filter(None, key)), str(error).removeprefix("line 1: ")
    return markup.paragraph(f"{name} = {choice_name(value)} is not applied: {reason}", "alert")
