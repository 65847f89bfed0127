import itertools
import math
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import tqdm
from scipy import optimize, special, stats

import mlelib as ml
from mlelib import Positive, Probability, Real, datasets, progress
from mlelib.search.shortcuts import rows
from mlelib.search.shortcuts.quasi_newton import bfgs_update

Z = stats.norm.ppf((np.arange(200) + 0.5) / 200)
NOISE = itertools.count()


def normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi)


def logistic(x, y, a, b):
    return y * (a + b * x) - np.logaddexp(0, a + b * x)


def coin(x, p):
    return x * np.log(p) + (1 - x) * np.log(1 - p)


NORMAL = ml.Custom(normal, mean=Real(0), sd=Positive(1))


@pytest.mark.parametrize("unit", [1e-12, 1e-3, 1, 1e12])
@pytest.mark.parametrize("domain", [Positive, Real])
def test_a_hand_written_normal_in_any_units(unit, domain):
    fit = ml.fit(ml.Custom(normal, mean=Real(0), sd=domain(1)), unit * (50 + 10 * Z))
    assert fit.params["mean"] / unit == pytest.approx(50)
    assert np.array(list(fit.se.values())) / unit == pytest.approx([0.704839, 0.498396], rel=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_random_normals_with_weights(seed):
    g = np.random.default_rng(seed)
    n, unit = g.choice([3, 40, 5000, 40_000]), 10 ** g.uniform(-5, 5)
    x, weights = unit * g.normal(10 ** g.uniform(0, 5), size=n), g.integers(1, 4, n)
    fit, rows = ml.fit(NORMAL, x, weights=weights), x.repeat(weights)
    error = rows.std() / len(rows) ** 0.5
    assert abs(fit.params["mean"] - rows.mean()) < 1e-4 * error
    assert fit.se["mean"] == pytest.approx(error, rel=1e-4)
    assert fit.loglik == pytest.approx(normal(rows, rows.mean(), rows.std()).sum(), abs=1e-6)


def test_censored_weibull_regression():
    data = datasets.leukaemia_remission()

    def weibull(weeks, relapsed, control, b, log_scale):
        z = (np.log(weeks) - b[0] - b[1] * control) / np.exp(log_scale)
        return relapsed * (z - log_scale - np.log(weeks)) - np.exp(z)

    model = ml.Custom(weibull, b=Real([0, 0]), log_scale=Real(0))
    fit = ml.fit(model, data.weeks, data.relapsed, data.treatment == "control")
    assert fit.params["b"] == pytest.approx([3.515687, -1.267335], abs=1e-6)
    assert np.diag(fit.cov) ** 0.5 == pytest.approx([0.251781, 0.310640, 0.147292], abs=1e-6)
    assert fit.loglik == pytest.approx(-106.579492, abs=1e-6)


def test_a_slope_on_timestamps():
    g = np.random.default_rng(0)
    t = 1.7e9 + g.uniform(0, 1e5, 200)
    y = 1e-4 * (t - 1.7e9) + g.normal(size=200)
    line = ml.Custom(
        lambda t, y, a, b, s: normal(y, a + b * t, s), a=Real(0), b=Real(0), s=Positive(1)
    )
    fit, peer = ml.fit(line, t, y), stats.linregress(t, y)
    assert (fit.params["b"], fit.se["b"]) == pytest.approx(
        (peer.slope, peer.stderr * 0.99**0.5), 1e-4
    )


def test_a_curved_valley_from_far_away():
    x = np.arange(50.0, 130, 5)
    y = 0.0056 * np.exp(6181 / (x + 345)) + np.random.default_rng(0).normal(0, 2.6, 16)

    def curve(x, a, b, c):
        return a * np.exp(b / (x + c))

    best = optimize.curve_fit(curve, x, y, [0.0056, 6181, 345], xtol=1e-14, ftol=1e-14)[0]
    model = ml.Custom(
        lambda x, y, s, **p: normal(y, curve(x, **p), s),
        **{"a": Real(1), "b": Real(1000), "c": Real(100), "s": Positive(1e4)},
    )
    assert ml.fit(model, x, y).params["b"] == pytest.approx(best[1], rel=1e-5)


@pytest.mark.parametrize("far", [10, 1000, 1e6])
def test_the_higher_of_several_peaks(far):
    x = np.array([-10, -9.5, far - 10, far, far + 0.2, far + 0.4])
    grid = np.r_[np.linspace(-20, 20, 40_001), far + np.linspace(-20, 20, 40_001)]
    best = grid[stats.cauchy.logpdf(x[:, None], grid).sum(axis=0).argmax()]
    fit = ml.fit(ml.Custom(lambda x, m: stats.cauchy.logpdf(x, m), m=Real(-10)), x)
    assert fit.params["m"] == pytest.approx(best, abs=1e-3)


def test_a_mixture_started_on_its_saddle():
    def mixture(x, w, a, b, s, t):
        return np.logaddexp(np.log(w) + normal(x, a, s), np.log1p(-w) + normal(x, b, t))

    model = ml.Custom(
        mixture, w=Probability(0.5), a=Real(70), b=Real(70), s=Positive(9), t=Positive(9)
    )
    assert ml.fit(model, datasets.old_faithful().waiting_min).loglik == pytest.approx(-1034.00175)


@pytest.mark.parametrize(
    ("mean", "domain"),
    [(np.add, Real), (np.multiply, Real), (np.add, Positive), (np.divide, Positive)],
)
def test_parameters_that_cancel_are_named(mean, domain):
    model = ml.Custom(
        lambda x, a, b, s: normal(x, mean(a, b), s), a=domain(1), b=domain(2), s=Positive(1)
    )
    with pytest.raises(ml.NotIdentifiedError, match="determine a and b,"):
        ml.fit(model, 50 + 10 * Z)


@pytest.mark.parametrize(
    ("mean", "domain", "seed"),
    [
        # The ridge's bend can pass for curvature, and happen to agree at two step sizes.
        (np.multiply, Real, 100),
        (np.multiply, Real, 360),
        # A climb can slide along the ridge until it overflows.
        (np.multiply, Positive, 285),
        (np.divide, Positive, 367),
    ],
)
def test_a_ridge_from_an_unlucky_start(mean, domain, seed):
    g = np.random.default_rng(seed)
    x = g.normal(g.choice([5, 50, 500]), g.choice([1, 10]), g.choice([30, 200, 4000]))
    a, b = map(domain, g.uniform(0.5, 3, 2))
    model = ml.Custom(lambda x, a, b, s: normal(x, mean(a, b), s), a=a, b=b, s=Positive(1))
    with pytest.raises(ml.NotIdentifiedError, match="determine a and b,"):
        ml.fit(model, x)


def test_an_unused_parameter_is_named():
    model = ml.Custom(lambda x, a, spare: normal(x, a, 1), a=Real(1), spare=Positive(1))
    with pytest.raises(ml.NotIdentifiedError, match="determine spare,"):
        ml.fit(model, Z)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (NORMAL, [[0.1] * 3]),
        (NORMAL, [[0] * 3]),
        (ml.Custom(logistic, a=Real(0), b=Real(0)), [range(6), [0, 0, 0, 1, 1, 1]]),
        (
            ml.Custom(logistic, a=Real(0), b=Real(0)),
            [[0] * 10 + [1] * 5, [1] * 4 + [0] * 6 + [1] * 5],
        ),
    ],
)
def test_no_maximum(model, data):
    with pytest.raises(ml.NoMaximumError):
        ml.fit(model, *data)


