import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from sklearn import mixture as peer
from statsmodels.tools.numdiff import approx_hess3

import mlelib as ml
from mlelib.models import em, mixture, restarts
from mlelib.models.stack import Gaussian

TWO = ml.GaussianMixture(2)
FAITHFUL = ml.datasets.old_faithful()
WAITING = FAITHFUL["waiting_min"].to_numpy()


def bell(n):
    return stats.norm.ppf((np.arange(n) + 0.5) / n)


def clusters(seed, n, k, d):
    rng = np.random.default_rng(seed)
    labels = rng.choice(k, n, p=rng.dirichlet(np.full(k, 20)))
    shapes = np.eye(d) + rng.normal(size=(k, d, d)) / (3 * np.sqrt(d))
    return np.einsum("nij,nj->ni", shapes[labels], rng.normal(size=(n, d))) + 4 * labels[:, None]


def scipy_joint(x, weights, means, covs):
    logs = [stats.multivariate_normal(mean, cov).logpdf(x) for mean, cov in zip(means, covs)]
    return np.transpose(logs) + np.log(weights)


def loglik_of_groups(X, labels):
    groups = [X[labels == c] for c in np.unique(labels)]
    means, covs = zip(*map(stats.multivariate_normal.fit, groups))
    covs = [stats.Covariance.from_cholesky(np.linalg.cholesky(cov)) for cov in covs]
    joint = scipy_joint(X, np.bincount(labels) / len(X), means, covs)
    return special.logsumexp(joint, axis=1).sum()


def faithful_loglik(v):
    covs = v[[5, 6, 6, 7, 8, 9, 9, 10]].reshape(2, 2, 2)
    joint = scipy_joint(FAITHFUL.to_numpy(), [v[0], 1 - v[0]], v[1:5].reshape(2, 2), covs)
    return special.logsumexp(joint, axis=1).sum()


def free_entries(weights, means, covs):
    return np.r_[weights[0], means.ravel(), covs[:, [0, 0, 1], [0, 1, 1]].ravel()]


def test_old_faithful():
    fit = ml.fit(TWO, WAITING)
    assert_allclose(fit.params["weights"], [0.360886, 0.639114], atol=1e-6)
    assert_allclose(fit.params["means"], [54.61486, 80.09107], atol=1e-5)
    assert fit.params["covs"].shape == (2,) and fit.n_params == 5
    assert fit.loglik == pytest.approx(-1034.00175, abs=1e-5)
    both = ml.fit(TWO, FAITHFUL)
    assert both.loglik == pytest.approx(-1130.26396, abs=1e-5)
    assert both.params["covs"].shape == (2, 2, 2) and both.labels[2] == "means[0, waiting_min]"


@pytest.mark.parametrize("rng", range(5))
def test_finds_a_peak_that_few_random_starts_reach(rng):
    # scikit-learn, started near it, confirms the height.
    start = [[1.8, 52], [2.2, 56], [4.3, 80]]
    precisions = [np.diag([1 / var, 1 / 30]) for var in (0.004, 0.07, 0.17)]
    settings = {"means_init": start, "precisions_init": precisions, "weights_init": [0.1, 0.3, 0.6]}
    other = peer.GaussianMixture(3, tol=1e-10, reg_covar=0, max_iter=999, **settings).fit(FAITHFUL)
    fit = ml.fit(ml.GaussianMixture(3, rng=rng), FAITHFUL)
    assert fit.loglik == pytest.approx(272 * other.score(FAITHFUL), abs=1e-4)


def test_does_not_stop_where_em_slows_down():
    fit = ml.fit(TWO, np.r_[bell(800), 2 + bell(200)])
    assert_allclose(fit.params["weights"], [0.8062, 0.1938], atol=5e-5)
    assert fit.loglik == pytest.approx(-1650.619283, abs=1e-6)


def test_small_units_meet_no_variance_floor():
    fit = ml.fit(TWO, 1e-4 * np.r_[bell(100), 10 + bell(100)])
    assert_allclose(fit.params["means"], [0, 1e-3], atol=1e-12)
    assert_allclose(np.sqrt(fit.params["covs"]), 9.936e-5, rtol=1e-4)


