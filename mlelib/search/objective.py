"""The function to be maximised, and the result of trying."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from mlelib.search.scale import Array, Scale

EPSILON = 2.0**-52
# Log-likelihoods closer than this count as equal.
TIE = 1e-6
# Two climbs that end this close have most likely found the same thing.
SAME = 1e-3
# Temporary arrays of this many numbers stay in the processor's cache, where NumPy is
# several times faster than in main memory.
BLOCK = 16_000


def generic(size: int) -> Array:
    """Fixed numbers from -1 to 1 with no pattern, which no symmetry of a model can cancel."""
    return np.cos(np.arange(size))


# The data are impossible wherever it looked; the log-likelihood rises to infinity; it rises for
# ever, toward a limit; it is level along a ridge; or the cause is unknown.
Kind = Literal["impossible", "unbounded", "rising", "tied", "unconfirmed"]


class Failure(NamedTuple):
    """Why there is no maximum to report."""

    kind: Kind
    #: For each entry, whether it is to blame; for one that runs away, its direction, 1 or -1.
    entries: Any = ()


class Result(NamedTuple):
    """Where a search stands."""

    point: Array
    loglik: float
    #: Directions about one standard error long, as rows. At a maximum, cov = axes.T @ axes.
    axes: Array
    #: Whether a climb thinks this a maximum. `newton.confirm` has the last word on its own climbs.
    converged: bool = False
    steps: int = 0
    failure: Failure | None = None
    #: Lower peaks that were also found, highest first.
    rivals: tuple[Array, ...] = ()

    @property
    def held(self) -> Array:
        """The entries that no axis moves: those that were held, or ended on a boundary."""
        return np.count_nonzero(self.axes, axis=0) == 0

    def failing(self, kind: Kind, entries: Any = ()) -> "Result":
        return self._replace(converged=False, failure=Failure(kind, entries))


@dataclass(frozen=True)
class Objective:
    """A log-likelihood. Wherever it is not finite, it counts as -infinity."""

    #: Each row's log-density at a point.
    terms: Callable[[Array], Array]
    #: The number of rows, and of observations, which is the sum of their weights.
    rows: int
    n: float
    scale: Scale
    #: A point that is on no edge.
    inside: Array
    #: The exact (loglik, gradient, Hessian or None) at a point, given whether a Hessian is wanted.
    derivatives: Callable[[Array, bool], Any] | None = None
    #: How many times each row occurred.
    weights: Array | None = None
    #: Whether ``terms`` also accepts several points at once, as rows.
    broadcasts: bool = False
    #: Whether each of any number of points is inside the support, if that is quick to tell.
    support: Callable[[Array], Array] | None = None
    #: Where points really lie, when one entry is pinned to a wall that moves with the others.
    place: Callable[[Array], Array] = np.asarray
    #: How many entries are pinned so.
    pinned: int = 0

    def total(self, terms: Array) -> Any:
        """The weighted sum over the last axis, which runs over rows."""
        return np.add.reduce(terms, axis=-1) if self.weights is None else terms @ self.weights

    @np.errstate(all="ignore")
    def logliks(self, points: Array) -> Array:
        """The log-likelihood at each row of ``points``."""
        points, size = self.place(points), BLOCK // self.rows
        if self.broadcasts and size > 1:
            batches = (points[i : i + size] for i in range(0, len(points), size))
            found = np.concatenate([[], *(self.total(self.terms(batch)) for batch in batches)])
        else:
            found = np.array([self.total(self.terms(point)) for point in points], dtype=float)
        return np.where(np.isfinite(found), found, -np.inf)

    def possible(self, points: Array) -> Array:
        """Whether the data could occur at each row of ``points``."""
        return self.support(self.place(points)) if self.support else self.logliks(points) > -np.inf

    @np.errstate(all="ignore")
    def loglik(self, point: Array) -> float:
        """The log-likelihood at one point."""
        found = float(self.total(self.terms(self.place(point[None])[0])))
        return found if math.isfinite(found) else -math.inf

    @np.errstate(all="ignore")
    def each_row(self, points: Array) -> Array:
        """Every row's term, with shape (points, rows)."""
        return np.array([self.terms(point) for point in self.place(points)])

    @np.errstate(all="ignore")
    def score_products(self, point: Array, steps: Array) -> Array:
        """The sum over rows of the score times its transpose, in units of the short ``steps``."""
        return self.products((self.each_row(point + steps) - self.each_row(point - steps)) / 2)

    def products(self, scores: Array, multiples: Any = 1) -> Array:
        """The weighted sum of outer products of the columns of ``scores``, one for each row."""
        weights = multiples if self.weights is None else multiples * self.weights
        return (scores * weights) @ scores.T

    def rounding(self, loglik: float) -> float:
        """About how much rounding error a well-computed log-likelihood of this size has."""
        return EPSILON * (abs(loglik) + min(self.n, self.rows))

    def noise(self, point: Array) -> float:
        """A generous bound on the actual error near a point, from moves of a few last digits."""
        irregular = np.sin(np.arange(1, 1 + 4 * len(point))).reshape(4, -1)
        steps = (point + 50 * irregular * self.scale.resolution(point)) - point
        centre, *others = self.logliks(point + np.vstack([0 * point, steps, -steps]))
        bends = np.abs(np.reshape(others, (2, -1)).sum(axis=0) - 2 * centre)
        return float(5 * bends.max(initial=0, where=bends < np.inf) + 100 * self.rounding(centre))

    def off_edges(self, point: Array) -> Array:
        """The point, with any entry that is on an edge moved well inside its range."""
        return np.where(self.scale.on_edge(point), self.inside, point)

    def placing(self, entry: int, position: Callable[[Array], Any]) -> "Objective":
        """The same log-likelihood, with one entry of any points set to ``position(points)``."""

        def place(points: Array) -> Array:
            placed = points.copy()
            placed[:, entry] = position(points)
            return self.place(placed)

        return replace(self, place=place, derivatives=None)
