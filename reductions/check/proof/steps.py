"""Certifies some links on a domain: it chooses a rule, checks the corners and attacks the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.check.audit.arena import repeated
from reductions.check.proof import checking, hypotheses, margins, theorems, tournaments
from reductions.check.proof.certificate import Book
from reductions.check.proof.checking import Claim, Invalid
from reductions.check.proof.domains import Domain, Outcomes, OutOfReach, joined, range_of
from reductions.check.proof.recording import SQUARED_LOSS, Linear, Quadratic, Recorder
from reductions.core import (
    Answers,
    Array,
    Bound,
    PartialLabel,
    Quantile,
    Reduction,
    WeightedBinary,
    sum_by,
)
from reductions.core.incremental import Link
from reductions.plugins.multiclass import ProbabilityTree
from reductions.plugins.operators import Knockout, all_pairs, singles_out_one
from reductions.plugins.operators.matches import OWN_CHOICE

QUICK, MOST_INEQUALITIES = 40_000, 5_000_000
_MOST_ORACLES = 4096
_MOST_BLENDED = 12


class Inconsistent(OutOfReach):
    """An oracle without regret leaves some. ``cases`` may show it, as mixtures of ``corners``."""

    corners: Any = None
    cases: Iterable[Any] = ()


@frozen(eq=False)
class Step:
    """What was certified of some links, as they settled.

    ``rule`` names the argument. ``emitted`` gives the next link's domain, and ``cases`` the
    mixtures of corners and answers that need the constant. For an operator, ``match`` is the step
    of its match.
    """

    links: Link
    rule: str
    claim: Claim
    domain: Domain
    emitted: Callable[[], Domain]
    hypotheses: tuple[str, ...] = ()
    cases: Callable[[], Iterable[Any]] = tuple
    match: Step | None = None


def solving() -> Any:
    """Only finding a certificate, or a witness, needs SciPy's solvers."""
    return import_module("reductions.check.proof.solving")


def certify(links: Link, domain: Domain, book: Book, most: float = QUICK) -> Step:
    """An operator's own theorem is used if trying every oracle takes over ``most`` inequalities."""
    recorder = Recorder(links, domain)
    is_finite = recorder.options is not None and recorder.answers is not None
    count = recorder.inequalities if is_finite else np.inf
    if count > most and theorems.operator_of(links):
        return _operator(recorder, book)
    if theorems.behaves_as(links, ProbabilityTree):
        return _probability_tree(recorder)
    if recorder.options is None and isinstance(recorder.induced[0], SQUARED_LOSS):
        if recorder.cells**2 * max(len(domain.corners), recorder.cells) > 4 * MOST_INEQUALITIES:
            raise OutOfReach(f"{links} has too many estimates to check at every corner")
        tables = recorder.quadratic(domain.corners), recorder.quadratic(domain.between, True)
        return _regression(recorder, book, *tables, _decoder(recorder, tables[0]))
    if recorder.options is None:
        rule, claim, assumed = margins.certify(recorder)
        return Step(recorder.settled, rule, claim, domain, recorder.emitted, (assumed,))
    oracles = float(len(recorder.options)) ** min(recorder.cells, 100)
    is_one = len(links.links) == 1
    if count <= (MOST_INEQUALITIES if is_one else most) and oracles <= _MOST_ORACLES:
        return _few_answers(recorder, book)
    if tournaments.class_of(links):
        claim, assumed = tournaments.certify(recorder)
        emitted = partial(Domain.of_kind, WeightedBinary, 2)
        return Step(recorder.settled, "flow of defeats", claim, domain, emitted, (assumed,))
    if is_one and len(recorder.options) == 2 and len(recorder.induced) == 1:
        try:
            return _thresholds(recorder, book)
        except (Invalid, OutOfReach) as error:
            if not is_finite:
                raise OutOfReach(f"{links} gives real answers, and {error}") from error
    raise OutOfReach(
        f"{links} has {len(recorder.options)}^{recorder.cells} oracles; the limits are "
        f"{_MOST_ORACLES:,} oracles and {MOST_INEQUALITIES:,} inequalities"
    )


