"""What a certificate takes on trust about the code, and the attack on each such point."""

from contextlib import suppress
from typing import Any

import numpy as np

from reductions.check.proof.recording import Linear, Outcomes, OutOfReach, Recorder, count_of, drawn
from reductions.check.proof.result import Certificate
from reductions.core import Array, Distribution, InputError
from reductions.testing.reduction_laws import TABLE_LAWS

_OUTCOMES = 120
_PROBES = 2000
_CLOSE = 1e-11
_ARGMAX = "the best of scores that are affine in the estimates"


def stated(recorder: Recorder, method: str) -> tuple[str, ...]:
    """The hypotheses of a certificate, as sentences."""
    corners = {name: 1.0 * column for name, column in recorder.corners.items()}
    ranges = [f"{name} from {c.min():g} to {c.max():g}" for name, c in corners.items()]
    drawn_columns = recorder.kind.draw(np.arange(1), recorder.k, np.random.default_rng(0))
    logging = ", under uniform logging" * ("logging" in drawn_columns.keys() - corners.keys())
    count, settled = count_of(corners), " ∘ ".join(map(str, recorder.links))
    decoding = {
        "multipliers": "",
        "argmax": f", and the decoder takes {_ARGMAX}",
        "linear": ", and the decoder is affine in the estimates",
    }
    return (
        f"Outcomes have {' and '.join(ranges)}{logging}. What holds exactly at the {count:,} "
        "corners holds between them too, near ties included.",
        "Encoding is row by row and linear in mass, ignores features and the order of rows, and "
        "treats a sample as it does an exact table.",
        f"What the links estimate is held as it settles on the corners: {settled}.",
        f"The recorded floats are the small fractions that they round to{decoding[method]}.",
    )


def attack(recorder: Recorder, certificate: Certificate) -> None:
    """Raise ``OutOfReach`` if a hypothesis is seen to fail."""
    rng = np.random.default_rng(0)
    outcomes, numbers = between_corners(recorder, rng), certificate.multipliers.astype(float)
    if certificate.method == "multipliers":
        _attack_linear(recorder.linear(outcomes, rng), numbers, float(certificate.constant))
    else:
        _attack_quadratic(recorder, recorder.quadratic(outcomes, rng), numbers)
        _attack_decoder(recorder, numbers, rng)
    for link, calls in zip(recorder.chain.links, recorder.trace.stages, strict=False):
        for law in TABLE_LAWS:
            try:
                law(link, type(calls[0].problem), (max(calls[0].problem.k, 2),))
            except AssertionError as error:
                raise OutOfReach(f"{link} fails the plugin kit's law {law.__name__}") from error


def between_corners(recorder: Recorder, rng: np.random.Generator) -> Outcomes:
    """Some corners, some drawn outcomes and, where values are real, many that are nearly tied."""
    corners, draws = recorder.corners, drawn(recorder.kind, recorder.k, 24, rng)
    draws = {name: {**corners, **draws}[name] for name in corners}

    def some(outcomes: Outcomes, count: int = _OUTCOMES) -> dict[str, Any]:
        picks = rng.integers(min(map(len, outcomes.values())), size=count)
        return {name: column[picks] for name, column in outcomes.items()}

    parts = [some(corners, _OUTCOMES // 2), some(draws)]
    if real := [name for name, column in draws.items() if (column * 1.0 % 1).any()]:
        start, toward = some(corners), some(corners)
        for name in real:
            shape = (_OUTCOMES, *[1] * (corners[name].ndim - 1))
            low, high = corners[name].min() * (corners[name].ndim > 1), corners[name].max()
            level = low + (high - low) * rng.choice([0, 0.25, 0.5, 0.5, 0.9, 1], shape)
            base = np.where(rng.random(shape) < 0.6, level, start[name])
            start[name] = base + (toward[name] - base) * 10.0 ** -rng.integers(1, 10, shape)
        with suppress(InputError):  # The kind may allow no such outcomes.
            recorder.kind.from_distribution(Distribution("a" * _OUTCOMES, k=recorder.k, **start))
            parts.append(start)
    return {name: np.concatenate([part[name] for part in parts]) for name in corners}


def _attack_linear(tables: Linear, y: Array, constant: float) -> None:
    covered = np.einsum("brto,btoz->brz", y, tables.gain)
    _expect(covered >= tables.need - _CLOSE, "the certificate's inequalities fail")
    slope = y.sum(axis=3).max(initial=0)
    _expect(slope * tables.mass <= constant * (1 + _CLOSE), "the induced mass is larger")


def _attack_quadratic(recorder: Recorder, tables: Any, decoder: Array) -> None:
    corners: Any = recorder.at_corners
    most = corners.mass.max()
    share = corners.weight[:, corners.mass.argmax(), None] / most
    _expect(abs(tables.weight - share * tables.mass) <= _CLOSE, "the subproblems' masses differ")
    _expect(tables.mass <= most * (1 + _CLOSE), "the induced mass is larger")
    at_best = decoder @ np.vstack([tables.moment / share, tables.mass])
    if recorder.answers is None:
        missed = np.append(at_best - most * tables.truth, tables.mass - most)
    else:
        missed = np.ptp(at_best - tables.truth, axis=0)
    _expect(abs(missed) <= _CLOSE, "the best estimates do not decode to the best answer")


def _attack_decoder(recorder: Recorder, decoder: Array, rng: np.random.Generator) -> None:
    D, d = decoder[:, :-1], decoder[:, -1]
    scale = 10.0 ** rng.choice([-6, -2, -0.5, -0.5, 0, 0, 1, 4], (_PROBES, 1))
    estimates = scale * rng.normal(size=(_PROBES, D.shape[1]))
    estimates += rng.choice([0, 0.5, 1], (_PROBES, 1))
    if recorder.answers is None:
        found, expected = recorder.decoded(estimates)[0].reshape(_PROBES, -1), estimates @ D.T + d
        if (abs(found - expected) > _CLOSE * (1 + scale)).any():
            raise OutOfReach("its decoder is not affine in the estimates")
        return
    # Half of the probes are moved to just either side of a tie between their two best answers.
    scores = estimates @ D.T + d
    second, first = np.argsort(scores, axis=1)[:, -2:].T
    v, lead = D[first] - D[second], np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1)
    lead += rng.choice([-1e-8, 1e-8], _PROBES) * (1 + scale[:, 0])
    step = lead / (v**2).sum(axis=1).clip(1e-30)
    estimates[::2] -= (step[:, None] * v)[::2]
    scores, chosen = estimates @ D.T + d, recorder.decoded(estimates)[0]
    is_chosen = (chosen[:, None] == recorder.answers).reshape(*scores.shape, -1).all(axis=2)
    is_best = scores >= scores.max(axis=1, keepdims=True) - _CLOSE * (1 + scale)
    if not (is_chosen & is_best).any(axis=1).all():
        raise OutOfReach(f"its decoder does not take {_ARGMAX}")


def _expect(holds: Array, otherwise: str) -> None:
    if not holds.all():
        raise OutOfReach(f"off the corners, or with other features and rows shuffled, {otherwise}")
