"""Vowpal Wabbit's blocks of candidates, its JSON, and its lists of allowed actions."""

import gzip
import io
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from scipy.sparse import csr_matrix

from reductions.core import InputError, ReductionsWarning
from reductions.data import Schema, read, read_chunks
from reductions.plugins.formats import vw

quick = settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
LOG = """\
shared 'e1 |user age:0.5 country:fr
'red |item price:1.5
7:-1:0.25 'blue |item price:2

0:2:0.5 blue|item price:2
|item price:3
"""
EVENT = {"_label_cost": -1, "_label_probability": 0.8, "_labelIndex": 1, "a": [2, 1]}
EVENT["c"] = {"age": 3, "_multi": [{"id": "x"}, {"id": "y"}]}


def named(X, schema):
    rows = csr_matrix(X).toarray()
    return [{n: v for n, v in zip(schema.features, row, strict=True) if v} for row in rows]


def events_of(data):
    """Each event's shared features, and the tag and features of each of its candidates."""
    table = [*zip(data.action_tags, named(data.X.actions, data.schema.actions), strict=True)]
    offered = [[table[row] for row in each] for each in data.X.offered]
    return [*zip(named(data.X.contexts, data.schema), offered, strict=True)]


def log_of(data):
    """Each row's slot, cost, propensity and weight."""
    log = data.labels
    weight = np.ones(len(data)) if log.weight is None else log.weight
    return np.c_[data.X.slots(log.action), -log.reward, log.propensity, weight].tolist()


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"\n{text}\n\n".replace("\n\n", "\n \t\n\n\n").encode(),
        lambda text: gzip.compress(text.rstrip().encode()),
    ],
)
@pytest.mark.parametrize("name", ["a.vw", "a.ldf", "a.txt", "-"])
def test_blocks_of_candidates(file, monkeypatch, saved, name):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved(LOG))))
    data = read(file(name, saved(LOG)))
    red, blue = ("red", {"item|price": 1.5}), ("blue", {"item|price": 2})
    assert events_of(data) == [
        ({"user|age": 0.5, "user|country=fr": 1}, [red, blue]),
        ({}, [blue, ("", {"item|price": 3})]),
    ]
    assert data.X.offered == [[0, 1], [1, 2]]
    assert log_of(data) == [[1, -1, 0.25, 1], [0, 2, 0.5, 1]]
    assert data.tags.tolist() == ["e1", ""]
    assert Schema.from_json(json.loads(json.dumps(data.schema.to_json()))) == data.schema


def test_twins_stay_two_candidates_and_share_rows_with_later_twins(file, small_blocks):
    data = read(file("a.vw", "| a\n| b\n0:1:0.5 | a\n\n" * 9))
    assert data.X.offered == [[0, 1, 2]] * 9
    assert data.labels.action.tolist() == [2] * 9


def test_unlabelled_events_are_left_out_of_training_only(file):
    paths = file("a.vw", LOG), file("b.vw", "|item price:9 new\n|item\n\n" + LOG)
    with pytest.warns(ReductionsWarning, match="1 of 5 events .* b.vw, line 1"):
        data = read(paths)
    assert [data.where(row) for row in (1, 2)] == ["a.vw, line 5", "b.vw, line 4"]
    later = read(paths[1], schema=read(paths[0]).schema)
    assert (len(later), later.unseen) == (3, {"item|new": 1})
    with pytest.raises(InputError, match=r"line 1: the event has no label"):
        _ = later.labels


def test_a_cost_for_each_candidate_is_a_log_of_them_all(file):
    data = read(
        file("a.vw", "1:3 | a\n2:5 | b\n\n" + "".join(f"{i}:{i} | c{i}\n" for i in range(4)))
    )
    assert log_of(data) == [[0, 3, 0.5, 0.5], [1, 5, 0.5, 0.5]] + [
        [i, i, 0.25, 0.25] for i in range(4)
    ]
    assert data.labels.group.tolist() == [0, 0, 1, 1, 1, 1]


