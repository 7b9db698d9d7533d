"""Vowpal Wabbit text and svmlight."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from scipy.sparse import csr_matrix, issparse

from reductions.core import InputError, ReductionsWarning
from reductions.data import limits
from reductions.data.reading import read, read_chunks

quick = settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
values = st.floats(-1e6, 1e6).filter(lambda value: value == 0 or abs(value) > 1e-6)


def rows_of(data):
    """Each row's features that are not zero, by name."""
    return [
        {name: value for name, value in zip(data.schema.features, row, strict=True) if value}
        for row in csr_matrix(data.X).toarray()
    ]


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("| u a", {"u": 1, "a": 1}),
        ("|u a |user a:3", {"u|a": 1, "user|a": 3}),
        ("|u:2 a b:1.5|v a |:3 c", {"u|a": 2, "u|b": 3, "v|a": 1, "c": 3}),
        ("| a a:2 05 5", {"a": 3, "5": 2}),
        ('|\tc=red\t# NA "q  é:-.5e1 \r', {"c=red": 1, "#": 1, "NA": 1, '"q': 1, "é": -5}),
    ],
)
def test_vw_features(file, features, expected):
    assert rows_of(read(file("a.vw", f"1 {features}\n"))) == [expected]


def test_feedback(file):
    data = read(file("a.vw", "2:-1.5:0.25 'first | a\n\n10:3:0.75 second| b\n"))
    assert data.labels.names == ("2", "10")
    assert data.labels.action.tolist() == ["2", "10"]
    assert data.labels.reward.tolist() == [1.5, -3]
    assert data.labels.propensity.tolist() == [0.25, 0.75]
    assert data.tags.tolist() == ["first", "second"]
    assert data.where(1) == "a.vw, line 3"


def test_unknown_costs_stay_unknown(file):
    labels = read(file("a.vw", "1:0 3:1 | a\n1:2 2 3: | b\n")).labels
    assert labels.names == ("1", "2", "3")
    np.testing.assert_array_equal(labels.costs, [[0, np.nan, 1], [2, np.nan, np.nan]])


def test_one_cost_a_line_must_be_stated(file):
    path = file("a.vw", "1:0.5 | a\n2:1 | b\n")
    with pytest.raises(InputError, match=r"line 1: '1:0\.5' could be one cost, or logged feedback"):
        read(path)
    np.testing.assert_array_equal(
        read(path, labels="costs").labels.costs, [[0.5, np.nan], [np.nan, 1]]
    )


def test_weighted_classes(file):
    with pytest.warns(ReductionsWarning, match="initial predictions"):
        labels = read(file("a.vw", "-1 | a\n+1 2 'tag | b\n-1 0.5 0.1 | c\n")).labels
    assert labels.label.tolist() == ["-1", "+1", "-1"]
    assert labels.weight.tolist() == [1, 2, 0.5]
    assert read(file("b.vw", "007 | a\n")).labels.weight is None


