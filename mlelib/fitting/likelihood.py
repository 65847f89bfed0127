"""A model and its data, as the numerical search sees them, and its findings in their words."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from mlelib import search
from mlelib.fitting.checks import Array
from mlelib.fitting.errors import ConvergenceError, NoMaximumError, NotIdentifiedError
from mlelib.fitting.model import Estimate, Model
from mlelib.fitting.parameters import Layout, Params
from mlelib.fitting.sample import Sample
from mlelib.progress import waiting
from mlelib.search.shortcuts import quasi_newton, stand_in

# The curvature of m parameters takes m**2 / 2 passes over the data, or 2 m with a gradient.
MOST_PARAMETERS, MOST_WITH_GRADIENT = 500, 2000
# Beyond this the gamma function overflows, and SciPy's gives no signal.
LARGEST_GAMMA = 171.6243769563


@np.errstate(all="ignore")
def maximise(
    model: Model, sample: Sample, near: Estimate | None = None, fixed: Params | None = None
) -> Estimate:
    """The maximum by numerical search, from a similar fit if given, or else the model's starts.

    Raises a ``FitError`` unless the point found passes the checks for a maximum.
    """
    # A refit is quick, and is usually one of many that have a progress bar of their own.
    with nullcontext() if near and not fixed else waiting("searching for the maximum"):
        starts = [near.params] if near else list(model.starts(sample))
        layout = model.layout(sample, starts[0]).fixing(fixed)
        whole, points = objective(model, sample, layout), [layout.point(each) for each in starts]
        if near:
            result = _refit(whole, layout, points[0], near)
        else:
            _require_possible(model, sample, layout, points[0], outside_too=False)
            result = _from_stand_in(model, sample, layout, whole, points) if layout.size else None
        result = result or search.maximise(whole, map(whole.off_edges, points), sample.arrays)
    if result.failure and result.failure.kind == "tied":
        result = _unless_empty(whole, layout, result, result.failure.entries)
    if result.failure:
        if result.failure.kind == "impossible":
            _require_possible(model, sample, layout, points[0], outside_too=True)
        raise _explain(layout, result, result.failure)
    _require_true_walls(model, sample, layout, whole, result)
    point, loglik = result.point, whole.loglik(result.point)
    if loglik == -np.inf or layout.scale.on_edge(point).any():
        loglik = result.loglik  # the formula may be undefined at an edge, and this is its limit
    # Axes that were borrowed from a similar fit are not exact enough to give errors.
    root = None if near and _can_lend(near, layout) else layout.root(point, result.axes)
    return Estimate(layout.params(point), loglik, layout.on_edge(point, result.held), root)


def _can_lend(near: Estimate, layout: Layout) -> bool:
    return near.root is not None and near.root.shape == (layout.size, layout.size)


def _refit(
    whole: search.Objective, layout: Layout, start: Array, near: Estimate
) -> search.Result | None:
    """The maximum, or the failure, beside a similar fit. None if that fit was no guide."""
    axes = layout.axes(start, np.asarray(near.root)) if _can_lend(near, layout) else None
    result = search.maximise_near(whole, start, axes=axes)
    if axes is not None and len(result.axes) > 1 and quasi_newton.may_hide_a_tie(whole, result):
        result = search.maximise_near(whole, result.point)
    lost = result.failure and result.failure.kind in ("unconfirmed", "impossible")
    return None if lost else result


def _unless_empty(
    whole: search.Objective, layout: Layout, tie: search.Result, tied: Array
) -> search.Result:
    """The tie, unless it is only over how the end of a simplex shares a probability of 0."""
    result = search.maximise_near(whole, tie.point, ~tied)
    return result if result.converged and not layout.jacobian(result.point)[:, tied].any() else tie


def require_searchable(size: int, most: int = MOST_PARAMETERS) -> None:
    """Refuse more free parameters than the search can deal with."""
    if size > most:
        raise ValueError(
            f"This model has {size:,} free parameters, and the numerical search is limited to "
            f"{most:,}. Fit fewer, or use a built-in model, which has its own method."
        )


def objective(model: Model, sample: Sample, layout: Layout) -> search.Objective:
    """The log-likelihood as a function of a point on the layout's working scale."""
    exact = type(model).derivatives is not Model.derivatives
    require_searchable(layout.size, MOST_WITH_GRADIENT if exact else MOST_PARAMETERS)
    unseen = None if sample.weights is None or sample.weights.all() else sample.weights == 0

    def named(points: Array) -> Params:
        """For several points, each parameter is a column, with a row for each point."""
        params = layout.params(points)
        return params if points.ndim == 1 else {n: each[:, None] for n, each in params.items()}

    def terms(points: Array) -> Array:
        params = named(points)
        try:
            found = model.log_density(*sample.arrays, **params)
        except (ArithmeticError, ValueError):  # the search tries impossible values on purpose
            return np.full((*points.shape[:-1], sample.rows), -np.inf)
        return found if unseen is None else np.where(unseen, 0, found)

    support = model.support(sample) if hasattr(model, "support") and not layout.fixed else None
    starts = {n: np.resize(d.start, layout.shapes[n]) for n, d in layout.domains.items()}
    return search.Objective(
        terms,
        sample.rows,
        sample.n,
        layout.scale,
        inside=layout.point(starts),
        derivatives=_derivatives(model, sample, layout) if exact else None,
        weights=sample.weights,
        support=support and (lambda points: support(named(points))),
        broadcasts=model.broadcasts and layout.size > 0,
    )


