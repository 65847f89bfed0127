"""The likelihood-ratio test, and the checks that it applies."""

from typing import NamedTuple

import numpy as np
import scipy

from mlelib.fitting.checks import Array, require_resolvable
from mlelib.fitting.result import Fit
from mlelib.search import TIE

# Nesting is tried out for models of up to this many parameters, at about this many data values.
FEW, ENOUGH_ROWS = 10, 100
# A larger model that contains the smaller, if only as a limit, leaves less than this share of the
# squared gap between their log-densities when it tries to close it.
IMITATION = 1e-4


class LikelihoodRatioTest(NamedTuple):
    """What ``likelihood_ratio_test`` returns.

    Attributes
    ----------
    statistic : float
        Twice the gain in log-likelihood.
    df : int
        Its degrees of freedom: how many more free parameters the larger model has.
    pvalue : float
        The chance of a statistic at least this large if the smaller model is true, by Wilks.
    """

    statistic: float
    df: int
    pvalue: float

    def __repr__(self) -> str:
        return f"statistic {self.statistic:.3f}, df {self.df}, p-value {self.pvalue:.3g}"


def likelihood_ratio_test(smaller: Fit, larger: Fit) -> LikelihoodRatioTest:
    """Test a model against a larger one that contains it, fitted to the same data.

    The p-value comes from the chi-squared distribution. That needs a large sample, and a smaller
    model that lies inside the larger one's domain. If it is the larger one with a single entry
    ``fixed=`` on an edge, such as a probability of 0, the p-value is halved, as it must be there.
    An edge that is hidden in how the smaller model is written leaves the p-value too large.

    Parameters
    ----------
    smaller : Fit
        The null hypothesis, such as a fit with ``fixed=``.
    larger : Fit
        The model with more free parameters.

    Returns
    -------
    LikelihoodRatioTest
        The ``statistic``, its ``df`` and the ``pvalue``.

    Raises
    ------
    ValueError
        If the data differ, or it can be seen that ``larger`` does not contain ``smaller``.

    Examples
    --------
    >>> import mlelib as ml
    >>> flips = [1, 0, 1, 1, 0, 0, 1, 1, 1, 1]
    >>> fair = ml.fit(ml.Bernoulli(), flips, fixed={"p": 0.5})
    >>> ml.likelihood_ratio_test(fair, ml.fit(ml.Bernoulli(), flips))
    statistic 1.646, df 1, p-value 0.2
    """
    if not _same_data(smaller, larger):
        raise ValueError(
            f"The fits use different data ({smaller.n:,} and {larger.n:,} observations). Give "
            "both the same values in the same order, and transform them inside the model."
        )
    if {smaller.model.discrete, larger.model.discrete} == {True, False}:
        raise ValueError(
            "One model gives probabilities and the other a density, so their log-likelihoods are "
            "in different units. Compare two models of the same kind."
        )
    df = larger.n_params - smaller.n_params
    if df <= 0:
        raise ValueError(
            f"smaller has {smaller.n_params} parameters and larger has {larger.n_params}. "
            "Pass the model with fewer first, or compare models of one size by AIC."
        )
    for model in (larger.model, smaller.model):
        if reason := model.not_nested(smaller, larger):
            raise ValueError(reason)
    require_resolvable(larger.loglik)
    statistic = 2 * (larger.loglik - smaller.loglik)
    if statistic < -TIE and not np.isclose(larger.loglik, smaller.loglik, rtol=1e-12, atol=0):
        raise ValueError(
            f"larger has the lower log-likelihood ({larger.loglik:.6g} against "
            f"{smaller.loglik:.6g}), so it does not contain smaller. Compare them by AIC."
        )
    if _frees_what_is_fixed(smaller, larger) or _cannot_imitate(smaller, larger):
        raise ValueError(
            "The fits are not nested: no values of larger's free parameters give the model that "
            "smaller found. Compare them by AIC."
        )
    edges = _fixed_on_edges(smaller, larger)
    if edges and df > 1:
        raise ValueError(
            f"smaller fixes {edges[0]} on an edge, and with {df} degrees of freedom the statistic "
            "is then not chi-squared. Simulate from smaller, and refit both to each data set."
        )
    statistic = max(statistic, 0.0)
    # On an edge, half of all samples from the smaller model give a statistic of 0.
    share = 0.5 if edges and statistic > TIE else 1
    return LikelihoodRatioTest(statistic, df, share * float(scipy.special.chdtrc(df, statistic)))


