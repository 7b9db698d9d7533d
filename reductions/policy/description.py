"""What any policy does: each action's share of rows, and the columns that drive the choice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from attrs import evolve, frozen
from scipy import sparse

from reductions._text import cell, table
from reductions.core import (
    Array,
    Features,
    InputError,
    Query,
    is_frame,
    is_sparse,
    random_seed,
    tables_of,
    take_rows,
    with_tables,
)
from reductions.data.encoder import standardised
from reductions.data.features import as_features, column_names
from reductions.data.masks import as_column, is_all
from reductions.data.menus import Menu, as_costs
from reductions.data.partitions import Batch
from reductions.data.summaries import taken
from reductions.evaluation.decisions import hashed_for, require_held_out
from reductions.evaluation.effects import effects_of, tree_in
from reductions.evaluation.off_policy import whole_log
from reductions.evaluation.report import paragraphs
from reductions.evaluation.spaces import fitted_outcomes
from reductions.model.model import Model
from reductions.model.nested import transformed, unwrap
from reductions.policy.budgets import allowed_by_log, menu_of
from reductions.policy.campaigns import Campaign, Plan
from reductions.policy.rules import RuleSet, Tree, commonest, rules_of
from reductions.policy.shares import shares_of

_ROWS_SHUFFLED = 2000
_MOST_COLUMNS = 200
_SHOWN = 10
_ACTIONS_NAMED = 8
"""Rules may ask whether one of the commonest actions is allowed, and what it costs."""


@frozen(repr=False)
class Description:
    """What a policy does on some rows. It prints as tables.

    Attributes:
        rows: How many there were.
        shares: Each action's share of them, largest first. A continuous action is given in bands.
        drivers: For each column, the share of rows whose action changes when the column is
            shuffled, largest first.
        untried: How many columns of a wide ``X`` were not shuffled.
        spending: Under a budget, the mean cost a row.
        rules: The policy's own or, given a budget or a log, those that come closest to it.
        agreement: For the closest rules, the share of the rows to which they give its action.
    """

    rows: int
    shares: dict[Any, float]
    drivers: dict[str, float]
    untried: int = 0
    spending: float | None = None
    rules: RuleSet | None = None
    agreement: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The description as JSON values."""
        others = {"spending": self.spending, "agreement": self.agreement}
        return {
            "rows": self.rows,
            "actions": [{"action": action, "share": s} for action, s in self.shares.items()],
            "drivers": [{"column": column, "changed": s} for column, s in self.drivers.items()],
            "untried": self.untried,
            **(self.rules.to_dict() if self.rules else {}),
            **{name: figure for name, figure in others.items() if figure is not None},
        }

    def __str__(self) -> str:
        drivers = {column: share for column, share in self.drivers.items() if share}
        notes = [
            "A column's figure is the share of rows whose action changes when that column is "
            "shuffled. It shows what the policy uses, not what causes the reward."
            if drivers
            else "Shuffling a column changes no row's action."
        ]
        if self.untried:
            notes.append(f"Only the {len(self.drivers)} fullest columns were tried.")
        cost = "" if self.spending is None else f", at a mean cost of {cell(self.spending)}"
        parts = [
            f"The policy on {self.rows:,} rows{cost}",
            _largest(["action", "rows"], self.shares),
            drivers and _largest(["column", "actions changed"], drivers),
            paragraphs(notes),
            self.rules,
        ]
        if self.agreement is not None:
            parts.append(
                f"These rules give the policy's own action to {self.agreement:.1%} of rows."
            )
        return "\n\n".join(map(str, filter(None, parts)))

    __repr__ = __str__


