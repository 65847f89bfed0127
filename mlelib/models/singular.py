"""Tell when a Gaussian has no spread in some direction, so that its likelihood has no bound."""

import sys

import numpy as np
import scipy

from mlelib.fitting import Array, Sample, checks
from mlelib.fitting.errors import NoMaximumError

# A covariance squares the data, so a column that others fix to six digits keeps four of its own.
RESOLUTION = 1e-6
REMEDY = "up to rounding, so the likelihood grows without bound. Drop that column."


def blurred(mean: Array, cov: Array, A_inverse: Array) -> Array:
    """Whether each column, given those before it, spreads no wider than rounding error."""
    blur = RESOLUTION * np.sqrt(cov.diagonal(0, -2, -1)) + _rounding(mean)
    return ~(abs(A_inverse) @ blur[..., None] < 1)[..., 0]


def require_rows(x: Array, subject: str) -> None:
    n, d = x.shape
    if n <= d:
        raise NoMaximumError(
            f"There are too few rows in {subject}: it has {n}, and a covariance matrix for "
            f"{d} column(s) needs at least {d + 1}. With fewer the likelihood grows without bound."
        )


def require_spread(sample: Sample, mean: Array, cov: Array, subject: str) -> None:
    """Refuse a constant column, by name."""
    spreads = np.sqrt(cov.diagonal())
    for j in np.flatnonzero(~(np.isfinite(spreads) & (spreads > _rounding(mean)))).tolist():
        if np.ptp(sample.arrays[0][:, j]):
            checks.representable(cov[j, j], f"{_column(sample, j, subject)} has a variance that")
        raise NoMaximumError(f"{_column(sample, j, subject)} is constant, {REMEDY}")


def require_full_rank(sample: Sample, mean: Array, cov: Array, subject: str) -> None:
    """Refuse the first column that follows from those before it, by name."""
    R, failed_at = scipy.linalg.lapack.dpotrf(cov)  # Cholesky's method, column by column
    good = failed_at - 1 if failed_at else len(cov)
    flags = blurred(mean[:good], cov[:good, :good], np.linalg.inv(R[:good, :good]).T)
    if (j := int(np.append(flags, True).argmax())) < len(cov):
        column = _column(sample, j, subject)
        raise NoMaximumError(f"{column} is a linear function of the columns before it, {REMEDY}")


def _column(sample: Sample, j: int, subject: str) -> str:
    return f"In {subject}, column {sample.columns[j] if sample.columns else j!r}"


def _rounding(mean: Array) -> Array:
    """The least spread that values of this size can show, and whose square is a normal float."""
    return sys.float_info.epsilon * abs(mean) + sys.float_info.min**0.5
