import io
import subprocess
import sys
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
from synapse_sample import FOLDER

import wlmkit as wlm
from wlmkit import reporting
from wlmkit.cli import main
from wlmkit.reporting.blocks import effects

DATA = FOLDER.parent
EXPORT = [str(FOLDER / "requests.csv"), str(FOLDER / "sessions.csv"), "--config", str(FOLDER / "wlm.sql")]
GROUP = (
    "CREATE WORKLOAD GROUP g WITH (MIN_PERCENTAGE_RESOURCE = {}, CAP_PERCENTAGE_RESOURCE = 50, "
    "REQUEST_MIN_RESOURCE_GRANT_PERCENT = 5)"
)
CLASSIFIER = " CREATE WORKLOAD CLASSIFIER c WITH (WORKLOAD_GROUP = 'g', MEMBERNAME = 'u')"


def test_the_bundled_export_has_a_noisy_neighbour_and_the_change_helps(export, pool):
    assert len(export) == 10_000 and wlm.fidelity(export, pool).trusted
    assert wlm.metrics.worst_period(export)[0].day_name() == "Monday"
    table = wlm.predict(export, pool, pool.apply(wlm.read_script(FOLDER / "change.sql"))).table
    assert table.loc["dashboards", "high"] < 5 < 60 < table.loc["dashboards", "now"]


def test_the_page_masks_values_and_keeps_names_as_text(odd_trace, odd, tmp_path):
    page = wlm.report(odd_trace, wlm.Queues(1), tmp_path / "a.html", wlm.Queues(3)).read_text("utf-8")
    assert "Secret" not in page and "4111222233334444" not in page
    assert "<b>" not in page and "<i>" not in page
    assert odd in unescape(page) and "SELECT <i> FROM t WHERE name = ? AND card = ?" in unescape(page)
    shown = wlm.report(odd_trace, wlm.Queues(1), tmp_path / "b.html", literals=True).read_text("utf-8")
    assert "'Secret & Co'" in unescape(shown)


def test_an_untrusted_baseline_comes_before_any_finding(morning, pool):
    text = reporting.as_text(reporting.compose(morning, pool.scaled("DW100c")))
    assert text.split("Verdict\n-------\n\n")[1].startswith("Do not rely")


def test_a_change_that_fails_requests_says_so_before_its_gains(morning, pool):
    cut = pool.apply("ALTER WORKLOAD GROUP loads WITH (QUERY_EXECUTION_TIMEOUT_SEC = 60)")
    text = " ".join(reporting.as_text(reporting.compose(morning, pool, cut)).split())
    assert "What the proposed change would do 48 more requests would fail." in text


def test_a_change_that_saves_requests_says_so():
    table = pd.DataFrame({"now": 2.0, "predicted": 2.0, "failed_now": [46, 0], "failed": [0, 1]})
    assert effects(table).startswith(
        "1 more request would fail. 46 fewer requests would fail in other groups."
    )


def test_a_failed_write_leaves_the_old_page(odd_trace, tmp_path, monkeypatch):
    def full(path, *_):
        path.write_bytes(b"half")
        raise OSError("the disk is full")

    (old := tmp_path / "r.html").write_bytes(b"old")
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(OSError, match="full"):
        wlm.report(odd_trace.assign(user="u"), wlm.Queues(3), old)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_report_prints_the_comparison_beside_the_fidelity(capsys):
    assert main(["report", *EXPORT, "--level", "DW1000c", "--what-if", str(FOLDER / "change.sql")]) == 0
    verdict, rest = " ".join(capsys.readouterr().out.split()).split("Findings", 1)
    assert "speeds up dashboards" in verdict and "slows loads" in verdict
    assert "reproduces the recording" in verdict and "CAP_PERCENTAGE_RESOURCE = 75" in rest


