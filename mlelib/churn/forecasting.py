"""A forecast for every customer: BG/NBD, recalibrated on its own recent mistakes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from mlelib.churn import schedule
from mlelib.churn.limits import FiniteBGNBD
from mlelib.churn.population import Population
from mlelib.churn.spend import purchase_values
from mlelib.churn.summary import Day, cutoff, known_by, net_spend, summarize, whole_days
from mlelib.fitting import Array
from mlelib.fitting.errors import FitError, NotIdentifiedError
from mlelib.fitting.result import fit
from mlelib.models.glm import LogisticRegression
from mlelib.orders.orders import Orders

SHORTEST_HISTORY = 28
FEW_CUSTOMERS = 30
# Half of chi-squared's 95% point with three degrees of freedom: the two spreads and dropout.
CLEAR_GAIN = 3.91


def forecast(orders: Orders, as_of: Day | None = None, horizon_days: int = 91) -> pd.DataFrame:
    """Forecast what each customer will do in the ``horizon_days`` that follow ``as_of``.

    BG/NBD is fitted to the purchases. A logistic regression then learns where it went wrong over
    the latest horizon, and the two are averaged. The regression is left out if the history is
    under one and a half horizons, if fewer than 30 customers had either outcome, or if it has no
    maximum or does not improve the AIC. Weeks in which the whole shop was closed, or its orders
    are missing, do not count as a customer's silence.

    Parameters
    ----------
    orders : Orders
        From `read_orders`.
    as_of : date or text, optional
        The last day to use, as in `summarize`.
    horizon_days : int
        How many days ahead to look.

    Returns
    -------
    pandas.DataFrame
        With the index of ``summarize(orders, as_of)``. ``p_churn`` is the probability of no
        purchase, and ``p_churn_plain`` is BG/NBD's alone. ``expected_purchases`` counts purchase
        days. If amounts were read, there are three more, net of refunds: ``expected_spend``;
        ``recent_spend``, in the latest horizon; and ``lapsing_spend``, which is that times
        ``p_churn``, and adds up to the recent revenue from customers who will now buy nothing.
        ``attrs["corrected"]`` says whether the regression was used, ``attrs["ranked"]`` whether
        the data can tell customers' risks apart, and ``attrs["notes"]`` explains any weakness.

    Raises
    ------
    ValueError
        If the history is shorter than both the horizon and four weeks, or the orders are renewals.
    NotIdentifiedError
        If no customer has bought twice.

    Examples
    --------
    >>> import mlelib as ml
    >>> orders = ml.churn.read_orders(ml.datasets.cdnow(), customer="customer_id", time="date")
    >>> ml.churn.forecast(orders).loc["1"].round(2).to_dict()
    {'p_churn': 0.76, 'expected_purchases': 0.31, 'p_churn_plain': 0.75}
    """
    return forecast_from(History.of(orders, as_of), whole_days(horizon_days))[0]


class History(NamedTuple):
    """The customers on one day, with time counted in days on which the shop traded."""

    orders: Orders
    today: int
    trading: Array
    table: pd.DataFrame

    @classmethod
    def of(cls, orders: Orders, as_of: Day | None, trading: Array | None = None) -> "History":
        today = cutoff(orders, as_of)
        trading = schedule.trading_days(orders, today) if trading is None else trading
        table = summarize(orders, np.datetime64(today, "D"))
        # The trading time in the last 0, 1, 2, ... calendar days.
        elapsed = np.append(0, trading[::-1].cumsum())
        table = table.assign(recency=elapsed[table["recency"]], age=elapsed[table["age"]])
        return cls(orders, today, trading, table)

    def ahead(self, days: int) -> float:
        """The trading time in the next so many days. It is at least one day."""
        return max(schedule.trading_ahead(self.trading, days).sum(), 1)

    def step_back(self, time: float) -> tuple[pd.DataFrame, Array] | None:
        """The customers one horizon ago, and which then churned. None if too little is left."""
        if self.table["age"].max() < 1.5 * time:
            return None
        days = int(np.searchsorted(self.trading[::-1].cumsum(), time)) + 1  # calendar days
        then, day = self.today - days, np.datetime64(self.today - days, "D")
        since = self.orders.codes[(self.orders.days > then) & (self.orders.days <= self.today)]
        churned = np.bincount(since, minlength=len(self.orders.customers)) == 0
        earlier = History.of(self.orders, day, self.trading[:-days])
        return earlier.table, churned[known_by(self.orders, then)]


def forecast_from(history: History, days: int) -> tuple[pd.DataFrame, Population]:
    """The forecast, and the fitted model behind it."""
    orders, today, _, table = history
    horizon = history.ahead(days)
    schedule.refuse_renewals(orders, today, days)
    population, differ, notes = _fit_population(history, days)
    features = _features(population, table, horizon)
    plain = p = scipy.special.expit(features[:, 0])
    try:
        p = _blend(plain, _regress(population, features, history.step_back(horizon), horizon))
        notes.insert(0, f"BG/NBD is corrected by its errors in the preceding {days} days.")
    except _NoCorrection as reason:
        notes.insert(0, f"The forecast is plain BG/NBD, with no correction: {reason}")
    corrected, returned = p is not plain, np.count_nonzero(table["repeats"])
    ranked = bool(returned >= FEW_CUSTOMERS and (differ or corrected))
    if not ranked:
        cause = f"{returned:,} repeat buyers are too few, or too alike, to tell risks apart."
        notes.insert(1, f"There is no ranking: {cause}")

    # Neither outcome is ever impossible, so a probability is rounded away from 0 and 1.
    p, plain = (q.clip(np.finfo(float).tiny, np.nextafter(1, 0)) for q in (p, plain))
    x, age = table["repeats"].to_numpy(), table["age"].to_numpy()
    purchases = (1 - p) * np.minimum(population.purchases_if_any(x, age, horizon), days)
    columns = {"p_churn": p, "expected_purchases": purchases}
    if "mean_spend" in table:
        recent = net_spend(orders, today - days, today)
        columns["expected_spend"] = purchases * purchase_values(orders, today, table)
        columns["recent_spend"] = recent[known_by(orders, today)]
        columns["lapsing_spend"] = p * columns["recent_spend"]
    result = pd.DataFrame(columns | {"p_churn_plain": plain}, index=table.index, copy=False)
    result.attrs = {"corrected": corrected, "ranked": ranked, "notes": tuple(notes)}
    return result, population


class _NoCorrection(Exception):
    """The reason why the forecast is plain BG/NBD."""


def _fit_population(history: History, horizon: int) -> tuple[Population, bool, list[str]]:
    """The fitted model, whether its customers clearly differ, and what a reader should know."""
    table, days, needed = history.table, len(history.trading), min(horizon, SHORTEST_HISTORY)
    repeats, returned = table["repeats"].sum(), np.count_nonzero(table["repeats"])
    if days < needed:
        raise ValueError(
            f"There is too little history to forecast {horizon} days from: {days} in all. "
            f"Use at least {needed} days of orders, or a smaller horizon_days=."
        )
    if not repeats:
        raise NotIdentifiedError(
            f"No customer had bought more than once from {history.orders.first_day:%Y-%m-%d} to "
            f"{np.datetime64(history.today, 'D')}, the period that this forecast learns from. Use "
            "a longer log, and check that a customer keeps the same id from order to order."
        )
    fitted = fit(FiniteBGNBD(), table)
    population = Population(**fitted.params)
    # If all customers shared one rate and none left, the log-likelihood would be this.
    all_alike = repeats * (np.log(repeats / table["age"].sum()) - 1)
    lost, shut, quiet = days - history.trading.sum(), horizon - history.ahead(horizon), 0
    if history.trading[-1] == 1:
        quiet = table["recency"].min()
    due = quiet * (repeats + len(table)) / (days - quiet)
    cautions = {
        f"It looks {horizon} days ahead from only {days} days of history.": days < horizon,
        "The best fit has nobody leaving for good, only buying rarely.": population.dropout == 0,
        "The best fit gives every customer the same rate of buying.": population.rate_spread == 0,
        f"About {lost:,.0f} days are not counted: the shop was shut, or orders are missing.": lost,
        f"The shop is taken to be shut for {shut:,.0f} of the days ahead, as in past years.": shut,
        f"Nobody has bought in the last {quiet:,.0f} days. If those orders are only missing, churn "
        "is overstated: choose an earlier as_of=.": quiet >= schedule.WEEK and due > FEW_CUSTOMERS,
    }
    notes = [note for note, applies in cautions.items() if applies]
    if population.dropout == 1:
        # The estimate would make another purchase impossible, like a tail after three heads.
        population = population._replace(dropout=(returned + 1) / (returned + 2))
        notes.append(
            "Nobody has bought three times, so the chance of leaving is Laplace's rule of "
            f"succession, {returned + 1}/{returned + 2}, in place of the estimate of 1."
        )
    return population, fitted.loglik - all_alike > CLEAR_GAIN, notes


def _features(population: Population, table: pd.DataFrame, horizon: float) -> Array:
    """BG/NBD's log-odds of churn, log recency, log count and a flag for one-time buyers."""
    x, recency, age = (table[name].to_numpy() for name in ("repeats", "recency", "age"))
    log_odds = population.churn_log_odds(x, age - recency, age, horizon)
    return np.array([log_odds, np.log1p(recency), np.log1p(x), x == 0]).T