def _attack(claim: Claim, off_corners: Callable[[], Claim]) -> None:
    cause = "off the corners, or with other features and rows shuffled"
    try:
        if not claim.covers(off_corners()):
            raise OutOfReach(f"{cause}, the certificate's inequalities fail")
    except Invalid as error:
        raise OutOfReach(f"{cause}, {error}") from error


def _few_answers(recorder: Recorder, book: Book) -> Step:
    domain, oracles, declared = recorder.domain, recorder.oracles(), recorder.trace.bound()
    tables, y = recorder.linear(domain.corners, oracles), None
    has_floor = declared.consistency == "up to a floor"
    lost, paid = _unit_of(tables.need), _unit_of(tables.gain)

    def in_units(each: Linear) -> Linear:
        errors = each.errors / np.array([[lost], [paid]], dtype=float)
        need, gain = each.need / float(lost), each.gain / float(paid)
        return each._replace(need=need, gain=gain, errors=errors)

    tables = in_units(tables)

    def solve() -> Array:
        found = _one_for_one(tables, has_floor) if recorder.cells == 1 else None
        found = solving().multipliers(tables) if found is None else found
        if isinstance(found, tuple):
            error = Inconsistent(f"under {recorder.chain}, an oracle without regret leaves some")
            mixture = solving().worst_mixture(tables, *found, None)
            error.cases = [(mixture, recorder.options[oracles[found[0]]])]
            raise error
        return np.asarray(found)

    if declared.type != "error":
        y = book.numbers(tables[:3], solve)
    claim = checking.by_multipliers(tables, y)
    checking.require(has_floor or not claim.floor, "the multipliers do not cover every outcome")
    if y is None and claim.error is None:
        raise Inconsistent(f"under {recorder.chain}, an oracle without error leaves some")
    some = domain.between.some(max(12, int(200_000 * len(domain.corners) / tables.need.size)))
    between = in_units(recorder.linear(some, oracles, True))
    found = partial(checking.by_multipliers, between, y, True)
    if claim.error is not None and y is not None and not claim.covers(found()):
        claim = evolve(claim, error=None)  # Its regret bound may hold even so.
    _attack(claim, found)
    slope, error = (each and each * lost / paid for each in (claim.slope, claim.error))
    claim = evolve(claim, slope=slope, error=error, floor=claim.floor * lost)
    rule = "errors" if y is None else "multipliers"

    def cases() -> Any:
        return solving().linear_cases(tables, y, recorder.options[oracles])

    return Step(recorder.settled, rule, claim, domain, recorder.emitted, cases=cases)


def _one_for_one(tables: Linear, has_floor: bool) -> Array | None:
    """Multipliers for a link that keeps the answers: a rival is covered by the nearest answer."""
    gain = np.concatenate([0 * tables.gain[:, 0, :1], tables.gain[:, 0]], axis=1)
    unit = checking.ONE if has_floor else checking.ratio_of_units(tables)
    nearest = []
    for needs, gains in zip(tables.need / float(unit), gain, strict=True):
        short = (needs[:, None] - gains) / tables.own.clip(1e-300)
        apart = abs(short).max(axis=2)
        if not has_floor and apart.min(axis=1).max() > 1e-11:
            return None
        nearest.append((short.max(axis=2).clip(0) + 1e-6 * apart).argmin(axis=1))
    chosen = np.array(nearest)[:, :, None, None] == np.arange(1, gain.shape[1])
    return np.asarray(np.array([checking.ZERO, unit])[chosen * 1])


def _affine(recorder: Recorder) -> Array | None:
    """``[D | d]``: the scores, or the real answer, at each unit vector and at 0."""
    probes = np.eye(recorder.cells + 1, recorder.cells, dtype=int)
    answers, scores = recorder.decoded(probes * 1.0 if recorder.options is None else probes)
    if recorder.answers is None:
        outputs = answers.reshape(len(probes), -1)
    elif scores is None or scores.shape[1:] != (len(recorder.answers),):
        return None
    else:
        outputs = scores - scores[:, :1]
    return np.asarray(np.vstack([outputs[:-1] - outputs[-1], outputs[-1]]).T)


