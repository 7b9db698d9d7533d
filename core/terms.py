"""Just enough algebra to compose bounds and print them as the papers do."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from reductions.core.notation import LATEX, PLAIN, Notation


@frozen
class Symbol:
    name: str
    value: float | None
    """``None`` for a variable."""
    meaning: str = field(eq=False)
    measured: bool = field(default=False, eq=False)


@frozen
class _Applied:
    """A function of some terms: a root, a power, a minimum, or one that the author names."""

    name: str | Fraction
    """A fraction is an exponent."""
    arguments: tuple[Term, ...]
    function: Callable[..., Any] | None = None

    def of(self, *values: Any) -> Any:
        if isinstance(self.name, Fraction):
            return np.power(values[0], float(self.name))
        return self.function(*values) if self.function else reduce(np.minimum, values)


_Atom = Symbol | _Applied
_Powers = tuple[tuple[_Atom, int], ...]
_HALF = Fraction(1, 2)


@frozen
class Term:
    """A formula. Build it from ``R``, ``E``, ``M``, numbers and symbols with ``+ - * / **``.

    `sqrt`, `minimum`, `transform` and `psi_inverse` give the rest.

    >>> from reductions.core import M, R
    >>> minimum(2 * M ** (1 / 3) * R ** (2 / 3), M)
    min(2·M^(1/3)·R^(2/3), M)

    Args:
        products: The summands, each a number and the powers of its factors.
    """

    products: tuple[tuple[float, _Powers], ...]

    def __add__(self, other: Term | float) -> Term:
        return _collect([*self.products, *term(other).products])

    def __mul__(self, other: Term | float) -> Term:
        others = term(other).products
        return _collect((a * b, left + right) for a, left in self.products for b, right in others)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Term:
        return self * -1

    def __sub__(self, other: Term | float) -> Term:
        difference = self + -term(other)
        if len(difference.products) < 2 or difference._varies():
            return difference
        # Kept in one piece, so that (k − 1)·R is not multiplied out.
        name, measured = str(difference).replace(" ", ""), any(s.measured for s in self.symbols())
        return symbol(f"({name})", difference.evaluate(), measured=measured)

    def __rsub__(self, other: float) -> Term:
        return term(other) - self

    def __pow__(self, exponent: float | Fraction) -> Term:
        if exponent == 1:
            return self
        power = Fraction(float(exponent)).limit_denominator(10**6)
        whole = int(power)
        if power == whole >= 0:
            return prod([self] * whole, start=term(1))
        if power == whole and len(self.products) == 1:
            ((number, powers),) = self.products
            return Term(((number**whole, tuple((a, p * whole) for a, p in powers)),))
        return _apply(_Applied(power, (self,)))

    def __truediv__(self, other: Term | float) -> Term:
        return self * term(other) ** -1

    def __rtruediv__(self, other: float) -> Term:
        return self**-1 * other

    def __lt__(self, other: Term | float) -> bool:
        if self._varies() or term(other)._varies():
            raise TypeError(
                f"which of {self} and {other} is less depends on the oracle, so Python's min() "
                "cannot tell; write minimum(a, b), from reductions.core"
            )
        return bool(self.evaluate() < term(other).evaluate())

    def __gt__(self, other: Term | float) -> bool:
        return term(other) < self

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any) -> Any:
        """NumPy's scalars and its ``sqrt`` and ``minimum`` work as ours do."""
        if method != "__call__" or ufunc not in _UFUNCS or any(map(np.ndim, inputs)):
            return NotImplemented
        return _UFUNCS[ufunc](term(inputs[0]), *(_plain(value) for value in inputs[1:]))

    def symbols(self) -> Iterator[Symbol]:
        """Every symbol in it, repeats included."""
        for _, powers in self.products:
            for atom, _ in powers:
                if isinstance(atom, Symbol):
                    yield atom
                else:
                    yield from (each for part in atom.arguments for each in part.symbols())

    def mentions(self, name: str) -> bool:
        """Whether it has a symbol called ``name``."""
        return any(symbol.name == name for symbol in self.symbols())

    def substitute(self, terms: Mapping[str, Term | float]) -> Term:
        """The term with symbols replaced, all at once, by what ``terms`` gives for their names."""
        if not any(each.name in terms for each in self.symbols()):
            return self
        return self._mapped(lambda each: terms.get(each.name, _alone(each)))

    def numeric(self, keep_measured: bool = False) -> Term:
        """The term with a number in place of every symbol but the variables.

        Args:
            keep_measured: Whether symbols that were measured on the data stay too.
        """

        def number(each: Symbol) -> Term | float:
            stays = each.value is None or (keep_measured and each.measured)
            return _alone(each) if stays else float(each.value or 0)

        return self._mapped(number, in_numbers=True)

    def evaluate(self, **variables: Any) -> Any:
        """The value, given numbers or arrays for the ``variables``."""
        total: Any = 0
        for number, powers in self.products:
            product: Any = np.float64(number)
            for atom, power in powers:
                if isinstance(atom, _Applied):
                    value = atom.of(*[part.evaluate(**variables) for part in atom.arguments])
                else:
                    value = variables[atom.name] if atom.value is None else atom.value
                product = product * (value if power == 1 else np.float_power(value, power))
            total = total + product
        return total

    def latex(self) -> str:
        """The term as LaTeX, for math mode."""
        return self._spell(LATEX)

    def __str__(self) -> str:
        return self._spell(PLAIN)

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    def _varies(self) -> bool:
        return any(symbol.value is None for symbol in self.symbols())

    def _mapped(self, change: Callable[[Symbol], Term | float], in_numbers: bool = False) -> Term:
        def replace(atom: _Atom) -> Term:
            if isinstance(atom, Symbol):
                return term(change(atom))
            parts = tuple(part._mapped(change, in_numbers) for part in atom.arguments)
            return _apply(evolve(atom, arguments=parts), in_numbers)

        return sum(
            (
                prod((replace(atom) ** power for atom, power in powers), start=term(number))
                for number, powers in self.products
            ),
            start=term(0),
        )

    def _spell(self, style: Notation) -> str:
        ordered = sorted(self.products, key=lambda p: (p[0] < 0, not Term((p,))._varies()))
        text = " + ".join(_spell_product(style, *product) for product in ordered) or "0"
        return text.replace(f"+ {style.minus}", f"{style.minus} ")


