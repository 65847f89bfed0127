"""Linear regression. Chapter 14 writes the intercept and ``coef`` together as beta."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Derivatives, Estimate, Params, Sample, checks
from mlelib.fitting.domains import Positive
from mlelib.fitting.errors import NoMaximumError
from mlelib.models.least_squares import Design, least_squares
from mlelib.models.normal import Normal
from mlelib.models.regression import Regression, linear_predictor, score


class LinearRegression(Regression):
    """Least squares: y is Gaussian with mean ``intercept + X @ coef`` and variance ``var``.

    The data are X, of shape (n, d) or (n,), and y, of shape (n,). With d = 0 the model has an
    intercept alone. ``var`` divides by n, so the standard errors are smaller than the usual
    least-squares ones by a factor of ``sqrt((n - d - 1) / n)``.

    In every regression, a text or categorical column becomes an indicator for each level but
    the baseline, labelled like ``coef[health=good]``. The baseline is the first level that
    occurs: in sorted order for text, and in its own order for a ``pd.Categorical``. A column may
    have 1,000 levels, and new rows may hold only those that the fit saw.

    Raises ``NotIdentifiedError`` if a column is redundant, and ``NoMaximumError`` if the fit
    is exact.

    Examples
    --------
    >>> import mlelib as ml
    >>> fit = ml.fit(ml.LinearRegression(), [0, 1, 2, 3], [1, 2, 2, 4])
    >>> fit.params["coef"].round(3), fit.predict([10]).round(3)
    (array([0.9]), array([9.9]))
    """

    domains = {**Regression.domains, "var": Positive(1.0)}
    discrete = False
    without_columns = Normal

    def size(self, *given: Any, **named: Any) -> dict[str, Array]:
        if given or named:
            raise TypeError(f"{self!r} has no exposure or trials. Fit counts of rows as weights=.")
        return {}

    def mean(self, z: Array) -> Array:
        return z

    def log_density(self, X: Array, y: Array, intercept: float, coef: Array, var: float) -> Array:
        z = intercept + X @ coef
        return -((y - z) ** 2) / (2 * var) - 0.5 * np.log(2 * np.pi * var)  # (14.2)

    @np.errstate(all="ignore")
    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        design, n = Design(sample), sample.n
        beta, inverse_root, residual = least_squares(design)  # (14.3)
        if not residual:
            raise NoMaximumError(
                "y is constant or an exact linear function of X, so the likelihood grows without "
                "bound as var shrinks to 0. Add rows, or drop any column that was made from y."
            )
        var = residual * residual / n
        checks.representable(var, "The variance of y")
        # The covariance of beta is var times the inverse of X.T @ X.
        beta_root = design.uncentre(inverse_root) * np.sqrt(var)
        root = scipy.linalg.block_diag(beta_root, var * np.sqrt(2 / n))
        params = {"intercept": design.uncentre(beta)[0], "coef": beta[1:], "var": var}
        return Estimate(params, -n / 2 * (np.log(2 * np.pi * var) + 1), root=root)

    def starts(self, sample: Sample) -> Iterable[Params]:
        X, y = sample.arrays
        yield {"intercept": y.mean(), "coef": np.zeros(X.shape[1]), "var": y.var() or 1.0}

    def derivatives(self, sample: Sample, params: Params, hessian: bool) -> Derivatives:
        (X, y), var, n = sample.arrays, params["var"], sample.n
        residual = y - linear_predictor(X, params)
        squares = sample.total(residual**2) / var
        gradient = np.append(score(sample, residual), (squares - n) / 2) / var
        return Derivatives(-(n * np.log(2 * np.pi * var) + squares) / 2, gradient)

    def draw(self, rng: np.random.Generator, z: Array, params: Params) -> Array:
        return rng.normal(z, np.sqrt(params["var"]))
