"""What the outcomes of all logs share: reading feedback, from Python and from the shell."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from reductions.core import (
    Array,
    Explorer,
    Features,
    InputError,
    Oracle,
    Predictor,
    Query,
    RowError,
    block_slices,
)
from reductions.core.checks import is_share
from reductions.data.fingerprint import mixed
from reductions.data.labels import as_labels, factorized, identity, places_of
from reductions.data.messages import amounts, listed, quoted, warn
from reductions.data.outcomes import bounded, keys_of
from reductions.data.summaries import Span, Sums
from reductions.evaluation.spaces import LoggedOutcomes
from reductions.plugins.explorers import EpsilonGreedy, as_explorer
from reductions.plugins.outcomes.feedback import ESTIMATE, as_feedback, is_feedback

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

ENOUGH_ROWS = 50
"""Fewer say too little to doubt a log by."""
_EITHER = {"action"}, {"reward", "cost"}, {"propensity", "density"}

# Making a generator takes longer than a decision. A forked worker must not repeat its parent's.
_unseeded = cache(np.random.default_rng)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unseeded.cache_clear)


@frozen(eq=False, kw_only=True)
class Logs(LoggedOutcomes):
    """``y`` is what `feedback` returns.

    Args:
        rewards: The span of those so far. Once they differ, it only shows that they do.
        effects: If the policy is a tree of rules, their `effects_of` on the training rows.
    """

    estimator, noun = "policy/PolicyLearner", "actions"
    label_kind: ClassVar[Any] = "feedback"
    options: ClassVar[tuple[str, ...]] = (
        *("action", "reward", "cost", "propensity", "density", "action_range"),
        *("group", "time", "charge", "allowed", "action_id"),
    )
    chance: ClassVar[str] = "propensity"
    """What the log calls the chance of its action."""
    mask_argument: ClassVar[str] = "allowed"
    """The argument of `feedback` that says what each row allowed."""
    mask_column: ClassVar[str] = "allowed"
    """The column of a problem that says so."""
    has_scores: ClassVar[bool] = True
    """Whether each action has a score, by which an `Explorer` can draw."""
    online_chain: ClassVar[str | None] = None
    """The default of a `Bandit`, if that is not the first of ``chains``."""

    rewards: Span = Span()
    effects: Array | None = None

    def parameters(self) -> Sequence[str]:
        return "k", "actions", "classes"

    def recognises(self, X: Features, y: Any) -> bool:
        return is_feedback(y) and ("propensity" in keys_of(y)) == (self.chance == "propensity")

    def read(self, y: Any) -> Array:
        if self.chance not in keys_of(log := as_feedback(y)):
            had = "propensities" if self.chance == "propensity" else "densities"
            raise InputError(f"the policy was fitted on a log with {had}, but this one has none")
        return log

    def example_log(self) -> tuple[Features, Array] | None:
        """The ``X`` and ``y`` of a made-up log, from which a `Bandit` starts.

        The settings may have ``slots``, and ``actions`` as a list or as the tuple of a range.
        Without actions, rows have candidates. Listed actions are taken, or put first, in order.
        It is ``None`` if the settings are for another kind.
        """
        return None

    def restricted(self) -> Self:
        """These outcomes, as after rows that did not allow every action."""
        return self

    def summary(self, X: Features, y: Array) -> Sums:
        return Sums(rewards=Span.of(y["reward"]))

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        span = (
            self.rewards + summary["rewards"]
        )  # Its ends are two rows' own, so they are not kept.
        return evolve(super().learned(summary), rewards=Span(0, 1) if span.width else span)

    def require_enough(self) -> None:
        if not self.rewards.width:
            warn([f"every reward is {self.rewards.low:g}, so there is nothing to learn"])

    def obstacle(self, y: Array) -> str | None:
        return "estimating propensities" if is_estimated(y) else None

    def identifying(self, y: Array) -> Sequence[Array]:
        return y["action"], y["reward"]

    def automatic(self) -> Oracle:
        from reductions.plugins.outcomes.portfolio import Portfolio

        return Portfolio(self)

    def columns(self, y: Array) -> dict[str, Any]:
        """Those of a problem, but for the action."""
        chance = np.ones(len(y)) if is_estimated(y) else np.ascontiguousarray(y[self.chance])
        reward = np.ascontiguousarray(y["reward"])
        return {"reward": reward, "propensity": chance, **self._context(y)}

    def _context(self, y: Array) -> dict[str, Any]:
        """Any group and time. They are alike in every batch."""
        columns = {}
        if "group" in keys_of(y):
            columns["group"] = _hashed(y["group"])
        if "time" in keys_of(y):
            time = y["time"]
            is_number = time.dtype.kind not in "mM"
            time = time if is_number else time.astype(f"{time.dtype.kind}8[us]").view(np.int64)
            columns["time"] = time.astype(float)
        return columns

    def assessed(self, predictor: Predictor, problem: Any) -> Self:
        from reductions.evaluation.effects import effects_of, tree_in

        if (tree := tree_in(predictor, self.classes)) is None:
            return self
        X = tree.features(problem.query)
        effects = effects_of(tree.leaves, X, tree.actions, self, problem, were_fitted=True)
        return evolve(self, effects=effects)

    def measures(self, predictor: Predictor, X: Features, y: Array) -> dict[str, Array]:
        """Minus the reward, by inverse propensities."""
        problem: Any = self.judged(predictor, X, y)
        loss = problem.loss(self.answers(predictor, problem.query))
        return {"loss": bounded(loss, loss.min(), loss.max())}

    def explore(self, predictor: Predictor, query: Query, **how: Any) -> dict[str, Array]:
        rng, tags = generator(how["epsilon"], how.pop("random_state")), how.pop("tags", None)
        if (names := self._names(query, tags)) is None:
            action, chance = self._draw(predictor, query, rng, **how)
        else:
            explorer = as_explorer(how["explorer"] or EpsilonGreedy(how["epsilon"]))
            action, chance = self._draw_by_scores(predictor, query, rng, explorer, names)
        return {"prediction": self.labels(query, action), self.chance: chance}

    def grouped_answers(self, predictions: Array, what: str) -> Array:
        return predictions

    def _draw(
        self,
        predictor: Predictor,
        query: Query,
        rng: np.random.Generator,
        epsilon: float,
        explorer: Any,
        bandwidth: float | None,
    ) -> tuple[Array, Array]:
        """Each row's choice, and its probability."""
        if bandwidth is not None:
            raise InputError("bandwidth is only for a continuous action")
        if explorer is not None:
            return self._draw_by_scores(predictor, query, rng, as_explorer(explorer))
        # This needs no scores, so a tree stays quick.
        greedy, options = self.answers(predictor, query), self._options(query)
        drawn = rng.integers(options, size=len(greedy))
        if query.allowed is not None:
            drawn = (query.allowed.cumsum(axis=1) > drawn[:, None]).argmax(axis=1)
        action = np.where(rng.random(len(greedy)) < epsilon, drawn, greedy)
        return action, epsilon / options + (1 - epsilon) * (action == greedy)

    def _draw_by_scores(
        self,
        predictor: Predictor,
        query: Query,
        rng: np.random.Generator,
        explorer: Explorer,
        names: Any = None,
    ) -> tuple[Array, Array]:
        actions, chances = [], []
        for block in block_slices(len(query), int(np.max(self._options(query)))):
            played = explorer.probabilities(self.scores(predictor, query.take(block)), self.rows)
            total = played.cumsum(axis=1)
            actions.append((total > rng.random((len(total), 1)) * total[:, -1:]).argmax(axis=1))
            drawn = np.arange(len(total)), actions[-1]
            if names is None:
                chances.append(played[drawn])
            else:
                own = names[block, : played.shape[1]]
                chances.append((played * (own == own[drawn][:, None])).sum(axis=1))
        return np.concatenate(actions), np.concatenate(chances)

    def _names(self, query: Query, tags: Array | None) -> Array | None:
        """If some choices of a row print alike, a number for each that those share."""
        return None

    def _options(self, query: Query) -> Any:
        """How many choices each row has."""
        return len(self.classes) if query.allowed is None else query.allowed.sum(axis=1)

    def file_columns(self, options: Mapping[str, Any]) -> list[str]:
        given = options.keys() & set().union(*_EITHER)
        if given and any(len(given & one) != 1 for one in _EITHER):
            raise InputError(
                "Logged feedback needs --action, one of --reward and --cost, and --propensity "
                "(a column, a number such as 1/3, or 'estimate') "
                "or, for a continuous action, --density."
                + (" For a cost of every choice, use --costs." if given == {"cost"} else "")
            )
        amounts(options.get("charge", ()), "--charge")
        roles = ["action", "reward", "cost"] + ["propensity", "density"] * (
            stated_chance(options) is None
        )
        named = [options[role] for role in roles if role in options]
        named += self.allowed_columns(options)
        # Where whole days were randomised, one column is both the group and the time.
        roles = ["group"] * (not _groups_by_tag(options)) + ["time"]
        return [*named, *dict.fromkeys(options[role] for role in roles if role in options)]

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        y = _in_columns(data, options) if data.schema.layout == "table" else data.labels.y
        if "action_range" in options:
            if "density" not in y:
                raise InputError(
                    "--action-range is for a continuous action, which has a --density."
                )
            y["action_range"] = range_in(data, options)
        if "density" in y and "allowed" in options:
            raise InputError("--allowed is not for a continuous action. Give its --action-range.")
        known = [*dict.fromkeys([*map(str, self.choices), *data.schema.label_names])]
        if not data.schema.actions and (mask := data.mask(options.get("allowed", ()), known)):
            y["allowed"] = mask
        y |= context_in(data, options)
        offered = getattr(data.features, "labels", known)
        for name, amount in amounts(options.get("charge", ()), "--charge").items():
            if name not in offered:
                raise InputError(
                    f"--charge names {quoted(name)}, not one of {listed([*map(str, offered)])}."
                )
            is_charged = places_of(y["action"], np.array([name], dtype=object)) == 0
            y["reward"] = y["reward"] - _charges(data, amount, is_charged)
        return y


