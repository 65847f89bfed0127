"""Several Gaussians at once, for the classifier and the mixture.

multivariate.py has the same density and estimates for one Gaussian. It keeps its own, because
those read as chapter 7 writes them, and these need an axis for the stack.
"""

import numpy as np
import scipy

from mlelib.fitting import Array

# NumPy is slow along a row of fewer numbers than this, so such a table is stored by columns.
NARROW = 16
# NumPy copies any column shorter than its buffer, which doubles the cost of a subtraction.
BUFFER = 1024


class Gaussian:
    """One Gaussian, or a stack of them. Raises ``LinAlgError`` unless cov is positive definite."""

    def __init__(self, mean: Array, cov: Array) -> None:
        self.mean, self.cov = mean, cov
        self.A = np.linalg.cholesky(cov)  # Sigma = A @ A.T
        # NumPy cannot solve a stack of triangles, so A z = v is solved once, for each unit vector.
        # On an upper triangle inv is just that back substitution. Sigma itself is not inverted.
        self.A_inverse = np.linalg.inv(self.A.mT).mT
        log_diagonal = np.log(self.A.diagonal(0, -2, -1)).sum(axis=-1, keepdims=True)
        self.log_constant = -mean.shape[-1] / 2 * np.log(2 * np.pi) - log_diagonal

    def log_density(self, deviations: Array) -> Array:
        z = self.A_inverse @ deviations  # z.T @ z is D^2 of (7.1)
        return self.log_constant - 0.5 * np.einsum("...ji,...ji->...i", z, z)  # (7.12)

    def gradient(self, n: Array, total: Array, products: Array) -> tuple[Array, Array]:
        """The derivatives of (7.9) in mu and the upper triangle of Sigma, from ``sums``."""
        Lambda, (j, k) = self.A_inverse.mT @ self.A_inverse, np.triu_indices(self.A.shape[-1])
        in_cov = Lambda @ (products - n * self.cov) @ Lambda
        return (Lambda @ total)[..., 0], in_cov[..., j, k] / (1 + (j == k))


@np.errstate()  # which restores the buffer's size
def deviations(x: Array, mean: Array) -> Array:
    """x - mu, with a column for each row of x."""
    np.setbufsize(BUFFER)
    return np.subtract(x.T, mean[..., None], order="C" if x.shape[1] < NARROW else "K")


def sums(deviations: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The weighted sums of 1, of x - mu, and of its product with its own transpose."""
    scaled, counts = deviations * np.sqrt(weights)[..., None, :], weights[..., None]
    return counts.sum(axis=-2, keepdims=True), deviations @ counts, scaled @ scaled.mT


def estimates(mu: Array, n: Array, total: Array, products: Array) -> tuple[Array, Array]:
    """The most likely mean and covariance, from the ``sums`` about any mu near the mean."""
    S = products - total / n * total.mT  # as in (3.7), this moves the centre from mu to the mean
    return mu + (total / n)[..., 0], (S + S.mT) / 2 / n


def error_root(A: Array) -> Array:
    """A root of one row's inverse information about mu and the upper triangle of Sigma."""
    # For z the estimates are uncorrelated, with variance 1, or 2 on the diagonal of Sigma.
    j, k = np.triu_indices(len(A))
    of_cov = (A[j][:, j] * A[k][:, k] + A[j][:, k] * A[k][:, j]) / np.sqrt(1 + (j == k))
    return scipy.linalg.block_diag(A, of_cov)
