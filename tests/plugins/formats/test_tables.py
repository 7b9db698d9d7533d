"""Typing the columns of a table, and reading later files by its schema."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from reductions.core import InputError, ReductionsWarning
from reductions.data import limits
from reductions.data.numerals import to_numbers
from reductions.data.reading import Schema, read, read_chunks

SCHEMA = Schema(["age", "zip"], text=["zip"], decimal=".")


def test_labels_keep_their_spelling(file):
    labels = ["007", "7", "NA", "hid", "hId", "1.0", "True"]
    path = file("a.csv", "x,y\n" + "".join(f"1,{label}\n" for label in labels))
    assert read(path, outcomes=["Y"]).classes("y").tolist() == labels


def test_types_and_gaps(file):
    data = read(file("a.csv", "n,country,member\n1,NA,TRUE\nNA,,false\n?,DE,\n"))
    assert data.schema.types == {"n": "number", "country": "text", "member": "number"}
    np.testing.assert_array_equal(data.X[["n", "member"]], [[1, 1], [np.nan, 0], [np.nan] * 2])
    assert data.X["country"].fillna("gap").tolist() == ["NA", "gap", "DE"]


@pytest.mark.parametrize("token", ["oops", "inf", "1e999", "1_000", "$5", "5%"])
def test_a_stray_token_does_not_make_a_column_text(file, token):
    path = file("a.csv", f"x,y\n1,a\n{token},b\n3,c\n")
    with pytest.raises(InputError) as raised:
        read(path)
    assert f"a.csv, line 3: '{token}' in column 'x'" in str(raised.value)
    assert read(path, text=["x"]).X["x"].tolist() == ["1", token, "3"]


@pytest.mark.parametrize("token", ["oops", "nan", ""])
def test_a_bad_cost_is_named(file, token):
    data = read(file("a.csv", f"x,cost\n1,0\n2,{token}\n"), outcomes=["cost"])
    with pytest.raises(InputError, match=f"a.csv, line 3: '{token}' in column 'cost'"):
        data.numbers("cost")


def test_an_unknown_cost_stays_unknown(file):
    data = read(file("a.csv", "x,cost\n1,0\n2,\n"), outcomes=["cost"])
    np.testing.assert_array_equal(data.numbers("cost", allow_missing=True), [0, np.nan])
    with pytest.raises(InputError, match="line 3: column 'cost' is empty"):
        data.classes("cost")


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_an_ambiguous_number_needs_the_decimal_mark(file, cell, point, comma):
    path = file("a.csv", f"x;y\n{cell};a\n")
    with pytest.raises(InputError, match=f"line 2: '{cell}' .* decimals or thousands"):
        read(path)
    assert read(path, decimal=".").X["x"][0] == point
    assert read(path, decimal=",").X["x"][0] == comma
    assert read(path, schema=Schema(["x"], decimal=",")).X["x"][0] == comma


def test_one_column_settles_the_mark_for_the_others(file):
    data = read(file("a.csv", "x;y\n1.234;0,5\n"))
    assert (data.X["x"][0], data.schema.decimal) == (1234, ",")
    assert read(file("b.csv", "x,y\n1.234,2\n")).X["x"][0] == 1.234


def test_two_marks_in_one_file_are_refused(file):
    with pytest.raises(InputError, match="line 2: '0,5' in column 'z'"):
        read(file("a.csv", "x;y;z\n0.5;0.25;0,5\n"))


def test_choosing_features(file):
    path = file("a.csv", "A,b,c,y\n1,2,3,4\n")
    assert read(path, outcomes=["y"], ignore=["B "]).schema.features == ("A", "c")
    assert read(path, outcomes=["y"], features=["c", "a"]).schema.features == ("c", "A")
    with pytest.raises(InputError, match="both an outcome and a feature"):
        read(path, outcomes=["y"], features=["Y"])


def test_a_row_index_and_an_empty_column_are_left_out(file):
    with pytest.warns(ReductionsWarning, match="'Unnamed: 0'"):
        assert read(file("a.csv", ",x,notes\n0,5,\n1,6,\n")).schema.features == ("x",)


def test_names_that_cannot_be_matched(file):
    path = file("a.csv", "reward,Age,AGE\n1,2,3\n")
    with pytest.raises(InputError, match=r"no column 'rewrad'\. Did you mean 'reward'"):
        read(path, outcomes=["rewrad"])
    with pytest.raises(InputError, match="could mean any of 'Age', 'AGE'"):
        read(path, outcomes=["age"])
    with pytest.raises(InputError, match="one column for the features 'reward', 'Reward'"):
        read(path, schema=Schema(["reward", "Reward"]))


def test_too_many_actions(file, monkeypatch):
    monkeypatch.setattr(limits, "ACTIONS", 2)
    with pytest.raises(InputError, match="limit of 2 actions"):
        read(file("a.csv", "x,y\n1,a\n2,b\n3,c\n")).classes("y")


def test_messages_cannot_drive_a_terminal(file):
    with pytest.raises(InputError) as raised:
        read(file("a.csv", "x,y\n1,a\n2,b\n\x1b[2J" + "z" * 5000 + ",c\n"))
    assert str(raised.value).isprintable()
    assert len(str(raised.value)) < 250


def test_a_schema_takes_reordered_and_extra_columns(file, small_blocks):
    path = file("a.csv", "id;ZIP;new;age\n" + "u;01234;?;1,5\n" * 5)
    chunks = list(read_chunks(path, SCHEMA, outcomes=["id"]))
    assert len(chunks) > 1
    assert [row for chunk in chunks for row in chunk.X.values.tolist()] == [[1.5, "01234"]] * 5
    assert [line for chunk in chunks for line in chunk.lines] == [2, 3, 4, 5, 6]
    assert chunks[-1].text("id")[-1] == "u"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("age,other\n1,2\n", "no column 'zip'"),
        ("age,zip\nold,1\n", "line 2: 'old' in column 'age' .* holds numbers"),
    ],
)
def test_a_schema_refuses_what_does_not_fit(file, content, message):
    with pytest.raises(InputError, match=message):
        next(read_chunks(file("a.csv", content), SCHEMA))


def test_a_schema_survives_json():
    assert Schema.from_json(json.loads(json.dumps(SCHEMA.to_json()))) == SCHEMA


@pytest.mark.parametrize("fields", [None, {}, {"features": "ab"}, {"features": [], "layout": 1}])
def test_a_damaged_schema_is_refused(fields):
    with pytest.raises(InputError, match="schema is damaged"):
        Schema.from_json(fields)


@settings(derandomize=True, deadline=None)
@given(cents=st.integers(-(10**12), 10**12), style=st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers(cents, style):
    cell = f"{cents / 100:,.2f}".translate(str.maketrans(",.", style))
    assert to_numbers(np.array([cell]), style[1])[0] == cents / 100


@settings(derandomize=True, deadline=None, max_examples=300)
@given(cell=st.text("019.,e-+_", max_size=6), mark=st.sampled_from(".,"))
def test_a_cell_reads_the_same_whatever_is_beside_it(cell, mark):
    alone, beside_gap = (to_numbers(np.array(c), mark) for c in ([cell], [cell, "?"]))
    np.testing.assert_array_equal(alone[0], beside_gap[0])
