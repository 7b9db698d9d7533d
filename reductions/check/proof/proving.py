"""``rd.prove`` and ``rd.verify``, which are one procedure."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial, reduce
from itertools import chain as concatenated
from os import PathLike
from typing import Any, Literal

import numpy as np
from attrs import define, evolve, field

from reductions.check.audit import Witness
from reductions.check.audit.arena import Subject
from reductions.check.audit.campaign import LARGE, Campaign
from reductions.check.audit.ledger import CERTIFIED
from reductions.check.proof import hypotheses, theorems, tightness
from reductions.check.proof.certificate import Book, Certificate
from reductions.check.proof.checking import Claim, Invalid, require
from reductions.check.proof.deriving import Derivation, derive, shortfall
from reductions.check.proof.domains import OutOfReach
from reductions.check.proof.result import Evidence, Part, Proof, conjecture
from reductions.check.proof.steps import Inconsistent
from reductions.check.proof.tightness import Trial
from reductions.core import Bound, ChainError, InputError, symbol
from reductions.core.checks import size_limit
from reductions.core.incremental import Link
from reductions.core.problem import Kind
from reductions.registry import chain as parse
from reductions.registry.explanation import size_for
from reductions.registry.parsing import chain_with_files

_AUDIT_EFFORT = 0.2
_MOST_ENTRIES = 40_000_000
_LARGEST_CERTIFIED = 64
_LARGEST_TRIED = 8
"""Past this size the operators' theorems come first, and past twice this the audit stays here."""
_TESTED = 2, 3, 5
"""The sizes at which those theorems are tested. The last gives the symbols of the formula."""
_COMPARED = (*range(2, 34), 64, 100, 129, 257)
"""The sizes at which a declared bound is compared with the formula for every size."""
_COMPARED_FURTHER = (*range(2, 131), 200, 255, 256, 257, 500, 512, 1000, 1025)
"""Those for a link whose ``bound`` is not this library's."""
_AUDITED = 2, 3, 6, 9, 17


def prove(
    chain: str | Link, k: int | Literal["all"] | None = None, source: str | Kind | None = None
) -> Proof:
    """Derive a chain's bound from the code that trains, and certify it.

    A small chain is certified whole, which gives its best constant, and a larger one link by link.
    The certificate is checked in exact arithmetic. Its hypotheses, the certified bound and the
    declared one are then attacked. A chain need not declare a bound.

    Args:
        chain: A chain or its text, in which a link may be ``file.py:Class``.
        k: The number of classes, actions or coordinates; by default 4. ``"all"`` asks for a
            formula, which rests on the theorems of operators such as `Knockout`.
        source: The kind of problem, if the chain takes several.

    Returns:
        The proof, a counterexample, or the reason why the chain is out of reach.

    Examples:
        >>> print(prove("OffsetTree @ Costing", k="all").bound)
        reg ≤ (k−1)·r
    """
    return _Attempt(Subject.of(chain, source), Book()).run(k)


def verify(path: str | PathLike[str], chain: str | Link | None = None) -> Proof:
    """Prove a saved certificate's claim of the installed code, with its numbers and no solver.

    Args:
        path: The file that `Proof.save` wrote.
        chain: Stands in for the file's chain, if that is not installed or has changed its name.

    Returns:
        A proof whose ``proved`` is ``False``, with the reason, if the certificate does not hold.
    """
    saved = Certificate.load(path)
    try:
        chain = chain_with_files(parse(saved.chain) if chain is None else chain)
    except ChainError as error:
        hint = "if a link is not installed, give the chain too, with that link as file.py:Class"
        raise ChainError(f"{error}; {hint}") from error
    subject, is_old = Subject.of(chain, saved.source), saved.bound is None
    proof = Proof(chain, saved.k, Bound(), False, "invalid")
    try:
        k = None if saved.k == subject.kind.fixed_k() else saved.k
        require(k in (None, "all") or k == size_for(chain, subject.kind, k), "k is another")
        # Format 1 has numbers for the whole chain under uniform logging, and none for the rest.
        book = Book(dict(saved.multipliers), may_solve=is_old)
        proof = _Attempt(subject, book, is_whole=is_old).run(k)
        if proof.verdict == "refuted":
            return proof
        require(proof.certificate, proof.reason)
        if is_old:
            require(saved.multipliers.keys() <= book.used.keys(), "the code has changed")
            is_shown = proof.constant is not None and not proof.floor
            require(is_shown and proof.constant <= saved.constant, "it needs a larger constant")  # type: ignore[operator]
        else:
            is_same = (proof.constant, str(proof.bound)) == (saved.constant, saved.bound)
            require(is_same, f"its numbers show {proof.bound}, which is not what it states")
    except (Invalid, InputError) as error:
        return Proof(chain, saved.k, proof.declared, False, "invalid", str(error))
    return proof


