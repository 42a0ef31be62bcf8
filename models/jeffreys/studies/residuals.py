"""The evidence, in its residuals, against a linear model's equal variances and normal tails."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth

from jeffreys.arrays import Array, require
from jeffreys.comparison.bayes_factors import bayes_factor
from jeffreys.comparison.evidences import evidence, require_study
from jeffreys.data.codes import AS_WRITTEN
from jeffreys.data.raw import FormulaRows, Pairs, Samples, listed
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.studies.anova.design import row_products
from jeffreys.studies.anova.study import Anova
from jeffreys.studies.correlation import Correlation
from jeffreys.studies.regression.study import Regression
from jeffreys.studies.robust.study import RobustTTest
from jeffreys.studies.ttest.study import TTest

TAILS = "Normal tails"
_BINARY = "the response has only two values, which no normal model fits"
_MOST_ROWS, _MOST_COLUMNS, _MOST_TERMS, _MOST_CELLS = 20_000, 500, 8, 64
# With fewer rows for each coefficient, residuals repeat one another, and look more normal than the errors.
_ROWS_PER_COEFFICIENT, _LEAST_ROWS, _LEAST_IN_CELL = 4, 10, 4


def residual_evidence(study: Any) -> dict[str, float]:
    """The log Bayes factor against each assumption of a normal linear model that its residuals can weigh.

    Variances are weighed by an ANOVA of the residuals' distances from their cell's median, and by a regression
    of their sizes on the fitted values. Tails are weighed as t errors against normal ones. The factors are
    approximate, as they take the studentised residuals of least squares on every term as independent data.

    Parameters
    ----------
    study : Anova, Regression, Correlation or TTest
        One that was given its observations, with at least four rows for each coefficient. A t test is of one
        sample or of pairs: for two groups, use `average` on a `RobustTTest`.

    Returns
    -------
    dict
        By assumption. A positive value is evidence that it fails.

    References
    ----------
    Brown and Forsythe (1974), Journal of the American Statistical Association, 69, 364-367.
    Glejser (1969), Journal of the American Statistical Association, 64, 316-323.

    Examples
    --------
    >>> import jeffreys as jf
    >>> found = jf.residual_evidence(jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth()))
    >>> {name: value > 0 for name, value in found.items()}
    {'Equal variances across supp and dose': False, 'Normal tails': False}
    """
    raw: Any = require_study(study).raw
    require(
        isinstance(study, Anova | Regression | Correlation | TTest) and raw is not None,
        "residuals need the observations of an Anova, a Regression, a Correlation or a TTest",
    )
    require(study.n <= _MOST_ROWS, f"there are over {_MOST_ROWS:,} rows")
    if isinstance(raw, Samples):
        require(raw.paired or len(raw.values) == 1, "for two groups, use average(RobustTTest(x, y))")
        return {TAILS: _heavy_tails(np.subtract(*raw.values) if raw.paired else raw.values[0])}
    if isinstance(raw, Pairs):
        x, y, *controls = raw.values
        columns = {f"x{at}": each for at, each in enumerate([x, *controls])}
        raw = Regression("y ~ .", _as_written(y=y, **columns)).raw
    require(len(np.unique(raw.response)) > 2, _BINARY)
    fitted, residuals, kept = _fit(raw)
    crossed = dict.fromkeys(tuple(filter(raw.is_factor, names)) for names in raw.terms.values())
    crossed_most = [names for names in crossed if names and not any({*names} < {*each} for each in crossed)]
    found = {}
    for names in crossed_most[:_MOST_TERMS]:
        cells = np.unique(
            [raw.design.variables[name].values[kept] for name in names], axis=1, return_inverse=True
        )[1]
        if 0 < cells.max() < _MOST_CELLS and np.bincount(cells).min() >= _LEAST_IN_CELL:
            # Brown and Forsythe's distances from the median, which skewed errors do not mislead.
            sizes = np.abs(residuals - pd.Series(residuals).groupby(cells).transform("median").to_numpy())
            levene = Anova("size ~ C(cell)", _as_written(size=sizes, cell=cells))
            found[f"Equal variances across {listed(names)}"] = float(bayes_factor(levene).log_bf10)
    # Cells already tell apart the fitted values of a model that has nothing else.
    is_cells = found and len(crossed_most) == 1 and not raw.units and all(map(raw.is_factor, raw.variables))
    if not is_cells and np.ptp(fitted) > 1e-9 * np.ptp(raw.response):
        glejser = Regression("size ~ fitted", _as_written(size=np.abs(residuals), fitted=fitted))
        found["Equal variances at all fitted values"] = float(bayes_factor(glejser).log_bf10)
    return found | {TAILS: _heavy_tails(residuals)}


def _as_written(**columns: Any) -> pd.DataFrame:
    frame = pd.DataFrame(columns)
    frame.attrs[AS_WRITTEN] = True
    return frame


def _fit(raw: FormulaRows) -> tuple[Array, Array, Any]:
    """The fitted values and studentised residuals of least squares on every term, and which rows have them."""
    design: Any = raw.design
    random = [(design.cells(units), design.coded(slope)) for units, slope in design.random.values()]
    width = len(design.column_names) + sum((cells.max() + 1) * slope.shape[1] for cells, slope in random)
    require(width <= _MOST_COLUMNS, f"the model has over {_MOST_COLUMNS} coefficients")
    random_columns = (
        row_products([np.eye(cells.max() + 1)[cells], slope], design.n) for cells, slope in random
    )
    columns = np.hstack([design.matrix(), *random_columns])
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    root = np.ones(design.n) if design.weights is None else np.sqrt(design.weights)
    scores = np.column_stack([np.ones(design.n), (columns - columns.mean(0)) / columns.std(0)])
    basis, response = orth(root[:, None] * scores), root * (raw.response - raw.response.mean())
    require(
        design.n >= _ROWS_PER_COEFFICIENT * basis.shape[1],
        f"the model has fewer than {_ROWS_PER_COEFFICIENT} rows for each coefficient"
        + ", counting those of its random terms" * bool(random),
    )
    fitted, free = basis @ (basis.T @ response), 1 - (basis**2).sum(1)
    kept = free > 1e-6  # A row with a coefficient of its own is fitted exactly.
    return (fitted / root)[kept], (response - fitted)[kept] / np.sqrt(free[kept]), kept


def _heavy_tails(values: Array) -> float:
    """For t errors against normal ones, in one sample.

    Two groups with one mean and one variance are one sample, however they were split.
    """
    require(len(values) >= _LEAST_ROWS, f"there are fewer than {_LEAST_ROWS} values")
    require(len(np.unique(values)) > 2, _BINARY)
    ordered = pd.Series(np.sort(values))
    ordered.attrs[AS_WRITTEN] = True
    try:
        variants: Any = RobustTTest(ordered[::2], ordered[1::2]).variants()
    except ValueError:
        raise ValueError("too many values are tied") from None
    normal, heavy = (
        evidence(each, PointNull()).log_marginal for _, each in variants if not each.has["unequal variances"]
    )
    return float(heavy - normal)
