"""Run the benchmarks one after another, and write their tables into docs/performance.md.

Usage: run.py [script name ...]. By default, every script that the page has a marker for.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"

for name in sys.argv[1:] or re.findall(r"<!-- (\w[^>]*) -->", PAGE.read_text()):
    print(f"Running {name}", file=sys.stderr)
    script, *options = name.split()
    # The bridge's own benchmarks compare CPU times on one core.
    environment = os.environ | ({"OPENBLAS_NUM_THREADS": "1"} if script == "bridge_accuracy" else {})
    command = [sys.executable, HERE / f"{script}.py", *options]
    tables = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout
    print(tables, flush=True)
    before, marker, rest = PAGE.read_text().partition(f"<!-- {name} -->\n")
    PAGE.write_text(f"{before}{marker}\n{tables.strip()}\n\n{rest[rest.index('<!-- /end -->') :]}")
