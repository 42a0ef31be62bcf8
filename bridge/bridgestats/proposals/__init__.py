"""Densities that imitate a posterior, and can be both sampled and evaluated."""
