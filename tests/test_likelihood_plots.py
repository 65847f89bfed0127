import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import mlelib as ml
from mlelib import plots

CUT = -stats.chi2.ppf(0.95, 1) / 2
QUANTILES = (np.arange(200) + 0.5) / 200


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def lines(ax):
    return {line.get_label(): np.array(line.get_data(), dtype=float) for line in ax.lines}


def bars(ax):
    return np.array([[bar.get_x(), bar.get_width(), bar.get_height()] for bar in ax.patches]).T


def shading(ax):
    (left,), (width,), _ = bars(ax)
    return left, left + width


def test_a_profile_maximises_over_the_other_parameter():
    ax = plots.profile(ml.fit(ml.Normal(), [1, 2, 3, 4]), "mean", level=0.9)
    mean, height = lines(ax)["profile"]
    assert_allclose(height, -2 * np.log1p((mean - 2.5) ** 2 / 1.25), atol=1e-5)
    assert_allclose(lines(ax)["Wald"][1], -2 * (mean - 2.5) ** 2 / 1.25)
    cut = stats.chi2.ppf(0.9, 1) / 2
    assert_allclose(lines(ax)["cut-off"][1], -cut)
    reach = np.sqrt(1.25 * np.expm1(cut / 2))
    assert_allclose(shading(ax), [2.5 - reach, 2.5 + reach], rtol=1e-4)


def test_an_estimate_on_an_edge_has_no_parabola():
    ax = plots.profile(ml.fit(ml.Bernoulli(), [0] * 20), "p")
    p, height = lines(ax)["profile"]
    assert "Wald" not in lines(ax) and ax.get_xlim()[0] == 0
    assert_allclose(height, 20 * np.log1p(-p), atol=1e-9)
    assert_allclose(shading(ax), [0, -np.expm1(CUT / 20)], rtol=1e-6)
    assert_allclose(lines(ax)["cut-off"][1], CUT, rtol=1e-6)


def test_the_cut_off_meets_the_curve_where_the_support_ends_at_an_observation():
    ax = plots.profile(ml.fit(ml.from_scipy(stats.uniform, loc=0), [1, 2, 3, 5]), "scale")
    assert_allclose(lines(ax)["cut-off"][1], np.log(0.05), rtol=1e-5)
    assert_allclose(shading(ax), [5, 5 / 0.05**0.25], rtol=1e-5)


def test_an_open_ended_interval_is_shaded_to_the_side():
    model = ml.from_scipy(stats.t, loc=0, scale=1)
    ax = plots.profile(ml.fit(model, stats.t.ppf(QUANTILES[5::10], 4)), "df")
    assert ax.get_title().endswith("to inf")
    assert_allclose(shading(ax)[1], ax.get_xlim()[1])
    assert lines(ax)["profile"][1, -1] > CUT


def test_the_title_tells_the_ends_apart_far_from_zero():
    ax = plots.profile(ml.fit(ml.Normal(), 1e6 + np.arange(1.0, 5)), "mean")
    low, high = map(float, ax.get_title().split(": ")[1].split(" to "))
    assert_allclose([low, high], shading(ax), rtol=0, atol=0.01)


def test_a_profile_needs_one_entry():
    fit = ml.fit(ml.MultivariateNormal(), [[0, 0], [2, 0], [2, 4], [4, 4]])
    with pytest.raises(ValueError, match="several entries"):
        plots.profile(fit, "mean")
    assert_allclose(np.mean(shading(plots.profile(fit, "mean[1]"))), 2, rtol=1e-3)


def test_a_lone_coefficient_needs_no_index():
    ax = plots.profile(ml.fit(ml.LinearRegression(), [0, 1, 2, 3], [1, 2, 2, 4]), "coef")
    assert_allclose(np.mean(shading(ax)), 0.9, rtol=1e-3)


def test_a_soaring_density_does_not_flatten_the_bars():
    ax = plots.fitted(ml.fit(ml.from_scipy(stats.gamma, loc=0), stats.gamma.ppf(QUANTILES, 0.3)))
    assert bars(ax)[2].max() < ax.get_ylim()[1] < 4 * bars(ax)[2].max()


def test_counts_are_weighted_bars_with_the_fitted_probabilities():
    counts = np.array([109, 65, 22, 3, 1])
    _, given = plt.subplots()
    ax = plots.fitted(ml.fit(ml.Poisson(), range(5), weights=counts), ax=given)
    assert ax is given
    assert_allclose(bars(ax), [np.arange(5) - 0.5, np.ones(5), counts / 200])
    assert_allclose(lines(ax)["model"], [range(5), stats.poisson.pmf(range(5), 0.61)])


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_measurements_are_a_weighted_histogram_with_the_density(unit):
    x = unit * stats.norm.ppf(QUANTILES)
    weights = 1 + np.arange(200) % 3
    ax = plots.fitted(ml.fit(ml.Normal(), x, weights=weights))
    left, width, height = bars(ax)
    x = np.repeat(x, weights)
    assert_allclose(height, np.histogram(x, [*left, left[-1] + width[-1]], density=True)[0])
    grid, density = lines(ax)["model"]
    assert_allclose(density, stats.norm.pdf(grid, x.mean(), x.std()))


