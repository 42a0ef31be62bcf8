"""Tests that use only the order of the observations."""
