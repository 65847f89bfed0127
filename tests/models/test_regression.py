"""The three regressions: known values, peers, properties and inference."""

from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import mlelib as ml
from mlelib.fitting.model import Estimate
from mlelib.models import least_squares
from mlelib.search.shortcuts import rows

LINEAR, LOGISTIC, POISSON = ml.LinearRegression(), ml.LogisticRegression(), ml.PoissonRegression()
every_model = pytest.mark.parametrize("model", [LINEAR, LOGISTIC, POISSON], ids=repr)


def problem(model, seed, n=150, d=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 0.5 * rng.normal(size=(n, 1))
    eta = rng.normal(0, 0.5) + X @ rng.normal(0, 0.6, d) / np.sqrt(d)
    if model is LINEAR:
        return X, eta + rng.normal(size=n) * np.exp(X[:, 0] / 4)
    return X, rng.binomial(1, special.expit(eta)) if model is LOGISTIC else rng.poisson(np.exp(eta))


def peer(model, y, Z, offset=0, **options):
    if model is LINEAR:
        return sm.OLS(y - offset, Z).fit(**options)
    family = sm.Logit if model is LOGISTIC else sm.Poisson
    return family(y, Z, offset=offset + np.zeros(len(y))).fit(disp=0, **options)


def flat(named):
    return np.append(named["intercept"], named["coef"])


def test_galton():
    families = ml.datasets.galton_families()
    fit = ml.fit(LINEAR, families[["midparent_in"]], families["child_in"])
    assert_allclose(flat(fit.params), [22.6362405, 0.6373609], atol=1e-7, rtol=0)
    assert fit.loglik == pytest.approx(-2465.014573, abs=1e-6)
    assert fit.labels == ("intercept", "coef[midparent_in]", "var")


def test_orings():
    flights = ml.datasets.challenger_orings()[["temperature_f", "any_failure"]].dropna()
    fit = ml.fit(LOGISTIC, flights["temperature_f"], flights["any_failure"])
    assert_allclose(flat(fit.params), [15.042902, -0.2321627], rtol=2e-7)
    assert_allclose(flat(fit.se), [7.378636, 0.1082365], rtol=5e-7)
    assert fit.loglik == pytest.approx(-10.157596, abs=1e-6)


@every_model
@pytest.mark.parametrize(
    ("n", "d"), [(40, 1), (150, 3), (600, 20), (9_000, 2), (8_000, 40), (170_000, 2)]
)
def test_agrees_with_statsmodels(model, n, d):
    X, y = problem(model, n + d, n, d)
    fit, Z = ml.fit(model, X, y), sm.add_constant(X)
    theirs = peer(model, y, Z)
    shrink = np.sqrt((n - d - 1) / n) if model is LINEAR else 1
    assert_allclose(flat(fit.params), theirs.params, rtol=1e-9, atol=1e-11)
    assert_allclose(flat(fit.se), theirs.bse * shrink, rtol=1e-6)
    assert fit.loglik == pytest.approx(theirs.llf, rel=1e-11)
    assert fit.log_density(X, y).sum() == pytest.approx(theirs.llf, rel=1e-11)
    assert_allclose(fit.predict(X[:9]), theirs.predict(Z[:9]), rtol=1e-8)
    assert_allclose(flat(fit.sandwich_se), peer(model, y, Z, cov_type="HC0").bse, rtol=1e-5)


@every_model
@pytest.mark.parametrize("seed", range(12))
def test_follows_units_and_origin(model, seed):
    X, y = problem(model, seed)
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.choice([-200, -9, 0, 9, 200], 3) * rng.choice([-1, 1], 3)
    moved = (X + rng.choice([0, 1e3, -1e7], 3)) * units
    plain, fit = ml.fit(model, X, y), ml.fit(model, moved, y)
    assert_allclose(fit.params["coef"] * units, plain.params["coef"], atol=1e-8)
    assert_allclose(fit.se["coef"] * abs(units), plain.se["coef"], rtol=2e-6)
    assert_allclose(fit.predict(moved), plain.predict(X), rtol=1e-7, atol=1e-7)
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-6)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-100), (1e9, 1), (1e6, 1e100)])
def test_least_squares_follows_the_units_of_y(origin, unit):
    X, y = problem(LINEAR, 0)
    plain, fit = ml.fit(LINEAR, X, y), ml.fit(LINEAR, X, (y + origin) * unit)
    assert_allclose(fit.params["coef"] / unit, plain.params["coef"], atol=1e-7)
    assert fit.params["var"] / unit**2 == pytest.approx(plain.params["var"], rel=1e-7)


