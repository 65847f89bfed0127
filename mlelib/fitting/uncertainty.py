"""Standard errors: from the observed information, the sandwich, and the delta method."""

import inspect
from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from mlelib import search
from mlelib.fitting import likelihood
from mlelib.fitting.checks import Array, confidence
from mlelib.fitting.maximum import Maximum
from mlelib.fitting.parameters import Index, Layout, Params
from mlelib.fitting.sample import Sample

Function = Callable[[Params], Any]
# A parameter's name, an entry's label, or a function of the parameters.
Quantity = str | Function
# A first difference steps by this share of a standard error, and by at least this many last digits.
STEP, LEAST_DIGITS = 1e-3, 1e4
# A number this far from 1 can still be squared.
SAFE = 1e-140
# Scores whose variance is below this share of the model's are only the error of their differences.
NO_SPREAD = 1e-10


def normal_quantile(level: float) -> float:
    """How many standard errors each way hold ``level`` of a normal distribution."""
    return -NormalDist().inv_cdf((1 - confidence(level)) / 2)


class Derived(NamedTuple):
    """What ``Fit.delta`` returns.

    Attributes
    ----------
    estimate : float or array
        The function's value at the maximum.
    se : float or array
        Its standard error.
    """

    estimate: Any
    se: Any

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The Wald interval.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        low, high : float or array
            The ends of the interval.
        """
        reach = normal_quantile(level) * self.se
        return self.estimate - reach, self.estimate + reach


def standard_errors(best: Maximum, root: Array) -> dict[str, Array]:
    """The error of every entry: NaN if it is on an edge, and 0 if it is fixed."""
    changes = _changes(best, root)
    return {name: np.where(best.edge[name], np.nan, length(changes[name])) for name in changes}


def covariance(best: Maximum, root: Array) -> Array:
    """The covariance matrix of the free entries, with NaN for those on an edge."""
    on_edge = best.layout.flatten(best.edge) > 0
    return np.where(on_edge | on_edge[:, None], np.nan, root @ root.T)


def sandwich_root(best: Maximum) -> Array:
    """A root of cov @ (the sum of each row's score times its transpose) @ cov."""
    model, sample, layout, step = best.model, best.sample, best.layout, _step(best, best.root)
    if not model.independent:
        raise ValueError(
            f"The rows of {model!r} depend on earlier rows, and sandwich errors assume that they "
            "do not. Use se or a profile interval, and check the model."
        )
    if not best.root.size:
        return best.root
    axes = search.observed_axes(best.objective, best.point, best.axes, step)
    point = search.beside_edges(best.objective, best.point, np.ones(layout.size, dtype=bool))

    def products(block: Sample) -> Array:
        return likelihood.objective(model, block, layout).score_products(point, step * axes)

    total = sample.sum_blocks(products, width=len(axes)) if model.rowwise else products(sample)
    sizes, directions = np.linalg.eigh(total / step**2)
    if sizes[0] < NO_SPREAD * max(sizes[-1], 1):
        raise ValueError(
            "Sandwich errors come from how the rows disagree, and about some parameter they do "
            "not: it rests on one row, or on identical rows. Give each trial a row of its own, "
            "merge or drop a category that has one row, or use se and a profile interval. If the "
            "log-density has no scale parameter and the data are tiny, change their units."
        )
    return layout.root(best.point, axes) @ directions * np.sqrt(sizes)


def delta(best: Maximum, quantity: Quantity, root: Array) -> Derived:
    """Carry the errors through a function, by its gradient along each column of the root."""
    params, layout = best.estimate.params, best.layout
    if not callable(quantity):
        entry = layout.find(quantity)
        return Derived(pick(params, entry), pick(standard_errors(best, root), entry))
    function = as_function(layout, quantity)
    value, flat, h = value_of(function, params), layout.flatten(params), _step(best, root)

    def at(step: Array) -> Array:
        moved = layout.unflatten(flat + step)
        held = {name: np.where(best.edge[name], params[name], moved[name])[()] for name in moved}
        return function(held)

    gradient = np.zeros((*value.shape, root.shape[1]))
    with np.errstate(all="ignore"):
        for j, column in enumerate(root.T):
            gradient[..., j] = (at(h * column) - at(-h * column)) / (2 * h)
    se = length(gradient)
    if not np.isfinite(se).all():
        raise ValueError(
            "The function is not finite right beside the estimate, so it has no gradient there. "
            "Use fit.interval(function)."
        )
    if best.held.any():
        se = np.where(se == 0, np.nan, se)  # it depends only on what has no error itself
    return Derived(frozen(value), frozen(se))


def linear(best: Maximum, value: Array, gradient: Params) -> Derived:
    """The delta method for many values whose ``gradient`` in each parameter is known."""
    changes = _changes(best, best.root)
    spread = sum(np.tensordot(part, changes[n], part.ndim - 1) for n, part in gradient.items())
    return Derived(value, length(spread))


def _step(best: Maximum, root: Array) -> float:
    """The share of a standard error for a first difference: small, but well above rounding."""
    flat, errors = best.layout.flatten(best.estimate.params), length(root)
    coarseness = np.spacing(abs(flat[errors > 0])) / errors[errors > 0]
    return min(max(STEP, LEAST_DIGITS * coarseness.max(initial=0)), 1)


def _changes(best: Maximum, root: Array) -> dict[str, Array]:
    """How every entry, free or not, changes along each column of ``root``: the last axis."""
    return {name: np.moveaxis(each, 0, -1) for name, each in best.layout.changes(root.T).items()}


def length(vectors: Any) -> Array:
    """The lengths along the last axis."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    if ((lengths > SAFE) & (lengths < 1 / SAFE)).all():
        return lengths
    # hypot is far slower, but cannot overflow or underflow.
    return np.hypot.reduce(vectors, axis=-1, initial=0)


def require_inside(best: Maximum, quantity: Quantity, method: str) -> None:
    """Refuse an interval that needs the estimate to be free to move both ways."""
    as_function(best.layout, quantity)  # refuses a bad name
    if best.held.any() and np.isnan(delta(best, quantity, best.root).se).any():
        raise ValueError(
            f"The estimate lies on an edge, where a {method} interval is not valid. "
            "Use fit.interval with method='profile'."
        )


def as_function(layout: Layout, quantity: Quantity) -> Function:
    """A name, a label or a user's function, as a function from parameters to an array."""
    if not callable(quantity):
        return partial(pick, entry=layout.find(quantity))
    if inspect.isfunction(quantity):
        try:
            inspect.signature(quantity).bind({})
        except TypeError:
            raise TypeError(
                "The function must take one argument, a mapping like fit.params, as in "
                f"lambda p: 2 * p[{next(iter(layout.domains))!r}]."
            ) from None

    class Labelled(dict[str, Any]):
        def __missing__(self, label: str) -> Any:
            name, index = layout.find(label)
            return self[name][index]

    def function(params: Params) -> Array:
        # NumPy's floats can be divided by 0, which an estimate on an edge may need.
        floats = Labelled({name: np.asarray(value)[()] for name, value in params.items()})
        return np.array(quantity(floats), dtype=float)

    return function


@np.errstate(all="ignore")
def value_of(function: Function, params: Params, infinite: bool = False) -> Array:
    """A function at the estimate, where it must be a number, and finite unless ``infinite``."""
    value = function(params)
    if np.isnan(value).any() or not (infinite or np.isfinite(value).all()):
        raise ValueError(
            f"The function gives {value} at the estimate; it must be finite. Only a profile "
            "interval allows infinity, and only for an estimate on an edge."
        )
    return value


def pick(values: Params, entry: tuple[str, Index]) -> Any:
    """One entry of a parameter, or with an empty index the whole of it."""
    name, index = entry
    return frozen(np.asarray(values[name])[index])


def frozen(value: Any) -> Any:
    """A float, or a read-only array."""
    if not np.ndim(value):
        return float(value)
    array = np.asarray(value)
    array.flags.writeable = False
    return array
