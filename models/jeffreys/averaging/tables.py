"""A model average as text and as notebook HTML."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from jeffreys.comparison.wording import dropped_note, format_bayes_factor, format_error

if TYPE_CHECKING:
    from jeffreys.averaging.results import ModelAverage

_MOST_ROWS, _BEST_MODELS, _TERMS_WIDTH = 40, 5, 200
# A Bayes factor whose log is this uncertain is shown as a rough figure.
_ROUGH = 0.5

_FORMATS: dict[str, Callable[[float], str]] = {
    "error": format_error,
    "p_incl_error": format_error,
    "gap": "{:+.1f}".format,
    **dict.fromkeys(["prior_incl", "p_incl", "p_incl_quadrature"], "{:.3f}".format),
    **dict.fromkeys(["log_bf", "bridge", "quadrature"], "{:.4f}".format),
}


def _formatted(frame: pd.DataFrame) -> pd.DataFrame:
    text = frame.copy()
    for name in frame.select_dtypes("number"):
        write = _FORMATS.get(str(name), "{:.4g}".format)
        text[name] = ["" if math.isnan(value) else write(value) for value in frame[name]]
    return text


def term_factors(result: ModelAverage, digits: int = 4) -> dict[str, str]:
    """The inclusion Bayes factor of each term that has one to report, the highest first."""
    table = result.term_evidence().dropna(subset="log_bf_incl")
    return {
        term: "~" + format_bayes_factor(value, 1) if error > _ROUGH else format_bayes_factor(value, digits)
        for term, value, error in table.sort_values(
            "log_bf_incl", ascending=False, kind="stable"
        ).itertuples()
    }


def _terms_table(result: ModelAverage) -> tuple[str, pd.DataFrame]:
    summary, title = result.summary(), "Terms, with 95% central intervals"
    if len(summary) > _MOST_ROWS:
        title += f" (the {_MOST_ROWS} most probable of {len(summary):,})"
        summary = summary.sort_values("p_incl", ascending=False, kind="stable").head(_MOST_ROWS)
    table = _formatted(summary.drop(columns=["log_bf_incl", "log_bf_incl_error"], errors="ignore"))
    factors = pd.Series(term_factors(result)).reindex(table.index, fill_value="")
    if result.has_interactions:
        table.insert(0, "BF_matched", factors)
    else:
        table.insert(list(table).index("p_incl") + 1, "BF_incl", factors)
    return title, table


def _sections(result: ModelAverage) -> list[tuple[str, pd.DataFrame]]:
    sections = [_terms_table(result)]
    coefficients = result.coefficients()
    named_apart = coefficients[coefficients.index != coefficients["term"]].drop(columns="term")
    if len(named_apart):
        cut = f" (the first {_MOST_ROWS} of {len(named_apart):,})" * (len(named_apart) > _MOST_ROWS)
        sections.append((f"Coefficients within terms{cut}", _formatted(named_apart.head(_MOST_ROWS))))
    models = result.models(_BEST_MODELS)
    labels = [
        textwrap.shorten(_label(terms), _TERMS_WIDTH, placeholder=" ...") for terms in models.pop("terms")
    ]
    models.insert(2, "BF", models["log_bf"].map(format_bayes_factor))
    title = f"Best models, with Bayes factors against: {_label(result.reference)}"
    table, width = _formatted(models.set_axis(models.index + 1)), max(map(len, labels))
    table["terms".ljust(width)] = [label.ljust(width) for label in labels]
    return [*sections, (title, table)]


def _label(terms: tuple[str, ...]) -> str:
    return " + ".join(terms) or "intercept only"


def _heading(result: ModelAverage) -> list[str]:
    number = f"{result.n_models:,.0f}" if result.n_models < 1e12 else f"{result.n_models:.3g}"
    how = {"enumeration": "Enumeration of all", "search": "MCMC search over", "screening": "Screening of"}
    models = f"{how[result.strategy]} {number.replace('inf', 'over 1e304')} models"
    return [
        str(result.study),
        f"{models if result.n_models > 1 else 'One model'}, by {result.method}",
        f"Priors: {result.g_prior} on coefficients, {result.model_prior} on models",
        *result.notes,
        *dropped_note(result.dropped),
    ]


def as_text(result: ModelAverage) -> str:
    tables = [f"{title}\n{table.rename_axis(None).to_string()}" for title, table in _sections(result)]
    text = "\n\n".join(["\n".join(_heading(result)), *tables])
    return "\n".join(line.rstrip() for line in text.splitlines())


def as_html(result: ModelAverage) -> str:
    tables = [f"<p>{escape(title)}</p>{table.to_html(border=0)}" for title, table in _sections(result)]
    return f"<div><p>{'<br>'.join(map(escape, _heading(result)))}</p>{''.join(tables)}</div>"
