"""A fitted policy tree, put in the caller's own columns, units and labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import asdict, frozen

from reductions._text import table
from reductions.core import Array, ChainError, Features, InputError, Multiclass, tables_of
from reductions.data.column_encoders import Meaning
from reductions.data.encoder import Encoder
from reductions.data.features import as_features, beside, column_names
from reductions.data.labels import as_labels, factorized
from reductions.evaluation.effects import rows_in, tree_in
from reductions.evaluation.intervals import Estimate
from reductions.evaluation.report import paragraphs
from reductions.model.model import Model
from reductions.plugins.learners import Rules

_Range = tuple[float, float]
_MOST_ACTIONS = 32
"""The closest rules name only the commonest."""


@frozen
class Rule:
    """The rows that meet a condition, and what the policy does for them.

    Attributes:
        condition: Such as ``spent > 80 and city is 'Oslo'``.
        action: In the log's own labels.
        share: Of the training rows, by weight.
        columns: Those that the condition names.
        alternative: The next best action for these rows, if there is an ``effect``.
        effect: How much more ``action`` earns than that, a row, on those that allow both. It has a
            ``value`` and a 95% ``interval``, or is ``None`` where no log shows it.
    """

    condition: str
    action: Any
    share: float
    columns: tuple[str, ...]
    alternative: Any = None
    effect: Estimate | None = None


@frozen(repr=False)
class RuleSet:
    """A sequence of `Rule`, of which every row meets exactly one. It prints as a table.

    Args:
        rules: The rules, one for each leaf of the tree.
        is_masked: Whether rows may bar a rule's action. They then get the best that they allow.
        is_held_out: Whether the effects are from rows that had no part in choosing the rules.
    """

    rules: tuple[Rule, ...]
    is_masked: bool = False
    is_held_out: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that any rule names."""
        return tuple(dict.fromkeys(column for rule in self for column in rule.columns))

    def to_dict(self) -> dict[str, Any]:
        """The rules as JSON values."""
        return {"rules": [asdict(r) | {"effect": r.effect and r.effect.to_dict()} for r in self]}

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, index: int) -> Rule:
        return self.rules[index]

    def __str__(self) -> str:
        header, notes = ["if", "then", "rows"], []
        rows = [[rule.condition, _action(rule.action), f"{rule.share:.1%}"] for rule in self]
        if any(rule.effect for rule in self):
            header += ["instead of", "effect", "95% interval"]
            for row, rule in zip(rows, self, strict=True):
                row += (
                    [_action(rule.alternative), *rule.effect.cells()] if rule.effect else [""] * 3
                )
            notes.append("An effect is the reward that a row gains by its rule's action.")
            if not self.is_held_out:
                notes[0] += " These rows also chose the rules, so the intervals are widened."
        if self.is_masked:
            notes.append(
                "A row that does not allow its rule's action gets the best that it allows."
            )
        return "\n\n".join(filter(None, [table(header, rows), paragraphs(notes)]))

    __repr__ = __str__