def test_a_wild_value_is_left_off_and_counted():
    ax = plots.fitted(ml.fit(ml.from_scipy(stats.cauchy), [*stats.norm.ppf(QUANTILES), 1e9]))
    _, width, height = bars(ax)
    assert_allclose(width @ height, 200 / 201)
    assert "data (1 beyond the axis)" in ax.get_legend_handles_labels()[1]


def custom(function, domain=ml.Positive, start=1.0):
    return ml.Custom(function, a=domain(start))


def chance(function):
    return custom(function, ml.Probability, 0.5)


POISSON = custom(lambda x, a: x * np.log(a) - a - special.gammaln(x + 1))
EXPONENTIAL = custom(lambda x, a: np.log(a) - a * x)
BELL = custom(lambda x, a: stats.norm.logpdf(x, a, 2))
ZETA = custom(lambda x, a: -(1 + a) * np.log(x) - np.log(special.zeta(1 + a)))


@pytest.mark.parametrize(
    ("model", "x", "discrete"),
    [
        (ml.Bernoulli(), [0, 1], True),
        (ml.Poisson(), [990, 1000, 1100], True),
        (ml.from_scipy(stats.binom, n=12), [3, 5, 6], True),
        (POISSON, [0, 1, 3], True),
        (POISSON, [40, 50, 61], True),
        (ZETA, [1, 1, 1, 2, 7], True),
        (custom(lambda x, a: stats.poisson.logpmf(x, a)), [40, 50, 61], True),
        (chance(lambda x, a: x * np.log(a) + (1 - x) * np.log1p(-a)), [0, 1], True),
        (chance(lambda x, a: np.log([1 - a, a / 2, a / 2])[x]), [0, 1, 1], True),
        (chance(lambda x, a: np.log(a) + x * np.log1p(-a)), [2, 9, 70], True),
        (chance(lambda x, a: np.log(a) + (x - 1) * np.log1p(-a)), [2, 3, 7], True),
        (custom(lambda x, a: stats.poisson.logpmf(x, a), start=1e6), [999_000, 1_001_000], True),
        (ml.Normal(), [1, 2, 3, 4], False),
        (ml.Exponential(), [0, 1, 1, 2], False),
        (ml.MultivariateNormal(), [[1], [2], [4]], False),
        (ml.from_scipy(stats.gamma, loc=0), [1, 2, 3, 7], False),
        (EXPONENTIAL, [0, 1, 1, 2], False),
        (EXPONENTIAL, [2, 9, 70], False),
        (BELL, [5, 8, 9], False),
        (BELL, [50, 53, 54], False),
        (BELL, [0.5, 1.2], False),
    ],
)
def test_probabilities_are_told_from_densities(model, x, discrete):
    ax = plots.fitted(ml.fit(model, x))
    assert ax.get_ylabel() == ("probability" if discrete else "density")


def test_a_gaussians_contours_are_its_ellipses_and_names_stay_text():
    X = np.random.default_rng(0).multivariate_normal([5, -3], [[4, 1], [1, 1]], 300)
    names = [r"$\nonsense$", "$ spent ($_)"]
    ax = plots.fitted(ml.fit(ml.MultivariateNormal(), pd.DataFrame(X, columns=names)))
    points, contours = ax.collections
    assert_allclose(points.get_offsets(), X)
    inverse = np.linalg.inv(np.cov(X.T, ddof=0))
    for radius, path in zip([3, 2, 1], contours.get_paths(), strict=True):
        away = path.vertices - X.mean(axis=0)
        assert_allclose(np.sqrt((away @ inverse * away).sum(axis=1)), radius, rtol=0.01)
    ax.figure.canvas.draw()
    assert [ax.get_xlabel(), ax.get_ylabel()] == names


def test_a_regression_on_one_column_shows_its_curve():
    X = pd.DataFrame({"dose": [0, 0, 1, 1]})
    ax = plots.fitted(ml.fit(ml.LogisticRegression(), X, [1, 0, 1, 0], weights=[3, 7, 6, 4]))
    dose, p = ax.lines[0].get_data()
    assert_allclose(special.logit(p), np.log(3 / 7) + dose * np.log(3.5), atol=1e-7)
    sizes = ax.collections[0].get_sizes()
    assert_allclose(sizes / sizes.sum(), np.array([3, 7, 6, 4]) / 20)
    assert ax.get_xlabel() == "dose"


