"""CSV files as people save them."""

import bz2
import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from reductions.core import InputError, ReductionsWarning
from reductions.data import limits
from reductions.data.reading import read

quick = settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
CLEAN = "size,city,action,reward\n1250.5,Köln,007,-0.25\n3,New York,NA,1\n"
SEMICOLONS = "size;city;action;reward\n1.250,5;Köln;007;-0,25\n3;New York;NA;1\n"
RESAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "utf-32 without a mark": CLEAN.encode("utf-32-le"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales;;;\nExported;today;;\n" + SEMICOLONS,
    "declared delimiter": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("New York", ' "New York" '),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("action,reward", "Action , REWARD"),
    "grouped digits": CLEAN.replace("1250.5", '"1,250.5"'),
    "typeset minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("outcomes", [["action", "reward"], []])
@pytest.mark.parametrize("saving", RESAVED)
def test_resaved_files_read_like_the_clean_one(file, small_blocks, saving, outcomes):
    data = read(file("log.csv", RESAVED[saving]), outcomes=outcomes)
    assert data.X[["size", "city"]].values.tolist() == [[1250.5, "Köln"], [3, "New York"]]
    assert data.X.shape == (2, 4 - len(outcomes))
    assert data.classes("action").tolist() == ["007", "NA"]
    assert data.numbers("reward").tolist() == [-0.25, 1]


@pytest.mark.parametrize(
    ("city", "encoding"), [("Köln", "cp1252"), ("Łódź", "cp1250"), ("Москва", "cp1251")]
)
@pytest.mark.parametrize("rows", [1, 20])
def test_text_that_is_not_unicode_needs_its_encoding(file, small_blocks, city, encoding, rows):
    path = file("a.csv", ("city,n\n" + "Rome,1\n" * rows + f"{city},2\n").encode(encoding))
    with pytest.raises(InputError, match=rf"a.csv, line {rows + 2}: .* encoding= or --encoding"):
        read(path)
    assert read(path, encoding=encoding).X["city"].tolist() == ["Rome"] * rows + [city]


def test_utf_16_that_is_cut_within_a_character(file):
    with pytest.raises(InputError, match=r"a\.csv.* not text in .* --encoding"):
        read(file("a.csv", CLEAN.encode("utf-16")[:-1]))


def test_a_byte_order_mark_is_dropped_under_a_stated_encoding(file):
    data = read(file("a.csv", CLEAN.encode("utf-8-sig")), encoding="utf-8")
    assert data.schema.features[0] == "size"


def test_codes_that_look_like_fractions_at_first_keep_their_spelling(file, small_blocks):
    codes = ["250.1", "250.10"] * 9 + ["V45.x"] * 30
    data = read(file("a.csv", "code,n\n" + "".join(f"{code},1\n" for code in codes)))
    assert data.X["code"].tolist() == codes


def test_lines_count_titles_blanks_and_cells_of_several_lines(file, small_blocks):
    data = read(file("a.csv", 'Title\r\na,b\r\n1,"x\r\ny"\r\n\r\n2,z\r\n'))
    assert data.lines.tolist() == [3, 6]
    assert data.where(1) == "a.csv, line 6"
    assert data.X["b"].tolist() == ["x\ny", "z"]


def test_one_column(file):
    assert read(file("a.csv", "city\nNew York\nRome\n")).X["city"].tolist() == ["New York", "Rome"]


def test_the_layout_can_be_stated(file):
    data = read(file("a.csv", "x y z\n1 2\n3 4\n"), delimiter=" ", header_line=2)
    assert data.X.to_dict("list") == {"1": [3], "2": [4]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3\n4,5\n", "line 3: the header has 2 cells, but this row has 1"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: the header has 2 cells, but this row has 3"),
        ('a,b\n1,x\n2,"y\n', "line 3: .*quote"),
        ('a,b,c\n1,"5 inch,x\n2,"y",z\n3,u,v\n', "line 2: .*quote"),
        ("a,b,a\n1,2,3\n", "line 1: the header has 'a' more than once"),
        ("1,2\n3,4\n", "line 1: '1', '2' looks like data"),
        ("a,b\n1,2,5\n3,4,5\n", "line 2: .* looks like data"),
        ("a,b\n1,2\n3,\0\n", "line 3: a NUL"),
        ("id,n\nx,1\ny,2\nTotal,3\n", "line 4: the last row, 'Total', is a summary"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        (b"PK\x03\x04....", "Excel workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip data is cut short"),
    ],
)
def test_broken_files_are_refused(file, content, message):
    with pytest.raises(InputError, match=message):
        read(file("a.csv", content))


@pytest.mark.parametrize(("limit", "things"), [("LINE_BYTES", "bytes"), ("COLUMNS", "columns")])
def test_limits(file, monkeypatch, limit, things):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=f"line 1: more than the limit of 3 {things}"):
        read(file("a.csv", CLEAN))


@quick
@given(
    rows=st.lists(
        st.tuples(
            st.text(" ,;\t\n\"'a1é=|", max_size=6).map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
        max_size=6,
    ),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_written_cells_come_back(file, small_blocks, rows, delimiter, mark, encoding):
    out = io.StringIO()
    cells = [(text, repr(number).replace(".", mark)) for text, number in rows]
    csv.writer(out, delimiter=delimiter).writerows([("name", "x"), *cells])
    data = read(file("a.csv", out.getvalue().encode(encoding)), outcomes=["name"], decimal=mark)
    assert list(zip(data.text("name"), data.X["x"], strict=True)) == rows


@pytest.mark.parametrize(
    "content",
    ['"x" "city"\n"1" 0.5 "Rome"\n"7" 2 "New York"\n', "x\tcity\n1\t0.5\tRome\n7\t2\tNew York\n"],
)
def test_the_row_names_that_r_writes_are_left_out(file, content):
    with pytest.warns(ReductionsWarning, match="no name"):
        data = read(file("a.txt", content))
    assert data.X.to_dict("list") == {"x": [0.5, 2], "city": ["Rome", "New York"]}


def test_decimal_commas_are_not_taken_for_row_names(file):
    with pytest.raises(InputError, match="line 2"):
        read(file("a.csv", "id,price\n1,0,5\n2,3,5\n"))


def test_arff_is_refused_by_name(file):
    with pytest.raises(InputError, match="is ARFF"):
        read(file("a.arff", "% note\n\n@RELATION r\n@attribute x real\n@data\n1\n"))


def test_a_delimiter_of_several_bytes(file):
    data = read(file("a.csv", 'a§b\n"x§y"§ "é"\n'), delimiter="§")
    assert data.X.to_dict("list") == {"a": ["x§y"], "b": ["é"]}
