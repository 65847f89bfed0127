"""How well the forecast would have done, on a period hidden from it."""

import contextlib

import numpy as np
import pandas as pd
import scipy

from mlelib.churn.forecasting import FEW_CUSTOMERS, SHORTEST_HISTORY, History, forecast_from
from mlelib.churn.report import SCORES, Backtest
from mlelib.churn.schedule import YEAR, trading_days
from mlelib.churn.scores import log_losses, mean_interval, placements
from mlelib.churn.summary import Day, cutoff, known_by, net_spend, purchases_after, whole_days
from mlelib.churn.value import LEVEL, Revenue, revenue_from
from mlelib.fitting import Array
from mlelib.fitting.errors import FitError
from mlelib.fitting.result import fit
from mlelib.models.glm import LogisticRegression
from mlelib.orders.orders import Orders

# A period tests a forecast if the shop traded for this share of it.
FAIR_SHARE = 0.75


def backtest(orders: Orders, horizon_days: int = 91, *, until: Day | None = None) -> Backtest:
    """Hide the last ``horizon_days`` of the log, forecast them, and score the forecast.

    Its rivals are plain BG/NBD, recency alone and the base rate. The last two take their
    probabilities from the horizon before or, failing that, from the hidden period itself.

    Parameters
    ----------
    orders : Orders
        From `read_orders`. If it has amounts, spending is scored too.
    horizon_days : int
        How many days to hide.
    until : date or text, optional
        Treat the log as ending on this day.

    Returns
    -------
    Backtest

    Raises
    ------
    ValueError
        If the log is too short, much of the hidden period is missing, or fewer than two
        customers had either outcome.
    NotIdentifiedError
        If nobody had bought twice before the hidden period.

    Examples
    --------
    >>> import mlelib as ml
    >>> orders = ml.churn.read_orders(ml.datasets.cdnow(), customer="customer_id", time="date")
    >>> ml.churn.backtest(orders).scores["log_loss"].round(2).to_dict()
    {'forecast': 0.29, 'plain BG/NBD': 0.29, 'recency alone': 0.31, 'base rate': 0.39}
    """
    horizon = whole_days(horizon_days)
    end = min(cutoff(orders, until, "until"), int(orders.days.max()))
    history, churned = _hide(orders, end, horizon)
    predicted, table = forecast_from(history, horizon)[0], history.table
    rivals, notes = _rivals(table, history.step_back(history.ahead(horizon)), churned)
    rarer = min(churned.sum(), (~churned).sum())
    if rarer < FEW_CUSTOMERS:
        notes.append(f"The rarer outcome has only {rarer} customers, so the intervals are rough.")
    ours = {"forecast": predicted["p_churn"], "plain BG/NBD": predicted["p_churn_plain"]}
    customers = pd.DataFrame({"churned": churned, "recency": table["recency"], **ours, **rivals})
    scores, beats_recency, verdict = _judge(customers)
    spend = None
    if orders.amounts is not None:
        customers["spend"] = net_spend(orders, history.today, end)[known_by(orders, history.today)]
        customers = customers.join(predicted[["expected_spend", "recent_spend"]])
        spend, on_money = _judge_spend(customers, revenue_from(history, predicted, horizon))
        verdict += on_money
    day, notes = pd.Timestamp(history.today, unit="D"), [*predicted.attrs["notes"], *notes]
    return Backtest(day, horizon, customers, scores, spend, beats_recency, verdict, tuple(notes))


def _hide(orders: Orders, end: int, horizon: int) -> tuple[History, Array]:
    """The history before the hidden period and who churned in it, if that is a fair test."""
    day, needed = np.datetime64(end - horizon, "D"), min(horizon, SHORTEST_HISTORY)
    if end - horizon - orders.days.min() + 1 < needed:
        raise ValueError(
            f"There is too little history to backtest. That takes {horizon} days to hide and "
            f"{needed} before them, and the log runs from {orders.first_day:%Y-%m-%d} to "
            f"{day + horizon}. Use a longer log or a smaller horizon_days=."
        )
    history, trading = History.of(orders, day), trading_days(orders, end)
    # A closure that comes every year is the shop's own, and the forecast must answer for it.
    if trading[-horizon:].mean() < FAIR_SHARE and not (trading[:-YEAR][-horizon:] < 1).any():
        full = np.flatnonzero(trading[: -horizon + (trading[-horizon:] < 1).argmax()] == 1)[-1]
        raise ValueError(
            f"Many of the {horizon} days after {day} have next to no orders, so they cannot test "
            f"a forecast. Set until='{np.datetime64(int(orders.days.min() + full), 'D')}'."
        )
    churned = purchases_after(orders, day, horizon).to_numpy() == 0
    if min(churned.sum(), (~churned).sum()) < 2:
        raise ValueError(
            f"{churned.sum():,} of {len(churned):,} customers churned in the hidden period, and a "
            "backtest needs at least two who did and two who did not. Try another horizon_days=."
        )
    return history, churned


