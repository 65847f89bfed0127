import warnings

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_hess

import mlelib as ml
from mlelib import datasets

# Each family's shapes, for data drawn at loc 2 and scale 3.
FAMILIES = {
    "beta": (3, 4), "burr12": (3, 2), "cauchy": (), "chi": (4,), "chi2": (7,), "dweibull": (2,),
    "expon": (), "exponnorm": (1.5,), "fisk": (4,), "gamma": (3,), "genextreme": (-0.1,),
    "genlogistic": (2,), "gennorm": (2.5,), "gumbel_l": (), "gumbel_r": (), "hypsecant": (),
    "invgamma": (5,), "invgauss": (0.5,), "invweibull": (4,), "johnsonsu": (1, 1.5),
    "laplace": (), "levy": (), "loggamma": (2,), "logistic": (), "lognorm": (0.6,), "maxwell": (),
    "moyal": (), "nakagami": (2,), "norm": (), "rayleigh": (), "skewnorm": (3,), "t": (4,),
    "uniform": (), "wald": (), "weibull_max": (2.5,), "weibull_min": (2.2,),
}  # fmt: skip


def quantiles(n):
    return (np.arange(n) + 0.5) / n


@pytest.mark.parametrize("name", FAMILIES)
def test_never_below_scipy_in_any_units(name):
    family, in_own_units = getattr(stats, name), []
    sample = family.rvs(*FAMILIES[name], loc=2, scale=3, size=400, random_state=0)
    for unit in (1e-6, 1, 1e6):
        x = unit * sample
        fit = ml.fit(ml.from_scipy(family), x)
        with warnings.catch_warnings(action="ignore"):
            peer = family.logpdf(x, *family.fit(x)).sum()
        assert fit.loglik == pytest.approx(family.logpdf(x, **fit.params).sum(), abs=1e-6)
        assert fit.loglik > peer - 1e-6
        in_own_units.append(fit.loglik + 400 * np.log(unit))
    assert np.ptp(in_own_units) < 1e-6


@pytest.mark.parametrize(
    ("family", "truth", "fixed"),
    [
        (stats.poisson, {"mu": 4000}, {}),
        (stats.geom, {"p": 0.001}, {}),
        (stats.binom, {"p": 0.2}, {"n": 9}),
        (stats.nbinom, {"n": 3, "p": 0.01}, {}),
        (stats.betabinom, {"a": 2, "b": 5}, {"n": 30}),
        (stats.logser, {"p": 0.7}, {}),
        (stats.zipf, {"a": 2.5}, {}),
        (stats.dlaplace, {"a": 0.4}, {"loc": 7}),
    ],
)
def test_discrete_families(family, truth, fixed):
    x = family.rvs(**truth, **fixed, size=300, random_state=0)
    fit = ml.fit(ml.from_scipy(family, **fixed), x)
    assert fit.loglik == pytest.approx(family.logpmf(x, **fit.params, **fixed).sum())
    for name, value in fit.params.items():
        assert abs(value - truth[name]) < 4 * fit.se[name]
        for step in (-0.01, 0.01):
            moved = {**fit.params, name: value + step * fit.se[name]}
            assert family.logpmf(x, **moved, **fixed).sum() < fit.loglik


@pytest.mark.parametrize(
    ("name", "fixed"),
    [
        ("norm", {}),
        ("logistic", {}),
        ("gumbel_l", {}),
        ("gumbel_r", {}),
        ("weibull_min", {"loc": 0}),
        ("gamma", {"loc": 0}),
        ("lognorm", {"loc": 0}),
        ("expon", {"loc": 0}),
    ],
)
def test_weighted_fits_match_scipy_and_statsmodels(name, fixed):
    g, family = np.random.default_rng(0), getattr(stats, name)
    x, weights = g.gamma(0.7, 5, 40), g.integers(1, 5, 40)
    fit, rows = ml.fit(ml.from_scipy(family, **fixed), x, weights=weights), x.repeat(weights)

    def loglik(values):
        return family.logpdf(rows, **dict(zip(fit.params, values)), **fixed).sum()

    start = np.delete(family.fit(rows, **({"floc": 0} if fixed else {})), [-2] * len(fixed))
    peer = optimize.fmin(lambda values: -loglik(values), start, xtol=1e-9, disp=False)
    assert list(fit.params.values()) == pytest.approx(peer, rel=1e-5)
    assert fit.cov == pytest.approx(np.linalg.inv(-approx_hess(peer, loglik)), rel=1e-4, abs=1e-6)
    assert (fit.loglik, fit.on_boundary) == (pytest.approx(loglik(peer)), ())


