"""Marginal likelihoods by bridge sampling, for any PyMC model or any array of posterior draws."""

import lazy_loader

# The names are listed in __init__.pyi. Some need PyMC, which is slow to import, so each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
