"""Theorems 2 and 3 of Ly and Wagenmakers, and the differentiation behind them."""

import math

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jeffreys as jf
from jeffreys.planning.taylor import variables

WIDE, PERI = jf.Cauchy(0, 1), jf.PeriNull(0.05)
# (μ, κ0): n × variance (the paper's eq. 17), then C1 and C2 under H1 and the peri-null, by 50-digit integration.
# The last C1 under the peri-null is eq. 20 in exact arithmetic, 467.4495947.
PUBLISHED = {
    (0, 0.05): ("0", "-0.833333", "2.847222", "-199.833333", "59966.681"),
    (0.167, 0.05): ("4480.554", "-0.699144", "1.797261", "2062.3985", "1249174.96"),
    (0.314, 0.10): ("997.2401", "-0.400706", "-0.145023", "467.44959", "57436.231"),
}


def to_digits(value, text):
    return f"{value:.{len(text.partition('.')[2])}f}" == text


def t_expansion(mean, log_prior, n):
    """The one-sample t test in (μ, σ), on data with this mean and a variance of 1."""
    return jf.laplace_expansion(
        lambda mu, sigma: -n * (np.log(sigma) + (1 + (mean - mu) ** 2) / (2 * sigma**2)),
        lambda mu, sigma: log_prior(mu / sigma) - 2 * np.log(sigma),
        start=[0.5, 2],
        n=n,
    )


@pytest.mark.parametrize(("effect", "scale"), PUBLISHED)
def test_published_coefficients(effect, scale):
    variance, *expected = PUBLISHED[effect, scale]
    wide = t_expansion(effect, lambda delta: -np.log1p(delta**2), 50)
    peri = t_expansion(effect, lambda delta: -((delta / scale) ** 2) / 2, 50)
    assert all(map(to_digits, (wide.c1, wide.c2, peri.c1, peri.c2), expected))
    n = 10**9
    result = jf.asymptotic_distribution(jf.TTest, effect, n, WIDE, jf.PeriNull(scale))
    assert all(map(to_digits, (result.c1[0], result.c2[0], result.c1[1], result.c2[1]), expected))
    assert to_digits(n * result.sd() ** 2, variance)
    assert result.regime == ("normal" if effect else "chi-square")


def binomial_case(n):
    k = 0.3 * n
    expansion = jf.laplace_expansion(
        lambda p: k * np.log(p) + (n - k) * np.log1p(-p), lambda p: np.log(p) + 2.5 * np.log1p(-p), 0.9, n
    )
    return expansion, special.betaln(k + 2, n - k + 3.5)


def t_case(n):
    expansion = t_expansion(0.4, lambda delta: -np.log(math.pi * (1 + delta**2)), n)
    log_null = math.lgamma(n / 2) - math.log(2) - n / 2 * math.log(n * 1.16 / 2)
    return expansion, log_null + jf.bayes_factor(jf.TTest.from_t(0.4 * (n - 1) ** 0.5, n), WIDE).log_bf10


def multinomial_case(n):
    counts, prior = n * np.array([0.1, 0.2, 0.3, 0.4]), np.array([1.5, 2, 1, 3])

    def kernel(powers):
        return lambda a, b, c: sum(map(special.xlogy, powers, (a, b, c, 1 - a - b - c)))

    expansion = jf.laplace_expansion(kernel(counts), kernel(prior - 1), [0.25] * 3, n)
    return expansion, special.gammaln(counts + prior).sum() - special.gammaln(n + prior.sum())


@pytest.mark.parametrize("case", [binomial_case, t_case, multinomial_case])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_each_term_gains_a_power_of_n(case, order):
    errors = [expansion.approximation(order) - exact for expansion, exact in map(case, (160, 320))]
    assert math.log2(errors[0] / errors[1]) == pytest.approx(order + 1, abs=0.1)