def test_closed_forms_at_a_wall_and_a_corner():
    x = np.array([1.0, 2, 4, 9, 14])
    waits = ml.fit(ml.from_scipy(stats.expon), x)
    assert (dict(waits.params), waits.on_boundary) == ({"loc": 1, "scale": 5}, ("loc",))
    assert (waits.se["scale"], waits.loglik) == pytest.approx((5**0.5, -5 * np.log(5) - 5))
    # The information in one Laplace observation is 1 / scale**2 for each parameter.
    corner = ml.fit(ml.from_scipy(stats.laplace), x)
    assert dict(corner.params) == {"loc": 4, "scale": 4}
    assert corner.cov == pytest.approx(np.eye(2) * 16 / 5)


def test_right_censored_waits_have_a_closed_form():
    t, censored = np.array([1.0, 2, 4, 9, 14, 14]), np.array([0, 1, 0, 0, 1, 1], dtype=bool)
    fit = ml.fit(ml.from_scipy(stats.expon, loc=0), stats.CensoredData.right_censored(t, censored))
    scale = t.sum() / 3
    assert (fit.params["scale"], fit.se["scale"]) == pytest.approx((scale, scale / 3**0.5), 1e-5)
    assert (fit.loglik, fit.n) == (pytest.approx(-3 * np.log(scale) - 3), 6)
    with pytest.raises(ValueError, match="parametric=False"):
        fit.bootstrap(5, parametric=True)


def test_every_kind_of_censoring_matches_scipy():
    x = stats.gumbel_r.rvs(50, 8, size=80, random_state=0)
    bins = np.c_[np.floor(x[60:]), np.floor(x[60:]) + 1]
    data = stats.CensoredData(x[:40], left=x[40:50] + 3, right=x[50:60] - 3, interval=bins)
    fit = ml.fit(ml.from_scipy(stats.gumbel_r), data)
    assert list(fit.params.values()) == pytest.approx(stats.gumbel_r.fit(data), rel=1e-4)
    at = stats.gumbel_r(**fit.params)
    masses = np.r_[at.cdf(x[40:50] + 3), at.sf(x[50:60] - 3), np.diff(at.cdf(bins))[:, 0]]
    assert fit.log_density(data) == pytest.approx(np.log(np.r_[at.pdf(x[:40]), masses]))
    assert fit.loglik == pytest.approx(fit.log_density(data).sum())
    with pytest.raises(ValueError, match="Repeat the rows"):
        ml.fit(fit.model, data, weights=np.arange(1, 81))


def test_simulated_data_follow_the_fit():
    fit = ml.fit(ml.from_scipy(stats.gamma, loc=1), [2.2, 4.1, 3.4, 7.0, 2.9])
    assert stats.kstest(fit.simulate(2000), stats.gamma(loc=1, **fit.params).cdf).pvalue > 0.01


def test_extreme_values_in_the_thousands():
    x = 3000 + 800 * stats.genextreme.ppf(quantiles(40), -0.1)
    fit = ml.fit(ml.from_scipy(stats.genextreme), x)
    assert list(fit.params.values()) == pytest.approx([-0.09584636, 3002.248007, 787.007870])
    assert list(fit.se.values()) == pytest.approx([0.130698, 142.0217, 107.6471], rel=1e-5)
    assert fit.loglik == pytest.approx(-332.1089011, abs=1e-7)


@pytest.mark.parametrize("origin", [0, 1e3, 1e6, 1e9])
def test_errors_ignore_the_origin(origin):
    fit = ml.fit(ml.from_scipy(stats.logistic), origin + stats.logistic.ppf(quantiles(100)))
    assert fit.params["scale"] == pytest.approx(0.9950817896)
    assert dict(fit.se) == pytest.approx({"loc": 0.17256202, "scale": 0.08316786})


@pytest.mark.parametrize(
    ("family", "x", "message"),
    [
        (stats.weibull_min, stats.weibull_min.ppf(quantiles(30), 0.8, scale=10), "unbounded"),
        (stats.gamma, 100 - 4 * stats.gamma.ppf(quantiles(40), 3), "rising, to about -133.14"),
        (stats.t, quantiles(50), "df runs toward inf"),
        (stats.nbinom, stats.binom.ppf(quantiles(60), 6, 0.5), "n runs toward inf"),
    ],
)
def test_no_maximum(family, x, message):
    with pytest.raises(ml.NoMaximumError, match=message):
        ml.fit(ml.from_scipy(family), x)


def test_a_weibull_that_runs_toward_its_gumbel_limit():
    x = 100 - 4 * stats.gamma.ppf(quantiles(40), 3)
    limit = stats.gumbel_l.logpdf(x, *stats.gumbel_l.fit(x)).sum()
    runs = "c runs toward inf and loc runs toward -inf and scale runs toward inf"
    message = f"to about {limit:.2f}, as {runs}"
    with pytest.raises(ml.NoMaximumError, match=message):
        ml.fit(ml.from_scipy(stats.weibull_min), x)


