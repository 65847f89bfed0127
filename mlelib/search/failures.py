"""The ways to have no maximum: a spike, a tie, and a rise without end."""

from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from mlelib.search.newton import LEAST_GAIN, ascend_from
from mlelib.search.objective import SAME, TIE, Objective, Result, generic
from mlelib.search.probes import has_no_effect, walk, width_axes, widths, without
from mlelib.search.scale import Array

# How many of the entries that travelled furthest are followed, and for how many stops.
SUSPECTS, STOPS = 4, 7
# On a log scale, the square of a value overflows or underflows not far beyond this.
OVERFLOW = 300
# Changes in a log-likelihood: too small to matter, plain to see, and large enough to sway a test.
SLIGHT, PLAIN, LARGE = 1e-4, 0.01, 1
# A formula is losing its digits if its noise is above this. A climb of more steps is lost.
SOME_NOISE, LOST_STEPS = 1e-8, 40
# A rise has no limit if a whole walk gains more than the first, or its last stride the second.
ENDLESS_WALK, ENDLESS_STRIDE = 3, 0.1


def is_spike(objective: Objective, result: Result) -> bool:
    """Whether the log-likelihood has kept rising until floating point could follow no further."""
    point, scale = result.point, objective.scale
    least = scale.resolution(point)

    def falls(times: float) -> Array:
        """What is lost when each entry moves, the better way, by so many ``times`` the least."""
        ahead, behind = (objective.logliks(point + k * np.diag(least)) for k in (times, -times))
        return result.loglik - np.maximum(ahead, behind)

    tiny, short, medium, long = (falls(16 * 1000**k) for k in range(4))
    # At a peak or a wall, a move 1,000 times longer loses at least 1,000 times more. At a pole,
    # where the density is a negative power of the distance, the loss grows only as its logarithm.
    pole = (short > SAME) & (medium < 30 * short) & (long > medium)
    # The last digits matter, and not merely because an entry beside its limit has so few.
    narrower_than_floats = (tiny > PLAIN) & (tiny < np.inf) & (~scale.bounded | (least < 1e-9))
    overflowing = scale.bounded & (abs(point) > OVERFLOW) & ~scale.on_edge(point) & (long > TIE)
    return bool((pole | narrower_than_floats | overflowing).any())


def find_tie(
    objective: Objective, result: Result, start: Array, free: Array, elsewhere: Iterable[Array] = ()
) -> Result | None:
    """Entries that cancel one another along the whole climb, and ``elsewhere``: a level ridge."""
    start = np.where(free, objective.off_edges(start), result.point)
    nudged = start + generic(len(free)) * widths(objective, start, free)
    between = [start + share * (result.point - start) for share in (0.03, 0.4, 0.9)]
    inside = np.where(free, objective.inside, start)  # a refit may have started beside an edge
    points = chain([nudged, inside], elsewhere, between, [result.point])
    involved = _redundant(objective, points, free)
    # With fewer different rows than entries, scores always cancel, and a climb that has levelled
    # off near an edge would pass for a ridge. A true one then has to show itself at the start.
    few_rows = len(np.unique(objective.each_row(nudged[None]))) < free.sum()
    for entry in np.flatnonzero(involved)[:SUSPECTS].tolist():
        # A climb can waste its steps sliding along the ridge, unless one entry is held.
        held = ascend_from(objective, start, without(free, entry))
        if held.loglik > result.loglik - TIE:
            result = held
        elif few_rows:
            continue
        slack = objective.noise(result.point) + TIE
        for side in (1, -1):
            if abs(next(walk(objective, result, free, entry, side)).loglik - result.loglik) < slack:
                return result.failing("tied", involved)
    return None


def _redundant(objective: Objective, points: Iterable[Array], free: Array) -> Array:
    """Which entries can cancel one another's effect on every row, at all of these points."""
    involved, fewest = np.zeros(len(free), dtype=bool), np.inf
    for point in points:
        steps = 1e-3 * width_axes(objective, point, free)
        products = objective.score_products(point, steps)
        if not np.isfinite(products).all():
            continue
        lengths = np.sqrt(products.diagonal())
        lengths[lengths == 0] = 1
        sizes, directions = np.linalg.eigh(products / lengths / lengths[:, None])
        null = directions[:, sizes < 1e-11]  # the square of the differences' own error
        if not null.size:
            return np.zeros_like(involved)
        if null.size < fewest:  # a point with more such directions has some by accident
            involved[free], fewest = np.abs(null).max(axis=1) > 1e-4, null.size
    return involved