def _derivatives(model: Model, sample: Sample, layout: Layout) -> Callable[[Array, bool], Any]:
    """The model's exact derivatives, carried to the working scale by the chain rule."""
    every = layout.fixing(None)
    if layout.fixed:  # how each entry that the model differentiates moves with the free ones
        columns = [every.flatten(layout.changes(flat)) for flat in np.eye(layout.size)]
        chosen = np.reshape(columns, (-1, every.size)).T

    def derivatives(point: Array, hessian: bool) -> tuple[float, Array, Array | None]:
        try:
            exact = model.derivatives(sample, layout.params(point), hessian)
        except (ArithmeticError, ValueError):
            exact = None
        if exact is None or not np.isfinite(exact.loglik):
            return -np.inf, np.full(len(point), np.nan), None
        jacobian = chosen @ layout.jacobian(point) if layout.fixed else layout.jacobian(point)
        # An entry held on its edge does not move, however steep the log-likelihood is there.
        moving = jacobian.any(axis=1)
        jacobian = jacobian[moving]
        gradient = exact.gradient[moving] @ jacobian
        if exact.hessian is None or not hessian:
            return exact.loglik, gradient, None
        # The chain rule's other term is left out: it vanishes with the gradient, at the maximum.
        return exact.loglik, gradient, jacobian.T @ exact.hessian[moving][:, moving] @ jacobian

    return derivatives


def _from_stand_in(
    model: Model, sample: Sample, layout: Layout, whole: search.Objective, starts: list[Array]
) -> search.Result | None:
    """The maximum by way of a cheaper objective, if the model allows one."""

    def on_rows(rows: Array) -> search.Objective:
        return objective(model, sample.take(rows), layout)

    batches = layout.scalar and not model.broadcasts
    cheaper = stand_in.find(whole, starts[0], on_rows if model.independent else None, batches)
    return stand_in.maximise(cheaper, whole, starts, sample.arrays) if cheaper else None


def _require_possible(
    model: Model, sample: Sample, layout: Layout, point: Array, outside_too: bool
) -> None:
    """Say which row makes the start unusable. A row outside the support may yet be reached."""
    start = layout.params(point)
    terms = model.log_density(*sample.arrays, **start)
    bad = ~np.isfinite(terms) if outside_too else ~(terms < np.inf)
    bad = bad if sample.weights is None else bad & (sample.weights > 0)
    if bad.any():
        row = int(bad.argmax())
        values = ", ".join(f"{name}={np.round(at, 12).tolist()}" for name, at in start.items())
        advice = "Check that row and the formula, or choose a start"
        if layout.fixed:
            advice = f"The data may rule out the fixed {' and '.join(layout.fixed)}. Choose values"
        raise ValueError(
            f"The log-density is {'NaN' if np.isnan(terms[row]) else terms[row]} at row {row} "
            f"(counting from 0) for the start {values}. {advice} under which every row is possible."
        )


