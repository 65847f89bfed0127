"""The rows of one or more tables, with an account of those left out and why."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mlelib.orders.cells import LONGEST, CellError, distinct, is_blank, matches
from mlelib.orders.customers import BLANK, TOTAL
from mlelib.orders.dates import DATE_REMEDY, UNREADABLE, are_far, read_days
from mlelib.orders.header import TOP, Wanted, is_header, listed, mostly, plain, too_many
from mlelib.orders.tables import read_tables

FEW = 5  # So many distinct cells can be slips, and are enough to show in a message.
MOST_HEADERS = 200  # So many rows without a date are looked at as possible headers.


class Log:
    """The ``cells`` of all the sources, in which ``kept`` marks the rows that are still in use.

    ``columns`` gives the column that each setting names, ``more`` lists further such pairs, and
    ``noticed`` is as in `Wanted`. Methods take ``rows`` as a mask, or as positions.
    """

    def __init__(self, log: Any, columns: dict, keep: Any, more: list, *noticed: str, **file: Any):
        self.columns, self.keep = columns, {} if keep is None else keep
        if not isinstance(self.keep, Mapping):
            raise ValueError(f"keep must be like {{'Status': ['paid']}}, not {keep!r}.")
        if len(set(columns.values())) < len(columns):
            raise ValueError(f"These settings must name different columns: {columns}.")
        wanted = Wanted([*columns.items(), *(("keep", n) for n in self.keep), *more], *noticed)
        tables = [table for each in listed(log) for table in read_tables(each, wanted, **file)]
        if not (tables := [table for table in tables if len(table.cells)]):
            raise ValueError("The log has a header but no orders.")
        self.names = [t.name or f"table {i + 1}" * (len(tables) > 1) for i, t in enumerate(tables)]
        self.places = [f" in {name}" * (len(tables) > 1) for name in self.names]
        # A column that was only noticed may be absent from some tables, or spelt another way.
        spelt = {plain(name): name for table in tables for name in table.cells}
        named = {name: name for _, name in wanted.named}
        frames = [t.cells.rename(columns=lambda n: named.get(n, spelt[plain(n)])) for t in tables]
        self.cells = pd.concat(frames, ignore_index=True)
        self.numbers = np.concatenate([frame.index for frame in frames], dtype=np.int32)
        self.table = np.repeat(np.arange(len(tables), dtype=np.int16), list(map(len, frames)))
        self.starts = np.cumsum([0, *map(len, frames)])
        self.kept = np.ones(len(self.cells), dtype=bool)
        self.left_out: dict[str, np.ndarray] = {}
        self._keywords: dict[Any, pd.Series] = {}
        for start, table in zip(self.starts, tables):
            self.leave_out("more cells than the header", start + np.array(table.overfull, int))

    def _cell(self, name: Any, row: int) -> str:
        value, where = self.cells[name].iloc[row], self.places[self.table[row]]
        text = "" if pd.isna(value) is True else str(value)[:LONGEST]
        return f"{text!r} in row {self.numbers[row]} of column {name!r}{where}"

    def refuse(self, name: Any, rows: Any, problem: str) -> None:
        """If there are any ``rows``, raise an error that quotes the first one's cell."""
        if len(rows := np.flatnonzero(rows) if rows.dtype == bool else rows):
            raise ValueError(f"{self._cell(name, rows[0])} {problem}")

    def read(self, names: list, reader: Callable, *settings: Any, table: Any = None) -> Any:
        """Apply ``reader`` to columns put end to end, in one table or all. Place any complaint."""
        start, end = self.starts[[0, -1] if table is None else [table, table + 1]]
        try:
            first, *more = (self.cells[name].iloc[start:end] for name in names)
            return reader(pd.concat([first, *more]) if more else first, *settings)
        except CellError as error:
            column, row = divmod(error.args[1], end - start)
            raise ValueError(f"{self._cell(names[column], start + row)} {error.args[0]}") from None

    def read_days(self, names: list[Any], *settings: Any) -> np.ndarray:
        """Return a row of days for each named column. Each table may spell its dates its way."""
        days = (self.read(names, read_days, *settings, table=i) for i in range(len(self.names)))
        return np.hstack([each.reshape(len(names), -1) for each in days], dtype=np.int32)

    def leave_out(self, reason: str, rows: Any) -> None:
        rows = np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows)
        rows = rows[self.kept[rows]]
        self.kept[rows] = False
        for table in np.flatnonzero(np.bincount(self.table[rows])):
            key = reason + self.places[table]
            numbers = self.numbers[rows[self.table[rows] == table]]
            self.left_out[key] = np.sort(np.append(self.left_out.get(key, numbers[:0]), numbers))
        if not self.kept.any():
            counts = "; ".join(f"{why}: {len(each):,}" for why, each in self.left_out.items())
            raise ValueError(f"Every row was left out ({counts}). Check the settings.")

    def leave_out_each(self, reasons: dict[str, np.ndarray]) -> None:
        for reason, rows in reasons.items():
            self.leave_out(reason, rows)

    def leave_out_unread(self, what: str, name: Any, unread: np.ndarray, remedy: str) -> None:
        """A few bad cells are slips, and one bad value repeated is a placeholder.

        But many, or over 1% in a variety with digits in them, are real orders written another way.
        To leave them out could drop a whole month, which would look like churn.
        """
        self.leave_out(f"no {what}", is_blank(self.cells[name], unread & self.kept))
        if count := (unread := unread & self.kept).sum():
            varied = matches(distinct(self.cells[name][unread])[0], r"\d").sum() > FEW
            if too_many(count, self.kept.sum()) or (varied and count > self.kept.sum() / 100):
                first = self._cell(name, int(unread.argmax()))
                raise ValueError(f"Unreadable {what}s: {count:,}, first {first}. {remedy}")
            self.leave_out(f"unreadable {what}", unread)

    def leave_out_unplaced(self, keys: np.ndarray, time: Any, days: np.ndarray) -> None:
        """Leave out the rows that have no customer, or no believable day."""
        # A new export starts with each table, and at each repeated header.
        self.export, places = self.table.copy(), {name: i for i, name in enumerate(self.cells)}
        for row in np.flatnonzero((days == UNREADABLE) & (keys >= 0))[:MOST_HEADERS]:
            if is_header(self.cells.iloc[row].tolist(), self.numbers[row], places):
                self.export[row:] += 1
        self.leave_out("totals", keys == TOTAL)
        self.leave_out("no customer or date", is_blank(self.cells[time], keys == BLANK))
        self.leave_out("no customer", keys == BLANK)
        self.leave_out_unread("date", time, days == UNREADABLE, DATE_REMEDY)
        self.leave_out("date far from all others", are_far(days, self.kept))

    def keywords(self, name: Any) -> pd.Series:
        """Return a column in lower case, as categories, which pandas searches only once each."""
        if name not in self._keywords:
            texts, codes = distinct(self.cells[name])
            words = pd.Categorical(pd.Index(map(_keyword, texts.tolist()), object))
            self._keywords[name] = pd.Series(words[codes])
        return self._keywords[name]

    def marks(self, name: Any, pattern: str) -> np.ndarray:
        """Mark the kept rows whose cell, in lower case, starts with a match for ``pattern``."""
        return self.kept & self.keywords(name).str.match(pattern).to_numpy(bool)

    def among(self, name: Any, values: Any) -> np.ndarray:
        return self.keywords(name).isin(list(map(_keyword, listed(values)))).to_numpy()

    def unwanted(self) -> dict[str, np.ndarray]:
        """Mark the rows that ``keep`` rules out, under a reason for each of its columns."""
        marks = {}
        for name in [name for name in self.keep if self.keep[name] is not None]:
            unwanted = ~self.among(name, self.keep[name])
            others = [word[:LONGEST] or "blank" for word in self.keywords(name)[unwanted].unique()]
            shown = ", ".join(others[:FEW] + ["..."] * (len(others) > FEW))
            if unwanted.all():
                raise ValueError(f"Check keep=: no {name!r} is {self.keep[name]!r}, only {shown}.")
            marks[f"{name} is {shown}"] = unwanted
        return marks

    def named_like(self, pattern: str) -> list[Any]:
        return [name for name in self.cells if re.search(pattern, plain(name))]


