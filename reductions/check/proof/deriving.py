"""Certifies a chain at one size, whole or link by link, under equal and unequal propensities."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
from attrs import evolve, frozen

from reductions.check.audit.arena import Subject
from reductions.check.proof import hypotheses, settling
from reductions.check.proof.certificate import Book
from reductions.check.proof.checking import Claim, Invalid
from reductions.check.proof.domains import Domain, OutOfReach, loggings
from reductions.check.proof.recording import Recorder
from reductions.check.proof.steps import MOST_INEQUALITIES, QUICK, Inconsistent, Step, certify
from reductions.core import Bound
from reductions.core.incremental import Link
from reductions.core.trace import Trace


@frozen(eq=False)
class Derivation:
    """``runs`` has the steps under uniform logging first. ``shortfall`` says why the ``declared``
    bound does not follow from them, if it does not."""

    domain: Domain
    trace: Trace
    runs: list[list[Step]]
    declared: Bound
    shortfall: str
    settled: tuple[str, ...]

    @property
    def steps(self) -> list[Step]:
        return self.runs[0]

    @property
    def claim(self) -> Claim:
        return _claim(self.steps)

    @property
    def bound(self) -> Bound:
        return _bound(self.steps)

    @property
    def any_logging(self) -> bool:
        return all(not shortfall(_bound(run), self.bound) for run in self.runs[1:])

    def hypotheses(self, with_values: bool) -> tuple[str, ...]:
        stated = [*hypotheses.about_outcomes(self.domain, self.trace, with_values)]
        if len(self.runs) > 1:
            stated.append(_ANY_LOGGING if self.any_logging else _UNIFORM_LOGGING)
        stated += [hypotheses.LAWS, *self.settled, *(h for s in self.steps for h in s.hypotheses)]
        return tuple(dict.fromkeys(stated))


_ANY_LOGGING = (
    "Every action has a positive logging probability. The bound does not depend on them: it was "
    "certified under equal, unequal and tiny ones."
)
_UNIFORM_LOGGING = (
    "Logging is uniform. Under unequal propensities the constant is another; it was certified "
    "under two such, and compared with any that is declared."
)


def derive(subject: Subject, k: int, book: Book, route: str) -> Derivation:
    """``route`` is ``"whole"``, ``"operators"``, or ``"best"`` to try what may give the least."""
    chain, kind = subject.chain, subject.kind
    domains = [Domain.of_kind(kind, k, logging) for logging in [None, *loggings(kind, k)]]
    trace = subject.trace(domains[0].corners.pooled())
    settled = settling.attack(chain, trace, domains[:3])
    declared = trace.bound()
    splits = [(False, MOST_INEQUALITIES)] if route == "whole" else [(True, 0)]
    if route == "best":
        # Multipliers that are no small fractions fail to round, and operators then need none.
        splits = [(False, QUICK), (True, QUICK), (False, MOST_INEQUALITIES), (True, 0)]
        if declared.type != "none" and declared.consistency != "yes":
            splits = splits[1:2]  # Floors and errors are found link by link.
    failures, found = [], []
    for by_links, most in splits:
        try:
            runs, reason = _runs(chain, domains, book, by_links, most)
            for run in runs:
                _require_as_settled(run, trace)
            for ends in settling.NARROWER_RANGES if settled.ranged else ():
                narrow = domains[0].narrowed(ends)
                held = settled.held(chain, subject.trace(narrow.corners.pooled()))
                _require_no_larger(held, narrow, book, by_links, most, _bound(runs[0]))
        except (Invalid, OutOfReach) as error:
            failures.append(error)
            if isinstance(error, Inconsistent) and error.corners:
                break
            continue
        declared = _declared(chain, domains[0])
        found.append(Derivation(domains[0], trace, runs, declared, reason, settled.hypotheses))
        if not reason or (not by_links and not runs[0][0].match):
            return found[-1]
    if found:
        return found[0]
    raise failures[min(1, len(failures) - 1)]


def _require_as_settled(run: list[Step], trace: Trace) -> None:
    """Each link must have been certified as it settles in the chain."""
    certified = (link for step in run for link in step.links.links)
    calls: Any
    for link, calls in zip(certified, trace.stages, strict=False):
        settling.require_alike(calls[0].predictor.reduction, link)


def _require_no_larger(
    chain: Link, narrow: Domain, book: Book, by_links: bool, most: float, bound: Bound
) -> None:
    cause = "as it settles on a sample with a narrower range"
    try:
        run = [*_steps(chain.links if by_links else [chain], narrow, book, most, {})]
    except (Invalid, OutOfReach) as error:
        raise OutOfReach(f"{cause}, {error}") from error
    if shortfall(_bound(run), bound):
        raise OutOfReach(f"{cause}, it needs {_bound(run)}, and on the corners {bound}")


def _runs(
    chain: Link, domains: list[Domain], book: Book, by_links: bool, most: float
) -> tuple[list[list[Step]], str]:
    runs: list[list[Step]] = []
    known: dict[Any, Step] = {}
    reason = ""
    for domain in domains:
        if len(runs) == 3 and any(shortfall(_bound(run), _bound(runs[0])) for run in runs[1:]):
            break  # Tiny propensities test only the claim that the logging does not matter.
        under = "under unequal propensities, " * bool(runs)
        try:
            runs.append([*_steps(chain.links if by_links else [chain], domain, book, most, known)])
        except (Invalid, OutOfReach) as error:
            error.args = (under + str(error),)
            if isinstance(error, Inconsistent) and not (by_links and len(chain.links) > 1):
                error.corners = domain.columns
            raise
        if _bound(runs[-1]).formula is None:
            raise OutOfReach("a link has a bound on error only, and the next has none on error")
        declared = _declared(chain, domain)
        if declared.consistency != "up to a floor" and (floor := _floor_of(runs[-1])):
            raise OutOfReach(f"{under}{floor}")
        if not reason and (short := shortfall(_bound(runs[-1]), declared, _most(chain, domain))):
            reason = under + short
    return runs, reason


def _floor_of(steps: list[Step]) -> str:
    """Only a grid or a margin gives a floor that a chain need not declare."""
    lossy = (step for step in steps if step.claim.floor and step.rule == "linear code")
    return next(
        (f"{step.links} does not decode the best estimates to the target" for step in lossy), ""
    )


def _steps(
    parts: Any, domain: Domain, book: Book, most: float, known: dict[Any, Step]
) -> Iterator[Step]:
    """Each part is certified on all that the one before it emits."""
    for place, links in enumerate(parts):
        table = domain.corners.table
        key = (place, type(table), table.k) if place and domain.columns else object()
        if key not in known:
            known[key] = certify(links, domain, book, most)
        yield known[key]
        if place + 1 < len(parts):
            domain = known[key].emitted()


def _claim(steps: list[Step]) -> Claim:
    return reduce(Claim.then, (step.claim for step in steps))


def _bound(steps: list[Step]) -> Bound:
    return reduce(Bound.then, (step.claim.bound() for step in steps))


def _declared(chain: Link, domain: Domain) -> Bound:
    """The declared bound on a domain. A mean that it measures is taken where it is largest."""
    subject, corners = Subject(chain, type(domain.corners.table)), domain.corners
    declared = subject.trace(corners.pooled()).bound()
    pooled = declared.pooled()
    if pooled is None or not any(s.measured for s in pooled.symbols()) or len(corners) > 64:
        return declared
    each = [subject.trace(corners.pooled(1e-13 + odds)).bound() for odds in np.eye(len(corners))]
    return max(each, key=lambda bound: float(bound(1e-3)))


def _most(chain: Link, domain: Domain) -> float:
    """The most regret that there can be."""
    with suppress(OutOfReach):
        if (recorder := Recorder(chain.links[0], domain)).answers is not None:
            return float(np.ptp(recorder.source_losses(domain.corners), axis=0).max())
    return np.inf


def shortfall(certified: Bound, declared: Bound, most: float = np.inf) -> str:
    """Why the declared bound does not follow from the certified one, or nothing if it does."""
    if declared.formula is None:
        return ""
    if declared.regret is None:
        certified, most = evolve(certified, regret=None), np.inf
    r = np.logspace(-20, 12, 321)
    is_below = np.minimum(certified(r), most) <= declared(r) * (1 + 1e-9)
    if certified.type in ("regret", declared.type) and is_below.all():
        return ""
    reason = "the declared bound does not follow from the certified one"
    if certified.consistency == "up to a floor" and declared.consistency == "yes":
        reason += ", which has a floor"
    if assumed := "; ".join(each.text for each in declared.assumes):
        reason += f", which makes no use of its hypothesis: {assumed}"
    return reason