def test_expansion_from_a_column_of_data_in_small_units():
    y = pd.Series(np.random.default_rng(0).exponential(1e-6, 400))
    result = jf.laplace_expansion(lambda rate: np.log(rate) - y * rate, lambda rate: -np.log(rate), 1, len(y))
    assert result.mle == pytest.approx([1 / y.mean()], 1e-12)
    # The marginal likelihood is Γ(n)/(Σy)ⁿ, so the coefficients are those of Stirling's series.
    assert (result.c1, result.c2) == pytest.approx((1 / 12, 1 / 288))
    assert result.log_marginal == pytest.approx(math.lgamma(400) - 400 * math.log(y.sum()), abs=1e-9)
    assert "C1 = 0.083333333" in repr(result)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *((getattr(np, name), getattr(mpmath, name)) for name in ["exp", "expm1", "log", "log1p", "sqrt"]),
        *(
            (getattr(np, name), getattr(mpmath, name))
            for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
        ),
        *(
            (getattr(np, f"arc{name}"), getattr(mpmath, f"a{name}"))
            for name in ["sin", "tan", "sinh", "tanh"]
        ),
        (special.expit, mpmath.sigmoid),
        (special.logit, lambda x: mpmath.log(x / (1 - x))),
        (special.gammaln, mpmath.loggamma),
        (special.digamma, mpmath.digamma),
        (special.erf, mpmath.erf),
        (special.ndtr, mpmath.ncdf),
        (special.log_ndtr, lambda x: mpmath.log(mpmath.ncdf(x))),
        (lambda x: special.betaln(x, 2), lambda x: mpmath.log(mpmath.beta(x, 2))),
        (lambda x: np.logaddexp(1, x), lambda x: mpmath.log(mpmath.e + mpmath.exp(x))),
        (lambda x: np.square(x) / np.reciprocal(+x), lambda x: x**3),
        (lambda x: x**x + 2**x - abs(-x) ** 2.5 + (x - 0.3) ** 3,) * 2,
    ],
)
def test_derivatives_match_mpmath(ours, theirs):
    expected = [float(term) for term in mpmath.taylor(theirs, 0.3, 6)]
    assert ours(variables([0.3], 6)[0]).terms == pytest.approx(expected, rel=1e-9, abs=1e-10)


@pytest.mark.parametrize(
    ("log_likelihood", "start", "cause"),
    [
        (lambda a: stats.norm.logpdf(1, a), 0, "cannot be differentiated"),
        (lambda a: -math.cosh(a), 0, "cannot be differentiated"),
        (lambda a: -abs(a), 0, "no derivative"),
        (lambda a, b: -a * a, 0, "1 parameter"),
        (lambda a: np.log(a) - a, -1, "finite at start"),
        (special.log_expit, 0, "no regular peak"),
        (lambda a: -(a**4), 1, "no regular peak"),
        (lambda a: a * a, 0, "no regular peak"),
        (lambda a, b: -((a + b) ** 2), [1, 2], "no regular peak"),
        (lambda *a: 0, [0] * 6, "1 to 5"),
    ],
)
def test_expansion_refusals(log_likelihood, start, cause):
    with pytest.raises(ValueError, match=cause):
        jf.laplace_expansion(log_likelihood, lambda *parameters: 0, start, 10)


def test_the_chi_square_regime_is_eq_23():
    result = jf.asymptotic_distribution(jf.TTest, 0, 1000, WIDE, PERI)
    bias = math.log((1 - 0.833333e-3 + 2.847222e-6) / (1 - 199.833333e-3 + 59966.681e-6))
    expected = stats.chi2(1, -3.221524 + bias, (1 - 2 * 0.05**2) / (2 * 0.05**2) / 1000)
    swapped = jf.asymptotic_distribution(jf.TTest, 0, 1000, PERI, WIDE)
    assert result.mean() == pytest.approx(expected.mean(), abs=1e-6)
    assert result.quantile([0.1, 0.8]) == pytest.approx(expected.ppf([0.1, 0.8]), abs=1e-6)
    assert result.pdf([-4, -2.5]) == pytest.approx(expected.pdf([-4, -2.5]), 1e-5)
    assert result.cdf(-2.5) == pytest.approx(expected.cdf(-2.5), 1e-5) == 1 - swapped.cdf(2.5)
    assert swapped.quantile(0.2) == pytest.approx(-result.quantile(0.8))


