"""Averaging over the models that can be made of a formula's terms."""

from jeffreys.averaging.results import ModelAverage
from jeffreys.averaging.verb import average

__all__ = ["ModelAverage", "average"]
