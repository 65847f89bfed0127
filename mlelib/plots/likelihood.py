"""Two pictures that any fit can give: a profile likelihood, and the model against its data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mlelib.fitting import Array
from mlelib.fitting.domains import Real
from mlelib.fitting.result import Fit
from mlelib.fitting.uncertainty import Quantity, normal_quantile
from mlelib.models.categorical import Categorical
from mlelib.models.regression import Regression, linear_predictor
from mlelib.plots.density import is_discrete, is_pointwise, log_density
from mlelib.plots.figures import axes
from mlelib.plots.style import BLUE, GREY, ORANGE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BARS = 80


def profile(fit: Fit, name: Quantity, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw a profile log-likelihood below its peak, with its interval and Wald's parabola.

    An estimate on an edge has no parabola, and an open-ended interval is shaded to the side.

    Parameters
    ----------
    fit : Fit
        Any fit.
    name : str or function
        A parameter, one entry such as ``"coef[age]"``, or a function of the parameters. It must
        be a single number.
    level : float
        The confidence level, between 0 and 1.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.plots.profile(ml.fit(ml.Bernoulli(), [1, 0], weights=[7, 3]), "p").get_title()
    '95% interval: 0.393 to 0.915'
    """
    best, se = (float(np.ravel(each)[0]) for each in fit.delta(name))
    fit.profile(name, best)  # refuses a quantity with several entries
    if se == 0 and not callable(name):
        raise ValueError(f"{name} is fixed, so it has no profile. Fit again with it free.")
    ends = np.ravel(fit.interval(name, level))
    label = name if isinstance(name, str) else "function of the parameters"
    domain = fit.model.domains.get(label.partition("[")[0], Real(0))
    reaches = np.abs(ends - best)
    usual = max(reaches[np.isfinite(reaches)], default=0) or abs(best) or 1
    limits = best + np.array([-1.5, 1.5]) * np.where(np.isinf(reaches), 4 * usual, reaches)
    left, right = limits.clip(domain.low, domain.high)
    shaded = ends.clip(left, right)
    values = np.unique([*np.linspace(left, best, 30), *np.linspace(best, right, 30), *shaded])
    heights = fit.profile(name, values) - fit.loglik
    cut = -(normal_quantile(level) ** 2) / 2
    if np.isnan(se):
        # Where an observation stops the estimate, the interval uses a lower cut-off.
        cut = heights[np.isin(values, ends) & np.isfinite(heights)].min(initial=cut)

    ax = axes(ax)
    ax.plot(values, np.maximum(heights, 100 * cut), color=BLUE, label="profile")
    if se > 0:
        ax.plot(values, -(((values - best) / se) ** 2) / 2, "--", color=ORANGE, label="Wald")
    ax.axhline(cut, color=GREY, linestyle=":", linewidth=1.5, label="cut-off")
    ax.axvspan(*shaded, color=BLUE, alpha=0.1, linewidth=0)
    # Enough digits to tell the ends apart, however far they are from 0.
    digits = 3 + int(np.log10(max(abs(best) / usual, 1)) + 0.5)
    title = f"{100 * level:g}% interval: {ends[0]:.{digits}g} to {ends[1]:.{digits}g}"
    ax.set(xlim=(left, right), ylim=(2.2 * cut, -0.15 * cut), title=title)
    ax.legend(loc="lower center")
    return _label(ax, label, "log-likelihood minus its peak")


