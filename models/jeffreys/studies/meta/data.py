"""The rows of a meta-analysis: reading and checking them, and coding their moderators."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array, Rows, require
from jeffreys.data.labels import matched
from jeffreys.data.samples import read_sample
from jeffreys.studies.meta.scales import UNITS, Effects, Scale

MAX_STUDIES, MAX_MODERATORS = 20_000, 8
#: The SD of each moderator's standardised coefficients, in units of d, as in RoBMA.
SLOPE_SD = 0.25
_TAKEN = ("effect", "heterogeneity", "bias", "tau")


class Moderator(NamedTuple):
    """Columns (study, column) whose coefficients are standard normal, and what takes those to the named ones."""

    columns: Array
    names: list[str]
    to_named: Array


@dataclass(frozen=True)
class Estimates:
    """Complete rows. A moderator is an array of floats or a pandas Categorical."""

    effects: Effects
    scale: Scale
    names: Any
    clusters: Any
    covariates: Mapping[str, Any]

    def __len__(self) -> int:
        return len(self.effects.values)

    def take(self, rows: Any) -> Estimates:
        return replace(
            self,
            effects=Effects(*(each[rows] for each in self.effects)),
            names=self.names[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            covariates={name: each[rows] for name, each in self.covariates.items()},
        )

    @cached_property
    def cluster(self) -> Rows | None:
        """Each row's cluster, counting from 0."""
        return None if self.clusters is None else np.unique(self.clusters, return_inverse=True)[1]

    @cached_property
    def centre(self) -> float:
        """The fixed-effect estimate."""
        return float(np.average(self.effects.values, weights=self.effects.errors**-2))

    @property
    def significant_side(self) -> str | None:
        """That of most significant estimates or, in a tie, of a significant fixed-effect estimate."""
        values, errors, _ = self.effects
        scores, pooled = values / errors, self.centre * np.sqrt(np.sum(errors**-2))
        lead = np.sign(scores[np.abs(scores) > 1.96]).sum() or pooled * (abs(pooled) > 1.96)
        return None if not lead else "positive" if lead > 0 else "negative"

    @cached_property
    def moderators(self) -> dict[str, Moderator]:
        sd = SLOPE_SD * UNITS[self.scale]
        return {name: _coded(name, values, sd) for name, values in self.covariates.items()}

    def columns(self, terms: tuple[str, ...]) -> Array:
        return np.hstack([np.empty((len(self), 0)), *(self.moderators[term].columns for term in terms)])

    def check(self) -> None:
        require(
            len(self) >= 2,
            f"a meta-analysis needs at least two complete studies, not {len(self)}; to test one estimate, use "
            "ReportedEstimate",
        )
        require(len(self) <= MAX_STUDIES, f"a meta-analysis takes at most {MAX_STUDIES:,} studies", len(self))
        _require_usable(self.effects)
        if self.cluster is not None:
            require(
                self.cluster.any(), "all the estimates are from one cluster: a third level needs two or more"
            )
        names = tuple(self.moderators)
        for count, name in enumerate(names, 1):
            columns = np.column_stack([np.ones(len(self)), self.columns(names[:count])])
            singular = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), compute_uv=False)
            if len(singular) < columns.shape[1] or singular[-1] < 1e-7:
                raise ValueError(
                    f"the moderator {name!r} is collinear with {', '.join(names[: count - 1])}, so their effects "
                    "cannot be told apart: remove one"
                )


def _require_usable(effects: Effects) -> None:
    values, errors, _ = effects
    require(~(errors <= 0), "each standard error must be above zero", errors)
    require(~((errors < 1e-12) | (errors > 1e12)), "standard errors must lie between 1e-12 and 1e12", errors)
    require(~(np.abs(values) > 1e6 * errors), "each estimate must lie within 1e6 errors of 0", values)


def _coded(name: str, values: Any, sd: float) -> Moderator:
    """A number is standardised. Each level of a factor differs from the levels' mean by the same prior SD."""
    if isinstance(values, np.ndarray):
        require(
            np.ptp(values) > 1e-14 * np.abs(values).max(), f"the moderator {name!r} is constant: remove it"
        )
        slope = sd / values.std(ddof=1)
        return Moderator(slope * (values - values.mean())[:, None], [name], np.array([[slope]]))
    from scipy.linalg import helmert

    factor = values.remove_unused_categories()
    levels = len(factor.categories)
    require(levels > 1, f"the moderator {name!r} is constant: remove it")
    require(
        levels < len(factor) and levels <= 50,
        f"the moderator {name!r} has {levels} levels: it needs fewer than there are studies, and at most 50",
    )
    contrasts = sd * helmert(levels).T / np.sqrt(1 - 1 / levels)
    return Moderator(contrasts[factor.codes], [f"{name}[{level}]" for level in factor.categories], contrasts)


