"""Certifies tournaments that have too many oracles to try, by the flow along their defeats."""

import numpy as np

from reductions.check.proof.checking import Claim, require
from reductions.check.proof.recording import Recorder
from reductions.check.proof.theorems import behaves_as
from reductions.core.incremental import Link
from reductions.plugins.design import DesignedTournament
from reductions.plugins.multiclass import Tournament

_MOST_PLAYS, _MOST_GAINS = 64, 1_000_000


def class_of(link: Link) -> type[Link] | None:
    """The tournament whose code it runs, if any."""
    return next((cls for cls in (Tournament, DesignedTournament) if behaves_as(link, cls)), None)


def certify(recorder: Recorder) -> tuple[Claim, str]:
    """The claim and its hypothesis. A designed strategy is checked at every state when it is built.

    What is left is that the code plays as its schedule says, which is tried on random results.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    [link], corners = recorder.links, recorder.domain.corners
    claim = Claim.of(class_of(link).bound(link, corners.pooled()))  # type: ignore[union-attr]
    plays = min(_MOST_PLAYS, 2 + _MOST_GAINS // (recorder.cells * len(corners)))
    oracles = np.random.default_rng(0).integers(2, size=(plays, recorder.cells))
    tables, cause = recorder.linear(corners, oracles, shuffle=True), "under some results"
    require(tables.mass.max() < claim.mass + 1e-9, f"{cause}, a class plays too much weight")
    for gain, need in zip(tables.gain[:, :, 0].round().astype(np.int32), tables.need, strict=True):
        lost, won = gain.clip(min=0), gain < 0  # Indexed [game, class].
        is_fair = (won.sum(axis=1) <= 1).all() and not gain.sum(axis=1).any()
        require(is_fair, f"{cause}, a game is not between two classes at one weight")
        defeats = csr_array(lost.T) @ csr_array(won.astype(np.int32))
        winner = int(need.sum(axis=0).argmin())
        for rival in {*range(len(corners))} - {winner}:
            flow = maximum_flow(defeats, rival, winner).flow_value
            require(flow >= link.m, f"{cause}, too few defeats lead from a class to the winner")
    return claim, f"{link} plays as its schedule says, as it did under {plays} random oracles."
