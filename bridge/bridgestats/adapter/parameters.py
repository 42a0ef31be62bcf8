"""A model's free variables as one flat, unconstrained vector."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from arviz_base import from_dict
from pymc.logprob import conditional_logp
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.sharedvar import TensorSharedVariable

from bridgestats._types import Floats, Integers, Mask
from bridgestats.adapter.density import Density, Layout
from bridgestats.adapter.graphs import Graph, graph_work


class Parameters:
    """The free variables of `model`, in the order of its value variables."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.variables = list(model.free_RVs)
        self.values = [model.rvs_to_values[variable] for variable in self.variables]
        self.continuous = [i for i, each in enumerate(self.variables) if each.type.dtype.startswith("float")]
        self.discrete = [i for i in range(len(self.variables)) if i not in self.continuous]
        self.transform_names = {v: getattr(model.rvs_to_transforms[v], "name", None) for v in self.variables}
        with graph_work(), np.errstate(all="ignore"):
            start = model.initial_point(random_seed=0) if self.variables else {}
        parts = [np.asarray(part, dtype=float) for part in start.values()]
        self.layout = Layout(tuple(v.name for v in self.variables), tuple(part.shape for part in parts))
        # PyMC starts some truncated variables on a bound, or outside it.
        self.start = np.nan_to_num(np.concatenate([[], *map(np.ravel, parts)]), posinf=0, neginf=0)

    def graph(self, outputs: Sequence[Any]) -> Graph:
        """Expressions in the model's random variables, as a function of the unconstrained values."""
        with graph_work():
            return Graph(self.values, self.model.replace_rvs_by_values(list(outputs)))

    def logp(self, terms: Sequence[Any] | None = None, **options: bool) -> Graph:
        """The log density of these terms, or of all, with the Jacobians of their transforms."""
        with graph_work():
            return Graph(self.values, [self.model.logp(vars=terms, **options)])

    def density(self) -> Density:
        return Density(self.logp(), self.layout)

    @cached_property
    def conditionals(self) -> dict[Any, tuple[Any, Any]]:
        """Each variable's pointwise log density, and the stand-in for its value that these are written in."""
        with graph_work():
            stand_ins = {variable: variable.type() for variable in self.model.basic_RVs}
            densities = conditional_logp(stand_ins)
        return {variable: (densities[value], value) for variable, value in stand_ins.items()}

    def in_values(self, expressions: Sequence[Any], but: Any = None) -> list[Any]:
        """Expressions in those stand-ins, with the data and the unconstrained values put in for all but one."""
        if not expressions:
            return []
        variables = [variable for variable in self.model.basic_RVs if variable is not but]
        pairs = zip(variables, self.model.replace_rvs_by_values(variables), strict=True)
        return list(
            graph_replace(list(expressions), {self.conditionals[v][1]: new for v, new in pairs}, strict=False)
        )

    def parents(self, expressions: Sequence[Any]) -> list[int]:
        """The positions of the free variables that these expressions depend on."""
        found = set(ancestors(expressions, blockers=self.model.observed_RVs))
        return [
            i for i, variable in enumerate(self.variables) if variable in found or self.values[i] in found
        ]

    def columns(self, indices: Iterable[int]) -> Integers:
        """Where the variables at these positions lie in the flat vector."""
        every = np.arange(len(self.start), dtype=np.int64)
        return np.concatenate([every[:0], *(every[self.layout.slices[index]] for index in indices)])

    def periodic(self) -> Mask:
        """Which elements are angles, whose density repeats along the real line."""
        angles = [i for i, name in enumerate(self.transform_names.values()) if name == "circular"]
        return np.isin(np.arange(len(self.start)), self.columns(angles))

    def unconstrain(self, draws: Sequence[Floats], variables: Sequence[Any]) -> Floats:
        """Flat points from these variables' draws, which lie along the first axis."""
        with graph_work():
            stand_ins = {variable: variable.type() for variable in variables}
            forward = [
                stand_in if transform is None else transform.forward(stand_in, *variable.owner.inputs)
                for variable, stand_in in stand_ins.items()
                for transform in [self.model.rvs_to_transforms[variable]]
            ]
            # A bound may depend on other variables, free or observed.
            known = {**stand_ins, **{rv: self.model.rvs_to_values[rv] for rv in self.model.observed_RVs}}
            graph = Graph(list(stand_ins.values()), graph_replace(forward, known, strict=False))
        return np.concatenate(
            [part.reshape(len(part), part[0].size) for part in graph.map(*draws)], axis=1, dtype=float
        )

    def trace_builder(self, points: Floats, statistics: dict[str, Any]) -> Callable[[], xr.DataTree]:
        """Defers the work of building a trace, but fixes now the data that it will be built from."""
        model, layout = self.model, self.layout
        outputs = [*self.variables, *model.deterministics]
        data = {
            leaf: leaf.get_value() for leaf in ancestors(outputs) if isinstance(leaf, TensorSharedVariable)
        }
        names = [output.name for output in outputs]
        dims = {
            name: list(model.named_vars_to_dims[name]) for name in names if name in model.named_vars_to_dims
        }
        coords = {name: list(labels) for name, labels in model.coords.items() if labels is not None}

        def build() -> xr.DataTree:
            with graph_work():
                as_fitted = {leaf: leaf.type.make_constant(value) for leaf, value in data.items()}
                expressions = graph_replace(model.replace_rvs_by_values(outputs), as_fitted, strict=False)
            parts = Graph(self.values, expressions).map(*layout.split(points.reshape(-1, points.shape[2])))
            posterior = {
                name: part.reshape(points.shape[:2] + part.shape[1:])
                for name, part in zip(names, parts, strict=True)
            }
            for name, own in dims.items():
                # One value may stand for a whole dimension, as does the mean of Bambi's y ~ 1.
                sizes = [len(coords.get(dim, [0])) for dim in own]
                if posterior[name].shape[2:] == (1,) * len(own):
                    posterior[name] = np.tile(posterior[name], [1, 1, *sizes])
            tree: xr.DataTree = from_dict(
                {"posterior": posterior, "sample_stats": statistics}, coords=coords, dims=dims
            )
            return tree

        return build
