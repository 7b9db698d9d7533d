"""Masks, costs by row, budgets, exploring and rules together, for fixed actions and candidates."""

from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from campaign_world import ACTIONS, Customers
from shell import answer, printed, run

import reductions as rd

OLD, NEW = Customers.draw(3000, seed=0), Customers.draw(3000, seed=1)
ITEMS = pd.DataFrame(np.eye(3), index=ACTIONS, columns=["voice", "paper", "silent"])


def as_fixed(customers, y=None):
    """``X``, and what else an operation needs."""
    return customers.X, y, {"allowed": customers.allowed}


def as_candidates(customers, y=None):
    offered = [ACTIONS[row][::-1].tolist() for row in customers.allowed]
    y = y if y is None else rd.feedback(y["action"], y["reward"], y["propensity"])
    return rd.Candidates(customers.X, ITEMS, offered), y, {}


@pytest.fixture(scope="module", params=[as_fixed, as_candidates])
def form(request):
    return request.param


@pytest.fixture(scope="module")
def policy(form):
    return rd.PolicyLearner(estimator="ridge").fit(*form(OLD, OLD.trial(seed=0))[:2])


@pytest.mark.parametrize(
    "how", [{"epsilon": 0.4}, pytest.param({"explorer": rd.Softmax(0.3)}, marks=pytest.mark.slow)]
)
def test_exploring_never_exceeds_the_budget_and_its_propensities_are_exact(how):
    rng = np.random.default_rng(0)
    rewards, costs, allowed = (
        rng.random((40, 4)),
        rng.random((40, 4)) ** 2,
        rng.random((40, 4)) < 0.7,
    )
    allowed[:, 0], costs[:, 0], rows = True, 0, np.arange(40)
    counts, stated = np.zeros((2, 40, 4))
    for seed in range(250):
        action, propensity = rd.allocate(
            rewards, None, costs, 0.15, allowed=allowed, random_state=seed, **how
        )
        assert 0.15 - 3 / 40 < costs[rows, action].mean() <= 0.15
        counts[rows, action] += 1
        stated[rows, action] = propensity
    assert not counts[~allowed].any()
    is_seen = (stated > 0.02) & (stated < 0.98)
    errors = (counts - 250 * stated)[is_seen] / np.sqrt(250 * stated * (1 - stated))[is_seen]
    assert abs(errors).max() < 4
    assert errors.std() == pytest.approx(1, abs=0.2)


def test_a_budget_that_cannot_pay_for_exploring_is_refused():
    with pytest.raises(rd.InputError, match=r"this much exploring can average 0\.26; raise it"):
        rd.allocate(np.ones((100, 2)), None, [1, 0], 0.2, epsilon=0.5)


def test_the_campaign_is_near_the_best_that_the_truth_allows(form, policy):
    X, _, masks = form(NEW)
    action = rd.allocate(policy, X, NEW.costs, 0.4, **masks)
    best = ACTIONS[rd.allocate(NEW.chances, None, NEW.cost_table, 0.4, allowed=NEW.allowed)]
    assert NEW.of(NEW.allowed, action).all()
    assert 0.399 < NEW.of(NEW.cost_table, action).mean() <= 0.4
    assert NEW.of(NEW.chances, action).mean() > NEW.of(NEW.chances, best).mean() - 0.01

    drawn, propensity = rd.allocate(policy, X, NEW.costs, 0.4, epsilon=0.2, **masks)
    floor = 0.2 / NEW.allowed.sum(axis=1)
    assert (np.isclose(propensity, floor) | np.isclose(propensity, floor + 0.8)).all()
    assert NEW.of(NEW.allowed, drawn).all()
    assert 0.395 < NEW.of(NEW.cost_table, drawn).mean() <= 0.4


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_the_curve_and_the_description_are_of_the_campaign_that_is_run(form, policy, epsilon):
    X, y, masks = form(NEW, NEW.trial(seed=1))
    how = {"costs": NEW.costs, "budget": 0.4, "epsilon": epsilon}
    action, _ = rd.allocate(policy, X, **how, **masks, random_state=0)
    point = rd.gain_curve(policy, X, y, steps=1, **how).at_budget
    found = rd.describe(policy, X, y, **how)
    low, high = point.value.interval
    assert low < NEW.of(NEW.chances, action).mean() < high
    assert point.gain.significant
    assert point.spending == pytest.approx(found.spending) == pytest.approx(0.4, abs=0.002)
    shares = {name: np.mean(action == name) for name in ACTIONS}
    assert found.shares == pytest.approx(point.shares)
    assert found.shares == pytest.approx(shares, abs=0.02 if epsilon else 0)
    assert found.drivers["interest"] > 3 * found.drivers["age"]
    assert found.agreement > 0.6
    assert all(rule.effect for rule in found.rules)


