"""Slates in tables and in VW's logs, read and put through the shell."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from shell import answer, printed, run

import reductions as rd
from reductions.core import dense

LONG = "--action item --slot position --reward click"
WIDE = "--slate a1,a2 --propensity 1/3,1/2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@st.composite
def events(draw, is_ccb):
    """An event as its slots: what each allows, takes, costs, and with what probability."""
    count = draw(st.integers(1, 3))
    size = draw(st.integers(count, 5))
    taken = draw(st.permutations(range(size)))
    owner = {a: j if j < count else draw(st.integers(0, count - 1)) for j, a in enumerate(taken)}
    slots = []
    for j, action in enumerate(taken[:count]):
        among = {a for a in owner if owner[a] == j}
        if is_ccb:
            among = draw(st.none() | st.sets(st.integers(0, size - 1)).map({action}.union))
        numbers = draw(st.integers(-8, 8)) / 4, draw(st.integers(1, 8)) / 8
        slots.append((among and sorted(among), action, *numbers))
    return {"is_ccb": is_ccb, "size": size, "slots": slots, "owner": owner}


logs = st.booleans().flatmap(lambda is_ccb: st.lists(events(is_ccb), min_size=1, max_size=3))


def as_text(event):
    word, slots = "ccb" if event["is_ccb"] else "slates", event["slots"]
    lines = [f"{word} shared {'' if event['is_ccb'] else slots[0][2]} |u age:{event['size']}"]
    for a in range(event["size"]):
        lines.append(f"{word} action {'' if event['is_ccb'] else event['owner'][a]} |i n:{a + 1}")
    for j, (among, action, cost, p) in enumerate(slots):
        if event["is_ccb"]:
            label = f"{action}:{cost}:{p} {','.join(map(str, among or ()))}"
        else:
            label = f"{among.index(action)}:{p}"
        lines.append(f"{word} slot {label} |s row:{j + 1}")
    return "\n".join(lines) + "\n\n"


def as_json(event):
    multi, slots, outcomes = [{"i": {"n": a + 1}} for a in range(event["size"])], [], []
    for j, (among, action, cost, p) in enumerate(event["slots"]):
        slots.append({"s": {"row": j + 1}} | ({"_inc": among} if event["is_ccb"] and among else {}))
        own = {"_label_cost": cost, "_a": [action]} if event["is_ccb"] else {}
        outcomes.append((own or {"_a": [among.index(action)]}) | {"_p": [p]})
    top = {} if event["is_ccb"] else {"_label_cost": event["slots"][0][2]}
    if top:
        multi = [{"_slot_id": event["owner"][a]} | each for a, each in enumerate(multi)]
    context = {"u": {"age": event["size"]}, "_multi": multi, "_slots": slots}
    return json.dumps(top | {"c": context, "_outcomes": outcomes}) + "\n"


def read(text, name="log.vw"):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text)
        return rd.read(Path(folder, name))


def slots_in(data, row):
    """As in `events`, but a slot always lists what it allows, and a slate's cost is in each."""
    y, offered = data.labels, data.X.offered[row]
    costs = np.broadcast_to(-y.reward[row], len(y.action[row]))
    parts = zip(y.allowed[row], y.action[row], costs, y.propensity[row], strict=True)
    return [
        (np.flatnonzero(flags).tolist(), offered.index(action), cost, p)
        for flags, action, cost, p in parts
        if action is not None
    ]


@settings(max_examples=25)
@given(logs)
def test_text_and_json_give_the_events_that_were_written(log):
    for spell, name in ((as_text, "log.vw"), (as_json, "log.dsjson")):
        data = read("".join(map(spell, log)), name)
        contexts = pd.DataFrame(dense(data.X.contexts), columns=data.schema.features)
        for row, event in enumerate(log):
            whole = None if event["is_ccb"] else event["slots"][0][2]
            assert slots_in(data, row) == [
                (among or [*range(event["size"])], action, cost if whole is None else whole, p)
                for among, action, cost, p in event["slots"]
            ]
            features = dense(data.X.actions)[data.X.offered[row], 0]
            assert features.tolist() == [*range(1, event["size"] + 1)]
            own = {f"slot{j}.s|row": j + 1 for j in range(len(event["slots"]))}
            assert {n: x for n, x in contexts.loc[row].items() if x} == own | {
                "u|age": event["size"]
            }


@pytest.mark.slow
@given(logs)
def test_the_labels_agree_with_vowpal_wabbit(log):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    is_ccb = log[0]["is_ccb"]
    for spell, name, flag in ((as_text, "log.vw", ""), (as_json, "log.dsjson", "--dsjson")):
        data = read("".join(map(spell, log)), name)
        mode = "--ccb_explore_adf" if is_ccb else "--slates"
        vw = vowpalwabbit.Workspace(f"{mode} {flag} --chain_hash --quiet")
        for row, event in enumerate(log):
            examples = vw.parse(spell(event).strip())
            labels = [each.get_label() for each in examples]
            shared, actions = labels[0], labels[1 : 1 + len(data.X.offered[row])]
            theirs = []
            for j, slot in enumerate(labels[1 + len(actions) :]):
                if is_ccb:
                    top, among = slot.outcome.action_probs[0], slot.explicit_included_actions
                    among = [*(among or range(len(actions)))]
                    theirs.append((among, top.action, slot.outcome.cost, top.score))
                else:
                    top = slot.probabilities[0]
                    among = [a for a, each in enumerate(actions) if each.slot_id == j]
                    theirs.append((among, among[top.action], shared.cost, top.score))
            assert slots_in(data, row) == [(*each[:3], pytest.approx(each[3])) for each in theirs]
        vw.finish()


