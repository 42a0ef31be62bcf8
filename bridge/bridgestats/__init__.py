"""Marginal likelihoods by bridge sampling, for any PyMC model or any array of posterior draws."""

from importlib import import_module
from typing import TYPE_CHECKING

from bridgestats.arrays import from_draws
from bridgestats.results import Diagnostics, Estimate

if TYPE_CHECKING:
    from bridgestats.adapter.comparability import check_comparable
    from bridgestats.adapter.declarations import declare
    from bridgestats.adapter.marginal import marginal_likelihood

__all__ = ["Diagnostics", "Estimate", "check_comparable", "declare", "from_draws", "marginal_likelihood"]

# These need PyMC, which is slow to import, so they are loaded on first use.
_LAZY = {"check_comparable": "comparability", "declare": "declarations", "marginal_likelihood": "marginal"}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.adapter.{_LAZY[name]}"), name)

    def __dir__():
        return __all__
