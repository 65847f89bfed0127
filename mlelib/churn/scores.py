"""How well a forecast of a yes-or-no outcome did. Rows are matched by position."""

from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, checks
from mlelib.fitting.sample import aligned


def auc(outcome: Any, score: Any) -> float:
    """The chance that a case that happened outscores one that did not, a tie counting a half.

    Parameters
    ----------
    outcome : array of shape (n,)
        1 or True for each case that happened, and otherwise 0 or False. It needs both.
    score : array of shape (n,)
        Any numbers.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.churn.auc([0, 0, 1, 1], [10, 30, 30, 50])
    0.875
    """
    happened, score = _pair(outcome, score, "score")
    if happened.all() or not happened.any():
        raise ValueError(f"Every outcome is {happened[0]:d}, and the AUC needs both 0 and 1.")
    return float(placements(happened, score)[happened].mean())


def log_loss(outcome: Any, p: Any) -> float:
    """The mean of -log(the probability that was given to what happened). Lower is better.

    Parameters
    ----------
    outcome : array of shape (n,)
        1 or True for each case that happened, and otherwise 0 or False.
    p : array of shape (n,)
        The probability that was given to each happening. A certainty that is wrong costs infinity.

    Examples
    --------
    >>> import mlelib as ml
    >>> round(ml.churn.log_loss([0, 1], [0.5, 0.5]), 4)
    0.6931
    """
    return float(log_losses(*_probabilities(outcome, p)).mean())


def brier(outcome: Any, p: Any) -> float:
    """The mean squared difference between ``outcome`` and its probability ``p``. Lower is better.

    Parameters
    ----------
    outcome : array of shape (n,)
        1 or True for each case that happened, and otherwise 0 or False.
    p : array of shape (n,)
        The probability that was given to each happening.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.churn.brier([0, 1], [0.5, 1.0])
    0.125
    """
    happened, p = _probabilities(outcome, p)
    return float(np.mean((happened - p) ** 2))


def placements(happened: Array, score: Array) -> Array:
    """For each case, the share of those with the other outcome that it is rightly ranked against.

    Their mean over either outcome is the AUC, and their spread gives its standard error.
    """
    _, level = np.unique(score, return_inverse=True)
    ones, zeros = np.bincount(level, happened), np.bincount(level, ~happened)
    zeros_below = (zeros.cumsum() - zeros / 2) / zeros.sum()
    ones_above = 1 - (ones.cumsum() - ones / 2) / ones.sum()
    return np.where(happened, zeros_below[level], ones_above[level])


def log_losses(happened: Array, p: Array) -> Array:
    """Each case's term of the log loss."""
    with np.errstate(divide="ignore"):
        return -np.where(happened, np.log(p), np.log1p(-p))


def mean_interval(*groups: Array) -> Array:
    """The first group's mean and 95% interval. On each outcome's `placements`, it is DeLong's."""
    with np.errstate(invalid="ignore"):
        error = np.sqrt(sum(terms.var(ddof=1) / len(terms) for terms in groups))
    reach = scipy.special.stdtrit(min(map(len, groups)) - 1, 0.975) * error
    return groups[0].mean() + np.array([0, -reach, reach])


def _pair(outcome: Any, values: Any, name: str) -> tuple[Array, Array]:
    checks.same_order(outcome, values)
    columns = {"outcome": checks.binary(outcome, "outcome"), name: checks.vector(values, name)}
    outcome, values = aligned(columns).arrays
    return outcome == 1, values


def _probabilities(outcome: Any, p: Any) -> tuple[Array, Array]:
    happened, p = _pair(outcome, p, "p")
    checks.require((p >= 0) & (p <= 1), p, "p", "a probability must lie between 0 and 1")
    return happened, p
