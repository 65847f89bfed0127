"""Money paid back, whether it has rows of its own or a column beside the order's amount."""

import re
from typing import Any

import numpy as np

from mlelib.orders.amounts import read_amounts
from mlelib.orders.header import plain
from mlelib.orders.log import OrderLog
from mlelib.orders.sales import FLAG, companion, currency_of

REFUNDED = (
    r"^(?!.*(tax|vat|ship|fee|qty|quantit|count|num|item|rate|date|time|days|window|period|code|reason"
    r"|polic|status|able|returning|(id|no|at|on|by)$)).*(refund|return|erstatt)"
)
GROSS = "refunded=False to take spend before refunds."


def read_column(log: OrderLog, decimal: Any, wanted: bool) -> None:
    """Find the columns that may hold amounts refunded, and read the one to use if ``wanted``."""
    given, amount, sums = log.columns.get("refunded"), log.columns.get("amount"), {}
    for name in [given] * (given is not None) + log.named_like(REFUNDED):
        cells = np.abs(log.read([name], read_amounts, decimal, False, log.table))
        some = (cells > 0) & (cells != 1 if name in log.named_like(FLAG) else True)
        if name == given or some.any():
            sums[name] = cells
    if given is None and not re.search("net|refund", plain(amount)):
        given = companion([name for name in sums if name != amount], amount)
    log.refund_like, log.refund_column = [*sums], given if wanted and amount is not None else None
    log.refunded = sums.get(log.refund_column, np.zeros(len(log.kept)))


def set_apart(log: OrderLog) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have refunds, as minus amounts or in their column, and the sums."""
    rows = np.flatnonzero(log.kept & (log.amount < 0))
    log.leave_out("refund", np.signbit(log.amount))
    if (name := log.refund_column) is None:
        return rows, -log.amount[rows]
    unread = log.marks(name, r".*\d") & ~np.isfinite(log.refunded)
    log.refuse(name, unread, f"is no amount. Correct it, or set {GROSS}")
    some, amount = log.kept & (log.refunded > 0), log.columns["amount"]
    if (ours := currency_of(log, amount)) != (theirs := currency_of(log, name)):
        differs = np.not_equal(*(log.keywords(each).to_numpy() for each in (ours, theirs)))
        problem = f"is in another currency than {amount!r}. Set amount= to the column that it goes"
        log.refuse(name, some & differs, f"{problem} with, or {GROSS}")
    if "refunded" not in log.columns:
        counts = not re.search("amount|total", plain(name)) and not any(log.refunded[some] % 1)
        doubt = counts or log.refunded[some].sum() > log.amount[log.kept].sum()
        problem = f"may be a count, or in other units than {amount!r}. Set refunded={name!r} if"
        log.refuse(name, some & doubt, f"{problem} it is the amount refunded, or else {GROSS}")
        some &= ~np.isin(log.customer, log.customer[rows])  # For these, it only repeats the rows.
    more = np.flatnonzero(some)
    if "order" in log.columns:
        more = log.frame(some, "order", "refunded").drop_duplicates().index
    return np.append(rows, more), np.append(-log.amount[rows], log.refunded[more])
