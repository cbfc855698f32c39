"""Snapshots of the DMV, which keeps only its latest rows, merged into one history."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from ...engine.codes import UNFINISHED
from ...reading import assembly
from ...reading.table import Table
from ...reading.times import SECOND
from ...text.wording import counted
from .states import refuse

DMV_ROWS = 10_000


def merged(tables: Sequence[Table], frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Each request once, in its latest state."""
    refuse(
        tables,
        frame,
        frame["submit"].isna().to_numpy(),
        "submit_time",
        "but each row needs one. Remove the row",
    )
    if len(tables) == 1 and len(tables[0]) == DMV_ROWS:
        notes.append(f"The DMV keeps {DMV_ROWS:,} rows and was full, so it has dropped any older requests.")
    again = frame[assembly.tied(frame["number"].to_numpy())]
    again = again[again["request_id"].duplicated(keep=False)]
    again = again.assign(request=_requests(again, notes), done=again["status"] != UNFINISHED)
    _refuse_conflicts(tables, again[again["done"]])
    edges = np.cumsum([0, *map(len, tables)])
    _report_gaps([frame[first:stop] for first, stop in pairwise(edges)], again[again["done"]], notes)
    again = again.sort_values(["done", "seen", "start"], na_position="first")
    stale = again.index[again["request"].duplicated(keep="last")]
    if not len(stale):
        return frame
    notes.append(f"Merged {counted(len(stale), 'duplicate row')}, keeping each request's latest state.")
    if "user" in frame:  # a session can leave its own view before its requests do
        frame.loc[again.index, "user"] = again.groupby("request")["user"].ffill()
    return frame.drop(index=stale)


def _requests(again: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Rows with one id are one request unless they were submitted at different times."""
    again = again.sort_values(["request_id", "submit"])
    new_id = ~again["request_id"].duplicated()
    reused = ~new_id & (again["submit"].diff() > SECOND)
    if reused.any():
        example = again["request_id"][reused].iloc[0]
        notes.append(
            f"Kept {counted(reused.sum(), 'request')} with a duplicate id, such as {example}, "
            "because the times of submission differ."
        )
    return (new_id | reused).cumsum()


def _refuse_conflicts(tables: Sequence[Table], done: pd.DataFrame) -> None:
    first = done.groupby("request")[["end", "status"]].transform("first")
    differs = ((done["end"] - first["end"]).abs() > SECOND) | (done["status"] != first["status"])
    problem = "but a duplicate row of {request} ended differently. Remove the one that is wrong"
    refuse(tables, done, differs.to_numpy(), "end_time", problem)


def _report_gaps(frames: Sequence[pd.DataFrame], done: pd.DataFrame, notes: list[str]) -> None:
    """Nothing was lost between two snapshots if the later still holds a request that the earlier saw end."""
    order = sorted(range(len(frames)), key=lambda file: frames[file]["seen"].iloc[0])
    for count, file in enumerate(order[1:], 1):
        earlier = done["request"][done["file"].isin(order[:count])]
        if done["request"][done["file"] == file].isin(earlier).any():
            continue
        before, submit = frames[order[count - 1]], frames[file]["submit"]
        # Ids count up, so a snapshot that carries on from the last one shows as much.
        if (frames[file]["number"] == before["number"].max() + 1).any():
            continue
        begin = before["seen"].iloc[0]
        if (submit > begin).any():
            end = submit[submit > begin].min()
            notes.append(
                f"There is a gap from {begin:%Y-%m-%d %H:%M:%S} to {end:%Y-%m-%d %H:%M:%S} UTC, "
                "where the snapshots do not overlap and requests may be missing."
            )