def _regress(
    population: Population, features: Array, past: tuple[pd.DataFrame, Array] | None, horizon: float
) -> Array:
    """The log-odds for ``features``, by a regression of what happened over the last horizon."""
    if past is None:
        raise _NoCorrection(f"learning one takes more than {1.5 * horizon:.0f} days of history.")
    earlier, churned = _features(population, past[0], horizon), past[1]
    if min(churned.sum(), (~churned).sum()) < FEW_CUSTOMERS:
        raise _NoCorrection(
            f"learning one takes {FEW_CUSTOMERS} customers who churned in the latest horizon "
            f"and {FEW_CUSTOMERS} who did not."
        )
    # If the one-time buyers, or the others, all did the same, the flag has no finite estimate.
    once = earlier[:, 3] == 1
    columns = 4 if np.bincount(2 * once + churned, minlength=4).all() else 3
    try:
        regression = fit(LogisticRegression(), earlier[:, :columns], churned)
    except FitError:
        raise _NoCorrection("its regression has no single maximum on these customers.") from None
    plain_cost = np.logaddexp(0, np.where(churned, -1, 1) * earlier[:, 0]).sum()
    if regression.aic >= 2 * plain_cost:
        raise _NoCorrection("its latest errors show no clear pattern.")
    return regression.params["intercept"] + features[:, :columns] @ regression.params["coef"]


def _blend(plain: Array, log_odds: Array) -> Array:
    """Average the two forecasts, after halving the gap between their overall levels.

    Who churns is learnt from many customers, but how many churn from a single period, which may
    have been a busy or a quiet season. So that part of the correction is trusted less.
    """
    expit = scipy.special.expit
    level = (plain.mean() + expit(log_odds).mean()) / 2
    reach = abs(log_odds).max() + 750  # far enough to move every probability to 0 or to 1
    shift = scipy.optimize.brentq(lambda c: expit(log_odds + c).mean() - level, -reach, reach)
    return (plain + expit(log_odds + shift)) / 2
