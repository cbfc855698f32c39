"""Packs the routes of one or more systems into the engine's tables.

The systems of a schedule share one set of rows, matched by name, so that requests which are queued or
running stay where they are when the settings change.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from ..engine import arrays
from ..engine.arrays import NEVER, NONE
from ..engine.codes import GROUP_CAP, SHARED_POOL
from ..systems.allocation import SHARE_SETTINGS, fill_rows, share_key, share_table
from ..systems.plan import Account, Gate, Quota, Route, Share

_GATE_SETTINGS = ("capacity", "running_limit", "queue_limit", "class_limit")
_QUOTA_SETTINGS = ("cap", "reserved", "size", "max_size", "guaranteed", "in_class")
_ACCOUNT_SETTINGS = ("kills_largest", "limit", "reserved", "request_limit")


def _quota_key(quota: Quota) -> Hashable:
    return quota.gate.name, quota.name


def _numbered(keys: Iterable[Hashable]) -> dict[Hashable, int]:
    return {key: row for row, key in enumerate(dict.fromkeys(keys))}


@dataclass
class Parts:
    """Everything that one system's routes and idle quotas refer to, by name."""

    routes: list[Route] = field(default_factory=list)  # the plan's own come first
    gates: dict[Hashable, Gate] = field(default_factory=dict)
    quotas: dict[Hashable, Quota] = field(default_factory=dict)
    shares: dict[Hashable, Share] = field(default_factory=dict)
    accounts: dict[Hashable, Account] = field(default_factory=dict)

    @classmethod
    def of(cls, routes: Sequence[Route], idle: Sequence[Quota]) -> Parts:
        parts = cls(list(routes))
        seen = {id(route) for route in routes}
        for route in parts.routes:  # grows as links are followed
            for link in (route.rival, route.later):
                if link is not None and id(link) not in seen:
                    seen.add(id(link))
                    parts.routes.append(link)
            if route.share:
                parts.shares[share_key(route.share)] = route.share
            account = route.account
            while account:
                parts.accounts[account.name] = account
                account = account.parent
        for quota in (*idle, *(route.quota for route in parts.routes if route.quota)):
            parts.quotas[_quota_key(quota)] = quota
            parts.gates[quota.gate.name] = quota.gate
        return parts


