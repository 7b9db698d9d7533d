"""What the reductions for slates share: features that know their slot, and the best assignment."""

from abc import abstractmethod
from typing import Any, Self, TypeVar

import numpy as np
from attrs import evolve, field, frozen, validators

from reductions import core
from reductions.core import Answers, Array, Features, Query, checks, settled
from reductions.data import Candidates, beside
from reductions.plugins.candidates import Layout
from reductions.plugins.slates.assignment import best_slates
from reductions.plugins.slates.kinds import SlateLog, open_to

S = TypeVar("S", bound=SlateLog)
T = TypeVar("T", bound=core.Problem)

_OWN_SCALE = 0.25
"""Of a slot's own copy of a feature, so that a penalty pulls the slots towards a shared model."""
_MOST_DENSE_SLOTS = 5
_CELLS_A_SCORE = 16


def in_slots(table: Features, slot: Array, slots: int, crossed: bool) -> Features:
    """Each row with its slot: as a number, or ``crossed`` with every feature for a linear model.

    Crossed, it has a flag for each slot, and then for each feature a shared copy and one for each
    slot. New features therefore come last either way.
    """
    if not crossed:
        return beside({"slot": slot[:, None].astype(float), "feature": table})
    if core.is_frame(table) or table.dtype.kind not in "biuf":
        try:
            table = np.asarray(table, dtype=float)
        except (TypeError, ValueError):
            cause = "features that are not numbers cannot be multiplied out by slot"
            advice = 'encode them first, or use a built-in learner such as "ridge"'
            raise core.InputError(f"{cause}; {advice}") from None
    flags = np.eye(slots)[slot]
    if not core.is_sparse(table) and slots <= _MOST_DENSE_SLOTS:
        checks.size(table.size * (slots + 1.0), "features for every slot")
        copies = table[:, :, None] * np.column_stack([slot >= 0, _OWN_SCALE * flags])[:, None]
        return np.hstack([flags, copies.reshape(len(table), table.shape[1] * (slots + 1))])
    from scipy import sparse

    cells = sparse.coo_matrix(table)
    shared = cells.col.astype(np.int64) * (slots + 1)
    places = np.tile(cells.row, 2), np.append(shared, shared + 1 + slot[cells.row])
    values = np.append(cells.data, _OWN_SCALE * cells.data)
    copies = sparse.csr_matrix((values, places), (len(slot), cells.shape[1] * (slots + 1)))
    return sparse.hstack([sparse.csr_matrix(flags), copies], format="csr")


def units_in_slots(units: core.Units, table: int, slots: int, crossed: bool) -> core.Units:
    """The ``units`` of an update, once `in_slots` has been applied to one ``table`` of ``X``."""
    if len(units.columns) <= table:
        return units
    centre, spread = units.columns[table]
    if crossed:
        from scipy import sparse

        # A centre is a multiple of the flags in every copy, so this holds for sums of slots too.
        centres = sparse.kron(
            centre[:, None], np.vstack([np.ones(slots), _OWN_SCALE * np.eye(slots)])
        )
        spreads = sparse.diags(spread.repeat(slots + 1))
        blocks: Any = [[sparse.identity(slots), None], [centres, spreads]]
        spread = sparse.block_array(blocks).tocsr()
        own = np.zeros(spread.shape[0]), spread
    else:
        own = np.append(0, centre), np.append(1, spread)
    return evolve(units, columns=(*units.columns[:table], own))


def pairs(
    X: Candidates, item: Array, slot: Array, slots: int, crossed: bool
) -> tuple[Candidates, Array]:
    """The contexts with a table of the distinct pairs of action and slot, and each pair's row."""
    keys, places = np.unique(item.astype(np.int64) * slots + slot, return_inverse=True)
    keys = keys if len(keys) else np.zeros(1, np.int64)  # A table of actions needs a row.
    table = in_slots(core.gather(X.actions, keys // slots), keys % slots, slots, crossed)
    return Candidates(X.contexts, table), places


@frozen(kw_only=True)
class SlateScoring(core.Reduction[S, T]):
    """The base of reductions that score each action in each slot, and take the best assignment.

    Args:
        interactions: Whether the learner gets the products of the context's features, the action's
            and the slot. By default linear learners do, since they could not order a slate without.
    """

    interactions: bool | None = field(default=None, validator=validators.optional(checks.flag))
    slots: int = settled(0)
    layout: Any = settled()

    respects_allowed = True

    @abstractmethod
    def _estimates(self, answers: Answers) -> Array:
        """What each action earns in each slot, indexed ``[row, slot, action]``."""

    @abstractmethod
    def _tables(self, problem: S, crossed: bool) -> Candidates:
        """Contexts and actions that are as wide as those which the layout joins."""

    def laid_out(self, problem: S, crossed: bool) -> Self:
        """The link with features for the ``problem``, ``crossed`` unless it says otherwise."""
        crossed = crossed if self.interactions is None else self.interactions
        layout = Layout.of(self._tables(problem, crossed), crossed)
        return evolve(self, slots=problem.slots, layout=layout)

    def train(self, problem: S, oracle: core.Oracle, seed: int) -> core.InverseReduction:
        link = self if self.layout else self.laid_out(problem, oracle.needs_interactions)
        induced = link.encode(problem, core.derive_seed(seed, 0))
        solution = core.solve(problem, induced, oracle, core.derive_seed(seed, 1))
        return Assigned(link, problem.k, (solution,))

    def resettle(self, problem: S, seed: int) -> Self:
        return evolve(self, layout=self.layout.widened(self._tables(problem, self.layout.crossed)))

    def scores(self, answers: Answers) -> Array:
        """Estimates from ``answers``, indexed ``[row, slot, action]``, or −∞ if barred."""
        checks.size(len(answers) * self.slots * answers.k, "a score for every row, slot and action")
        estimates = [self._estimates(block) for block in self._blocks(answers)]
        is_open = open_to(answers.query, self.slots, answers.k)
        return np.where(is_open, np.concatenate(estimates), -np.inf)

    def decode(self, answers: Answers) -> Array:
        return np.concatenate([best_slates(self.scores(b), b.query) for b in self._blocks(answers)])

    def _blocks(self, answers: Answers) -> list[Answers]:
        size = _CELLS_A_SCORE * self.slots * answers.k
        return [*map(answers.take, core.block_slices(len(answers), size))]


@frozen(eq=False)
class Assigned(core.InverseReduction):
    """Answers slates. Its scores are indexed ``[row, slot, action]``."""

    def predict(self, query: Query) -> Array:
        return self.reduction.decode(self.answers(query))

    def scores(self, query: Query) -> Array:
        return self.reduction.scores(self.answers(query))


def every_pair(X: Candidates, rows: Array, slots: int) -> tuple[Array, Array, Array, Array]:
    """Each candidate of ``rows`` in each slot: its row's place, the slot, its place, its item."""
    place, action, item = (each.repeat(slots) for each in X.listed(rows))
    return place, np.arange(len(place)) % slots, action, item