def _shares(tables: Quadratic) -> Array:
    heaviest = tables.mass.argmax()
    if not (tables.weight[:, heaviest] > 0).all():
        raise OutOfReach("a subproblem's share of the mass depends on the outcome")
    return np.asarray(tables.weight[:, heaviest] / tables.mass[heaviest])


def _decoder(recorder: Recorder, tables: Quadratic, matrix: Array | None = None) -> Array:
    """The decoder as ``[D | d]``. Scores are scaled to be losses at the best estimates."""
    matrix = _affine(recorder) if matrix is None else matrix
    if matrix is not None and recorder.answers is None:
        return matrix
    best = np.vstack([tables.moment / _shares(tables)[:, None], tables.mass])
    gaps = tables.truth - tables.truth[0]
    if matrix is None:  # Infer the scores from the encoding. The attack then tests the decoder.
        return np.asarray(np.linalg.lstsq(best.T, gaps.T)[0].T)
    scored = matrix @ best
    if not (scored * gaps).sum() > 0:
        raise OutOfReach("the best estimates do not score answers by their losses")
    return np.asarray(matrix * (scored * gaps).sum() / (scored**2).sum())


def _regression(
    recorder: Recorder, book: Book, corners: Quadratic, between: Quadratic, decoder: Array
) -> Step:
    share, is_direct = _shares(corners), recorder.options is None
    check: Callable[..., Claim]
    unit = checking.ONE
    if recorder.answers is None:
        rule, check = "linear code", checking.by_linear_code
        root = np.sqrt(share)
        _, gains, directions = np.linalg.svd(decoder[:, :-1] / root)
        numbers: Any = _gain(corners, share, decoder, float(gains[0] ** 2))
        estimates = corners.moment[:, 0] / corners.weight[:, 0].clip(1e-300) + directions[0] / root
        cases: Any = partial(list, [(1.0 * (np.arange(len(corners.mass)) == 0), estimates)])
    else:
        rule, check, numbers = "argmax", checking.by_argmax, np.zeros(0)
        unit = _unit_of(corners.truth)
        corners, between = (t._replace(truth=t.truth / float(unit)) for t in (corners, between))
        decoder = decoder / float(unit)
        if is_direct and len(decoder) <= _MOST_BLENDED:
            solve = lambda: solving().blends(corners, share, decoder)  # noqa: E731
            numbers = book.numbers((*corners, decoder), solve, otherwise=numbers)
        cases = lambda: solving().argmax_cases(corners, share, decoder)  # noqa: E731
    claim = check(corners, share, decoder, numbers)
    _attack(claim, partial(check, between, share, decoder, numbers, True))
    claim = evolve(claim, slope=claim.slope and claim.slope * unit**2)
    assumed = ()
    if is_direct:
        book.compare(corners[:4], decoder)
        best = (corners.moment / corners.weight.clip(1e-300)).T
        assumed = (hypotheses.attack_decoder(recorder, decoder, best),)  # type: ignore[assignment]
    return Step(recorder.settled, rule, claim, recorder.domain, recorder.emitted, assumed, cases)


def _unit_of(losses: Array) -> Fraction:
    """A power of ten that brings losses near 1, where the checker's allowance for rounding fits."""
    largest = abs(losses).max() or 1
    return checking.ONE if 0.01 <= largest <= 1000 else Fraction(10) ** int(np.log10(largest))


def _gain(tables: Quadratic, share: Array, decoder: Array, eigenvalue: float) -> Fraction:
    """The eigenvalue if it is a small fraction, and otherwise a little more."""
    try:
        checking.by_linear_code(
            tables, share, decoder, gain := checking.small(eigenvalue) or checking.ZERO
        )
    except Invalid:
        return checking.rounded_up(Fraction(eigenvalue * (1 + 1e-12)), 12)
    return gain


