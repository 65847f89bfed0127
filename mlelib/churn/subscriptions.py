"""How long subscribers stay: the Kaplan-Meier curve and the beta-geometric model of chapter 21.

A subscriber with ``left`` 1 paid for exactly ``periods`` periods. One with ``left`` 0 has renewed
``periods`` times, and so lasts longer than that.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from mlelib.churn.population import hazards
from mlelib.fitting import Array, Estimate, Model, Params, checks
from mlelib.fitting.domains import Positive, Probability
from mlelib.fitting.errors import NoMaximumError, NotIdentifiedError
from mlelib.fitting.result import fit
from mlelib.fitting.sample import Sample, aligned, with_weights
from mlelib.fitting.uncertainty import normal_quantile

MOST_PERIODS = 100_000


def retention(periods: Any, left: Any, *, weights: Any = None, level: float = 0.95) -> pd.DataFrame:
    """The share of subscribers who pass each renewal, with no model: equation (21.3).

    Parameters
    ----------
    periods : array of shape (n,)
        The periods paid for by someone who left, or the renewals made by someone who has not.
    left : array of shape (n,)
        1 for someone who left, and 0 for someone still subscribed.
    weights : array of shape (n,), optional
        How many subscribers each row stands for.
    level : float
        The confidence level of the band, at each period separately.

    Returns
    -------
    pandas.DataFrame
        By period: how many were ``at_risk`` and ``left``; the share who remain, ``retention``;
        and its band, ``low`` to ``high``, which is Wilson's interval with Greenwood's variance.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.churn.retention([1, 1, 2, 2, 0], [1, 0, 1, 0, 0])["retention"].tolist()
    [0.75, 0.375]
    """
    z = normal_quantile(level)
    at_risk, leavers = _life_table(_read(periods, left, weights))
    share = np.cumprod(1 - leavers / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The size of a fully watched cohort that would give the same variance.
        n = (1 / share - 1) / np.cumsum(leavers / (at_risk * (at_risk - leavers)))
    n = np.where((share > 0) & (share < 1), n, at_risk / np.append(1, share[:-1]))
    centre = (n * share + z**2 / 2) / (n + z**2)
    reach = z * np.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2)
    band = {"low": (centre - reach).clip(0, share), "high": (centre + reach).clip(share, 1)}
    columns = {"at_risk": at_risk, "left": leavers, "retention": share, **band}
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(share) + 1, name="period"))


def project(
    periods: Any, left: Any, ahead: Any, *, weights: Any = None, level: float = 0.95
) -> pd.DataFrame:
    """Project retention and lifetime by `BetaGeometric`, or by its limit if subscribers are alike.

    Parameters
    ----------
    periods : array of shape (n,)
        As for `retention`.
    left : array of shape (n,)
        As for `retention`.
    ahead : int or list of int
        The periods to report, counted from a subscriber's start.
    weights : array of shape (n,), optional
        How many subscribers each row stands for.
    level : float
        The confidence level of the profile intervals. They assume that the model is right.

    Returns
    -------
    pandas.DataFrame
        For each of ``ahead``: ``retention``, from ``low`` to ``high``; and ``lifetime``, the mean
        number of those periods that are paid for, from ``lifetime_low`` to ``lifetime_high``.

    Examples
    --------
    >>> import mlelib as ml
    >>> table = ml.churn.project([1, 2, 3, 3], [1, 1, 1, 0], 12, weights=[369, 163, 86, 382])
    >>> table[["retention", "lifetime"]].round(2).to_numpy()
    array([[0.16, 4.31]])
    """
    ahead = _periods(np.atleast_1d(ahead), "ahead")
    fitted = fit(_FiniteBetaGeometric(), periods, left, weights=weights)
    rows = []
    for t in ahead:
        functions = lambda p, t=t: _survival(t, **p)[t], lambda p, t=t: _survival(t, **p)[:t].sum()
        rows.append([v for f in functions for v in (f(fitted.params), *fitted.interval(f, level))])
    columns = ["retention", "low", "high", "lifetime", "lifetime_low", "lifetime_high"]
    return pd.DataFrame(rows, pd.Index(ahead, name="period"), columns)


class BetaGeometric(Model):
    """Subscribers who each leave at every renewal with their own chance, from Beta(``a``, ``b``).

    The data are ``periods`` and ``left``, as for `retention`. ``fit.predict(periods)`` gives the
    share who last longer than each of ``periods``. ``fit.simulate`` gives a pair of such arrays,
    for subscribers who are watched about as long as the fitted ones.

    Raises
    ------
    NoMaximumError
        If the chance of leaving does not fall with time. `project` still works.

    Examples
    --------
    >>> import mlelib as ml
    >>> periods, left, counts = [1, 2, 3, 3], [1, 1, 1, 0], [369, 163, 86, 382]
    >>> fit = ml.fit(ml.churn.BetaGeometric(), periods, left, weights=counts)
    >>> fit.predict([12]).round(2), fit.model.expected_lifetime(fit.params)
    (array([0.16]), inf)
    """

    domains = {"a": Positive(1), "b": Positive(1)}
    discrete = True

    def read(self, periods: Any, left: Any) -> Sample:
        return _read(periods, left)

    def log_density(self, periods: Array, left: Array, a: float, b: float) -> Array:
        return _FiniteBetaGeometric().log_density(periods, left, **_finite(a, b))

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        fitted = fit(_FiniteBetaGeometric(), *sample.arrays, weights=sample.weights)
        mean, spread = fitted.params["mean"], fitted.params["spread"]
        if fitted.on_boundary:
            cause = "shrink together: subscribers seem to leave at their first renewal or never"
            if spread < 1:
                cause = f"grow together: the chance of leaving, {mean:.3g}, does not fall with time"
            raise NoMaximumError(
                f"The log-likelihood keeps rising, toward {fitted.loglik:.3f}, as a and b {cause}. "
                "churn.project works in that limit, and churn.retention needs no model."
            )
        size = 1 / spread - 1
        return Estimate({"a": mean * size, "b": (1 - mean) * size}, fitted.loglik)

    def predict(self, sample: Sample, params: Params, rows: Any) -> Array:
        periods = _periods(np.atleast_1d(rows), "periods")
        return _survival(periods.max(), **_finite(**params))[periods]

    def expected_lifetime(self, params: Params) -> float:
        """The mean number of periods paid for: equation (21.7), or infinity if ``a`` is at most 1.

        Parameters
        ----------
        params : mapping
            Such as ``fit.params``.
        """
        return 1 + params["b"] / (params["a"] - 1) if params["a"] > 1 else math.inf

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        at_risk, leavers = _life_table(sample)
        # Kaplan-Meier again, with the roles swapped, for how long a subscriber is watched.
        watched_on = np.cumprod(at_risk / np.append(sample.n, at_risk - leavers)[:-1])
        stays_on = _survival(len(at_risk), **_finite(**params))[1:]
        watched, stays = (np.searchsorted(-s, -rng.random(size)) for s in (watched_on, stays_on))
        return np.minimum(stays + 1, watched), (stays < watched).astype(int)


class _FiniteBetaGeometric(Model):
    """The same model by the mean and spread of `hazards`, whose edges are its limits."""

    domains = {"mean": Probability(0.2), "spread": Probability(0.2)}

    def read(self, periods: Any, left: Any) -> Sample:
        return _read(periods, left)

    def log_density(self, periods: Array, left: Array, mean: float, spread: float) -> Array:
        """The terms of equation (21.2): survive each earlier renewal, and then leave or not."""
        h = hazards(mean, spread, periods.max())
        with np.errstate(divide="ignore"):
            stayed = np.log1p(-h).cumsum()[periods - left]
            return stayed + np.where(left, np.log(h)[periods], 0)

    def solve(self, sample: Sample, near: Estimate | None) -> None:
        at_risk, leavers = _life_table(sample)
        if len(at_risk) < 2 or not leavers.any():
            raise NotIdentifiedError(
                "A projection needs someone who has left, and someone who has reached a second "
                "renewal. Use churn.retention until there is a longer history."
            )


def _finite(a: float, b: float) -> dict[str, float]:
    return {"mean": a / (a + b), "spread": 1 / (a + b + 1)}


def _survival(most: int, mean: float, spread: float) -> Array:
    """S(t) for t = 0, ..., most: equation (21.1)."""
    return np.cumprod(1 - hazards(mean, spread, most))


def _periods(values: Any, name: str) -> Array:
    periods = checks.counts(values, name)
    checks.require(periods <= MOST_PERIODS, periods, name, f"the limit is {MOST_PERIODS:,}")
    return periods.astype(np.intp)


def _read(periods: Any, left: Any, weights: Any = None) -> Sample:
    checks.same_order(periods, left, weights)
    periods, left = _periods(periods, "periods"), checks.binary(left, "left").astype(np.intp)
    sample = aligned({"periods": periods, "left": left})
    rule = "someone who left has paid for at least one period, so count from 1"
    checks.require(periods >= left, periods, "periods", rule)
    return with_weights(sample, weights)


def _life_table(sample: Sample) -> tuple[Array, Array]:
    """How many reached each of the renewals 1, 2, ..., and how many left at it."""
    periods, left = sample.arrays
    if not periods.any():
        raise NotIdentifiedError("Nobody has reached a renewal yet. Wait, or use a shorter period.")
    at_risk = np.bincount(periods, sample.counts)[::-1].cumsum()[::-1]
    return at_risk[1:], np.bincount(periods, sample.counts * left)[1:]
