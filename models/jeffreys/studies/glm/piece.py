"""A hypothesis bound to a generalised linear model."""

from __future__ import annotations

from jeffreys.arrays import Batched, Rows
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.studies.glm.data import Coordinates, Observations


class GeneralisedModel(Batched):
    """Its terms, their columns, the prior on g, and whether g scales the observed information."""

    batched = ("g",)

    def __init__(
        self, terms: tuple[str, ...], columns: Rows, g: PointPrior | DensityPrior, *, by_information: bool
    ) -> None:
        self.terms, self.columns, self.g, self.by_information = terms, columns, g, by_information
        self._set_shape()

    def coordinates(self, data: Observations) -> Coordinates:
        return data.coordinates(self.columns, by_information=self.by_information)