def test_label_sets(file):
    labels = read(file("a.vw", "10,0 | a\n | b\n2,2 | c\n")).labels
    assert labels.names == ("0", "2", "10")
    assert labels.indicator.toarray().tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1:oops:0.5 | a", "the cost 'oops'"),
        ("1:nan:0.5 | a", "the cost 'nan'"),
        ("1:1 | a", "exactly one action:cost:probability"),
        ("1:1:0.5| a", "only the tag '1:1:0.5'. A token that touches"),
        ("1:1:0.5 id7 | a", "'id7' reads as an allowed action.* must start with '"),
        ("| a", "no label"),
        ("1:1:0.5 a b", "has no |"),
        ("ca 1:1:0.5 | a", "continuous, unlike"),
        *(
            (f"1:1:0.5 | a {token} b", f"cannot read '{token}'")
            for token in ["t:12:30", "a:1,5", "c:red", "a:nan", "a:inf", "a:1e999", "a:", ":"]
        ),
        ("1:1:0.5 | a:True", "cannot read 'a:True'"),
        ("1:1:0.5 |u:1e300 a:1e300", "'a' is infinite"),
    ],
)
def test_bad_vw_is_refused_by_line(file, line, message):
    with pytest.raises(InputError, match=f"a.vw, line 3: .*{message}"):
        read(file("a.vw", f"1:0:0.5 | a\n2:0:0.5 | a\n{line}\n1:0:0.5 | a\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1:1:0.5| a\n", "line 1: no label, only the tag"),
        ("1:0 2:1 | a\n1:0 2:1| a\n", "line 2: the cost '2:1' is read as a tag"),
        ("1:0 2:1 id7 | a\n", "line 1: .*'id7' is not class:cost"),
        ("1,2 | a\n1,2| a\n", "line 2: no label, only the tag"),
        ("1:0 | a\n| b\n\n1:1 | a\n2:0 | b\n", "line 1: .* every candidate of its event a cost"),
        ("ca 1:0:1 | a\n1:0:1 | a\n", "line 2: .* must be 'ca'"),
        ("1 -2 | a\n", "weight is negative"),
        ("1.5 | a\n1.50 | a\n", "spelled in two ways"),
    ],
)
def test_doubtful_labels_are_refused(file, content, message):
    with pytest.raises(InputError, match=message):
        _ = read(file("a.vw", content)).labels


@pytest.mark.parametrize("training", ["1:0:0.5 | a\n3:1:0.5 | b\n", "1:0 3:1 | a\n"])
def test_a_row_may_list_its_actions(file, training):
    schema = read(file("a.vw", training)).schema
    assert read(file("b.vw", "| a\n"), schema=schema).allowed is None
    [chunk] = read_chunks(file("c.vw", "| a\n3 | a\n"), schema)
    assert chunk.allowed.to_dict("list") == {"1": [True, False], "3": [True, True]}


def test_the_vocabulary_is_kept_and_unseen_features_are_counted(file, small_blocks):
    trained = read(file("a.vw", "1 | a\n2 | b\n1 | c\n"))
    chunks = list(read_chunks(file("b.vw", "| new c:2 a\n| other new\n" * 3), trained.schema))
    assert len(chunks) > 1
    assert all(issparse(data.X) for data in [trained, *chunks])
    assert [row for c in chunks for row in c.X.toarray().tolist()] == [[1, 0, 2], [0, 0, 0]] * 3
    assert sum((Counter(chunk.unseen) for chunk in chunks), Counter()) == {"new": 6, "other": 3}


def test_full_rows_give_an_array_then_and_later(file, small_blocks):
    data = read(file("a.vw", "1 | x:1 y:2\n2 | y:4 x:3\n" * 2))
    assert data.X.tolist() == [[1, 2], [3, 4]] * 2
    assert read(file("b.vw", "|\n"), schema=data.schema).X.tolist() == [[0, 0]]


def test_choosing_features_and_namespaces(file):
    path = file("a.vw", "1 |u a b |v a | c\n")
    assert read(path, ignore=["u"]).schema.features == ("v|a", "c")
    assert read(path, features=["u", "c"], ignore=["u|b"]).schema.features == ("u|a", "c")
    with pytest.raises(InputError, match="no feature or namespace 'w'"):
        read(path, ignore=["w"])


def test_svmlight(file):
    data = read(file("a.svm", "# note\n1,3 qid:7 10:2 0:1 # why\n 2:0.5\n3\n"))
    assert data.schema.features == ("0", "2", "10")
    assert rows_of(data) == [{"0": 1, "10": 2}, {"2": 0.5}, {}]
    assert data.labels.indicator.toarray().tolist() == [[1, 1], [0, 0], [0, 1]]
    assert data.tags.tolist() == ["7", "", ""]
    assert data.lines.tolist() == [2, 3, 4]


@pytest.mark.parametrize("token", ["a:1", "-1:1", "7", "4294967296:1", "3:oops"])
def test_bad_svmlight_is_refused_by_line(file, token):
    with pytest.raises(InputError, match=f"a.svm, line 2: .*'{token.partition(':')[0]}"):
        read(file("a.svm", f"1 1:1\n1 1:1 {token}\n"))


