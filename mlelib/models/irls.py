"""Newton's method for logistic and Poisson regression: the reweighted least squares of (14.7).

It stays apart from the general search, which stops when the log-likelihood stops rising. That
also happens on separated data, so this one stops only when no row's linear predictor moves.
"""

from collections.abc import Callable, Iterable

import numpy as np

from mlelib.fitting import Array, Derivatives, Estimate, Params, Sample
from mlelib.fitting.errors import ConvergenceError, FitError, NoMaximumError
from mlelib.models.least_squares import Design, cholesky, inverse, least_squares, qr
from mlelib.models.regression import Regression, linear_predictor, score
from mlelib.models.separation import refuse_separation
from mlelib.progress import waiting
from mlelib.search import Objective, Result, Scale
from mlelib.search.shortcuts import quasi_newton, rows

# The last step moves no row's z by more than this. It is still taken, which squares the error.
TOLERANCE = 1e-6
# A start whose own last step moves z by this, on average, leaves one step to take.
NEAR_ENOUGH = 3 * TOLERANCE
# Near separation, rounding keeps the moves small only as a share of z.
LOOSE_TOLERANCE = 1e-3
USUAL_STEPS, MOST_STEPS = 25, 1000
# A variance that underflowed to 0 after too long a step would leave no way back.
LEAST_VARIANCE = 1e-260


class GeneralisedLinear(Regression):
    """A regression whose gradient is X.T @ (y - mu), and whose Hessian is -X.T @ W @ X."""

    discrete = True
    #: ``residual(z, y, *size)`` gives y - mu, and the variance of y, which is W's diagonal.
    residual: Callable[..., tuple[Array, Array]]
    #: ``sides(y, *size)``: the way in which each z can run for ever, gaining: 1, -1 or 0.
    sides: Callable[..., Array]
    #: ``intercept(sample)`` is the best one when every slope is 0.
    intercept: Callable[[Sample], float]

    def starts(self, sample: Sample) -> Iterable[Params]:
        intercept = np.nan_to_num(self.intercept(sample), posinf=0, neginf=0)
        yield {"intercept": intercept, "coef": np.zeros(sample.arrays[0].shape[1])}

    def derivatives(self, sample: Sample, params: Params, hessian: bool) -> Derivatives:
        X, y, *size = sample.arrays
        residual = y - self.mean(linear_predictor(X, params), *size)
        return Derivatives(self._loglik(sample, params), score(sample, residual))

    def _loglik(self, sample: Sample, params: Params) -> float:
        return sample.sum_blocks(lambda b: b.total(self.log_density(*b.arrays, **params)))

    @waiting("Newton")
    @np.errstate(all="ignore")
    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        design = Design(sample)
        beta, root = map(design.uncentre, self._newton(design, self._start_from_subsample(design)))
        params = {"intercept": beta[0], "coef": beta[1:]}
        return Estimate(params, self._loglik(sample, params), root=root)

    def _newton(self, design: Design, start: Array | None) -> tuple[Array, Array]:
        """``beta`` at the maximum, and a root of its covariance matrix.

        A ``start`` comes from rows that have a single maximum, and more rows cannot remove it.
        """
        sample, exists, settling = design.sample, start is not None, False
        beta = self._start_from_intercept(design) if start is None else start
        for count in range(MOST_STEPS):
            gradient, root, well_conditioned = self._gradient_and_root(design, beta)
            step = root @ (root.T @ gradient)  # (14.7), less beta
            moves = design.predictor(step)
            longest = max(moves.max(), -moves.min())
            if longest < TOLERANCE and (exists or well_conditioned):
                break
            if not exists and (count == USUAL_STEPS or not TOLERANCE <= longest < np.inf):
                refuse_separation(design, self.sides(*sample.arrays[1:]), beta)
                exists = True
            z = design.predictor(beta)
            if count > USUAL_STEPS and (abs(moves) < LOOSE_TOLERANCE * (1 + abs(z))).all():
                if settling:
                    break
                settling = True
            # Over a move of 1 in z, W changes at most e-fold, so such a step is sure to gain.
            # A longer one is halved until it no longer passes the top.
            while 1 < longest < np.inf:
                if sample.total(self.residual(z + moves, *sample.arrays[1:])[0] * moves) >= 0:
                    break
                step, moves, longest = step / 2, moves / 2, longest / 2
            beta = beta + step
        else:
            raise ConvergenceError(
                f"Newton's method did not settle; it stopped at coef = {beta[1:]}. Look for "
                "extreme values in X, and for columns that nearly repeat others."
            )
        return beta + step, root

    def _start_from_intercept(self, design: Design) -> Array:
        intercept = self.intercept(design.sample)
        if not np.isfinite(intercept):
            y, *size = design.sample.arrays[1:]
            value = "its number of trials" if size and intercept > 0 else f"{y[0]:g}"
            raise NoMaximumError(
                f"Every value of y is {value}, so the likelihood keeps rising as the intercept "
                "runs off to infinity. Rows with another outcome are needed."
            )
        least_squares(design)  # refuses redundant columns
        return np.append(intercept, np.zeros(design.size - 1))

    def _gradient_and_root(self, design: Design, beta: Array) -> tuple[Array, Array, bool]:
        """X.T @ (y - mu), a root of the inverse of X.T @ W @ X, and whether that was easy."""

        def weigh(block: Sample) -> tuple[Array, Array]:
            columns, counts = design.columns(block), block.weights
            residual, W = self.residual(beta @ columns, *block.arrays[1:])
            roots = np.sqrt(np.maximum(W, LEAST_VARIANCE))
            if counts is not None:
                residual, roots = counts * residual, np.sqrt(counts) * roots
            gradient = columns @ residual
            columns *= roots
            return gradient, columns

        def sums(block: Sample) -> tuple[Array, Array]:
            gradient, columns = weigh(block)
            return gradient, columns @ columns.T

        gradient, information = design.sample.sum_blocks(sums, width=design.size)
        if (R := cholesky(information)) is not None:
            return gradient, inverse(R), True
        return gradient, inverse(qr((weigh(b)[1] for b in design.blocks()), design.size)), False

    def _start_from_subsample(self, design: Design) -> Array | None:
        """A start for large data, or None. It changes the time taken, and never the answer."""
        sample = design.sample
        # Twice the usual number of rows, since these must give a Hessian as well.
        if (chosen := rows.subsample(sample.rows, 2 * design.size)) is None:
            return None
        few = sample.take(chosen)
        try:
            beta, root = self._newton(Design(few, design.centre), None)
        except FitError:
            return None
        # Steps that set out from the subsample's Hessian need only gradients, which cost far less.
        # Single precision is enough for a start, and halves the memory that each step reads.
        blocks: list[tuple] = [
            (design.columns(b, dtype=np.float32), b.weights, *map(np.float32, b.arrays[1:]))
            for b in design.blocks()
        ]

        def derivatives(beta: Array, hessian: bool) -> Derivatives:
            beta, gradient = beta.astype(np.float32), np.zeros(design.size)
            for columns, counts, y, *size in blocks:
                residual = y - self.mean(beta @ columns, *size)
                gradient += columns @ (residual if counts is None else counts * residual)
            return Derivatives(0, gradient)  # with a level loglik, every step is accepted

        scale, axes = Scale(-np.inf, np.inf), root.T * np.sqrt(few.n / sample.n)
        objective = Objective(np.zeros_like, sample.rows, sample.n, scale, beta, derivatives)
        near = quasi_newton.bfgs(objective, Result(beta, 0, axes), NEAR_ENOUGH**2 * sample.n)
        return near.point if near else None
