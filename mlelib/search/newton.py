"""Newton's method, damped where the log-likelihood is not yet a bowl, and the test for a peak."""

import numpy as np

from mlelib.search import derivatives
from mlelib.search.derivatives import MANY, Quadratic, differences, extrapolate, step_size
from mlelib.search.objective import TIE, Objective, Result
from mlelib.search.scale import Array
from mlelib.search.shortcuts import quasi_newton, single_index

# Steps along two walls at once are far dearer than others.
MOST_STEPS, WALLED_STEPS = 150, 25
# A climb has stalled after this many *idle* steps in a row: those that gain less than LEAST_GAIN.
MOST_IDLE, LEAST_GAIN = 6, 1e-9
# It has also stalled after this many steps right beside the end of the support.
MOST_CRAMPED = 4
# Curvature below the first cannot be told from rounding. Above the second, an axis is far too long.
FLAT, TOO_LONG = 1e-6, 1e4
# At a true peak, a second measurement of the curvature agrees with the first to within this.
AGREEMENT = 1e-3
# Axes fit the bowl when the curvature along each is within this factor of 1.
FITTING = 5
# Newton's step is taken as it is if it gains what the parabola promised, to within this share.
TRUST = 1 / 7
# Where rounding stops a climb, this squared distance from the top will do: 0.01 standard errors.
NEAR_ENOUGH = 1e-4
# When Newton's step fails, these multiples of it are tried, and these of the last damping.
STRIDES = np.array([16, 6, 3, 2, 1.4, 1, 0.6, 0.3])[:, None]
DAMPINGS = 5.0 ** np.arange(-3, 3)[:, None]


def tolerance(objective: Objective, at: Result) -> float:
    """The squared distance from a peak, in standard errors, at which one more step will do.

    A distance d changes the curvature by a share of about d / sqrt(n). With many entries the
    curvature is measured less exactly in any case.
    """
    accuracy = 1e-6 if len(at.axes) < MANY or objective.derivatives else 5e-5
    return min(1e-10 + accuracy**2 * objective.n, 1e-5)


def ascend_from(objective: Objective, point: Array, free: Array, steps: int = MOST_STEPS) -> Result:
    """Climb in the ``free`` entries, knowing nothing of their scales."""
    start = Result(point, objective.loglik(point), derivatives.guess_axes(objective, point, free))
    costly = free.sum() >= MANY and not objective.derivatives
    if costly and (near := quasi_newton.outer_product_steps(objective, start)):
        start = quasi_newton.bfgs(objective, near, tolerance(objective, near)) or near
    return ascend(objective, start, steps)


def ascend(
    objective: Objective, start: Result, steps: int = MOST_STEPS, fineness: float | None = None
) -> Result:
    """Take Newton's steps within the span of the axes, reshaping them to match the curvature.

    `refine` gives a ``fineness``: see `_measure`. It is near the top, so it gives up sooner.
    """
    point, loglik, axes = start[:3]
    if not len(axes):
        return Result(point, loglik, axes, converged=loglik > -np.inf)
    damping, idle, cramped, close = 1.0, 0, 0, tolerance(objective, start)
    for count in range(steps if objective.pinned < 2 else min(steps, WALLED_STEPS)):
        measured = _measure(objective, Result(point, loglik, axes), fineness)
        if measured is None or (cramped := cramped + measured.cramped) == MOST_CRAMPED:
            break
        loglik, (gradient, curvatures, axes) = measured.loglik, _whiten(measured, stuck=idle > 0)
        distance = float(gradient @ gradient)  # to the top of the bowl, in squared standard errors
        # Newton's step, and its promised gain. On these axes the inverse curvature is the identity.
        target, promised = point + gradient @ axes, distance / 2
        in_bowl = curvatures[0] > 1 / FITTING and curvatures[-1] < FITTING
        if in_bowl and distance < close:
            return Result(target, loglik + promised, axes, True, count)
        if in_bowl and idle and distance < NEAR_ENOUGH:
            return Result(point, loglik, axes, True, count)

        reached, noise = -np.inf, 100 * objective.rounding(loglik)
        if objective.scale.reach(target - point) < 1:
            reached = objective.loglik(target)
        if not abs(reached - loglik - promised) < TRUST * promised + noise:
            here, saddle = Result(point, loglik, axes), curvatures[0] < -FLAT
            target, reached, damping = _damped_step(objective, here, gradient, saddle, damping)
            noise = objective.noise(target)  # far out, a formula can lose its digits
        idle = 0 if reached > loglik + max(LEAST_GAIN, noise) else idle + 1
        # Chasing large noise leads nowhere. In a bowl, a loss within small noise is no objection.
        required_gain = noise if noise > TIE else -noise * in_bowl
        if reached > loglik + required_gain:
            point, loglik = target, reached
            if len(axes) >= MANY and curvatures[0] > FLAT:
                here = Result(point, loglik, axes)
                point, loglik = (quasi_newton.bfgs(objective, here, close) or here)[:2]
        if idle == (2 if fineness else MOST_IDLE):
            break
    return Result(point, objective.loglik(point), axes, False, count)


