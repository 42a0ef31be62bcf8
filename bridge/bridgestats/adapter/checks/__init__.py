"""Checks that a model's log density is normalised, and that two models can be compared."""
