"""The categorical distribution of chapter 17: a die with any number of faces."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Estimate, Index, Model, Params, Sample, checks
from mlelib.fitting.domains import Simplex


class Categorical(Model):
    """Labels, as text or numbers. ``p`` holds their probabilities, in the labels' sorted order.

    The labels are those that occur in the data. To include one that was never seen, pass each
    label once with its count in ``weights``, or pass a ``pd.Categorical``, whose categories are
    kept in their own order. A label that is new to the fit is an error.

    Examples
    --------
    >>> import mlelib as ml
    >>> fit = ml.fit(ml.Categorical(), ["tea", "coffee", "tea", "water", "tea"])
    >>> fit.params["p"], round(fit.interval("p[tea]")[0], 3)
    (array([0.2, 0.6, 0.2]), 0.199)
    """

    domains = {"p": Simplex([0.5, 0.5])}
    discrete = True

    def read(self, x: Any) -> Sample:
        rows: Any = slice(None)
        categories = getattr(getattr(x, "dtype", None), "categories", None)
        # pandas finds the distinct labels without sorting. A bad one is left to be named by row.
        with suppress(AttributeError, ValueError):
            positions, distinct = x.factorize(use_na_sentinel=False)
            x, rows = checks.labels(distinct, "x"), positions
        levels, codes = np.unique(checks.labels(x, "x"), return_inverse=True)
        if categories is not None:
            levels, codes = np.asarray(categories), categories.get_indexer(levels)[codes]
        return Sample((codes[rows],), schema=tuple(levels.tolist()))

    def read_new(self, sample: Sample, *data: Any) -> Sample:
        new = self.read(*data)
        code = {level: k for k, level in enumerate(sample.schema)}
        codes = np.array([code.get(level, -1) for level in new.schema])[new.arrays[0]]
        rule = "the fit has no such label. Refit with it, giving it a weight of 0 if need be"
        checks.require(codes >= 0, np.array(new.schema)[new.arrays[0]], "x", rule)
        return Sample((codes,), schema=sample.schema)

    def log_density(self, x: Array, p: Array) -> Array:
        return np.log(p)[x]  # summed over the rows, this is equation (17.1)

    def solve(self, sample: Sample, near: Estimate | None) -> Estimate:
        counts = np.bincount(sample.arrays[0], sample.weights, len(sample.schema))
        p = counts / counts.sum()  # equation (17.2)
        on_edge = (p == 0) | (p == 1)
        edge = {"p": on_edge} if on_edge.any() else {}
        return Estimate({"p": p}, scipy.special.xlogy(counts, p).sum(), edge)

    def starts(self, sample: Sample) -> Iterator[Params]:
        yield {"p": np.full(len(sample.schema), 1 / len(sample.schema))}

    def error_root(self, sample: Sample, params: Params) -> Array:
        # The covariance is (diag(p) - p p') / n. The last entry follows from the others.
        p, seen = params["p"], params["p"] > 0
        root = np.zeros((len(p), seen.sum() - 1))
        root[seen] = scipy.linalg.null_space(np.sqrt([p[seen]]))
        return (np.sqrt(p / sample.n)[:, None] * root)[:-1]

    def profile(self, sample: Sample, params: Params, name: str, index: Index) -> Any:
        # The other labels share what is left in proportion to their counts, so only this label
        # against the rest matters, as for a coin.
        counts = np.bincount(sample.arrays[0], sample.weights, len(sample.schema))
        k, others = counts[index], np.delete(counts, index)
        rest = scipy.special.xlogy(others, others / (others.sum() or 1)).sum()
        return lambda p: scipy.special.xlogy(k, p) + scipy.special.xlog1py(others.sum(), -p) + rest

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        return rng.choice(sample.schema, size, p=params["p"])

    def observations(self, sample: Sample) -> tuple[Array, ...]:
        return (np.array(sample.schema)[sample.arrays[0]],)

    def label(self, sample: Sample, name: str, index: Index) -> str:
        return f"{name}[{sample.schema[index[0]]}]"
