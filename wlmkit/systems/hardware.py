"""Checking the hardware that a system is given."""

from __future__ import annotations

from math import inf
from numbers import Integral, Real

from ..errors import ConfigError


def require_positive(name: str, value: object, whole: bool = False, optional: bool = False) -> None:
    if value is None and optional:
        return
    if not isinstance(value, Integral if whole else Real) or not 0 < float(value) < inf:
        raise ConfigError(f"{name} must be a {'whole ' if whole else ''}number above 0, not {value!r}")
