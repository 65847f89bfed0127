"""Arguments that cannot be used are refused by name."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlelib as ml

X = np.array([1.0, 2, 4, 8])
NORMAL, PLANE = ml.fit(ml.Normal(), X), np.c_[X, X**2]
DIE = ml.Custom(lambda face, p: np.log(p[face]), p=ml.Simplex([0.2, 0.3, 0.5]))
CENSORED = stats.CensoredData([1, 2], right=[3])


def squares(waits, m):
    return -((waits - m) ** 2)


MEAN = ml.Custom(squares, m=ml.Real(0))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ml.fit(ml.Normal(), np.array([1, 2j], dtype=object)), "not a real number"),
        (lambda: ml.fit(ml.Normal(), np.array([1, np.str_("2")], object)), "not a real number"),
        (lambda: ml.fit(ml.Exponential(), [1e-310, 2e-310]), "range of a float"),
        (lambda: ml.fit(ml.Categorical(), "tea"), "one label for each"),
        (lambda: ml.fit(ml.Categorical(), []), "one label for each"),
        (lambda: ml.fit(ml.Categorical(), [[1, 2], [3, 4]]), "one label for each"),
        (lambda: ml.fit(ml.Categorical(), ["tea", 1]), "all text or all numbers"),
        (lambda: ml.fit(ml.Categorical(), np.ma.masked_equal([1, 2], 2)), "row 1"),
        (lambda: ml.fit(ml.MultivariateNormal(), PLANE).log_density(X), "same columns"),
        (lambda: ml.fit(ml.LinearRegression(), X, X**2).predict(X, trials=2), "no exposure"),
        (lambda: ml.fit(ml.LogisticRegression(), X, [0] * 4, [5] * 4), "Every value of y is 0"),
        (lambda: ml.GaussianClassifier().fit(X, "a"), "one label for each"),
        (lambda: ml.Beta(1, 1).density(-0.5), "between 0 and 1"),
        (lambda: ml.Beta(1, 1).update(pd.Series([0, 1]), pd.Series([3, 4], [1, 0])), "orders"),
        (lambda: ml.newton(abs, abs, 1.0, tolerance=0), "tolerance"),
        # Domains, and values to fix.
        (lambda: ml.Real([]), "start"),
        (lambda: ml.Simplex([0.5, 0.6]), "sum to 1"),
        (lambda: ml.Simplex([[0.25, 0.25], [0.25, 0.25]]), "one list"),
        (lambda: ml.fit(ml.Normal(), X, fixed={"mean": np.inf}), "finite value"),
        (lambda: ml.fit(ml.Normal(), X, fixed={"var": -1}), "finite value"),
        (lambda: ml.fit(ml.Bernoulli(), [0, 1], fixed={"p": 2}), "finite value"),
        (lambda: ml.fit(DIE, [0, 1, 2], fixed={"p": [0.6, 0.6, np.nan]}), "cannot sum to 1"),
        (lambda: ml.fit(DIE, [0, 1, 2], fixed={"p": [0.1, 0.1, 0.1]}), "cannot sum to 1"),
        (lambda: ml.fit(ml.MultivariateNormal(), PLANE, fixed={"cov": [[9, 1], [2, 9]]}), "symm"),
        # Hand-written models.
        (lambda: ml.Custom(3, m=ml.Real(0)), "must be a function"),
        (lambda: ml.Custom(squares, m=0), "has no domain"),
        (lambda: ml.Custom(squares, independent=ml.Real(0)), "rename it"),
        (lambda: ml.Custom(squares, simulate=ml.Real(0)), "rename it"),
        (lambda: ml.fit(MEAN), "no data"),
        (lambda: ml.fit(MEAN, [1, np.nan]), "^waits has nan"),
        (lambda: ml.fit(MEAN, X).log_density(X, X), "used 1 arrays"),
        (lambda: ml.fit(DIE, [0.5, 1]), r"counting from 0\.$"),
        (lambda: ml.fit(ml.Custom(lambda x, m: x + np.nan, m=ml.Real(0)), X), "Check that row"),
        (lambda: ml.fit(ml.Custom(lambda x, m: 0 * x - 1e308, m=ml.Real(0)), X), "overflows at"),
        # SciPy's families.
        (lambda: ml.from_scipy(stats.gamma, loc="0"), "one number"),
        (lambda: ml.fit(ml.from_scipy(stats.poisson), CENSORED), "ambiguous"),
        (lambda: ml.fit(ml.from_scipy(stats.lognorm, loc=1), X), "outside the support"),
        (lambda: ml.fit(ml.from_scipy(stats.expon, loc=2), X), "outside the support"),
        (lambda: ml.fit(ml.from_scipy(stats.uniform, loc=2), X), "outside the support"),
        # What follows a fit.
        (lambda: NORMAL.interval("mean", [0.9, 0.95]), "level"),
        (lambda: NORMAL.bootstrap(1), "from 2 to"),
        (lambda: NORMAL.bootstrap(10**9), "from 2 to"),
        (lambda: NORMAL.simulate(True), "whole number"),
        (lambda: NORMAL.bootstrap(50).interval(lambda p: np.sqrt(p["mean"] - 3)), "is NaN"),
        (lambda: ml.fit(ml.Normal(), X, weights=X / 3).bootstrap(), "whole numbers"),
        (lambda: NORMAL.delta(lambda p: np.sqrt(p["mean"] - X.mean())), "no gradient"),
        (lambda: NORMAL.delta(lambda p: np.log(-p["mean"])), "gives nan"),
        (lambda: NORMAL.interval(lambda p: p["mean"] / 0), "gives inf"),
    ],
)
def test_the_cause_is_named(attempt, message):
    with pytest.raises((ValueError, TypeError, ml.FitError), match=message):
        attempt()


@pytest.mark.parametrize(
    ("family", "fixed"),
    [(stats.expon, {}), (stats.uniform, {}), (stats.laplace, {}), (stats.gamma, {"loc": 0})],
)
def test_a_closed_form_has_no_maximum_for_equal_values(family, fixed):
    with pytest.raises(ml.FitError):
        ml.fit(ml.from_scipy(family, **fixed), [2, 2, 2])


def test_a_search_that_cannot_confirm_a_maximum_says_so():
    staircase = ml.Custom(lambda x, a: -((x - a) ** 2).round(), a=ml.Real(0))
    with pytest.raises(ml.ConvergenceError, match="could not be confirmed"):
        ml.fit(staircase, [1, 2, 4])


def test_log_likelihoods_too_large_to_compare():
    fits = [ml.fit(ml.Bernoulli(), [0, 1], weights=[1e15] * 2, fixed=f) for f in ({"p": 0.5}, {})]
    with pytest.raises(ValueError, match="too large"):
        ml.likelihood_ratio_test(*fits)


def test_a_search_with_one_value_fixed_has_a_limit_too():
    wide = np.random.default_rng(0).normal(size=(80, 70))
    with pytest.raises(ValueError, match="limited to 2,000"):
        ml.fit(ml.MultivariateNormal(), wide, fixed={"mean[0]": 0})
