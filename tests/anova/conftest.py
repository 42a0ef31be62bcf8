import itertools

import numpy as np
import pandas as pd
import pytest


def _simulate(levels, repeats=1, *, seed=0, keep=1.0, effect=0.5):
    """A crossed design with a covariate x, less a random share of its rows. A factor `id` gets slopes on `a`."""
    rng = np.random.default_rng(seed)
    cells = itertools.product(*map(range, levels.values()), range(repeats))
    data = pd.DataFrame(cells, columns=[*levels, "repeat"]).drop(columns="repeat")
    data["x"] = rng.normal(size=len(data)) + 0.5 * data["a"]
    data["y"] = 10 + 0.3 * data["x"] + rng.normal(size=len(data))
    if "id" in levels:
        data["y"] += rng.normal(size=(levels["id"], levels["a"]))[data["id"], data["a"]] * 0.6
    for name, count in levels.items():
        data["y"] += rng.normal(size=count)[data[name]] * effect
        data[name] = name + data[name].astype(str)
    return data[rng.random(len(data)) < keep].reset_index(drop=True)


@pytest.fixture(scope="session")
def simulate():
    return _simulate