class Columns(NamedTuple):
    """The input side by side, with its incomplete rows."""

    first: Array
    second: Array
    names: Any
    clusters: Any
    covariates: Mapping[str, Any]

    def complete(self, effects: Effects, scale: Scale) -> tuple[Estimates, int]:
        """The rows that lack nothing, given their effect sizes, and how many were dropped."""
        _require_usable(effects)  # Before rows are dropped, so that a refusal names the right one.
        missing = np.isnan(effects.values) | np.isnan(effects.errors)
        for values in self.covariates.values():
            missing |= np.isnan(values) if isinstance(values, np.ndarray) else values.isna()
        if self.clusters is not None:
            missing |= self.clusters == ""
        rows = Estimates(effects, scale, self.names, self.clusters, self.covariates)
        return rows.take(~missing), int(missing.sum())


def read(numbers: Mapping[str, Any], moderators: Any, labels: Any, clusters: Any) -> Columns:
    """Two named columns of numbers and the rest, matched by any row labels that they have."""
    frame = _as_frame(moderators)
    extras = {"moderators": frame, "labels": labels, "clusters": clusters}
    given = {**numbers, **{name: each for name, each in extras.items() if each is not None}}
    index, columns = matched(given)
    given = dict(zip(given, columns, strict=True))
    found: dict[str, Any] = {name: read_sample(given[name], name) for name in numbers}
    found |= {name: _text(given[name], name) for name in ("labels", "clusters") if name in given}
    lengths = {name: len(found.get(name, each)) for name, each in given.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"each study needs one row, so the lengths must be equal, but {listed}")
    first, second = (found[name] for name in numbers)
    if "labels" not in found and index is not None and index.inferred_type == "string":
        found["labels"] = index.to_numpy(str)
    names = np.array([f"Study {row + 1}" for row in range(len(first))], dtype=str)
    names = np.where(found["labels"] == "", names, found["labels"]) if "labels" in found else names
    covariates = {} if frame is None else _covariates(given["moderators"])
    return Columns(first, second, names, found.get("clusters"), covariates)


def _as_frame(moderators: Any) -> Any:
    if moderators is None:
        return None
    from jeffreys.data.frames import as_frame

    if hasattr(moderators, "dtype") and getattr(moderators, "name", None):
        moderators = {moderators.name: moderators}
    elif getattr(moderators, "ndim", 2) == 1 and hasattr(moderators, "iloc"):
        moderators = {"moderator": moderators}
    elif isinstance(moderators, (str, list, tuple, np.ndarray)):
        values = np.asanyarray(moderators)
        require(
            values.ndim in (1, 2) and values.dtype.kind in "biuf",
            'moderators need names and values: give a frame, or a dict such as {"age": ages}',
        )
        moderators = {f"x{at + 1}": each for at, each in enumerate(values.reshape(len(values), -1).T)}
    frame = as_frame(moderators)
    require(
        len(frame.columns) <= MAX_MODERATORS,
        f"every set of moderators is weighed, so there may be at most {MAX_MODERATORS}",
        len(frame.columns),
    )
    if taken := [name for name in frame.columns if name in _TAKEN]:
        raise ValueError(f"the results have their own {taken[0]!r}: rename the moderator of that name")
    return frame if len(frame.columns) else None


def _covariates(frame: Any) -> dict[str, Any]:
    import pandas as pd

    from jeffreys.data.frames import read_column

    found: dict[str, Any] = {}
    for name in frame.columns:
        column = read_column(frame, name, labels=isinstance(frame[name].dtype, pd.CategoricalDtype))
        require(
            column.dtype.kind not in "Mmc", f"the moderator {name!r} must hold numbers or labels, not dates"
        )
        found[name] = column.to_numpy(float) if column.dtype.kind in "iuf" else pd.Categorical(column)
        require(column.dtype.kind != "f" or ~np.isinf(found[name]), f"the moderator {name!r} must be finite")
    return found


def _text(values: Any, name: str) -> Any:
    """Labels as text, which is empty where one is missing."""
    from jeffreys.data.codes import AS_WRITTEN, is_as_written
    from jeffreys.data.frames import read_column, to_pandas

    require(
        not isinstance(values, str), f"{name} needs a value for each row; to name a column, use from_frame"
    )
    frame = to_pandas({name: values})
    # Studies' names are only shown, so that near spellings are no slip.
    frame.attrs[AS_WRITTEN] = name == "labels" or is_as_written(values)
    column = read_column(frame, name, labels=True).astype(object)
    spelt = [int(each) if isinstance(each, float) and each.is_integer() else each for each in column]
    return np.where(column.isna(), "", np.array(spelt, dtype=str))
