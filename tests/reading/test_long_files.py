"""A long file is parsed in parts, and its ids are coded by sorting. Neither may show in the result."""

import csv
import gzip
import io
from random import Random

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from export_samples import AUDIT_LOG, EXPORTS, FORMS, REQUESTS, as_csv, changed, unquoted
from pandas.testing import assert_frame_equal

import wlmkit as wlm
from wlmkit import columns, strings
from wlmkit.reading import delimited, glance, read_table, source


@pytest.fixture
def part_bytes(monkeypatch):
    return lambda size: monkeypatch.setattr(source, "_PART_BYTES", size)


@pytest.mark.parametrize("vendor", EXPORTS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_in_parts(save, part_bytes, vendor, form):
    clean = wlm.read(*map(save, EXPORTS[vendor]))
    part_bytes(500)
    assert_frame_equal(wlm.read(*(save(FORMS[form](rows)) for rows in EXPORTS[vendor])), clean)


@pytest.mark.parametrize("seed", range(150))
def test_text_that_looks_like_rows_stays_in_its_cell(save, part_bytes, monkeypatch, seed):
    random = Random(seed)
    pieces = ["a", "é", ",", '"', '""', "\nNULL,,\n", "\nb,c,d\n", "\r\n"][: random.choice([5, 6, 8])]
    cells = (f"x{''.join(random.choices(pieces, k=random.randrange(4)))}y" for _ in range(60))
    rows = list(zip(cells, cells, cells, strict=True))
    text = io.StringIO()
    csv.writer(text, lineterminator=random.choice(["\n", "\r\n", "\r"])).writerows(
        [("one", "two", "three"), *rows]
    )
    saved = random.choice([str.encode, lambda t: t.encode("utf-16"), lambda t: gzip.compress(t.encode())])
    part_bytes(random.randrange(20, 600))
    monkeypatch.setattr(delimited, "_QUICK_BLOCK", random.randrange(20, 200))
    frame = read_table(save(saved(text.getvalue())), expect=["one"])
    assert list(frame.itertuples(index=False, name=None)) == rows


def test_a_windows_line_end_in_quotes_survives_the_end_of_a_block(save):
    for padding in range(10):
        text = "one,two\r\n" + "x" * padding + 'a,"b\r\nc"\r\n' * 60_000
        assert set(read_table(save(text))["two"]) == {"b\r\nc"}


@pytest.mark.parametrize("cell", ['"' + "x\n" * 2000 + '"', "x" * 4000])
def test_the_limit_on_a_row_across_parts(save, part_bytes, monkeypatch, cell):
    part_bytes(300)
    path = save(f"one,two\na,{cell}\nb,c\n")
    assert len(read_table(path)) == 2
    for module in (source, delimited):
        monkeypatch.setattr(module, "MAX_ROW_BYTES", 1000)
    with pytest.raises(wlm.TraceError, match="the limit"):
        read_table(path)


@pytest.mark.parametrize("damage", ["quote", "bytes", "short row", "binary"])
def test_a_refused_file_is_closed_while_the_error_is_kept(save, damage):
    head, body = as_csv(REQUESTS).encode(), as_csv(REQUESTS[1:]).encode() * 30_000
    path = save(
        {
            "quote": b'submit,duration,sql\n0,1,"a\n' + b"0,1,b\n" * 12_000_000,
            "bytes": b"\xef\xbb\xbf" + head + body[: len(body) // 100] + body.replace(b"QID", b"\xff", 1),
            "short row": unquoted([*REQUESTS, REQUESTS[1][:9]]).encode() + body,
            "binary": bytes(range(256)) * 10_000,
        }[damage]
    )
    with pytest.raises(wlm.TraceError) as kept:
        wlm.read(path)
    assert path.name in str(kept.value)
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(path.name)]


def test_a_late_number_in_another_form(save, part_bytes):
    part_bytes(300)
    last = len(AUDIT_LOG) - 1
    plain, grouped = (changed(AUDIT_LOG, last, peak_memory_bytes=size) for size in ("1234567", "1,234,567"))
    assert_frame_equal(wlm.read(save(grouped)), wlm.read(save(plain)))


def test_an_open_quote_in_a_column_that_is_not_read(save):
    path = save('at,took,note\n1,2,a\n3,4,"b\n5,6,c\n')
    with pytest.raises(wlm.TraceError, match="quote that is never closed"):
        wlm.read(path, columns={"submit": "at", "duration": "took"})


@pytest.mark.parametrize("before_the_end", [1, 2])
def test_the_first_accent_at_the_end_of_the_sample(save, before_the_end):
    opening = "at,took,who\n" + "1,2,bo\n" * 37_000 + "1,2,"
    name = "a" * (source._SAMPLE_BYTES - len(opening) - before_the_end) + "€"
    trace = wlm.read(save(f"{opening}{name}\n"), columns={"submit": "at", "duration": "took", "user": "who"})
    assert trace["user"].iloc[-1] == name


@pytest.mark.parametrize("seed", range(5))
def test_ids_that_seldom_repeat_get_pandas_codes(monkeypatch, seed):
    monkeypatch.setattr(strings, "_SAMPLE", 10)
    random = np.random.default_rng(seed)
    same_hash = ["costarring", "liquid", "declinate", "macallums"]
    pool = np.array([*same_hash * 20, *[None, ""] * seed, *(f"SID{n}é" for n in range(400))], object)
    ids = random.choice(pool, 1000)
    column = pa.chunked_array([pa.array(part, pa.large_string()) for part in np.split(ids, [7, 7, 600])])[3:]
    assert strings.seldom_repeat(column)
    codes, values = strings.coded(column)
    expected_codes, expected_values = pd.factorize(ids[3:])
    assert (codes.tolist(), values.to_pylist()) == (expected_codes.tolist(), expected_values.tolist())


@pytest.mark.parametrize("lowest, step", [(0, 1), (-50, 1), (2**63 - 400, 1), (-(2**63), 2**54)])
def test_long_columns_of_integers_get_pandas_codes(monkeypatch, lowest, step):
    monkeypatch.setattr(columns, "_LONG", 10)
    ids = pd.Series(lowest + step * np.random.default_rng(0).integers(400, size=1000))
    for found, expected in zip(columns.encode(ids), pd.factorize(ids), strict=True):
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_a_glance_misses_nothing(kind):
    random = Random(0)
    for _ in range(300):
        texts = random.choices([None, "", "a", "é", " a", "a\r", "'7", "7", "a\\n"], k=random.randrange(7))
        column = pa.chunked_array([texts[:3], texts[3:]], kind)[1:]
        present = [text for text in texts[1:] if text]
        exact = len(present) == len(column)
        for seen, truth in (
            (glance.may_start(column, glance.BLANKS), any(text[0].isspace() for text in present)),
            (glance.may_end(column, glance.BLANKS), any(text[-1].isspace() for text in present)),
            (glance.may_start(column, glance.DIGITS), any(text[0].isdigit() for text in present)),
            (glance.may_hold(column, "\\"), any("\\" in text for text in present)),
        ):
            assert seen == truth if exact else seen >= truth
