"""Choosing a null hypothesis and a sample size: what the Bayes factor will do before there are data."""

from jeffreys.planning import proportions, welch  # noqa: F401  # Importing them registers their families.
from jeffreys.planning.asymptotics import AsymptoticDistribution, asymptotic_distribution
from jeffreys.planning.curves import evidence_curves, peri_null_figure
from jeffreys.planning.decomposition import Decomposition, peri_null_decomposition
from jeffreys.planning.exact import SamplingDistribution, sampling_distribution
from jeffreys.planning.laplace import LaplaceExpansion, laplace_expansion
from jeffreys.planning.sizes import OutOfReach, SampleSize, sample_size
from jeffreys.planning.stopping import SequentialDesign, sequential_design

__all__ = [
    "AsymptoticDistribution",
    "Decomposition",
    "LaplaceExpansion",
    "OutOfReach",
    "SampleSize",
    "SamplingDistribution",
    "SequentialDesign",
    "asymptotic_distribution",
    "evidence_curves",
    "laplace_expansion",
    "peri_null_decomposition",
    "peri_null_figure",
    "sample_size",
    "sampling_distribution",
    "sequential_design",
]
