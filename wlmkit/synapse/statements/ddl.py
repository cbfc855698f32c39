"""Runs a T-SQL script against a pool's configuration."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING, Any

from ...errors import ConfigError
from ...systems.statements import Script, Token
from ..levels import level_named
from ..objects import CLASSIFIER_OPTIONS, GROUP_OPTIONS, Definition, Kind, Membership
from . import guards
from .boundaries import at_go, previous, qualified_name, skip_batch, skip_statement
from .draft import Draft
from .options import read_options

if TYPE_CHECKING:
    from ..pool import Pool

MAX_NESTING = 50

Change = Callable[[], None]
_KINDS: tuple[Kind, ...] = ("USER", "ROLE", "VIEW", "EXTERNAL TABLE", "SECURITY POLICY")
_ROUTINES = ("PROC", "PROCEDURE", "FUNCTION", "TRIGGER")
_BUILDERS = ("DECLARE", "EXEC", "EXECUTE", "SET")
_WORKLOAD_DDL = re.compile(r"\s*(CREATE|ALTER|DROP)\s+WORKLOAD\s", re.IGNORECASE)
_ABOUT_PRINCIPALS = {
    *("DATABASE_PRINCIPALS", "DATABASE_ROLE_MEMBERS", "SYSUSERS"),
    *("DATABASE_PRINCIPAL_ID", "IS_ROLEMEMBER", "USER_ID"),
}


class Reach(IntEnum):
    """Whether control gets to a statement."""

    NEVER = 0
    UNKNOWN = 1
    ASSUMED = 2  # behind a test for a user or role, which a pool cannot know all of
    SURELY = 3


def run(pool: Pool, sql: str) -> dict[str, Any]:
    """The pool's fields after the script."""
    runner = _Runner(Script(sql, "tsql"), Draft(pool), [])
    runner.batches(Reach.SURELY, 0)
    return {**runner.draft.fields(), "skipped": tuple(runner.skipped)}


