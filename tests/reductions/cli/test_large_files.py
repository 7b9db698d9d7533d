"""Streams, samples and updates, on files that count as large because parts are made tiny."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shell import answer, run

import reductions as rd
from reductions.cli import rows
from reductions.data import file_partitions, partitions, text
from reductions.plugins.formats import delimited, parquet
from reductions.storage import read_manifest

LOGGED = "--action offer --reward won --propensity p"
RIDGE = "--learner ridge"
N = 600


def scores(model, file):
    saved = rd.load(model)
    X = rd.read(file, schema=read_manifest(model).schema).X
    return saved.predict(X) if hasattr(saved, "action_range_") else saved.decision_function(X)


def assert_streams_alike(file, flags, but=()):
    held = answer(f"train {file} {flags} -o held")
    streamed = answer(f"train {file} {flags} --stream -o streamed")
    assert streamed | {key: held[key] for key in ("model", *but)} == held
    assert read_manifest("streamed").schema.types == read_manifest("held").schema.types
    assert_allclose(scores("streamed", file), scores("held", file), atol=2e-4)


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Sorted by action, with columns whose first chunks say little of them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(file_partitions, "BATCH_ROWS", 150)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2000)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 2000)
    monkeypatch.setattr(parquet, "_SHARE_BYTES", 10_000)
    rng, row = np.random.default_rng(0), np.arange(N)
    x, action = rng.normal(size=N).round(3), np.sort(rng.integers(3, size=N))
    log = pd.DataFrame(
        {
            "x": x,
            "late": np.where(row > 590, x, np.nan),
            "shop": np.where(row < 200, "7", rng.choice(["a", "b"], N)),
            "day": [f"{1 + r // 25:02}/03/2024" for r in row],
            "offer": np.array([*"abc"])[action],
            "won": (x * (action - 1) + rng.normal(size=N) > 0).astype(int),
            "p": 1 / 3,
        }
    )
    log.to_csv("log.csv", index=False)
    return log


def write_vw(log, name, label=lambda r: f"{' abc'.index(r.offer)}:{-r.won}:0.333333"):
    lines = [f"{label(r)} |n x:{r.x} |w shop_{r.shop} day{r.day[:2]}\n" for r in log.itertuples()]
    Path(name).write_text("".join(lines))


def test_a_streamed_table_gives_the_model_of_the_whole():
    assert_streams_alike(
        "log.csv", f"{LOGGED} {RIDGE} --chain 'OffsetTree @ Costing' --charge c=0.1"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "flags"),
    [
        ("folder", "--label offer --text x --ignore day"),
        ("folder", "--costs x,won --weight p"),
        ("log.jsonl", "--indicators won --features x,shop,late"),
        ("log.parquet", "--action x --reward won --density 0.2"),
        ("log.parquet", f"{LOGGED} --allowed may"),
    ],
)
def test_every_kind_of_outcome_in_other_tables(log, file, flags):
    if "allowed" in flags:
        log["may"] = log["offer"].map({"a": "a b", "b": "a b c", "c": "b c"})
    log.to_parquet("log.parquet", row_group_size=70)
    rows = (json.dumps(row.dropna().to_dict()) + "\n" for _, row in log.iterrows())
    Path("log.jsonl").write_text("".join(rows))
    for day, rows in log.groupby(log.index // 250):
        Path(f"folder/part={day}").mkdir(parents=True)
        rows.to_csv(f"folder/part={day}/rows.csv.gz", index=False, sep=";", decimal=",")
    assert_streams_alike(file, f"{flags} {RIDGE}")


@pytest.mark.slow
@pytest.mark.parametrize(
    "label",
    [
        lambda r: f"{' abc'.index(r.offer)}:{-r.won}:0.333333",
        lambda r: f"{r.offer}:{-r.won}:0.333333" if r.Index < 590 else f"c:{-r.won}:0.5 b",
        lambda r: r.offer if r.Index < 300 else f"{r.offer} 2",
        lambda r: r.offer if r.Index < 500 else f"{r.offer},z",
        lambda r: f"a:{r.x} b:{r.won}" + " c:0.1" * (r.Index > 400),
        lambda r: f"ca {r.x}:{-r.won}:0.2",
    ],
    ids=["log", "lists", "weights", "sets", "costs", "continuous"],
)
def test_every_kind_of_label_in_vw_text(log, label):
    write_vw(log, "log.vw", label)
    flags = " --unknown-cost 1" * ("b:" in label(next(log.itertuples())))
    assert_streams_alike("log.vw", RIDGE + flags)
    write_vw(log.assign(x=log["x"] + 0.0005), "later.vw", label)
    held, streamed = (answer(f"evaluate held later.vw {how}") for how in ("", "--stream"))
    assert streamed["rows"] == held["rows"]
    assert streamed.get("logging", {}).get("value") == pytest.approx(
        held.get("logging", {}).get("value")
    )


@pytest.mark.slow
def test_candidates_in_events_and_in_a_table(log):
    def event(r):
        offered = "abc" if r.Index > 300 else "ab" if r.offer != "c" else "bc"
        label = f"0:{-r.won}:{1 / len(offered):.4f} "
        lines = [f"{label * (a == r.offer)}|a is_{a} size:{ord(a) - 96}\n" for a in offered]
        return f"shared |n x:{r.x}\n{''.join(lines)}\n"

    Path("log.vw").write_text("".join(map(event, log.itertuples())))
    assert_streams_alike("log.vw", RIDGE, but=["names"])  # Those of the first batch's candidates.
    assert answer(f"train log.vw {RIDGE} --sample 50 -o m")["rows"] == 50
    assert answer("train log.vw --update m")["rows"] == N
    Path("items.csv").write_text("offer,size,hue\na,1,red\nb,2,red\nc,3,blue\n")
    for name, how in (("held", ""), ("streamed", "--stream")):
        run(f"train log.csv {LOGGED} {RIDGE} --features x --actions items.csv {how} -o {name}")
    assert answer("predict streamed log.csv") == answer("predict held log.csv")


@pytest.mark.slow
@pytest.mark.parametrize(("spare", "reads"), [(0, 1), (np.inf, 6)], ids=["room", "no room"])
def test_text_is_parsed_once_if_the_disk_has_room(monkeypatch, spare, reads):
    """Otherwise for the schema, the survey, the scales, the offset and the tree's two levels."""
    ends, blocks_of = [], file_partitions.blocks_of

    def counted(*arguments):
        yield from blocks_of(*arguments)
        ends.append(True)

    monkeypatch.setattr(file_partitions, "blocks_of", counted)
    monkeypatch.setattr(partitions, "_SPARE_BYTES", spare)
    assert_streams_alike("log.csv", f"{LOGGED} {RIDGE} --features x --chain OffsetTree@Costing")
    assert len(ends) == reads


