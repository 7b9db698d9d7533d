"""What a new kind's columns and answers mean is the same from Python and from the shell."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import shapes
from new_kinds import AsCosts
from numpy.testing import assert_allclose
from shell import answer, printed, run

import reductions as rd

N, FILE = 90, Path(shapes.__file__)
Z = np.arange(N) % 3
X = pd.DataFrame({"town": np.array(["Lima", "Oslo", "Rome"])[Z]})
PETS = np.array(["cat", "dog", "eel"])


def by_costs(kind, **settings):
    return rd.Model(
        getattr(shapes, f"{kind.__name__}Costs")() @ rd.CostRegression(), "ridge", **settings
    )


def train(link, y, flags=""):
    X.join(pd.DataFrame(y)).to_csv("rows.csv", index=False)
    chain = f"--chain '{FILE}:{link} @ CostRegression' --learner ridge"
    return answer(f"train rows.csv {chain} {flags} -o m")


def predicted():
    return printed(f"predict m rows.csv --trust {FILE}")["prediction"].tolist()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("how", ["--in-memory", "--stream"])
def test_an_optional_column_is_an_outcome_and_no_feature(how):
    y = {"label": PETS[np.arange(N) // 3 % 4 // 3], "stake": 1 + 9 * (np.arange(N) // 3 % 4 // 3)}
    assert [*train("StakedCosts", y, how)["features"]] == ["town"]
    assert set(predicted()) == {"dog"}  # The rarer class, for its stake.
    assert [*train("StakedCosts", y, f"{how} --features town,stake")["features"]] == [*X, "stake"]


def test_amounts_that_lie_far_apart_stand_for_themselves():
    y = {"demand": np.array([0, 3, 80])[Z]}
    model = by_costs(shapes.Stock).fit(X, y)
    assert model.score(X[:1], {"demand": [50]}) == -2 * (50 - model.predict(X[:1])[0])
    assert model.predict(X).tolist() == y["demand"].tolist()


@pytest.mark.parametrize("levels", [[1500, 2000, 9000], [0.5, 1.0, 4.0], [-5, 0, 1]])
def test_other_numbers_are_not_taken_for_even_steps(levels):
    with pytest.raises(rd.InputError, match=r"classes=.* k="):
        by_costs(shapes.Stock).fit(X, {"demand": np.array(levels)[Z]})


@pytest.mark.parametrize("levels", [[2021, 2022, 2023], [-1, 0, 1]])
def test_a_run_of_numbers_is_its_own_order(levels):
    model = by_costs(shapes.Stock).fit(X, {"demand": np.array(levels)[Z]})
    assert model.predict(X[:3]).tolist() == levels


def test_the_first_update_may_state_the_order():
    order = np.array(["low", "mid", "high"])
    model = by_costs(shapes.Stock).partial_fit(X[:2], {"demand": order[:2]}, classes=order)
    assert model.partial_fit(X, {"demand": order[Z]}).predict(X[:3]).tolist() == [*order]


@pytest.mark.parametrize("names", [PETS, np.array([0, 2, 4])])
def test_a_vector_of_classes_has_its_own_length(names):
    y = {"votes_a": names[Z], "votes_b": names[Z], "votes_c": names[0 * Z]}
    assert by_costs(shapes.Crowd).fit(X, pd.DataFrame(y)).predict(X).tolist() == [*names[Z]]
    train("CrowdCosts", y, "--outcome votes=votes_a,votes_b,votes_c")
    assert predicted() == [*names[Z]]


def test_a_vectors_entries_keep_their_meaning_in_any_order():
    y = pd.DataFrame({"label": np.arange(N) // 3 % 4, "fines_under": 9.0, "fines_over": 1.0})
    model = by_costs(shapes.Fined).fit(X, y)
    assert set(model.predict(X)) == {3}
    assert model.score(X, y[y.columns[::-1]]) == model.score(X, y) == -np.mean(y["label"] < 3)


@pytest.mark.parametrize("spelling", ["toll_{}", "toll.{}", "{} toll"])
def test_columns_for_each_class_are_matched_to_the_labels(spelling):
    tolls = pd.DataFrame({spelling.format(pet): 2.0 * (Z != 0) * (pet == "eel") for pet in PETS})
    y, right = {"label": PETS[Z], "toll": tolls[tolls.columns[::-1]]}, ["cat", "dog"]
    found = by_costs(shapes.Tolled).fit(X, y).predict(X[:3]).tolist()
    assert found[:2] == right
    assert found[2] in right
    train("TolledCosts", {"label": PETS[Z], **tolls}, f"--outcome 'toll={','.join(tolls)}'")
    assert predicted()[:2] == right


def test_columns_that_name_no_class_need_their_order():
    y = {"label": PETS[Z], "toll": pd.DataFrame({"x": 0 * Z, "y": 0 * Z, "z": 0 * Z + 5})}
    with pytest.raises(rd.InputError, match="list those in order in classes="):
        by_costs(shapes.Tolled).fit(X, y)
    model = by_costs(shapes.Tolled, classes=["eel", "dog", "cat"]).fit(X, y)
    assert "cat" not in model.predict(X)
    assert_allclose(model.score(X, y | {"toll": y["toll"][[*"zyx"]]}), -1 / 3)


def test_a_missing_field_names_the_option():
    X.assign(label=PETS[Z]).to_csv("rows.csv", index=False)
    failed = run(f"train rows.csv --chain '{FILE}:TolledCosts @ CostRegression' -o m", status=2)
    assert "no column 'toll'" in failed.output
    assert "--outcome FIELD=COL" in failed.output


@pytest.mark.parametrize("names", [PETS, np.array([100, 200, 300])])
def test_a_shortlist_is_given_in_the_callers_labels(names):
    found = rd.Model(shapes.TwoLikeliest(), "ridge").fit(X, names[Z]).predict(X)
    assert found.shape == (N, 2)
    assert found[:, 0].tolist() == [*names[Z]]


def test_a_class_that_training_never_met_is_judged_by_the_kinds_loss():
    model = by_costs(shapes.Stock).fit(X, {"demand": Z})
    assert model.score(X[:3], {"demand": [0, 1, 9]}) == pytest.approx(-2 * 7 / 3)
    ranking = rd.compare([model], X, {"demand": np.append(9, Z[1:])}, random_state=0)
    assert ranking.entries[ranking.winner]["loss"].value == pytest.approx(2 * 9 / N, abs=0.02)


def test_declining_stays_declining_beside_a_new_class():
    model = rd.Model(AsCosts() @ rd.CostRegression(), "ridge", price=-1).fit(X, PETS[Z])
    assert model.score(X[:2], ["cat", "yak"]) == 1


def test_the_same_rows_with_new_outcomes_are_not_trainings():
    rng = np.random.default_rng(0)
    rows, (first, later) = rng.normal(size=(300, 2)), rng.integers(4, size=(2, 300))
    model = by_costs(shapes.Stock).fit(rows, first)
    assert rd.evaluate(model, rows, later).rows == 300
    with pytest.raises(rd.InputError, match="these very rows"):
        rd.evaluate(model, rows, first)


def test_a_parameter_is_a_number_and_stays_what_it_was():
    def model(**settings):
        return rd.Model(AsCosts() @ rd.CostRegression(), "ridge", **settings).fit(X, Z)

    assert [model(price=p).score(X, Z) for p in ("-.5", "-1/2", np.float32(-0.5))] == [0.5] * 3
    for price in ("cheap", np.nan, ["0", "25"]):
        with pytest.raises(rd.InputError, match="must be"):
            model(price=price)
    with pytest.raises(rd.InputError, match=r"0\.7 in y, but the model has 0\.25"):
        model().partial_fit(X, {"label": Z, "price": 0.7})


def test_labels_from_1_bring_no_class_0():
    rows = np.linspace(-3, 3, N)[:, None]
    model = rd.Model(shapes.TwoLikeliest(), "ridge").fit(rows, 1 + np.arange(N) // 30)
    assert set(model.predict(10 * rows).ravel()) == {1, 2, 3}


@pytest.mark.parametrize("option", ["--target", "--label"])
def test_a_usual_option_names_a_kinds_only_field(option):
    train("StockCosts", {"sold": Z}, f"{option} sold")
    assert predicted() == [*Z]


@pytest.mark.parametrize("flags", ["--ignore spare", "--outcome demand=spare"])
def test_an_update_cannot_take_a_feature_away(flags):
    train("StockCosts", {"demand": Z, "spare": 1})
    failed = run(f"train rows.csv --update m --trust {FILE} {flags}", status=2)
    assert "'spare' as a feature" in failed.output


@pytest.mark.parametrize("setting", ["random_state=3", "k=three", "k=1000000000000"])
def test_a_bad_setting_is_named(setting):
    X.assign(label=Z).to_csv("rows.csv", index=False)
    failed = run(f"train rows.csv --label label --set {setting} -o m", status=2)
    assert "memory" not in failed.output


@pytest.mark.parametrize("spell", [str, json.dumps, lambda votes: str(np.array(votes))])
def test_a_vector_may_be_spelled_out_in_one_cell(spell):
    names = ["big cat", "dog", "eel"]
    train("CrowdCosts", {"votes": [spell([names[z], names[z], "dog"]) for z in Z]})
    assert predicted()[:3] == names


def test_a_label_without_a_column_is_named_with_its_row():
    y = {"label": np.append(PETS[Z][1:], "yak"), "toll": pd.DataFrame(0.0, range(N), PETS)}
    with pytest.raises(rd.InputError, match=f"row {N - 1}: label is 'yak'"):
        by_costs(shapes.Tolled).fit(X, y)


@pytest.mark.parametrize(
    ("names", "none"), [(PETS, "(none)"), (np.arange(1, 4), "(none)"), (np.arange(3), -1)]
)
def test_an_answer_of_minus_one_declines_among_any_labels(names, none):
    model = by_costs(shapes.Declining).fit(X, names[np.where(Z == 2, np.arange(N) // 3 % 3, Z)])
    assert model.predict(X[:3]).tolist() == [*names[:2], none]
    parts = dd.from_pandas(X[:3], npartitions=3)
    assert model.predict(parts).compute().tolist() == [*names[:2], none]