def test_namespaces_are_chosen_among_contexts_and_candidates(file):
    schema = read(file("a.vw", LOG), ignore=["item", "user|age"]).schema
    assert (schema.features, schema.actions.features) == (("user|country=fr",), ("(none)",))


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("0:1:0.5 | a\n0:1:0.5 | b", "a second candidate of one event"),
        ("| a\nshared | b", "'shared' must open its event"),
        ("\nshared | b", "no candidates"),
        ("\nshared| b\n| a", "'shared' is read as a tag"),
        ("| a\n0:1:0.5| b", "touches the |"),
        ("| a\n0:x:0.5 | b", "the cost 'x'"),
        ("| a\n0:1:0 | b", "above 0 and at most 1"),
        ("| a\n0:1 | b", "lack the probability"),
        ("| a\nid7 | b", "must start with '"),
        ("| a\nb", "has no |"),
        *((f"| a\n| b {t}", f"cannot read '{t}'") for t in ["c:nan", "c:1,5", "c:", "c:d:e"]),
        ("\nslates shared 0.8 | a", "slates"),
        ("\nccb shared | a", "CCB"),
    ],
)
def test_bad_blocks_are_refused_by_line(file, event, message):
    with pytest.raises(InputError, match=r"a.vw, line 9: ") as error:
        read(file("a.vw", f"{LOG}\n{event}\n"))
    assert message in str(error.value)


def test_files_with_and_without_candidates_do_not_mix(file):
    blocks, lines = file("a.ldf", LOG), file("b.vw", "1:0:0.5 | a\n")
    with pytest.raises(InputError, match=r"a.ldf has candidates, but b.vw has none"):
        read([blocks, lines])
    with pytest.raises(InputError, match=r"a.ldf has candidates, unlike"):
        read(blocks, schema=read(lines).schema)
    with pytest.raises(InputError, match="line 2: a second candidate"):
        read(file("c.vw", "1:0:0.5 | a\n" * 2), schema=read(blocks).schema)


numbers = st.integers(-9, 9).map(lambda quarters: quarters / 4)
features = st.dictionaries(
    st.tuples(st.sampled_from(["", "u", "é"]), st.sampled_from(["a", "7", "bc"])),
    numbers | st.sampled_from(["red", "x_1"]),
    max_size=2,
)
candidate = st.tuples(st.sampled_from(["", "t", "ü"]), features)
label = st.tuples(st.integers(0, 9), numbers, st.sampled_from([0.1, 1]))
event = st.tuples(features, st.lists(candidate, min_size=1, max_size=4), st.none() | label)
FIRST = {("", "a"): 1}, [("", {}), ("", {})], (0, 1, 0.5)


def expected(found):
    totals = Counter()
    for (space, name), value in found.items():
        name = f"{space}|{name}" if space else name
        totals.update({f"{name}={value}": 1} if isinstance(value, str) else {name: value})
    return {name: value for name, value in totals.items() if value}


def as_text(shared, candidates, label):
    def sections(found):
        return " ".join(f"|{space} {name}:{value}" for (space, name), value in found.items()) or "|"

    lines = [f"'{tag} " * bool(tag) + sections(found) for tag, found in candidates]
    if label:
        lines[label[0] % len(lines)] = "{}:{}:{} ".format(*label) + lines[label[0] % len(lines)]
    return "\n".join([f"shared {sections(shared)}"] * bool(shared) + lines) + "\n\n"


def as_json(shared, candidates, label, wrapped=False):
    def nested(found):
        spaces = {}
        for (space, name), value in found.items():
            (spaces.setdefault(space, {}) if space else spaces)[name] = value
        return spaces

    line = nested(shared) | {"_multi": [nested(found) | {"_tag": t} for t, found in candidates]}
    line = {"c": line, "a": [1]} if wrapped else line
    if label:
        line |= {"_labelIndex": label[0] % len(candidates), "_label_Action": 1}
        line |= {"_label_Cost": label[1], "_label_probability": label[2]}
    return json.dumps(line) + "\n"


