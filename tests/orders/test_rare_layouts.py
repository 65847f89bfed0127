"""Layouts of orders that are seldom met. Each needs a rule that no commoner input does."""

import numpy as np
import pandas as pd
import pytest

from .test_exports import assert_purchases, read, sales


def lines(true):
    """Each order as two lines, with their own amounts."""
    return pd.concat([true.assign(total=1.0), true.assign(total=true.total - 1)]).sort_index(
        kind="stable"
    )


@pytest.mark.parametrize("change", [{"id": "other"}, {"day": np.datetime64("2025-06-01")}])
def test_one_order_id_for_two_orders(change):
    true = pd.concat([sales(), sales()[:5].assign(total=3.0, **change)])
    assert_purchases(read(true, order="number"), true)


def test_a_refund_under_its_orders_id():
    true = sales()
    back = true[:5].assign(total=-1.0, day=true.day[:5] + pd.Timedelta(days=3))
    orders = read(pd.concat([true, back]), order="number")
    assert_purchases(orders, true)
    assert orders.refunds.amounts.sum() == 5


def test_order_ids_that_lose_their_zeros_or_are_far_apart():
    true = sales().assign(number=lambda t: (t.number * 2**32).astype(str))
    assert_purchases(read(true, order="number"), true)
    padded = true.assign(number="0" + true.number + "a")
    assert_purchases(read([padded, true.assign(number=true.number + "a")], order="number"), true)


def test_a_later_export_may_correct_an_orders_amount():
    true = sales()
    assert_purchases(read([true[:300].assign(total=1.0), true], order="number"), true)


def test_a_few_shared_order_ids_still_count_once():
    true = sales()
    assert_purchases(read([true[:300], true.drop(range(1, 299))], order="number"), true)


def test_order_false_adds_exports_that_look_alike():
    true = sales()
    assert_purchases(read([true, true], order=False), pd.concat([true, true]))


def test_lines_of_an_order_that_cross_midnight_are_one_purchase():
    true = sales()
    log = lines(true).reset_index()
    log.loc[1, "day"] += pd.Timedelta(days=1)
    assert_purchases(read(log, order="number"), true)


def test_item_lines_that_are_all_written_twice_are_refused():
    log = lines(sales())
    with pytest.raises(ValueError, match="repeats earlier rows"):
        read(log.loc[log.index.unique().repeat(2)], order="number")


def test_blank_amounts_on_later_lines_are_accounted_for():
    true = sales()
    log = pd.concat([true, true.assign(total=np.nan), sales(1).assign(number=1, total=np.nan)])
    account = read(log, order="number").account["rows"]
    assert account[["left out: further line of an order", "left out: no amount"]].tolist() == [
        400,
        1,
    ]


def test_a_refund_repeated_on_each_item_line_counts_once():
    log = lines(sales()).assign(**{"Refunded Amount": 0.5})
    assert read(log, order="number").refunds.amounts.sum() == 200


def test_a_refund_column_that_cannot_be_trusted_is_refused():
    log = sales().assign(**{"Refunded Amount": "1.50"})
    log.loc[3, "Refunded Amount"] = "see note 2"
    with pytest.raises(ValueError, match=r"row 3 .* is no amount"):
        read(log)
    with pytest.raises(ValueError, match="other units"):
        read(log.assign(**{"Refunded Amount": 100 * log.total}))


def test_a_flag_of_ones_is_no_amount_refunded():
    log = sales().assign(refunded=np.arange(400) % 9 // 8)
    with pytest.raises(ValueError, match="is no sale"):
        read(log)


def test_a_named_refund_column_may_be_all_zeros_and_failed_orders_have_no_refunds():
    true = sales()
    assert read(true.assign(back=0), refunded="back").refunds.amounts.size == 0
    log = true.assign(status=["paid", "failed"] * 200, total=true.total * np.tile([1, -1], 200))
    assert read(log, keep={"status": "paid"}).refunds.amounts.size == 0


def test_rows_that_keep_rules_out_need_no_date_and_no_good_status():
    true = sales()
    others = true.assign(kind="draft", day=pd.NaT, status="failed", currency="JPY")
    log = pd.concat([true.assign(kind="order", status="paid", currency="GBP"), others])
    assert_purchases(read(log, keep={"kind": "order"}), true)


def test_a_few_blank_dates_in_a_long_log_are_slips():
    log = sales()
    log.loc[::16, "day"] = pd.NaT
    assert_purchases(read(log), log.dropna())


def test_a_blank_currency_and_one_known_only_by_its_columns_name():
    log = sales().assign(currency=["ISK", "", "ISK", "ISK"] * 100)
    assert_purchases(read(log), log)
    with pytest.raises(ValueError, match="is not ISK"):
        read(log.replace({"currency": {"": "TRY"}}))


def test_keep_none_accepts_even_refunds_as_sales():
    log = sales().assign(type=["sale", "refund"] * 200)
    assert_purchases(read(log, keep={"type": None}), log)


def test_a_blank_status_on_a_customers_later_order_is_no_item_line():
    true = sales().drop_duplicates(["id", "day"]).sort_values(["id", "day"])
    log = true.assign(status=np.where(true.duplicated("id"), "", "paid"))
    assert_purchases(read(log, keep={"status": "paid"}), true.drop_duplicates("id"))
