"""The knockout: a match at each node of a tree, between the winners below it."""

from typing import Any

import numpy as np
from attrs import field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, Decoded, Oracle, checks, derive_seed, solve
from reductions.plugins.operators import matches
from reductions.plugins.operators.matches import Operator, S, T
from reductions.plugins.trees import TreeReduction


@frozen
class Knockout(Operator[S, T], TreeReduction[S, T]):
    """Decides among ``k`` choices by a knockout tournament, given a reduction for two.

    Each node of a tree plays the match between the winners of its subtrees. The regret is at most
    the sum of the games' regrets. An outcome is in ``k−1`` games, or ``depth`` if it is a class.
    ``OffsetTree`` and ``FilterTree`` are knockouts.

    Args:
        match: A reduction for two classes, costs or logged actions that calls its oracle once. In
            a log, the two propensities may sum to less than 1.
        tree: ``"balanced"``, ``"ladder"``, or nested pairs such as ``((0, 1), 2)``, which number
            the choices from 0.

    Examples:
        >>> import reductions as rd
        >>> print(rd.explain(Knockout(rd.BinaryOffset()) @ rd.Costing()).bound)
        reg ≤ (k−1)·r
    """

    match: Any = field(converter=matches.as_match)
    tree: Any = field(default="balanced", converter=checks.as_tuples)

    def train(self, problem: S, oracle: Oracle, seed: int) -> Decoded:
        tree, solutions = self.shape(problem.k), []

        def winners(pairs: Any, level: int) -> Array:
            induced = self.play(pairs, derive_seed(seed, 0, level))
            solutions.append(solve(problem, induced, oracle, derive_seed(seed, 1, level)))
            if level == tree.depth - 1:  # Nothing depends on who wins the final.
                return np.zeros(len(pairs), dtype=np.intp)
            referee = self._referee(solutions[-1], len(tree.levels[level]))
            return referee.predictor.predict(pairs.query)

        climb = self._climb if type(problem) in matches.OWN_CHOICE else self._carry_costs
        climb(problem, winners)
        return Decoded(self, problem.k, tuple(solutions))

    def _climb(self, problem: Any, winners: Any) -> None:
        """A row is about one choice, so it plays only while that choice wins."""
        tree, alive = self.shape(problem.k), np.arange(len(problem))
        won = getattr(problem, matches.OWN_CHOICE[type(problem)])  # The highest node so far.
        for level, nodes in enumerate(tree.levels):
            node = tree.parent[won]
            plays = node < nodes.stop  # The others have a bye.
            names, side = tree.names(nodes, problem.name), tree.side[won[plays]]
            pairs = matches.pairs_of(problem, alive[plays], names, node[plays] - nodes.start, side)
            stays = ~plays
            stays[plays] = self.advances(winners(pairs, level), side)
            through = np.flatnonzero(stays)
            alive, won = alive[through], np.where(plays, node, won)[through]

    def _carry_costs(self, problem: Any, winners: Any) -> None:
        """A row has a cost for every choice, so each node takes the cost of its winner."""
        tree = self.shape(problem.k)
        costs = np.zeros((len(problem), tree.root + 1))
        costs[:, : tree.k] = problem.costs
        for level, nodes in enumerate(tree.levels):
            left, right = (costs.take(child, axis=1) for child in tree.children[nodes].T)
            pairs, differ = matches.cost_pairs(
                problem, tree.names(nodes, problem.name), left, right
            )
            right_won = np.zeros_like(differ)
            right_won[differ] = winners(pairs, level)
            costs[:, nodes.start : nodes.stop] = np.where(right_won, right, left)

    def advances(self, winner: Array, side: Array) -> Array:
        """Whether each row goes on to the next level of the tree.

        Args:
            winner: The side that won the row's game, 0 or 1.
            side: The side that holds the row's class or logged action.
        """
        return np.asarray(winner == side)

    def decode(self, answers: Answers) -> Array:
        return super().decode(self._winners(answers, [*map(len, self.shape(answers.k).levels)]))

    def scores(self, answers: Answers) -> Array:
        return super().scores(self._winners(answers, [*map(len, self.shape(answers.k).levels)]))

    def games(self, problem: S) -> core.Term:
        """The most games that an outcome of ``problem`` is in."""
        one_path = matches.singles_out_one(problem)
        return self.depth(problem.k) if one_path else core.k_minus_one(problem.k)

    def bound(self, problem: S) -> Bound:
        source = "the induction of the Offset Tree appendix, Theorem 2.2"
        return self._bound_of(self.games(problem), problem, source)
