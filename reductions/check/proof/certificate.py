"""The numbers that only a solver can find, and the file that holds them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, converters, define, field, frozen
from attrs.validators import instance_of

from reductions._files import write_text
from reductions.check.proof.checking import fingerprint, require
from reductions.core import Array, InputError

FORMAT = 2
_FRACTION = re.compile(r"-?\d{1,200}(/\d{1,200})?")


def _fraction(value: Any) -> Fraction:
    if not _FRACTION.fullmatch(str(value)):
        raise ValueError(f"{str(value)[:40]!r} is no fraction")
    return Fraction(str(value))


def _by_fingerprint(tables: dict[str, Any]) -> dict[str, Array]:
    convert = np.frompyfunc(_fraction, 1, 1)
    return {key: np.asarray(convert(np.array(each, dtype=object))) for key, each in tables.items()}


@frozen(eq=False)
class Certificate:
    """A claim, and the numbers from which it follows by exact arithmetic on what the code does.

    Args:
        chain: The chain's text.
        source: The kind of problem.
        k: The number of classes, actions or coordinates, or ``"all"``.
        constant: The proof's ``constant``.
        bound: The certified bound, as text. A file of format 1 has none.
        multipliers: Tables of fractions, each under a hash of what the code did with the corners.
    """

    chain: str = field(validator=instance_of(str))
    source: str = field(validator=instance_of(str))
    k: Any = field()
    constant: Fraction | None = field(converter=converters.optional(_fraction))
    bound: str | None
    multipliers: dict[str, Array] = field(converter=_by_fingerprint, repr=False)

    @k.validator
    def _is_a_size(self, _: Any, k: Any) -> None:
        if k != "all" and type(k) is not int:
            raise TypeError(f"k is {k!r}")

    def save(self, path: str | PathLike[str], hypotheses: tuple[str, ...] = ()) -> None:
        """Write it to ``path`` as JSON, with the ``hypotheses`` for people to read."""
        data = {"format": FORMAT, "hypotheses": hypotheses} | asdict(self, recurse=False)
        data["multipliers"] = {key: each.tolist() for key, each in self.multipliers.items()}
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
            if (version := data.pop("format")) == 1:
                numbers = {data.pop("fingerprint"): data["multipliers"]}
                data |= {"multipliers": numbers, "bound": None, "constant": str(data["constant"])}
                del data["method"]
            else:
                data["bound"] = str(data.get("bound"))
            if version in (1, FORMAT):
                return cls(**{key: value for key, value in data.items() if key != "hypotheses"})
        except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
            raise InputError(f"{path} is not a certificate ({error!r:.200})") from error
        raise InputError(f"{path} has format {version!r}; this release reads 1 and {FORMAT}")


@define(eq=False)
class Book:
    """Gives the checker its numbers: from a certificate if it has them, and else from a solver."""

    known: dict[str, Array] = field(factory=dict)
    may_solve: bool = True
    used: dict[str, Array] = field(factory=dict)

    def numbers(
        self, tables: Sequence[Array], solve: Callable[[], Array], otherwise: Array | None = None
    ) -> Array:
        if (key := fingerprint(*tables)) not in self.known:
            if not self.may_solve and otherwise is not None:
                return otherwise
            require(self.may_solve, "the code no longer does what the certificate is about")
            self.known[key] = solve()
        self.used[key] = self.known[key]
        return self.known[key]

    def compare(self, tables: Sequence[Array], decoder: Array) -> None:
        """A file of format 1 holds a regression's decoder, which is now read from the code."""
        if (stated := self.known.get(key := fingerprint(*tables))) is not None:
            is_same = stated.shape == decoder.shape and np.allclose(stated.astype(float), decoder)
            require(is_same, "it is for another decoder")
            self.used[key] = stated
