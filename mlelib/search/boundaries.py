"""Maxima on a boundary, where the gradient need not vanish.

An *edge* is a limit of a parameter's range, such as a probability of 0. A *wall* is where the
support ends because an observation would become impossible, such as a uniform's largest value.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mlelib.search.objective import SAME, TIE, Objective, Result
from mlelib.search.probes import along, has_no_effect, width_axes, widths, without
from mlelib.search.scale import EDGE, Array

# Working values from well inside a range toward its edge, relative to a known point.
LADDER = np.arange(-20.0, 50)
# Just beyond this logit, a probability rounds to 1.
LAST_LOGIT = 36.0
# A climb that stalls within this share of an entry's width from a wall may have been stopped by it.
NEAR_WALL = 0.3
# When the support is quick to test, a bracket around a wall is cut into this many pieces at once.
PIECES = 8
# A wall is sought this many widths away.
REACHES = 8.0 ** np.arange(-2, 5)


class Boundary(NamedTuple):
    """A smaller problem, in which one entry stays on a boundary."""

    objective: Objective
    point: Array
    #: The entries that are still free.
    free: Array
    entry: int
    #: Moves of the entry away from the boundary, to test whether it does better off it.
    inward: Array
    #: The working value to report for the entry, if it is on an edge.
    edge: float | None = None


def find_edge(objective: Objective, result: Result, free: Array) -> Boundary | None:
    """An entry that does no worse on an edge of its range than where it stands."""
    point, scale = result.point, objective.scale
    # The other entries have yet to adjust, and the formula may stop short of the edge.
    floor = result.loglik - objective.noise(point) - SAME
    for entry in np.flatnonzero(free & scale.bounded).tolist():
        side = 1 if point[entry] > 0 and scale.two_sided[entry] else -1
        edge = _edge_point(objective, point, entry, side)
        if edge is not None and objective.loglik(edge) > floor:
            return at_edge(objective, edge, free, entry, side)
    return None


def at_edge(objective: Objective, point: Array, free: Array, entry: int, side: int) -> Boundary:
    """The problem that is left with one entry on, or beside, its edge."""
    rest = without(free, entry)
    # Another entry can lose all meaning there, as a component's mean does at a weight of 0.
    rest[rest] = [not has_no_effect(objective, point, i) for i in np.flatnonzero(rest).tolist()]
    inward = objective.inside[entry] + side * LADDER - point[entry]
    return Boundary(objective, point, rest, entry, inward[side * inward < 0], side * EDGE)


def _edge_point(objective: Objective, point: Array, entry: int, side: int) -> Array | None:
    """The point with one entry on its edge, or as near as the formula keeps its digits.

    Toward an edge, each equal step on a log scale changes the log-likelihood by a fixed share
    of the step before. The last place where that holds is the nearest that can be trusted: the
    edge itself may give 0 * log(0). None if it never holds.
    """
    # A depth is a working value, counted toward the edge. They span a known point and this one.
    known, here = side * objective.inside[entry], side * objective.off_edges(point)[entry]
    depths = np.arange(min(known, here) + LADDER[0], max(known, here) + LADDER[-1])
    depths = depths[depths < LAST_LOGIT] if side > 0 else depths
    points, logliks = along(objective, point, entry, side * np.r_[depths, EDGE])
    changes = np.diff(logliks[:-1])
    decay = np.log(changes[:-1] / changes[1:])
    # Each change must be about a fifth or more below the last, by a ratio that holds to 2%.
    small, shrinking, even = abs(changes[2:]) < SAME, decay[1:] > 0.2, abs(np.diff(decay)) < 0.02
    if not (steady := small & shrinking & even).any():
        return None
    last = np.flatnonzero(steady)[-1] + 2  # each test looks back over two earlier changes
    exact = abs(logliks[-1] - logliks[last]) < min(10 * abs(changes[last]), TIE)
    return points[-1 if exact else last]


@np.errstate(all="ignore")
def beside_edges(objective: Objective, point: Array, entries: Array) -> Array:
    """The point, with any masked ``entries`` that are on an edge moved in if the formula fails."""
    on_edge = objective.scale.on_edge(point) & entries
    moved = objective.off_edges(point)
    for entry in np.flatnonzero(on_edge).tolist():
        nearest = _edge_point(objective, moved, entry, int(np.sign(point[entry])))
        moved[entry] = (point if nearest is None else nearest)[entry]
    return np.where(on_edge, moved, point)


@np.errstate(all="ignore")
def walls(objective: Objective, point: Array, entries: Array, within: float = 1e-7) -> Array:
    """For each masked entry, the side (1 or -1) on which the support ends at once, or else 0.

    At once means ``within`` this share of the entry's width.
    """
    least = 64 * objective.scale.resolution(point)
    moves = np.diag(np.maximum(within * widths(objective, point, entries), least))[entries]
    ahead, behind = (objective.logliks(point + sign * moves) == -np.inf for sign in (1, -1))
    sides = np.zeros(len(point), dtype=int)
    sides[entries] = np.where(ahead, 1, -1 * behind)
    return sides


def find_wall(objective: Objective, result: Result, free: Array) -> Boundary | None:
    """An entry that has come up against a wall, and does no worse for touching it."""
    sides = walls(objective, result.point, free, within=NEAR_WALL)
    strides = sides * widths(objective, result.point, sides != 0)
    # An entry that can back far away is tried first. One that would meet a second wall, as a scale
    # does, cannot be bisected where the two walls meet.
    retreats = np.where(objective.scale.bounded, -LADDER[0] * sides, REACHES[-1] * strides)
    roomy = objective.possible(result.point - np.diag(retreats))
    for entry in sorted(np.flatnonzero(sides).tolist(), key=lambda i: (roomy[i], i), reverse=True):
        stride = strides[entry]
        walled = objective.placing(entry, partial(_last_inside, objective, entry, stride))
        walled = replace(walled, pinned=objective.pinned + 1)
        point = walled.place(result.point[None])[0]
        if objective.loglik(point) < result.loglik - TIE:
            continue  # the density falls to 0 at this wall, so the maximum is not on it
        others = without(free, entry)
        # A wall that stays put when the other entries move need not be sought again.
        moves = width_axes(objective, point, others) / 10
        moved = walled.place(point + np.vstack([0 * point, moves, -moves]))
        shifts = (moved - point)[objective.logliks(moved) > -np.inf, entry]
        upright = (abs(shifts) <= 4 * objective.scale.resolution(point)[entry]).all()
        inward = -stride * 4.0 ** np.arange(-10, 2)
        return Boundary(objective if upright else walled, point, others, entry, inward)
    return None


def _last_inside(objective: Objective, entry: int, stride: float, points: Array) -> Array:
    """For each point, the entry's last value before a wall about ``stride`` away, by bisection."""

    def possible(values: Array) -> Array:
        moved = np.tile(points, (values.size // len(points), 1))
        moved[:, entry] = values.ravel()
        return objective.possible(moved).reshape(values.shape)

    inside = outside = points[:, entry]
    for reach in stride * REACHES:
        held, short = possible(np.array([inside, outside]))
        if held.all() and not short.any():
            break
        inside, outside = inside - reach * ~held, outside + reach * short
    shares = np.linspace(0, 1, 1 + (PIECES if objective.support else 2))[:, None]
    columns = np.arange(len(points))
    for _ in range(int(64 / np.log2(len(shares) - 1))):  # enough for every bit of a float
        if (abs(outside - inside) <= abs(np.spacing(inside))).all():
            break
        cuts = inside + shares * (outside - inside)
        last = np.logical_and.accumulate(possible(cuts[1:-1])).sum(axis=0)
        inside, outside = cuts[last, columns], cuts[last + 1, columns]
    return inside