@pytest.mark.parametrize(
    ("family", "fixed", "x", "loglik", "on_boundary"),
    [
        (
            stats.genhalflogistic,
            {},
            stats.genhalflogistic.rvs(0.77, loc=100, scale=30, size=200, random_state=0),
            -726.141,
            ("loc",),
        ),
        (
            stats.genpareto,
            {},
            30 + stats.genpareto.rvs(-0.4, scale=12, size=40, random_state=0),
            -124.672,
            ("loc",),
        ),
        (stats.kappa4, {}, np.random.default_rng(9).normal(0, 1, 200), -287.604, ()),
        (
            stats.loguniform,
            {"loc": 0, "scale": 1},
            [1.5, 4, 9, 30, 120],
            stats.loguniform.logpdf([1.5, 4, 9, 30, 120], 1.5, 120).sum(),
            ("a", "b"),
        ),
    ],
)
def test_a_support_that_moves_with_the_shapes(family, fixed, x, loglik, on_boundary):
    fit = ml.fit(ml.from_scipy(family, **fixed), x)
    assert (fit.loglik, fit.on_boundary) == (pytest.approx(loglik, abs=1e-3), on_boundary)
    assert fit.loglik == pytest.approx(family.logpdf(x, **fit.params, **fixed).sum())


def test_a_start_is_found_for_a_support_of_any_width():
    x = stats.truncpareto.rvs(0.5, 500, size=100, random_state=0)
    fit = ml.fit(ml.from_scipy(stats.truncpareto, loc=0), x)
    assert (fit.params["scale"], fit.params["c"]) == pytest.approx((x.min(), x.max() / x.min()))


def test_published_data():
    newcomb = ml.fit(ml.from_scipy(stats.t), datasets.newcomb_1882())
    assert [*newcomb.params.values(), newcomb.loglik] == pytest.approx(
        [2.13113, 27.40175, 3.81037, -215.3759], abs=1e-5
    )
    saxony = datasets.saxony_families()
    for family, expected in [
        (stats.binom, [0.519215, -12534.172148]),
        (stats.betabinom, [34.1029, 31.5782, -12492.871359]),
    ]:
        fit = ml.fit(ml.from_scipy(family, n=12), saxony.boys, weights=saxony.families)
        assert list(fit.params.values()) == pytest.approx(expected[:-1], rel=3e-6)
        assert fit.loglik == pytest.approx(expected[-1], abs=1e-6)


@pytest.mark.parametrize(
    ("family", "fixed", "x", "message"),
    [
        (stats.gamma, {"floc": 0}, [1, 2], "no 'floc'"),
        (stats.gamma, {"scale": -1}, [1, 2], "outside its range"),
        (stats.gamma, {"loc": 0}, [1, -2, 3], "row 1.*outside the support"),
        (stats.binom, {}, [1, 2], "n must be a whole number"),
        (stats.ksone, {}, [0.1, 0.2], "n must be a whole number"),
        (stats.kstwo, {}, [0.1, 0.2], "n must be a whole number"),
        (stats.irwinhall, {"n": 2.5}, [1, 2], "n must be a whole number"),
        (stats.binom, {"n": np.array([3, 4])}, [1, 2], "n must be one number.*Custom"),
        (stats.poisson, {}, stats.CensoredData([1], right=[2]), "Censored counts"),
        (stats.binom, {"n": 3}, [1, 2, 4], "row 2.*outside the support"),
        (stats.poisson, {}, [1, 2.5], "row 1.*whole numbers"),
    ],
)
def test_bad_requests_are_named(family, fixed, x, message):
    with pytest.raises(ValueError, match=message):
        ml.fit(ml.from_scipy(family, **fixed), x)


def test_a_frozen_distribution_is_not_a_family():
    with pytest.raises(TypeError, match="without brackets"):
        ml.from_scipy(stats.gamma(2))
    with pytest.raises(TypeError, match=r"lower-case name, such as stats\.norm"):
        ml.from_scipy(stats.Normal)


def test_a_family_whose_quantiles_fail_still_gets_a_start():
    class Fragile(type(stats.t)):
        def _ppf(self, q, df):
            raise ValueError("The solver cannot continue.")

    x = stats.t.rvs(4, loc=2, scale=3, size=300, random_state=0)
    fit = ml.fit(ml.from_scipy(Fragile(name="fragile")), x)
    assert fit.loglik == pytest.approx(stats.t.logpdf(x, *stats.t.fit(x)).sum(), abs=1e-5)


def test_a_noncentral_t_is_never_asked_for_what_would_abort_the_interpreter():
    terms = ml.from_scipy(stats.nct).log_density(np.arange(9.0), df=1e-21, nc=3.2, loc=0, scale=1)
    assert np.all(terms == -np.inf)


def test_shapes_that_must_enclose_data_far_from_one():
    fit = ml.fit(ml.from_scipy(stats.loguniform, loc=0, scale=1), [1100, 1500, 2300])
    assert dict(fit.params) == pytest.approx({"a": 1100, "b": 2300})
