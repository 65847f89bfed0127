"""The BG/NBD formulas of chapter 22, in parameters that stay finite in the model's limits.

Throughout, a customer made ``x`` repeat purchases, the last of them at time ``t`` after their
first purchase, and has been watched for a time ``age``. Each is an array of shape (n,).
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from mlelib.fitting import Array, Sample

MOST_NODES = 3000
# Below this, the derivative of log(1 + z) / z cancels, and four terms of its series are exact.
SERIES_BELOW = 1e-3
# The log of a number that can still be squared.
LARGEST_LOG = 300


def hazards(mean: float, spread: float, most: int) -> Array:
    """The chance of leaving at flip j = 0, ..., most, for those who are left: equation (21.6).

    It is a / (a + b + j - 1), with mean = a / (a + b) and spread = 1 / (a + b + 1).
    """
    later = (1 - spread) / (1 - spread + np.arange(1, most) * spread)
    return mean * np.concatenate([[0, 1], later])[: most + 1]


class Population(NamedTuple):
    """How a shop's customers buy and drop out."""

    rate: float  # r / alpha, the mean rate of buying
    rate_spread: float  # 1 / r, which is 0 if all customers share one rate
    dropout: float  # a / (a + b), the mean chance of dropping out after a purchase
    dropout_spread: float  # 1 / (a + b + 1): 0 if all share one chance, 1 if each has 0 or 1

    def log_density(self, x: Array, t: Array, age: Array) -> Array:
        """The log of L_alive + L_gone, equation (22.3)."""
        shared = np.append(0, self._log_factors(x.max()).cumsum())
        return shared[x] + np.logaddexp(*self._alive_and_gone(x, t, age))

    def p_alive(self, x: Array, t: Array, age: Array) -> Array:
        """The probability that a customer has not dropped out, equation (22.4)."""
        alive, gone = self._alive_and_gone(x, t, age)
        return scipy.special.expit(alive - gone)

    def churn_log_odds(self, x: Array, t: Array, age: Array, horizon: float) -> Array:
        """The log-odds of no purchase within the horizon, equation (22.5)."""
        alive, gone = self._alive_and_gone(x, t, age)
        silent = self.log_silent(x, age, horizon)
        return np.logaddexp(gone - alive, silent) - np.log(-np.expm1(silent))

    def purchases_if_any(self, x: Array, age: Array, horizon: float) -> Array:
        """The expected number of purchases within the horizon, given that there is one.

        Someone alive, with dropout chance p, expects P(a purchase within p * horizon) / p.
        The usual closed form for its mean over p is 0/0 at a = 1, and overflows for a frequent
        buyer. Gaussian quadrature does neither.
        """
        expected, h = np.empty(len(x)), hazards(self.dropout, self.dropout_spread, x.max() + 1)
        order = np.argsort(x)
        for rows in np.split(order, np.flatnonzero(np.diff(x[order])) + 1):
            count = x[rows[0]]
            ages, back = np.unique(age[rows], return_inverse=True)
            # The integrand falls over a width of 1 / reach, and n nodes resolve about 1 / n^2.
            reach = horizon * self._rate_given(count + 1, ages[0])
            nodes = 8 + int(6 * math.sqrt(reach))
            if nodes > MOST_NODES:
                raise ValueError(f"A horizon of {horizon:g} is too far ahead. Shorten it.")
            spread = self.dropout_spread / (1 + count * self.dropout_spread)
            chances, weights = _beta_quadrature(h[count + 1], spread, nodes)
            each = np.expm1(self.log_silent(count, ages[:, None], chances * horizon)) / chances
            means = each @ weights / np.expm1(self.log_silent(count, ages, horizon))
            expected[rows] = means[back]
        return np.maximum(expected, 1)  # which only rounding could take it below

    def loglik_and_gradient(self, sample: Sample) -> tuple[float, Array]:
        """The log-likelihood of a weighted sample, and its gradient in these four numbers."""
        most = sample.arrays[0].max()
        j, h = np.arange(most), hazards(self.dropout, self.dropout_spread, most)

        def endings(block: Sample) -> tuple[float, Array, Array]:
            x, t, age = block.arrays
            waited, waited_slope = self._wait_cost_and_slope(x, age)
            stopped, stopped_slope = self._wait_cost_and_slope(x, t)
            with np.errstate(divide="ignore"):
                alive, gone = np.log1p(-h)[x] - waited, np.log(h)[x] - stopped
            either = np.logaddexp(alive, gone)
            p_alive = np.exp(alive - either)
            by_rate = -waited_slope * p_alive - stopped_slope * (1 - p_alive)
            by_hazard = np.exp(np.minimum(-stopped - either, LARGEST_LOG))
            by_hazard *= -np.expm1(stopped - waited)
            by_hazard = np.bincount(x, block.weights * by_hazard, most + 1)
            return block.total(either), block.total(by_rate), by_hazard

        loglik, by_rate, by_hazard = sample.sum_blocks(endings)
        # Factor j appears once for every customer with more than j repeats.
        uses = np.bincount(sample.arrays[0], sample.weights)[:0:-1].cumsum()[::-1]
        by_rate += [uses.sum() / self.rate, uses @ (j / (1 + j * self.rate_spread))]
        by_hazard[:-1] -= uses / (1 - h[:-1])
        by_mean = by_hazard @ hazards(1, self.dropout_spread, most)
        by_spread = by_hazard[2:] @ (-j[1:] / (1 + j[:-1] * self.dropout_spread) ** 2)
        gradient = np.array([*by_rate, by_mean, self.dropout * by_spread])
        return loglik + self._log_factors(most) @ uses, gradient

    def _log_factors(self, most: int) -> Array:
        """For each j below ``most``, the log of: stay after repeat j, then buy again."""
        stay = 1 - hazards(self.dropout, self.dropout_spread, most)[:-1]
        with np.errstate(divide="ignore"):
            return np.log(stay * self._rate_given(np.arange(most), 0))

    def _alive_and_gone(self, x: Array, t: Array, age: Array) -> tuple[Array, Array]:
        """The logs of L_alive and L_gone, less the factors that they share."""
        h = hazards(self.dropout, self.dropout_spread, x.max())
        with np.errstate(divide="ignore"):
            alive = np.log1p(-h)[x] + self.log_silent(x, 0, age)
            return alive, np.log(h)[x] + self.log_silent(x, 0, t)

    def _rate_given(self, x: Array | int, age: Array | float) -> Any:
        """(r + x) / (alpha + age): the mean rate of those alive with this history."""
        return self.rate * (1 + x * self.rate_spread) / (1 + self.rate * self.rate_spread * age)

    def log_silent(self, x: Array, age: Array | float, horizon: Array | float) -> Array:
        """-(r + x) log(1 + horizon / (alpha + age)): log P(alive, and buys nothing so long)."""
        z = self._rate_given(0, age) * self.rate_spread * horizon
        return -self._rate_given(x, age) * horizon * _log_ratio(z)

    def _wait_cost_and_slope(self, x: Array, time: Array) -> tuple[Array, Array]:
        """(r + x) log(1 + time / alpha), and its gradient in the rate and its spread."""
        y = self.rate * time
        z = self.rate_spread * y
        shrink, ratio, pace = 1 / (1 + z), _log_ratio(z), (1 + x * self.rate_spread) * time
        ratio_slope = (shrink - ratio) / np.maximum(z, SERIES_BELOW)
        near = z[z < SERIES_BELOW]
        ratio_slope[z < SERIES_BELOW] = -1 / 2 + near * (2 / 3 - near * (3 / 4 - near * 4 / 5))
        slope = np.array([pace * shrink, y * (x * shrink + y * ratio_slope)])
        return self.rate * pace * ratio, slope


def _log_ratio(z: Array) -> Array:
    """log(1 + z) / z, and its limit of 1 at z = 0."""
    z = np.maximum(z, 1e-300)
    return np.log1p(z) / z


def _beta_quadrature(mean: float, spread: float, nodes: int) -> tuple[Array, Array]:
    """Gauss-Jacobi nodes and weights for a Beta distribution, from its three-term recurrence.

    SciPy's own overflow for large a or b, and do not reach the limits in which either is 0.
    """
    i = np.arange(2, 2 * nodes)
    shares = (i // 2 * spread + i % 2 * mean * (1 - spread)) / (1 + (i - 2) * spread)
    shares = np.concatenate([[0, mean], shares])
    steps = np.concatenate([[0], shares[1:] * (1 - shares[:-1])])
    even, odd = steps[::2], steps[1::2]
    points, vectors = scipy.linalg.eigh_tridiagonal(even + odd, np.sqrt(odd[:-1] * even[1:]))
    # A node at 0 would give 0/0, and one this close to it gives the limit exactly.
    return np.maximum(points, 1e-100), vectors[0] ** 2
