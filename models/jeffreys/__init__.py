"""Bayes factors from PyMC models, by bridge sampling and checked by quadrature."""

import lazy_loader

# The stub beside this file lists the public names. Each loads on first use, so that one t test imports
# nothing heavier than NumPy.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("jeffreys")
    return _load(name)
