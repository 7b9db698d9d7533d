"""``rd.design``: asks the designers for chains, and certifies the best."""

from collections.abc import Sequence
from fractions import Fraction
from os import PathLike
from typing import Any

from attrs import frozen

from reductions._console import progress
from reductions._files import write_text
from reductions._text import abridged, printable, table
from reductions.check.proof import Proof, prove
from reductions.core import ChainError, InputError, Reduction
from reductions.core.checks import is_count
from reductions.core.problem import Kind
from reductions.registry import DesignRequest, Explanation, Proposal, explain, installed
from reductions.registry.explanation import DEFAULT_K, kind_named
from reductions.registry.search import rank

__all__ = ["Design", "design"]

BUDGET = 100_000
_MOST_SHOWN = 40


@frozen(eq=False, repr=False)
class Design:
    """A certified chain, and how far it is from the best. Print it to read it.

    Args:
        chain: The chain.
        constant: The ``c`` in ``reg ≤ c·r`` or ``reg ≤ √(c·r)``. For a code it is the pairwise
            constant, and the proof may certify less.
        lower: No chain of the ``family`` has a constant below this.
        family: Such as ``"linear codes"``. If it is empty, ``lower`` is about this chain alone.
        proof: The certificate.
        subproblems: How many tasks the learner is given.
        rows: A table that shows the chain, with its header first.
    """

    chain: Reduction[Any, Any]
    constant: Fraction
    lower: Fraction | None
    family: str
    proof: Proof
    subproblems: int
    rows: Sequence[Sequence[Any]]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the chain's text to ``path``. Where a command takes a chain, it takes that file."""
        write_text(path, f"{self.chain}\n")

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain data, ready for JSON."""
        return {
            "chain": str(self.chain),
            "constant": str(self.constant),
            "lower": None if self.lower is None else str(self.lower),
            "family": self.family,
            "subproblems": self.subproblems,
            "rows": [*map(list, self.rows)],
            "proof": self.proof.to_dict(),
        }

    def __str__(self) -> str:
        lower = self.lower and f"{_spelled(self.lower)}, for {self.family or 'this chain'}"
        facts = {
            "Chain": abridged(self.chain),
            "Constant": _spelled(self.constant),
            "Lower bound": lower,
            "Certified": self.proof.bound,
            "Subproblems": self.subproblems,
        }
        lines = [f"{name:<13}{printable(fact)}" for name, fact in facts.items() if fact]
        if self.rows:
            lines += ["", table(self.rows[0], self.rows[1 : _MOST_SHOWN + 1])]
        if (more := len(self.rows) - 1 - _MOST_SHOWN) > 0:
            lines.append(f"and {more:,} more")
        return "\n".join(lines)

    __repr__ = __str__


def _spelled(number: Fraction) -> str:
    return str(number) if number.denominator < 100 else f"{float(number):.6g}"


def design(
    source: Any,
    target: str | Kind,
    k: int | None = None,
    *,
    budget: int = BUDGET,
) -> Design:
    """Find the best certified chain from a loss, or a kind of problem, to what a learner solves.

    A table and ``"regression"`` get the linear code with the least pairwise constant, for up to 32
    classes and 64 answers. ``"multiclass"`` and ``"binary"`` get a search for tournaments, up to
    64 classes. The installed chains compete too, and so do those of plugins' designers.

    Args:
        source: A kind such as ``"multiclass"``, or a table of losses with a row for each true class
            and a column for each answer. A data frame names both.
        target: The kind that your learner solves, such as ``"regression"`` or ``"binary"``.
        k: The number of classes or actions of a kind; by default 4.
        budget: How many states the search for tournaments may visit, at about 20,000 a second.

    Raises:
        InputError: If the table has gaps or is too large, or no chain can be certified.

    Examples:
        >>> found = design([[0, 1, 4], [1, 0, 1], [4, 1, 0]], "regression")
        >>> found.constant, found.subproblems
        (Fraction(64, 1), 1)
    """
    is_kind = isinstance(source, str | type)
    if not is_count(budget):
        raise InputError(f"budget must be a whole number of at least 1, not {budget!r}")
    if k is not None and not (is_kind and is_count(k) and k > 1):
        raise InputError(f"k is a whole number from 2 on, and only for a kind; not {k!r}")
    with progress("Designing") as show:
        request = DesignRequest(
            source=kind_named(source) if is_kind else None,
            table=None if is_kind else source,
            target=kind_named(target),
            k=int(k or DEFAULT_K) if is_kind else None,
            budget=budget,
            show=show,
        )
        proposals = [each for one in installed().designers.values() for each in one(request)]
        explained = [(explain(p.chain, request.k, source=request.source), p) for p in proposals]
        return _best_certified(sorted(explained, key=lambda pair: rank(pair[0])), request)


def _best_certified(ranked: list[tuple[Explanation, Proposal]], request: DesignRequest) -> Design:
    reasons = []
    for about, proposal in ranked:
        if about.bound.type != "regret":
            break
        request.show(f"Certifying {printable(abridged(about.chain)):.60}")
        proof = prove(proposal.chain, request.k, request.source)
        if proof.proved and proof.constant is not None:
            constant = max(proposal.constant or proof.constant, proof.constant)
            lower = proposal.lower if proposal.family else proof.lower
            return Design(
                proof.chain,
                constant,
                lower,
                proposal.family,
                proof,
                about.subproblems,
                proposal.rows,
            )
        reasons.append(abridged(f"; {about.chain} is {proof.verdict}: {proof.reason}"))
    start = request.source.kind if request.source else "the table"
    raise ChainError(
        f"no chain from {start} to {request.target.kind} is certified{''.join(reasons[:1])}"
    )
