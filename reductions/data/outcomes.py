"""A kind's outcomes: how a caller's ``y`` becomes its problem, and its answers the caller's own."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from attrs import evolve, field, frozen

from reductions.core import (
    Array,
    Features,
    InputError,
    Names,
    Oracle,
    Pointwise,
    Predictor,
    Problem,
    Query,
    Reduction,
    block_slices,
    is_frame,
    is_sparse,
)
from reductions.core.arrays import choices_in
from reductions.core.checks import is_count
from reductions.core.oracle import among_allowed, best_first
from reductions.data.cells import is_gap
from reductions.data.labels import Matrix, as_labels, likeness, places_of, spelling
from reductions.data.masks import as_mask, is_all
from reductions.data.menus import Menu
from reductions.data.messages import listed
from reductions.data.numerals import looks_numeric
from reductions.data.schema import LabelKind
from reductions.data.summaries import Sums

if TYPE_CHECKING:
    from reductions.data.dataset import Dataset

_FEW_CLASSES, _CLASSES_TO_PROOFREAD = 20, 100
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")


@frozen(eq=False)
class Targets:
    """The labels that a VW or svmlight file carries. A model takes them as ``y``.

    Args:
        kind: The sort of label.
        names: The actions, choices, classes or labels that occur, spelled as in the file.
        columns: The outcomes by name, each of which is also an attribute. One that has two
            dimensions has a column for each of ``names``.
        weight: How much each row counts, or ``None`` if all count alike.
    """

    kind: LabelKind
    names: tuple[str, ...]
    columns: Mapping[str, Any]
    weight: Array | None = None

    def __getattr__(self, name: str) -> Any:
        if name == "columns" or name not in self.columns:
            raise AttributeError(name)
        return self.columns[name]

    @property
    def y(self) -> dict[str, Any]:
        """The outcomes as a caller would give them."""
        names = np.array(self.names, dtype=object)
        given = {name: each for name, each in self.columns.items() if each is not None}
        return {n: Matrix(names, each) if each.ndim == 2 else each for n, each in given.items()}


@frozen(eq=False, kw_only=True)
class Outcomes:
    """What a model knows of its outcomes, and all that depends on their kind.

    `ColumnOutcomes` serves any kind that says nothing. To change something, subclass that, and
    name the subclass in the kind's attribute ``outcomes`` or in the hook ``register_outcomes``.
    It is a value: learning from more rows makes a new one.

    Args:
        kind: The kind of problem.
        settings: The model's further arguments, such as ``k`` or a parameter of the kind.
        classes: What the caller calls the kind's ``k`` classes, actions or coordinates.
        rows: How many it has met.
    """

    about: ClassVar[str] = "outcomes"
    """What such data are called in a message."""
    noun: ClassVar[str] = "classes"
    """What ``classes`` are called."""
    chains: ClassVar[tuple[str, ...]] = ()
    """Those that `compare` tries. The first is the default."""
    estimator: ClassVar[str | None] = None
    """The scikit-learn estimator that a model of the shell loads as, by its tag in a model file."""
    label_kind: ClassVar[LabelKind | None] = None
    """The sort of label that a VW or svmlight file has for it."""
    options: ClassVar[tuple[str, ...]] = ()
    """The options of the shell that it takes. The first names its main column."""
    is_table: ClassVar[bool] = False
    """Whether `compare` may take a bare table of numbers for it."""
    is_one_class: ClassVar[bool] = False
    """Whether ``y`` is a class a row, which another library's classifier can predict by itself."""
    main_options: ClassVar[int] = 1
    """How many of the first `options` can name its main column."""
    splits_by_class: ClassVar[bool] = True
    """Whether a new class changes the subproblems. If not, it must come last in ``classes``."""
    needs_history: ClassVar[bool] = True
    """Whether the subproblems that a new class brings should have had the earlier rows."""
    losses: ClassVar[tuple[str, ...]] = ()
    """The values of the setting ``loss`` that ask for it."""
    is_usual: ClassVar[bool] = True
    """Otherwise another kind has the same data, and is taken unless this one is asked for."""

    kind: type[Problem]
    settings: Mapping[str, Any] = field(factory=dict)
    classes: Array = field(factory=lambda: np.zeros(0))
    rows: int = 0

    def given(self, settings: Mapping[str, Any], chain: Reduction[Any, Any] | None) -> Self | None:
        """These for a model with such ``settings`` and ``chain``, unless it has another loss."""
        if "loss" not in settings or "loss" in self.parameters():
            return evolve(self, settings=settings)
        others = {name: value for name, value in settings.items() if name != "loss"}
        return evolve(self, settings=others) if settings["loss"] in self.losses else None

    # Reading y.

    def recognises(self, X: Features, y: Any) -> bool:
        """Whether ``X`` and ``y`` look like data of this kind, where a model could take several."""
        return True

    def read(self, y: Any) -> Any:
        """``y``, checked, in the one form that the other methods take. That reads as itself."""
        raise NotImplementedError

    def summary(self, X: Features, y: Any) -> Sums:
        """What `learned` needs of the batch ``X`` and ``y``. Warnings go under ``"doubts"``."""
        return Sums()

    def learned(self, summary: Sums, classes: Any = None) -> Self:
        """The outcomes after further rows.

        Args:
            summary: The total of their `summary`, with their number under ``"rows"``.
            classes: Those to make room for, whether or not the rows have them.
        """
        return evolve(self, rows=self.rows + summary["rows"])

    def require_enough(self) -> None:
        """Refuse, or warn of, what would be wrong if no more rows followed."""
        if (k := self.settings.get("k", len(self.classes))) != len(self.classes):
            names = listed([*map(str, self.classes)])
            raise InputError(f"k is {k}, but y has {len(self.classes):,} {self.noun}: {names}")

    def parameters(self) -> Sequence[str]:
        """The names that ``settings`` may have."""
        return "k", "classes"

    def _room(self, labels: Array) -> Any:
        """The classes that the settings state, given the ``labels`` that occur."""
        numbered = np.arange(self.settings.get("k", 0))
        are_places = len(numbered) and (places_of(labels, numbered) >= 0).all()
        return self.settings.get("classes", numbered if are_places else None)

    def obstacle(self, y: Any) -> str | None:
        """What keeps these outcomes ``y`` from being learned in partitions, if anything does."""
        return None

    def doubts(self) -> Iterator[str]:
        """What looks wrong in all the rows so far."""
        yield from ()

    def require_distinct(self) -> None:
        """Refuse a few classes of which two may be one, such as ``call`` and ``CALL``."""
        advice = "list them all in classes= or actions= (--set classes=A,B,C)"
        if len(self.choices) > max(self.rows / 2, _FEW_CLASSES):
            fractions = [n for n in map(spelling, self.classes.tolist()) if _FRACTION.fullmatch(n)]
            if 2 * len(fractions) > len(self.classes):
                raise InputError(
                    f"{self.rows:,} rows have {len(self.classes):,} {self.noun} such as "
                    f"{listed(fractions, 2)}; learn them as numbers (--target, or --density for "
                    f"actions) or, if they are names, {advice}"
                )
        if not 0 < len(self.choices) <= _CLASSES_TO_PROOFREAD:
            return
        words = [n for n in self.classes.tolist() if isinstance(n, str) and not looks_numeric(n)]
        numbers = sum(looks_numeric(str(name)) for name in self.classes.tolist())
        if (
            len(words) == 1 == len(self.classes) - numbers < len(self.classes)
            and is_gap(words[0])
            and words[0].lower() != "none"
        ):
            raise InputError(
                f"{words[0]!r} stands among {self.noun} that are numbers; remove its rows if it "
                f"means missing, or else {advice}"
            )
        spellings: dict[str, list[str]] = {}
        for name in map(spelling, self.classes.tolist()):
            spellings.setdefault(likeness(name) if len(name) > 1 else name, []).append(name)
        if alike := [name for group in spellings.values() if len(group) > 1 for name in group]:
            raise InputError(
                f"the {self.noun} {listed(alike)} are spelled nearly alike; spell them the same "
                f"or, if they differ, {advice}"
            )

    def _about_count(self, count: int, advice: str = "Is that the right column?") -> Iterator[str]:
        if count > max(self.rows / 2, _FEW_CLASSES):
            yield f"{self.rows:,} rows have {count:,} different {self.noun}. {advice}"

    def doubts_about(self, summary: Sums) -> Iterator[str]:
        """What looks wrong in the latest rows, given the total of their ``summary``."""
        yield from summary["doubts"].values if "doubts" in summary else ()

    def doubts_in(self, pose: Callable[[], Problem], learner: Oracle) -> Iterator[str]:
        """What looks wrong, for a ``learner``, in the problem that ``pose`` makes of some rows."""
        yield from ()

    def identifying(self, y: Any) -> Sequence[Array]:
        """The columns of ``y`` that tell a training row from a later one with the same features."""
        return ()

    def named_in(self, y: Any) -> Array:
        """The classes that ``y`` names, if `measures` counts those that it lacks as missed."""
        return np.zeros(0)

    # Training.

    def previewed(self, X: Features, y: Any) -> Self:
        """The outcomes after a look at ``X`` and ``y``, by whose size their ``chains`` may go."""
        if not (self.is_log or self.rows):
            with suppress(InputError):  # A fit will report it, unless more rows mend it.
                return self.learned(self.summary(X, self.read(y)) + Sums(rows=X.shape[0]))
        return self

    def chain_for(self, chain: Reduction[Any, Any], learner: Oracle, is_default: bool) -> Any:
        """What to train, given the ``chain``, which perhaps ``is_default``, and the ``learner``."""
        return chain

    def require_served_by(self, chain: Reduction[Any, Any]) -> None:
        """Refuse a ``chain`` that the rows so far would mislead."""

    def automatic(self) -> Oracle | None:
        """What chooses both the chain and the learner, if neither is given. It gives a `Chosen`."""
        return None

    def problem(self, X: Features, y: Any, seed: int = 0) -> Problem:
        """The problem of the encoded features ``X`` and of ``y``. A ``seed`` serves estimates."""
        raise NotImplementedError

    def weighted(self, problem: Problem, weight: Array) -> Problem:
        """The ``problem`` in which each row counts by its ``weight``, in that unit."""
        return evolve(problem, mass=weight)

    def trained(self, predictor: Predictor) -> Self:
        """The outcomes with anything that they take from the trained ``predictor``."""
        return self

    def assessed(self, predictor: Predictor, problem: Problem) -> Self:
        """The same, for what takes all the rows of the ``predictor``'s ``problem`` at once."""
        return self

    def grouped(self, problem: Any) -> tuple[Array, Array, Array] | None:
        """Each row's class, reward and propensity in a ``problem``, if those are all that it has.

        A model keeps the moments of each class, from which later subproblems learn the past.
        """
        return None

    def columns_for(self, like: Any, choice: Array, reward: Array, chance: Array) -> dict[str, Any]:
        """A problem's columns, ``like`` this one's, for a ``choice``, ``reward`` and ``chance``."""
        raise InputError(
            f"a model of {self.kind.kind} problems cannot take new {self.noun} later; give k= or "
            "classes= (--set k=NUMBER) from the first rows on"
        )

    def _sized(self) -> dict[str, Any]:
        """The ``k`` and the ``names`` of a problem."""
        return {"k": len(self.classes), "names": Names(len(self.classes), _Spelling(self.classes))}

    # Answering.

    @property
    def choices(self) -> Array:
        """What the answers 0, 1 and so on are called, if they mean the same in every row."""
        return self.classes

    @property
    def is_single(self) -> bool:
        """Whether there is so far only one class to choose."""
        return len(self.choices) == 1

    def require_choices(self, what: str) -> Array:
        """The `choices`. If there are none, the error says ``what`` needs them."""
        if not len(self.choices):
            raise InputError(f"{what} is for a choice among fixed actions, not for {self.about}")
        return self.choices

    def require_log(self, what: str) -> None:
        """Refuse ``what`` is only for logged feedback, unless these are that."""
        if not self.is_log:
            raise InputError(f"{what} is for logged feedback, not for {self.about}")

    def bandwidth_for(self, is_shared: bool) -> float | None:
        """How far a policy's answers are spread: its own way, or one that ``is_shared``."""
        return None

    @property
    def is_log(self) -> bool:
        """Whether a row shows the reward of one action only."""
        return False

    @property
    def maskable(self) -> Array:
        """What a mask has columns for."""
        return self.require_choices("allowed= (--allowed)")

    def aligned(self, mask: Array, labels: Array) -> Array:
        """A ``mask`` with columns for these ``labels``, as one for its own. Each may lack some."""
        column = places_of(self.maskable, labels)
        return np.asarray(mask[..., column] & (column >= 0))

    def query(self, X: Features, allowed: Any = None) -> Query:
        """The question about each row of the encoded ``X``, among those ``allowed`` or "all"."""
        query = Query.of(X)
        if allowed is None or is_all(allowed):
            return query
        return evolve(query, allowed=as_mask(allowed, len(query), self.maskable))

    def allowed_by(self, query: Query) -> Array | None:
        """What a ``query`` allows, as an array with a line for each row that `query` takes."""
        return query.allowed

    def answers(self, predictor: Predictor, query: Query) -> Array:
        """What the ``predictor`` answers to the ``query``, as the kind's loss takes it."""
        # A plugin's own inverse reduction may know nothing of masks.
        return among_allowed(predictor, query, predictor.predict(query))

    def labels(self, query: Query, answers: Array) -> Any:
        """The ``answers`` to a ``query`` in the caller's terms."""
        return self.choices[answers] if len(self.choices) else answers

    def predict(self, predictor: Predictor, query: Query) -> Any:
        """The `labels` of what the ``predictor`` answers to the ``query``."""
        return self.labels(query, self.answers(predictor, query))

    def no_predictions(self) -> Array:
        """An array without rows, of the type and shape that `predict` gives."""
        return self.choices[:0]

    def no_scores(self) -> Array:
        """The same for `scores`."""
        return np.zeros((0, len(self.choices) or len(self.classes)))

    def scores(self, predictor: Predictor, query: Query) -> Array:
        """The ``predictor``'s score for each choice, with −∞ where the ``query`` bars it."""
        scores = np.asarray(predictor.scores(query))
        return scores if query.allowed is None else np.where(query.allowed, scores, -np.inf)

    def probabilities(self, predictor: Predictor, query: Query) -> Array:
        """The ``predictor``'s probability of each class, for each row of the ``query``."""
        return np.asarray(predictor.probabilities(query))

    def top(self, predictor: Predictor, query: Query, n: int) -> Array:
        """The ``predictor``'s ``n`` best for each row of the ``query``, or as many as it has."""
        check_top(n, len(self.require_choices("ranking")))
        if query.allowed is None:
            return np.asarray(self.labels(query, predictor.top(query, n)))
        return self._ranked(predictor, query, n, query.allowed.sum(axis=1))

    def _ranked(self, predictor: Predictor, query: Query, n: int, counts: Array) -> Array:
        """By their scores, for rows that have so many choices each."""
        parts = map(query.take, block_slices(len(query), choices_in(query.X, len(self.choices))))
        top = np.concatenate(
            [self._order(p, self.scores(predictor, p))[:, :n].copy() for p in parts]
        )
        labels = self.labels(query, np.where(np.arange(top.shape[1]) < counts[:, None], top, 0))
        if counts.min() >= n:
            return np.asarray(labels)
        rows = zip(labels.tolist(), counts.tolist(), strict=True)
        return np.fromiter((row[:count] for row, count in rows), dtype=object)

    def _order(self, query: Query, scores: Array) -> Array:
        return best_first(scores, scores.shape[1])

    def menu(self, predictor: Predictor, query: Query, costs: Any) -> Menu:
        """What a budget could buy for each row of the ``query``, by the ``predictor``'s scores.

        The ``costs`` are as `allocate` takes them.
        """
        choices = self.require_choices("a budget")
        return Menu.of_choices(self.scores(predictor, query), costs, choices)

    def grouped_answers(self, predictions: Array, what: str) -> Array:
        """The ``predictions`` as labels that many rows share. An error says ``what`` needs it."""
        self.require_choices(what)
        return predictions

    def explore(self, predictor: Predictor, query: Query, **how: Any) -> dict[str, Array]:
        """The ``predictor``'s answers to the ``query`` with some exploring, as ``how`` says.

        Returns:
            The ``"prediction"``, and then its chance under the name that a log gives it.
        """
        raise InputError("exploring needs a policy that was trained on logged feedback")

    def measures(self, predictor: Predictor, X: Features, y: Any) -> dict[str, Array]:
        """How the ``predictor`` does on each row of the encoded ``X`` and of ``y``.

        Returns:
            For each measure, what `bounded` gives. The first is the loss.
        """
        problem = self.judged(predictor, X, y)
        return losses_of(problem, self.answers(predictor, problem.query))

    def judged(self, predictor: Any, X: Features, y: Any) -> Problem:
        """The `problem` of ``X`` and ``y``, with any parameter of the ``predictor``'s link."""
        problem, link = self.problem(X, y), getattr(predictor, "reduction", None)
        is_own = link and type(problem) in link.kinds and getattr(problem, "allowed", None) is None
        return cast(Problem, link.accept(problem)) if link and is_own else problem

    # The shell.

    def file_columns(self, options: Mapping[str, Any]) -> list[str]:
        """The columns of a table that these ``options`` of the shell name, which it checks."""
        named = options.get(self.options[0], ())
        return [named] if isinstance(named, str) else [*named]

    def optional_columns(self, options: Mapping[str, Any]) -> list[str]:
        """Those that are outcomes too if a table has them, beside what the ``options`` name."""
        return []

    def from_file(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        """``y`` for the rows of ``data``, from their own labels or by the shell's ``options``."""
        raise NotImplementedError

    def file_rows(self, data: Dataset, options: Mapping[str, Any]) -> Array | None:
        """The rows of ``data`` that ``y`` is for, if the ``options`` join several in one."""
        return None

    def allowed_columns(self, options: Mapping[str, Any]) -> list[str]:
        """The columns of a table that say what its rows allow, by the shell's ``options``."""
        return [item.rpartition("=")[2].strip() for item in options.get("allowed", ())]

    def allowed_in(self, data: Dataset, options: Mapping[str, Any]) -> Any:
        """What each row of ``data`` allows, if its labels or the shell's ``options`` say."""
        return data.mask(options.get("allowed", ()), [*map(str, self.choices)])

    def printed(self, X: Features, predictions: Any, tags: Array | None) -> list[list[Any]]:
        """The columns to print for ``predictions`` on ``X``, whose catalogue has any ``tags``."""
        return [*predictions.reshape(len(predictions), -1).T.tolist()]

    def printed_scores(
        self, X: Features, scores: Array, tags: Array | None
    ) -> dict[str, list[Any]]:
        """The same for ``scores``, by name. See `printed` for ``X`` and ``tags``."""
        names = (
            f"score_{label}" for label in (self.choices if len(self.choices) else self.classes)
        )
        return dict(
            zip(names, np.where(scores == -np.inf, np.array(None), scores).T.tolist(), strict=False)
        )

    def describe(self) -> dict[str, str]:
        """What the shell says of the classes after training."""
        names = [*map(str, self.classes[:10]), *["..."] * (len(self.classes) > 10)]
        return {self.noun: f"{len(self.classes):,}: {', '.join(names)}"} if names else {}


@frozen(eq=False)
class Chosen(Predictor):
    """What `Outcomes.automatic` trains.

    Args:
        chain: The chain that it chose.
        winner: That chain's predictor.
        leaderboard: The comparison of the candidates.
    """

    chain: Reduction[Any, Any]
    winner: Predictor
    leaderboard: Any

    def predict(self, query: Query) -> Array:
        return self.winner.predict(query)


@frozen(eq=False)
class _Spelling:
    classes: Array

    def __call__(self, place: int) -> str:
        return str(self.classes[place])


def column_of(y: Any, *names: str) -> Any:
    """The column with one of these ``names`` if ``y`` is a dict, and otherwise ``y``."""
    if not isinstance(y, Mapping) or is_sparse(y):
        return y
    if len(y) != 1 or next(iter(y)) not in names:
        raise InputError(f"y must have the one column {names[0]!r}, but it has {[*y]}")
    return next(iter(y.values()))


def keys_of(y: Any) -> list[Any]:
    """The names of the columns of ``y``, if it is a dict, a frame or a structured array."""
    if is_frame(y):
        return [*y.columns]
    is_dict = isinstance(y, Mapping) and not is_sparse(y)
    return [*y] if is_dict else [*(getattr(getattr(y, "dtype", None), "names", None) or ())]


def one_label_a_row(y: Any, name: str) -> Array:
    """As `as_labels` with that ``name``, but ``y`` may be a table with one column."""
    is_column = not isinstance(y, list | tuple) or (len(y) and isinstance(y[0], list))
    is_table = is_column and np.asarray(y).shape[1:] == (1,)
    return as_labels(np.asarray(y)[:, 0] if is_table else y, name)


def losses_of(problem: Problem, answers: Array) -> dict[str, Array]:
    """The `Outcomes.measures` of these ``answers`` to a ``problem``, by its own loss."""
    if not isinstance(problem, Pointwise):
        raise InputError(f"a {problem.kind} problem has no loss for each row; use score()")
    loss, known = problem.loss(answers), problem.possible_answers(problem.k)
    is_few = known is not None and len(known) <= problem.k + 1
    ends = problem.losses(cast(Array, known)) if is_few else loss
    return {"loss": bounded(loss, min(np.min(problem.least_loss()), ends.min()), ends.max())}


def bounded(values: Array, low: Any = 0.0, high: Any = 1.0) -> Array:
    """A measure's ``values`` by row, beside the ``low`` and ``high`` that each could have been."""
    return np.column_stack(np.broadcast_arrays(values, low, high)).astype(float)


def check_top(n: int, k: float) -> None:
    """Refuse to rank ``n`` of ``k`` choices, unless that is possible."""
    if not is_count(n) or n > k:
        raise InputError(f"n (--top) must be a whole number from 1 to {k}, not {n!r}")
