"""The outcomes of a log whose rows choose among the same actions, or among some of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Array,
    Chain,
    Features,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
    Regression,
    RowError,
    derive_seed,
    is_frame,
    sum_by,
    tables_of,
)
from reductions.core.checks import require
from reductions.data import limits
from reductions.data.encoder import standardised
from reductions.data.features import beside
from reductions.data.labels import (
    Occurring,
    as_labels,
    column_labels,
    distinct,
    factorized,
    places_of,
    require_choice,
    with_more,
)
from reductions.data.masks import as_mask, named_in
from reductions.data.messages import listed, warn
from reductions.data.outcomes import bounded, check_top, keys_of
from reductions.data.summaries import First, Span, Sums
from reductions.evaluation.decisions import Decisions, is_table
from reductions.plugins.learners import Rules
from reductions.plugins.outcomes.feedback import feedback
from reductions.plugins.outcomes.leaks import refuse_repeated_outcomes
from reductions.plugins.outcomes.logs import ENOUGH_ROWS, Logs, is_estimated
from reductions.plugins.outcomes.propensities import (
    DUE_ROWS,
    estimated_propensities,
    require_chance,
    require_explored,
    require_room,
)
from reductions.plugins.partial_label import Centering, DoublyRobust, Masking

_STANDARD_ERRORS = 5
_BARRED = "allowed says that the row could not take it"


@frozen(eq=False, kw_only=True)
class FixedActions(Logs):
    """A log with propensities. The setting ``actions`` lists the actions, in order.

    Args:
        totals: For each action: the rows that took it, and their sums of 1/p and of 1/p².
        propensities: The span of those so far, unless they are estimated.
        is_masked: Whether any rows said which actions they allowed.
        offered: The span of how many those were.
        late: Actions that the latest rows were the first to take, long after they were named.
    """

    about = "logged feedback"
    chains = "PartialRegression(weighted=True)", "OffsetTree(offset='mean') ∘ Costing"
    online_chain = "PartialRegression"  # A bandit's propensities are too uneven to weight by.

    totals: Array = field(factory=lambda: np.zeros((0, 3)))
    propensities: Span = Span()
    is_masked: bool = False
    offered: Span = Span()
    late: tuple[Any, ...] = ()

    def recognises(self, X: Features, y: Any) -> bool:
        return super().recognises(X, y) and len(tables_of(X)) == 1

    def example_log(self) -> tuple[Features, Array] | None:
        if "slots" in self.settings or not isinstance(
            actions := self.settings.get("actions"), list
        ):
            return None
        k = len(actions)
        return np.zeros((k, 1)), feedback(as_labels(actions, "an action"), np.zeros(k), 1 / k)

    def restricted(self) -> Self:
        return evolve(self, is_masked=True, offered=Span.of(1))

    def summary(self, X: Features, y: Array) -> Sums:
        codes, logged = factorized(y["action"])
        inverse = np.full(len(y), np.nan) if is_estimated(y) else 1 / y["propensity"]
        if len(y) >= ENOUGH_ROWS:
            refuse_repeated_outcomes(X, codes, y["reward"], inverse)
        totals = np.stack(
            [sum_by(codes, each, len(logged)) for each in (1.0 + 0 * codes, inverse, inverse**2)], 1
        )
        found = super().summary(X, y) + Sums(
            logged=Occurring(distinct(logged)),
            totals=Sums(
                zip(logged if logged.dtype.kind in "mM" else logged.tolist(), totals, strict=True)
            ),
            propensities=Span.of(() if is_estimated(y) else y["propensity"]),
        )
        if "allowed" not in keys_of(y):
            return found
        if y["allowed"].ndim == 2:
            width, offered = y["allowed"].shape[1], y["allowed"].sum(axis=1)
            return found + Sums(flags=Span.of(width), offered=Span.of(offered))
        offered = Span.of([*map(len, {*y["allowed"]})])
        return found + Sums(listed=Occurring(distinct(named_in(y["allowed"]))), offered=offered)

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        logged, stated = summary["logged"].labels, self.settings.get("actions")
        found = with_more(logged, summary["listed"].labels if "listed" in summary else None)
        numbered = np.arange(int(summary["flags"].high) if "flags" in summary else 0)
        found = numbered if np.isin(logged, numbered).all() and logged.dtype.kind in "iu" else found
        if stated is None:
            known = with_more(self.classes, self._room(found), classes, found)
        else:  # They keep their order, and the log may take no others.
            known = with_more(self.classes, stated, classes, ordered=False)
        limits.check(len(known), limits.ACTIONS, "actions or classes", "y")
        totals = np.zeros((len(known) + 1, 3))  # The last row takes any action that is refused.
        totals[places_of(self.classes, known)] = self.totals
        taken = as_labels([*summary["totals"]], "an action")
        places = places_of(taken, known)
        np.add.at(totals, places, [*summary["totals"].values()])
        is_overdue = self.rows * self.propensities.low > DUE_ROWS and not self.is_masked
        waiting = self.classes[self.untried] if is_overdue else taken[:0]
        learned = evolve(
            super().learned(summary),
            classes=known,
            totals=totals[:-1],
            propensities=self.propensities + summary["propensities"],
            is_masked=self.is_masked or "flags" in summary or "listed" in summary,
            offered=self.offered + summary.get("offered", Span()),
            late=tuple(waiting[places_of(waiting, taken) >= 0].tolist()),
        )
        if stated is None:
            learned._refuse_real_values()
        require_chance(learned.totals[:, 0], learned.propensities)
        if learned.is_masked:
            require_room(learned.propensities, learned.offered.low, learned.rows)
        else:
            require_room(learned.propensities, len(known) - len(learned.untried), learned.rows)
            require_room(summary["propensities"], len(np.unique(places)), summary["rows"])
        return learned

    def _refuse_real_values(self) -> None:
        logged, values = self.classes[self.totals[:, 0] > 0], np.zeros(1)
        with suppress(ValueError, TypeError):
            values = logged.astype(float) if logged.dtype.kind in "fOU" else values
        # The inverse propensities average the number of actions that a row could take.
        implied = np.nan_to_num(self.totals[:, 1].sum() / self.rows, nan=np.inf)
        are_many = len(logged) >= ENOUGH_ROWS and len(logged) > min(self.rows / 2, 3 * implied)
        if are_many and np.isfinite(values).all() and (values % 1).any():
            raise InputError(
                f"{self.rows:,} rows have {len(logged):,} different actions, which look like real "
                "numbers; give density= (--density) in place of the propensity, or, if they are "
                "labels after all, list them in actions="
            )

    @property
    def untried(self) -> Array:
        """The places of the actions that no row took. They rank last."""
        return np.flatnonzero((self.totals[:, 0] == 0) & self.totals[:, 0].any())

    def require_enough(self) -> None:
        require_choice(self.classes, "action")
        super().require_enough()
        if len(self.untried):
            unlogged = self.classes[self.untried].tolist()
            warn([f"the log never took {unlogged}, so nothing is known of those rewards"])
        require_explored(self.totals)

    def doubts(self) -> Iterator[str]:
        yield from super().doubts()
        rows = self.totals[:, 0]
        advice = "That is too many to learn; give density= if they are amounts, or rd.Candidates"
        yield from self._about_count(int((rows > 0).sum()), f"{advice} if they have features")
        yield from self._about_absence()

    def require_served_by(self, chain: Reduction[Any, Any]) -> None:
        link = next((each for each in chain.links if not isinstance(each, Centering)), None)
        if link is None or link.target_for(self.kind) is Regression:
            return
        if self.late:
            raise InputError(
                f"{listed(self.late)} had been named, but none of the earlier rows could have "
                f"taken it, and {link} has counted them against it; give allowed= from the first "
                "rows on, or name an action only once it can be taken"
            )
        for doubt in () if isinstance(link, DoublyRobust) else self._about_absence():
            raise InputError(
                f"{doubt} from the first rows on. Without it, {link} counts the other rows "
                "against that action, as PartialRegression and DoublyRobust do not"
            )

    def _about_absence(self) -> Iterator[str]:
        rows, inverse, squares = self.totals.T
        if self.is_masked or not self.propensities.width:
            return
        # An action's inverse propensities average the share of the rows that allowed it. A
        # propensity too small to have shown up yet would be missed too, so only a gross gap counts.
        share, error = inverse / self.rows, np.sqrt(squares) / self.rows
        is_short = (share + _STANDARD_ERRORS * error < 0.9) & (share > 0)
        rarest = int(np.where(is_short, share, np.inf).argmin())
        if is_short.any() and rows[rarest] >= ENOUGH_ROWS:
            yield (
                f"the propensities show that only about {share[rarest]:.0%} of the rows could have "
                f"taken {str(self.classes[rarest])!r}; if actions were not always available, give "
                "allowed="
            )

    def chain_for(self, chain: Reduction[Any, Any], learner: Oracle, is_default: bool) -> Any:
        if is_default and isinstance(learner, Rules):  # They are fitted on costs, not on rewards.
            return Centering() @ DoublyRobust()
        return masked(chain, self.kind) if self.is_masked else chain

    def mask(self, y: Array) -> Array | None:
        return as_mask(y["allowed"], len(y), self.classes) if "allowed" in keys_of(y) else None

    def problem(self, X: Features, y: Array, seed: int = 0) -> Problem:
        action, allowed = self.places(y["action"], X, "the action"), self.mask(y)
        if allowed is not None:
            require(allowed[np.arange(len(y)), action], y["action"], "the action", _BARRED)
        elif self.is_masked:  # Every batch of a masked log has a mask, so that they all add up.
            allowed = np.ones((len(y), len(self.classes)), dtype=bool)
        columns: dict[str, Any] = {
            "action": action,
            "allowed": allowed,
            "estimated": is_estimated(y),
        }
        problem: Any = self.kind.from_sample(X, **columns, **self.columns(y), **self._sized())
        if not is_estimated(y):
            return problem  # type: ignore[no-any-return]
        X = standardised(X)
        X = X if allowed is None else beside({"context": X, "allows": 1.0 * allowed})
        estimates = estimated_propensities(evolve(problem, X=X), derive_seed(seed, 9))
        return evolve(problem, propensity=estimates)  # type: ignore[no-any-return]

    def grouped(self, problem: Any) -> tuple[Array, Array, Array]:
        return problem.action, problem.reward, problem.propensity

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        offered = np.tile(np.isin(np.arange(like.k), choice), (len(choice), 1))
        columns = {"action": choice, "reward": reward, "propensity": chance}
        return columns | {"allowed": None if like.allowed is None else offered}

    def query(self, X: Features, allowed: Any = None) -> Query:
        if allowed is None and self.offered.low < len(self.classes):
            raise InputError(
                "the policy learned from rows that did not allow every action, so say what these "
                'allow with allowed= (--allowed), or give allowed="all" (--allowed all)'
            )
        return super().query(X, allowed)

    def answers(self, predictor: Predictor, query: Query) -> Array:
        chosen = super().answers(predictor, query)
        if len(untried := self.untried) and (is_untried := np.isin(chosen, untried)).any():
            chosen[is_untried] = self.scores(predictor, query.take(is_untried)).argmax(axis=1)
        return chosen

    def scores(self, predictor: Predictor, query: Query) -> Array:
        scores = np.asarray(predictor.scores(query))
        if len(untried := self.untried):  # They rank last, whatever a learner makes of no rows.
            scores, lowest = scores.copy(), np.delete(scores, untried, 1).min(1, keepdims=True)
            scores[:, untried] = scores[:, untried].clip(max=lowest - 1e-6 * (1 + abs(lowest)))
        return scores if query.allowed is None else np.where(query.allowed, scores, -np.inf)

    def top(self, predictor: Predictor, query: Query, n: int) -> Array:
        if not len(self.untried):
            return super().top(predictor, query, n)
        check_top(n, len(self.classes))
        return self._ranked(predictor, query, n, np.broadcast_to(self._options(query), len(query)))

    def measures(self, predictor: Predictor, X: Features, y: Array) -> dict[str, Array]:
        """The log may have actions that the policy lacks."""
        own = self.unfitted(y, None, [self]).learned(self.summary(X, y) + Sums(rows=len(y)))
        actions = with_more(self.classes, own.classes, ordered=False)
        problem: Any = evolve(self, classes=actions).problem(X, y)
        allowed = None if problem.allowed is None else problem.allowed[:, : len(self.classes)]
        loss = problem.loss(self.answers(predictor, evolve(problem.query, allowed=allowed)))
        return {"loss": bounded(loss, loss.min(), loss.max())}

    def taken_by(self, given: Any, name: str) -> Sums:
        if is_table(given):
            return Sums(columns=First(column_labels(given) if is_frame(given) else np.zeros(0)))
        return Sums(actions=Occurring(distinct(as_labels(given, f"the {name}'s action"))))

    def including(self, taken: Sums) -> Self:
        """A frame of probabilities may name more actions. Any others follow a table's columns."""
        if self.is_masked or "actions" in self.settings:
            return self
        named = taken["columns"].value if "columns" in taken else np.zeros(0)
        columns = (
            named if len(named) and (places_of(self.classes, named) >= 0).all() else self.classes
        )
        more = taken["actions"].labels if "actions" in taken else None
        classes = with_more(columns, more, ordered="columns" not in taken)
        return evolve(self, classes=classes, settings={"columns": columns})

    def decisions(self, given: Any, name: str, X: Features, y: Array) -> Decisions:
        if is_table(given):
            found = Decisions.of_table(given, name, self.settings.get("columns", self.classes))
        else:
            what = f"the {name}'s action"
            found = Decisions.certain(self.places(as_labels(given, what), X, what))
        mask = self.mask(y)
        for bad in () if mask is None else np.flatnonzero(~mask[found.rows, found.actions])[:1]:
            [action] = self.classes[found.actions[[bad]]].tolist()
            raise RowError(
                f"the {name} takes {action!r}, which is not allowed", int(found.rows[bad])
            )
        return found


def masked(chain: Reduction[Any, Any], kind: Any) -> Reduction[Any, Any]:
    """The chain with ``Masking`` before the first link, or the learner, that needs it."""
    links = list(chain.links)
    for place, link in enumerate([*links, None]):
        if isinstance(link, Masking) or not Masking().target_for(kind):
            break
        if link is None or not link.respects_allowed:
            return Chain([*links[:place], Masking(), *links[place:]])
        kind = link.target_for(kind)
    return chain
