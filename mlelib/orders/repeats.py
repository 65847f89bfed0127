"""Counting each order once, though it has several lines or appears in several exports."""

from typing import Any

import numpy as np
import pandas as pd

from mlelib.orders.cells import distinct, is_blank
from mlelib.orders.customers import number_orders
from mlelib.orders.dates import YEAR
from mlelib.orders.header import listed
from mlelib.orders.log import OrderLog

ORDER_ID = r"(order|invoice|transaction|receipt|bestell)(id|no\.?|nr|num.*|name|ref.?|#)?$|^id$"
UNDONE = r"(?!part).*(refund|cancel|void|return|revers|delet|storn|annul)"
SALE = ["customer", "day", "amount"]
SAMPLE = 200_000  # Rows enough to show how a log is laid out.
RUN = 20  # So many purchases in a row are not all written twice by chance.
MOST = 0.9  # A rule about the layout of a log allows for exceptions in the remaining share.
EACH = "or set order=False if every row is a sale of its own."
DIFFERS = f"differs from its order's first line, which others repeat. Correct it, {EACH}"


def _first(groups: np.ndarray, among: Any = slice(None)) -> np.ndarray:
    """For each row, the first in its group that ``among`` marks, or else the number of rows."""
    first = np.full(groups.max() + 1, len(groups), dtype=np.int32)
    np.minimum.at(first, groups[among], np.arange(len(groups), dtype=np.int32)[among])
    return first[groups]


