"""Why Newton's method stopped short of a peak, and whether there is a maximum all the same."""

import numpy as np

from mlelib.search import corners
from mlelib.search.boundaries import Boundary, at_edge, beside_edges, find_edge, find_wall, walls
from mlelib.search.derivatives import differences
from mlelib.search.failures import find_runaway, find_tie, is_spike
from mlelib.search.newton import ascend, ascend_from, confirm, refine
from mlelib.search.objective import TIE, Objective, Result
from mlelib.search.probes import along, plateau_end, way_in
from mlelib.search.scale import Array
from mlelib.search.shortcuts import quasi_newton

# How many times a test may find a higher point from which to climb again.
MOST_ROUNDS = 8
# The squared distance, in standard errors, from which a refit takes its last step.
REFIT_TOLERANCE = 1e-7


@np.errstate(all="ignore")
def maximise_near(
    objective: Objective, point: Array, free: Array | None = None, axes: Array | None = None
) -> Result:
    """The maximum over the ``free`` entries that lies uphill from ``point``, or the failure.

    ``axes`` from a similar problem make it quick. Steps that bear out their curvature then stand
    in for `confirm`, and the axes that come back are only approximate.
    """
    free = np.ones(len(point), dtype=bool) if free is None else free
    if axes is not None and len(axes) and not objective.scale.on_edge(point).any():
        near = Result(point, objective.loglik(point), axes)
        result = quasi_newton.bfgs(objective, near, REFIT_TOLERANCE)
        if result:
            result = result._replace(loglik=objective.loglik(result.point))
        else:
            result = _verdict(objective, ascend(objective, near), point, free)
    else:
        # A held entry may be on an edge where the formula is undefined, but has a limit.
        result = _climb_and_judge(objective, beside_edges(objective, point, ~free), point, free)
    return result._replace(point=objective.place(result.point[None])[0])


def _climb_and_judge(objective: Objective, point: Array, start: Array, free: Array) -> Result:
    """Climb from a point, and diagnose the result unless it is an ordinary peak.

    An entry that begins on an edge is tried there first. ``start`` is where the whole search
    began, which shows how far each entry has travelled.
    """
    on_edge = objective.scale.on_edge(point) & free
    if on_edge.any():
        entry, moved = int(on_edge.argmax()), beside_edges(objective, point, free)
        if objective.loglik(moved) > -np.inf:
            boundary = at_edge(objective, moved, free, entry, int(np.sign(point[entry])))
            if (result := _on_boundary(objective, boundary, start)) and result.converged:
                return result
        point = np.where(free, objective.off_edges(point), point)
    return _verdict(objective, ascend_from(objective, point, free), start, free)


def _verdict(objective: Objective, result: Result, start: Array, free: Array) -> Result:
    """Where a climb ended: outside the support, on a peak, or stalled."""
    if result.loglik == -np.inf and free.any():
        result = ascend_from(objective, way_in(objective, result.point, free), free)
    if result.loglik == -np.inf:
        return result.failing("impossible")
    return confirm(objective, result) or diagnose(objective, result, start, free)


def diagnose(objective: Objective, result: Result, start: Array, free: Array) -> Result:
    """Find out what lies where a climb stalled: a maximum of another kind, or a failure."""
    for _ in range(MOST_ROUNDS):
        if is_spike(objective, result):
            return result.failing("unbounded")
        # Each test gives a maximum, a failure, a higher point from which to go on, or nothing.
        found = (
            _on_boundary(objective, find_wall(objective, result, free), start)
            or find_tie(objective, result, start, free)
            or _on_boundary(objective, find_edge(objective, result, free), start)
        )
        # Between two walls each value takes a bisection within a bisection, too slow for the rest.
        if found is None and objective.pinned < 2:
            corner = corners.is_corner(objective, result.point, free)
            found = (
                (_at_corner(objective, result, free) if corner else None)
                or refine(objective, result)
                or find_runaway(objective, result, start, free)
                # A flat top, such as an even number's median has, shows no corner from inside.
                or (None if corner else _at_corner(objective, result, free))
            )
        if found is None:
            break
        if found.converged or found.failure:
            return found
        result = ascend_from(objective, found.point, free, steps=1000)
        if peak := confirm(objective, result):
            return peak
    return result.failing("unconfirmed")


def _on_boundary(objective: Objective, boundary: Boundary | None, start: Array) -> Result | None:
    """Solve the smaller problem on a boundary, and then see whether leaving it does better."""
    if boundary is None:
        return None
    entry = boundary.entry
    result = _climb_and_judge(boundary.objective, boundary.point, start, boundary.free)
    point = boundary.objective.place(result.point[None])[0]
    result = result._replace(point=point)
    if is_spike(objective, result):
        return result.failing("unbounded")
    point = beside_edges(objective, point, boundary.free)
    points, logliks = along(objective, point, entry, point[entry] + boundary.inward)
    if logliks.max(initial=-np.inf) > result.loglik + objective.noise(point) + 1e-8:
        return Result(points[logliks.argmax()], logliks.max(), result.axes)
    if boundary.edge is not None:
        result.point[entry] = boundary.edge
    return result


def _at_corner(objective: Objective, result: Result, free: Array) -> Result | None:
    """A maximum with a corner or a small flat top."""
    top = corners.climb_creases(objective, result, free)
    # A climb also stalls on a plateau, where the ground may rise again, or stay level for ever.
    entries = np.flatnonzero(free).tolist()
    ends = [plateau_end(objective, top.point, i, side) for i in entries for side in (1, -1)]
    for end in ends:
        if end is not None and (loglik := objective.loglik(end)) > top.loglik:
            return Result(end, loglik, top.axes)
    top = top._replace(converged=top.converged and all(end is not None for end in ends))
    if top.converged and not (is_spike(objective, top) or walls(objective, top.point, free).any()):
        if objective.pinned:  # a corner in a wall is where two walls meet
            return top._replace(axes=top.axes[:0])
        axes = corners.expected_axes(objective, top.point, free)
        if axes is not None:
            return top._replace(axes=axes)
    return top._replace(converged=False) if top.loglik > result.loglik + TIE else None


@np.errstate(all="ignore")
def error_axes(objective: Objective, point: Array, free: Array) -> Array | None:
    """Axes one standard error long at a known maximum, or None if they cannot be measured."""
    point = beside_edges(objective, point, ~free)
    result = ascend_from(objective, point, free)
    peak = (confirm if result.converged else refine)(objective, result)
    return peak.axes if peak else corners.expected_axes(objective, point, free)


@np.errstate(all="ignore")
def observed_axes(objective: Objective, point: Array, axes: Array, step: float) -> Array:
    """The given axes at a maximum, unless it is a corner, where they are measured from the data.

    A corner's usual errors assume that the model is right. Chapter 13's sandwich errors must not.
    """
    curvatures = differences(objective, point, axes, step, sides=0).curvature.diagonal()
    if not corners.disagree(curvatures, 1).any():
        return axes
    measured = corners.corner_axes(objective, point, abs(axes).sum(axis=0) > 0)
    return axes if measured is None else measured
