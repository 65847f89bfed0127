"""SciPy families whose maximum is known without a search."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from mlelib.fitting import Estimate, Sample
from mlelib.models.normal import Normal

# Each takes the sample and the fixed parameters. None leaves degenerate data to the search.
Solver = Callable[..., Estimate | None]


def _norm(sample: Sample) -> Estimate:
    params, loglik, *_ = Normal().solve(sample, None)
    scale = math.sqrt(params["var"])
    se = scale / math.sqrt(sample.n)
    root = np.array([[se, 0], [0, se / math.sqrt(2)]])
    return Estimate({"loc": params["mean"], "scale": scale}, loglik, root=root)


def _lognorm(sample: Sample, loc: float) -> Estimate | None:
    x = sample.arrays[0] - loc
    if not 0 < x.min() < x.max():
        return None
    params, loglik, *_ = _norm(sample._replace(arrays=(np.log(x, out=x),)))
    s, scale = params["scale"], math.exp(params["loc"])
    root = np.array([[2**-0.5, 0], [0, scale]]) * (s / math.sqrt(sample.n))
    return Estimate({"s": s, "scale": scale}, loglik - sample.n * params["loc"], root=root)


def _expon(sample: Sample, loc: float | None = None) -> Estimate | None:
    (x,), n = sample.arrays, sample.n
    least = x.min()
    origin = least if loc is None else loc
    scale = sample.mean(x - origin)
    if least < origin or scale == 0:
        return None
    loglik, se = -n * (math.log(scale) + 1), scale / math.sqrt(n)
    if loc is None:
        root = np.array([[0], [se]])
        return Estimate({"loc": least, "scale": scale}, loglik, {"loc": True}, root)
    return Estimate({"scale": scale}, loglik, root=np.array([[se]]))


def _uniform(sample: Sample, loc: float | None = None) -> Estimate | None:
    least, most = sample.arrays[0].min(), sample.arrays[0].max()
    origin = least if loc is None else loc
    if not origin <= least or most == origin:
        return None
    params = {"loc": least, "scale": most - least} if loc is None else {"scale": most - loc}
    return Estimate(params, -sample.n * math.log(most - origin), dict.fromkeys(params, True))


def _laplace(sample: Sample) -> Estimate | None:
    (x,), n = sample.arrays, sample.n
    if sample.weights is None:
        median = np.median(x)
    else:
        order = np.argsort(x)
        ranks = np.cumsum(sample.weights[order])
        median = sum(x[order[ranks.searchsorted(n / 2, side)]] for side in ("left", "right")) / 2
    scale = sample.mean(np.abs(x - median))
    if scale == 0:
        return None
    loglik = -n * (math.log(2 * scale) + 1)
    return Estimate({"loc": median, "scale": scale}, loglik, root=np.eye(2) * scale / math.sqrt(n))


def _gamma(sample: Sample, loc: float) -> Estimate | None:
    """The shape solves log(a) - digamma(a) = log(mean) - mean(log), and the scale follows."""
    x, n = sample.arrays[0] - loc, sample.n
    if not x.min() > 0:
        return None
    mean, mean_log = sample.mean(x), sample.mean(np.log(x, out=x))
    gap = math.log(mean) - mean_log
    if gap < 1e-6:
        return None  # too few digits survive the subtraction
    # The left side lies between 1 / (2 a) and 1 / a, which brackets the root.
    a = scipy.optimize.brentq(lambda a: np.log(a) - scipy.special.psi(a) - gap, 0.4 / gap, 1 / gap)
    loglik = n * (a * (math.log(a) - gap - 1) - mean_log - math.lgamma(a))
    return Estimate({"a": a, "scale": mean / a}, loglik)


#: Solvers by the family's name and the names of its fixed parameters.
SOLVERS: dict[tuple[str, ...], Solver] = {
    ("norm",): _norm,
    ("lognorm", "loc"): _lognorm,
    ("expon",): _expon,
    ("expon", "loc"): _expon,
    ("uniform",): _uniform,
    ("uniform", "loc"): _uniform,
    ("laplace",): _laplace,
    ("gamma", "loc"): _gamma,
}
