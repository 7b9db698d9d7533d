"""What evaluation must know of a kind of log. Each kind's plugin says it for its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, InputError, Oracle, PartialLabel, Query, Regression
from reductions.core.checks import numbers
from reductions.data.labels import in_column_order, places_of, positions
from reductions.data.outcomes import Outcomes, keys_of
from reductions.data.summaries import Sums
from reductions.evaluation.decisions import Decisions
from reductions.model.kinds import registered_outcomes
from reductions.model.model import Model
from reductions.model.nested import unwrap
from reductions.plugins.partial_label import PartialRegression

_MOST_CELLS = 10_000_000
"""Of a table of predicted rewards by row and action, of which a selection holds several."""


@frozen(eq=False)
class Space:
    """Fixed actions, of which a row may allow only some."""

    has_same_actions: ClassVar[bool] = True
    """Whether an action's number means the same in every row."""

    log: PartialLabel
    """Some rows of a log, as choices among a few actions."""

    @property
    def bandwidth(self) -> float | None:
        return None

    @property
    def owner(self) -> Array | None:
        """Where a row of the caller's holds several decisions, the one that each of `log` is in."""
        return None

    @property
    def decided_mass(self) -> Array:
        """The mass that each importance weight applies to."""
        return self.log.mass

    @property
    def assumption(self) -> str | None:
        """What its estimates take for granted, beyond the propensities."""
        return None

    def options(self, taken: Array) -> Array:
        """How many of the actions that the whole log has ``taken`` each row allowed."""
        if self.log.allowed is None:
            return np.asarray(np.minimum(self.log.options, taken.sum()))
        return np.asarray(self.log.allowed[:, taken].sum(axis=1))

    def regression(self, log: Any, is_crossed: bool) -> Regression:
        """The problem by which the rewards of rows like its own are modelled."""
        return PartialRegression().encode(log, 0)

    @staticmethod
    def covered(is_logged: Array) -> Array:
        """Whether a log that took these actions can say anything of each."""
        return is_logged

    def decisions(self, answers: Array) -> Decisions:
        """Of a policy that gives these answers."""
        return Decisions.certain(answers)

    def constant(self, value: Array, is_common: Array, keys: Array) -> tuple[Decisions, str, int]:
        """The best policy that ignores the context, its name, and how many it was picked from.

        Args:
            value: Each action's estimated value, or −∞ if none is known.
            is_common: Whether every row of the whole log allows it.
            keys: A random number from 0 to 1 for each row.
        """
        log, known = self.log, int(np.isfinite(value).sum())
        if log.allowed is None or np.isfinite(value[is_common]).any():
            best = int(np.where(is_common, value, -np.inf).argmax())
            return Decisions.certain(np.full(len(log), best)), log.name(best), known
        order = np.argsort(-value, kind="stable")
        name = ", else ".join(map(log.name, order[:3])) + " and so on" * (log.k > 3)
        first_allowed = order[log.allowed[:, order].argmax(axis=1)]
        return Decisions.certain(first_allowed), name, known * (known - 1) or 1