class Tables:
    def __init__(self, systems: Sequence[Parts], ticks_per_second: int) -> None:
        self._systems = systems
        self._ticks_per_second = ticks_per_second
        self._current: Parts | None = None
        self.routes_in_order = [route for parts in systems for route in parts.routes]
        self.first_route = np.cumsum([0, *(len(parts.routes) for parts in systems)])
        self._lay_out_admission()
        self._lay_out_sharing()
        self._lay_out_memory()
        self._lay_out_routes()

    def _lay_out_admission(self) -> None:
        self._gate_row = _numbered(name for parts in self._systems for name in parts.gates)
        self._quota_row = _numbered(key for parts in self._systems for key in parts.quotas)
        self.gates = np.zeros(len(self._gate_row), arrays.GATE)
        self.gates["barrier"] = NONE
        self.quotas = np.zeros(len(self._quota_row), arrays.QUOTA)
        self.quotas["gate"] = [self._gate_row[gate] for gate, _ in self._quota_row]  # type: ignore
        gate_of = self.quotas["gate"].tolist()
        wanted = {self._line_key(route.quota, route.rank) for route in self.routes_in_order if route.quota}
        ordered = sorted(wanted, key=lambda line: (gate_of[line[0]], -line[1], line[0]))
        self._line_row = _numbered(ordered)
        self.lines = np.zeros(len(ordered), arrays.LINE)
        self.lines["quota"] = [quota for quota, _ in ordered]
        self.lines["rank"] = [rank for _, rank in ordered]
        self.lines["rank"] -= self.lines["rank"].min(initial=0)  # NONE must be under every rank
        self.lines["idle_until"] = arrays.NO_TIME
        bounds = np.searchsorted(self.quotas["gate"][self.lines["quota"]], np.arange(len(self.gates) + 1))
        self.gates["first_line"], self.gates["stop_line"] = bounds[:-1], bounds[1:]

    def row_of(self, quota: Quota) -> int:
        return self._quota_row[_quota_key(quota)]

    def _line_key(self, quota: Quota, rank: int) -> tuple[int, int]:
        return self.row_of(quota), rank

    def _lay_out_sharing(self) -> None:
        shares = {key: share for parts in self._systems for key, share in parts.shares.items()}
        machine_row = _numbered(share.machine for share in shares.values())
        ordered = sorted(shares.values(), key=lambda share: machine_row[share.machine])
        self._share_row = _numbered(map(share_key, ordered))
        self.shares = share_table(ordered)
        bounds = np.searchsorted([machine_row[s.machine] for s in ordered], np.arange(len(machine_row) + 1))
        self.machines = np.zeros(len(machine_row), arrays.MACHINE)
        self.machines["first_share"], self.machines["stop_share"] = bounds[:-1], bounds[1:]

    def _lay_out_memory(self) -> None:
        accounts = {name: account for parts in self._systems for name, account in parts.accounts.items()}
        self._account_row = _numbered(accounts)
        self.accounts = np.zeros(len(accounts), arrays.ACCOUNT)
        self.accounts["parent"] = [self._account(account.parent) for account in accounts.values()]
        self.accounts["limit"] = self.accounts["request_limit"] = inf

    def _account(self, account: Account | None) -> int:
        return self._account_row[account.name] if account else NONE

    def _ticks(self, seconds: float) -> int:
        ticks = seconds * self._ticks_per_second
        return round(ticks) if ticks < NEVER / 2 else NEVER

    def _lay_out_routes(self) -> None:
        """Each route has a twin in the second half, for cache hits, which need nothing."""
        count, rows = len(self.routes_in_order), []
        for first, parts in zip(self.first_route.tolist(), self._systems, strict=False):
            row_of = {id(route): first + row for row, route in enumerate(parts.routes)}
            rows += [
                (
                    self._line_row[self._line_key(route.quota, route.rank)] if route.quota else NONE,
                    self.row_of(route.quota) if route.quota else NONE,
                    self._gate_row[route.quota.gate.name] if route.quota else NONE,
                    self._share_row[share_key(route.share)] if route.share else NONE,
                    self._account(route.account),
                    self._ticks(route.queue_timeout),
                    self._ticks(route.timeout),
                    route.timeout_outcome,
                    self._ticks(route.deadline),
                    route.refused,
                    row_of.get(id(route.rival), NONE),
                    self._ticks(route.until),
                    row_of.get(id(route.later), NONE),
                    count + first + row,
                    False,
                    route.spill_slowdown,
                )
                for row, route in enumerate(parts.routes)
            ]
        self.routes = np.zeros(2 * count, arrays.ROUTE)
        self.routes[:count] = np.array(rows, arrays.ROUTE)
        twins = self.routes[count:]
        twins[["line", "quota", "gate", "share", "account"]] = NONE
        twins["timeout"] = twins["deadline"] = NEVER
        twins["is_hit"] = True

    def switch_to(self, system: int) -> None:
        """Load one system's settings. A part that it lacks drains on its old limits, reserving nothing."""
        parts, quotas, gates = self._systems[system], self.quotas, self.gates
        quotas["reserved"] = quotas["guaranteed"] = 0
        for table, row_of, named, settings in (
            (gates, self._gate_row, parts.gates, _GATE_SETTINGS),
            (quotas, self._quota_row, parts.quotas, _QUOTA_SETTINGS),
            (self.shares, self._share_row, parts.shares, SHARE_SETTINGS),
            (self.accounts, self._account_row, parts.accounts, _ACCOUNT_SETTINGS),
        ):
            fill_rows(table, map(row_of.__getitem__, named), named.values(), settings)
        for key, before in self._current.quotas.items() if self._current else ():
            if key in parts.quotas and parts.quotas[key].terms != before.terms:
                quotas["draining"][self._quota_row[key]] = quotas["running"][self._quota_row[key]] > 0
        self._current = parts

        def by_gate(values: np.ndarray) -> np.ndarray:
            return np.bincount(quotas["gate"], values, len(gates)).astype(np.int64)

        gates["committed"] = by_gate(np.maximum(quotas["reserved"], quotas["held"]) + quotas["extra"])
        gates["places"] = by_gate(np.maximum(quotas["guaranteed"], quotas["running"]))
        gates["in_class"] = by_gate(quotas["in_class"] * quotas["running"])
        # A cap that is all the group could ever reach is no cap: raising it would not help.
        reach = quotas["reserved"] + (gates["capacity"] - by_gate(quotas["reserved"]))[quotas["gate"]]
        quotas["cap_obstacle"] = np.where(quotas["cap"] < reach, GROUP_CAP, SHARED_POOL)
