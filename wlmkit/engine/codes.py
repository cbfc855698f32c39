"""The small integers that the kernels write, and their names in a run."""

COMPLETED, CACHED, TIMED_OUT, QUEUE_TIMEOUT, REJECTED, KILLED, FAILED, CANCELLED, UNFINISHED = range(9)
OUTCOMES = (
    "completed",
    "cached",
    "timed_out",
    "queue_timeout",
    "rejected",
    "killed",
    "failed",
    "cancelled",
    "unfinished",
)
SUCCESSES = OUTCOMES[: CACHED + 1]

# Until a request has an outcome, the same array says where it is.
EXPECTED, DUE, QUEUED, RUNNING = range(-5, -1)

FREE = -1
GROUP_CAP, SHARED_POOL, QUERY_LIMIT, CLASS_LIMIT, MORE_IMPORTANT, DRAINING, PAUSED = range(7)
LOCK, UNEXPLAINED = 7, 8  # known from a recording, and never to the loop
OBSTACLES = (
    "group cap",
    "shared pool",
    "query limit",
    "class limit",
    "more important request",
    "pending change",
    "paused",
    "lock",
    "unexplained",
)

# Larger than any real limit, and small enough to add without overflow.
UNLIMITED = 1 << 40
