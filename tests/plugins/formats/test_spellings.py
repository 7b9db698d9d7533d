"""Dates, durations and amounts as people write them, in training files and in later ones."""

from datetime import datetime, timedelta

import pytest

from reductions.core import InputError
from reductions.data import Schema, read, read_chunks


def column(file, cells, **options):
    content = "x\tn\n" + "".join(f"{cell}\t1\n" for cell in cells)
    return read(file("a.tsv", content), **options)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S UTC",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_dates(file, spelling):
    moments = [datetime(2024, 2, 1, 0, 30), datetime(1999, 6, 19, 12, 5)]
    data = column(file, [*(moment.strftime(spelling) for moment in moments), "NA"])
    assert data.schema.types["x"] == "date"
    assert data.X["x"].dropna().tolist() == moments


def test_offsets_give_the_same_instant(file):
    cells = ["2024-01-01T05:30+05:30", "31 Dec 2023 20:30 -0330", "2024-01-01"]
    assert set(column(file, cells).X["x"]) == {datetime(2024, 1, 1)}


def test_an_unclear_day_and_month_is_an_error_unless_stated_or_saved(file):
    with pytest.raises(InputError, match=r"line 3: '01/02/2024' .* day or the month first"):
        column(file, ["01/01/2024", "01/02/2024"])
    assert column(file, ["01/02/2024"], date_order="mdy").X["x"][0] == datetime(2024, 1, 2)
    schema = column(file, ["31/01/2024"]).schema
    assert column(file, ["01/02/2024"], schema=schema).X["x"][0] == datetime(2024, 2, 1)
    assert column(file, ["01/02/2024", "01/13/2024"], schema=schema).X["x"][0].day == 2
    with pytest.raises(InputError, match="day or the month first"):
        read(file("b.csv", "x,n\n01/02/2024,1\n"), schema=schema)


def test_a_later_chunk_cannot_change_the_order_of_dates(file, small_blocks):
    schema = column(file, ["31/01/2024"]).schema
    path = file("b.tsv", "x\tn\n" + "01/02/2024\t1\n" * 9 + "01/13/2024\t1\n")
    with pytest.raises(InputError, match="line 11: '01/13/2024'"):
        list(read_chunks(path, schema))


@pytest.mark.parametrize("cell", ["soon", "2024-02-30", "45000"])
def test_a_stray_cell_among_dates_is_named(file, cell):
    with pytest.raises(InputError, match=f"line 3: '{cell}' in column 'x' is not a date"):
        column(file, ["2024-01-01", cell, "2024-01-02"])


def test_durations(file):
    cells = ["1 days 02:03:04", "1 day, 2:03:04", "26:03:04", "P1DT2H3M4S", "-1 days +22:00:00"]
    assert column(file, cells).X["x"].tolist() == [timedelta(seconds=93784)] * 4 + [
        timedelta(hours=-2)
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$5", "-$1,250.50", "($3)", "0"], [5, -1250.5, -3, 0]),
        (["5%", "12.5 %"], [0.05, 0.125]),
        (["1,26,456", "12,00,00,000"], [126456, 120_000_000]),
        (["51 kg", "7.5kg", "3"], [51, 7.5, 3]),
        (["1.234,5 €", "2 €"], [1234.5, 2]),
        (["36 months", "60 months"], [36, 60]),
    ],
)
def test_amounts_in_one_unit_are_numbers(file, cells, values):
    assert column(file, cells).X["x"].tolist() == values


@pytest.mark.parametrize("cells", [["$5", "€5"], ["51 kg", "112 lb"], ["5%", "5"]])
def test_two_units_are_refused_in_one_file_or_in_two(file, cells):
    with pytest.raises(InputError, match=f"line 3: '{cells[1]}' .* the unit"):
        column(file, cells)
    with pytest.raises(InputError, match=f"line 2: '{cells[1]}' .* the unit"):
        column(file, cells[1:], schema=column(file, cells[:1]).schema)


@pytest.mark.parametrize(
    "cells",
    [["3G", "4G"], ["1.2.10", "2.0.11"], ["12 Elm", "3 Oak"], ["12:30", "9:15"], ["P", "PT"]],
)
def test_what_only_resembles_them_is_text(file, cells):
    assert column(file, cells).X["x"].tolist() == cells


@pytest.mark.parametrize(
    ("training", "later"),
    [
        ("id,spent\n1,4200.5\n", "id;spent\n1;4.500\n"),
        ("id;spent\n1;4200,5\n", 'id,spent\n1,"4,500"\n'),
        ("id;spent\n1;4200,5\n", "id,spent\n1,4.500\n"),
    ],
)
def test_a_saved_decimal_mark_does_not_bind_another_locale(file, training, later):
    schema = read(file("a.csv", training)).schema
    with pytest.raises(InputError, match="decimals or thousands"):
        read(file("b.csv", later), schema=schema)
    assert read(file("c.jsonl", '{"id": 1, "spent": 4.500}'), schema=schema).X["spent"][0] == 4.5


def test_a_released_schema_keeps_dates_as_categories(file):
    schema = Schema.from_json({"features": ["x"], "text": ["x"]})
    assert column(file, ["2024-06-19"], schema=schema).X["x"].tolist() == ["2024-06-19"]


def test_full_width_digits_are_digits(file):
    assert column(file, ["１２．５", "3"]).numbers("x").tolist() == [12.5, 3]


def test_a_sheet_of_notes_is_passed_over_but_one_that_may_hold_rows_is_not(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Exported on Monday"])
    for row in (["x", "y"], [1, "a"]):
        (book["log"] if "log" in book else book.create_sheet("log")).append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert read(path, outcomes=["y"]).X["x"].tolist() == [1]
    book.create_sheet("more").append([2, "b"])
    book.save(path)
    with pytest.raises(InputError, match="has the sheets 'log', 'more'"):
        read(path, outcomes=["y"])
