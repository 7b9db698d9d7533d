"""Proofs: a chain's bound, at one size or at all, with a certificate that anyone can check."""

from reductions.check.proof.certificate import Certificate
from reductions.check.proof.proving import prove, verify
from reductions.check.proof.result import Proof, conjecture

__all__ = ["Certificate", "Proof", "conjecture", "prove", "verify"]
