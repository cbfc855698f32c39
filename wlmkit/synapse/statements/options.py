"""The WITH (...) lists of workload groups and classifiers."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from ...errors import ConfigError
from ...systems.statements import Script, Token
from ..objects import IMPORTANCES

# The least and greatest value, the step in hundredths, and the step in words.
_NUMBERS = {
    "MIN_PERCENTAGE_RESOURCE": (0, 100, 100, "a whole number"),
    "CAP_PERCENTAGE_RESOURCE": (1, 100, 100, "a whole number"),
    "REQUEST_MIN_RESOURCE_GRANT_PERCENT": (0.75, 100, 25, "a multiple of 0.25"),
    "REQUEST_MAX_RESOURCE_GRANT_PERCENT": (0.75, 100, 1, "a number with at most two decimals"),
    "QUERY_EXECUTION_TIMEOUT_SEC": (0, 2**31 - 1, 100, "a whole number"),
}
_RESOURCE_GOVERNOR = (
    "MAX_DOP",
    "GROUP_MAX_REQUESTS",
    "REQUEST_MAX_MEMORY_GRANT_PERCENT",
    "REQUEST_MAX_CPU_TIME_SEC",
)


def option_value(option: str, text: str) -> Any:
    """The value that an option's text stands for."""
    if option in _NUMBERS:
        least, most, step, kind = _NUMBERS[option]
        number = re.fullmatch(r"\+?(?=\.?[0-9])([0-9]{0,12})(?:\.([0-9]{0,2})0*)?", text)
        amount = int(number[1] or 0) * 100 + int((number[2] or "").ljust(2, "0")) if number else -1
        if amount % step or not least * 100 <= amount <= most * 100:
            raise ConfigError(f"{option} is {text[:40]}, but must be {kind} from {least} to {most}")
        return amount // 100 if step == 100 else amount / 100
    if option == "IMPORTANCE":
        if text.lower() not in IMPORTANCES:
            raise ConfigError(
                f"IMPORTANCE is {text[:40]}, but must be one of {', '.join(IMPORTANCES).upper()}"
            )
        return text.lower()
    if option.endswith("_TIME"):
        if not (time := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text)):
            raise ConfigError(
                f"{option} is {text[:40]!r}, but must be 'HH:MM' in UTC, from '00:00' to '23:59'"
            )
        return int(time[1]) * 60 + int(time[2])
    return text


def _option_name(script: Script, known: Collection[str]) -> str:
    token = script.take()
    if token.keyword in known:
        return token.keyword
    if token.kind != "word":
        script.fail(f"expected an option, found {token}", token)
    if token.keyword in _RESOURCE_GOVERNOR:
        script.fail(f"{token.keyword} belongs to SQL Server's Resource Governor, not to Synapse", token)
    close = get_close_matches(token.keyword[:60], known, 1)
    advice = f"did you mean {close[0]}?" if close else f"the options are {', '.join(known)}"
    script.fail(f"unknown option {token}; {advice}", token)


def _check_quoting(script: Script, option: str, value: Token) -> None:
    if option in _NUMBERS and value.kind != "number":
        script.fail(f"{option} takes a number without quotes, not {value}", value)
    if option not in _NUMBERS and option != "IMPORTANCE" and value.kind != "string":
        script.fail(f"{option} takes a value in straight single quotes, not {value}", value)


def read_options(script: Script, fields: Mapping[str, str], required: int = 0) -> dict[str, Any]:
    """Values by field name. The first `required` options must be among them."""
    opening = script.peek()
    script.expect("WITH (")
    found: dict[str, Any] = {}
    while True:
        option = _option_name(script, fields)
        script.expect("=")
        value = script.value()
        if fields[option] in found:
            script.fail(f"{option} is given twice", value)
        _check_quoting(script, option, value)
        with script.blame(value):
            found[fields[option]] = option_value(option, value.text)
        if script.accept(")"):
            break
        if not script.accept(",") and script.peek().kind != "word":
            script.fail(f"expected a comma or a closing parenthesis, found {script.peek()}")
    if absent := [option for option in list(fields)[:required] if fields[option] not in found]:
        script.fail(f"{' and '.join(absent)} must be given", opening)
    return found
