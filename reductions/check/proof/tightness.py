"""The other side: runs of the chain that need a constant, and so show that no less will do."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from reductions.check.audit.arena import Subject
from reductions.check.audit.ledger import Ledger
from reductions.check.proof.checking import ZERO, Claim, rounded_up
from reductions.check.proof.domains import Columns
from reductions.core import Array, Distribution, InputError, Oracle, Problem
from reductions.core.finite import BestOracle, Lookup
from reductions.core.pointwise import answers_of

_RARE, _NEAR = 1e-8, 1e-6


class Trial(NamedTuple):
    distribution: Distribution
    ledger: Ledger


def of_cases(subject: Subject, k: int, corners: Columns, cases: Iterable[Any]) -> Iterator[Trial]:
    """Each case alone, then beside every corner, and then beside one that adds much mass."""
    count = len(next(iter(corners.values())))
    for mixture, answers in cases:
        mixture = mixture.reshape(-1, count).sum(axis=0)  # A fitted model repeats the corners.
        used = np.flatnonzero(mixture > 1e-12)
        own = _context(corners, used, mixture[used] / mixture[used].sum())
        rest = _context(corners, np.unique(np.linspace(0, count - 1, 32).astype(int)), _RARE / 32)
        ends = [_context(corners, [z], 1 / _RARE) for z in dict.fromkeys([count - 1, 0, 1 % count])]
        for others in [[], [rest], *([end] for end in ends)]:
            yield from _tried(subject, k, [own, *others], _InFirstContext(answers))


def of_swaps(subject: Subject, k: int) -> Iterator[Trial]:
    """Cheap at any size: the oracle takes an outcome for a typical one that favours another."""
    typical = subject.kind.typical(k).columns
    count = len(next(iter(typical.values())))
    vectors = {name: column for name, column in typical.items() if column.ndim > 1}
    rest = [_context(typical, np.arange(count), _RARE**2)]
    highest = _context(typical | {n: c * 0 + c.max() for n, c in vectors.items()}, [0], 1 / _RARE)
    turned = typical | {name: np.roll(column, 1, axis=1) for name, column in vectors.items()}
    for mistaken_for in (0, 1):
        own = _context(turned, [mistaken_for if vectors else 1 - mistaken_for], 1.0)
        other = _context(typical, [mistaken_for], _RARE**2)
        for heavy in [[], [highest]][: 1 + bool(vectors)]:
            yield from _tried(subject, k, [own, other, *rest, *heavy], _AsInSecondContext())


def _context(columns: Columns, outcomes: Any, odds: Any) -> dict[str, Array]:
    picked = {name: column[outcomes] for name, column in columns.items()}
    return picked | {"mass": np.broadcast_to(odds, len(outcomes))}


def _tried(subject: Subject, k: int, contexts: list[Any], oracle: Oracle) -> Iterator[Trial]:
    columns: Any = {name: np.concatenate([each[name] for each in contexts]) for name in contexts[0]}
    names = np.repeat([*"abcd"][: len(contexts)], [len(each["mass"]) for each in contexts])
    with suppress(InputError):  # The kind may have no such outcome.
        given = Distribution(
            names, k=k, **columns | {"mass": columns["mass"] / columns["mass"].sum()}
        )
        yield Trial(given, subject.ledger(given, oracle))


def until_best(trials: Iterable[Trial], claim: Claim) -> Iterator[Trial]:
    """The trials up to the first that needs the claim's own constant."""
    for trial in trials:
        yield trial
        if claim.constant is not None and _needed(trial.ledger, claim) >= claim.constant * (
            1 - _NEAR
        ):
            return


def best_of(trials: Iterable[Trial], claim: Claim) -> tuple[Fraction, Trial | None]:
    """The largest constant that a trial needs, and that trial."""
    best = max(until_best(trials, claim), key=lambda t: _needed(t.ledger, claim), default=None)
    if best is None or (reached := _needed(best.ledger, claim)) <= 0:
        return ZERO, None
    if claim.constant is not None and reached >= claim.constant * (1 - _NEAR):
        return claim.constant, best
    near = Fraction(reached).limit_denominator(1000)
    lower = (
        near if abs(near - reached) <= _NEAR * reached else rounded_up(Fraction(reached * 0.999), 4)
    )
    return lower, best


def _needed(ledger: Ledger, claim: Claim) -> float:
    source, oracle = ledger.stages[0], ledger.stages[-1]
    lost, paid = (s.error[0] if claim.slope is None else s.regret[0] for s in (source, oracle))
    if not (paid > 0 and ledger.claims[0].applies and lost > 100 * source.rounding[0]):
        return 0.0
    # Weights can be scaled up until the source's mass is 1.
    mean = lost / source.mass[0]
    return float((mean ** (1 + claim.root) - float(claim.floor)) / (paid / oracle.mass[0]))


class _InFirstContext(Oracle):
    """Gives written answers in the first context, and the best ones in any other."""

    def __init__(self, answers: Array) -> None:
        self._left = answers

    def train(self, problem: Problem, seed: int) -> Lookup:
        lookup = BestOracle().train(problem, seed)
        first = lookup.table[:, 0]
        # Settled on this one case, a link may call for other subproblems than on the corners.
        with suppress(ValueError):
            used, self._left = np.split(self._left.ravel(), [first.size])
            first[:] = used.reshape(first.shape)
        return lookup


class _AsInSecondContext(Oracle):
    """Gives the second context's answers in the first. Real ones go only just past halfway."""

    def train(self, problem: Problem, seed: int) -> Lookup:
        lookup = BestOracle().train(problem, seed)
        if (table := lookup.table).shape[1] > 1:
            is_real = answers_of(type(problem), problem.k) is None
            moved = table[:, 0] + (0.5 + _RARE) * (table[:, 1] - table[:, 0])
            table[:, 0] = moved if is_real else table[:, 1]
        return lookup
