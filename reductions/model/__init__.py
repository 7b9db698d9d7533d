"""One model for every kind: a chain, a learner, an encoder and a predictor."""
