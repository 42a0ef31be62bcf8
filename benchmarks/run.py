"""Run the benchmarks one after another, and write their tables into docs/performance.md.

Usage: run.py [script name ...]. By default, every script that the page has a marker for.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"

for name in sys.argv[1:] or re.findall(r"<!-- (\w+) -->", PAGE.read_text()):
    print(f"Running {name}", file=sys.stderr)
    tables = subprocess.run(
        [sys.executable, HERE / f"{name}.py"], check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    print(tables)
    before, marker, rest = PAGE.read_text().partition(f"<!-- {name} -->\n")
    PAGE.write_text(f"{before}{marker}\n{tables.strip()}\n\n{rest[rest.index('<!-- /end -->') :]}")
