"""The tables of a model average, written for people to read."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from jeffreys.comparison.wording import format_bayes_factor, format_error
from jeffreys.data.raw import listed
from jeffreys.description import Table

_MOST_ROWS, _BEST_MODELS, _TERMS_WIDTH = 40, 5, 200
# A Bayes factor whose log is this uncertain is shown as a rough figure.
_ROUGH = 0.5
_AVERAGED = "Estimates are averaged over all models, and count as 0 in those that lack the term."

_FORMATS: dict[str, Callable[[float], str]] = {
    "error": format_error,
    "p_incl_error": format_error,
    "gap": "{:+.1f}".format,
    **dict.fromkeys(["prior_incl", "p_incl", "p_incl_quadrature"], "{:.3f}".format),
    **dict.fromkeys(["log_bf", "log_marginal", "bridge", "quadrature"], "{:.4f}".format),
}


def formatted(frame: pd.DataFrame) -> pd.DataFrame:
    if {"mean", "sd"} <= {*frame}:  # Rounding leaves a mean of zero at about 1e-16.
        is_zero = frame["mean"].abs() < 1e-12 * frame["sd"].replace(math.inf, 0)
        frame = frame.assign(mean=frame["mean"].mask(is_zero, 0.0))
    text = frame.rename_axis(None)
    for name in frame.select_dtypes("number"):
        write = _FORMATS.get(str(name), "{:.4g}".format)
        text[name] = ["" if math.isnan(value) else write(value) for value in frame[name]]
    return text


def term_factors(evidence: pd.DataFrame, digits: int = 4) -> dict[str, str]:
    """From `term_evidence`, the inclusion Bayes factor of each term that has one, the highest first."""
    ranked = evidence.dropna(subset="log_bf_incl").sort_values("log_bf_incl", ascending=False, kind="stable")
    return {
        term: "~" + format_bayes_factor(value, 1) if error > _ROUGH else format_bayes_factor(value, digits)
        for term, value, error in ranked.itertuples()
    }


def terms_table(summary: pd.DataFrame, evidence: pd.DataFrame, *, matched: bool) -> Table:
    title = "Terms, with 95% central intervals"
    if len(summary) > _MOST_ROWS:
        title += f" (the {_MOST_ROWS} most probable of {len(summary):,})"
        summary = summary.sort_values("p_incl", ascending=False, kind="stable").head(_MOST_ROWS)
    table = formatted(summary.drop(columns=["log_bf_incl", "log_bf_incl_error"], errors="ignore"))
    factors = pd.Series(term_factors(evidence)).reindex(table.index, fill_value="")
    table.insert(0, "BF_matched" if matched else "BF_incl", factors)
    table = table[sorted(table, key=lambda name: name in ("mean", "sd", "lower", "upper"))]
    return Table(title, table, [_AVERAGED])


def levels_note(design: Any, terms: Iterable[str]) -> str:
    """What the coefficients of these terms' factors are differences from."""
    references = {}
    for term in terms:
        for name in design.terms[term]:
            levels, columns = (
                getattr(design.variables.get(name), "levels", None),
                design.columns.get(name, ()),
            )
            if levels and len(columns) == len(levels):
                return "A level's effect is its difference from the mean of the levels."
            others = [level for level in levels or () if f"{name}[T.{level}]" not in columns]
            if len(others) == 1:
                references[name] = f"{name} = {others[0]}"
    return f"T. marks a difference from the reference level, {listed(references.values())}." * bool(
        references
    )


def coefficients_table(coefficients: pd.DataFrame, design: Any) -> Table:
    """Those that the table of terms does not already show."""
    named_apart = coefficients[coefficients.index != coefficients["term"]].drop(columns="term")
    cut = f" (the first {_MOST_ROWS} of {len(named_apart):,})" * (len(named_apart) > _MOST_ROWS)
    note = levels_note(design, filter(design.columns.get, design.terms))
    return Table(
        f"Coefficients within terms{cut}", formatted(named_apart.head(_MOST_ROWS)), [note] * bool(note)
    )


def models_table(models: pd.DataFrame, reference: tuple[str, ...]) -> Table:
    best = models.head(_BEST_MODELS)
    labels = [
        textwrap.shorten(_label(terms), _TERMS_WIDTH, placeholder=" ...") for terms in best.pop("terms")
    ]
    best.insert(2, "BF", best["log_bf"].map(format_bayes_factor))
    table, width = formatted(best.set_axis(best.index + 1)), max(map(len, labels))
    table["Terms".ljust(width)] = [label.ljust(width) for label in labels]
    return Table(f"Best models, with Bayes factors against: {_label(reference)}", table)


def _label(terms: tuple[str, ...]) -> str:
    return " + ".join(terms) or "intercept only"
