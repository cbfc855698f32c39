from pathlib import Path

import pandas as pd
import pytest
from export_samples import AUDIT_LOG, changed, notes, values, without

import wlmkit as wlm

SAMPLE = Path(__file__).parents[3] / "shared" / "data" / "doris" / "fe.audit.log"


def legacy(sql="SELECT 1", tag="query", logged="10:15:09,412", number=1, error="", stamp="10:15:02.118"):
    return (
        f"2025-03-04 {logged} [{tag}] {f'|Timestamp=2025-03-04 {stamp}' if stamp else ''}|Client=192.0.2.7:1"
        f"|User=bi|Db=shop|State={'ERR' if error else 'EOF'}|ErrorCode=0|ErrorMessage={error}|Time(ms)=2140"
        f"|ScanBytes=7|StmtId={number}|QueryId=a-{number}|feIp=192.0.2.1|Stmt={sql}|CpuTimeMS=9630"
        "|peakMemoryBytes=256|cloudClusterName=analytics|WorkloadGroup=reporting|FuzzyVariables=\n"
    )


def test_the_table(save):
    trace = wlm.read(save(AUDIT_LOG), tz="Asia/Shanghai")
    assert trace["submit"][0] == pd.Timestamp("2025-03-14 03:59:59.250", tz="UTC")
    assert values(trace["outcome"]) == ["completed", "rejected", "queue_timeout", "failed"]
    assert values(trace["wait"]) == [0.64, 0.003, 3.004, 0]
    assert values(trace["duration"]) == [1.5, 0, 0, 0.012]
    assert trace["start"].isna().tolist() == [False, True, True, False]
    assert values(trace["cpu_seconds"]) == [9.63, 0, None, 0]
    assert values(trace["cluster"]) == ["analytics", None, "analytics", "analytics"]
    assert values(trace["request_id"])[2:] == ["a3-b3", None]
    assert (trace["memory_bytes"][0], trace["read_bytes"][0]) == (256 << 20, 150 << 20)
    assert "cpu" not in trace


def test_without_queue_time_no_wait_is_made_up(save):
    trace = wlm.read(save(without(AUDIT_LOG, "queue_time_ms")))
    assert trace["wait"].isna().all()
    assert (trace["start"][0], trace["duration"][0]) == (trace["submit"][0], 2.14)
    assert "no queue time for 4 requests" in notes(trace)


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ("queue failed, reason=query wait timeout 100 ms", "queue_timeout"),
        ("queue failed, reason=query waiting queue is full", "rejected"),
        ("[CANCELLED]query a-1 cancelled by workload policy: slow", "killed"),
        ("[MEM_LIMIT_EXCEEDED]GC wg for hard limit", "killed"),
        ("errCode = 2, detailMessage = Query timeout", "timed_out"),
        ("errCode = 2, detailMessage = Timeout", "timed_out"),
        ("errCode = 2, detailMessage = cancel query by user from 192.0.2.7:1", "cancelled"),
        ("errCode = 2, detailMessage = query is cancelled", "cancelled"),
        ("Syntax error near a|User=b|Time(ms)=1, c", "failed"),
    ],
)
def test_outcomes_come_from_error_texts(save, message, outcome):
    row = wlm.read(save(legacy(error=message))).iloc[0]
    assert (row["outcome"], row["user"], row["latency"]) == (outcome, "bi", 2.14)


@pytest.mark.parametrize("mark", ".,")
def test_milliseconds_are_whole(save, mark):
    rows = changed(changed(AUDIT_LOG, 1, query_time=f"2{mark}140"), 3, query_time=f"3{mark}004")
    assert wlm.read(save(rows))["latency"].tolist() == [2.14, 0.003, 3.004, 0.012]


def test_cancelled_in_the_queue(save):
    rows = changed(AUDIT_LOG, 3, error_message="query is cancelled", queue_time_ms="3004")
    assert pd.isna(wlm.read(save(rows))["start"][2])


@pytest.mark.parametrize(
    ("logged", "sql"),
    [
        (
            "SELECT a | 4, '|User=x|CpuTimeMS=1|Stmt=' FROM t",
            "SELECT a | 4, '|User=x|CpuTimeMS=1|Stmt=' FROM t",
        ),
        ("\nSELECT a\n2025-03-04 is a date\nFROM t", "SELECT a\n2025-03-04 is a date\nFROM t"),
        (r"SELECT a\n\tFROM t", "SELECT a\n\tFROM t"),
        (r"SELECT 'C:\new'", r"SELECT 'C:\new'"),
    ],
)
def test_sql_in_the_log_file(save, logged, sql):
    recent = (
        "2025-03-04 10:15:19,000 [query] |QueryId=b-1|Timestamp=2025-03-04 10:15:10.000|User=bi|State=EOF"
    )
    recent += (
        f"|ErrorMessage=|Time(ms)=2140|QueueTimeMs=40|CpuTimeMS=9630|WorkloadGroup=reporting|Stmt={logged}\n"
    )
    trace = wlm.read(save(legacy(logged) + recent))
    assert (
        trace[["sql", "user", "group", "cpu_seconds"]].to_numpy().tolist()
        == [[sql, "bi", "reporting", 9.63]] * 2
    )
    assert values(trace["wait"]) == [None, 0.04]


def test_each_statement_counts_once(save):
    text = "of a record that was cut\n" + legacy(tag="slow_query", logged="10:15:09,500") + legacy()
    text += legacy(tag="slow_query", number=2) + "2025-03-04 10:15:10,000 [load] |JobId=1\n"
    text += "2025-03-04 10:15:11,000 [query] Query a-1 1 times with new query id: a-9\n"
    trace = wlm.read(save(text), save(legacy()))
    assert trace["request_id"].tolist() == ["a-1", "a-2"]
    for part in ("2 duplicate rows", "1 [load] line", "1 [query] line", "text before its first record"):
        assert part in notes(trace)


def test_a_repeated_query_id_is_no_duplicate(save):
    assert len(wlm.read(save(legacy() + legacy(number=2, error="parse").replace("a-2", "a-1")))) == 2


def test_without_a_timestamp_the_start_is_dated_back(save):
    trace = wlm.read(save(legacy(stamp="")))
    assert trace["submit"][0] == pd.Timestamp("2025-03-04 10:15:07.272", tz="UTC")
    assert "dated back" in notes(trace)


@pytest.mark.parametrize("kept", [100, -110])
def test_a_record_that_was_cut(save, kept):
    with pytest.raises(wlm.TraceError, match=r"line 2 .*cut short"):
        wlm.read(save(legacy() + legacy("SELECT a, b, c, d FROM t", logged="10:15:10,000", number=2)[:kept]))


@pytest.mark.skipif(not SAMPLE.exists(), reason="the real sample is not distributed")
def test_a_real_log():
    trace = wlm.read(SAMPLE)
    records = [line for line in SAMPLE.read_text("utf-8").splitlines() if " [query] |" in line]
    assert (len(records), len(trace)) == (13, len(set(records)))
    assert set(trace["group"]) == {"normal"}
    assert not trace["sql"].str.contains("CpuTimeMS").any()


def test_a_record_with_a_spoilt_opening_is_not_taken_for_sql(save):
    record = "2025-03-14{}12:00:00,000 [query] |Client=h:1|User=u|State=OK|Time(ms)=5|Stmt=SELECT 1\n"
    with pytest.raises(wlm.TraceError, match=r"line 2 .*does not begin with its time"):
        wlm.read(save(record.format(" ") + record.format("\xa0")))