@pytest.mark.parametrize("step", [1, 0.5])
def test_many_actions_are_judged_against_all_the_rows(monkeypatch, step):
    monkeypatch.setattr(file_partitions, "BATCH_ROWS", 4000)
    row = np.arange(12_000)
    log = {"x": np.sin(row), "offer": row % 1200 * step, "won": row % 7 // 6, "p": 1 / 1200}
    pd.DataFrame(log).to_parquet("many.parquet")
    monkeypatch.setattr(parquet, "_SHARE_BYTES", 10**6)
    assert not run(f"train many.parquet {LOGGED} {RIDGE} --stream -o model").stderr


def test_streamed_evaluation(log):
    run(f"train log.csv {LOGGED} {RIDGE} --features x -o m")
    run(f"train log.csv {LOGGED} {RIDGE} --features shop -o old")
    later = log.assign(x=log.x + 0.0005, won=log.won + 0.5, rule=np.resize([*"ab"], N))
    later.to_csv("later.csv", index=False)
    for baseline in ("old", "rule", "b"):
        command = f"evaluate m later.csv --baseline {baseline}"
        held, streamed = answer(command), answer(f"{command} --stream")
        for figure in ("lift", "lift_over_baseline"):
            assert streamed[figure]["value"] == pytest.approx(held[figure]["value"])
            assert streamed[figure]["interval"] == pytest.approx(held[figure]["interval"])


def test_a_bad_row_is_named_by_its_line(log):
    log.assign(p=np.where(log.index == 450, 0, log.p)).to_parquet("bad.parquet", row_group_size=70)
    log.assign(x=np.where(log.index == 450, "oops", log.x)).to_csv("bad.csv", index=False)
    train = f"train {LOGGED} {RIDGE} --stream -o m"
    assert "bad.parquet, row 451: the propensity" in run(f"{train} bad.parquet", 2).output
    assert "bad.csv, line 452: 'oops' in column 'x'" in run(f"{train} bad.csv", 2).output
    assert "has no rows" in run(f"{train} -", 2, input="").output


@pytest.mark.slow
def test_a_learner_that_needs_all_rows_says_so_and_never_samples_unasked(monkeypatch):
    monkeypatch.setattr(rows, "_LARGE", 1000)
    result = run(f"train log.csv {LOGGED} --learner table --features shop -o m --json")
    assert json.loads(result.stdout)["rows"] == N
    assert "'table'" in result.stderr
    assert "--sample N" in result.stderr
    assert "automatic choice" in run(f"train log.csv {LOGGED} --stream -o m", 2).output


@pytest.mark.slow
def test_words_whose_pairs_outgrow_the_rows_are_held_unless_told(monkeypatch):
    monkeypatch.setattr(rows, "_LARGE", 1000)
    words = np.random.default_rng(0).integers(10**6, size=(150, 20))
    Path("words.vw").write_text(
        "".join(f"{w[0] % 2 + 1} | w{' w'.join(map(str, w))}\n" for w in words)
    )
    assert "so many features" in run(f"train words.vw {RIDGE} -o m").stderr
    assert not run(f"train log.csv {LOGGED} {RIDGE} -o m").stderr


def test_a_sample_is_seeded_and_comes_from_all_over(log):
    log.assign(row=log.index).to_csv("log.csv", index=False)

    def mean_row(file, seed, **options):
        flags = f"{LOGGED} {RIDGE} --features row --sample 150 --seed {seed} -o m"
        found = answer(f"train {file} {flags}", **options)
        assert (found["rows"], found["sampled_from"]) == (150, N)
        return rd.load("m").encoder_.columns[0].mean

    assert mean_row("log.csv", 1) == mean_row("-", 1, input=Path("log.csv").read_text())
    assert mean_row("log.csv", 1) != mean_row("log.csv", 2) == pytest.approx(300, abs=40)


def test_an_update_learns_new_actions_and_categories(log):
    log[:350].assign(shop=log.shop.replace("7", "old")).to_csv("first.csv", index=False)
    log[350:].assign(shop=log.shop.replace("b", "new")).to_csv("then.csv", index=False)
    flags = f"{LOGGED} {RIDGE} --features x,shop"
    run(f"train first.csv {flags} -o m")
    assert answer("train then.csv --update m")["names"] == ["a", "b", "c"]
    assert "never met" not in run("predict m then.csv").stderr
    run(f"train first.csv then.csv {flags} -o both")
    assert_allclose(scores("m", "then.csv"), scores("both", "then.csv"), atol=1e-8)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (np.arange(N) % 7, np.where(np.arange(N) % 5, 3, np.nan)),
        ("2024-01-01", "2024-03-05 17:30"),
        (np.where(np.arange(N) % 2, "a", "b"), np.where(np.arange(N) % 2, "c", None)),
    ],
    ids=["a first gap", "hours and weekdays", "a category and a gap"],
)
def test_a_model_predicts_from_files_whatever_an_update_added_to_a_column(log, first, then):
    log.assign(more=first).to_csv("first.csv", index=False)
    log.assign(more=then).to_csv("then.csv", index=False)
    run(f"train first.csv {LOGGED} {RIDGE} --features x,more -o m")
    run("train then.csv --update m")
    gaps = [each for each in rd.load("m").encoder_.meanings(2) if each.flag == "missing"]
    assert len(gaps) == pd.Series(then).hasnans
    predicted = [row["prediction"] for row in answer("predict m then.csv")]
    assert predicted == [["a", "b", "c"][best] for best in scores("m", "then.csv").argmax(axis=1)]
    log.assign(more=then, x=log.x + 0.0005).to_csv("later.csv", index=False)
    assert answer("evaluate m later.csv")["rows"] == N


