"""From start and cancel dates to the number of periods that each subscriber stayed."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mlelib.orders.customers import read_customers
from mlelib.orders.dates import DATE_REMEDY, UNREADABLE, day_number
from mlelib.orders.log import Log
from mlelib.orders.tables import Source

MONTHS = {"month": 1, "quarter": 3, "year": 12}
STATUS, PLAN = "(status|state)$", "(plan|interval|cycle|period|frequency|term)$"
ENDED = r"(wc-)?(cancell?ed|ended|expired|churned|terminated|inactive)$"
RUNNING = r"(active|current|ongoing|n/?a|nan|nat|null|none|[-–—0:/. ]*|.*9999.*)$"
PLANS = {"year": "year|annual|12.?month", "quarter": "quarter|3.?month", "week": "week"}
# Billing systems retry a failed renewal for up to this many days before they record the end.
GRACE = 14
# This many cancellations show a pattern, and this share of them make it the system's own.
MANY, NEARLY_ALL = 30, 0.9


def read_subscriptions(
    log: Source | Iterable[Source],
    customer: str,
    start: str,
    end: str,
    *,
    as_of: Any = None,
    period: str | int = "month",
    keep: Mapping[str, Any] | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a list with one row for each subscription, and count the periods that each lasted.

    A renewal's outcome counts only once its day has come. If early cancellations were counted
    while those who will renew had yet to do so, churn would be overstated. If nearly all ends come
    within 14 days after a renewal, as when failed payments are retried, it counts as missed.

    Parameters
    ----------
    log : pandas.DataFrame, path, or a list of them
        As for `read_orders`. Rows with the same customer and start count once.
    customer : str
        The column of ids.
    start : str
        The column of the days on which the first period began.
    end : str
        The column of the days of cancelling, blank for a subscription that is still running.
    as_of : date, or text such as "2024-06-30", optional
        The last day that the list covers. Nothing later is used. By default, the latest start.
    period : {"week", "month", "quarter", "year"} or int
        The time between renewals, by name or in days.
    keep : dict, optional
        The values to keep, by column, such as ``{"Plan": ["monthly"]}``.
    date_format : str, optional
        The pattern of the dates, needed only if they are ambiguous, as in `read_orders`.
    timezone : str, optional
        The zone in which to take the day of times that carry an offset.
    separator : str, optional
        A CSV's separator, if it is not a comma, semicolon, tab or bar.
    encoding : str
        A CSV's encoding.
    sheet : str or list of str, optional
        The sheets of a workbook to read. By default, all that have these columns.

    Returns
    -------
    pandas.DataFrame
        Indexed by customer, with ``start``, ``end``, ``days`` (up to the end, or ``as_of``) and
        ``cancelled``. For `BetaGeometric`, ``left`` is 1 if a renewal was missed, and ``periods``
        is then the number of periods paid for; otherwise it is the number of renewals made.
        ``attrs`` holds ``as_of``, ``period`` and ``left_out``, a count of rows for each reason.

    Raises
    ------
    ValueError
        If a date is unreadable or ambiguous, an end precedes its start or is missing from a
        cancelled row, a plan does not match ``period``, or ``as_of`` is needed or far too late.

    Examples
    --------
    >>> import pandas as pd
    >>> import mlelib as ml
    >>> log = pd.DataFrame({"id": ["a", "b"], "from": "2024-01-31", "to": ["2024-03-05", None]})
    >>> table = ml.churn.read_subscriptions(log, "id", "from", "to", as_of="2024-06-30")
    >>> table[["periods", "left"]].to_numpy().tolist()
    [[2, 1], [5, 0]]
    """
    if period not in (*MONTHS, "week") and not (type(period) is int and period > 0):
        raise ValueError(f"period must be 'week', one of {[*MONTHS]} or days, not {period!r}.")
    names = {"customer": customer, "start": start, "end": end}
    file = {"separator": separator, "encoding": encoding, "sheet": sheet}
    cells = Log(log, names, keep, [], f"{STATUS}|{PLAN}", **file)
    ids, keys = cells.read([customer], read_customers, [])
    first, last = cells.read_days([start, end], date_format, timezone)
    cells.leave_out_unplaced(keys, start, first)
    cells.leave_out_each(cells.unwanted())
    for name in cells.named_like(STATUS):
        cells.leave_out("never paid", cells.marks(name, "incomplete"))
    # Of two rows for one subscription, the one with an end is the newer.
    rows = pd.DataFrame({"key": keys, "first": first, "last": last})[cells.kept]
    repeated = rows.sort_values("last").duplicated(["key", "first"], keep="last")
    cells.leave_out("repeated", np.isin(np.arange(len(keys)), repeated.index[repeated]))
    _refuse_doubts(cells, end, first, last, period)

    today = _last_day(as_of, first[cells.kept], last[cells.kept], period)
    cells.leave_out("starts after as_of", first > today)
    keys, first, last = keys[cells.kept], first[cells.kept], last[cells.kept]
    cancelled = (last != UNREADABLE) & (last <= today)
    last = np.where(cancelled, last, today)

    def renewals_by(day: Any) -> np.ndarray:
        return _renewals(first, np.maximum(day, first), period)

    paid, sooner = 1 + renewals_by(last - 1), 1 + renewals_by(last - 1 - GRACE)
    # If nearly every end comes just after a renewal day, that renewal was never paid.
    late = np.sum(cancelled & (sooner < paid)) > NEARLY_ALL * max(cancelled.sum(), MANY)
    grace = GRACE if late and not renewals_by(first + GRACE).any() else 0
    due, paid = renewals_by(today - grace), sooner if grace else paid
    left = cancelled & (paid <= due)
    columns = {
        "start": first.astype("datetime64[D]"),
        "end": np.where(cancelled, last.astype("datetime64[D]"), np.datetime64("NaT", "D")),
        "days": (last - first).astype(int),
        "cancelled": cancelled,
        "periods": np.where(left, paid, due).astype(int),
        "left": left.astype(int),
    }
    table = pd.DataFrame(columns, index=ids[keys])
    left_out = {reason: len(numbers) for reason, numbers in cells.left_out.items()}
    table.attrs = {"as_of": pd.Timestamp(today, unit="D"), "period": period, "left_out": left_out}
    return table


