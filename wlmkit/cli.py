"""The command line. Each command imports what it needs, so that help and `check` start at once."""

from __future__ import annotations

import argparse
import io
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import vendors
from .errors import ConfigError, TraceError

OK, WARNINGS, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    if others and options.run is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    options.rest = others
    try:
        return options.run(options)
    except (ConfigError, TraceError, OSError) as error:
        _say(f"wlmkit: {error}", sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("wlmkit", description="Replay and tune warehouse workload management.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    report = commands.add_parser("report", help="who waits and why, and what a change would do")
    report.set_defaults(run=_report)
    report.add_argument("files", nargs="+", metavar="FILE", help="the exports, in any order")
    report.add_argument(
        "--config", action="append", default=[], metavar="SQL", help="the DDL that they ran under"
    )
    report.add_argument("--what-if", action="append", default=[], metavar="SQL", help="statements to try")
    report.add_argument("--html", type=Path, metavar="FILE", help="also write one self-contained page")
    report.add_argument("--literals", action="store_true", help="show the values in query text")
    _system_options(report).add_argument("--slots", type=int, help="plain queues: this many at once per user")
    files = report.add_argument_group("what a file cannot say")
    files.add_argument("--tz", help="the zone of times that have none (default: UTC)")
    order = files.add_mutually_exclusive_group()
    order.add_argument("--dayfirst", action="store_const", const=True, help="03/04 is in April")
    order.add_argument(
        "--monthfirst", action="store_const", const=False, dest="dayfirst", help="it is in March"
    )
    files.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    files.add_argument("--encoding", help="a code page such as cp1250")
    files.add_argument("--pool", help="which one to read from a log of several")
    files.add_argument("--columns", action="append", metavar="NAME=HEADER,...", help="for any other log")
    files.add_argument("--units", metavar="UNIT", help="of that log's times: ms, or duration=ms,submit=s")
    files.add_argument("--names", action="append", metavar="[FILE=]A,B,...", help="headers that a file lacks")

    check = commands.add_parser(
        "check",
        help="validate a script and look for traps",
        epilog="Exit status: 0 if there are no warnings, 1 if there are, 2 if the script is refused.",
    )
    check.set_defaults(run=_check)
    check.add_argument("config", nargs="+", metavar="SQL", help="scripts, applied in this order")
    check.add_argument("--encoding", help="a code page such as cp1250")
    _system_options(check)

    lab = commands.add_parser(
        "lab",
        help="copy the tutorials and open JupyterLab",
        epilog="Other options, such as --no-browser, go to JupyterLab.",
    )
    lab.set_defaults(run=_lab)
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    lab.add_argument("--port", type=int, help="for JupyterLab")
    lab.add_argument("folder", nargs="?", type=Path, default=Path("wlmkit-course"), metavar="DIR")
    return parser


def _system_options(parser: argparse.ArgumentParser) -> Any:
    system = parser.add_argument_group("the system")
    system.add_argument("--level", help="the service level, such as DW1000c; or the cluster's name")
    system.add_argument("--vendor", choices=vendors.NAMES, help="if the files do not show it")
    system.add_argument(
        "--hardware",
        action="append",
        default=[],
        metavar="NAME=VALUE,...",
        help="such as backends=3,cores=16",
    )
    return system


def _report(options: argparse.Namespace) -> int:
    from . import inputs, reporting
    from .reading import read
    from .systems.queues import Queues

    files = [path for pattern in options.files for path in _expanded(pattern)]
    given = [*files, *options.config, *options.what_if]
    if options.html and options.html.resolve() in (Path(path).resolve() for path in given):
        raise ConfigError(f"--html {options.html} would overwrite one of the inputs")
    trace = read(
        *files,
        columns=options.columns and inputs.pairs(options.columns),
        units=inputs.pairs([options.units]) if "=" in (options.units or "") else options.units,
        names=options.names and _names(options.names),
        **{name: getattr(options, name) for name in ("tz", "dayfirst", "decimal", "encoding", "pool")},
    )
    scripts = _scripts(options.config, options)
    if options.slots is None:
        vendor = options.vendor or trace.attrs.get("vendor") or inputs.vendor_of(scripts)
        if options.level is None and (levels := inputs.levels_of(vendor)):
            raise ConfigError(f"give the --level that the requests ran at, from {levels[0]} to {levels[-1]}")
        system, skipped = inputs.system_from(
            scripts, vendor, options.level, inputs.hardware_from(options.hardware)
        )
    else:
        system, skipped = inputs.applied(Queues(options.slots), scripts)
    what_if, also_skipped = inputs.applied(system, _scripts(options.what_if, options))
    document = reporting.compose(
        trace, system, what_if if options.what_if else None, options.literals, [*skipped, *also_skipped]
    )
    written = f"\n\nWrote {reporting.write(document, options.html)}" if options.html else ""
    _say(reporting.as_text(document) + written)
    return OK


def _check(options: argparse.Namespace) -> int:
    from . import inputs
    from .text.wording import counted

    scripts = _scripts(options.config, options)
    vendor = options.vendor or inputs.vendor_of(scripts)
    # At the largest level no floor overrides a setting, so whatever is found there is the script's own doing.
    level = options.level or next(reversed(inputs.levels_of(vendor)), None)
    system, skipped = inputs.system_from(scripts, vendor, level, inputs.hardware_from(options.hardware))
    notices = system.check()
    unknown = level and not options.level and level in system.title
    _say("No level was given. Add --level for the checks that depend on it." if unknown else system.title)
    for line in skipped:
        _say(f"skipped: {line}")
    for notice in notices:
        _say(f"{notice.severity}: {notice.message} [{notice.kind}]")
        for line in (notice.fix or "").strip().splitlines():
            _say(f"    {line}")
    warnings = sum(notice.severity == "warning" for notice in notices)
    _say(f"Valid, with {counted(warnings, 'warning')}.")
    return WARNINGS if warnings else OK


def _lab(options: argparse.Namespace) -> int:
    from . import course

    copied, kept = course.copy_to(options.folder)
    _say(f"The course is in {options.folder}: {copied} files copied, {kept} already there and left alone.")
    port = [] if options.port is None else [f"--port={options.port}"]
    return OK if options.copy_only else course.open_lab(options.folder, [*port, *options.rest])


def _expanded(pattern: str) -> list[str]:
    """Windows shells leave wildcards to the program."""
    path = Path(pattern)
    wildcard = re.sub(r"\*+", "*", path.name).replace("[", "[[]")
    found = path.parent.glob(wildcard) if re.search("[*?]", wildcard) else []
    return sorted(map(str, found)) or [pattern]


def _scripts(paths: list[str], options: argparse.Namespace) -> dict[str, str]:
    from .reading import read_script

    return {path: read_script(path, options.encoding) for path in paths}


def _names(texts: list[str]) -> Any:
    by_file = {path: names.split(",") for path, _, names in (text.rpartition("=") for text in texts)}
    return by_file.get("", by_file)


def _say(text: str, stream: Any = None) -> None:
    # Names come from files, and must not be able to steer the terminal.
    with suppress(BrokenPipeError):
        print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text), file=stream, flush=True)
