"""A start from a cheaper stand-in for the log-likelihood.

The stand-in may be wrong in any way. It only proposes a point: the maximum, its log-likelihood
and its curvature are then found and confirmed on the real thing.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mlelib.search import restarts
from mlelib.search.diagnosis import maximise_near
from mlelib.search.newton import ascend, ascend_from, confirm, tolerance
from mlelib.search.objective import BLOCK, SAME, TIE, Objective, Result, generic
from mlelib.search.scale import Array
from mlelib.search.shortcuts import quasi_newton, rows

# At most this many of the stand-in's other peaks are climbed again on all the data.
MOST_RIVALS = 3


@np.errstate(all="ignore")
def find(
    objective: Objective, start: Array, on_rows: Callable[[Array], Objective] | None, batches: bool
) -> Objective | None:
    """The objective ``on_rows``, and for ``batches`` of points, so far as each seems to work."""
    chosen, found = rows.subsample(objective.rows, len(start)), None
    trials = start + np.array([[0], [1e-3], [2e-3]]) * generic(len(start))
    with suppress(Exception):  # a user's function may fail on either, in any way
        part = on_rows(chosen) if on_rows and chosen is not None else objective
        if part is not objective and part.each_row(trials).shape[1] == part.rows:
            found = part
        if batches and len(trials) * part.rows < BLOCK:
            together, apart = part.terms(trials), part.each_row(trials)
            if together.shape == apart.shape and np.allclose(together, apart, 1e-12, 0):
                found = replace(part, broadcasts=True)
    return found if found and found.n else None


@np.errstate(all="ignore")
def maximise(
    stand_in: Objective, objective: Objective, starts: Sequence[Array], data: Sequence[Array]
) -> Result | None:
    """The maximum of ``objective`` beside that of ``stand_in``, or None if that was no guide."""
    guide, growth = restarts.maximise(stand_in, starts, data), objective.n / stand_in.n
    same_rows = stand_in.rows == objective.rows
    if guide.failure:
        # The whole may have a maximum where a part has none.
        ends = np.array([starts[0], guide.point])
        same = same_rows and np.allclose(stand_in.logliks(ends), objective.logliks(ends))
        return guide if same else None
    rivals = () if same_rows else guide.rivals[:MOST_RIVALS]
    if not (guide.held.any() or rivals):
        start = Result(guide.point, guide.loglik * growth, guide.axes / growth**0.5)
        near = (
            start if same_rows else quasi_newton.bfgs(objective, start, tolerance(objective, start))
        )
        peak = near and confirm(objective, ascend(objective, near, steps=3))
        if peak and peak.loglik > objective.loglik(starts[0]) - TIE:
            return peak
    # The stand-in's maximum may have been an accident, so others get their chance on the whole.
    result, free = maximise_near(objective, guide.point), np.ones(len(guide.point), dtype=bool)
    others = [ascend_from(objective, at, free, restarts.EASY_STEPS) for at in (starts[0], *rivals)]
    rival = max(others, key=lambda each: each.loglik)
    if rival.loglik > result.loglik + SAME:
        result = maximise_near(objective, rival.point)
    return result if result.converged else None
