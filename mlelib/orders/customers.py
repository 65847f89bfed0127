"""Ids, which are text however much they look like numbers, and ids that stand for guests."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlelib.orders.cells import EXACT_BELOW, TEXT, as_text, cast, distinct, matches, refuse
from mlelib.orders.orders import Orders

BLANK, TOTAL = -1, -2
TOTALS = r"(?i)(^|\s)(grand |sub[ -]?)?totals?\s*:?$"  # Alone, or after a customer's id.
# Case means nothing in a name or a UUID, or in an address. In a code such as Stripe's, it does.
CASELESS = r" |^(\pL\p{Ll}{2,}|\p{Lu}{3,}|\{?[[:xdigit:]]{8}-[-[:xdigit:]]{27}\}?)$"
# With an exponent, or as a decimal of over 15 digits, a number may have been rounded.
LOST_DIGITS = r"^-?(\d([.,]\d+)?[eE]\+\d+|\d\.\d+E-\d+|\d{16,}\.00?)$"
ROUNDED = (
    "is not a whole id: stored as a decimal number, an id loses digits and merges with others. "
    "Export or load the column as text."
)
GUEST = (
    r"(?i)^\W*(n/?a|nan|null|none|undefined|guests?|gast|anonymous|unknown|walk.?in|cash"
    r"|no.?(e?mail|name|customer))?(\W?(customer|user|checkout|sale))?(@.*|\W*)$"
)
SPARSE = 4  # Serial ids can serve as positions, if one in this many is used.
FEW = 10  # Fewer customers, or purchases, than this cannot show that one id stands out.
# An id stands out with five times the rows of any other, a twentieth of all, and at least 100.
TIMES, SHARE, ROWS = 5, 1 / 20, 100


def _whole(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind != "f":
        return cells
    floats = cells.to_numpy(na_value=np.nan)
    inexact = (np.abs(floats) >= EXACT_BELOW) | (np.spacing(floats) > 1)
    refuse(inexact | (np.floor(floats) < floats), ROUNDED)
    return pd.Series(floats, dtype="Int64")


def _one_spelling(ids: pd.Series, rows: np.ndarray | slice) -> pd.Series:
    """Respell ``ids``, or refuse them. ``rows`` gives the position of each row's among them."""
    if pc.all(pc.ascii_is_alnum(pa.array(ids))).as_py():
        return ids
    ids = ids.str.strip()
    if any(ids.str.contains(mark, regex=False).any() for mark in ".+"):
        refuse(matches(ids, LOST_DIGITS)[rows], ROUNDED)
        # One blank makes pandas hold whole numbers as floats, and then it saves 17850 as 17850.0.
        ids = ids.str.replace(r"^(0|-?[1-9]\d*)\.00?$", r"\1", regex=True)
    in_ascii = pc.all(pc.string_is_ascii(pa.array(ids))).as_py()
    return ids if in_ascii else ids.str.normalize("NFKC")  # An accent can be stored two ways.


def number_orders(cells: pd.Series) -> np.ndarray:
    """Give each order a small number. A row with a blank id has its own."""
    ids = _one_spelling(as_text(_whole(cells)).str.lstrip("#"), slice(None))
    if (serial := cast(ids, pa.uint64())).dtype.kind == "u" and np.ptp(serial) < SPARSE * len(ids):
        return (serial - serial.min()).to_numpy(np.int32)
    ids = ids.str.lstrip("0")
    numbers, (endings, which) = np.arange(len(ids), dtype=np.int32), distinct(ids.str[-2:])
    # One table of ten million ids would be slow and take a gigabyte, so take an ending at a time.
    texts, parts = pa.table([ids], ["id"])["id"].combine_chunks(), ids.groupby(which).indices
    for rows in (parts[ending] for ending in np.flatnonzero(endings != "")):
        numbers[rows] = rows[texts.take(rows).dictionary_encode().indices]
    return numbers


def read_customers(cells: pd.Series, guests: list[str], tables: Any = None) -> tuple:
    """Return the ids, by length and then spelling, and each row's position, BLANK or TOTAL."""
    written, codes = distinct(_whole(cells))
    ids = _one_spelling(written, codes).copy()
    if (padded := matches(ids, r"^0\d+$")).any() and tables is not None:
        # A spreadsheet drops the zeros that pad ids to one width, from all of a table or none.
        width, *others = ids[padded].str.len().unique()
        if not (others or np.bincount(tables, padded[codes]).all()):
            ids = ids.mask(matches(ids, r"^[1-9]\d*$"), ids.str.pad(int(width), fillchar="0"))
    if (emails := _words(ids, "@")).any():
        ids = ids.mask(emails, ids.str.lower())
    if (caseless := _words(ids, CASELESS)).any():
        ids[caseless] = ids[caseless].groupby(ids[caseless].str.lower()).transform("first")
    if not ids.equals(written):
        ids, which = distinct(ids)
        codes = which[codes]
    order = pc.sort_indices(texts := pa.array(ids)).to_numpy()
    order = order[(lengths := pc.binary_length(texts).to_numpy())[order].argsort(kind="stable")]
    keys = np.argsort(order).astype(np.int32)
    keys[_among(ids, ["", *guests]) if guests else lengths == 0] = BLANK
    if (totals := _words(ids, TOTALS)).any():
        keys[totals & _among(ids.str.replace(TOTALS, "", regex=True), ["", *ids])] = TOTAL
    return pd.Index(texts.take(order).to_pandas(), name="customer"), keys[codes]


def _words(ids: pd.Series, pattern: str) -> np.ndarray:
    """As `matches`, for a pattern that needs no search among codes such as 17850 or C123."""
    codes = pc.and_not(pc.ascii_is_alnum(texts := pa.array(ids)), pc.ascii_is_alpha(texts))
    return np.zeros(len(ids), dtype=bool) if pc.all(codes).as_py() else matches(ids, pattern)


def _among(ids: pd.Series, listed: list[str]) -> np.ndarray:
    wanted = [str(each).strip().lower().removesuffix(".0") for each in listed]
    return ids.str.lower().isin(wanted).to_numpy(bool)


def refuse_guests(orders: Orders, keys: np.ndarray, guests: list[str], real_ids: list[str]) -> None:
    """Refuse ids that seem to be shared by guests. ``keys`` gives each kept row's customer."""
    ids, days, rows = orders.customers, np.bincount(orders.codes), (n := np.bincount(keys))[n > 0]
    texts = pd.Series(ids, dtype=TEXT)
    suspect = _words(texts, GUEST) & (rows > 2)
    # Any other id must stand out. Numbering may start at 0, but 0 and 9999 need to stand out less.
    others = np.where(suspect, 0, rows)
    top = int(others.argmax())
    runner_up = np.delete(others, top).max(initial=0)
    if re.fullmatch("0+|-1|9{4,}", ids[top]):
        stands_out = rows[top] > runner_up * (2 if "1" in ids[:FEW] else 1)
    else:
        stands_out = rows[top] > max(TIMES * runner_up, SHARE * rows.sum(), ROWS)
        stands_out &= days[top] == days.max()  # Or it is one huge order, of many lines.
    suspect[top] |= stands_out and min(len(ids), days[top]) >= FEW
    if suspect.any() and (suspect := suspect & ~_among(texts, real_ids)).any():
        found = ids[suspect].tolist()
        raise ValueError(
            f"{rows[suspect].sum():,} of {rows.sum():,} rows have the id "
            f"{' or '.join(map(repr, found))}, which seems to stand for guests. They would count "
            f"as one very loyal customer. Set guests={guests + found} to leave them out or, if "
            f"that is a real customer, real_ids={real_ids + found}."
        )
