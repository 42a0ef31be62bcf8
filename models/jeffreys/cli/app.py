"""The table of commands, and how a run ends."""

from __future__ import annotations

import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

import jeffreys

_HELP = """Bayes factors from summary numbers or a data file (CSV, TSV, Excel or SPSS).

```
jeffreys ttest --t 2 --n1 47 --n2 43
jeffreys ttest data.csv --value score --group arm --report out.html
jeffreys regression data.csv "score ~ . - id" --json
```

`jeffreys COMMAND --help` gives a command's options and more examples.
"""
_COMMANDS = {
    "ttest": ("samples:TTest", "One-sample, paired or two-sample t test."),
    "welch": ("samples:Welch", "t test for groups whose variances may differ."),
    "robust-ttest": ("samples:RobustTTest", "t test averaged over unequal variances and heavy tails."),
    "mann-whitney": ("samples:MannWhitney", "Compare two groups by their ranks."),
    "signed-rank": ("samples:SignedRank", "Test one sample, or pairs, by signed ranks."),
    "kendall": ("effects:Kendall", "Test Kendall's rank correlation."),
    "binomial": ("effects:Binomial", "Test a proportion."),
    "correlation": ("effects:Correlation", "Test a Pearson correlation."),
    "proportions": ("effects:Proportions", "Compare two proportions, as in an A/B test or a two-arm trial."),
    "rate": ("effects:Rate", "Test a Poisson rate."),
    "estimate": ("effects:Estimate", "Test a published estimate, from its standard error or interval."),
    "outcomes": ("many:Outcomes", "Run one test on each of several outcomes."),
    "correlations": ("many:Correlations", "Test every pair of columns in a correlation matrix."),
    "multinomial": (
        "multinomial:Multinomial",
        "Test categories' counts against expected shares, or an order.",
    ),
    "contingency": ("contingency:Contingency", "Test association in a table of counts."),
    "regression": ("regression:Regression", "Linear regression, averaged over models."),
    "anova": ("anova:Anova", "ANOVA, ANCOVA and repeated measures."),
    "glm": ("glm:GLM", "Logistic or Poisson regression."),
    "meta": ("meta:Meta", "Meta-analysis, with heterogeneity, publication bias and moderators."),
    "replicate": ("replicate:Replicate", "The evidence that a replication adds to an original study."),
    "plan": ("plan:Plan", "Find a sample size, or see what evidence one will give."),
    "demo": ("demo:demo", "A tour of the package on published examples."),
}
# The library's messages name Python's arguments, which have other spellings here.
_SPELLINGS = {
    r'\b(method|share|strategy|bias)="(\w+)"': r"--\1 \2",
    r"\b(always|random|trials|offset|exposure)=(?=[\w\"])": r"--\1 ",
    r"\b(always|random|trials|offset|exposure)=": r"--\1",
    r"\ballow_overdispersion=True": "--allow-overdispersion",
    r"\bstandardised=False": "--unstandardised",
    r"\b(within|control|sd)=": r"--\1",
    r"\bratio=True": "--ratio",
    r"\bcheck_totals=False": "--no-totals",
    r"\bmax_(n|sweeps)\b": r"--max-\1",
}


def command_named(name: str) -> Any:
    return resolve_name(f"jeffreys.cli.commands.{_COMMANDS[name][0]}")


def new_app(name: str, help: str | None = None) -> App:
    return App(
        name,
        help,
        version=lambda: jeffreys.__version__,
        help_format="markdown",
        default_parameter=Parameter(negative=()),
        group_parameters=Group("Data", sort_key=1),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. Bad input exits with 1, bad usage with 2, and Ctrl-C with 130."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console has Greek letters.
    if arguments is None:
        # The process is ours, and a short run would spend a seventh of its time looking for garbage.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    try:
        app = new_app("jeffreys", _HELP)
        for position, (name, (path, summary)) in enumerate(_COMMANDS.items()):
            # The summary lists a command without loading it, but would replace its own, fuller help.
            listed = None if name in arguments[:1] else summary
            app.command(f"jeffreys.cli.commands.{path}", name=name, help=listed, sort_key=position)
        if (command := app(arguments)) is not None:
            from jeffreys.cli.output import deliver

            deliver(command)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails again.
        sys.exit(141)
    except CycloptsError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        message = str(error)
        for python, option in _SPELLINGS.items():
            message = re.sub(python, option, message)
        _fail(message)
    except Exception as error:
        _fail(f"unexpected {type(error).__name__}: {error}")


def _fail(message: str, status: int = 1) -> NoReturn:
    print("jeffreys: error:", *message.split(), file=sys.stderr)
    sys.exit(status)
