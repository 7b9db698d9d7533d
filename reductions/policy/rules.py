"""A fitted policy tree, put in the caller's own columns, units and labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import asdict, frozen

from reductions._text import table
from reductions.core import Array, ChainError, InputError, InverseReduction, Multiclass, Predictor
from reductions.data.column_encoders import Meaning
from reductions.data.encoder import Encoder
from reductions.data.features import as_features, column_names
from reductions.data.labels import as_labels, distinct, positions
from reductions.model.model import Model
from reductions.plugins.learners import Rules, RuleTrees

_Range = tuple[float, float]


@frozen
class Rule:
    """The rows that meet a condition, and what the policy does for them.

    Attributes:
        condition: Such as ``spent > 80 and city is 'Oslo'``.
        action: In the log's own labels.
        share: Of the training rows, by weight.
        columns: Those that the condition names.
    """

    condition: str
    action: Any
    share: float
    columns: tuple[str, ...]


@frozen(repr=False)
class RuleSet:
    """A sequence of `Rule`, of which every row meets exactly one. It prints as a table.

    Args:
        rules: The rules, one for each leaf of the tree.
        is_masked: Whether rows may bar a rule's action. They then get the best that they allow.
    """

    rules: tuple[Rule, ...]
    is_masked: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that any rule names."""
        return tuple(dict.fromkeys(column for rule in self for column in rule.columns))

    def to_dict(self) -> dict[str, Any]:
        """The rules as JSON values."""
        return {"rules": [asdict(rule) for rule in self]}

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, index: int) -> Rule:
        return self.rules[index]

    def __str__(self) -> str:
        rows = [[rule.condition, str(rule.action), f"{rule.share:.1%}"] for rule in self]
        note = "\n\nA row that does not allow its rule's action gets the best that it does allow."
        return table(["if", "then", "training rows"], rows) + note * self.is_masked

    __repr__ = __str__


def rules_of(model: Model, names: Sequence[str] | None = None) -> RuleSet:
    """Those of a fitted model whose learner is one tree. By default, columns keep their names."""
    encoder, actions = model.encoder_, model.outcomes_.require_choices("a set of rules")
    width, names = encoder.width or 0, encoder.names if names is None else names
    return read_rules(
        model.predictor_, encoder.meanings(width), column_names(width, names), actions
    )


def read_rules(
    predictor: Predictor, meanings: Sequence[Meaning], names: Sequence[str], actions: Array
) -> RuleSet:
    """The rules of the tree that a fitted chain ends in, whose features have these meanings."""
    is_masked = False
    while isinstance(predictor, InverseReduction):
        if getattr(predictor.reduction, "masked", False):  # The mask comes before the features.
            flags = [Meaning(len(names) + place, flag="allowed") for place in range(len(actions))]
            meanings, names, is_masked = [*flags, *meanings], [*names, *map(str, actions)], True
        elif not predictor.reduction.keeps_answers:
            break
        predictor = predictor.solutions[0].predictor
    if not isinstance(predictor, RuleTrees):
        raise ChainError(
            'this policy is not one tree of rules; fit PolicyLearner(estimator="rules") without a '
            "chain, or see rd.describe(policy, X) for the columns that drive any policy"
        )
    rules = []
    for leaf in predictor.leaves():
        tests: dict[str, list[tuple[Meaning, _Range]]] = defaultdict(list)
        for feature, span in leaf.ranges.items():
            tests[meanings[feature].subject(names)].append((meanings[feature], span))
        condition = " and ".join(_condition(subject, own) for subject, own in tests.items())
        columns = tuple(dict.fromkeys(names[meanings[feature].column] for feature in leaf.ranges))
        rules.append(
            Rule(condition or "always", actions.tolist()[leaf.choice], leaf.share, columns)
        )
    return RuleSet(tuple(rules), is_masked)


def _condition(name: str, tests: list[tuple[Meaning, _Range]]) -> str:
    """What a leaf asks of one column, from what it asks of the features made of that column."""
    excluded = []
    for meaning, (low, _) in tests:
        if meaning.flag is not None:
            if low > -np.inf:
                return f"{name} is {meaning.flag}"
            excluded.append(meaning.flag)
    for meaning, (low, high) in tests:
        if meaning.flag is None:
            above, below = (
                _quantity(x, meaning.unit) if np.isfinite(x) else "" for x in (low, high)
            )
            text = (
                f"{above} < " * bool(above) + f"{name} ≤ {below}" if below else f"{name} > {above}"
            )
            takes_gaps = not excluded and meaning.fill is not None and low < meaning.fill <= high
            return f"({text} or missing)" if takes_gaps else text
    return f"{name} is {'not' if len(excluded) == 1 else 'none of'} {', '.join(excluded)}"


def _quantity(value: float, unit: str) -> str:
    if unit == "date":
        moment = np.datetime64(round(value * 86_400), "s")
        return str(moment).replace("T", " ").removesuffix(" 00:00:00")
    return repr(value).removesuffix(".0") + " days" * (unit == "days")


def closest_rules(
    actions: Any, X: Any, depth: int = 2, *, names: Sequence[str] | None = None
) -> tuple[RuleSet, float]:
    """Summarise any assignment of actions, such as one from `allocate`, in a few rules.

    Args:
        actions: One for each row.
        X: The features that the rules may name.
        depth: The most conditions in a rule.
        names: What to call the columns. By default a frame's own names, or ``x0``, ``x1``, ...

    Returns:
        The rules, and the share of the rows to which they give the same action.
    """
    actions, X = as_labels(actions, "the action"), as_features(X)
    if len(actions) != X.shape[0]:
        raise InputError(f"X has {X.shape[0]} rows, but there are {len(actions)} actions")
    (encoder, encoded), labels = Encoder().fit(X), distinct(actions)
    label = positions(actions, labels, "the action")
    problem = Multiclass.from_sample(encoded, label=label, k=max(len(labels), 2))
    tree, width = Rules(depth).train(problem, 0), X.shape[1]
    names = column_names(width, getattr(X, "columns", None) if names is None else names)
    rules = read_rules(tree, encoder.meanings(width), names, labels)
    return rules, float(np.mean(tree.predict(problem.query) == label))
