"""Each way of saving an export gives the clean file's result."""

import pandas as pd
import pytest
from export_samples import (
    AUDIT_LOG,
    AUDIT_SQL,
    EXPORTS,
    FORMS,
    HEADERLESS,
    REQUESTS,
    SESSIONS,
    as_csv,
    changed,
    dated,
    padded,
    table,
    unquoted,
    without,
    workbook,
)
from pandas.testing import assert_frame_equal

import wlmkit as wlm
from wlmkit import strings
from wlmkit.reading import read_table, source, threads

OTHER_LOG = dated(
    table("arrived|took|who\n11:59:59.500|1.5|Müller\n13:00:00.000|0.25|bo\n13:00:01.000|1200|bo")
)
COLUMNS = {"submit": "arrived", "duration": "took", "user": "who"}


@pytest.mark.parametrize("vendor", EXPORTS)
@pytest.mark.parametrize("form", FORMS)
def test_vendor_exports(save, vendor, form):
    clean = wlm.read(*map(save, EXPORTS[vendor]))
    assert_frame_equal(wlm.read(*(save(FORMS[form](rows)) for rows in EXPORTS[vendor])), clean)


@pytest.mark.parametrize("form", FORMS)
def test_any_other_log(save, form):
    clean = wlm.read(save(OTHER_LOG), columns=COLUMNS)
    assert_frame_equal(wlm.read(save(FORMS[form](OTHER_LOG)), columns=COLUMNS), clean)


@pytest.mark.parametrize("form", FORMS)
def test_any_table(save, form):
    rows = table("Name|Weight|Session_Id|Note\nMüller|12.5|1678224389846990849|\nb|3|1678224389846990848|x")
    frame = read_table(save(FORMS[form](rows)), expect=["weight"] if form == "workbook with a title" else ())
    assert frame.to_dict("list") == {
        "name": ["Müller", "b"],
        "weight": [12.5, 3],
        "session_id": ["1678224389846990849", "1678224389846990848"],
        "note": [None, "x"],
    }


@pytest.mark.parametrize("vendor", ["synapse", "exasol"])
@pytest.mark.parametrize("form", HEADERLESS)
def test_whole_views_need_no_header(save, vendor, form):
    trace = wlm.read(*(save(HEADERLESS[form](rows)) for rows in EXPORTS[vendor]))
    assert_frame_equal(trace, wlm.read(*map(save, EXPORTS[vendor])))
    assert "has no header" in trace.attrs["notes"][0]


@pytest.mark.parametrize("width", [13, 14, 18])
def test_older_pools_need_no_header(save, width):
    rows = [row[:width] for row in REQUESTS]
    assert_frame_equal(wlm.read(save(unquoted(rows[1:]))), wlm.read(save(rows)))


def test_an_unknown_order_is_not_guessed(save):
    rows = [[*row, "x", "y", "z"] for row in without(REQUESTS, "label")]
    with pytest.raises(wlm.TraceError, match="names="):
        wlm.read(save(unquoted(rows[1:])))


def test_names_stand_in_for_a_header(save):
    path = save(unquoted(AUDIT_LOG[1:]), "audit.csv")
    clean = wlm.read(save(AUDIT_LOG))
    assert_frame_equal(wlm.read(path, names=AUDIT_LOG[0]), clean)
    assert_frame_equal(wlm.read(path, names={"audit.csv": AUDIT_LOG[0]}), clean)
    assert len(wlm.read(save(OTHER_LOG[1:]), names=OTHER_LOG[0], columns=COLUMNS)) == 3


def test_names_yield_to_a_header(save):
    for text in ("rows,distribution_id\n10,1\n0,2\n", "10,1\n0,2\n"):
        frame = read_table(save(text), names=["rows", "distribution_id"])
        assert frame.to_dict("list") == {"rows": [10, 0], "distribution_id": [1, 2]}


def test_one_workbook_holds_both_views(save):
    trace = wlm.read(save(workbook(sessions=SESSIONS, requests=REQUESTS, chart=[["a", "b"]])))
    assert_frame_equal(trace, wlm.read(save(REQUESTS), save(SESSIONS)))
    assert "sheet chart" in trace.attrs["notes"][0]


