"""Evaluates the condition of an IF against the catalog views, as they stand at that point in a script."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from dataclasses import astuple
from typing import Any

from ..effective import system_groups
from ..levels import level_named
from ..objects import CLASSIFIER_OPTIONS, GROUP_OPTIONS, clock
from ..routing.rules import SYSTEM_CLASSIFIERS
from .draft import Draft

MAX_CHARACTERS = 10_000
_MAX_STEPS = 1_000_000


def _views(draft: Draft) -> dict[str, tuple[list[str], list[tuple[Any, ...]]]]:
    groups = [*system_groups(level_named(draft.level)).values(), *draft.groups.values()]
    classifiers = list(enumerate([*SYSTEM_CLASSIFIERS.values(), *draft.classifiers.values()], 1))
    details = [
        (number, option, clock(value) if isinstance(value, int) else value)
        for number, classifier in classifiers
        for option, name in CLASSIFIER_OPTIONS.items()
        if name not in ("group", "importance") and (value := getattr(classifier, name)) is not None
    ]
    return {
        "workload_management_workload_groups": (
            ["group_id", "name", *GROUP_OPTIONS],
            [(number, *astuple(group)) for number, group in enumerate(groups, 1)],
        ),
        "workload_management_workload_classifiers": (
            ["classifier_id", "name", "group_name", "importance", "is_enabled"],
            [(number, each.name, each.group, each.importance, 1) for number, each in classifiers],
        ),
        "workload_management_workload_classifier_details": (
            ["classifier_id", "classifier_type", "classifier_value"],
            details,
        ),
    }


def _without_case(left: str, right: str) -> int:
    return (left.lower() > right.lower()) - (left.lower() < right.lower())


def evaluate(condition: str, draft: Draft) -> bool | None:
    """None if it depends on anything but the three workload management views."""
    import sqlglot
    from sqlglot import exp

    if len(condition) > MAX_CHARACTERS:
        return None
    try:
        tree = sqlglot.parse_one(f"SELECT 1 WHERE {condition}\n", read="tsql")
        for literal in list(tree.find_all(exp.National)):
            literal.replace(exp.Literal.string(literal.name))
        for table in tree.find_all(exp.Table):
            table.set("hints", None)
        # A variable is unknown, and a function could mean something else to SQLite.
        functions = (node for node in tree.find_all(exp.Func) if not isinstance(node, exp.Connector))
        if tree.find(exp.Parameter) or any(
            f.key not in ("exists", "count", "lower", "upper") for f in functions
        ):
            return None
        with closing(sqlite3.connect(":memory:")) as database:
            database.create_collation("folded", _without_case)
            database.execute("ATTACH ':memory:' AS sys")
            for view, (columns, rows) in _views(draft).items():
                if view in condition.lower():
                    database.execute(
                        f"CREATE TABLE sys.{view} ({', '.join(f'{c} COLLATE folded' for c in columns)})"
                    )
                    database.executemany(
                        f"INSERT INTO sys.{view} VALUES ({', '.join('?' * len(columns))})", rows
                    )
            database.set_progress_handler(lambda: 1, _MAX_STEPS)
            return database.execute(tree.sql("sqlite")).fetchone() is not None
    except (sqlglot.errors.SqlglotError, sqlite3.Error, RecursionError, ValueError):
        return None
