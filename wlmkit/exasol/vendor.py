"""What `wlmkit.vendors` asks of the package."""

from typing import Any

from .database import Database

SIGNATURE = r"(PRIORITY|CONSUMER)[\s_]+GROUP|GRANT\s+PRIORITY"


def blank(level: str | None = None, **hardware: Any) -> Database:
    """A database before any statement. Exasol has no service levels, so `level` is its version."""
    return Database(**{"version": level, **hardware})