def test_frames_are_read_and_left_alone(save):
    frames = [pd.DataFrame(rows[1:], columns=rows[0]) for rows in EXPORTS["synapse"]]
    copies = [frame.copy() for frame in frames]
    assert_frame_equal(wlm.read(frames), wlm.read(save(REQUESTS), save(SESSIONS)))
    assert all(map(pd.DataFrame.equals, frames, copies))


def test_the_mysql_clients_box(save):
    box = "{0}| Id | Name   |\n{0}|  1 | normal |\n{0}1 row in set (0.01 sec)\n".format("+----+--------+\n")
    assert read_table(save(box)).to_dict("list") == {"id": [1], "name": ["normal"]}


def test_a_report_whose_line_ends_were_converted(save):
    rows = without(REQUESTS, "command2")
    text = padded(rows).replace("\r\n", "\n").replace("\n", "\r\n")
    assert_frame_equal(wlm.read(save(text)), wlm.read(save(rows)))


def test_an_accent_far_into_an_ansi_file(save):
    rows = [OTHER_LOG[0], *[OTHER_LOG[2]] * 20_000, OTHER_LOG[1]]
    assert wlm.read(save(as_csv(rows).encode("cp1252")), columns=COLUMNS)["user"].iloc[-1] == "Müller"


def test_another_code_page(save):
    path = save(as_csv(changed(OTHER_LOG, 1, who="报表")).encode("gbk"))
    assert wlm.read(path, columns=COLUMNS, encoding="gbk")["user"][0] == "报表"


def test_a_statement_of_two_million_characters(save):
    sql = "SELECT " + "é," * 1_000_000 + "1"
    assert wlm.read(save(changed(AUDIT_SQL, 1, sql_text=sql)))["sql"][0] == sql


@pytest.mark.parametrize("vendor", EXPORTS)
def test_large_files_take_other_paths_to_the_same_result(save, monkeypatch, vendor):
    paths = [save(rows) for rows in EXPORTS[vendor]]
    small = wlm.read(*paths)
    monkeypatch.setattr(source, "PROGRESS_FROM_BYTES", 0)
    monkeypatch.setattr(strings, "_SAMPLE", 1)
    monkeypatch.setattr(strings, "MOST_SORTED", 1)
    monkeypatch.setattr(threads, "FROM_ROWS", 1)
    assert wlm.read(*paths).astype(object).equals(small.astype(object))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_scripts(save, encoding):
    assert wlm.read_script(save("-- größe\r\nGO\r\n".encode(encoding), "a.sql")) == "-- größe\nGO\n"


@pytest.mark.parametrize("vendor", EXPORTS)
def test_headers_written_as_words(save, vendor):
    tidied = ([[title.replace("_", " ").title() for title in rows[0]], *rows[1:]] for rows in EXPORTS[vendor])
    assert_frame_equal(wlm.read(*map(save, tidied)), wlm.read(*map(save, EXPORTS[vendor])))


def test_sqlcmd_with_single_spaces_names_the_missing_option(save):
    text = unquoted([REQUESTS[0], ["-" * len(title) for title in REQUESTS[0]], *REQUESTS[1:]], " ")
    with pytest.raises(wlm.TraceError, match=r'sqlcmd -W.*-s ","'):
        wlm.read(save(text))


def test_a_trace_column_written_as_words(save):
    rows = [[*row, cell] for row, cell in zip(OTHER_LOG, ["Session Id", "a", "b", "b"], strict=True)]
    assert wlm.read(save(rows), columns=COLUMNS)["session_id"].tolist() == ["a", "b", "b"]


def test_a_long_id_with_a_decimal_point_keeps_its_digits(save):
    frame = read_table(save("session_id,n\n1858529132544000001.0,1\n"))
    assert frame["session_id"].tolist() == ["1858529132544000001"]


def test_a_date_without_separators(save):
    trace = wlm.read(save("arrived,took,who\n20260203 04:30:01.817,1,a\n"), columns=COLUMNS)
    assert trace["submit"].dt.strftime("%d %b %X.%f").tolist() == ["03 Feb 04:30:01.817000"]