@pytest.mark.parametrize("value", [0, 1])
def test_an_edge_where_the_formula_itself_is_undefined(value):
    fit = ml.fit(ml.Custom(coin, p=Probability(0.5)), [value] * 20)
    assert (fit.params["p"], fit.on_boundary) == (value, ("p",))
    assert fit.interval("p")[1 - value] == pytest.approx(abs(value - 0.091569), abs=1e-6)


def test_an_estimate_close_to_an_edge_is_not_put_on_it():
    fit = ml.fit(ml.Custom(coin, p=Probability(0.5)), [1, 0], weights=[1, 10**8 - 1])
    assert (fit.params["p"], fit.on_boundary) == (pytest.approx(1e-8, rel=1e-4), ())


def test_a_wall_that_slants_across_two_parameters():
    def flat(x, centre, width):
        return np.where(abs(x - centre) <= width / 2, -np.log(width), -np.inf)

    fit = ml.fit(ml.Custom(flat, centre=Real(0), width=Positive(1)), [1, 2, 3.5, 7])
    assert dict(fit.params) == pytest.approx({"centre": 4, "width": 6})
    assert fit.on_boundary == ("centre", "width")


def test_a_corner():
    x = np.random.default_rng(0).laplace(size=101)
    model = ml.Custom(lambda x, m, s: -abs(x - m) / s - np.log(2 * s), m=Real(3), s=Positive(1))
    fit, scale = ml.fit(model, x), np.abs(x - np.median(x)).mean()
    assert dict(fit.params) == pytest.approx({"m": np.median(x), "s": scale}, abs=1e-5)
    assert fit.se["m"] == pytest.approx(scale / 101**0.5, rel=0.05)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, m: normal(x, m, 1).sum(), "one number.*Do not sum"),
        (lambda x, m: normal(x[:, None], m, 1), r"shape \(200, 1\)"),
        (lambda x, m: np.log(x - m), "NaN at row 0"),
        (lambda x, m: normal(x, m, 1) + next(NOISE), "two different results"),
        (lambda x, m: np.where(x < 2.7, 0 * m, -np.inf), "-inf at row 199"),
    ],
)
def test_a_faulty_log_density_is_named(function, message):
    with pytest.raises(ValueError, match=message):
        ml.fit(ml.Custom(function, m=Real(0)), Z)


