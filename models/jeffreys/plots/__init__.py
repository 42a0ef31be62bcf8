"""Figures of results. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from jeffreys.plots.curves import robustness, sequential
from jeffreys.plots.densities import posterior, prior_posterior
from jeffreys.plots.designs import planning, sampling_distribution, sequential_design
from jeffreys.plots.meta import forest, funnel
from jeffreys.plots.observations import data
from jeffreys.plots.rows import inclusion, models, routes

__all__ = [
    "data",
    "forest",
    "funnel",
    "inclusion",
    "models",
    "planning",
    "posterior",
    "prior_posterior",
    "robustness",
    "routes",
    "sampling_distribution",
    "sequential",
    "sequential_design",
]