def test_a_regression_on_several_columns_shows_observed_against_fitted():
    table = np.random.default_rng(0).normal(size=(20, 3))
    X, y = table[:, :2], table[:, 2]
    ax = plots.fitted(ml.fit(ml.LinearRegression(), X, y))
    design = np.column_stack([np.ones(20), X])
    expected = design @ np.linalg.lstsq(design, y)[0]
    assert_allclose(ax.collections[0].get_offsets(), np.column_stack([expected, y]))
    assert_allclose(*ax.lines[0].get_data())


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (ml.MultivariateNormal(), [np.random.default_rng(0).normal(size=(9, 3))]),
        (custom(lambda t, seen, a: seen * np.log(a) - a * t), [[1, 2, 3], [1, 0, 1]]),
        (custom(lambda x, a: stats.norm.logpdf(x - np.roll(x, 1), 0, a)), [[1, 4, 2, 8, 5, 7]]),
    ],
)
def test_a_fit_with_no_picture_says_so(model, data):
    with pytest.raises(ValueError, match="no standard picture"):
        plots.fitted(ml.fit(model, *data))
    assert not plt.get_fignums()


def test_a_regression_with_trials_and_categories_is_drawn_as_shares():
    fit = ml.fit(ml.LogisticRegression(), ["a", "b", "c"], [2, 6, 3], [10, 20, 4])
    points = ml.plots.fitted(fit).collections[0].get_offsets()
    np.testing.assert_allclose(points, np.c_[[0.2, 0.3, 0.75], [0.2, 0.3, 0.75]], rtol=1e-6)


def test_a_die_is_drawn_by_its_labels():
    ax = ml.plots.fitted(ml.fit(ml.Categorical(), [30, 10, 30, 30], fixed={"p": [0.5, 0.5]}))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["10", "30"]
    assert [bar.get_height() for bar in ax.patches] == [0.25, 0.75]
    assert list(ax.lines[0].get_ydata()) == [0.5, 0.5]


def test_the_profile_of_a_function():
    fit = ml.fit(ml.Bernoulli(), [1, 0], weights=[7, 3])
    odds, fall = ml.plots.profile(fit, lambda p: p["p"] / (1 - p["p"])).lines[0].get_data()
    inside = odds > 0
    expected = 7 * np.log(odds[inside]) - 10 * np.log1p(odds[inside]) - fit.loglik
    np.testing.assert_allclose(fall[inside], expected, atol=1e-4)


def test_a_fixed_parameter_has_no_profile():
    fit = ml.fit(ml.Normal(), [1, 2, 4], fixed={"mean": 2})
    with pytest.raises(ValueError, match="mean is fixed"):
        plots.profile(fit, "mean")
    assert plots.profile(fit, "var").get_xlabel() == "var"


def test_a_wild_value_below_is_left_off_too():
    ax = plots.fitted(ml.fit(ml.from_scipy(stats.cauchy), [*stats.norm.ppf(QUANTILES), -1e9]))
    assert bars(ax)[0].min() > -4


def test_counts_have_a_bar_and_a_dot_each_unless_there_are_too_many():
    ax = plots.fitted(ml.fit(ml.Poisson(), [0, 20, 40]))
    assert bars(ax)[1].tolist() == [1] * 41 and ax.lines[0].get_marker() == "o"
    ax = plots.fitted(ml.fit(ml.Poisson(), stats.poisson.ppf(QUANTILES, 10_000)))
    assert len(ax.patches) <= 80 and ax.lines[0].get_marker() == "None"
    assert ax.get_legend_handles_labels()[1] == ["model", "data"]


def test_rounded_measurements_have_bars_as_wide_as_their_steps():
    x = stats.norm.ppf(np.arange(1, 20_000) / 20_000, scale=30).round(-1)
    assert_allclose(bars(plots.fitted(ml.fit(ml.Normal(), x)))[1], 10)


def test_one_value_is_one_bar():
    assert_allclose(bars(plots.fitted(ml.fit(ml.Exponential(), [2.5, 2.5]))).T, [[2, 1, 1]])


def test_rows_that_depend_on_others_have_no_picture():
    data = np.array([1.0, 4, 2, 8])
    for model in (
        ml.Custom(lambda x, a: -((x - a) ** 2), independent=False, a=ml.Real(0)),
        custom(lambda x, a: -((x - a * data**2) ** 2)),
    ):
        with pytest.raises(ValueError, match="no standard picture"):
            plots.fitted(ml.fit(model, data))
