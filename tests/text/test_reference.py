"""The manual's example and limits, against the package."""

import doctest
import re

import numpy as np
import pytest

import mlelib as ml
from mlelib.progress import PATIENCE


def limit(attempt):
    """The last number in the error that refuses something far too large."""
    with pytest.raises(ValueError) as refusal:
        attempt()
    rule = str(refusal.value).partition(", not ")[0]  # what follows is the value refused
    return int(re.findall(r"\d[\d,]*", rule)[-1].replace(",", ""))


def test_the_opening_example(page):
    (example,) = re.findall(r"```pycon\n(.*?)```", page.text, re.DOTALL)
    test = doctest.DocTestParser().get_doctest(example, {}, page.name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


def test_the_limits(page):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(80, 70))
    custom = ml.Custom(lambda x, a: x * a[0], a=ml.Real(np.zeros(10_000)))
    page.numbers(
        "numerical search | #, or # if",
        limit(lambda: ml.fit(custom, [1])),
        limit(lambda: ml.fit(ml.MultivariateNormal(), wide, fixed={"mean[0]": 0})),
    )
    page.numbers("and intervals | #", limit(lambda: ml.fit(ml.MultivariateNormal(), wide).se))
    page.numbers("of a mixture | #", limit(lambda: ml.fit(ml.GaussianMixture(10**6), [1, 2])))
    ids = [f"id {chr(200 + i)}" for i in range(3000)]
    page.numbers("a regression | #", limit(lambda: ml.fit(ml.LinearRegression(), ids, range(3000))))
    page.numbers("| # million", limit(lambda: ml.fit(ml.Normal(), [1, 2]).simulate(10**12)) / 1e6)
    page.numbers("more than # seconds", PATIENCE)


def test_the_largest_log_likelihood(page):
    (trillions,) = np.ravel(page.read("| # trillion"))
    flips = 1e12 * trillions / np.log(2)
    within, past = (
        ml.fit(ml.Bernoulli(), [0, 1], weights=[k * flips / 2] * 2) for k in (0.99, 1.01)
    )
    assert within.interval("p")[0] < 0.5
    with pytest.raises(ValueError, match="too large"):
        past.interval("p")


def test_nothing_is_unchecked(page):
    page.assert_covered()
