"""A binary answer as the sign of a score, under any margin loss that a kind's ``loss`` gives."""

from fractions import Fraction

import numpy as np

from reductions.check.proof.checking import ONE, ZERO, Claim, margin_floor, rounded_up, small
from reductions.check.proof.domains import Outcomes, OutOfReach
from reductions.check.proof.recording import Recorder
from reductions.core import Array

_PLAIN = np.outer([1, 2, 2.5, 3, 4, 5, 6, 7.5, 8], [0.01, 0.1, 1, 10, 100]).ravel()
_HUGE = np.geomspace(1e3, 1e30, 28)
_SIZES = np.concatenate([[0], _PLAIN, np.geomspace(1e-5, 30, 3000), [1e-12], _HUGE])
"""The sizes of the scores that are tried."""
_KNOTS = np.array([ZERO, *(rounded_up(Fraction(x), 4) for x in np.geomspace(1e-3, 0.99, 800)), ONE])


def certify(recorder: Recorder) -> tuple[str, Claim, str]:
    """The name of the argument, the claim, and what it assumes."""
    kind, domain = recorder.induced[0].kind, recorder.domain
    if recorder.cells != 1 or recorder.answers is None or len(recorder.answers) != 2:
        raise OutOfReach(f"a {kind} oracle has neither a few answers, squared loss nor a margin")
    scores = np.concatenate([_SIZES, -_SIZES])
    decoded = recorder.decoded(scores[:, None])[0].reshape(2, -1)[:, 1:]
    if (decoded != decoded[:, :1]).any() or decoded[0, 0] == decoded[1, 0]:
        raise OutOfReach(f"{recorder.chain} does not answer by the sign of the score")
    # Label 0 is the one that a positive score gets right.
    order = [0, 1] if decoded[0, 0] == recorder.answers[1] else [1, 0]
    labels, losses, growth = _tables(recorder, domain.corners, scores, order)
    if labels.shape != (2, 2) or not np.array_equal(labels @ labels.T, np.eye(2)):
        raise OutOfReach("a margin loss needs two labels, each of which one answer gets right")
    losses, growth = losses @ labels.T, growth @ labels.T
    mixed, found, grown = _tables(recorder, domain.between, scores, order)
    is_mixed = np.allclose(found, losses @ mixed, 1e-11, 1e-13)
    masses = [grown, mixed.sum(axis=0)], [growth @ mixed, domain.between.mass]
    if not (is_mixed and np.allclose(*masses)):
        raise OutOfReach("off the corners, its losses are no mixture of the two labels'")
    # saved[sign, size, label] is how much less a score costs than 0 does.
    saved, noise = (losses[0] - losses).reshape(2, -1, 2), 4e-16 * abs(losses).reshape(2, -1, 2)
    noise = noise + noise[0, 0]
    is_worse = [saved[0, :, 1] <= noise[0, :, 1], saved[1, :, 0] <= noise[1, :, 0]]
    if not (np.all(is_worse) and (saved.sum(axis=2) <= noise.sum(axis=2)).all()):
        raise OutOfReach(f"under the {kind} loss, a score of the wrong sign can cost less than 0")
    mass = max(small(each) or rounded_up(Fraction(each), 11) for each in growth.tolist())
    at_zero = losses[0].min() if losses.min() >= 0 else 0
    is_free = not recorder.once(domain.corners).total(lambda p: p.least_loss()).any()
    error = None
    if at_zero and is_free:
        error = small(1 / at_zero) or rounded_up(1 / Fraction(at_zero), 11)
    assumed = "The answer is the score's sign, and"
    if np.allclose(losses, np.logaddexp(0, np.outer(scores, [-1, 1])).clip(max=1e200), 1e-14, 0):
        # A score of 2θ saves θ² − ln cosh θ, which by its series is at least θ²/2.
        claim = Claim(Fraction(2), mass, ZERO, True, error)
        return "logistic margin", claim, f"{assumed} the loss is ln(1 + exp(−margin))."
    assumed += f" under the {kind} loss the wrong sign costs no less than a score of 0."
    sides = (saved[0], noise[0]), (saved[1, :, ::-1], noise[1, :, ::-1])
    slopes = [_slope(side[0]) for side in sides]
    if all(slopes):
        return "margin", Claim(max(slopes), mass, error=error), assumed
    lines = [_lines(*side) for side in sides]
    c = rounded_up(max(_curvature(*each) for each in lines), 5)
    floor = max(margin_floor(*each, _KNOTS, c, root=True) for each in lines)
    return "margin", Claim(c, mass, floor, True, error), assumed


def _tables(recorder: Recorder, outcomes: Outcomes, scores: Array, order: list[int]) -> list[Array]:
    """Each outcome's mass of either label, its loss under each score, and its induced mass."""
    run = recorder.once(outcomes, shuffle=outcomes is recorder.domain.between)
    with np.errstate(all="ignore"):
        losses = run.by_cell(lambda p: p.losses(scores).clip(max=1e200))[:, 0].T
    losses[(abs(scores) >= _HUGE[0])[:, None] & np.isnan(losses)] = 1e200  # It overflowed.
    if not np.isfinite(losses).all():
        raise OutOfReach("its loss is not finite")
    return [recorder.source_losses(outcomes)[order], losses, run.total(lambda p: p.importance())]


def _slope(saved: Array) -> Fraction:
    """``c`` with ``θ ≤ c·regret`` and no floor, if a plain score shows one, as for the hinge."""
    slopes = []
    for right, wrong in saved[1 : 1 + len(_PLAIN)].tolist():
        line = small(right), small(wrong)
        if line[0] and line[1] and line[0] > 0:
            c = 1 / line[0]
            if not margin_floor(np.array(line[:1]), np.array(line[1:]), _KNOTS[[0, -1]], c, False):
                slopes.append(c)
    return min(slopes, default=ZERO)


def _lines(saved: Array, noise: Array) -> tuple[Array, Array]:
    """For each interval of ``θ``, what its best score saves on either label, rounded down."""
    middle, sure = ((_KNOTS[1:] + _KNOTS[:-1]) / 2).astype(float), saved - noise
    best = (np.column_stack([1 + middle, 1 - middle]) @ sure.T).argmax(axis=1)
    right, wrong = np.frompyfunc(Fraction, 1, 1)(sure[best]).T
    return right, wrong


def _curvature(right: Array, wrong: Array) -> Fraction:
    """The least ``c`` with ``θ² ≤ c·regret`` beyond the first interval, which the floor covers."""
    ends = np.stack([_KNOTS[1:-1], _KNOTS[2:]])
    lines = ((1 + ends) * right[1:] + (1 - ends) * wrong[1:]) / 2
    if (lines <= 0).any():
        raise OutOfReach("a score of 0 is among the best even where one label is likelier")
    return Fraction((ends**2 / lines).max())