def describe(
    policy: Any,
    X: Any,
    y: Any = None,
    *,
    allowed: Any = None,
    costs: Any = None,
    budget: float | None = None,
    epsilon: float = 0.0,
    depth: int = 2,
    names: Sequence[str] | None = None,
    random_state: Any = 0,
) -> Description:
    """Each action's share of the rows, the columns that drive the choice, and rules for it.

    The columns are shuffled one at a time among at most 2,000 rows; of more than 200 columns, only
    those with the fewest zeros are.

    Args:
        policy: Anything with ``predict``, such as a `PolicyLearner` or a ``Pipeline``, or a
            function from ``X`` to actions.
        X: The rows, as the policy takes them: a frame, an array, a sparse matrix or `Candidates`.
        y: Their `feedback`, if they are a log that the policy was not fitted on. It gives each
            rule its effect, and says what the rows allow.
        allowed: Which actions each row may take. The policy is given it under that name.
        costs: With a ``budget``, what each action costs, as for `allocate`.
        budget: A mean cost a row, to describe the actions that `allocate` gives for it.
        epsilon: How much that campaign explores. Shares and spending include it.
        depth: The most conditions in one of the closest rules.
        names: What to call the columns, and then any of the candidates' table. By default a
            frame's own names, or ``x0``, ``x1``, ...
        random_state: Seeds the shuffling.

    Returns:
        A `Description`.

    Example:
        >>> import pandas as pd
        >>> X = pd.DataFrame({"age": range(20, 60), "city": ["Oslo", "Rome"] * 20})
        >>> found = describe(lambda X: np.where(X["age"] < 30, "text", "mail"), X)
        >>> found.shares, found.drivers["city"]
        ({'mail': 0.75, 'text': 0.25}, 0.0)
    """
    if (costs is None) != (budget is None) or (epsilon and budget is None):
        raise InputError("costs and budget go together, and epsilon is for their campaign")
    costs, X = as_costs(costs, X), as_features(X)
    if X.ndim != 2:
        raise InputError("X holds raw documents, which have no columns; vectorise them first")
    log = None
    if y is not None:
        outcomes, logged = whole_log(Batch(X, y), None, [policy])
        require_held_out(policy, hashed_for(policy, logged), "policy")
        log = outcomes, outcomes.problem(standardised(X), logged.y)
        if _model_of(policy):
            allowed = allowed_by_log(policy, outcomes, logged.y, allowed)
    case, mass = _Case(policy, X, allowed, costs), np.ones(X.shape[0])
    plan = None if budget is None else Campaign(case.menu(), epsilon).plan(budget)
    action = case.predict() if plan is None else plan.menu.actions(plan.best)
    own = next(iter(fitted_outcomes([policy])), None)
    given, mass = (action, mass) if plan is None else plan.weighted_actions(mass)
    shares = shares_of(given, mass, own)
    known = getattr(policy, "classes_", ()) if own is None else own.choices
    shares |= {each: 0.0 for each in np.asarray(known).tolist() if each not in shares}

    columns = _names_by_table(X, names)
    drivers = _drivers(case, plan, columns, np.random.default_rng(random_seed(random_state)))
    untried = sum(map(len, columns)) - len(drivers)
    found = Description(len(action), shares, drivers, untried, plan.spending if plan else None)
    if plan is None and (rules := _own_rules(case, columns[0], log)):
        return evolve(found, rules=rules)
    if plan is None and log is None:
        return found
    action = _as_one_label(action if own is None else own.grouped_answers(action, "describe"))
    more = dict(_about_actions(case, plan, commonest(action, _ACTIONS_NAMED)[1]))
    tree, features, agreement = Tree.closest(action, X, depth, columns[0], more)
    effects = log and effects_of(tree.leaves, features, tree.actions, *log)
    return evolve(found, rules=tree.rules(effects, is_held_out=True), agreement=agreement)


def _model_of(policy: Any) -> Model | None:
    return model if isinstance(model := unwrap(policy)[1], Model) else None


@frozen(eq=False)
class _Case:
    """A policy, and the rows that it is asked about."""

    policy: Any
    X: Features
    allowed: Any
    costs: Any

    def take(self, rows: Array) -> _Case:
        allowed, costs, model = self.allowed, self.costs, _model_of(self.policy)
        if not (allowed is None or is_all(allowed)):
            allowed = model.outcomes_.allowed_by(self.query()) if model else as_column(allowed)
        is_by_row = np.ndim(costs) == 2 or not (model is None or len(model.outcomes_.classes))
        X, costs = as_features(take_rows(self.X, rows)), taken(costs, rows) if is_by_row else costs
        return _Case(self.policy, X, taken(allowed, rows), costs)

    def query(self) -> Query:
        steps, model = unwrap(self.policy)
        X = model.encoder_.transform(transformed(steps, self.X))
        return model.outcomes_.query(X, self.allowed)  # type: ignore[no-any-return]

    def menu(self) -> Menu:
        return menu_of(self.policy, self.X, self.costs, self.allowed)

    def predict(self) -> Array:
        steps, model = unwrap(self.policy)
        if isinstance(model, Model):
            return np.asarray(model.predict(transformed(steps, self.X), allowed=self.allowed))
        if not callable(act := getattr(self.policy, "predict", self.policy)):
            raise InputError(f"describe takes a fitted policy or a function of X, not {act!r}")
        masks = {} if self.allowed is None else {"allowed": self.allowed}
        if (action := np.asarray(act(self.X, **masks))).shape != self.X.shape[:1]:
            raise InputError(
                f"the policy must give one action a row, but gave shape {action.shape}"
            )
        return action


