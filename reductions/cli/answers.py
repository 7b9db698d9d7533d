"""The columns that ``reductions predict`` prints for a batch of rows."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from reductions.core import Array, Features
from reductions.data import Candidates

_Columns = dict[str, list[Any]]


@attrs.frozen
class Question:
    """A model, and the options that say what it is asked."""

    model: Any
    top: int | None
    exploring: dict[str, Any]
    """The arguments for ``decide``. Without any, the model's best is given."""
    scores: bool

    def columns(
        self, X: Features, allowed: Array | None, tags: Array | None, in_lists: bool, seed: int
    ) -> _Columns:
        """The answers.

        Args:
            X: The features.
            allowed: Which actions each row may take, if not all.
            tags: Those of the candidates, if they are from a VW file.
            in_lists: Whether each row has its own candidates, so that those cannot be columns.
            seed: For exploring.
        """
        X = X.trimmed() if isinstance(X, Candidates) else X  # The others need not be encoded.
        ranked, others = self._choices(X, {} if allowed is None else {"allowed": allowed}, seed)
        if tags is not None:
            ranked = [_named(column, X, tags) for column in ranked]
        found = {f"prediction_{i + 1}" if i else "prediction": c for i, c in enumerate(ranked)}
        if self.scores:
            others |= self._listed(X, tags) if in_lists else self._scores(X, allowed)
        return found | others

    def _choices(self, X: Features, mask: Any, seed: int) -> tuple[list[list[Any]], _Columns]:
        """A column for each rank, and any that exploring adds."""
        model = self.model
        if self.exploring:
            action, chance = model.decide(X, random_state=seed, **self.exploring, **mask)
            name = "density" if hasattr(model, "action_range_") else "propensity"
            return [action.tolist()], {name: chance.tolist()}
        if self.top:
            rows = model.predict_top(X, self.top, **mask).tolist()
            return [column for _, *column in zip_longest(range(self.top), *rows)], {}
        answers = model.predict(X, **mask)
        if answers.ndim == 2 and hasattr(model, "classes_"):
            sets = sparse.lil_matrix(answers).rows
            return [[model.classes_[members].tolist() for members in sets]], {}
        return answers.reshape(X.shape[0], -1).T.tolist(), {}

    def _scores(self, X: Features, allowed: Array | None) -> _Columns:
        scores = self.model.decision_function(X)
        if scores.ndim == 1:  # Of two classes, scikit-learn's convention scores only the second.
            scores = np.column_stack([-scores, scores])
        scores = scores if allowed is None else np.where(allowed, scores, np.array(None))
        labels = X.labels if isinstance(X, Candidates) else self.model.classes_
        return dict(zip(score_names(labels), scores.T.tolist(), strict=True))

    def _listed(self, X: Candidates, tags: Array | None) -> _Columns:
        """One column, with the name and score of each of a row's candidates."""
        names = X.offered
        if tags is not None:
            names = [[tags[item] or slot for slot, item in enumerate(row)] for row in names]
        rows = zip(names, self.model.decision_function(X).tolist(), strict=True)
        return {"scores": [[*zip(row, scores, strict=False)] for row, scores in rows]}


def score_names(labels: Iterable[Any]) -> list[str]:
    return [f"score_{label}" for label in labels]


def _named(chosen: list[int | None], X: Candidates, tags: Array) -> list[Any]:
    """Candidates by their tags or, if they have none, by their places in their events."""
    slots = X.slots(np.searchsorted(X.labels, [label or 0 for label in chosen])).tolist()
    pairs = zip(chosen, slots, strict=True)
    return [None if label is None else tags[label] or slot for label, slot in pairs]