def _thresholds(recorder: Recorder, book: Book) -> Step:
    """Subproblems whose answers move the decoder alike are a ladder of thresholds."""
    domain, none = recorder.domain, np.zeros((1, recorder.cells), dtype=int)
    if (matrix := _affine(recorder)) is None:
        raise OutOfReach("it gives no scores")
    if isinstance(domain.corners.table, Quantile):
        return _quantile(recorder, matrix)
    both = recorder.linear(domain.corners, none), recorder.linear(domain.between, none, True)
    moves = np.round(matrix[:, :-1] / (abs(matrix[:, :-1]).max() or 1), 9) + 0.0
    group = np.unique(moves, axis=1, return_inverse=True)[1].ravel()
    order = np.argsort(-both[0].gain[0, :, 0].sum(axis=1), kind="stable")
    ladders = [order[group[order] == each] for each in np.unique(group[moves.any(axis=0)])]
    if min(map(len, ladders), default=0) < 2:
        raise OutOfReach("its subproblems are no ladders of thresholds")
    corners, inner = checking.as_regression(both[0], ladders, recorder.truth(domain.corners))
    between, found = checking.as_regression(both[1], ladders, recorder.truth(domain.between), True)
    _attack(inner, lambda: found)
    decoder = _decoder(recorder, corners, matrix[:, [*(steps[0] for steps in ladders), -1]])
    step = _regression(recorder, book, corners, between, decoder)
    whole = np.zeros(matrix.shape)
    for steps, column in zip([*ladders, [-1]], decoder.T, strict=True):
        whole[:, steps] = column[:, None]
    assumed = hypotheses.attack_decoder(recorder, whole, np.zeros((0, recorder.cells)))
    claim = evolve(step.claim.then(inner), mass=inner.mass)
    return Step(step.links, f"thresholds, {step.rule}", claim, domain, step.emitted, (assumed,))


def _quantile(recorder: Recorder, decoder: Array) -> Step:
    """Pinball loss bends at the target, so every threshold and every answer is a corner."""
    domain, count = recorder.domain, recorder.cells
    step, start = decoder[0, 0], decoder[0, -1]
    low, high = range_of(domain.corners.table)
    grid = start + step * np.arange(2 * count + 1) / 2
    is_even = np.allclose(decoder[0, :-1], step, 1e-11, 0)
    checking.require(is_even and grid[0] <= low < high <= grid[-1], "they do not span the target")
    targets = np.unique(grid.clip(low, high))
    corners = domain.corners.take(np.arange(1)).table
    corners = Outcomes.of(evolve(repeated(corners, len(targets)), target=targets))

    def tables(outcomes: Outcomes) -> tuple[Linear, Array, Array]:
        table = recorder.chain.accept(outcomes.table)
        answers = np.union1d(grid, table.target)
        losses = sum_by(table.task, table.mass[:, None] * table.losses(answers), len(outcomes))
        climbed = ((answers[:, None] - start) / step - np.arange(count)).clip(0, 1)
        none = np.zeros((1, count), dtype=int)
        return recorder.linear(outcomes, none, outcomes is not corners), losses.T, climbed

    linear, losses, climbed = tables(corners)
    ratio = (losses[0, -1] - losses[-1, -1]) / (linear.gain[0, :, 0, -1].sum() or np.inf)
    slope = checking.small(ratio) or Fraction(ratio)
    claim = checking.by_ladder(linear, losses, climbed, slope)
    _attack(claim, partial(checking.by_ladder, *tables(domain.between), slope, True))
    assumed = hypotheses.attack_decoder(recorder, decoder, np.zeros((0, count)))
    return Step(recorder.settled, "ladder", claim, domain, recorder.emitted, (assumed,))


