"""Bayes factors from PyMC models, by bridge sampling and checked by quadrature."""

from importlib import import_module
from typing import TYPE_CHECKING

# Names load on first use, so that one t test imports nothing heavier than NumPy.
_EXPORTS = {
    "averaging": "average",
    "comparison.bayes_factors": "BayesFactor bayes_factor max_bayes_factor",
    "comparison.comparisons": "Comparison compare compare_models",
    "comparison.evidences": "Evidence UnreliableEstimate evidence",
    "comparison.posteriors": "Posterior posterior",
    "comparison.replications": "replication",
    "comparison.sweeps": "robustness sequential",
    "comparison.wording": "evidence_category",
    "hypotheses.custom": "Custom",
    "hypotheses.dirichlet": "Dirichlet",
    "hypotheses.effects": "Mixture Point",
    "hypotheses.g_priors": "GPrior HyperG HyperGN ZellnerSiow",
    "hypotheses.large_sample": "peri_null_limit",
    "hypotheses.model_priors": "Bernoulli BetaBinomial",
    "hypotheses.nulls": "IntervalNull PeriNull PeriPointNull PointNull ShrinkingPeriNull",
    "hypotheses.priors": "Beta Cauchy Normal StretchedBeta StudentT",
    "hypotheses.terms": "Terms",
    "planning": (
        "asymptotic_distribution laplace_expansion peri_null_decomposition sample_size "
        "sampling_distribution sequential_design"
    ),
    "studies.anova.study": "Anova",
    "studies.binomial": "Binomial",
    "studies.contingency.study": "Contingency",
    "studies.correlation": "Correlation",
    "studies.glm.study": "GLM",
    "core.joint": "Joint",
    "studies.poisson_rate": "PoissonRate",
    "studies.regression.study": "Regression",
    "studies.ttest.study": "TTest",
}
_SUBPACKAGES = ["datasets", "planning", "plots"]
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if TYPE_CHECKING:
    import jeffreys.datasets
    import jeffreys.planning
    import jeffreys.plots
    from jeffreys.averaging import average as average
    from jeffreys.comparison.bayes_factors import BayesFactor as BayesFactor
    from jeffreys.comparison.bayes_factors import bayes_factor as bayes_factor
    from jeffreys.comparison.bayes_factors import max_bayes_factor as max_bayes_factor
    from jeffreys.comparison.comparisons import Comparison as Comparison
    from jeffreys.comparison.comparisons import compare as compare
    from jeffreys.comparison.comparisons import compare_models as compare_models
    from jeffreys.comparison.evidences import Evidence as Evidence
    from jeffreys.comparison.evidences import UnreliableEstimate as UnreliableEstimate
    from jeffreys.comparison.evidences import evidence as evidence
    from jeffreys.comparison.posteriors import Posterior as Posterior
    from jeffreys.comparison.posteriors import posterior as posterior
    from jeffreys.comparison.replications import replication as replication
    from jeffreys.comparison.sweeps import robustness as robustness
    from jeffreys.comparison.sweeps import sequential as sequential
    from jeffreys.comparison.wording import evidence_category as evidence_category
    from jeffreys.core.joint import Joint as Joint
    from jeffreys.hypotheses.custom import Custom as Custom
    from jeffreys.hypotheses.dirichlet import Dirichlet as Dirichlet
    from jeffreys.hypotheses.effects import Mixture as Mixture
    from jeffreys.hypotheses.effects import Point as Point
    from jeffreys.hypotheses.g_priors import GPrior as GPrior
    from jeffreys.hypotheses.g_priors import HyperG as HyperG
    from jeffreys.hypotheses.g_priors import HyperGN as HyperGN
    from jeffreys.hypotheses.g_priors import ZellnerSiow as ZellnerSiow
    from jeffreys.hypotheses.large_sample import peri_null_limit as peri_null_limit
    from jeffreys.hypotheses.model_priors import Bernoulli as Bernoulli
    from jeffreys.hypotheses.model_priors import BetaBinomial as BetaBinomial
    from jeffreys.hypotheses.nulls import IntervalNull as IntervalNull
    from jeffreys.hypotheses.nulls import PeriNull as PeriNull
    from jeffreys.hypotheses.nulls import PeriPointNull as PeriPointNull
    from jeffreys.hypotheses.nulls import PointNull as PointNull
    from jeffreys.hypotheses.nulls import ShrinkingPeriNull as ShrinkingPeriNull
    from jeffreys.hypotheses.priors import Beta as Beta
    from jeffreys.hypotheses.priors import Cauchy as Cauchy
    from jeffreys.hypotheses.priors import Normal as Normal
    from jeffreys.hypotheses.priors import StretchedBeta as StretchedBeta
    from jeffreys.hypotheses.priors import StudentT as StudentT
    from jeffreys.hypotheses.terms import Terms as Terms
    from jeffreys.planning import asymptotic_distribution as asymptotic_distribution
    from jeffreys.planning import laplace_expansion as laplace_expansion
    from jeffreys.planning import peri_null_decomposition as peri_null_decomposition
    from jeffreys.planning import sample_size as sample_size
    from jeffreys.planning import sampling_distribution as sampling_distribution
    from jeffreys.planning import sequential_design as sequential_design
    from jeffreys.studies.anova.study import Anova as Anova
    from jeffreys.studies.binomial import Binomial as Binomial
    from jeffreys.studies.contingency.study import Contingency as Contingency
    from jeffreys.studies.correlation import Correlation as Correlation
    from jeffreys.studies.glm.study import GLM as GLM
    from jeffreys.studies.poisson_rate import PoissonRate as PoissonRate
    from jeffreys.studies.regression.study import Regression as Regression
    from jeffreys.studies.ttest.study import TTest as TTest

    datasets = jeffreys.datasets
    planning = jeffreys.planning
    plots = jeffreys.plots
else:
    __all__ = sorted([*_HOMES, *_SUBPACKAGES])

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return import_module(f"jeffreys.{name}")
        if name == "__version__":
            return import_module("importlib.metadata").version("jeffreys")
        if name not in _HOMES:
            raise AttributeError(f"module 'jeffreys' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"jeffreys.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
