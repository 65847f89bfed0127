"""Each customer's past, and what they did next, on either side of a cut-off day."""

import datetime

import numpy as np
import pandas as pd

from mlelib.churn.schedule import last_full_day
from mlelib.fitting import Array, checks
from mlelib.orders.dates import day_number
from mlelib.orders.orders import Orders

Day = str | datetime.date | np.datetime64
LONGEST_HORIZON = 36_525  # a century
# What is left of a purchase after its refund, if it is under this share, is rounding error.
ROUNDING = 1e-12


def summarize(orders: Orders, as_of: Day | None = None) -> pd.DataFrame:
    """Describe each customer by their purchases up to the end of the day ``as_of``.

    Nothing after that day affects the result, and customers who came later are absent.

    Parameters
    ----------
    orders : Orders
        From `read_orders`.
    as_of : date, or text such as "1997-09-30", optional
        By default the log's last day, which is refused if the log ends in a few stragglers.
        Giving a day is your word that the log is complete up to it.

    Returns
    -------
    pandas.DataFrame
        Indexed by customer id, as text. ``repeats`` is the number of purchase days less one.
        In days, ``mean_gap`` is the mean time between purchases (NaN for a one-time buyer),
        ``recency`` the time since the last and ``age`` the time since the first. If amounts were
        read, ``mean_spend`` is the mean amount of a purchase day, less refunds, and at least 0.

    Examples
    --------
    >>> import mlelib as ml
    >>> orders = ml.churn.read_orders(ml.datasets.cdnow(), customer="customer_id", time="date")
    >>> ml.churn.summarize(orders, as_of="1997-09-30").loc["1"].to_dict()
    {'repeats': 2.0, 'mean_gap': 106.5, 'recency': 59.0, 'age': 272.0}
    """
    today = cutoff(orders, as_of)
    past = orders.days <= today
    days, counts = orders.days[past], np.bincount(orders.codes[past])
    known = np.flatnonzero(counts)
    counts = counts[known]
    # Purchases are sorted by customer and day, so each customer's form one run.
    ends = np.cumsum(counts)
    first, last = days[ends - counts].astype(np.int64), days[ends - 1].astype(np.int64)
    repeats = counts - 1
    table = {
        "repeats": repeats,
        "mean_gap": (last - first) / np.where(repeats > 0, repeats, np.nan),
        "recency": today - last,
        "age": today - first,
    }
    if orders.amounts is not None:
        table["mean_spend"] = net_spend(orders, orders.days.min() - 1, today)[known] / counts
    return pd.DataFrame(table, index=orders.customers.take(known), copy=False)


def purchases_after(orders: Orders, as_of: Day, horizon_days: int) -> pd.Series:
    """Count each customer's purchase days in the ``horizon_days`` that follow ``as_of``.

    Parameters
    ----------
    orders : Orders
        From `read_orders`.
    as_of : date or text
        The day before the count starts.
    horizon_days : int
        How many days to count. They must not run past the log's last day.

    Returns
    -------
    pandas.Series
        With the index of ``summarize(orders, as_of)``. Zero means that the customer churned.

    Examples
    --------
    >>> import mlelib as ml
    >>> orders = ml.churn.read_orders(ml.datasets.cdnow(), customer="customer_id", time="date")
    >>> int((ml.churn.purchases_after(orders, "1997-09-30", horizon_days=273) == 0).sum())
    1673
    """
    today = cutoff(orders, as_of)
    end = today + whole_days(horizon_days)
    if end > orders.days.max():
        raise ValueError(
            f"{horizon_days} days after {np.datetime64(today, 'D')} is past the log's last day, "
            f"{orders.last_day:%Y-%m-%d}, so some purchases would go unseen. "
            "Choose an earlier as_of or a smaller horizon_days."
        )
    known, within = known_by(orders, today), (orders.days > today) & (orders.days <= end)
    counts = np.bincount(orders.codes[within], minlength=len(orders.customers))
    return pd.Series(counts[known], index=orders.customers.take(known), name="purchases")


def known_by(orders: Orders, today: int) -> Array:
    """The positions in ``orders.customers`` of those who had bought by ``today``."""
    return np.flatnonzero(np.bincount(orders.codes[orders.days <= today]))


def net_spend(orders: Orders, start: int, end: int) -> Array:
    """What each of ``orders.customers`` spent after the day ``start``, up to the day ``end``.

    A refund counts only if it follows one of these purchases, and takes nobody below 0.
    """
    assert orders.amounts is not None
    size, refunds = len(orders.customers), orders.refunds
    within = (orders.days > start) & (orders.days <= end)
    paid = np.bincount(orders.codes[within], orders.amounts[within], size)
    first = np.full(size, end + 1, dtype=orders.days.dtype)
    np.minimum.at(first, orders.codes[within], orders.days[within])
    counted = (refunds.days >= first[refunds.codes]) & (refunds.days <= end)
    net = paid - np.bincount(refunds.codes[counted], refunds.amounts[counted], size)
    return np.where(net > ROUNDING * paid, net, 0.0)


def cutoff(orders: Orders, as_of: Day | None, name: str = "as_of") -> int:
    """Check ``as_of``, which the caller knows as ``name``, and count it as ``orders.days`` do."""
    if not isinstance(orders, Orders):
        raise TypeError(f"orders must come from read_orders, but it is a {type(orders).__name__}.")
    if as_of is None:
        return last_full_day(orders, name)
    today = day_number(as_of, name)
    if today < orders.days.min():
        raise ValueError(
            f"{name} is {np.datetime64(today, 'D')}, before the first purchase on "
            f"{orders.first_day:%Y-%m-%d}, so there are no customers yet. Choose a later day."
        )
    return today


def whole_days(horizon_days: float) -> int:
    """Check ``horizon_days`` and return it as an integer."""
    return checks.whole(horizon_days, "horizon_days", most=LONGEST_HORIZON)
