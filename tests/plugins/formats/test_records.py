"""JSON Lines and Parquet."""

import json
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from reductions.core import FileFormat, InputError, TableBlock
from reductions.data import reading
from reductions.data.reading import Schema, read, read_chunks


def test_json_keeps_spelling_and_spreads_nested_values(file):
    content = (
        '{"y": 1.0, "user": {"age": 30}, "v": [1, 2.5], "ok": true}\n\n'
        '{"y": 12345678901234567890, "user": {"age": null}, "v": [3, 4]}\n'
    )
    data = read(file("a.jsonl", content), outcomes=["y"])
    assert data.classes("y").tolist() == ["1.0", "12345678901234567890"]
    assert data.schema.features == ("user.age", "v.0", "v.1", "ok")
    np.testing.assert_array_equal(data.X, [[30, 1, 2.5, 1], [np.nan, 3, 4, np.nan]])
    assert data.lines.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": oops}', "bad JSON at 'oops}'"),
        ('{"a": 1, "a": 2}', "the key 'a' occurs twice"),
        ("[1, 2]", ".* is not an object"),
        ('{"a": "\\ud800"}', ".* half of a character"),
        pytest.param("[" * 200_000, ".* nested too deeply", id="deep"),
    ],
)
def test_bad_json_is_refused_by_line(file, line, message):
    with pytest.raises(InputError, match=f"a.jsonl, line 2: {message}"):
        read(file("a.jsonl", f'{{"a": 1}}\n{line}\n'))


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.log"])
@pytest.mark.parametrize("comment", ["# exported today", "// exported today"])
def test_a_comment_atop_json_lines_is_named(file, name, comment):
    with pytest.raises(InputError, match=r"line 1: .* is a comment.* Remove it"):
        read(file(name, f'{comment}\n{{"a": 1}}\n'))


def test_a_key_may_be_absent_from_a_chunk_but_not_from_the_file(file, small_blocks):
    path = file("a.jsonl", '{"a": 1}\n' * 9 + '{"a": 1, "b": 2}\n' + '{"a": 1}\n' * 9)
    b = np.concatenate([chunk.X["b"] for chunk in read_chunks(path, Schema(["a", "b"]))])
    np.testing.assert_array_equal(b, [np.nan] * 9 + [2] + [np.nan] * 9)
    with pytest.raises(InputError, match="no column 'c'"):
        list(read_chunks(path, Schema(["a", "c"])))


@settings(
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(
        st.tuples(st.text().map(str.strip), st.floats(allow_nan=False, allow_infinity=False)),
        min_size=1,
        max_size=5,
    ),
    escaped=st.booleans(),
)
def test_written_json_comes_back(file, small_blocks, rows, escaped):
    lines = [json.dumps({"x": x, "name": name}, ensure_ascii=escaped) for name, x in rows]
    data = read(file("a.jsonl", "\n".join(lines)), outcomes=["name"])
    assert list(zip(data.text("name"), data.X["x"], strict=True)) == rows


def test_parquet(file, small_blocks):
    columns = {
        "x": [0.5, None, 2.0],
        "city": pa.array(["a", None, "b"]).dictionary_encode(),
        "user": [{"age": 3}, {"age": 4}, {"age": 5}],
        "ok": [True, False, None],
        "action": [7, None, 2**60 + 1],
    }
    path = file("unsuffixed", "")
    pq.write_table(pa.table(columns), path)
    data = read(path, outcomes=["action"])
    assert data.X.astype(object).fillna(-1).to_dict("list") == {
        "x": [0.5, -1, 2],
        "city": ["a", -1, "b"],
        "user.age": [3, 4, 5],
        "ok": [1, 0, -1],
    }
    assert data.text("action").tolist() == ["7", "", "1152921504606846977"]
    assert data.where(2) == "unsuffixed, row 3"
    assert sum(map(len, read_chunks(path, data.schema))) == 3


def test_float16_in_parquet(file):
    x = pa.array(np.array([0.5, 1.5], np.float16))
    lists = pa.ListArray.from_arrays([0, 1, 2], x), pa.FixedSizeListArray.from_arrays(x, 1)
    table = pa.table([x, *lists, pa.StructArray.from_arrays([x], ["x"])], [*"abcd"])
    pq.write_table(table, file("a.parquet", ""))
    assert read("a.parquet").X.to_numpy().tolist() == [[0.5] * 4, [1.5] * 4]


