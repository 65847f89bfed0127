"""Checked data and their weights."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mlelib.fitting.checks import Array, require, vector
from mlelib.search import BLOCK

# Above this many rows a dot product starts threads, which cost more than they save.
BLOCK_ROWS = 10_000


class Sample(NamedTuple):
    """Checked data, as ``Model.read`` returns them.

    Attributes
    ----------
    arrays : tuple of arrays
        The arguments of ``Model.log_density``. Each has a row for each observation.
    columns : tuple of str
        The names of the first array's columns, if it has any.
    weights : array of shape (rows,), optional
        How many times each row occurred.
    schema : optional
        Whatever else ``Model.read_new`` must know to read more data in the same way, such as the
        levels of a category.

    Examples
    --------
    >>> import numpy as np
    >>> import mlelib as ml
    >>> flips = ml.Sample((np.array([1, 0]),), weights=np.array([7, 3]))
    >>> flips.n, float(flips.mean(flips.arrays[0]))
    (10, 0.7)
    """

    arrays: tuple[Array, ...]
    columns: tuple[str, ...] = ()
    weights: Array | None = None
    schema: Any = None

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.arrays[0])

    @property
    def n(self) -> float:
        """The number of observations: the sum of the weights."""
        if self.weights is None:
            return self.rows
        total = float(self.weights.sum())
        return int(total) if total.is_integer() else total

    @property
    def counts(self) -> Array:
        """The weights or, if there are none, 1 for each row."""
        return np.ones(self.rows) if self.weights is None else self.weights

    def total(self, terms: Array) -> Any:
        """The weighted sum of ``terms`` over the last axis, which runs over rows."""
        if self.weights is None:
            return np.sum(terms, axis=-1)
        if not self.weights.all():  # a row that never occurred may be impossible
            terms = np.where(self.weights > 0, terms, 0)
        return terms @ self.weights

    def mean(self, terms: Array) -> Any:
        """The weighted mean of ``terms`` over the last axis."""
        return self.total(terms) / self.n

    def take(self, rows: Any) -> "Sample":
        """The chosen ``rows``: a slice, a mask or positions."""
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(arrays=tuple(a[rows] for a in self.arrays), weights=weights)

    def blocks(self, *, width: int = 1) -> Iterator["Sample"]:
        """The same data as views that fit the cache, if work on a row takes ``width`` numbers."""
        # A block that is not several times longer than wide multiplies inefficiently.
        size = max(min(4 * BLOCK // width, BLOCK_ROWS), 4 * width)
        return (self.take(slice(first, first + size)) for first in range(0, self.rows, size))

    def sum_blocks(self, function: Callable[["Sample"], Any], *, width: int = 1) -> Any:
        """``function(self)``, computed block by block, for a function that is a sum over rows.

        It may return a number, an array, or a tuple of them. ``width`` is as for ``blocks``.
        """
        parts = map(function, self.blocks(width=width))
        total = next(parts)
        for part in parts:
            total = tuple(map(np.add, total, part)) if isinstance(part, tuple) else total + part
        return total

    def weighted(self, weights: Array, drop: bool = True) -> "Sample":
        """These rows with new ``weights``; if ``drop``, less the rows that never occurred."""
        sample = self._replace(weights=weights)
        return sample.take(weights > 0) if drop and not weights.all() else sample


def aligned(arrays: dict[str, Array], columns: tuple[str, ...] = (), schema: Any = None) -> Sample:
    """A sample of several named arrays, which must have the same number of rows."""
    if len({len(a) for a in arrays.values()}) > 1:
        sizes = " and ".join(f"{name} has {len(a)}" for name, a in arrays.items())
        raise ValueError(f"The numbers of rows differ: {sizes}. Give each one row an observation.")
    return Sample(tuple(arrays.values()), columns, schema=schema)


def detached(sample: Sample, data: tuple[Any, ...]) -> Sample:
    """Copy any array that is still the user's own, and so could change under a fit."""
    given = [np.asarray(each) for each in data if isinstance(getattr(each, "dtype", 0), np.dtype)]
    shared = [any(np.may_share_memory(a, each) for each in given) for a in sample.arrays]
    arrays = tuple(a.copy() if copy else a for a, copy in zip(sample.arrays, shared))
    return sample._replace(arrays=arrays)


def with_weights(sample: Sample, weights: Any, drop: bool = True) -> Sample:
    """Check a user's weights, if there are any, and attach them."""
    if weights is None:
        return sample
    w = vector(weights, "weights")
    aligned({"the data": sample.arrays[0], "weights": w})
    require(w >= 0, w, "weights", "weights are counts, and cannot be negative")
    if not w.any():
        raise ValueError("weights are all 0, which leaves no observation to fit.")
    return sample.weighted(w, drop)