def term(value: Term | float) -> Term:
    return value if isinstance(value, Term) else _collect([(float(value), ())])


def symbol(name: str, value: float | None, meaning: str = "", *, measured: bool = False) -> Term:
    """A quantity with a name of its own in a bound.

    Args:
        name: What it prints as.
        value: What it counts as.
        meaning: Its line in the legend.
        measured: Whether the value comes from the data at hand, so that other data may give a
            larger one. `explain` then prints no number for it.
    """
    return _alone(Symbol(name, None if value is None else float(value), meaning, measured))


def sqrt(value: Term | float) -> Term:
    """The square root of ``value``."""
    return _alone(_Applied(_HALF, (term(value),)))


def minimum(*values: Term | float) -> Term:
    """The least of the ``values``. Python's own ``min`` works only where all are constants."""
    return _apply(_Applied("min", tuple(map(term, values))))


def transform(name: str, function: Callable[[Any], Any], value: Term | float) -> Term:
    """Any increasing, concave function of a term.

    Args:
        name: What the function prints as.
        function: It takes a NumPy array of numbers from 0 to infinity.
        value: Its argument.
    """
    return _alone(_Applied(name, (term(value),), function))


def psi_inverse(psi: Callable[[Any], Any], value: Term | float) -> Term:
    """The inverse of a ψ-transform: ``ψ(reg) ≤ r`` is the bound ``M * psi_inverse(psi, R / M)``.

    Args:
        psi: An increasing, convex function on [0, 1], which takes a NumPy array.
        value: The argument of the inverse. Above ``psi(1)`` the inverse is 1.
    """
    return transform("ψ⁻¹", partial(_inverse, psi), value)


def _inverse(psi: Callable[[Any], Any], target: Any) -> Any:
    """By bisection, from above. The first steps halve the logarithm, to reach tiny values."""
    low, high = np.full(np.shape(target), 1e-30), np.ones(np.shape(target))
    for _ in range(60):
        middle = np.sqrt(low * high)
        too_low = ~(psi(middle) > target)
        low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
    return high * (np.asarray(target) != 0)


def _plain(value: Any) -> Any:
    return value if isinstance(value, Term) else float(value)


_UFUNCS: dict[Any, Callable[..., Term]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.sqrt: sqrt,
    np.minimum: minimum,
}


def _alone(atom: _Atom) -> Term:
    return Term(((1.0, ((atom, 1),)),))


def _apply(atom: _Applied, in_numbers: bool = False) -> Term:
    """A function of plain numbers is worked out, except that ``√(2)`` reads better as it is."""
    whole = _alone(atom)
    if any(whole.symbols()):
        return whole
    value = float(whole.evaluate())
    return term(value) if in_numbers or atom.name != _HALF or value.is_integer() else whole


def _collect(products: Iterable[tuple[float, _Powers]]) -> Term:
    """Merge repeated factors and like products, keeping the order in which they first appear."""
    merged: dict[frozenset[Any], tuple[float, _Powers]] = {}
    for number, factors in products:
        totals: dict[_Atom, int] = {}
        for atom, power in factors:
            totals[atom] = totals.get(atom, 0) + power
        powers = tuple((atom, power) for atom, power in totals.items() if power)
        earlier, powers = merged.get(frozenset(powers), (0.0, powers))
        merged[frozenset(powers)] = (earlier + number, powers)
    return Term(tuple(product for product in merged.values() if product[0]))


def _spell_product(style: Notation, number: float, powers: _Powers) -> str:
    size = Fraction(abs(number))
    fraction = size.limit_denominator(4096 if size < 10_000 else 16)  # A large one is near many.
    top, bottom = str(fraction.numerator), str(fraction.denominator)
    if abs(fraction - size) > 1e-12 * size or size > 1e12:
        upwards = Context(prec=4, rounding=ROUND_CEILING)  # So that a printed bound still holds.
        rounded = upwards.create_decimal_from_float(number - 1e-12 * abs(number))
        top, bottom = style.number(abs(float(rounded))), "1"
    ordered = sorted(powers, key=lambda factor: _alone(factor[0])._varies())
    text = _spell_factors(style, top, [(atom, power) for atom, power in ordered if power > 0])
    below = [(atom, -power) for atom, power in ordered if power < 0]
    if (divisor := _spell_factors(style, bottom, below)) != "1":
        text = style.quotient(text, divisor, len(below) + (bottom != "1") > 1)
    return style.minus * (number < 0) + text


def _spell_factors(style: Notation, number: str, powers: list[tuple[_Atom, int]]) -> str:
    text = "" if number == "1" else number
    for atom, power in powers:
        if isinstance(atom, Symbol):
            name = style.name(atom.name)
        else:
            name = style.applied(atom.name, [part._spell(style) for part in atom.arguments])
        tight = name.startswith("(") or (text.isdigit() and len(name) == 1)
        text += style.times * bool(text and (not tight or _alone(atom)._varies()))
        text += name if power == 1 else style.power(name, power)
    return text or "1"