@pytest.mark.parametrize(
    "make", [lambda: Positive(0), lambda: Probability(1), lambda: Real(np.nan)]
)
def test_a_start_must_be_inside_its_domain(make):
    with pytest.raises(ValueError, match="strictly between"):
        make()


def test_functions_that_cannot_take_the_shortcuts():
    """Rows that depend on one another, arrays from outside, branches and scalar maths."""
    g = np.random.default_rng(0)
    x, y = np.sort(g.normal(3, 1, 20_000)), g.normal(size=20_000)
    centred, lagged = x - x.mean(), np.roll(y, 1)
    cases = [
        (lambda x, y, b: normal(y, b * (x - x.mean()), 1), centred),
        (lambda x, y, b: normal(y, b * np.roll(y, 1), 1), lagged),
        (lambda _, y, b: normal(y, b * centred, 1), centred),
        (lambda x, y, b: normal(y, math.fsum([b]) * x if b < 9 else x, 1), x),
    ]
    for function, column in cases:
        fit = ml.fit(ml.Custom(function, b=Real(0)), x, y)
        assert fit.params["b"] == pytest.approx(column @ y / (column @ column), abs=1e-6)
        assert fit.bootstrap(30).params["b"].std() == pytest.approx(fit.se["b"], rel=0.5)


def test_integers_can_index_and_do_not_overflow():
    groups = ml.Custom(lambda g, y, m: normal(y, m[g], 1), m=Real([0, 0]))
    assert ml.fit(groups, [0, 1, 1], [5, 1, 2]).params["m"] == pytest.approx([5, 1.5])
    cubes = ml.Custom(lambda x, m: normal(x**3 / 1e21, m, 1), m=Real(0))
    assert ml.fit(cubes, [10**7, 2 * 10**7]).params["m"] == pytest.approx(4.5)


def test_a_subsample_cannot_lead_away_from_a_good_start():
    g = np.random.default_rng(0)
    x = np.r_[g.uniform(0, 10, 5000), g.normal(7, 0.1, 140)]

    def bump(x, w, m):
        return np.log((1 - w) / 10 + w * np.exp(normal(x, m, 0.1)))

    fit = ml.fit(ml.Custom(bump, w=Probability(0.03), m=Real(7)), x)
    assert fit.loglik >= bump(x, 0.03, 7).sum()


def test_a_start_far_from_the_data_is_not_mistaken_for_a_tie():
    model = ml.Custom(
        lambda x, m, s: np.log(np.exp(normal(x, m, s)) + 1e-300), m=Real(0), s=Positive(1)
    )
    assert dict(ml.fit(model, 1e4 + Z).params) == pytest.approx({"m": 1e4, "s": Z.std()})


def test_separation_is_not_mistaken_for_a_tie():
    x = np.random.default_rng(0).normal(size=30)
    with pytest.raises(ml.NoMaximumError, match="b runs toward inf"):
        ml.fit(ml.Custom(logistic, a=Real(0), b=Real(0)), x, x > 0)


def test_overflow_is_not_a_wall():
    def weibull(t, seen, k, scale):
        return seen * (np.log(k / scale) + (k - 1) * np.log(t / scale)) - (t / scale) ** k

    t = np.random.default_rng(0).exponential(5, 10)
    with pytest.raises(ml.NoMaximumError, match="unbounded"):
        ml.fit(ml.Custom(weibull, k=Positive(1), scale=Positive(1)), t, t == t.max())