@pytest.mark.parametrize("extra", [[8], [8, 8.001], [8, 8.001, 8.003], [8] * 5, [0.3, 0.3 + 1e-9]])
def test_refuses_when_the_only_peaks_are_spikes(extra):
    with pytest.raises(ml.NoMaximumError, match="collapsed"):
        ml.fit(TWO, np.r_[bell(50), extra])


@pytest.mark.parametrize("extra", [[8, 8.00001], [8, 8.0001, 8.0003]])
def test_prefers_an_ordinary_peak_to_a_higher_spike(extra):
    groups = np.r_[bell(50), 4 + bell(50)]
    x = np.r_[groups, extra]
    fit, share = ml.fit(TWO, x), len(extra) / len(x)
    means, variances = [groups.mean(), np.mean(extra)], [groups.var(), np.var(extra)]
    spike = special.logsumexp(scipy_joint(x, [1 - share, share], means, variances), axis=1).sum()
    assert spike > fit.loglik
    assert fit.params["covs"].min() > 0.01 * fit.params["covs"].max()


@pytest.mark.parametrize("seed", range(4))
def test_one_gross_outlier_does_not_hide_the_groups(seed):
    g, labels = np.random.default_rng(seed), np.repeat([0, 1], [100, 101])
    X = np.r_[g.normal(size=(100, 3)), 8 + g.normal(size=(100, 3)), [[100, 100, 100]]]
    assert ml.fit(TWO, X).loglik > loglik_of_groups(X, labels) - 1e-6


@pytest.mark.parametrize("seed", [29, 32])
def test_a_refusal_after_every_rough_peak_collapses(seed):
    g = np.random.default_rng(seed)
    X = g.standard_cauchy((g.integers(6, 40), g.integers(1, 3)))
    with pytest.raises(ml.NoMaximumError, match="collapsed"):
        ml.fit(ml.GaussianMixture(g.integers(2, 5)), X)


def test_three_points_on_a_line_are_not_a_component():
    cloud = np.random.default_rng(0).normal(size=(100, 2))
    with pytest.raises(ml.NoMaximumError, match="collapsed"):
        ml.fit(TWO, np.r_[cloud, [[50, 50], [51, 51], [52, 52.0001]]])


@pytest.mark.parametrize(
    "wide, narrow", [(bell(200), 1e-3 * bell(100)), (100 * bell(6), 1e4 + bell(6))]
)
def test_a_thin_component_with_real_support_is_kept(wide, narrow):
    fit = ml.fit(TWO, np.r_[wide, narrow])
    assert_allclose(np.sort(fit.params["covs"]), [narrow.var(), wide.var()], rtol=0.02)