def _require_true_walls(
    model: Model, sample: Sample, layout: Layout, whole: search.Objective, result: search.Result
) -> None:
    """Refuse a maximum on a wall where the formula overflows, and the support goes on."""

    def overflows(point: Array) -> bool:
        try:
            with np.errstate(over="raise"):
                return np.inf in model.log_density(*sample.arrays, **layout.params(point))
        except (ArithmeticError, ValueError) as error:
            return isinstance(error, OverflowError | FloatingPointError)

    point = result.point
    for entry in np.flatnonzero(result.held & ~layout.scale.on_edge(point)).tolist():
        alone, value = np.arange(len(point)) == entry, layout.scale.values(point)[entry]
        outward = search.walls(whole, point, alone) * search.widths(whole, point, alone)
        beyond = point + 1e-6 * outward
        if (overflows(beyond) and not overflows(point)) or np.isclose(value, LARGEST_GAMMA, 1e-7):
            raise ConvergenceError(
                f"The likelihood is still rising at {layout.labels[entry]}={value:.6g}, where its "
                "formula overflows. Fix that parameter, or write the formula in logarithms, with "
                "functions such as scipy.special.gammaln."
            )


def _explain(layout: Layout, result: search.Result, failure: search.Failure) -> Exception:
    """The error that names a failure of the search, and its remedy."""
    values = layout.flatten(layout.params(result.point))
    where = ", ".join(f"{label}={value:.6g}" for label, value in zip(layout.labels, values))
    blamed = np.flatnonzero(failure.entries).tolist()
    if failure.kind == "impossible":
        return ValueError("The log-likelihood overflows at the start. Choose one nearer the data.")
    if failure.kind == "unconfirmed":
        return ConvergenceError(
            f"The search stopped at {where}, which could not be confirmed as a maximum. Try other "
            "starts or fewer parameters. Check the log-density for overflow and lost digits, "
            "which gammaln, log1p and logaddexp avoid. If it jumps with a parameter, such as a "
            "change point, fit each value in turn with fixed=."
        )
    if failure.kind == "tied":
        names = " and ".join(layout.labels[i] for i in blamed)
        problem = "can be traded against each other" if len(blamed) > 1 else "can be changed"
        return NotIdentifiedError(
            f"The data cannot determine {names}, which {problem} without changing the likelihood. "
            "Fix or remove a parameter, or add data that can tell the values apart."
        )
    movement = f"near {where}"
    if blamed:
        limits = layout.scale.values(np.where(failure.entries > 0, np.inf, -np.inf))
        runs = [f"{layout.labels[i]} runs toward {limits[i]:g}" for i in blamed]
        movement = "as " + " and ".join(runs)
    if failure.kind == "unbounded":
        return NoMaximumError(
            f"The likelihood is unbounded: it grows without limit {movement}. Usually the density "
            "is piling up on single observations: fix a parameter, or use a model that cannot do "
            "so. If you wrote the log-density, check its sign and its constants."
        )
    return NoMaximumError(
        "The search found no maximum: the log-likelihood keeps rising, to about "
        f"{result.loglik:.2f}, {movement}. The data seem to prefer a limiting case of this model. "
        "Fit that simpler model, or fix the parameter."
    )


def error_root(objective: search.Objective, layout: Layout, params: Params, held: Array) -> Array:
    """A root of the covariance matrix at a known maximum, from the measured curvature."""
    point = layout.point(params)
    axes = search.error_axes(objective, point, ~held)
    if axes is None:
        raise ConvergenceError(
            "The curvature at the maximum could not be measured, so there are no standard "
            "errors. The parameters may be nearly redundant; try a simpler model."
        )
    return layout.root(point, axes)
