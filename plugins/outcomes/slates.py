"""The outcomes of a log whose rows show slates, of fixed actions or of candidates."""

from __future__ import annotations

from collections.abc import Sequence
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
from reductions.core.checks import is_count, require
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
from reductions.data.messages import warn
from reductions.data.outcomes import keys_of
from reductions.data.summaries import First, Span, Sums
from reductions.plugins.explorers import as_explorer
from reductions.plugins.outcomes.feedback import (
    as_feedback,
    has_slot_rewards,
    is_feedback,
    is_filled,
)
from reductions.plugins.outcomes.logs import Logs, generator
from reductions.plugins.outcomes.slate_files import MOST_SLOTS, SlateFiles
from reductions.plugins.slates.assignment import EMPTY, best_slates
from reductions.plugins.slates.exploring import explored, explored_by_scores
from reductions.plugins.slates.kinds import open_to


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

    def summary(self, X: Features, y: Array) -> Sums:
        filled = is_filled(y["action"])
        rewards = y["reward"][filled] if y["reward"].ndim == 2 else y["reward"]
        found = Sums(rewards=Span.of(rewards), slots=Span.of(filled.shape[1]))
        if (allowed := y["allowed"] if "allowed" in keys_of(y) else None) is not None:
            counts = allowed.sum(axis=-1) if allowed.ndim > 1 else np.array([*map(len, allowed)])
            is_short = X.sizes > counts.T if isinstance(X, Candidates) else True
            found["offered"] = Span.of(counts.T[is_short])
        if isinstance(X, Candidates):
            if "actions" in self.settings:
                raise InputError("Candidates say what each row is offered, so give no actions=")
            return found + Sums(labels=First(X.distinct_labels), longest=Span.of(X.longest))
        shown = factorized(y["action"][filled])[1]
        found["shown"] = Occurring(distinct(as_labels(shown.tolist(), "an action")))
        if allowed is None:
            return found
        if allowed.ndim > 1:
            return found + Sums(flags=Span.of(allowed.shape[-1]))
        return found + Sums(listed=Occurring(distinct(named_in(allowed))))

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
            raise ChainError(f"rules choose among fixed actions, but this is {self.about}")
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
            is_allowed = np.take_along_axis(mask, action[..., None], 2)[..., 0] | ~filled
            require(is_allowed, y["action"], "the action", "allowed bars it from that slot")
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


def _require_distinct(slates: Array, labels: Array) -> None:
    ordered = np.sort(slates, axis=1)
    for row, at in np.argwhere((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != EMPTY))[:1]:
        twice = labels[row].tolist()[slates[row].tolist().index(ordered[row, at])]
        raise RowError(f"the slate has the action {twice!r} twice", int(row))
