"""Experiments along one entry, for when Newton's method has stalled."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from mlelib.search.newton import ascend_from
from mlelib.search.objective import SAME, Objective, Result
from mlelib.search.scale import Array

# Multiples of an entry's size, from below floating point to far beyond any standard error.
RUNGS = 4.0 ** np.arange(-40, 20)
FINE_RUNGS = np.geomspace(RUNGS[0], 1e3, 2**16)


def without(free: Array, entry: int) -> Array:
    """The mask ``free``, less one entry."""
    return free & (np.arange(len(free)) != entry)


def along(objective: Objective, point: Array, entry: int, values: Array) -> tuple[Array, Array]:
    """The points reached by setting one entry to each of ``values``, and their log-likelihoods."""
    points = np.tile(point, (len(values), 1))
    points[:, entry] = values
    return points, objective.logliks(points)


def width(objective: Objective, point: Array, entry: int) -> float:
    """How far one entry can move alone, the easier way, before the log-likelihood falls by 1.

    It is right only to a factor of 2, and is at most 1 on a log scale, but needs no curvature.
    If the log-likelihood never falls so far, half the entry's size stands in.
    """
    size, floor = max(abs(point[entry]), 1), objective.loglik(point) - 1

    def fallen(rung: float) -> bool:
        values = point[entry] + size * np.array([rung, -rung])
        return bool(along(objective, point, entry, values)[1].max() < floor)

    first = bisect_left(RUNGS, True, key=fallen)
    found = size * (RUNGS[first] if first < len(RUNGS) else 1) / 2
    return min(found, 1) if objective.scale.bounded[entry] else found


def widths(objective: Objective, point: Array, entries: Array) -> Array:
    """The `width` of each of the masked ``entries``, and 0 for the rest."""
    return np.array([width(objective, point, i) if on else 0 for i, on in enumerate(entries)])


def width_axes(objective: Objective, point: Array, entries: Array) -> Array:
    """An axis for each of the masked ``entries``, as long as its `width`."""
    return np.diag(widths(objective, point, entries))[entries]


def has_no_effect(objective: Objective, point: Array, entry: int) -> bool:
    """Whether the log-likelihood is the same at five widely spread values of this entry."""
    centre = objective.off_edges(point)[entry]
    values = centre + np.array([0, -1, -0.7, 0.3, 5]) * np.copysign(max(abs(centre), 1), centre)
    return bool(np.ptp(along(objective, point, entry, values)[1]) < objective.noise(point) + 1e-8)


def plateau_end(objective: Objective, point: Array, entry: int, side: int) -> Array | None:
    """The nearest point toward ``side`` that is not level with this one, or None if none is."""
    level, slack = objective.loglik(point), SAME + objective.noise(point)
    move = side * max(abs(point[entry]), 1) * np.eye(len(point))[entry]
    first = bisect_left(
        FINE_RUNGS, True, key=lambda k: abs(objective.loglik(point + k * move) - level) > slack
    )
    return point + FINE_RUNGS[first] * move if first < len(FINE_RUNGS) else None


def walk(
    objective: Objective, start: Result, free: Array, entry: int, side: int
) -> Iterator[Result]:
    """Push one entry ever further toward ``side``, climbing in the other free ones at each stop."""
    point, alone = start.point, np.eye(len(free))[entry]
    size = 1 if objective.scale.bounded[entry] else abs(point[entry])
    stride, trend = side * max(size / 4, width(objective, point, entry)), alone
    while True:
        # The others may follow the trend so far, or do better to stay where they are.
        guesses = point + stride * np.array([trend, alone])
        guess = guesses[objective.logliks(guesses).argmax()]
        stop = ascend_from(objective, guess, without(free, entry), steps=100)
        yield stop
        point, trend, stride = stop.point, (stop.point - point) / stride, stride * 1.5


def way_in(objective: Objective, point: Array, free: Array) -> Array:
    """The best point that moving one free entry reaches from a point outside the support."""
    offsets = np.outer(2.0 ** np.arange(-40, 12), [1, -1]).ravel()
    tries = [
        along(objective, point, i, point[i] + max(abs(point[i]), 1) * offsets)
        for i in np.flatnonzero(free).tolist()
    ]
    points, logliks = (np.concatenate(each) for each in zip(*tries))
    return points[logliks.argmax()]
