"""The profile likelihood of any function g of the parameters.

It maximises the log-likelihood less a penalty on the distance from g to a target. All points with
the same g pay the same penalty, so the winner is the best of them, and lies exactly on the profile.
It falls a little short of the target, and far short if g can go no further.
"""

from dataclasses import replace

import numpy as np

from mlelib import search
from mlelib.fitting.checks import Array
from mlelib.fitting.maximum import Maximum
from mlelib.fitting.profile import Profile, Stop
from mlelib.fitting.uncertainty import LEAST_DIGITS, Function, length

# The penalty for not moving at all is half of this, which is well beyond the usual cut-offs.
STIFFNESS = 16
ANY = (-np.inf, np.inf)
# The share of a standard error over which g's gradient is measured.
SHORT = 1e-2
# Where to look at g: as shares of the way to the cut-off, and toward an edge on a log scale.
SHARES, LADDER = np.array([0.5, 0.9, 3, -0.5, -0.9, -3]), np.arange(0.0, 36, 2)
# A function or a profile is regular if it is within this share of a line or a parabola.
REGULAR = 0.1


class Squashed(search.Scale):
    """A working scale that brings an infinite estimate to 0. It keeps every value in order."""

    def __init__(self, estimate: float, unit: float) -> None:
        super().__init__(*ANY)
        self.sign, self.unit = -np.sign(estimate), unit if 0 < unit < np.inf else 1

    def point(self, values: Array) -> Array:
        return self.sign * np.exp(self.sign * np.arcsinh(values / self.unit))

    def values(self, points: Array) -> Array:
        return self.sign * np.sinh(np.log(np.maximum(self.sign * points, 0))) * self.unit