def _split(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Split numbered groups of rows so that each has one value. Few rows need a new number."""
    odd = values != values[groups := _first(groups)]
    groups[odd] = len(groups) + pd.factorize((groups[odd].astype(int) << 32) + values[odd])[0]
    return groups


def read_order_ids(log: OrderLog) -> None:
    """Number the orders, and fill the blanks in each one's lines from its first, except money."""
    if "order" not in log.columns:
        return
    log.order = log.read([log.columns["order"]], number_orders)
    orders = _split(log.order, log.table)
    own = [log.columns["order"], log.columns.get("amount"), *log.refund_like]
    for name in log.cells.columns.difference(own, sort=False):
        if (blank := is_blank(log.cells[name], log.kept)).any():
            first = _first(orders, ~blank)
            if (filled := blank & (first < len(first))).any():
                rows = np.where(filled, first, np.arange(len(first)))
                log.cells[name] = log.cells[name].array.take(rows)


def tell_orders_apart(log: OrderLog) -> None:
    """One id may serve two shops' customers, an order and its refund, or orders in two years."""
    if "order" in log.columns:
        orders = _split(_split(log.order, log.customer), log.day * np.signbit(log.amount))
        log.order = _split(orders, np.abs(log.day - log.day[_first(orders)]) // (YEAR // 2))
    elif log.may_repeat:
        _refuse_blank_lines(log)


def leave_out_overlap(log: OrderLog) -> None:
    """Take each order from the export that ends last, whose status for it is the latest."""
    if not (log.may_repeat and log.export[-1]):
        return
    rows = log.frame(log.kept, *SALE, "export")
    age = rows["export"].map(rows.groupby("export")["day"].max().rank(method="first"))
    if by_id := "order" in log.columns:
        same = [log.order[log.kept]]
    else:  # Two like sales in one export are both real, so the nth matches only the nth.
        same = [*map(rows.get, SALE), rows.groupby(list(rows), dropna=False, sort=False).cumcount()]
    rows["old"] = age < age.groupby(same, dropna=False, sort=False).transform("max")
    for _, export in rows.groupby("export"):
        days = export["day"][export["old"]]
        # Where exports overlap, most sales match. A few matches between two shops are chance.
        if by_id or export["old"][export["day"].between(days.min(), days.max())].mean() > 0.5:
            log.leave_out("repeated in a later export", days.index)


def leave_out_copies(log: OrderLog) -> None:
    """Exports pasted together give an order twice, in like blocks of lines. Keep the newer.

    The rows' order cannot show which that is, but an order is first unpaid, then paid, then undone.
    """
    if "order" not in log.columns:
        return
    undone = np.any([log.marks(name, UNDONE) for name in log.keep], axis=0)
    stage = np.where(log.wanted, np.int8(1), 2 * undone.astype(np.int8))
    starts = log.kept & (np.diff(np.where(log.kept, log.order, -1), prepend=-1) != 0)
    if "amount" in log.columns:  # Without it, a cancelled line would pass for a copy.
        starts |= log.kept & (stage != np.roll(stage, 1))
    apart = log.kept & (np.bincount(log.order, starts) > 1)[log.order]
    if not apart.any():
        return
    lines = log.frame(apart, "order", "amount", "refunded").assign(stage=stage[apart])
    block = starts.cumsum()[apart]
    blocks = lines.groupby(block).max().assign(amount=lines["amount"].groupby(block).sum().round(6))
    if blocks.duplicated(["order", "amount"], keep=False).mean() > MOST:
        blocks = blocks.sort_values(["stage", "refunded"], kind="stable")
        old = blocks.duplicated(["order", "amount"], keep="last")
        log.leave_out("older copy of an order", lines.index[old[block]])
        edited = blocks[~old].duplicated(["order", "stage"]).reindex(block, fill_value=False)
        log.refuse(log.columns.get("amount"), lines.index[edited], DIFFERS)


def leave_out_lines(log: OrderLog) -> None:
    """Keep one line of each order or, if its lines have their own amounts, move them to one day."""
    if "order" not in log.columns:
        return
    first = _first(log.order, priced := log.kept & ~np.isnan(log.amount))
    later = np.flatnonzero(priced & (first != np.arange(len(first), dtype=np.int32)))
    head, amount = first[later], log.columns.get("amount")
    if np.sum(log.day[later] != log.day[head]) > max(RUN, (1 - MOST) * log.kept.sum()):
        raise ValueError("Check order=: many of its ids are on several days, unlike an order's.")
    differs = log.amount[later] != log.amount[head]
    if 2 * np.count_nonzero(np.bincount(head[differs])) > np.count_nonzero(np.bincount(head)):
        log.day[later] = log.day[head]
        _refuse_doubles(log, _sample(log, (np.bincount(log.order) > 1)[log.order]))
    else:
        log.refuse(amount, later[differs], DIFFERS)
        np.fmax.at(log.refunded, head, log.refunded[later])
        log.leave_out("further line of an order", later)
    if amount is not None:
        blank = is_blank(log.cells[amount], ~priced & (first < len(first)))
        log.leave_out("further line of an order", blank)


def refuse_repeats(log: OrderLog) -> None:
    """Without order ids to go by, refuse a log that seems to hold amounts more than once."""
    if "order" in log.columns or "amount" not in log.columns or not log.may_repeat:
        return
    sample = _sample(log, log.amount > 0)
    for name in [name for name in log.named_like(ORDER_ID) if name != log.columns["customer"]]:
        ids, codes = distinct(log.cells[name].take(sample.index))
        lines = sample.assign(order=codes)[(ids != "").to_numpy(bool)[codes]]
        later, same = lines.duplicated(["order", "customer", "day"]), lines.duplicated()
        one_day_each = len(ids) > MOST * (~later).sum()  # Unlike customers' ids.
        if one_day_each and same.sum() >= MOST * later.sum():
            problem = f"repeats an order, with the same amount. Set order={name!r} to count each"
            log.refuse(name, lines.index[same], f"{problem} order once, {EACH}")
    _refuse_doubles(log, sample)


def _sample(log: OrderLog, among: np.ndarray) -> pd.DataFrame:
    """Return all the kept and marked rows of some customers."""
    return log.frame(log.kept & among & (log.customer % (1 + len(among) // SAMPLE) == 0), *SALE)


def _refuse_doubles(log: OrderLog, rows: pd.DataFrame) -> None:
    """Refuse if, in purchase after purchase of several rows, every amount is there twice or more.

    Overlapping exports give that, however they are sorted, and so does a total on every line.
    """
    purchase = ["day", "customer"]
    rows = rows[rows.duplicated(purchase, keep=False)].sort_values(purchase)
    doubled = rows.duplicated(keep=False).groupby([rows["day"], rows["customer"]]).transform("all")
    copies = rows.assign(run=(~doubled).cumsum())[doubled].drop_duplicates(purchase, keep="last")
    run = copies[copies["run"] == copies["run"].mode().min()]
    # The commonest price is doubled by chance, and so is one customer's standing order.
    common = max(run[name].value_counts().max() for name in ("amount", "customer"))
    if len(run) >= max(RUN, common + RUN / 2):
        raise ValueError(
            f"From about row {log.numbers[run.index.min()]}, the log repeats earlier rows. Set "
            f"order= to the column of order ids, or log= to a list of the separate exports, {EACH}"
        )


def _refuse_blank_lines(log: OrderLog) -> None:
    """With a status on an order's first line only, its other lines would be kept or lost apart."""
    for name, values in log.keep.items():
        follows = (log.customer == np.roll(log.customer, 1)) & (log.day == np.roll(log.day, 1))
        follows &= log.amount >= 0 if "" in listed(values) else log.amount > 0
        blank = is_blank(log.cells[name], log.kept)
        if values is not None and np.sum(follows & blank) > MOST * blank.sum():
            problem = "is blank on what seems to be a later line of an order. Set order= to the"
            lines = follows & blank & ~np.roll(blank, 1)
            log.refuse(name, lines, f"{problem} column of order ids (Shopify's is 'Name'), {EACH}")
