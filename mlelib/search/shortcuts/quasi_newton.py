"""Steps that need only the gradient: m evaluations each, where the curvature needs m**2 / 2."""

import numpy as np

from mlelib.search.derivatives import gradient_at, step_size
from mlelib.search.objective import Objective, Result
from mlelib.search.scale import Array

# A first difference wants a step this much shorter than a second difference does.
SHORTER = 30
# A guess at the curvature was a good one if it proves right to within this factor.
NEAR = 10
MOST_STEPS = 30
# Along a direction with less than this share of the scores' spread, no row's fit changes.
NO_SPREAD = 1e-6


def bfgs_update(inverse: Array, move: Array, fall: Array) -> Array:
    """The inverse curvature, corrected by the ``fall`` in the gradient over a ``move``."""
    column, bend = move[:, None], move @ fall
    left = np.eye(len(move)) - column * fall / bend
    return left @ inverse @ left.T + column * move / bend


def bfgs(objective: Objective, start: Result, tolerance: float) -> Result | None:
    """Newton's steps with a curvature that is guessed from the axes, and corrected on the way.

    It has converged when the squared distance left, in standard errors, is below ``tolerance``,
    and the guess proved good. At a corner, or on a rise that only levels off, it gives None.
    """
    point, axes, step = start.point, start.axes, step_size(objective, start) / SHORTER
    loglik, gradient = gradient_at(objective, point, axes, step)
    inverse = np.eye(len(axes))
    for count in range(MOST_STEPS + len(axes)):
        move = inverse @ gradient
        target = point + move @ axes
        if count and gradient @ move < tolerance:
            sizes, turn = np.linalg.eigh(inverse)
            loglik, axes = loglik + float(gradient @ move) / 2, (turn * sizes**0.5).T @ axes
            peak = Result(target, loglik, axes, converged=True)
            return peak if 1 / NEAR < sizes[0] <= sizes[-1] < NEAR else None
        if not objective.scale.reach(target - point) < 1:
            break
        reached, ahead = gradient_at(objective, target, axes, step)
        if not 0 < move @ (gradient - ahead) < np.inf:
            break
        inverse = bfgs_update(inverse, move, gradient - ahead)
        if reached > loglik - tolerance - step**2:
            point, loglik, gradient = target, reached, ahead
    return None


def may_hide_a_tie(objective: Objective, peak: Result) -> bool:
    """`bfgs` never steps along a level ridge, so it would keep its guess at the curvature there."""
    sizes = np.linalg.eigvalsh(np.nan_to_num(objective.products(_scores(objective, peak))))
    return not sizes[0] > NO_SPREAD * sizes[-1]


def outer_product_steps(objective: Objective, start: Result) -> Result | None:
    """Climb with the outer product of the rows' scores in place of the curvature (BHHH).

    For a correct model the two agree near the maximum. None if a step fails.
    """
    point, loglik, axes = start[:3]
    for _ in range(MOST_STEPS):
        scores = _scores(objective, Result(point, loglik, axes))
        try:
            whiten = np.linalg.inv(np.linalg.cholesky(objective.products(scores)))
        except np.linalg.LinAlgError:
            return None
        axes, gradient = whiten @ axes, whiten @ objective.total(scores)
        move, slope = gradient @ axes, gradient @ gradient
        share, loglik = _line_search(objective, point, loglik, move, slope)
        if not share:
            return None
        point, axes = point + share * move, axes * share**0.5
        if share * slope < len(axes):
            break  # within a standard error in each direction, the curvature no longer changes
    return Result(point, loglik, axes)


def _line_search(
    objective: Objective, point: Array, loglik: float, move: Array, slope: float
) -> tuple[float, float]:
    """The best multiple of ``move``, from parabolas through the start, and its log-likelihood."""
    share, best = 1.0, (0.0, loglik)
    for _ in range(MOST_STEPS):
        reached = objective.loglik(point + share * move)
        best = (share, reached) if reached > best[1] else best
        shortfall = 1 - (reached - loglik) / (share * slope)  # a half at the top of a parabola
        if abs(shortfall - 0.5) < 0.15 or (best[0] and reached < best[1]):
            break
        share *= 0.5 / np.clip(shortfall, 0.1, 5)
    return best


def _scores(objective: Objective, at: Result) -> Array:
    """Each row's slope along each axis, by forward differences."""
    step = step_size(objective, at) / SHORTER
    terms = objective.each_row(at.point + np.vstack([0 * at.point, step * at.axes]))
    return (terms[1:] - terms[0]) / step