class FunctionProfile(Profile):
    """The profile of ``function``, whose values are known to lie within ``limits``."""

    def __init__(self, best: Maximum, function: Function, limits: tuple = ANY) -> None:
        super().__init__(best, float(function(best.estimate.params)), limits)
        if np.isinf(self.estimate):
            inside = best.layout.params(best.objective.off_edges(best.point))
            self.scale = Squashed(self.estimate, abs(function(inside)))
            self.peak = self.peak._replace(t=0.0)
        self.function, on_edge = function, best.layout.scale.on_edge(best.point)
        gradient, walled = self._gradient(best.point), best.held & ~on_edge
        # The places to look lie on the lines along which g changes fastest, or one entry does,
        lines = np.vstack([gradient, best.axes.T])
        lines = lines[length(lines) > 0]
        lines = lines / length(lines)[:, None]
        widths = search.width_axes(best.objective, best.point, walled)
        self.lines = np.vstack([lines @ best.axes, widths])
        #: If g were linear, its change along each line.
        self.rates = lines @ gradient
        #: How the point moves with t, once `start` has found that all is regular.
        self.trend: Array | None = None
        # and inward from the edges, for each entry that is on one and for all of them together.
        masks = np.vstack([np.diag(on_edge)[on_edge], on_edge])[: 2 * on_edge.sum()]
        rungs = best.objective.inside + np.sign(best.point) * LADDER[:, None]
        self.inward = [np.where(mask, rung, best.point) for mask in masks for rung in rungs]
        self.step = float(length(gradient))
        if not self.step:
            self.held[walled] = [self._at(best.point + each) != self.peak.t for each in widths]
            changes = abs(self._places(1)[1])
            self.step = changes.max(initial=0, where=changes < np.inf) / STIFFNESS

    def _at(self, point: Array) -> float:
        try:
            return float(self.scale.point(self.function(self.best.layout.params(point))))
        except (ArithmeticError, ValueError):  # the search tries impossible values on purpose
            return np.nan

    def _gradient(self, point: Array) -> Array:
        changes = [self._at(point + h) - self._at(point - h) for h in SHORT * self.best.axes]
        return np.nan_to_num(np.divide(changes, 2 * SHORT), posinf=0, neginf=0)

    def _places(self, reach: float) -> tuple[list[Array], Array]:
        """Points around the estimate, and how much g has changed at each."""
        points = [self.peak.point + reach * k * line for line in self.lines for k in SHARES]
        points += self.inward
        return points, np.array([self._at(point) for point in points]) - self.peak.t

    def error(self, stop: Stop) -> float:
        # The gradient leaves out the entries on an edge, which may matter most.
        travelled = abs(stop.t - self.peak.t) * self.best.held.any()
        return max(float(length(self._gradient(stop.point))), travelled / 2) or self.step

    def _regular_trend(self, reach: float, changes: Array) -> Array | None:
        """The way straight to the cut-off, if g is nearly linear and the profile a parabola."""
        if self.best.held.any() or not self.rates.any():
            return None
        bends = changes.reshape(len(self.rates), -1) / (abs(reach) * SHARES) - self.rates[:, None]
        if not abs(bends).max() < REGULAR * self.step:
            return None
        fall = self.peak.loglik - self.best.objective.loglik(
            self.peak.point + reach * self.lines[0]
        )
        return self.lines[0] / self.step if abs(2 * fall / reach**2 - 1) < REGULAR else None

    def start(self, side: int, cut: float) -> Stop:
        # Looking all round first finds the right branch of a function such as max(a, b).
        reach = np.sqrt(2 * (self.peak.loglik - cut))
        points, changes = self._places(reach)
        self.trend = self._regular_trend(side * reach, changes)
        if self.trend is not None:
            return self.peak
        stop, gains = self.peak, side * changes
        for i in np.argsort(-gains)[: np.count_nonzero(gains > 0)]:
            if (loglik := self.best.objective.loglik(points[i])) > cut:
                stop = Stop(self._at(points[i]), loglik, points[i])
                break
        nudges = SHORT * np.vstack([self.lines, -self.lines, np.diag(self.best.held)])
        if any(self._at(stop.point + nudge) != stop.t for nudge in nudges):
            return stop
        if not (gains > abs(stop.t - self.peak.t) + LEAST_DIGITS * np.spacing(abs(stop.t))).any():
            return stop._replace(failure="flat")
        if stop is self.peak and self.inward:
            return stop  # on an edge, no nudge moves an entry at all
        raise ValueError(
            "The function is flat in one place and changes further on, as rounding would make it. "
            "Take the interval of the smooth quantity, and round its ends."
        )

    def move(self, stop: Stop, step: float, share: float = 1) -> Stop:
        best, objective, target = self.best, self.best.objective, stop.t + share * step
        width = abs(step) / np.sqrt(STIFFNESS + 2 * self.distance(stop) ** 2)
        guess = stop.point
        if stop is self.peak and self.trend is not None:
            # Set out from where the climb should end, and aim past it by what it will fall short.
            guess = stop.point + share * step * self.trend
            target += share * step * (width / self.step) ** 2

        def penalty(point: Array) -> float:
            return np.square((self._at(point) - target) / width) / 2

        penalised = replace(
            objective,
            terms=lambda point: np.append(objective.terms(point), -penalty(point)),
            rows=objective.rows + 1,
            weights=None if objective.weights is None else np.append(objective.weights, 1),
            derivatives=None,
            broadcasts=False,
        )
        # The penalty narrows the peak across g, so the axes shrink in that direction.
        pull = self._gradient(stop.point) / width
        shrink = np.hypot(1, length(pull))
        axes = best.axes - np.outer(pull, pull @ best.axes) / (shrink * (shrink + 1))
        result = search.maximise_near(penalised, guess, axes=None if best.held.any() else axes)
        if result.loglik == -np.inf:
            return stop
        t, failure = self._at(result.point), result.failure and result.failure.kind
        loglik = result.loglik + penalty(result.point)
        return Stop(t, loglik, result.point, failure, gradient=(t - target) / width**2)
