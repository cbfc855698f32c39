"""The tab that tells why one request waited."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from markupsafe import Markup

from ... import metrics
from ...errors import TraceError
from ...metrics import times
from ...text import markup, wording
from ..parts import Text, field, follow, menu, row
from .tab import Tab

LONGEST_WAITS = 25

_LIMITS = {
    "group cap": "its group was at its own limit",
    "shared pool": "others held, or had reserved, all that it could have used",
    "query limit": "the system was running as many queries as it allows",
    "class limit": "its class was running as many queries as it allows",
    "more important request": "a more important request was waiting too",
    "pending change": "a change to its group was waiting for running requests to end",
    "paused": "the system was paused or being resized",
    "lock": "it was waiting for a lock",
    "unexplained": "of something outside the model: the recording shows a wait while there was room",
}


class RequestTab(Tab):
    def __init__(self) -> None:
        self.longest, self.typed, self.story = menu([], 440), field("or type a request id", 200), Text()
        super().__init__(row(self.longest, self.typed), self.story)
        follow(lambda: self.attempt(self._tell_chosen), self.longest)
        follow(lambda: self.attempt(self._tell_typed), self.typed)

    def refresh(self) -> None:
        runs = (self.draft.study.baseline, self.draft.run)
        # Where nobody queues, the requests worth a look are those that fail, and then the slowest.
        measures = {"waited": times.wait, "failed": times.failed, "took": times.latency}
        worst = pd.DataFrame({name: np.fmax(*map(measure, runs)) for name, measure in measures.items()})
        worst = worst[self.draft.inside].fillna(0).nlargest(LONGEST_WAITS, list(measures))
        rows, chosen = worst.index, self.longest.value
        self.longest.options = [
            (f"{_trouble(*how)}: {self._name(at)}", at) for at, *how in worst.itertuples()
        ]
        self.longest.value = chosen if chosen in rows else next(iter(rows), None)
        self._tell_typed()

    def _ids(self) -> pd.Index:
        run = self.draft.study.baseline
        return pd.Index(run["request_id"]) if "request_id" in run else run.index

    def _name(self, at: int) -> str:
        request = self.draft.study.baseline.iloc[at]
        who = [str(request[name]) for name in ("user", "label") if pd.notna(request.get(name))]
        return ", ".join([str(self._ids()[at]), *who, wording.moment(request["submit"])])

    def _tell_chosen(self) -> None:
        self._tell(self.longest.value)

    def _tell_typed(self) -> None:
        if not (wanted := self.typed.value.strip()):
            return self._tell_chosen()
        found = np.flatnonzero(self._ids().astype(str) == wanted)
        self._tell(int(found[0]) if len(found) else None)
        if not len(found):
            raise TraceError(f"no request has the id {wanted!r}; they look like {self._ids()[0]}")

    def _tell(self, at: int | None) -> None:
        if at is None:
            return self.story.show()
        baseline = self.draft.study.baseline
        parts = [markup.paragraph(f"Request {self._name(at)}", "lead"), *_story("Now", baseline, at)]
        if self.draft.is_changed:
            parts += _story("With the change", self.draft.run, at)
        if pd.notna(sql := baseline.iloc[at].get("sql")):
            parts.append(markup.code(str(sql)[:2000]))
        self.story.show(*parts)


def _trouble(waited: float, failed: bool, took: float) -> str:
    return (
        f"Waited {wording.span(waited)}" if waited else "Failed" if failed else f"Took {wording.span(took)}"
    )


def _story(when: str, run: pd.DataFrame, at: int) -> Iterator[Markup]:
    request, limit = run.iloc[at], run["blocked_by"].iloc[at]
    group = "outside any group" if pd.isna(request["group"]) else f"in {request['group']}"
    waited = "did not queue" if pd.isna(limit) else f"waited {wording.span(request['wait'])}"
    if request["outcome"] == "rejected":
        waited = "was turned away"
    because = "" if pd.isna(limit) else f" because {_LIMITS.get(limit, 'of a limit')} ({limit})"
    ran = "never started" if pd.isna(request["start"]) else f"ran for {wording.span(request['duration'])}"
    outcome = request["outcome"].replace("_", " ")
    yield markup.paragraph(f"{when}: {group}, it {waited}{because}. It {ran}; outcome: {outcome}.")
    if pd.notna(limit):
        by = ["group", "user"] if "user" in run else "group"
        others = metrics.running_during(run.reset_index(drop=True), at, by)
        names = {"requests": "requests running meanwhile", "running": "at once", "grant": "memory held (%)"}
        yield markup.table(others.rename(columns=names), most_rows=8) if len(others) else Markup()
