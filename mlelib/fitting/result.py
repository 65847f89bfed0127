"""`fit`, and the `Fit` that it returns."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mlelib.fitting import bootstrap, checks, intervals, table, uncertainty
from mlelib.fitting.checks import Array
from mlelib.fitting.maximum import Maximum, solve
from mlelib.fitting.model import Estimate, Model
from mlelib.fitting.parameters import Params
from mlelib.fitting.sample import Sample, detached, with_weights
from mlelib.fitting.uncertainty import Derived, Quantity, frozen

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("profile", "wald", "sandwich", "bootstrap")


def fit(model: Model, *data: Any, weights: Any = None, fixed: Params | None = None) -> "Fit":
    """Find the maximum likelihood estimate, or say why there is none.

    Parameters
    ----------
    model : Model
        Such as ``Normal()`` or ``Custom(...)``.
    *data : lists, arrays or pandas objects
        What the model takes, with one row for each observation. Rows are matched by position,
        so pandas inputs that hold the same labels in different orders are refused.
    weights : array of shape (n,), optional
        How many times each row occurred.
    fixed : mapping, optional
        Values to hold, by a parameter's name or an entry's label, such as ``{"coef[age]": 0}``.
        In an array, NaN leaves an entry free. A dict, a Series or a frame is matched by label.

    Returns
    -------
    Fit
        The estimate, with its errors and intervals.

    Raises
    ------
    ValueError
        If the data are empty, not finite, the wrong shape or outside the model's support.
    FitError
        If there is no single maximum, or the search could not find it.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.fit(ml.Bernoulli(), [1, 0], weights=[7, 3])
    Bernoulli() fitted to 10 observations
       estimate  std. error
    p       0.7      0.1449
    log-likelihood -6.109, AIC 14.217, BIC 14.520
    >>> round(ml.fit(ml.Normal(), [1, 2, 3, 4], fixed={"mean": 2}).params["var"], 3)
    1.5
    """
    if not isinstance(model, Model):
        raise TypeError(
            f"The first argument must be a model, such as ml.Normal(), not {model!r}. Wrap a "
            "function in ml.Custom, or a SciPy family in ml.from_scipy."
        )
    checks.same_order(*data, weights)
    fixed = checks.fixed_values(fixed)
    sample = detached(model.read(*data), data)
    if weights is not None and not model.independent:
        raise ValueError(
            f"The rows of {model!r} depend on earlier rows, so they cannot be weighted. "
            "Pass the whole series in order, without weights."
        )
    sample = with_weights(sample, weights, drop=model.rowwise)
    return Fit(model, sample, solve(model, sample, fixed), fixed)


class Named(Mapping[str, Any]):
    """A read-only mapping from names to floats or arrays."""

    def __init__(self, values: Params) -> None:
        self._values = {name: frozen(value) for name, value in values.items()}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class Fit:
    """A model at its maximum. It never changes, and computes errors only when asked for them.

    Attributes
    ----------
    model : Model
        The model that was fitted.
    sample : Sample
        A read-only copy of the data.
    params : mapping
        The estimates, by name: floats or read-only arrays.
    loglik : float
        The log-likelihood at the maximum, with every constant.

    Examples
    --------
    >>> import mlelib as ml
    >>> fit = ml.fit(ml.Normal(), [1, 2, 3, 4])
    >>> fit.params
    {'mean': 2.5, 'var': 1.25}
    >>> round(fit.se["mean"], 3), round(fit.loglik, 3), fit.n, fit.on_boundary
    (0.559, -6.122, 4, ())
    """

    model: Model
    sample: Sample
    params: Named
    loglik: float
    _best: Maximum

    def __init__(self, model: Model, sample: Sample, estimate: Estimate, fixed: Params) -> None:
        for array in (*sample.arrays, sample.weights):
            if array is not None:
                frozen(array)
        params, loglik = Named(estimate.params), float(estimate.loglik)
        vars(self).update(model=model, sample=sample, params=params, loglik=loglik)
        vars(self).update(_best=Maximum(model, sample, fixed, estimate))

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError("A Fit cannot be changed. Call ml.fit again.")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        # Copies and pickles are rebuilt, since their arrays would otherwise be writeable.
        return Fit, (self.model, self.sample, self._best.estimate, self._best.fixed)

    @property
    def n(self) -> float:
        """The number of observations, counting weights."""
        return self.sample.n

    @property
    def n_params(self) -> int:
        """The number of free parameters."""
        return self._best.layout.size

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Lower is better."""
        return 2 * self.n_params - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return math.log(self.n) * self.n_params - 2 * self.loglik

    @property
    def on_boundary(self) -> tuple[str, ...]:
        """The names with an estimate on an edge. Those entries have a standard error of NaN."""
        return tuple(name for name, mask in self._best.edge.items() if mask.any())

    @property
    def fixed(self) -> Named:
        """Each parameter that ``fixed=`` named, with NaN for its entries that were left free."""
        return Named(self._best.layout.fixed)

    @property
    def labels(self) -> tuple[str, ...]:
        """The free entries of the parameters, in the order of the rows of ``cov``."""
        return self._best.layout.labels

    @cached_property
    def se(self) -> Named:
        """Standard errors from the observed information, shaped like ``params``; 0 if fixed."""
        return Named(uncertainty.standard_errors(self._best, self._best.root))

    @cached_property
    def cov(self) -> Array:
        """The estimates' covariance matrix: the inverse of the observed information."""
        return frozen(uncertainty.covariance(self._best, self._best.root))

    @cached_property
    def sandwich_se(self) -> Named:
        """Standard errors that hold even if the model is wrong, given independent rows."""
        return Named(uncertainty.standard_errors(self._best, self._sandwich_root))

    @cached_property
    def sandwich_cov(self) -> Array:
        """The covariance matrix behind ``sandwich_se``."""
        return frozen(uncertainty.covariance(self._best, self._sandwich_root))

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """Every estimate, with its standard error and profile interval.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        DataFrame
            A row for each entry, by label, with columns ``estimate``, ``se``, ``low`` and ``high``.

        Examples
        --------
        >>> import mlelib as ml
        >>> ml.fit(ml.Normal(), [1, 2, 3, 4]).summary().round(2)
              estimate    se   low  high
        mean      2.50  0.56  1.08  3.92
        var       1.25  0.88  0.40  7.52
        """
        return table.summary(self._best, self.se, checks.confidence(level))

    def interval(
        self,
        name: Quantity,
        level: float = 0.95,
        method: str = "profile",
        *,
        resamples: int = 2000,
        rng: Any = 0,
    ) -> tuple[Any, Any]:
        """A confidence interval for a parameter, or for any function of the parameters.

        Parameters
        ----------
        name : str or function
            A parameter; one entry, labelled as in the table, such as ``"coef[age]"``; or a
            function that takes a mapping like ``params``, in which labels work too, and returns
            a number or an array.
        level : float
            The confidence level, between 0 and 1.
        method : str
            ``"profile"``, ``"wald"``, ``"sandwich"`` (Wald's, with sandwich errors) or
            ``"bootstrap"`` (percentiles). Only the first is valid for an estimate on an edge,
            and the others raise ``ValueError`` there.
        resamples : int
            How many refits the bootstrap makes.
        rng : int or numpy.random.Generator
            The bootstrap's seed or source of random numbers.

        Returns
        -------
        low, high : float or array
            The ends, shaped like the quantity. On a side that the data cannot close, a profile
            interval runs to the limit of what the quantity can be.

        Examples
        --------
        >>> import mlelib as ml
        >>> fit = ml.fit(ml.Bernoulli(), [0] * 20)
        >>> [round(end, 4) for end in fit.interval("p")]
        [0.0, 0.0916]
        >>> [round(end, 4) for end in fit.interval(lambda p: (1 - p["p"]) ** 10)]
        [0.3828, 1.0]
        """
        checks.confidence(level)
        if method not in METHODS:
            raise ValueError(f"method is {method!r}. Choose from {METHODS}.")
        best = self._best
        if method == "profile":
            low, high = intervals.profile_interval(best, name, level)
        elif method == "bootstrap":
            uncertainty.require_inside(best, name, method)  # before the refits, which take time
            low, high = self.bootstrap(resamples, rng=rng).interval(name, level)
        else:
            uncertainty.require_inside(best, name, method)
            root = best.root if method == "wald" else self._sandwich_root
            low, high = uncertainty.delta(best, name, root).interval(level)
        return frozen(low), frozen(high)

    def profile(self, name: Quantity, values: Any) -> Array:
        """The highest log-likelihood with one quantity held at each of several values.

        Parameters
        ----------
        name : str or function
            As for ``interval``, but a single number.
        values : array of shape (k,)
            Where to hold it.

        Returns
        -------
        array of shape (k,)
            The profile log-likelihood, which is -infinity at an impossible value.

        Examples
        --------
        >>> import mlelib as ml
        >>> ml.fit(ml.Normal(), [1, 2, 3, 4]).profile("mean", [2.5, 4]).round(3)
        array([-6.122, -8.181])
        """
        values = checks.vector(np.atleast_1d(values), "values")
        return intervals.profile_curve(self._best, name, values)

    def delta(self, function: Quantity) -> Derived:
        """The estimate and standard error of a function of the parameters, by the delta method.

        Parameters
        ----------
        function : function or str
            It takes a mapping like ``params``, and returns a number or an array. A name or a
            label stands for that parameter or entry.

        Returns
        -------
        Derived
            The ``estimate`` and its ``se``. Entries on an edge are held there, and what depends
            on those alone has an error of NaN.

        Examples
        --------
        >>> import mlelib as ml
        >>> sd = ml.fit(ml.Normal(), [1, 2, 3, 4]).delta(lambda p: p["var"] ** 0.5)
        >>> round(sd.estimate, 3), round(sd.se, 3)
        (1.118, 0.395)
        """
        return uncertainty.delta(self._best, function, self._best.root)

    def bootstrap(
        self, resamples: int = 2000, *, parametric: bool = False, rng: Any = 0
    ) -> bootstrap.Bootstrap:
        """Refit to many data sets like this one, and count the refits that fail.

        Parameters
        ----------
        resamples : int
            How many data sets.
        parametric : bool
            If True, simulate them from the fit; a regression keeps its X. Otherwise draw rows
            with replacement, which needs independent rows.
        rng : int or numpy.random.Generator
            The seed, or the source of random numbers.

        Returns
        -------
        Bootstrap
            The estimates from each data set.

        Examples
        --------
        >>> import mlelib as ml
        >>> ml.fit(ml.Poisson(), [0, 1, 1, 2, 5]).bootstrap(200).params["rate"].shape
        (200,)
        """
        return bootstrap.refit_each(self._best, resamples, parametric, np.random.default_rng(rng))

    def simulate(self, size: Any, *given: Any, rng: Any = 0, **named: Any) -> Any:
        """Draw new data from the fitted model. One that cannot, such as ``Custom``, says why.

        Parameters
        ----------
        size : int or table
            How many observations. A regression takes rows of X instead.
        *given : arrays
            A regression's exposure or trials for those rows.
        **named : arrays
            The same, as ``exposure=`` or ``trials=``.
        rng : int or numpy.random.Generator
            The seed, or the source of random numbers.

        Returns
        -------
        array
            A row for each observation; from a regression, a response for each row of X.

        Examples
        --------
        >>> import mlelib as ml
        >>> ml.fit(ml.Bernoulli(), [1, 1, 1, 0]).simulate(8, rng=1)
        array([1, 0, 1, 0, 1, 1, 0, 1])
        """
        if not self.model.conditional:
            size = checks.whole(size, "size", most=bootstrap.most_rows(self.sample))
        generator = np.random.default_rng(rng)
        return self.model.simulate(self.sample, self.params, generator, size, *given, **named)

    def log_density(self, *data: Any) -> Array:
        """Score new data under the fitted model.

        Parameters
        ----------
        *data : lists, arrays or pandas objects
            As for ``fit``, with the same columns.

        Returns
        -------
        array of shape (n,)
            The log-density of each row. Its sum is the held-out log-likelihood.

        Examples
        --------
        >>> import mlelib as ml
        >>> ml.fit(ml.Bernoulli(), [1, 1, 1, 0]).log_density([1, 0]).round(3)
        array([-0.288, -1.386])
        """
        checks.same_order(*data)
        new = self.model.read_new(self.sample, *data)
        with np.errstate(all="ignore"):
            return self.model.log_density(*new.arrays, **self.params)

    def predict(self, rows: Any, *given: Any, **named: Any) -> Array:
        """A regression's mean response, or a mixture's component probabilities.

        Parameters
        ----------
        rows : table
            New rows, with the columns that the fit used.
        *given : arrays
            A regression's exposure or trials for those rows.
        **named : arrays
            The same, as ``exposure=`` or ``trials=``.

        Returns
        -------
        array
            A prediction for each row.

        Examples
        --------
        >>> import mlelib as ml
        >>> ml.fit(ml.PoissonRegression(), [0, 0, 1, 1], [1, 3, 5, 7]).predict([0, 1]).round(2)
        array([2., 6.])
        """
        return self.model.predict(self.sample, self.params, rows, *given, **named)

    def predict_interval(
        self, rows: Any, *, level: float = 0.95, **named: Any
    ) -> tuple[Array, Array]:
        """A confidence interval for a regression's mean response. Single responses vary more.

        Parameters
        ----------
        rows : table
            New rows, with the columns that the fit used.
        level : float
            The confidence level, between 0 and 1.
        **named : arrays
            The ``exposure=`` or ``trials=`` for those rows.

        Returns
        -------
        low, high : arrays of shape (n,)
            Wald's interval for the linear predictor, turned into mean responses.

        Examples
        --------
        >>> import mlelib as ml
        >>> fit = ml.fit(ml.PoissonRegression(), [0, 0, 1, 1], [1, 3, 5, 7])
        >>> [end.round(2) for end in fit.predict_interval([0, 1])]
        [array([0.75, 3.41]), array([ 5.33, 10.57])]
        """
        value, gradient, mean = self.model.predictor(self.sample, self.params, rows, **named)
        low, high = uncertainty.linear(self._best, value, gradient).interval(level)
        with np.errstate(over="ignore"):
            return mean(low), mean(high)

    def __repr__(self) -> str:
        return table.as_text(*table.contents(self._best, self.aic, self.bic))

    def _repr_html_(self) -> str:
        return table.as_html(*table.contents(self._best, self.aic, self.bic))

    @cached_property
    def _sandwich_root(self) -> Array:
        return uncertainty.sandwich_root(self._best)
