"""Densities that imitate a posterior, and can be both sampled and evaluated."""

from bridgestats.proposals.choice import fit_proposal
from bridgestats.proposals.flow import Proposal
from bridgestats.proposals.polish import MAX_DENSE_SIZE

__all__ = ["MAX_DENSE_SIZE", "Proposal", "fit_proposal"]
