"""When to climb from other starts, and which result to believe."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from mlelib.search.boundaries import NEAR_WALL, find_edge, walls
from mlelib.search.corners import is_corner
from mlelib.search.derivatives import MANY
from mlelib.search.diagnosis import diagnose
from mlelib.search.failures import find_tie, is_spike
from mlelib.search.newton import ascend_from, confirm, telling_axes
from mlelib.search.objective import EPSILON, SAME, TIE, Objective, Result
from mlelib.search.scale import Array

# Other starts: when the best is promising, before a refusal, and when many peaks turn up.
FEW_STARTS, SOME_STARTS, MOST_STARTS = 8, 24, 80
# A climb of more steps than this was far from a bowl, so other peaks are more likely.
EASY_STEPS = 15
# A climb from another start gets this many steps. If the best is unfinished, `diagnose` goes on.
RESTART_STEPS = 50
# With more peaks than this there are probably others.
FEW_PEAKS = 2
# Where to look for signs of another peak, in standard errors from this one, four at a time.
DISTANCES = 1.8 ** np.arange(1, 33)
# How many stalled climbs are diagnosed, if they keep leading to spikes.
MOST_DIAGNOSES = 4


@np.errstate(all="ignore")
def maximise(objective: Objective, starts: Iterable[Array], data: Sequence[Array] = ()) -> Result:
    """The highest maximum that can be found, or the failure.

    One climb from the first start is enough if it was easy, and ends on a peak with no sign of
    another. The ``data`` suggest sizes for random starts, should the given ones run out.
    """
    starts = iter(starts)
    start = next(starts)
    free = np.ones(len(start), dtype=bool)
    first = ascend_from(objective, start, free)
    peak = confirm(objective, first)
    hills, bowl = _look_around(objective, peak) if peak else ([], False)
    if peak and bowl and not hills and first.steps <= EASY_STEPS:
        return peak
    # No other start can break a tie that holds everywhere.
    elsewhere = islice(_scatter(objective, start, data), FEW_STARTS)
    if not peak and first.loglik > -np.inf:
        tie = find_tie(objective, first, start, free, elsewhere)
        if tie and tie.loglik > objective.loglik(start) + TIE:
            return tie
    others = chain(hills, starts, _scatter(objective, start, data))
    results = _explore(objective, peak or first, others, least=len(hills) + 4)
    if not results:
        return first.failing("impossible")
    best = _judge(objective, results, start, free)
    rivals = [each.point for each in _peaks(results) if each.loglik < best.loglik - SAME]
    return best._replace(rivals=tuple(rivals))


def _peaks(results: list[Result]) -> list[Result]:
    """One converged result for each different height, highest first."""
    # Unconfirmed climbs to one peak can differ by more than SAME, so they are compared roughly.
    different = {round(each.loglik, 1): each for each in results if each.converged}
    return sorted(different.values(), key=lambda each: -each.loglik)


def _look_around(objective: Objective, peak: Result) -> tuple[list[Array], bool]:
    """Points where the log-likelihood, going straight out from a peak, turns upward again.

    Also whether, nearby, it falls as a bowl would, to within a factor of 2.
    """
    if len(peak.axes) < MANY:
        # Another peak often differs in one entry alone, so turn each axis toward an entry.
        left, _, right = np.linalg.svd(peak.axes / np.hypot.reduce(peak.axes, axis=0))
        axes, stride = (left @ right).T @ peak.axes, 1
    else:
        # With many entries, a straight line is unlikely to meet another peak, and each has a cost.
        axes, stride = telling_axes(peak.axes)[:2], 2
    rays, hills, bowl = np.vstack([axes, -axes]), [], True
    # Further down than this, wobbles are overflow and rounding, not hills.
    floor = peak.loglik - 100 - objective.n
    inner = np.full(len(rays), peak.loglik)
    for distances in DISTANCES[::stride].reshape(-1, 4, 1, 1):
        if not len(rays):
            break
        points = peak.point + distances * rays
        logliks = objective.logliks(points.reshape(-1, len(peak.point))).reshape(points.shape[:2])
        if distances[0] == DISTANCES[0]:
            falls = (peak.loglik - logliks[0]) / (distances.flat[0] ** 2 / 2)
            bowl = bool(((falls > 1 / 2) & (falls < 2)).all())
        rising = (logliks > np.vstack([inner, logliks[:-1]]) + SAME) & (logliks > floor)
        hills += list(points[rising][np.argsort(-logliks[rising])[:4]])
        rays, inner = rays[logliks[-1] > floor], logliks[-1, logliks[-1] > floor]
    return hills, bowl


def _scatter(objective: Objective, start: Array, data: Sequence[Array]) -> Iterator[Array]:
    """Repeatable random starts, near and far: most around the first, and some like the data."""
    rng, scale = np.random.default_rng(0), objective.scale
    for count in range(300):
        spread = 0.3 * (1 + (count % 12 if count < 120 else count))
        noise = spread * rng.standard_normal(len(start))
        scaled = np.where(start == 0, np.sinh(noise), start * np.exp(noise))
        point = np.where(scale.bounded, start + noise, scaled)
        if data and count % 4 == 1:
            values = np.ravel(data[-1 - count // 4 % len(data)]).astype(float)
            point = np.where(scale.bounded, start, rng.choice(values, len(start)))
            point[scale.bounded & ~scale.two_sided] = np.log(values.std() or 1)
        yield point


def _explore(
    objective: Objective, first: Result, starts: Iterable[Array], least: int
) -> list[Result]:
    """Climb from other starts, and from all that can be afforded if many peaks turn up.

    Otherwise stop after ``least`` if the best peak keeps recurring, after FEW_STARTS if the best
    result looks like a maximum, and in any case after SOME_STARTS.
    """
    results = [first] if first.loglik > -np.inf else []
    free = np.ones(len(first.point), dtype=bool)
    possible = (point for point in starts if objective.loglik(point) > -np.inf)
    # The cost of a step grows as the square of the number of entries.
    affordable = max(2, MOST_STARTS * MANY**2 // max(len(free), MANY) ** 2)
    for count, point in enumerate(islice(possible, affordable), 1):
        result = ascend_from(objective, point, free, RESTART_STEPS)
        if not results or _is_believable(objective, result, results[0]):
            results.append(result)
        best = max(results, key=lambda each: each.loglik)
        repeats = sum(each.converged and each.loglik > best.loglik - TIE for each in results)
        if len(_peaks(results)) > FEW_PEAKS:
            continue
        if count >= SOME_STARTS or (count >= least and repeats >= 4):
            break
        if count == FEW_STARTS and _is_promising(objective, best, free):
            break
    return results


def _is_believable(objective: Objective, result: Result, first: Result) -> bool:
    """A wild start can lead to where the formula has lost its digits, and any value is possible."""
    remote = objective.scale.bounded & (abs(result.point - first.point) > -np.log(EPSILON))
    quiet = objective.noise(result.point) < 0.01
    return quiet and (result.converged or not remote.any())


def _is_promising(objective: Objective, result: Result, free: Array) -> bool:
    """Whether a climb ended at a peak, or stalled on a boundary or a corner that may hold one."""
    return bool(
        walls(objective, result.point, free, NEAR_WALL).any()
        or find_edge(objective, result, free)
        or confirm(objective, result)
        or is_corner(objective, result.point, free)
    )


def _judge(objective: Objective, results: list[Result], start: Array, free: Array) -> Result:
    """The verdict on the highest result, passing over spikes in favour of a true maximum.

    Many useful models, such as mixtures, have spikes of infinite likelihood somewhere. The
    estimate that theory supports is then the highest ordinary maximum.
    """
    verdict, spike, diagnoses = None, None, 0
    # Of equal peaks, such as a mixture's with its labels swapped, the user's start leads to one.
    for result in sorted(results, key=lambda each: -each.loglik - TIE * (each is results[0])):
        if verdict and result.loglik < verdict.loglik - TIE:
            break  # only a confirmed peak that is as high could overturn it
        if peak := confirm(objective, result):
            return peak
        if verdict or diagnoses == MOST_DIAGNOSES or is_spike(objective, result):
            continue
        found, diagnoses = diagnose(objective, result, start, free), diagnoses + 1
        if is_spike(objective, found):
            spike = found
        elif found.converged or not spike:  # a spike explains more than a failure below it does
            verdict = found
    # Only spikes are left. A climb that slides along a tie until it overflows looks like one.
    spike = spike or results[0]
    return verdict or find_tie(objective, spike, start, free) or spike.failing("unbounded")