@pytest.mark.parametrize("n, k, d", [(300, 2, 1), (400, 3, 2), (6000, 2, 3), (600, 2, 25)])
def test_agrees_with_scikit_learn_run_to_convergence(n, k, d):
    x = clusters(n, n, k, d)
    fit = ml.fit(ml.GaussianMixture(k), x)
    other = peer.GaussianMixture(k, tol=1e-13, reg_covar=0, max_iter=2000, random_state=0).fit(x)
    order = other.means_[:, 0].argsort()
    assert fit.loglik == pytest.approx(n * other.score(x), abs=1e-6)
    assert_allclose(fit.params["means"], other.means_[order], atol=1e-4)
    assert_allclose(fit.params["covs"], other.covariances_[order], atol=1e-4)
    assert_allclose(fit.predict(x), other.predict_proba(x)[:, order], atol=1e-4)
    assert_allclose(fit.log_density(x), other.score_samples(x), atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_finds_groups_hidden_among_many_correlated_columns(seed):
    g = np.random.default_rng(seed)
    labels, direction = g.integers(2, size=1500), g.normal(size=40)
    X = g.normal(size=(1500, 40)) + 7 * np.outer(labels, direction / np.linalg.norm(direction))
    X += g.normal(size=(1500, 2)) @ g.normal(0, 3, (2, 40))
    groups = [X[labels == c] for c in range(2)]
    told = peer.GaussianMixture(
        2,
        tol=1e-10,
        reg_covar=0,
        weights_init=[0.5, 0.5],
        means_init=[rows.mean(axis=0) for rows in groups],
        precisions_init=[np.linalg.inv(np.cov(rows.T)) for rows in groups],
    ).fit(X)
    assert ml.fit(ml.GaussianMixture(2), X).loglik > told.score(X) * len(X) - 1e-4


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "k, d, gap, mixed", [(3, 8, 8, False), (3, 8, 8, True), (4, 20, 8, False), (2, 12, 6, True)]
)
def test_finds_groups_that_lie_along_one_of_many_directions(k, d, gap, mixed, seed):
    g, labels = np.random.default_rng(seed), np.repeat(range(k), 300 // k)
    X = g.normal(size=(300, d))
    X[:, 0] *= 30
    X[:, 1] += gap * labels
    X = X @ g.normal(size=(d, d)) if mixed else X
    assert ml.fit(ml.GaussianMixture(k), X).loglik > loglik_of_groups(X, labels) - 1e-6


@pytest.mark.parametrize("d", [2, 30])
@pytest.mark.parametrize("shift, stretch", [(0, 3), (1e8, 1)])
def test_groups_that_differ_only_in_spread_or_lie_very_far_apart(d, shift, stretch):
    labels = np.repeat([0, 1], 300)
    X = np.random.default_rng(d).normal(size=(600, d))
    X[300:] = shift + stretch * X[300:]
    assert ml.fit(TWO, X).loglik > loglik_of_groups(X, labels) - 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limit, d", [("FEW_ROWS", 2), ("CHEAP_FOR_NEWTON", 10)])
def test_the_answer_is_the_same_without_shortcuts(limit, d, seed, monkeypatch):
    x = clusters(seed, 5000, 2, d)
    quick = ml.fit(TWO, x)
    monkeypatch.setattr(mixture, limit, 10**6)
    plain = ml.fit(TWO, x)
    assert quick.loglik == pytest.approx(plain.loglik, abs=1e-8)
    assert_allclose(quick.params["covs"], plain.params["covs"], atol=1e-6)


def test_no_nearby_parameter_is_better():
    fit, rng = ml.fit(TWO, FAITHFUL), np.random.default_rng(0)
    best, errors = free_entries(**fit.params), free_entries(**fit.se)
    assert faithful_loglik(best) == pytest.approx(fit.loglik, abs=1e-9)
    for nudge in rng.normal(size=(30, 11)):
        assert faithful_loglik(best + 1e-4 * errors * nudge) < fit.loglik


def test_em_never_goes_downhill():
    sample = TWO.read(FAITHFUL)
    guess = np.full(2, 0.5), Gaussian(np.array([[3.0, 71], [4, 69]]), np.eye(2) + [[[0]]] * 2)
    heights = []
    for _ in range(8):
        here = em.e_step(sample, *guess)
        heights.append(here.loglik)
        guess = em.m_step(here)
    assert (np.diff(heights) > 0).all()


@pytest.mark.parametrize("unit, origin", [(1e-100, 0), (1e100, 0), (1, 1e12), (1e-6, -1e9)])
def test_follows_shifts_and_units(unit, origin):
    plain, moved = ml.fit(TWO, WAITING), ml.fit(TWO, (WAITING + origin) * unit)
    assert_allclose(moved.params["weights"], plain.params["weights"], atol=1e-6)
    assert_allclose(moved.params["means"] / unit - origin, plain.params["means"], atol=2e-4)
    assert_allclose(moved.se["covs"] / unit**2, plain.se["covs"], rtol=1e-4)


def test_weights_equal_repeated_rows_in_any_order():
    values, counts = np.unique(WAITING, return_counts=True)
    model = ml.GaussianMixture(3)
    weighted, repeated = ml.fit(model, values, weights=counts), ml.fit(model, WAITING)
    assert weighted.loglik == pytest.approx(repeated.loglik)
    assert_allclose(weighted.params["means"], repeated.params["means"])
    assert_allclose(weighted.cov, repeated.cov, rtol=1e-5)


def test_is_repeatable_and_ordered():
    first, second = (ml.fit(TWO, WAITING).params["means"] for _ in range(2))
    assert_array_equal(first, second)
    for rng in (1, 2, np.random.default_rng(3)):
        assert_allclose(ml.fit(ml.GaussianMixture(2, rng=rng), WAITING).params["means"], first)


def test_components_with_one_mean_are_ordered_by_spread():
    fit = ml.fit(TWO, np.r_[5 * bell(100), bell(100)])
    assert_allclose(np.sqrt(fit.params["covs"]), [1, 5], rtol=0.02)


def test_a_small_far_group_survives_subsampling():
    x = np.random.default_rng(0).permutation(np.r_[bell(50_000), 5 + bell(50_000), 90 + bell(10)])
    fit = ml.fit(ml.GaussianMixture(3), x)
    assert_allclose(fit.params["means"], [0, 5, 90], atol=1e-3)


def test_one_component_is_the_normal():
    one, normal = ml.fit(ml.GaussianMixture(1), WAITING), ml.fit(ml.Normal(), WAITING)
    assert one.bic == pytest.approx(normal.bic)
    assert_allclose(one.cov, normal.cov, atol=1e-12)


def test_errors_invert_the_numerical_hessian():
    fit = ml.fit(TWO, FAITHFUL)
    best, errors = free_entries(**fit.params), free_entries(**fit.se)
    hessian = approx_hess3(np.zeros(11), lambda u: faithful_loglik(best + errors * u), 1e-3)
    assert_allclose(fit.cov / np.outer(errors, errors), np.linalg.inv(-hessian), atol=1e-4)


def test_gradient_matches_differences_of_scipys_density():
    params = {name: 1.02 * value for name, value in ml.fit(TWO, FAITHFUL).params.items()}
    params["weights"] = np.array([0.3, 0.7])
    found = TWO.derivatives(TWO.read(FAITHFUL), params, hessian=False)
    expected = optimize.approx_fprime(free_entries(**params), faithful_loglik)
    assert_allclose(found.gradient, expected, atol=1e-3)


@pytest.mark.parametrize("x", [WAITING, np.r_[bell(800), 2 + bell(200)]])
def test_profile_interval_ends_where_a_general_optimiser_says(x):
    fit = ml.fit(TWO, x)

    def cost(v, weight):
        logs = stats.norm.logpdf(x[:, None], v[:2], np.exp(v[2:])) + np.log([weight, 1 - weight])
        return -np.logaddexp(*logs.T).sum()

    start = np.r_[fit.params["means"], np.log(fit.params["covs"]) / 2]
    for end in fit.interval("weights[0]"):
        drop = fit.loglik + optimize.minimize(cost, start, (end,)).fun
        assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0], [2, 0, 1]])
