"""Where T-SQL statements and names end, in scripts that need no semicolons."""

from __future__ import annotations

from ...systems.statements import Script, Token
from ...text.wording import words

_ALWAYS_OPEN = words("""
    ALTER BEGIN BREAK COMMIT CONTINUE CREATE DBCC DECLARE DENY DROP ELSE END EXEC EXECUTE GOTO GRANT IF PRINT
    RAISERROR RENAME RETURN REVOKE ROLLBACK THROW TRUNCATE USE WHILE SP_ADDROLEMEMBER SP_DROPROLEMEMBER""")
_MAY_OPEN = {"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "SET"}
# Statements that hold one of those as a clause.
_COMPOUND = {"ALTER", "INSERT", "MERGE", "UPDATE", "WITH"}
_LINKS = {".", "@", "ALL", "AS", "EXCEPT", "FOR", "INTERSECT", "UNION", "WITH"}


def previous(script: Script) -> Token:
    return script.tokens[max(script.position - 1, 0)]


def at_go(script: Script) -> bool:
    """GO counts only at the start of a line."""
    token = script.peek()
    return token.keyword == "GO" and (script.position == 0 or previous(script).line < token.line)


def skip_batch(script: Script) -> None:
    while not script.done and not at_go(script):
        script.take()


def _opens_statement(script: Script, first: str) -> bool:
    word, before = script.peek().keyword, previous(script).keyword
    if before in _LINKS and not (before == "ALL" and word in _ALWAYS_OPEN):
        return False
    if word == "IF":  # DROP TABLE IF EXISTS t
        return not (script.peek(1).keyword == "EXISTS" and script.peek(2).keyword != "(")
    if word in ("ALTER", "DROP") and script.peek(1).keyword in ("COLUMN", "CONSTRAINT", "MASKED"):
        return False
    return word in _ALWAYS_OPEN or (word in _MAY_OPEN and first not in _COMPOUND)


def skip_statement(script: Script, first: str) -> None:
    """Move to the end of the statement or condition that opened with the word `first`."""
    depth = cases = 0
    in_permissions = first in ("GRANT", "DENY", "REVOKE")
    while not script.done and not at_go(script) and not script.at(";"):
        word = script.peek().keyword
        if word in ("CREATE", "ALTER", "DROP") and script.peek(1).keyword == "WORKLOAD":
            return
        if (
            word == "WORKLOAD"
            and script.peek(1).keyword in ("GROUP", "CLASSIFIER")
            and script.peek(2).keyword != "BY"
        ):
            script.fail(f"expected CREATE, ALTER or DROP before WORKLOAD, found {previous(script)}")
        if not (depth or cases or in_permissions) and _opens_statement(script, first):
            return
        in_permissions &= word not in ("TO", "FROM")
        depth = max(0, depth + (word == "(") - (word == ")"))
        cases = max(0, cases + (word == "CASE") - (word == "END"))
        script.take()


def qualified_name(script: Script) -> tuple[str, str]:
    """A schema and a name. A database before them is passed over, and a temporary table keeps its #."""
    parts = ["", ""]
    while len(parts) == 2 or script.accept("."):
        temporary = script.accept("#")
        script.accept("#")
        parts.append("" if script.at(".") else "#" * temporary + script.take().text)
    return parts[-2] or "dbo", parts[-1]
