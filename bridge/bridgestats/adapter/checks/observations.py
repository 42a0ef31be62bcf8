"""A term as a function of its own value: whether it is normalised, and where it is a probability or a density."""

from enum import IntEnum
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pymc.distributions.censored import CensoredRV
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from scipy.special import logsumexp

from bridgestats._types import Floats, Integers, Mask
from bridgestats.adapter import distributions, terms
from bridgestats.adapter.checks.line import log_mass
from bridgestats.adapter.checks.transforms import is_constrained
from bridgestats.adapter.graphs import Graph, graph_work
from bridgestats.adapter.parameters import Parameters

_MAX_CHECKED = 1024
_MAX_ATOMS = 4


class Measure(IntEnum):
    """What the likelihood of one observation is."""

    DENSITY = 0
    PROBABILITY = 1
    CONSTRAINED_DENSITY = 2
    EITHER = 3


class _Pointwise:
    """The log density of each element of one variable, around `observed` and at one value of the parameters."""

    def __init__(self, parameters: Parameters, variable: Any, point: Floats, observed: Any) -> None:
        with graph_work():
            pointwise, value = parameters.conditionals[variable]
            graph = Graph([value, *parameters.values], parameters.in_values([pointwise], but=variable))
        self._graph, self._shape = graph.bind(parameters.layout.split(point)), observed.shape
        self._observed, self._continuous = observed.ravel(), variable.type.dtype.startswith("float")
        self._spread = float(np.std(observed)) or float(np.abs(observed).max(initial=0)) or 1.0
        self.is_pointwise = self._graph(observed)[0].shape == observed.shape
        # In a series each observation is a parameter of the next, so they are moved one at a time.
        self._serial = distributions.contains(parameters.model, variable, Scan)
        self._checked = np.unique(
            np.linspace(0, observed.size - 1, 3 if self._serial else _MAX_CHECKED).astype(int)
        )

    def _at(self, values: Floats, columns: Integers) -> Floats:
        """With these observations at `values`, which is shaped (point, column)."""
        results = np.empty(values.shape)
        step = 1 + 2**21 // self._observed.size
        for group in np.arange(len(columns)).reshape((-1, 1) if self._serial else (1, -1)):
            for start in range(0, len(values), step):
                rows = slice(start, start + step)
                data = np.tile(self._observed, (len(values[rows]), 1))
                data[:, columns[group]] = values[rows, group]
                (found,) = self._graph.map(data.reshape(-1, *self._shape))
                results[rows, group] = found.reshape(data.shape)[:, columns[group]]
        return np.where(np.isnan(results), -np.inf, results)

    def _log_atoms(self, values: Floats, columns: Integers) -> Floats:
        """The log density at each value that stands apart from the density on both sides of it, else -inf."""
        step = np.where(
            values == 0, 1e-12 * self._spread, 4 * np.spacing(values.astype(self._observed.dtype))
        )
        below, here, above = self._at(np.array([values - step, values, values + step]), columns)
        apart = ~np.isclose(below, here, 1e-4, 1e-4) & ~np.isclose(above, here, 1e-4, 1e-4)
        return np.where(apart, here, -np.inf)

    def atoms(self) -> Mask:
        """Which observations are at a point mass."""
        return self._log_atoms(self._observed, np.arange(self._observed.size)) > -np.inf

    def has_atom_at(self, number: float) -> bool:
        return bool(np.isfinite(self._log_atoms(np.full(len(self._checked), number), self._checked)).any())

    def sums_to_one(self) -> bool:
        if not self.is_pointwise or np.any(self._observed % 1):
            return False
        values = self._at(self._observed[self._checked] + np.arange(-4096.0, 4097.0)[:, None], self._checked)
        return bool(np.all(np.abs(logsumexp(np.where(values < np.inf, values, -np.inf), axis=0)) < 1e-4))

    def integrates_to_one(self) -> bool:
        """Point masses count, where the data or zero show them."""
        if not (self.is_pointwise and self._continuous):
            return False
        columns = self._checked
        nodes = 2**12 if self._serial else int(np.clip(2**22 // self._observed.size, 2**12, 2**15))
        # The nodes keep clear of the observation itself, which may be a point mass.
        scale = 1e-3 * self._spread
        centres = self._observed[columns] + 1e-3 * scale
        mass, error = log_mass(lambda offsets: self._at(centres + offsets[:, None], columns), scale, nodes)
        for atom in np.union1d(self._observed[self.atoms()], [0.0])[:_MAX_ATOMS]:
            mass = np.logaddexp(mass, self._log_atoms(np.full(len(columns), atom), columns))
        return bool(np.all(np.abs(mass) < 1e-5 + np.minimum(2 * error, 0.05)))


def require_no_atoms(parameters: Parameters, variable: Any, point: Floats) -> None:
    """Refuse a hand-written prior with a point mass, which can only be at a number that it names."""
    constants = [v.data for v in ancestors(parameters.conditionals[variable]) if isinstance(v, Constant)]
    named = np.unique([0.0, *(np.asarray(each).item() for each in constants if _is_number(each))])
    (value,) = parameters.graph([variable])(*parameters.layout.split(point))
    prior = _Pointwise(parameters, variable, point, value)
    if prior.is_pointwise and any(prior.has_atom_at(number) for number in named[np.isfinite(named)]):
        raise ValueError(
            f"The custom log density of {variable.name!r} has point masses, and bridge sampling needs a continuous "
            "one. Fit the point and the continuous part as two models."
        )


def _is_number(data: Any) -> bool:
    return isinstance(data, np.ndarray | np.generic) and data.size == 1


def require_normalised_likelihoods(
    parameters: Parameters, points: Floats | None, allowed: frozenset[str]
) -> None:
    """Refuse a hand-written likelihood unless it integrates to 1 over the data, at a few draws.

    Given None, refuse only one with no term for each observation, which no draws could show to do so.
    """
    model = parameters.model
    for variable in terms.unvouched(model, model.observed_RVs):
        if distributions.has_custom_density(model, variable) and not terms.is_named(model, variable, allowed):
            observed = terms.observed_values(model, [variable])[variable.name]
            if points is None:
                passes = _Pointwise(parameters, variable, parameters.start, observed).is_pointwise
            else:
                likelihoods = (_Pointwise(parameters, variable, point, observed) for point in points[[0, -1]])
                passes = all(each.sums_to_one() or each.integrates_to_one() for each in likelihoods)
            if not passes:
                raise ValueError(
                    f"The custom log density of {variable.name!r} could not be shown to integrate to 1 over each "
                    "observation. Keep every constant, and return -inf outside its support; or, if it is as you "
                    f"mean it, add {variable.name!r} to allow_improper."
                )


def measures(model: Any, variable: Any) -> Integers:
    """The `Measure` of each of a variable's observations."""
    observed = terms.observed_values(model, [variable])[variable.name]
    parts = distributions.operations(model, variable)
    discrete = [
        distributions.is_discrete(op) for op in parts if isinstance(op, MeasurableOp) and hasattr(op, "dtype")
    ]
    # PyMC spreads a rounded value that is then rescaled over its interval, as a density.
    steps = [op for op in parts if isinstance(op, (*distributions.ROUNDING, ps.Mul, ps.TrueDiv))]
    rounded = bool(steps) and isinstance(steps[-1], distributions.ROUNDING)
    if not variable.type.dtype.startswith("float") or rounded or (discrete and all(discrete)):
        return np.full(observed.size, Measure.PROBABILITY)
    if is_constrained(model, variable):
        return np.full(observed.size, Measure.CONSTRAINED_DENSITY)
    custom = distributions.has_custom_density(model, variable)
    if not custom and not distributions.may_have_point_masses(model, variable):
        return np.full(observed.size, Measure.DENSITY)
    parameters = Parameters(model)
    # Away from the initial point too, where a density may by chance equal a probability.
    points = parameters.start + np.array([[-1.1], [0.0], [0.7]])
    likelihoods = [_Pointwise(parameters, variable, point, observed) for point in points]
    if not likelihoods[0].is_pointwise:
        return np.full(observed.size, Measure.EITHER if custom else Measure.DENSITY)
    if custom and not np.any(observed % 1):
        verdicts = {(each.sums_to_one(), each.integrates_to_one()) for each in likelihoods}
        if (False, True) not in verdicts:
            return np.full(
                observed.size, Measure.PROBABILITY if (True, False) in verdicts else Measure.EITHER
            )
    atoms = np.any([each.atoms() for each in likelihoods], axis=0)
    if isinstance(variable.owner.op, CensoredRV):
        for bound in parameters.graph(variable.owner.inputs[-2:])(*parameters.layout.split(parameters.start)):
            atoms |= np.ravel(observed == bound)
    elif custom and not atoms.any() and not any(each.integrates_to_one() for each in likelihoods):
        return np.full(
            observed.size, Measure.EITHER
        )  # It is taken on the user's word, or refused when fitted.
    return np.where(atoms, Measure.PROBABILITY, Measure.DENSITY)
