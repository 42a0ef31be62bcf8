"""Lets the standard pickle carry PyMC graphs, which hold functions that have no importable name."""

from __future__ import annotations

import pickle


class HoldsGraphs:
    """Pickles its attributes together, so that a variable still belongs to its model afterwards."""

    def __getstate__(self) -> bytes:
        import cloudpickle  # type: ignore[import-untyped]

        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