@define(eq=False)
class _Attempt:
    subject: Subject
    book: Book
    is_whole: bool = False
    suspects: list[Trial] = field(factory=list, init=False)
    """Runs that may refute the chain, though no certificate came of them."""
    stand_in: Subject | None = field(default=None, init=False)
    """The subject with its theorems' bound at a small size, to audit in place of a large one."""

    def run(self, k: Any) -> Proof:
        chain, kind = self.subject.chain, self.subject.kind
        is_every = isinstance(k, str) and k == "all"
        size = size_for(chain, kind, None if is_every else k)
        context = copy_context()
        context.run(size_limit.set, _MOST_ENTRIES)
        if is_every and not (kind.fixed_k() or chain.only_k):
            return context.run(self._at_every_size)
        return context.run(self._at, size)

    def _declared(self, k: int) -> Bound:
        return self.subject.trace(self.subject.kind.typical(k)).bound()

    def _at(self, k: int) -> Proof:
        routes = [self._by_certificates]
        if not self.is_whole:
            routes.append(self._by_theorems)
        found: list[Proof] = []
        for route in reversed(routes) if k > _LARGEST_TRIED else routes:
            try:
                found.append(route(k))
            except (Invalid, OutOfReach, InputError) as error:  # A table may be too large.
                about = self.subject.chain, k, self._declared(k)
                found.append(Proof(*about, None, "out of reach", str(error)))
            if found[-1].verdict != "out of reach":
                return self._attacked(found[-1], k)
        if _LARGEST_TRIED < k <= _LARGEST_CERTIFIED and not any(p.certificate for p in found):
            found.reverse()  # The certificate's obstacle says more than that no theorem applies.
        return self._attacked(next((each for each in found if each.certificate), found[0]), k)

    def _by_certificates(self, k: int) -> Proof:
        if k > _LARGEST_CERTIFIED:
            raise OutOfReach(f"past k = {_LARGEST_CERTIFIED}, only the operators' theorems apply")
        try:
            found = derive(self.subject, k, self.book, "whole" if self.is_whole else "best")
        except Inconsistent as error:
            if error.corners:
                self.suspects += tightness.of_cases(self.subject, k, error.corners, error.cases)
            raise
        parts = [Part(str(s.links), s.rule, s.claim.bound(), s.match) for s in found.steps]
        cases = found.steps[0].cases if len(found.steps) == 1 else tuple

        def trials(subject: Subject) -> Iterator[Trial]:
            yield from tightness.of_cases(subject, k, found.domain.columns or {}, cases())
            yield from tightness.of_swaps(subject, k)

        proof = Proof(self.subject.chain, k, found.declared, True, "proved", found.shortfall)
        return self._certified(proof, found, parts, found.claim, trials)

    def _tested(self) -> list[Derivation]:
        """The certificates that the theorems for every size build on, and must agree with."""
        subject = self.subject
        if subject.kind.fixed_k() or not all(map(self._takes, _TESTED)):
            raise OutOfReach("it does not take every size")
        traces = (subject.trace(subject.kind.typical(k)) for k in _TESTED[1:])
        theorems.require_theorems(subject.kind, *traces)
        tested = [derive(subject, k, self.book, "operators") for k in _TESTED]
        for k, found in zip(_TESTED, tested, strict=True):
            if shortfall(found.bound, _composed(self._parts(k, tested)[0])):
                raise OutOfReach(
                    f"at k = {k}, the code does not do what its operators' theorems say"
                )
        return tested

    def _takes(self, k: int) -> bool:
        with suppress(InputError):
            return self.subject.chain.only_k is None and self._declared(k) is not None
        return False

    def _parts(self, k: int, tested: list[Derivation]) -> tuple[list[Part], Bound]:
        """What the theorems give at a size, and what is declared there."""
        trace = self.subject.trace(self.subject.kind.typical(k))
        runs = [run for found in tested for run in reversed(found.runs)]
        stated = zip(tested[-1].steps, theorems.at_any_size(trace, runs), strict=True)
        return [Part(str(s.links), *each, s.match) for s, each in stated], trace.bound()

    def _by_theorems(self, k: int) -> Proof:
        tested = self._tested()
        parts, declared = self._parts(k, tested)
        reason = shortfall(_composed(parts), declared) or _first_shortfall(tested)
        proof = Proof(self.subject.chain, k, declared, True, "proved", reason)
        claim = reduce(Claim.then, (Claim.of(part.bound) for part in parts))
        parts = [evolve(part, bound=Claim.of(part.bound).bound()) for part in parts]
        trials, small = partial(tightness.of_swaps, k=k), _TESTED[-1]
        self.stand_in = self._claiming(_composed(self._parts(small, tested)[0]), tested[-1], small)
        return self._certified(proof, tested[-1], parts, claim, trials, by_theorems=True)

    def _at_every_size(self) -> Proof:
        is_ours = all(theorems.is_built_in(link.bound) for link in self.subject.chain.links)
        sizes = _COMPARED if is_ours else _COMPARED_FURTHER
        try:
            tested = self._tested()
            parts, declared = self._parts(_TESTED[-1], tested)
            short = next((k for k in sizes if self._falls_short(k, tested, parts)), None)
            reason = _first_shortfall(tested)
            if short and not reason:
                reason = f"at k = {short}, the declared bound does not follow"
            proof = Proof(self.subject.chain, "all", declared, True, "proved", reason)
            proof = self._certified(proof, tested[-1], parts, None, None, by_theorems=True)
        except (Invalid, OutOfReach) as error:
            return self._conjectured(str(error))
        if short and (failed := self._at(short)).verdict == "refuted":
            return failed
        if declared.type != "none":
            compared = f"The declared bound was compared with it at {len(sizes)} sizes."
            proof = evolve(proof, hypotheses=(*proof.hypotheses, compared))
        proof = self._attacked(proof, _TESTED[-1])
        if proof.certificate and not proof.counterexample:
            proof = self._attacked_at_other_sizes(proof, tested)
        parts = [evolve(part, bound=_in_symbols(part.bound)) for part in proof.evidence.parts]
        return evolve(proof, evidence=Evidence(tuple(parts)), declared=_in_symbols(proof.declared))

    def _falls_short(self, k: int, tested: list[Derivation], usual: list[Part]) -> bool:
        """Whether the declared bound fails to follow at a size, which must have the usual rules."""
        with suppress(InputError):  # A size that is refused has no answers to be wrong.
            parts, declared = self._parts(k, tested)
            if [part.rule for part in parts] != [part.rule for part in usual]:
                raise OutOfReach(f"at k = {k}, its code is of another sort")
            return bool(shortfall(_composed(parts), declared))
        return False

    def _attacked_at_other_sizes(self, proof: Proof, tested: list[Derivation]) -> Proof:
        for k in (*_AUDITED, *LARGE):
            with suppress(InputError):
                subject = self._claiming(_composed(self._parts(k, tested)[0]), tested[-1], k)
                campaign = Campaign(subject, k, _AUDIT_EFFORT / 20)
                if (campaign.glance(k) if k in LARGE else campaign.run()).broken:
                    return self._broken(proof, campaign.report().witness)
        return proof

    def _claiming(self, bound: Bound, found: Derivation, k: int) -> Subject:
        """The subject with a certified bound, for the audit to attack where its hypotheses hold."""
        chain, kind = self.subject.chain, self.subject.kind
        typical = kind.from_distribution(kind.typical(k))
        inside = hypotheses.inside(chain, found.domain, found.any_logging, typical)
        return evolve(self.subject, claimed=evolve(bound, span=None, assumes=inside))

    def _conjectured(self, reason: str) -> Proof:
        proofs = []
        for k in filter(self._takes, range(2, 6)):
            proofs.append(self._at(k))
            if proofs[-1].verdict in ("refuted", "inconsistent"):
                return proofs[-1]
        declared = _in_symbols(proofs[-1].declared) if proofs else Bound()
        proof = Proof(self.subject.chain, "all", declared, None, "out of reach", reason)
        alike = [p for p in proofs if not p.floor and p.bound.type == "regret"]
        if guess := conjecture({int(p.k): p.constant for p in alike}):
            form = "√(c·r)" if alike[-1].has_root else "c·r"
            sizes = ", ".join(str(p.k) for p in alike if p.constant is not None)
            guess = f"reg ≤ {form} with c = {guess} fits k = {sizes}, and is proved for no other"
            return evolve(proof, verdict="conjecture", reason=f"{guess}, since {reason}")
        return proof

    def _certified(
        self,
        proof: Proof,
        found: Derivation,
        parts: list[Part],
        claim: Claim | None,
        trials: Any,
        by_theorems: bool = False,
    ) -> Proof:
        """The proof with its certificate, once the laws that it assumes have survived."""
        hypotheses.attack_laws(self.subject.chain, found.trace)
        stated = found.hypotheses(with_values=not by_theorems)
        if by_theorems or any(part.match for part in parts):
            stated += (_TRUSTED,)
        for gram in filter(None, (theorems.GRAMS.get(part.rule) for part in parts)):
            stated += (f"The code has {gram}, which is checked at each size that is run.",)
        proof = evolve(proof, evidence=Evidence(tuple(parts), claim), hypotheses=stated)
        about = str(proof.chain), self.subject.kind.kind, proof.k, proof.constant, str(proof.bound)
        proof = evolve(proof, certificate=Certificate(*about, dict(self.book.used)))
        k = _TESTED[-1] if proof.k == "all" else int(proof.k)
        subject = self._claiming(proof.bound, found, k)
        proof = evolve(proof, evidence=evolve(proof.evidence, subject=subject, trials=trials))
        return evolve(proof, proved=None, verdict="out of reach") if proof.reason else proof

    def _attacked(self, proof: Proof, k: int) -> Proof:
        """Try to break the certified bound, the declared one and each link's claims."""
        evidence, trials = proof.evidence, self.suspects
        is_large = k > 2 * _LARGEST_TRIED and not self.subject.chain.only_k
        subject = evidence.subject or self.subject
        if evidence.trials and (is_large or not proof.proved):
            trials = [*trials, *tightness.until_best(evidence.trials(subject), evidence.claim)]
        for trial in trials:
            if any(claim.broken.any() for claim in trial.ledger.claims):
                return self._broken(proof, Witness.of(subject, *trial))
        searched = (self.stand_in or self.subject, _TESTED[-1]) if is_large else (subject, k)
        if (campaign := Campaign(*searched, _AUDIT_EFFORT).run()).broken and not is_large:
            return self._broken(proof, campaign.report().witness)
        if campaign.broken:  # Its certificates are from the small sizes, where it fails.
            return _withdrawn(proof, f"the audit broke its bound at k = {_TESTED[-1]}")
        if witness := self._inconsistency(proof, trials, campaign):
            return self._inconsistent(proof, witness)

        @cache
        def lower() -> Any:
            found = trials if is_large else evidence.trials(subject)
            return tightness.best_of(concatenated(found, _worst(campaign, subject)), evidence.claim)

        is_measured = proof.constant is not None
        return evolve(proof, evidence=evolve(evidence, lower=lower)) if is_measured else proof

    def _inconsistency(self, proof: Proof, trials: list[Trial], campaign: Campaign) -> Any:
        """A run in which an oracle without regret leaves some, unless a bound allows for that."""
        if proof.bound.consistency != "yes" and proof.certificate:
            return None
        usual = (search.inconsistency for search in campaign.searches if not search.wide)
        seen = [Trial(each.distribution, each.ledger) for each in usual if each and each.ledger]
        for trial in (each for each in [*trials, *seen] if each.ledger.inconsistent.any()):
            witness = Witness.of(self.subject, *trial)
            bound = proof.bound if proof.certificate else witness.bound
            if bound.type != "regret" or witness.regret > bound(witness.oracle_regret) + 1e-9:
                return witness
        return None

    def _broken(self, proof: Proof, witness: Any) -> Proof:
        if (first := witness.claims[0]).broken and first.about == CERTIFIED:
            proof = _withdrawn(proof, f"the audit broke the certified bound; {first}")
        witness = witness.without_certified()
        if not witness.claim.broken:
            return evolve(proof, counterexample=witness)
        blamed = next((each for each in witness.claims if each.link and each.broken), witness.claim)
        size = witness.subject.kind.size_of(witness.distribution)
        reason = str(blamed) if size == proof.k else f"at k = {size}, {blamed}"
        return evolve(proof, proved=False, verdict="refuted", reason=reason, counterexample=witness)

    def _inconsistent(self, proof: Proof, witness: Any) -> Proof:
        """No constant exists. That does not refute a declared bound on error."""
        reason = "an oracle without regret can leave some, so no constant exists"
        if is_declared := proof.declared.type != "none":
            reason += f"; the declared bound allows that, but {proof.reason or 'is not certified'}"
        proof = evolve(_withdrawn(proof, reason), verdict="inconsistent")
        return evolve(
            proof, proved=None if is_declared else False, counterexample=witness.without_certified()
        )