@every_model
@pytest.mark.parametrize("n", [60, 61, 62, 12_000])
def test_weights_are_repeated_rows(model, n):
    X, y = problem(model, n, n)
    counts = np.random.default_rng(n).integers(0, 4, n)
    fit = ml.fit(model, X, y, weights=counts)
    repeated = ml.fit(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert (fit.n, fit.loglik) == (repeated.n, pytest.approx(repeated.loglik, rel=1e-12))
    assert_allclose(flat(fit.params), flat(repeated.params), atol=1e-10)
    assert_allclose(flat(fit.se), flat(repeated.se), rtol=1e-6)
    assert_allclose(flat(fit.sandwich_se), flat(repeated.sandwich_se), rtol=1e-5)


@pytest.mark.parametrize("x", [lambda g: 1e-7 * g, lambda g: 1.7e12 + 8.64e7 * g])
def test_tiny_units_and_timestamps(x):
    fit = ml.fit(LOGISTIC, x(np.array([0, 0, 1, 1])), [1, 0, 1, 0], weights=[3, 7, 6, 4])
    assert_allclose(fit.predict(x(np.array([0, 1]))), [0.3, 0.6], rtol=1e-9)


def test_an_ill_conditioned_polynomial_matches_exact_arithmetic():
    rng = np.random.default_rng(0)
    Z, y = rng.uniform(3, 9, (40, 1)) ** np.arange(11), rng.normal(size=40)
    exact = np.vectorize(Fraction)(np.column_stack([Z, y]))
    system = exact[:, :-1].T @ exact
    for j in range(11):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    assert_allclose(flat(ml.fit(LINEAR, Z[:, 1:], y).params), system[:, -1].astype(float), 1e-5)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON], ids=repr)
def test_an_ill_conditioned_basis_gives_the_same_curve(model):
    X, y = problem(model, 1, 400, 1)
    x = np.tanh(X[:, 0])
    good = ml.fit(model, np.polynomial.legendre.legvander(x, 7)[:, 1:], y)
    poor = ml.fit(model, (x[:, None] + 4) ** np.arange(1, 8), y)
    assert poor.loglik == pytest.approx(good.loglik, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "simple"),
    [(LINEAR, ml.Normal()), (LOGISTIC, ml.Bernoulli()), (POISSON, ml.Poisson())],
)
def test_no_columns_is_the_model_with_one_mean(model, simple):
    X, y = problem(model, 0)
    for empty in (X[:, :0], pd.DataFrame(X)[[]]):
        fit = ml.fit(model, empty, y)
        assert fit.params["coef"].shape == fit.se["coef"].shape == (0,)
        assert fit.loglik == pytest.approx(ml.fit(simple, y).loglik)
        assert_allclose(fit.predict(empty), y.mean())
    test = ml.likelihood_ratio_test(fit, ml.fit(model, X, y))
    gain = peer(model, y, sm.add_constant(X)).llf - peer(model, y, np.ones(len(y))).llf
    assert test == pytest.approx((2 * gain, 3, stats.chi2.sf(2 * gain, 3)))
    low, high = fit.interval("intercept")
    assert low < fit.params["intercept"] < high


