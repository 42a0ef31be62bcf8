"""Generalised linear models with random terms or a dispersion, and so with variances beside g."""
