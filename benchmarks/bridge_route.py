"""`method="bridge"` at its defaults, sampling and bridging both counted, beside sampling alone."""

import numpy as np
from timing import print_header, print_row, process_seconds, python, seconds

import jeffreys as jf

# The thirst study under the Cauchy prior, as a user of PyMC alone would write it.
PLAIN = """
import numpy as np, pymc as pm
rng = np.random.default_rng(0)
def sample():
    with pm.Model():
        mu, sigma = pm.Flat("mu"), pm.math.exp(pm.Flat("log_sigma"))
        half = sigma * pm.Cauchy("effect", 0, 2**-0.5) / 2
        pm.Normal("x", mu + half, sigma, observed=rng.normal(0.42, 1, 47))
        pm.Normal("y", mu - half, sigma, observed=rng.normal(0, 1, 43))
        pm.sample(progressbar=False)
"""
THIRST = """
import jeffreys as jf, pymc as pm
hypotheses = [
    jf.PointNull(), jf.PeriNull(0.05), jf.PeriPointNull(0.05), jf.IntervalNull(-0.1, 0.1),
    jf.Cauchy().outside(-0.1, 0.1), jf.Cauchy(), jf.Normal(loc=0, scale=0.5),
    jf.StudentT(loc=0.35, scale=0.102, df=3).greater(), jf.Custom(lambda: pm.Gamma("effect", alpha=2, beta=4)),
]
print(jf.compare(jf.TTest.from_t(2, 47, 43), {str(each): each for each in hypotheses}, method="bridge"))
"""
rng = np.random.default_rng()


def refit():
    study = jf.TTest(rng.normal(0.4, 1, rng.integers(20, 80)), rng.normal(0, 1, 43))
    return jf.evidence(study, jf.Cauchy(scale=rng.uniform(0.3, 1)), method="bridge").log_marginal


print_header("The bridge route")
plain = {}
exec(PLAIN, plain)
refit()
print_row(
    "A further fit, new data and prior", seconds(refit), "pm.sample again", seconds(plain["sample"], 3), 10
)
ours, theirs = process_seconds(python(THIRST), 2), process_seconds(python(PLAIN + "sample()"), 2)
print_row("Nine hypotheses, fresh process", ours, "pm.sample of one", theirs, 1 / 1.5)
