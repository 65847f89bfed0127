"""The exponential distribution of Exercise 3.3, where ``rate`` is lambda."""

from typing import Any

import numpy as np

from mlelib.fitting import Array, Estimate, Model, Params, Sample, checks
from mlelib.fitting.domains import Positive
from mlelib.fitting.errors import NoMaximumError


class Exponential(Model):
    """Waiting times between events that happen at a constant ``rate``.

    Raises ``NoMaximumError`` if every wait is 0.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.fit(ml.Exponential(), [1, 2, 9]).params
    {'rate': 0.25}
    """

    domains = {"rate": Positive(1.0)}
    discrete = False

    def read(self, x: Any) -> Sample:
        waits = checks.vector(x, "x")
        rule = "a waiting time cannot be negative. Correct it or choose another model"
        checks.require(waits >= 0, waits, "x", rule)
        return Sample((waits,))

    def log_density(self, x: Array, rate: float) -> Array:
        return np.log(rate) - rate * x

    @np.errstate(over="ignore")
    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        x_bar, n = sample.mean(sample.arrays[0]), sample.n
        if x_bar == 0:
            raise NoMaximumError(
                "Every waiting time is 0, so the likelihood grows without bound as rate rises. "
                "Record the times more finely."
            )
        rate = 1 / x_bar
        checks.representable(rate, "The rate of x")
        return Estimate({"rate": rate}, n * (np.log(rate) - 1))

    def error_root(self, sample: Sample, params: Params) -> Array:
        """The standard error: one over the root of the information, n / rate**2."""
        return np.array([[params["rate"] / np.sqrt(sample.n)]])

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        return rng.exponential(1 / params["rate"], size)
