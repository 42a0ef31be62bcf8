"""No label touches another or leaves the figure, judged by the renderer's own bounding boxes."""

import io
import math
import pickle
from functools import cache, partial
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text

import jeffreys as jf
from jeffreys import plots

THIRST = jf.TTest.from_t(2, 47, 43)
# As mathtext this would not parse.
AWKWARD = r"cost in $ of \frac_{ a very long name that goes on and on, in $ "
LONG_PRIOR = jf.Mixture([jf.StudentT(0.123456 * k, 0.102345, 3).greater() for k in range(8)], [1] * 8)


@cache
def crime():
    return jf.average(jf.Regression("y ~ .", jf.datasets.us_crime()))


@cache
def awkward(terms=6):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, terms)), columns=[f"{AWKWARD}{k}" for k in range(terms)])
    data["y"] = 1e-7 * (10 * data.iloc[:, 0] + 0.1 * data.iloc[:, 1] + rng.normal(size=600))
    return jf.average(jf.Regression("y ~ .", data))


@cache
def bridged():
    hypotheses = {f"{AWKWARD}{k}": each for k, each in enumerate([jf.Point(1), jf.Beta(1, 1), jf.Point(0.5)])}
    return jf.compare(jf.Binomial(7, 20), hypotheses, method="bridge", random_seed=1)


def series(*log_bf10, first=1):
    return xr.DataArray(list(log_bf10), {"n": first + np.arange(len(log_bf10))}, ["n"])


def weighed(*arguments):
    return partial(plots.prior_posterior, jf.bayes_factor(*arguments))


CASES = {
    "thirst": lambda: weighed(THIRST),
    "1e300": lambda: weighed(jf.TTest.from_t(44.6, 2000)),
    "1e-500": lambda: weighed(jf.Binomial(5000, 10000), jf.Point(0.27), jf.Beta(1, 1)),
    "infinity": lambda: weighed(jf.Binomial(999, 1000), None, jf.Point(1)),
    "zero": lambda: weighed(jf.Binomial(9, 10), jf.Point(1)),
    "long prior": lambda: weighed(THIRST, LONG_PRIOR, jf.PeriPointNull(0.05)),
    "narrow posterior": lambda: weighed(jf.Binomial(50_004_000, 100_000_000)),
    "infinite density": lambda: weighed(jf.Binomial(0, 5), jf.Beta(0.5, 0.5)),
    "point alternative": lambda: partial(plots.prior_posterior, jf.max_bayes_factor(THIRST)),
    "table": lambda: weighed(jf.Contingency([[12, 7], [5, 14]], fixed="rows")),
    "robustness": lambda: partial(plots.robustness, jf.robustness(THIRST), mark=0.707),
    "robustness 1e300": lambda: partial(plots.robustness, jf.robustness(jf.TTest.from_t(44.6, 2000))),
    "robustness, log scale": lambda: partial(
        plots.robustness, jf.robustness(THIRST, scale=np.geomspace(1e-4, 1e6, 30), loc=[0, 0.2, 0.4])
    ),
    "robustness map": lambda: partial(
        plots.robustness,
        jf.robustness(jf.TTest.from_t(4, 40), scale=np.linspace(0.02, 1, 9), loc=np.linspace(-2, 2, 15)),
    ),
    "sequential": lambda: partial(
        plots.sequential, jf.sequential(jf.TTest(np.random.default_rng(1).normal(0.4, 1, 80))), label=AWKWARD
    ),
    "sequential extremes": lambda: partial(
        plots.sequential, series(0, 300 * math.log(10), -500 * math.log(10), math.inf, -math.inf, first=10**6)
    ),
    "sequential, refuted": lambda: partial(plots.sequential, series(math.inf)),
    "averaged": lambda: partial(plots.posterior, crime().posterior("Po1")),
    "averaged, awkward": lambda: partial(plots.posterior, awkward().posterior(f"{AWKWARD}4")),
    "only a point mass": lambda: partial(plots.posterior, jf.posterior(THIRST, jf.PointNull())),
    "inclusion": lambda: partial(plots.inclusion, crime()),
    "inclusion, awkward": lambda: partial(plots.inclusion, awkward()),
    "models": lambda: partial(plots.models, crime(), top=200),
    "models, awkward": lambda: partial(plots.models, awkward()),
    "routes": lambda: partial(plots.routes, bridged()),
    "sampling distribution": lambda: partial(
        plots.sampling_distribution, jf.planning.peri_null_figure(2, [100, 1000, 5000, 10000]).sel(panel=0)
    ),
    "planning": lambda: partial(plots.planning, jf.sample_size(jf.TTest, 0, threshold=1 / 10, groups=2)),
    "sequential design": lambda: partial(
        plots.sequential_design, jf.sequential_design(jf.TTest, 0.3, max_n=60, simulations=60, random_seed=1)
    ),
}