@pytest.mark.slow
def test_each_rule_has_its_effect_in_training_and_on_a_later_log(form, tmp_path):
    rules = rd.PolicyLearner(estimator=rd.Rules(depth=1), random_state=0)
    rd.save(rules.fit(*form(OLD, OLD.trial(seed=0, charge=0.1))[:2]), tmp_path / "m")
    rules, (X, y, masks) = rd.load(tmp_path / "m"), form(NEW, NEW.trial(seed=1, charge=0.1))
    later = rd.describe(rules, X, y).rules
    assert [rule.condition for rule in later] == [rule.condition for rule in rules.rules()]
    assert later.columns == ("interest",)
    for trained, held_out in zip(rules.rules(), later, strict=True):
        pair = ACTIONS.searchsorted([trained.action, trained.alternative])
        meets = NEW.X.eval(trained.condition.replace("≤", "<=")).to_numpy()
        assert set(rules.predict(X, **masks)[meets & NEW.allowed[:, pair[0]]]) == {trained.action}
        net = (NEW.chances - 0.1 * NEW.cost_table)[meets & NEW.allowed[:, pair].all(axis=1)]
        truth = np.mean(net[:, pair[0]] - net[:, pair[1]])
        for effect in (trained.effect, held_out.effect):
            assert effect.interval[0] < truth < effect.interval[1]
        assert np.ptp(held_out.effect.interval) < np.ptp(trained.effect.interval) < 0.6
    assert "95% interval" in str(rules.rules())
    with pytest.raises(rd.InputError, match="fitted on these very rows"):
        rd.describe(rules, *form(OLD, OLD.trial(seed=0, charge=0.1))[:2])


@pytest.mark.slow
def test_rules_know_a_candidate_by_its_name():
    X, y, _ = as_candidates(OLD, OLD.trial(seed=0))
    rules = rd.PolicyLearner(estimator="rules", random_state=0).fit(X, y)
    other = pd.concat([ITEMS.set_axis(["fax", "mail", "none"]), ITEMS[:1]])[::-1]
    keen = pd.DataFrame({"interest": [0.9, 0.9, 0.9], "age": 40})
    offered = [["fax", "call", "none"], ["fax", "none"], ["fax"]]
    assert rules.predict(rd.Candidates(keen, other, offered)).tolist() == ["call", "none", "fax"]
    numbered = rd.feedback(np.arange(3000) % 3, np.arange(3000) % 3 == 0, 1 / 3)
    rules.fit(rd.Candidates(OLD.X, np.eye(3)), numbered)
    with pytest.raises(rd.InputError, match="action 0 has other features"):
        rules.predict(rd.Candidates(keen, np.eye(3)[::-1]))


@pytest.mark.slow
@pytest.mark.parametrize("chain", [None, "DoublyRobust @ Masking"])
def test_rows_without_weight_have_no_part_in_an_effect(chain):
    y, counts = OLD.trial(seed=0), np.arange(3000) < 500
    spoilt = rd.feedback(
        y["action"], y["reward"] + 9 * ~counts, y["propensity"], allowed=OLD.allowed
    )
    one, other = (
        rd.PolicyLearner(chain, rd.Rules(1), random_state=0).fit(OLD.X, each, 1 * counts).rules()
        for each in (y, spoilt)
    )
    assert one == other
    assert one[0].effect


