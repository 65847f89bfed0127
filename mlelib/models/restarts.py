"""Where a mixture's searches start, and the rows on which they are compared."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from mlelib.fitting import Array, Sample
from mlelib.models.classifier import log_joint
from mlelib.models.em import Expectation
from mlelib.models.singular import RESOLUTION
from mlelib.models.stack import Gaussian, deviations, estimates, sums

# FastICA's directions need only be rough.
ICA_STEPS = 15
# The histograms that rank directions have bins this many standard deviations wide.
BIN = 0.25


def condensed(
    sample: Sample, mean: Array, cov: Array, size: int, rng: np.random.Generator
) -> Sample:
    """At most ``size`` distinct, sorted rows, weighted to stand for the whole sample.

    Unlike the general search's subsample, it favours distant rows, to keep a small, far group.
    """
    (x,), weights = sample.arrays, sample.counts
    if len(x) > size:
        blocks = sample.blocks(width=len(mean))
        far = np.hstack([1 / cov.diagonal() @ deviations(b.arrays[0], mean) ** 2 for b in blocks])
        favour = 1 + far / sample.mean(far)
        ends = np.cumsum(weights * favour)
        rows = ends[:-1].searchsorted((np.arange(size) + rng.random(size)) * (ends[-1] / size))
        x, weights = x[rows], ends[-1] / size / favour[rows]
    x, codes = np.unique(x, axis=0, return_inverse=True)
    return Sample((np.asfortranarray(x),), sample.columns, np.bincount(codes.ravel(), weights))


def starts(
    sample: Sample, spreads: Array, k: int, found: list[Expectation], rng: np.random.Generator
) -> Iterator[Array]:
    """Endless ways of dividing a weighted sample into k groups, each a mask of shape (k, n).

    The caller adds each peak that it reaches to ``found``. Some starts rearrange the best one.
    """
    (x,), weights = sample.arrays, sample.counts / sample.n
    scaled = deviations(x, weights @ x) / spreads[:, None]
    yield _k_means(scaled, k, rng)
    variances, axes = np.linalg.eigh(scaled * weights @ scaled.T)
    whitened = (axes / np.sqrt(variances.clip(RESOLUTION**2))).T @ scaled
    # Many columns of noise can hide groups that show along one line: a column, a principal
    # component, or some other direction in which the rows look far from Gaussian.
    lines = np.vstack([scaled, whitened, _non_gaussian(whitened, weights)])
    lines = lines[np.argsort([_entropy(line, weights) for line in lines])]
    for turn in itertools.count():
        for view in (lines[turn % len(lines), None], lines[: k + turn % k], scaled):
            yield _k_means(view, k, rng)
        # Spread-out centres chase outliers, and tend to repeat themselves.
        yield _nearest(scaled.T[rng.choice(len(x), k, p=weights)], scaled)
        for split in range(k):
            if k == 2 or not found:
                break
            # Peaks often differ in which group has a component to spare: move one elsewhere.
            pi, f, *_ = max(found, key=lambda peak: peak.loglik)
            g = log_joint(x, pi, f)
            spare = (split + rng.integers(1, k)) % k
            g[spare] = -np.inf
            members = g.argmax(axis=0) == np.arange(k)[:, None]
            if members[split].any():
                members[[split, spare]] = _k_means(scaled, 2, rng, members[split]) & members[split]
                yield members


def from_groups(sample: Sample, members: Array) -> tuple[Array, Gaussian]:
    """The weights and components of a mixture whose groups are known."""
    (x,), weights = sample.arrays, members * sample.weights
    counts = weights.sum(axis=1)
    centres = weights @ x / counts[:, None]
    means, covs = estimates(centres, *sums(deviations(x, centres), weights))
    # Each group borrows one row's worth of the pooled spread, so that none starts as a spike.
    pooled = np.average(covs, axis=0, weights=counts)
    return counts / sample.n, Gaussian(means, covs + (pooled - covs) / (counts + 1)[:, None, None])


def _non_gaussian(z: Array, weights: Array) -> Array:
    """Whitened rows along each axis, after FastICA's steps have turned it to look less Gaussian."""
    axes = np.eye(len(z))
    for _ in range(ICA_STEPS):
        bent = np.tanh(axes @ z)
        axes = (bent * weights) @ z.T - ((1 - bent**2) @ weights)[:, None] * axes
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return np.nan_to_num(axes) @ z


def _entropy(z: Array, weights: Array) -> float:
    """For a given variance a Gaussian has the most entropy, and separate groups have little."""
    p = np.bincount(((z - z.min()) / BIN).astype(int), weights)
    return scipy.special.entr(p).sum()


def _nearest(centres: Array, z: Array) -> Array:
    return scipy.cluster.vq.vq(z.T, centres)[0] == np.arange(len(centres))[:, None]


def _k_means(z: Array, k: int, rng: np.random.Generator, among: Any = slice(None)) -> Array:
    """Each row's group, by k-means on the rows ``among``."""
    with warnings.catch_warnings(action="ignore"):  # an empty group is only a start that fails
        centres, _ = scipy.cluster.vq.kmeans2(z.T[among], k, minit="++", rng=rng)
    return _nearest(centres, z)