@every_model
def test_the_gradient_is_the_slope_of_the_log_density(model):
    X, y = problem(model, 2)
    fit = ml.fit(model, X, y, weights=np.arange(len(y)) % 3 + 1)
    sample, layout = fit.sample, model.layout(fit.sample, fit.params)

    def loglik(point):
        return sample.total(model.log_density(*sample.arrays, **layout.unflatten(point)))

    point = layout.flatten(fit.params) + 0.3
    found = model.derivatives(sample, layout.unflatten(point), False)
    assert found.loglik == pytest.approx(loglik(point))
    assert_allclose(found.gradient, optimize.approx_fprime(point, loglik), rtol=1e-4)


@every_model
@pytest.mark.parametrize("origin", [0, 1e7])
def test_profile_intervals_end_where_a_constrained_fit_says(model, origin):
    X, y = problem(model, 3, n=60)
    fit = ml.fit(model, X + origin, y)
    for end in fit.interval("coef[0]"):
        held = peer(model, y, sm.add_constant(X[:, 1:]), offset=end * X[:, 0])
        assert 2 * (fit.loglik - held.llf) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


@every_model
def test_the_bootstrap_spreads_like_the_sandwich(model):
    fit = ml.fit(model, *problem(model, 4, n=500))
    draws = fit.bootstrap(400)
    assert not draws.failures
    assert_allclose(draws.params["coef"].std(axis=0), fit.sandwich_se["coef"], rtol=0.15)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON], ids=repr)
@pytest.mark.parametrize("guess", [0.1, 30.0, -1e4])
def test_a_warm_start_never_changes_the_answer(model, guess):
    fit = ml.fit(model, *problem(model, 5))
    near = Estimate({"intercept": guess, "coef": np.full(3, guess)}, 0.0)
    assert_allclose(flat(model.solve(fit.sample, near).params), flat(fit.params), atol=1e-10)


@every_model
@pytest.mark.parametrize("seed", range(4))
def test_the_answer_is_the_same_without_shortcuts(model, seed, monkeypatch):
    X, y = problem(model, seed, n=12_000, d=[1, 3, 3, 17][seed])
    order = [np.arange(len(y)), y.argsort(), X[:, 0].argsort(), np.arange(len(y))][seed]
    quick = ml.fit(model, X[order], y[order])
    monkeypatch.setattr(least_squares, "MOST_INFLATION", 0)  # QR in place of Cholesky
    monkeypatch.setattr(rows, "subsample", lambda *_: None)
    plain = ml.fit(model, X, y)
    assert_allclose(flat(quick.params), flat(plain.params), atol=1e-10)
    assert_allclose(flat(quick.se), flat(plain.se), rtol=1e-6)
    assert quick.loglik == pytest.approx(plain.loglik, rel=1e-12)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON], ids=repr)
@pytest.mark.parametrize(
    "change", [np.diag([1e60, 1, 1]), np.diag([1, 1e-60, 1]), [[1, 1, 0], [0, 1e-6, 0], [0, 0, 1]]]
)
def test_columns_that_single_precision_cannot_hold(model, change):
    X, y = problem(model, 1, n=9_000)
    plain, fit = ml.fit(model, X, y), ml.fit(model, X @ change, y)
    assert_allclose(change @ fit.params["coef"], plain.params["coef"], atol=1e-8)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON], ids=repr)
def test_rows_that_a_subsample_misses_still_count(model):
    X, y = problem(model, 6, n=9_000)
    X[1], y[1] = [300, 0, -300], 1
    order = np.r_[1, 0, 2:9_000]
    rare = np.isin(np.arange(9_000), [np.flatnonzero(y == k)[3] for k in (0, 1)])
    for table in (X, np.column_stack([X, rare])):
        fit = ml.fit(model, table, y)
        assert_allclose(sm.add_constant(table).T @ (y - fit.predict(table)), 0, atol=1e-6)
        assert fit.loglik == pytest.approx(ml.fit(model, table[order], y[order]).loglik)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON], ids=repr)