@frozen(eq=False)
class Tree:
    """The ``leaves`` of a tree, and what its features and its choices are called."""

    leaves: Sequence[Any]
    meanings: Sequence[Meaning]
    names: Sequence[str]
    actions: Array
    is_masked: bool = False
    of_actions: Sequence[str] = ()
    """The columns that are about an action, and have a gap where it is not allowed."""

    @classmethod
    def of(cls, model: Model, names: Sequence[str] | None = None) -> Tree | None:
        """That of a fitted model, if it is one. By default, columns keep their names."""
        if (found := tree_in(model.predictor_, model.outcomes_.classes)) is None:
            return None
        encoder, actions = model.encoder_, found.actions
        names = column_names(width := encoder.width or 0, encoder.names if names is None else names)
        meanings = [Meaning(width + place, flag="allowed") for place in range(found.flags)]
        meanings += encoder.meanings(width)
        is_masked = getattr(model.outcomes_, "is_masked", False) or bool(found.flags)
        return cls(found.leaves, meanings, [*names, *map(str, actions)], actions, is_masked)

    @classmethod
    def closest(
        cls, actions: Any, X: Any, depth: int, names: Any, more: Mapping[str, Array] = {}
    ) -> tuple[Tree, Features, float]:
        """To some ``actions``, with its features, and the share of rows on which it agrees.

        It may name ``more`` columns. One of True and False says whether an action is allowed, and
        one of numbers has a gap where it is not.
        """
        actions, X = as_labels(actions, "the action"), tables_of(as_features(X))[0]
        if len(actions) != X.shape[0]:
            raise InputError(f"X has {X.shape[0]} rows, but there are {len(actions)} actions")
        (encoder, features), width = Encoder().fit(X), X.shape[1]
        names = column_names(width, getattr(X, "columns", None) if names is None else names)
        meanings, parts = encoder.meanings(width), {"context": features}
        for place, column in enumerate(more.values(), width):
            is_gap, most = np.isnan(column), float(np.nanmax(column))
            flag = "allowed" if column.dtype == bool else None
            meanings.append(Meaning(place, flag=flag, fill=most if is_gap.any() else None))
            parts[str(place)] = np.where(is_gap, most, column)[:, None]
        features = beside(parts) if more else features
        label, labels = commonest(actions, _MOST_ACTIONS)
        problem = Multiclass.from_sample(features, label=label.clip(0), k=max(len(labels), 2))
        tree: Any = Rules(depth).train(problem.take(label >= 0), 0)
        agreement = float(np.mean(tree.predict(problem.query) == label))
        shares = [rows_in(leaf, features).mean() for leaf in tree.leaves()]
        leaves = [
            leaf._replace(share=float(share), scores=leaf.scores[: len(labels)])
            for leaf, share in zip(tree.leaves(), shares, strict=True)
        ]
        return cls(leaves, meanings, [*names, *more], labels, False, [*more]), features, agreement

    def rules(self, effects: Array | None = None, is_held_out: bool = False) -> RuleSet:
        """With any `effects_of` its leaves."""
        effects = np.full((len(self.leaves), 4), np.nan) if effects is None else effects
        rules = map(self._rule, self.leaves, effects.tolist())
        return RuleSet(tuple(rules), self.is_masked, is_held_out)

    def _rule(self, leaf: Any, figures: list[float]) -> Rule:
        tests: dict[str, list[tuple[Meaning, _Range]]] = defaultdict(list)
        for feature, span in leaf.ranges.items():
            tests[self.meanings[feature].subject(self.names)].append((self.meanings[feature], span))
        condition = " and ".join(
            _condition(subject, own, "not allowed" if subject in self.of_actions else "missing")
            for subject, own in tests.items()
        )
        columns = dict.fromkeys(self.names[self.meanings[each].column] for each in leaf.ranges)
        actions, (other, value, low, high) = self.actions.tolist(), figures
        effect = () if np.isnan(other) else (actions[int(other)], Estimate(value, (low, high)))
        return Rule(condition or "always", actions[leaf.choice], leaf.share, (*columns,), *effect)


def commonest(actions: Array, most: int) -> tuple[Array, Array]:
    """Each action's place among the commonest, or −1, and those, in order."""
    codes, labels = factorized(actions)
    order = np.argsort(-np.bincount(codes), kind="stable")
    place = order.argsort()[codes]
    return np.where(place < most, place, -1), labels[order[:most]]


def rules_of(model: Model, names: Sequence[str] | None = None) -> RuleSet:
    """Those of a fitted model whose learner is one tree, with their effects in training."""
    if (tree := Tree.of(model, names)) is None:
        raise ChainError(
            'this policy is not one tree of rules; fit PolicyLearner(estimator="rules") without a '
            "chain, or see rd.describe(policy, X, y) for the rules that come closest to any policy"
        )
    return tree.rules(getattr(model.outcomes_, "effects", None))


def _action(label: Any) -> str:
    return f"{label:.6g}" if isinstance(label, float) and label % 1 else str(label)


def _condition(name: str, tests: list[tuple[Meaning, _Range]], gap: str) -> str:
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
            return f"({text} or {gap})" if takes_gaps else text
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
        X: The features that the rules may name. Of `Candidates`, those are the contexts.
        depth: The most conditions in a rule.
        names: What to call the columns. By default a frame's own names, or ``x0``, ``x1``, ...

    Returns:
        The rules, and the share of the rows to which they give the same action.
    """
    tree, _, agreement = Tree.closest(actions, X, depth, names)
    return tree.rules(), agreement
