"""Welch's t test, for groups whose variances may differ."""
