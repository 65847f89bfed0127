"""Maxima at which the gradient jumps, as that of a sum of absolute values does at the median."""

import numpy as np

from mlelib.search.derivatives import differences, gradient_at
from mlelib.search.objective import Objective, Result, generic
from mlelib.search.probes import along, width_axes
from mlelib.search.scale import Array

# Shor's method shrinks the axes by this factor across each crease that it meets.
SHRINK = 3
STEPS_PER_ENTRY = 150
# Corners are climbed until the log-likelihood is good to about this.
PRECISION = 1e-10


def is_corner(objective: Objective, point: Array, free: Array) -> bool:
    """Whether, where a climb stalled, the curvature grows as the step shrinks, beyond noise."""
    axes = width_axes(objective, point, free)
    step = 1e-4
    coarse, fine = (
        differences(objective, point, axes, h, sides=0).curvature.diagonal()
        for h in (10 * step, step)
    )
    real = (fine < np.inf) & (fine * step**2 > 100 * objective.noise(point))
    return bool((real & (fine > 3 * abs(coarse))).any())


def disagree(near: Array, far: Array | float) -> Array:
    """Which axes have a corner at a known top: their curvature near it is unlike that far out."""
    return ~(abs(np.log(near / far)) < 1)


def climb_creases(objective: Objective, start: Result, free: Array) -> Result:
    """Run Shor's method again from its own best point, until that brings no gain."""
    point, loglik = start[:2]
    for _ in range(10):
        axes = width_axes(objective, point, free)
        before, (point, loglik) = loglik, _shor(objective, point, loglik, axes)
        if loglik < before + 100 * (PRECISION + objective.rounding(loglik)):
            return Result(_centre(objective, point, axes), loglik, axes, converged=True)
    return Result(point, loglik, axes)


def _shor(objective: Objective, point: Array, loglik: float, axes: Array) -> tuple[Array, float]:
    """Shor's r-algorithm: follow the gradient, on axes that shrink where it keeps changing.

    Each move goes just past the top of its line. The jump in the gradient then lies across the
    crease, so shrinking the axes that way turns the next move along it.
    """
    best, precision = (point, loglik), PRECISION + 10 * objective.rounding(loglik)
    step = 1e-2  # of an axis, for the gradient
    gradient = gradient_at(objective, point, axes, step)[1]
    for _ in range(STEPS_PER_ENTRY * len(axes)):
        if not precision < np.linalg.norm(gradient) < np.inf:
            break
        move = gradient @ axes / np.linalg.norm(gradient)
        for count in range(20):
            before, loglik = loglik, objective.loglik(point + move * 1.2**count)
            point = point + move * 1.2**count
            best = (point, loglik) if loglik > best[1] else best
            if not loglik > before:
                break
        if loglik == -np.inf:
            (point, loglik), axes = best, axes / SHRINK
        # The axes grow after a long run of moves, and shrink if the first was too long.
        growth = 0.9 * 1.1**count
        axes, previous = axes * growth, gradient * growth
        gradient = gradient_at(objective, point, axes, step)[1]
        across = (gradient - previous) / (np.linalg.norm(gradient - previous) or 1)
        squeeze = np.eye(len(axes)) - (1 - 1 / SHRINK) * np.outer(across, across)
        axes, gradient = squeeze @ axes, squeeze @ gradient
    return best


def _centre(objective: Objective, point: Array, axes: Array) -> Array:
    """The middle of a small flat top, which is where the median of an even number is taken."""
    loglik = objective.loglik(point)
    floor = loglik - PRECISION - 10 * objective.rounding(loglik)
    for axis in axes:
        entry, ends, reach = int(axis.argmax()), np.zeros(2), np.array([4.0, -4.0]) * axis.max()
        for _ in range(30):  # bisect toward both ends of the top
            ends += reach * (along(objective, point, entry, point[entry] + ends + reach)[1] > floor)
            reach /= 2
        point = point + axis / axis.max() * ends.mean()
    return point


def corner_axes(objective: Objective, point: Array, free: Array) -> Array | None:
    """Axes one standard error long at a corner, or None if it is not a peak.

    Each row adds a small corner of its own, so over a few standard errors the log-likelihood is
    nearly a bowl. The steps widen slowly with n, to average over ever more corners.
    """
    axes, step = width_axes(objective, point, free), 1.2 * objective.n ** (1 / 6)
    # A staircase also has corners, but no row's fit changes smoothly on it.
    sizes = np.linalg.eigvalsh(np.nan_to_num(objective.score_products(point, 1e-4 * axes)))
    if not sizes[0] > 1e-9 * sizes[-1]:
        return None
    for count in range(40):
        curvature = differences(objective, point, axes, step, sides=2).curvature
        if not np.isfinite(curvature).all():
            step /= 2
            continue
        sizes, turn = np.linalg.eigh(curvature)
        axes = (turn / np.sqrt(abs(sizes).clip(0.01))) @ turn.T @ axes
        # Among few rows the bowl is rough, and the demand for agreement must ease.
        if abs(sizes - 1).max() < 0.01 * (count + 1):
            return axes
    return None


def expected_axes(objective: Objective, point: Array, free: Array) -> Array | None:
    """Axes one standard error long at a corner, if the model is right.

    For an entry with a corner, the sum of the rows' squared scores then serves as the information.
    """
    wide = corner_axes(objective, point, free)
    if wide is None:
        return None
    axes = np.diag(np.hypot.reduce(wide, axis=0))[free]
    near, far = (differences(objective, point, axes, h, sides=2).curvature for h in (1e-3, 1))
    cornered = disagree(near.diagonal(), far.diagonal())
    # A row right on its corner has no score, so the scores are taken a little to one side.
    aside = point + 1e-3 * generic(len(axes)) @ axes
    spread = objective.score_products(aside, 1e-5 * axes) / 1e-10
    curvature = np.where(np.outer(cornered, cornered), spread, near)
    sizes, turn = np.linalg.eigh(np.nan_to_num(curvature))
    return (turn / np.sqrt(sizes)).T @ axes if sizes[0] > 0 else wide
