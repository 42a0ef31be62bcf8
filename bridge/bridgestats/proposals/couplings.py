"""Funnels and curves: one parameter, the hub, sets the location and scale of others."""

from dataclasses import dataclass, replace

import numpy as np

from bridgestats._types import Floats, Integers, Mask
from bridgestats.proposals.flow import Image, powers

_MAX_COUPLINGS = 10
_SCALE_TERMS = 3
_REACH = 5
_FEW = 12


@dataclass(frozen=True)
class Coupling:
    """`basis` makes the hub's powers orthonormal; `locations` and `log_scales` weigh them for each of `others`."""

    hub: int
    others: Integers
    span: tuple[float, float]
    basis: Floats
    locations: Floats
    log_scales: Floats

    def _terms(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        features = self.basis @ powers(np.clip(points[self.hub], *self.span), _REACH)[0]
        return features, self.locations @ features, np.clip(self.log_scales @ features, -30, 30)

    def normalise(self, points: Floats) -> tuple[Floats, Floats]:
        _, location, log_scale = self._terms(points)
        result = points.copy()
        result[self.others] = (points[self.others] - location) * np.exp(-log_scale)
        return result, -log_scale.sum(axis=0)

    def generate(self, points: Floats) -> tuple[Floats, Floats]:
        _, location, log_scale = self._terms(points)
        result = points.copy()
        result[self.others] = points[self.others] * np.exp(log_scale) + location
        return result, -log_scale.sum(axis=0)

    def differentiate(self, output: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """Carry the log density's gradient back through the layer, in place.

        Returns the gradients in the locations and log scales, stacked, and the features that those are made of.
        """
        hub = np.clip(output[self.hub], *self.span)
        terms, slopes = powers(hub, _REACH)
        slopes *= hub == output[self.hub]
        features, slopes = self.basis @ terms, self.basis @ slopes
        by_scale = -gradient[self.others] * output[self.others] - 1
        gradient[self.others] *= np.exp(-np.clip(self.log_scales @ features, -30, 30))
        by_location = -gradient[self.others]
        gradient[self.hub] += ((self.locations.T @ by_location + self.log_scales.T @ by_scale) * slopes).sum(
            axis=0
        )
        return np.concatenate([by_location, by_scale]), features

    def moved(self, step: Floats) -> "Coupling":
        locations, log_scales = np.split(step, 2)
        return replace(self, locations=self.locations + locations, log_scales=self.log_scales + log_scales)


def add_couplings(image: Image, ess: float) -> Image:
    """Add the coupling that explains most, again and again, while one explains more than chance would."""
    free = np.ones(len(image.points), bool)
    for _ in range(min(len(free) - 1, _MAX_COUPLINGS)):
        found = _find_hub(image.points, free, ess)
        if found is None:
            break
        free[found[0]] = False
        image = image.through(_fit_coupling(image.points, *found, ess))
    return image


def _standardised(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])[:, None] + 1e-30
    return rows


def _second_moments(rows: Floats, ess: float) -> tuple[Floats, Floats]:
    """The covariance and its inverse, regularised only as the draws become too few for it."""
    covariance = rows @ rows.T / rows.shape[1]
    covariance += np.diag(np.diag(covariance) * ((len(rows) / ess) ** 3 + 1e-10) + 1e-100)
    return covariance, np.linalg.inv(covariance)


def _find_hub(points: Floats, free: Mask, ess: float) -> tuple[int, Integers] | None:
    """Score tests of each row as a hub, on the others' residuals given all the rest, where ridges show up."""
    size, count = points.shape
    rows = _standardised(points)
    covariance, precision = _second_moments(rows, ess)
    residuals, tamed = precision @ rows, np.clip(rows, -4, 4)
    curved = tamed * tamed
    curved = curved - (np.einsum("ij,ij->i", curved, rows) / count)[:, None] * rows
    spread = curved.std(axis=1, keepdims=True) + 1e-30
    bends = curved @ residuals.T / count
    products = np.clip(rows * residuals, -(limit := 12 * np.sqrt(np.diag(precision))[:, None]), limit)
    scales = _standardised(tamed) @ products.T / count - covariance * bends
    bends /= spread
    for scores in (bends, scales):
        scores[:, ~free] = 0
        np.fill_diagonal(scores, 0)
    information = precision * covariance + np.eye(size)
    explained = np.minimum(((bends @ covariance) * bends).sum(axis=1), 0.99)
    totals = ess * ((np.linalg.solve(information, scales.T).T * scales).sum(axis=1) - np.log1p(-explained))
    singles = ess * (bends**2 / np.diag(precision) + scales**2 / np.diag(information))
    hub = int(np.where(free, totals, -1).argmax())
    noise = max(2 * free.sum(), np.quantile(totals[free], 0.25) if free.sum() > 10 else 0)
    # One coupling of a few parameters costs little, and refinement can find what the draws are too few to show.
    if totals[hub] < noise + 6 * np.sqrt(2 * noise) and not (size <= _FEW and free.all()):
        return None
    strong = singles[hub] > 12 + 2 * np.log(size)
    if singles[hub, strong].sum() > 0.7 * (totals[hub] - noise) and size > _FEW:
        return hub, np.flatnonzero(strong)
    return hub, np.flatnonzero(free & (np.arange(size) != hub))


def _fit_coupling(points: Floats, hub: int, others: Integers, ess: float) -> Coupling:
    """Maximum likelihood by Fisher scoring, with the rows correlated, and shrunk by empirical Bayes.

    Fitted one by one, the rows' scales would bend a narrow ridge that they lie along.
    """
    count, span = points.shape[1], _span(points[hub])
    terms, _ = powers(np.clip(points[hub], *span), _REACH)
    gram = terms @ terms.T / count
    basis = np.linalg.inv(np.linalg.cholesky(gram + 1e-9 * np.diag(np.diag(gram) + 1)))
    features, targets = basis @ terms, points[others]
    pairs, sloped = (features[:, None] * features).reshape(-1, count), slice(1, _SCALE_TERMS)
    rows = points - (points @ features.T / count) @ features
    rows[hub] = features[1]
    log_scales = np.zeros((len(others), len(features)))
    locations = targets @ features.T / count
    for _ in range(6):
        covariance, precision = _second_moments(rows, ess)
        limit = 25 * np.sqrt(np.diag(precision) * np.diag(covariance))[others, None]
        scores = (
            np.clip(rows[others] * (precision[others] @ rows), -limit, limit) @ features[sloped].T / count
        )
        information = (precision * covariance)[np.ix_(others, others)] + np.eye(len(others))
        unshrunk = log_scales[:, sloped] + np.clip(np.linalg.solve(information, scores), -0.7, 0.7)
        change = _shrunk(unshrunk, information, ess) - log_scales[:, sloped]
        log_scales[:, sloped] += change
        factors = np.exp(-np.clip(log_scales @ features, -30, 30))
        weights = factors * factors
        normal = (weights @ pairs.T).reshape(-1, *gram.shape)
        normal += 1e-9 * np.eye(len(gram)) * normal[:, :1, :1]
        locations = np.linalg.solve(normal, ((weights * targets) @ features.T)[..., None])[..., 0]
        rows[others] = (targets - locations @ features) * factors
        if np.abs(change).max() < 0.02:
            break
    log_scales[:, 0] = np.log(rows[others].std(axis=1) + 1e-100)
    if (
        np.abs(log_scales[:, 1:]).max() < 0.5
    ):  # In a deep funnel, a term small on average is large in the neck.
        locations[:, 1:] = _shrunk(locations[:, 1:], precision[np.ix_(others, others)], ess)
    return Coupling(hub, others, span, basis, locations, log_scales)


def _span(hub: Floats) -> tuple[float, float]:
    """Where the hub has an effect. Far down a long tail, as a scale nears zero, that has usually run out."""
    least, low, middle, high, most = np.quantile(hub, [0, 0.16, 0.5, 0.84, 1])
    sd = (high - low) / 2
    below, above = (
        5 * sd if reach > 7 * sd else reach + 1.5 * sd for reach in (middle - least, most - middle)
    )
    return middle - below, middle + above


def _shrunk(coefficients: Floats, information: Floats, ess: float) -> Floats:
    """James and Stein's estimate of each column."""
    evidence = ess * (information @ coefficients * coefficients).sum(axis=0)
    shrunk: Floats = coefficients * np.maximum(1 - len(coefficients) / (evidence + 1e-300), 0)
    return shrunk