@pytest.mark.parametrize("limit", ["ACTIONS", "FEATURES", "CELLS"])
def test_limits(file, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="more than the limit of 2"):
        read(file("a.vw", "1:0 2:0 3:1 | a b c\n"))


feature = st.tuples(st.sampled_from(["a", "b", "7", "nan", "é", "x=y"]), st.none() | values)
section = st.tuples(st.sampled_from(["", "u", "us"]), st.sampled_from([1, 2]), st.lists(feature))


@quick
@given(
    rows=st.lists(st.lists(section, max_size=3), min_size=1, max_size=4),
    gap=st.sampled_from([" ", "\t", "  "]),
)
def test_vw_agrees_with_a_token_by_token_reading(file, small_blocks, rows, gap):
    lines, expected = [], []
    for sections in rows:
        tokens, totals = ["1", "|", "bias"], Counter(bias=1)
        for space, scale, features in sections:
            tokens.append(f"|{space}" if scale == 1 else f"|{space}:{scale}")
            for name, value in features:
                tokens.append(name if value is None else f"{name}:{value!r}")
                totals[f"{space}|{name}" if space else name] += scale * (
                    1 if value is None else value
                )
        lines.append(gap.join(tokens))
        expected.append(totals)
    found = rows_of(read(file("a.vw", "\n".join(lines))))
    for row, totals in zip(found, expected, strict=True):
        for name in {*row, *totals}:
            assert row.get(name, 0) == pytest.approx(totals[name], rel=1e-12, abs=1e-8)


@quick
@given(token=st.text("019.e-+:,", max_size=5))
def test_a_value_is_read_as_python_reads_it_or_refused(file, token):
    path = file("a.vw", f"1 | a:{token}\n")
    try:
        expected = float(token)
    except ValueError:
        expected = np.inf
    if np.isfinite(expected):
        assert read(path).X[0, 0] == pytest.approx(expected, rel=1e-14)
    else:
        with pytest.raises(InputError, match="line 1: cannot read 'a:"):
            read(path)


@quick
@given(
    st.lists(
        st.tuples(
            st.sets(st.integers(0, 12), min_size=1),
            st.dictionaries(st.integers(0, 2**32 - 1).map(str), values.filter(bool), min_size=1),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_written_svmlight_comes_back(file, small_blocks, rows):
    lines = [
        " ".join([",".join(map(str, labels)), *(f"{k}:{v!r}" for k, v in features.items())])
        for labels, features in rows
    ]
    data = read(file("a.svm", "\n".join(lines)), labels="label_sets")
    assert rows_of(data) == [pytest.approx(features, rel=1e-9) for _, features in rows]
    found = [{int(data.labels.names[c]) for c in row.indices} for row in data.labels.indicator]
    assert found == [labels for labels, _ in rows]


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("3:0.5:0.333 |\n", {}),
        ("3:0.5:0.333 | :0.5 a :2 |u :3\n", {"0": 0.5, "a": 1, "1": 2, "u|0": 3}),
        ("3:-1:0.5 u1|user age:3\n", {"user|age": 3}),
        ("101\t3 | a\n", {"a": 1}),
        ("3\t| a\n", {"a": 1}),
        ("1 9 4\n3 7:2\n", {"7": 2}),
    ],
)
def test_forms_that_other_programs_write(file, content, row):
    data = read(file("a.dat", content))
    assert (data.labels.names, rows_of(data)) == (("3",), [row])


@pytest.mark.parametrize("head", ["1 2 3:0:0.5", "1 3:-1:1", "ca 1.5:0:2.5"])
@pytest.mark.parametrize("before", ["", "1:0:0.5 |f a\n"])
def test_the_end_of_a_label_that_touches_the_bar_is_named(file, head, before):
    with pytest.raises(InputError, match=rf"'{head.split()[-1]}' touches the \|.* Put a space"):
        read(file("a.vw", f"{before}{head}|f a\n"))


def test_a_tag_may_have_colons(file):
    data = read(file("a.vw", "1 12:30:45|f a\n2 '3:0:0.5|f a\n"))
    assert data.tags.tolist() == ["12:30:45", "3:0:0.5"]
