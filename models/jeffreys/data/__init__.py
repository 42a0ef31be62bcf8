"""Frames, formulas and design matrices: from what users pass to columns of numbers."""
