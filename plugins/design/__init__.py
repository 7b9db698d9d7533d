"""Designers, which find reductions for ``rd.design``, and the reductions that they fill in."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from math import ceil, floor, log10
from typing import Any

from reductions import core
from reductions.plugins.design import tournament
from reductions.plugins.design.code import DesignedCode
from reductions.plugins.design.code_search import require_small
from reductions.plugins.design.tournament import DesignedTournament
from reductions.plugins.losses import TableCosts
from reductions.plugins.multiclass import Tournament
from reductions.plugins.weighting import Costing
from reductions.registry import DesignRequest, Proposal, find_chains, hookimpl

__all__ = ["DesignedCode", "DesignedTournament"]


def codes(request: DesignRequest) -> Iterator[Proposal]:
    """The linear code with the least pairwise constant, for a table of losses and regression."""
    if request.table is None or request.target is not core.Regression:
        return
    link, lower = DesignedCode(table=require_small(request.table)).designed(request.show)
    rows = [["regression", "share", *(link.classes or range(len(link.table)))]]
    for number, (share, targets) in enumerate(zip(link.shares, link.targets, strict=True), 1):
        rows.append([number, share / sum(link.shares), *targets])
    constant = Fraction(link.constant).limit_denominator(100)
    if abs(constant - link.constant) > min(1e-12 * link.constant, 1e-9):
        constant = _in_six_digits(link.constant * (1 - 1e-12), ceil)
    yield Proposal(link, constant, _in_six_digits(lower, floor), "linear codes", rows)


def _in_six_digits(value: float, rounded: Callable[[Fraction], int]) -> Fraction:
    unit = Fraction(10) ** (floor(log10(value)) - 5)
    return rounded(Fraction(value) / unit) * unit


def tournaments(request: DesignRequest) -> Iterator[Proposal]:
    """For classes and binary: those that a search finds, and ``Tournament`` at other arguments."""
    from reductions.plugins.design import tournament_search

    target, k = request.target, request.k
    if request.source is not core.Multiclass or target not in (core.Binary, core.WeightedBinary):
        return
    found: list[Any] = [Tournament(m) for m in (4, 8, 16, 32)]
    if k and k <= tournament.MOST_SEATS:
        knockout = Fraction((k - 1).bit_length())
        found += [*tournament_search.tournaments(k, knockout, request.budget, request.show)][-1:]
    for link in found:
        yield Proposal(link @ Costing() if target is core.Binary else link)


def registered(request: DesignRequest) -> Iterator[Proposal]:
    """Every chain of installed reductions, with their default arguments."""
    if request.source:
        found = find_chains(request.source, request.target, request.k)
        yield from (Proposal(each.chain) for each in found)
    elif request.target is not core.Regression:  # No chain does better there than a code.
        link = TableCosts(table=require_small(request.table))
        found = find_chains(core.CostSensitive, request.target, len(link.table[0]))
        yield from (Proposal(link @ each.chain) for each in found)


@hookimpl
def register_reductions() -> list[type]:
    return [DesignedCode, DesignedTournament]


@hookimpl
def register_designers() -> dict[str, Callable[[DesignRequest], Iterator[Proposal]]]:
    return {"codes": codes, "registered": registered, "tournaments": tournaments}
