"""The Poisson distribution. Equation numbers are those of chapter 2, where ``rate`` is lambda."""

from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Estimate, Model, Params, Sample, checks
from mlelib.fitting.domains import Positive

# From this count up, two terms of Stirling's series give log x! to every digit of a float.
LARGE_COUNT = 10_000


class Poisson(Model):
    """Counts of events that happen independently at an average ``rate``.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.fit(ml.Poisson(), [0, 1, 2, 3, 4], weights=[109, 65, 22, 3, 1]).params
    {'rate': 0.61}
    """

    domains = {"rate": Positive(1.0)}
    discrete = True

    def read(self, x: Any) -> Sample:
        return Sample((checks.counts(x, "x"),))

    def log_density(self, x: Array, rate: float) -> Array:
        return log_poisson(x, rate)

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        rate = sample.mean(sample.arrays[0])  # (2.10)
        loglik = sample.sum_blocks(lambda block: block.total(log_poisson(block.arrays[0], rate)))
        return Estimate({"rate": rate}, loglik, edge={"rate": True} if rate == 0 else {})

    def error_root(self, sample: Sample, params: Params) -> Array:
        """The standard error: one over the root of the information, n / rate."""
        return np.sqrt([[params["rate"] / sample.n]])

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        return rng.poisson(params["rate"], size)


@np.errstate(all="ignore")
def log_poisson(x: Array, rate: Any) -> Array:
    """The log of (2.9): x log(rate) - rate - log x!."""
    terms = np.where(x > 0, x * np.log(rate), 0) - rate - log_factorial(x)
    if x.max() < LARGE_COUNT:
        return terms
    # Those three terms are huge and nearly cancel. Stirling's series cancels them on paper.
    excess = (rate - x) / x
    log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(rate / x))
    stirling = x * (log_ratio - excess) - np.log(2 * np.pi * x) / 2 - 1 / (12 * x)
    return np.where(x < LARGE_COUNT, terms, stirling)


def log_factorial(x: Array) -> Array:
    """log x! for each count."""
    if x.max() < len(x):
        # Counts repeat, and looking one up is far quicker than the gamma function.
        return scipy.special.gammaln(np.arange(x.max() + 1) + 1)[x.astype(np.intp)]
    return scipy.special.gammaln(x + 1)
