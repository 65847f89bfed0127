import csv

import pandas as pd
import pytest

from mlelib import churn

AT_RISK = ["=1+1", "+1", "-1", "@x", "\tx", "\rx", " =A1", "＝1", "'x", "007", "1" * 19, "1" * 16]
AT_RISK += ["1-2", "1.50", "12E5", "MAR1", "3/4/24", "TRUE"]
SAFE = ["0", "42", "1" * 15, "NA", "Zoë", "<b>x</b>", 'a,"b"', "a@b.org", "C007", "1e5a-77f", "May"]
SAFE += ["mar" * 40 + "1!"]  # A pattern that backtracks would never finish.


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "orders.csv").write_text("id,day\na,2024-01-25\n")
    return churn.read_orders(tmp_path / "orders.csv", "id", "day")


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_stays_text_and_numbers_stay_numbers(orders, tmp_path, dtype):
    ids = pd.Index(AT_RISK + SAFE, dtype=dtype, name="customer")
    table = pd.DataFrame({"=note": ids, "change": -1.5}, index=ids)
    before = table.copy()
    written = rows(churn.write_csv(table, tmp_path / "new" / "folder" / "list.csv", orders))
    expected = [f"'{text}" for text in AT_RISK] + SAFE
    assert written == [["customer", "'=note", "change"], *([id, id, "-1.5"] for id in expected)]
    pd.testing.assert_frame_equal(table, before)


def test_an_earlier_list_is_replaced(orders, tmp_path):
    for value in (1, 2):
        path = churn.write_csv(pd.DataFrame({"x": [value]}), tmp_path / "list.csv", orders)
    assert rows(path) == [["x"], ["2"]]


@pytest.mark.parametrize("name", ["orders.csv", "absent/../orders.csv", "soft.csv", "hard.csv"])
def test_the_input_is_never_overwritten(orders, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    if name == "soft.csv":
        try:
            (tmp_path / name).symlink_to(orders.source)
        except OSError:
            pytest.skip("Windows reserves symbolic links for administrators")
    (tmp_path / "hard.csv").hardlink_to(orders.source)
    with pytest.raises(ValueError, match="were read from"):
        churn.write_csv(churn.summarize(orders), name, orders)
    assert orders.source.read_text() == "id,day\na,2024-01-25\n"


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_only_an_earlier_list_is_replaced(tmp_path, start):
    path, text = tmp_path / "orders.csv", f'{start}"customer","day"\n"a","2024-01-25"\n'
    path.write_text(text, encoding="utf-8")
    orders = churn.read_orders(pd.read_csv(path), "customer", "day")
    with pytest.raises(ValueError, match=r"not a list.*path="):
        churn.write_csv(churn.summarize(orders), path, orders)
    assert path.read_text(encoding="utf-8") == text


def test_a_list_may_change_its_columns_but_notes_added_to_it_are_safe(orders, tmp_path):
    path = churn.write_csv(churn.summarize(orders), tmp_path / "list.csv", orders)
    churn.write_csv(churn.summarize(orders)[["repeats"]], path, orders)
    assert rows(path) == [["customer", "repeats"], ["a", "0"]]
    path.write_text("customer,repeats,called\na,0,yes\n", encoding="utf-8-sig")
    with pytest.raises(ValueError, match="not a list"):
        churn.write_csv(churn.summarize(orders), path, orders)


@pytest.mark.parametrize("name", ["list.xlsx", "list.parquet", "list.csv.gz"])
def test_a_name_that_says_another_format_is_refused(orders, tmp_path, name):
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        churn.write_csv(churn.summarize(orders), tmp_path / name, orders)
    assert not (tmp_path / name).exists()


def test_ids_are_written_though_the_index_has_lost_its_name(orders, tmp_path):
    table = churn.summarize(orders)[["repeats"]]
    for each in (table.rename_axis(None), table.reset_index().set_axis([5])):
        path = churn.write_csv(each, tmp_path / "list.csv", orders)
        assert rows(path) == [["customer", "repeats"], ["a", "0"]]


def test_ids_are_written_though_they_have_become_numbers(tmp_path):
    orders = churn.read_orders(pd.DataFrame({"id": [7, 3], "day": "2024-01-25"}), "id", "day")
    table = pd.DataFrame({"repeats": [0, 0]}, index=[7, 3])
    path = churn.write_csv(table, tmp_path / "list.csv", orders)
    assert rows(path) == [["customer", "repeats"], ["7", "0"], ["3", "0"]]


def test_an_empty_file_is_replaced_though_the_orders_file_has_gone(orders, tmp_path):
    orders.source.unlink()
    (path := tmp_path / "list.csv").touch()
    assert rows(churn.write_csv(pd.DataFrame({"x": [1]}), path, orders)) == [["x"], ["1"]]


@pytest.mark.parametrize(
    ("table", "header"),
    [
        (pd.DataFrame({"x": [1, 2]}), ["x"]),
        (pd.DataFrame({"x": [1, 2]}, [1, 0]), ["customer", "x"]),
        (pd.DataFrame({"x": [1, 2]}, [5, 0]), ["x"]),
        (pd.DataFrame({"customer": ["0", "1"]}, [1, 0]), ["customer"]),
        (pd.DataFrame({"x": [1, 2]}, pd.Index(["UK", "US"], name="country")), ["country", "x"]),
    ],
)
def test_an_index_is_written_unless_it_only_numbers_the_rows(tmp_path, table, header):
    orders = churn.read_orders(pd.DataFrame({"id": [0, 1], "day": "2024-01-25"}), "id", "day")
    assert rows(churn.write_csv(table, tmp_path / "list.csv", orders))[0] == header
