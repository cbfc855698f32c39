"""What a report says, with the verdict first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import metrics
from ..analysis.diagnosis import Diagnosis, diagnosis_of
from ..analysis.diagnosis.findings import NO_FINDINGS
from ..analysis.prediction import Prediction
from ..analysis.study import Study
from ..columns import encode
from ..errors import TraceError
from ..metrics import times
from ..systems.system import System
from ..text import wording
from ..text.display import Sql
from ..text.masking import masked
from ..text.wording import counted
from . import blocks
from .blocks import Block, Document, Note, Picture, Section

MOST_FINDINGS = 8
MOST_STATEMENTS = 5
MOST_NOTES = 20
_LONGEST_STATEMENT = 400
_P95 = "the time within which 19 requests in 20 finish, waiting included"
_VALUES = r"'[^']*'|\b\d+"
_SUMMARY = ["requests", "failed", "waited", "wait_p95", "latency_p50", "latency_p95", "latency_max"]


def compose(
    trace: pd.DataFrame,
    system: System,
    what_if: System | None = None,
    literals: bool = False,
    skipped: Sequence[str] = (),
) -> Document:
    study = Study(trace, system)
    if trace.empty:
        raise TraceError("the trace has no requests to report on")
    diagnosis = diagnosis_of(study)
    prediction = None if what_if is None else study.predict(what_if)
    run = _as_it_happened(study)
    sections = [
        Section("Verdict", list(_verdict(study, diagnosis, what_if, prediction))),
        Section("Findings", list(_findings(diagnosis))),
        Section("What happened" if study.recording else "As simulated", list(_happened(study, run))),
    ]
    if what_if is not None and prediction is not None:
        sections.append(Section("With the change", list(_changed(study, prediction))))
    sections.append(Section("How far to trust this", list(_fidelity(study, skipped))))
    if what_if is not None:
        sections.append(Section("The SQL", list(_sql(study, what_if))))
    sections.append(Section("The costliest statements", list(_statements(run, literals)), page_only=True))
    sections.append(Section("The configuration", [system.table()], page_only=True))
    return Document(system.title, blocks.extent(trace), [section for section in sections if section.blocks])


def _as_it_happened(study: Study) -> pd.DataFrame:
    """Recorded times stand, whatever the replay makes of them."""
    if not study.recording:
        return study.baseline
    return study.trace if "group" in study.trace else study.trace.assign(group=study.baseline["group"].array)


def _verdict(
    study: Study, diagnosis: Diagnosis, what_if: System | None, prediction: Prediction | None
) -> Iterator[Block]:
    fidelity = study.fidelity()
    if not fidelity.trusted:
        yield blocks.trust(fidelity)
    if diagnosis:
        top = diagnosis[0]
        yield Note(f"The main problem: {top.title}.", "lead")
        lost = f" The time lost adds up to {wording.span(top.seconds_lost)}." if top.seconds_lost else ""
        yield top.evidence + lost
    else:
        yield Note(NO_FINDINGS, "lead")
    if what_if is not None and prediction is not None:
        yield Note("What the proposed change would do", "lead")
        yield f"{blocks.effects(prediction.table)} {blocks.cost(study.system, what_if)}".strip()
        yield Note(f"Each figure is a p95 latency: {_P95}.", "muted")
        if prediction.optimistic:
            yield Note('This prediction is optimistic. "With the change", below, says why.', "warning")
    elif diagnosis and diagnosis[0].fix:
        yield Note("A fix is ready, under the first finding", "lead")
        yield diagnosis[0].effect
        yield Note(f"The p95 latency is {_P95}.", "muted")
    if fidelity.trusted:
        yield blocks.trust(fidelity)


def _findings(diagnosis: Diagnosis) -> Iterator[Block]:
    for number, finding in enumerate(diagnosis[:MOST_FINDINGS], 1):
        yield from blocks.finding_blocks(number, finding)
    if len(diagnosis) > MOST_FINDINGS:
        yield Note(f"wlm.diagnose lists {len(diagnosis) - MOST_FINDINGS:,} more.", "muted")


def _happened(study: Study, run: pd.DataFrame) -> Iterator[Block]:
    table = metrics.summary(run)[_SUMMARY]
    yield table if table["wait_p95"].notna().any() else table.drop(columns=["waited", "wait_p95"])
    if unfinished := int(run["end"].isna().sum()):
        yield Note(
            f"{unfinished:,} of those counted as failed were only unfinished when the trace ends.", "muted"
        )
    height = 1.2 + 0.5 * min(len(table), 9)
    yield Picture("Requests queued and running", lambda plots, ax: plots.gantt(run, ax), height)
    if period := metrics.worst_period(run):
        when = wording.period(*period)
        yield Picture(f"The worst queueing: {when}", lambda p, ax: p.gantt(run, ax, window=period), height)
        yield Picture("Who held the system then", lambda p, ax: p.allocation(run, ax, window=period))
        yield Picture("How long requests waited", lambda plots, ax: plots.waits(run, ax))
    else:
        yield Picture("How long requests took", lambda plots, ax: plots.waits(run, ax, of="latency"))
    if len(held := metrics.blockers(study.baseline)):
        yield "The limit that held each waiting request, in the replay:"
        yield held.head(10)


def _changed(study: Study, prediction: Prediction) -> Iterator[Block]:
    height = 1.0 + 0.55 * min(len(prediction.table), 12)
    yield Picture("Now and predicted", lambda plots, ax: plots.prediction(prediction, ax), height)
    yield blocks.outlook(prediction.table)
    yield metrics.compare(
        now=study.baseline, after=prediction.run, metrics=["failed", "wait_p95", "latency_p50", "latency_max"]
    )
    yield from prediction.notes


def _fidelity(study: Study, skipped: Sequence[str]) -> Iterator[Block]:
    fidelity = study.fidelity()
    yield blocks.trust(fidelity)
    if fidelity.measurable:
        names = {
            "recorded_wait": "recorded mean wait",
            "replayed_wait": "replayed",
            "mean_error": "mean error",
        }
        spans = {title: fidelity.table[name].map(wording.span) for name, title in names.items()}
        yield pd.DataFrame(
            {
                "requests": fidelity.table["requests"],
                **spans,
                "other outcome": fidelity.table["other_outcome"],
            }
        )
    yield from study.trace.attrs.get("notes", ())
    if skipped:
        yield f"{counted(len(skipped), 'statement')} in the scripts had no bearing on the model:"
        yield Sql("\n".join([*skipped[:MOST_NOTES], *["..."] * (len(skipped) > MOST_NOTES)]))


def _sql(study: Study, what_if: System) -> Iterator[Block]:
    script, rollback = blocks.scripts(study, what_if)
    yield Sql(script) if script.strip() else "There are no statements to run."
    if rollback.strip():
        yield "To undo it:"
        yield Sql(rollback)


def _statements(run: pd.DataFrame, literals: bool) -> Iterator[Block]:
    if "sql" not in run:
        return
    codes, texts = encode(run["sql"])
    # Statements that differ only in their values count as one.
    shapes = pc.replace_substring_regex(
        pa.array(pd.Index(texts).astype(str), pa.large_string()), _VALUES, "?"
    )
    shape = np.append(pd.factorize(pd.arrays.ArrowExtensionArray(shapes))[0] + 1, 0)[codes]
    seconds = np.bincount(shape, np.nan_to_num(times.numbers(run, "duration")))[1:]
    for code in np.argsort(-seconds, kind="stable")[: min(MOST_STATEMENTS, np.count_nonzero(seconds))]:
        rows = np.flatnonzero(shape == code + 1)
        first, text = run.iloc[rows[0]], str(texts[codes[rows[0]]])[:_LONGEST_STATEMENT]
        who = ", ".join(f"{name} {first[name]}" for name in ("user", "label") if pd.notna(first.get(name)))
        yield f"{wording.span(seconds[code])} in {counted(len(rows), 'run')}, such as" + (
            f" ({who}):" if who else ":"
        )
        yield Sql((text if literals else masked(text)) + " ..." * (len(text) == _LONGEST_STATEMENT))
    if not literals and seconds.any():
        yield Note("Strings, numbers and comments in query text are shown as ?.", "muted")
