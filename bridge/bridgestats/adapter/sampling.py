"""NUTS on a flat log density, by nutpie."""

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from bridgestats._types import Floats
from bridgestats.adapter import nutpie_private
from bridgestats.adapter.density import Density
from bridgestats.progress import Report

_STATISTICS = ("diverging", "logp", "energy", "step_size", "depth", "n_steps", "mean_tree_accept")


@dataclass(frozen=True)
class Settings:
    """How to run each chain."""

    draws: int
    tune: int = 300
    target_accept: float = 0.85
    adaptation: str = "diag"


@dataclass(frozen=True)
class Run:
    """Draws shaped (chain, draw, parameter), and the sampler's statistics shaped (chain, draw)."""

    points: Floats
    statistics: dict[str, Any]

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())


def starting_points(density: Density, centre: Floats, chains: int, rng: np.random.Generator) -> Floats:
    """Points scattered around `centre`, as widely as leaves the density positive."""
    widths = np.repeat([1, 0.1, 0.001, 3, 10], 4 * chains)[:, None]
    candidates = centre + widths * rng.uniform(-1, 1, (len(widths), len(centre)))
    usable: Floats = candidates[np.isfinite(density(candidates))]
    if not len(usable):
        raise ValueError(
            "The log density is not finite at or near the model's initial point. Look for impossible data or "
            "parameters with model.debug(), or give the variables an initval."
        )
    return np.resize(usable, (chains, len(centre)))


def sample(
    density: Density, starts: Floats, settings: Settings, rng: np.random.Generator, report: Report
) -> Run:
    """Run one chain from each start. Each is a sampler of its own, as nutpie cannot give chains their starts."""
    # Where the density is called through Python, threads would only queue for the interpreter.
    workers = (os.cpu_count() or 1) if density.tape is not None and nutpie_private.is_available() else 1
    running: deque[Any] = deque()
    chains: list[tuple[Floats, dict[str, Any]]] = []
    try:
        while len(chains) < len(starts):
            while len(running) < workers and (chain := len(chains) + len(running)) < len(starts):
                running.append(_launch(density, starts[chain], settings, int(rng.integers(2**63))))
            report(f"Sampling: chain {len(chains) + 1} of {len(starts)}")
            chains.append(_collect(running[0], settings.draws))
            running.popleft()
    except RuntimeError as error:
        raise ValueError(
            f"NUTS failed on this model: {str(error).splitlines()[0]}. Check it with model.debug(), give the "
            "variables an initval, or sample it yourself and pass the trace."
        ) from error
    finally:
        for sampler in running:
            with suppress(RuntimeError, ValueError):  # The one that failed has stopped already.
                sampler.cancel()
    statistics = {name: np.array([stats[name] for _, stats in chains]) for name in _STATISTICS}
    return Run(np.array([points for points, _ in chains]), statistics)


def _launch(density: Density, start: Floats, settings: Settings, seed: int) -> Any:
    def near_start(attempt: int) -> Floats:
        # nutpie asks again when a gradient is zero or not finite, so the answer has to vary.
        return start * (1 + 1e-9 * np.random.default_rng(attempt).uniform(-1, 1, len(start)))

    if density.tape is not None and nutpie_private.is_available():
        model = nutpie_private.TapeModel(density.tape, len(start), near_start)
    else:
        function = density.value_and_gradient

        def evaluate(point: Floats) -> tuple[float, Floats]:
            value, gradient = function(point)
            return float(value), gradient

        model = from_pyfunc(
            len(start),
            lambda: evaluate,
            lambda *seeds: lambda point: {"point": point.copy()},
            [np.dtype(float)],
            [start.shape],
            ["point"],
            make_initial_point_fn=near_start,
        )
    return nutpie.sample(
        model,
        draws=settings.draws,
        tune=settings.tune,
        target_accept=settings.target_accept,
        adaptation=settings.adaptation,
        chains=1,
        cores=1,
        seed=seed,
        progress_bar=False,
        return_raw_trace=nutpie_private.is_available(),
        blocking=False,  # When it blocks, nutpie swallows Ctrl-C and returns what it has.
    )


def _collect(sampler: Any, draws: int) -> tuple[Floats, dict[str, Any]]:
    trace = sampler.wait()
    if nutpie_private.is_available():
        points, statistics = nutpie_private.read_raw(trace, _STATISTICS)
    else:
        points = trace["posterior"]["point"].to_numpy()[0]
        statistics = {name: trace["sample_stats"][name].to_numpy()[0] for name in _STATISTICS}
    return points[-draws:], {name: values[-draws:] for name, values in statistics.items()}
