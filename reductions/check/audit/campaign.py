"""``rd.audit`` and ``rd.lower_bound``, which run searches and report what they find."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from numbers import Integral
from typing import Any

import numpy as np
from attrs import define, evolve, field, frozen

from reductions._text import cell
from reductions.check.audit.arena import Subject
from reductions.check.audit.ledger import Ledger
from reductions.check.audit.report import Report
from reductions.check.audit.search import Attack, Coverage, Search, Test, shrink
from reductions.check.audit.witness import Witness
from reductions.core import (
    Array,
    Binary,
    Bound,
    ChainError,
    Distribution,
    InputError,
    Oracle,
    PartialLabel,
    Predictor,
    Problem,
    Query,
    WeightedBinary,
)
from reductions.core.checks import is_finite, size_limit
from reductions.core.finite import BestOracle, FixedOracle, Lookup
from reductions.core.trace import Call, Trace
from reductions.plugins.learners import as_oracle
from reductions.registry import installed
from reductions.registry.explanation import size_for, source_kind
from reductions.registry.parsing import chain_with_files


def audit(
    chain: Any,
    k: int | None = None,
    seed: int = 0,
    *,
    source: str | type[Problem] | None = None,
    distribution: Distribution | Mapping[str, Any] | None = None,
    oracle: Any = None,
    effort: float = 1.0,
) -> Report:
    """Attack a chain's bound, and each of its links', with finite distributions and oracles.

    Args:
        chain: A chain or its text, in which a link may be ``file.py:Class``. A fitted estimator of
            this library stands in for both ``chain`` and ``oracle``.
        k: The number of classes, actions or coordinates. By default, many sizes are tried, and the
            smallest that breaks is reported.
        seed: The same seed repeats the same search.
        source: The kind of problem, if the chain takes several.
        distribution: The only distribution to try. Only oracles are then searched.
        oracle: With a ``distribution``, the only oracle to try: written answers, a base learner to
            train on the distribution, or one already trained.
        effort: How long to search, as a multiple.

    Returns:
        The report. Print it, or read ``holds`` and ``witness``.

    Examples:
        >>> report = audit("OffsetTree @ Costing", k=3, effort=0.05)
        >>> report.verdict
        'survived, tight'
    """
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number from 0, not {seed!r}")
    if not (is_finite(effort) and effort > 0):
        raise InputError(f"effort must be a positive number, not {effort!r}")
    if hasattr(chain, "chain_"):
        chain, oracle = chain.chain_, chain
    chain = chain_with_files(chain)
    if distribution is None:
        if oracle is not None:
            raise InputError("to audit an oracle, give the distribution that it is to answer")
        subject = Subject.of(chain, source, seed)
        size = size_for(chain, subject.kind, k)
        sweeps = k is None and not (subject.kind.fixed_k() or chain.only_k)
        return Campaign(subject, size, effort, SIZES if sweeps else ()).run().report()
    given = Distribution(**distribution) if isinstance(distribution, Mapping) else distribution
    if given.k is None and k is not None:
        given = given.replace(k=k)
    subject = Subject.of(chain, _kind_that_reads(given, chain, source), seed)
    size = subject.kind.size_of(given)
    if k not in (None, size):
        raise InputError(f"k is {k}, but the distribution's is {size}")
    if oracle is None:
        return Campaign(subject, size, effort, given=given).run().report()
    return Report.of_witness(_given_witness(subject, given, oracle))


def _kind_that_reads(given: Distribution, chain: Any, source: Any) -> type[Problem]:
    """The kind asked for or, of those that the chain takes, the first whose columns these are."""
    kinds = [source_kind(chain, source)]
    if source is None:
        kinds += [kind for kind in installed().kinds.values() if chain.target_for(kind)]
    wanted = {kind: kind.typical(2).columns for kind in kinds}
    kind = next((kind for kind in kinds if set(given.columns) <= set(wanted[kind])), kinds[0])
    for name, column in given.columns.items():
        if name in wanted[kind] and column.ndim != wanted[kind][name].ndim:
            entry = "a number" if wanted[kind][name].ndim == 1 else "a list of k numbers"
            raise InputError(f"{name} needs {entry} for each outcome")
    return kind


def _given_witness(subject: Subject, given: Distribution, oracle: Any) -> Witness:
    """Run the caller's oracle. A fitted model's witness shows the features as it encodes them."""
    if hasattr(oracle, "chain_"):
        seen = np.asarray(oracle.encoder_.transform(given.features), dtype=float)
        given = given.replace(features=dict(zip(given.contexts, seen, strict=True)))
        problem = subject.kind.from_distribution(given)
        if problem.k != (k := oracle.predictor_.k):
            raise InputError(f"the model has k = {k}, the distribution {problem.k}")
        return Witness.of(subject, given, Ledger.of(Trace.of_replay(oracle.predictor_, problem)))
    if isinstance(oracle, Mapping | list | tuple):
        oracle = FixedOracle(oracle, given)
    elif hasattr(oracle, "n_features_in_"):
        oracle = _Trained(oracle)
    return Witness.under(subject, given, as_oracle(oracle))


def _named_like(estimator: Any, X: Array) -> Any:
    if not hasattr(estimator, "feature_names_in_") or X.shape[1] != estimator.n_features_in_:
        return X
    import pandas as pd

    return pd.DataFrame(X, columns=estimator.feature_names_in_)


@frozen
class _Trained(Oracle, Predictor):
    """A fitted scikit-learn estimator, which answers every task without further training."""

    estimator: Any
    dtype: Any = None

    def train(self, problem: Problem, seed: int) -> Predictor:
        if (known := problem.possible_answers(problem.k)) is None:
            return self
        if not np.isin(self.predict(Query.of(problem.X)), known).all():
            raise InputError(f"the trained learner must answer from {known.min()} to {known.max()}")
        return _Trained(self.estimator, known.dtype)

    def predict(self, query: Query) -> Array:
        answers = self.estimator.predict(_named_like(self.estimator, query.X))
        return np.asarray(answers, dtype=self.dtype)[query.rows]


SIZES = (*range(2, 19), 21, 24, 33)
"""Every small size, since faults hide at byes and powers of two, and a few beyond."""
LARGE = 129, 300
"""Past what 8 bits can count, and past 32,767 pairs. The audit only glances at these."""

_BOTH = (False, True)
_NEARLY_TIGHT = 0.9
_WIDE_SHARE = 0.5
_MAIN_SHARE, _SIDE_SHARE = 0.6, 0.05
"""Of the effort, what a sweep spends at the main size and at each of the others."""
_CLEAR_VIOLATION = 1.05
_MOST_ENTRIES = 20_000_000


@define(eq=False)
class Campaign:
    subject: Subject
    k: int
    """The size that is searched hardest."""
    effort: float
    sizes: Sequence[int] = ()
    given: Distribution | None = None

    coverage: Coverage = field(factory=Coverage, init=False)
    searches: list[Search] = field(factory=list, init=False)

    def run(self) -> Campaign:
        # A search builds its tables thousands of times, so they must be far smaller than a fit's.
        context = copy_context()
        context.run(size_limit.set, _MOST_ENTRIES)
        context.run(self._sweep)
        return self

    def glance(self, k: int) -> Campaign:
        """Try a few oracles on noiseless contexts, which is cheap at any size."""
        self.searches.append(Search(self.subject, k, coverage=self.coverage).glance())
        return self

    @property
    def broken(self) -> Search | None:
        """The search that broke a claim at the smallest size, if any did."""
        return min((s for s in self.searches if s.violation), key=lambda s: s.k, default=None)

    def _sweep(self) -> None:
        self._bound(self.k)  # Raises if the chain refuses the size that was asked for.
        self._search(self.k, self.effort * (_MAIN_SHARE if self.sizes else 1))
        for k in self.sizes:
            if k != self.k and not self.broken:
                self._search_if_taken(k, _SIDE_SHARE * self.effort)
        for k in LARGE if self.sizes and not self.broken else ():
            with suppress(InputError):
                self.glance(k)
        if self.sizes and (found := self.broken) and found.k < min(LARGE):
            # Search the smaller sizes again with more effort, to report the smallest that breaks.
            for k in range(2, found.k):
                if self.broken is found and k != self.k and k not in self.coverage.refused:
                    share = max(_SIDE_SHARE, 0.7 / found.k)
                    self._search_if_taken(k, self.effort * share, [found.wide])

    def _search_if_taken(self, k: int, effort: float, widths: Sequence[bool] = _BOTH) -> None:
        try:
            self._search(k, effort, widths)
        except ChainError:
            raise
        except InputError as error:
            self.coverage.refused[k] = str(error)

    def _search(self, k: int, effort: float, widths: Sequence[bool] = _BOTH) -> None:
        tight = None
        for wide in [False] if self.given else widths:
            share = effort * (_WIDE_SHARE if wide and len(widths) > 1 else 1)
            search = Search(self.subject, k, share, self.given, wide, self.coverage, tight).run()
            self.searches.append(search)
            if search.violation:
                return
            worst = search.worst[search.headline] if search.worst else None
            tight = worst if worst and worst.ratio > _NEARLY_TIGHT else None

    def _bound(self, k: int) -> Bound:
        return self.subject.trace(self.given or self.subject.kind.typical(k)).bound()

    def report(self) -> Report:
        shown = self.broken or self.searches[0]
        bound = self._bound(shown.k)
        inconsistency = witness = None
        searches = [shown, *self.searches]
        if attack := next((s.inconsistency for s in searches if s.inconsistency), None):
            inconsistency = witness = self._shrunk(attack, lambda run: run.inconsistent[0])
        if shown.violation or bound.formula is not None:
            worst = shown.violation or shown.worst[shown.headline]
            enough = min(worst.ratio, _CLEAR_VIOLATION) * (1 - 1e-12)

            def works(run: Ledger) -> bool:
                same = (c for c in run.claims if (c.link, c.about) == worst.claim and c.applies)
                return any(c.ratio[0] >= enough and c.broken[0] == (worst.ratio > 1) for c in same)

            witness = self._shrunk(worst, works)
            inconsistency = inconsistency or (witness if witness.shows_inconsistency else None)
        chain, points = self.subject.chain, shown.points
        return Report(chain, shown.k, bound, witness, inconsistency, self.coverage, points)

    def _shrunk(self, attack: Attack, works: Test) -> Witness:
        effort = max(self.effort, 0.5 * (attack.ratio > 1))
        return shrink(self.subject, attack, works, self.given is not None, effort)


@frozen(eq=False, repr=False)
class LowerBound:
    """How far the construction of the Offset Tree appendix, Theorem 2.3, pushes one chain.

    Args:
        k: The number of actions.
        witness: The one-hot problem under the oracle that ignores the context.
        any_oracle_ratio: The largest ratio that a search over all oracles found on that problem.
    """

    k: int
    witness: Witness
    any_oracle_ratio: float

    @property
    def ratio(self) -> float:
        """Source regret ÷ pooled binary regret. The theorem's figure is ``k − 1``."""
        regret = self.witness.oracle_regret
        return self.witness.regret / regret if regret else np.inf

    def __str__(self) -> str:
        witness = self.witness
        return (
            f"{witness.subject.chain} on the one-hot problem, at k = {self.k}\n"
            f"Blind oracle  regret {cell(witness.regret)} = {cell(self.ratio)} × "
            f"binary regret {cell(witness.oracle_regret)}\n"
            f"Any oracle    {cell(self.any_oracle_ratio)} × at most, of those tried\n"
            f"Theorem 2.3   {self.k - 1} ×"
        )

    __repr__ = __str__