def _judge(customers: pd.DataFrame) -> tuple[pd.DataFrame, bool, str]:
    """Every method's scores, whether the forecast beats recency, and the verdict in words."""
    churned, recency = customers["churned"].to_numpy(), customers["recency"].to_numpy()
    ranks, rows = {}, {}
    for method in customers.columns.drop(["churned", "recency"]):
        p = customers[method].to_numpy()
        ranks[method] = placements(churned, recency if method == "recency alone" else p)
        # Each score is a mean over customers, so the spread of its terms gives its interval.
        rows[method] = [
            *mean_interval(ranks[method][churned], ranks[method][~churned]).clip(0, 1),
            *mean_interval(log_losses(churned, p)).clip(0),
            *mean_interval((churned - p) ** 2).clip(0, 1),
        ]
    columns = [name + end for name in SCORES for end in ("", "_low", "_high")]
    scores = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("method")

    gains = ranks["forecast"] - ranks["recency alone"]
    gain, low, high = mean_interval(gains[churned], gains[~churned]).clip(-1, 1)
    if low > 0:
        finding = "beats recency alone"
    elif high < 0:
        finding = "does not beat recency alone, and ranks customers worse"
    else:
        finding = "does not beat recency alone, and chance could explain any gap"
    verdict = (
        f"The forecast {finding}: the difference in AUC is {gain:+.3f} "
        f"({low:+.3f} to {high:+.3f}). It expected {customers['forecast'].mean():.0%} to churn, "
        f"and {churned.mean():.0%} did."
    )
    if scores["log_loss"]["forecast"] > scores["log_loss"]["base rate"]:
        verdict += " Its probabilities did worse than giving everyone the base rate."
    return scores, bool(low > 0), verdict


def _judge_spend(customers: pd.DataFrame, total: Revenue) -> tuple[pd.DataFrame, str]:
    """The scores of the forecast of spending and of its rival, and the verdict in words."""
    actual, rows = customers["spend"], {}
    for method, said, low, high in [
        ("forecast", customers["expected_spend"], total.low, total.high),
        ("same as last period", customers["recent_spend"], np.nan, np.nan),
        ("actual", actual, np.nan, np.nan),
    ]:
        deviance = 2 * scipy.special.kl_div(actual, said).mean()
        rows[method] = said.sum(), low, high, abs(actual - said).mean(), deviance
    columns = ["total", "low", "high", "mean_error", "deviance"]
    spend = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("method")
    spread = f"{LEVEL:.0%} range {total.low:,.0f} to {total.high:,.0f}"
    return spend, (
        f" They spent {actual.sum():,.0f}. The forecast was {total.expected:,.0f} "
        f"({spread if total.high > 0 else 'the history is too short for a range'}), and the same "
        f"as last period would be {total.last_period:,.0f}. For each customer, the two were out by "
        "{:,.2f} and {:,.2f} on average.".format(*spend["mean_error"])
    )


def _rivals(
    table: pd.DataFrame, past: tuple[pd.DataFrame, Array] | None, churned: Array
) -> tuple[dict[str, Array], list[str]]:
    """Probabilities from recency alone and from the base rate, with any note on their source."""
    by_recency = np.full(len(table), np.nan)
    for seen, outcome in filter(None, [past, (table, churned)]):
        with contextlib.suppress(FitError):
            regression = fit(LogisticRegression(), np.log1p(seen["recency"].to_numpy()), outcome)
            by_recency = regression.predict(np.log1p(table["recency"].to_numpy()))
            break
    note = "Recency alone and the base rate use hindsight, for want of a usable earlier period."
    rivals = {"recency alone": by_recency, "base rate": np.full(len(table), outcome.mean())}
    return rivals, [note] if seen is table else []