def _charges(data: Dataset, amount: float | str, is_charged: Array) -> Array:
    """A column of them may be blank in rows that took another action."""
    by_row = data.numbers(amount, allow_missing=True) if isinstance(amount, str) else amount
    for row in np.flatnonzero(is_charged & np.isnan(by_row))[:1]:
        raise RowError("it is empty, but --charge needs it for this action.", int(row), str(amount))
    return np.where(is_charged, by_row, 0)


def generator(epsilon: Any, seed: Any) -> np.random.Generator:
    """For exploring, once ``epsilon`` is checked."""
    if not is_share(epsilon):
        raise InputError(f"epsilon must be a probability from 0 to 1, not {epsilon!r}")
    try:
        return _unseeded() if seed is None else np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state is an integer from 0 or a generator, not {seed!r}"
        ) from None


def is_estimated(log: Array) -> bool:
    """Whether the log asks for its propensities to be estimated."""
    return "propensity" in keys_of(log) and log["propensity"].dtype.kind == "U"


def _hashed(groups: Array) -> Array:
    codes, labels = factorized(groups)
    if labels.dtype.kind in "iuf":
        hashes = mixed(labels.astype(np.int64) if (labels % 1 == 0).all() else labels)
    else:
        texts = (str(identity(label)).encode(errors="replace") for label in labels.tolist())
        hashes = np.frombuffer(b"".join(blake2b(t, digest_size=8).digest() for t in texts), "<u8")
    return np.asarray((hashes >> np.uint64(1)).astype(np.int64)[codes])