class OrderLog(Log):
    """A log with these numbers for each of its rows, and what is known of its layout."""

    customer: np.ndarray  # A position among the ids.
    day: np.ndarray
    amount: np.ndarray  # With a minus on every refund. 0 if no column is named.
    refunded: np.ndarray  # From the column ``refund_column``, if there is one.
    order: np.ndarray
    wanted: np.ndarray  # Whether ``keep`` allows the row.

    may_repeat: bool  # False if the user has said that every row is a sale of its own.
    refund_marks: dict  # By column, the values that mark a row as a refund.
    refund_column: Any
    refund_like: list  # Every column that may hold amounts refunded.

    def frame(self, rows: np.ndarray, *names: str) -> pd.DataFrame:
        return pd.DataFrame({n: getattr(self, n)[rows] for n in names}, np.flatnonzero(rows))

    def saying(self, pattern: str) -> list[Any]:
        """Return the columns that no setting names, and whose first cells match ``pattern``."""
        names = (name for name in self.cells if name not in self.columns.values())
        tops = ((name, self.cells[name][i : i + TOP]) for name in names for i in self.starts)
        return [name for name, cells in tops if mostly(pattern, cells)]

    def keeping(self, name: Any, values: Any) -> str:
        """Write ``keep`` as it would be with one more column."""
        return f"keep={ {**self.keep, name: values} }"


def _keyword(cell: Any) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip().lower().removesuffix(".")
