"""The Bernoulli distribution. Equation numbers are those of chapter 2."""

from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Derivatives, Estimate, Model, Params, Sample, checks
from mlelib.fitting.domains import Probability


def log_likelihood(p: float, k: float, n: float) -> float:
    """Equation (2.3): the log of the likelihood (2.2), for k ones in n flips."""
    return k * np.log(p) + (n - k) * np.log1p(-p)  # log1p(-p) is log(1 - p)


def score(p: float, k: float, n: float) -> float:
    """The slope of the log-likelihood: equation (2.4)."""
    return (k - n * p) / (p * (1 - p))


def information(p: float, n: float) -> float:
    """J of (2.7): minus the second derivative (2.6), at the maximum, where k = n p."""
    return n / (p * (1 - p))


class Bernoulli(Model):
    """Zeros and ones, or booleans, where a one has probability ``p``.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.fit(ml.Bernoulli(), [1, 0, 1, 1, 0, 0, 1, 1, 1, 1]).params
    {'p': 0.7}
    """

    domains = {"p": Probability(0.5)}
    discrete = True

    def read(self, x: Any) -> Sample:
        return Sample((checks.binary(x, "x"),))

    def log_density(self, x: Array, p: float) -> Array:
        # The log of (2.1): x log p + (1 - x) log(1 - p), where 0 log 0 counts as 0.
        return scipy.special.xlogy(x, p) + scipy.special.xlog1py(1 - x, -p)

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        """The maximum. ``sample.total`` is a sum over rows that counts their weights."""
        (x,), n = sample.arrays, sample.n
        k, tails = sample.total(x), sample.total(1 - x)
        if k == 0 or tails == 0:
            return Estimate({"p": float(k > 0)}, 0.0, edge={"p": True})
        p = k / n  # (2.5), where the score is 0
        # Heads and tails can swap names. Counting the rarer keeps its digits beside a huge count.
        rarer = min(k, tails)
        return Estimate({"p": p}, log_likelihood(rarer / n, rarer, n))

    def derivatives(self, sample: Sample, params: Params, hessian: bool) -> Derivatives:
        p, k, n = params["p"], sample.total(sample.arrays[0]), sample.n
        return Derivatives(log_likelihood(p, k, n), np.array([score(p, k, n)]))

    @np.errstate(divide="ignore", over="ignore")
    def error_root(self, sample: Sample, params: Params) -> Array:
        """The standard error, which the chapter calls the width w, as a 1 by 1 matrix."""
        return 1 / np.sqrt([[information(np.float64(params["p"]), sample.n)]])  # (2.8)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        return rng.binomial(1, params["p"], size)
