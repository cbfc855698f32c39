"""Small exports written by hand, and the ways in which tools save them."""

import csv
import gzip
import io
import re
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd


def table(text):
    """Rows from lines of cells between bars; ~ is a line break and ! a bar."""
    lines = text.strip().splitlines()
    return [
        [c.strip().replace("~", "\n").replace("!", "|") or None for c in line.split("|")] for line in lines
    ]


def dated(rows, day="2025-03-14"):
    return [[f"{day} {c}" if c and re.fullmatch(r"\d\d:\d\d:[\d.]+", c) else c for c in row] for row in rows]


def load(name):
    return dated(table((Path(__file__).parent / "samples" / f"{name}.txt").read_text("utf-8")))


REQUESTS, SESSIONS = load("requests"), load("sessions")
AUDIT_LOG = load("audit_log")
AUDIT_SQL, AUDIT_SESSIONS = load("audit_sql"), load("audit_sessions")
EXPORTS = {"synapse": [REQUESTS, SESSIONS], "doris": [AUDIT_LOG], "exasol": [AUDIT_SQL, AUDIT_SESSIONS]}


def changed(rows, row, **values):
    """A copy with other values in one row, counted from 1."""
    rows = [list(each) for each in rows]
    for name, value in values.items():
        rows[row][[title.lower() for title in rows[0]].index(name)] = value
    return rows


def without(rows, *names):
    return [
        [cell for cell, title in zip(row, rows[0], strict=True) if title.lower() not in names] for row in rows
    ]


def values(column):
    return [None if pd.isna(value) else value for value in column]


def notes(trace):
    return " ".join(trace.attrs["notes"])


def is_stamp(cell):
    return bool(cell and re.match(r"\d{4}-\d\d-\d\d \d\d:", cell))


def restamped(rows, form):
    return [[form(datetime.fromisoformat(cell)) if is_stamp(cell) else cell for cell in row] for row in rows]


def as_csv(rows, null="NULL", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([[null if cell is None else cell for cell in row] for row in rows])
    return text.getvalue()


def unquoted(rows, separator=","):
    return "".join(separator.join("NULL" if cell is None else cell for cell in row) + "\r\n" for row in rows)


def padded(rows, gap=" "):
    rows = [["NULL" if cell is None else cell for cell in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [gap.join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\r\n".join(lines) + f"\r\n\r\n({len(rows) - 2} rows affected)\r\n"


def decimal_commas(rows):
    return [[c.replace(".", ",") if c and re.fullmatch(r"\d+\.\d+", c) else c for c in row] for row in rows]


def workbook(**sheets):
    def typed(cell):
        if is_stamp(cell):
            return datetime.fromisoformat(cell)
        return float(cell) if cell and re.fullmatch(r"-?\d{1,12}(\.\d+)?", cell) else cell

    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([typed(cell) for cell in row])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def parquet(rows):
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    for name in frame:
        known = frame[name].dropna()
        if len(known) and known.map(is_stamp).all():
            frame[name] = pd.to_datetime(frame[name])
        elif len(known) and known.str.fullmatch(r"-?\d+(\.\d+)?").all():
            frame[name] = pd.to_numeric(frame[name])
    return frame.to_parquet()


def millis(moment):
    return f"{moment.microsecond // 1000:03}"


FORMS = {
    "empty nulls": lambda rows: as_csv(rows, null=""),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "unix line ends": lambda rows: as_csv(rows, lineterminator="\n"),
    "byte-order mark": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: as_csv(rows).encode("utf-16"),
    "utf-16 without a mark": lambda rows: as_csv(rows).encode("utf-16-le"),
    "ansi": lambda rows: as_csv(rows).encode("cp1252"),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "semicolons and decimal commas": lambda rows: as_csv(decimal_commas(rows), delimiter=";"),
    "quoted decimal commas": lambda rows: as_csv(decimal_commas(rows)),
    "other header case": lambda rows: as_csv([[f" {title.title()}" for title in rows[0]], *rows[1:]]),
    "title rows": lambda rows: "Slow Monday, as exported\r\n\r\n" + as_csv(rows),
    "sep line": lambda rows: "sep=;\r\n" + as_csv(rows, delimiter=";"),
    "blank rows": lambda rows: as_csv([*rows[:2], [], [""] * len(rows[0]), ["  "], *rows[2:], []]),
    "joined end to end": lambda rows: as_csv(rows[:2]) + "\ufeff" + as_csv([rows[0], *rows[2:]]),
    "columns reversed": lambda rows: as_csv([row[::-1] for row in rows]),
    "unquoted": unquoted,
    "unquoted tabs": lambda rows: unquoted([[cell or "(null)" for cell in row] for row in rows], "\t"),
    "rpt": lambda rows: (
        "\ufeff" + padded(rows) + "\r\nCompletion time: 2025-03-14T14:00:00.1234567+01:00\r\n"
    ),
    "rpt in utf-16": lambda rows: padded(rows).encode("utf-16"),
    "sqlcmd with commas": lambda rows: padded(rows, ","),
    "sqlcmd trimmed": lambda rows: (
        unquoted([rows[0], ["-" * len(t) for t in rows[0]], *rows[1:]]) + "\r\n(5 rows affected)\r\n"
    ),
    "workbook": lambda rows: workbook(export=rows),
    "workbook with a title": lambda rows: workbook(
        notes=[["see the next sheet"]], data=[["Monday"], [], *rows]
    ),
    "parquet": parquet,
    "day first": lambda rows: as_csv(restamped(rows, lambda t: f"{t:%d/%m/%Y %H:%M:%S}.{millis(t)}")),
    "dotted dates": lambda rows: as_csv(restamped(rows, lambda t: f"{t:%d.%m.%y %H:%M:%S},{millis(t)}")),
    "month first with AM and PM": lambda rows: as_csv(
        restamped(
            rows, lambda t: f"{t.month}/{t.day}/{t.year}, {t:%I:%M:%S}.{millis(t)} {'AP'[t.hour > 11]}M"
        )
    ),
    "month names": lambda rows: as_csv(restamped(rows, lambda t: f"{t.day} Mar {t:%Y %H:%M:%S.%f}")),
    "SQL Server's style 109": lambda rows: unquoted(
        restamped(rows, lambda t: f"Mar {t.day:2} {t:%Y %I:%M:%S}:{millis(t)}{'AP'[t.hour > 11]}M")
    ),
    "seven decimals and Z": lambda rows: as_csv(restamped(rows, lambda t: f"{t:%Y-%m-%dT%H:%M:%S.%f}0Z")),
    "offsets": lambda rows: as_csv(
        restamped(rows, lambda t: f"{t + pd.Timedelta(hours=2):%Y/%m/%d %H:%M:%S.%f} +02:00")
    ),
}
HEADERLESS = {
    "ssms defaults": lambda rows: unquoted(rows[1:]).encode("utf-8-sig"),
    "no header": lambda rows: as_csv(rows[1:], null=""),
    "no header, tabs": lambda rows: unquoted(rows[1:], "\t"),
    "no header, workbook": lambda rows: workbook(export=rows[1:]),
}