@pytest.mark.parametrize(
    ("family", "effect", "n", "alternative"),
    [
        (jf.TTest, 0.2, 10**7, jf.StudentT(0.35, 0.102, 3).greater()),
        (jf.TTest, 0.2, (10**7, 3 * 10**7), None),
        (jf.TTest, 0, (10**7, 3 * 10**7), None),
        (jf.TTest, 0, 10**8, jf.Normal(0.3, 0.2)),
        (jf.Correlation, 0.15, 10**7, None),
        (jf.Correlation, 0, 10**7, jf.StretchedBeta(0.5)),
        (jf.Binomial, 0.6, 10**7, jf.Beta(2, 5)),
        (jf.Binomial, 0.5, 10**8, None),
    ],
)
def test_the_exact_distribution_approaches_the_asymptotic_one(family, effect, n, alternative):
    exact = jf.sampling_distribution(family, effect, n, alternative, PERI)
    asymptotic = jf.asymptotic_distribution(family, effect, n, alternative, PERI)
    levels = [0.025, 0.5, 0.975]
    assert asymptotic.cdf(exact.quantile(levels)) == pytest.approx(levels, abs=3e-3)


@pytest.mark.parametrize(
    ("family", "effect", "sizes", "study"),
    [
        (
            jf.TTest,
            0.5,
            lambda n: (n / 4, 3 * n / 4),
            lambda n: jf.TTest.from_t(0.5 * (3 / 16 * (n - 2)) ** 0.5, n / 4, 3 * n / 4),
        ),
        (jf.PoissonRate, 1.5, lambda n: n, lambda n: jf.PoissonRate(1.5 * n, n)),
        (jf.Binomial, 0.75, lambda n: n, lambda n: jf.Binomial(0.75 * n, n)),
        (jf.Correlation, 0.5, lambda n: n, lambda n: jf.Correlation.from_r(0.5, n)),
    ],
)
def test_the_bias_is_right_to_third_order(family, effect, sizes, study):
    """On data whose estimate equals the effect, log BF10 is the limit plus the bias, but for O(n⁻³)."""
    null, errors = jf.PeriNull(0.2), []
    for n in (6400, 12_800):
        result = jf.asymptotic_distribution(family, effect, sizes(n), null=null)
        errors.append(jf.bayes_factor(study(n), null=null).log_bf10 - result.limit - result.bias)
    assert math.log2(errors[0] / errors[1]) == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    ("effect", "n", "alternative", "null", "cause"),
    [
        (0.2, 100, WIDE, None, "no point mass"),
        (0, 100, WIDE, jf.PeriPointNull(0.05), "no point mass"),
        (0, 100, WIDE.greater(), PERI, "jumps"),
        (WIDE, 100, WIDE, PERI, "fixed effect"),
        (0, 100, jf.Cauchy(0, 0.05 * 2**0.5), PERI, "neither slope nor curvature"),
        (0.1, 100, WIDE, PERI, "undefined"),
    ],
)
def test_asymptotic_refusals(effect, n, alternative, null, cause):
    with pytest.raises(ValueError, match=cause):
        jf.asymptotic_distribution(jf.TTest, effect, n, alternative, null)


def test_the_peak_is_found_from_a_start_in_other_units():
    # SciPy's own maximum likelihood fit of a gamma distribution.
    y = 1e8 * np.random.default_rng(1).gamma(3, 0.5, 200)
    shape, _, scale = stats.gamma.fit(y, floc=0)
    expansion = jf.laplace_expansion(
        lambda a, rate: a * np.log(rate) - special.gammaln(a) + (a - 1) * np.log(y) - rate * y,
        lambda a, rate: 0,
        start=[1, 1],
        n=200,
    )
    assert expansion.mle * [1, scale] == pytest.approx([shape, 1])