@pytest.mark.parametrize(
    ("vendor", "files", "options"),
    [
        ("Doris", ["audit_log.csv"], ["--hardware", "backends=3,cores=16", "--hardware", "memory_gb=64"]),
        ("Exasol", ["audit_sql.csv", "audit_sessions.csv"], ["--tz", "Europe/Berlin"]),
    ],
)
def test_report_recognises_the_other_systems(vendor, files, options, capsys):
    folder = DATA / vendor.lower()
    assert (
        main(["report", *(str(folder / f) for f in files), "--config", str(folder / "wlm.sql"), *options])
        == 0
    )
    assert capsys.readouterr().out.startswith(vendor)


def test_any_log_on_a_windows_console(tmp_path, monkeypatch):
    (log := tmp_path / "log.csv").write_text("0,2000,数\x1b[2J\n1000,2000,数\x1b[2J\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp437"))
    columns = ["--names", "at,took,who", "--columns", "submit=at,duration=took,user=who", "--units", "ms"]
    assert main(["report", str(log), *columns, "--slots", "1"]) == 0
    row = next(line for line in console.buffer.getvalue().splitlines() if line.startswith(rb"\u6570?[2J  "))
    assert row.split()[1:3] == [b"2", b"0"] and row.endswith(b" 2 s")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", *EXPORT], "--level"),
        (["report", *EXPORT, "--level", "DW7c"], "not a service level"),
        (["report", *EXPORT, "--level", "DW1000c", "--hardware", "legs=4"], "legs"),
        (["report", *EXPORT, "--html", EXPORT[0]], "would overwrite"),
        (["report", "missing.csv"], "missing.csv"),
        (["check", "missing.sql"], "missing.sql"),
    ],
)
def test_an_error_is_one_line(arguments, message, capsys):
    assert main(arguments) == 2
    out, error = capsys.readouterr()
    assert not out and message in error and error.count("\n") == 1


@pytest.mark.parametrize(
    ("sql", "options", "status", "message"),
    [
        (GROUP.format(10) + CLASSIFIER, [], 0, "0 warnings"),
        (GROUP.format(10) + CLASSIFIER, ["--level", "DW100c"], 1, "vanishing reservation"),
        (GROUP.format(10), [], 1, "unused group"),
        ("\n" + GROUP.format(7), [], 2, "wlm.sql, line 2"),
        ("CREATE LOGIN u WITH PASSWORD = 'hunter2'; " + GROUP.format(0), [], 0, "PASSWORD = ?"),
        ("create priority group top with weight = 1001;", [], 2, "1000"),
        ("SELECT 1", [], 2, "vendor"),
    ],
)
def test_check_has_an_exit_status_for_a_pipeline(sql, options, status, message, tmp_path, capsys):
    (script := tmp_path / "wlm.sql").write_text(sql, "utf-16")
    assert main(["check", str(script), *options]) == status
    assert message in "".join(capsys.readouterr())


def test_lab_copies_the_course_but_never_over_an_edit(tmp_path):
    assert main(["lab", "--copy-only", str(tmp_path)]) == 0
    (edited := tmp_path / "data" / "synapse" / "wlm.sql").write_bytes(b"mine")
    (deleted := tmp_path / "notebooks" / "00-index.ipynb").unlink()
    subprocess.run(
        [sys.executable, "-m", "wlmkit", "lab", str(tmp_path), "--copy-only"], check=True, timeout=60
    )
    assert edited.read_bytes() == b"mine" and deleted.exists()


def test_wildcards_that_the_shell_left(tmp_path, capsys):
    for day in (2, 3):
        (tmp_path / f"log[{day}].csv").write_text(f"at,took\n2026-03-0{day} 08:00:00,1\n", encoding="utf-8")
    options = ["--columns", "submit=at,duration=took", "--slots", "1"]
    assert main(["report", str(tmp_path / "log[*.csv"), *options]) == 0
    assert "2 requests" in capsys.readouterr().out
    assert main(["report", str(tmp_path / "log[2].csv"), *options, "--html", str(tmp_path)]) == 2
    assert "it is a folder" in capsys.readouterr().err
