"""``rd.prove`` and ``rd.verify``."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from reductions.adversary import Witness
from reductions.adversary.arena import Subject
from reductions.adversary.campaign import Campaign
from reductions.core import (
    Array,
    BestOracle,
    Bound,
    ChainError,
    Distribution,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Reduction,
)
from reductions.proof import checking, hypotheses
from reductions.proof.certificate import Certificate
from reductions.proof.checking import Invalid
from reductions.proof.recording import Linear, OutOfReach, Recorder
from reductions.proof.result import Proof
from reductions.registry import chain as parse
from reductions.registry.explanation import explain, size_for, source_kind
from reductions.registry.parsing import chain_with_files

if TYPE_CHECKING:
    from reductions.proof.solving import Case

_AUDIT_EFFORT = 0.2
_LARGEST_K = 64


def prove(
    chain: str | Reduction[Any, Any],
    k: int | None = None,
    source: str | type[Problem] | None = None,
) -> Proof:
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
    chain = chain_with_files(chain)
    subject = Subject(chain, source_kind(chain, source), seed=0)
    k = size_for(chain, subject.kind, k)
    if k > _LARGEST_K:
        raise InputError(f"a proof takes k of at most {_LARGEST_K}, not {k}")
    proof = certified(subject, k)
    if proof.witness and proof.witness.claim.broken:
        return proof
    # The certificate speaks of the whole chain on the corners. The links claim more than that.
    campaign = Campaign(subject, k, _AUDIT_EFFORT).run()
    if campaign.broken:
        return _refuted(proof, campaign.report().witness)
    return proof


def verify(path: str | PathLike[str], chain: str | Reduction[Any, Any] | None = None) -> Proof:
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
    kind = source_kind(chain, certificate.source)
    k = size_for(chain, kind, certificate.k if certificate.k > 1 else None)
    attempt = Proof(chain, k, Bound(), False, "invalid")
    try:
        recorder = Recorder(chain, kind, k)
        attempt = evolve(attempt, declared=recorder.trace.bound())
        _check(recorder, certificate)
        same = checking.fingerprint(recorder.at_corners) == certificate.fingerprint
        checking.require(same, "the code no longer does what it did when the certificate was made")
        hypotheses.attack(recorder, certificate)
    except (Invalid, OutOfReach) as error:
        return evolve(attempt, reason=str(error))
    return _judged(attempt, recorder, certificate)


def certified(subject: Subject, k: int) -> Proof:
    """A proof without the audit that `prove` runs after it."""
    from reductions.proof import solving  # Only finding a certificate needs SciPy's solver.

    declared = explain(subject.chain, max(k, 2), source=subject.kind).bound
    attempt = Proof(subject.chain, k, declared, None, "out of reach")
    try:
        recorder = Recorder(subject.chain, subject.kind, k)
        attempt, tables = evolve(attempt, declared=recorder.trace.bound()), recorder.at_corners
        if isinstance(tables, Linear):
            try:
                numbers, constant = solving.multipliers(tables)
            except solving.Inconsistent as found:
                answers = np.asarray(recorder.options)[recorder.oracles()[found.args[0]]]
                mixture = solving.worst_mixture(tables, found.args[0], found.args[1], None)
                return _inconsistent(attempt, subject, recorder, solving.Case(mixture, answers))
            cases = solving.linear_cases(recorder, tables, numbers)
        else:
            numbers, constant = solving.decoder(recorder, tables)
            cases = solving.quadratic_cases(tables, numbers, recorder.method == "argmax")
        about = str(subject.chain), subject.kind.kind, k, recorder.method
        certificate = Certificate(*about, constant, numbers, checking.fingerprint(tables))
        _check(recorder, certificate)
        proof = _judged(attempt, recorder, certificate)
        hypotheses.attack(recorder, certificate)
    except (Invalid, OutOfReach) as error:
        return evolve(attempt, reason=str(error))
    if not proof.proved and declared.type == "regret":
        witnesses = _witnesses(subject, recorder, cases)
        if witness := next((each for each in witnesses if each.claim.broken), None):
            return _refuted(proof, witness)
    return proof


def _check(recorder: Recorder, certificate: Certificate) -> None:
    tables, method = recorder.at_corners, recorder.method
    checking.require(certificate.method == method, "it is for another sort of oracle")
    if isinstance(tables, Linear):
        checking.check_linear(tables, certificate.multipliers, certificate.constant)
    else:
        checking.check_quadratic(
            tables, certificate.multipliers, certificate.constant, method == "argmax"
        )


def _judged(attempt: Proof, recorder: Recorder, certificate: Certificate) -> Proof:
    """The declared bound is proved if it is nowhere below the certified one."""
    stated = hypotheses.stated(recorder, certificate)
    proof = evolve(
        attempt, proved=True, verdict="proved", certificate=certificate, hypotheses=stated
    )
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


def _inconsistent(attempt: Proof, subject: Subject, recorder: Recorder, case: Case) -> Proof:
    """No constant exists. That refutes a bound on regret, but not one on error or with a floor."""
    witness = next(_witnesses(subject, recorder, [case]))
    if witness.claim.broken:
        return _refuted(attempt, witness)
    if not (witness.shows_inconsistency or witness.unmet):
        return evolve(attempt, reason="no multipliers exist, but no counterexample was confirmed")
    reason, declared = (
        "an oracle without regret can leave some, so no constant exists",
        attempt.declared,
    )
    if declared.type != "none":
        reason += "; the declared bound allows that, and only the audit can test it"
    proved = False if declared.type == "none" else None
    return evolve(attempt, proved=proved, verdict="inconsistent", reason=reason, witness=witness)


def _witnesses(subject: Subject, recorder: Recorder, cases: Iterable[Case]) -> Iterator[Witness]:
    """Each case alone, and then beside a context that adds much mass and no regret."""
    mass = recorder.at_corners.mass
    heaviest = np.unravel_index(mass.argmax(), mass.shape)[-1]
    for mixture, answers in cases:
        used = np.flatnonzero(mixture > 1e-12)
        odds = mixture[used] / mixture[used].sum()
        for filler in (0, 0.999):
            picks, names = [*used, *[heaviest] * bool(filler)], "a" * len(used) + "b" * bool(filler)
            masses = [*odds * (1 - filler), *[filler] * bool(filler)]
            columns: dict[str, Any] = {
                name: column[picks] for name, column in recorder.corners.items()
            }
            given = Distribution(names, masses, k=recorder.k, **columns)
            ledger = subject.ledger(subject.kind.from_distribution(given), _InFirstContext(answers))
            yield Witness.of(subject, given, ledger)


class _InFirstContext(Oracle):
    """Gives written answers in the first context, and the best ones in any other."""

    def __init__(self, answers: Array) -> None:
        self._left = answers

    def train(self, problem: Problem, seed: int) -> Predictor:
        lookup = BestOracle().train(problem, seed)
        first = lookup.table[:, 0]
        # Settled on this one case, a link may call for other subproblems than on the corners.
        with suppress(ValueError):
            used, self._left = np.split(self._left.ravel(), [first.size])
            first[:] = used.reshape(first.shape)
        return lookup
