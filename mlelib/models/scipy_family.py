"""A model from any of SciPy's distribution families."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Estimate, Model, Params, Sample, checks
from mlelib.fitting.domains import Between, Domain, Positive, Real
from mlelib.models.scipy_exact import SOLVERS

QUARTILES = np.linspace(0, 1, 5)
# At most this many trial shapes are ranked, on about this many rows, and this many become starts.
MOST_TRIALS, RANKING_ROWS, STARTS = 200, 1000, 6
# Far below this, SciPy's noncentral t aborts the interpreter. Its density there is all but 0.
LEAST_NCT_DF = 1e-12


def from_scipy(family: Any, /, **fixed: float) -> Model:
    """A model from a family in ``scipy.stats``, with SciPy's names for its parameters.

    Parameters
    ----------
    family : rv_continuous or rv_discrete
        The family itself, such as ``stats.gamma``, without brackets.
    **fixed : float
        Parameters to hold at a value. The rest are estimated, from starts taken from the
        data. A discrete family's ``loc`` is 0 unless given. Whole-number parameters, such as
        the binomial's ``n``, must be given.

    Returns
    -------
    Model
        It takes one column of data or, if the family is continuous, a ``stats.CensoredData``.
        The rows of that count in SciPy's order: exact, left-, right- and interval-censored.

    Raises
    ------
    ValueError
        If a name or a value does not suit the family.

    Examples
    --------
    >>> import mlelib as ml
    >>> from scipy import stats
    >>> fit = ml.fit(ml.from_scipy(stats.gamma, loc=0), [1.2, 3.1, 2.4, 6.0, 1.9])
    >>> round(fit.params["a"], 3), round(fit.params["scale"], 3)
    (3.559, 0.82)
    """
    return SciPyFamily(family, fixed)


class SciPyFamily(Model):
    """What `from_scipy` returns. Censored data are two arrays: each row's lower and upper bound.

    It calls the underscored methods that every family defines, as SciPy's own ``fit`` does,
    because the public ones spend several times longer on checking arguments.
    """

    broadcasts = True

    def __init__(self, family: Any, fixed: dict[str, float]) -> None:
        self.discrete = isinstance(family, scipy.stats.rv_discrete)
        if not (self.discrete or isinstance(family, scipy.stats.rv_continuous)):
            raise TypeError(
                "from_scipy takes a family with a lower-case name, such as stats.norm, without "
                "brackets. Fix values by keyword: from_scipy(stats.gamma, loc=0)."
            )
        self.family, self.given = family, fixed
        self.fixed = {"loc": 0, **fixed} if self.discrete else fixed
        if family.name == "vonmises":  # a density on the circle, which cannot be stretched
            self.fixed = {"scale": 1, **fixed}
        domains, whole = _domains(family)
        self._ends_vary = type(family)._get_support is not scipy.stats.rv_continuous._get_support
        self.shapes = list(domains)[: family.numargs]
        self.domains = {name: each for name, each in domains.items() if name not in self.fixed}
        for name, value in fixed.items():
            if name not in domains:
                raise ValueError(f"{family.name} has no {name!r}. Choose from {list(domains)}.")
            if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
                raise ValueError(
                    f"{name} must be one number. For a value that differs between rows, pass it "
                    f"as data to ml.Custom, with stats.{family.name} in the log-density."
                )
            low, high = domains[name].low, domains[name].high
            if not low <= value <= high or (name == "scale" and value == 0):
                raise ValueError(f"{name}={value} lies outside its range, {low:g} to {high:g}.")
        for name in whole:
            if name not in fixed or fixed[name] % 1:
                raise ValueError(
                    f"{name} must be a whole number, which cannot be estimated by this search. "
                    f"Fix it at one: from_scipy(stats.{family.name}, {name}=...)."
                )

    def __repr__(self) -> str:
        fixed = "".join(f", {name}={value}" for name, value in self.given.items())
        return f"from_scipy({self.family.name}{fixed})"

    def read(self, x: Any) -> Sample:
        if isinstance(x, scipy.stats.CensoredData):
            if x.num_censored() and self.discrete:
                raise ValueError(
                    "Censored counts are ambiguous, since a bound may or may not be included. "
                    f"Write the terms in ml.Custom, with stats.{self.family.name}.logsf or logcdf."
                )
            if x.num_censored():
                low = np.r_[x._uncensored, x._left - np.inf, x._right, x._interval[:, 0]]
                high = np.r_[x._uncensored, x._left, x._right + np.inf, x._interval[:, 1]]
                return Sample((low, high))
            x = x._uncensored
        values = checks.vector(x, "x")
        if self.discrete:
            whole = (values - self.fixed["loc"]) % 1 == 0
            checks.require(whole, values, "x", f"{self.family.name} takes whole numbers only")
        return Sample((values,))

    def log_density(self, x: Array, upper: Array | None = None, /, **params: Any) -> Array:
        family, values = self.family, params | self.fixed
        if upper is not None:
            exact, terms = x == upper, self.log_density(x, **params)
            terms[..., ~exact] = _log_mass(family, x[~exact], upper[~exact], values)
            return terms
        z, shapes, inside = self._standardise(x, values)
        scale = values.get("scale", 1)
        formula = family._logpmf if self.discrete else family._logpdf
        # SciPy warns of the extreme values that the search tries on purpose.
        with warnings.catch_warnings(action="ignore"):
            # Some formulas need all their arguments in one flat shape, as at the end.
            with suppress(ValueError, IndexError, TypeError):
                if inside.all() and np.shape(terms := formula(z, *shapes)) == inside.shape:
                    return terms - np.log(scale)
            terms = np.full(inside.shape, -np.inf)
            if inside.any():
                flat = (np.broadcast_to(each, inside.shape)[inside] for each in [z, *shapes])
                terms[inside] = formula(*flat)
            return terms - np.log(scale)

    def _standardise(self, x: Array, values: Params) -> tuple[Array, list[Array], Array]:
        """The data with loc and scale removed, the shapes, and which data are in the support."""
        family, z = self.family, (x - values["loc"]) / values.get("scale", 1)
        shapes = [np.atleast_1d(values[name]) for name in self.shapes]
        low, high = family._get_support(*shapes)
        inside = (low <= z) & (z <= high) if self.discrete else family._support_mask(z, *shapes)
        if family.name == "nct":
            inside = inside & (shapes[0] > LEAST_NCT_DF)
        return z, shapes, inside & np.asarray(family._argcheck(*shapes), bool)

    def support(self, sample: Sample) -> Callable[[Params], Any] | None:
        """A quick test of which columns of parameters enclose the data. The extremes decide."""
        if len(sample.arrays) > 1 or not self.domains:
            return None
        ends = np.array([sample.arrays[0].min(), sample.arrays[0].max()])
        return lambda params: self._standardise(ends, {**params, **self.fixed})[2].all(axis=-1)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: Any) -> Any:
        return self.family.rvs(**params, **self.fixed, size=size, random_state=rng)

    def redraw(self, sample: Sample, params: Params, rng: np.random.Generator) -> Sample:
        if len(sample.arrays) > 1:
            raise ValueError(
                "The model does not say how these data came to be censored, so it cannot draw "
                "more like them. Resample the rows instead, with parametric=False."
            )
        return super().redraw(sample, params, rng)

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate | None:
        if len(sample.arrays) > 1:
            low, high = sample.arrays
            kinds = np.select([low == high, np.isinf(low), np.isinf(high)], [1, 2, 3])
            if sample.weights is not None and near is None and np.ptp(kinds):
                raise ValueError(
                    "CensoredData sorts its rows by the kind of censoring, so weights cannot be "
                    "matched to them. Repeat the rows instead, with np.repeat."
                )
            return None
        name = self.family.name
        solver = SOLVERS.get((name, *self.fixed))
        # A family of the user's own may borrow the name of one of SciPy's.
        if solver and type(self.family) is type(getattr(scipy.stats, name)):
            return solver(sample, **self.fixed)
        return None

    def starts(self, sample: Sample) -> Iterator[Params]:
        """A grid of shapes, each moved and stretched to match the data, best first."""
        bounds = np.array(sample.arrays)
        x = bounds.mean(axis=0, where=np.isfinite(bounds))
        free, sizes = [name for name in self.shapes if name in self.domains], []
        if "loc" in self.fixed and "scale" not in self.domains:
            # With no scale to absorb their size, the shapes may have to enclose the data.
            z = (x - self.fixed["loc"]) / self.fixed.get("scale", 1)
            sizes = [z.min() - abs(z.min()) / 10, abs(z).mean() + 0.01, z.max() + abs(z.max()) / 10]
        elif "loc" in self.fixed and x.min() > self.fixed["loc"] and self._ends_vary:
            sizes = [2 * (x.max() - self.fixed["loc"]) / (x.min() - self.fixed["loc"])]
        grids = [_trial_values(self.domains[name], sizes) for name in free]
        grid = np.random.default_rng(0).permutation(list(itertools.product(*grids)))[:MOST_TRIALS]
        trials = dict(zip(free, grid.T[..., None]))
        if not self.discrete:
            shapes = [(trials | self.fixed)[name] for name in self.shapes]
            trials |= self._match(x, sample.weights, shapes)
        trials = dict(zip(self.domains, np.broadcast_arrays(*(trials[n] for n in self.domains))))
        # The extremes decide which trials are possible, and some of the rest can rank them.
        rows = np.r_[x.argmin(), x.argmax(), : len(x) : 1 + len(x) // RANKING_ROWS]
        terms = np.atleast_2d(self.log_density(*bounds[:, rows], **trials))
        logliks = sample.take(rows).total(np.where(np.isfinite(terms), terms, -np.inf))
        order = np.lexsort([-logliks, -np.isfinite(terms).sum(axis=1)])
        starts = [{name: values.flat[i] for name, values in trials.items()} for i in order[:STARTS]]
        if logliks.max() == -np.inf:
            rule = f"that is outside the support of {self!r}, or where its density is 0 or infinite"
            checks.require(np.isfinite(self.log_density(*bounds, **starts[0])), x, "x", rule)
        yield from starts

    def _match(self, x: Array, weights: Array | None, shapes: list[Any]) -> dict[str, Array]:
        """The loc and scale that match the data's quartiles and keep them inside the support."""
        quantiles = np.quantile(x, QUARTILES, weights=weights, method="inverted_cdf")
        least, lower, median, upper, most = quantiles
        spread = upper - lower or most - least or abs(median) or 1.0
        try:
            with warnings.catch_warnings(action="ignore"):
                quartiles = np.atleast_2d(self.family.ppf(QUARTILES[1:4], *shapes))
        except (ValueError, RuntimeError):
            # Some families find a quantile by a search, which one extreme trial shape can break.
            quartiles = np.array([[-1.0, 0.0, 1.0]])
        left, middle, right = quartiles.T[..., None]
        low, high = self.family._get_support(*map(np.atleast_1d, shapes))
        scale = self.fixed.get("scale", spread / (right - left))
        if "loc" in self.fixed:
            loc = self.fixed["loc"]
            needed = np.fmax((most - loc) / high * (high > 0), (least - loc) / low * (low < 0))
            allowed = np.where((low > 0) & (least > loc), (least - loc) / low, np.inf)
            return {"scale": np.fmin(np.fmax(scale, 1.05 * needed), 0.95 * allowed)}
        margin = spread / len(x) ** 0.5
        median += margin / 97  # off the data point, where a density may be 0 or have a corner
        if "scale" not in self.fixed:
            scale = np.fmax(scale, (most - least + 2 * margin) / (high - low))
        first, last = most - high * scale, least - low * scale
        margin = np.fmin(margin, (last - first) / 2)
        return {
            "loc": np.clip(median - middle * scale, first + margin, last - margin),
            "scale": scale,
        }


