"""Following a profile: to where it falls to the cut-off, or to given values.

Falls in the profile are measured in standard errors: the root of twice the log-likelihood lost.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy

from mlelib import search
from mlelib.fitting import uncertainty
from mlelib.fitting.checks import Array, require_resolvable
from mlelib.fitting.domains import Simplex
from mlelib.fitting.errors import ConvergenceError
from mlelib.fitting.maximum import Maximum
from mlelib.fitting.parameters import Index
from mlelib.fitting.penalty import ANY, FunctionProfile
from mlelib.fitting.profile import EntryProfile, Profile, Stop
from mlelib.fitting.uncertainty import LEAST_DIGITS, Quantity, pick
from mlelib.progress import progress

MOST_STEPS, MOST_SECANTS = 300, 12
# A step that lands NEAR the cut-off can be aimed at it. A SLIGHT fall hardly matters, and one below
# NOISE may be only imprecision.
NEAR, SLIGHT, NOISE = 0.15, 1e-2, 1e-5
# An end is found to about this share of a standard error.
PRECISION = 2e-7
# Steps this much shorter than a standard error, or this much longer, count as 0 and as infinite.
SHORTEST, LONGEST = 1e-13, 1e30
# On a log or logit scale, this distance is as good as reaching the edge.
LOG_RANGE = 70
# A profile has levelled off if its pace is slackening, and going as far again at that pace would
# use less than this share of the fall that is left.
LEVEL, SLACKENING = 1 / 50, 0.8
# After these failures, a climb has not shown that nothing is higher.
UNSURE = ("unbounded", "unconfirmed")


@np.errstate(all="ignore")
def of_entry(best: Maximum, name: str, index: Index) -> Profile:
    """The profile of one entry of a parameter, of whichever kind suits it."""
    layout, params, domain = best.layout, best.estimate.params, best.layout.domains[name]
    function, free = partial(pick, entry=(name, index)), layout.size and not best.fixed
    formula = best.model.profile(best.sample, params, name, index) if free else None
    if formula or not layout.direction(name, index).any():
        return Profile(best, function(params), (domain.low, domain.high), formula)
    if not isinstance(domain, Simplex):
        return EntryProfile(best, name, index)
    # An entry of a simplex is not one entry of the point, but a function of several.
    most = 1 - np.nansum(layout.fixed.get(name, 0))
    return FunctionProfile(best, function, (0, most) if 0 < function(params) < most else ANY)


def _profiles(best: Maximum, quantity: Quantity) -> tuple[Iterator[Profile], tuple[int, ...]]:
    """A profile for each entry of a quantity, and its shape."""
    if callable(quantity):
        function = uncertainty.as_function(best.layout, quantity)
        shape = uncertainty.value_of(function, best.estimate.params, bool(best.held.any())).shape
        entries = (lambda p, at=at: function(p)[at] for at in np.ndindex(shape))
        return (FunctionProfile(best, entry) for entry in entries), shape
    name, index = best.layout.find(quantity)
    shape = best.layout.shapes[name][len(index) :]
    return (of_entry(best, name, index + rest) for rest in np.ndindex(shape)), shape


@np.errstate(all="ignore")
def profile_interval(best: Maximum, quantity: Quantity, level: float) -> Array:
    """The low ends and the high ends for each entry of a quantity."""
    profiles, shape = _profiles(best, quantity)
    found = [ends(profile, level) for profile in progress(profiles, "intervals")]
    return np.transpose(found).reshape(2, *shape)


@np.errstate(all="ignore")
def ends(profile: Profile, level: float) -> list[float]:
    """The values at which the profile falls to the chi-squared cut-off."""
    best, reach = profile.best, uncertainty.normal_quantile(level)
    if not profile.step:
        return [profile.estimate] * 2
    require_resolvable(best.estimate.loglik)
    if profile.held.any():
        # Where the support ends at an observation, the fall is exponential, not half a squared
        # normal: two degrees of freedom for each entry stopped so.
        blocked = search.walls(best.objective, best.point, best.held) != 0
        if (blocked & profile.held & ~best.layout.scale.on_edge(best.point)).any():
            reach = math.sqrt(scipy.special.chdtri(2 * blocked.sum(), 1 - level))
    return sorted(profile.value(_end(profile, side, reach)) for side in (-1, 1))


def _end(profile: Profile, side: int, reach: float) -> float:
    """Step outward until the profile meets the cut-off, levels off, or can go no further."""
    cut, logarithmic = profile.peak.loglik - reach**2 / 2, bool(profile.scale.bounded)
    inner = outer = first = profile.start(side, cut)
    if first.failure == "flat":
        return first.t
    origin, unit = (first if logarithmic else profile.peak).t, profile.error(first)
    step, pace, rose = unit * max(reach - profile.distance(first), NEAR), 0.0, False
    for _ in progress(range(MOST_STEPS), "profile"):
        off_scale = abs(inner.t - origin) > LOG_RANGE or abs(inner.t) >= search.EDGE
        if step > LONGEST * unit or (logarithmic and off_scale):
            return side * np.inf
        outer = profile.move(inner, side * step)
        levelling = 0 < pace < (reach - profile.distance(inner)) / 4
        if levelling and SLIGHT < profile.best.objective.noise(outer.point) < np.inf:
            return side * np.inf  # the formula runs out of digits long before the cut-off
        left, moved = reach - profile.distance(outer), side * (outer.t - inner.t)
        fall, followed = reach - left - profile.distance(inner), left >= 0 and moved > step / 2
        close, least = abs(left) < min(NEAR, fall / 2), np.spacing(abs(inner.t))
        end = _crossing(profile, inner, outer, side * step, reach) if close else None
        rose = rose or outer.loglik > inner.loglik + SLIGHT or inner.failure == "unbounded"
        if rose and end and end.failure == "unbounded":
            return side * np.inf  # on an infinite spike, which only rounding has cut short
        if end and end.failure in UNSURE:
            raise _lost(profile, end)
        if end:
            inner, pace = profile.rival(end), 0.0
            if inner.loglik < cut + SLIGHT / 2:
                return end.t  # otherwise the other entries have a higher peak, which goes further
        elif followed:
            inner, travelled = outer, abs(outer.t - origin)
            last_pace, pace = pace, abs(fall) * travelled / moved
            if reach - left > SLIGHT and pace < min(SLACKENING * last_pace, LEVEL * left):
                return side * np.inf
            # Aim at the cut-off, unless that is far away.
            step *= min((left + SLIGHT) / (abs(fall) + NOISE), 2 if fall > SLIGHT else 8)
        elif left < 0:  # a cliff, or a climb gone astray: come nearer and look again
            step /= 2 if outer.loglik > -np.inf else 8
            if step < max(SHORTEST * unit, least):
                break
        else:  # a function would not follow: a shorter step pulls harder
            inner, step = outer if moved > 0 else inner, step / (8 if abs(fall) > NOISE else 100)
            spent = abs(fall) < NOISE and step < SHORTEST * unit
            if spent or step < LEAST_DIGITS * least / 4 or outer.failure == "rising":
                inner = inner._replace(t=0.0) if abs(inner.t) < NOISE * unit else inner
                break
    else:
        outer = outer._replace(failure="unconfirmed")
    if outer.failure == "unconfirmed":
        raise _lost(profile, inner)
    return inner.t


def _crossing(profile: Profile, inner: Stop, outer: Stop, step: float, reach: float) -> Stop | None:
    """Where the profile meets the cut-off, by the secant method. None if that does not settle."""
    shares, stops = [0.0, 1.0], [inner, outer]
    for _ in range(MOST_SECANTS):
        before, miss = (profile.distance(stop) - reach for stop in stops[-2:])
        back = np.divide(miss, miss - before)
        # What a secant step leaves is about the product of the last two misses. The first step
        # from the peak followed the curvature, so its miss alone shows how the profile bends.
        settled = miss**2 < NOISE if stops[-2] is profile.peak else abs(miss * before) < PRECISION
        if settled and abs(back) < 1:
            return stops[-1]._replace(t=stops[-1].t + back * (stops[-2].t - stops[-1].t))
        shares.append(shares[-1] + back * (shares[-2] - shares[-1]))
        if not 0 < shares[-1] < 2:
            break
        stops.append(profile.move(inner, step, shares[-1]))
    return None


def _lost(profile: Profile, stop: Stop) -> Exception:
    return ConvergenceError(
        f"The profile could not be followed beyond {profile.value(stop.t):.6g}, so that end of "
        "the interval is unknown. Lower the level, or use method='bootstrap'."
    )


@np.errstate(all="ignore")
def profile_curve(best: Maximum, quantity: Quantity, values: Array) -> Array:
    """The profile log-likelihood at each value; -infinity at one that cannot be reached."""
    profiles, shape = _profiles(best, quantity)
    if math.prod(shape) != 1:
        labels = best.layout.labels[:3]
        raise ValueError(f"{quantity} has several entries. Choose one, such as {labels}.")
    profile = next(profiles)
    logliks, reached = np.full(len(values), -np.inf), [profile.peak, profile.peak]
    # Working outward lets each climb start from its neighbour's top.
    for i in progress(np.argsort(abs(values - profile.estimate)), "profile"):
        side, t = int(values[i] > profile.estimate), float(profile.scale.point(values[i]))
        within = profile.limits[0] <= values[i] <= profile.limits[1]
        if within and (stop := _reach(profile, reached[side], t)):
            logliks[i], reached[side] = stop.loglik + (t - stop.t) * stop.gradient, stop
    return logliks


def _reach(profile: Profile, stop: Stop, t: float) -> Stop | None:
    """The profile at ``t`` or right beside it, by way of nearer values so that it is not lost."""
    whole, direct = abs(t - stop.t), profile.scale.on_edge(np.array([t, stop.t])).any()
    step = whole if direct else profile.error(stop) + abs(stop.t - profile.peak.t) / 2
    for _ in range(MOST_STEPS):
        gap, error = abs(t - stop.t), profile.error(stop)
        if stop.loglik == -np.inf or 0 < step < SHORTEST * whole:
            break
        # A function's profile stops just short of t, and is as good as straight for the rest.
        straight = gap < SLIGHT * whole and 0 < gap * abs(stop.gradient) < SLIGHT / 10
        if straight or gap <= NOISE * error:
            return stop
        step = min(step or gap, gap)
        outer = profile.move(stop, math.copysign(step, t - stop.t))
        stop, step = outer, step * (1.5 if gap - abs(t - outer.t) > step / 2 else 1 / 8)
    return None