def test_an_update_knows_the_categories_that_it_added_to_the_actions(log):
    Path("items.csv").write_text("offer,hue\na,red\nb,red\nc,blue\n")
    Path("later.csv").write_text("offer,hue\na,red\nb,green\nc,blue\n")
    run(f"train log.csv {LOGGED} {RIDGE} --features x --actions items.csv -o m")
    assert "hue=green" in run("predict m log.csv --actions later.csv").stderr
    run("train log.csv --update m --actions later.csv")
    assert "never met" not in run("predict m log.csv --actions later.csv").stderr


def test_an_update_learns_new_words_but_not_ignored_ones(log):
    write_vw(log[::2][:100], "first.vw")
    write_vw(log[1::2], "then.vw")
    run(f"train first.vw {RIDGE} --ignore 'n' -o m")
    before = Path("m").read_bytes()
    run("train - --format vw --update m -o new", input=Path("then.vw").read_text())
    run(f"train first.vw then.vw {RIDGE} --ignore 'n' -o both")
    assert Path("m").read_bytes() == before
    assert {*read_manifest("new").schema.features} == {*read_manifest("both").schema.features}
    assert_allclose(scores("new", "then.vw"), scores("both", "then.vw"), atol=2e-4)


@pytest.mark.slow
def test_old_rows_fade():
    Path("old.csv").write_text("x,kind\n" + "0,a\n1,b\n" * 200)
    Path("new.csv").write_text("x,kind\n" + "0,b\n1,a\n" * 20)
    run(f"train old.csv --label kind {RIDGE} -o m")
    for flag, expected in (("", "a"), ("--half-life 5", "b")):
        run(f"train new.csv --update m {flag} -o new")
        assert answer("predict new new.csv")[0]["prediction"] == expected


