"""The outcomes of a log in which each row has its own list of actions, and those have features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    ChainError,
    Features,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    Regression,
    RowError,
    is_frame,
    is_sparse,
)
from reductions.core.checks import require
from reductions.data import Candidates
from reductions.data.features import as_pandas
from reductions.data.labels import (
    as_labels,
    column_labels,
    factorized,
    has_unnamed_columns,
    positions,
)
from reductions.data.masks import is_all
from reductions.data.menus import Menu, as_costs, cost_table, has_labels
from reductions.data.outcomes import check_top, keys_of
from reductions.data.summaries import First, Span, Sums
from reductions.evaluation.decisions import Decisions, is_table
from reductions.evaluation.spaces import Space
from reductions.plugins.candidates import CandidateRegression
from reductions.plugins.learners import Rules
from reductions.plugins.outcomes.by_name import ByName
from reductions.plugins.outcomes.feedback import feedback
from reductions.plugins.outcomes.leaks import refuse_leaks, sample_of
from reductions.plugins.outcomes.logs import ENOUGH_ROWS, Logs, is_estimated
from reductions.plugins.outcomes.propensities import require_listed
from reductions.plugins.partial_label import Centering, DoublyRobust

_MOST_SCORED, _FEWEST_SCORED_ROWS = 1_000_000, 20


@frozen(eq=False, kw_only=True)
class SharedActions(Logs):
    """A log whose actions share one model of the context and the action."""

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        if classes is not None:
            raise InputError("classes= is for fixed actions, not for candidates or numbers")
        return super().learned(summary)

    def automatic(self) -> Oracle:
        from reductions.plugins.outcomes.shared_model import SharedPortfolio

        return SharedPortfolio(self)

    @property
    def choices(self) -> Array:
        return np.zeros(0)

    def as_candidates(self, log: Any, seed: int) -> tuple[Reduction[Any, Any], ...]:
        """The settled links that turn the problem ``log`` into one among candidates."""
        return ()


@frozen(eq=False, kw_only=True)
class OfferedActions(SharedActions):
    """``X`` is a `Candidates`, whose ``longest`` list so far is the problem's ``k``.

    ``classes`` are the actions that the first rows were offered.
    """

    about = "a choice among candidates"
    chains = "CandidateRegression(weighted=True)", "CandidatePairs ∘ Costing"
    online_chain = "CandidateRegression"

    is_masked: ClassVar[bool] = True

    longest: int = 1

    def recognises(self, X: Features, y: Any) -> bool:
        return super().recognises(X, y) and isinstance(X, Candidates)

    def example_log(self) -> tuple[Features, Array] | None:
        if self.settings:
            return None
        return Candidates(np.zeros((2, 1)), np.zeros((2, 1))), feedback([0, 1], [0, 0], 0.5)

    def summary(self, X: Features, y: Array) -> Sums:
        if not isinstance(X, Candidates):
            raise InputError(f"a {self.kind.kind} problem needs X as rd.Candidates")
        if "actions" in self.settings or "allowed" in keys_of(y):
            raise InputError(
                "Candidates say what each row is offered, so give no actions= or allowed="
            )
        if is_estimated(y):
            raise InputError("the propensities of candidates cannot be estimated; log them")
        require_listed(y["propensity"], X.sizes)
        if len(y) >= ENOUGH_ROWS:
            few = sample_of(len(y))
            slots = self.places(y["action"], X, "the action")[few]
            refuse_leaks(X[few].trimmed(), slots, y["propensity"][few])
        return super().summary(X, y) + Sums(
            labels=First(X.distinct_labels), longest=Span.of(X.longest)
        )

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        labels = self.classes if self.rows else summary["labels"].value
        longest = max(self.longest, int(summary["longest"].high))
        return evolve(super().learned(summary, classes), classes=labels, longest=longest)

    def chain_for(self, chain: Reduction[Any, Any], learner: Oracle, is_default: bool) -> Any:
        is_tree = is_default and isinstance(learner, Rules)
        return ByName() @ Centering() @ DoublyRobust() if is_tree else chain

    def doubts_in(self, pose: Any, learner: Oracle) -> Iterator[str]:
        if len(log := pose()) < ENOUGH_ROWS:
            return
        if log.k > 1 and _are_alike(log.X.actions):
            yield "every action has the same features, so none can be told from another"

    def places(self, labels: Array, X: Candidates, name: str) -> Array:
        require(
            (slots := X.places(labels)) >= 0, labels, name, "it is not among the row's candidates"
        )
        return slots

    def problem(self, X: Candidates, y: Array, seed: int = 0) -> Problem:
        slot, k = self.places(y["action"], X, "the action"), max(X.longest, self.longest)
        return self.kind.from_sample(X, action=slot, k=k, **self.columns(y))

    def query(self, X: Features, allowed: Any = None) -> Query:
        if not (allowed is None or is_all(allowed)):
            raise InputError("Candidates say what each row is offered, so give no allowed=")
        return Query.of(X)

    def labels(self, query: Query, answers: Array) -> Array:
        rows = query.rows.reshape(-1, *[1] * (answers.ndim - 1))
        if (answers >= query.X.sizes[rows]).any():
            raise ChainError("the chain chose a slot past the end of a row's list")
        return np.asarray(query.X.labels[query.X.item(rows, answers)])

    def top(self, predictor: Predictor, query: Query, n: int) -> Array:
        check_top(n, np.inf)
        return self._ranked(predictor, query, n, query.X.sizes)

    def menu(self, predictor: Predictor, query: Query, costs: Any) -> Menu:
        return Menu(self.scores(predictor, query), *offers_in(query, costs))

    def offering(self, label: Array, query: Query) -> tuple[Array, Array]:
        slots = query.X.places(label.repeat(len(query.X)))[query.rows]
        return slots, slots >= 0

    def _order(self, query: Query, scores: Array) -> Array:
        return np.asarray(query.X.ranked(query.rows, scores))

    def _options(self, query: Query) -> Any:
        return query.X.sizes

    def _names(self, query: Query, tags: Array | None) -> Array | None:
        if tags is None:
            return None
        row, slot, item = query.X.listed(query.rows)
        names = -1 - np.tile(np.arange(query.X.longest), (len(query), 1))
        tag = tags[query.X.labels]
        names[row, slot] = np.where((tag != "")[item], factorized(tag)[0][item], names[row, slot])
        return None if np.diff(np.sort(names)).all() else names

    def decisions(self, given: Any, name: str, X: Candidates, y: Array) -> Decisions:
        if not is_table(given):
            what = f"the {name}'s action"
            return Decisions.certain(self.places(as_labels(given, what), X, what))
        table = _by_slot(given, X, f"the {name}")
        found = Decisions.of_table(table, name, np.arange(table.shape[1]))
        for bad in np.flatnonzero(found.actions >= X.sizes[found.rows])[:1]:
            slot = f"slot {found.actions[bad]}, past the row's list"
            raise RowError(f"the {name} gives a probability to {slot}", int(found.rows[bad]))
        return found

    def reward_table(self, given: Any, log: Any) -> Array:
        if np.ndim(given) == 2 and len(given) == len(log.X):
            given = _by_slot(given, log.X, "reward_model")[:, : log.k]
            given = np.where(np.arange(given.shape[1]) < log.X.sizes[:, None], given, 0)
        return Logs.reward_table(evolve(self, classes=np.arange(log.k)), given, log)

    def space(self, log: Any, bandwidth: float | None = None) -> Space:
        return Slots(super().space(log, bandwidth).log)

    def affordable(self, log: Any, rows: Array, is_scored: bool) -> Array:
        most = max(log.options[rows].cumsum().searchsorted(_MOST_SCORED), _FEWEST_SCORED_ROWS)
        return rows[:most] if is_scored else rows

    def allowed_in(self, data: Any, options: Mapping[str, Any]) -> None:
        return None

    def printed(self, X: Candidates, predictions: Any, tags: Array | None) -> list[list[Any]]:
        """Those of a VW file go by their tags or, if they have none, by their places."""
        if tags is None:
            return [predictions.tolist()]
        slots = X.slots(np.searchsorted(X.labels, [label or 0 for label in predictions])).tolist()
        rows = zip(predictions, _printed(X, tags), slots, strict=True)
        return [[None if label is None else names[slot] for label, names, slot in rows]]

    def printed_scores(
        self, X: Candidates, scores: Array, tags: Array | None
    ) -> dict[str, list[Any]]:
        """If rows have lists of their own, one column has each candidate's name and score."""
        if X.offers_all:
            return dict(
                zip((f"score_{label}" for label in X.labels), scores.T.tolist(), strict=True)
            )
        names = X.offered if tags is None else _printed(X, tags)
        rows = zip(names, scores.tolist(), strict=True)
        return {"scores": [[*zip(row, own, strict=False)] for row, own in rows]}

    def describe(self) -> dict[str, str]:
        return {"candidates": f"up to {self.longest:,} a row, of {len(self.classes):,} actions"}


