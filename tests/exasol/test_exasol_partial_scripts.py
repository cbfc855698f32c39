"""A what-if can undo what only the recording shows."""

import pandas as pd
import pytest

import wlmkit as wlm
from wlmkit import exasol

DATABASE = exasol.Database().apply("ALTER ROLE board SET CONSUMER_GROUP = HIGH;")
TRACE = pd.DataFrame(
    {"submit": [0, 9], "start": [0, 9], "end": [5, 14], "duration": 5, "user": ["A", "B"], "group": "HIGH"}
)


@pytest.mark.parametrize("sql", ['ALTER USER "A" SET CONSUMER_GROUP = NULL;\n', 'REVOKE "BOARD" FROM "A";\n'])
def test_taking_away_what_the_script_never_gave(sql):
    changed = DATABASE.apply(sql)
    assert wlm.replay(TRACE, DATABASE, changed)["group"].tolist() == ["MEDIUM", "HIGH"]
    assert changed.to_sql(since=DATABASE) == sql


def test_a_table_of_groups_with_grouped_thousands(tmp_path):
    path = tmp_path / "groups.csv"
    path.write_text("CONSUMER_GROUP_NAME;CPU_WEIGHT;GROUP_TEMP_DB_RAM_LIMIT\nMEDIUM;300;\nBI;1.000;10.240\n")
    group = exasol.Database.from_tables(path).groups["BI"]
    assert (group.cpu_weight, group.group_temp_db_ram_limit) == (1000, 10240)


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER USER a SET CONSUMER_GROUP = LOW",
        "ALTER USER a SET CONSUMER_GROUP = NULL",
        "REVOKE board FROM a",
    ],
)
def test_a_rollback_restores_the_group_that_only_the_recording_shows(sql):
    changed = DATABASE.apply(sql)
    restored = changed.apply(DATABASE.rollback(changed, TRACE))
    assert restored.classify(TRACE)["group"].tolist() == ["HIGH", "MEDIUM"]


def test_the_report_prints_that_rollback(tmp_path):
    changed = DATABASE.apply("ALTER USER a SET CONSUMER_GROUP = LOW")
    page = wlm.report(TRACE, DATABASE, tmp_path / "report.html", changed).read_text(encoding="utf-8")
    assert "CONSUMER_GROUP = &#34;HIGH&#34;" in page.partition("To undo it")[2]


def test_a_header_written_as_words(tmp_path):
    path = tmp_path / "groups.csv"
    path.write_text("Consumer Group Name;Cpu Weight\nMEDIUM;300\nBI;1.000\n", encoding="utf-8")
    assert exasol.Database.from_tables(path).groups["BI"].cpu_weight == 1000


def test_a_row_of_totals_is_no_session():
    snapshot = pd.DataFrame({"user_name": ["A", None], "status": ["EXECUTE SQL", None], "resources": 100})
    with pytest.raises(wlm.TraceError, match="row 2: status"):
        DATABASE.check_snapshot(snapshot)
