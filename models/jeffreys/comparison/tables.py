"""A comparison as a table for people to read."""

from __future__ import annotations

import math
import textwrap
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from jeffreys.comparison.wording import format_bayes_factor, format_error

if TYPE_CHECKING:
    from jeffreys.comparison.comparisons import Comparison

_MOST_ROWS = 60


def formatted(comparison: Comparison) -> pd.DataFrame:
    frame = comparison.to_frame().head(_MOST_ROWS)
    columns = {
        "prior": frame["prior"].map("{:.3g}".format),
        "posterior": frame["probability"].map("{:#.4g}".format),
        "BF": frame["log_bf"].map(format_bayes_factor),
        "log BF": frame["log_bf"].map("{:.5f}".format),
        "error": frame["error"].map(format_error),
    }
    if frame["method"].nunique() > 1:
        columns["method"] = frame["method"]
    if "quadrature" in frame:
        columns["quadrature"] = frame["quadrature"].map(
            lambda value: "" if math.isnan(value) else f"{value:.5f}"
        )
        columns["gap (SE)"] = frame["gap"].map(lambda value: "" if math.isnan(value) else f"{value:+.1f}")
    table = pd.DataFrame(columns)
    return table.rename_axis(None) if table.index.nlevels == 1 else table


def _heading(comparison: Comparison) -> list[str]:
    methods = comparison.to_frame()["method"]
    part = f" (the first {_MOST_ROWS} of {len(methods)} rows)" if len(methods) > _MOST_ROWS else ""
    against = f"Bayes factors against {comparison.reference}, by {' and '.join(methods.unique())}{part}"
    return [str(comparison.study), against] if comparison.study else [against]


def as_text(comparison: Comparison) -> str:
    notes = [textwrap.fill(note, 100, subsequent_indent="    ") for note in comparison.notes()]
    return "\n".join([*_heading(comparison), "", formatted(comparison).to_string(), "", *notes]).rstrip()


def as_html(comparison: Comparison) -> str:
    heading, notes = ("<br>".join(map(escape, lines)) for lines in (_heading(comparison), comparison.notes()))
    return (
        f"<div><p>{heading}</p>{formatted(comparison).to_html(border=0)}<p><small>{notes}</small></p></div>"
    )
