"""Several files, folders and partitions."""

import gzip
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reductions.core import InputError, ReductionsWarning
from reductions.data import read, read_chunks


def test_parts_may_differ_in_order_locale_and_format(file):
    paths = [
        file("a.csv", "x,y\n1.5,p\n"),
        file("empty.csv", "x,y\n"),
        file("b.csv", "Title\nY;X\nq;1.002,5\n"),
        file("c.jsonl", '{"y": "r"}\n{"y": "s", "x": 4}\n'),
    ]
    data = read(paths, outcomes=["y"])
    assert data.X["x"].fillna(-1).tolist() == [1.5, 1002.5, -1, 4]
    assert data.classes("y").tolist() == ["p", "q", "r", "s"]
    assert [data.where(1), data.where(-1)] == ["b.csv, line 3", "c.jsonl, line 2"]
    chunks = read_chunks(paths, data.schema)
    assert [x for chunk in chunks for x in chunk.X["x"].fillna(-1)] == [1.5, 1002.5, -1, 4]


def test_a_folder_is_read_in_order_without_its_marks(file):
    Path("log").mkdir()
    for name in ("part-10.vw", "part-2.vw", "_SUCCESS", ".part-2.vw.crc", "README.md"):
        file(f"log/{name}", f"1 '{name} | a\n")
    with pytest.warns(ReductionsWarning, match="left out: 'README.md'"):
        assert read("log").tags.tolist() == ["part-2.vw", "part-10.vw"]


def test_rotated_logs_and_linked_folders_are_read(file):
    for folder in ("log", "archive"):
        Path(folder).mkdir()
    for x, name in enumerate(
        ["log/log.csv", "log/log.csv-20240619", "log/log.csv.1", "archive/a.csv"]
    ):
        file(name, f"x\n{x}\n")
    file("log/log.csv.2.gz", gzip.compress(b"x\n4\n"))
    Path("log/old").symlink_to("../archive")
    assert read("log").X["x"].tolist() == [0, 1, 2, 4, 3]


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("b.csv", "gone.csv", r"b\.csv: the link leads nowhere"),
        ("b.csv", "b.csv", r"b\.csv: the link leads nowhere"),
        ("latest.csv", "a.csv", "read twice"),
        ("again", ".", "read twice"),
        ("b.txt", None, "no known format: 'b.txt'. Give them a suffix"),
        ("a.csv.bak", None, "no known format: 'a.csv.bak'"),
    ],
)
def test_no_possible_data_is_left_out_of_a_folder(file, name, target, message):
    Path("log").mkdir()
    file("log/a.csv", "x\n1\n")
    if target:
        Path("log", name).symlink_to(target)
    else:
        file(f"log/{name}", "x\n2\n")
    with pytest.raises(InputError, match=message):
        read("log")


def test_partitions_are_columns(file):
    table = pa.table({"x": [1, 2, 3], "city": ["A/B", "Köln", None], "year": [2023, 2024, 2024]})
    pq.write_to_dataset(table, "log", partition_cols=["city", "year"])
    rows = read("log").X.fillna("gap").to_numpy().tolist()
    assert rows == [[1, "A/B", 2023], [2, "Köln", 2024], [3, "gap", 2024]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.csv", "x,z\n1,2\n", r"a\.csv has no column 'z'"),
        ("b.csv", "x,y,z\n1,2,3\n", r"a\.csv has no column 'z'"),
        ("b.csv", "y,x\n1,oops\n", r"b\.csv, line 2: 'oops'"),
        ("b.vw", "1 | x\n", r"a\.csv is a table, but b\.vw is sparse"),
    ],
)
def test_the_part_that_does_not_fit_is_named(file, name, content, message):
    with pytest.raises(InputError, match=message):
        read([file("a.csv", "x,y\n1,2\n3,4\n"), file(name, content)])