def _probability_tree(recorder: Recorder) -> Step:
    """Each node must regress the side of the classes below it, and the decoder multiply them."""
    [link], corners = recorder.links, recorder.domain.corners
    tree, tables = link.shape(k := corners.table.k), recorder.quadratic(corners)
    sides = [[np.isin(range(k), tree.leaves(c)) for c in pair] for pair in tree.children[k:]]
    left, right = np.swapaxes(sides, 0, 1)
    labels = tables.truth + (recorder.answers is not None) * tables.own
    exact = checking.Exact(tables.weight, tables.moment, labels)
    weight, moment, own = exact.tables
    is_tree = exact.equal(weight, (left | right) @ own) and exact.equal(moment, right @ own)
    estimates = np.random.default_rng(0).uniform(-0.2, 1.2, (200, k - 1))
    chance = estimates.clip(0, 1)[:, :, None]
    expected = np.where(right, chance, np.where(left, 1 - chance, 1)).prod(axis=1)
    found, _ = recorder.decoded(estimates)
    if recorder.answers is not None:
        found, expected = expected[np.arange(len(found)), found], expected.max(axis=1)
    checking.require(is_tree and np.allclose(found, expected), "it is no tree of probabilities")
    depth, root = Fraction(tree.depth), recorder.answers is not None
    claim = Claim((2 + 2 * root) * depth, depth, root=root)
    assumed = f"The decoder of {link} multiplies the estimates along each class's path."
    return Step(link, "probability tree", claim, recorder.domain, recorder.emitted, (assumed,))


@frozen
class _Game(Reduction[Any, Any]):
    """One game of a settled operator, played and decoded by the operator's own code."""

    operator: Any

    @property
    def kinds(self) -> Any:  # type: ignore[override]
        return self.operator.kinds

    def encode(self, problem: Any, seed: int) -> Any:
        return self.operator.play(problem, seed)

    def decode(self, answers: Answers) -> Any:
        return self.operator._referee(answers.solutions[0], 1).predictor.predict(answers.query)

    def scores(self, answers: Answers) -> Any:
        return self.operator._referee(answers.solutions[0], 1).predictor.scores(answers.query)

    def bound(self, problem: Any) -> Bound:
        return Bound()

    def __str__(self) -> str:
        return str(self.operator.match)


def _operator(recorder: Recorder, book: Book) -> Step:
    """The match is certified on every game that the domain can pose."""
    domain, [link] = recorder.domain, recorder.links
    corners, between = (link.accept(each.table) for each in (domain.corners, domain.between))
    probes = _games(between, domain.between)
    pairs = Domain(_games(corners, domain.corners), probes if corners.k == 2 else probes.some(300))
    is_knockout, k = isinstance(link, Knockout), corners.k
    match = certify(_Game(link), pairs, book)
    if singles_out_one(corners) and singles_out_one(between):
        games = link.shape(k).depth if is_knockout else k - 1
    else:
        games = k - 1 if is_knockout else k * (k - 1) // 2
    claim = Claim(checking.ONE, Fraction(games)).then(evolve(match.claim, error=None))
    if claim.slope is None:
        raise OutOfReach(f"the match of {link} has no regret bound")
    if not is_knockout:  # Its games do not depend on the answers, so their mass can be measured.
        measured = _growth(recorder, domain.corners)
        if _growth(recorder, domain.between) <= measured * (1 + 1e-9):
            claim = evolve(claim, mass=min(claim.mass, measured))
    rule = "knockout" if is_knockout else "round robin"
    return Step(link, rule, claim, domain, match.emitted, match.hypotheses, match=match)


def _growth(recorder: Recorder, outcomes: Outcomes) -> Fraction:
    exact = checking.Exact(recorder.once(outcomes).total(lambda p: p.importance()), outcomes.mass)
    return exact.growth(*exact.tables)


def _games(table: Any, outcomes: Outcomes) -> Outcomes:
    """Every pair of choices in every outcome, either way round.

    Tied costs sit out, but they are corners of the costs that do play.
    """
    pairs = all_pairs(table)
    games = Outcomes.of(pairs)
    if isinstance(table, PartialLabel):  # Two actions' rows stand for the whole of their context.
        games = Outcomes(pairs, np.repeat(outcomes.mass, len(games) // len(outcomes)))
    games, own = games.distinct(), OWN_CHOICE.get(type(table))
    if not own and len(games):
        row = games.take(np.arange(1)).table.take(np.arange(1))
        ties = (evolve(row, costs=np.full((1, 2), end)) for end in range_of(table))
        games = joined([games, *map(Outcomes.of, ties)])
    columns = games.table.columns
    turned = {own: 1 - columns[own]} if own else {"costs": columns["costs"][:, ::-1]}
    return joined([games, evolve(games, table=evolve(games.table, **turned))]).distinct()