def test_fixed_weights_go_to_the_components_that_suit_them(order):
    x, shares = np.r_[bell(20), 20 + bell(60), 40 + bell(120)], np.array([0.1, 0.3, 0.6])
    fit = ml.fit(ml.GaussianMixture(3), x, fixed={"weights": shares[order]})
    assert_allclose(fit.params["means"], 20 * np.array(order), atol=1e-5)


def test_bootstrap_does_not_switch_labels():
    # The groups share their mean in the first column, so sorting each refit would swap them.
    x = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[0, 0], [0, 8]], 100, axis=0)
    fit = ml.fit(TWO, x)
    refits = fit.bootstrap(100)
    assert not refits.failures
    assert_allclose(refits.params["means"].std(axis=0), fit.se["means"], rtol=0.25)


@pytest.mark.parametrize(
    "x, message",
    [
        ([1, 2, 3], "need at least 4"),
        ([0.1] * 10, "constant"),
        ([0, 1] * 10, "tied values"),
        (np.c_[WAITING, 3 * WAITING + 1], "column 1 is a linear function"),
    ],
)
def test_degenerate_data(x, message):
    with pytest.raises(ml.NoMaximumError, match=message):
        ml.fit(TWO, x)


@pytest.mark.parametrize("k", [0, -1, 2.5, "2", None])
def test_bad_k(k):
    with pytest.raises(ValueError, match="whole number"):
        ml.GaussianMixture(k)


