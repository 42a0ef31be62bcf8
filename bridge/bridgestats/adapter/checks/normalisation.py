"""Supplies the constants that PyMC's log density leaves out."""

import numpy as np

from bridgestats._types import Floats
from bridgestats.adapter import distributions, terms
from bridgestats.adapter.checks.constants import omitted_constant
from bridgestats.adapter.checks.line import log_mass
from bridgestats.adapter.checks.observations import require_no_atoms
from bridgestats.adapter.checks.transforms import known_log_mass, require_valid_transform
from bridgestats.adapter.density import Density, Layout
from bridgestats.adapter.fitting import Fitter
from bridgestats.adapter.graphs import Graph, graph_work
from bridgestats.adapter.parameters import Parameters
from bridgestats.estimator import Precision
from bridgestats.progress import Report

_PROBED_HYPERPARAMETERS = 4
_NEGLIGIBLE = 1e-4


def missing_constant(
    parameters: Parameters,
    points: Floats,
    allowed: frozenset[str],
    precision: Precision,
    rng: np.random.Generator,
    report: Report,
) -> tuple[float, float]:
    """What to add to the log marginal likelihood so that every proper prior has mass 1, and its error."""
    model = parameters.model
    improper = terms.improper_priors(model, allowed)
    omitted = {v: omitted_constant(parameters, v, points) for v in terms.unvouched(model, model.basic_RVs)}
    constant = sum(omitted.values())
    variance = 0.0
    for variable in terms.unvouched(model, parameters.variables):
        index = parameters.variables.index(variable)
        require_valid_transform(parameters, index, points)
        if variable in improper:
            continue
        with graph_work():
            mass = known_log_mass(parameters, index, points)
        if custom := distributions.has_custom_density(model, variable):
            require_no_atoms(parameters, variable, points[-1])
        if mass is None or custom:
            mass, error = _measure(parameters, index, points, precision, rng, report)
            mass += omitted[variable]
            variance += error**2
        constant -= mass
    return constant, float(np.sqrt(variance))


def _measure(
    parameters: Parameters,
    index: int,
    points: Floats,
    precision: Precision,
    rng: np.random.Generator,
    report: Report,
) -> tuple[float, float]:
    """Integrate one variable's prior alone, at draws that span the posterior of its hyperparameters.

    A mass that varies with them has already distorted the draws, so no constant can correct it.
    """
    variable, layout = parameters.variables[index], parameters.layout
    part, others = layout.slices[index], [i for i in range(len(parameters.values)) if i != index]
    with graph_work():
        arguments = [parameters.values[i] for i in (index, *others)]
        graph = Graph(arguments, [parameters.model.logp(vars=[variable])])
    own_layout = Layout((variable.name,), (layout.shapes[index],))
    results = []
    for point in _extremes(
        points, [layout.slices[i] for i in parameters.parents(variable.owner.inputs)], rng
    ):
        values = layout.split(point)
        density = Density(graph.bind([values[i] for i in others]), own_layout)
        fitter = Fitter(density, parameters.periodic()[part], rng, report)
        results.append(_integrate(fitter, point[part], float(points[:, part].std()), precision))
    masses, errors = np.array(results).T
    if not np.isfinite(masses).all():
        raise ValueError(
            f"The prior of {variable.name!r} has a transform or a custom density that may change its total mass, and "
            "that mass is infinite or could not be measured. Use a standard distribution with its default "
            "transform (pm.Truncated, to cut one), or name an improper CustomDist in allow_improper."
        )
    mass = float(np.average(masses, weights=1 / (errors**2 + 1e-20)))
    if np.any(np.abs(masses - mass) > 4 * errors + _NEGLIGIBLE):
        raise ValueError(
            f"The transform or custom density of {variable.name!r} leaves its prior with a total mass that depends "
            "on other parameters, so the model is not the one written. Use pm.Truncated for a cut prior, identical "
            "priors under an ordered transform, and every constant in a custom density."
        )
    return mass, float(max(errors.min(), masses.std()))


def _extremes(points: Floats, parts: list[slice], rng: np.random.Generator) -> Floats:
    """The draws that lie furthest along each hyperparameter, or along random directions if there are many."""
    if not parts:
        return points[:1]
    values = np.concatenate([points[:, part] for part in parts], axis=1)
    if values.shape[1] > _PROBED_HYPERPARAMETERS:
        values = (
            values
            / (values.std(axis=0) + 1e-300)
            @ rng.normal(size=(values.shape[1], _PROBED_HYPERPARAMETERS))
        )
    return points[np.union1d(values.argmin(axis=0), values.argmax(axis=0))]


def _integrate(fitter: Fitter, start: Floats, scale: float, precision: Precision) -> tuple[float, float]:
    fitter.density.verify(start[None])
    if len(start) == 1 and not fitter.periodic.any():
        nodes = 2**16 if fitter.density.tape is None else 2**20
        mass, error = log_mass(lambda offsets: fitter.density(start + offsets[:, None]), scale / 100, nodes)
        return float(mass), float(error)
    if not fitter.density.has_gradient(start[None]):
        return np.nan, np.nan
    estimate, _ = fitter.sample_and_bridge(start, 4, 1000, precision)
    return (estimate.log_marginal if estimate.reliable else np.nan), estimate.error
