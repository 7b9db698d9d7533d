"""A policy that explores, and learns as it goes.

`Bandit` is the public face. Its `Setup` reads the caller's rounds, its `Experience` is what it has
learned from them, and a `Snapshot` of the two makes the decisions.
"""