def _measure(objective: Objective, at: Result, fineness: float | None) -> Quadratic | None:
    """The local quadratic, first shortening any axis that is far too long or leaves the support.

    ``fineness``, if given, scales the step and asks for extrapolated differences.
    """
    point, axes, step = at.point, at.axes, step_size(objective, at) * (fineness or 1)
    cramped = False
    for _ in range(24):  # enough shortenings to pass from any length to below floating point
        if objective.derivatives:
            local = derivatives.from_derivatives(objective, point, axes, step)
        elif fineness:
            local = extrapolate(objective, point, axes, step, sides=2)
        elif len(axes) < MANY:
            local = differences(objective, point, axes, step, sides=2)
        else:
            quick = single_index.quadratic(objective, point, axes, step)
            local = quick or differences(objective, point, axes, step, sides=1)
        if not (local.loglik > -np.inf and local.axes.any(axis=1).all()):
            return None
        if np.abs(local.curvature).max() < TOO_LONG:
            return local._replace(cramped=cramped)
        cramped = cramped or not np.isfinite(local.curvature).all()
        own = np.abs(local.curvature.diagonal())
        shrink = np.where(own < TOO_LONG, 1, own**-0.5).clip(1e-6)
        shrink[~np.isfinite(own)] = 1 / 32
        axes = axes * (shrink[:, None] if shrink.min() < 1 else 1 / 4)
    return None


def _whiten(local: Quadratic, stuck: bool) -> tuple[Array, Array, Array]:
    """Turn and stretch the axes until the curvature along each is 1 or -1.

    Returns the gradient along them, the curvatures before stretching (least first), and the axes.
    Newton's step then treats a curvature of -1 as 1, which sends it uphill and not to a minimum.
    """
    sizes, turn = np.linalg.eigh(local.curvature)
    gradient = local.gradient @ turn
    # A direction that shows nothing at all grows only when nothing else is left to try.
    flat = np.where(stuck | (np.abs(gradient) > FLAT), 1e-3, 1)
    lengths = np.where(np.abs(sizes) > FLAT, np.abs(sizes), flat) ** -0.5
    return gradient * lengths, sizes, (turn * lengths).T @ local.axes