def _names_by_table(X: Features, names: Sequence[str] | None) -> list[list[str]]:
    contexts, *others = tables = tables_of(X)
    given: list[Sequence[str] | None] = [names, *[None] * len(others)]
    if names is not None and others and len(names) > (width := contexts.shape[1]):
        given = [names[:width], names[width:]]
    own, *more = (
        column_names(table.shape[1], getattr(table, "columns", None) if its is None else its)
        for table, its in zip(tables, given, strict=True)
    )
    return [own, *([f"{name} of the action" for name in each] for each in more)]


def _drivers(
    case: _Case, plan: Plan | None, names: list[list[str]], rng: np.random.Generator
) -> dict[str, float]:
    # A few rows are drawn several times over, so that one shuffle of them tells as much.
    rows = np.resize(rng.permutation(case.X.shape[0]), _ROWS_SHUFFLED)
    sample = case.take(rows)

    def act(X: Features) -> Array:
        if plan is None:
            return evolve(sample, X=X).predict()
        # The sample's budget is what the whole campaign spends on its rows.
        campaign = Campaign(evolve(sample, X=X).menu())
        budget = max(plan.menu.costs[rows, plan.best[rows]].mean(), campaign.budgets()[0])
        return campaign.menu.actions(campaign.plan(budget).best)

    tables, unshuffled, changed = tables_of(sample.X), act(sample.X), {}
    for place, own in enumerate(tables):
        donors = take_rows(own, rng.permutation(own.shape[0]))
        for column in _fullest(own).tolist():
            shuffled = [*tables[:place], _mixed(own, donors, column), *tables[place + 1 :]]
            differs = act(with_tables(sample.X, shuffled)) != unshuffled
            changed[names[place][column]] = float(differs.reshape(len(rows), -1).any(axis=1).mean())
    return dict(sorted(changed.items(), key=lambda item: -item[1]))


def _own_rules(case: _Case, names: list[str], log: Any) -> RuleSet | None:
    steps, model = unwrap(case.policy)
    if steps or not isinstance(model, Model) or not (tree := Tree.of(model, names)):
        return None
    if log is None:
        return rules_of(model, names)
    features = cast(Any, tree_in(model.predictor_, tree.actions)).features(case.query())
    return tree.rules(effects_of(tree.leaves, features, tree.actions, *log), is_held_out=True)


def _as_one_label(action: Array) -> Array:
    if action.ndim == 1:
        return action
    return np.array([", ".join(str(a) for a in row if a is not None) for row in action.tolist()])


def _about_actions(case: _Case, plan: Plan | None, labels: Array) -> Iterator[tuple[str, Array]]:
    """Whether each of these is allowed, and what it costs, where that differs by row."""
    if not ((model := _model_of(case.policy)) and model.outcomes_.is_log):
        return
    query = case.query()
    for place, name in enumerate(map(str, labels)):
        answer, is_open = cast(Any, model.outcomes_).offering(labels[[place]], query)
        if is_open.any() != is_open.all():
            yield name, is_open
        if plan is not None and is_open.any():
            cost = plan.menu.costs[np.arange(len(answer)), answer]
            if np.ptp(cost[is_open]):
                yield f"the cost of {name}", np.where(is_open, cost, np.nan)


def _fullest(X: Features) -> Array:
    filled = np.asarray((X != 0).sum(axis=0)).ravel() if X.shape[1] > _MOST_COLUMNS else None
    return (
        np.arange(X.shape[1])
        if filled is None
        else np.argsort(-filled, kind="stable")[:_MOST_COLUMNS]
    )


def _mixed(X: Features, donors: Features, column: int) -> Features:
    """``X`` with one column taken from other rows."""
    if is_sparse(X):
        parts = [X[:, :column], donors[:, [column]], X[:, column + 1 :]]
        return sparse.hstack(parts, format="csr")
    if is_frame(X):
        X = X.copy()
        X.isetitem(column, donors.iloc[:, column].array)
    else:
        X = np.array(X)
        X[:, column] = donors[:, column]
    return X


def _largest(header: list[str], shares: dict[Any, float]) -> str:
    rows = [[str(name), f"{share:.1%}"] for name, share in shares.items()]
    return table(
        header, rows[:_SHOWN] + [[f"and {len(rows) - _SHOWN:,} more", ""]] * (len(rows) > _SHOWN)
    )
