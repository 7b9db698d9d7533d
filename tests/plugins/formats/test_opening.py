"""Finding the format, standard input, and what holds for every format."""

import gzip
import io
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from reductions.core import InputError
from reductions.data.reading import Schema, read

SAMPLES = {
    "csv": "x,y\n2,3\n",
    "jsonl": '{"x": 2, "y": 3}\n',
    "svmlight": "1 1:2 2:3\n",
    "vw": "1 |u x:2 y:3\n",
}


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", SAMPLES)
def test_standard_input_is_known_by_its_content(monkeypatch, name, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(pack(SAMPLES[name].encode()))))
    data = read("-")
    assert data.X.sum().sum() == 5
    assert data.where(0).startswith("standard input, line ")


def test_a_stated_format_comes_before_the_suffix(file):
    assert read(file("a.csv", SAMPLES["vw"]), format="vw").schema.features == ("u|x", "u|y")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("csv", {"format": "cvs"}, "csv"),
        ("csv", {"encoding": "rot13"}, "no text encoding"),
        ("csv", {"delimiter": ",,"}, "one character"),
        ("csv", {"decimal": ";"}, "decimal mark"),
        ("csv", {"header_line": 0}, "count from 1"),
        ("csv", {"labels": "costs"}, "is a table"),
        ("csv", {"schema": Schema(["x"], layout="sparse")}, "is a table"),
        ("csv", {"schema": Schema(["x"]), "ignore": ["x"]}, "already fixes"),
        ("vw", {"schema": Schema(["x"])}, "training used a table"),
        ("vw", {"outcomes": ["y"]}, "carries its own labels"),
        ("vw", {"labels": "cb"}, "Labels are one of"),
    ],
)
def test_arguments_that_do_not_fit(file, name, arguments, message):
    with pytest.raises(InputError, match=message):
        read(file(f"a.{name}", SAMPLES[name]), **arguments)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read(path)


@pytest.mark.filterwarnings("ignore::reductions.core.errors.ReductionsWarning")
@pytest.mark.parametrize("name", SAMPLES)
@settings(
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    at=st.integers(0, 20),
    noise=st.binary(max_size=4) | st.text("|:,;\"' \n\t\x0c{}[1e.#", max_size=6).map(str.encode),
)
def test_damage_gives_rows_or_an_input_error(file, name, at, noise):
    sample = SAMPLES[name].encode()
    with suppress(InputError):
        assert len(read(file(f"a.{name}", sample[:at] + noise + sample[at:]))) > 0


def test_listing_the_formats_imports_no_table_library():
    code = (
        "import sys; from reductions.plugins.formats import register_formats; register_formats();"
        "assert not {'pandas', 'pyarrow', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *SAMPLES.items(),
        ("tsv", 'Title\nx\ty\n\n1\t "a\nb"\n2\tc\t\n'),
        ("ldf", "shared |u a:red\n0:1:0.5 'x |v:2 :1\n| b\n\n| b\n0:1:0.5 | c\n"),
        ("dsjson", '{"_multi": [{"_label": "0:1:0.5", "a": 1}, {}]}\n'),
        ("parquet", pd.DataFrame.to_parquet),
        ("xlsx", pd.DataFrame.to_excel),
    ],
)
@pytest.mark.slow
def test_reading_imports_only_the_libraries_that_it_needs(file, name, content):
    if callable(content):
        content(pd.DataFrame({"x": [0.5, None], "y": ["a", "b"]}), path := f"a.{name}")
    else:
        path = file(f"a.{name}", content)
    code = f"""
import sys
from reductions.core import Source
from reductions.data.opening import opened
from reductions.plugins.formats import register_formats
with opened({path!r}) as (_, stream):
    assert list(register_formats()[{name!r}].read(Source("a", stream)))
print(*{{"pandas", "scipy", "sklearn"}} & set(sys.modules))
"""
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert imported == (["scipy"] if name in ("svmlight", "vw", "ldf", "dsjson") else [])
