"""A quick slice of benchmarks/sweep.py, and proof that its judge can find a fault."""

import numpy as np
import pytest

import mlelib as ml
from benchmarks import sweep
from benchmarks.sweep_cases import cases

CASES = dict(cases(seed=0))


@pytest.mark.parametrize(
    "name",
    [
        "Custom years ago, large",
        "Custom indexed groups, medium",
        "Custom censored Weibull, medium",
        "Custom probit, large",
        "Custom autoregression, large",
        "Custom extra zeros, small",
        "Custom Pareto, small",
        "SciPy burr12, medium",  # a sharply bent valley
        "SciPy dgamma, medium",  # a peak between each pair of observations
        "SciPy genhalflogistic, medium",  # a formula that loses its digits far out
        "SciPy nakagami, medium",  # a profile that levels off, and then turns to noise
        "SciPy truncexpon, small",  # both ends of the support at once
    ],
)
def test_the_fit_is_right(name):
    assert sweep.judge(CASES[name]()) == ("right", "")


def test_a_mixture_keeps_the_labels_of_its_start():
    case = dict(cases(seed=1))["Custom two normals, medium"]()
    params = ml.fit(case.model, *case.data).params
    assert params["a"] < params["b"]


def test_the_judge_finds_each_kind_of_fault():
    case = CASES["Custom normal, small"]()
    fit, peak = ml.fit(case.model, *case.data), sweep.best_peak(case)
    assert "sums to" in sweep.fault(case._replace(loglik=lambda v: case.loglik(v) + 1), fit, peak)
    assert "higher" in sweep.fault(case, fit, peak._replace(loglik=peak.loglik + 0.01))
    assert "standard errors" in sweep.fault(case, fit, peak._replace(cov=1.1 * peak.cov))
    assert "has fallen" in sweep.interval_fault(case, fit, peak._replace(loglik=peak.loglik + 0.1))


@pytest.mark.parametrize(
    ("hill", "outcome"),
    [(lambda d: -d, "wrong"), (lambda d: -np.log(d + 1e-300) / 2, "below a spike")],
)
def test_the_judge_counts_a_higher_point_that_is_not_regular(hill, outcome):
    case = CASES["Custom normal, small"]()
    fit, top = ml.fit(case.model, *case.data), np.array([500.0, 3.0])

    def loglik(values):
        distance = abs(values - top).sum()
        return fit.loglik + 1 + hill(distance) if distance < 1 else case.loglik(values)

    peak = sweep.Peak(top + 0.01, loglik(top + 0.01))
    assert sweep.verdict(case._replace(loglik=loglik), fit, peak)[0] == outcome


def test_a_plateau_is_not_taken_for_a_maximum():
    """The upper limit has no effect until it meets the data, and the scale moves both walls."""
    case = CASES["SciPy truncweibull_min, large"]()
    fit = ml.fit(case.model, *case.data)
    with np.errstate(all="ignore"):
        assert fit.loglik > sweep.best_peak(case).loglik - sweep.SAME
    assert fit.on_boundary == ("a", "b")


@pytest.mark.parametrize("name", ["SciPy dweibull, medium", "SciPy dgamma, small"])
def test_a_higher_peak_that_differs_in_one_parameter(name):
    """The density is 0 at loc, so each gap between observations holds a peak."""
    assert sweep.judge(dict(cases(seed=7))[name]()) == ("right", "")


@pytest.mark.parametrize(
    "name",
    [
        "Custom Pareto, large",  # a wall that a subsample puts in the wrong place
        "SciPy bradford, small",  # a saddle
        "SciPy powerlognorm, medium",  # a peak that only extrapolated differences confirm
        "SciPy rice, small",  # an edge at the end of a nearly level ridge
        "SciPy truncexpon, small",  # damping that must be kept from step to step
    ],
)
def test_a_case_that_needs_a_rare_path(name):
    assert sweep.judge(dict(cases(seed=11))[name]()) == ("right", "")
