"""The working scale: log for an entry with one limit, logit for one with two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# The working value that stands for an edge of the range: exp(-EDGE) is exactly 0.
EDGE = 1000.0
# One step may move an entry on a log or logit scale by this much: a factor of about 150.
REACH = 5


class Scale:
    """Converts between values, each from ``low`` to ``high``, and a *point* with no limits."""

    def __init__(self, low: Any, high: Any) -> None:
        low, high = np.asarray(low, dtype=float), np.asarray(high, dtype=float)
        # Working values run from the limit nearer 0, beside which floats are finer.
        upward = np.abs(low) <= np.abs(high)
        near, far = np.where(upward, low, high), np.where(upward, high, low)
        self.bounded, self.two_sided = np.isfinite(near), np.isfinite(far)
        self._origin = np.where(self.bounded, near, 0)
        self._span = np.where(self.two_sided, far - self._origin, np.sign(far))

    @np.errstate(all="ignore")
    def values(self, points: Array) -> Array:
        """The values at a point, or at each row of ``points``."""
        share = 1 / (np.exp(-points) + self.two_sided)  # with one limit, this is exp(points)
        return np.where(self.bounded, self._origin + self._span * share, points)

    @np.errstate(all="ignore")
    def point(self, values: Array) -> Array:
        """The point that has these values."""
        share = (values - self._origin) / self._span
        odds = np.where(self.two_sided, share / (1 - share), share)
        return np.where(self.bounded, np.log(odds).clip(-EDGE, EDGE), values)

    def jacobian(self, point: Array) -> Array:
        """The derivative of each value with respect to its own entry of the point."""
        share = (self.values(point) - self._origin) / self._span
        return np.where(self.bounded, self._span * share * (1 - share * self.two_sided), 1)

    def on_edge(self, point: Array) -> Array:
        """Which entries are at a limit of their range."""
        return self.bounded & (np.abs(point) >= EDGE)

    def reach(self, moves: Array) -> Array:
        """How far each move goes on the log and logit scales, as a share of what is allowed."""
        return np.abs(moves * self.bounded).max(axis=-1) / REACH

    def resolution(self, point: Array) -> Array:
        """The smallest move of each entry that floating point lets change its value."""
        through_value = np.abs(np.spacing(self.values(point)) / self.jacobian(point))
        return np.fmax(np.spacing(np.abs(point)), through_value.clip(max=1))
