"""Several studies of one effect."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, Number
from jeffreys.data.labels import shared_labels
from jeffreys.studies.effect import EffectStudy

if TYPE_CHECKING:
    from jeffreys.hypotheses.graphs import Branch


class Joint(EffectStudy):
    """Independent studies that share one effect, each with nuisance parameters of its own.

    Parameters
    ----------
    studies : iterable of studies
        All of the same kind of effect, with the same test value.
    """

    batched = ("studies", "n")

    def __init__(self, studies: Iterable[EffectStudy]) -> None:
        if isinstance(studies, EffectStudy) or not (given := tuple(studies)):
            raise ValueError("Joint takes a list of one or more studies")
        first = given[0]
        if not isinstance(first, EffectStudy):
            raise ValueError(
                f"only studies of one effect can be combined, such as t tests; a {type(first).__name__} is not"
            )
        for study in given:
            first.require_same_effect(study, "combining studies")
        self.studies = given
        self.parameter, self.default, self.test_value = first.parameter, first.default, first.test_value
        self.n = sum(study.n for study in given)
        self.kernel_error = sum(study.kernel_error for study in given)
        self.dropped = sum(study.dropped for study in given)
        self.labels = shared_labels(study.labels for study in given)
        self._set_shape()

    def __str__(self) -> str:
        listed = "; ".join(map(str, self.studies[:3])) + ("; ..." if len(self.studies) > 3 else "")
        return f"{len(self.studies)} studies of one {self.parameter.name} ({listed})"

    def observations(self) -> Array | str:
        each = [study.observations() for study in self.studies]
        if any(isinstance(values, str) for values in each):
            return repr([values if isinstance(values, str) else values.tolist() for values in each])
        return np.concatenate(each)

    @property
    def baseline(self) -> Number:
        return sum(study.baseline for study in self.studies)

    def log_ratio(self, coordinate: Number) -> Number:
        return sum(study.log_ratio(coordinate) for study in self.studies)

    def bump(self) -> tuple[Number, Number]:
        bumps = [study.bump() for study in self.studies]
        precision = sum(width**-2 for _, width in bumps)
        return sum(centre / width**2 for centre, width in bumps) / precision, precision**-0.5

    def symbolic(self, branch: Branch, coordinate: Any) -> Any:
        numbered = enumerate(self.studies, 1)
        return sum(study.symbolic(branch.within(f"study_{index}"), coordinate) for index, study in numbered)
