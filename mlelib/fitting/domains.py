"""The values that a parameter may take."""

import math
from typing import Any

import numpy as np

from mlelib.fitting.checks import Array

# Probabilities that a user typed must sum to 1 to within this.
SUM_TOLERANCE = 1e-9


class Domain:
    """An interval for each entry of a parameter, and a place to start searching it.

    In its methods, ``fixed`` is shaped like the parameter, and is NaN where it is not fixed.
    """

    low = -math.inf
    high = math.inf

    def __init__(self, start: Any) -> None:
        self.start = np.array(start, dtype=float)
        if not self.start.size or not ((self.low < self.start) & (self.start < self.high)).all():
            raise ValueError(
                f"{self!r}: the start must lie strictly between {self.low:g} and {self.high:g}."
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.start.tolist()})"

    def check_fixed(self, fixed: Array, label: str) -> Array:
        """Refuse fixed values that lie outside the domain, and fill in any that follow."""
        if ((fixed < self.low) | (fixed > self.high) | np.isinf(fixed)).any():
            raise ValueError(
                f"{label} must be fixed at a finite value from {self.low:g} to {self.high:g}."
            )
        return fixed

    def free(self, fixed: Array) -> Array:
        """A mask of the entries that can be chosen freely; they determine the rest."""
        return np.isnan(fixed)

    def expand(self, free: Array, fixed: Array, total: float = 1) -> Array:
        """The whole parameter, from its free entries along the last axis.

        ``total`` is what a simplex sums to.
        """
        whole = np.empty(free.shape[:-1] + fixed.shape)
        whole[...] = fixed
        whole[..., self.free(fixed)] = free
        return whole


class Real(Domain):
    """Any real number.

    Parameters
    ----------
    start : float or array
        Where the search begins. An array makes an array parameter.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.Real([0, 0])
    Real([0.0, 0.0])
    """


class Positive(Domain):
    """A number above 0. An estimate may land on the edge, 0.

    Parameters
    ----------
    start : float or array
        Where the search begins, above 0. An array makes an array parameter.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.Positive(1)
    Positive(1.0)
    """

    low = 0.0


class Probability(Domain):
    """A number between 0 and 1. An estimate may land on either edge.

    Parameters
    ----------
    start : float or array
        Where the search begins, strictly between 0 and 1. An array makes an array parameter.

    Examples
    --------
    >>> import mlelib as ml
    >>> ml.Probability(0.5)
    Probability(0.5)
    """

    low, high = 0.0, 1.0


class Between(Domain):
    """A number between any two limits."""

    def __init__(self, low: float, high: float, start: Any) -> None:
        self.low, self.high = low, high
        super().__init__(start)


class Simplex(Probability):
    """Probabilities that sum to 1, so that the last follows from the others. Any may land on 0.

    Parameters
    ----------
    start : array of shape (k,)
        Where the search begins: probabilities above 0 that sum to 1.

    Examples
    --------
    >>> import numpy as np
    >>> import mlelib as ml
    >>> die = ml.Custom(lambda face, p: np.log(p[face]), p=ml.Simplex([0.2, 0.3, 0.5]))
    >>> ml.fit(die, [0, 1, 1, 2, 2, 2, 2, 2]).params["p"].round(3)
    array([0.125, 0.25 , 0.625])
    """

    def __init__(self, start: Any) -> None:
        super().__init__(start)
        if self.start.ndim != 1 or abs(self.start.sum() - 1) > SUM_TOLERANCE:
            raise ValueError(
                f"{self!r}: the start must be one list of probabilities that sum to 1. For a "
                "table, give each row a Simplex of its own."
            )

    def check_fixed(self, fixed: Array, label: str) -> Array:
        left, unfixed = 1 - np.nansum(super().check_fixed(fixed, label)), np.isnan(fixed)
        if left < -SUM_TOLERANCE or (left > SUM_TOLERANCE and not unfixed.any()):
            raise ValueError(f"With {label} fixed so, the probabilities cannot sum to 1.")
        return np.where(unfixed, 0, fixed) if left < SUM_TOLERANCE else fixed

    def free(self, fixed: Array) -> Array:
        unfixed = np.isnan(fixed)
        return unfixed & (np.cumsum(unfixed) < unfixed.sum())

    def expand(self, free: Array, fixed: Array, total: float = 1) -> Array:
        whole = super().expand(free, fixed)
        last = np.isnan(fixed) & ~self.free(fixed)
        return np.where(last, total - np.nansum(fixed) - free.sum(axis=-1, keepdims=True), whole)


class Covariance(Domain):
    """A symmetric matrix, or a stack of them. The upper triangle is free, row by row."""

    def check_fixed(self, fixed: Array, label: str) -> Array:
        mirrored = super().check_fixed(fixed, label).swapaxes(-1, -2)
        if (abs(fixed - mirrored) > 0).any():
            raise ValueError(f"{label} must be fixed at values that keep the matrix symmetric.")
        return np.fmax(fixed, mirrored)

    def free(self, fixed: Array) -> Array:
        return np.triu(np.isnan(fixed))

    def expand(self, free: Array, fixed: Array, total: float = 1) -> Array:
        whole = super().expand(free, fixed)
        return np.where(np.tri(fixed.shape[-1], k=-1), whole.swapaxes(-1, -2), whole)
