"""Two plain ways to minimise a cost, which keep their paths so that they can be drawn.

They are for teaching: unlike ``fit``, neither knows a parameter's domain or shortens a bad step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlelib.fitting.checks import Array, whole
from mlelib.progress import progress

Derivative = Callable[[Any], Any]
CONVERGED = "converged"
# At a true minimum, a negligible step changes the curvature by far less than this share.
STEADY = 0.1


@dataclass(frozen=True, eq=False)
class Descent:
    """What ``gradient_descent`` and ``newton`` return.

    Attributes
    ----------
    path : array of shape (steps + 1,) or (steps + 1, m)
        Every point visited, the start included. It is read-only.
    outcome : str
        ``"converged"``, or why the search stopped without converging.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.gradient_descent(lambda x: 2 * x, 8.0, rate=0.25, tolerance=1e-6, max_steps=3)
    NOT converged (reached max_steps): 1 after 3 steps
    """

    path: Array
    outcome: str

    def __post_init__(self) -> None:
        self.path.flags.writeable = False

    @property
    def converged(self) -> bool:
        """Whether the stopping rule was met."""
        return self.outcome == CONVERGED

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return len(self.path) - 1

    @property
    def last(self) -> Any:
        """The last point, which is no estimate unless the search converged."""
        return self.path[-1]

    def __repr__(self) -> str:
        verdict = CONVERGED if self.converged else f"NOT converged ({self.outcome})"
        point = np.array2string(np.asarray(self.last), formatter={"float_kind": "{:.6g}".format})
        return f"{verdict}: {point} after {self.steps:,} step{'s' * (self.steps != 1)}"


def gradient_descent(
    gradient: Derivative, start: Any, *, rate: float, tolerance: float, max_steps: int = 10_000
) -> Descent:
    """Step by ``-rate * gradient``; stop after a step whose gradient is shorter than ``tolerance``.

    The rule finds flat ground, which need not be a minimum. This is equation (5.2).

    Parameters
    ----------
    gradient : function
        The cost's gradient at a point, shaped like the point.
    start : float or array of shape (m,)
        The first point.
    rate : float
        The learning rate. It depends on the parameter's units, so it has no default.
    tolerance : float
        How short a gradient ends the search. It too depends on the units.
    max_steps : int
        How many steps to take before giving up.

    Returns
    -------
    Descent
        The path, and whether it converged.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.gradient_descent(lambda p: 293 / (1 - p) - 707 / p, 0.1, rate=1e-6, tolerance=1e-6)
    converged: 0.707 after 4,573 steps
    """
    _require_positive(rate=rate, tolerance=tolerance)

    def advance(point: Array) -> tuple[Array, str | None]:
        slope = _evaluate(gradient, "gradient", point, point.shape)
        return point - rate * slope, CONVERGED if np.linalg.norm(slope) < tolerance else None

    return _walk(advance, start, max_steps)


def newton(
    gradient: Derivative,
    hessian: Derivative,
    start: Any,
    *,
    tolerance: float = 1e-6,
    max_steps: int = 100,
) -> Descent:
    """Step to the flat point of the cost's local parabola, until that step is negligible.

    It has converged only if the cost curves upwards there. This is equation (5.7).

    Parameters
    ----------
    gradient : function
        The cost's gradient at a point, shaped like the point.
    hessian : function
        Its second derivatives: a number, or an array of shape (m, m).
    start : float or array of shape (m,)
        The first point.
    tolerance : float
        The search stops after a step with ``sqrt(|gradient @ step|)`` below this. For a negative
        log-likelihood that is the step's length in standard errors, which has no units.
    max_steps : int
        How many steps to take before giving up.

    Returns
    -------
    Descent
        The path, and whether it converged.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.newton(lambda x: 2 * (x - 3), lambda x: 2, start=0.0)
    converged: 3 after 2 steps
    >>> ml.newton(lambda x: -2 * (x - 3), lambda x: -2, start=0.0)
    NOT converged (flat, but not the bottom of a bowl): 3 after 2 steps
    """
    _require_positive(tolerance=tolerance)

    def curvature(point: Array) -> Array:
        return np.atleast_2d(_evaluate(hessian, "hessian", point, point.shape * 2))

    def advance(point: Array) -> tuple[Array, str | None]:
        slope = _evaluate(gradient, "gradient", point, point.shape).ravel()
        here = curvature(point)
        step = np.linalg.solve(here, slope)
        following = point - step.reshape(point.shape)
        if np.sqrt(abs(slope @ step)) >= tolerance:
            return following, None
        is_minimum = _is_bowl(here, curvature(following))
        return following, CONVERGED if is_minimum else "flat, but not the bottom of a bowl"

    return _walk(advance, start, max_steps)


def _is_bowl(before: Array, after: Array) -> bool:
    """Whether the curvature is upward in every direction, and held steady over the last step."""
    try:
        np.linalg.cholesky(before)
    except np.linalg.LinAlgError:
        return False
    # Towards an inflection, or down an endless slope, the curvature is positive but fades away.
    return np.allclose(np.linalg.eigvals(np.linalg.solve(before, after)), 1, atol=STEADY)


def _walk(advance: Callable[[Array], tuple[Array, str | None]], start: Any, limit: int) -> Descent:
    """Repeat ``advance``, which returns the next point and any reason to stop there."""
    path = [np.array(start, dtype=float)]
    if path[0].ndim > 1 or path[0].size == 0 or not np.isfinite(path[0]).all():
        raise ValueError(f"start must be a finite number or a vector of them, not {start!r}.")
    limit, outcome = whole(limit, "max_steps"), None
    try:
        # A run that diverges is a result to look at, so its overflows are not warnings.
        with np.errstate(all="ignore"):
            for _ in progress(range(limit), "descent"):
                point, outcome = advance(path[-1])
                if not np.isfinite(point).all():
                    raise FloatingPointError
                path.append(point)
                if outcome:
                    break
    except ArithmeticError:
        outcome = "the next step is not finite"
    except np.linalg.LinAlgError:
        outcome = "the Hessian is singular"
    return Descent(np.array(path), outcome or "reached max_steps")


def _evaluate(function: Derivative, name: str, point: Array, shape: tuple[int, ...]) -> Array:
    value = np.array(function(point.copy()[()]), dtype=float)
    if value.shape != shape:
        raise ValueError(f"{name} returned shape {value.shape}, but this start needs {shape}.")
    if not np.isfinite(value).all():
        raise FloatingPointError
    return value


def _require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be positive and finite, not {value!r}.")
