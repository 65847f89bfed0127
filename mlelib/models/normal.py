"""The Gaussian distribution. Chapter 3 writes ``mean`` as mu and ``var`` as sigma squared."""

from typing import Any

import numpy as np

from mlelib.fitting import Array, Estimate, Model, Params, Sample, checks
from mlelib.fitting.domains import Positive, Real
from mlelib.fitting.errors import NoMaximumError


class Normal(Model):
    """Numbers from a Gaussian with a ``mean`` and a variance ``var``, which divides by n.

    Raises ``NoMaximumError`` if every value is the same.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.fit(ml.Normal(), [1, 2, 3, 4]).params
    {'mean': 2.5, 'var': 1.25}
    """

    domains = {"mean": Real(0.0), "var": Positive(1.0)}
    discrete = False

    def read(self, x: Any) -> Sample:
        return Sample((checks.vector(x, "x"),))

    def log_density(self, x: Array, mean: float, var: float) -> Array:
        # The log of (3.2). Its sum over the rows is the log-likelihood (3.3).
        return -0.5 * np.log(2 * np.pi * var) - (x - mean) ** 2 / (2 * var)

    @np.errstate(over="ignore", invalid="ignore")
    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        (x,), n = sample.arrays, sample.n
        if (x == x[0]).all():
            raise NoMaximumError(
                f"Every value of x is {x[0]}, so the likelihood grows without bound as var "
                "shrinks to 0. At least two different values are needed."
            )
        x_bar = sample.mean(x)  # (3.4)
        deviations = x - x_bar
        rounding = sample.mean(deviations)  # which would be 0 if x_bar were exact
        var = sample.mean(np.square(deviations, out=deviations))  # (3.5), safer than (3.10)
        var -= rounding**2  # (3.7) moves the centre to the exact mean
        checks.representable(var, "The variance of x")
        loglik = -n / 2 * (np.log(2 * np.pi * var) + 1)  # (3.6)
        return Estimate({"mean": x_bar + rounding, "var": var}, loglik)

    def error_root(self, sample: Sample, params: Params) -> Array:
        """The two standard errors, on a diagonal because the estimates are uncorrelated."""
        var, n = params["var"], sample.n
        return np.diag([np.sqrt(var / n), var * np.sqrt(2 / n)])  # the first is from (3.8)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        return rng.normal(params["mean"], np.sqrt(params["var"]), size)
