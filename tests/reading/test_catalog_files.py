"""Catalog tables as people save them: on sheets, under titles, and joined end to end."""

import pytest
from export_samples import REQUESTS, as_csv, table, workbook
from pandas.testing import assert_frame_equal

import wlmkit as wlm
from wlmkit import exasol, synapse

CLASSIFIERS = table("classifier_id|name|group_name\n13|night|largerc")
DETAILS = table("classifier_id|classifier_type|classifier_value\n13|membername|etl")
GROUPS = table("CONSUMER_GROUP_NAME|CPU_WEIGHT\nMEDIUM|300\nLOADS|100")
USERS = table("USER_NAME|USER_CONSUMER_GROUP\nETL|LOADS")
SNAPSHOT = "SESSION_ID,USER_NAME,STATUS,RESOURCES\n1,ETL,EXECUTE SQL,25\n2,BI,EXECUTE SQL,75\n"


def test_every_sheet_is_read(save):
    cover = [["Exported in March"], ["from production"]]
    pool = synapse.from_catalog("DW1000c", save(workbook(cover=cover, a=DETAILS, b=CLASSIFIERS)))
    assert [classifier.name for classifier in pool.classifiers] == ["night"]
    assert ("ETL", "LOADS") in exasol.Database.from_tables(save(workbook(a=GROUPS, b=USERS))).assignments


@pytest.mark.parametrize("rows", [[["ETL", "LOADS"], ["BI", "MEDIUM"]], [["ETL", "1"]]])
def test_a_sheet_without_its_header_is_not_passed_over(save, rows):
    with pytest.raises(wlm.TraceError, match="sheet users"):
        exasol.Database.from_tables(save(workbook(groups=GROUPS, users=rows)))


def test_details_need_their_classifiers(save):
    with pytest.raises(wlm.ConfigError, match=r"need the rows of .*classifiers"):
        synapse.from_catalog("DW1000c", save(DETAILS), save(CLASSIFIERS[:1]))


def test_a_title_as_wide_as_the_table_and_a_name_like_a_number(save):
    members = save("Export, March\n,\nrole_name,member_name\nlargerc,1.10\n")
    assert "'1.10'" in synapse.from_catalog("DW1000c", members).to_sql().replace("[1.10]", "'1.10'")


def test_a_snapshot_has_each_session_once(save):
    database = exasol.Database.from_tables(save(GROUPS), save(USERS))
    assert database.check_snapshot(save(SNAPSHOT * 2))["agrees"].tolist() == [True, True]
    with pytest.raises(wlm.TraceError, match="each session once"):
        database.check_snapshot(save(SNAPSHOT + "1,ETL,IDLE,0\n"))
    with pytest.raises(wlm.TraceError, match="row 2: resources"):
        database.check_snapshot(save(SNAPSHOT.replace("75", "75%")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_ctrl_z_that_copy_appends(save, encoding):
    assert_frame_equal(wlm.read(save(as_csv(REQUESTS).encode(encoding) + b"\x1a")), wlm.read(save(REQUESTS)))
    assert wlm.read_script(save("GO\n".encode(encoding) + b"\x1a", "a.sql")) == "GO\n"


def test_a_table_is_no_script(save):
    with pytest.raises(wlm.ConfigError, match="is a table"):
        wlm.read_script(save(GROUPS))
