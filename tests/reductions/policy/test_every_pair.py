"""Every kind of log with every operation. Each test prints its line of the manual's table."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from pages import ROOT
from shell import answer, printed, run

import reductions as rd

ROWS, PRICES = 600, {"a": 2, "b": 1, "c": 0}
ITEMS = pd.DataFrame(np.eye(3), index=[*"abc"], columns=["f", "g", "h"])
COSTS = "--action-costs a=2,b=1,c=0"


def worth(x, action):
    """Action "a" pays most where x is high, "b" where it is low, and "c" nothing."""
    return (action == "a") * x + (action == "b") * (1 - x) / 2


def table_of(seed):
    """A log of every kind. A price earns most at 2 + 4x, and the second slot counts half."""
    rng = np.random.default_rng(seed)
    x, has_a, noise = rng.random(ROWS), rng.random(ROWS) < 0.7, rng.normal(0, 0.05, ROWS)
    one, two = np.array([*"abc"])[rng.random((ROWS, 3)).argsort()[:, :2].T]
    own, floor = np.where(has_a | (one != "a"), one, two), rng.uniform(0, 4, ROWS)
    price, above = rng.uniform(0, 8, ROWS), rng.uniform(floor, 8)
    columns = {"x": x, "one": one, "two": two, "won": worth(x, one) + noise}
    columns |= {"won_two": worth(x, two) / 2, "won_both": columns["won"] + worth(x, two) / 2}
    columns |= {"own": own, "own_won": worth(x, own) + noise, "p": 1 / (2 + has_a)}
    columns |= {"price": price, "profit": profit(x, price) + noise, "floor": floor}
    columns |= {"above": above, "above_profit": profit(x, above) + noise, "d": 1 / (8 - floor)}
    return pd.DataFrame(columns | {"can": np.where(has_a, "a b c", "b c")})


def profit(x, price):
    return 1 - ((price - 2 - 4 * x) / 6) ** 2


def slate_worth(x, slates):
    return worth(x, slates[:, 0]) + worth(x, slates[:, 1]) / 2


def lists(t):
    return t["can"].str.split().tolist()


def slates(t, reward):
    return rd.feedback(t[["one", "two"]], reward, np.tile([1 / 3, 1 / 2], (len(t), 1)))


@frozen(slots=False)
class Log:
    """How one kind of log is made of the table, in Python and in the shell."""

    y: Callable
    flags: str
    value: Callable = worth
    X: Callable = lambda t: t[["x"]]
    allowed: Callable = lambda t: None
    costs: Any = PRICES
    cost_flags: str = COSTS
    budget: float = 1.0

    @cached_property
    def policy(self):
        return rd.PolicyLearner(estimator="ridge", random_state=0).fit(self.X(OLD), self.y(OLD))

    def ask(self, function, *arguments, **options):
        """About the new rows."""
        return function(self.X(NEW), *arguments, allowed=self.allowed(NEW), **options)

    def earned(self, actions):
        return self.value(NEW["x"].to_numpy(), np.asarray(actions)).mean()

    def spent(self, actions):
        prices = actions if self.value is profit else np.vectorize(PRICES.get)(actions)
        return prices.sum() / ROWS

    def require_learned(self, policy):
        assert self.earned(self.ask(policy.predict)) > self.y(NEW)["reward"].sum() / ROWS + 0.05


OLD, NEW = table_of(0), table_of(1)
MASKED = "--action own --reward own_won --propensity p --allowed can"
NUMBERS = {"value": profit, "costs": 1, "cost_flags": "--action-costs 1", "budget": 3}
SLATES = {"value": slate_worth, "budget": 2}
LOGS = {
    "Fixed actions": Log(
        lambda t: rd.feedback(t["one"], t["won"], 1 / 3),
        "--action one --reward won --propensity 1/3",
    ),
    "With masks": Log(
        lambda t: rd.feedback(t["own"], t["own_won"], t["p"], allowed=lists(t)),
        MASKED,
        allowed=lists,
    ),
    "Candidates": Log(
        lambda t: rd.feedback(t["own"], t["own_won"], t["p"]),
        f"{MASKED} --actions items.csv",
        X=lambda t: rd.Candidates(t[["x"]], ITEMS, lists(t)),
    ),
    "Continuous": Log(
        lambda t: rd.feedback(t["price"], t["profit"], density=1 / 8, action_range=(0, 8)),
        "--action price --reward profit --density 1/8 --action-range 0,8",
        **NUMBERS,
    ),
    "With ranges": Log(
        lambda t: rd.feedback(
            t["above"], t["above_profit"], density=t["d"], action_range=(t["floor"], 8)
        ),
        "--action above --reward above_profit --density d --action-range floor,8",
        allowed=lambda t: (t["floor"], 8),
        **NUMBERS,
    ),
    "Slates": Log(
        lambda t: slates(t, t[["won", "won_two"]]),
        "--slate one,two --reward won,won_two --propensity 1/3,1/2",
        **SLATES,
    ),
    "With one reward": Log(
        lambda t: slates(t, t["won_both"]),
        "--slate one,two --reward won_both --propensity 1/3,1/2",
        **SLATES,
    ),
}


def holds(estimate, truth):
    """Thirty intervals are tested, so each is given half as much room again."""
    low, high = estimate.interval
    return abs(estimate.value - truth) < 0.75 * (high - low) < 0.5


def fit(log):
    log.require_learned(log.policy)


def update(log):
    policy = rd.PolicyLearner(estimator="ridge", random_state=0)
    policy.set_params(actions=(0, 8) if log.value is profit else None)
    for part in (OLD[:300], OLD[300:]):
        policy.partial_fit(log.X(part), log.y(part))
    log.require_learned(policy)


def stream(log):
    run(f"train old.csv {log.flags} --features x --learner ridge --stream -o streamed")
    ways = [answer(f"evaluate streamed new.csv {way}") for way in ("--stream", "--in-memory")]
    assert ways[0]["interval"] == pytest.approx(ways[1]["interval"])
    assert ways[0]["lift"]["interval"][0] > 0


def decide(log):
    """The inverse chances average the number of actions, or the width of their range."""
    chances = log.ask(log.policy.decide, 0.5, random_state=0)[1].reshape(ROWS, -1)[:, 0]
    logged = log.y(NEW)[log.y(NEW).dtype.names[2]].reshape(ROWS, -1)[:, 0]
    assert np.mean(1 / chances) == pytest.approx(np.mean(1 / logged), rel=0.15)


def evaluate(log):
    result = rd.evaluate(log.policy, log.X(NEW), log.y(NEW), periods=2)
    truth = log.earned(log.ask(log.policy.predict))
    assert holds(result.policy, truth)
    assert [(p.rows, holds(p.policy, truth)) for p in result.periods] == [(300, True)] * 2


def compare(log):
    assert rd.compare(["ridge"], log.X(OLD), log.y(OLD), random_state=0).held_out.lift.value > 0


def allocated(log, **options):
    return log.ask(
        lambda X, **own: rd.allocate(log.policy, X, log.costs, log.budget, **own), **options
    )


def allocate(log):
    assert 0.98 * log.budget < log.spent(allocated(log)) <= log.budget + 1e-9


def explore_within_a_budget(log):
    actions, propensities = allocated(log, epsilon=0.3, random_state=0)
    assert 0.98 * log.budget < log.spent(actions) <= log.budget + 1e-9
    assert propensities.min() == pytest.approx(0.1)


def gain(log):
    curve = rd.gain_curve(log.policy, log.X(NEW), log.y(NEW), log.costs, budget=log.budget, steps=1)
    assert curve.at_budget.spending == pytest.approx(log.spent(allocated(log)))
    assert holds(curve.at_budget.value, log.earned(allocated(log)))


def describe(log):
    found = rd.describe(log.policy, log.X(NEW), log.y(NEW), costs=log.costs, budget=log.budget)
    assert found.spending == pytest.approx(log.spent(allocated(log)))
    assert found.drivers["x"] > 0.2
    assert "x" in found.rules.columns
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["rows"] == ROWS


def learn_rules(log):
    policy = rd.PolicyLearner(estimator="rules", random_state=0).fit(log.X(OLD), log.y(OLD))
    log.require_learned(policy)
    assert policy.rules().columns == ("x",)
    assert all(rule.effect.interval[1] > 0 for rule in policy.rules())


def save(log):
    rd.save(log.policy, "saved")
    assert (log.ask(rd.load("saved").predict) == log.ask(log.policy.predict)).all()


def shell(log):
    run(f"train old.csv {log.flags} --features x --learner ridge -o m")
    budget = f"m new.csv {log.cost_flags} --budget {log.budget}"
    for command, expected in {
        "m new.csv": log.ask(log.policy.predict),
        budget: allocated(log),
    }.items():
        chosen = printed(f"predict {command}").to_numpy().reshape(expected.shape)
        assert log.earned(chosen) == pytest.approx(log.earned(expected), abs=0.005)
    assert len(printed("predict m new.csv --epsilon 0.1").columns) > expected.size / ROWS
    spent = pytest.approx(log.spent(chosen))
    assert answer(f"gain {budget}")["at_budget"]["spending"] == spent
    assert answer(f"describe {budget}")["spending"] == spent


OPERATIONS = (
    *(fit, update, stream, decide, evaluate, compare, allocate, explore_within_a_budget),
    *(gain, describe, learn_rules, save, shell),
)
REFUSALS = {
    explore_within_a_budget: "is for fixed actions and candidates",
    learn_rules: "a rule chooses one action",
}
"""What a refusal must say. Any other error fails."""


def cell(operation, log):
    try:
        operation(log)
    except rd.InputError as error:
        if operation not in REFUSALS or REFUSALS[operation] not in str(error):
            raise
        return "refused"
    return "yes"


@pytest.mark.slow
@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_cell_works_or_is_refused_as_the_manual_says(operation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    ITEMS.to_csv("items.csv", index_label="own")
    name = operation.__name__.replace("_", " ").capitalize()
    line = f"| {' | '.join([name, *(cell(operation, log) for log in LOGS.values())])} |"
    print(line)
    page = (ROOT / "docs/budgets.md").read_text(encoding="utf-8").splitlines()
    assert f"| | {' | '.join(LOGS)} |" in page
    assert line in page
