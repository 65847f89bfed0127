"""The curvature in 2 m evaluations, for a model in which each row depends on one sum."""

import numpy as np

from mlelib.search.derivatives import Quadratic
from mlelib.search.objective import Objective
from mlelib.search.scale import Array

# The rows' curvature must be predicted along each axis, and along this many blends of them, to
# within this share. At most this many scores are held in memory.
BLENDS, INDEX_ERROR, MOST_SCORES = 3, 3e-5, 10**7


def quadratic(objective: Objective, point: Array, axes: Array, step: float) -> Quadratic | None:
    """The quadratic without its m**2 / 2 cross terms, if each row can be seen not to need them.

    A row that depends on the point only through one sum, such as x @ coef, has a curvature that is
    a multiple of its score times its transpose. Then every direction gives the same multiple.
    """
    if len(axes) * objective.rows > MOST_SCORES:
        return None
    steps, (centre,) = (point + step * axes) - point, objective.each_row(point[None])
    blends = np.random.default_rng(0).normal(size=(BLENDS, len(axes))) / len(axes) ** 0.5
    for moves in (blends @ steps, steps):  # the blends are few, so other models lose little
        ahead, behind = objective.each_row(point + moves), objective.each_row(point - moves)
        slopes, bends = (ahead - behind) / 2, 2 * centre - ahead - behind
        multiples = np.where(bends.any(axis=0), bends.sum(axis=0) / (slopes**2).sum(axis=0), 0)
        missed = objective.total(abs(multiples * slopes**2 - bends)) / objective.total(abs(bends))
        if not missed.max() < INDEX_ERROR:
            return None
    curvature = objective.products(slopes, multiples) / step**2
    gradient = objective.total(slopes) / step
    return Quadratic(float(objective.total(centre)), gradient, curvature, steps / step)