@pytest.mark.filterwarnings("ignore:.*events are skipped")
@pytest.mark.parametrize("write", [as_text, as_json, lambda *event: as_json(*event, True)])
@quick
@given(events=st.lists(event, max_size=4), size=st.integers(1, 40))
@pytest.mark.slow
def test_written_events_come_back_wherever_blocks_are_cut(file, monkeypatch, write, events, size):
    monkeypatch.setattr("reductions.data.text._BLOCK_BYTES", size + 3)
    monkeypatch.setattr(vw, "_LINES_TO_JUDGE", 3)
    events = [FIRST, *events]
    path = file("a.log", "".join(write(*each) for each in events))
    truth = [(expected(x), [(tag, expected(z)) for tag, z in zs]) for x, zs, _ in events]
    data = read(path)
    assert events_of(data) == [t for t, each in zip(truth, events, strict=True) if each[2]]
    assert log_of(data) == [[y[0] % len(zs), *y[1:], 1] for _, zs, y in events if y]
    assert [each for chunk in read_chunks(path, data.schema) for each in events_of(chunk)] == truth


@pytest.mark.parametrize("name", ["a.dsjson", "a.json", "a.jsonl", "a.log"])
def test_dsjson_weights_and_skips(file, name):
    changes = [{"pdrop": 0.75, "EventId": "e"}, {"pdrop": 1}, {"_skipLearn": True}, {"a": []}, {}]
    path = file(name, "\n".join(["# note", *(json.dumps(EVENT | each) for each in changes)]))
    with pytest.warns(ReductionsWarning) as caught:
        data = read(path)
    assert "no event are left out: 1, from line 1" in str(caught[0].message)
    assert "3 of 5 events" in str(caught[1].message)
    assert log_of(data) == [[1, -1, 0.8, 4], [1, -1, 0.8, 1]]
    assert (data.tags.tolist(), data.lines.tolist()) == (["e", ""], [2, 6])


@pytest.mark.parametrize("label", [{"_label": "0:1:0.5"}, {"_label": "0:1:0.5", "_shown": True}])
def test_a_label_does_not_make_its_candidate_another_one(file, label):
    a, b = {"x": 1, "y": 2}, {"x": 3}
    events = [[label | a, b], [{"y": 2, "x": 1}, b | label]]
    data = read(file("a.json", "\n".join(json.dumps({"_multi": each}) for each in events)))
    assert data.X.offered == [[0, 1], [0, 1]]
    assert data.labels.action.tolist() == [0, 1]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.log"])
def test_json_whose_only_special_key_is_the_label(file, name):
    data = read(file(name, '{"_label": 1, "u": {"x": 2}}\n{"_label": -1, "u": {"x": 3}}\n'))
    assert (data.schema.features, data.labels.label.tolist()) == (("u|x",), ["1", "-1"])
    assert read(file(name, '{"u": {"x": 4}}\n'), schema=data.schema).X.tolist() == [[4]]


@pytest.mark.parametrize("line", [json.dumps(EVENT)[1:], json.dumps([EVENT])])
def test_a_damaged_event_is_not_left_out(file, line):
    with pytest.raises(InputError, match=r"line 2: .* one whole object"):
        read(file("a.dsjson", f"{json.dumps(EVENT)}\n{line}\n"))


