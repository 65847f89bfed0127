"""Likelihoods that are seldom met. Each needs a path of the search that no commoner one does."""

import numpy as np
import pytest
from scipy import optimize, stats

import mlelib as ml
from benchmarks.sweep_cases import cases, negative_binomial, normal
from mlelib import Positive, Probability, Real

CUT = stats.chi2.ppf(0.95, 1) / 2
Z = stats.norm.ppf((np.arange(40) + 0.5) / 40)


def sweep_fit(seed, name):
    case = dict(cases(seed))[name]()
    return ml.fit(case.model, *case.data), case.data[0].astype(float)


@pytest.mark.parametrize(("seed", "n"), [*((seed, 80) for seed in range(1, 7)), (1, 3000)])
def test_an_edge_beside_rounding_noise_has_the_errors_of_the_limit(seed, n):
    counts = np.random.default_rng(seed).binomial(12, 0.35, n)
    fit = ml.fit(ml.Custom(negative_binomial, mean=Positive(1), extra=Positive(1)), counts)
    assert fit.on_boundary == ("extra",)
    assert fit.se["mean"] == pytest.approx((counts.mean() / n) ** 0.5, rel=0.01)


def test_an_interval_that_runs_along_a_wall_closes():
    """For a given scale, the best support starts at the least value, and b has a formula."""
    fit, x = sweep_fit(21, "SciPy pareto, medium")
    for scale in fit.interval("scale"):
        b = 1 / np.log1p((x - x.min()) / scale).mean()
        best = len(x) * (np.log(b / scale) - 1 - 1 / b)
        assert fit.loglik - best == pytest.approx(-np.log(0.05), abs=1e-4)


def test_a_step_beyond_the_support_does_not_open_an_interval():
    fit, x = sweep_fit(21, "SciPy powerlaw, medium")
    loc = fit.interval("loc")[1]
    a = -1 / np.log((x - loc) / (x.max() - loc)).mean()
    best = stats.powerlaw.logpdf(x, a, loc, np.nextafter(x.max() - loc, 1)).sum()
    assert fit.loglik - best == pytest.approx(CUT, abs=1e-3)


def test_a_pole_at_an_observation_does_not_hide_the_ordinary_peak():
    fit, x = sweep_fit(21, "SciPy dgamma, small")
    assert fit.loglik == pytest.approx(-stats.dgamma.nnlf(stats.dgamma.fit(x, 1.6, loc=2.57), x))


def test_an_edge_can_leave_another_parameter_without_meaning():
    def bump(x, w, s):
        return np.log((1 - w) * np.exp(normal(x, 0, 1)) + w * np.exp(normal(x, 9, 1 + s)))

    fit = ml.fit(ml.Custom(bump, w=Probability(0.2), s=Probability(0.5)), Z)
    assert (fit.params["w"], fit.on_boundary) == (0, ("w", "s"))


def test_a_support_far_from_the_start_is_found_from_the_data():
    def waits(x, start, width):
        return np.where((x > start) & (x < start + 9 * width), normal(x, start, width), -np.inf)

    x = 1e9 + 1e6 * abs(Z)
    fit = ml.fit(ml.Custom(waits, start=Real(0), width=Positive(1)), x)
    assert fit.params["width"] == pytest.approx(np.mean((x - x.min()) ** 2) ** 0.5, rel=1e-5)


def test_the_median_of_an_even_number_is_the_middle_of_its_flat_top():
    fit = ml.fit(ml.Custom(lambda x, m: -abs(x - m), m=Real(0)), [1, 2, 3, 4, 5, 6, 8, 9])
    assert fit.params["m"] == pytest.approx(4.5, abs=1e-5)


def test_a_top_that_is_level_for_ever_is_no_maximum():
    with pytest.raises(ml.FitError):
        ml.fit(ml.Custom(lambda x, m: -np.maximum(x - m, 0), m=Real(0)), Z)


def test_a_resample_can_tie_where_the_data_do_not():
    model = ml.Custom(lambda x, y, a, b: normal(y, a + b * x, 1), a=Real(0), b=Real(0))
    fit = ml.fit(model, [1, 1, 1, 2], [0.5, 1, 2, 3])
    g = np.random.default_rng(0)
    ties = sum(len({row == 3 for row in g.integers(4, size=4)}) == 1 for _ in range(12))
    assert fit.bootstrap(12).failures == {"NotIdentifiedError": ties}


def test_a_rise_that_ends_in_a_far_peak_is_followed_to_it():
    x = stats.t.ppf((np.arange(2000) + 0.5) / 2000, 40)
    best = optimize.minimize_scalar(lambda u: -stats.t.logpdf(x, np.exp(u)).sum(), (1, 5))
    fit = ml.fit(ml.Custom(lambda x, df: stats.t.logpdf(x, df), df=Positive(1e9)), x)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-6)


@pytest.mark.parametrize("name", ["uniform, small", "kappa3, small"])
def test_the_first_interval_of_a_fit_on_a_wall(name):
    """Each end is as far down as its cut-off, or is the wall itself."""
    fit, x = sweep_fit(7, f"SciPy {name}")
    family, (label, *others) = getattr(stats, name.partition(",")[0]), fit.labels
    low = fit.interval(label)[0]
    if label == "loc":
        best, walls = -len(x) * np.log(x.max() - low), 2
    else:
        cost = lambda u: family.nnlf((low, x.min() - 1e-12, np.exp(u)), x)  # noqa: E731
        best, walls = -optimize.minimize_scalar(cost, (0, 2)).fun, 0
    assert others and fit.loglik - best == pytest.approx(
        stats.chi2.ppf(0.95, 2 * walls or 1) / 2, 1e-4
    )


def test_a_fixed_loc_with_a_support_that_ends():
    fit, x = sweep_fit(7, "SciPy vonmises_line, large")
    assert fit.params["scale"] == pytest.approx(abs(x - 2e5).max() / np.pi, rel=0.02)


def test_many_parameters_from_a_start_on_the_wrong_scale_need_few_calls():
    def log_density(X, y, b, c):
        calls.append(1)
        return normal(y, X @ b, np.exp(X[:, :3] @ c))

    g, calls = np.random.default_rng(0), []
    X = np.c_[np.ones(300), g.normal(size=(300, 24))]
    y = 30 * (X @ g.normal(size=25) + g.laplace(size=300))
    fit = ml.fit(ml.Custom(log_density, b=Real(np.zeros(25)), c=Real(np.zeros(3))), X, y)
    weights = np.exp(-X[:, :3] @ fit.params["c"])
    weighted = np.linalg.lstsq(X * weights[:, None], y * weights)[0]
    assert fit.params["b"] == pytest.approx(weighted, abs=1e-3) and len(calls) < 10_000


def test_a_climb_that_slides_along_a_ridge_still_shows_the_tie():
    g = np.random.default_rng(79)
    a, b = map(Positive, g.uniform(0.5, 3, 2))
    model = ml.Custom(lambda x, a, b, s: normal(x, a * b, s), a=a, b=b, s=Positive(1))
    with pytest.raises(ml.NotIdentifiedError, match="determine a and b,"):
        ml.fit(model, g.normal(500, 1, 400))


def test_a_profile_that_meets_a_spike_is_open():
    """With a * c below 1, the density is infinite at loc, whatever the scale."""
    fit, _ = sweep_fit(8, "SciPy exponweib, small")
    assert fit.interval("scale") == (0, np.inf)
