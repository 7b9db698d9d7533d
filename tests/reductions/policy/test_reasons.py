import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from shell import answer, printed, run

import reductions as rd
from reductions.cli import main


def rules_policy(X, wanted, depth=2):
    """Every row is logged with both actions, and "yes" pays where it is wanted."""
    X = pd.concat([X, X], ignore_index=True)
    action = np.repeat(["no", "yes"], len(wanted))
    y = rd.feedback(action, (action == "yes") == np.tile(wanted, 2), 0.5)
    return rd.PolicyLearner("DoublyRobust(0.5)", rd.Rules(depth)).fit(X, y)


def said(policy):
    return {(rule.condition, rule.action) for rule in policy.rules()}


@pytest.mark.parametrize(
    ("values", "wanted", "yes", "no"),
    [
        ([1e6, 2e6, 3.5e6], [0, 0, 1], "v > 2000000", "v ≤ 2000000"),
        ([0.0012, 0.0017, 0.0031], [1, 1, 0], "v ≤ 0.002", "v > 0.002"),
        (["a", "b", "c"], [0, 1, 0], "v is 'b'", "v is not 'b'"),
        (["a", None, "c"], [0, 1, 0], "v is missing", "v is not missing"),
        ([1, 2, np.nan, 9], [1, 1, 1, 0], "(v ≤ 4 or missing)", "v > 4"),
        (pd.to_datetime(["2024-03-01", "2024-03-02"]), [0, 1], "v > 2024-03-01", "v ≤ 2024-03-01"),
        (pd.to_timedelta([3, 4], unit="D"), [0, 1], "v > 3 days", "v ≤ 3 days"),
    ],
)
def test_conditions_are_in_the_columns_own_terms(values, wanted, yes, no):
    X = pd.DataFrame({"kind": "same", "v": pd.Series(values).repeat(30)})
    policy = rules_policy(X, np.repeat(wanted, 30), depth=1)
    assert said(policy) == {(yes, "yes"), (no, "no")}


def test_tests_of_one_column_are_joined():
    age = pd.DataFrame({"age": np.arange(20, 60).repeat(3)})
    assert ("30 < age ≤ 45", "yes") in said(rules_policy(age, age["age"].between(31, 45)))
    city = pd.DataFrame({"city": list("aabbcdef") * 20})
    assert ("city is none of 'a', 'b'", "no") in said(rules_policy(city, city["city"] < "c"))


def test_the_printed_rules_are_the_policy_also_after_saving(shop, new_shop, tmp_path):
    rd.save(rd.PolicyLearner(estimator="rules", random_state=0).fit(shop.X, shop.y), tmp_path / "m")
    policy = rd.load(tmp_path / "m")
    assert policy.rules().columns == ("spent",)
    assert sum(rule.share for rule in policy.rules()) == pytest.approx(1)
    for rule in policy.rules():
        rows = new_shop.X.query(rule.condition.replace("≤", "<="))
        assert set(policy.predict(rows)) == {rule.action}
    assert new_shop.value(policy.predict(new_shop.X)) > 0.87
    assert policy.decision_function(new_shop.X).max(axis=1).mean() == pytest.approx(0.9, abs=0.1)


def test_other_policies_have_no_rules_but_can_be_described(plain, shop):
    with pytest.raises(rd.ChainError, match="describe"):
        plain.rules()
    found = rd.describe(plain, shop.X)
    assert found.shares == {a: np.mean(plain.predict(shop.X) == a) for a in "abc"}
    assert next(iter(found.drivers)) == "spent"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_driver_changes_as_many_actions_as_chance_says(form):
    values = np.random.default_rng(0).random((3000, 3))

    def policy(X):
        return (X.toarray() if sparse.issparse(X) else np.asarray(X))[:, 1] < 0.2

    found = rd.describe(policy, form(values), names="abc")
    assert found.drivers == {"b": pytest.approx(2 * 0.2 * 0.8, abs=0.03), "a": 0, "c": 0}


def test_a_wide_table_says_that_columns_were_left_out():
    X = sparse.hstack([sparse.csr_array((20, 299)), np.arange(20)[:, None]], format="csr")
    found = rd.describe(lambda X: X[:, [299]].toarray()[:, 0] > 9, X)
    assert (next(iter(found.drivers)), found.untried) == ("x299", 100)
    assert "200 fullest" in str(found)


def test_the_shell_prints_rules_and_describes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = pd.DataFrame({"city": ["Oslo", "Oslo", "Rome", "Rome", "Bern", "Bern"] * 20})
    log["offer"] = ["gift\x1b[2J", "none"] * 60
    log["paid"] = 1 * ((log["city"] == "Oslo") == (log["offer"] != "none"))
    log.to_csv("log.csv", index=False)
    train = "train log.csv --action offer --reward paid --propensity 0.5 --depth 1 -o m"
    assert "--learner rules" in CliRunner().invoke(main, train).output
    printed = CliRunner().invoke(main, f"{train} --learner rules").output
    assert "city is not 'Oslo'" in printed
    assert "\x1b" not in printed
    found = json.loads(CliRunner().invoke(main, "describe m log.csv --json").stdout)
    assert found["actions"][0] == {"action": "none", "share": pytest.approx(2 / 3)}
    assert found["drivers"][0]["column"] == "city"
    assert [rule["action"] for rule in found["rules"]] == ["none", "gift\x1b[2J"]


def test_rules_never_take_an_action_that_was_not_logged():
    x, action = np.linspace(-2, 2, 200), np.arange(200) % 2 + 1
    policy = rd.PolicyLearner(estimator="rules", actions=[0, 1, 2], random_state=0)
    with pytest.warns(rd.ReductionsWarning, match="never took"):
        policy.fit(x[:, None], rd.feedback(action, 30 * x**2 + 20 * action, 0.5))
    assert said(policy) == {("always", 2)}


def test_a_masked_log_has_rules_and_its_budget_is_described_as_it_is_spent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    age, has_phone = rng.integers(20, 70, 1200), rng.random(1200) < 0.5
    action = np.where(has_phone & (rng.random(1200) < 0.5), "call", "none")
    columns = {"age": age, "action": action, "reward": (action == "call") * (age - 30.5)}
    offers = {"p": np.where(has_phone, 0.5, 1), "can": np.where(has_phone, "call none", "none")}
    pd.DataFrame(columns | offers).to_csv("log.csv", index=False)
    train = "train log.csv --action action --reward reward --propensity p --allowed can --learner"
    run(f"{train} rules -o rules")
    assert said(rd.load("rules")) == {("age ≤ 30", "none"), ("age > 30", "call")}
    run(f"{train} ridge -o m")
    for budget in "", "--action-costs call=1,none=0 --budget 0.8":
        calls = (printed(f"predict m log.csv {budget}")["prediction"] == "call").mean()
        shares = {
            e["action"]: e["share"] for e in answer(f"describe m log.csv {budget}")["actions"]
        }
        assert shares["call"] == calls == pytest.approx(0.5 * 39 / 50, abs=0.04)
    everywhere = answer("describe m log.csv --allowed all")["actions"][0]
    assert everywhere == {"action": "call", "share": pytest.approx(39 / 50, abs=0.04)}
