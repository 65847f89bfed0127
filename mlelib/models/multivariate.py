"""The multivariate Gaussian. Chapter 7 writes ``mean`` as mu and ``cov`` as Sigma."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Derivatives, Estimate, Model, Params, Sample, checks
from mlelib.fitting.domains import Covariance, Real
from mlelib.models import singular, stack


@np.errstate(all="ignore")
def mean_and_cov(sample: Sample, subject: str) -> tuple[Array, Array]:
    """The estimates from the rows of X. An error calls those rows ``subject``.

    ``counts`` says how often each row occurred. Blocks of rows are summed apart, only for speed.
    """
    (X,), n = sample.arrays, sample.n
    singular.require_rows(X, subject)
    mean = sample.counts @ X / n  # (7.5)

    def sums(block: Sample) -> tuple[Array, Array]:
        V = stack.deviations(block.arrays[0], mean).T  # X - mean, for a block of rows
        total = block.counts @ V
        if block.weights is not None:
            V *= np.sqrt(block.weights)[:, None]
        return V.T @ V, total  # (7.6)

    S, total = sample.sum_blocks(sums, width=len(mean))
    cov = S / n  # (7.7)
    # The deviations would average 0 but for rounding in the mean, which (3.7) takes out again.
    rounding = total / n
    mean, cov = mean + rounding, cov - np.outer(rounding, rounding)
    singular.require_spread(sample, mean, cov, subject)
    return mean, cov


class MultivariateNormal(Model):
    """Rows of an (n, d) table from a Gaussian with a ``mean`` (d,) and a ``cov`` (d, d).

    The covariance divides by n. Raises ``NoMaximumError`` if there are d rows or fewer, or if a
    column is constant or a linear function of others.

    Examples
    --------
    >>> import mlelib as ml
    >>> fit = ml.fit(ml.MultivariateNormal(), [[0, 0], [2, 0], [2, 4], [4, 4]])
    >>> fit.params["mean"].tolist(), fit.params["cov"].tolist()
    ([2.0, 2.0], [[2.0, 2.0], [2.0, 4.0]])
    """

    domains = {"mean": Real(0.0), "cov": Covariance(1.0)}
    discrete = False

    def read(self, x: Any) -> Sample:
        return Sample((checks.matrix(x, "X"),), checks.column_names(x))

    def log_density(self, X: Array, mean: Array, cov: Array) -> Array:
        # The log of (7.2), computed as (7.12). Its sum over the rows is the log-likelihood (7.9).
        A = np.linalg.cholesky(cov)  # Sigma = A @ A.T
        z = scipy.linalg.solve_triangular(A, (X - mean).T, lower=True, check_finite=False)
        constant = len(mean) / 2 * np.log(2 * np.pi) + np.log(np.diag(A)).sum()
        return -constant - (z**2).sum(axis=0) / 2  # the last sum is D^2 of (7.1)

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        mean, cov = mean_and_cov(sample, "X")
        singular.require_full_rank(sample, mean, cov, "X")
        # D^2 is 0 at the mean, and at the maximum it averages d over the rows.
        loglik = sample.n * (float(self.log_density(mean, mean, cov)) - len(mean) / 2)
        return Estimate({"mean": mean, "cov": cov}, loglik)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        z = rng.standard_normal((size, len(params["mean"])))
        return params["mean"] + z @ np.linalg.cholesky(params["cov"]).T  # x = mu + A z

    # The rest goes beyond the chapter: standard errors, and fits with some parameters fixed.

    def error_root(self, sample: Sample, params: Params) -> Array:
        return stack.error_root(np.linalg.cholesky(params["cov"])) / np.sqrt(sample.n)

    def starts(self, sample: Sample) -> Iterable[Params]:
        (X,) = sample.arrays
        yield {"mean": X.mean(axis=0), "cov": np.diag([column.var() or 1.0 for column in X.T])}

    def derivatives(self, sample: Sample, params: Params, hessian: bool) -> Derivatives:
        f, V = stack.Gaussian(**params), stack.deviations(sample.arrays[0], params["mean"])
        gradient = np.concatenate(f.gradient(*stack.sums(V, sample.counts)))
        return Derivatives(sample.total(f.log_density(V)), gradient)
