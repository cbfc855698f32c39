"""Distributions, skew, hash keys and data movement."""

import numpy as np
import pandas as pd
import pytest

import wlmkit as wlm
from wlmkit import synapse


def sales(rows):
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "region": rng.integers(8, size=rows),
            "day": rng.choice(
                pd.date_range("1950-01-01", periods=30_000).strftime("%Y%m%d").astype(int), rows
            ),
            "coupon": np.where(rng.random(rows) < 0.05, np.nan, np.arange(rows)),
            "store": rng.integers(2000, size=rows),
            "customer": rng.integers(500_000, size=rows),
            "order": np.arange(rows),
        }
    )


SAMPLE = sales(6000)


def test_the_three_placements():
    even = synapse.distribute(SAMPLE, "round_robin", level="DW2000c")
    assert set(even.rows) == {100} and even.node.value_counts().to_dict() == dict.fromkeys([1, 2, 3, 4], 15)
    assert synapse.distribute(SAMPLE, "replicate", level="DW2000c").rows.tolist() == [6000] * 5
    assert synapse.skew(synapse.distribute(SAMPLE, "hash", "region")).empty >= 52
    assert synapse.distribute(SAMPLE[SAMPLE.coupon.isna()], "hash", "coupon").rows.gt(0).sum() == 1
    with pytest.raises(wlm.ConfigError, match="with a key"):
        synapse.distribute(SAMPLE, "hash")


@pytest.mark.parametrize(
    ("rows", "skew", "slowdown", "skewed", "advisor"),
    [
        ([100] * 60, 0, 1, False, False),
        ([100] * 59 + [91], 0.09, 100 * 60 / 5991, False, False),
        ([2_000_000], 1, 60, True, True),  # Microsoft's query drops the empty ones, and passes this
        ([100_000] * 30 + [50_000] * 30, 0.5, 4 / 3, True, False),
    ],
)
def test_skew(rows, skew, slowdown, skewed, advisor):
    found = synapse.skew(rows)
    assert (found.skew, found.slowdown) == pytest.approx((skew, slowdown))
    assert (found.is_skewed, found.advisor_would_flag) == (skewed, advisor)


def test_showspaceused(tmp_path):
    path = tmp_path / "space.csv"
    header = "ROWS,RESERVED_SPACE,DATA_SPACE,INDEX_SPACE,UNUSED_SPACE,PDW_NODE_ID,DISTRIBUTION_ID\n"
    body = "".join(f"{100 * (n > 10)},72,8,8,56,1,{n}\n" for n in range(1, 61))
    for text in (header + body, body, (header + body) * 2):
        path.write_text(text, encoding="utf-8")
        assert (synapse.space_used(path).empty, synapse.space_used(path).slowdown) == (10, pytest.approx(1.2))
    for text in ("", body[body.index("100,") :], body + body.replace("100,", "7,")):
        path.write_text(header + text, encoding="utf-8")
        with pytest.raises(wlm.TraceError, match="a row for each of 60"):
            synapse.space_used(path)
    with pytest.raises(wlm.TraceError, match="whole database"):
        synapse.space_used(pd.DataFrame({"RESERVED_SPACE": [1], "PDW_NODE_ID": [1]}))


def test_ranking_keys():
    keys = synapse.rank_keys(SAMPLE, joins=["customer", "region"])
    assert keys.index[keys.usable].tolist() == ["customer", "order"]
    assert (
        "only 8 distinct" in keys.why["region"]
        and "a date" in keys.why["day"]
        and "NULL" in keys.why["coupon"]
    )


def test_a_sample_foretells_the_whole_tables_skew():
    keys, whole = synapse.rank_keys(SAMPLE), sales(600_000)
    for column in ("order", "store", "coupon"):
        actual = synapse.skew(synapse.distribute(whole, "hash", column))
        assert keys.slowdown[column] == pytest.approx(actual.slowdown, rel=0.12)


@pytest.mark.parametrize(
    ("frame", "options", "expected"),
    [
        (SAMPLE, {"gb": 50, "joins": ["customer"]}, "HASH([customer])"),
        (SAMPLE, {"gb": 50, "staging": True}, "ROUND_ROBIN"),
        (SAMPLE, {"gb": 1.5}, "REPLICATE"),
        (SAMPLE, {"gb": 1.5, "changes_often": True, "filters": "order"}, "HASH([customer])"),
        (SAMPLE[["region", "day"]], {"gb": 50}, "ROUND_ROBIN"),
    ],
)
def test_recommendations(frame, options, expected):
    assert synapse.recommend_distribution(frame, **options).distribution == expected


TABLES = {"a": "HASH(k)", "dw.b": "hash([K])", "c": "HASH(other)", "r": "REPLICATE", "stage": "ROUND_ROBIN"}


@pytest.mark.parametrize(
    ("joins", "moves"),
    [
        ("JOIN dw.b b ON a.k = b.k AND a.x > b.x", [False]),
        (", dw.b b WHERE b.k = a.k", [False]),
        ("JOIN dw.b b ON a.k = b.k OR a.x = b.x", [True]),
        ("JOIN dw.b b ON a.k < b.k", [True]),
        ("CROSS JOIN dw.b", [True]),
        ("JOIN c ON a.k = c.k", [True]),
        ("JOIN stage s ON a.k = s.k", [True]),
        ("LEFT JOIN r ON a.x = r.x JOIN dw.b b ON a.k = b.k JOIN c ON c.other = b.k", [False] * 3),
        ("RIGHT JOIN r ON a.x = r.x", [True]),
        ("JOIN (SELECT k FROM c) d ON a.k = d.k", [None]),
    ],
)
def test_which_joins_move_data(joins, moves):
    found = synapse.join_movement(f"SELECT * FROM dbo.a {joins}", TABLES).moves
    assert [None if pd.isna(value) else value for value in found] == moves


def test_different_types_move_data():
    types = {"a.k": "int", "dw.b.k": "BIGINT"}
    assert synapse.join_movement(
        "SELECT * FROM a JOIN dw.b b ON a.k = b.k", TABLES, types
    ).moves.tolist() == [True]


def test_memory_for_a_rowgroup():
    assert synapse.rowgroup_mb(10, short_strings=2, long_strings=3) == 72 + 80 + 64 + 48