def _log_mass(family: Any, low: Array, high: Array, values: Params) -> Array:
    """log(F(high) - F(low)), from the nearer tail, where the subtraction keeps its digits."""
    below, above = family.logcdf(high, **values), family.logsf(low, **values)
    if np.isinf(high - low).all():
        return np.minimum(below, above)
    beyond = np.where(below < above, family.logcdf(low, **values), family.logsf(high, **values))
    tail = np.minimum(below, above)
    return tail + np.log(-np.expm1(np.fmin(beyond - tail, 0)))


def _domains(family: Any) -> tuple[dict[str, Domain], list[str]]:
    """Each parameter's range, and the whole-number ones. A family of the user's may not say."""
    declared = {info.name: info for info in getattr(family, "_shape_info", list)()}
    domains: dict[str, Domain] = {}
    for name in (family.shapes or "").replace(",", " ").split():
        low, high = declared[name].endpoints if name in declared else (-np.inf, np.inf)
        start = (low + high) / 2 if high - low < np.inf else min(max(1, low + 1), high - 1)
        domains[name] = Between(low, high, start)
    domains["loc"] = Real(0.0)
    if isinstance(family, scipy.stats.rv_continuous):
        domains["scale"] = Positive(1.0)
    # nbinom's n is declared whole, but its formula holds for any positive number.
    whole = [name for name, info in declared.items() if info.integrality]
    return domains, [] if family.name == "nbinom" else whole


def _trial_values(domain: Domain, sizes: list[float]) -> Array:
    """Typical values for a shape, and those of the data's own ``sizes`` that it can take."""
    low, high = domain.low, domain.high
    if high - low < np.inf:
        tails = [1e-6, 1e-4, 0.01, 0.99] if sizes else []
        return low + (high - low) * np.array([0.1, 0.3, 0.5, 0.7, 0.9, *tails])
    typical = np.array([-3, -1, -0.4, -0.1, 0.1, 0.4, 1, 3])
    if np.isfinite(low) or np.isfinite(high):
        distances = np.array([0.4, 0.8, 1.3, 2, 3, 5, 9, 20])
        typical = low + distances if np.isinf(high) else high - distances
    return np.r_[typical, [size for size in sizes if low < size < high]]
