"""Exasol's statements, applied to a database."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError
from ..systems.dispatch import Handler, at_end, commas, run_statements
from ..systems.statements import Script
from ..text.wording import some_of
from .groups import ATTRIBUTES, MAX_NAME, PARAMETERS, PUBLIC, SYS_GROUP, TIMEOUTS, Group, parse
from .routing import OWN_GROUP, roles_of

if TYPE_CHECKING:
    from .database import Database

PRIORITY, CONSUMER = "PRIORITY", "CONSUMER"
# The release notes spell the three limits this way.
_ALIASES = {f"max_{scope}_temp_dbram": f"{scope}_temp_db_ram_limit" for scope in ("group", "user", "session")}
_ONE_WORD_PRIVILEGES = ("ALL", "IMPORT", "EXPORT")
_PROGRAM = re.compile(
    r"(?i)\s*CREATE\s+(?!(?:USER|ROLE|TABLE|VIEW|SCHEMA|CONSUMER|PRIORITY)\b)"
    r"(?:\w+\s+){0,4}?(?:SCRIPT|FUNCTION)\b"
)


def _without_programs(sql: str) -> str:
    """Blank the bodies of scripts and functions, which are not SQL and end at a line that holds only "/"."""
    if not isinstance(sql, str):
        return sql
    lines = sql.split("\n")
    opened = None
    for at, line in enumerate(lines):
        if opened is None and _PROGRAM.match(line):
            opened = at
        elif opened is not None and line.strip() == "/":
            lines[opened : at + 1] = [_PROGRAM.findall(lines[opened])[0] + ";", *[""] * (at - opened)]
            opened = None
    return "\n".join(lines)


class Reader:
    """A database's parts, open to change while one script is read."""

    def __init__(self, database: Database, sql: str) -> None:
        self.database = database
        self.script = Script(_without_programs(sql), "exasol")
        self.generation = database.generation
        self.groups = dict(database.groups)
        self.default = database.default_group
        self.assigned = dict(database.assignments)
        self.held = {member: set(roles) for member, roles in database.held_roles.items()}
        self.kinds, self.created = dict(database.kinds), set(database.created_roles)
        self.revoked = set(database.revoked)
        self.parameters: dict[str, Any] = {}
        self.absent: dict[str, ConfigError] = {}  # groups that were dropped without existing

    def run(self) -> dict[str, Any]:
        """The database's fields after the script."""
        handlers: dict[str, Handler] = {}
        verbs = {"CREATE": self.create, "ALTER": self.alter, "DROP": self.drop, "RENAME": self.rename}
        for verb, method in (verbs | {"COMMENT ON": self.comment}).items():
            for generation in (PRIORITY, CONSUMER):
                handlers[f"{verb} {generation} GROUP"] = partial(self.in_generation, generation, method)
        for kind in ("USER", "ROLE"):
            handlers[f"CREATE {kind}"] = partial(self.create_grantee, kind)
            handlers[f"ALTER {kind}"] = partial(self.alter_grantee, kind)
            handlers[f"DROP {kind}"] = self.drop_grantee
        handlers["GRANT PRIORITY"], handlers["REVOKE PRIORITY"] = self.grant_priority, self.revoke_priority
        handlers["GRANT"], handlers["REVOKE"] = partial(self.grant, "TO"), partial(self.grant, "FROM")
        handlers["ALTER SYSTEM SET"] = self.alter_system
        watched = (
            "PRIORITY GROUP",
            "CONSUMER GROUP",
            "GRANT PRIORITY",
            "REVOKE PRIORITY",
            "SET CONSUMER_GROUP",
        )
        skipped = run_statements(self.script, handlers, watched)
        for error in self.absent.values():
            raise error
        return self.parameters | {
            "generation": self.generation,
            "all_groups": tuple(group for _, group in sorted(self.groups.items())),
            "default_group": self.default,
            "assignments": tuple(sorted(self.assigned.items())),
            "members": frozenset((role, member) for member, roles in self.held.items() for role in roles),
            "revoked": frozenset(
                (role, holder)
                for role, holder in self.revoked
                if not (role in self.held.get(holder, ()) if role else holder in self.assigned)
            ),
            "kinds": tuple(sorted(self.kinds.items())),
            "created_roles": frozenset(self.created),
            "skipped": tuple(skipped),
        }

    def speak(self, generation: str) -> None:
        """Note which generation's syntax is in use, and refuse it where the version lacks it."""
        if self.database.version is not None and generation != self.generation:
            exist = "exist from 7.0" if generation == CONSUMER else "were replaced by consumer groups in 7.0"
            raise ConfigError(f"{generation.lower()} groups {exist}, and this is {self.database.version}")
        if self.generation != CONSUMER:
            self.generation = generation

    def in_generation(self, generation: str, method: Any) -> bool | None:
        self.speak(generation)
        if self.database.release < (6, 1):
            raise ConfigError("before 6.1 the groups are fixed: LOW, MEDIUM and HIGH")
        return method(generation)

    # Groups

    def group_name(self) -> str:
        token = self.script.name("a group's name")
        if not 0 < len(token.text) <= MAX_NAME:
            self.script.fail(f"a name has 1 to {MAX_NAME} characters, not {len(token.text)}", token)
        return (
            token.text
            if token.kind == "name" or (token.kind == "string" and token.text in self.groups)
            else token.text.upper()
        )

    def existing(self) -> Group:
        name = self.group_name()
        if name not in self.groups:
            raise ConfigError(f"group {name} does not exist; there are {some_of(self.groups, 20)}")
        return self.groups[name]

    def new_name(self) -> str:
        if (name := self.group_name()) in self.groups:
            raise ConfigError(f"group {name} already exists")
        self.absent.pop(name, None)
        return name

    def attributes(self, generation: str) -> dict[str, Any]:
        known = ("weight",) if generation == PRIORITY else ATTRIBUTES
        values: dict[str, Any] = {}
        for _ in commas(self.script):
            token = self.script.name("an attribute")
            name = _ALIASES.get(token.text.lower(), token.text.lower())
            if name not in known:
                self.script.fail(f"unknown attribute {token}; use {', '.join(known).upper()}", token)
            if name in values:
                self.script.fail(f"{name.upper()} is given twice", token)
            if name in TIMEOUTS and self.database.release < (7, 1):
                self.script.fail(f"a group's {name.upper()} exists from 7.1", token)
            values[name] = self.value(name)
        return dict.fromkeys(ATTRIBUTES[:2], values["weight"]) if generation == PRIORITY else values

    def value(self, name: str) -> int | None:
        self.script.expect("=")
        token = self.script.value()
        if self.script.peek().kind == "word" and self.script.peek().start == token.stop:
            self.script.fail(f"{name.upper()} needs quotes around a size with a unit, as in '10G'")
        with self.script.blame(token):
            return parse(name, token.text)

    def create(self, generation: str) -> None:
        name = self.new_name()
        self.script.expect("WITH")
        values = self.attributes(generation)
        if "cpu_weight" not in values:
            raise ConfigError(f"consumer group {name} needs a CPU_WEIGHT")
        self.groups[name] = Group(name, **{"precedence": values["cpu_weight"], **values})

    def alter(self, generation: str) -> None:
        group = self.existing()
        self.script.expect("SET")
        self.groups[group.name] = replace(group, **self.attributes(generation))

    def drop(self, _: str) -> bool:
        token, name = self.script.peek(), self.group_name()
        if name not in self.groups:
            # Dumps drop each group before they create it. Any other drop of a missing group is a mistake.
            self.absent[name] = ConfigError(f"line {token.line}: group {name} does not exist")
            return False
        if name in (self.default, SYS_GROUP):
            raise ConfigError(
                f"{name} is the {'default' if name == self.default else 'system'} group and cannot be dropped"
            )
        del self.groups[name]
        self.assigned = {holder: group for holder, group in self.assigned.items() if group != name}
        return True

    def rename(self, _: str) -> None:
        old = self.existing()
        if old.name == SYS_GROUP:
            raise ConfigError(f"{SYS_GROUP} cannot be renamed")
        self.script.expect("TO")
        name = self.new_name()
        self.groups[name] = replace(
            self.groups.pop(old.name), name=name, former_names=(*old.former_names, old.name)
        )
        self.assigned = {
            holder: name if group == old.name else group for holder, group in self.assigned.items()
        }
        self.default = name if self.default == old.name else self.default

    def comment(self, _: str) -> None:
        group = self.existing()
        self.script.expect("IS")
        text = "" if self.script.accept("NULL") else self.script.name("a comment").text
        self.groups[group.name] = replace(group, comment=text)

    def alter_system(self) -> bool:
        name = self.script.name("a parameter").text.lower()
        if name in ("default_priority_group", "default_consumer_group"):
            self.speak(name.split("_")[1].upper())
            self.script.expect("=")
            self.default = self.existing().name
        elif name in PARAMETERS:
            if name != "query_timeout":
                self.speak(CONSUMER)
            self.parameters[name] = self.value(name)
        else:
            return False
        return True

    # Users and roles

    def grantee(self) -> str:
        return self.script.name("a user or role").text.upper()

    def grant_priority(self) -> None:
        self.speak(PRIORITY)
        self.script.accept("GROUP")
        group = self.existing()
        self.script.expect("TO")
        self.assigned |= {self.grantee(): group.name for _ in commas(self.script)}

    def revoke_priority(self) -> None:
        self.speak(PRIORITY)
        self.script.accept("GROUP")
        self.script.expect("FROM")
        for _ in commas(self.script):
            self.unassign(self.grantee())

    def unassign(self, holder: str) -> None:
        # A holder whom the configuration already lists is known to have no group.
        if self.assigned.pop(holder, None) is None and holder not in self.kinds:
            self.revoked.add((OWN_GROUP, holder))

    def create_grantee(self, kind: str) -> bool:
        name = self.grantee()
        self.kinds[name] = kind
        if kind == "ROLE":
            self.created.add(name)
        return kind == "ROLE"

    def alter_grantee(self, kind: str) -> bool:
        name = self.grantee()
        if not self.script.accept("SET"):
            return False
        if self.script.at("PASSWORD_EXPIRY_POLICY"):
            return False
        self.script.expect("CONSUMER_GROUP =")
        self.speak(CONSUMER)
        if self.kinds.get(name, kind) != kind:
            raise ConfigError(f"{name} is a {self.kinds[name].lower()}, not a {kind.lower()}")
        if self.script.accept("NULL"):
            self.unassign(name)
        else:
            self.assigned[name] = self.existing().name
        self.kinds[name] = kind
        return True

    def drop_grantee(self) -> None:
        self.script.accept("IF EXISTS")
        name = self.grantee()
        self.script.accept("CASCADE")
        if name in ("SYS", "DBA", PUBLIC):
            raise ConfigError(f"{name} is built in and cannot be dropped")
        self.created.discard(name)
        for part in (self.assigned, self.held, self.kinds):
            part.pop(name, None)
        for roles in self.held.values():
            roles.discard(name)

    def grant(self, preposition: str) -> bool:
        script, roles = self.script, []
        if script.accept("ALL ROLES"):
            return self.all_roles(preposition)
        for _ in commas(script):
            if script.peek().keyword in _ONE_WORD_PRIVILEGES or script.peek(1).keyword not in (
                ",",
                preposition,
            ):
                return self.privilege()
            roles.append(self.grantee())
        script.expect(preposition)
        self.change_roles(roles, preposition)
        return True

    def all_roles(self, preposition: str) -> bool:
        self.script.expect(preposition)
        roles = [name for name, kind in self.kinds.items() if kind == "ROLE" and name != PUBLIC]
        self.change_roles(roles, preposition)
        return True

    def privilege(self) -> bool:
        """Pass over a privilege's name, which may hold the words that mark a group statement."""
        while not at_end(self.script) and self.script.peek().keyword not in ("TO", "FROM"):
            self.script.take()
        return False

    def change_roles(self, roles: list[str], preposition: str) -> None:
        for member in [self.grantee() for _ in commas(self.script)]:
            held = self.held.setdefault(member, set())
            for role in roles:
                if preposition == "FROM":
                    if role not in held and role in self.assigned:
                        self.revoked.add((role, member))
                    held.discard(role)
                    continue
                if self.kinds.setdefault(role, "ROLE") != "ROLE":
                    raise ConfigError(f"{role} is a user, not a role")
                if member == role or member in roles_of(role, self.held):
                    raise ConfigError(f"granting {role} to {member} would make a role hold itself")
                held.add(role)
        self.script.accept("WITH ADMIN OPTION")
