"""A pool from exports of its catalog views, and a check against its statistics view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..errors import ConfigError, TraceError
from ..reading import Export, read_catalog, read_catalogs
from .exports.layouts import CATALOG_VIEWS, GROUP_STATISTICS
from .levels import RESOURCE_CLASSES
from .objects import CLASSIFIER_OPTIONS, GROUP_OPTIONS, Membership
from .pool import Pool
from .statements.draft import Draft
from .statements.options import option_value

Row = dict[str, str]

_VIEWS = {
    "groups": ("name", *(option.lower() for option in list(GROUP_OPTIONS)[:3])),
    "classifiers": ("classifier_id", "name", "group_name"),
    "details": ("classifier_id", "classifier_type", "classifier_value"),
    "members": ("role_name", "member_name"),
    "views": ("definition",),
}
_EFFECTIVE = {f"effective_{option.lower()}": name for option, name in list(GROUP_OPTIONS.items())[:4]}


def _rows(source: str, frame: pd.DataFrame) -> Iterator[tuple[str, Row]]:
    """Each row's place, and its cells that are not NULL, as text."""
    for number, row in enumerate(frame.to_dict("records"), 1):
        cells = {str(name): value for name, value in row.items() if not pd.isna(value)}
        texts = {
            name: f"{value:.15g}" if isinstance(value, float) else str(value) for name, value in cells.items()
        }
        yield f"{source}, row {number}", texts


def _options(cells: Mapping[str, str], fields: Mapping[str, str], required: int) -> dict[str, Any]:
    if absent := [option for option in list(fields)[:required] if option.lower() not in cells]:
        raise ConfigError(f"{absent[0]} is missing")
    return {name: option_value(o, cells[o.lower()]) for o, name in fields.items() if o.lower() in cells}


def _each(rows: list[tuple[str, Row]], step: Callable[[Row], Any], by: str = "") -> None:
    """Ids rise in order of creation."""
    for place, row in sorted(rows, key=lambda pair: pair[1].get(by, "").zfill(20)):
        try:
            step(row)
        except ConfigError as error:
            raise ConfigError(f"{place}: {error}") from None
        except KeyError as error:
            raise ConfigError(f"{place}: {error.args[0]} is missing") from None


def _by_view(exports: Iterable[Export]) -> dict[str, list[tuple[str, Row]]]:
    found: dict[str, list[tuple[str, Row]]] = {view: [] for view in _VIEWS}
    for source, frame in (t for e in exports for t in read_catalogs(e, _VIEWS.values(), known=CATALOG_VIEWS)):
        views = [view for view, columns in _VIEWS.items() if set(columns) <= set(frame.columns)]
        if not views:
            wanted = "; ".join(f"{view}: {', '.join(columns)}" for view, columns in _VIEWS.items())
            raise TraceError(f"{source}: its columns fit none of the catalog exports ({wanted})")
        for view in views:
            found[view] += _rows(source, frame)
    for place, row in [] if found["classifiers"] else found["details"]:
        if row.get("classifier_value", "").lower() not in RESOURCE_CLASSES:
            raise ConfigError(
                f"{place}: details need the rows of sys.workload_management_workload_classifiers"
            )
    return found


def from_catalog(level: str, *exports: Export, **keywords: Any) -> Pool:
    """The pool that these exports describe: of groups, classifiers, their details, role members and views.

    Each is recognised by its columns, and any may be left out. `keywords` go to `Pool`.
    """
    found = _by_view(exports)
    pool = Pool(level, **keywords)
    draft, conditions, seen = Draft(pool), dict[str, Row](), set[str]()

    def add_group(row: Row) -> None:
        if row["name"].lower() not in RESOURCE_CLASSES:
            draft.create_group(row["name"], _options(row, GROUP_OPTIONS, required=3))

    def add_detail(row: Row) -> None:
        kind = row["classifier_type"].lower()
        if kind.upper() not in CLASSIFIER_OPTIONS:
            raise ConfigError(f"classifier_type {kind!r} is not one that Synapse has")
        value = row.get("classifier_value", "")
        conditions.setdefault(row["classifier_id"], {})[kind] = value[:5] if kind.endswith("_time") else value

    def add_classifier(row: Row) -> None:
        number, name = row["classifier_id"], row["name"]
        if (
            number in seen
            or name.lower() in RESOURCE_CLASSES
            or row.get("is_enabled", "").lower() in ("0", "false")
        ):
            return
        seen.add(number)  # joined to its details, a classifier has a row for each
        if number not in conditions:
            raise ConfigError(
                f"classifier {name!r} needs sys.workload_management_workload_classifier_details"
            )
        cells = {**row, **conditions[number], "workload_group": row["group_name"]}
        draft.create_classifier(name, _options(cells, CLASSIFIER_OPTIONS, required=2))

    def add_member(row: Row) -> None:
        if "member_name" in row and row["role_name"].lower() != "smallrc":  # an outer join lists empty roles
            draft.change_member(True, Membership(row["role_name"], row["member_name"]))

    def add_view(row: Row) -> None:
        for definition in pool.apply(row["definition"]).definitions:
            draft.define(definition)

    _each(found["groups"], add_group, by="group_id")
    _each(found["details"], add_detail)
    _each(found["classifiers"], add_classifier, by="classifier_id")
    _each(found["members"], add_member)
    _each(found["views"], add_view)
    return replace(pool, **draft.fields())


def verify_effective(pool: Pool, stats: Export) -> pd.DataFrame:
    """Computed effective values beside an export of sys.dm_workload_management_workload_groups_stats.

    There is a row for each group and value, disagreements first. A group that one side lacks has NaN there.
    """
    frame = read_catalog(stats, expect=("name", *_EFFECTIVE), known=[GROUP_STATISTICS])
    computed = pool.effective()[list(_EFFECTIVE.values())]
    spelling = {name.lower(): name for name in computed.index}
    names = pd.Index([spelling.get(str(name).lower(), name) for name in frame["name"]], name="group")
    if names.has_duplicates or any(frame[column].dtype.kind not in "if" for column in _EFFECTIVE):
        raise TraceError(
            "expected one row for each group in the statistics, with numbers as effective values"
        )
    exported = frame[list(_EFFECTIVE)].rename(columns=_EFFECTIVE).set_axis(names).astype(float)
    everyone = names.union([group.name for group in pool.groups], sort=False)
    sides = {"computed": computed.reindex(everyone), "exported": exported.reindex(everyone)}
    index = pd.MultiIndex.from_product([everyone, computed.columns], names=["group", "value"])
    table = pd.DataFrame({side: values.to_numpy().ravel() for side, values in sides.items()}, index)
    table["agrees"] = (table["computed"] - table["exported"]).abs() < 0.005
    return table.sort_values("agrees", kind="stable")
