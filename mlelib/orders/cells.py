"""A column of any dtype as text, held by Arrow so that it is searched without a Python loop."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.ArrowDtype(pa.string())
EXACT_BELOW = 1e15  # A spreadsheet keeps 15 digits of a number.
LONGEST = 60  # A longer cell is no amount, and would be slow to search.


class CellError(ValueError):
    """A problem, and the position of a cell that shows it. `Log.read` adds the cell's row."""


def refuse(marks: np.ndarray, problem: str) -> None:
    if marks.any():
        raise CellError(problem, int(marks.argmax()))


def as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype.name.startswith(("category", "dictionary")):
        cells = pd.Series(cells.tolist(), dtype=object)
    if cells.dtype.kind in "iu" or pd.api.types.infer_dtype(cells) == "string":
        return cells.astype(TEXT).fillna("")
    return pd.Series(map(_text, cells), dtype=TEXT)


def _text(cell: Any) -> str:
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating | Decimal):
        exact = abs(float(cell)) < (np.inf if isinstance(cell, Decimal) else EXACT_BELOW)
        # With an exponent, the number 1.234 cannot be mistaken for a thousand and more.
        return str(int(cell)) if exact and cell == int(cell) else f"{cell:.16E}"
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def distinct(cells: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Return the distinct cells as text, and the position of each row's among them."""
    try:
        codes, values = pd.factorize(cells, use_na_sentinel=False)
    except TypeError:  # A frame made from JSON has lists in some cells.
        return distinct(as_text(cells))
    texts = as_text(pd.Series(values))
    if values.dtype == object:  # 7 and "7" are alike as text.
        texts, which = distinct(texts)
        codes = which[codes]
    return texts, codes.astype(np.int32)


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    """Mark the texts in which the regular expression ``pattern`` is found."""
    return np.array(pc.match_substring_regex(pa.array(texts), pattern), dtype=bool)


def is_blank(cells: pd.Series, among: np.ndarray) -> np.ndarray:
    """Mark the empty cells among those that the mask ``among`` selects."""
    if (blank := among.copy()).any():
        cells = cells if among.all() else cells[among]
        typed = cells.dtype.kind in "iufM"
        blank[among] = cells.isna() if typed else as_text(cells).str.strip() == ""
    return blank


def cast(cells: pd.Series, kind: pa.DataType) -> pd.Series:
    """Convert text that is all in Arrow's own spelling, which is quickest. Leave any other."""
    if cells.dtype == TEXT:
        with suppress(pa.ArrowInvalid):
            pa.array(cells)[:100].cast(kind)  # Arrow is slow to fail on a long column.
            return pa.array(cells).cast(kind).to_pandas()
    return cells


def as_frame(table: pa.Table, names: Any) -> pd.DataFrame:
    frame = table.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
    return frame.set_axis(list(names), axis=1)
