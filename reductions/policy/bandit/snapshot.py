"""A bandit at one moment, which makes its decisions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Explorer,
    Features,
    InputError,
    Predictor,
    tables_of,
    with_tables,
)
from reductions.data.encoder import Encoder
from reductions.data.table import TypedTable
from reductions.data.tabular import to_pandas
from reductions.model.model import Model
from reductions.plugins.outcomes.logs import Logs
from reductions.plugins.partial_label import PartialRegression
from reductions.policy.bandit.columns import encoded
from reductions.policy.bandit.experience import Experience
from reductions.policy.bandit.own_rounds import identifying
from reductions.policy.bandit.rounds import Round, Setup, blank, require_one_row
from reductions.policy.bandit.rows import Rows, are_ordinary

_ROUNDS_AT_RANDOM = 30
"""Without scores, the share of uniform draws falls as the root of this over the rounds."""


@frozen(eq=False, slots=False)
class Snapshot:
    """Encodes rows by an experience, and asks its predictor through the kind's outcomes."""

    setup: Setup
    experience: Experience

    @property
    def predictor(self) -> Predictor:
        return self.experience.predictor or self.setup.untrained

    @cached_property
    def outcomes(self) -> Logs:
        outcomes = evolve(self.setup.outcomes.trained(self.predictor), rows=self.experience.rounds)
        return outcomes.restricted() if self.experience.needs_mask else outcomes

    @cached_property
    def _shortcut(self) -> Callable[[Array], Array] | None:
        """The default's scores of encoded rows. Asking through the chain takes twice as long."""
        fitted: Any = self.experience.predictor
        if type(getattr(fitted, "reduction", None)) is not PartialRegression:
            return None
        if fitted.reduction.single:
            return None
        return getattr(fitted.solutions[0].predictor, "in_every_task", None)

    @cached_property
    def _plain_row(self) -> tuple[Any, ...] | None:
        """The shape and the type of an array that needs only scaling."""
        [columns] = self.experience.columns
        return ((columns.width,), np.dtype(float)) if columns.width and columns.are_plain else None

    def encoded(self, X: Any) -> Features:
        """The caller's rows as the predictor takes them."""
        tables, columns = self.setup.tables(X), self.experience.columns
        self.experience.check(tables)
        if len(columns) == 1:
            return columns[0].table(tables[0])
        X = X.trimmed() if len(tables) > 1 else X
        if not columns:
            return blank(X, tables)
        return with_tables(X, encoded(columns, tables, self.setup.learner))

    def encoded_round(self, x: Any) -> Features:
        X = self.encoded(x)
        require_one_row(len(X))
        return X

    def probabilities(self, x: Any, allowed: Any, explorer: Explorer) -> Array:
        experience, shortcut = self.experience, self._shortcut
        if shortcut is None or (allowed is None and experience.needs_mask):
            scores = self._scores_by_chain(x, allowed)
        elif type(x) is np.ndarray and (x.shape, x.dtype) == self._plain_row and are_ordinary(x):
            scores = shortcut(experience.columns[0].scale(x))[None]
        else:
            scores = shortcut(self.encoded_round(x))
        if shortcut and allowed is not None:
            scores = np.where(self.setup.mask(allowed), scores, -np.inf)
        played: Array = explorer.probabilities(scores / experience.rewards.spread, experience.age)
        return played[0]  # type: ignore[no-any-return]

    def _scores_by_chain(self, x: Any, allowed: Any) -> Array:
        if not self.setup.takes_one:
            raise InputError(
                f"probabilities are for one action from a list, not for {self.outcomes.about}; "
                "decide gives those of what it draws"
            )
        query = self.outcomes.query(self.encoded_round(x), self.setup.allowed_in_round(allowed))
        return self.outcomes.scores(self.predictor, query)

    def explore(
        self, X: Features, allowed: Any, explorer: Any, draws: np.random.RandomState | None
    ) -> tuple[Array, ...]:
        """Draws for the encoded rows ``X``, and then their chances."""
        how: dict[str, Any]
        if self.outcomes.has_scores:
            how = {"epsilon": 0.0, "explorer": _InUnits(explorer, self.experience)}
        else:
            early = (_ROUNDS_AT_RANDOM / max(self.experience.age, _ROUNDS_AT_RANDOM)) ** 0.5
            how = {"epsilon": max(explorer.epsilon, early), "explorer": None}
        how |= {"bandwidth": None, "random_state": draws._bit_generator if draws else None}
        drawn = self.outcomes.explore(self.predictor, self.outcomes.query(X, allowed), **how)
        return tuple(drawn.values())

    def predict(self, X: Any, allowed: Any) -> Array:
        query = self.outcomes.query(self.encoded(X), allowed)
        return np.asarray(self.outcomes.predict(self.predictor, query))

    def as_model(self, waiting: Sequence[Round]) -> Model:
        """A model that answers alike, and that recognises the ``waiting`` rounds too."""
        model = Model(self.setup.chain, self.setup.learner)
        model.chain_, model.outcomes_ = self.setup.chain, self.outcomes
        model.encoder_ = _Encoder(schema=self.experience.schema, is_named=True, snapshot=self)
        model.predictor_ = self.predictor
        model.fingerprint_ = self.experience.fingerprint_with(waiting, self.setup)
        model.progress_ = model.leaderboard_ = None
        return model


def require_distribution(explorer: Explorer, played: Any, least: float, excess: float) -> None:
    """Refuse what was ``played``, by its ``least`` entry and by how far a sum is from 1."""
    if not (least >= 0 and excess < 1e-9):
        raise InputError(f"{explorer} gave {played}, which is no distribution")


@frozen(eq=False)
class _InUnits(Explorer):
    """Gives an explorer the scores and the rounds in the bandit's own terms."""

    explorer: Explorer
    experience: Experience

    def probabilities(self, scores: Array, rounds: int) -> Array:
        spread, age = self.experience.rewards.spread, self.experience.age
        played = self.explorer.probabilities(scores / spread, age)
        excess = abs(played.sum(axis=1) - 1).max(initial=0)
        require_distribution(self.explorer, played, played.min(initial=0), excess)
        return played


@frozen(eq=False)
class _Encoder(Encoder):
    """Lets a `Model` encode rows as the bandit does."""

    snapshot: Any = None

    def transform(self, X: Any) -> Any:
        return self.snapshot.encoded(with_tables(X, [*map(_untyped, tables_of(X))]))

    def identifying(self, X: Any) -> Any:
        contexts = _untyped(tables_of(X)[0])
        is_of_dicts = contexts.ndim == 1
        rows = Rows.of(contexts.tolist() if is_of_dicts else contexts)
        return identifying(rows, like=X)


def _untyped(table: Any) -> Any:
    return to_pandas(table) if isinstance(table, TypedTable) else table
