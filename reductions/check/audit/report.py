"""What an audit found, as text, as data and as a picture."""

from __future__ import annotations

from functools import reduce
from itertools import groupby
from os import PathLike
from textwrap import indent
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import asdict, frozen

from reductions._plotting import new_figure, save_figure
from reductions._text import abridged, cell, printable
from reductions.check.audit.search import Coverage, Points
from reductions.check.audit.witness import Witness, without_infinity
from reductions.core import Array, Bound, Reduction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TIGHT = 0.99


@frozen(eq=False, repr=False)
class Report:
    """What an audit found. A search can refute a theorem; only `prove` can establish one.

    Args:
        chain: The chain.
        k: The smallest size at which a claim broke or, if none did, the size searched hardest.
        bound: The chain's bound at that size.
        witness: The case with the worst ratio; without a bound, one that shows inconsistency.
        inconsistency: A case in which the oracle has no regret and the source has some, if one
            was found.
        searched: The sizes, ranges and numbers of what was tried.
        points: The oracles that `plot` draws.
    """

    chain: Reduction[Any, Any]
    k: int
    bound: Bound
    witness: Witness | None
    inconsistency: Witness | None
    searched: Coverage
    _points: list[Points]

    @classmethod
    def of_witness(cls, witness: Witness) -> Report:
        """The report on one ``witness``, with no search."""
        k = witness.subject.kind.size_of(witness.distribution)
        inconsistency = witness if witness.shows_inconsistency else None
        searched = Coverage(distributions=1, oracles=1, sizes=[k], outside=int(bool(witness.unmet)))
        return cls(witness.subject.chain, k, witness.bound, witness, inconsistency, searched, [])

    @property
    def holds(self) -> bool | None:
        """Whether every claim survived. ``None`` if there was no bound, or no case, to test."""
        if self.witness and self.witness.claim.broken:
            return False
        return None if self.bound.formula is None or not self.searched.inside else True

    @property
    def consistent(self) -> bool:
        """Whether no oracle without regret was found to leave the source any."""
        return self.inconsistency is None

    @property
    def worst_ratio(self) -> float | None:
        """The witness's source regret ÷ bound: 1 is tight, and more is a violation."""
        return None if self.holds is None or self.witness is None else self.witness.claim.ratio

    @property
    def broken_link(self) -> str | None:
        """The first link whose own claim fails, if any does."""
        return self.witness.broken_link if self.witness else None

    @property
    def verdict(self) -> str:
        """The outcome in a few words."""
        if self.worst_ratio is None:
            return "untested: no case met its hypotheses" if self.bound.formula else "no bound"
        if not self.holds:
            return "broken"
        return "survived, tight" if self.worst_ratio >= _TIGHT else "survived, with slack"

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Source regret against the oracle's, under the bound, saved to ``path`` if one is given.

        It needs the ``plot`` extra.
        """
        return save_figure(_figure(self, self._points), path)

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain data, ready for JSON."""
        facts = {
            "chain": str(self.chain),
            "k": self.k,
            "bound": None if self.bound.formula is None else str(self.bound),
            "assumes": [each.text for each in self.bound.assumes],
            "verdict": self.verdict,
            "holds": self.holds,
            "consistent": self.consistent,
            "worst_ratio": self.worst_ratio,
            "broken_link": self.broken_link,
            "searched": {**asdict(self.searched), "exhaustive": self.searched.exhaustive},
            "witness": self.witness and self.witness.to_dict(),
            "inconsistency": self.inconsistency and self.inconsistency.to_dict(),
        }
        return without_infinity(facts)

    def __str__(self) -> str:
        verdict = self.verdict + (f" at {self.broken_link}" if self.broken_link else "")
        if self.worst_ratio is not None:
            verdict += f" (worst ratio {cell(self.worst_ratio)})"
        consistent = "no counterexample found" if self.consistent else "no"
        if not self.consistent and self.bound.consistency == "up to a floor":
            consistent += f": the bound allows {cell(self.bound(0.0))} at zero regret"
        lines = [
            f"{printable(abridged(self.chain))}, at k = {self.k}",
            f"Bound       {self.bound}",
            *(f"Assumes     {self._assumption(each.text)}" for each in self.bound.assumes),
            f"Verdict     {printable(verdict)}",
            f"Consistent  {consistent}",
            f"Searched    {self._coverage()}",
        ]
        if self.witness and self.witness is not self.inconsistency:
            title = "Worst case found" if self.holds else "Counterexample"
            lines += ["", f"{title}:", "", indent(str(self.witness), "  ")]
        if self.inconsistency and self.holds is not False:
            title = "An oracle without regret that leaves some:"
            lines += ["", title, "", indent(str(self.inconsistency), "  ")]
        return "\n".join(lines)

    __repr__ = __str__

    def _assumption(self, text: str) -> str:
        is_needed = text in self.searched.needed
        return printable(text) + " (needed: the bound fails without it)" * is_needed

    def _coverage(self) -> str:
        searched = self.searched
        if not searched.flawless_only and searched.oracles == 1:
            return "one oracle on one distribution"
        if searched.exhaustive:
            how = "exhaustive: every oracle was tried on each"
        elif searched.enumerated:
            how = f"every oracle was tried on {searched.enumerated}; a bounded search on the rest"
        else:
            how = "a bounded search, not exhaustive: there are too many oracles to try all"
        tried = f"{searched.oracles:,} oracles on {searched.distributions:,} distributions"
        lines = [tried, f"({how})"]
        if more := searched.flawless_only + searched.long:
            contexts = searched.contexts
            lines.append(f"the best oracle on {more:,} more, with up to {contexts} contexts")
        lines.append(f"k = {_runs(searched.sizes)}")
        for name, (low, high) in searched.ranges.items():
            lines.append(f"{printable(name)} from {low:.3g} to {high:.3g}")
        if searched.outside:
            lines.append(f"{searched.outside:,} of the distributions were outside the hypotheses")
        if searched.refused:
            first = printable(next(iter(searched.refused.values())))
            lines.append(f"not k = {_runs(sorted(searched.refused))}: {first}")
        return f"\n{'':12}".join(lines)


