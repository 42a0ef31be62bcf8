"""The columns of all an ANOVA's terms, summarised once, and each model's selection from them."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import numpy as np

from jeffreys.arrays import Array
from jeffreys.studies.anova.design import AnovaDesign, row_products
from jeffreys.studies.anova.fit import ReducedModel
from jeffreys.studies.anova.strata import scatter


class Columns:
    """The sufficient statistics of an ANOVA, whose terms in `half_cauchy` have that prior on their SD.

    Attributes
    ----------
    mean, norm : float
        The response's mean, and the root of its centred sum of squares.
    """

    def __init__(self, design: AnovaDesign, half_cauchy: Collection[str]) -> None:
        self._design, self._half_cauchy = design, half_cauchy
        response = design.response.values[:, 0]
        self.mean = float(response.mean())
        self.norm = float(np.hypot.reduce(response - self.mean))
        if self.norm <= 10 * design.rounding([design.response.name]) * abs(self.mean) * math.sqrt(design.n):
            raise ValueError(
                f"the response {design.response.name} is constant, so there is nothing to explain"
            )

        blocks = {term: design.coded(design.terms[term]) for term in design.fixed}
        slopes: dict[str, Array] = {}
        for term, (units, slope) in design.random.items():
            if units == design.subject:
                slopes[term] = design.coded(slope)
            else:
                cells = design.cells(units)
                blocks[term] = row_products([np.eye(cells.max() + 1)[cells], design.coded(slope)], design.n)
        self._subject_terms = list(slopes)
        ends = np.cumsum([1, *(block.shape[1] for block in blocks.values())])
        self._places = dict(zip(blocks, map(np.arange, ends[:-1], ends[1:]), strict=True))
        columns = np.column_stack([np.zeros(design.n), *blocks.values(), (response - self.mean) / self.norm])
        self._means = columns.mean(0)
        columns -= self._means
        columns[:, 0] = 1
        self._gram = columns.T @ columns / design.n
        self._require_distinct()
        self._scatter = scatter(
            columns,
            design.cells(design.subject),
            np.hstack([np.empty((design.n, 0)), *slopes.values()]),
            np.repeat(np.arange(len(slopes)), [block.shape[1] for block in slopes.values()]).astype(np.intp),
        )

    def _require_distinct(self) -> None:
        """Zellner's prior needs independent covariates. That on factors allows empty cells, not copies."""
        design = self._design
        covariates: list[str] = []
        for term in filter(design.has_covariate, design.fixed):
            covariates.append(term)
            places = np.concatenate([self._places[each] for each in covariates])
            if np.linalg.eigvalsh(self._gram[np.ix_(places, places)])[0] < 1e-10:
                raise ValueError(
                    f"{term} is collinear, in itself or with the covariates {covariates[:-1]}: remove a term"
                )
        factors = [term for term in design.fixed if len(design.terms[term]) == 1 and term not in covariates]
        for index, term in enumerate(factors):
            for other in factors[:index]:
                if design.cells([term, other]).max() == design.width([term]) == design.width([other]):
                    raise ValueError(f"{other} and {term} group the rows in the same way: remove one")

    def model(self, groups: Mapping[str, str], scales: Mapping[str, float]) -> ReducedModel:
        """The model of the terms in `groups`, which names each one's g; `scales` has the scale of each g."""
        design, width = self._design, len(self._gram)
        terms = [term for term in groups if term in self._places]
        names = list(dict.fromkeys(groups[term] for term in [*self._subject_terms, *terms]))
        owners = np.full(width, -1)
        is_zellner = np.zeros(width, dtype=bool)
        for term in terms:
            places = self._places[term]
            owners[places] = names.index(groups[term])
            is_zellner[places] = term in design.fixed and design.has_covariate(term)
        chosen = np.flatnonzero(owners >= 0)
        basis = np.eye(width)[:, [0, *chosen, -1]]
        penalty = np.where(np.outer(is_zellner, is_zellner), self._gram, np.eye(width))
        penalty *= owners[:, None] == owners

        effects = [np.append(1, -self._means[1:]) @ basis]
        effects += [
            design.to_effects(term) @ basis[self._places[term]] for term in terms if term in design.fixed
        ]
        return ReducedModel(
            design.n,
            self._scatter.along(basis),
            np.array([scales[name] for name in names]),
            names,
            np.array([name in self._half_cauchy for name in names], dtype=bool),
            (basis.T @ penalty @ basis)[1:-1, 1:-1],
            owners[chosen],
            np.vstack(effects)[:, :-1],
        )
