"""Evaluation on data in partitions. `passes` is the way in."""
