"""Turn what a user passes into arrays, or say what is wrong with it.

Every array returned is a private copy, so a fit cannot change when its input later does. A caller
that keeps no data may pass ``copy=False``. Each function takes the user's ``values``, and a
``name`` by which errors call them.

>>> import mlelib as ml
>>> ml.checks.counts([0, 2, 7], "x")
array([0., 2., 7.])
"""

import itertools
import sys
from numbers import Real
from typing import Any

import numpy as np

from mlelib.search import Array

# Floats of this size are 0.002 apart.
LARGEST_LOGLIK = 1e13


def require(valid: Array, values: Array, name: str, rule: str, columns: tuple = ()) -> None:
    """Raise a ``ValueError`` that names the first row where ``valid`` is false."""
    if valid.all():
        return
    at = tuple(np.argwhere(~valid)[0])
    place = f"row {at[0]}"
    if len(at) > 1:
        place += f", column {columns[at[1]] if columns else int(at[1])!r}"
    raise ValueError(f"{name} has {values[at]} at {place} (counting from 0): {rule}.")


def _floats(values: Any, name: str, copy: bool = True) -> Array:
    """Copy to float64, refusing what NumPy would convert with a silent change of meaning."""
    if hasattr(values, "num_censored"):
        raise ValueError(
            f"{name} is censored, which this model cannot read. Use a SciPy family, such as "
            "ml.from_scipy(stats.expon, loc=0), or give ml.Custom the times and a 0/1 column."
        )
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        raw = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths. Make them equal.") from None
    if raw.ndim == 0:
        raise ValueError(
            f"{name} is a single {type(values).__name__}. Pass a list, an array or a pandas "
            "object with one row for each observation."
        )
    if raw.size == 0:
        raise ValueError(f"{name} is empty. At least one observation is needed.")
    if raw.dtype.kind not in "fiub":
        is_number = np.frompyfunc(_is_number, 1, 1)(raw).astype(bool) & (raw.dtype.kind == "O")
        rule = (
            "that is not a real number. Use pd.to_numeric for numbers held as text, pd.get_dummies "
            "for categories, and a count of days for dates. Drop or fill what is missing"
        )
        require(is_number, raw, name, rule, column_names(values))
    return np.array(raw, dtype=float, copy=copy or None)


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(value, str | complex | np.timedelta64)


def column_names(values: Any) -> tuple[str, ...]:
    """The column names of a frame or a named series; none for anything else."""
    if hasattr(values, "columns"):
        return tuple(map(str, list(values.columns)))
    name = getattr(values, "name", None)
    return () if name is None else (str(name),)


def numbers(values: Any, name: str, copy: bool = True) -> Array:
    """Finite floats of any shape, with one row for each observation."""
    x = _floats(values, name, copy)
    rule = "every value must be finite. Drop or fill such rows first"
    require(np.isfinite(x), x, name, rule, column_names(values))
    return x


def vector(values: Any, name: str) -> Array:
    """Finite floats of shape (n,). A single column is accepted too."""
    x = numbers(values, name)
    if x.ndim == 1:
        return x
    if x.shape[1:] != (1,):
        raise ValueError(
            f"{name} has shape {x.shape}, but one number for each observation is needed. "
            "Pass a single column."
        )
    return x[:, 0]


def matrix(values: Any, name: str, copy: bool = True) -> Array:
    """Finite floats of shape (n, d). A one-dimensional input is one column."""
    x = numbers(values, name, copy)
    if x.ndim > 2:
        raise ValueError(f"{name} has shape {x.shape}. Pass a table of rows by columns.")
    return x.reshape(len(x), -1)


def binary(values: Any, name: str) -> Array:
    """A vector of zeros and ones."""
    x = vector(values, name)
    rule = (
        "every value must be 0 or 1, or a boolean. Recode it; or for proportions, pass counts, as "
        "in ml.fit(ml.LogisticRegression(), X, successes, trials)"
    )
    require((x == 0) | (x == 1), x, name, rule)
    return x


def counts(values: Any, name: str) -> Array:
    """A vector of whole numbers, none negative."""
    x = vector(values, name)
    rule = "a count must be a whole number, 0 or more. Correct it or choose another model"
    require((x >= 0) & (x == np.rint(x)), x, name, rule)
    return x


