"""What a designer is asked, and what it answers."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from attrs import frozen

from reductions.core import Problem, Reduction


@frozen(eq=False, kw_only=True)
class DesignRequest:
    """The arguments of ``rd.design``, as each designer gets them.

    Args:
        source: The kind of problem to solve, or ``None`` if there is a table.
        table: A table of losses, as the caller gave it, or ``None``.
        target: The kind that the learner solves.
        k: The number of classes or actions, or ``None`` for the usual one.
        budget: How many states a search may visit.
        show: Takes a line that says how far a search has come.
    """

    source: type[Problem] | None
    table: Any
    target: type[Problem]
    k: int | None
    budget: int
    show: Callable[[str], object]


@frozen(eq=False)
class Proposal:
    """A chain that a designer offers. Nothing in it is trusted but ``lower``.

    Args:
        chain: The chain.
        constant: What the designer minimised, if a proof may certify less for the same chain.
        lower: A bound under that constant for every chain of the designer's family.
        family: What those chains are called, such as ``"linear codes"``.
        rows: A table that shows the chain to a reader, with its header first.
    """

    chain: Reduction[Any, Any]
    constant: Fraction | None = None
    lower: Fraction | None = None
    family: str = ""
    rows: Sequence[Sequence[Any]] = ()
