"""The BG/NBD model of chapter 22. Its formulas are in population.py."""

import math
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mlelib.churn.limits import FiniteBGNBD
from mlelib.churn.population import Population
from mlelib.fitting import Array, Estimate, Model, Params, Sample
from mlelib.fitting.domains import Positive
from mlelib.fitting.errors import NoMaximumError, NotIdentifiedError


class BGNBD(Model):
    """Customers who buy at random times, and may leave for good after any repeat purchase.

    Rates of buying vary between customers as Gamma(``r``, rate ``alpha``), and chances of
    leaving as Beta(``a``, ``b``). The data are a ``table`` from `summarize`, or any with its
    columns ``repeats``, ``recency`` and ``age``; ``alpha`` and a ``horizon`` are in its unit of
    time. ``fit.simulate`` gives such a table, with ages drawn from the fitted ones.

    If nobody seems to leave, ``a`` is 0 and ``b`` means nothing. It is reported as 1, and both
    are in ``on_boundary``. The same holds, with the names swapped, if everyone leaves at once.

    Raises
    ------
    NoMaximumError
        If the best fit is a limit, such as customers who are all alike. `forecast` still works.
    NotIdentifiedError
        If too few purchases have been repeated to determine ``a`` and ``b``.

    Examples
    --------
    >>> import mlelib as ml
    >>> orders = ml.churn.read_orders(ml.datasets.cdnow(), customer="customer_id", time="date")
    >>> table = ml.churn.summarize(orders, as_of="1997-09-30")
    >>> fit = ml.fit(ml.churn.BGNBD(), table)
    >>> {name: round(value, 2) for name, value in fit.params.items()}
    {'r': 0.24, 'alpha': 30.9, 'a': 0.79, 'b': 2.43}
    >>> fit.model.p_no_purchase(table.head(3), fit.params, horizon=273).round(2)
    array([0.45, 0.88, 0.86])
    """

    domains = {"r": Positive(1), "alpha": Positive(1), "a": Positive(1), "b": Positive(1)}

    def read(self, table: Any) -> Sample:
        return FiniteBGNBD().read(table)

    def log_density(self, x: Array, t: Array, age: Array, **params: float) -> Array:
        return _population(params).log_density(x, t, age)

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        params, loglik, *_ = FiniteBGNBD().solve(sample, near)
        (rate, rate_spread, mean, spread), (x, t, age) = params.values(), sample.arrays
        chances = np.max(x - (t == age))  # to leave, not counting one that came only today
        limit = f"The log-likelihood keeps rising, toward {loglik:.3f}, as "
        remedy = " churn.forecast works in that limit."
        if rate_spread == 0:
            cause = "r and alpha grow together: the customers look alike in how often they buy."
            raise NoMaximumError(limit + cause + remedy)
        rates = {"r": 1 / rate_spread, "alpha": 1 / (rate_spread * rate)}
        if chances > 0 and mean in (0, 1):
            return Estimate(rates | {"a": mean, "b": 1 - mean}, loglik, {"a": True, "b": True})
        if chances < 2:
            raise NotIdentifiedError(
                "Nobody has been watched after a second repeat purchase, so the data cannot tell "
                "a from b. Use a longer history, or churn.forecast, which does without them."
            )
        if spread == 0:
            cause = "a and b grow together: the customers look alike in their chance of leaving."
            raise NoMaximumError(limit + cause + remedy)
        if spread == 1:
            cause = "a and b shrink together: customers seem to leave after one repeat or never."
            raise NoMaximumError(limit + cause + remedy)
        size = 1 / spread - 1
        return Estimate(rates | {"a": mean * size, "b": (1 - mean) * size}, loglik)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        r, alpha, a, b = (params[name] for name in self.domains)
        shares = None if sample.weights is None else sample.weights / sample.n
        age = rng.choice(sample.arrays[2], size, p=shares)
        p = rng.beta(a, b, size) if a and b else a / (a + b)
        # Draw the purchases of someone who never leaves, and keep those up to the last flip.
        unending = rng.poisson(rng.gamma(r, age / alpha))
        x = np.minimum(unending, rng.geometric(np.maximum(p, np.finfo(float).eps), size))
        t = np.where(x > 0, age * rng.beta(np.maximum(x, 1), unending - x + 1), 0)
        return pd.DataFrame({"repeats": x, "recency": age - t, "age": age})

    def p_alive(self, table: Any, params: Params) -> Array:
        """The probability that each customer has not left.

        Parameters
        ----------
        table : pandas.DataFrame
            From `summarize`.
        params : mapping
            Such as ``fit.params``.
        """
        return _checked(params).p_alive(*self.read(table).arrays)

    def p_no_purchase(self, table: Any, params: Params, horizon: float) -> Array:
        """The probability that each customer buys nothing in the horizon.

        Parameters
        ----------
        table : pandas.DataFrame
            From `summarize`.
        params : mapping
            Such as ``fit.params``.
        horizon : float
            The time ahead, in the table's unit.
        """
        population, (x, t, age) = _checked(params, horizon), self.read(table).arrays
        return scipy.special.expit(population.churn_log_odds(x, t, age, horizon))

    def expected_purchases(self, table: Any, params: Params, horizon: float) -> Array:
        """The mean number of purchases by each customer in the horizon.

        Parameters
        ----------
        table : pandas.DataFrame
            From `summarize`.
        params : mapping
            Such as ``fit.params``.
        horizon : float
            The time ahead, in the table's unit.
        """
        population, (x, t, age) = _checked(params, horizon), self.read(table).arrays
        buys = scipy.special.expit(-population.churn_log_odds(x, t, age, horizon))
        return buys * population.purchases_if_any(x, age, horizon)


def _population(params: Params) -> Population:
    r, alpha, a, b = (np.float64(params[name]) for name in BGNBD.domains)
    return Population(r / alpha, 1 / r, a / (a + b), 1 / (a + b + 1))


def _checked(params: Params, horizon: float = 1) -> Population:
    r, alpha, a, b = (params[name] for name in BGNBD.domains)
    if not (min(r, alpha, a + b) > 0 and min(a, b) >= 0 and math.isfinite(r + alpha + a + b)):
        raise ValueError(
            f"params is {dict(params)}. All must be finite and positive, except that one of "
            "a and b may be 0."
        )
    if not 0 < horizon < math.inf:
        raise ValueError(f"horizon is {horizon}, but must be a finite time above 0.")
    return _population(params)
