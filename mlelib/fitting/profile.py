"""The profile likelihood: the best that can be done with one entry held at a chosen value.

A profile is followed outward from the estimate in steps, and each climb starts from the last.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mlelib import search
from mlelib.fitting.checks import Array
from mlelib.fitting.errors import FitError
from mlelib.fitting.likelihood import maximise
from mlelib.fitting.maximum import Maximum
from mlelib.fitting.parameters import Index
from mlelib.fitting.uncertainty import length, pick

# Rival peaks are sought in fits this small. In larger ones they are rare, and costly to look for.
FEW_ENTRIES, FEW_OBSERVATIONS = 9, 200


class Stop(NamedTuple):
    """A point on a profile, where the quantity is ``t`` on its working scale."""

    t: float
    loglik: float
    point: Array
    #: The kind of failure, if the climb to this point met one.
    failure: str | None = None
    #: The profile's derivative in t, if the climb revealed it.
    gradient: float = 0.0
    previous: "Stop | None" = None


class Profile:
    """The profile of a quantity that the model has a ``formula`` for, or else that is fixed."""

    def __init__(self, best: Maximum, estimate: float, limits: tuple, formula: Any = None) -> None:
        self.best, self.estimate, self.limits, self.formula = best, estimate, limits, formula
        self.scale = search.Scale(*limits)
        t = float(self.scale.point(np.array(estimate)))
        self.peak = Stop(t, best.estimate.loglik, best.point)
        #: About one standard error of t, and a value of t that is on no edge.
        self.step, self.inside = float(bool(formula)), 0.0
        #: The entries on a boundary that decide the quantity, if no others have a say.
        self.held = np.zeros_like(best.held)

    def value(self, t: float) -> float:
        """The quantity in its own units."""
        return self.estimate if t == self.peak.t else float(self.scale.values(np.array(t)))

    def distance(self, stop: Stop) -> float:
        """How far a stop lies below the peak, in standard errors."""
        return (2 * max(self.peak.loglik - stop.loglik, 0)) ** 0.5

    def error(self, stop: Stop) -> float:
        """About one standard error of t, near a stop."""
        return self.step

    def start(self, side: int, cut: float) -> Stop:
        """Where to set out from toward ``side``. Its log-likelihood is above ``cut``."""
        if not (self.scale.on_edge(np.array(self.peak.t)) and side * self.peak.t < 0):
            return self.peak
        # An edge is infinitely far away on the working scale, so come toward it from inside.
        for stride in 2.0 ** np.arange(11) - 1:
            stop = self.move(self.peak._replace(t=self.inside - side * stride), 0)
            if stop.loglik > cut:
                break
        return stop

    def move(self, stop: Stop, step: float, share: float = 1) -> Stop:
        """Go a ``share`` of a ``step``."""
        t = stop.t + share * step
        return Stop(t, self.formula(self.value(t)) if self.formula else -np.inf, stop.point)

    def rival(self, stop: Stop) -> Stop:
        """The best point with the same t that other starts can find."""
        return stop


class EntryProfile(Profile):
    """The profile of one entry of the point, which is set to t while the others climb."""

    def __init__(self, best: Maximum, name: str, index: Index) -> None:
        domain, self.entry = best.layout.domains[name], (name, index)
        super().__init__(best, pick(best.estimate.params, self.entry), (domain.low, domain.high))
        self.chosen = best.layout.direction(name, index) != 0
        self.inside = best.objective.inside[self.chosen].item()
        self.held, self.trend, self.axes = best.held & self.chosen, 0 * best.point, None
        moves = best.axes[:, self.chosen]
        self.step = float(length(moves.ravel()))
        if not best.held.any():
            # Turn the axes so that only the first one moves this entry.
            turned = np.linalg.qr(moves, mode="complete")[0].T @ best.axes
            self.trend, self.axes = turned[0] / turned[0, self.chosen], turned[1:] * ~self.chosen
        elif self.held.any():
            self.step = float(search.widths(best.objective, best.point, self.chosen).sum())

    def move(self, stop: Stop, step: float, share: float = 1) -> Stop:
        objective, t, before = self.best.objective, stop.t + share * step, stop.previous
        guess = np.where(self.chosen, t, stop.point + self.trend * share * step)
        if before and before.t != stop.t:
            change = stop.point - before.point
            straight = stop.point + change * (t - stop.t) / (stop.t - before.t)
            # A ridge that bends on a log scale is often straight in this entry's own units.
            last, coming = np.diff([self.value(each) for each in (before.t, stop.t, t)])
            bent = np.where(objective.scale.bounded, straight, stop.point + change * coming / last)
            guesses = np.where(self.chosen, t, [stop.point, straight, bent])
            guess = guesses[objective.logliks(guesses).argmax()]
        result = search.maximise_near(objective, guess, ~self.chosen, self.axes)
        failure = result.failure and result.failure.kind
        return Stop(t, result.loglik, result.point, failure, previous=stop._replace(previous=None))

    def rival(self, stop: Stop) -> Stop:
        best, (name, index) = self.best, self.entry
        small = 1 < best.layout.size <= FEW_ENTRIES and best.sample.n <= FEW_OBSERVATIONS
        if small and not (best.objective.derivatives or best.held.any()):
            values = np.full(best.layout.shapes[name], best.layout.fixed.get(name, np.nan))
            values[index] = self.value(stop.t)
            with suppress(FitError, ValueError):
                found = maximise(best.model, best.sample, None, best.layout.fixed | {name: values})
                return Stop(stop.t, found.loglik, best.layout.point(found.params))
        return stop