_TRUSTED = (
    "The bound rests on the theorems of operators, whose own code is trusted to do at every size "
    "what it was seen to do at small ones."
)


def _withdrawn(proof: Proof, reason: str) -> Proof:
    return Proof(proof.chain, proof.k, proof.declared, None, "out of reach", reason)


def _worst(campaign: Campaign, subject: Subject) -> Iterator[Trial]:
    """The audit's worst case for the certified bound."""
    if campaign.subject is subject:
        search = campaign.searches[0]
        attack = search.worst[search.headline]
        yield from [Trial(attack.distribution, attack.ledger)] if attack.ledger else []


def _composed(parts: list[Part]) -> Bound:
    return reduce(Bound.then, (part.bound for part in parts))


def _first_shortfall(tested: list[Derivation]) -> str:
    for k, found in zip(_TESTED, tested, strict=True):
        if found.shortfall:
            return f"at k = {k}, {found.shortfall}"
    return ""


def _in_symbols(bound: Bound) -> Bound:
    """Without the values that its symbols had at one size, so that none is taken for all sizes."""
    formulas = {name: getattr(bound, name) for name in ("regret", "error", "mass", "span")}
    found = (each for formula in formulas.values() if formula for each in formula.symbols())
    unknown = {s.name: symbol(s.name, np.nan, s.meaning, measured=True) for s in found if s.value}
    return evolve(bound, **{name: f and f.substitute(unknown) for name, f in formulas.items()})
