"""A mixture of Gaussians. Chapter 19 writes ``weights`` as pi, and the components as f."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from mlelib.fitting import Array, Derivatives, Estimate, Model, Sample, checks
from mlelib.fitting.domains import Covariance, Positive, Real, Simplex
from mlelib.fitting.errors import ConvergenceError, FitError, NoMaximumError, NotIdentifiedError
from mlelib.fitting.parameters import Index, Layout, Params
from mlelib.fitting.result import Fit
from mlelib.models import em, restarts, singular
from mlelib.models.classifier import bayes, for_new_rows, log_joint
from mlelib.models.multivariate import MultivariateNormal, mean_and_cov
from mlelib.models.stack import Gaussian, error_root
from mlelib.progress import progress
from mlelib.search import TIE

MOST_COMPONENTS = 100
# A component is thin if, in some direction, its standard deviation is under this share of the
# other components'.
THIN = 0.1
# Starts are compared on this many rows, or on this many for each entry of the means.
FEW_ROWS, ROWS_FOR_EACH_MEAN = 2000, 20
# The gains for each observation at which EM stops: to compare starts, and for the answer.
ROUGH, EXACT = 1e-5, 1e-14
ROUGH_STEPS, MOST_STEPS = 50, 5000
# Newton's method needs a matrix with a row and a column for each parameter.
CHEAP_FOR_NEWTON, MOST_FOR_NEWTON = 100, 2000


class GaussianMixture(Model):
    """Rows that each come from one of ``k`` Gaussians, without a label to say which.

    The parameters are ``weights`` (k,), ``means`` and ``covs``. For data of shape (n,) the last
    two have shape (k,); for (n, d) they have shapes (k, d) and (k, d, d). Components are ordered
    by their means, first column first, unless values in ``fixed=`` suit another order better.
    ``fit.predict(rows)`` gives their probabilities, with shape (n, k).

    The likelihood is unbounded, since a component can shrink onto a single row. The estimate is
    the highest *ordinary* peak that the restarts find. Spikes are set aside, and so is a component
    ten times thinner than the rest if it holds only a few rows or gains no more than chance would.

    Parameters
    ----------
    k : int
        The number of components, at most 100.
    restarts : int, optional
        How many starts to try. The default is 10 for each component after the first.
    rng : int or numpy.random.Generator
        The source of the starts.

    Raises
    ------
    NoMaximumError
        From ``fit``, if a component collapses from every start.

    Examples
    --------
    >>> import mlelib as ml
    >>> fit = ml.fit(ml.GaussianMixture(2), [1, 2, 3, 20, 22, 24])
    >>> fit.params["means"].round(3), fit.predict([4]).round(3)
    (array([ 2., 22.]), array([[1., 0.]]))
    """

    domains = {"weights": Simplex([0.5, 0.5]), "means": Real(0.0), "covs": Covariance(1.0)}
    discrete = False

    def __init__(self, k: int, *, restarts: int | None = None, rng: Any = 0) -> None:
        self.k = checks.whole(k, "k")
        self.restarts = (
            10 * (self.k - 1) if restarts is None else checks.whole(restarts, "restarts")
        )
        self.rng = rng

    def __repr__(self) -> str:
        return f"GaussianMixture({self.k})"

    def read(self, x: Any) -> Sample:
        if self.k > MOST_COMPONENTS:
            raise ValueError(f"k is {self.k:,}, and the limit is {MOST_COMPONENTS}. Lower k.")
        values = checks.numbers(x, "X")
        table = values if values.ndim == 1 else checks.matrix(values, "X", copy=False)
        return Sample((table,), checks.column_names(x))

    def log_density(self, x: Array, weights: Array, means: Array, covs: Array) -> Array:
        g = log_joint(x.reshape(len(x), -1), *_mixture(weights, means, covs))
        return bayes(g)[1]  # a term of (19.1)

    def predict(self, sample: Sample, params: Params, rows: Any) -> Array:
        return for_new_rows(lambda g: bayes(g)[0], *_mixture(**params), rows, sample.columns)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        pi, f = _mixture(**params)
        labels, x = rng.choice(self.k, size, p=pi), rng.standard_normal((size, f.mean.shape[1]))
        for c in range(self.k):
            x[labels == c] = f.mean[c] + x[labels == c] @ f.A[c].T
        return x.reshape(size, *sample.arrays[0].shape[1:])

    @np.errstate(all="ignore")
    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        table, best, order = _table(sample), None, np.arange(self.k)
        if self.k == 1:
            one = MultivariateNormal().solve(table, None)
            return Estimate(_params(sample, np.ones(1), *one.params.values()), one.loglik)
        if near is not None:
            # A refit keeps the order of the fit it came from, so labels do not switch.
            with suppress(FitError, np.linalg.LinAlgError):
                best = _climb(table, em.e_step(table, *_mixture(**near.params)))
        if best is None:
            best = self._search(table)
            order = _order(best.f)
        params = _params(sample, best.pi[order], best.f.mean[order], best.f.cov[order])
        return Estimate(params, best.loglik)

    def _search(self, sample: Sample) -> em.Expectation:
        """Climb roughly from each start on a few of the rows, then finish the best on them all."""
        k, d, rng = self.k, sample.arrays[0].shape[1], np.random.default_rng(self.rng)
        if sample.rows < k * (d + 1):
            raise NoMaximumError(
                f"X has {sample.rows} row(s), and {k} components in {d} column(s) need at least "
                f"{k * (d + 1)}. With fewer, one collapses into a spike. Lower k."
            )
        mean, cov = mean_and_cov(sample, "X")
        few = restarts.condensed(sample, mean, cov, max(FEW_ROWS, ROWS_FOR_EACH_MEAN * k * d), rng)
        found: list[em.Expectation] = []
        divisions, failure = restarts.starts(few, np.sqrt(cov.diagonal()), k, found, rng), None
        for count in (self.restarts, 3 * self.restarts):  # heavy tails can defeat a first round
            for _, members in zip(progress(range(count), "restarts"), divisions):
                with suppress(np.linalg.LinAlgError):
                    _add_peak(few, members, found)
                if not found:  # If a column is to blame, this names it.
                    singular.require_full_rank(sample, mean, cov, "X")
            if len(found) > 1:
                found.sort(key=lambda peak: _loglik(sample, peak.pi, peak.f))
            while found:
                try:
                    return _climb(sample, em.e_step(sample, *found.pop()[:2]))
                except (np.linalg.LinAlgError, NotIdentifiedError) as error:
                    failure = error if isinstance(error, FitError) else failure
        raise failure or NoMaximumError(
            f"From every start, one of the {k} components collapsed into a spike on a few rows or "
            "on tied values, where the likelihood grows without bound. Lower k, or look for "
            "outliers and for columns with few distinct values."
        )

    def relabel(self, sample: Sample, free: Estimate, fixed: Params) -> Estimate:
        layout, params = self.layout(sample, free.params).fixing(fixed), free.params

        def loglik(params: Params) -> float:
            with suppress(np.linalg.LinAlgError):
                return _loglik(_table(sample), *_mixture(**layout.params(layout.point(params))))
            return -np.inf

        for a, b in [*combinations(range(self.k), 2)] * 2:  # a second round settles cycles
            order = np.arange(self.k)
            order[[a, b]] = b, a
            swapped = {name: values[order] for name, values in params.items()}
            params = swapped if loglik(swapped) > loglik(params) + TIE else params
        return Estimate(params, free.loglik)

    def starts(self, sample: Sample) -> Iterable[Params]:
        (x,), k = _table(sample).arrays, self.k
        means = np.quantile(x, (np.arange(k) + 0.5) / k, axis=0)
        covs = np.diag([column.var() or 1.0 for column in x.T]) * np.ones((k, 1, 1))
        yield _params(sample, np.full(k, 1 / k), means, covs)

    def derivatives(self, sample: Sample, params: Params, hessian: bool) -> Derivatives:
        pi, f, loglik, sums = em.e_step(_table(sample), *_mixture(**params))
        in_pi = sums[0].ravel() / pi
        gradient = np.concatenate([in_pi[:-1] - in_pi[-1], *f.gradient(*sums)], axis=None)
        return Derivatives(loglik, gradient)

    def error_root(self, sample: Sample, params: Params) -> Array:
        pi, f = _mixture(**params)
        (k, d), roots = f.mean.shape, np.sqrt(pi)
        shares, directions = em.observed_information(_table(sample), pi, f)
        # Each column is a step of one standard error, which is now put in the data's units.
        steps = (directions / np.sqrt(shares * sample.n)).reshape(k, -1, len(shares))
        weights = roots[:, None] * (steps[:, 0] - np.outer(roots, roots @ steps[:, 0]))
        others = np.array([error_root(A) for A in f.A]) @ steps[:, 1:]
        others /= roots[:, None, None]
        root = np.vstack([weights[:-1], *others[:, :d], *others[:, d:]])
        # The weights sum to 1, so there is a column to spare.
        return np.transpose(np.linalg.qr(root.T, mode="r"))

    def not_nested(self, smaller: Fit, larger: Fit) -> str | None:
        # A named distribution is one component. A hand-written one may have any number.
        k = getattr(smaller.model, "k", self.k if smaller.model.discrete is None else 1)
        if larger.model is not self or k == self.k:
            return None
        return (
            "Wilks's theorem does not hold for the number of components: a spare one has a weight "
            "of 0, and then any mean. Compare the fits by BIC, or refit both to data simulated "
            "from smaller."
        )

    def label(self, sample: Sample, name: str, index: Index) -> str:
        columns = [sample.columns[i] if sample.columns else str(i) for i in index[1:]]
        return f"{name}[{', '.join([str(index[0]), *columns])}]"

    def layout(self, sample: Sample, params: Params) -> Layout:
        variances = {"covs": Positive(1.0)} if sample.arrays[0].ndim == 1 else {}
        return Layout({**self.domains, **variances}, params, partial(self.label, sample))


def _table(sample: Sample) -> Sample:
    return sample._replace(arrays=(sample.arrays[0].reshape(sample.rows, -1),))


def _mixture(weights: Array, means: Array, covs: Array) -> tuple[Array, Gaussian]:
    k, d = len(weights), means.size // len(weights)
    return weights, Gaussian(means.reshape(k, d), covs.reshape(k, d, d))


def _loglik(sample: Sample, pi: Array, f: Gaussian) -> float:
    return sample.sum_blocks(
        lambda block: block.total(bayes(log_joint(block.arrays[0], pi, f))[1]), width=f.mean.size
    )


def _params(sample: Sample, pi: Array, means: Array, covs: Array) -> Params:
    row = sample.arrays[0].shape[1:]
    means, covs = means.reshape(len(pi), *row), covs.reshape(len(pi), *row, *row)
    return {"weights": pi, "means": means, "covs": covs}


def _order(f: Gaussian) -> Array:
    """By mean, column by column, and then by spread. Differences of mere rounding do not count."""
    spreads = np.sqrt(f.cov.diagonal(0, 1, 2))
    places = ((f.mean - f.mean[0]) / spreads.min(axis=0)).round(5)
    return np.lexsort(np.hstack([places, spreads]).T[::-1])


def _add_peak(sample: Sample, members: Array, found: list[em.Expectation]) -> None:
    """Climb roughly from a division of the rows, and keep the result if it is new and ordinary."""
    rival = max((peak.loglik for peak in found), default=-np.inf)
    start = em.e_step(sample, *restarts.from_groups(sample, members))
    peak, _ = em.iterate(sample, start, ROUGH, ROUGH_STEPS, rival)
    is_new = all(abs(peak.loglik - other.loglik) > ROUGH * sample.n for other in found)
    if is_new and not _has_near_spike(sample, peak):
        found.append(peak)


def _climb(sample: Sample, here: em.Expectation) -> em.Expectation:
    """The ordinary peak above ``here``. Raises ``LinAlgError`` if the climb ends on a spike."""
    k, d = here.f.mean.shape
    size, settled = k * (d + 1) * (d + 2) // 2, False
    if size > CHEAP_FOR_NEWTON:
        # EM may take about as long as a few of Newton's steps would.
        steps = size // 2 if size <= MOST_FOR_NEWTON else MOST_STEPS
        here, settled = em.iterate(sample, here, EXACT, steps)
    if not settled and size > MOST_FOR_NEWTON:
        raise ConvergenceError(
            f"EM was still climbing at log-likelihood {here.loglik:.6f}. Lower k, or use fewer "
            "columns."
        )
    here = here if settled else em.newton(sample, here)
    if _has_near_spike(sample, here):
        raise np.linalg.LinAlgError("A component rests on a few rows that happen to be close.")
    return here


def _has_near_spike(sample: Sample, here: em.Expectation) -> bool:
    """Whether some component is thin, and could be an accident.

    Any sample has a few rows that nearly coincide or lie near a plane. A thin component on them
    is a true peak of the likelihood, often the highest, but it describes nothing.
    """
    f, (k, d) = here.f, here.f.mean.shape
    rest = here.pi * (1 - np.eye(k))  # row c: the weights without component c
    rest /= rest.sum(axis=1, keepdims=True)
    pooled = f.A_inverse @ np.einsum("cj,jab->cab", rest, f.cov) @ f.A_inverse.mT
    for c in np.flatnonzero(np.linalg.eigvalsh(pooled)[:, -1] > THIN**-2):
        gain = here.loglik - em.e_step(sample, rest[c], f).loglik
        # Placing a thin direction takes d + 2 parameters, each charged at twice BIC's rate.
        if round(here.pi[c] * sample.n) < 2 * (d + 1) or gain < (d + 2) * np.log(sample.n):
            return True
    return False
