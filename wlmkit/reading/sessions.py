"""Requests joined to the tables of sessions, which name their users."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import TraceError
from ..strings import arrow_text, categorical, coded
from ..text.wording import counted
from .assembly import stacked
from .table import Table
from .threads import gather


def joined(
    logs: Sequence[Table], convert: Callable[[Table], pd.DataFrame], listings: Sequence[Table], login: str
) -> pd.DataFrame:
    """The logs end to end, converted, with `session_id`; and a `user` from the column `login` of the
    listings wherever a log gives none."""
    jobs: dict[str, Callable[[], Any]] = {
        "sessions": lambda: _sessions(logs, listings),
        "frame": lambda: stacked([convert(log) for log in logs]),
    }
    if listings:
        jobs["logins"] = lambda: stacked([pd.DataFrame({"user": table.text(login)}) for table in listings])
    done = gather(jobs, sum(map(len, logs)))
    (own, listed), frame = done["sessions"], done["frame"]
    frame["session_id"] = own
    if listings:
        codes, names = _users(own, listed, done["logins"]["user"].array, listings)
        if "user" in frame:
            given = frame["user"].array
            codes = np.where(given.codes >= 0, given.codes.astype(np.int32) + len(names), codes)
            names = pa.concat_arrays([names, arrow_text(given.categories)])
        frame["user"] = categorical(codes, names)
    return frame


def _sessions(logs: Sequence[Table], listings: Sequence[Table]) -> tuple[pd.Categorical, np.ndarray]:
    """Each request's session, and the code of each listed one among those. Each id is hashed once."""
    ids = [chunk for table in (*logs, *listings) for chunk in table.ids("session_id").chunks]
    codes, values = coded(pa.chunked_array(ids, pa.large_string()))
    rows = sum(map(len, logs))
    used = codes[:rows].max() + 1  # codes count up in order of appearance
    both = categorical(np.where(codes < used, codes, np.int32(-1)), values[:used], distinct=True)
    return both[:rows], both.codes[rows:]


def _users(
    own: pd.Categorical, listed: np.ndarray, logins: pd.Categorical, listings: Sequence[Table]
) -> tuple[np.ndarray, pa.Array]:
    known = (listed >= 0) & (logins.codes >= 0)
    session, user = listed[known], logins.codes[known]
    user_of = np.full(len(own.categories) + 1, -1, np.int32)
    user_of[session] = user
    if (clash := user_of[session] != user).any():
        files, shared = ", ".join(table.name for table in listings), own.categories[session[clash.argmax()]]
        raise TraceError(
            f"{files}: session {shared} belongs to more than one user. "
            "Read different databases, or the two sides of a restart, separately"
        )
    return user_of.take(own.codes), arrow_text(logins.categories)


def remarks(frame: pd.DataFrame, listings: Sequence[Table]) -> list[str]:
    if "user" not in frame:
        return ["There are no users, because no export of the sessions was given."]
    unknown = frame["user"].isna().sum() if listings else 0
    return [f"No user is known for {counted(unknown)}, whose session is not listed."] if unknown else []
