"""Integrals, distributions and least squares, none of which knows of studies or hypotheses."""
