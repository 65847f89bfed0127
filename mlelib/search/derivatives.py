"""The gradient and curvature at a point, along *axes*: directions about one standard error long.

Measured along such axes, every problem looks alike: the curvature is near the identity matrix,
and one small step suits every direction.
"""

import math
from typing import NamedTuple

import numpy as np

from mlelib.search.objective import Objective, Result
from mlelib.search.scale import Array

# With this many entries, the curvature costs as much as several steps that do without it.
MANY = 10
# Points are made this many at a time, to bound the memory that the cross terms take.
CHUNK = 1000


class Quadratic(NamedTuple):
    """At point + z @ axes, the log-likelihood is loglik + gradient @ z - z @ curvature @ z / 2."""

    loglik: float
    gradient: Array
    curvature: Array
    axes: Array
    #: Whether the axes had to be shortened to stay inside the support.
    cramped: bool = False


def step_size(objective: Objective, at: Result) -> float:
    """The share of an axis that balances rounding against truncation in a second difference."""
    rounding = objective.rounding(at.loglik)
    if len(at.axes) >= MANY:  # one-sided cross terms err by about step / sqrt(n)
        return 2.5 * (rounding * math.sqrt(objective.n)) ** (1 / 3)
    return max(8 * rounding**0.25, math.sqrt(1e7 * rounding))


def differences(
    objective: Objective, point: Array, axes: Array, step: float, sides: int
) -> Quadratic:
    """Finite differences, with cross terms from both ``sides`` of the point, one, or none."""
    # Far from the origin, the step that floating point takes differs from the one asked for.
    steps, size = (point + step * axes) - point, len(axes)
    logliks = objective.logliks(point + np.vstack([0 * point, steps, -steps]))
    falls = (logliks[0] - logliks[1:]).reshape(2, size)
    curvature = np.diag(falls.sum(axis=0))
    pairs = np.argwhere(np.tri(size, k=-1) * sides)
    signs = np.array([1, -1])[:sides, None, None]
    for first in range(0, len(pairs), CHUNK):
        i, j = pairs[first : first + CHUNK].T
        corners = (point + signs * (steps[i] + steps[j])).reshape(-1, len(point))
        joint = logliks[0] - objective.logliks(corners).reshape(sides, -1)
        cross = joint - falls[:sides, i] - falls[:sides, j]
        curvature[i, j] = curvature[j, i] = cross.sum(axis=0) / sides
    gradient = (falls[1] - falls[0]) / (2 * step)
    return Quadratic(float(logliks[0]), gradient, curvature / step**2, steps / step)


def extrapolate(
    objective: Objective, point: Array, axes: Array, step: float, sides: int
) -> Quadratic:
    """Richardson's blend of two step sizes, in which their leading errors cancel."""
    fine = differences(objective, point, axes, step, sides)
    coarse = differences(objective, point, fine.axes, 2 * step, sides)
    return fine._replace(
        gradient=(4 * fine.gradient - coarse.gradient) / 3,
        curvature=(4 * fine.curvature - coarse.curvature) / 3,
    )


def gradient_at(
    objective: Objective, point: Array, axes: Array, step: float
) -> tuple[float, Array]:
    """The log-likelihood and its gradient along the axes: exact, or by forward differences."""
    if objective.derivatives:
        loglik, gradient, _ = objective.derivatives(point, False)
        return loglik, axes @ gradient
    logliks = objective.logliks(np.concatenate([[point], point + step * axes]))
    return logliks[0], (logliks[1:] - logliks[0]) / step


def from_derivatives(objective: Objective, point: Array, axes: Array, step: float) -> Quadratic:
    """The exact Hessian if there is one, and otherwise differences of the exact gradient."""
    assert objective.derivatives
    loglik, gradient, hessian = objective.derivatives(point, True)
    if hessian is not None:
        return Quadratic(loglik, axes @ gradient, -axes @ hessian @ axes.T, axes)
    ahead = np.array([gradient_at(objective, at, axes, step)[1] for at in point + step * axes])
    behind = np.array([gradient_at(objective, at, axes, step)[1] for at in point - step * axes])
    change = (behind - ahead) / (2 * step)
    return Quadratic(loglik, axes @ gradient, (change + change.T) / 2, axes)


def guess_axes(objective: Objective, point: Array, free: Array) -> Array:
    """One axis for each free entry, as if one observation told its value to within its size."""
    sizes = np.where(objective.scale.bounded | (point == 0), 1, np.abs(point))
    return np.diag(sizes / math.sqrt(objective.n + 10))[free]