def test_an_edge_near_which_the_formula_loses_its_digits():
    def overdispersed(y, mean, extra):
        return stats.nbinom.logpmf(y, 1 / extra, 1 / (1 + extra * mean))

    y = stats.binom.ppf(np.arange(0.01, 1, 0.02), 8, 0.5)
    fit = ml.fit(ml.Custom(overdispersed, mean=Positive(1), extra=Positive(1)), y)
    assert (fit.params["extra"], fit.on_boundary) == (0, ("extra",))
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(y, y.mean()).sum(), abs=1e-3)


def test_sandwich_errors_at_a_corner():
    """The median of n values has a standard error of 1 / (2 f sqrt(n)), whatever the model."""
    fit = ml.fit(ml.Custom(lambda x, m: -abs(x - m), m=Real(1)), 100 * Z)
    assert fit.sandwich_se["m"] == pytest.approx(100 * (np.pi / 2 / 200) ** 0.5, rel=0.05)


def test_a_frame_used_by_name_is_explained():
    model = ml.Custom(lambda frame, m: normal(frame["waiting_min"], m, 1), m=Real(0))
    with pytest.raises(ValueError, match="pass each"):
        ml.fit(model, datasets.old_faithful())


@pytest.mark.parametrize("n", [600, 8000])
def test_many_parameters_need_few_measurements_of_the_curvature(n):
    g, d, rows_seen = np.random.default_rng(n), 16, []
    X = np.c_[np.ones(n), g.normal(size=(n, d - 1))]
    y = g.poisson(np.exp(X @ g.normal(0, 0.1, d)))

    def poisson(X, y, b):
        rows_seen.append(len(y))
        return y * (X @ b) - np.exp(X @ b)

    fit = ml.fit(ml.Custom(poisson, b=Real(np.zeros(d))), X, y)
    peer = sm.Poisson(y, X).fit(disp=False)
    assert fit.params["b"] == pytest.approx(peer.params, abs=1e-6)
    assert fit.se["b"] == pytest.approx(peer.bse, rel=1e-4)
    # One measurement takes d (d + 1) passes over the data.
    assert sum(rows_seen) / n < 6 * d * (d + 1)


@pytest.mark.parametrize("seed", range(5))
def test_learning_the_curvature_is_scipys_bfgs_update(seed):
    g = np.random.default_rng(seed)
    peer = optimize.BFGS(init_scale=1.0)
    peer.initialize(4, "inv_hess")
    inverse = np.eye(4)
    for move in g.normal(size=(3, 4)):
        fall = move * g.uniform(0.7, 1.3, 4)
        inverse = bfgs_update(inverse, move, fall)
        peer.update(move, fall)
    assert inverse == pytest.approx(peer.get_matrix())


def test_a_function_of_all_the_rows_is_not_run_in_blocks():
    g = np.random.default_rng(0)
    x = np.sort(g.integers(2020, 2024, 40_000))
    y = 1 + 2 * (2023 - x) + g.normal(size=40_000)

    def years_ago(x, y, a, b):
        return -((y - a - b * (x.max() - x)) ** 2) / 2

    fit = ml.fit(ml.Custom(years_ago, a=Real(0), b=Real(0)), x, y)
    assert [fit.params["b"], fit.params["a"]] == pytest.approx(np.polyfit(2023 - x, y, 1), 1e-6)
    assert fit.loglik == pytest.approx(years_ago(x, y, **fit.params).sum(), abs=1e-8)


def test_an_index_does_not_make_other_integers_overflow():
    g = np.random.default_rng(0)
    group, x = g.integers(0, 2, 90), g.integers(0, 500, 90)
    y = group + 1e-5 * x**2 + g.normal(size=90)
    model = ml.Custom(
        lambda k, x, y, a, b: normal(y, a[k] + b * x**2, 1), a=Real([0, 0]), b=Real(0)
    )
    expected = np.linalg.lstsq(np.c_[1 - group, group, x**2], y)[0][-1]
    assert ml.fit(model, group, x.astype(np.int16), y).params["b"] == pytest.approx(expected, 1e-5)


