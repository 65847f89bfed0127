"""From a user's table to a regression's columns of numbers, with categories as indicators."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mlelib.fitting import Array, checks

# Each level costs a column, so an id read as a category could fill the memory.
MOST_LEVELS = 1000
# Text that spells more different numbers than this is more likely a measurement than a category.
MOST_NUMERALS = 20
NUMERAL = re.compile(r"\W*\d[\d.,]*(e[-+]?\d+)?[^\w.,]*")  # such as 1e-05, $1,200.50 or 12 %
# The indicators may hold this many numbers, which take 2 GB.
MOST_CELLS = 250_000_000


class Coding(NamedTuple):
    """How a table was read, so that new rows can be read in the same way."""

    names: tuple[str, ...]
    width: int
    #: The levels of the category at each position. The first is the baseline, with no indicator.
    levels: Mapping[int, list[Any]]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the encoded columns, such as ``age`` and ``health=good``."""
        if not self.levels:
            return self.names
        columns = []
        for j, name in enumerate(self.names or map(str, range(self.width))):
            indicators = [f"{name}={level}" for level in self.levels.get(j, [])[1:]]
            columns += indicators or [name]
        return tuple(columns)

    def encode(self, X: Any) -> Array:
        """X as a matrix of floats, which may share its memory."""
        checks.same_columns(checks.column_names(X), self.names, "X")
        table: Any = _frame(X) if self.levels else _numbers(X, copy=False)
        if table.shape[1] != self.width:
            raise ValueError(
                f"X has shape {np.shape(X)}, so {table.shape[1]} column(s), but the fit used "
                f"{self.width}. Pass the same columns, even for a single row (a table of one row)."
            )
        if not self.levels:
            return table
        if len(table) * (len(self.columns) - self.width) > MOST_CELLS:
            raise ValueError(
                f"The categories of X make {len(self.columns):,} columns of {len(table):,} rows, "
                f"and the limit is {MOST_CELLS:,} cells. Merge rare categories, or pass fewer rows."
            )
        parts = [_encode(table.iloc[:, j], self.levels.get(j)).T for j in range(self.width)]
        return np.vstack(parts, dtype=float).T


def read_table(X: Any) -> tuple[Array, Coding]:
    """X as a matrix of floats, and how it was made."""
    names = checks.column_names(X)
    if not _may_hold_categories(X):
        matrix = _numbers(X, copy=True)
        return matrix, Coding(names, matrix.shape[1], {})
    # Beside a column of text, NumPy turns every number into text too.
    stacked = isinstance(X, np.ndarray) and X.dtype.kind == "U" and X.size > len(X)
    found = [_levels(column, 0 if stacked else MOST_NUMERALS) for _, column in _frame(X).items()]
    coding = Coding(names, len(found), {j: levels for j, levels in enumerate(found) if levels})
    return coding.encode(X), coding


def _may_hold_categories(X: Any) -> bool:
    if not hasattr(X, "dtype") and not hasattr(X, "dtypes"):
        return any(isinstance(value, str) for value in np.array(X, dtype=object).flat)
    dtypes = X.dtypes if hasattr(X, "columns") else [X.dtype]
    return any(getattr(dtype, "kind", "O") in "OUT" for dtype in dtypes)


def _numbers(X: Any, copy: bool) -> Array:
    """X may have no columns: the model then has an intercept alone."""
    shape = getattr(X, "shape", ())
    return np.empty(shape) if shape[1:] == (0,) else checks.matrix(X, "X", copy)


def _frame(X: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(X)


def _levels(column: Any, most_numerals: int) -> list[Any]:
    """The levels that occur in a categorical or text column, and none for any other."""
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.remove_unused_categories().cat.categories.tolist()
    elif pd.api.types.infer_dtype(column) == "string":
        levels = sorted(pd.Series(column.unique()).dropna())
        if sum(map(bool, map(NUMERAL.fullmatch, levels))) > most_numerals:
            raise ValueError(
                f"Column {column.name!r} of X holds numbers written as text. Pass a DataFrame, "
                "and convert it with pd.to_numeric, or with astype('category') if they are labels."
            )
    else:
        return []
    if len(levels) > MOST_LEVELS:
        raise ValueError(
            f"Column {column.name!r} of X has {len(levels):,} categories, and the limit is "
            f"{MOST_LEVELS:,}. Drop it if it is an id, or merge the rare ones."
        )
    return levels


def _encode(column: Any, levels: list[Any] | None) -> Array:
    import pandas as pd

    if not levels:
        return checks.matrix(column, "X")
    codes, seen = pd.factorize(column)  # a missing value gets -1
    places, values = pd.Index(levels).get_indexer(seen), np.asarray(column)[:, None]
    missing = "a category is missing. Drop the row, or fill it with a name such as 'unknown'"
    checks.require(codes[:, None] >= 0, values, "X", missing, (column.name,))
    unseen = f"the fit saw no such category, so it has no coefficient. Use one of {levels}"
    checks.require(places[codes, None] >= 0, values, "X", unseen, (column.name,))
    # A lone level stays as a constant column, for the fit to refuse by name.
    return (places[codes] == np.arange(1, max(len(levels), 2))[:, None]).T