def test_a_curve_cannot_go_beyond_what_its_log_allowed():
    policy = rd.PolicyLearner(estimator="ridge").fit(OLD.X, OLD.trial(seed=0))
    curve = partial(rd.gain_curve, policy, NEW.X, NEW.trial(seed=1), NEW.costs, steps=1)
    no_calls = NEW.allowed & [False, True, True]
    assert set(curve(allowed=no_calls).points[-1].shares) == {"mail", "none"}
    with pytest.raises(rd.RowError, match="the campaign takes 'call', which is not allowed"):
        curve(allowed=[["call", "none"]] * 3000)


def test_costs_of_candidates_go_by_name_by_the_table_or_by_the_list():
    rng = np.random.default_rng(0)
    size, prices = np.arange(6.0)[:, None], np.array([0, 1, 2, 4, 7, 11])
    offered = np.array([rng.permutation(6)[:3] for _ in range(200)])
    X = rd.Candidates(np.zeros((200, 1)), size, offered)
    policy = rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(*[offered[:, 0]] * 2, 1 / 3))
    allowed = offered.tolist()
    expected = rd.allocate(np.tile(size.T, (200, 1)), None, prices, 3, allowed=allowed)
    for costs in (prices, pd.Series(prices)[::-1], np.tile(prices, (200, 1)), prices[offered]):
        assert np.bincount(rd.allocate(policy, X, costs, 3)) == pytest.approx(
            np.bincount(expected), abs=3
        )
    with pytest.raises(rd.InputError, match="a cost for every action, even if it is 0: '5'"):
        rd.allocate(policy, X, dict(enumerate(prices[:5])), 3)


def test_a_cost_may_be_blank_only_where_its_action_is_barred():
    costs, allowed = {"a": [1, np.nan, 1], "b": 0}, [["a", "b"], ["b"], ["a", "b"]]
    rewards = pd.DataFrame({"a": [1, 3, 2], "b": 0})
    assert rd.allocate(rewards, None, costs, 0.4, allowed=allowed).tolist() == ["b", "b", "a"]
    with pytest.raises(rd.RowError, match="row 1: the cost of 'a' must be a finite number"):
        rd.allocate(rewards, None, costs, 0.4)


def test_slates_under_a_budget_against_enumeration():
    rng = np.random.default_rng(0)
    worth, value = rng.uniform(1, 3, (600, 1)), np.array([0, 1, 2, 2.5])
    slate, prices = rng.random((600, 4)).argsort()[:, :2], np.array([0, 0.2, 1, 2])
    y = rd.feedback(slate, worth * value[slate] * [1, 0.5], np.tile([1 / 4, 1 / 3], (600, 1)))
    policy, every = rd.PolicyLearner(estimator="ridge").fit(worth, y), [*permutations(range(4), 2)]
    rewards = worth * (value[every] @ [1, 0.5])
    best = rewards[np.arange(600), rd.allocate(rewards, None, prices[every].sum(axis=1), 1.5)]
    chosen = rd.allocate(policy, worth, prices, 1.5)
    assert 1.49 < prices[chosen].sum(axis=1).mean() <= 1.5
    assert np.mean(worth[:, 0] * (value[chosen] @ [1, 0.5])) == pytest.approx(
        best.mean(), rel=0.005
    )


