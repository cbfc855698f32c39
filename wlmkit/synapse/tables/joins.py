"""Which joins of a query move data between distributions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd
import sqlglot
from sqlglot import exp

from ...errors import ConfigError

Column = tuple[str, str]  # a table's alias and a column, in lower case
Key = tuple[Column, ...]


class _Side(NamedTuple):
    """Rows on one side of a join: on every node, or placed by any one of some equal keys."""

    name: str
    replicated: bool = False
    keys: tuple[Key, ...] = ()
    known: bool = True


def _plain(name: str) -> str:
    return re.sub(r'[\[\]"]', "", name).strip().lower().removeprefix("dbo.")


def _table_name(table: exp.Table) -> str:
    return _plain(f"{table.db}.{table.name}".lstrip("."))


def _side(source: exp.Expr, tables: Mapping[str, str], ctes: set[str]) -> _Side:
    alias = source.alias_or_name.lower()
    if not isinstance(source, exp.Table) or _table_name(source) in ctes:
        return _Side(alias, known=False)
    name = _table_name(source)
    if name not in tables:
        raise ConfigError(f"the query uses {name}, whose distribution is not given")
    if hashed := re.fullmatch(r"\s*hash\s*\((.+)\)\s*", tables[name], re.IGNORECASE):
        return _Side(name, keys=(tuple((alias, _plain(column)) for column in hashed[1].split(",")),))
    if _plain(tables[name]) not in ("replicate", "round_robin"):
        raise ConfigError(f"{name} is {tables[name]!r}, but must be HASH(column), ROUND_ROBIN or REPLICATE")
    return _Side(name, replicated=_plain(tables[name]) == "replicate")


def _equalities(condition: exp.Expr | None) -> Iterator[frozenset[Column]]:
    pending = [condition]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.And | exp.Paren | exp.Where):
            pending += [node.this, node.args.get("expression")]
        elif isinstance(node, exp.EQ) and all(
            isinstance(side, exp.Column) for side in (node.left, node.right)
        ):
            yield frozenset(
                (side.text("table").lower(), side.name.lower()) for side in (node.left, node.right)
            )


def _verdict(
    left: _Side, right: _Side, join: exp.Join, types: Mapping[Column, str]
) -> tuple[bool | None, str]:
    if left.replicated and right.replicated:
        return False, "both sides are replicated"
    for side, preserving in ((right, "RIGHT"), (left, "LEFT")):
        if side.replicated and join.side not in (preserving, "FULL"):
            return False, f"{side.name} is on every node"
        if side.replicated:
            return True, f"an outer join keeps every row of {side.name}, which one distribution cannot decide"
    if not (left.known and right.known):
        return None, "it depends on how the optimizer places an intermediate result"
    if join.kind == "CROSS":
        return True, "a cross join"
    if unhashed := [side.name for side in (left, right) if not side.keys]:
        return True, f"{unhashed[0]} is not hashed"
    where = join.parent.args.get("where") if join.parent and not join.side else None
    equal = {*_equalities(join.args.get("on")), *_equalities(where)}
    if any(not alias for pair in equal for alias, _ in pair):
        return None, "a join column is written without its table"
    for key in (key for key in left.keys if len(key) == len(right.keys[0])):
        pairs = list(zip(key, right.keys[0], strict=True))
        if all(frozenset(pair) in equal for pair in pairs):
            if any(a in types and b in types and types[a] != types[b] for a, b in pairs):
                return True, "the hash columns have different types"
            return False, "both sides are hashed on the join column"
    wanted = " = ".join(", ".join(".".join(column) for column in side.keys[0]) for side in (left, right))
    return True, f"the join does not require {wanted}"


def _joined(left: _Side, right: _Side, moves: bool | None) -> _Side:
    name = f"the join with {right.name}"
    if moves is not False:
        return _Side(name, known=False)
    if left.replicated != right.replicated:
        return right if left.replicated else left
    return _Side(name, left.replicated, left.keys + right.keys)


def join_movement(
    sql: str, tables: Mapping[str, str], types: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """For each join in written order, whether it `moves` data (missing where the plan decides) and `why`.

    `tables` gives each table's distribution, such as "HASH(customer_id)". `types` gives the types of hash
    columns by "table.column"; those left out are taken to match.
    """
    try:
        tree = sqlglot.parse_one(sql, read="tsql")
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise ConfigError(f"cannot read the query: {str(error).splitlines()[0]}") from None
    tables = {_plain(name): distribution for name, distribution in tables.items()}
    declared = {_plain(column): "".join(kind.lower().split()) for column, kind in (types or {}).items()}
    ctes, rows = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}, []
    for select in (select for select in tree.find_all(exp.Select) if select.args.get("joins")):
        if not select.args.get("from_"):
            raise ConfigError("cannot read the query: a join has no FROM")
        sources = [select.args["from_"].this, *(join.this for join in select.args["joins"])]
        left, *others = sides = [_side(source, tables, ctes) for source in sources]
        named = ((c, f"{side.name}.{c[1]}") for side in sides for key in side.keys for c in key)
        known_types = {column: declared[name] for column, name in named if name in declared}
        for join, right in zip(select.args["joins"], others, strict=True):
            moves, why = _verdict(left, right, join, known_types)
            rows.append((right.name, moves, why))
            left = _joined(left, right, moves)
    return pd.DataFrame(rows, columns=["join", "moves", "why"]).astype({"moves": "boolean"}).set_index("join")
