"""A fitted model away from its data: its height there, and whether that is a probability."""

import numpy as np

from mlelib.fitting import Array
from mlelib.fitting.result import Fit

LONGEST_SUM = 100_000


def log_density(fit: Fit, points: Array) -> Array:
    """The log-density at points of our own choosing; -infinity where the formula fails."""
    data = fit.sample.arrays[0]
    with np.errstate(all="ignore"):
        rows = points.reshape(-1, *data.shape[1:]).astype(data.dtype)
        logs = fit.model.log_density(rows, **fit.params)
    return np.where(np.isfinite(logs), logs, -np.inf)


def is_pointwise(fit: Fit) -> bool:
    """Whether a row's log-density depends on that row alone, and so can be drawn as a curve."""
    data = fit.sample.arrays[0]
    try:
        alone, together = log_density(fit, data[::2]), log_density(fit, data)[::2]
        return fit.model.independent and np.allclose(alone, together)
    except (ValueError, IndexError):
        return False


def is_discrete(fit: Fit) -> bool:
    """Whether a model of one variable gives probabilities, and not a density.

    Whole numbers do not settle it, as measurements are rounded, and a user's formula does not
    say. So we look at what the formula does between the whole numbers. Where that cannot tell
    the two apart, they draw the same curve.
    """
    data = fit.sample.arrays[0]
    x = np.unique(data).astype(float)
    if fit.model.discrete is not None:
        return fit.model.discrete
    if (x % 1).any():
        return False
    if abs(np.exp(log_density(fit, x)).sum() - 1) < 1e-9:
        return True
    try:
        if np.isinf(fit.log_density(np.unique(data, axis=0) + 0.5)).all():
            return True
        # A factorial written with the gamma function is infinite at each negative whole number.
        if np.isinf(log_density(fit, np.array([-2, -1.5, -1]))).tolist() == [True, False, True]:
            return True
    except (ValueError, TypeError, IndexError):
        return True  # the model refuses anything but counts

    def miss(starts: Array) -> float:
        """How near to 1 the values in steps of 1 add up, from the best of these starts."""
        sums = [np.exp(log_density(fit, s + np.arange(LONGEST_SUM))).sum() for s in starts]
        return float(np.abs(np.array(sums) - 1).min())

    # Probabilities add up to 1 on the whole numbers alone. A density does as well between them.
    starts = np.unique([0, 1, x[0]])
    with np.errstate(over="ignore"):
        between = miss(np.concatenate([starts - 0.5, starts + 0.5]))
        return 100 * miss(starts) + 1e-9 < min(between, 1)
