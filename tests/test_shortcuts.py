"""No shortcut changes an answer: each problem is solved with them, and then with none."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mlelib as ml
from mlelib.fitting.penalty import FunctionProfile
from mlelib.models import irls, least_squares
from mlelib.models.scipy_family import SciPyFamily
from mlelib.search.shortcuts import quasi_newton, rows, single_index, stand_in

SHORTCUTS = [
    (rows, "subsample"),
    (stand_in, "find"),
    (quasi_newton, "bfgs"),
    (quasi_newton, "outer_product_steps"),
    (single_index, "quadratic"),
    (FunctionProfile, "_regular_trend"),
    (SciPyFamily, "solve"),
    (SciPyFamily, "support"),
    (ml.Categorical, "profile"),
    (least_squares, "cholesky"),
    (irls, "cholesky"),
]


def answers(model, *data, **options):
    """The fit's numbers, with an interval for an entry and for a function, and a few refits."""
    fit = ml.fit(model, *data, **options)
    label, flat = fit.labels[-1], lambda values: np.hstack(list(map(np.ravel, values)))
    errors, error = flat(fit.se.values()), fit.delta(label).se
    refits = fit.bootstrap(3).params
    # Everything is put in standard errors, so that one tolerance suits every problem.
    unit, error = np.nan_to_num(errors, nan=np.nanmax(errors)), np.nan_to_num(error, nan=1)
    ends = [*fit.interval(label), *fit.interval(lambda p: p[label])]
    draws = [flat(each) for each in zip(*refits.values())]
    return [fit.loglik, *np.log(errors)], [flat(fit.params.values()), *draws], unit, ends, error


def weibull(g):
    def log_density(t, k, scale):
        return np.log(k / scale) + (k - 1) * np.log(t / scale) - (t / scale) ** k

    t = np.sort(g.weibull(g.uniform(0.6, 4), 4000)) * 10 ** g.uniform(-4, 4)
    return ml.Custom(log_density, k=ml.Positive(1), scale=ml.Positive(1)), t


def years_ago(g):
    """The term of a row depends on which other rows there are."""
    x = np.sort(g.integers(0, 4, 3500))
    model = ml.Custom(lambda x, y, b: -((y - b * (x.max() - x) - x.mean()) ** 2), b=ml.Real(0))
    return model, x, g.normal(3 - x)


def two_peaks(g):
    x = g.choice([-4, 4], 3200) + g.normal(size=3200)
    return ml.Custom(lambda x, m: -np.log1p((x - m) ** 2), m=ml.Real(g.normal(0, 4))), x


def probit(g):
    X = g.normal(size=(400, 11)) * g.lognormal(size=11)
    model = ml.Custom(lambda X, y, b: special.log_ndtr((2 * y - 1) * (X @ b)), b=ml.Real([0] * 11))
    return model, X, X[:, 0] > 2 * X[:, 0].std() * g.normal(size=400)


def two_sums(g):
    def log_density(X, y, b, c):
        return -X[:, :3] @ c - ((y - X @ b) / np.exp(X[:, :3] @ c)) ** 2 / 2

    X = np.c_[np.ones(200), g.normal(size=(200, 7))]
    model = ml.Custom(log_density, b=ml.Real(np.zeros(8)), c=ml.Real(np.zeros(3)))
    return model, X, X[:, 1] + g.standard_t(5, 200)


def regression(g):
    X = g.normal(size=(5000, 2)) + g.normal(0, 100, 2)
    return ml.PoissonRegression(), X, g.poisson(np.exp((X - X.mean(axis=0)) @ [0.3, -0.2]))


def closed_form(g):
    family = [stats.gamma, stats.lognorm, stats.weibull_min][g.integers(3)]
    return ml.from_scipy(family, loc=0), family.rvs(1.5, scale=7, size=60, random_state=g)


def wall(g):
    return ml.from_scipy(stats.halfnorm), 5 + abs(g.normal(size=40))


def die(g):
    return ml.Categorical(), g.integers(3, size=50)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (weibull, {"subsample", "find", "bfgs", "_regular_trend"}),
        (years_ago, {"subsample", "find"}),
        (two_peaks, {"subsample", "find"}),
        (probit, {"outer_product_steps", "bfgs", "quadratic"}),
        (two_sums, {"outer_product_steps", "bfgs"}),
        (regression, {"subsample", "bfgs", "cholesky"}),
        (closed_form, {"support"}),
        (wall, {"support"}),
        (die, {"profile"}),
    ],
)
def test_a_fit_is_the_same_without_shortcuts(problem, expected, seed, monkeypatch):
    arguments, taken = problem(np.random.default_rng(seed)), Counter()
    for owner, name in SHORTCUTS:

        def spy(*given, shortcut=getattr(owner, name), name=name):  # noqa: B008
            taken[name] += (found := shortcut(*given)) is not None
            return found

        monkeypatch.setattr(owner, name, spy)
    sizes, estimates, unit, ends, error = answers(*arguments)
    assert expected <= set(+taken)
    for owner, name in SHORTCUTS:
        monkeypatch.setattr(owner, name, lambda *_: None)
    plain = answers(*arguments)
    assert sizes == pytest.approx(plain[0], abs=2e-4, nan_ok=True)
    assert estimates / unit == pytest.approx(plain[1] / unit, abs=1e-3)
    assert ends == pytest.approx(plain[3], abs=1e-3 * error)


@pytest.mark.parametrize("seed", range(3))
def test_a_refit_that_only_levels_off_is_a_failure_either_way(seed, monkeypatch):
    x = np.random.default_rng(seed).normal(size=12)
    y = (x > 0) ^ (abs(x) == np.sort(abs(x))[3])  # separated, but for one row
    model = ml.Custom(lambda x, y, b: special.log_expit((2 * y - 1) * b * x), b=ml.Real(0))
    fit = ml.fit(model, x, y)
    quick = fit.bootstrap(8)
    monkeypatch.setattr(quasi_newton, "bfgs", lambda *_: None)
    assert quick.failures == fit.bootstrap(8).failures != {}


def test_a_large_shop_has_the_same_fit_from_every_start(monkeypatch):
    model, small = (
        ml.churn.BGNBD(),
        ml.churn.read_orders(ml.datasets.cdnow(), "customer_id", "date"),
    )
    table = ml.fit(model, ml.churn.summarize(small, "1997-09-30")).simulate(60_000)
    assert rows.subsample(len(table[table.repeats > 0]), 70) is not None
    quick = ml.fit(model, table)
    monkeypatch.setattr(rows, "subsample", lambda *_: None)
    assert dict(quick.params) == pytest.approx(dict(ml.fit(model, table).params), rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_orders_are_the_same_when_arrow_converts_nothing(seed, tmp_path, monkeypatch):
    g, path = np.random.default_rng(seed), tmp_path / "orders.csv"
    times = np.datetime64("2024-01-01T00:00:00") + g.integers(0, 10**7, 300)
    log = {"no": g.permutation(300), "id": g.integers(40, size=300), "day": times}
    pd.DataFrame(log | {"sum": g.normal(20, 15, 300).round(2)}).to_csv(path, index=False)
    quick = ml.churn.read_orders(path, "id", "day", "sum", order="no")
    for module in "amounts", "customers", "dates":
        monkeypatch.setattr(f"mlelib.orders.{module}.cast", lambda cells, kind: cells)
    plain = ml.churn.read_orders(path, "id", "day", "sum", order="no")
    assert quick.purchases.equals(plain.purchases) and repr(quick) == repr(plain)
