"""What a certificate takes on trust about the code, and the attack on each such point."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from reductions.check.proof.domains import Domain, Outcomes, OutOfReach, settings_of
from reductions.check.proof.recording import Recorder
from reductions.core import (
    Array,
    Distribution,
    Hypothesis,
    Problem,
    dense,
)
from reductions.core.incremental import Link
from reductions.core.trace import Trace
from reductions.testing.reduction_laws import TABLE_LAWS

_PROBES = 2000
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
    allowed = ", and every choice is allowed" * hasattr(table, "allowed")
    yield (
        f"Outcomes of the {table.kind} problem have {spans}{allowed}. What holds exactly at the "
        "corners of that range holds between them too, near ties included."
    )
    if note := getattr(table, "corners_assume", None):
        yield note
    for problem in {calls[0].problem.kind: calls[0].problem for calls in trace.stages}.values():
        is_ours = type(problem).__module__.startswith("reductions.")
        held = settings_of(problem).items()
        shown = [f"{n} = {v!r}" for n, v in held if v is not None and (v or not is_ours)]
        if shown := [
            each if len(each) < 60 else f"{each.split(' = ')[0]} as set" for each in shown
        ]:
            yield f"The {problem.kind} problem is held at {', '.join(shown)}."


def inside(domain: Domain, any_logging: bool, typical: Distribution) -> Hypothesis:
    """Those hypotheses as a test, for the audit of the certified bound at a ``typical``'s size."""
    ranges, kind = domain.ranges(), type(domain.corners.table)
    if kind.size_of(typical) != domain.corners.table.k:
        table = Outcomes.of(kind.from_distribution(typical))
        ranges = Domain(table, table).ranges()
    if any_logging:
        ranges.pop("propensity", None)
    return Hypothesis("the proof's hypotheses", partial(_is_inside, domain.corners.table, ranges))


def _is_inside(known: Problem, ranges: dict[str, Any], problem: Problem) -> bool:
    columns = problem.columns
    is_same = columns.keys() == known.columns.keys() and settings_of(problem) == settings_of(known)
    return is_same and all(
        low - 1e-15 <= dense(columns[name]).min() and dense(columns[name]).max() <= high + 1e-15
        for name, (low, high) in ranges.items()
    )


def attack_laws(chain: Link, trace: Trace) -> None:
    for link, calls in zip(chain.links, trace.stages, strict=False):
        kind, k = type(calls[0].problem), calls[0].problem.k
        for law in TABLE_LAWS:
            try:
                law(link, kind, (max(k, 2) if k < 16 else 5,))
            except AssertionError as error:
                raise OutOfReach(f"{link} fails the plugin kit's law {law.__name__}") from error


def attack_decoder(recorder: Recorder, decoder: Array, best: Array) -> str:
    """Try it at random, at round numbers, at the ``best`` estimates and around its ties."""
    rng, D, d = np.random.default_rng(0), decoder[:, :-1], decoder[:, -1]
    shape = _PROBES, D.shape[1]
    scale = 10.0 ** rng.choice([-6, -2, -0.5, -0.5, 0, 0, 1, 4], (_PROBES, 1))
    if recorder.options is None:
        estimates = scale * rng.normal(size=shape) + rng.choice([0, 0.5, 1], (_PROBES, 1))
        is_round = rng.random(shape) < rng.choice([0, 0, 0.3, 1], (_PROBES, 1))
        estimates[is_round] = rng.choice([0, 0, 1, 0.5, -1, 0.25, 2], is_round.sum())
        estimates[1:400:2] = best[rng.integers(len(best), size=200)]
    else:
        estimates, scale = (rng.random(shape) < rng.random((_PROBES, 1))) * 1, 0 * scale
    close = _CLOSE * (1 + scale) * max(1, abs(decoder).max())
    if recorder.answers is None:
        found, expected = recorder.decoded(estimates)[0].reshape(_PROBES, -1), estimates @ D.T + d
        if not (abs(found - expected) <= close).all():
            raise OutOfReach("its decoder is not affine in the oracle's answers")
        return f"The decoder of {recorder.chain} is affine in the oracle's answers."
    if recorder.options is None:  # Half are moved to either side of a tie of their two best.
        scores = estimates @ D.T + d
        second, first = np.argsort(scores, axis=1)[:, -2:].T
        v, lead = D[first] - D[second], np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1)
        lead += rng.choice([-1e-8, 1e-8], _PROBES) * (1 + scale[:, 0])
        step = lead / (v**2).sum(axis=1).clip(1e-30) * v.any(axis=1)
        estimates[::2] -= (step[:, None] * v)[::2]
    scores, chosen = estimates @ D.T + d, recorder.decoded(estimates)[0]
    is_chosen = (chosen[:, None] == recorder.answers).reshape(*scores.shape, -1).all(axis=2)
    takes = "the best of scores that are affine in the oracle's answers"
    if not (is_chosen & (scores >= scores.max(axis=1, keepdims=True) - close)).any(axis=1).all():
        raise OutOfReach(f"its decoder does not take {takes}")
    return f"The decoder of {recorder.chain} takes {takes}."
