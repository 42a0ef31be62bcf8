"""Every feature through Python and the command line, first call and repeat, beside its peers.

Each measurement is a fresh process that reads the same CSV file. The cases are in benchmarks/cases.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.cases import linear, own_models, samples, workflow
from benchmarks.measure import Times, fresh, in_python, in_r
from benchmarks.tables import FAILURES, LESSER, beside, header, readable, row

GROUPS = samples.GROUPS | linear.GROUPS | workflow.GROUPS | own_models.GROUPS
JEFFREYS = Path(sys.executable).with_name("jeffreys")
HEADINGS = "Case", "Peer", "Repeat", "First call", "Command", "Peer's repeat", "Peer's first call", "Peak MB"


def by_python(case, size, setup, call, folder, is_once):
    reading = "import pandas as pd; data = pd.read_csv('data.csv')" if case.data else ""
    setup = f"n = {size}\n{reading}\n{setup}"
    first = in_python(setup, call, folder, repeats=False)
    if is_once or first.first in FAILURES:
        return first
    # That run has filled the compilers' disk caches.
    return in_python(setup, call, folder, repeats=case.has_repeat)


def by_command(case, size, folder, is_once):
    if not case.command:
        return ""
    command = [
        JEFFREYS,
        *shlex.split(case.command(size) if callable(case.command) else case.command.format(n=size)),
    ]
    if size == case.sizes[0] and not is_once:
        fresh(command, folder)
    return fresh(command, folder).first


def by_peer(case, size, peer, folder, is_once):
    if not peer.is_r:
        return by_python(case, size, peer.setup, peer.call, folder, is_once)
    reading = "d <- read.csv('data.csv', stringsAsFactors = TRUE)" if case.data else ""
    return in_r(f"n <- {size}; {peer.setup}; {reading}", peer.call, folder, repeats=not is_once)


def rows(case, size, is_quick):
    """One for each peer."""
    is_once = is_quick or size >= case.once_from
    with tempfile.TemporaryDirectory() as folder:
        if case.data:
            case.data(size).round(6).to_csv(Path(folder, "data.csv"), index=False)
        ours = by_python(case, size, f"import jeffreys as jf\n{case.setup}", case.call, folder, is_once)
        command = by_command(case, size, folder, is_once)
        peers = {
            peer.name + f" {LESSER}" * peer.is_lesser: by_peer(
                case, size, peer, folder, is_once or peer.is_slow
            )
            for peer in case.peers
            if peer.least <= size <= peer.most
        }
    for name, theirs in (peers or {"": Times()}).items():
        yield (
            case.name.format(n=f"{size:,}"),
            name,
            beside(ours.repeat, theirs.repeat) if case.has_repeat else "",
            beside(ours.first, theirs.first),
            beside(command, theirs.first),
            readable(theirs.repeat) if case.has_repeat else "",
            readable(theirs.first),
            round(ours.megabytes) or "",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=GROUPS)
    parser.add_argument("only", nargs="*", default=[""], help="text that a row's name must contain")
    parser.add_argument("--quick", action="store_true", help="run everything once, to see that it works")
    options = parser.parse_args()
    print(header(*HEADINGS, text=2))
    has_failed = False
    for case in GROUPS[options.group]:
        for size in case.sizes:
            if any(text in case.name.format(n=f"{size:,}") for text in options.only):
                for cells in rows(case, size, options.quick):
                    print(row(*cells), flush=True)
                    has_failed |= any(cell in FAILURES for cell in cells)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
