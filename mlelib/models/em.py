"""Expectation-maximisation for a Gaussian mixture, with the equations of chapter 19.

A component that collapses raises ``LinAlgError``.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mlelib.fitting import Array, Sample
from mlelib.fitting.errors import ConvergenceError, NotIdentifiedError
from mlelib.models.classifier import bayes
from mlelib.models.singular import blurred
from mlelib.models.stack import Gaussian, deviations, estimates, sums
from mlelib.progress import progress

# A direction in which the data hold less than this share of what labels would tell is flat.
FLAT = 1e-8
# Newton's method has arrived when its step would gain less than this for each observation.
ARRIVED = 1e-12
FIRST_RADIUS, LEAST_RADIUS, MOST_NEWTON_STEPS = 0.1, 1e-8, 300


class Expectation(NamedTuple):
    """The weights pi and components f of a mixture, and the result of an E step from them."""

    pi: Array
    f: Gaussian
    loglik: float
    #: Each component's ``sums``, with its responsibilities as the weights.
    sums: tuple[Array, Array, Array]


def e_step(sample: Sample, pi: Array, f: Gaussian) -> Expectation:
    def part(block: Sample) -> tuple[Array, ...]:
        centred = deviations(block.arrays[0], f.mean)
        r, log_density = bayes(np.log(pi)[:, None] + f.log_density(centred))  # (19.2)
        loglik = block.total(log_density)  # (19.1)
        return loglik, *sums(centred, r if block.weights is None else r * block.weights)

    loglik, *totals = sample.sum_blocks(part, width=f.mean.size)
    return Expectation(pi, f, loglik, tuple(totals))


def m_step(here: Expectation) -> tuple[Array, Gaussian]:
    n_c = here.sums[0].ravel()
    f = Gaussian(*estimates(here.f.mean, *here.sums))  # (19.4)
    if blurred(f.mean, f.cov, f.A_inverse).any():
        raise np.linalg.LinAlgError("A component has collapsed.")
    return n_c / n_c.sum(), f  # (19.5)


def iterate(
    sample: Sample, here: Expectation, tolerance: float, steps: int, rival: float = -np.inf
) -> tuple[Expectation, bool]:
    """Take EM steps, and say whether the gain for each observation fell below ``tolerance``.

    It gives up when its present pace would not reach a ``rival`` log-likelihood in time.
    """
    for left in progress(range(steps, 0, -1), "EM"):
        before, here = here.loglik, e_step(sample, *m_step(here))
        gain = here.loglik - before
        if gain < tolerance * sample.n:
            return here, True
        if here.loglik + left * gain < rival:
            break
    return here, False


# EM crawls where components overlap, so Newton's method finishes the climb. A *step* has a row
# for each component: the changes in its weight, its mean and the upper triangle of its covariance.
# They are measured in the standard errors of one labelled row, which have no units.


def observed_information(sample: Sample, pi: Array, f: Gaussian) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of one row's information about a flattened step.

    Labelled rows would give the identity. The missing information is the variance of a row's
    score over its possible labels (Louis's formula). It is exact wherever EM stands still.
    """
    (K, d), (j, k) = f.mean.shape, np.triu_indices(f.mean.shape[1])
    size, diagonal = 1 + d + len(j), (j == k)[:, None]

    def missing(block: Sample) -> Array:
        centred = deviations(block.arrays[0], f.mean)
        r, z = bayes(np.log(pi)[:, None] + f.log_density(centred))[0], f.A_inverse @ centred
        squares = (z[:, j] * z[:, k] - diagonal) / np.sqrt(1 + diagonal)
        scores = np.concatenate([np.ones_like(z[:, :1]), z, squares], axis=1)
        if block.weights is not None:
            scores *= np.sqrt(block.weights)
        expected = scores * r[:, None]
        flat = expected.reshape(K * size, -1)
        variance = -(flat @ flat.T).reshape(K, size, K, size)
        variance[range(K), :, range(K)] += expected @ scores.mT
        return variance.reshape(K * size, -1)

    scale = np.sqrt(sample.n * pi).repeat(size)
    lost = sample.sum_blocks(missing, width=K * size) / np.outer(scale, scale)
    return np.linalg.eigh(np.eye(K * size) - lost)


def _em_step(here: Expectation) -> Array:
    """The step that EM would take, which in these units is the score."""
    (pi, f), A_inverse = m_step(here), here.f.A_inverse
    j, k = np.triu_indices(f.mean.shape[1])
    means = (A_inverse @ (f.mean - here.f.mean)[..., None])[..., 0]
    covs = (A_inverse @ (f.cov - here.f.cov) @ A_inverse.mT)[:, j, k] / np.sqrt(1 + (j == k))
    return np.column_stack([pi / here.pi - 1, means, covs]) * np.sqrt(here.pi)[:, None]


def _take(sample: Sample, here: Expectation, step: Array) -> Expectation | None:
    """Take a step and then an EM step, which corrects it. None if it leaves the domain."""
    f, d = here.f, here.f.mean.shape[1]
    step, (j, k) = step.reshape(len(here.pi), -1) / np.sqrt(here.pi)[:, None], np.triu_indices(d)
    change = np.empty_like(f.cov)
    change[:, j, k] = change[:, k, j] = step[:, 1 + d :] * np.sqrt(1 + (j == k))
    means = f.mean + (f.A @ step[:, 1 : 1 + d, None])[..., 0]
    with suppress(np.linalg.LinAlgError):
        moved = Gaussian(means, f.cov + f.A @ change @ f.A.mT)
        return e_step(sample, *m_step(e_step(sample, here.pi * (1 + step[:, 0]), moved)))
    return None


def newton(sample: Sample, here: Expectation) -> Expectation:
    """Climb to a point that is verified to be a peak, by steps within a trusted radius.

    It stays apart from the general search, which is ten times slower or more on large data: here
    the curvature takes one pass, and the EM step after each move follows a curved ridge.
    """
    radius = FIRST_RADIUS
    for _ in progress(range(MOST_NEWTON_STEPS), "Newton"):
        shares, directions = observed_information(sample, here.pi, here.f)
        scores = _em_step(here).ravel() @ directions
        # Where the surface curves upwards there is no peak to aim at, so go as far as allowed.
        full = np.where(shares > 0, scores / shares, np.copysign(np.inf, scores))
        arrived = shares[0] > 0 and full @ scores < ARRIVED
        while radius > LEAST_RADIUS:
            there = _take(sample, here, directions @ full.clip(-radius, radius))
            # The last gain is too small to show in the log-likelihood.
            if there and (arrived or there.loglik > here.loglik):
                here, radius = there, min(2 * radius, 1.0)
                break
            radius = min(radius, abs(full).max()) / 4
        if arrived or not radius > LEAST_RADIUS:
            if shares[0] > FLAT:
                return here
            raise NotIdentifiedError(
                "Components of the mixture coincide, so many weights and means tie. Lower k."
            )
    raise ConvergenceError(
        f"The mixture was still climbing at log-likelihood {here.loglik:.6f}, with weights "
        f"{here.pi.round(4).tolist()}. Its components overlap too much. Lower k."
    )
