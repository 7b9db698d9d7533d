"""What a certificate takes on trust about the code, and the attack on each such point."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from reductions.check.audit.arena import Subject, repeated
from reductions.check.proof.domains import Domain, Outcomes, OutOfReach, joined, settings_of
from reductions.check.proof.recording import Recorder
from reductions.check.proof.theorems import is_built_in, operator_of
from reductions.core import (
    Array,
    Hypothesis,
    Problem,
    dense,
)
from reductions.core.incremental import Link
from reductions.core.trace import Trace
from reductions.testing.reduction_laws import (
    TABLE_LAWS,
    takes_sparse_features,
    treats_extremes_alike,
)
from reductions.testing.support import induced_totals, noiseless

_PROBES = 2000
_SEEDS = 24
_MANY_GAMES = 70_000
_CLOSE = 1e-11

LAWS = (
    "Encoding is row by row and linear in mass, ignores features, the seed and the order of rows, "
    "and treats a sample as it does an exact table. Floats stand for the numbers that they round "
    "from."
)


def about_outcomes(domain: Domain, trace: Trace, with_values: bool) -> Iterator[str]:
    """The hypotheses on the distribution, with every parameter that is held.

    ``with_values`` says whether the domain has the size of the proof, so that labels have a range.
    """
    table, columns = domain.corners.table, domain.columns or {}
    ranges = {name: (np.min(c * 1.0), np.max(c * 1.0)) for name, c in columns.items()}
    ranges |= {"weight": (0, ranges["weight"][1])} if "weight" in ranges else {}
    spans = " and ".join(
        f"{name} from {low:g} to {high:g}" if with_values or high != table.k - 1 else f"any {name}"
        for name, (low, high) in ranges.items()
    )
    allowed = ", and every choice is allowed" if hasattr(table, "allowed") else ""
    stated = f"Outcomes of the {table.kind} problem have {spans}{allowed}."
    if len(joined([domain.corners, domain.between]).distinct()) > len(domain.corners):
        stated += " What holds exactly at the corners of that range holds between them too."
    yield stated
    if not is_built_in(type(table)) and table.corners(table.k) is not None:
        yield f"Every outcome is a mixture of the kind's {len(domain.corners)} stated corners."
    if note := getattr(table, "corners_assume", None):
        yield note
    for problem in {calls[0].problem.kind: calls[0].problem for calls in trace.stages}.values():
        if held := ", ".join(_held(problem)):
            yield f"The {problem.kind} problem is held at {held}."


def _held(problem: Problem) -> Iterator[str]:
    """Its parameters. Those of a built-in kind that are switched off go without saying."""
    for name, value in settings_of(problem).items():
        if value is not None and (np.any(value) or not is_built_in(type(problem))):
            text = f"{name} = {value!r}"
            yield text if len(text) < 60 else f"{name} as set"


def inside(chain: Link, domain: Domain, any_logging: bool, typical: Problem) -> Hypothesis:
    """Those hypotheses as a test, for the audit of the certified bound at a ``typical``'s size."""
    tables = domain.corners.table, domain.between.table
    if typical.k != tables[0].k:
        tables = typical, typical
    accepted = [Outcomes.of(chain.accept(table)) for table in tables]
    ranges = Domain(*accepted).ranges()  # type: ignore[arg-type]
    if any_logging:
        ranges.pop("propensity", None)
    return Hypothesis("the proof's hypotheses", partial(_is_inside, accepted[0].table, ranges))


def _is_inside(known: Problem, ranges: dict[str, Any], problem: Problem) -> bool:
    columns = problem.columns
    is_same = columns.keys() == known.columns.keys() and settings_of(problem) == settings_of(known)
    return is_same and all(
        low - 1e-15 <= dense(columns[name]).min() and dense(columns[name]).max() <= high + 1e-15
        for name, (low, high) in ranges.items()
    )


def attack_laws(chain: Link, trace: Trace) -> None:
    for link, calls, made in zip(chain.links, trace.stages, trace.stages[1:], strict=False):
        kind, k = type(calls[0].problem), calls[0].problem.k
        further = () if _is_ours(link) else (takes_sparse_features, treats_extremes_alike)
        for law in (*TABLE_LAWS, *further):
            try:
                law(link, kind, (max(k, 2) if k < 16 else 5,))
            except AssertionError as error:
                raise OutOfReach(f"{link} fails the plugin kit's law {law.__name__}") from error
        _attack_seeds(calls[0])
        # A link for two classes may follow an operator. A plugin's kind may be slow to solve.
        follows = further and kind.fixed_k() == 2 and is_built_in(type(made[0].problem))
        if follows or (operator_of(link) and link.only_k is None):
            _attack_many_games(Subject(link, kind))


