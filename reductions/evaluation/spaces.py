"""What evaluation must know of a kind of log. Each kind's plugin says it for its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from attrs import frozen

from reductions.core import Array, Features, InputError, PartialLabel
from reductions.core.checks import numbers
from reductions.data.labels import factorized, in_column_order, places_of, positions
from reductions.data.outcomes import Outcomes, keys_of
from reductions.data.summaries import Sums
from reductions.evaluation.decisions import Decisions
from reductions.model.kinds import registered_outcomes
from reductions.model.model import Model
from reductions.model.nested import unwrap
from reductions.plugins.partial_label import PartialRegression

_MOST_CELLS = 10_000_000
"""Of a table of predicted rewards by row and action, of which a selection holds several."""


class ConstantPolicy(NamedTuple):
    """A policy that ignores the context, to compare with."""

    decisions: Decisions
    name: str
    rivals: int
    """How many it was picked from, for doing best on these rows."""


@frozen(eq=False)
class Space:
    """Fixed actions, of which a row may allow only some."""

    regression: ClassVar[Any] = PartialRegression()
    """The link by which rewards are modelled."""

    log: PartialLabel
    """The log, as choices among a few actions."""

    @property
    def bandwidth(self) -> float | None:
        return None

    @property
    def taken(self) -> Array:
        """Whether the log can say anything of each action."""
        return np.bincount(self.log.action, minlength=self.log.k) > 0

    def decisions(self, answers: Array) -> Decisions:
        """Of a policy that gives these answers."""
        return Decisions.certain(answers)

    def counted(self, policies: Mapping[str, Any], counts: Array) -> dict[str, Decisions]:
        """What `LoggedOutcomes.decisions` gave, on the rows where ``counts`` is true."""
        return {
            name: each.on(counts) if isinstance(each, Decisions) else self.decisions(each[counts])
            for name, each in policies.items()
        }

    def constant(self, values: Callable[[], Array]) -> ConstantPolicy:
        """The best one that every row can follow, given a way to estimate each action's value."""
        log, value, rivals = self.log, values(), int(self.taken.sum())
        feasible = value if log.allowed is None else np.where(log.allowed.all(0), value, -np.inf)
        if log.allowed is None or feasible.max() > -np.inf:
            best = int(feasible.argmax())
            return ConstantPolicy(
                Decisions.certain(np.full(len(log), best)), log.name(best), rivals
            )
        order = np.argsort(-value, kind="stable")
        rank = log.allowed[:, order].argmax(axis=1)
        return ConstantPolicy(
            Decisions.certain(order[rank]), *self.preference(order[np.unique(rank)])
        )

    def preference(self, actions: Array) -> tuple[str, int]:
        """The name and rivals of the policy that takes the first allowed of ``actions``."""
        names, taken = [self.log.name(action) for action in actions], int(self.taken.sum())
        name = ", else ".join(names[:3]) + " and so on" * (len(names) > 3)
        return name, taken * (taken - 1) or 1


@frozen(eq=False, kw_only=True)
class LoggedOutcomes(Outcomes):
    """The outcomes of a kind whose rows show the reward of one action only.

    `evaluate` and `compare` estimate a policy's value on such a log, and ask it for what follows.
    ``y`` is a structured array with the fields ``action`` and ``reward``. A ``log`` is its problem.
    """

    def for_log(self, X: Features, y: Array, actions: Any, known: Iterable[Outcomes] = ()) -> Self:
        """The outcomes of ``X`` and ``y`` alone.

        Args:
            X: The features.
            y: The log.
            actions: The setting of that name, if any.
            known: Those of fitted policies. Flags without names have the columns that theirs have.
        """
        if actions is None and "allowed" in keys_of(y) and y["allowed"].ndim == 2:
            width = y["allowed"].shape[1]
            actions = next((each.choices for each in known if len(each.choices) == width), None)
        fresh = type(self)(kind=self.kind, settings={} if actions is None else {"actions": actions})
        return fresh.learned(fresh.summary(X, y) + Sums(rows=len(y)))

    def mask(self, y: Array) -> Array | None:
        """Which of ``classes`` each row of ``y`` allowed, if not all."""
        return None

    def places(self, labels: Array, X: Features, name: str) -> Array:
        """The answers that ``labels`` stand for in ``X``. An error has their ``name``."""
        return positions(labels, self.classes, name)

    def decisions(self, given: Mapping[str, Any], X: Any, y: Array) -> tuple[dict[str, Any], Self]:
        """What some policies decide on ``X`` and ``y``, from the actions or the tables ``given``.

        Returns:
            For each policy's name, `Decisions` or what `Space.decisions` takes; and the outcomes
            with any further actions that they take.
        """
        raise NotImplementedError

    def space(self, log: Any, bandwidth: float | None = None) -> Space:
        """The actions of a ``log``, where a policy's own is spread over any ``bandwidth``."""
        if bandwidth is not None:
            raise InputError("bandwidth is only for a continuous action, whose log has density=")
        return Space(log)

    def bandwidth_for(self, is_shared: bool) -> float | None:
        """That of a fitted policy, or if it ``is_shared``, one that several can be compared by."""
        return None

    def reward_table(self, given: Any, log: Any) -> Array:
        """The predicted rewards that were ``given`` for a ``log``, by row and answer."""
        return numbers(in_column_order(given, self.classes, "reward_model"), "the predicted reward")

    def affordable(self, log: Any, rows: Array, is_scored: bool) -> Array:
        """The first ``rows`` of a ``log`` that there is room for, if each action ``is_scored``."""
        return rows[: _MOST_CELLS // log.k]

    def evaluation_obstacle(self, y: Array) -> str | None:
        """What keeps a log ``y`` from being evaluated in partitions, if anything does."""
        has_groups = "group" in keys_of(y)
        return "a log with groups, which may span partitions," if has_groups else self.obstacle(y)

    def first_rows(self, actions: Array) -> Array:
        """The few rows that show which ``actions`` occur."""
        return np.unique(factorized(actions)[0], return_index=True)[1]

    def telling_rows(self, y: Array) -> Array:
        """The few rows of ``y`` from which `for_log` learns as much as from all."""
        floats = (y[name] for name in keys_of(y) if y[name].dtype.kind == "f" and y[name].ndim == 1)
        return np.array([row for each in floats for row in (each.argmin(), each.argmax())])

    def action_named(self, text: str) -> Any:
        """The action that the shell's ``text`` names, or ``None``."""
        place = places_of(np.array([text], dtype=object), self.classes)[0]
        return None if place < 0 else self.classes[[place]].tolist()[0]

    def actions_in(self, data: Any, column: str) -> Array:
        """A ``column`` of actions in the rows of a file, ``data``."""
        return np.asarray(data.classes(column))


def logged_outcomes(X: Features, y: Any) -> LoggedOutcomes | None:
    """The registered ones that recognise ``X`` and ``y``, if those are a log."""
    logged = (each for each in registered_outcomes() if isinstance(each, LoggedOutcomes))
    return next((each for each in logged if each.recognises(X, y)), None)


def fitted_outcomes(policies: Iterable[Any]) -> list[Outcomes]:
    """Those of the policies that are fitted models of this library."""
    models = (unwrap(policy)[1] for policy in policies)
    return [model.outcomes_ for model in models if isinstance(model, Model)]