def _groups_by_tag(options: Mapping[str, Any]) -> bool:
    """VW's tags stand in for a column, in files that name their own actions."""
    return options.get("group") == "tag" and "action" not in options


def range_in(data: Dataset, options: Mapping[str, Any]) -> tuple[Any, ...]:
    """The ends of ``--action-range``, each of which may name a column."""
    ends = options["action_range"]
    return tuple(data.numbers(end) if isinstance(end, str) else end for end in ends)


def context_in(data: Dataset, options: Mapping[str, Any]) -> dict[str, Any]:
    """Any group and time of the rows."""
    y: dict[str, Any] = {}
    if "group" in options:
        y["group"] = data.tags if _groups_by_tag(options) else data.text(options["group"])
        if (empty := y["group"] == "").any():
            raise RowError(f"the group {quoted(options['group'])} is empty.", int(empty.argmax()))
    if "time" in options:
        y["time"] = as_labels(data.times(options["time"]), "the time")
    return y


def _in_columns(data: Dataset, options: Mapping[str, Any]) -> dict[str, Any]:
    chance = "density" if "density" in options else "propensity"
    read: Any = (
        data.numbers if chance == "density" else data.text if data.schema.actions else data.classes
    )
    reward = data.numbers(options.get("reward") or options["cost"])
    if isinstance(stated := stated_chance(options), float):
        require_as_stated(data, chance, stated)
    return {
        "action": read(options["action"]),
        "reward": reward if "reward" in options else 0.0 - reward,
        chance: stated or data.numbers(options[chance]),
    }


def require_as_stated(data: Dataset, chance: str, stated: float) -> None:
    """``predict --epsilon`` writes a column of that name, which a number must not override."""
    try:
        own = data.numbers(chance, allow_missing=True)
    except InputError:
        return
    if (differs := abs(own - stated) > 0.02 * stated).any():
        raise RowError(
            f"it is {own[differs][0]:g}, but --{chance} is {stated:g}, as given now or in "
            f"training. Give --{chance} {chance} to use the column, or rename it if it means "
            "something else.",
            int(differs.argmax()),
            chance,
        )


def stated_chance(options: Mapping[str, Any]) -> float | str | None:
    """The propensity or the density, unless it names a column."""
    text: str | None = options.get("propensity", options.get("density"))
    if text is None or text == ESTIMATE:
        return text
    try:
        parts = text.split("/", 1)
        number = float(Fraction(*map(int, parts)) if len(parts) == 2 else parts[0])
    except ValueError:
        return None
    except (ZeroDivisionError, OverflowError):
        number = math.inf
    if "density" in options and not 0 < number < math.inf:
        raise InputError(f"--density must be a finite number above 0, not {text}.")
    if "propensity" in options and not 0 < number <= 1:
        raise InputError(f"--propensity must be above 0 and at most 1, not {text}.")
    return number
