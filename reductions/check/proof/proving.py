"""``rd.prove`` and ``rd.verify``."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
from attrs import evolve

from reductions.check.audit import Witness
from reductions.check.audit.arena import Subject
from reductions.check.audit.campaign import Campaign
from reductions.check.proof import checking, hypotheses
from reductions.check.proof.checking import Invalid
from reductions.check.proof.recording import Case, Linear, OutOfReach, Recorder
from reductions.check.proof.result import Certificate, Proof
from reductions.core import Array, Bound, ChainError, Distribution, InputError, Oracle, Problem
from reductions.core.finite import BestOracle, Lookup
from reductions.core.incremental import Link
from reductions.core.problem import Kind
from reductions.registry import chain as parse
from reductions.registry.explanation import explain, size_for
from reductions.registry.parsing import chain_with_files

_AUDIT_EFFORT = 0.2
_LARGEST_K = 64


def prove(chain: str | Link, k: int | None = None, source: str | Kind | None = None) -> Proof:
    """Derive a chain's best constant at one size from the code that trains, and certify it.

    An oracle with a few answers gets linear programmes, and a regression oracle a quadratic form.
    Neither reads the declared bound, so a chain need not declare one. The certificate is checked
    in exact arithmetic, and its hypotheses and the declared bound are then attacked.

    Args:
        chain: A chain or its text, in which a link may be ``file.py:Class``.
        k: The number of classes, actions or coordinates; by default 4.
        source: The kind of problem, if the chain takes several.

    Returns:
        The proof, a counterexample, or the reason why the chain is out of reach.

    Examples:
        >>> proof = prove("OffsetTree @ Costing", k=3)
        >>> proof.proved, proof.constant
        (True, Fraction(2, 1))
    """
    subject = Subject.of(chain, source)
    k = size_for(subject.chain, subject.kind, k)
    if k > _LARGEST_K:
        raise InputError(f"a proof takes k of at most {_LARGEST_K}, not {k}")
    proof = _certified(subject, k)
    if proof.witness and proof.witness.claim.broken:
        return proof
    # A certificate covers only the whole chain on the corners, so audit each link's claims too.
    campaign = Campaign(subject, k, _AUDIT_EFFORT).run()
    return _refuted(proof, campaign.report().witness) if campaign.broken else proof


def verify(path: str | PathLike[str], chain: str | Link | None = None) -> Proof:
    """Check a saved certificate against the installed code, exactly and with no solver.

    Args:
        path: The file that `Proof.save` wrote.
        chain: Stands in for the file's chain, if that is not installed or has changed its name.

    Returns:
        A proof whose ``proved`` is ``False``, with the reason, if the certificate does not hold.
    """
    certificate = Certificate.load(path)
    try:
        chain = chain_with_files(parse(certificate.chain) if chain is None else chain)
    except ChainError as error:
        hint = "if a link is not installed, give the chain too, with that link as file.py:Class"
        raise ChainError(f"{error}; {hint}") from error
    subject = Subject.of(chain, certificate.source)
    k = size_for(chain, subject.kind, certificate.k if certificate.k > 1 else None)
    attempt = Proof(chain, k, Bound(), False, "invalid")
    try:
        recorder = Recorder(subject, k)
        attempt = evolve(attempt, declared=recorder.trace.bound())
        checking.require(certificate.method == recorder.method, "it is for another sort of oracle")
        checking.check(recorder.at_corners, certificate)
        same = checking.fingerprint(recorder.at_corners) == certificate.fingerprint
        checking.require(same, "the code no longer does what it did when the certificate was made")
        hypotheses.attack(recorder, certificate)
    except (Invalid, OutOfReach) as error:
        return evolve(attempt, reason=str(error))
    return _judged(attempt, recorder, certificate)


def _certified(subject: Subject, k: int) -> Proof:
    """A proof without the audit that `prove` runs after it."""
    from reductions.check.proof import solving  # Only finding a certificate needs SciPy's solver.

    declared = explain(subject.chain, max(k, 2), source=subject.kind).bound
    attempt = Proof(subject.chain, k, declared, None, "out of reach")
    try:
        recorder = Recorder(subject, k)
        attempt, tables = evolve(attempt, declared=recorder.trace.bound()), recorder.at_corners
        if isinstance(tables, Linear):
            try:
                numbers, constant = solving.multipliers(tables)
            except solving.Inconsistent as found:
                answers = np.asarray(recorder.options)[recorder.oracles()[found.args[0]]]
                mixture = solving.worst_mixture(tables, found.args[0], found.args[1], None)
                return _inconsistent(attempt, recorder, Case(mixture, answers))
            cases = solving.linear_cases(recorder, tables, numbers)
        else:
            numbers, constant = solving.decoder(recorder, tables)
            cases = solving.quadratic_cases(tables, numbers, recorder.method == "argmax")
        about = str(subject.chain), subject.kind.kind, k, recorder.method
        certificate = Certificate(*about, constant, numbers, checking.fingerprint(tables))
        checking.check(tables, certificate)
        proof = _judged(attempt, recorder, certificate)
        hypotheses.attack(recorder, certificate)
    except (Invalid, OutOfReach) as error:
        return evolve(attempt, reason=str(error))
    if proof.proved or declared.type != "regret":
        return proof
    witness = next((each for each in _witnesses(recorder, cases) if each.claim.broken), None)
    return _refuted(proof, witness) if witness else proof


def _judged(attempt: Proof, recorder: Recorder, certificate: Certificate) -> Proof:
    """The declared bound is proved if it is nowhere below the certified one."""
    stated = hypotheses.stated(recorder, certificate.method)
    proof = evolve(attempt, proved=True, verdict="proved")
    proof = evolve(proof, certificate=certificate, hypotheses=stated)
    if proof.declared.type == "none":
        return proof
    tables, r = recorder.at_corners, np.logspace(-20, 12, 321)
    most = np.inf  # The most regret that there can be.
    if recorder.answers is not None:
        most = np.ptp(tables.need if isinstance(tables, Linear) else tables.truth, axis=-2).max()
    if proof.declared.type == "error":
        reason = "the declared bound is on error, and a certificate is about regret"
    elif (np.minimum(proof.bound(r), most) <= proof.declared(r) * (1 + 1e-9)).all():
        return proof
    else:
        reason = "the declared bound does not follow from the certified one"
        if assumed := "; ".join(each.text for each in proof.declared.assumes):
            reason += f", which makes no use of its hypothesis: {assumed}"
    return evolve(proof, proved=None, verdict="out of reach", reason=reason)


def _refuted(proof: Proof, witness: Witness | None) -> Proof:
    assert witness is not None
    blamed = next((claim for claim in witness.claims if claim.link and claim.broken), witness.claim)
    return evolve(proof, proved=False, verdict="refuted", reason=str(blamed), witness=witness)


def _inconsistent(attempt: Proof, recorder: Recorder, case: Case) -> Proof:
    """No constant exists. That refutes a bound on regret, but not one on error or with a floor."""
    witness = next(_witnesses(recorder, [case]))
    if witness.claim.broken:
        return _refuted(attempt, witness)
    if not (witness.shows_inconsistency or witness.unmet):
        return evolve(attempt, reason="no multipliers exist, but no counterexample was confirmed")
    reason = "an oracle without regret can leave some, so no constant exists"
    if is_declared := attempt.declared.type != "none":
        reason += "; the declared bound allows that, and only the audit can test it"
    proved = None if is_declared else False
    return evolve(attempt, proved=proved, verdict="inconsistent", reason=reason, witness=witness)


def _witnesses(recorder: Recorder, cases: Iterable[Case]) -> Iterator[Witness]:
    """Each case alone, and then beside a context that adds much mass and no regret."""
    mass = recorder.at_corners.mass
    heaviest = np.unravel_index(mass.argmax(), mass.shape)[-1]
    for mixture, answers in cases:
        used = np.flatnonzero(mixture > 1e-12)
        odds = mixture[used] / mixture[used].sum()
        for filler in (0, 0.999):
            picks, names = [*used, *[heaviest] * bool(filler)], "a" * len(used) + "b" * bool(filler)
            masses = [*odds * (1 - filler), *[filler] * bool(filler)]
            columns: Any = {name: column[picks] for name, column in recorder.corners.items()}
            given = Distribution(names, masses, k=recorder.k, **columns)
            yield Witness.under(recorder.subject, given, _InFirstContext(answers))


class _InFirstContext(Oracle):
    """Gives written answers in the first context, and the best ones in any other."""

    def __init__(self, answers: Array) -> None:
        self._left = answers

    def train(self, problem: Problem, seed: int) -> Lookup:
        lookup = BestOracle().train(problem, seed)
        first = lookup.table[:, 0]
        # Settled on this one case, a link may call for other subproblems than on the corners.
        with suppress(ValueError):
            used, self._left = np.split(self._left.ravel(), [first.size])
            first[:] = used.reshape(first.shape)
        return lookup
