"""The PyMC model inside a Bambi model, and the draws that Bambi's sampler made of it."""

from copy import copy
from typing import Any

import pymc as pm
import xarray as xr


def as_model(model: Any) -> Any:
    """The PyMC model itself, or the one that a Bambi model would fit."""
    if isinstance(model, pm.Model):
        return model
    if not all(hasattr(model, name) for name in ("build", "built", "backend")):
        raise ValueError(f"Expected a PyMC model or a Bambi model, not {type(model).__name__}.")
    return built(model).backend.model


def built(model: Any) -> Any:
    """A Bambi model that is not built, or was changed since, is built as a copy. Any other is returned."""
    if getattr(model, "built", True) is False:
        model = copy(model)
        model.build()
    return model


def is_from_bambi(tree: xr.DataTree) -> bool:
    return tree["posterior"].attrs.get("modeling_interface") == "bambi"


def as_sampled(tree: xr.DataTree, model: Any) -> xr.DataTree:
    """Bambi moves each intercept to where the predictors are zero, and drops the offsets. This undoes both."""
    if is_from_bambi(tree) and hasattr(model, "_re_center_intercept"):
        try:
            tree = model._re_center_intercept(tree)
        except KeyError as error:
            raise ValueError(
                f"The trace lacks draws that this model has ({error}). Pass its own trace."
            ) from error
    return tree


def as_reported(tree: Any, model: Any) -> Any:
    """Our own draws of a Bambi model, with its intercepts where Bambi reports them."""
    if tree is None or is_from_bambi(tree) or not hasattr(model, "_re_center_intercept"):
        return tree
    ours, moved = tree["posterior"].to_dataset(), model._re_center_intercept(tree)["posterior"]
    intercepts = {name: 2 * each - moved[name] for name, each in ours.items() if not each.equals(moved[name])}
    tree = tree.copy()
    tree["posterior"] = ours.assign(intercepts).assign_attrs(modeling_interface="bambi")
    return tree
