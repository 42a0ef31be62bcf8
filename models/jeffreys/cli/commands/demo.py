"""`jeffreys demo`: the two routes side by side, on the examples of the two papers."""

from __future__ import annotations

from rich.console import Console

import jeffreys as jf


def demo(*, seed: int = 1) -> None:
    """Weigh every kind of hypothesis by bridge sampling, and check each by quadrature.

    Parameters
    ----------
    seed
        The same seed gives the same numbers.
    """
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.rule("Does thirst make water look closer? (Balcetis and Dunning)")
    with Console(stderr=True).status("Loading PyMC"):
        import pymc as pm

    hypotheses = {
        "point null": jf.PointNull(),
        "peri-null": jf.PeriNull(0.05),
        "peri-point": jf.PeriPointNull(0.05),
        "interval null": jf.IntervalNull(-0.1, 0.1),
        "outside it": jf.Cauchy().outside(-0.1, 0.1),
        "Cauchy": jf.Cauchy(),
        "one-sided": jf.Cauchy().greater(),
        "normal": jf.Normal(loc=0, scale=0.5),
        "informed t": jf.StudentT(loc=0.35, scale=0.102, df=3).greater(),
        "custom": jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4)),
    }
    thirst = jf.TTest.from_t(2.0, 47, 43)
    console.print(repr(jf.compare(thirst, hypotheses, method="bridge", random_seed=seed, progressbar=True)))

    console.print()
    console.rule("What predicts crime rates in US states? (Ehrlich; Vandaele)")
    crime = jf.Regression("y ~ .", jf.datasets.us_crime())
    models = {"intercept": jf.Terms([]), "all predictors": jf.ZellnerSiow()}
    console.print(repr(jf.compare(crime, models, method="bridge", random_seed=seed, progressbar=True)))
    console.print(
        "\nlog BF and its error come from bridge sampling on NUTS draws of each PyMC model.\n"
        "Quadrature finds the same number another way; the gap between them is in standard errors."
    )
