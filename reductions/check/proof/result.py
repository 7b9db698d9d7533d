"""What an attempt at a proof found, and formulas that fit constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property, reduce
from os import PathLike
from textwrap import fill, indent
from typing import Any

from attrs import frozen

from reductions._text import abridged, printable
from reductions.check.audit import Witness
from reductions.check.proof import latex
from reductions.check.proof.certificate import Certificate
from reductions.core import Bound, InputError, Reduction, symbol
from reductions.core.terms import term

_LARGEST_WITNESS = 64


@frozen(eq=False)
class Part:
    """Some links, the name of their argument, their bound and, in an operator, the match's step."""

    links: str
    rule: str
    bound: Bound
    match: Any = None


@frozen(eq=False)
class Evidence:
    """What a certified proof rests on.

    ``claim`` is the parts composed exactly, at one size. ``subject`` carries the certified bound,
    ``trials`` gives it the runs that may need the constant, and ``lower`` the best of those.
    """

    parts: tuple[Part, ...] = ()
    claim: Any = None
    subject: Any = None
    trials: Any = None
    lower: Callable[[], Any] = lambda: (None, None)


@frozen(eq=False, repr=False)
class Proof:
    """A certificate, a counterexample, or the reason why there is neither. Print it to read it.

    Args:
        chain: The chain.
        k: The number of classes, actions or coordinates, or ``"all"``.
        declared: The bound that the links compose to.
        proved: ``True`` if the declared bound is certified or, where none is declared, if some
            bound is. ``False`` if it is refuted, or a certificate fails. Otherwise ``None``.
        verdict: ``"proved"``, ``"refuted"``, ``"inconsistent"``, ``"conjecture"``, ``"out of
            reach"`` or, for a saved certificate, ``"invalid"``.
        reason: Why it is not proved.
        certificate: The certificate, if one is exact and its hypotheses survived an attack. It can
            be there for a larger bound than was declared.
        hypotheses: What the certificate assumes.
        counterexample: A case that breaks a bound, or that shows inconsistency.
        evidence: Each link's argument, and the way to a witness.
    """

    chain: Reduction[Any, Any]
    k: int | str
    declared: Bound
    proved: bool | None
    verdict: str
    reason: str = ""
    certificate: Certificate | None = None
    hypotheses: tuple[str, ...] = ()
    counterexample: Witness | None = None
    evidence: Evidence = Evidence()

    @property
    def bound(self) -> Bound:
        """The certified bound, in the oracle's pooled regret or error."""
        parts = self.evidence.parts
        return reduce(Bound.then, (part.bound for part in parts)) if parts else Bound()

    @property
    def constant(self) -> Fraction | None:
        """``c``, if the bound is ``c·r + floor``, the root of that, or ``c·err``, at one size."""
        return self.evidence.claim and self.evidence.claim.constant  # type: ignore[no-any-return]

    @property
    def floor(self) -> Fraction | None:
        """What stands beside ``constant·r``: usually 0."""
        return None if self.constant is None else self.evidence.claim.floor

    @property
    def has_root(self) -> bool:
        """Whether the certified bound is a square root."""
        if self.constant is None:
            return str(self.bound).startswith("reg ≤ √")
        return bool(self.evidence.claim.root)

    @property
    def lower(self) -> Fraction | None:
        """A constant that the `witness` reaches or nears, so that no smaller one can be proved."""
        return self.evidence.lower()[0]  # type: ignore[no-any-return]

    @property
    def is_best(self) -> bool:
        """Whether `lower` meets `constant`."""
        return self.constant is not None and self.lower == self.constant

    @cached_property
    def witness(self) -> Witness | None:
        """The counterexample if there is one, and otherwise the case that gives `lower`."""
        if self.counterexample or (trial := self.evidence.lower()[1]) is None:
            return self.counterexample
        return Witness.of(self.evidence.subject, *trial).without_certified()

    @property
    def declared_constant(self) -> float | None:
        """The declared bound's ``c``, if it has the form of the certified one, and no floor."""
        if self.declared.type != (self.bound.type if self.certificate else "regret"):
            return None
        one, four = (float(self.declared(r)) ** (1 + self.has_root) for r in (1.0, 4.0))
        return one if abs(four - 4 * one) <= 1e-12 * four else None

    @property
    def improves(self) -> bool:
        """Whether the certified constant is smaller than the declared one."""
        declared = self.declared_constant
        if not (self.proved and declared) or self.constant is None:
            return False
        return self.constant < declared * (1 - 1e-9)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the certificate to ``path`` as JSON, for `verify` to check."""
        if self.certificate is None:
            raise InputError(f"there is no certificate to save: {self.reason}")
        self.certificate.save(path, self.hypotheses)

    def latex(self) -> str:
        """The certified theorem, its hypotheses and its argument, as LaTeX for any document."""
        if self.certificate is None:
            raise InputError(f"there is no theorem to write: {self.reason}")
        return latex.document(self)

    def to_dict(self) -> dict[str, Any]:
        """All but the certificate's multipliers, and a very large witness, as plain data."""
        is_small = self.counterexample or (self.k != "all" and int(self.k) <= _LARGEST_WITNESS)
        exact = {"constant": self.constant, "floor": self.floor, "lower": self.lower}
        return {
            "chain": str(self.chain),
            "k": self.k,
            "proved": self.proved,
            "verdict": self.verdict,
            "reason": self.reason,
            "declared": self.declared.spell(numeric=self.k != "all"),
            "declared_constant": self.declared_constant,
            "bound": str(self.bound),
            **{name: None if value is None else str(value) for name, value in exact.items()},
            "improves": self.improves,
            "hypotheses": list(self.hypotheses),
            "witness": self.witness.to_dict() if is_small and self.witness else None,
        }

    def __str__(self) -> str:
        declared = dict.fromkeys([str(self.declared), self.declared.spell(numeric=self.k != "all")])
        note = ", with a better constant than declared" if self.improves else ""
        facts = [("Declared", ", that is ".join(declared))]
        if self.certificate:
            facts.append(("Certified", str(self.bound)))
        if self.is_best:
            facts.append(("Constant", f"{self.constant}, which is the best: a witness needs it"))
        elif self.lower:
            facts.append(("Constant", f"{self.constant}; a witness needs {self.lower}"))
        facts += [("Verdict", self.verdict + (f": {self.reason}" if self.reason else note))]
        for i, part in enumerate(self.evidence.parts):
            match = f", and its match by {part.match.rule}" if part.match else ""
            facts.append(("" if i else "Argument", f"{part.links}: {part.rule}{match}"))
        for i, text in enumerate(self.hypotheses):
            facts.append(("" if i else "Hypotheses", f"{i + 1}. {text}"))
        size = "for every k" if self.k == "all" else f"at k = {self.k}"
        lines = [f"{printable(abridged(self.chain))}, {size}"]
        for name, text in facts:
            text = printable(abridged(text))
            lines.append(fill(f"{name:<12}{text}", 96, subsequent_indent=" " * 15))
        if self.counterexample:
            lines += ["", "Counterexample:", "", indent(str(self.counterexample), "  ")]
        return "\n".join(lines)

    __repr__ = __str__


