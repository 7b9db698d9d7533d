"""The outcomes of a log whose rows show slates, of fixed actions or of candidates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen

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
    RowError,
)
from reductions.core.arrays import choices_in
from reductions.core.checks import is_count, numbers, require
from reductions.data import Candidates, limits
from reductions.data.labels import (
    Occurring,
    as_labels,
    distinct,
    factorized,
    places_of,
    require_choice,
    with_more,
)
from reductions.data.masks import as_mask, is_all, named_in
from reductions.data.menus import Menu
from reductions.data.messages import warn
from reductions.data.outcomes import Outcomes, keys_of
from reductions.data.summaries import First, Span, Sums
from reductions.evaluation.spaces import Space
from reductions.plugins.explorers import as_explorer
from reductions.plugins.outcomes.candidates import offers_in
from reductions.plugins.outcomes.feedback import (
    as_feedback,
    as_slates,
    feedback,
    has_slot_rewards,
    is_feedback,
    is_filled,
)
from reductions.plugins.outcomes.leaks import refuse_leaks
from reductions.plugins.outcomes.logs import ENOUGH_ROWS, Logs, generator
from reductions.plugins.outcomes.slate_files import MOST_SLOTS, SlateFiles
from reductions.plugins.outcomes.slate_space import SlateSpace, additive_rewards, scaled_rewards
from reductions.plugins.slates.assignment import EMPTY, best_slates
from reductions.plugins.slates.exploring import explored, explored_by_scores
from reductions.plugins.slates.kinds import open_to

_ROWS_SAMPLED = 500
_RATES = np.array([0, *2 ** np.arange(-8, 4, 0.5), 1e6])
"""Charges on costs, as multiples of the span of the scores over that of the costs."""


@frozen(eq=False, kw_only=True)
class Slates(SlateFiles):
    """Slates with a reward for each slot. The settings ``actions`` and ``slots`` make room.

    Args:
        slots: How many a slate has.
        longest: The longest list of candidates so far, or 0 if the actions are fixed.
        shown: The fixed actions that any row showed.
        offered: The span of how many actions the slots with a mask allowed.
    """

    about = "slates with a reward for each slot"
    chains = ("SlotRegression",)
    reward_dimensions = 2

    slots: int = 0
    longest: int = 0
    shown: Array = field(factory=lambda: np.zeros(0))
    offered: Span = Span()

    def parameters(self) -> Sequence[str]:
        return *super().parameters(), "slots"

    def recognises(self, X: Features, y: Any) -> bool:
        return is_feedback(y, of_slates=True) and 1 + has_slot_rewards(y) == self.reward_dimensions

    def read(self, y: Any) -> Array:
        if (log := as_feedback(y, of_slates=True))["reward"].ndim != self.reward_dimensions:
            shape = log["reward"].shape
            raise InputError(f"the policy is for {self.about}, but the reward has shape {shape}")
        return log

    def example_log(self) -> tuple[Features, Array] | None:
        slots, actions = self.settings.get("slots"), self.settings.get("actions")
        if slots is None or isinstance(actions, tuple):
            return None
        most = MOST_SLOTS if actions is None else min(len(actions), MOST_SLOTS)
        if not is_count(slots) or slots > most:
            raise InputError(f"slots must be a whole number from 1 to {most}, not {slots!r}")
        labels = np.arange(slots + 1) if actions is None else as_labels(actions, "an action")
        k = len(labels)
        slates = labels[(np.arange(k)[:, None] + np.arange(slots)) % k]
        reward = np.zeros(slates.shape[: self.reward_dimensions])
        y = feedback(slates, reward, np.tile(1 / (k - np.arange(slots)), (k, 1)))
        X = np.zeros((k, 1))
        return (Candidates(X, X) if actions is None else X), y

    def restricted(self) -> Self:
        return evolve(self, offered=Span.of(1))

    def summary(self, X: Features, y: Array) -> Sums:
        filled = is_filled(y["action"])
        rewards = y["reward"][filled] if y["reward"].ndim == 2 else y["reward"]
        found = Sums(rewards=Span.of(rewards), slots=Span.of(filled.shape[1]))
        allowed = y["allowed"] if "allowed" in keys_of(y) else None
        if allowed is not None:
            counts = allowed.sum(axis=-1) if allowed.ndim > 1 else np.array([*map(len, allowed)])
            is_short = X.sizes > counts.T if isinstance(X, Candidates) else True
            found["offered"] = Span.of(counts.T[is_short])
        if isinstance(X, Candidates):
            if "actions" in self.settings:
                raise InputError("Candidates say what each row is offered, so give no actions=")
            self._refuse_leaks(X, y)
            return found + Sums(labels=First(X.distinct_labels), longest=Span.of(X.longest))
        found["shown"] = _occurring(y["action"])
        if allowed is None:
            return found
        if allowed.ndim > 1:
            return found + Sums(flags=Span.of(allowed.shape[-1]))
        return found + Sums(listed=Occurring(distinct(named_in(allowed))))

    def _refuse_leaks(self, X: Candidates, y: Array) -> None:
        chance = y["marginal" if "marginal" in keys_of(y) else "propensity"]
        for slot, filled in enumerate(is_filled(y["action"]).T):
            if len(rows := np.flatnonzero(filled)[:_ROWS_SAMPLED]) >= ENOUGH_ROWS:
                few = X[rows].trimmed()
                places = few.places(y["action"][rows, slot])
                if (places != EMPTY).all():  # Or `problem` refuses the row.
                    refuse_leaks(few, places, chance[rows, slot])

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        slots, learned = int(summary["slots"].high), Logs.learned(self, summary)
        room = self.slots or self.settings.get("slots", slots)
        if not is_count(room) or room > MOST_SLOTS:
            raise InputError(f"a slate has from 1 to {MOST_SLOTS} slots, not {room!r}")
        if slots > room:
            advice = "give slots= (--set slots=NUMBER) from the first rows on"
            raise InputError(f"the log has {slots} slots, but the policy has {room}; {advice}")
        learned = evolve(learned, slots=room, offered=self.offered + summary.get("offered", Span()))
        if "longest" in summary:
            if classes is not None:
                raise InputError("classes= is for fixed actions, not for candidates")
            labels = self.classes if self.rows else summary["labels"].value
            longest = max(self.longest, int(summary["longest"].high))
            return evolve(learned, classes=labels, longest=longest)
        shown = with_more(self.shown, summary["shown"].labels)
        found = with_more(shown, summary["listed"].labels if "listed" in summary else None)
        numbered = np.arange(int(summary["flags"].high) if "flags" in summary else 0)
        found = numbered if (places_of(found, numbered) >= 0).all() else found
        if (stated := self.settings.get("actions")) is None:
            new = with_more(found, self._room(found), classes)
            known = with_more(self.classes, new, ordered=self.splits_by_class)
        else:  # They keep their order, and the log may show no others.
            known = with_more(self.classes, stated, classes, ordered=False)
        limits.check(len(known), limits.ACTIONS, "actions or classes", "y")
        return evolve(learned, classes=known, shown=shown)

    @property
    def untried(self) -> Array:
        """The places of the fixed actions that no row showed. They are taken last."""
        return np.flatnonzero((places_of(self.classes, self.shown) < 0) & (not self.longest))

    def require_enough(self) -> None:
        require_choice(self.classes, "action")
        super().require_enough()
        if unlogged := self.classes[self.untried].tolist():
            warn([f"the log never showed {unlogged}, so nothing is known of those rewards"])

    def require_distinct(self) -> None:
        if not self.longest:
            Logs(kind=self.kind, classes=self.classes).require_distinct()

    def identifying(self, y: Array) -> Sequence[Array]:
        return *y["action"].T, *y["reward"].reshape(len(y), -1).T

    def chain_for(self, chain: Reduction[Any, Any], learner: Oracle, is_default: bool) -> Any:
        from reductions.plugins.learners import Rules

        if isinstance(learner, Rules):
            raise ChainError(
                f"a rule chooses one action, but these are {self.about}; train another learner, "
                "and see rd.describe (reductions describe) for the rules that come closest to it"
            )
        return chain

    def automatic(self) -> Oracle:
        from reductions.plugins.outcomes.slate_model import BoostedRidge

        return BoostedRidge(self.chains[0])

    def places(self, labels: Array, X: Features, name: str) -> Array:
        slates = np.full((len(labels), self.slots), EMPTY)
        is_offered, filled = isinstance(X, Candidates), is_filled(labels)
        for row in np.flatnonzero(filled.sum(axis=1) > X.sizes)[:1] if is_offered else ():
            cause = f"the slate has {filled[row].sum()} actions, but its list only {X.sizes[row]}"
            raise RowError(cause, int(row))
        if labels.shape[1] > self.slots:
            raise InputError(f"{name} has {labels.shape[1]} slots, not {self.slots}")
        for slot, column in enumerate(labels.T):
            found = X.places(column) if is_offered else places_of(column, self.classes)
            slates[:, slot] = np.where(filled[:, slot], found, EMPTY)
        among = "the row's candidates" if is_offered else "the policy's actions"
        is_known = (slates[:, : labels.shape[1]] != EMPTY) | ~filled
        require(is_known, labels, name, f"it is not among {among}")
        _require_distinct(slates, labels)
        return slates

    def problem(self, X: Features, y: Array, seed: int = 0) -> Problem:
        k = max(choices_in(X, len(self.classes)), self.longest)
        action, columns = self.places(y["action"], X, "the action"), self._context(y)
        filled, missing = action != EMPTY, ((0, 0), (0, self.slots - y["action"].shape[1]))
        for name in {"reward", "propensity", "marginal"}.intersection(keys_of(y)):
            is_flat, blank = y[name].ndim == 1, float(name != "reward")
            columns[name] = y[name] if is_flat else np.pad(y[name], missing, constant_values=blank)
        is_open: Any = True
        if "allowed" in keys_of(y):
            columns["allowed"] = mask = self._mask(y["allowed"], X, k)
            _require_allowed(mask, action, y["action"], "the action")
            is_open = mask.any(axis=2)
        is_skipped = np.maximum.accumulate(is_open & ~filled, axis=1) & filled
        for row in np.flatnonzero(is_skipped.any(axis=1) & ("marginal" not in columns))[:1]:
            cause = "an earlier slot is not logged, so a propensity given it says too little"
            raise RowError(f"{cause}; give marginal= (--marginal)", int(row))
        sized = {"k": k} if self.longest else self._sized()
        return self.kind.from_sample(X, action=action, **columns, **sized)

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        first = np.arange(self.slots) == 0
        action, propensity = np.where(first, choice[:, None], EMPTY), chance[:, None] ** first
        return {"action": action, "reward": reward[:, None] * first, "propensity": propensity}

    # Answering.

    @property
    def choices(self) -> Array:
        return np.zeros(0)

    @property
    def maskable(self) -> Array:
        return self.classes

    def query(self, X: Features, allowed: Any = None) -> Query:
        if allowed is None and self.offered.low < len(self.classes):
            raise InputError(
                "the policy learned from slots that did not allow every action, so say what these "
                'allow with allowed= (--allowed), or give allowed="all" (--allowed all)'
            )
        if allowed is None or is_all(allowed):
            return Query.of(X)
        return evolve(Query.of(X), allowed=self._mask(allowed, X, choices_in(X, len(self.classes))))

    def _mask(self, allowed: Any, X: Features, k: int) -> Array:
        """Flags indexed ``[row, slot, action]``, from those or from what each row allows."""
        shape, is_offered = (X.shape[0], self.slots, k), isinstance(X, Candidates)
        if getattr(allowed, "ndim", 0) != 3:
            if is_offered:
                raise InputError(
                    "Candidates say what each row is offered, so allowed= can only be an array of "
                    "flags indexed [row, slot, candidate]"
                )
            return np.broadcast_to(as_mask(allowed, shape[0], self.classes)[:, None], shape)
        rows, slots, width = allowed.shape
        if slots > self.slots:
            raise InputError(f"the rows have {slots} slots, but the policy has {self.slots}")
        if rows != shape[0] or (width < X.longest if is_offered else width != k):
            raise InputError(
                f"allowed has shape {allowed.shape}, not rows × slots × actions {shape}"
            )
        if not np.isin(allowed, [0, 1]).all():
            raise InputError("allowed must hold only True and False")
        mask = np.zeros(shape, dtype=bool)
        mask[:, :slots, :width] = allowed[:, :, :k]
        return mask

    def answers(self, predictor: Predictor, query: Query) -> Array:
        if len(self.untried):
            return best_slates(self.scores(predictor, query), query)
        return predictor.predict(query)

    def scores(self, predictor: Predictor, query: Query) -> Array:
        scores = np.array(predictor.scores(query))
        if len(untried := self.untried):  # So low that no slate gains by one.
            known = np.where(scores > -np.inf, scores, 0)
            low, high = (end(known, axis=(1, 2), keepdims=True) for end in (np.min, np.max))
            last = low - self.slots * (high - low) - 1e-6 * (1 + abs(low))
            scores[:, :, untried] = scores[:, :, untried].clip(max=last)
        return scores

    def labels(self, query: Query, answers: Array) -> Array:
        X, places = query.X, answers.clip(0)
        labels = (
            X.labels[X.item(query.rows[:, None], places)] if self.longest else self.classes[places]
        )
        return np.where(answers == EMPTY, np.array(None), labels) if answers.min() < 0 else labels

    def menu(self, predictor: Predictor, query: Query, costs: Any) -> Menu:
        """The slates that are best when costs are charged at each of several rates."""
        scores = self.scores(predictor, query)
        if self.longest:
            prices = offers_in(query, costs)[0]
        else:
            prices = Menu.of_choices(scores.max(axis=1), costs, self.classes).costs
        usual = np.ptp(scores[scores > -np.inf]) / (np.ptp(prices) or 1)
        rewards, spent, slates = [], [], []
        for rate in usual * _RATES:
            slate = best_slates(scores - rate * prices[:, None], query)
            chosen, is_filled = slate.clip(0), slate != EMPTY
            earned = np.take_along_axis(scores, chosen[..., None], 2)[..., 0]
            rewards.append(earned.sum(axis=1, where=is_filled))
            spent.append(np.take_along_axis(prices, chosen, 1).sum(axis=1, where=is_filled))
            slates.append(self.labels(query, slate))
        return Menu.of_selection(*(np.stack(each, axis=1) for each in (rewards, spent, slates)))

    def no_predictions(self) -> Array:
        return self.classes[:0].reshape(0, self.slots)

    def no_scores(self) -> Array:
        return np.zeros((0, self.slots, len(self.classes)))

    def explore(self, predictor: Predictor, query: Query, **how: Any) -> dict[str, Array]:
        rng = generator(how["epsilon"], how["random_state"])
        if how["bandwidth"] is not None:
            raise InputError("bandwidth is only for a continuous action")
        if how["explorer"] is None:
            is_open = open_to(query, self.slots, choices_in(query.X, len(self.classes)))
            drawn = explored(self.answers(predictor, query), is_open, how["epsilon"], rng)
        else:
            scores, explorer = self.scores(predictor, query), as_explorer(how["explorer"])
            drawn = explored_by_scores(best_slates(scores, query), scores, explorer, self.rows, rng)
        chances = {"propensity": drawn.propensity, "marginal": drawn.marginal}
        return {"prediction": self.labels(query, drawn.slate), **chances}

    # Evaluating.

    def unfitted(self, y: Array, actions: Any = None, known: Iterable[Outcomes] = ()) -> Self:
        policies = [each for each in known if isinstance(each, Slates)]
        if actions is None and "allowed" in keys_of(y) and y["allowed"].ndim > 1:
            fixed = (each.classes for each in policies if not each.longest)
            actions = next((own for own in fixed if len(own) == y["allowed"].shape[-1]), None)
        settings = {"actions": actions, "slots": max((e.slots for e in policies), default=None)}
        return type(self)(
            kind=self.kind, settings={n: v for n, v in settings.items() if v is not None}
        )

    def columns(self, y: Array) -> dict[str, Any]:
        action = np.where(is_filled(y["action"]), 0, EMPTY)
        return {"action": action, "reward": y["reward"], **self._context(y)}

    def earned(self, columns: Mapping[str, Any]) -> Array:
        return scaled_rewards(columns["action"], columns["reward"])

    def earned_range(self, low: float, high: float) -> tuple[float, float]:
        times = self.slots if self.reward_dimensions == 2 else 1
        return min(low, low * times), max(high, high * times)

    def mask(self, y: Array) -> Array | None:
        if "allowed" not in keys_of(y):
            return None
        is_by_slot = self.longest or y["allowed"].ndim == 3
        return y["allowed"] > 0 if is_by_slot else as_mask(y["allowed"], len(y), self.classes)

    def aligned(self, mask: Array, labels: Array) -> Array:
        return mask if self.longest else super().aligned(mask, labels)

    def is_one_action(self, given: Any) -> bool:
        is_list = isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1
        return is_list and 0 < len(given) <= MOST_SLOTS and not any(map(np.ndim, given))

    def taken_by(self, given: Any, name: str) -> Sums:
        slates = as_slates(given, f"the {name}, for a log of slates,")
        return Sums(shown=_occurring(slates), slots=Span.of(slates.shape[1]))

    def including(self, taken: Sums) -> Self:
        if not taken:
            return self
        more = None if self.longest or "actions" in self.settings else taken["shown"].labels
        slots = max(self.slots, int(taken["slots"].high))
        return evolve(self, classes=with_more(self.classes, more), slots=slots)

    def decisions(self, given: Any, name: str, X: Features, y: Array) -> Array:
        labels = as_slates(given, f"the {name}, for a log of slates,")
        slates, logged = self.places(labels, X, f"the {name}'s action"), is_filled(y["action"])
        for row, slot in np.argwhere(logged & (slates[:, : logged.shape[1]] == EMPTY))[:1]:
            raise RowError(f"the {name} leaves slot {slot + 1} empty, but the log does not", row)
        if "allowed" in keys_of(y):
            mask = self._mask(y["allowed"], X, max(choices_in(X, len(self.classes)), self.longest))
            _require_allowed(mask, slates, labels, f"the {name}'s action")
        return slates

    def space(self, log: Any, bandwidth: float | None = None) -> Space:
        return SlateSpace.of(super().space(log, bandwidth).log)

    def reward_table(self, given: Any, log: Any) -> Array:
        if (table := np.asarray(given)).shape[1:] != (log.slots, log.k):
            shape = f"{len(log):,} rows × {log.slots} slots × {log.k} actions"
            raise InputError(f"reward_model has shape {table.shape}, not {shape}")
        table = numbers(table.reshape(len(table), -1), "the predicted reward")
        filled = (log.action != EMPTY).sum(axis=1, keepdims=True)
        return table * filled if len(table) == len(log) else table

    def action_named(self, text: str) -> list[Any] | None:
        names = np.array([each.strip() for each in text.split(",")], object)
        places = places_of(names, self.classes)
        return None if (places < 0).any() else [*self.classes[places].tolist()]

    def actions_in(self, data: Any, column: str) -> Array:
        raise InputError("For slates, --baseline is a saved model, or actions with commas.")

    def describe(self) -> dict[str, str]:
        among = f"up to {self.longest:,} a row, of {len(self.classes):,} actions"
        return {"slots": str(self.slots)} | (
            {"candidates": among} if self.longest else super().describe()
        )


@frozen(eq=False, kw_only=True)
class WholeSlates(Slates):
    """Slates with one reward each. All actions share a model, so new ones come last."""

    about = "slates with one reward each"
    chains = ("AdditiveRegression",)
    reward_dimensions, splits_by_class = 1, False

    def reward_model(self, log: Any, learner: Oracle, seed: int) -> Any:
        return additive_rewards(log, learner, seed)


def _occurring(slates: Array) -> Occurring:
    shown = factorized(slates[is_filled(slates)])[1]  # Gaps make objects even of numbers.
    return Occurring(distinct(as_labels(shown.tolist(), "an action")))


def _require_allowed(mask: Array, slates: Array, labels: Array, name: str) -> None:
    is_allowed = np.take_along_axis(mask, slates[..., None], 2)[..., 0] | (slates == EMPTY)
    require(is_allowed, labels, name, "allowed bars it from that slot")


def _require_distinct(slates: Array, labels: Array) -> None:
    ordered = np.sort(slates, axis=1)
    for row, at in np.argwhere((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != EMPTY))[:1]:
        twice = labels[row].tolist()[slates[row].tolist().index(ordered[row, at])]
        raise RowError(f"the slate has the action {twice!r} twice", int(row))