def test_a_failed_update_leaves_the_file(log):
    run(f"train log.csv {LOGGED} {RIDGE} -o m")
    before = Path("m").read_bytes()
    log.assign(p=np.where(log.index == 550, 7, log.p)).to_csv("bad.csv", index=False)
    assert "bad.csv, line 552" in run("train bad.csv --update m", 2).output
    assert "--chain does not go" in run("train log.csv --update m --chain OffsetTree", 2).output
    assert Path("m").read_bytes() == before
    run(f"train log.csv {LOGGED} --learner table --features shop -o m")
    assert "'table' needs all its rows" in run("train log.csv --update m", 2).output


def test_classes_stream_from_text():
    assert_streams_alike("log.csv", f"--label offer --features x {RIDGE}")


@pytest.mark.parametrize("holding", ["--stream", "--in-memory"])
def test_numbers_stay_numbers_in_a_folder_of_mixed_formats(log, holding):
    Path("folder").mkdir()
    log[::2].to_parquet("folder/1.parquet", index=False)
    log[1::2].to_csv("folder/2.csv", index=False)
    found = answer(f"train folder {LOGGED} {RIDGE} --features x,shop {holding} -o m")
    assert found["features"] == {"x": "number", "shop": "text"}


@pytest.mark.parametrize(
    "command",
    [
        f"train 1.csv 2.csv {LOGGED} {RIDGE} --stream -o m",
        "train 1.csv 2.csv --update m",
        "evaluate m 1.csv 2.csv --stream",
    ],
)
def test_chunks_must_agree_on_the_unit_of_a_reward(log, command):
    log.assign(won=log.won.map("{}%".format)).to_csv("1.csv", index=False)
    log.to_csv("2.csv", index=False)
    run(f"train 1.csv {LOGGED} {RIDGE} -o m")
    message = run(command, 2).output
    assert "2.csv, line 6: '1' in column 'won'" in message
    assert "the unit '%'" in message


def test_chunks_of_zeros_need_no_unit(log):
    log["won"] = np.where(log.index < 300, "0", log.won.map("${}".format))
    log.to_csv("log.csv", index=False)
    assert_streams_alike("log.csv", f"{LOGGED} {RIDGE}")


def test_an_update_passes_over_a_file_without_weight(log):
    log.assign(p=0).to_csv("none.csv", index=False)
    for name in ("m", "once"):
        run(f"train log.csv --label offer --weight p {RIDGE} -o {name}")
    assert answer("train none.csv log.csv --update m")["rows"] == 2 * N
    run("train log.csv --update once")
    assert_allclose(scores("m", "log.csv"), scores("once", "log.csv"))


def test_new_labels_are_numbers_if_the_models_are(log):
    rd.save(rd.ReductionClassifier(estimator="ridge").fit(log[["x"]], log.won), "m")
    log.assign(won=-log.won).to_csv("log.csv", index=False)
    run("train log.csv --label won --update m")
    assert rd.load("m").classes_.tolist() == [-1, 0, 1]
