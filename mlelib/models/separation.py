"""Decide by linear programming whether a regression's likelihood rises for ever."""

import numpy as np
import scipy

from mlelib.fitting import Array
from mlelib.fitting.errors import ConvergenceError, NoMaximumError
from mlelib.models.least_squares import MOST_NAMES, Design
from mlelib.search import EPSILON

MOST_ROUNDS = 200
# The tolerance of SciPy's solver, with some to spare.
SOLVER_ERROR = 1e-6
# A total below this is rounding: the rows pull equally every way.
BALANCED = 1e-9


def refuse_separation(design: Design, sides: Array, guess: Array) -> None:
    """Raise ``NoMaximumError`` if some direction b, not 0, harms the likelihood of no row.

    That means that each row's x @ b is 0, or has the sign of the row's entry in ``sides``.
    If the ``guess`` helps every row, it is such a direction, and there is no need to search.
    """
    programme = Programme(design, sides)
    guess = guess * programme.scales
    proved = programme.harms(guess).max() < -2 * programme.tie * abs(guess).max()
    direction = guess if proved else programme.direction(np.arange(design.size - 1))
    if direction is None:
        return
    # The direction may lean on columns that it does not need. Name only the fewest leading ones.
    leading = np.argsort(-abs(direction[1:]))[: np.count_nonzero(direction[1:])]
    fewer = (leading[:count] for count in range(1, min(len(leading), MOST_NAMES + 1)))
    needed = next((some for some in fewer if programme.direction(some) is not None), leading)
    raise NoMaximumError(
        f"The data are separated by {design.names(needed)}: y can be predicted without error on "
        "some rows, at no cost to the rest, so the likelihood keeps rising as the coefficients "
        "run off to infinity. Drop a column, merge rare categories or collect more rows."
    )


class Programme:
    """Minimise the worst harm to a row, over the b that help the rows by a fixed total.

    A direction b helps a row by side * x @ b, and harms one of side 0 by any move at all.
    """

    def __init__(self, design: Design, sides: Array) -> None:
        self.sides, X = sides, design.sample.arrays[0]
        self.scales = np.array([1.0, *map(_spread, X.T, design.centre)])
        # Every row is scaled to a largest entry of 1, so that none can swamp the others.
        self.rows = (design.columns(design.sample) / self.scales[:, None]).T
        self.rows /= abs(self.rows).max(axis=1, keepdims=True)
        self.total = sides @ self.rows
        # A smaller margin is a tie, blurred by rounding here or in the data as given.
        origins = abs(design.centre / self.scales[1:]).sum()
        self.tie = min(EPSILON * (8 * design.size + 2 * origins), SOLVER_ERROR)

    def direction(self, columns: Array) -> Array | None:
        """A separating direction that uses only these columns of X, or None."""
        sides, used = self.sides, np.append(0, columns + 1)
        if abs(self.total[used]).max() < BALANCED:
            return None
        # A few rows decide the matter. Solve for those, then add any that the answer harms.
        batch = 4 * len(used) + 50
        chosen = np.arange(0, len(sides), len(sides) // batch + 1)
        best, zoom = np.zeros(len(self.total)), 1.0
        for _ in range(MOST_ROUNDS):
            best[used], least = self._solve(chosen, used, best[used], zoom)
            tie = self.tie * abs(best).max()
            if least > tie:
                return None
            harms = self.harms(best)
            harmed = np.flatnonzero(harms > 2 * tie)
            if not harmed.size:
                return best
            new = np.setdiff1d(harmed, chosen, assume_unique=True)
            chosen = np.append(chosen, new[np.argsort(-harms[new])[:batch]])
            # The solver overlooks very small harms, so magnify them and solve for a correction.
            best, zoom = (0 * best, 1.0) if new.size else (best, 1 / harms.max())
        raise ConvergenceError("The data are within rounding of separation. Drop a column.")

    def harms(self, direction: Array) -> Array:
        moves = self.rows @ direction
        return np.where(self.sides, -self.sides * moves, abs(moves))

    def _solve(self, chosen: Array, used: Array, start: Array, zoom: float) -> tuple[Array, float]:
        """The best direction for some rows, and a harm that every direction must do to one."""
        rows, sides = self.rows[np.ix_(chosen, used)], self.sides[chosen]
        rows = np.vstack([rows[sides >= 0], -rows[sides <= 0]])
        # The unknowns are the change from start and the worst harm, both times zoom.
        found = scipy.optimize.linprog(
            np.append(np.zeros(len(used)), 1),
            A_ub=-np.column_stack([rows, np.ones(len(rows))]),
            b_ub=zoom * (rows @ start),
            A_eq=[np.append(self.total[used] / abs(self.total[used]).max(), 0)],
            b_eq=[0 if start.any() else 1],
            bounds=[(None, None)] * len(used) + [(0, None)],
        )
        if not found.success:
            raise ConvergenceError(f"The test for separation failed: {found.message}")
        doubt = SOLVER_ERROR * max(1, abs(found.x).max())
        return start + found.x[:-1] / zoom, (found.x[-1] - doubt) / zoom


def _spread(x: Array, centre: float) -> float:
    """The usual distance of a column from its centre, among the rows that are not at it."""
    return float(np.quantile(abs(x[x != centre] - centre), 0.5, method="lower"))