def test_a_frame_in_any_position_names_its_entries_and_keeps_its_order():
    frame = pd.DataFrame({"age": Z, "dose": Z**2})
    fit = ml.fit(ml.Custom(lambda y, X, b: normal(y, X @ b, 1), b=Real([0, 0])), Z**3, frame)
    assert fit.labels == ("b[age]", "b[dose]")
    with pytest.raises(ValueError, match="same order"):
        fit.log_density(Z**3, frame[["dose", "age"]])


@pytest.mark.parametrize("unseen", range(3))
def test_only_the_unseen_face_of_a_simplex_is_on_its_edge(unseen):
    model = ml.Custom(lambda face, p: np.log(p[face]), p=ml.Simplex([0.2, 0.3, 0.5]))
    fit = ml.fit(model, (np.array([1, 1, 2, 2, 2]) + unseen) % 3)
    error = (0.4 * 0.6 / 5) ** 0.5
    assert fit.params["p"] == pytest.approx(np.roll([0, 0.4, 0.6], unseen), abs=1e-6)
    assert fit.se["p"] == pytest.approx(np.roll([np.nan, error, error], unseen), 1e-4, nan_ok=True)


@pytest.mark.parametrize("counts", [[6, 0, 0], [0, 3, 0], [6, 4, 0, 0], [5, 3, 0, 0, 0]])
def test_unseen_faces_at_the_end_of_a_simplex_are_not_a_tie(counts):
    size, shares = len(counts), np.divide(counts, sum(counts))
    model = ml.Custom(lambda face, p: np.log(p[face]), p=ml.Simplex(np.ones(size) / size))
    fit = ml.fit(model, np.repeat(range(size), counts))
    assert fit.params["p"] == pytest.approx(shares, abs=1e-6)
    assert np.isnan(fit.se["p"]).tolist() == (shares % 1 == 0).tolist()


def test_one_row_can_put_one_of_two_entries_on_its_edge():
    model = ml.Custom(lambda k, p: stats.binom.logpmf(k, 10, p).sum(-1), p=Probability([0.5, 0.5]))
    assert ml.fit(model, [[0, 1]]).params["p"] == pytest.approx([0, 0.1], abs=1e-6)


@pytest.mark.parametrize("size", [4, 7])
def test_median_regression_matches_the_linear_programme(size):
    g = np.random.default_rng(size)
    X = np.c_[np.ones(200), g.normal(size=(200, size - 1))]
    y = X @ g.normal(size=size) + g.laplace(size=200)
    dual = optimize.linprog(-y, A_eq=X.T, b_eq=np.zeros(size), bounds=(-1, 1))
    fit = ml.fit(ml.Custom(lambda X, y, b: -abs(y - X @ b), b=Real(np.zeros(size))), X, y)
    assert fit.loglik == pytest.approx(dual.fun, abs=1e-6)


def test_a_negative_binomial_on_counts_with_too_little_spread():
    def negative_binomial(k, mean, extra):
        r = 1 / extra
        ways = special.gammaln(k + r) - special.gammaln(r) - special.gammaln(k + 1)
        return ways + r * np.log(r / (r + mean)) + k * np.log(mean / (r + mean))

    model = ml.Custom(negative_binomial, mean=Positive(1), extra=Positive(1))
    fit = ml.fit(model, np.random.default_rng(0).binomial(12, 0.35, 80))
    assert (fit.params["extra"], fit.on_boundary) == (0, ("extra",))
    assert fit.interval("mean") == pytest.approx((3.8615, 4.7705), abs=1e-4)


def test_huge_weights_do_not_coarsen_a_rare_event():
    model = ml.Custom(lambda x, p: x * np.log(p) + (1 - x) * np.log1p(-p), p=Probability(0.5))
    fit = ml.fit(model, [1, 0], weights=[3, 1e12])
    assert (1e12 * fit.params["p"], 1e12 * fit.se["p"]) == pytest.approx((3, 3**0.5), 1e-5)


@pytest.mark.parametrize(
    "log_gamma",
    [
        lambda a: np.log(special.gamma(a)),
        lambda a: -np.log(special.gamma(a + 1) / a) + 2 * special.gammaln(a),
        lambda a: np.log(np.exp(special.gammaln(a) + 9)),
        lambda a: math.log(math.gamma(a + 2) / a / (a + 1)),
    ],
)
def test_a_formula_that_overflows_has_no_boundary_there(log_gamma):
    model = ml.Custom(lambda x, a: (a - 1) * np.log(x) - log_gamma(a), a=Positive(1))
    with pytest.raises(ml.ConvergenceError, match="overflows"):
        ml.fit(model, 500 + 20 * Z[::10])


