"""Logistic and Poisson regression, as in chapters 14 and 15, where z = intercept + X @ coef."""

from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Params, checks
from mlelib.fitting.result import Fit
from mlelib.fitting.sample import Sample, aligned
from mlelib.models.bernoulli import Bernoulli
from mlelib.models.irls import GeneralisedLinear
from mlelib.models.poisson import LARGE_COUNT, Poisson, log_factorial, log_poisson


class LogisticRegression(GeneralisedLinear):
    """The log-odds of a success are ``intercept + X @ coef``.

    The data are X and y, which is 0 or 1; or X, ``successes`` and ``trials``, which are whole
    numbers. X is as for ``LinearRegression``, and may hold categories. With trials, each row is
    one binomial observation, and the log-likelihood includes its binomial coefficient. A single
    number of trials stands for every row. ``fit.predict(X)`` gives the probability of a success,
    and ``fit.predict(X, trials)`` the mean number of them.

    Raises ``NotIdentifiedError`` if a column is redundant, and ``NoMaximumError`` if the
    columns separate successes from failures, even with ties on the dividing line.

    Examples
    --------
    >>> import mlelib as ml
    >>> fit = ml.fit(ml.LogisticRegression(), ["drug", "placebo"], [12, 7], [20, 20])
    >>> fit.labels, fit.predict(["placebo"]).round(3)
    (('intercept', 'coef[0=placebo]'), array([0.35]))
    """

    without_columns = Bernoulli

    def response(self, y: Any, *size: Any) -> dict[str, Array]:
        if not (sizes := self.size(*size)):
            return {"y": checks.binary(y, "y")}
        arrays = {"successes": checks.counts(y, "successes"), **sizes}
        y, trials = aligned(arrays).arrays
        checks.require(y <= trials, y, "successes", "that is more than the row's trials")
        return arrays

    def size(self, trials: Any = None) -> dict[str, Array]:
        if trials is None:
            return {}
        trials = checks.counts(trials, "trials")
        checks.require(trials > 0, trials, "trials", "a row needs a trial. Drop that row")
        return {"trials": trials}

    def mean(self, z: Array, trials: Any = 1) -> Array:
        return trials / (1 + np.exp(-z))

    def log_density(
        self, X: Array, y: Array, trials: Any = 1, *, intercept: float, coef: Array
    ) -> Array:
        z = intercept + X @ coef
        if not np.ndim(trials):
            # (14.5), with log(1 + e^z) split so that it neither overflows nor cancels.
            return (y - (z > 0)) * z - np.log1p(np.exp(-abs(z)))
        # Successes and failures are two Poisson counts, given their total. Unlike the binomial
        # coefficient, this form keeps its digits for billions of trials.
        successes = _log_poisson(y, np.log(trials) + scipy.special.log_expit(z))
        failures = _log_poisson(trials - y, np.log(trials) + scipy.special.log_expit(-z))
        return successes + failures - log_poisson(trials, trials)

    def residual(self, z: Array, y: Array, trials: Any = 1) -> tuple[Array, Array]:
        # The chance of the less likely outcome keeps its digits where p would round to 1.
        unlikely = 1 / (1 + np.exp(abs(z)))
        expected = trials * unlikely
        return y - trials * ~np.signbit(z) + np.copysign(expected, z), expected * (1 - unlikely)

    def intercept(self, sample: Sample) -> float:
        y, trials = sample.arrays[1], _size(sample)
        return np.log(sample.total(y)) - np.log(sample.total(trials - y))

    def sides(self, y: Array, trials: Any = 1) -> Array:
        return 1.0 * (y == trials) - (y == 0)

    def draw(self, rng: np.random.Generator, z: Array, params: Params, trials: Any = 1) -> Array:
        return rng.binomial(np.int64(trials), scipy.special.expit(z))

    def not_nested(self, smaller: Fit, larger: Fit) -> str | None:
        if isinstance(smaller.model, LogisticRegression) and isinstance(larger.model, type(self)):
            first, second = (fit.sample.total(_size(fit.sample)) for fit in (smaller, larger))
            if not np.isclose(first, second, rtol=1e-12):
                return "The fits use different numbers of trials. Give both the same."
        return super().not_nested(smaller, larger)


class PoissonRegression(GeneralisedLinear):
    """y is a Poisson count, and the log of its rate is ``intercept + X @ coef``.

    The data are X and y; or X, y and ``exposure``, such as the years for which each row was
    watched, by which the rate is multiplied. X is as for ``LinearRegression``, and may hold
    categories. ``fit.predict(X)`` gives the rate, which is the mean count for an exposure of 1,
    and ``fit.predict(X, exposure)`` the mean count for other exposures.

    Raises ``NotIdentifiedError`` if a column is redundant, and ``NoMaximumError`` if the
    columns pick out a group whose counts are all 0.

    Examples
    --------
    >>> import mlelib as ml
    >>> fit = ml.fit(ml.PoissonRegression(), [0, 0, 1, 1], [1, 3, 5, 7], [1, 1, 2, 2])
    >>> fit.predict([0, 1]).round(3), fit.predict([0, 1], [10, 10]).round(3)
    (array([2., 3.]), array([20., 30.]))
    """

    without_columns = Poisson

    def size(self, exposure: Any = None) -> dict[str, Array]:
        if exposure is None:
            return {}
        exposure = checks.vector(exposure, "exposure")
        rule = "it must be above 0. Pass the exposure itself, not its log, and drop rows with none"
        checks.require(exposure > 0, exposure, "exposure", rule)
        return {"exposure": exposure}

    def mean(self, z: Array, exposure: Any = 1) -> Array:
        return exposure * np.exp(z)

    def log_density(
        self, X: Array, y: Array, exposure: Any = 1, *, intercept: float, coef: Array
    ) -> Array:
        return _log_poisson(y, intercept + X @ coef + np.log(exposure))

    def residual(self, z: Array, y: Array, exposure: Any = 1) -> tuple[Array, Array]:
        mu = self.mean(z, exposure)
        return y - mu, mu

    def intercept(self, sample: Sample) -> float:
        return np.log(sample.total(sample.arrays[1]) / sample.total(_size(sample)))

    def sides(self, y: Array, exposure: Any = 1) -> Array:
        return -1.0 * (y == 0)

    def draw(self, rng: np.random.Generator, z: Array, params: Params, exposure: Any = 1) -> Array:
        return rng.poisson(self.mean(z, exposure))


def _log_poisson(y: Array, z: Array) -> Array:
    """The log-probability of y when the log of its mean is z."""
    mu = np.exp(z)
    terms = y * z - mu - log_factorial(y)  # (14.6)
    if y.max() < LARGE_COUNT:
        return terms
    return np.where(mu > 1, log_poisson(y, mu), terms)  # which keeps the digits of large counts


def _size(sample: Sample) -> Array:
    """Each row's trials or exposure."""
    return sample.arrays[2] if sample.arrays[2:] else np.ones(sample.rows)
