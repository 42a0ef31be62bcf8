"""Pictures of the data themselves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import gaussian_kde

from jeffreys.arrays import Array, require
from jeffreys.core.study import Study
from jeffreys.data.raw import Counts, FormulaRows, Pairs, Samples, listed, plural
from jeffreys.plots.frame import Frame
from jeffreys.plots.style import BLUE, GREY, SERIES, SKY, literal, shortened

_MOST_POINTS, _MOST_GROUPS, _BINS = 2000, 40, 8
_MARKERS = "os^Dv<"


def data(study: Study[Any], ax: Axes | None = None, *, term: str | None = None) -> Axes:
    """The observations, as a raincloud, a scatter plot, an interaction plot or the shares in a table of counts.

    A partial correlation's variables are adjusted for its controls. With random factors, each point is the mean of
    one level of the first, such as a subject. Of more than 2,000 points in a group, an evenly spread 2,000 are drawn.

    Parameters
    ----------
    study
        One that was given its observations.
    ax
        Where to draw: by default a new figure.
    term
        For a formula: a variable, or an interaction of two such as ``"supp:dose"``. By default the first term.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth())
    >>> jf.plots.data(study, term="supp:dose").get_ylabel()
    'len'
    """
    raw = study.raw if isinstance(study, Study) else None
    require(raw is not None, "plots.data takes a study that was given its observations")
    require(
        term is None or isinstance(raw, FormulaRows), "only a study with a formula has terms to choose among"
    )
    frame = Frame.of(ax, "data")
    match raw:
        case Samples():
            _raincloud(frame, raw.named(), is_paired=raw.paired)
            frame.label(raw.group, raw.variable or "Value")
        case Pairs():
            (across, x), (up, y), *controls = raw.named()
            if controls:
                held = np.column_stack([np.ones(len(x)), *(each - each.mean() for _, each in controls)])
                basis = np.linalg.qr(held)[0]
                x, y = (each - basis @ (basis.T @ each) + each.mean() for each in (x, y))
                frame.header.key(f"Both adjusted for {listed(name for name, _ in controls)}")
            _scatter(frame, x, y, SERIES[0])
            frame.label(across, up)
        case Counts():
            _shares(frame, raw)
        case FormulaRows():
            require(bool(raw.terms), "the formula has no fixed term to plot the response against")
            names = raw.terms.get(raw.design.term(term or next(iter(raw.terms))), ())
            require(
                is_drawable(raw, names), "a plot shows one variable, or two of which one has at most 6 levels"
            )
            _term(frame, raw, names)
    return frame.ax


def _in_roles(raw: FormulaRows, names: Sequence[str]) -> list[str]:
    """The variable along the axis, which is a covariate or has the more levels, and then any that has the colours."""
    return sorted(names, key=lambda name: -len(raw.design.variables[name].levels or range(10**6)))


def is_drawable(raw: FormulaRows, names: Sequence[str]) -> bool:
    sizes = [len(raw.design.variables[name].levels or ()) for name in _in_roles(raw, names)]
    return (
        0 < len(sizes) <= 2
        and sizes[0] <= _MOST_GROUPS
        and all(0 < size <= len(SERIES) for size in sizes[1:])
    )


def _term(frame: Frame, raw: FormulaRows, names: Sequence[str]) -> None:
    across, *others = _in_roles(raw, names)
    x, is_factor = raw.column(across), raw.is_factor(across)
    by = raw.column(others[0]) if others else pd.Categorical(np.zeros(len(x)))
    frame.label(across, raw.short_label)
    if not is_factor and not raw.is_proportion:
        for level in by.categories:
            style = frame.next_style()
            _scatter(frame, x[by == level], raw.response[by == level], style)
            frame.header.key(f"{others[0]} = {level}" if others else "Least squares line", **style)
        return
    if is_binned := not is_factor and len(np.unique(x)) > _BINS:
        x = pd.Series(x).groupby(pd.qcut(x, _BINS, duplicates="drop")).transform("mean").to_numpy()
    cells = raw.by_cell({"by": by, "x": x})
    if raw.units:
        frame.header.note(f"Over the means of {plural(raw.units[0])}")
    if is_factor and not others and (raw.units or not raw.is_proportion):
        _raincloud(
            frame, [(str(level), cell["value"].to_numpy()) for level, cell in cells.groupby(level="x")]
        )
        return
    for number, (level, series) in enumerate(cells.groupby(level="by")):
        means = {at: _mean_and_error(cell) for at, cell in series.groupby(level="x")}
        places = np.array([x.categories.get_loc(at) if is_factor else at for at in means], dtype=float)
        places += is_factor * 0.06 * (number - (len(by.categories) - 1) / 2)
        style = frame.next_style() | {"marker": _MARKERS[number], "markersize": 5}
        if is_factor and not others:  # A line would suggest an order.
            style["linestyle"] = ""
        heights, errors = np.transpose(list(means.values()))
        frame.ax.errorbar(places, heights, errors, capsize=2.5, **style)
        if others:
            frame.header.key(f"{others[0]} = {level}", **style)
    frame.header.key("Means ± 1 standard error" + f", in up to {_BINS} bins" * is_binned)
    if is_factor:
        _name_groups(frame, list(map(str, x.categories)))


def _mean_and_error(cell: pd.DataFrame) -> tuple[float, float]:
    values, shares = cell["value"].to_numpy(), (cell["weight"] / cell["weight"].sum()).to_numpy()
    mean, n = float(shares @ values), len(values)
    return mean, float(np.linalg.norm(shares * (values - mean)) * (n / (n - 1)) ** 0.5) if n > 1 else np.nan


def _thinned(count: int) -> Any:
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(int)


def _dots(frame: Frame, x: Array, y: Array, colour: str) -> None:
    size = float(np.clip(30 / len(x) ** 0.4, 2, 5))
    frame.ax.plot(x, y, "o", color=colour, alpha=0.5, markersize=size, markeredgewidth=0)


def _scatter(frame: Frame, x: Array, y: Array, style: dict[str, Any]) -> None:
    shown = np.argsort(x, kind="stable")[_thinned(len(x))]
    _dots(frame, x[shown], y[shown], style["color"])
    if len(x) and np.ptp(x):
        ends = np.array([x.min(), x.max()])
        frame.ax.plot(ends, np.polynomial.Polynomial.fit(x, y, 1)(ends), linewidth=1.5, **style)


def _raincloud(frame: Frame, groups: Sequence[tuple[str, Array]], *, is_paired: bool = False) -> None:
    ax, rng, drawn = frame.ax, np.random.default_rng(0), []
    for place, (_, values) in enumerate(groups):
        shown = (values if is_paired else np.sort(values))[_thinned(len(values))]
        # The second of a pair is mirrored, so that the lines between them cross no cloud.
        side = -1 if is_paired and not place else 1
        drawn.append((place - side * rng.uniform(0.1, 0.3, len(shown)), shown))
        _dots(frame, *drawn[-1], BLUE)
        if np.ptp(shown):
            heights = np.linspace(shown.min(), shown.max(), 100)
            density = gaussian_kde((shown - shown[0]) / np.ptp(shown))((heights - shown[0]) / np.ptp(shown))
            edge = place + side * 0.08
            ax.fill_betweenx(
                heights, edge, edge + side * 0.32 * density / density.max(), color=SKY, alpha=0.6, lw=0
            )
        lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
        marks = {
            "Quartiles": ax.plot([place] * 2, [lower, upper], color=GREY, linewidth=4, solid_capstyle="butt"),
            "Median": ax.plot(place, median, "k_", markersize=10, markeredgewidth=1.5),
            "Mean": ax.plot(place, values.mean(), "kD", markersize=4, markerfacecolor="white"),
        }
    if is_paired:
        alpha = min(0.5, 15 / len(shown))
        ax.plot(*np.transpose(drawn, (1, 0, 2)), color=GREY, linewidth=0.5, alpha=alpha, zorder=1)
    for words, (mark,) in reversed(marks.items()):
        frame.header.key(words, mark)
    _name_groups(frame, [label for label, _ in groups])


def _name_groups(frame: Frame, labels: Sequence[str]) -> None:
    is_crowded = len(labels) > 8
    room = frame.room()[1] / 3 if is_crowded else 0.9 * frame.room()[0] / len(labels)
    texts = [shortened(label, frame.size, room) for label in labels]
    frame.ax.set_xticks(range(len(labels)), texts, rotation=90 * is_crowded, **literal(frame.size))
    frame.ax.set_xlim(-0.5, len(labels) - 0.5)


def _shares(frame: Frame, raw: Counts) -> None:
    table = raw.frame()
    if len(table) == 1 or len(table.columns) > len(SERIES):
        table = table.T
    require(
        len(table) <= _MOST_GROUPS and len(table.columns) <= len(SERIES), "the table is too large to draw"
    )
    is_single = len(table.columns) == 1
    shares = table / table.sum() if is_single else table.div(table.sum(axis=1), axis=0)
    for (label, share), (_, right) in zip(shares.items(), shares.cumsum(axis=1).items(), strict=True):
        colour = frame.next_style()["color"]
        frame.ax.barh(range(len(table)), share, 0.7, right - share, color=colour, edgecolor="white")
        if not is_single:
            frame.header.patch(str(label), colour)
    frame.label("Share" if is_single else "Share of each row")
    frame.rows(list(map(str, table.index)), [f"{total:,}" for total in table.sum(axis=1)], "Count")