def test_a_tie_among_many_parameters_is_found_quickly():
    g, calls = np.random.default_rng(0), itertools.count()
    X = np.eye(12)[g.integers(12, size=200)] - np.eye(12)[g.integers(12, size=200)]

    def contest(X, y, strength):
        next(calls)
        return y * (X @ strength) - np.logaddexp(0, X @ strength)

    with pytest.raises(ml.NotIdentifiedError, match=r"strength\[0\].*strength\[11\]"):
        ml.fit(ml.Custom(contest, strength=Real(np.zeros(12))), X, g.integers(2, size=200))
    assert next(calls) < 10_000


@pytest.mark.parametrize("size", [12, 40])
def test_a_probit_regression_pays_for_one_hessian(size):
    g, calls = np.random.default_rng(0), itertools.count()
    X = g.normal(size=(1000, size))
    y = X @ g.normal(0, size**-0.5, size) + g.normal(size=1000) > 0

    def probit(X, y, b):
        next(calls)
        return special.log_ndtr((2 * y - 1) * (X @ b))

    fit, peer = ml.fit(ml.Custom(probit, b=Real(np.zeros(size))), X, y), sm.Probit(y, X).fit(disp=0)
    assert fit.params["b"] == pytest.approx(peer.params, abs=1e-5)
    assert fit.se["b"] == pytest.approx(peer.bse, rel=1e-4)
    assert next(calls) < size**2 / 2 + 13 * size


def test_too_many_parameters_are_refused_before_any_call():
    with pytest.raises(ValueError, match=r"3,000 free parameters.*limited to 500"):
        ml.fit(ml.Custom(lambda x, b: 1 / 0, b=Real(np.zeros(3000))), Z)


def test_a_slow_search_shows_a_clock(monkeypatch, capsys):
    def slow(x, m):
        time.sleep(0.005)
        return normal(x, m, 1)

    model = ml.Custom(slow, m=Real(1))
    monkeypatch.setattr(tqdm, "tqdm", partial(tqdm.tqdm, disable=False))
    ml.fit(model, Z)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "PATIENCE", 0)
    ml.fit(model, Z)
    assert "searching for the maximum" in capsys.readouterr().err


@pytest.mark.parametrize("decimals", [1, 9])
def test_a_corner_has_the_errors_of_its_closed_form(decimals):
    x = np.random.default_rng(0).uniform(0, 10, 201).round(decimals)
    model = ml.Custom(lambda x, m, s: -abs(x - m) / s - np.log(2 * s), m=Real(3), s=Positive(1))
    fit, error = ml.fit(model, x), np.abs(x - np.median(x)).mean() / 201**0.5
    assert list(fit.se.values()) == pytest.approx([error, error], rel=2e-3)
    closed = ml.fit(ml.from_scipy(stats.laplace), x)
    assert fit.sandwich_se["m"] == pytest.approx(closed.sandwich_se["loc"], rel=0.02)


def test_one_separated_column_among_many_is_named():
    g = np.random.default_rng(0)
    X, y = g.normal(size=(150, 10)), np.r_[np.ones(6), g.integers(2, size=144)]
    X[:, 5] = np.arange(150) < 6
    model = ml.Custom(lambda X, y, b: logistic(1, y, X @ b, 0), b=Real(np.zeros(10)))
    with pytest.raises(ml.NoMaximumError, match=r"as b\[5\] runs toward inf\."):
        ml.fit(model, X, y)


def test_peaks_that_a_subsample_ranks_wrongly_are_compared_on_all_the_rows():
    sampled = rows.subsample(3000, 1)
    right = np.arange(3000) % 2 == 0
    right[sampled[:260]], right[sampled[260:]] = False, True  # 240 of the subsample's 500
    right[np.setdiff1d(np.arange(3000), sampled)[:100]] = True
    x = np.where(right, 1.5, -1.5)
    grid = np.linspace(-2, 2, 401)
    best = grid[stats.cauchy.logpdf(x[:, None], grid).sum(axis=0).argmax()]
    fit = ml.fit(ml.Custom(lambda x, m: -np.log1p((x - m) ** 2), m=Real(-1)), x)
    assert best > 0
    assert fit.params["m"] == pytest.approx(best, abs=0.01)