def fitted(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw a fitted model over its data, counting weights.

    One variable gives a histogram with the density or the probabilities, so a ``Custom``
    log-density must keep its constants. Two give points with contours of the density, which
    for a Gaussian lie 1, 2 and 3 standard deviations out. A regression gives its curve, or
    with several columns the observed against the fitted values. Other fits raise ``ValueError``.

    Parameters
    ----------
    fit : Fit
        The fit to draw.
    ax : Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import mlelib as ml
    >>> ax = ml.plots.fitted(ml.fit(ml.Poisson(), [0, 1, 1, 3]))
    >>> [float(bar.get_height()) for bar in ax.patches]
    [0.25, 0.5, 0.0, 0.25]
    """
    sample, weights = fit.sample, fit.sample.counts
    table = sample.arrays[0].reshape(sample.rows, -1)
    if isinstance(fit.model, Regression):
        return _regression(fit, fit.model, weights, axes(ax))
    if len(sample.arrays) > 1 or table.shape[1] > 2 or not is_pointwise(fit):
        raise ValueError(
            f"There is no standard picture for this fit of {fit.model!r}: it needs a regression, "
            "or independent rows of one array with one or two columns. Fit fewer columns, or "
            "draw your own from fit.params and fit.log_density."
        )
    if isinstance(fit.model, Categorical):
        ax, labels = axes(ax), [str(label) for label in sample.schema]
        shares = np.bincount(sample.arrays[0], weights, len(labels)) / fit.n
        ax.bar(range(len(labels)), shares, color=BLUE, alpha=0.45, label="data")
        ax.plot(fit.params["p"], "o", color=ORANGE, label="model")
        ax.set_xticks(range(len(labels)), labels, parse_math=False)
        ax.legend()
        return _label(ax, "label", "probability")
    draw = _histogram if table.shape[1] == 1 else _contours
    return draw(fit, table.astype(float), weights, axes(ax))


def _histogram(fit: Fit, table: Array, weights: Array, ax: Axes) -> Axes:
    x, discrete = table[:, 0], is_discrete(fit)
    lower, upper = np.quantile(x, [0.25, 0.75], weights=weights, method="inverted_cdf")
    spread = upper - lower or np.ptp(x)
    # One wild value would squeeze all the rest into a single bar.
    near = (lower - 20 * spread <= x) & (x <= upper + 20 * spread)
    values = np.unique(x[near])
    low, span = values[0], np.ptp(values)
    gap = 1 if discrete or not span else np.diff(values).min()
    width = max(2 * spread / fit.n ** (1 / 3), span / MOST_BARS)  # Freedman and Diaconis's rule
    # Rounded data need the same number of possible values in every bar.
    width = 1 if discrete and span <= MOST_BARS else gap * max(np.ceil(width / gap), 1)
    totals = np.bincount(((x[near] - low + gap / 2) // width).astype(int), weights[near])
    centres = low - gap / 2 + width * (np.arange(len(totals)) + 0.5)
    label = "data" if near.all() else f"data ({weights[~near].sum():g} beyond the axis)"
    bars = totals / fit.n / width
    ax.bar(centres, bars, width, color=BLUE, alpha=0.45, edgecolor="white", label=label)

    steps = np.linspace(0, span, 400)
    grid = low + (np.unique(steps.round()) if discrete else steps)
    style = "o" if discrete and width == 1 else "-"
    heights = np.exp(log_density(fit, grid))
    ax.plot(grid, heights, style, color=ORANGE, label="model")
    # A density may soar at the edge of its support, which would flatten every bar.
    ax.set_ylim(0, 1.08 * np.clip(heights.max(), bars.max(), 3 * bars.max()))
    ax.locator_params("x", integer=discrete)
    ax.legend()
    return _label(ax, (*fit.sample.columns, "x")[0], "probability" if discrete else "density")


def _contours(fit: Fit, table: Array, weights: Array, ax: Axes) -> Axes:
    margin = 0.2 * np.ptp(table, axis=0)
    across, up = np.meshgrid(*np.linspace(table.min(0) - margin, table.max(0) + margin, 200).T)
    logs = log_density(fit, np.column_stack([across.ravel(), up.ravel()])).reshape(up.shape)
    _points(ax, table[:, 0], table[:, 1], weights)
    levels = logs.max() - np.array([3, 2, 1]) ** 2 / 2
    ax.contour(across, up, logs, levels, colors=ORANGE, linestyles="solid", linewidths=1.8)
    return _label(ax, *fit.sample.columns or ("column 0", "column 1"))


def _regression(fit: Fit, model: Regression, weights: Array, ax: Axes) -> Axes:
    X, y, *size = fit.sample.arrays
    single, label = X.shape[1] == 1, "observed y"
    if size:  # rows are comparable only for each trial, or each unit of exposure
        (name,) = model.size(*size)
        y, weights, label = y / size[0], weights * size[0], f"observed y / {name}"
    x = X[:, 0] if single else model.mean(linear_predictor(X, fit.params))
    grid = np.linspace(x.min(), x.max(), 200)
    _points(ax, x, y, weights)
    curve = model.mean(linear_predictor(grid[:, None], fit.params)) if single else grid
    ax.plot(grid, curve, color=ORANGE)
    return _label(ax, (*fit.sample.columns, "x")[0] if single else "fitted mean", label)


def _points(ax: Axes, x: Array, y: Array, weights: Array) -> None:
    areas = weights * min(18 / weights.mean(), 300 / weights.max())
    ax.scatter(x, y, areas, color=BLUE, alpha=0.5, linewidths=0)


def _label(ax: Axes, across: Any, up: Any) -> Axes:
    # A column named "$ spent ($)" is text, not mathematics.
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    return ax
