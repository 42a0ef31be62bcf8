"""Densities that imitate a posterior, and can be both sampled and evaluated."""

from bridgestats.proposals.choice import fit_proposal
from bridgestats.proposals.flow import Proposal

__all__ = ["Proposal", "fit_proposal"]
