"""Markdown tables of times and ratios."""

import re

FAILED, TIMED_OUT = FAILURES = "failed", "timed out"
LESSER = "†"


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def header(*headings, text=1):
    """The first `text` columns are aligned to the left, and the rest to the right."""
    return f"{row(*headings)}\n{'|---' * text}{'|--:' * (len(headings) - text)}|"


def rounded(number):
    return f"{float(f'{number:.3g}'):,.10g}"


def readable(duration):
    """A time in seconds. Text, which stands for a time that is missing, is kept."""
    if isinstance(duration, str):
        return duration
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if duration >= size:
            return f"{rounded(duration / size)} {unit}"
    return f"{duration * 1e9:.0f} ns"


def beside(ours, theirs):
    """Our time, and how many times faster than the peer's that is."""
    if isinstance(ours, str) or isinstance(theirs, str):
        return readable(ours)
    return f"{readable(ours)} ({rounded(theirs / ours)}×)"


def ratio_in(cell):
    """The ratio that `beside` wrote, if any."""
    return (found := re.search(r"\(([\d.,]+)×\)", cell)) and float(found[1].replace(",", ""))
