"""A report as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import itertools
import platform
import sys
from collections.abc import Iterable
from html import escape
from importlib.metadata import version

from jeffreys.cli.report import Drawing, Report, table_files
from jeffreys.description import Table, paragraph

_PACKAGES = ("jeffreys", "numpy", "scipy", "pandas", "formulaic", "numba", "pymc", "nutpie", "matplotlib")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2024; background: #fff; max-width: 52rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.7rem; } h2 { font-size: 1.15rem; margin-top: 2.2rem; break-after: avoid; }
blockquote { margin: 0; padding: 0.7rem 1rem; background: #eef5fa; border-left: 4px solid #0072b2; }
table { margin-block: 0.5rem; border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; }
thead { border-bottom: 1px solid; } thead th { vertical-align: bottom; text-align: right; overflow-wrap: normal; }
th, td { padding: 0.2rem 0.5rem; vertical-align: top; }
tbody th, thead th:first-child { text-align: left; overflow-wrap: break-word; min-width: 5em; }
.dataframe { font-size: 0.85rem; } .dataframe td { text-align: right; white-space: nowrap; }
.dataframe td[style] { white-space: normal; overflow-wrap: break-word; }
figure { margin: 1.6rem 0; break-inside: avoid; } figcaption { font-weight: 600; } figure p { font-size: 0.85rem; }
figcaption a { font-weight: 400; font-size: 0.85rem; margin-left: 0.6rem; white-space: nowrap; }
img { max-width: 100%; }
pre { background: #f4f5f6; padding: 0.8rem 1rem; font-size: 0.85rem; white-space: pre-wrap; }
footer { margin-top: 2rem; color: #555c63; font-size: 0.85rem; }
@media screen { figure { overflow-x: auto; } }
@media screen and (max-width: 40rem) {
  /* A wide table becomes a card for each row. */
  .wide thead, .wide .dataframe td:empty { display: none; }
  .wide table, .wide tbody, .wide tbody th { display: block; }
  .wide tr { display: grid; grid-template-columns: 1fr 1fr; border-top: 1px solid #ccc; }
  .wide tbody th, .wide td[style] { grid-column: 1 / -1; }
  .wide .dataframe td { display: flex; justify-content: space-between; gap: 0.5rem; padding-block: 0; }
  .wide td::before { content: attr(data-header); color: #555c63; white-space: normal; text-align: left;
                     overflow-wrap: normal; }
}
@media print { body { font-size: 11pt; margin: 0; } figcaption a { display: none; }
               .dataframe, figure p { font-size: 8pt; } div:empty { display: none; }
               th, td { padding: 0.1rem 0.3rem; } }
"""
_WIDE = 2  # Columns.


def page(report: Report) -> str:
    analysis, table_numbers, figure_numbers = report.analysis, itertools.count(1), itertools.count(1)

    def tables(some: Iterable[Table]) -> str:
        return "".join(_table(each, next(table_numbers)) for each in some)

    def figures(some: Iterable[Drawing]) -> str:
        return "".join(_figure(each, next(figure_numbers)) for each in some)

    sections = {
        "Data": paragraph(analysis.data_lines()) + tables(report.descriptives) + figures(report.pictures),
        "Results": report.results.html() + tables(report.tables) + figures(report.figures),
        "Reproduce it in Python": f'<pre><code id="python">{escape(report.code())}</code></pre>',
    }
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in _PACKAGES if name in sys.modules]
    seed = "none needed, as nothing was sampled" if analysis.seed is None else analysis.seed
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(analysis.title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{escape(analysis.title)}</h1>
{report.paragraph and f'<blockquote id="sentence">{escape(report.paragraph)}</blockquote>'}
{"".join(f"<h2>{title}</h2>\n{body}\n" for title, body in sections.items() if body)}
<footer><p>Seed: {seed}</p><p>Versions: {escape(", ".join(versions))}</p></footer>
</body>
</html>
"""


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _table(table: Table, number: int) -> str:
    links = ""
    for kind, (name, text) in zip(("CSV", "LaTeX"), table_files(table, number).items(), strict=True):
        links += f' <a download="{name}" href="{_address("text/plain", text)}">{kind}</a>'
    return (
        f'<figure class="{"wide" * (table.cells.shape[1] > _WIDE)}"><figcaption>Table {number}. {escape(table.title)}'
        f"{links}</figcaption>{table._replace(title='').html()}</figure>\n"
    )


def _figure(drawing: Drawing, number: int) -> str:
    source, caption = _address("image/svg+xml", drawing.image("svg")), escape(drawing.caption)
    link = f'<a download="figure-{number}.svg" href="{source}">SVG</a>'
    return (
        f"<figure><figcaption>Figure {number}. {caption} {link}</figcaption>"
        f'<img alt="{caption}" src="{source}"></figure>\n'
    )