@frozen(eq=False)
class Slots(Space):
    """Each row's own candidates. No action need be on offer everywhere, or twice."""

    has_same_actions = False

    def regression(self, log: Any, is_crossed: bool) -> Regression:
        return CandidateRegression(interactions=is_crossed).encode(log, 0)

    @staticmethod
    def covered(is_logged: Array) -> Array:
        return np.ones(len(is_logged), dtype=bool)

    def constant(self, value: Array, is_common: Array, keys: Array) -> tuple[Decisions, str, int]:
        """The weights are exact, and one drawn candidate a row stands for all their predictions."""
        drawn = Decisions.certain((keys * self.log.options).astype(np.intp))
        return evolve(drawn, of_logged=1 / self.log.options), "a random candidate", 1


def offers_in(query: Query, costs: Any) -> tuple[Array, Array, Array]:
    """The ``costs``, ``names`` and ``codes`` of a `Menu` of each row's candidates."""
    X, costs = query.X, as_costs(costs)
    (place, slot, item), (code, names) = X.listed(query.rows), factorized(X.labels)
    codes = np.zeros((len(query), X.longest), dtype=np.intp)
    codes[place, slot] = code[item]
    is_open = np.arange(X.longest) < X.sizes[query.rows, None]
    if has_labels(costs):
        return cost_table(costs, names, codes, is_open), names, codes
    if np.ndim(costs) != 2 or costs.shape[1] < X.longest:
        raise InputError(
            f"costs has shape {np.shape(costs)}; give one for each action, or a table with a "
            "column for each action or for each place in a row's list"
        )
    places = np.arange(costs.shape[1])
    return cost_table(costs, places, np.indices(codes.shape)[1], is_open), names, codes


def _printed(X: Candidates, tags: Array) -> Iterator[list[Any]]:
    """Each row's names. If a tag spells the place of an untagged candidate, that gets a ``#``."""
    for row in X.offered:
        own = tags[row].tolist()
        yield [tag or (f"#{slot}" if str(slot) in own else slot) for slot, tag in enumerate(own)]


def _by_slot(table: Any, X: Candidates, name: str) -> Array:
    """A table with a column for each slot. A frame's labelled columns are actions instead."""
    if not is_frame(table := as_pandas(table)) or has_unnamed_columns(table):
        return np.asarray(table)
    X = X.trimmed()
    try:
        column = positions(X.labels, column_labels(table), "a candidate")
    except RowError as error:
        raise InputError(f"{name} needs a column for each action, but {error.cause}") from None
    row, slot, item = X.listed(np.arange(len(X)))
    values = np.zeros((len(X), X.longest))
    values[row, slot] = np.asarray(table)[row, column[item]]
    return values


def _are_alike(table: Any) -> bool:
    if is_sparse(table):
        return not table.shape[1] or not (table.max(axis=0) != table.min(axis=0)).nnz
    return not is_frame(table) and bool((table == table[0]).all())
