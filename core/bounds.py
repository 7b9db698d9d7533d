"""A theorem as a value, with its hypotheses: it composes, evaluates and prints."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from attrs import converters, evolve, field, frozen

from reductions.core.arrays import Array, dense, divide, sum_by
from reductions.core.errors import ChainError
from reductions.core.notation import subscript
from reductions.core.pointwise import answers_of
from reductions.core.terms import Symbol, Term, symbol, term


@frozen
class Hypothesis:
    """What a bound assumes of the problem that its link is given.

    >>> uniform = Hypothesis("uniform logging", lambda p: np.allclose(p.propensity, 1 / p.k))

    Args:
        text: How it prints.
        test: Whether a problem meets it. The problem is an exact table, and may have many tasks.
    """

    text: str
    test: Callable[[Any], Any] = field(eq=False)

    @classmethod
    def within(cls, column: str, low: float, high: float) -> Hypothesis:
        """Every entry of a ``column``, such as ``"costs"``, is from ``low`` to ``high``."""
        return cls(f"{column} in [{low:g}, {high:g}]", partial(_is_within, column, low, high))

    @classmethod
    def margin(cls, gap: float) -> Hypothesis:
        """In each context, the best answer's expected loss is ``gap`` or more below every other's.

        For binary labels that is Massart's condition, ``|2·P(1|x) − 1| ≥ gap``.
        """
        return cls(f"a margin of at least {gap:g} in every context", partial(_has_margin, gap))


def _is_within(column: str, low: float, high: float, problem: Any) -> bool:
    values = dense(problem.columns[column])
    return bool(((low <= values) & (values <= high)).all())


def _has_margin(gap: float, problem: Any) -> bool:
    if (answers := answers_of(problem.__class__, problem.k)) is None:
        raise ChainError(f"a margin needs a kind with a few answers, which {problem.kind} is not")
    cell, cells = problem.cells()
    mass = sum_by(cell, problem.mass * problem.importance(), cells)
    totals = sum_by(cell, problem.mass[:, None] * problem.losses(answers), cells)
    first, second = np.sort(totals, axis=1)[:, :2].T
    return bool((divide(second - first, mass) >= gap * (1 - 1e-12))[mass > 0].all())


R = symbol("R", None, "the induced problem's regret, summed over its mass")
"""In a bound: the induced problem's regret, summed over its mass."""
E = symbol("E", None, "the induced problem's error, summed over its mass")
"""In a bound: the induced problem's error, summed over its mass."""
M = symbol("M", None, "the source problem's mass")
"""In a bound: the source problem's mass."""

_POOLED = {
    "r": symbol("r", None, "the oracle's regret, pooled over subproblems by mass"),
    "err": symbol("err", None, "the oracle's error rate, pooled over subproblems by mass"),
    "r̄": symbol("r̄", None, "the mean of each subproblem's regret over its squared range"),
}
_K = re.compile(r"(?<![A-Za-z_])k(?![A-Za-z_])")


