"""The result cache: what the text rules out, what invalidates, and the report."""

import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synapse_cases import CACHE_ON, listed, pool

import wlmkit as wlm
from wlmkit import synapse
from wlmkit.synapse.cache.footprint import footprint

READ = "SELECT a FROM dw.sales"
DEFINITIONS = """
CREATE EXTERNAL TABLE dw.lake (a int) WITH (LOCATION = '/x')
CREATE SECURITY POLICY p ADD FILTER PREDICATE sec.f(owner) ON dw.private WITH (STATE = ON)
GO
CREATE VIEW dw.base AS SELECT a FROM dw.sales UNION ALL SELECT a FROM other
GO
CREATE VIEW [dw].[top] (a) AS WITH c AS (SELECT a FROM dw.base) SELECT a FROM c
GO
CREATE VIEW dw.today AS SELECT a FROM dw.sales WHERE d = GETDATE()
"""
OFF = pool(DEFINITIONS, level="DW200c")
ON = OFF.apply(CACHE_ON)


def in_turn(*texts, **columns):
    return pd.DataFrame(
        {"submit": [100.0 * n for n in range(len(texts))], "duration": 10.0, "sql": texts} | columns
    )


def codes(*texts, **columns):
    return listed(wlm.replay(in_turn(*texts, **columns), ON).result_cache_hit)


def test_the_six_table_refresh():
    tables = ["FactWebTelemetry", "DimDate", "DimDevice", "DimEvent", "DimProduct", "DimUser"]
    refresh = pd.DataFrame({"duration": 10.0, "sql": [f"SELECT * FROM DW.{table}" for table in tables]})
    insert = pd.DataFrame({"duration": [1.0], "sql": "INSERT INTO DW.DimDevice VALUES (4,'Console')"})
    steps = enumerate([refresh, refresh, refresh, insert, refresh])
    trace = pd.concat(
        [step.assign(submit=100.0 * n) for n, step in steps], keys=["off", "fill", "hit", "write", "after"]
    )
    run = wlm.replay(trace, wlm.Schedule(OFF, {50: ON}))
    seen = {step: run.loc[step, ["result_cache_hit", "grant", "duration"]] for step in ("off", "fill", "hit")}
    assert seen["off"].drop_duplicates().to_numpy().tolist() == [[-1, 12.5, 10]]
    assert seen["fill"].drop_duplicates().to_numpy().tolist() == [[0, 12.5, 11]]
    assert listed(seen["hit"].drop_duplicates().squeeze()) == [1, None, 0.2]
    assert run.loc["after", "result_cache_hit"].tolist() == [1, 1, 0, 1, 1, 1]
    assert listed(run.loc["write", "result_cache_hit"]) == [None]


EXCLUSIONS = {
    "SELECT 1": -4,
    "SELECT GETDATE()": -36,
    "SELECT a FROM dw.private": -8,
    "SELECT * FROM sys.tables": -16,
    "SELECT * FROM #t": -16,
    "SELECT * FROM DW.Lake": -16,
    "SELECT NEWID() FROM t": -32,
    "SELECT a FROM t WHERE u = USER_NAME()": -32,
    "SELECT a FROM t WHERE d < SYSUTCDATETIME()": -32,
    "SELECT a FROM t WHERE a = @p": -32,
    "SELECT dbo.f(a) FROM t": -32,
    "SELECT * FROM dbo.f(1)": -32,
    "SELECT a FROM dw.today": -32,
    "SELECT ROW_NUMBER() OVER (ORDER BY a) FROM t OPTION (LABEL = 'x')": 1,
    "SELECT 'GETDATE()' AS [insert] FROM t -- NEWID()": 1,
    "WITH c AS (SELECT a FROM dw.[top]) SELECT a FROM c;": 1,
    "SELECT a FROM t INNER MERGE JOIN s ON 1 = 1": 1,
    "SELECT FROM WHERE (": 0,
    "SELECT a FROM t WHERE b IN (" + "1" * 3971 + ")": 0,  # cut at 4,000 characters
}


def test_exclusions():
    assert (
        dict(zip(EXCLUSIONS, codes(*EXCLUSIONS, *EXCLUSIONS)[len(EXCLUSIONS) :], strict=True)) == EXCLUSIONS
    )