@settings(max_examples=30)
@given(logs, st.data())
def test_a_damaged_log_is_read_or_refused(log, data):
    for spell, name in ((as_text, "log.vw"), (as_json, "log.dsjson")):
        text = "".join(map(spell, log))
        at = data.draw(st.integers(0, len(text) - 1))
        damage = data.draw(st.sampled_from(["", " ", "\n", ":", ",", ";", "9", "-", "|", "'"]))
        try:
            found = read(text[:at] + damage + text[at + 1 :], name)
        except rd.InputError as error:
            assert name in str(error)  # noqa: PT017
        else:
            assert len(found)


ACTIONS = "ccb action | a\nccb action | b\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ACTIONS + "ccb slot 2:1:0.5 |", "line 1: a slot names candidate 2, but they are 0 to 1"),
        (ACTIONS + "ccb slot 0:1:0 |", "line 1.*above 0"),
        (ACTIONS + "ccb slot 0:1 |", "action:cost:probability"),
        (ACTIONS + "ccb slot 0:1:0.5| a", "line 3.*touches the"),
        (ACTIONS + "ccb slot 0:1:0.5 |\n" + ACTIONS, "line 4.*blank line missing"),
        (ACTIONS, "line 1: the event has no slots"),
        ("ccb slot 0:1:0.5 | a", "no candidates"),
        (ACTIONS + "ccb slot |\n\nshared | a\n0:1:1 | b", "line 5.*others are not"),
        ("slates shared 1 |\nslates action 1 | a\nslates slot 0:1 |", "slots 0 to 0 needs actions"),
        ("slates shared |\nslates action 0 | a\nslates slot 0:1 |", "both a cost and an action"),
        ("slates shared 1 |\nslates action 0 | a\nslates slot 1:1 |", "has only 0 to 0"),
    ],
)
def test_a_bad_event_is_refused(text, message):
    with pytest.raises(rd.InputError, match=message):
        read(text + "\n")


def test_a_ccb_log_trains_and_serves_each_event_its_own_slots():
    worth = {"hat": 3, "map": 2, "pen": 1}
    actions = "".join(f"ccb action '{name}|i {name}\n" for name in worth)
    shown = [(a, b) for a in range(3) for b in range(3) if a != b] * 20
    costs = [-each for each in worth.values()]
    events = (
        f"{actions}ccb slot {a}:{2 * costs[a]}:0.33 |\nccb slot {b}:{costs[b]}:0.5 |\n\n"
        for a, b in shown
    )
    Path("log.vw").write_text("".join(events))
    Path("new.vw").write_text(f"{actions}ccb slot 1,2 |\nccb slot |\n\n{actions}ccb slot |\n")
    run("train log.vw --learner ridge -o model")
    run("train log.vw --update model")
    for flags in ("", "--epsilon 0"):
        slates = [[*row.values()][:2] for row in answer(f"predict model new.vw {flags}")]
        assert slates == [["map", "hat"], ["hat", None]]
    Path("later.vw").write_text(Path("log.vw").read_text().replace(":-", ":-1"))
    assert answer("evaluate model later.vw --method snips")["value"] == pytest.approx(16 + 12)
    assert "SlotRegression" in run("compare log.vw --learner ridge").output
    Path("bad.vw").write_text(f"{actions}ccb slot 0:1:1 |\nccb slot 0:1:1 |\n")
    assert "line 1: the slate has the action 0 twice" in run("train bad.vw -o m", 2).output


def tables(n=300, seed=0):
    """One log in two layouts. Young users like c first, old ones b, and all like a second."""
    rng = np.random.default_rng(seed)
    young, slate = rng.integers(2, size=n), np.array([*"abc"])[rng.random((n, 3)).argsort()[:, :2]]
    click = 1 * (slate == np.column_stack([np.where(young, "c", "b"), ["a"] * n]))
    wide = pd.DataFrame({"young": young, "a1": slate[:, 0], "a2": slate[:, 1]})
    wide = wide.assign(r1=click[:, 0], r2=click[:, 1], total=click.sum(axis=1))
    long = {"page": np.arange(n).repeat(2), "young": young.repeat(2), "position": [1, 2] * n}
    long |= {"item": slate.ravel(), "click": click.ravel(), "p": [1 / 3, 1 / 2] * n}
    wide.to_csv("wide.csv", index=False)
    pd.DataFrame(long).sample(frac=1, random_state=0).to_csv("long.csv", index=False)
    Path("new.csv").write_text("young,stock\n1,a b c\n0,a b c\n")
    Path("items.csv").write_text("item,colour\na,red\nb,blue\nc,green\n")