def test_damaged_parquet(file):
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(file("a.parquet", b"PAR1 and no more"))


def test_parquet_types_keep_their_meaning(file):
    moment = datetime(2024, 6, 19, 12, tzinfo=timezone(timedelta(hours=2)))
    columns = {
        "zip": ["00501"],
        "price": [Decimal("1.234")],
        "day": [date(2024, 6, 19)],
        "seen": [moment],
        "wait": [timedelta(hours=3)],
        "scores": [[1.5, 2.5]],
        "photo": [b"\xff"],
        "extras": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
    }
    pq.write_table(pa.table(columns), file("a.parquet", ""))
    data = read("a.parquet", ignore=["photo", "extras"], decimal=",")
    assert data.X.iloc[0].to_dict() == {
        "zip": "00501",
        "price": 1.234,
        "day": datetime(2024, 6, 19),
        "seen": datetime(2024, 6, 19, 10),
        "wait": timedelta(hours=3),
        "scores.0": 1.5,
        "scores.1": 2.5,
    }
    assert read("a.parquet", schema=data.schema).X.equals(data.X)
    for ignored, message in [("photo", "'extras' has the type .map"), ("extras", "'photo' is bin")]:
        with pytest.raises(InputError, match=message):
            read("a.parquet", ignore=[ignored])


def test_a_json_code_stays_text(file):
    data = read(file("a.jsonl", '{"zip": "00501", "n": "2"}\n{"zip": "10001", "n": 3}\n'))
    assert data.X.to_dict("list") == {"zip": ["00501", "10001"], "n": [2, 3]}


def test_a_workbook(file):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    rows = [[1.234, "00501", date(2024, 2, 1), 0], [], [None, "10001", date(2024, 2, 2), 1]]
    for row in [["Sales"], ["x", "zip", "day", "action"], *rows]:
        book.active.append(row)
    book.save(file("unsuffixed", ""))
    data = read("unsuffixed", outcomes=["action"], decimal=",")
    assert data.X.iloc[0].tolist() == [1.234, "00501", datetime(2024, 2, 1)]
    assert data.classes("action").tolist() == ["0", "1"]
    assert data.where(1) == "unsuffixed, row 5"
    book.create_sheet("notes").append(["x"])
    book.save("a.xlsx")
    with pytest.raises(InputError, match="the sheets 'Sheet', 'notes'"):
        read("a.xlsx")
    assert len(read("a.xlsx", sheet="Sheet")) == 2


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
@pytest.mark.parametrize("ignore", [[], ["month"]])
@pytest.mark.parametrize("groups", [None, "aabb", "aaab"])
def test_the_merged_cells_of_a_multiindex(file, name, ignore, groups):
    index = pd.MultiIndex.from_arrays([[*"pppqrr"], [1, 2, 3, 1, 1, 2]], names=["shop", "month"])
    frame = pd.DataFrame(np.arange(24).reshape(6, 4) + 0.5, index, [*"wxyz"])
    frame.iloc[1, 0] = np.nan
    expected = frame.reset_index().drop(columns=ignore)
    if groups:
        frame.columns = pd.MultiIndex.from_arrays([[*groups], [*"wxyw"]])
        expected = expected.rename(columns={"w": "a.w", "z": "b.w"})
    frame.to_excel(name)
    pd.testing.assert_frame_equal(read(name, ignore=ignore).X, expected, check_dtype=False)


def test_a_merged_title_is_not_the_header(file):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Sales"], ["x", "city"], [1, "Rome"]]:
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.save("a.xlsx")
    assert read("a.xlsx").X.to_dict("list") == {"x": [1], "city": ["Rome"]}


def test_a_workbook_without_the_extra_names_it(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"learning-reductions\[excel\]"):
        read(file("a.xlsx", b"xl"))


def test_a_format_from_outside_may_give_numpy_columns(file, monkeypatch):
    class Fixed(FileFormat):
        def read(self, source):
            text = np.array(["1,5", ""], dtype=np.dtypes.StringDType())
            columns = {"x": np.array([np.nan, 2]), "y": text, "z": np.array(["a", "b"], object)}
            yield TableBlock(np.array([1, 2]), columns)

    monkeypatch.setattr(reading, "installed", lambda: SimpleNamespace(formats={"fixed": Fixed()}))
    found = read(file("a", "."), format="fixed").X.fillna(-1).to_dict("list")
    assert found == {"x": [-1, 2], "y": [1.5, -1], "z": ["a", "b"]}
