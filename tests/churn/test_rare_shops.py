"""Shops and tables that are seldom met. Each needs a rule that no commoner input does."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import mlelib as ml
from mlelib import churn
from mlelib.churn.forecasting import History
from mlelib.churn.limits import FiniteBGNBD

from .shops import LOG, START, frame, read, steady
from .test_forecast import shop


def test_recency_alone_is_a_regression_on_the_period_before():
    orders = read(LOG, amount=None)
    result, before = churn.backtest(orders), churn.summarize(orders, "1997-12-30").recency
    churned = churn.purchases_after(orders, "1997-12-30", 91) == 0
    peer = sm.Logit(churned.to_numpy(), sm.add_constant(np.log1p(before.to_numpy()))).fit(disp=0)
    expected = peer.predict(sm.add_constant(np.log1p(result.customers.recency.to_numpy())))
    assert result.customers["recency alone"].to_numpy() == pytest.approx(expected)
    assert not any("hindsight" in note for note in result.notes)
    assert "none" not in repr(result) and "worse" not in result.verdict


def test_a_verdict_says_when_the_forecast_is_worse_and_when_it_cannot_tell():
    assert "ranks customers worse" in churn.backtest(read(LOG), 273).verdict
    small = churn.backtest(read(LOG[LOG.customer_id <= 60]))
    assert "chance could explain" in small.verdict and "90% range" in small.verdict
    slump = steady(500, demand=lambda day: np.where(day < 408, 1, 0.3))
    assert "worse than giving everyone" in churn.backtest(read(slump), 46).verdict


def test_customers_who_clearly_differ_are_ranked_without_a_correction():
    found = churn.forecast(read(LOG), "1997-09-30", 273)
    assert found.attrs["ranked"] and not found.attrs["corrected"]


def test_a_few_quiet_days_draw_no_warning():
    notes = churn.forecast(read(steady(400, 4000)), START + 402).attrs["notes"]
    assert not any("Nobody has bought" in note for note in notes)


def test_a_closure_that_was_under_way_one_horizon_ago_is_no_silence():
    orders = read(steady(500, demand=lambda day: (day < 380) | (day >= 420)))
    earlier, _ = History.of(orders, None).step_back(91)
    then, _ = History.of(orders, None).step_back(79.5)
    assert earlier.age.max() < then.age.max() == pytest.approx(380, abs=2)


def test_the_correction_survives_one_time_buyers_who_all_churned():
    once = pd.DataFrame({"customer_id": range(9001, 9041), "date": pd.Timestamp("1997-02-01")})
    early = LOG[LOG.date <= "1998-03-31"].groupby("customer_id").date.nunique()
    log = pd.concat([LOG[LOG.customer_id.isin(early.index[early > 1])], once])
    assert churn.forecast(read(log, amount=None)).attrs["corrected"]


def test_a_minority_of_renewals_is_no_reason_to_refuse():
    renewals = frame(np.tile(np.arange(9001, 9011), 2), np.repeat([0, 365], 10))
    casual = frame(np.tile(np.arange(40), 2), [*range(40), *range(40, 700, 17), 699])
    assert len(churn.forecast(read(pd.concat([casual, renewals])), START + 699)) == 50


def test_a_monthly_market_is_never_a_closure():
    orders = read(steady(700, 3000, gap=5, demand=lambda day: (day < 100) | (day % 40 < 10)))
    assert churn.schedule.trading_days(orders, orders.days.max()).min() == 1


def test_what_the_data_cannot_tell_about_dropout_is_taken_as_no_spread():
    table = churn.summarize(shop(*[[0, 5 * i + 1] for i in range(12)], *[[0]] * 9, [60]))
    assert ml.fit(FiniteBGNBD(), table).params["dropout_spread"] == 0


def test_a_shop_with_one_customer():
    found = churn.forecast(read(frame([1] * 4, [0, 30, 45, 100], [10, 20, 30, 40])))
    assert found.expected_spend.item() == pytest.approx(25 * found.expected_purchases.item())


def test_the_range_of_revenue_uses_at_most_eight_periods_that_can_be_checked():
    total = churn.revenue(read(steady(500)), horizon_days=30)
    assert len(total.past) == 8 and f"{total.low:,.0f} to {total.high:,.0f}" in total.statement
    first = frame(range(1, 401), np.arange(400) % 100)  # nobody buys twice in the first 120 days
    later = steady(240).query("date >= '2022-05-01'")
    assert len(churn.revenue(read(pd.concat([first, later])), horizon_days=30).past) == 3
    few = steady(360).query("customer_id <= 20 or date >= '2022-08-29'")
    assert len(churn.revenue(read(few), horizon_days=30).past) == 3


@pytest.mark.parametrize(
    ("model", "table", "column"),
    [
        (churn.BGNBD(), churn.summarize(read(LOG), "1997-09-30"), "age"),
        (churn.GammaGamma(), churn.summarize(read(LOG), "1997-09-30"), "repeats"),
    ],
)
def test_simulated_customers_follow_the_weights(model, table, column):
    weights = np.where(table[column] > table[column].median(), 9, 1)
    drawn = ml.fit(model, table, weights=weights).simulate(20_000)[column]
    assert drawn.mean() == pytest.approx(np.average(table[column], weights=weights), rel=0.02)


ORDERS, TABLE = read(LOG), pd.DataFrame({"repeats": [2], "recency": [1], "age": [9]})
BACKWARD = pd.Series([1, 2]), pd.Series([0, 1], [1, 0])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ml.fit(churn.BGNBD(), TABLE.assign(repeats=10**7)), "the limit is"),
        (lambda: ml.fit(churn.GammaGamma(), TABLE.assign(mean_spend=0)), "Every mean_spend is 0"),
        (lambda: churn.BGNBD().p_alive(TABLE, {"r": 1, "alpha": 1, "a": -1, "b": 2}), "positive"),
        (lambda: churn.auc([0, 0], [1, 2]), "needs both"),
        (lambda: churn.brier([0, 1], [-0.5, 1]), "between 0 and 1"),
        (lambda: churn.auc(*BACKWARD[::-1]), "different orders"),
        (lambda: churn.retention(*BACKWARD), "different orders"),
        (lambda: churn.lifetime_value(ORDERS, margin="30%"), "margin="),
        (lambda: churn.lifetime_value(ORDERS, annual_discount="10%"), "annual_discount="),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises((ValueError, ml.FitError), match=message):
        attempt()