def test_only_the_exact_text_hits():
    assert codes(READ, READ.lower(), READ + " ", f"{READ} WHERE a = 1", f"{READ} WHERE a = 2", READ) == [
        0
    ] * 5 + [1]


CHANGING = """INSERT dw.sales SELECT * FROM s | insert into [DW].[Sales] values (1)
| UPDATE dw.sales SET a = 1
| UPDATE s SET a = 1 FROM dw.sales AS s JOIN t ON 1 = 1 | DELETE FROM dw.sales | DELETE s FROM dw.sales s
| MERGE dw.sales t USING s ON t.a = s.a WHEN MATCHED THEN UPDATE SET a = 1
WHEN NOT MATCHED THEN INSERT (a) VALUES (1);
| TRUNCATE TABLE pool.dw.sales | COPY INTO dw.sales FROM 'x' | DROP TABLE x, dw.sales
| ALTER TABLE dw.sales ADD b int
| RENAME OBJECT dw.new TO sales | RENAME OBJECT::dw.sales TO old
| ALTER TABLE s SWITCH PARTITION 1 TO dw.sales PARTITION 1
| CREATE TABLE dw.sales WITH (HEAP) AS SELECT * FROM s | CREATE INDEX i ON dw.sales (a)
| INSERT BULK dw.sales (a int)
| TRUNCATE TABLE x INSERT INTO dw.sales SELECT 1 | WITH c AS (SELECT a FROM dw.sales) DELETE FROM c"""
EMPTYING = "DBCC DROPRESULTSETCACHE | EXEC dw.load_all | BULK LOAD something | UPDATE t SET a = 'unclosed"
HARMLESS = """INSERT INTO dw.copy SELECT * FROM dw.sales | UPDATE STATISTICS dw.sales
| SELECT a INTO #t FROM dw.sales
| UPDATE c SET a = s.a FROM dw.copy c JOIN dw.sales s ON 1 = 1 | CREATE STATISTICS s ON dw.sales (a)
| BEGIN TRAN
| EXEC sys.sp_set_session_context 'a', 'b' | CREATE PROC p AS DELETE dw.sales | GRANT INSERT ON dw.sales TO u
| CREATE TABLE #t WITH (HEAP) AS SELECT * FROM dw.sales | DELETE FROM dw.sales_2025"""


@pytest.mark.parametrize(
    ("writes", "expected"), [(CHANGING, [0, 0, 1]), (EMPTYING, [0, 0, 0]), (HARMLESS, [1, 1, 1])]
)
def test_what_a_statement_invalidates(writes, expected):
    reads, writes = [READ, "SELECT a FROM dw.[top]", "SELECT a FROM dw.stock"], writes.split("|")
    found = codes(*reads, *(text for write in writes for text in (write, *reads)))
    assert {write: found[4 * n + 4 : 4 * n + 7] for n, write in enumerate(writes)} == dict.fromkeys(
        writes, expected
    )


def test_names_that_differ_in_digits_or_hold_quotes_are_told_apart():
    reads = [
        "SELECT a FROM [t 1]",
        "SELECT a FROM [t 2]",
        "SELECT [it's] FROM a, [it's]",
        "SELECT [it's] FROM b, [it's]",
    ]
    assert codes(*reads, "DELETE FROM [t 2]", "DELETE FROM b", *reads)[-4:] == [1, 0, 1, 0]


def test_a_procedure_whose_statements_are_listed_changes_only_their_tables():
    trace = in_turn(READ, "EXEC dw.load", "DELETE FROM dw.stock", READ, session_id=[1, 2, 2, 3])
    recording = trace.assign(duration=[10, 150, 10, 10.0], start=trace.submit, end=[10, 250, 210, 310.0])
    assert wlm.replay(recording, OFF, ON).result_cache_hit[3] == 1


def test_the_session_switch():
    texts = ["SET RESULT_SET_CACHING OFF", READ, READ, READ, "set result_set_caching on", READ]
    assert codes(*texts, session_id=[1, 1, 2, 1, 1, 1]) == [None, -2, 0, -2, None, 1]
    assert listed(wlm.replay(in_turn(*texts[-2:]), OFF).result_cache_hit) == [None, -1]