@pytest.mark.slow
def test_a_campaign_from_the_shell_gives_a_log_to_learn_from_and_judge_by(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OLD.as_file(OLD.trial(seed=0)).to_csv("trial.csv", index=False)
    NEW.as_file().to_csv("customers.csv", index=False)
    logged = "--action prediction --reward stayed --propensity propensity --allowed can"
    run(f"train trial.csv {logged} --features interest,age --learner ridge -o m")
    campaign = "--action-costs call=minutes,mail=postage,none=0 --budget 0.4 --epsilon 0.3"
    sent = printed(f"predict m customers.csv {campaign} --seed 0")
    assert NEW.of(NEW.allowed, sent["prediction"]).all()
    assert 0.395 < NEW.of(NEW.cost_table, sent["prediction"]).mean() <= 0.4
    described = answer(f"describe m customers.csv {campaign}")["actions"]
    for each in described:
        assert each["share"] == pytest.approx(
            np.mean(sent["prediction"] == each["action"]), abs=0.02
        )

    NEW.as_file(NEW.outcome(sent["prediction"], sent["propensity"], seed=2)).to_csv("sent.csv")
    low, high = answer("evaluate m sent.csv")["interval"]
    assert low < NEW.of(NEW.chances, printed("predict m customers.csv")["prediction"]).mean() < high
    low, high = answer(f"gain m sent.csv {campaign}")["at_budget"]["value"]["interval"]
    assert low < NEW.of(NEW.chances, sent["prediction"]).mean() < high
    assert all(rule["effect"] for rule in answer(f"describe m sent.csv {campaign}")["rules"])
    assert "fitted on these very rows" in run(f"describe m trial.csv {campaign}").output
    assert answer("train sent.csv --update m")["rows"] == 3000

    charged = "--charge call=minutes,mail=postage --ignore postage --learner ridge -o net"
    assert "minutes" in answer(f"train trial.csv {logged} {charged}")["features"]
    spent = NEW.of(NEW.cost_table, sent["prediction"]).mean()
    rewards = pd.read_csv("sent.csv")["stayed"].mean()
    assert answer("evaluate net sent.csv")["logging"]["value"] == pytest.approx(rewards - spent)


@pytest.mark.slow
def test_candidates_in_the_shell_cost_what_their_table_or_their_tags_say(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ITEMS.assign(price=[2, 0.5, 0]).to_csv("items.csv", index_label="prediction")
    for name, customers in {"old": OLD, "new": NEW}.items():
        log = customers.as_file(customers.trial(seed=0))[:600]
        log.to_csv(f"{name}.csv", index=False)
        events = (
            f"shared |u interest:{row.interest}\n"
            + "".join(
                f"0:{-row.stayed}:{row.propensity} " * (a == row.prediction) + f"'{a}|a {a}\n"
                for a in row.can.split(";")
            )
            for row in log.itertuples()
        )
        Path(f"{name}.vw").write_text("\n".join(events))
    logged = "--action prediction --reward stayed --propensity propensity --allowed can"
    table = "--actions items.csv --action-features voice,paper,silent"
    run(f"train old.csv {logged} {table} --features interest --learner ridge -o csv")
    run("train old.vw --learner ridge -o vw")
    assert "--actions" in run("predict csv new.csv --action-costs price --budget 1", 2).output
    for kind, costs in {"csv": "price --actions items.csv", "vw": "call=2,mail=0.5,none=0"}.items():
        campaign = f"{kind} new.{kind} --action-costs {costs} --budget 0.4 --epsilon 0.1"
        sent = printed(f"predict {campaign}")["prediction"]
        assert 0.39 < sent.map({"call": 2, "mail": 0.5, "none": 0}).mean() <= 0.4
        shares = answer(f"gain {campaign}")["at_budget"]["shares"]
        assert shares == pytest.approx(sent.value_counts(normalize=True).to_dict(), abs=0.04)
        found = answer(f"describe {campaign}")
        assert {each["action"]: each["share"] for each in found["actions"]} == pytest.approx(shares)
        assert all(rule["effect"] for rule in found["rules"])


def test_a_rule_on_a_cost_says_that_it_takes_rows_without_the_action():
    rng = np.random.default_rng(0)
    X, action = rng.normal(size=(1000, 1)), rng.choice(["call", "none"], 1000)
    policy = rd.PolicyLearner(estimator="ridge").fit(X, rd.feedback(action, action == "call", 0.5))
    cost, can = rng.choice([1, 3], 1000), rng.random(1000) < 0.6
    how = {"costs": {"call": cost, "none": 0}, "budget": np.mean(can & (cost == 1)), "depth": 1}
    rules = rd.describe(policy, X, allowed=np.column_stack([can, can | True]), **how).rules
    assert {rule.condition: rule.share for rule in rules} == {
        "the cost of call ≤ 1": np.mean(can & (cost == 1)),
        "(the cost of call > 1 or not allowed)": np.mean(~can | (cost > 1)),
    }


@pytest.mark.parametrize("seed", [-1, "a"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(rd.InputError, match="random_state"):
        rd.allocate([[0, 1]], None, [0, 1], 1, epsilon=0.1, random_state=seed)
