"""All use of nutpie's private interface, by which it samples a tape without entering Python.

That interface passes C pointers, so a change to it could crash the process. It is used only with the versions that
it was tested on; any other is driven through its public functions, which is slower.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
from arro3.core import list_flatten

from bridgestats._types import Floats
from bridgestats.tape import machine
from bridgestats.tape.recorder import Tape

_TESTED_VERSIONS = ("0.16.",)
_NAMES = ("PyMcModel", "LogpFunc", "ExpandFunc", "PyVariable", "PySampler")


def is_available() -> bool:
    library = getattr(nutpie, "_lib", None)
    return nutpie.__version__.startswith(_TESTED_VERSIONS) and all(hasattr(library, name) for name in _NAMES)


@dataclass(frozen=True)
class TapeModel:
    """What `nutpie.sample` needs of a compiled model, if it is asked for a raw trace."""

    tape: Tape
    n_dim: int
    start: Callable[[int], Floats]

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *others: Any) -> Any:
        library, size = nutpie._lib, self.n_dim
        block = machine.workspace(self.tape.code, self.tape.registers, self.tape.result)
        evaluate, copy = machine.sampler_callbacks()
        sizes: dict[str, int] = {}
        model = library.PyMcModel(
            library.LogpFunc(evaluate.address, block.ctypes.data, block),
            library.ExpandFunc(size, size, copy.address, block.ctypes.data, block),
            library.PyVariable.new_variables(["point"], ["float64"], [(size,)], sizes, {}),
            size,
            sizes,
            {},
            self.start,
            None,
        )
        return library.PySampler.from_pymc(settings, cores, model, *others)


def read_raw(trace: Any, names: Sequence[str]) -> tuple[Floats, dict[str, Any]]:
    """One chain's points and statistics, tuning included. Building a DataTree would take longer than sampling."""
    (values,), (statistics,) = trace.get_arrow_trace()
    points = list_flatten(values.column("point")).to_numpy().reshape(values.num_rows, -1)
    return points, {name: np.asarray(statistics.column(name).to_numpy()) for name in names}
