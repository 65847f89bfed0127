"""Cells and files that are seldom met. Each needs a rule that no commoner input does."""

import gzip
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest

from mlelib import churn

from .test_orders import DAYS, days, left_out, read


@pytest.mark.parametrize("date_format", ["unix", "%Y%m%d %H"])
def test_real_dates_need_no_format(date_format):
    assert days(pd.to_datetime(DAYS), date_format=date_format) == DAYS


@pytest.mark.parametrize("iso", [["2024-01-02", "2024-01-25"], ["2024-01-01", "2024-02-02"]])
def test_two_spellings_are_not_always_a_spreadsheets_swap(iso):
    assert days([*iso, "25/03/2024"]) == [*iso, "2024-03-25"]


@pytest.mark.parametrize("number", ["0", "7", "999999"])
def test_a_number_that_is_no_serial_date(number):
    orders = read(times=["45316", "45317", "45318", number], date_format="excel")
    assert left_out(orders) == {"unreadable date": [3]}


@pytest.mark.parametrize("number", ["30000", "60000"])
def test_a_number_far_from_the_dates_is_not_one_of_them(number):
    assert left_out(read(times=[*DAYS, number])) == {"unreadable date": [3]}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["21-Jan-24", "22-Jan-24"], ["2024-01-21", "2024-01-22"]),
        (["24/01/24", "24/02/24"], ["2024-01-24", "2024-02-24"]),
        (["25/01/2024", "26/01/2024"], ["2024-01-25", "2024-01-26"]),
    ],
)
def test_dates_that_cannot_be_mistaken_for_year_first(written, meant):
    assert days(written) == meant


def test_a_zone_moves_only_readable_dates_that_carry_an_offset():
    times = ["2024-01-25 23:30 -05:00", "2024-01-25 23:30", "2024-01-25", "2024-13-45 10:00 EST"]
    assert days(times, timezone="Europe/London") == ["2024-01-26", "2024-01-25", "2024-01-25"]


def test_an_id_is_one_customer_whatever_its_type():
    ids = [7, "7", b"7", 10**16 + 1, Decimal(10**16 + 1), "e\u0301 1", "\xe9 1"]
    customers = read(pd.Series(ids, dtype=object)).customers
    assert customers.tolist() == ["7", "\xe9 1", str(10**16 + 1)]


def test_zeros_are_not_put_back_if_ids_have_several_widths():
    logs = [pd.DataFrame({"id": ids, "day": DAYS[0]}) for ids in (["007", "0008"], ["7"])]
    assert churn.read_orders(logs, "id", "day").customers.tolist() == ["7", "007", "0008"]


def test_a_given_comma_makes_a_point_a_separator_of_thousands():
    assert read(amounts=["1.25", "1.250"], decimal=",").amounts.tolist() == [1.25, 1250]


@pytest.mark.parametrize("amount", ["1,250.5e3", "1" * 100])
def test_digits_that_are_no_amount(amount):
    assert left_out(read(amounts=["1.5", "2.5", amount + " €"])) == {"unreadable amount": [2]}


def test_one_huge_order_of_many_lines_is_no_guest():
    dates = pd.date_range("2024-01-01", periods=12)
    rows = [(f"c{i}", day) for i in range(12) for day in dates]
    rows += [("big", day) for day in dates[:10]] + [("big", dates[0])] * 200
    orders = churn.read_orders(pd.DataFrame(rows, columns=["id", "day"]), "id", "day")
    assert "big" in orders.customers


def test_the_id_0_is_a_guest_if_numbering_does_not_start_there():
    ids = [0] * 12 + [*range(100, 112)] * 8
    with pytest.raises(ValueError, match=r"guests=\['0'\]"):
        read(ids, pd.date_range("2024-01-01", periods=len(ids)))


def test_the_account_of_a_frame_without_amounts():
    log = pd.DataFrame({"id": ["a", *[None] * 4], "day": DAYS[0]})
    orders = churn.read_orders(log, "id", "day")
    assert list(orders.purchases) == ["customer", "day"]
    assert repr(orders).splitlines() == [
        "5 rows: 1 customers, 2024-01-25 to 2024-01-25",
        "  kept as purchases      1",
        "  merged: same day       0",
        "  left out: no customer  4  rows 1, 2, 3, ...",
    ]
    both = churn.read_orders([log[:1], log[:2].assign(day=DAYS[1])], "id", "day")
    assert both.account["examples"]["left out: no customer in table 2"] == "1"


@pytest.mark.parametrize(
    ("log", "settings", "error", "message"),
    [
        ("absent.csv", {}, FileNotFoundError, "Check log="),
        (7, {}, TypeError, "DataFrame or a path"),
        ("orders.csv", {"keep": ["paid"]}, ValueError, "keep must be like"),
        ("orders.csv", {"separator": ";;"}, ValueError, "one character"),
        ("orders.csv", {"amount": "sum"}, ValueError, r"^orders.csv: .*'day'\]\.$"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, monkeypatch, log, settings, error, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "orders.csv").write_text("id,day\na,2024-01-25\n")
    with pytest.raises(error, match=message):
        churn.read_orders(log, "id", "day", **settings)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("id~day\na~2024-01-25\n", {"separator": "~"}),
        ('note, id, day\n"x, y", "a", "2024-01-25"\n', {}),
        ('id,day,note,more\na,2024-01-25,"sent on\n2024-01-26",\n', {}),
    ],
)
def test_a_rare_dialect(tmp_path, text, settings):
    (path := tmp_path / "orders.csv").write_text(text)
    orders = churn.read_orders(path, "id", "day", **settings)
    assert (orders.customers.tolist(), orders.left_out) == (["a"], ())


def test_garbled_names_suggest_an_encoding(tmp_path):
    (path := tmp_path / "orders.csv").write_text("Käufer,day\na,2024-01-25\n", "cp1252")
    with pytest.raises(ValueError, match="encoding='cp1252'"):
        churn.read_orders(path, "Käufer", "day")


def test_endless_lines_of_spaces_are_refused(tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"id,day\n" + b" \n" * 1_100_000))
    with pytest.raises(ValueError, match="cannot be read"):
        churn.read_orders(path, "id", "day")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_sheets_that_are_asked_for_are_read_or_refused(tmp_path):
    sale = [["id", "day", "sum", "a", "b", "c"], ["x", DAYS[0], 1, 0, 0, 0]]
    path = workbook(tmp_path / "a.xlsx", Sales=sale, Returned=sale, Notes=[["none"]])
    assert len(churn.read_orders(path, "id", "day", sheet=["Sales", "Returned"]).tables) == 2
    with pytest.raises(ValueError, match="Sheet 'Notes'"):
        churn.read_orders(path, "id", "day", sheet=["Sales", "Notes"])
    path = workbook(tmp_path / "b.xlsx", Sales=sale, More=[["id", "day", "total"]])
    with pytest.raises(ValueError, match=r"Sheet 'More'.*sheet=\['Sales'\]"):
        churn.read_orders(path, "id", "day", "sum")