def _runs(sizes: list[int]) -> str:
    """Such as ``2 to 5, 8``."""
    runs = ([k for _, k in run] for _, run in groupby(enumerate(sizes), lambda p: p[1] - p[0]))
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


_BLUE, _ORANGE, _RED, _INK = "#3b76af", "#e08214", "#c0392b", "#222222"


def _figure(report: Report, batches: list[Points]) -> Figure:
    figure = new_figure(7.2, 4.6)
    axes = figure.add_subplot()
    bound, witness = report.bound, report.witness
    by_error = bound.type == "error"
    x, y, broken = _comparable(bound, batches)
    star = None
    if witness:
        oracle = witness.links[-1]
        lost = oracle.error if by_error else oracle.regret
        star = (lost / (oracle.mass or 1), witness.claims[0].value)
    most = max(y.max(initial=0), star[1] if star else 0) or 1
    # End the horizontal axis soon after the bound has risen above every point.
    near = x[bound(x / 2) <= most] if bound.formula is not None else x
    right, top = 1.04 * max(near.max(initial=0), 1.3 * star[0] if star else 0) or 1, 1.2 * most
    if bound.formula is not None:
        r = right * np.linspace(0, 1, 400) ** 2
        axes.fill_between(r, bound(r).clip(max=top), top, color=_RED, alpha=0.06, linewidth=0)
        axes.plot(r, bound(r), color=_INK, lw=1.6, label=f"bound: {bound.spell(numeric=True)}")
        if witness and not np.allclose(witness.bound(r), bound(r)):
            axes.plot(r, witness.bound(r), "--", color=_INK, lw=1, label="witness's own bound")
        if bound(0.14 * right) < 0.9 * top:
            axes.text(0.02, 0.96, "ruled out", color=_RED, va="top", transform=axes.transAxes)
    axes.scatter(x, y, s=11, color=_BLUE, alpha=0.35, linewidths=0, label="an oracle tried")
    if broken.any():
        axes.scatter(x[broken], y[broken], s=22, color=_RED, marker="x", label="breaks the bound")
    if star:
        ratio = report.worst_ratio
        label = "witness" if ratio is None else f"witness: ratio {ratio:.3g}"
        colour = _RED if report.holds is False else _ORANGE
        axes.plot(*star, "*", ms=16, c=colour, mec="white", label=label, clip_on=False, zorder=5)
    axes.set(xlim=(0, right), ylim=(0, top))
    axes.set_xlabel("oracle's pooled error, err" if by_error else "oracle's pooled regret, r")
    axes.set_ylabel(f"source {witness.claims[0].about if witness else 'regret'}")
    title = f"{report.chain} at k = {report.k}: {report.verdict}"
    axes.set_title(title, loc="left", fontsize=11, wrap=True, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def _comparable(drawn: Bound, batches: list[Points]) -> tuple[Array, Array, Array]:
    """The points to which the drawn bound applies.

    A distribution outside the printed conditions, such as skewed logging, has a higher curve.
    """
    kept = [np.zeros((3, 0))]
    for batch in batches:
        own = reduce(Bound.then, batch.bounds)
        covered = own(batch.oracle) <= drawn(batch.oracle) * (1 + 1e-9)
        kept.append(np.stack([batch.oracle, batch.source, batch.broken])[:, covered | batch.broken])
    x, y, broken = np.unique(np.hstack(kept).round(9), axis=1)
    return x, y, broken > 0
