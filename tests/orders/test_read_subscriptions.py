"""Start and cancel dates become counts of periods."""

import numpy as np
import pandas as pd
import pytest

from mlelib import churn


def read(starts, ends, as_of="2024-06-30", more=None, **settings):
    log = pd.DataFrame({"id": range(len(ends)), "from": starts, "to": ends, **(more or {})})
    return churn.read_subscriptions(log, "id", "from", "to", as_of=as_of, **settings)


@pytest.mark.parametrize(
    ("start", "end", "periods", "left"),
    [
        ("2024-01-15", "2024-01-15", 1, 1),
        ("2024-01-15", "2024-02-15", 1, 1),
        ("2024-01-15", "2024-02-16", 2, 1),
        ("2024-01-31", "2024-03-01", 2, 1),
        ("2024-01-15", None, 5, 0),
        ("2024-01-31", "active", 5, 0),
        ("2024-01-15", "9999-12-31", 5, 0),
        ("2024-01-15", "2024-07-15", 5, 0),
        ("2024-06-20", None, 0, 0),
        ("2024-06-20", "2024-06-21", 0, 0),
    ],
)
def test_periods(start, end, periods, left):
    assert read([start], [end])[["periods", "left"]].to_numpy().tolist() == [[periods, left]]


@pytest.mark.parametrize(("period", "step"), [("month", 1), ("quarter", 3), ("week", 0)])
def test_random_subscribers_agree_with_stepping_through_a_calendar(period, step):
    rng, today = np.random.default_rng(step), pd.Timestamp("2024-06-30")
    starts = today - pd.to_timedelta(rng.integers(0, 300, 100), "D")
    ends = starts + pd.to_timedelta(rng.integers(0, 250, 100), "D")
    for row, start, end in zip(read(starts, ends, period=period).itertuples(), starts, ends):
        offsets = (pd.DateOffset(months=k * step, weeks=k * (not step)) for k in range(1, 45))
        due = [day for offset in offsets if (day := start + offset) <= today]
        made = sum(day < end for day in due)
        assert (row.periods, row.left) == (made + (made < len(due)), made < len(due))
        assert (row.days, row.cancelled) == ((min(end, today) - start).days, end <= today)


def test_early_cancellations_do_not_overstate_churn():
    rng = np.random.default_rng(0)
    starts = np.datetime64("2024-06-30") - rng.integers(0, 60, 20_000)
    table = read(starts, np.where(rng.random(20_000) < 0.2, starts, np.datetime64("NaT", "D")))
    assert table.left[table.periods >= 1].mean() == pytest.approx(0.2, abs=0.015)


def test_either_column_can_settle_the_order_of_day_and_month():
    table = read(["01/02/2024", "01/03/2024"], ["25/03/2024", ""])
    assert table.start.dt.month.tolist() == [2, 3]


def test_rows_left_out_are_counted():
    starts = ["2024-01-15", "2024-01-15", "2024-08-01"]
    table = read(starts, ["2024-02-01", None, None], more={"id": list("aab")})
    assert table.left.to_dict() == {"a": 1}
    assert table.attrs["left_out"] == {"repeated": 1, "starts after as_of": 1}


def test_the_last_start_is_the_last_day_unless_ends_run_on():
    starts = ["2024-01-15", "2024-03-20"]
    assert read(starts, ["2024-04-15", None], None).attrs["as_of"] == pd.Timestamp(starts[1])
    with pytest.raises(ValueError, match="as_of="):
        read(starts, ["2024-11-15", None], None)


@pytest.mark.parametrize(
    ("end", "more", "cause"),
    [
        ("2024-02-30", {}, "unreadable"),
        ("2023-02-03", {}, "before its start"),
        (None, {"Status": ["active", "Canceled"]}, "no end date"),
        (None, {"Billing interval": ["month", "year"]}, "keep= and period="),
    ],
)
def test_doubtful_rows_are_refused(end, more, cause):
    with pytest.raises(ValueError, match=f"row 1 .*{cause}"):
        read(["2024-01-15"] * 2, [None, end], more=more)


@pytest.mark.parametrize("period", ["monthly", 0, 30.5])
def test_a_period_that_is_not_one_is_refused(period):
    with pytest.raises(ValueError, match="period must be"):
        read(["2024-01-15"], [None], period=period)


def test_a_period_in_days_takes_the_commonest_plan():
    table = read(["2024-01-01"] * 2, [None] * 2, more={"plan": ["monthly", "pro"]}, period=30)
    assert table.periods.tolist() == [6, 6]


def test_rows_that_are_left_out_raise_no_doubts():
    more = {"id": ["a", None, "c", "d"], "shop": list("xxyy"), "status": "cancelled"}
    ends = ["2024-02-01", "2024-02-01", "soon", "2023-01-01"]
    table = read(["2024-01-15"] * 4, ends, more=more, keep={"shop": "x"})
    assert table.attrs["left_out"] == {"no customer": 1, "shop is y": 2}
