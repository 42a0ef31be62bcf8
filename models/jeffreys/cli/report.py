"""An analysis as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import io
import platform
import sys
from html import escape
from importlib.metadata import version

from matplotlib.figure import Figure as Canvas

from jeffreys import plots
from jeffreys.cli.analysis import Analysis, Figure
from jeffreys.description import paragraph

_PACKAGES = ("jeffreys", "numpy", "scipy", "pandas", "formulaic", "numba", "pymc", "nutpie", "matplotlib")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2024; background: #fff; max-width: 54rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.7rem; } h2 { font-size: 1.15rem; margin-top: 2.2rem; }
blockquote { margin: 0; padding: 0.7rem 1rem; background: #eef5fa; border-left: 4px solid #0072b2; }
section { overflow-x: auto; }
table { margin-block: 0.8rem; border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; }
thead { border-bottom: 1px solid; }
th, td { padding: 0.2rem 0.7rem; vertical-align: top; }
tbody th { text-align: left; } .dataframe { font-size: 0.8rem; }
.dataframe td { text-align: right; white-space: nowrap; }
figure { margin: 2rem 0; break-inside: avoid; } figcaption { font-weight: 600; } img { max-width: 100%; }
pre { background: #f4f5f6; padding: 0.8rem 1rem; font-size: 0.85rem; white-space: pre-wrap; }
footer { margin-top: 2rem; color: #555c63; font-size: 0.85rem; }
"""


def page(analysis: Analysis) -> str:
    figures = list(analysis.figures())
    drawing = [f"jf.plots.{figure.plot}({figure.subject.source})" for figure in figures]
    code = "\n".join([str(analysis), "", *drawing])
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in _PACKAGES if name in sys.modules]
    seed = "none needed, as nothing was sampled" if analysis.seed is None else analysis.seed
    data = paragraph(analysis.data_lines())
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
<blockquote id="sentence">{escape(analysis.description.sentence)}</blockquote>
{data and "<h2>Data</h2>" + data}
<h2>Results</h2>
<section>{analysis.description.html()}</section>
{"".join(map(_figure, figures))}
<h2>Reproduce it in Python</h2>
<pre><code id="python">{escape(code)}</code></pre>
<footer><p>Seed: {seed}</p><p>Versions: {escape(", ".join(versions))}</p></footer>
</body>
</html>
"""


def _figure(figure: Figure) -> str:
    canvas, image = Canvas(figsize=(7.5, figure.inches_high), layout="constrained"), io.BytesIO()
    getattr(plots, figure.plot)(figure.subject.value, canvas.subplots())
    canvas.savefig(image, format="svg", metadata={"Date": None})
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(figure.caption)
    return (
        f"<figure><figcaption>{caption}</figcaption>"
        f'<img alt="{caption}" src="data:image/svg+xml;base64,{source}"></figure>\n'
    )
