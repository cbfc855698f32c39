"""Exasol's exported system tables: the configuration that they describe, and session snapshots."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..columns import Columns
from ..errors import ConfigError, TraceError
from ..text.wording import some_of
from .ddl import CONSUMER, PRIORITY
from .groups import ATTRIBUTES, PARAMETERS, SIZES, SYS_GROUP, TIMEOUTS, Group, parse
from .sessions import allocation

if TYPE_CHECKING:
    from .database import Database

# Each table, and the sets of columns that identify it. No others are kept, so no password hash is.
_TABLES = {
    "EXA_CONSUMER_GROUPS": [("consumer_group_name", "cpu_weight")],
    "EXA_PRIORITY_GROUPS": [("priority_group_name", "priority_group_weight")],
    "EXA_ALL_USERS": [("user_name", "user_consumer_group"), ("user_name", "user_priority")],
    "EXA_DBA_ROLES": [("role_name", "role_consumer_group"), ("role_name", "role_priority")],
    "EXA_DBA_ROLE_PRIVS": [("granted_role", "grantee")],
    "EXA_PARAMETERS": [("parameter_name", "system_value")],
}
_DETAILS = (*ATTRIBUTES[1:], "consumer_group_comment", "priority_group_comment")

Row = dict[str, str]


def _rows(exports: Iterable[Any]) -> dict[str, list[Row]]:
    """Each table's rows as text, without missing values, and with its two main columns as name and value."""
    from ..reading import read_catalogs

    found: dict[str, list[Row]] = {}
    kinds, whole = (
        [keys for ways in _TABLES.values() for keys in ways],
        (*ATTRIBUTES, "priority_group_weight"),
    )
    for source, frame in (table for export in exports for table in read_catalogs(export, kinds, whole)):
        matches = ((table, keys) for table, ways in _TABLES.items() for keys in ways if {*keys} <= {*frame})
        table, keys = next(matches, ("", ("", "")))
        if not table:
            raise TraceError(f"{source} is none of {', '.join(_TABLES)}; export it WITH COLUMN NAMES")
        kept = frame[[*keys, *(column for column in _DETAILS if column in frame and "GROUPS" in table)]]
        kept = kept.rename(columns=dict(zip(keys, ("name", "value"), strict=True)))
        if kept["name"].isna().any():
            raise TraceError(f"{source}: row {kept['name'].isna().argmax() + 1} has no {keys[0].upper()}")
        rows = ({k: _text(v) for k, v in row.items() if pd.notna(v)} for row in kept.to_dict("records"))
        found.setdefault(table, []).extend(rows)
    return found


def _text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _groups(rows: list[Row]) -> Iterator[Group]:
    for row in rows:
        texts = {"cpu_weight": row.get("value", ""), "precedence": row.get("value", "")}
        texts |= dict.fromkeys(TIMEOUTS, "0") if any("idle_timeout" in other for other in rows) else {}
        texts |= {key: row[key] for key in ("precedence", *SIZES, *TIMEOUTS) if key in row}
        comment = row.get("consumer_group_comment") or row.get("priority_group_comment", "")
        try:
            values: dict[str, Any] = {key: parse(key, text) for key, text in texts.items()}
        except ConfigError as error:
            raise TraceError(f"group {row['name']}: {error}") from None
        yield Group(row["name"], comment=comment, **values)


def fields(blank: Database, exports: Iterable[Any]) -> dict[str, Any]:
    tables = _rows(exports)
    generation = PRIORITY if "EXA_PRIORITY_GROUPS" in tables else CONSUMER
    if f"EXA_{generation}_GROUPS" not in tables:
        raise TraceError("the groups are missing: add EXA_CONSUMER_GROUPS, or EXA_PRIORITY_GROUPS before 7.0")
    if blank.generation not in (None, generation):
        raise TraceError(f"version {blank.version} has no {generation.lower()} groups, but the export does")
    groups = {SYS_GROUP: blank.groups[SYS_GROUP]}
    groups |= {group.name: group for group in _groups(tables[f"EXA_{generation}_GROUPS"])}
    users, roles = tables.get("EXA_ALL_USERS", []), tables.get("EXA_DBA_ROLES", [])
    grants = [row for row in tables.get("EXA_DBA_ROLE_PRIVS", []) if "value" in row]
    assigned = dict(blank.assignments) | {
        r["name"].upper(): r["value"] for r in users + roles if "value" in r
    }
    parameters = {r["name"].lower(): r["value"] for r in tables.get("EXA_PARAMETERS", []) if "value" in r}
    default = parameters.get(f"default_{generation.lower()}_group", blank.default_group)
    if default not in groups:
        raise TraceError(f"the default group is not {default}, which does not exist; add EXA_PARAMETERS")
    if unknown := set(assigned.values()) - groups.keys():
        raise TraceError(f"users or roles hold {some_of(unknown)}, which the table of groups lacks")
    kinds = dict(blank.kinds) | {row["name"].upper(): "USER" for row in users}
    kinds |= {row["name"].upper(): "ROLE" for row in roles + grants}
    limits: dict[str, Any] = {key: parse(key, parameters[key]) for key in PARAMETERS if key in parameters}
    return limits | {
        "generation": generation,
        "all_groups": tuple(group for _, group in sorted(groups.items())),
        "default_group": default,
        "assignments": tuple(sorted(assigned.items())),
        "members": frozenset((row["name"].upper(), row["value"].upper()) for row in grants),
        "kinds": tuple(sorted(kinds.items())),
    }


def check_snapshot(database: Database, export: Any) -> pd.DataFrame:
    from ..reading import read_catalog

    names = {"user_name": "user", "consumer_group": "group", "priority": "group", "cluster_name": "cluster"}
    table = read_catalog(export, expect=("user_name", "status", "resources")).rename(columns=names)
    rows, shown = Columns(table.set_axis(table.index + 1)), pd.to_numeric(table["resources"], "coerce")
    rows.refuse("status", table["status"].isna().to_numpy(), "a session has one")
    rows.refuse("resources", (shown.isna() & table["resources"].notna()).to_numpy(), "it must be a number")
    if "session_id" in table:
        again = table.duplicated() & table["session_id"].notna()
        twice = table["session_id"].duplicated() & table["session_id"].notna() & ~again
        rows.refuse("session_id", twice.to_numpy(), "a snapshot has each session once")
        table, shown = table[~again].reset_index(drop=True), shown[~again].reset_index(drop=True)
    active = table["status"].astype(str).str.match(r"(?i)EXECUTE|PREPARE").astype(bool)
    if "activity" in table:
        active &= ~table["activity"].astype(str).str.match(r"(?i)Waiting for session").astype(bool)
    kept = [name for name in ("session_id", "user", "status", "cluster", "nice", "group") if name in table]
    computed = allocation(database, table[kept].assign(active=active))
    expected_group = database.classify(table)["group"].astype(object)
    return table[kept].assign(
        expected_group=expected_group,
        resources=shown,
        expected_resources=computed["resources"],
        agrees=(shown.fillna(0) == computed["resources"]) & (computed["group"] == expected_group),
    )
