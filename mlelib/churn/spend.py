"""The Gamma-Gamma model of how much a purchase is worth, from chapter 23."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mlelib.churn.summary import ROUNDING
from mlelib.fitting import Array, Model, Params, checks
from mlelib.fitting.domains import Positive
from mlelib.fitting.errors import NotIdentifiedError
from mlelib.fitting.sample import Sample, aligned
from mlelib.orders.orders import Orders

# The biggest spenders differ far more than the rest, and are shrunk too much by one ratio for all.
# This share of it forecast best on the CDNOW and Online Retail logs.
SHRINKAGE = 0.5


class GammaGamma(Model):
    """Purchases that vary about each customer's own mean, which varies between customers.

    A customer's amounts are Gamma(``p``, rate v), and v is Gamma(``q``, rate ``scale``). The
    data are a table from `summarize`: each ``mean_spend`` is the mean of ``repeats`` + 1 amounts.
    A customer who has paid nothing adds nothing to the likelihood. ``fit.predict(table)`` gives
    each customer's expected amount for a future purchase, and ``fit.simulate`` a new table.

    Examples
    --------
    The published fit leaves out each customer's first purchase.

    >>> import mlelib as ml
    >>> log = ml.churn.read_orders(ml.datasets.cdnow(), "customer_id", "date", "amount").purchases
    >>> later = ml.churn.read_orders(log[log.duplicated("customer")], "customer", "day", "amount")
    >>> fit = ml.fit(ml.churn.GammaGamma(), ml.churn.summarize(later, as_of="1997-09-30"))
    >>> {name: round(value, 2) for name, value in fit.params.items()}
    {'p': 6.25, 'q': 3.74, 'scale': 15.44}
    """

    domains = {"p": Positive(1), "q": Positive(1), "scale": Positive(1)}
    discrete = False

    def read(self, table: Any) -> Sample:
        if not hasattr(table, "keys") or not {"repeats", "mean_spend"} <= set(table.keys()):
            raise ValueError(
                "GammaGamma needs a table with columns repeats and mean_spend. summarize gives "
                "one, if the orders were read with amount=."
            )
        n = checks.counts(table["repeats"], "repeats") + 1
        mean = checks.vector(table["mean_spend"], "mean_spend")
        checks.require(mean >= 0, mean, "mean_spend", "spending cannot be negative")
        return aligned({"mean_spend": mean, "repeats": n})

    def log_density(self, mean: Array, n: Array, p: float, q: float, scale: float) -> Array:
        """Equation (23.3), written with the ratio n * mean / scale."""
        paid = np.where(mean > 0, mean, 1)
        ratio = n * paid / scale
        constant = scipy.special.betaln(p * n, q) + np.log(paid)
        return np.where(mean > 0, -p * n * np.log1p(1 / ratio) - q * np.log1p(ratio) - constant, 0)

    def starts(self, sample: Sample) -> Iterable[Params]:
        if not sample.arrays[0].any():
            raise NotIdentifiedError("Every mean_spend is 0. Check the column named in amount=.")
        yield {"p": 3.0, "q": 4.0, "scale": sample.mean(sample.arrays[0])}

    def predict(self, sample: Sample, params: Params, rows: Any) -> Array:
        """Equation (23.4), which is infinite for a customer with p n + q <= 1."""
        (mean, n), p, q = self.read(rows).arrays, params["p"], params["q"]
        with np.errstate(divide="ignore"):
            return p * (params["scale"] + n * mean) / np.maximum(p * n + q - 1, 0)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: int) -> Any:
        shares = None if sample.weights is None else sample.weights / sample.n
        n = rng.choice(sample.arrays[1], size, p=shares).astype(int)
        rate = rng.gamma(params["q"], 1 / params["scale"], size)
        mean = rng.gamma(params["p"] * n, 1 / (n * rate))
        return pd.DataFrame({"repeats": n - 1, "mean_spend": mean})


def purchase_values(orders: Orders, today: int, table: pd.DataFrame) -> Array:
    """Each customer's own mean amount, shrunk towards the shop's by equation (23.5).

    Its k is the variance within a customer over that between customers. `GammaGamma` must infer
    both from the means, and in a small shop often cannot. A log shows them directly, by an
    analysis of variance: of square roots, so that no single huge order decides them.
    """
    assert orders.amounts is not None
    mean, n = GammaGamma().read(table).arrays
    roots, counts = np.sqrt(orders.amounts[orders.days <= today]), n.astype(int)
    centres = np.add.reduceat(roots, counts.cumsum() - counts) / n
    within = np.sum((roots - centres.repeat(counts)) ** 2) / max(n.sum() - len(n), 1)
    if within <= ROUNDING * roots.mean() ** 2 or len(n) == 1:  # there is nothing to shrink
        return mean
    excess = n @ (centres - roots.mean()) ** 2 - (len(n) - 1) * within
    between = max(excess, 0) / (n.sum() - n @ n / n.sum())
    own = n * between / (n * between + SHRINKAGE * within)
    # This is the shop's mean that leaves the past total as it was.
    return own * mean + (1 - own) * np.average(mean, weights=n * (1 - own))
