"""The audit log's two forms."""

from ...reading.layout import STAMP, Layout, optional
from ...text.wording import words
from .logfile import KEYS, RECORD_START, parse

# All columns, because the set differs between releases.
QUERY = """\
SELECT *
FROM __internal_schema.audit_log
WHERE `time` >= NOW() - INTERVAL 1 DAY
ORDER BY `time`;
"""

_COUNTS = (
    *words("error_code query_time queue_time_ms cpu_time_ms peak_memory_bytes stmt_id return_rows"),
    *(name for name in KEYS if name.startswith("scan_")),
)

AUDIT_TABLE = Layout(
    "Doris's audit_log",
    required=("time", "query_time", "state"),
    wanted=set(KEYS),
    aliases={
        "scanbytesfromlocalstorage": "scan_bytes_from_local_storage",
        "scanbytesfromremotestorage": "scan_bytes_from_remote_storage",
    },
    shapes={
        "query_id": optional(r"[\da-f]+-[\da-f]+|NaN"),
        "time": STAMP,
        "state": "[a-z]+",
        **dict.fromkeys(_COUNTS, optional(r"-?\d+")),
    },
    free_text=("stmt", "error_message"),
    whole=_COUNTS,
)
AUDIT_FILE = Layout("Doris's fe.audit.log", required=(), signature=RECORD_START, parse=parse)
