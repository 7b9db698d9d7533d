"""What every explorer must do."""

import pickle
from collections.abc import Iterator

import numpy as np

from reductions.core import Array, Explorer
from reductions.testing.support import expect, expect_close


def _cases() -> Iterator[tuple[Array, int]]:
    """Scores and rounds: small and huge gaps, ties, and rows with as few as one allowed action."""
    rng = np.random.default_rng(0)
    for k in (1, 2, 7):
        for scale, rounds in ((0, 0), (1e-3, 10), (1, 0), (1, 10**9), (1e6, 1000)):
            scores = scale * rng.normal(size=(20, k))
            scores[:10] = np.round(scores[:10])
            barred = rng.random(scores.shape) < 0.3
            barred[np.arange(20), rng.integers(k, size=20)] = False
            yield np.where(barred, -np.inf, scores), rounds


def gives_a_distribution_over_the_allowed_actions(explorer: Explorer) -> None:
    for scores, rounds in _cases():
        played = explorer.probabilities(scores, rounds)
        expect(np.shape(played) == scores.shape, f"shape {np.shape(played)} for {scores.shape}")
        expect((played[scores == -np.inf] == 0).all(), "an action that is not allowed is played")
        expect_close(played.sum(axis=1), np.ones(len(scores)), "probabilities must add up to 1")


def tries_every_allowed_action(explorer: Explorer) -> None:
    for scores, rounds in _cases():
        played = explorer.probabilities(scores, rounds)[scores > -np.inf]
        expect((played > 0).all(), "an allowed action has no chance, so no log can judge it")


def never_prefers_a_lower_score(explorer: Explorer) -> None:
    for scores, rounds in _cases():
        played = explorer.probabilities(scores, rounds)
        is_better = scores[:, :, None] > scores[:, None, :]
        lead = played[:, :, None] - played[:, None, :]
        expect((lead[is_better] > -1e-12).all(), "a lower score has a higher probability")


def ignores_other_rows_and_padding(explorer: Explorer) -> None:
    for scores, rounds in _cases():
        for row, played in zip(scores, explorer.probabilities(scores, rounds), strict=True):
            allowed = row > -np.inf
            alone = explorer.probabilities(row[None, allowed], rounds)[0]
            expect_close(played[allowed], alone, "a row must depend on its allowed scores alone")


def is_deterministic_and_pickles(explorer: Explorer) -> None:
    copy = pickle.loads(pickle.dumps(explorer))
    expect(copy == explorer, "an explorer must be a frozen attrs value")
    for scores, rounds in _cases():
        given = scores.copy()
        played = explorer.probabilities(given, rounds)
        expect(np.array_equal(given, scores), "it must leave the scores as they are")
        expect_close(copy.probabilities(scores, rounds), played, "two calls differ", 0)
