"""docs/performance.md: the tables between its markers, and the summaries that are made from those tables."""

import re
from statistics import median

from benchmarks.measure import ROOT
from benchmarks.tables import FAILURES, LESSER, header, ratio_in, rounded, row

PAGE = ROOT / "docs" / "performance.md"
MEASURES = "Repeat", "First call", "Command"
AIM = 2
README_CASES = "Default t test", "Each of a million t tests", "Regression average, 30 predictors"


def blocks():
    return dict(re.findall(r"<!-- (\w[^>]*) -->\n(.*?)<!-- /end -->", PAGE.read_text("utf-8"), re.DOTALL))


def scripts():
    return [name for name in blocks() if "." in name]


def write(name, text):
    before, marker, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
    PAGE.write_text(f"{before}{marker}\n{text.strip()}\n\n{rest[rest.index('<!-- /end -->') :]}", "utf-8")


def rows(*names):
    """Those that have a peer, in the blocks whose names begin so, each as a mapping from its table's headings."""
    found = []
    for name, text in blocks().items():
        for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE) if name.startswith(names) else []:
            headings, _, *lines = (
                [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
            )
            found += [dict(zip(headings, line, strict=False)) for line in lines if "Peer" in headings]
    return found


def medians():
    lines = [header("Peer", *MEASURES)]
    timed = rows("timing.effects", "timing.everything")
    for kind, is_lesser in (("Does the same job", False), (f"Does a lesser job {LESSER}", True)):
        chosen = [each for each in timed if (LESSER in each["Peer"]) == is_lesser]
        ratios = ([found for each in chosen if (found := ratio_in(each.get(name, "")))] for name in MEASURES)
        lines.append(
            row(kind, *(f"{rounded(median(each))}× ({len(each)} rows)" if each else "" for each in ratios))
        )
    return "\n".join(lines)


def shortfall(cell):
    if cell in FAILURES:
        return cell
    return f"{rounded(ratio)}×" if (ratio := ratio_in(cell)) and ratio < AIM else ""


def losses():
    lines = [header("Case", "Peer", *MEASURES, text=2)]
    for each in rows("timing"):
        if any(cells := [shortfall(each.get(name, "")) for name in MEASURES]):
            lines.append(row(each["Case"], each["Peer"], *cells))
    return "\n".join(lines)


def summarise():
    write("medians", medians())
    write("losses", losses())


def for_readme():
    cases = [
        f"{each['Case']}: {each.get('Repeat')}" for each in rows("timing") if each["Case"] in README_CASES
    ]
    bridge = blocks()["timing.bridge"].strip().splitlines()[-1]
    return "\n".join(["The figures that README.md repeats:", medians(), *cases, f"Bridge sampling: {bridge}"])