@cache
def case(name):
    return CASES[name]()


def drawn_labels(figure, monkeypatch):
    """The box of each text that reaches the canvas, which leaves out spare and hidden tick labels."""
    boxes, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = Text.get_window_extent(text, renderer)

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.canvas.draw()
    return [(text.get_text(), box) for text, box in boxes.items()]


def assert_clear(figure, monkeypatch):
    labels = drawn_labels(figure, monkeypatch)
    assert len(labels) >= 4
    assert [(a, b) for (a, one), (b, other) in combinations(labels, 2) if one.overlaps(other)] == []
    page = figure.bbox.padded(1)
    assert [text for text, box in labels if not (page.contains(*box.p0) and page.contains(*box.p1))] == []
    insides = [ax.bbox.padded(-1) for ax in figure.axes]
    assert [text for text, box in labels if box.count_overlaps(insides)] == []
    for ax in figure.axes:
        shown = [float(label.get_text().replace("−", "-")) for label in ax.get_xticklabels()]
        assert shown == pytest.approx(list(ax.get_xticks()), rel=1e-9, abs=1e-18)


@pytest.mark.parametrize("name", CASES)
def test_own_figure(name, monkeypatch):
    assert_clear(case(name)().figure, monkeypatch)


@pytest.mark.parametrize("first", range(0, len(CASES), 4))
@pytest.mark.parametrize(("layout", "size"), [(None, (6.4, 4.8)), ("constrained", (4.4, 3.6))])
def test_small_subplots(first, layout, size, monkeypatch):
    figure, axes = plt.subplots(2, 2, figsize=size, layout=layout)
    for name, ax in zip(list(CASES)[first:], axes.flat, strict=False):
        assert case(name)(ax=ax) is ax
    assert_clear(figure, monkeypatch)


@pytest.mark.parametrize("name", ["long prior", "sequential", "inclusion, awkward"])
def test_follows_a_later_title_size_and_layout(name, monkeypatch):
    figure, ax = plt.subplots(figsize=(8, 6))
    case(name)(ax=ax)
    ax.set_title("A", loc="left")
    ax.set_title("The title")
    figure.set_size_inches(3.6, 3)
    figure.tight_layout()
    assert_clear(figure, monkeypatch)


def test_axes_can_be_cleared_and_used_again(monkeypatch):
    ax = case("thirst")()
    with pytest.raises(ValueError, match="already hold a prior and posterior plot"):
        case("inclusion")(ax=ax)
    ax.clear()
    case("inclusion")(ax=ax)
    assert_clear(ax.figure, monkeypatch)


@pytest.mark.parametrize("kind", ["svg", "pdf"])
def test_vector_formats_and_pickling(kind):
    figure = pickle.loads(pickle.dumps(case("inclusion, awkward")().figure))
    file = io.BytesIO()
    figure.savefig(file, format=kind, bbox_inches="tight")
    assert kind.encode() in file.getvalue()[:300].lower()
