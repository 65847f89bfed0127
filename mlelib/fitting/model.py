"""What a model must say, and what it may add to be faster, more exact or able to do more."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mlelib.fitting import checks
from mlelib.fitting.checks import Array
from mlelib.fitting.domains import Domain
from mlelib.fitting.parameters import Index, Layout, Params
from mlelib.fitting.sample import Sample

if TYPE_CHECKING:
    from mlelib.fitting.result import Fit


class Estimate(NamedTuple):
    """A maximum, as ``Model.solve`` or the numerical search reports it.

    Attributes
    ----------
    params : mapping
        Each parameter's value: a float or an array.
    loglik : float
        The log-likelihood there.
    edge : mapping
        For each parameter that is on an edge, or that an edge leaves without meaning: True, or a
        mask of its entries.
    root : array, optional
        The result of ``Model.error_root``, if finding the maximum gave it too.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.Estimate({"p": 0.0}, loglik=0.0, edge={"p": True}).params
    {'p': 0.0}
    """

    params: Params
    loglik: float
    edge: Mapping[str, Any] = {}
    root: Array | None = None


class Derivatives(NamedTuple):
    """What ``Model.derivatives`` returns, in the order of ``Fit.labels``.

    Attributes
    ----------
    loglik : float
        The log-likelihood.
    gradient : array of shape (m,)
        Its first derivatives, in the parameters' own units.
    hessian : array of shape (m, m), optional
        Its second derivatives.

    Examples
    --------
    >>> import numpy as np
    >>> import mlelib as ml
    >>> ml.Derivatives(-6.9, np.array([8.0])).hessian is None
    True
    """

    loglik: float
    gradient: Array
    hessian: Array | None = None


class Model:
    """The base of every model.

    A subclass sets ``domains`` and defines ``read`` and ``log_density``. That is enough for
    fitting, standard errors, intervals, tests and plots. The other methods are optional, and
    ``fit`` calls them with these arguments.

    Other Parameters
    ----------------
    sample : Sample
        The data, as ``read`` returned them.
    params : mapping
        Each parameter's value.
    name : str
        One parameter's name.
    index : tuple of int
        The position of an entry in that parameter, which is empty for a single number.
    rng : numpy.random.Generator
        The source of random numbers.

    Attributes
    ----------
    domains : mapping
        The parameters, in order, and the values that each may take.
    read : method
        ``read(*data)`` checks the user's data, with ``ml.checks``, and returns a ``Sample``.
    log_density : method
        ``log_density(*arrays, **params)`` gives one value for each row, constants included.
    discrete : bool or None
        True for probabilities, False for a density, and None if the model does not say.
    conditional : bool
        True if the second array is a response, modelled given the others, as in a regression.
    independent : bool
        False if each row's term is conditional on earlier rows. Weights, resampling of rows and
        sandwich errors are then refused.
    rowwise : bool
        Whether ``log_density`` gives a row the same value whichever other rows come with it.
        If False, rows are given a weight of 0 instead of being dropped.
    broadcasts : bool
        True if every parameter is a number, and ``log_density`` given a column of values for each
        returns a row of results for each. The search then tries many values in one call.

    Examples
    --------
    >>> import numpy as np
    >>> import mlelib as ml
    >>> class Geometric(ml.Model):
    ...     domains = {"p": ml.Probability(0.5)}
    ...     def read(self, x):
    ...         return ml.Sample((ml.checks.counts(x, "x"),))
    ...     def log_density(self, x, p):
    ...         return np.log(p) + x * np.log1p(-p)
    >>> round(ml.fit(Geometric(), [0, 2, 7]).params["p"], 4)
    0.25
    """

    domains: Mapping[str, Domain]
    read: Callable[..., Sample]
    log_density: Callable[..., Array]
    discrete: bool | None = None
    conditional: bool = False
    independent: bool = True
    rowwise: bool = True
    broadcasts: bool = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate | None:
        """The maximum by the model's own method, or None to leave it to the numerical search.

        ``near`` is a fit to similar data, when there is one to start from. Every parameter is
        free here: ``fit`` meets ``fixed=`` by a search from this maximum, or else from ``starts``.
        """
        return None

    def relabel(self, sample: Sample, free: Estimate, fixed: Params) -> Estimate:
        """If parts of the model can swap places, the ``free`` maximum ordered to suit ``fixed``."""
        return free

    def starts(self, sample: Sample) -> Iterable[Params]:
        """Where the numerical search should start, best first, each parameter in its full shape."""
        yield {name: domain.start for name, domain in self.domains.items()}

    def derivatives(self, sample: Sample, params: Params, hessian: bool) -> Derivatives | None:
        """Exact derivatives. The Hessian may be left out, even if ``hessian`` asks for it."""
        return None

    def error_root(self, sample: Sample, params: Params) -> Array | None:
        """A matrix R such that R @ R.T is the inverse observed information at the maximum.

        It has a row for each free entry. A root keeps twice the digits that the covariance
        matrix would, which matters when parameters are strongly correlated.
        """
        return None

    def profile(self, sample: Sample, params: Params, name: str, index: Index) -> Any:
        """A formula for one entry's profile log-likelihood, as a function of its value, or None."""
        return None

    def read_new(self, sample: Sample, *data: Any) -> Sample:
        """Read more ``data`` in the way that the fitted ``sample`` was read, or refuse them."""
        new = self.read(*data)
        checks.same_columns(new.columns, sample.columns, "The new data")
        for given, fitted in zip(new.arrays, sample.arrays):
            if given.shape[1:] != fitted.shape[1:]:
                raise ValueError(
                    f"The new data have shape {given.shape}, but the fit used {fitted.shape}. "
                    "Pass the same columns."
                )
        return new

    def predict(self, sample: Sample, params: Params, rows: Any) -> Array:
        """Predictions for new ``rows``, given as the user passed them."""
        raise TypeError(f"{self!r} makes no predictions. Use log_density to score new data.")

    def predictor(self, sample: Sample, params: Params, rows: Any) -> tuple[Array, Params, Any]:
        """For ``Fit.predict_interval``: the linear predictor at ``rows``, its gradient in each
        parameter, and the increasing function that turns it into a mean response.
        """
        raise TypeError(
            f"{self!r} is not a regression, so it has no mean response. For an interval on any "
            "function of the parameters, use fit.interval(function)."
        )

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: Any) -> Any:
        """``size`` new observations, in a form that ``read`` accepts: a tuple, if it takes several.

        A conditional model takes rows of X in place of ``size``, and returns a response for each.
        """
        raise TypeError(
            f"{self!r} cannot simulate, because a log-density does not say how to draw from it. "
            "Draw with NumPy from fit.params, or subclass ml.Model and define simulate."
        )

    def redraw(self, sample: Sample, params: Params, rng: np.random.Generator) -> Sample:
        """A simulated copy of an unweighted ``sample``, for the parametric bootstrap."""
        drawn = self.simulate(sample, params, rng, sample.rows)
        return self.read_new(sample, *(drawn if isinstance(drawn, tuple) else [drawn]))

    def observations(self, sample: Sample) -> tuple[Array, ...]:
        """The arrays whose distribution is modelled; none if the model does not say which."""
        if self.conditional:
            return sample.arrays[1:2]
        return () if self.discrete is None else sample.arrays

    def not_nested(self, smaller: "Fit", larger: "Fit") -> str | None:
        """A message if ``larger`` visibly cannot test ``smaller``. Both fits' models are asked."""
        return None

    def label(self, sample: Sample, name: str, index: Index) -> str:
        """What to call the entry at ``index`` of the parameter ``name`` in tables and messages."""
        parts = [sample.columns[i] if sample.columns else str(i) for i in index]
        return f"{name}[{', '.join(parts)}]" if index else name

    def layout(self, sample: Sample, params: Params) -> Layout:
        """How parameters shaped like these are laid out as one vector."""
        return Layout(self.domains, params, partial(self.label, sample))