@pytest.mark.parametrize(
    "options",
    [
        f"wide.csv {WIDE} --reward r1,r2",
        f"wide.csv {WIDE} --reward total --stream",
        f"wide.csv {WIDE} --reward r1,r2 --actions items.csv --action-id item",
        f"long.csv {LONG} --marginal 1/3 --stream",
        f"long.csv {LONG} --propensity p --slate-id page",
        f"long.csv {LONG} --marginal 1/3 --actions items.csv",
    ],
)
def test_a_table_trains_and_serves(options):
    tables()
    run(f"train {options} --features young --learner ridge -o model")
    assert printed("predict model new.csv").to_numpy().tolist() == [["c", "a"], ["b", "a"]]
    drawn = printed("predict model new.csv --epsilon 1")
    assert drawn.iloc[0, 2:].to_dict() == pytest.approx(
        {"propensity": 1 / 3, "propensity_2": 1 / 2, "marginal": 1 / 3, "marginal_2": 1 / 3}
    )
    Path("new.csv").write_text("young,stock\n1,a b\n")
    assert answer("predict model new.csv --allowed stock")[0]["prediction"] == "b"
    tables(seed=1)
    run(f"train {options} --features young --learner ridge -o rival")
    tables(seed=2)
    found = answer(f"evaluate model {options.split()[0]} --baseline rival")
    is_alone = "--slot" in options and "--slate-id" not in options
    assert found["interval"][0] < 2 - is_alone < found["interval"][1] + 1e-9
    assert found["lift"]["interval"][0] > 0
    assert found["lift_over_baseline"]["value"] == 0


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("1,0,1,a,1", "--propensity 0.5", "give it as --marginal"),
        ("1,0,0,a,1", "--marginal 0.5", "line 2: the slot is 0.0, but slots count from 1"),
        ("1,0,1,a,1\n1,0,1,b,0", "--marginal 0.5 --slate-id page", "slot 1 on another line"),
        ("1,0,1,a,1\n2,0,2,b,0", "--marginal 0.5 --slate-id page", "line 3: the slate '2' lacks"),
        ("1,0,1,a,1\n1,5,2,b,0", "--marginal 0.5 --slate-id page", "line 3, column 'x': it diff"),
        ("1,0,1,b,1\n2,0,1,a,1\n2,0,2,a,0", "--marginal 0.5 --slate-id page", "line 3: .* twice"),
        ("1,0,1,a,1\n1,0,2,b,", "--marginal 0.5", "line 3.*the reward"),
        ("1,0,1,a,1", "", "--propensity, --marginal or both"),
    ],
)
def test_a_bad_table_is_refused(lines, options, message):
    Path("log.csv").write_text(f"page,x,position,item,click\n{lines}\n")
    output = run(f"train log.csv {LONG} {options} -o model", 2).output
    assert pd.Series([output]).str.contains(message).all(), output


@pytest.mark.parametrize("table", ["", "--actions items.csv --action-id item"])
def test_a_baseline_may_be_one_slate(table):
    tables()
    run(f"train wide.csv {WIDE} --reward r1,r2 --features young --learner ridge {table} -o model")
    tables(seed=1)
    found = answer("evaluate model wide.csv --baseline a,b --method snips")
    assert found["lift_over_baseline"]["value"] == pytest.approx(2)


@pytest.mark.parametrize("features", ["liking_{}", "liking_{},colour --stream"])
def test_a_feature_of_a_candidate_may_have_a_column_for_each_action(features):
    tables()
    log, rng = pd.read_csv("wide.csv")[["young", "a1", "a2"]], np.random.default_rng(0)
    liking = pd.DataFrame(rng.random((len(log), 3)), columns=[*"abc"])
    for slot in (1, 2):
        log[f"r{slot}"] = [liking.loc[cell] / slot for cell in log[f"a{slot}"].items()]
    log = log.join(liking.add_prefix("liking_"))
    log[:150].to_csv("log.csv", index=False)
    log[150:].to_csv("later.csv", index=False)
    options = f"{WIDE} --reward r1,r2 --actions items.csv --action-id item --learner ridge"
    run(f"train log.csv {options} --action-features {features} -o model")
    run(f"train log.csv {options} --features young -o blind")
    best = np.sort(liking[150:])[:, 1:] @ [0.5, 1]
    found = answer("evaluate blind later.csv --baseline model")
    assert found["baseline"]["interval"][0] < best.mean() < found["baseline"]["interval"][1]
    assert found["lift_over_baseline"]["interval"][1] < 0
    assert answer("describe model later.csv")["drivers"][0]["column"] == "liking_{} of the action"

    rows = "young,stock,liking_a,liking_b,liking_c,liking_d\n1,c a,.9,1,.5,0\n1,b c a,.1,.5,.9,1\n"
    Path("new.csv").write_text(rows)
    Path("items.csv").write_text("item,colour\nd,red\nb,blue\n")
    for flags, slates in {"--allowed stock": "accb", "--actions items.csv": "bddb"}.items():
        assert "".join(printed(f"predict model new.csv {flags}").to_numpy().flat) == slates