def _sentences(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(dict.fromkeys(value))


def _hypotheses(value: Hypothesis | Iterable[Hypothesis]) -> tuple[Hypothesis, ...]:
    given = [value] if isinstance(value, Hypothesis | str) else list(value)
    if not all(isinstance(each, Hypothesis) for each in given):
        raise TypeError(f"assumes takes Hypothesis(text, test), not {value!r}")
    return tuple({each.text: each for each in given if isinstance(each, Hypothesis)}.values())


@frozen(kw_only=True, repr=False)
class Bound:
    """What a reduction guarantees. ``Bound()`` guarantees nothing.

    The formulas are in unnormalised ``R``, ``E`` and ``M``, summed over tasks and calls, because
    those compose by substitution. They must be concave, and grow with each of the three.

    >>> from reductions.core import sqrt
    >>> bound = Bound(regret=sqrt(2 * M * R), mass=k_of(8))
    >>> print(bound, bound(0.01), bound.latex())
    reg ≤ √(2k·r) 0.4 \\mathrm{reg} \\le \\sqrt{2k\\,r}

    Args:
        regret: The source's regret is at most this.
        error: The source's error is at most this.
        mass: The induced problem has at most this many times the source's mass.
        span: The largest range ``B`` of an induced target, to claim that ``r ≤ B²·r̄`` as well.
        source_mass: What to print for ``M``. It is 1 unless the source has importance weights.
        conditions: Remarks on when the printed form applies. The audit does not read them.
        source: Where the theorem comes from.
        assumes: Hypotheses that the audit can test. Nothing is claimed of a problem that fails one.
    """

    regret: Term | None = field(default=None, converter=converters.optional(term))
    error: Term | None = field(default=None, converter=converters.optional(term))
    mass: Term = field(default=term(1), converter=term)
    span: Term | None = None
    source_mass: Term = field(default=term(1), converter=term)
    conditions: tuple[str, ...] = field(default=(), converter=_sentences)
    source: tuple[str, ...] = field(default=(), converter=_sentences)
    assumes: tuple[Hypothesis, ...] = field(default=(), converter=_hypotheses)

    @property
    def formula(self) -> Term | None:
        """The best that is known about the source's regret, which its error always covers."""
        return self.error if self.regret is None else self.regret

    @property
    def type(self) -> str:
        """``"regret"``; ``"error"`` if it needs the oracle to make few errors; or ``"none"``."""
        if self.formula is None:
            return "none"
        return "error" if self.formula.mentions("E") else "regret"

    @property
    def consistency(self) -> str:
        """What the theorem says an oracle without regret leaves behind."""
        if self.type != "regret":
            return "no"
        return "yes" if self(0.0) < 1e-12 else "up to a floor"

    @property
    def scales_with_mass(self) -> bool:
        """Whether doubling every mass doubles the bound, as it does the regret."""
        c = np.array([1.0, 2.0])
        once, twice = (self.limits(0.3 * c, 0.7 * c, c) / c).T
        return bool(((once * (1 - 1e-9) <= twice) & (twice <= once * (1 + 1e-9))).all())

    def then(self, inner: Bound) -> Bound:
        """The bound of this link followed by ``inner``. It never claims more than either."""
        known = {"R": inner.formula, "E": inner.error}
        below = {
            name: formula.substitute({"M": self.mass * M})
            for name, formula in known.items()
            if formula is not None
        }

        def through(formula: Term | None) -> Term | None:
            if formula is None or any(formula.mentions(name) for name in known.keys() - below):
                return None
            return formula.substitute(below)

        return Bound(
            regret=through(self.regret),
            error=through(self.error),
            mass=self.mass * inner.mass,
            span=inner.span,
            source_mass=self.source_mass,
            conditions=self.conditions + inner.conditions,
            source=self.source + inner.source,
            assumes=self.assumes + inner.assumes,
        )

    def limits(self, regret: Any, error: Any, mass: Array) -> Array:
        """The most source regret, then error, that it allows.

        Args:
            regret: The induced problem's ``R``.
            error: Its ``E``.
            mass: The source's ``M``. All three have an entry for each case.
        """
        limits = np.full((2, len(mass)), np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            for row, formula in enumerate([self.formula, self.error]):
                if formula is not None:
                    limits[row] = formula.evaluate(R=regret, E=error, M=mass)
        return np.asarray(np.fmin(limits, np.inf))  # No mass times no limit is no limit.

    def pooled(self, scaled: bool = False) -> Term | None:
        """The formula for the worst case of mass, in the oracle's average regret or error.

        Args:
            scaled: Whether to state it in the scaled regret ``r̄``, if there is a ``span``.
        """
        if self.formula is None:
            return None
        r = self.span**2 * _POOLED["r̄"] if scaled and self.span else _POOLED["r"]
        induced = self.mass * self.source_mass
        return self.formula.substitute(
            {"M": self.source_mass, "R": induced * r, "E": induced * _POOLED["err"]}
        )

    def __call__(self, r: Any) -> Any:
        """The most that the source can lose when the oracle's pooled regret (or error) is ``r``."""
        pooled = self._forms[0] if self._forms else None
        return np.inf + 0 * r if pooled is None else pooled.evaluate(r=r, err=r) + 0 * r

    @cached_property
    def _forms(self) -> list[Term]:
        forms = [self.pooled(), self.span and self.pooled(scaled=True)]
        return [form for form in dict.fromkeys(forms) if form is not None]

    def spell(self, numeric: bool = False, *, keep_measured: bool = False) -> str:
        """The bound as the papers write it.

        Args:
            numeric: Whether to put numbers in place of its symbols.
            keep_measured: Whether, even so, symbols that were measured on the data stay.
        """
        if self.formula is None:
            return "no bound"
        forms = [str(form.numeric(keep_measured) if numeric else form) for form in self._forms]
        return " ≤ ".join([self._subject, *forms])

    def latex(self) -> str:
        """The bound as LaTeX, for math mode. A notebook shows it so."""
        if self.formula is None:
            return r"\text{no bound}"
        forms = [form.latex() for form in self._forms]
        return r" \le ".join([rf"\mathrm{{{self._subject}}}", *forms])

    def legend(self) -> list[str]:
        """A line for each symbol in the printed bound."""
        return [
            f"{s.name}{'' if s.value is None or s.measured else f' = {s.value:.4g}'}: {s.meaning}"
            for s in self.symbols()
        ]

    def symbols(self) -> list[Symbol]:
        """The symbols in the printed bound that have a meaning."""
        return [*{s.name: s for form in self._forms for s in form.symbols() if s.meaning}.values()]

    @property
    def _subject(self) -> str:
        return "error" if self.regret is None else "reg"

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def __str__(self) -> str:
        return self.spell()

    def __repr__(self) -> str:
        return f"<Bound {self}>"


def named_apart(bounds: Sequence[Bound], sizes: Sequence[int]) -> list[Bound]:
    """The bounds with the link's number on any ``k``, or other symbol, that has changed value."""
    values: dict[str, float | None] = {}

    def renamed(formula: Term, link: int) -> Term:
        new, mark = {}, subscript(link + 1)
        for each in formula.symbols():
            name, meaning = each.name, f"{each.meaning} at link {link + 1}"
            if sizes[link] != sizes[0] and _K.search(name):
                name = _K.sub(f"k{mark}", name)
                meaning += f", where k{mark} = {sizes[link]}" * (len(name) > 2)
            elif values.setdefault(name, each.value) != each.value:
                name += mark
            if name != each.name:
                new[each.name] = symbol(name, each.value, meaning, measured=each.measured)
        return formula.substitute(new)

    def apart(bound: Bound, link: int) -> Bound:
        parts = {name: getattr(bound, name) for name in ("regret", "error", "mass", "span")}
        terms: dict[str, Any] = {n: renamed(f, link) for n, f in parts.items() if f is not None}
        return evolve(bound, **terms)

    return [apart(bound, link) for link, bound in enumerate(bounds)]


def k_of(k: int) -> Term:
    """The symbol ``k``, with the value ``k``."""
    return symbol("k", k, "the number of classes or actions")


def k_minus_one(k: int) -> Term:
    """The symbol ``(k−1)``, for a problem of size ``k``."""
    return symbol("(k−1)", k - 1, "one less than the number of classes or actions")


def unless_one(name: str, value: float, meaning: str, *, measured: bool = False) -> Term:
    """A factor that is left out of print where it is 1, as under a paper's usual conditions.

    It takes the ``name``, ``value``, ``meaning`` and ``measured`` of `symbol`.
    """
    return term(1) if abs(value - 1) < 1e-12 else symbol(name, value, meaning, measured=measured)