def _fixed_entries(fit: Fit) -> dict[str, tuple[str, float]]:
    """The parameter and value of each fixed entry, by label."""
    return {
        fit.model.label(fit.sample, name, index): (name, value)
        for name, values in fit.fixed.items()
        for index, value in np.ndenumerate(values)
        if not np.isnan(value)
    }


def _frees_what_is_fixed(smaller: Fit, larger: Fit) -> bool:
    """Whether, in two fits of one model, the larger holds an entry where the smaller does not."""
    ours = _fixed_entries(smaller)
    return repr(smaller.model) == repr(larger.model) and any(
        label in smaller.labels or ours.get(label, held) != held
        for label, held in _fixed_entries(larger).items()
    )


def _fixed_on_edges(smaller: Fit, larger: Fit) -> list[str]:
    """The entries that the smaller fit alone holds at a limit of their range."""
    domains, theirs = smaller.model.domains, _fixed_entries(larger)
    return [
        label
        for label, (name, value) in _fixed_entries(smaller).items()
        if value in (domains[name].low, domains[name].high)
        and name in larger.params
        and label not in theirs
    ]


@np.errstate(all="ignore")
def _cannot_imitate(smaller: Fit, larger: Fit) -> bool:
    """For two named distributions, whether the larger fails to match the smaller's density."""
    model, sample = larger.model, larger.sample
    known = all(
        fit.model.discrete is not None and len(fit.sample.arrays) == 1 for fit in (smaller, larger)
    )
    if not known or repr(smaller.model) == repr(model) or not 0 < larger.n_params <= FEW:
        return False
    ordered = np.unique(sample.arrays[0], return_index=True, axis=0)[1]
    part = sample.take(ordered[:: len(ordered) // ENOUGH_ROWS + 1])
    layout = model.layout(sample, larger.params).fixing(larger.fixed)

    def gaps(point: Array) -> Array:
        return model.log_density(*part.arrays, **layout.params(point)) - target

    try:
        target = smaller.log_density(*model.observations(part))
        before = np.square(gaps(layout.point(larger.params))).sum() / 2
        for start in [larger.params, *model.starts(sample)]:
            found = scipy.optimize.least_squares(gaps, layout.point(start), x_scale="jac")
            if not found.success or found.cost < IMITATION * before + TIE:
                return False
    except ValueError:  # some values are outside a support, so nothing can be concluded
        return False
    return True


def _same_data(smaller: Fit, larger: Fit) -> bool:
    """Whether each fit has all that the other describes. Their predictors may differ."""
    fits = (smaller, larger)
    arrays = [fit.sample.arrays for fit in fits]
    described = [_columns(fit.model.observations(fit.sample)) for fit in fits]
    available = [described[i] or _columns(arrays[i]) for i in (0, 1)]
    if not any(described):
        # Neither model says which array is the response, but it is not in a table of predictors.
        described[0] = _columns(tuple(a for a in arrays[0] if a.ndim == 1) or arrays[0][-1:])
    # A column that is the same row for row shows that the rows are in one order.
    varying = [column for column in _columns(arrays[0]) if (column != column[0]).any()]
    in_step = any(np.array_equal(a, b) for a in varying for b in _columns(arrays[1]))

    def match(i: int, ours: Array, theirs: Array) -> bool:
        if in_step and not np.array_equal(ours, theirs):
            return False
        values, counts = _tally(fits[i], ours)
        other_values, other_counts = _tally(fits[1 - i], theirs)
        return np.array_equal(values, other_values) and np.allclose(counts, other_counts, 1e-12, 0)

    return all(
        any(match(i, column, other) for other in available[1 - i])
        for i in (0, 1)
        for column in described[i]
    )


def _columns(arrays: tuple[Array, ...]) -> list[Array]:
    return [column for array in arrays for column in array.reshape(len(array), -1).T]


def _tally(fit: Fit, column: Array) -> tuple[Array, Array]:
    """The values that occur and how often, which neither the order nor merging of rows changes."""
    values, codes = np.unique(column, return_inverse=True)
    counts = np.bincount(codes, fit.sample.weights)
    return values[counts > 0], counts[counts > 0]