def test_size_limits_expiry_and_eviction():
    gb = 2**30
    assert codes(READ, READ, result_bytes=10 * gb + 1) == [-64, -64]
    assert codes(READ, READ, row_bytes=17 * 4000) == [-128, -128]
    assert codes(READ, READ, row_bytes=16 * 4000, result_bytes=10 * gb) == [0, 1]
    assert codes(READ, READ, READ, submit=[0, 47 * 3600.0, 96 * 3600.0]) == [0, 1, 0]
    texts = [f"{READ} WHERE a = {n}" for n in range(103)]  # 102 results of 10 GB fit in a terabyte
    assert codes(*texts, texts[1], texts[0], result_bytes=10 * gb)[-2:] == [1, 0]


def test_pausing_keeps_the_cache_and_switching_off_empties_it():
    for between, expected in ((None, 1), (OFF, 0)):
        run = wlm.replay(in_turn(READ, READ, submit=[0, 1000.0]), wlm.Schedule(ON, {100: between, 200: ON}))
        assert run.result_cache_hit[1] == expected


def test_recorded_codes_stand_where_the_text_cannot_show_them():
    masked, today = "SELECT a FROM dw.masked", "SELECT a FROM dw.today"
    trace = in_turn(masked, masked, today, today, READ, READ, result_cache_hit=[-256, -256, -32, -32, 0, -2])
    recording = trace.assign(start=trace.submit, end=trace.submit + 10)
    mended = ON.apply("ALTER VIEW dw.today AS SELECT a FROM dw.sales")
    assert wlm.replay(recording, ON, mended).result_cache_hit.tolist() == [-256, -256, 0, 1, 0, -2]


def test_reasons_are_bits_of_the_absolute_value():
    assert synapse.cache_reasons(-36) == ["no data source", "run-time value or user-defined function"]
    assert [synapse.cache_reasons(code) for code in (1, 0, None)] == [["hit"], ["miss"], ["not a SELECT"]]


def test_the_report_ranks_what_a_fix_could_save():
    now = "SELECT GETDATE()"
    trace = in_turn(READ, READ, "EXEC p", READ, now, now, now)
    report = synapse.cache_report(trace, OFF)
    assert report.verdict.startswith(
        "The cache would serve 1 of 6 SELECTs. Turning it on takes total run time from 70 s"
    )
    assert report.reasons.repeat_seconds.to_dict() == pytest.approx(
        {
            "no data source": 20,
            "run-time value or user-defined function": 20,
            "changed, expired or still filling": 11,
            "first run": 0,
        }
    )
    assert (report.statements.index.tolist(), report.unreadable_writes) == ([now, READ], 1)
    assert "1 statement might write" in repr(report)


def test_the_report_on_a_recording_with_the_cache_on():
    report = synapse.cache_report(wlm.replay(in_turn(READ, READ, READ), ON), OFF)
    assert report.verdict.startswith("The cache serves 2 of 3 SELECTs. Turning it off")
    assert report.off.duration.tolist() == pytest.approx([10, 10, 10])


def test_texts_that_differ_in_literals_are_parsed_once():
    footprint.cache_clear()
    codes(*(f"{READ} WHERE a IN ({', '.join(['7'] * (n + 1))}) AND b = 'x{n}' -- {n}" for n in range(50)))
    assert footprint.cache_info().misses == 1


def test_nothing_is_parsed_while_the_cache_is_off():
    program = (
        "import sys, pandas as pd; from wlmkit import synapse; from wlmkit.columns import Columns;"
        "pool = synapse.Pool('DW100c'); pool.plan(Columns(pd.DataFrame({'sql': ['SELECT a FROM t']})), pool);"
        "sys.exit(bool({'sqlglot', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


WORDS = " ".join([CHANGING, HARMLESS, *list(EXCLUSIONS)[:-1]]).split()


@settings(derandomize=True, deadline=None, database=None, max_examples=10)
@given(
    st.lists(
        st.text() | st.lists(st.sampled_from(WORDS), max_size=10).map(" ".join),
        min_size=40,
        max_size=40,
        unique=True,
    )
)
def test_any_texts_replay_and_none_hits_on_its_first_run(texts):
    assert 1 not in codes(*texts)
