"""Finds plugins, looks things up by name, and reads, explains and searches for chains."""

from reductions.registry.discovery import Registry, installed
from reductions.registry.explanation import Explanation, explain
from reductions.registry.hooks import hookimpl
from reductions.registry.parsing import chain
from reductions.registry.proposals import DesignRequest, Proposal
from reductions.registry.search import find_chains

__all__ = [
    "DesignRequest",
    "Explanation",
    "Proposal",
    "Registry",
    "chain",
    "explain",
    "find_chains",
    "hookimpl",
    "installed",
]
