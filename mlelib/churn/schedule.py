"""What the dates of a log say about the shop: when it traded, and whether orders are renewals.

BG/NBD reads silence as customers leaving. A stretch in which the whole shop was silent, because
it was closed or the orders are missing, says nothing about any of them.
"""

import numpy as np

from mlelib.fitting import Array
from mlelib.orders.orders import Orders

YEAR, MONTH, WEEK = 365, 28, 7
# The usual trade is the lower of the means over these spans, so a rush makes no lull look thin.
MEMORIES = MONTH, YEAR // 2
# A stretch is thin if it has under this share of the usual purchases, where at least SURPRISE
# were due. Ordinary seasons stay above the share, and chance almost never falls below it.
THIN, SURPRISE = 0.25, 30
# Stragglers at the end of a log are a small part of it. More than this is a shop in decline.
MOST_STRAGGLERS = 0.05
# Fewer gaps than this can be of nearly one length by chance.
FEWEST_RENEWALS = 8
# The gaps between renewals can differ by a week, and by this share of their length.
LATENESS = 0.1


def last_full_day(orders: Orders, name: str) -> int:
    """The log's last day, unless it ends in stragglers, which would make everybody look gone."""
    first, last = int(orders.days.min()), int(orders.days.max())
    daily = _daily(orders, last)
    usual = _usual_where_thin(daily, WEEK)
    start = np.flatnonzero(usual == 0)[-1] + 1
    year_before = usual[start - YEAR : -YEAR]
    seasonal = YEAR <= start > len(daily) - YEAR and 2 * np.sum(year_before > 0) > len(year_before)
    if 0 < daily[start:].sum() <= MOST_STRAGGLERS * len(orders.days) and not seasonal:
        start += np.argmin(daily[start : start + WEEK] > 0)  # the last full days may be slow ones
        full = np.datetime64(first + int(np.flatnonzero(daily[:start])[-1]), "D")
        raise ValueError(
            f"The log runs to {orders.last_day:%Y-%m-%d}, but its full days end on {full}, with "
            f"only stragglers after that. If the export is incomplete, set {name}='{full}'. "
            f"If trade really stopped, set {name}='{orders.last_day:%Y-%m-%d}'."
        )
    return last


def trading_days(orders: Orders, today: int) -> Array:
    """How much of a day each day counts, from the first purchase to ``today``.

    That is 1, except in a thin stretch of two weeks or more with full days on both sides, or one
    that came at the same time a year before. There it is the share of the usual purchases.
    """
    daily = _daily(orders, today)
    before, after = (_usual_where_thin(daily[::way], 2 * WEEK)[::way] for way in (1, -1))
    thin = (before > 0) & (after > 0)
    if 2 * thin.sum() > len(daily) + 4 * MONTH:  # silence is this shop's normal state
        return np.ones(len(daily))
    thin[YEAR:] |= (before[YEAR:] > 0) & thin[:-YEAR]
    return np.where(thin, np.minimum(daily / np.where(thin, before, 1), 1), 1)


def trading_ahead(trading: Array, horizon: int) -> Array:
    """The same for the days to come: as a year before, if the closure has been seen to recur."""
    stretch = np.cumsum(trading == 1) * (trading < 1)  # a number for each closure, and else 0
    earlier, later = stretch[:-YEAR], stretch[YEAR:]
    recurs = np.isin(stretch, np.array([earlier, later])[:, (earlier > 0) & (later > earlier)])
    return np.resize(np.where(recurs, trading, 1)[-YEAR:], horizon)


def refuse_renewals(orders: Orders, today: int, horizon: int) -> None:
    """Refuse orders that fall due on a schedule too slow for the horizon to average over."""
    repeat = (orders.codes[1:] == orders.codes[:-1]) & (orders.days[1:] <= today)
    counts = np.bincount(np.diff(orders.days)[repeat], minlength=1)
    # Each gap counts by its length, so that monthly plans do not hide yearly ones.
    gaps = np.arange(len(counts))
    time = np.append(0, np.cumsum(counts * gaps))
    ends = np.minimum(gaps + WEEK + gaps * LATENESS, len(counts)).astype(int)
    held = (time[ends] - time[gaps]) * (gaps > max(MONTH - WEEK, horizon // 2))
    due = slice(held.argmax(), ends[held.argmax()])
    # A seasonal shop's customers also return yearly, but buy again within the season.
    if 2 * held.max() > time[-1] and counts[due].sum() >= max(
        FEWEST_RENEWALS, counts[:MONTH].sum()
    ):
        raise ValueError(
            f"Repeat orders mostly come {gaps[due][counts[due].argmax()]} days apart, "
            "like renewals, but this forecast is for customers who buy at irregular times. Read "
            "their start and cancel dates with churn.read_subscriptions, and use churn.project."
        )


def _daily(orders: Orders, today: int) -> Array:
    """Purchases by day. A pile, as on a market day or a placeholder date, is cut to a week's."""
    first = orders.days.min()
    daily = np.bincount(orders.days[orders.days <= today] - first, minlength=today - first + 1)
    return np.minimum(daily, WEEK * daily[daily > 0].mean())


def _usual_where_thin(daily: Array, shortest: int) -> Array:
    """In each thin stretch, the usual purchases a day before it; and 0 on other days."""
    total, day = np.append(0, daily.cumsum()), np.arange(len(daily))
    means = ((total[day] - total[(day - n).clip(0)]) / day.clip(MONTH, n) for n in MEMORIES)
    levels, stretches, end = np.minimum(*means), [], 0
    for start in np.flatnonzero(daily < THIN * levels).tolist():
        if start >= end:
            shortfall = np.cumsum(THIN * levels[start] - daily[start:])
            made_up = np.flatnonzero(shortfall < 0)
            end = start + int(shortfall[: made_up[0] if len(made_up) else None].argmax()) + 1
            # A few last orders, on a few days, are not a return to trade.
            if np.count_nonzero(daily[end:]) < WEEK and daily[end:].sum() < shortfall.max() / 3:
                end = len(daily)
            if end - start >= max(shortest, SURPRISE / levels[start]):
                stretches.append((start, end - start, levels[start]))
    found = np.zeros(len(daily))
    for start, length, usual in stretches:
        # Three such stretches in a year are the shop's rhythm, as with a monthly market.
        if sum(abs(s - start) < YEAR - MONTH and 2 * n >= length for s, n, _ in stretches) < 3:
            found[start : start + length] = usual
    return found
