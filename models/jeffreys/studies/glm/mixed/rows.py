"""The distinct rows of a mixed model: their likelihood, and the columns of their random effects.

The largest family of random terms is set apart, and its levels are called subjects. Given every other
effect, subjects are independent of one another.
"""

from __future__ import annotations

from copy import copy

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from jeffreys.arrays import Array, Rows, require
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.dispersion import log_rise
from jeffreys.studies.glm.likelihood import Successes

MAX_OTHER_EFFECTS, MAX_SUBJECT_EFFECTS = 500, 12


class MixedRows:
    """Rows that the model cannot tell apart are taken together, and sorted by subject.

    Attributes
    ----------
    counts, sizes, offset : array
        Each row's response, its trials or its number of Poisson counts, and its offset.
    repeats : array
        How often each row occurs. Without a dispersion that is once, as counts and sizes are summed instead.
    places : array
        Each row's place among the fixed design's distinct rows.
    lengths : array
        Each subject's number of rows. With no random term, there is one subject, who has no effects.
    slopes, slope_terms : array
        The columns (column, row) of one subject's effects, and the position of each one's random term.
    others, other_terms
        The same for the other random effects, as a sparse (row, column).
    seconds : float
        Roughly what the likelihood takes at one point.
    """

    def __init__(self, data: Observations, *, is_dispersed: bool) -> None:
        self.is_binomial, self.is_dispersed = isinstance(data.outcomes, Successes), is_dispersed
        design, (counts, sizes, places), seen = data.design, data.ungrouped, data.sizes > 0
        families = [units for units, _ in design.random.values()]
        cells = [pd.factorize(design.cells(units)[seen])[0] for units in families]
        blocks = [design.slopes(term, data.sizes)[seen] for term in design.random]
        widths = [(each.max() + 1) * block.shape[1] for each, block in zip(cells, blocks, strict=True)]
        largest = max(families, key=lambda units: np.dot(widths, [u == units for u in families]), default=())
        own = [term for term, units in enumerate(families) if units == largest]
        rest = [term for term in range(len(families)) if term not in own]
        subjects = cells[own[0]] if own else 0 * places
        #: The number of random terms.
        self.terms = len(families)
        #: Whether some random term has an effect for each row, and so is itself a dispersion.
        self.has_row_effects = any(each.max() + 1 == len(each) for each in cells)
        if self.has_row_effects and (is_dispersed or (self.is_binomial and sizes.max() == 1)):
            units = families[np.argmax([each.max() for each in cells])]
            raise ValueError(
                f"each level of the random {':'.join(units)} has one row, so it cannot be told from the "
                "family's own variation: remove it, or give repeated measures in long form, one row for each"
            )

        keys = [subjects, places, *cells, *blocks, *([counts, sizes] if is_dispersed else [])]
        _, first, rows = np.unique(np.column_stack(keys), axis=0, return_index=True, return_inverse=True)
        if is_dispersed:
            self.counts, self.sizes, self.repeats = counts[first], sizes[first], 1.0 * np.bincount(rows)
        else:
            self.counts, self.sizes = np.bincount(rows, counts), np.bincount(rows, sizes)
            self.repeats = np.ones(len(first))
        self.places, self.lengths = places[first], np.bincount(subjects[first])
        self.seconds = len(first) * 2e-8 * (15 if is_dispersed and self.is_binomial else 1)
        self.offset: Array = data.outcomes.offset[self.places]
        self.slopes = np.vstack([np.empty((0, len(first))), *(blocks[term][first].T for term in own)])
        self.slope_terms = np.repeat(own, [blocks[term].shape[1] for term in own]).astype(np.intp)
        self.other_terms = np.repeat(rest, [widths[term] for term in rest]).astype(np.intp)
        require(
            len(self.other_terms) <= MAX_OTHER_EFFECTS,
            f"beside those of the largest random factor, a GLM may have at most {MAX_OTHER_EFFECTS} random effects",
            len(self.other_terms),
        )
        require(
            len(self.slopes) <= MAX_SUBJECT_EFFECTS,
            f"each level of {':'.join(largest)} may have at most {MAX_SUBJECT_EFFECTS} random effects",
            len(self.slopes),
        )
        columns = [by_level(cells[term][first], blocks[term][first]) for term in rest]
        self.others = hstack([csr_array((len(first), 0)), *columns], format="csr")

    def with_offset(self, offset: Array) -> MixedRows:
        """With another offset at the fixed design's distinct rows."""
        rows = copy(self)
        rows.offset = offset[self.places]
        return rows

    def start(self) -> tuple[Array, Array]:
        """A linear predictor near each row's own best, less the offset, and roughly the curvature there."""
        chance = (self.counts + 0.5) / (self.sizes + self.is_binomial)
        if self.is_binomial:
            best, weights = np.log(chance / (1 - chance)), self.sizes * chance * (1 - chance)
        else:
            best, weights = np.log(chance), self.counts + 0.5
        return best - self.offset, self.repeats * (weights / (1 + weights) if self.is_dispersed else weights)

    def log_likelihood(self, predictors: Array, log_dispersion: Array) -> Array:
        """Of each row (..., point, row), less the terms with no parameter. It overwrites the predictors."""
        counts, sizes = self.counts, self.sizes
        predictors += self.offset
        np.clip(predictors, -300, 300, out=predictors)
        values: Array = counts * predictors
        means = np.exp(predictors, out=predictors)
        if not self.is_dispersed:
            values -= sizes * (np.log1p(means, out=means) if self.is_binomial else means)
            return values
        precision = np.exp(-np.clip(log_dispersion, -36, 36))[:, None]
        if self.is_binomial:
            failing = precision / (1 + means)
            values += log_rise(failing * means, counts) + log_rise(failing, sizes - counts)
            values -= sizes * np.log1p(means) + log_rise(precision, sizes)
        else:
            distinct, places = np.unique(counts, return_inverse=True)
            values += log_rise(precision, distinct)[:, places] - (counts + precision) * np.log1p(
                means / precision
            )
        values *= self.repeats
        return values


def by_level(levels: Rows, block: Array) -> csr_array:
    """A copy of the block's columns for each level, which is zero in the rows of other levels."""
    rows, width = block.shape
    places = levels[:, None] * width + np.arange(width)
    return csr_array(
        (block.ravel(), places.ravel(), width * np.arange(rows + 1)), (rows, (levels.max() + 1) * width)
    )