class _Runner:
    def __init__(self, script: Script, draft: Draft, skipped: list[str]) -> None:
        self.script, self.draft, self.skipped = script, draft, skipped
        self.ceiling = Reach.SURELY  # lowered by RETURN, until the batch ends

    def batches(self, reach: Reach, depth: int) -> None:
        script = self.script
        while not script.done:
            if at_go(script):
                line, self.ceiling = script.take().line, Reach.SURELY
                if script.peek().kind == "number" and script.peek().line == line:
                    script.take()
            elif script.at("END") or script.at("ELSE"):
                script.fail(f"{script.peek().keyword} has no matching BEGIN or IF")
            else:
                self.statement(reach, depth)

    def statement(self, reach: Reach, depth: int) -> None:
        script, first, reach = self.script, self.script.peek(), min(reach, self.ceiling)
        if depth > MAX_NESTING:
            script.fail(f"IF, BEGIN and EXEC can be nested at most {MAX_NESTING} deep")
        if script.done or at_go(script):
            script.fail(f"expected a statement, found {first}")
        if script.accept(";"):
            return
        if script.at("IF") or script.at("WHILE"):
            self._conditional(reach, depth + 1)
        elif script.at("BEGIN") and script.peek(1).keyword not in ("TRAN", "TRANSACTION"):
            self._block(reach, depth + 1)
        elif (text := self._literal_batch()) is not None:
            self._nested(text, first, reach, depth + 1)
        else:
            self._simple(reach)
        script.accept(";")

    def _conditional(self, reach: Reach, depth: int) -> None:
        script = self.script
        keyword, opening = script.take(), script.position
        skip_statement(script, "IF")
        words = {
            token.text.upper() for token in script.tokens[opening : script.position] if token.kind != "string"
        }
        holds = None
        if keyword.keyword == "IF" and reach:
            holds = guards.evaluate(script.sql[keyword.stop : previous(script).stop], self.draft)
        if holds is None:
            about_principals = words & _ABOUT_PRINCIPALS and not any(w.startswith("WORKLOAD_") for w in words)
            then = otherwise = Reach.ASSUMED if about_principals else Reach.UNKNOWN
        else:
            then, otherwise = (Reach.SURELY, Reach.NEVER) if holds else (Reach.NEVER, Reach.SURELY)
        self.statement(min(reach, then), depth)
        if script.accept("ELSE"):
            self.statement(min(reach, otherwise), depth)

    def _block(self, reach: Reach, depth: int) -> None:
        script = self.script
        begin = script.take()
        kind = script.take().keyword if script.at("TRY") or script.at("CATCH") else ""
        while not script.accept(f"END {kind}"):
            if script.done or at_go(script) or script.at("END"):
                script.fail(f"BEGIN {kind}".strip() + " has no END in its batch", begin)
            self.statement(Reach.NEVER if kind == "CATCH" else reach, depth)

    def _literal_batch(self) -> str | None:
        """The text of EXEC('...') or EXEC sp_executesql '...', where it is a single literal."""
        script, start = self.script, self.script.position
        if script.accept("EXEC") or script.accept("EXECUTE"):
            wrapped = script.accept("(")
            if wrapped or self._procedure() == "sp_executesql":
                text = script.take()
                if text.kind == "string" and (script.accept(")") if wrapped else not script.at(",")):
                    return text.text
        script.position = start
        return None

    def _nested(self, sql: str, first: Token, reach: Reach, depth: int) -> None:
        try:
            inner = Script(sql, "tsql")
        except ConfigError as error:
            self.script.fail(f"in the text given to EXEC, {error}", first)
        inner.tokens = [replace(token, line=token.line + first.line - 1) for token in inner.tokens]
        _Runner(inner, self.draft, self.skipped).batches(reach, depth)

    def _simple(self, reach: Reach) -> None:
        script, first, start = self.script, self.script.peek(), self.script.position
        needs = Reach.ASSUMED
        change = self._workload() or self._database() or self._membership()
        if change is None:
            script.position, needs = start, Reach.UNKNOWN
            change = self._definition()
        if change is None:
            script.position = start
            self._unrelated()
            strings = (token for token in script.tokens[start : script.position] if token.kind == "string")
            if (
                reach
                and first.keyword in _BUILDERS
                and any(_WORKLOAD_DDL.match(token.text) for token in strings)
            ):
                script.fail("a workload statement that is put together at run time cannot be followed", first)
            if first.keyword == "RETURN" and reach == Reach.SURELY:
                self.ceiling = Reach.NEVER
        if change is None or reach == Reach.NEVER:
            self.skipped.append(script.excerpt(first))
        elif reach < needs:
            script.fail(
                "cannot tell whether this statement runs: only conditions on the workload management "
                "catalog views, or on users and roles, can be evaluated",
                first,
            )
        else:
            with script.blame(first):
                change()

    def _unrelated(self) -> None:
        script = self.script
        if script.peek(2).keyword in ("GROUP", "CLASSIFIER") and get_close_matches(
            script.peek(1).keyword[:20], ["WORKLOAD"], cutoff=0.7
        ):
            script.fail(f"expected CREATE, ALTER or DROP WORKLOAD, found {script.peek()} {script.peek(1)}")
        defining = script.accept("CREATE OR ALTER") or script.at("CREATE") or script.at("ALTER")
        first = script.take().keyword
        if defining and (first in _ROUTINES or script.peek().keyword in _ROUTINES):
            skip_batch(script)  # the body runs when it is called, not now
        else:
            skip_statement(script, first)

    def _workload(self) -> Change | None:
        script, draft, verb = self.script, self.draft, self.script.peek().keyword
        if verb not in ("CREATE", "ALTER", "DROP") or not script.accept(f"{verb} WORKLOAD"):
            return None
        if script.at("CLASSIFIER") and verb == "ALTER":
            script.fail("a classifier cannot be altered: drop it and create it again")
        if not (script.at("GROUP") or script.at("CLASSIFIER")):
            script.fail(f"expected GROUP or CLASSIFIER, found {script.peek()}")
        is_group = script.take().keyword == "GROUP"
        if script.at("IF") or script.at("WITH"):
            script.fail(f"expected a name, found {script.peek()}")
        name = script.name().text
        if verb == "DROP":
            return partial(draft.drop_group if is_group else draft.drop_classifier, name)
        if not is_group:
            return partial(
                draft.create_classifier, name, read_options(script, CLASSIFIER_OPTIONS, required=2)
            )
        options = read_options(script, GROUP_OPTIONS, required=3 if verb == "CREATE" else 0)
        if script.at("USING"):
            script.fail("USING belongs to SQL Server's Resource Governor, not to Synapse")
        return partial(draft.create_group if verb == "CREATE" else draft.alter_group, name, options)

    def _database(self) -> Change | None:
        script, start = self.script, self.script.position
        if not script.accept("ALTER DATABASE"):
            return None
        name = script.take()
        fields: dict[str, Any] = {}
        if script.at("SET") and get_close_matches(
            script.peek(1).keyword[:30], ["RESULT_SET_CACHING"], cutoff=0.8
        ):
            script.expect("SET RESULT_SET_CACHING")
            if not (script.at("ON") or script.at("OFF")):
                script.fail(f"RESULT_SET_CACHING must be ON or OFF, not {script.peek()}")
            fields |= {"result_cache": script.take().keyword == "ON", "cache_stated": True}
        elif script.accept("MODIFY ("):
            while not script.accept(")"):
                option = script.name("an option")
                script.expect("=")
                value = script.value()
                if option.keyword == "SERVICE_OBJECTIVE":
                    with script.blame(value):
                        fields["level"] = level_named(value.text).name
                elif option.keyword not in ("MAXSIZE", "EDITION"):
                    script.fail(f"unknown option {option}; did you mean SERVICE_OBJECTIVE?", option)
                script.accept("GB") or script.accept("TB")
                script.accept(",")
        if not fields:
            script.position = start
            return None
        if name.keyword != "CURRENT":
            fields["database"] = name.text
        return partial(vars(self.draft).update, fields)

    def _procedure(self) -> str:
        return qualified_name(self.script)[1].lower()

    def _membership(self) -> Change | None:
        script = self.script
        if script.accept("ALTER ROLE"):
            role, verb = script.name().text, script.take().keyword
            if verb not in ("ADD", "DROP"):
                return None
            script.expect("MEMBER")
            return partial(self.draft.change_member, verb == "ADD", Membership(role, script.name().text))
        script.accept("EXEC") or script.accept("EXECUTE")
        procedure = self._procedure()
        if procedure not in ("sp_addrolemember", "sp_droprolemember"):
            return None
        arguments: dict[str, str] = {}
        for parameter in ("rolename", "membername"):
            if arguments:
                script.expect(",")
            if script.accept("@"):
                if script.peek(1).keyword != "=":
                    script.fail(
                        f"{procedure} is given a variable, whose value cannot be known; write the name"
                    )
                parameter = script.take().text.lower()
                script.take()
            arguments[parameter] = script.name("a name in quotes").text
        if set(arguments) != {"rolename", "membername"}:
            script.fail(f"{procedure} takes @rolename and @membername", previous(script))
        membership = Membership(arguments["rolename"], arguments["membername"])
        return partial(self.draft.change_member, procedure == "sp_addrolemember", membership)

    def _definition(self) -> Change | None:
        script = self.script
        verb = script.take().keyword
        script.accept("OR ALTER")
        kind_token = script.peek()
        kind = next((kind for kind in _KINDS if script.accept(kind)), None)
        if kind is None or not (verb in ("CREATE", "DROP") or (verb, kind) == ("ALTER", "VIEW")):
            return None
        script.accept("IF EXISTS")
        if script.peek().kind not in ("word", "name"):
            script.fail(f"expected a name, found {script.peek()}")
        name = (script.take().text,) if kind in ("USER", "ROLE") else qualified_name(script)
        if verb == "DROP":
            return partial(self.draft.undefine, kind, ".".join(name).lower())
        body = script.position
        skip_statement(script, "WITH" if kind == "VIEW" else "CREATE")
        end, refers_to = script.position, []
        sql = "CREATE " + script.sql[kind_token.start : previous(script).stop]
        script.position = body
        while script.position < end:
            word = script.take().keyword
            if kind == "USER" and word == "LOGIN" and script.position < end:
                refers_to.append(script.take().text.lower())
            elif kind == "SECURITY POLICY" and word == ")" and script.accept("ON"):
                refers_to.append(".".join(qualified_name(script)).lower())
        return partial(self.draft.define, Definition(kind, name, sql, tuple(refers_to)))