_FORMS: dict[str, Callable[[int], int]] = {
    "(k−1)": lambda k: k - 1,
    "k": lambda k: k,
    "⌈log₂k⌉": lambda k: (k - 1).bit_length(),
    "k(k−1)": lambda k: k * (k - 1),
    "k²": lambda k: k * k,
    "(k−1)²": lambda k: (k - 1) ** 2,
    "⌊k²/4⌋": lambda k: k * k // 4,
    "⌊k/2⌋": lambda k: k // 2,
    "⌈k/2⌉": lambda k: (k + 1) // 2,
    "k⌈log₂k⌉": lambda k: k * (k - 1).bit_length(),
    "k(k+1)": lambda k: k * (k + 1),
    "k²(k−1)": lambda k: k * k * (k - 1),
    "k³": lambda k: k**3,
    "k⌊k²/4⌋": lambda k: k * (k * k // 4),
}
_FEWEST_SIZES = 3


def conjecture(constants: Mapping[int, Fraction | None]) -> str | None:
    """A simple formula in ``k`` that gives every proved constant. It is a guess, and no theorem.

    Args:
        constants: The constant for each ``k``, or ``None`` where none was proved.

    Returns:
        The formula, or ``None`` if none fits or there are fewer than three constants.

    Examples:
        >>> conjecture({3: 4, 4: 6, 5: 8})
        '2(k−1)'
    """
    known = {k: Fraction(c) for k, c in constants.items() if c is not None}
    if len(known) < _FEWEST_SIZES:
        return None
    if len(set(known.values())) == 1:
        return str(term(float(max(known.values()))))
    first, last = min(known), max(known)
    for has_intercept in (False, True):
        for name, form in _FORMS.items():
            rise = known[last] - has_intercept * known[first]
            run = form(last) - has_intercept * form(first)
            slope = rise / (run or 1)
            intercept = known[last] - slope * form(last)
            if all(slope * form(k) + intercept == c for k, c in known.items()):
                text = str(float(slope) * symbol(name, None) + float(intercept)).replace("·", "")
                return text[1:-1] if text == "(k−1)" else text
    return None
