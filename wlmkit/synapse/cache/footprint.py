"""What one statement reads or changes, and what in its text keeps it out of the result cache."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum, IntFlag
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ...errors import ConfigError
from ...systems.statements import Script
from ...text.wording import words
from ..statements.boundaries import qualified_name

if TYPE_CHECKING:
    from sqlglot import exp

MAX_CHARACTERS = 200_000


class Reason(IntFlag):
    """The bits of a negative `result_cache_hit`, taken as a positive number."""

    DATABASE_OFF = 1
    SESSION_OFF = 2
    NO_DATA_SOURCE = 4
    ROW_LEVEL_SECURITY = 8
    SPECIAL_TABLE = 16
    NON_DETERMINISTIC = 32
    LARGE_RESULT = 64
    WIDE_ROW = 128
    DATA_MASKING = 256


class Action(IntEnum):
    NONE = 0
    READ = 1
    UNREADABLE_READ = 2
    WRITE = 3
    UNREADABLE_WRITE = 4
    CALL = 5  # a procedure, whose statements a DMV lists separately
    EMPTY_CACHE = 6
    SESSION_ON = 7
    SESSION_OFF = 8


class Footprint(NamedTuple):
    action: Action
    tables: frozenset[str] = frozenset()  # as schema.name in lower case
    reasons: int = 0


_VOLATILE_NODES = words(
    "currentdate currenttimestamp currenttimestampltz currentuser sessionuser parameter rand uuid"
)
_VOLATILE_FUNCTIONS = words("""
    getutcdate sysutcdatetime newsequentialid crypt_gen_random db_name host_name app_name user_name user_id
    suser_id suser_sid original_login is_member is_rolemember session_id session_context context_info""")
_SYSTEM_SCHEMAS = ("sys", "information_schema")
_HARMLESS = words(
    "ALTER BEGIN COMMIT CREATE DBCC DECLARE DENY DROP EXPLAIN GRANT IF KILL PRINT REVOKE ROLLBACK SET USE"
)
_HARMLESS_PROCEDURES = words("""
    sp_addrolemember sp_droprolemember sp_set_session_context sp_reset_connection sp_prepare sp_unprepare
    sp_describe_first_result_set sp_columns sp_tables sp_datatype_info_100""")
_FIXED = {
    "DBCC DROPRESULTSETCACHE": Action.EMPTY_CACHE,
    "SET RESULT_SET_CACHING ON": Action.SESSION_ON,
    "SET RESULT_SET_CACHING OFF": Action.SESSION_OFF,
    "UPDATE STATISTICS": Action.NONE,
    **dict.fromkeys(("EXPLAIN", "GRANT", "DENY", "REVOKE"), Action.NONE),
    **{
        f"{verb} {kind}": Action.NONE
        for verb in ("CREATE", "ALTER")
        for kind in ("PROC", "PROCEDURE", "FUNCTION")
    },
}
# A changed table's name follows one of these. The last three may name an alias instead.
_BEFORE_TARGET = (
    "INSERT INTO",
    "INSERT BULK",
    "INSERT",
    "MERGE INTO",
    "INTO",
    "TABLE",
    "VIEW",
    "RENAME OBJECT",
)
_BEFORE_ALIAS = ("UPDATE", "DELETE", "MERGE")


@lru_cache(maxsize=4096)
def footprint(sql: str) -> Footprint:
    try:
        script = Script(sql[:MAX_CHARACTERS], "tsql")
    except ConfigError:
        is_query = sql.lstrip()[:6].upper() == "SELECT"
        return Footprint(Action.UNREADABLE_READ if is_query else Action.UNREADABLE_WRITE)
    while script.accept(";") or script.accept("("):
        pass
    first = script.peek().keyword
    if script.done:
        return Footprint(Action.NONE)
    if (fixed := next((action for phrase, action in _FIXED.items() if script.at(phrase)), None)) is not None:
        return Footprint(fixed)
    if script.accept("EXEC") or script.accept("EXECUTE") or first.startswith("SP_"):
        return Footprint(
            Action.NONE if qualified_name(script)[1].lower() in _HARMLESS_PROCEDURES else Action.CALL
        )
    targets = list(_targets(script))
    if targets:
        return _write(sql, targets, through_cte=first == "WITH")
    if first in ("SELECT", "WITH"):
        return _read(sql)
    if any(token.keyword in ("EXEC", "EXECUTE") for token in script.tokens):
        return Footprint(Action.CALL)
    return Footprint(Action.NONE if first in _HARMLESS else Action.UNREADABLE_WRITE)


def _targets(script: Script) -> Iterator[tuple[str | None, bool]]:
    """Each table that the text changes (None if it cannot be made out), and whether that may be an alias."""
    seen: set[str] = set()
    while not script.done:
        if script.accept("UPDATE STATISTICS") or script.accept("THEN") or script.accept("."):
            script.take()  # after THEN comes a MERGE's own verb
            continue
        verb, following = script.peek().keyword, script.peek(1).keyword
        may_be_alias = verb in _BEFORE_ALIAS and following not in ("INTO", "JOIN", "RANGE")
        if may_be_alias:
            script.take()
        elif not any(script.accept(phrase) for phrase in _BEFORE_TARGET):
            word = script.take().keyword
            if (word, "INDEX" in seen) != ("ON", True) and (word, "SWITCH" in seen) != ("TO", True):
                seen.add(word)
                continue
            seen.clear()
        renaming = script.tokens[script.position - 1].keyword == "OBJECT"
        for filler in ("FROM", "IF EXISTS", "::", ": :"):
            script.accept(filler)
        while True:
            readable = script.at("#") or script.peek().kind == "name" or script.peek().kind == "word"
            readable &= not script.at("TOP")
            schema, name = qualified_name(script)
            yield f"{schema}.{name}".lower() if readable else None, may_be_alias and schema == "dbo"
            if renaming and script.accept("TO"):
                yield f"{schema}.{script.take().text}".lower(), False
            if not script.accept(","):
                break


def _trees(sql: str) -> list[exp.Expr]:
    import sqlglot

    try:
        trees = sqlglot.parse(sql, read="tsql") if len(sql) <= MAX_CHARACTERS else None
    except (sqlglot.errors.SqlglotError, RecursionError, ValueError, IndexError, AttributeError):
        return []
    return [tree for tree in trees or () if tree is not None and tree.key != "semicolon"]


def _table_name(table: exp.Table) -> str:
    flags = table.this.args if table.this else {}
    temporary = flags.get("temporary") or flags.get("global_") or table.name.startswith("#")
    return f"{table.db or 'dbo'}.{'#' * bool(temporary)}{table.name.lstrip('#')}".lower()


def _tables(tree: exp.Expr) -> list[exp.Table]:
    from sqlglot import exp

    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    return [table for table in tree.find_all(exp.Table) if table.db or table.name.lower() not in ctes]


def _write(sql: str, targets: list[tuple[str | None, bool]], through_cte: bool) -> Footprint:
    names = {name for name, _ in targets if name}
    if len(sql) > MAX_CHARACTERS or not all(name for name, _ in targets):
        return Footprint(Action.UNREADABLE_WRITE)
    if aliases := {name for name, may_be_alias in targets if may_be_alias}:
        if not (trees := _trees(sql)) or any(tree.key == "command" for tree in trees):
            return Footprint(Action.UNREADABLE_WRITE)
        for table in (table for tree in trees for table in _tables(tree)):
            if through_cte or f"dbo.{table.alias}".lower() in aliases:
                names.add(_table_name(table))
    return Footprint(Action.WRITE, frozenset(names))


def _read(sql: str) -> Footprint:
    from sqlglot import exp

    trees = _trees(sql)
    if not trees or len(trees) > 1 or not isinstance(trees[0], exp.Query):
        return Footprint(Action.UNREADABLE_READ)
    tables, reasons = _tables(trees[0]), 0
    names = frozenset(_table_name(table) for table in tables if table.name)
    if not tables:
        reasons |= Reason.NO_DATA_SOURCE
    if any(name.partition(".")[0] in _SYSTEM_SCHEMAS or ".#" in name for name in names):
        reasons |= Reason.SPECIAL_TABLE
    for node in trees[0].walk():
        # A user's function is always called with its schema.
        called = isinstance(node, exp.Anonymous) and (
            isinstance(node.parent, exp.Dot | exp.Table) or node.name.lower() in _VOLATILE_FUNCTIONS
        )
        if called or node.key in _VOLATILE_NODES:
            reasons |= Reason.NON_DETERMINISTIC
    return Footprint(Action.READ, names, int(reasons))


def view_footprint(definition: str) -> Footprint:
    """Of the query in a CREATE VIEW."""
    script = Script(definition, "tsql")
    while not script.done and not script.accept("AS"):
        script.take()
    return footprint(definition[script.peek().start :])
