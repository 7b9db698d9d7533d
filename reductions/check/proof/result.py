"""What an attempt at a proof found: the certificate, its file, and formulas that fit constants."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from os import PathLike
from pathlib import Path
from textwrap import fill, indent
from typing import Any

import numpy as np
from attrs import asdict, field, frozen
from attrs.validators import in_, instance_of

from reductions._files import write_text
from reductions._text import printable
from reductions.check.audit import Witness
from reductions.core import Array, Bound, InputError, R, Reduction, sqrt, symbol
from reductions.core.terms import term

FORMAT = 1
_FRACTION = re.compile(r"-?\d{1,200}(/\d{1,200})?")


def _fraction(value: Any) -> Fraction:
    if not _FRACTION.fullmatch(str(value)):
        raise ValueError(f"{str(value)[:40]!r} is no fraction")
    return Fraction(str(value))


def _fractions(values: Any) -> Array:
    return np.asarray(np.frompyfunc(_fraction, 1, 1)(np.array(values, dtype=object)))


@frozen(eq=False)
class Certificate:
    """The numbers from which a bound follows by exact arithmetic on what the code does.

    Args:
        chain: The chain's text.
        source: The kind of problem.
        k: The number of classes, actions or coordinates.
        method: ``"multipliers"`` for an oracle with a few answers. For a regression oracle,
            ``"argmax"`` or ``"linear"``, by how its estimates are decoded.
        constant: ``c`` in ``reg ≤ √(c·r)`` for ``"argmax"``, and otherwise in ``reg ≤ c·r``.
        multipliers: Fractions, indexed ``[oracle, rival, task, other answer]``. For a regression
            oracle, the decoder's matrix, with its intercepts as a last column.
        fingerprint: A hash of what the code did with the corners.
    """

    chain: str = field(validator=instance_of(str))
    source: str = field(validator=instance_of(str))
    k: int = field(validator=instance_of(int))
    method: str = field(validator=in_(("multipliers", "argmax", "linear")))
    constant: Fraction = field(converter=_fraction)
    multipliers: Array = field(converter=_fractions, repr=False)
    fingerprint: str = field(repr=False)

    def save(self, path: str | PathLike[str], hypotheses: tuple[str, ...] = ()) -> None:
        """Write it to ``path`` as JSON, with the ``hypotheses`` for people to read."""
        data = {"format": FORMAT, "hypotheses": hypotheses} | asdict(self, recurse=False)
        data["multipliers"] = self.multipliers.tolist()
        lines = (
            f' "{key}": {json.dumps(value, default=str, ensure_ascii=False)}'
            for key, value in data.items()
        )
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Certificate:
        """Read the file at ``path``, without checking its claim."""
        try:
            data = json.loads(Path(path).read_bytes())
            if (version := data.pop("format")) == FORMAT:
                return cls(**{key: value for key, value in data.items() if key != "hypotheses"})
        except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
            raise InputError(f"{path} is not a certificate ({error!r:.200})") from error
        raise InputError(f"{path} has format {version!r}; this release reads {FORMAT}")


@frozen(eq=False, repr=False)
class Proof:
    """A certificate, a counterexample, or the reason why there is neither. Print it to read it.

    Args:
        chain: The chain.
        k: The number of classes, actions or coordinates. Nothing is proved of any other.
        declared: The bound that the links compose to.
        proved: ``True`` if the declared bound is certified or, where none is declared, if some
            bound is. ``False`` if it is refuted, or a certificate fails. ``None`` if it is out of
            reach.
        verdict: ``"proved"``, ``"refuted"``, ``"inconsistent"``, ``"out of reach"`` or, for a
            saved certificate, ``"invalid"``.
        reason: Why it is not proved.
        certificate: The certificate, if one is exact and its hypotheses survived an attack. It can
            be there for a larger constant than was declared.
        hypotheses: What the certificate assumes.
        witness: A case that breaks the declared bound, or in which an oracle without regret leaves
            some.
    """

    chain: Reduction[Any, Any]
    k: int
    declared: Bound
    proved: bool | None
    verdict: str
    reason: str = ""
    certificate: Certificate | None = None
    hypotheses: tuple[str, ...] = ()
    witness: Witness | None = None

    @property
    def constant(self) -> Fraction | None:
        """The certified ``c`` in ``reg ≤ c·r`` or, if `has_root`, in ``reg ≤ √(c·r)``."""
        return None if self.certificate is None else self.certificate.constant

    @property
    def has_root(self) -> bool:
        """Whether the certified bound is a square root."""
        return self.certificate is not None and self.certificate.method == "argmax"

    @property
    def bound(self) -> Bound:
        """The certified bound, in the oracle's pooled regret."""
        if self.constant is None:
            return Bound()
        linear = float(self.constant) * R
        return Bound(regret=sqrt(linear) if self.has_root else linear)

    @property
    def declared_constant(self) -> float | None:
        """The declared bound's ``c``, if it has the form of the certified one."""
        if self.declared.type != "regret":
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

    def to_dict(self) -> dict[str, Any]:
        """All but the certificate's multipliers as plain data, ready for JSON."""
        return {
            "chain": str(self.chain),
            "k": self.k,
            "proved": self.proved,
            "verdict": self.verdict,
            "reason": self.reason,
            "declared": self.declared.spell(numeric=True),
            "declared_constant": self.declared_constant,
            "bound": str(self.bound),
            "constant": None if self.constant is None else str(self.constant),
            "improves": self.improves,
            "hypotheses": list(self.hypotheses),
            "witness": self.witness and self.witness.to_dict(),
        }

    def __str__(self) -> str:
        declared = dict.fromkeys([str(self.declared), self.declared.spell(numeric=True)])
        note = ", with a better constant than declared" * self.improves
        facts = [("Declared", ", that is ".join(declared))]
        facts += [("Certified", str(self.bound))] * (self.constant is not None)
        facts += [("Verdict", self.verdict + (f": {self.reason}" if self.reason else note))]
        for i, text in enumerate(self.hypotheses):
            facts.append(("" if i else "Hypotheses", f"{i + 1}. {text}"))
        lines = [f"{printable(self.chain)}, at k = {self.k}"]
        for name, text in facts:
            lines.append(fill(f"{name:<12}{printable(text)}", 96, subsequent_indent=" " * 15))
        if self.witness:
            lines += ["", "Counterexample:", "", indent(str(self.witness), "  ")]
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
