"""The audit: an adversary that tries to break a chain's bound."""

from reductions.check.audit.campaign import LowerBound, audit, lower_bound
from reductions.check.audit.report import Report
from reductions.check.audit.witness import Witness

__all__ = ["LowerBound", "Report", "Witness", "audit", "lower_bound"]
