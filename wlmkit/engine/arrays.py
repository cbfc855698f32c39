"""The engine's whole state: a few bundles of arrays, allocated by the caller.

Times are integer ticks, so that events tie exactly. An optional array is empty when it is not in use.
In each table the settings come first, and then what the loop keeps up to date.
"""

from typing import NamedTuple

import numpy as np

NO_TIME = np.iinfo(np.int64).min  # the same bits as NaT
NEVER = 1 << 62
NONE = -1

# What a pass over the trace does.
SIMULATE = 0
FOLLOW = 1  # requests start when they were recorded as starting, and idle waiting is noted


def _table(whole: str, real: str = "") -> np.dtype:
    fields = [(name, np.int64) for name in whole.split()] + [(name, np.float64) for name in real.split()]
    return np.dtype(fields, align=True)


STATE = _table(
    "mode closed route_offset tolerance ticks_per_second now cursor timers prune_at dirty tickets "
    "running crowded",
    "stretch",
)
ROUTE = _table(
    "line quota gate share account queue_timeout timeout timeout_outcome deadline refused rival until later"
    " as_hit is_hit",
    "spill_slowdown",
)
GATE = _table(
    "capacity running_limit queue_limit class_limit first_line stop_line"
    " used committed running places in_class queued barrier dirty"
)
QUOTA = _table("gate cap reserved size max_size guaranteed in_class cap_obstacle draining held extra running")
LINE = _table("quota rank head tail waiting free_since first_fresh idle_until")
MACHINE = _table("first_share stop_share", "level")
SHARE = _table(
    "nice twin first_lane stop_lane running",
    "weight floor cap read_limit remote_read_limit pull demand ceiling given",
)
LANE = _table(
    "share uses_cpu uses_read uses_remote running entries as_of",
    "cpu read remote top_speed speed clock next_tag",
)
PACE = _table("switched changed due due_lane", "exponent")
ACCOUNT = _table("parent kills_largest", "limit reserved request_limit used")
ENTRY = _table("filled_from last_used older newer")
CACHE = _table("on idle_expiry emptied_at", "capacity_bytes hit_seconds fill_slowdown stored_bytes")
TIMER = _table("key item")
EVENT = np.dtype([("time", np.int64), ("request", np.int32), ("starts", np.bool_)], align=True)


class Requests(NamedTuple):
    """What each request asks for, in order of submission. Read only."""

    route: np.ndarray
    work: np.ndarray  # seconds
    delay: np.ndarray  # optional from here on
    cancel_after: np.ndarray
    fate: np.ndarray  # the outcome if it gets through its work
    killed_at: np.ndarray
    leader: np.ndarray  # the session's previous request
    follower: np.ndarray
    gap: np.ndarray  # seconds after its leader's end, or NaN to keep its clock time
    recorded_start: np.ndarray


class Results(NamedTuple):
    submit: np.ndarray  # moves with the session
    start: np.ndarray
    end: np.ndarray
    status: np.ndarray
    obstacle: np.ndarray
    route: np.ndarray
    ready: np.ndarray  # FOLLOW: the earliest time at which it can have been ready to start


class Admission(NamedTuple):
    gates: np.ndarray
    quotas: np.ndarray
    lines: np.ndarray  # a first-in-first-out list for each quota and rank; by gate, then falling rank
    dirty: np.ndarray  # a stack of the gates where something may now start
    behind: np.ndarray  # per request from here on
    ticket: np.ndarray
    grant: np.ndarray
    extra: np.ndarray


class Sharing(NamedTuple):
    pace: np.ndarray
    machines: np.ndarray
    shares: np.ndarray
    lanes: np.ndarray  # one for each share and kind: requests that slow by one factor, on one clock
    tags: np.ndarray  # [lane, :]: a heap of the clock readings at which its requests finish
    kind: np.ndarray  # per request from here on; NONE if it uses nothing
    cpu: np.ndarray
    read: np.ndarray
    remote: np.ndarray
    progress: np.ndarray  # ticks of work done


class Memory(NamedTuple):
    accounts: np.ndarray
    holder_count: np.ndarray
    holders: np.ndarray  # the requests that hold memory
    wanted: np.ndarray  # per request from here on
    held: np.ndarray
    place: np.ndarray  # in `holders`
    spilled: np.ndarray


class Cache(NamedTuple):
    rules: np.ndarray
    entries: np.ndarray  # per statement; the last one anchors a ring in order of use
    first_table: np.ndarray
    tables: np.ndarray
    writes: np.ndarray
    result_bytes: np.ndarray
    changed_at: np.ndarray  # per table
    statement: np.ndarray  # per request from here on
    refusal: np.ndarray
    hit: np.ndarray  # 1, 0, or NONE if it never asked


class Simulation(NamedTuple):
    state: np.ndarray
    timers: np.ndarray  # a heap of the events ahead
    routes: np.ndarray
    requests: Requests
    results: Results
    admission: Admission
    sharing: Sharing
    memory: Memory
    cache: Cache
