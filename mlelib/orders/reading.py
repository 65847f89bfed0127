"""From an order log to purchases, accounting for every row."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from mlelib.orders import refunds, repeats, sales
from mlelib.orders.amounts import read_amounts
from mlelib.orders.cells import distinct
from mlelib.orders.customers import read_customers, refuse_guests
from mlelib.orders.dates import EARLIEST, LATEST, UNREADABLE
from mlelib.orders.header import listed
from mlelib.orders.log import OrderLog
from mlelib.orders.orders import Orders, Refunds
from mlelib.orders.tables import Source


def read_orders(
    log: Source | Iterable[Source],
    customer: str,
    time: str,
    amount: str | None = None,
    *,
    order: str | Literal[False] | None = None,
    keep: Mapping[str, Any] | None = None,
    refunded: str | Mapping[str, Any] | Literal[False] | None = None,
    details: Iterable[str] = (),
    guests: Iterable[str] = (),
    real_ids: Iterable[str] = (),
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | Iterable[str] | None = None,
) -> Orders:
    """Read a log with one row for each order, or for each line of an order.

    A customer's rows on one calendar day become one purchase, and their amounts are added.
    Negative amounts are kept apart, as refunds. Totals, and rows whose customer, date or amount
    is blank or unreadable, are left out. Display the result to see how many, and which.

    Parameters
    ----------
    log : pandas.DataFrame, path, or a list of them
        A file is read as Parquet (``.parquet``), as a workbook (``.xlsx``), or else as CSV, which
        may be gzipped (``.gz``). Title rows above the header are skipped. Where exports overlap,
        an order is taken from the one that ends last.
    customer : str
        The column of ids. In a column's name, case, spaces and underscores need not match. Ids are
        text: ``007`` is not ``7``. But ``17850.0``, as pandas may save it, is ``17850``, and zeros
        that a spreadsheet dropped from a whole file are put back. Case is ignored in names, UUIDs
        and email addresses, but not in codes such as ``cus_A``.
    time : str
        The column of dates. Those outside 1901-2199, or a decade from all others, are left out.
    amount : str, optional
        The column of amounts. Without it, a refund cannot be told from a purchase.
    order : str or False, optional
        The column of order ids. An order counts once, and its first line fills the blanks in its
        others. Amounts that differ from line to line are added; a total that is repeated is not.
        Without it, a log that seems to repeat orders is refused; False says that it does not.
    keep : dict, optional
        The values to keep, by column, such as ``{"Status": ["paid"], "Currency": ["GBP"]}``.
        Case need not match, and ``""`` is a blank. Other rows are left out. A log that shows failed
        orders or several currencies is refused until that column is here; None keeps all its rows.
        Such a column is known by its name, or by its first 50 cells.
    refunded : str, dict or False, optional
        A column of the amount refunded on each order, which is dated on the order's day. One named
        like "Refunded Amount" is used by default, for customers with no negative amounts, unless
        ``amount`` is named as net. False uses none. If refunds are rows with positive amounts,
        give the values that mark them, such as ``{"Type": ["Credit Note"]}``.
    details : list of str, optional
        Columns that describe the customer, such as an email address or a country.
    guests : list of str, optional
        Ids that stand for no customer in particular, such as ``["0", "guest"]``. Their rows are
        left out, as those with a blank id are. Case need not match.
    real_ids : list of str, optional
        Ids that would be refused for looking like guests', but are real customers'.
    date_format : str, optional
        Not needed for ``2024-01-31``, ``20240131``, ``31/01/2024``, ``1/31/24``, ``31-Jan-24`` or
        ``January 31st, 2024``, with or without a time, provided that some date shows whether the
        day or the month comes first. Otherwise give a `strptime` pattern such as ``"%d/%m/%Y"``
        or, for numbers, ``"excel"``, ``"unix"`` or ``"unix_ms"``. Months may be named in Danish,
        Dutch, English, French, German, Italian, Norwegian, Portuguese, Spanish or Swedish.
    timezone : str, optional
        A zone such as ``"Europe/London"``, in which to take the day of times that carry an offset.
        By default, and for times without one, the day is the one written.
    decimal : {".", ","}, optional
        The decimal mark, needed only if no amount shows it, as ``1.234`` does not. Amounts may have
        a currency sign or code, thousands separators, and brackets or a trailing minus for refunds.
    separator : str, optional
        A CSV's separator. A comma, semicolon, tab or bar is recognised without it.
    encoding : str
        A CSV's encoding. Older Windows programs write ``"cp1252"`` or ``"utf-16"``.
    sheet : str or list of str, optional
        The sheets of a workbook to read. By default, all that have these columns.

    Returns
    -------
    Orders
        The purchases, the refunds and an account of every row.

    Raises
    ------
    ValueError
        If the answer could be wrong: see above, and also if dates or amounts are ambiguous, ids
        have been rounded, or many rows are unreadable. The message names a row and the remedy.

    Examples
    --------
    >>> import pandas as pd
    >>> import mlelib as ml
    >>> log = pd.DataFrame({
    ...     "Customer": ["007", "007", "7", "7", "8"],
    ...     "Date": ["25/01/2024", "25/01/2024", "03/02/2024", "14/02/2024", "14/02/2024"],
    ...     "Total": ["1.250,00 €", "9,50 €", "50,00 €", "-50,00 €", "4,00 €"],
    ...     "Status": ["paid", "paid", "paid", "paid", "failed"],
    ... })
    >>> ml.churn.read_orders(log, "customer", "date", "total", keep={"Status": ["paid"]})
    5 rows: 2 customers, 2024-01-25 to 2024-02-03, refunds of 50.00
      kept as purchases           2
      merged: same day            1
      left out: Status is failed  1  row 4
      kept as refunds             1  row 3
    """
    file = {"separator": separator, "encoding": encoding, "sheet": sheet}
    sources, guests, details = listed(log), listed(guests), listed(details)
    rows = _load(sources, customer, time, amount, order, refunded, keep, details, file)
    refunds.read_column(rows, decimal, wanted=refunded is not False)
    repeats.read_order_ids(rows)
    ids, rows.customer = rows.read([customer], read_customers, guests, rows.table)
    rows.day = rows.read_days([time], date_format, timezone)[0]
    unwanted = _read_amounts(rows, decimal)

    sales.refuse_groups(rows)
    rows.leave_out_unplaced(rows.customer, time, rows.day)
    repeats.tell_orders_apart(rows)
    repeats.leave_out_overlap(rows)  # This goes first, since an order's latest status counts.
    sales.refuse_failures(rows)
    repeats.leave_out_copies(rows)
    rows.leave_out_each(unwanted)
    repeats.leave_out_lines(rows)
    sales.check_amounts(rows)
    repeats.refuse_repeats(rows)

    orders = _collect(rows, ids, refunds.set_apart(rows), details, sources)
    refuse_guests(orders, rows.customer[rows.kept], guests, listed(real_ids))
    return orders


def _load(
    sources: list,
    customer: str,
    time: str,
    amount: Any,
    order: Any,
    refunded: Any,
    keep: Any,
    details: list,
    file: dict,
) -> OrderLog:
    """Load the columns that the settings name, and any that could show a row to be no sale."""
    marks = dict(refunded) if isinstance(refunded, Mapping) else {}
    columns: dict[str, Any] = {"customer": customer, "time": time}
    columns |= {} if amount is None else {"amount": amount}
    for setting, name in ("order", order), ("refunded", not marks and refunded):
        columns |= {setting: name} if name else {}
    more = [("details", name) for name in details] + [("refunded", name) for name in marks]
    money = [] if amount is None else [sales.CURRENCY, refunds.REFUNDED, repeats.ORDER_ID]
    noticed = "|".join([*sales.SAYS_FAILED, *money]), f"{sales.STATUSES}|{sales.CURRENCIES}"
    log = OrderLog(sources, columns, keep, more, *noticed, **file)
    log.refund_marks, log.may_repeat = marks, order is not False
    return log


def _read_amounts(log: OrderLog, decimal: Any) -> dict[str, np.ndarray]:
    """Read the amounts, with a minus on the rows marked as refunds. Return `Log.unwanted`."""
    for name, values in log.refund_marks.items():
        if log.keep.get(name) is not None:
            log.keep = {**log.keep, name: listed(log.keep[name]) + listed(values)}
    unwanted, log.amount = log.unwanted(), np.zeros(len(log.kept))
    log.wanted = ~np.any([~log.kept, *unwanted.values()], axis=0)
    if (column := log.columns.get("amount")) is not None:
        log.amount += log.read([column], read_amounts, decimal, log.wanted, log.table)
        log.amount[np.isinf(log.amount)] = np.nan
    for name, values in log.refund_marks.items():
        np.copysign(log.amount, -1, out=log.amount, where=log.among(name, values))
    return unwanted


def _collect(log: OrderLog, ids: pd.Index, paid_back: tuple, names: list, sources: list) -> Orders:
    """Merge the kept rows into purchases."""
    details = {name: _latest(log, name) for name in names}
    del log.cells  # The text outweighs all else, so free it before sorting.
    pa.default_memory_pool().release_unused()
    buyers = np.bincount(log.customer[log.kept], minlength=len(ids)) > 0

    def by_day(rows: np.ndarray, amounts: np.ndarray) -> tuple[Any, Any, Any]:
        where = log.customer[rows], log.day[rows] - EARLIEST
        table = csr_array((amounts, where), (len(ids), LATEST - EARLIEST + 1))[buyers].tocoo()
        return table.row.astype(int), table.col.astype(int) + EARLIEST, table.data

    codes, days, amounts = by_day(log.kept, log.amount[log.kept])
    paths = [Path(each) for each in sources if not isinstance(each, pd.DataFrame)]
    return Orders(
        customers=(customers := ids[buyers]),
        codes=codes,
        days=days,
        amounts=amounts if "amount" in log.columns else None,
        refunds=Refunds(*by_day(*paid_back)),
        details=pd.DataFrame(details, index=customers),
        rows=len(log.kept),
        left_out=tuple(log.left_out.items()),
        source=paths[0].expanduser().resolve() if paths else None,
        tables=tuple(filter(None, log.names)),
    )


def _latest(log: OrderLog, name: Any) -> list[str]:
    """Return each customer's latest cell that is not blank, as text."""
    texts, which = distinct(log.cells[name][log.kept])
    blank = ((texts := texts.str.strip()) == "").to_numpy(bool)[which]
    lateness = pd.Series(np.where(blank, UNREADABLE, log.day[log.kept]))
    return texts.take(which[lateness.groupby(log.customer[log.kept]).idxmax()]).tolist()