def test_the_features_in_json(file):
    line = """{"s": "1", "s": "2", "yes": true, "no": false, "gap": null, "_note": {"a": 1},
        "u": {"a": 2, "v": {"a": 3}, "_text": "to be"}, "xs": [4, 5], "j": [{"a": 6}, {"b": 7}],
        "_multi": [{"_label": "0:1:0.5"}, {}]}""".replace("\n", "")
    data = read(file("a.json", line))
    assert events_of(data)[0][0] == {"s=1": 1, "s=2": 1, "yes": 1, "u|a": 2, "v|a": 3} | {
        **{"u|to": 1, "u|be": 1, "xs|0": 4, "xs|1": 5, "j|a": 6, "j|b": 7}
    }
    assert log_of(data) == [[0, 1, 0.5, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"_labelIndex": 2}, "_labelIndex is '2', but must be from 0 to 1"),
        ({"_labelIndex": None}, "_labelIndex is missing"),
        ({"_label_probability": None}, "no probability"),
        ({"_label_cost": "NaN"}, "the cost 'NaN'"),
        ({"pdrop": 2}, "pdrop is '2'"),
        ({"_outcomes": []}, "slates"),
        ({"c": {"_multi": [{}], "_slots": [{}]}}, "slates"),
        ({"c": {"_multi": []}}, "one or more objects"),
        ({"c": {"a": 1}, "_label_Action": 1}, "lacks _multi"),
        ({"c": {"_multi": [{}, {"a": np.inf}]}}, "'a' is inf"),
        ({"c": {"_multi": [{}, {"a": "\ud800"}]}}, "half of a character"),
        (None, "bad JSON"),
    ],
)
def test_bad_json_is_refused_by_line(file, change, message):
    line = json.dumps(EVENT | change) if change else json.dumps(EVENT)[:-9]
    with pytest.raises(InputError, match=f"a.json, line 2: .*{message}"):
        read(file("a.json", f"{json.dumps(EVENT)}\n{line}\n"))


@quick
@given(st.lists(st.tuples(numbers, numbers, st.floats(1e-9, 1e3)), min_size=1, max_size=3))
def test_continuous_actions_come_back(file, rows):
    keys = "action", "cost", "pdf_value"
    lines = [{"_label_ca": dict(zip(keys, row, strict=True)), "c": {"x": 1}} for row in rows]
    for text in ("ca {}:{}:{} | x".format(*row) for row in rows), map(json.dumps, lines):
        log = read(file("a.log", "\n".join(text))).labels
        assert [*zip(log.action, -log.reward, log.density, strict=True)] == rows


@quick
@given(st.lists(st.lists(st.sampled_from("1234"), min_size=1, unique=True), max_size=4))
def test_allowed_actions_come_back(file, rows):
    rows = [["1", "2"], *rows]
    lines = [" ".join([*others, f"{taken}:1:0.5", "| x"]) for taken, *others in rows]
    log = read(file("a.vw", "\n".join(lines))).labels
    everything = {name for row in rows for name in row}
    assert [set(np.array(log.names)[row]) for row in log.allowed] == [
        set(row) if len(row) > 1 else everything for row in rows
    ]


@pytest.mark.parametrize(
    "cell",
    [
        *("a,7", "a; 7;", "a|7", "a  7", "a\n7", '["a", 7]', "['a' '7']", "{a,7}", "('a', '7')"),
        *('c("a", "7")', "[np.str_('a'), np.int64(7)]", ["a", "7"], ["a", 7, "a"]),
    ],
)
def test_lists_in_a_table(file, cell):
    rows = [{"x": 1, "may": cell}, {"x": 2, "may": "b"}]
    data = read(file("a.jsonl", "\n".join(map(json.dumps, rows))), outcomes=["may"])
    assert (data.schema.features, data.lists("may")) == (("x",), [["a", "7"], ["b"]])


def test_known_names_in_a_list_stay_whole(file):
    data = read(file("a.csv", 'x,may\n1,no mail\n2,"a, b"\n3,no mail|call\n4,\n'), outcomes=["may"])
    with pytest.raises(InputError, match="line 5: column 'may' lists nothing"):
        data.lists("may")
    data = read(file("a.csv", 'x,may\n1,by post\n2,"a, b"\n3,no mail|call\n'), outcomes=["may"])
    assert data.lists("may", ["no mail", "a, b"]) == [["by post"], ["a, b"], ["no mail", "call"]]
