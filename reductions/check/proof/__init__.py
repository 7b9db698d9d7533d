"""Proofs: a chain's best constant at one size, with a certificate that anyone can check."""

from reductions.check.proof.proving import prove, verify
from reductions.check.proof.result import Certificate, Proof, conjecture

__all__ = ["Certificate", "Proof", "conjecture", "prove", "verify"]
