"""Counts of one variable's categories."""