def find_runaway(objective: Objective, result: Result, start: Array, free: Array) -> Result | None:
    """Follow the entries that travelled furthest, onward and then back.

    That may show an endless rise, a higher point from which to go on, or entries with no effect.
    """
    travelled, scale = result.point - objective.off_edges(start), objective.scale
    sizes = np.where(scale.bounded, 1, np.abs(start) + widths(objective, start, free))
    suspects = np.flatnonzero(free)[np.argsort(-np.abs(travelled / sizes)[free])][:SUSPECTS]
    pairs = [(entry, 1 if travelled[entry] > 0 else -1) for entry in suspects.tolist()]
    no_effect = np.zeros_like(free)
    # An entry on a log scale comes first, since it gets furthest.
    for entry, side in sorted(pairs, key=lambda pair: not scale.bounded[pair[0]]):
        no_effect[entry] = has_no_effect(objective, result.point, entry)
        if no_effect[entry]:
            continue  # that may be only because another entry has run away
        ahead, endless = _follow(objective, result, free, entry, side, STOPS)
        if not endless and ahead.loglik > result.loglik + TIE:
            return ahead._replace(converged=False)
        behind, endless_too = _follow(objective, result, free, entry, -side, 2 * STOPS)
        if behind.loglik > ahead.loglik + SAME:
            if not endless_too:
                return behind._replace(converged=False)
            ahead, endless, side = behind, True, -side
        if endless:
            directions, last_gain = _runaways(objective, start, ahead, free, entry, side)
            # Toward a limit the gains die away. If they do not, there is no limit.
            gain = ahead.loglik - result.loglik
            unbounded = gain > ENDLESS_WALK or ENDLESS_STRIDE < last_gain < np.inf
            return ahead.failing("unbounded" if unbounded else "rising", directions)
    return result.failing("tied", no_effect) if no_effect.any() else None


def _follow(
    objective: Objective, start: Result, free: Array, entry: int, side: int, stops: int
) -> tuple[Result, bool]:
    """The best stop on a walk, and whether the walk met no fall that can be believed."""
    best, noise = start, objective.noise(start.point)
    for count, stop in enumerate(islice(walk(objective, start, free, entry, side), stops)):
        if stop.loglik > -np.inf:
            noise = max(noise, objective.noise(stop.point))
        fall = best.loglik - stop.loglik
        if fall > SLIGHT + 10 * noise:
            # As a Weibull nears its Gumbel limit, its ridge narrows until a climb loses it. Such a
            # fall is no evidence. It comes after steps that gained little, or were mere noise.
            lost = not stop.converged or stop.steps > LOST_STEPS
            levelling = count > 0 and best.loglik < start.loglik + LARGE
            gaining_or_noisy = best is not start or noise > SOME_NOISE
            return best, lost and levelling and gaining_or_noisy
        if noise > LARGE:
            break  # the formula has run out of digits
        best = stop if -fall > noise + LEAST_GAIN else best
    return best, True


def _runaways(
    objective: Objective, start: Array, end: Result, free: Array, entry: int, side: int
) -> tuple[Array, float]:
    """The direction of each entry that runs away with this one, and the last stride's gain."""
    returning = walk(objective, end, free, entry, -side)
    back = next(returning)
    last_gain = end.loglik - back.loglik
    for stop in islice(returning, STOPS):  # back to where the log-likelihood was still rising
        if back.loglik < end.loglik - SAME or stop.loglik == -np.inf:
            break
        back = stop
    moved, sizes = end.point - back.point, np.where(objective.scale.bounded, 1, np.abs(end.point))
    errors = np.minimum(widths(objective, back.point, free), widths(objective, start, free))
    directions = np.sign(moved) * (np.abs(moved) > np.maximum(sizes / 10, errors))
    directions[entry] = side
    return directions, last_gain
