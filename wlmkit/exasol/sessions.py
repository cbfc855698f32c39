"""The share that each session gets at one instant, as EXA_DBA_SESSIONS shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..columns import Columns, Factor, combine
from ..errors import TraceError
from ..systems.evidence import tally
from .planning import share
from .routing import place

if TYPE_CHECKING:
    from .database import Database


def rounded(percent: np.ndarray) -> np.ndarray:
    """Halves go up. Float error is rounded away first, so that 62.49999999999999 counts as a half."""
    return np.floor(np.round(percent, 9) + 0.5).astype(np.int64)


def allocation(database: Database, sessions: pd.DataFrame) -> pd.DataFrame:
    from ..systems.allocation import allocate

    table = Columns(sessions)
    if "user" not in table and "group" not in table:
        raise TraceError(f"sessions need a user column; these have {', '.join(map(str, sessions.columns))}")
    groups = combine(table.factor("user"), table.factor("group")).map(lambda p: place(database, database, *p))
    table.refuse("group", groups.map(lambda g: g not in database.groups).array(bool), "no such group exists")
    active, clusters = table.flags("active", True).array(bool), table.factor("cluster")
    # Rows are in order of arrival, and those that find no slot wait.
    running = active & (pd.Series(active).groupby(clusters.codes).cumsum().to_numpy() <= database.slots)
    kinds = combine(groups, clusters, table.flags("nice", False))
    counts = tally(kinds, running)
    each: dict[tuple, float] = {}
    for cluster in clusters.values:
        busy = {kind: count for kind, count in counts.items() if kind[1] == cluster}
        shares = [share(database.groups[name], cluster, nice) for name, _, nice in busy]
        fractions = allocate(shares, [float(count) for count in busy.values()], list(busy.values()))
        each |= {kind: 100 * fraction / busy[kind] for kind, fraction in zip(busy, fractions, strict=True)}
    percent = Factor(kinds.codes, [each.get(kind, 0.0) for kind in kinds.values]).array(float) * running
    return sessions.assign(group=groups.array(object), percent=percent, resources=rounded(percent))