def _refuse_doubts(log: Log, end: str, first: np.ndarray, last: np.ndarray, period: Any) -> None:
    running = log.kept & (last == UNREADABLE)
    unread = running & ~log.marks(end, RUNNING)
    log.refuse(end, unread, f"is one of {unread.sum():,} unreadable dates. {DATE_REMEDY}")
    backwards = log.kept & ~running & (last < first)
    log.refuse(end, backwards, "is before its start. Correct it, or check date_format=.")
    for name in log.named_like(STATUS):
        undated = running & log.marks(name, ENDED)
        log.refuse(name, undated, "has no end date, so would count as running. Fill that in.")
    for name in [name for name in log.named_like(PLAN) if name not in log.keep]:
        plans = {plan: log.marks(name, f".*({words})") for plan, words in PLANS.items()}
        plans["month"] = log.marks(name, ".*month") & ~plans["year"] & ~plans["quarter"]
        meant = period if period in plans else max(plans, key=lambda plan: plans[plan].sum())
        other = np.any([*plans.values()], axis=0) & ~plans[meant]
        log.refuse(name, other, f"is no {meant}ly plan. Read each kind with keep= and period=.")


def _last_day(as_of: Any, first: np.ndarray, last: np.ndarray, period: str | int) -> int:
    if as_of is not None:
        today, latest = day_number(as_of), max(first.max(), last.max())
        before = np.sum(last > 2 * latest - today)  # the ends in an equally long time
        if before >= MANY and _renewals(latest, today, period) > 0:
            raise ValueError(
                f"Nobody has started or ended since {latest.astype('datetime64[D]')}, so the list "
                "does not reach as_of. Set as_of= to the day of the export."
            )
        return today
    # A later end may only be planned, so it does not show that the list covers its day.
    if _renewals(first.max(), last.max(), period) > 0:
        raise ValueError(
            f"The latest start is {first.max().astype('datetime64[D]')}, but ends run to "
            f"{last.max().astype('datetime64[D]')}. Set as_of= to the day of the export."
        )
    return int(first.max())


def _renewals(first: Any, last: Any, period: str | int) -> np.ndarray:
    """Count the renewal days after ``first``, up to and including ``last``."""
    if period not in MONTHS:
        return (last - first) // (7 if period == "week" else int(period))
    a, b = (pd.DatetimeIndex(np.atleast_1d(days).astype("datetime64[D]")) for days in (first, last))
    # Whoever started on the 31st renews on the last day of a shorter month.
    months = 12 * (b.year - a.year) + b.month - a.month - ((b.day < a.day) & ~b.is_month_end)
    return months.to_numpy() // MONTHS[str(period)]
