"""A belief about a coin, before or after seeing it flipped. Chapter 4 derives its formulas."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy

from mlelib.fitting import checks
from mlelib.fitting.errors import NoMaximumError, NotIdentifiedError
from mlelib.fitting.sample import Sample, with_weights

MOST_FLIPS = 10**7


@dataclass(frozen=True)
class Beta:
    """A density for the probability of heads, proportional to p^(a-1) (1-p)^(b-1).

    Parameters
    ----------
    a : float
        A positive number, which each head adds 1 to. ``Beta(1, 1)`` is flat.
    b : float
        A positive number, which each tail adds 1 to.

    Examples
    --------
    >>> import mlelib as ml
    >>> posterior = ml.Beta(2, 2).update([1, 1, 1])
    >>> posterior, posterior.mode, round(posterior.predictive(), 3)
    (Beta(a=5.0, b=2.0), 0.8, 0.714)
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        for name, value in (("a", self.a), ("b", self.b)):
            if not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise ValueError(f"{name} is {value!r}, but must be a finite number above 0.")
            object.__setattr__(self, name, float(value))

    def update(self, flips: Any, weights: Any = None) -> "Beta":
        """The belief after some flips.

        Parameters
        ----------
        flips : array of shape (n,)
            1 for heads and 0 for tails.
        weights : array of shape (n,), optional
            How many times each flip occurred.

        Returns
        -------
        Beta
            The posterior.
        """
        checks.same_order(flips, weights)
        sample = with_weights(Sample((checks.binary(flips, "flips"),)), weights)
        (x,) = sample.arrays
        return Beta(self.a + sample.total(x), self.b + sample.total(1 - x))

    @property
    def mode(self) -> float:
        """The p of highest density, which may be 0 or 1. For a posterior, the MAP estimate.

        Raises ``NoMaximumError`` if a or b is below 1, and ``NotIdentifiedError`` if both are 1.
        """
        edges = [edge for edge, power in (("0", self.a), ("1", self.b)) if power < 1]
        if edges:
            raise NoMaximumError(
                f"The density of {self} grows without bound as p nears {' or '.join(edges)}. "
                "Use predictive(), or a prior with a and b of at least 1."
            )
        if self.a == self.b == 1:
            raise NotIdentifiedError(f"{self} is flat, so every p ties. Update it with flips.")
        return (self.a - 1) / ((self.a - 1) + (self.b - 1))  # (4.8), once a and b hold the counts

    def predictive(self, k: int = 1, n: int = 1) -> float:
        """The probability of exactly ``k`` heads in the next ``n`` flips: by default, heads next.

        Parameters
        ----------
        k : int
            The number of heads, from 0 to ``n``.
        n : int
            The number of flips, up to ten million.

        Returns
        -------
        float
            The probability, averaged over this belief about p.
        """
        whole = all(isinstance(value, Real) and float(value).is_integer() for value in (k, n))
        if not (whole and 0 <= k <= n <= MOST_FLIPS):
            raise ValueError(
                f"k is {k!r} and n is {n!r}. Pass whole numbers with 0 <= k <= n <= {MOST_FLIPS:,}."
            )
        # One factor of (4.9) a flip. A difference of log-betas would cancel for a strong belief.
        i, j = np.arange(int(k)), np.arange(int(n) - int(k))
        heads = np.log((self.a + i) / (self.a + self.b + i))
        tails = np.log((self.b + j) / (self.a + self.b + k + j))
        orders = np.log((n - i) / (k - i))
        return math.exp((heads + orders).sum() + tails.sum())

    def density(self, p: Any) -> Any:
        """The height of the density.

        Parameters
        ----------
        p : float or array
            Probabilities of heads, from 0 to 1.

        Returns
        -------
        float or array
            The density at each.
        """
        x = checks.numbers(p if np.ndim(p) else [p], "p")
        checks.require((x >= 0) & (x <= 1), x, "p", "a probability must lie between 0 and 1")
        heights = scipy.stats.beta.pdf(x, self.a, self.b)  # (4.7)
        return heights if np.ndim(p) else float(heights[0])