def lower_bound(chain: Any, k: int | None = None, seed: int = 0) -> LowerBound:
    """Run the construction against a chain from partial labels to binary classification.

    In each of ``k`` equally likely contexts one action pays 1. The oracle ignores the context, and
    answers as would be best if no action ever paid.

    Args:
        chain: A chain or its text, in which a link may be ``file.py:Class``.
        k: The number of actions; by default 4.
        seed: The same seed repeats the same search.
    """
    chain = chain_with_files(chain)
    if chain.target_for(PartialLabel) not in (Binary, WeightedBinary):
        about = "chains from partial labels to binary"
        raise ChainError(f"the lower bound is about {about}, not {chain}")
    k = size_for(chain, PartialLabel, k)
    bits = np.arange(k)[:, None] >> np.arange((k - 1).bit_length()) & 1
    one_hot = Distribution(range(k), rewards=np.eye(k), features=dict(enumerate(bits)))
    subject = Subject(chain, PartialLabel, seed)
    nothing_pays = subject.trace(Distribution("a", rewards=np.zeros((1, k))))
    found = LowerBound(k, Witness.under(subject, one_hot, _Blind(nothing_pays.stages[-1])), 0.0)
    steepest = Search(subject, k, effort=0.3, given=one_hot).run().steepest
    return evolve(found, any_oracle_ratio=max(steepest, found.ratio))


class _Blind(Oracle):
    """Gives, in every context, the answers of some earlier calls that had one context."""

    def __init__(self, calls: list[Call]) -> None:
        self._calls = iter(calls)

    def train(self, problem: Problem, seed: int) -> Lookup:
        lookup = BestOracle().train(problem, seed)
        lookup.table[:] = 0
        if call := next(self._calls, None):
            tasks = np.arange(min(len(call.problem.tasks), len(problem.tasks)))
            answers = call.predictor.predict(Query(call.problem.X, np.zeros_like(tasks), tasks))
            lookup.table[tasks] = answers[:, None]
        return lookup
