"""What is drawn is what was computed. Published values are recomputed from the two papers of Ly and others."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.legend import Legend
from matplotlib.patches import Wedge
from scipy import stats

import jeffreys as jf
from jeffreys import plots

THIRST = jf.TTest.from_t(2, 47, 43)


@pytest.fixture(scope="module")
def crime():
    return jf.average(jf.Regression("y ~ .", jf.datasets.us_crime()), jf.ZellnerSiow(0.354))


def line(ax, label):
    return next((each.get_xydata().T for each in ax.lines if each.get_label() == label), None)


def words(ax):
    ax.figure.draw_without_rendering()
    return " | ".join(text.get_text() for legend in ax.findobj(Legend) for text in legend.get_texts())


def on_the_right(ax):
    """Each label of the right-hand axis, by its height."""
    ax.figure.draw_without_rendering()
    return {label.get_position()[1]: label.get_text() for label in ax.child_axes[-1].get_yticklabels()}


def test_beta_prior_and_posterior_are_the_closed_forms():
    ax = plots.prior_posterior(jf.bayes_factor(jf.Binomial(7, 20), jf.Beta(2, 3)), level=0.9)
    for label, exact in (("Prior", stats.beta(2, 3)), ("Posterior", stats.beta(9, 16))):
        x, density = line(ax, label)
        assert density == pytest.approx(exact.pdf(x), abs=1e-7)
    assert line(ax, "Interval")[0] == pytest.approx(stats.beta(9, 16).interval(0.9))
    assert line(ax, "Median")[0] == pytest.approx(stats.beta(9, 16).median())
    assert "90% interval" in words(ax)


@pytest.mark.parametrize(
    ("result", "bf10"),
    [
        (lambda: jf.bayes_factor(THIRST), 1.258904),
        (lambda: jf.bayes_factor(jf.TTest.from_t(1.85, 32, 32), jf.Cauchy().greater()), 2.03918),
        (lambda: jf.bayes_factor(jf.Binomial(10, 10), null=jf.Point(1)), 1 / 11),
        (
            lambda: jf.replication(
                jf.TTest.from_t(1.85, 32, 32), jf.TTest.from_t(0.716685, 65, 65), jf.Cauchy().greater()
            ),
            0.50286,
        ),
    ],
)
def test_dots_and_wheel_show_the_bayes_factor(result, bf10):
    ax = plots.prior_posterior(result())
    prior, posterior = line(ax, "Densities at H₀")[1]
    assert prior / posterior == pytest.approx(bf10, rel=1e-4)
    ax.figure.draw_without_rendering()
    dark = ax.findobj(Wedge)[1]
    assert (dark.theta2 - dark.theta1) / 360 == pytest.approx(bf10 / (1 + bf10), rel=1e-4)


@pytest.mark.parametrize(
    ("alternative", "null"),
    [(None, jf.PeriNull(0.05)), (None, jf.IntervalNull(-0.1, 0.1)), (jf.Cauchy().between(0.2, 1), None)],
)
def test_no_dots_where_their_ratio_is_not_the_bayes_factor(alternative, null):
    assert line(plots.prior_posterior(jf.bayes_factor(THIRST, alternative, null)), "Densities at H₀") is None


def test_bayes_factors_past_the_range_of_floats_are_printed():
    # Against θ = 1/2, n successes in n give 2ⁿ / (n + 1), which for 2000 is 5.738e598.
    assert "BF₁₀ = 5.74e+598\nBF₀₁ = 1.74e−599" in words(
        plots.prior_posterior(jf.bayes_factor(jf.Binomial(2000, 2000)))
    )


def test_point_mass_and_density_share_the_probability(crime):
    ax = plots.posterior(crime.posterior("Po1"))
    x, density = line(ax, "Posterior")
    included = crime.summary().loc["Po1", "p_incl"]
    assert np.trapezoid(density, x) == pytest.approx(included, abs=0.01)
    one = next(height for height, text in on_the_right(ax).items() if text == "1")
    assert line(ax, "Posterior point mass")[1][1] / one == pytest.approx(1 - included)


@pytest.mark.parametrize("largest", [0.5, 3, 12, 16, 40, 700, 1e5])
def test_evidence_ticks_and_categories_say_where_they_are(largest):
    ax = plots.sequential(xr.DataArray([-largest, largest / 2], {"n": [1, 2]}, ["n"]))
    ax.figure.draw_without_rendering()
    assert len(ax.get_yticks()) >= 3
    for at, label in zip(ax.get_yticks(), ax.get_yticklabels(), strict=True):
        top, _, bottom = label.get_text().replace("−", "-").partition("/")
        mantissa, _, exponent = top.partition("e")
        assert math.log(float(mantissa) / float(bottom or 1)) + int(exponent or 0) * math.log(
            10
        ) == pytest.approx(at)
    named = on_the_right(ax)
    assert named
    assert list(named.values()) == [jf.evidence_category(height) for height in named]


def test_a_skewed_interval_keeps_its_digits():
    # Beta(1, 6) has the quantiles 1 − (1 − q)^(1/6).
    ax = plots.posterior(jf.posterior(jf.Binomial(0, 5)))
    assert "Median 0.1091, 95% interval [0.0042, 0.4593]" in words(ax)


def test_a_refuted_hypothesis_is_marked_at_the_edge():
    evidence = xr.DataArray([-1, -2, math.inf], {"n": [1, 2, 3]}, ["n"])
    ax = plots.sequential(evidence)
    (arrows,) = (each for each in ax.lines if each.get_marker() == "^" and each.get_xdata()[0] == 3)
    assert arrows.get_transform().transform(arrows.get_xydata())[0, 1] == pytest.approx(ax.bbox.y1)
    assert "BF₁₀ = ∞ at n = 3" in words(ax)


def test_curves_can_share_axes():
    study = jf.TTest(np.random.default_rng(3).normal(0.3, 1, 40))
    ax = plots.sequential(jf.sequential(study), label="point")
    plots.sequential(jf.sequential(study, null=jf.PeriNull(0.1)), ax, label="peri")
    first, second = line(ax, "point"), line(ax, "peri")
    assert first[1][-1] == pytest.approx(jf.bayes_factor(study).log_bf10)
    assert second[1][-1] == pytest.approx(jf.bayes_factor(study, null=jf.PeriNull(0.1)).log_bf10)


def test_the_maximum_is_dropped_once_it_is_out_of_view():
    surface = jf.robustness(THIRST, scale=[0.1, 0.3, 1, 2], loc=[0, 0.4])
    assert "Highest" in words(plots.robustness(surface))
    assert "Highest" not in words(plots.robustness(surface.sel(loc=0)))
    assert "Highest" not in words(plots.robustness(surface.sel(scale=[1, 2])))


TEETH = jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth(), fixed_scale=0.8)


@pytest.mark.parametrize(
    ("study", "prior", "scale"),
    [
        (THIRST, None, 2**-0.5),
        (THIRST, jf.StudentT(0.35, 0.102, 3).greater(), 0.102),
        (jf.Correlation.from_r(0.3, 50), jf.StretchedBeta(0.5).less(), 0.5),
        (jf.Contingency([[12, 7], [5, 14]], fixed="rows"), jf.Dirichlet(2), 2),
        (TEETH, jf.Terms(["supp"]), 0.8),
        (TEETH, jf.Terms(["supp"], jf.ZellnerSiow(0.3)), 0.3),
    ],
)
def test_robustness_marks_the_scale_that_gives_the_reported_bayes_factor(study, prior, scale):
    curve = jf.robustness(study, prior, scale=[0.9 * scale, scale, 2 * scale])
    ax = plots.robustness(curve)
    assert line(ax, f"Chosen scale {scale:.3g}")[0] == pytest.approx(scale)
    assert float(curve.sel(scale=scale)) == pytest.approx(jf.bayes_factor(study, prior).log_bf10)


def test_the_chosen_value_is_marked_once_and_only_in_view():
    curve = jf.robustness(THIRST)
    assert words(plots.robustness(curve, plots.robustness(curve))).count("Chosen scale 0.707") == 1
    assert "Chosen" not in words(plots.robustness(curve.sel(scale=slice(1, None))))
    assert "Chosen" not in words(plots.robustness(curve, mark=1))
    assert "Chosen loc 0.2" in words(plots.robustness(jf.robustness(THIRST, jf.Normal(0.2, 1), loc=[0, 1])))


@pytest.mark.parametrize(("parameter", "label"), [(None, "Log odds ratio ψ"), ("cramers_v", "Cramér's V")])
def test_a_tables_parameter_is_named_in_words(parameter, label):
    table = jf.Contingency([[12, 7], [5, 14]], fixed="rows")
    assert plots.posterior(jf.posterior(table, parameter=parameter, random_seed=1)).get_xlabel() == label


@pytest.mark.parametrize(("groups", "label"), [(1, "Sample size n"), (2, "Sample size n of each group")])
def test_a_design_speaks_of_groups_only_if_it_has_them(groups, label):
    design = jf.sequential_design(jf.TTest, 0.5, max_n=20, groups=groups, simulations=100, random_seed=1)
    assert plots.sequential_design(design).get_xlabel() == label


def test_inclusion_pairs_each_name_with_its_numbers(crime):
    ax = plots.inclusion(crime, top=5)
    assert "Top 5 of 14 terms" in words(ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(
        list(crime.summary().loc[names, "p_incl"])
    )
    factors = on_the_right(ax)
    assert [(names[row], factors[row]) for row in (0, 1)] == [("Ineq", "342"), ("Ed", "45.8")]


def test_models_are_columns_as_wide_as_their_probability(crime):
    ax, table = plots.models(crime, top=6), crime.models(6)
    mesh, names = ax.collections[0], np.array([label.get_text() for label in ax.get_yticklabels()])
    assert np.diff(mesh.get_coordinates()[0, :, 0]).tolist() == pytest.approx(list(table["probability"]))
    assert [set(names[column > 0]) for column in mesh.get_array().T] == [set(each) for each in table["terms"]]


def test_names_stay_text_even_under_tex():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30, 3)), columns=["y", "$x_1$", "_b"])
    result = jf.average(jf.Regression("y ~ .", data))
    with plt.rc_context({"text.usetex": True}):
        labels = [
            *plots.inclusion(result).get_yticklabels(),
            plots.posterior(result.posterior("$x_1$")).xaxis.label,
        ]
    assert sorted(label.get_text() for label in labels) == ["$x_1$", "$x_1$", "_b"]
    assert not any(label.get_parse_math() or label.get_usetex() for label in labels)


def test_routes_show_the_difference_and_two_errors():
    result = jf.bayes_factor(jf.Binomial(7, 20), method="bridge", random_seed=1)
    points, _, (bars,) = plots.routes(result).containers[0]
    # Under a uniform prior every count has probability 1/21.
    difference = result.log_bf10 + math.log(21 * stats.binom.pmf(7, 20, 0.5))
    assert points.get_xdata()[-1] == pytest.approx(difference, abs=1e-8)
    assert np.ptp(bars.get_segments()[-1][:, 0]) == pytest.approx(4 * result.error)


def test_sampling_distribution_and_its_limit():
    curves = jf.planning.evidence_curves(jf.TTest, 0.167, [1000, 10000], jf.Cauchy(0, 1), jf.PeriNull(0.05))
    ax = plots.sampling_distribution(curves)
    assert line(ax, "Mean")[1] == pytest.approx([1.03739, 2.15157], abs=1e-5)
    assert line(ax, "Limit")[1] == pytest.approx(2.328769, abs=1e-6)


def test_planning_curve_first_meets_the_target_at_the_planned_size():
    plan = jf.sample_size(jf.TTest, 0.5)
    n, probability = line(plots.planning(plan), "BF₁₀ ≥ 10")
    assert n[probability >= 0.8][0] == plan.n


@pytest.mark.parametrize("name", plots.__all__)
def test_the_wrong_input_is_named_and_opens_no_figure(name):
    with pytest.raises(ValueError, match=f"plots.{name} takes"):
        getattr(plots, name)(THIRST)
    assert not plt.get_fignums()


def test_refusals():
    batch = jf.TTest.from_t([1, 2], 20)
    with pytest.raises(ValueError, match="not an array"):
        plots.prior_posterior(jf.bayes_factor(batch))
    with pytest.raises(ValueError, match="not an array"):
        plots.posterior(jf.posterior(batch))
    with pytest.raises(ValueError, match='method="bridge"'):
        plots.routes(jf.bayes_factor(THIRST))
    with pytest.raises(ValueError, match="one matplotlib Axes"):
        plots.prior_posterior(jf.bayes_factor(THIRST), plt.subplots(2)[1])