def _is_ours(link: Link) -> bool:
    """Whether all its code is the library's, whose tests put it through every law of the kit."""
    return all(is_built_in(type(part)) for part in (link, getattr(link, "match", link)))


def _attack_seeds(call: Any) -> None:
    link, rng = call.predictor.reduction, np.random.default_rng(0)
    some = call.problem.take(rng.permutation(len(call.problem))[:256])
    some = evolve(some, mass=rng.random(len(some)))
    first, *others = (induced_totals(link, some, seed) for seed in range(_SEEDS))
    if not all(each.shape == first.shape and np.allclose(each, first) for each in others):
        raise OutOfReach(f"what {link} makes of an exact table depends on the seed")


def _attack_many_games(subject: Subject) -> None:
    """At a large ``k`` a match plays very many games at once, and must play each as if alone."""
    game = noiseless(subject.kind, 2, 3, np.random.default_rng(0))
    alone, together = (subject.ledger(repeated(game, n)).stages for n in (1, _MANY_GAMES))
    for one, many in zip(alone, together, strict=True):
        if not (np.allclose(many.mass, one.mass) and np.allclose(many.error, one.error)):
            raise OutOfReach(f"{subject.chain} plays a game differently among {_MANY_GAMES:,}")


def attack_decoder(recorder: Recorder, decoder: Array, best: Array) -> str:
    """Try it at random, at round numbers, at the ``best`` estimates and around its ties."""
    D, d = decoder[:, :-1], decoder[:, -1]
    estimates, scale = _probes(recorder, D, d, best)
    found = recorder.decoded(estimates)[0]
    close = _CLOSE * (1 + scale) * max(1, abs(decoder).max())

    def agrees(outputs: Array) -> bool:
        if recorder.answers is None:
            return bool((abs(found.reshape(_PROBES, -1) - outputs) <= close).all())
        is_chosen = (found[:, None] == recorder.answers).reshape(*outputs.shape, -1).all(axis=2)
        is_best = outputs >= outputs.max(axis=1, keepdims=True) - close
        return bool((is_chosen & is_best).any(axis=1).all())

    form = "affine" if recorder.answers is None else "the best of scores that are affine"
    stated = f"The decoder of {recorder.chain} is {form} in the oracle's answers"
    if agrees(estimates @ D.T + d):
        return f"{stated}."
    if len(best) and agrees(estimates.clip(best.min(), best.max()) @ D.T + d):
        return f"{stated}, once they are clipped to the targets' range, which adds no regret."
    raise OutOfReach(f"its decoder is not {form} in the oracle's answers")


def _probes(recorder: Recorder, D: Array, d: Array, best: Array) -> tuple[Array, Array]:
    """Answers of the oracle, and the size of each row of them."""
    rng, shape = np.random.default_rng(0), (_PROBES, D.shape[1])
    if recorder.options is not None:
        return (rng.random(shape) < rng.random((_PROBES, 1))) * 1, np.zeros((_PROBES, 1))
    scale = 10.0 ** rng.choice([-6, -2, -0.5, -0.5, 0, 0, 1, 4, 9], (_PROBES, 1))
    estimates = scale * rng.normal(size=shape) + rng.choice([0, 0.5, 1], (_PROBES, 1))
    is_round = rng.random(shape) < rng.choice([0, 0, 0.3, 1], (_PROBES, 1))
    estimates[is_round] = rng.choice([0, 0, 1, 0.5, -1, 0.25, 2], is_round.sum())
    estimates[1:400:2] = best[rng.integers(len(best), size=200)]
    if recorder.answers is not None:  # Half are moved to either side of a tie of their two best.
        scores = estimates @ D.T + d
        second, first = np.argsort(scores, axis=1)[:, -2:].T
        v, lead = D[first] - D[second], np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1)
        lead += (
            rng.choice([-1e-8, 1e-8, -1e-10, 1e-10], _PROBES)
            * (1 + scale[:, 0])
            * max(1, abs(D).max())
        )
        step = lead / (v**2).sum(axis=1).clip(1e-30) * v.any(axis=1)
        estimates[::2] -= (step[:, None] * v)[::2]
    return estimates, scale
