"""Funnels and curves: one parameter, the hub, sets the location and scale of others."""

from dataclasses import dataclass, replace

import numpy as np

from bridgestats._types import Floats, Integers
from bridgestats.proposals.flow import Image, loss

_MAX_COUPLINGS = 10
_SCALE_TERMS = 3


def _powers(hub: Floats) -> tuple[Floats, Floats]:
    """Low powers of a standardised hub, the higher ones levelling off in its tails, and their slopes."""
    damping = 1 / np.sqrt(1 + hub * hub / 25)
    t = hub * damping
    slope, square = damping**3, t * t
    return (
        np.array([np.ones_like(t), hub, square, square * t, square * square]),
        np.array([np.zeros_like(t), np.ones_like(t), 2 * t * slope, 3 * square * slope, 4 * square * t * slope]),
    )


@dataclass(frozen=True)
class Coupling:
    """`basis` makes the hub's powers orthonormal; `locations` and `log_scales` weigh them for each of `others`."""

    hub: int
    others: Integers
    basis: Floats
    locations: Floats
    log_scales: Floats

    def _terms(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        features = self.basis @ _powers(points[self.hub])[0]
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
        powers, slopes = _powers(output[self.hub])
        features, slopes = self.basis @ powers, self.basis @ slopes
        by_scale = -gradient[self.others] * output[self.others] - 1
        gradient[self.others] *= np.exp(-np.clip(self.log_scales @ features, -30, 30))
        by_location = -gradient[self.others]
        gradient[self.hub] += ((self.locations.T @ by_location + self.log_scales.T @ by_scale) * slopes).sum(axis=0)
        return np.concatenate([by_location, by_scale]), features

    def moved(self, step: Floats) -> "Coupling":
        locations, log_scales = np.split(step, 2)
        return replace(self, locations=self.locations + locations, log_scales=self.log_scales + log_scales)


def add_couplings(image: Image, ess: float) -> Image:
    """Add the coupling that explains most, again and again, while one explains more than chance would."""
    size = len(image.points)
    threshold = (8 + 4 * np.log(size)) / (2 * ess)
    free = np.ones(size, bool)
    for _ in range(min(size - 1, _MAX_COUPLINGS)):
        gains = _nonlinear_gains(image.points)
        gains[~free] = gains[:, ~free] = 0
        totals = np.where(gains > threshold, gains, 0).sum(axis=1)
        if totals.max() == 0:
            break
        hub = int(totals.argmax())
        free[hub] = False
        # Many weak dependences matter together, so a hub with several strong ones is given everything.
        widespread = np.median(gains[hub, free]) > 3 / ess or size <= 20
        others = np.flatnonzero(free & (widespread | (gains[hub] > threshold / 2)))
        image = image.through(_fit_coupling(image.points, hub, others, ess))
    return image


def _standardised(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-30
    return rows


def _nonlinear_gains(points: Floats) -> Floats:
    """Roughly the log likelihood a draw gained by letting each row bend, or scale, each column."""
    linear = _standardised(points.astype(np.float32))
    tamed = np.clip(linear * np.sqrt(points.shape[1], dtype=np.float32), -4, 4)
    curved = _standardised(tamed * tamed)
    curved = _standardised(curved - np.einsum("ij,ij->i", curved, linear)[:, None] * linear)
    spread = _standardised(np.abs(tamed))
    correlation, bend = linear @ linear.T, curved @ linear.T
    unexplained = np.maximum(1 - correlation**2, 1e-3)
    # A skewed column's size follows any row that it is correlated with; that is no change of scale.
    scale = linear @ spread.T
    scale -= correlation * np.diag(scale)
    gains = -0.5 * np.log1p(-np.minimum(bend**2 / unexplained, 0.99)) + 0.55 * scale**2 / unexplained
    np.fill_diagonal(gains, 0)
    return gains.astype(float)


def _fit_coupling(points: Floats, hub: int, others: Integers, ess: float) -> Coupling:
    """Maximum likelihood by Fisher scoring, dropping the terms that do not stand out from noise."""
    count = points.shape[1]
    powers, _ = _powers(points[hub])
    gram = powers @ powers.T / count
    basis = np.linalg.inv(np.linalg.cholesky(gram + 1e-9 * np.diag(np.diag(gram) + 1)))
    features, targets = basis @ powers, points[others]
    products = (features[:, None] * features).reshape(-1, count)
    locations = targets @ features.T / count
    log_scales = np.zeros_like(locations)
    # A start from logarithms of the residuals is not thrown by the wide mouth of a funnel.
    sizes = np.abs(targets - locations @ features)
    log_scales[:, :2] = (np.log(sizes + 0.02 * np.median(sizes[:, ::8], axis=1, keepdims=True) + 1e-12) + 0.55) @ features[:2].T / count
    for _ in range(3):
        weights = np.exp(-2 * np.clip(log_scales @ features, -30, 30))
        information = (weights @ products.T).reshape(-1, *gram.shape) / count
        information += 1e-9 * np.eye(len(gram)) * information[:, :1, :1]
        locations = np.linalg.solve(information, ((weights * targets) @ features.T / count)[..., None])[..., 0]
        squares = np.minimum(weights * (targets - locations @ features) ** 2, 25)
        log_scales[:, :_SCALE_TERMS] += np.clip((squares - 1) @ features[:_SCALE_TERMS].T / (2 * count), -0.5, 0.5)
    # In these coordinates the errors are independent, so terms can be shrunk one by one.
    roots = np.linalg.cholesky(information).transpose(0, 2, 1)
    independent = _shrunk((roots @ locations[..., None])[..., 0], 1 / ess)
    locations = np.linalg.solve(roots, independent[..., None])[..., 0]
    return Coupling(hub, others, basis, locations, _shrunk(log_scales, 0.5 / ess))


def _shrunk(coefficients: Floats, variance: float) -> Floats:
    """Empirical Bayes for each term but the constant, pooled over the parameters that share the hub."""
    power = (coefficients**2 + (coefficients**2).mean(axis=0)) / 2
    factors = np.maximum(1 - 1.5 * variance / (power + 1e-300), 0)
    factors[:, 0] = 1
    shrunk: Floats = coefficients * factors
    return shrunk
