"""BG/NBD with its limits included, so that a small shop's likelihood has a maximum too."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mlelib.churn.population import Population
from mlelib.fitting import Array, Estimate, Model, checks
from mlelib.fitting.domains import Positive, Probability
from mlelib.fitting.errors import ConvergenceError, NotIdentifiedError
from mlelib.fitting.sample import Sample, aligned
from mlelib.progress import waiting
from mlelib.search.shortcuts import rows

COLUMNS = ("repeats", "recency", "age")
MOST_REPEATS = 1_000_000
# The mean and spread of dropout at which a search starts. Small shops have several peaks.
STARTS = [(0.2, 0.2), (0.05, 0.01), (0.3, 0.95), (0.7, 0.05)]
# Dropout is poorly known, so it needs as many repeat buyers as this many parameters need rows.
AS_PARAMETERS = 70
EDGES = [("rate_spread", 0), *product(["dropout", "dropout_spread"], [0, 1])]
# Log-likelihoods closer than this count as equal.
TIE = 1e-7


class FiniteBGNBD(Model):
    """The model that `forecast` fits. Its parameters are those of a `Population`."""

    domains = {
        "rate": Positive(1),
        "rate_spread": Positive(1),
        "dropout": Probability(0.2),
        "dropout_spread": Probability(0.2),
    }

    def read(self, table: Any) -> Sample:
        if not hasattr(table, "keys") or not set(COLUMNS) <= set(table.keys()):
            raise ValueError(f"BGNBD needs a table with columns {COLUMNS}, as summarize gives.")
        times = {name: checks.vector(table[name], name) for name in COLUMNS[1:]}
        x = checks.counts(table["repeats"], "repeats")
        _, recency, age = aligned({"repeats": x, **times}).arrays
        checks.require(x <= MOST_REPEATS, x, "repeats", f"the limit is {MOST_REPEATS:,}")
        valid = (recency >= 0) & np.where(x > 0, recency < age, recency == age)
        rule = (
            "it is the time since the last purchase, so it must be 0 or more, equal to age for "
            "a one-time buyer and less than age for anyone else"
        )
        checks.require(valid, recency, "recency", rule)
        return Sample((x.astype(np.intp), age - recency, age))

    def log_density(self, x: Array, t: Array, age: Array, **params: float) -> Array:
        return Population(**params).log_density(x, t, age)

    @waiting("Fitting BG/NBD")
    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        """This stays apart from the general search, which takes ten times as long on an edge."""
        sample = _merged(sample)
        if not sample.arrays[0].any():
            raise NotIdentifiedError(
                "No customer has bought more than once, so a and b never enter the likelihood, and "
                "the best rate of buying is 0. Use a longer history, and check that a customer "
                "keeps the same id from one order to the next."
            )
        starts, repeat_share = STARTS, np.mean(sample.arrays[0] > 0)
        if (chosen := rows.subsample(sample.rows, AS_PARAMETERS / repeat_share)) is not None:
            part = sample.take(chosen)  # which can say which start is best
            starts = [max(STARTS, key=lambda start: _climb(part, *start).loglik)]
        return max((_climb(sample, *start) for start in starts), key=lambda peak: peak.loglik)


def _merged(sample: Sample) -> Sample:
    """The same data, with equal rows as one row and a weight."""
    codes = np.zeros(sample.rows, dtype=np.int64)
    for column in sample.arrays:
        levels, distinct = pd.factorize(column)
        codes = pd.factorize(codes * len(distinct) + levels)[0]
    example = np.empty(codes.max() + 1, dtype=np.intp)
    example[codes] = np.arange(sample.rows)
    return sample.take(example).weighted(np.bincount(codes, sample.weights).astype(float))


def _climb(sample: Sample, dropout: float, spread: float) -> Estimate:
    """Search from one start, in square roots and angles, which make an edge an ordinary peak."""
    x, _, age = sample.arrays
    unit, size = sample.total(x) / sample.total(age), sample.total(x > 0)

    def population(u: Array) -> Population:
        return Population(unit * np.exp(u[0]), u[1] ** 2, *np.sin(u[2:]) ** 2)

    def cost(u: Array) -> tuple[float, Array]:
        loglik, gradient = population(u).loglik_and_gradient(sample)
        jacobian = np.array([unit * np.exp(u[0]), 2 * u[1], *np.sin(2 * u[2:])])
        return -loglik / size, -gradient * jacobian / size

    start = np.array([0, 1, *np.arcsin(np.sqrt([dropout, spread]))])
    with np.errstate(all="ignore"):
        found = scipy.optimize.minimize(cost, start, jac=True, options={"gtol": 1e-8})
    # Rounding leaves a gradient that grows with the number of purchases behind each term.
    if not abs(found.jac).max() < 1e-4 * np.sqrt(sample.total(x) / size):
        raise ConvergenceError(f"The search stopped at {population(found.x)}. Try another as_of=.")
    best, loglik, edge = population(found.x), -found.fun * size, {}
    # What does no worse on an edge is put there, so that the start leaves no trace.
    for name, value in EDGES:
        moved = best._replace(**{name: value})
        if name not in edge and sample.total(moved.log_density(*sample.arrays)) > loglik - TIE:
            best, edge[name] = moved, True
    return Estimate(best._asdict(), loglik, edge)
