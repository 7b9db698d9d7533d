"""Cross-fitting: every row is answered by a model that never saw it."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from operator import add
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from reductions import core
from reductions.core import Array, ChainError, Oracle, Predictor, Problem, Query, Statistics, groups
from reductions.plugins.learners.workers import arrived, with_broadcast

_SECONDS_BEFORE_PROGRESS = 2


@frozen(eq=False)
class OutOfFold(Predictor):
    """Answers each training row by the model that was fitted without it.

    Args:
        fold: The fold of each row of the training ``X``. Other rows are new to every model, so
            it does not matter which answers them.
        models: For each fold, the predictor that was fitted on the others.
        width: How many columns they were fitted on. Any that later rows add are ignored.
        hashed: Whether the models were fitted on partitions or batches, by `hashed_folds`.
    """

    fold: Array
    models: tuple[Predictor, ...]
    width: int | None = None
    hashed: bool = False

    @classmethod
    def from_statistics(cls, learner: Oracle, parts: Sequence[Statistics], width: int) -> Self:
        """Cross-fit a ``learner`` from the `fold_statistics`, ``parts``, of ``width`` columns."""
        others = ([*parts[:held], *parts[held + 1 :]] for held in range(len(parts)))
        models = tuple(core.as_incremental(learner).finish(reduce(add, each)) for each in others)
        return cls(_pattern(len(parts)), models, width, hashed=True)

    def for_log(self, log: Problem) -> Self:
        """The same models, with the folds of one partition or batch, ``log``."""
        return evolve(self, fold=hashed_folds(log, len(self.models))) if self.hashed else self

    def narrowed(self, query: Query) -> Query:
        """``query`` with only the columns that the models know."""
        if self.width is None or query.X.shape[1] == self.width:
            return query
        return evolve(query, X=query.X[:, : self.width])

    def ask(self, query: Query, question: Callable[[Any, Query], Array]) -> Array:
        """``question(model, query)`` for each fold's part of a query, in the query's order."""
        query = self.narrowed(query)
        parts = list(groups(self.fold[query.rows % len(self.fold)])) or [(0, np.arange(0))]
        answers = np.concatenate([question(self.models[f], query.take(at)) for f, at in parts])
        return answers[np.argsort(np.concatenate([at for _, at in parts]))]

    def predict(self, query: Query) -> Array:
        return self.ask(query, lambda model, part: model.predict(part))

    def scores(self, query: Query) -> Array:
        return self.ask(query, lambda model, part: model.scores(part))


def cross_fit(
    oracles: Sequence[Oracle],
    problem: Problem,
    seed: int,
    folds: int = 3,
    doing: str = "",
) -> list[OutOfFold]:
    """Fit each oracle once for every fold, on rows outside that fold.

    Rows that share a row of ``X``, or a log's ``group``, share a fold. A log with a ``time`` is cut
    into ``folds + 1`` periods, and each is answered from the earlier ones. The first has no past,
    so it is answered from the later ones.

    Args:
        oracles: What to fit. All get the same folds.
        problem: The rows.
        seed: Decides the folds, and seeds the fits.
        folds: How many there are.
        doing: A title for a progress bar. With one, whole fits run side by side through joblib;
            without, they run in turn, and each learner spreads its own work.

    Returns:
        A predictor for each oracle.
    """
    own = periods(problem, folds + 1)
    in_order = own.any()
    if not in_order:
        own = np.random.default_rng(seed).permutation(count_units(problem))[units(problem)] % folds
    fold = np.zeros(problem.X.shape[0], dtype=np.min_scalar_type(folds))
    fold[problem.rows] = own
    own, count = fold[problem.rows], int(fold.max(initial=0)) + 1
    kept = [own < held if in_order and held else own != held for held in range(count)]
    fits = [
        partial(_fit, oracle, kept[held], core.derive_seed(seed, held))
        for oracle in oracles
        for held in range(count)
    ]
    models = _side_by_side(fits, problem, doing) if doing else [fit(problem) for fit in fits]
    width = problem.X.shape[1] if len(problem.X.shape) == 2 else None
    starts = range(0, len(models), count)
    return [OutOfFold(fold, tuple(models[i : i + count]), width) for i in starts]


def fold_statistics(
    learner: Oracle, problem: Problem, log: Problem, folds: int
) -> tuple[Statistics, ...]:
    """Summarise each fold of one partition, for `OutOfFold.from_statistics`.

    Args:
        learner: It must have statistics.
        problem: What the learner is to fit, made from ``log``.
        log: The partition, whose `hashed_folds` are used.
        folds: How many there are.

    Returns:
        The statistics of each fold.
    """
    if not (adding := core.as_incremental(learner)).has_statistics:
        name = type(learner).__name__
        raise ChainError(
            f'{name} needs all its rows, so it cannot be cross-fitted on partitions; use "ridge"'
        )
    pattern = hashed_folds(log, folds)
    fold = pattern[problem.rows % len(pattern)]
    return tuple(adding.statistics(problem.take(fold == f), None) for f in range(folds))


def hashed_folds(log: Problem, folds: int) -> Array:
    """Folds for the rows of a log's ``X``, as in `OutOfFold`, chosen without the other partitions.

    Rows with the same ``group``, or else the same ``time``, get the same fold in every partition.
    """
    group, time = getattr(log, "group", None), getattr(log, "time", None)
    if (group is None and time is None) or not len(log):
        return _pattern(folds)
    key = np.asarray(time, float) + 0.0 if group is None else np.asarray(group, np.int64)
    bits = key.view(np.uint64)
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # Those of the SplitMix64 hash.
        bits = (bits ^ (bits >> 31)) * np.uint64(multiplier)
    fold = np.zeros(log.rows.max() + 1, dtype=np.intp)
    fold[log.rows] = (bits >> 32) % folds
    return fold


def _pattern(folds: int) -> Array:
    """Folds for consecutive rows. It is random, since the rows themselves may run in cycles."""
    return np.random.default_rng(0).permutation(1009).astype(np.int16) % folds


def units(problem: Problem) -> Array:
    """Number from 0 the sets of rows that a split must keep together: groups, or else contexts.

    Groups are numbered in order of first appearance, so their labels do not affect the result.

    Args:
        problem: The rows.

    Returns:
        Each row's number.
    """
    if (group := getattr(problem, "group", None)) is None:
        return np.unique(problem.rows, return_inverse=True)[1]
    _, first, number = np.unique(group, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[number])


def count_units(problem: Problem) -> int:
    """Count the `units`. Cross-fitting takes at least two.

    Args:
        problem: The rows.

    Returns:
        How many groups, or else contexts, they have.
    """
    return int(units(problem).max(initial=-1)) + 1


def periods(problem: Problem, count: int) -> Array:
    """Cut a log into consecutive periods of about equal size.

    Equal times stay together, and a group goes by its first row, so there may be fewer periods.
    If that leaves the first or the last with under half its due, all the rows are one period.

    Args:
        problem: The rows. Without a ``time`` they are all one period.
        count: How many periods are wanted.

    Returns:
        Each row's period, numbered from 0.
    """
    time = getattr(problem, "time", None)
    if time is None or not len(problem):
        return np.zeros(len(problem), dtype=np.intp)
    unit = units(problem)
    first = np.full(unit.max() + 1, time.max())
    np.minimum.at(first, unit, time)
    _, moment, rows = np.unique(first[unit], return_inverse=True, return_counts=True)
    middle = (rows.cumsum() - rows / 2) / len(problem)
    period = np.unique((middle * count).astype(int), return_inverse=True)[1][moment]
    return np.asarray(period * (2 * count * np.bincount(period)[[0, -1]].min() >= len(problem)))


def _fit(oracle: Oracle, kept: Array, seed: int, problem: Problem) -> Predictor:
    return oracle.train(problem.take(kept), seed)


def _side_by_side(fits: Sequence[Any], problem: Problem, doing: str) -> list[Predictor]:
    from sklearn.utils.parallel import Parallel, delayed
    from tqdm import tqdm

    def fit_all(shared: Problem) -> list[Predictor]:
        jobs = (delayed(partial(_in_one_thread, fit))(shared) for fit in fits)
        progress = {"leave": False, "disable": None, "delay": _SECONDS_BEFORE_PROGRESS}
        return list(tqdm(Parallel(return_as="generator")(jobs), doing, len(fits), **progress))

    # Fits that run in threads restore the limit in any order, so it is set and restored here too.
    with _thread_pools().limit(limits=1):
        return with_broadcast(problem, fit_all)


def _in_one_thread(fit: Callable[[Problem], Predictor], problem: Problem) -> Predictor:
    """With one thread, floating-point sums come out the same in a worker and outside one."""
    with _thread_pools().limit(limits=1):
        return fit(arrived(problem))


@cache
def _thread_pools() -> Any:
    import sklearn  # noqa: F401  Its thread pools are found only once it is loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
