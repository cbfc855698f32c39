"""A pool's configuration while a script changes it. Each change is refused where Synapse refuses it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...errors import ConfigError
from ..levels import RESOURCE_CLASSES
from ..objects import (
    MAX_CLASSIFIERS,
    Classifier,
    Definition,
    Group,
    Kind,
    Membership,
    check_groups,
    check_name,
)

if TYPE_CHECKING:
    from ..pool import Pool


class Draft:
    def __init__(self, pool: Pool) -> None:
        self.level, self.result_cache, self.database = pool.level, pool.result_cache, pool.database
        self.cache_stated = pool.cache_stated
        self.groups = {group.name.lower(): group for group in pool.groups}
        self.classifiers = {classifier.name.lower(): classifier for classifier in pool.classifiers}
        self.members = {membership.key: membership for membership in pool.members}
        self.former_members = {membership.key: membership for membership in pool.former_members}
        self.definitions = {definition.key: definition for definition in pool.definitions}

    def fields(self) -> dict[str, Any]:
        return {name: tuple(v.values()) if isinstance(v, dict) else v for name, v in vars(self).items()}

    def _user_group(self, name: str, verb: str) -> Group:
        if name.lower() in RESOURCE_CLASSES:
            raise ConfigError(f"{name!r} is a system workload group, which cannot be {verb}")
        if name.lower() not in self.groups:
            known = ", ".join(repr(group.name) for group in self.groups.values()) or "only the system's"
            raise ConfigError(f"workload group {name!r} does not exist; the groups are {known}")
        return self.groups[name.lower()]

    def _store(self, group: Group) -> None:
        group.check()
        self.groups[group.name.lower()] = group
        check_groups(self.groups.values())

    def create_group(self, name: str, options: dict[str, Any]) -> None:
        if name.lower() in self.groups:
            raise ConfigError(f"workload group {name!r} already exists")
        self._store(Group(name, **{"request_max_percent": options["request_min_percent"], **options}))

    def alter_group(self, name: str, options: dict[str, Any]) -> None:
        group = self._user_group(name, "altered")
        if group.request_max_percent == group.request_min_percent and "request_min_percent" in options:
            options = {"request_max_percent": options["request_min_percent"], **options}
        self._store(replace(group, **options))

    def drop_group(self, name: str) -> None:
        group = self._user_group(name, "dropped")
        if users := [repr(each.name) for each in self.classifiers.values() if each.group == group.name]:
            raise ConfigError(
                f"workload group {name!r} cannot be dropped before classifier {', '.join(users)}"
            )
        del self.groups[name.lower()]

    def create_classifier(self, name: str, options: dict[str, Any]) -> None:
        if name.lower() in self.classifiers:
            raise ConfigError(f"classifier {name!r} already exists")
        if len(self.classifiers) == MAX_CLASSIFIERS:
            raise ConfigError(f"a pool can have at most {MAX_CLASSIFIERS} user-defined classifiers")
        group = options["group"].lower()
        if group not in RESOURCE_CLASSES:
            group = self._user_group(options["group"], "used").name
        classifier = Classifier(name, **{**options, "group": group})
        classifier.check()
        self.classifiers[name.lower()] = classifier

    def drop_classifier(self, name: str) -> None:
        if name.lower() in RESOURCE_CLASSES:
            raise ConfigError(f"{name!r} is a system classifier, which cannot be dropped")
        if self.classifiers.pop(name.lower(), None) is None:
            raise ConfigError(f"classifier {name!r} does not exist")

    def change_member(self, adding: bool, membership: Membership) -> None:
        role, member = key = membership.key
        check_name(role, "a role's name")
        check_name(member, "a member's name")
        if role in ("smallrc", "public"):
            raise ConfigError(f"everyone has {role} by default, so its members cannot be changed")
        if role == member:
            raise ConfigError(f"{membership.role!r} cannot be a member of itself")
        if adding:
            self.former_members.pop(key, None)
            self.members.setdefault(key, membership)
        elif self.members.pop(key, None) is None:
            self.former_members.setdefault(key, membership)

    def define(self, definition: Definition) -> None:
        self.definitions[definition.key] = definition

    def undefine(self, kind: Kind, name: str) -> None:
        self.definitions.pop((kind, name), None)
        if kind in ("USER", "ROLE"):
            self.members = {key: membership for key, membership in self.members.items() if name not in key}