@frozen(eq=False, kw_only=True)
class LoggedOutcomes(Outcomes):
    """The outcomes of a kind whose rows show the reward of one action only.

    `evaluate` and `compare` estimate a policy's value on such a log, and ask it for what follows.
    ``y`` is a structured array with the fields ``action`` and ``reward``. A ``log`` is its problem.
    """

    def unfitted(self, y: Array, actions: Any = None, known: Iterable[Outcomes] = ()) -> Self:
        """Outcomes of the same kind that have met no rows, for a log like ``y``.

        Args:
            y: The log.
            actions: The setting of that name, if any.
            known: Those of fitted policies. Flags without names have the columns that theirs have.
        """
        if actions is None and "allowed" in keys_of(y) and y["allowed"].ndim == 2:
            width = y["allowed"].shape[1]
            actions = next((each.choices for each in known if len(each.choices) == width), None)
        return type(self)(kind=self.kind, settings={} if actions is None else {"actions": actions})

    def columns(self, y: Array) -> dict[str, Any]:
        """The ``reward``, ``propensity`` and any ``group`` and ``time`` of ``y``'s problem."""
        raise NotImplementedError

    def earned(self, columns: Mapping[str, Any]) -> Array:
        """The rewards in its `space`, given `columns`: by row, or by row and decision."""
        return np.asarray(columns["reward"])

    def earned_range(self, low: float, high: float) -> tuple[float, float]:
        """That of `earned`, if rewards lie between ``low`` and ``high``."""
        return low, high

    def reward_model(self, log: Any, learner: Oracle, seed: int) -> Any:
        """The kind's own predictor of rewards, if a regression on each decision's will not do.

        Args:
            log: The `Log` to cross-fit it on.
            learner: The base learner.
            seed: Seeds the fits.
        """
        return None

    @property
    def is_log(self) -> bool:
        return True

    def mask(self, y: Array) -> Array | None:
        """Which of ``classes`` each row of ``y`` allowed, if not all."""
        return None

    def places(self, labels: Array, X: Features, name: str) -> Array:
        """The answers that ``labels`` stand for in ``X``. An error has their ``name``."""
        return positions(labels, self.classes, name)

    def offering(self, label: Array, query: Query) -> tuple[Array, Array]:
        """The answer by which each row of a ``query`` takes the one ``label``, and if it may."""
        answers = np.full(len(query), place := places_of(label, self.choices)[0])
        if place < 0 or query.allowed is None:
            return answers, answers >= 0
        return answers, query.allowed[:, place]

    def is_one_action(self, given: Any) -> bool:
        """Whether the policy ``given`` lists one action's entries, not one for each row."""
        return False

    def taken_by(self, given: Any, name: str) -> Sums:
        """What `including` needs of the actions, or the table, ``given`` by the policy ``name``."""
        return Sums()

    def including(self, taken: Sums) -> Self:
        """The outcomes with any further actions that were ``taken``, by the total of `taken_by`."""
        return self

    def decisions(self, given: Any, name: str, X: Features, y: Array) -> Decisions | Array:
        """What the policy ``name`` decides on ``X`` and ``y``, from the actions or table ``given``.

        An array is what `Space.decisions` takes.
        """
        raise NotImplementedError

    def space(self, log: Any, bandwidth: float | None = None) -> Space:
        """The actions of a ``log``, where a policy's own is spread over any ``bandwidth``."""
        if bandwidth is not None:
            raise InputError("bandwidth is only for a continuous action, whose log has density=")
        return Space(log)

    def reward_table(self, given: Any, log: Any) -> Array:
        """The predicted rewards that were ``given`` for a ``log``, by row and answer."""
        return numbers(in_column_order(given, self.classes, "reward_model"), "the predicted reward")

    def affordable(self, log: Any, rows: Array, is_scored: bool) -> Array:
        """The first ``rows`` of a ``log`` that there is room for, if each action ``is_scored``."""
        return rows[: _MOST_CELLS // log.k]

    def action_named(self, text: str) -> Any:
        """The action that the shell's ``text`` names, or ``None``."""
        place = places_of(np.array([text], dtype=object), self.classes)[0]
        return None if place < 0 else self.classes[[place]].tolist()[0]

    def actions_in(self, data: Any, column: str) -> Array:
        """A ``column`` of actions in the rows of a file, ``data``."""
        return np.asarray(data.classes(column))


def logged_outcomes(X: Features, y: Any, known: Iterable[Outcomes] = ()) -> Any:
    """The ``known`` or registered ones that recognise ``X`` and ``y``, if those are a log."""
    logged = (each for each in (*known, *registered_outcomes()) if each.is_log)
    return next((each for each in logged if each.recognises(X, y)), None)


def fitted_outcomes(policies: Iterable[Any]) -> list[Outcomes]:
    """Those of the policies that are fitted models of this library."""
    models = (unwrap(policy)[1] for policy in policies)
    return [model.outcomes_ for model in models if isinstance(model, Model) and model.is_fitted]
