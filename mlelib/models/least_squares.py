"""Solve the normal equations (14.3) without losing digits, or name the redundant columns."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Sample
from mlelib.fitting.errors import NotIdentifiedError
from mlelib.models.stack import NARROW
from mlelib.search import EPSILON

# What the arithmetic of a factorisation may add to a column, as a share of its length.
ROUNDING = 100 * EPSILON
# X.T @ X loses as many digits as its variance inflation factors have, and QR half as many.
MOST_INFLATION = 1e5
MOST_NAMES = 10
# The median of this many rows is near enough to a column's centre, and ignores outliers.
FEW_ROWS = 32


class Design:
    """The design matrix: a column of ones, then X less a typical row.

    Centring keeps a distant origin, such as a timestamp's, from costing digits. A vector
    ``beta`` holds the linear predictor at the centre, then the slopes.
    """

    def __init__(self, sample: Sample, centre: Array | None = None) -> None:
        self.sample, self.size = sample, sample.arrays[0].shape[1] + 1
        self.centre = typical(sample.arrays[0]) if centre is None else centre

    def columns(self, block: Sample, *more: Array, dtype: type = float) -> Array:
        """The transposed design matrix for a block of the sample, and any ``more`` columns."""
        X = block.arrays[0]
        by_row = self.size > NARROW and X.flags.c_contiguous
        table = np.empty((self.size + len(more), len(X)), dtype, order="F" if by_row else "C")
        table[0] = 1
        np.subtract(X.T, self.centre[:, None], out=table[1 : self.size])
        if more:
            table[self.size :] = more
        return table

    def blocks(self) -> Iterable[Sample]:
        return self.sample.blocks(width=self.size)

    def predictor(self, beta: Array) -> Array:
        """The linear predictor of every row."""
        return self.sample.arrays[0] @ beta[1:] + (beta[0] - self.centre @ beta[1:])

    def uncentre(self, beta: Array) -> Array:
        """The intercept and slopes for ``beta``, or for each of its columns."""
        return np.concatenate([beta[:1] - self.centre @ beta[1:], beta[1:]])

    def names(self, chosen: Array) -> str:
        """The columns of X at these positions, for a message."""
        names = [repr((self.sample.columns or range(self.size))[j]) for j in sorted(chosen)]
        more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
        return f"column{'s' * (len(names) > 1)} {', '.join(names[:MOST_NAMES])}{more} of X"


def typical(values: Array) -> Array:
    few = np.sort(values[:: len(values) // FEW_ROWS + 1], axis=0)
    return few[len(few) // 2]


def least_squares(design: Design) -> tuple[Array, Array, float]:
    """Regress y on X, or raise ``NotIdentifiedError`` if the columns are redundant.

    Returns ``beta``, a root of the inverse of X.T @ X, and the length of the residual, which is
    0 if it is only rounding.
    """
    sample, level = design.sample, typical(design.sample.arrays[1])
    if sample.rows < design.size:
        raise NotIdentifiedError(
            f"{sample.rows} rows cannot determine an intercept and {design.size - 1} slopes. "
            "Use more rows or fewer columns."
        )

    def table(block: Sample) -> Array:
        columns = design.columns(block, block.arrays[1] - level)
        return columns if block.weights is None else columns * np.sqrt(block.weights)

    # With y as a last column, the triangle holds both sides of (14.3) and the residual's length.
    R = cholesky(
        sample.sum_blocks(lambda block: (part := table(block)) @ part.T, width=design.size)
    )
    R = qr(map(table, design.blocks()), design.size + 1) if R is None else R
    lengths = np.hypot.reduce(R)
    # What rounding, in the factor and in the data as given, can add to each column.
    noise = ROUNDING * lengths + 2 * EPSILON * lengths[0] * abs(np.r_[0, design.centre, level])
    root = inverse(R[:-1, :-1])
    if not abs(noise[:-1, None] * root).max() < 1:
        redundant = _redundant(R[1:-1, 1:-1], noise[1:-1])
        cause = "is constant" if len(redundant) == 1 else "are constant or follow from each other"
        raise NotIdentifiedError(
            f"Many coefficients tie for the maximum, because {design.names(redundant)} {cause}. "
            "Drop a redundant column; the model has its own intercept."
        )
    beta = scipy.linalg.solve_triangular(R[:-1, :-1], R[:-1, -1], check_finite=False)
    residual = abs(float(R[-1, -1]))
    exact = residual <= noise[-1] + noise[:-1] @ abs(beta)
    beta[0] += level
    return beta, root, 0.0 if exact else residual


def _redundant(R: Array, noise: Array) -> Array:
    """The columns that take part in a combination which varies no more than noise does."""
    varying = R / np.where(noise > 0, noise, 1)
    _, sizes, directions = np.linalg.svd(varying)
    parts = abs(directions[sizes <= max(sizes[-1], 1)]).max(axis=0)
    # A part counts if it is well above the noise, or near the largest part.
    return np.flatnonzero((parts * np.hypot.reduce(varying) > 10) | (parts > parts.max() / 10))


def cholesky(gram: Any) -> Array | None:
    """The triangle R with R.T @ R = gram, or None if forming gram lost too many digits."""
    R, failed = scipy.linalg.lapack.dpotrf(gram)
    squares = gram.diagonal()
    if failed or not squares.min() > sys.float_info.min / EPSILON:
        return None
    return R if (squares @ inverse(R) ** 2).sum() < MOST_INFLATION else None


def qr(tables: Iterable[Array], size: int) -> Array:
    """The same triangle from blocks of columns: twice the digits, in about thrice the time."""
    R: Any = np.zeros((size, size))
    for table in tables:
        R = np.linalg.qr(np.vstack([table.T, R]), mode="r")
    return R


def inverse(R: Array) -> Array:
    """The inverse of an upper triangle; infinite if there is none."""
    sizes = abs(R).max(axis=0)  # the ratio of two columns' units could overflow
    root, singular = scipy.linalg.lapack.dtrtri(R / sizes)
    return np.full_like(R, np.inf) if singular else root / sizes[:, None]