def labels(values: Any, name: str) -> Array:
    """A vector of labels, all text or all numbers, with none missing."""
    x = np.asarray(values) if hasattr(values, "shape") else np.array(values, dtype=object)
    if x.ndim == 0 or x.size == 0 or x.size != len(x):
        raise ValueError(f"{name} has shape {x.shape}. Pass one label for each observation.")
    x = x.ravel()
    rule = "labels must be all text or all numbers, with none missing. Recode or drop the row"
    require(~np.ma.getmask(values).ravel(), x, name, rule)
    if x.dtype.kind == "O":
        is_text = np.array([isinstance(value, str) for value in x])
        require(is_text if is_text.any() else np.vectorize(_is_number)(x), x, name, rule)
        x = np.array(x.tolist())
    require(x == x, x, name, rule)
    return x


def representable(value: float, name: str) -> None:
    """Refuse a positive quantity that has overflowed, or is too small to keep its digits."""
    if not sys.float_info.min < value < sys.float_info.max:
        raise ValueError(f"{name} is beyond the range of a float. Change its units.")


def require_resolvable(loglik: float) -> None:
    """Refuse to look for small differences in a log-likelihood whose rounding would hide them."""
    if abs(loglik) > LARGEST_LOGLIK:
        raise ValueError(
            f"The log-likelihood is {loglik:.3g}, too large for a float to show a change of 0.01. "
            "With so much data, use standard errors and method='wald'."
        )


def same_columns(given: tuple[str, ...], fitted: tuple[str, ...], name: str) -> None:
    """Refuse new rows whose column names differ from those used in fitting."""
    if given and fitted and given != fitted:
        raise ValueError(
            f"{name} has columns {list(given)}, but the fit used {list(fitted)}. "
            "Pass the same columns in the same order."
        )


def same_order(*inputs: Any) -> None:
    """Refuse pandas inputs whose indexes hold the same labels in different orders."""
    indexes = [each.index for each in inputs if hasattr(each, "iloc")]
    for first, other in itertools.combinations(indexes, 2):
        if len(first) != len(other) or first.equals(other):
            continue
        if first.isin(other).all() and other.isin(first).all():
            raise ValueError(
                "Two inputs have the same index labels in different orders, and rows are matched "
                "by position. To match by label, reorder one, as in y.loc[X.index]. If the "
                "positions are right, pass y.to_numpy()."
            )


def fixed_values(fixed: Any) -> dict[str, Array]:
    """The ``fixed=`` of a fit, as arrays of floats by name or by label."""
    if fixed is not None and not hasattr(fixed, "items"):
        raise TypeError(f"fixed is {fixed!r}. Give each name a value, as in fixed={{'mean': 0}}.")
    values = {}
    for name, given in () if fixed is None else fixed.items():
        parts = [
            (f"{name}[{', '.join(at)}]" if at else name, _floats([value], f"fixed[{name!r}]")[0])
            for at, value in _by_label(given)
        ]
        if all(np.isnan(value).all() for _, value in parts):
            raise ValueError(f"{name} is fixed at NaN. Give it a number, or leave it out of fixed.")
        for label, value in parts:
            if label in values:
                raise ValueError(f"{label} is fixed twice. Give it one value.")
            values[label] = value
    return values


def _by_label(value: Any, at: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Any]]:
    """Each entry of a dict, a Series or a frame, with its labels. Anything else stays whole."""
    if not hasattr(value, "items"):
        return [(at, value)]
    items = value.iterrows() if hasattr(value, "iterrows") else value.items()
    return [entry for key, each in items for entry in _by_label(each, (*at, str(key)))]


def whole(value: Any, name: str, least: int = 1, most: float = np.inf) -> int:
    """A setting that must be one whole number."""
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and least <= value <= most and float(value).is_integer()):
        span = f"from {least} to {most:,}" if most < np.inf else f"of {least} or more"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def confidence(level: float) -> float:
    """A confidence level strictly between 0 and 1."""
    if np.ndim(level) or not 0 < level < 1:
        raise ValueError(f"level is {level}, but must lie between 0 and 1, such as 0.95.")
    return level