def test_rare_events_and_lopsided_weights_reach_the_maximum(model):
    # Newton's full step overshoots wildly here, into regions with no curvature.
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.standard_cauchy(200), np.arange(200) < 3])
        y = rng.binomial(1, special.expit(np.arcsinh(X[:, 0]) - 4))
        y[:6], X[3:6, 0] = [0, 1, 1, 1, 0, 1], [-1, 0, 1]  # so that a maximum exists
        weights = np.ceil(np.exp(5 * rng.normal(size=200)))
        fit = ml.fit(model, X, y, weights=weights)
        gradient = sm.add_constant(X).T @ (weights * (y - fit.predict(X)))
        assert (abs(gradient) < 1e-8 * abs(sm.add_constant(X)).T @ weights).all()


def test_large_counts_keep_their_log_likelihood():
    x = np.linspace(0, 1, 2000)
    y = np.random.default_rng(0).poisson(np.exp(18 + x))
    fit = ml.fit(POISSON, x, y)
    with mpmath.workdps(30):  # SciPy's own sum is wrong in the fourth decimal here
        pairs = zip(y.tolist(), fit.predict(x).tolist())
        exact = sum(k * mpmath.log(mu) - mu - mpmath.loggamma(k + 1) for k, mu in pairs)
    assert fit.loglik == pytest.approx(float(exact), abs=1e-6)


def test_a_count_whose_mean_underflows_keeps_its_log_likelihood():
    x, y, counts = np.array([0, 1, -9999]), np.array([1, 3, 1]), np.array([1e6, 1e6, 1])
    fit = ml.fit(POISSON, x, y, weights=counts)
    z = fit.params["intercept"] + fit.params["coef"] * x
    assert z[2] < -1e4
    assert fit.loglik == pytest.approx(counts @ (y * z - np.exp(z) - special.gammaln(y + 1)))


@every_model
@pytest.mark.parametrize("weight", [1e-300, 1e300])
def test_equal_weights_of_any_size_change_no_coefficient(model, weight):
    X, y = problem(model, 0)
    fit = ml.fit(model, X, y, weights=np.full(len(y), weight))
    assert_allclose(flat(fit.params), peer(model, y, sm.add_constant(X)).params)


def test_predict_checks_columns_and_survives_extremes():
    X, y = problem(LOGISTIC, 0, d=2)
    frame = pd.DataFrame(X, columns=["age", "spend"])
    fit = ml.fit(LOGISTIC, frame, y == 1)
    assert_allclose(fit.predict(frame), ml.fit(LOGISTIC, X.tolist(), y).predict(X))
    assert sorted(fit.predict([[1e9, 0], [-1e9, 0]])) == [0, 1]
    with pytest.raises(ValueError, match="same order"):
        fit.predict(frame[["spend", "age"]])
    with pytest.raises(ValueError, match="even for a single row"):
        fit.predict([1.0, 2.0])
    with pytest.raises(ValueError, match="row 0, column 1"):
        fit.predict([[1.0, np.nan]])


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (LINEAR, [], [], "X is empty"),
        (LINEAR, np.empty((0, 0)), [], "empty"),
        (LINEAR, [1, 2, 3], [1, 2], "X has 3 and y has 2"),
        (LINEAR, [1, np.inf, 3], [1, 2, 2], "X has inf at row 1"),
        (LINEAR, [[1, 2], [3]], [1, 2], "different lengths"),
        (LINEAR, [1, 2, 3], [1e200, 3e200, 2e200], "Change its units"),
        (LOGISTIC, [1, 2, 3], [0, 2, 1], "y has 2.0 at row 1"),
        (POISSON, [1, 2, 3], [0, 1, 1.5], "y has 1.5 at row 2"),
    ],
)
def test_bad_data(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        ml.fit(model, X, y)
