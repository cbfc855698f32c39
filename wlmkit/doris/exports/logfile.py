"""fe.audit.log as a table. Nothing in it is quoted, so the two fields of free text are cut out first."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...reading import threads
from ...reading.source import Source
from ...strings import matches
from ...text.wording import counted

_LINE_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[,.]\d{3}"
RECORD_START = rf"(?:AuditLogger )?{_LINE_TIME} \[\w+\]"
# The table's columns and the log's keys, whose case differs between releases.
KEYS = {
    "query_id": "QueryId",
    "time": "Timestamp",
    "client_ip": "Client",
    "user": "User",
    "frontend_ip": "FeIp",
    "state": "State",
    "error_code": "ErrorCode",
    "error_message": "ErrorMessage",
    "query_time": "Time(ms)",
    "queue_time_ms": "QueueTimeMs",
    "cpu_time_ms": "CpuTimeMS",
    "peak_memory_bytes": "PeakMemoryBytes",
    "scan_bytes": "ScanBytes",
    "scan_rows": "ScanRows",
    "scan_bytes_from_local_storage": "ScanBytesFromLocalStorage",
    "scan_bytes_from_remote_storage": "ScanBytesFromRemoteStorage",
    "stmt_id": "StmtId",
    "hit_sql_cache": "HitSqlCache",
    "handled_in_fe": "isHandledInFe",
    "workload_group": "WorkloadGroup",
    "compute_group": "ComputeGroupName",
    "stmt": "Stmt",
}
_COLUMNS = {key.lower(): column for column, key in KEYS.items()}
_COLUMNS |= {"time": "query_time", "cloudclustername": "compute_group"}
_OPENING = rf"(?P<logged>{_LINE_TIME}) \[(?P<tag>\w+)\] *(?P<bar>\|?)"
# A record whose opening is spoilt must not pass for more of the statement before it.
_SWALLOWED = r"\n(?P<line>[^\n]*\|Client=[^\n]*\|Stmt=[^\n]*)"
_AFTER_STATEMENT = "|CpuTimeMS="
_MESSAGE = r"(?s)^(?P<before>.*?)\|ErrorMessage=(?P<message>.*)(?P<after>\|Time(?:\(ms\))?=.*)$"


def parse(source: Source) -> pa.Table:
    """The statements' records, with `logged` for each line's own time and `tag` for its kind."""
    batches, others = [], Counter[str]()
    with closing(source.records([RECORD_START])) as records:
        for table, tags in threads.each(partial(_statements, source), records):
            batches += [table] if len(table) else []
            others.update(tags)
    for tag, count in others.items():
        what = (
            f"{counted(count, f'[{tag}] line')} without a statement"
            if tag
            else "text before its first record"
        )
        source.notes.append(f"has {what}, left out")
    return pa.concat_tables(batches, promote_options="default") if batches else pa.table({})


def _statements(source: Source, records: pa.Array) -> tuple[pa.Table, list[str]]:
    """And the tags of the other records."""
    records = pc.utf8_rtrim_whitespace(records)
    if (swallowing := matches(records, _SWALLOWED)).any():
        text = pc.extract_regex(records[swallowing.argmax()], _SWALLOWED)["line"].as_py()
        raise source.error(
            f"{source.line_of(text)} is a record that does not begin with its time. Correct it"
        )
    opening = pc.extract_regex(pc.utf8_slice_codeunits(records, 0, 80), _OPENING)
    is_statement = matches(opening.field("tag"), "^(?:slow_)?query$") & matches(opening.field("bar"), ".")
    tags = opening.field("tag").filter(pa.array(~is_statement & matches(records, "."))).to_pylist()
    if not is_statement.any():
        return pa.table({}), tags
    records, opening = (each.filter(pa.array(is_statement)) for each in (records, opening))
    own = {"logged": pc.replace_substring(opening.field("logged"), ",", "."), "tag": opening.field("tag")}
    return pa.table(_fields(records, source) | own), tags


def _fields(records: pa.Array, source: Source) -> dict[str, pa.Array]:
    before, statement = _cut(records, "|Stmt=")
    # Older releases have the statement in the middle, up to the last CpuTimeMS.
    in_middle = pc.invert(pc.match_substring(before, _AFTER_STATEMENT))
    shorter, after = _cut(pc.if_else(in_middle, statement, ""), _AFTER_STATEMENT, last=True)
    whole = pc.and_(pc.match_substring(before, "|Time"), pc.not_equal(before, records))
    if any(_AFTER_STATEMENT in line for line in source.head):
        whole = pc.and_not(whole, pc.and_(in_middle, pc.equal(after, "")))
    if whole.false_count:
        line = source.line_of(records.filter(pc.invert(whole))[0].as_py())
        raise source.error(f"{line} lacks fields, so the record was cut short. Remove it")
    failed = pc.invert(pc.match_substring(before, "|ErrorMessage=|Time"))
    message = pc.extract_regex(pc.if_else(failed, before, None), _MESSAGE)
    before = pc.if_else(
        message.is_valid(), _join(message.field("before"), message.field("after"), "|ErrorMessage="), before
    )
    columns = _pairs(pc.if_else(pc.equal(after, ""), before, _join(before, after, _AFTER_STATEMENT)))
    said = pc.if_else(message.is_valid(), message.field("message"), columns.get("error_message"))
    return columns | {"error_message": said, "stmt": pc.if_else(in_middle, shorter, statement)}


def _join(left: pa.Array, right: pa.Array, between: str) -> pa.Array:
    return pc.binary_join_element_wise(left, right, between)


def _cut(texts: pa.Array, mark: str, last: bool = False) -> tuple[pa.Array, pa.Array]:
    """What comes before and after the mark; all and nothing if there is none."""
    pieces = pc.split_pattern(texts, mark, max_splits=1, reverse=last)
    first = pieces.offsets.to_numpy()
    second = pa.array(first[:-1] + 1, mask=np.diff(first) < 2)
    return pieces.values.take(first[:-1]), pieces.values.take(second).fill_null("")


def _pairs(records: pa.Array) -> dict[str, pa.Array]:
    """The value of each known key, where it first comes."""
    pieces = pc.split_pattern(records, "|")
    columns = _in_one_order(pieces) or _in_any_order(pieces)
    return {column: pc.if_else(pc.equal(text, ""), None, text) for column, text in columns.items()}


def _in_one_order(pieces: pa.ListArray) -> dict[str, pa.Array] | None:
    """One release writes the same keys in each record, so the first shows where they are."""
    offsets, columns = pieces.offsets.to_numpy(), dict[str, pa.Array]()
    if np.ptp(np.diff(offsets)):
        return None
    for at, piece in enumerate(pieces[0].as_py()[1:], 1):
        key, values = piece.partition("=")[0], pieces.values.take(offsets[:-1] + at)
        if pc.starts_with(values, f"{key}=").false_count:
            return None
        if column := _COLUMNS.get(key.lower()):
            columns.setdefault(column, pc.binary_replace_slice(values, 0, len(key) + 1, ""))
    return columns


def _in_any_order(pieces: pa.ListArray) -> dict[str, pa.Array]:
    keys, values = _cut(pieces.values, "=")
    keys = keys.dictionary_encode()
    codes, record = keys.indices.to_numpy(), pc.list_parent_indices(pieces).to_numpy()
    # Each record's own time is a key of its own here, so the known ones are picked out in Arrow.
    known = pc.index_in(pc.utf8_lower(keys.dictionary), pa.array(list(_COLUMNS))).fill_null(-1).to_numpy()
    found: dict[str, np.ndarray] = {}
    for code in np.flatnonzero(known >= 0):
        at = np.flatnonzero(codes == code)[::-1]
        found.setdefault(list(_COLUMNS.values())[known[code]], np.full(len(pieces), -1))[record[at]] = at
    return {column: values.take(pa.array(at, mask=at < 0)) for column, at in found.items()}
