"""The reduction that a designed linear code defines."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen

from reductions import core
from reductions.core import Answers, Array, Bound, InputError, M, R, Regression, checks, symbol
from reductions.plugins.design.code_search import best_code, centred
from reductions.plugins.losses import ForTable, LossTable, padded


@frozen(kw_only=True)
class DesignedCode(ForTable[Regression]):
    """Regresses a few targets of the class, estimates each answer's loss, and takes the least.

    The losses are estimated by weighted least squares. With ``G = Σ share·target·targetᵀ``,
    ``reg ≤ √(c·r)``, where ``c`` is the largest ``dᵀG⁺d`` over the differences ``d`` of two
    answers' losses, all modulo constants. ``rd.design`` fills in the arguments.

    Args:
        table: The losses, indexed ``[class, answer]``. By default, those of the problem.
        classes: The names of its rows, if they have any.
        answers: The names of its columns.
        targets: Numbers in [0, 1], indexed ``[regression, class]``, which must span every ``d``.
            By default, training designs those with the least ``c``.
        shares: Each regression's share of the mass, in any unit. By default they are equal.
        two_valued: Whether a target ``g`` between 0 and 1 becomes two rows, with targets 1 and 0
            and masses ``g`` and ``1 − g``. A model sets it if its learner is a classifier.

    Examples:
        >>> import reductions as rd
        >>> table = [[0, 1, 0.3], [1, 0, 0.3]]  # The third answer abstains.
        >>> model = rd.CostSensitiveClassifier("DesignedCode", "table", cost_table=table)
        >>> model.fit([[0], [1], [1], [2]], [0, 0, 1, 1]).predict([[0], [1], [2]]).tolist()
        [0, 2, 1]
    """

    kinds: ClassVar[dict[Any, Any]] = {LossTable: Regression}
    default_learner: ClassVar[str] = "logistic"
    """The targets' means are probabilities, which ridge fits much less well."""

    targets: Any = field(default=None, converter=checks.as_tuples)
    shares: Any = field(default=None, converter=checks.as_tuples)
    two_valued: bool = field(default=False, validator=checks.flag)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.targets is None and self.shares is None:
            return
        targets = checks.numbers(self.targets, "a target")
        if self.table is None or targets.shape[1:] != (len(self.table),):
            raise InputError(
                "DesignedCode: targets need a table, and a column for each of its rows"
            )
        checks.require((targets >= 0) & (targets <= 1), targets, "a target", "it must be in [0, 1]")
        shares = checks.numbers(self.shares or [1] * len(targets), "a share")
        if shares.shape != (len(targets),) or (shares <= 0).any():
            raise InputError("DesignedCode: each row of the targets needs a share above 0")
        missed = np.array(self.table) - targets.T @ self._decoder()[:-1]
        if abs(centred(missed)[0]).max() > 1e-11 * np.abs(self.table).max():
            raise InputError("DesignedCode: the targets do not determine which answer is best")

    def designed(self, show: Callable[[str], object] = str) -> tuple[Self, float]:
        """The best code for its table, and a lower bound. ``show`` takes lines of progress."""
        code, lower = best_code(self.table, show)
        return evolve(self, targets=code.targets, shares=code.shares), lower

    def settle(self, problem: LossTable, seed: int) -> Self:
        if self.targets:
            return self
        return evolve(self, table=self.table or problem.matrix).designed()[0]

    def summarise(self, problem: LossTable) -> LossTable:
        return problem.extremes(problem.label)  # Any rows carry the table.

    def encode(self, problem: LossTable, seed: int) -> Regression:
        share = self._share
        checks.size(len(problem) * len(share), f"{len(share)} regressions on {len(problem):,} rows")
        names = core.Names(len(share), lambda t: f"target {t + 1}")
        target = np.array(self.targets, dtype=float).T.take(problem.label, 0, mode="clip")
        if np.ptp(share):
            coded = problem.branch(
                Regression, names, target=target, mass=np.outer(problem.mass, share)
            )
        else:  # Then the regressions share their rows, which learners are quicker with.
            coded = evolve(problem, mass=problem.mass * share[0]).branch(
                Regression, names, target=target
            )
        if not (self.two_valued and np.mod(self.targets, 1).any()):
            return coded
        coded = coded.flat()
        odds = np.column_stack([1 - coded.target, coded.target])
        rows, is_one = np.nonzero(odds)
        return evolve(
            coded.take(rows), target=1.0 * is_one, mass=coded.mass[rows] * odds[rows, is_one]
        )

    def scores(self, answers: Answers) -> Array:
        """How far each loss is below the first by the ``answers``, over the table's largest gap."""
        decoder = core.divide(self._decoder(), np.ptp(self.table, axis=1).max())
        return -padded(answers.all() @ decoder[:-1] + decoder[-1], len(answers), answers.k)

    def bound(self, problem: LossTable) -> Bound:
        c = symbol("c", self.settle(problem, 0).constant, "the code's pairwise constant")
        source = "Cauchy–Schwarz on the two answers' estimated losses; derived here"
        return Bound(regret=core.sqrt(c * M * R), source=source)

    @property
    def constant(self) -> float:
        """``c``, for a link that has its targets."""
        scaled = self._decoder()[:-1] / np.sqrt(self._share)[:, None]
        return float(max(((scaled - a[:, None]) ** 2).sum(axis=0).max() for a in scaled.T))

    @property
    def _share(self) -> Array:
        shares = np.array(self.shares or [1] * len(self.targets), dtype=float)
        return np.asarray(shares / shares.sum())

    def _decoder(self) -> Array:
        """Each answer's loss, less the first's, as an affine function of the targets' means."""
        targets, root = np.array(self.targets, dtype=float).T, np.sqrt(self._share)
        table = np.array(self.table)
        losses = table - table[:, :1]
        mean_target, mean_loss = targets.mean(axis=0), losses.mean(axis=0)
        fit = np.linalg.lstsq((targets - mean_target) * root, losses - mean_loss, rcond=1e-12)[0]
        slopes = root[:, None] * fit
        return np.vstack([slopes, mean_loss - mean_target @ slopes])
