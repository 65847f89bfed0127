"""Fits that are seldom met. Each needs a rule that no commoner input does."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mlelib as ml

X = stats.gamma.ppf(np.arange(0.01, 1, 0.02), 3)
TABLE = pd.DataFrame({"u": X, "v": np.sin(X)})
DIE = ml.Custom(lambda face, p: np.log(p[face]), p=ml.Simplex([0.2, 0.3, 0.5]))


class Waits(ml.Model):
    """An exponential with exact derivatives, by a formula that fails for a large rate."""

    domains = {"rate": ml.Positive(1e-3)}

    def read(self, x):
        return ml.Sample((ml.checks.vector(x, "x"),))

    def log_density(self, x, rate):
        return np.log(rate) - rate * x

    def derivatives(self, sample, params, hessian):
        n, total, rate = sample.n, sample.arrays[0].sum(), params["rate"]
        if rate > 0.34:
            raise OverflowError
        slope, bend = np.array([n / rate - total]), np.array([[-n / rate**2]])
        return ml.Derivatives(n * np.log(rate) - rate * total, slope, bend)


def test_a_subclass_with_an_exact_hessian():
    fit = ml.fit(Waits(), X)
    assert fit.params["rate"] == pytest.approx(1 / X.mean(), rel=1e-9)
    assert fit.se["rate"] == pytest.approx(1 / X.mean() / 50**0.5, rel=1e-5)


def test_a_row_of_weight_zero_may_be_impossible():
    model = ml.Custom(lambda x, m: -((np.log(x) - m) ** 2), m=ml.Real(0))
    fit = ml.fit(model, [-1, 1, np.e**2], weights=[0, 1, 1])
    assert fit.params["m"] == pytest.approx(1)
    assert fit.sample.total(np.array([-np.inf, 2, 3])) == 5


def test_an_entry_with_a_name_also_goes_by_its_position():
    fit = ml.fit(ml.LinearRegression(), TABLE, np.cos(X))
    assert fit.delta("coef[1]") == fit.delta("coef[v]")


def test_a_frame_of_fixed_values_is_matched_by_label():
    means = pd.DataFrame({"v": [0.5], "u": [3.0]}, index=[0])
    fit = ml.fit(ml.GaussianMixture(1), TABLE, fixed={"means": means})
    assert fit.params["means"].tolist() == [[3, 0.5]]


def test_columns_may_gain_names_and_indexes_may_partly_differ():
    fit = ml.fit(ml.LinearRegression(), TABLE.to_numpy(), np.cos(X))
    assert fit.predict(TABLE) == pytest.approx(fit.predict(TABLE.to_numpy()))
    y = pd.Series(np.cos(X), [0, *range(49)])
    assert ml.fit(ml.LinearRegression(), TABLE, y).loglik == pytest.approx(fit.loglik)


def test_fixed_faces_that_use_up_a_simplex_leave_the_rest_at_zero():
    fit = ml.fit(DIE, [0, 0], fixed={"p[0]": 1})
    assert (fit.params["p"].tolist(), fit.n_params) == ([1, 0, 0], 0)


def test_a_fixed_face_is_not_on_an_edge_with_an_unseen_one():
    fit = ml.fit(DIE, [0, 1], fixed={"p[0]": 0.25})
    assert fit.se["p"] == pytest.approx([0, np.nan, np.nan], nan_ok=True)


def test_the_last_face_keeps_its_error_beside_huge_counts():
    fit = ml.fit(ml.Categorical(), ["a", "b"], weights=[1e18, 1e18])
    assert fit.se["p"] * 1e9 == pytest.approx([0.125**0.5] * 2, rel=1e-9)


def test_an_edge_blanks_both_its_row_and_its_column_of_the_covariance():
    fit = ml.fit(ml.from_scipy(stats.expon), X)
    assert np.isnan(fit.cov).tolist() == [[True, True], [True, False]]


def test_a_constant_function_has_no_error_and_no_width():
    fit = ml.fit(ml.Normal(), X)
    assert fit.delta(lambda p: 2.0).se == 0 and fit.interval(lambda p: 2.0) == (2, 2)


def test_sandwich_errors_of_a_function_of_all_the_rows():
    x = np.sort(np.random.default_rng(0).normal(size=12_000))
    fit = ml.fit(ml.Custom(lambda x, m: -((x - x.max() - m) ** 2) / 2, m=ml.Real(0)), x)
    assert fit.sandwich_se["m"] == pytest.approx(x.std() / 12_000**0.5, rel=1e-5)


def test_a_mask_arrives_as_booleans():
    model = ml.Custom(lambda x, high, m: -((x - m * ~high) ** 2), m=ml.Real(0))
    assert ml.fit(model, X, X > 3).params["m"] == pytest.approx(X[X <= 3].mean())


def test_a_parametric_bootstrap_of_several_arrays():
    model = ml.Custom(
        lambda a, b, m: -((a - m) ** 2 + (b - m) ** 2) / 2,
        simulate=lambda rng, size, m: tuple(rng.normal(m, 1, (2, size))),
        m=ml.Real(0),
    )
    draws = ml.fit(model, X, X + 1).bootstrap(200, parametric=True)
    assert draws.params["m"].std() == pytest.approx(0.1, rel=0.15)


def test_a_tables_header_and_its_end():
    fit = ml.fit(ml.Categorical(), range(70))
    assert repr(fit).splitlines()[1].split() == ["estimate", "std.", "error"]
    assert repr(fit).splitlines()[-2].split() == ["..."] * 3
    assert "..." not in repr(ml.fit(ml.Normal(), X))


def test_a_test_of_a_null_that_the_estimate_meets_has_a_p_value_of_one():
    for model, x, null in (ml.Normal(), X, {"mean": X.mean()}), (ml.Poisson(), [0], {"rate": 0}):
        found = ml.likelihood_ratio_test(ml.fit(model, x, fixed=null), ml.fit(model, x))
        assert found.pvalue == pytest.approx(1, abs=1e-5)


def test_an_edge_that_both_fits_hold_does_not_halve_the_p_value():
    model = ml.Custom(
        lambda x, m, extra: stats.norm.logpdf(x, m, 1 + extra), m=ml.Real(0), extra=ml.Positive(1)
    )
    fits = [ml.fit(model, X, fixed={"extra": 0} | null) for null in ({"m": 2.8}, {})]
    z = (X.mean() - 2.8) * 50**0.5
    assert ml.likelihood_ratio_test(*fits).pvalue == pytest.approx(2 * stats.norm.sf(z))


def test_a_response_in_another_order_beside_the_same_rows_is_other_data():
    line = ml.Custom(lambda x, y, b: -((y - b * x) ** 2), b=ml.Real(0))
    with pytest.raises(ValueError, match="different data"):
        ml.likelihood_ratio_test(
            ml.fit(line, X, np.sin(X), fixed={"b": 0}), ml.fit(line, X, np.sin(X)[::-1])
        )


def test_a_regression_and_a_hand_written_model_can_be_compared():
    y, hand = 2 + np.sin(9 * X) < X, {"a": ml.Real(0), "b": ml.Real(0), "c": ml.Real(0)}

    def bent(x, y, a, b, c):
        return special.log_expit((2 * y - 1) * (a + b * x + c * np.sin(x)))

    line, curve = (ml.fit(ml.LogisticRegression(), t, y) for t in (X, TABLE))
    expected = ml.likelihood_ratio_test(line, curve).statistic
    by_hand = ml.fit(ml.Custom(bent, **hand), X, y)
    assert ml.likelihood_ratio_test(line, by_hand).statistic == pytest.approx(expected)
    null = ml.fit(ml.Custom(bent, **hand), X, y, fixed={"c": 0})
    assert ml.likelihood_ratio_test(null, curve).statistic == pytest.approx(expected)


def test_a_regression_through_the_origin_does_not_hold_a_constant():
    y = 1 + X + np.sin(9 * X)
    flat = ml.fit(ml.LinearRegression(), X, y, fixed={"coef": 0})
    with pytest.raises(ValueError, match="not nested: the columns"):
        ml.likelihood_ratio_test(
            flat, ml.fit(ml.LinearRegression(), TABLE, y, fixed={"intercept": 0})
        )


def test_numbers_that_numpy_turned_into_text_are_refused():
    stacked = np.column_stack([np.resize(["a", "b"], 50), np.resize([1, 2, 3], 50)])
    with pytest.raises(ValueError, match="numbers written as text"):
        ml.fit(ml.LinearRegression(), stacked, X)
    assert ml.fit(ml.LinearRegression(), stacked[:, 1], X).labels[1] == "coef[0=2]"


def test_a_weighted_median():
    fit = ml.fit(ml.from_scipy(stats.laplace), [1, 2, 9], weights=[1, 1, 3])
    assert dict(fit.params) == pytest.approx({"loc": 9, "scale": 3})


def test_censored_data_with_nothing_censored_or_with_one_kind_and_weights():
    model = ml.from_scipy(stats.expon, loc=0)
    assert ml.fit(model, stats.CensoredData(X)).params["scale"] == pytest.approx(X.mean())
    bins = stats.CensoredData(interval=[[0, 1], [1, 2]])
    # The odds of the two bins are 3 : 1, and q = exp(-1 / scale) is 1 / 5 at the maximum.
    assert ml.fit(model, bins, weights=[3, 1]).params["scale"] == pytest.approx(1 / np.log(5))


def test_a_family_of_the_users_own_with_a_borrowed_name():
    class Rayleigh(stats.rv_continuous):
        def _pdf(self, x):
            return x * np.exp(-(x**2) / 2)

        def _ppf(self, q):
            return np.sqrt(-2 * np.log1p(-q))

    fit = ml.fit(ml.from_scipy(Rayleigh(a=0, name="expon"), loc=0), X)
    assert fit.params["scale"] == pytest.approx(np.mean(X**2 / 2) ** 0.5, rel=1e-6)


def test_the_circle_cannot_be_stretched():
    assert list(ml.fit(ml.from_scipy(stats.vonmises), np.sin(X)).params) == ["kappa", "loc"]


def test_counts_beyond_either_end_are_outside_the_support():
    fit = ml.fit(ml.from_scipy(stats.bernoulli), [0, 1, 1])
    assert fit.log_density([-1, 2]).tolist() == [-np.inf] * 2


def test_poisson_terms_keep_their_digits_for_huge_counts():
    y = 1e15 + 3e7 * np.sin(np.arange(20))
    y, group = y.round(), np.arange(20) % 2
    means = np.array([y[group == g].mean() for g in (0, 1)])[group]
    expected = stats.norm.logpdf(y, means, means**0.5).sum()
    assert ml.fit(ml.PoissonRegression(), group, y).loglik == pytest.approx(expected, abs=1e-4)


def test_values_that_differ_only_by_rounding_are_no_component():
    x = np.r_[X, [0.1 + 0.2 + 30, 30.3, np.nextafter(30.3, 31)] * 10]
    with pytest.raises(ml.NoMaximumError, match="collapsed"):
        ml.fit(ml.GaussianMixture(2), x)


def test_a_fixed_value_can_give_a_maximum_where_the_free_fit_has_none():
    line = ml.fit(ml.LinearRegression(), X, 2 * X, fixed={"var": 1})
    assert line.params["coef"] == pytest.approx([2])
    y = X > 3
    flat = ml.fit(ml.LogisticRegression(), X, y, fixed={"coef": 0})
    assert flat.params["intercept"] == pytest.approx(special.logit(y.mean()))
    plane = ml.fit(ml.MultivariateNormal(), np.c_[X, 0 * X], fixed={"cov": np.eye(2)})
    assert plane.params["mean"] == pytest.approx([X.mean(), 0], abs=1e-6)


def test_a_fixed_value_far_from_the_free_fit_may_need_a_fresh_start():
    fit = ml.fit(ml.from_scipy(stats.uniform), X, fixed={"loc": -1e6})
    assert fit.params["scale"] == pytest.approx(X.max() + 1e6, rel=1e-12)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_an_error_whose_square_is_beyond_a_float(unit):
    assert ml.fit(ml.Normal(), unit * X).se["var"] / unit**2 == pytest.approx(X.var() / 5)


def test_a_gamma_whose_values_nearly_coincide():
    x = 1 + 1e-4 * np.sin(np.arange(50))
    fit = ml.fit(ml.from_scipy(stats.gamma, loc=0), x)
    assert fit.params["a"] == pytest.approx(x.mean() ** 2 / x.var(), rel=1e-2)


def test_a_fixed_scale_is_not_stretched_to_fit():
    fit = ml.fit(ml.from_scipy(stats.semicircular, scale=6), X)
    peer = stats.semicircular.fit(X, loc=4.5, fscale=6)
    assert fit.params["loc"] == pytest.approx(peer[0], abs=1e-3)


def test_a_constant_needs_no_common_order_of_rows_to_be_tested():
    y = np.sin(9 * X) + X / 9
    line, flat = ml.fit(ml.LinearRegression(), X, y), ml.fit(ml.Normal(), y[::-1])
    expected = -50 * np.log1p(-(np.corrcoef(X, y)[0, 1] ** 2))
    null = ml.fit(ml.LinearRegression(), np.empty((50, 0)), y[::-1])
    for smaller in flat, null:
        assert ml.likelihood_ratio_test(smaller, line).statistic == pytest.approx(expected)


def test_a_descent_says_why_it_stopped():
    assert repr(ml.newton(lambda x: 2 * x, lambda x: 2, 1.0)).startswith("converged")
    assert "NOT converged (the Hessian is singular)" in repr(ml.newton(np.sign, lambda x: 0, 1.0))
    assert "bottom of a bowl" in ml.newton(lambda x: -x, lambda x: -1, 1.0).outcome