def _damped_step(
    objective: Objective, at: Result, gradient: Array, saddle: bool, damping: float
) -> tuple[Array, float, float]:
    """The best of some longer, shorter and damped (Levenberg-Marquardt) versions of Newton's step.

    Returns its end, the log-likelihood there, and the damping to start from next time.
    """
    point, loglik, axes = at[:3]
    # A direction's cost is its length, in the entries' own standard errors. A damped step divides
    # Newton's by 1 + damping * cost**2 in each direction, and so holds back the long ones.
    errors = np.hypot.reduce(axes, axis=0)
    turn, costs, _ = np.linalg.svd(axes / np.where(errors > 0, errors, 1), full_matrices=False)
    # A step that would reach too far is first cut to four fifths of what is allowed.
    moves = STRIDES * gradient / max(1, 1.25 * float(objective.scale.reach(gradient @ axes)))
    if saddle:
        # The gradient may vanish, but the way out is along the first axis, which curves upward.
        moves = np.vstack([moves, np.eye(len(axes))[0] * [[1], [-1], [0.05], [-0.05]]])
    for _ in range(6):  # each round tries the next larger dampings, and far shorter strides
        dampings = damping * DAMPINGS
        moves = np.vstack([(gradient @ turn) / (1 + dampings * costs**2) @ turn.T, moves])
        allowed = objective.scale.reach(moves @ axes) < 1
        logliks = np.full(len(moves), -np.inf)
        logliks[allowed] = objective.logliks(point + moves[allowed] @ axes)
        best = int(logliks.argmax())
        if logliks[best] > loglik:
            damping = float(dampings[best, 0]) if best < len(dampings) else damping / 5
            least = 1e-3 / max(costs[0] ** 2, 1)
            return point + moves[best] @ axes, float(logliks[best]), max(damping, least)
        damping *= 5.0 ** len(DAMPINGS)
        moves = moves[-len(STRIDES) :] / 50
    return point, -np.inf, 1.0


def confirm(objective: Objective, result: Result) -> Result | None:
    """The result, if it is a true peak: one whose curvature holds at two step sizes.

    A ridge, a corner, a rise that levels off toward infinity and rounding noise can each pass
    for a peak at one step size, but not at two.
    """
    if not (result.converged and len(result.axes)):
        return result if result.converged else None
    step = step_size(objective, result)
    wide = differences(objective, result.point, telling_axes(result.axes), 2 * step, sides=0)
    if not _mismatch(wide) < AGREEMENT:
        return refine(objective, result)
    # Differences over the shorter step gave a gradient of 0, so these show three times their error.
    error = 0 if objective.derivatives else wide.gradient @ wide.axes / 3
    return result._replace(point=result.point - error, loglik=wide.loglik)


def refine(objective: Objective, result: Result) -> Result | None:
    """A true peak found with other step sizes: finer for a bent valley, coarser for noise."""
    step = step_size(objective, result)
    for fineness in (1 / 4, 1 / 16, 1 / 64, 1, 4, 16):
        again = result
        for _ in range(3):  # in a bent valley, even the last small step changes the curvature
            again = ascend(objective, again, 12, fineness)._replace(steps=result.steps + 1)
            if not again.converged:
                break
            if _holds(objective, again, fineness * step):
                return again
        if fineness < 1 and again.loglik > result.loglik:
            result = again
    return None


def telling_axes(axes: Array) -> Array:
    """The axes to test: all of a few. Of many, the flattest, the sharpest and a blend of all."""
    if len(axes) < MANY:
        return axes
    return np.array([axes[0], axes[-1], axes[1:-1].sum(axis=0) / (len(axes) - 2) ** 0.5])


def _mismatch(local: Quadratic) -> float:
    return float(np.abs(local.curvature.diagonal() - 1).max())


def _holds(objective: Objective, peak: Result, step: float) -> bool:
    """A stricter test, since among so many tries one step size could agree by luck."""
    others = [extrapolate(objective, peak.point, peak.axes, k * step, sides=0) for k in (0.7, 2)]
    if not all(_mismatch(other) < 10 * AGREEMENT for other in others):
        return False
    # Along a bent ridge no row's fit changes. A straight step leaves the ridge, and so seems to
    # change them, but that fades quickly as the step shrinks.
    products = [
        objective.score_products(peak.point, h * peak.axes) / h**2 for h in (step, step / 4)
    ]
    if not np.isfinite(products).all():
        return False
    coarse, fine = np.linalg.eigvalsh(products)[:, 0]
    return bool(coarse > 1e-4 and fine > coarse / 4)
