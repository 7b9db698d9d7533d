"""Evaluation of a log in partitions, of which only sums travel. `estimator` is the way in."""
