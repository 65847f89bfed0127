"""The bootstrap: refit to rows drawn with replacement, or to data simulated from the fit."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlelib.fitting import checks, uncertainty
from mlelib.fitting.checks import Array
from mlelib.fitting.errors import FitError
from mlelib.fitting.maximum import Maximum, solve
from mlelib.fitting.model import Model
from mlelib.fitting.parameters import Params
from mlelib.fitting.sample import Sample
from mlelib.progress import progress

# Failed resamples are the extreme ones, so percentiles of the rest mislead when there are many.
MOST_FAILURES = 0.25
# The most numbers that a simulation or a bootstrap may hold: 800 MB.
MOST_NUMBERS = 10**8


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """What ``Fit.bootstrap`` returns.

    Attributes
    ----------
    params : dict
        Each parameter's estimates. The first axis runs over the resamples that had an estimate.
    failures : dict
        How many resamples had none, by the name of the error.
    resamples : int
        How many were drawn.
    """

    params: dict[str, Array]
    failures: dict[str, int]
    resamples: int
    _best: Maximum = field(repr=False)

    def interval(self, name: uncertainty.Quantity, level: float = 0.95) -> tuple[Any, Any]:
        """The percentile interval. It warns of failed resamples, and refuses if over 25% fail.

        Parameters
        ----------
        name : str or function
            A parameter, an entry's label, or a function of the parameters. As in ``Fit.interval``,
            one whose estimate is on an edge is refused.
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        low, high : float or array
            The ends of the interval.
        """
        tail = (1 - checks.confidence(level)) / 2
        best, function = self._best, uncertainty.as_function(self._best.layout, name)
        uncertainty.require_inside(best, name, "bootstrap")
        failed = sum(self.failures.values())
        report = f"{failed} of {self.resamples} resamples failed: {self.failures}."
        if failed > MOST_FAILURES * self.resamples:
            raise FitError(f"{report} That is too many to ignore. Use method='profile'.")
        if failed:
            warnings.warn(f"{report} The interval leaves them out.", RuntimeWarning, stacklevel=2)
        with np.errstate(all="ignore"):
            rows = zip(*self.params.values())
            values = np.array([function(dict(zip(self.params, row))) for row in rows])
        if np.isnan(values).any():
            raise ValueError("The function is NaN for some resamples. Use method='profile'.")
        alike = (values == values[0]).all(axis=0)
        if alike.any() and (alike & (uncertainty.delta(best, name, best.root).se > 0)).any():
            raise FitError("Every resample gave the same estimate. Use method='profile'.")
        # Interpolating toward an infinite estimate, such as the odds at p = 1, would give NaN.
        method: Any = "nearest" if np.isinf(values).any() else "linear"
        low, high = np.quantile(values, [tail, 1 - tail], axis=0, method=method)
        return low, high


def refit_each(best: Maximum, resamples: int, parametric: bool, rng: Any) -> Bootstrap:
    """Refit to each of ``resamples`` new data sets, and count the refits that fail."""
    model, params = best.model, best.estimate.params
    draws = (_simulated if parametric else _resampled)(model, best.sample, params, rng)
    most = MOST_NUMBERS // max(sum(np.size(value) for value in params.values()), 1)
    resamples, found = checks.whole(resamples, "resamples", 2, most), []
    failures: Counter[str] = Counter()
    for _ in progress(range(resamples), "bootstrap"):
        try:
            found.append(solve(model, next(draws), best.fixed, best.estimate).params)
        except FitError as error:
            failures[type(error).__name__] += 1
    estimates = {name: np.array([each[name] for each in found]) for name in params}
    return Bootstrap(estimates, dict(failures), resamples, best)


def _resampled(model: Model, sample: Sample, params: Params, rng: Any) -> Iterator[Sample]:
    """Draws with replacement, without end. A row of weight w stands for w observations."""
    if not model.independent:
        raise ValueError(
            f"The rows of {model!r} depend on earlier rows, and resampling would break their "
            "order. Use a profile interval, or parametric=True if the model can simulate."
        )
    drop = model.rowwise and _terms_follow_rows(model, sample, params)
    shares = _counts(sample) / sample.n
    while True:
        if sample.weights is not None:
            yield sample.weighted(rng.multinomial(int(sample.n), shares).astype(float), drop)
        elif drop:
            yield sample.take(rng.integers(sample.rows, size=sample.rows))
        else:
            rows = rng.integers(sample.rows, size=sample.rows)
            yield sample.weighted(np.bincount(rows, minlength=sample.rows).astype(float), drop)


def _simulated(model: Model, sample: Sample, params: Params, rng: Any) -> Iterator[Sample]:
    """Data sets like ``sample``, simulated from ``params``, without end."""
    if sample.weights is not None:
        checks.whole(sample.n, "The sum of the weights", most=most_rows(sample))
        rows = np.repeat(np.arange(sample.rows), _counts(sample).astype(int))
        sample = sample.take(rows)._replace(weights=None)
    while True:
        yield model.redraw(sample, params, rng)


def most_rows(sample: Sample) -> int:
    """How many rows like the sample's may be simulated."""
    return MOST_NUMBERS // max(sum(array[:1].size for array in sample.arrays), 1)


def _counts(sample: Sample) -> Array:
    if (sample.counts % 1).any():
        raise ValueError("The bootstrap draws observations, so weights must be whole numbers.")
    return sample.counts


@np.errstate(all="ignore")
def _terms_follow_rows(model: Model, sample: Sample, params: Params) -> bool:
    """False for a model that keeps some of its data to itself, where they cannot be resampled."""
    backward = model.log_density(*sample.take(slice(None, None, -1)).arrays, **params)
    return np.allclose(backward[::-1], model.log_density(*sample.arrays, **params))