def test_predict_checks_its_rows():
    fit = ml.fit(TWO, FAITHFUL)
    for rows in ([[2, np.nan]], [2, 50], FAITHFUL.iloc[:, ::-1]):
        with pytest.raises(ValueError, match="column"):
            fit.predict(rows)


def test_too_many_components_are_refused_before_any_work():
    with pytest.raises(ValueError, match="limit is 100"):
        ml.fit(ml.GaussianMixture(10**9), WAITING)


def test_a_constant_column_among_many_is_refused_before_any_start(monkeypatch):
    monkeypatch.delattr(restarts, "starts")
    X = np.random.default_rng(0).normal(size=(2100, 1000))
    X[:, 987] = 0.1
    with pytest.raises(ml.NoMaximumError, match="column 987 is constant"):
        ml.fit(TWO, X)


@pytest.mark.parametrize("x", [WAITING, FAITHFUL])
def test_simulated_rows_give_back_the_fit(x):
    fit = ml.fit(TWO, x)
    draws = fit.simulate(20_000, rng=0)
    assert draws.shape == (20_000, *x.shape[1:])
    again = ml.fit(TWO, draws)
    for name in fit.params:
        assert (abs(again.params[name] - fit.params[name]) < 4 * again.se[name]).all()


@pytest.mark.parametrize(
    "smaller, k",
    [(ml.GaussianMixture(1), 2), (TWO, 3), (ml.Normal(), 2), (ml.from_scipy(stats.norm), 2)],
)
def test_the_number_of_components_has_no_chi_squared_test(smaller, k):
    with pytest.raises(ValueError, match="number of components"):
        ml.likelihood_ratio_test(ml.fit(smaller, WAITING), ml.fit(ml.GaussianMixture(k), WAITING))


def test_heavy_tails_get_more_restarts_before_a_refusal():
    rng = np.random.default_rng(29)  # all of the first twenty starts collapse on these rows
    X = rng.standard_cauchy((rng.integers(15, 50), 2))
    fit = ml.fit(ml.GaussianMixture(3), X)
    r = fit.predict(X)  # at a peak, an EM step changes nothing
    assert_allclose(r.T @ X / r.sum(axis=0)[:, None], fit.params["means"], rtol=1e-5)


@pytest.mark.filterwarnings("error")
def test_a_weight_of_zero_leaves_one_gaussian():
    x, parts = bell(30), {"means": np.array([0.0, 5.0]), "covs": np.ones(2)}
    assert_allclose(TWO.log_density(x, np.array([1.0, 0.0]), **parts), stats.norm.logpdf(x))
    with pytest.raises(ml.NotIdentifiedError):
        ml.fit(TWO, x, fixed={"weights": [1, 0]})


def test_a_spare_component_is_moved_to_where_it_is_needed():
    """With k-means alone, only about half of all fits reach the peak of the true groups."""
    g = np.random.default_rng(175)
    k, d = g.integers(4, 10), g.integers(1, 3)
    groups = [
        g.normal(0, 6, d) + g.normal(size=(n, d)) @ g.normal(size=(d, d)) * g.uniform(0.3, 1.5)
        for n in g.integers(20, 150, k)
    ]
    X, start = np.vstack(groups), {"means_init": [rows.mean(axis=0) for rows in groups]}
    start["precisions_init"] = [np.linalg.inv(np.cov(rows.T)) for rows in groups]
    start["weights_init"] = [len(rows) / len(X) for rows in groups]
    em_from_groups = peer.GaussianMixture(k, reg_covar=0, tol=1e-9, max_iter=5000, **start).fit(X)
    logliks = np.array([ml.fit(ml.GaussianMixture(k, rng=rng), X).loglik for rng in range(6)])
    assert np.mean(logliks > len(X) * em_from_groups.score(X) - 1e-3) > 0.5


def test_the_table_names_a_components_columns():
    assert "means[0, waiting_min]" in ml.fit(TWO, FAITHFUL).labels


def test_a_fixed_value_can_give_a_maximum_where_the_free_fit_has_none():
    fit = ml.fit(TWO, [0, 0, 0, 9, 9], fixed={"covs": [1, 1]})
    assert fit.params["means"] == pytest.approx([0, 9], abs=1e-5)
