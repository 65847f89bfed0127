"""A model from a log-density that the user writes."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from mlelib.fitting import Array, Index, Model, Params, checks
from mlelib.fitting.domains import Domain
from mlelib.fitting.likelihood import require_searchable
from mlelib.fitting.sample import Sample, aligned


class Custom(Model):
    """Any likelihood, from a log-density in plain NumPy.

    Parameters
    ----------
    log_density : function
        Takes the data by position and the parameters by name, and returns one value for each
        observation. Outside the support it may return NaN or -infinity. The data must be finite,
        so write an open-ended bound as a very large number. They arrive as arrays of 64-bit
        floats, except that one used as an index or a mask arrives as integers or booleans.
        The function does not see ``weights``, so ``x.mean()`` inside it is unweighted.
    independent : bool
        False if each row's term is conditional on earlier rows, as in a time series. Weights,
        resampling of rows and sandwich errors are then refused.
    simulate : function, optional
        ``simulate(rng, size, **params)`` draws ``size`` new observations: an array, or a tuple
        with one for each data argument. ``Fit.simulate`` and the parametric bootstrap need it.
    **domains : Real, Positive, Probability or Simplex
        Each parameter's domain and start. An array as the start makes an array parameter; if it
        has an entry for each column of a data frame, its entries take the columns' names. There
        may be 500 free entries in all.

    Raises
    ------
    ValueError
        From ``fit``, if the log-density has the wrong shape or is not finite at the start.

    Examples
    --------
    >>> import numpy as np
    >>> import mlelib as ml
    >>> def log_density(x, scale):
    ...     return -np.log(scale) - x / scale
    >>> fit = ml.fit(ml.Custom(log_density, scale=ml.Positive(1.0)), [1, 2, 9])
    >>> round(fit.params["scale"], 3), round(fit.se["scale"], 3)
    (4.0, 2.309)
    """

    # Nothing is assumed of the function: it may use x.mean(), or arrays from outside.
    rowwise = False

    def __init__(
        self,
        log_density: Callable[..., Any],
        /,
        independent: bool = True,
        simulate: Callable[..., Any] | None = None,
        **domains: Domain,
    ) -> None:
        if not callable(log_density):
            raise TypeError(f"log_density must be a function, not {log_density!r}.")
        if not isinstance(independent, bool | np.bool_) or not (
            simulate is None or callable(simulate)
        ):
            raise TypeError(
                "independent must be True or False, and simulate a function. If either is the "
                "name of a parameter, rename it."
            )
        for name, domain in domains.items():
            if not isinstance(domain, Domain):
                raise TypeError(
                    f"{name}={domain!r} has no domain. Write {name}=ml.Real({domain!r}), or use "
                    "ml.Positive, ml.Probability or ml.Simplex."
                )
        self.function, self.domains = log_density, domains
        self.independent, self._draw = bool(independent), simulate

    def __repr__(self) -> str:
        return f"Custom({getattr(self.function, '__name__', 'log_density')})"

    def log_density(self, /, *arrays: Array, **params: Any) -> Array:
        return np.asarray(self.function(*arrays, **params), dtype=float)

    def simulate(self, sample: Sample, params: Params, rng: np.random.Generator, size: Any) -> Any:
        if self._draw is None:
            raise TypeError(
                f"{self!r} cannot simulate, because a log-density does not say how to draw from "
                "it. Tell it how: ml.Custom(..., simulate=lambda rng, size, **params: ...)."
            )
        return self._draw(rng, size, **params)

    def label(self, sample: Sample, name: str, index: Index) -> str:
        shape = self.domains[name].start.shape
        frames = [columns for columns in sample.schema if (len(columns),) == shape]
        if len(frames) == 1:
            return f"{name}[{frames[0][index[0]]}]"
        return f"{name}{list(index)}" if index else name

    def read(self, *data: Any) -> Sample:
        require_searchable(sum(np.sum(d.free(d.start * np.nan)) for d in self.domains.values()))
        sample = self._floats(data)
        try:
            terms = self._try(sample.arrays)
        except (IndexError, TypeError):
            sample = self._with_indexes(sample, data)
            terms = self._try(sample.arrays)
        if terms.shape != (sample.rows,):
            found = "one number" if terms.ndim == 0 else f"an array of shape {terms.shape}"
            raise ValueError(
                f"log_density returned {found}, but must return one value for each observation, "
                f"of shape ({sample.rows},). "
                + ("Do not sum over them." if terms.ndim == 0 else "Check the data's shapes.")
            )
        if not np.allclose(self._try(sample.arrays), terms, rtol=1e-12, atol=0, equal_nan=True):
            raise ValueError(
                "log_density gave two different results for the same input. If it uses random "
                "numbers, draw them once, outside the function."
            )
        return sample

    def read_new(self, sample: Sample, *data: Any) -> Sample:
        if len(data) != len(sample.arrays):
            raise ValueError(f"The fit used {len(sample.arrays)} arrays of data, not {len(data)}.")
        new = super().read_new(sample, *data)
        for name, given, fitted in zip(self._names(len(data)), new.schema, sample.schema):
            checks.same_columns(given, fitted, name)
        return new

    def _floats(self, data: tuple[Any, ...]) -> Sample:
        """The data as floats, which unlike integers cannot overflow silently."""
        if not data:
            raise ValueError("There are no data. Pass them after the model: ml.fit(model, x).")
        names = self._names(len(data))
        arrays = {name: checks.numbers(values, name) for name, values in zip(names, data)}
        frames = [checks.column_names(each) if np.ndim(each) > 1 else () for each in data]
        return aligned(arrays, frames[0], schema=frames)

    def _with_indexes(self, sample: Sample, data: tuple[Any, ...]) -> Sample:
        """The sample with whole numbers and booleans as such, only where the function needs it."""
        arrays = []
        for floats, given in zip(sample.arrays, data):
            kind = np.asarray(given).dtype.kind
            arrays.append(floats.astype(bool if kind == "b" else int) if kind in "biu" else floats)
        try:
            self._try(arrays)
        except IndexError as error:
            advice = "An index must be given as integers, counting from 0."
            if any(sample.schema):
                advice += (
                    " A data frame arrives as a plain array; to use columns by name, pass each: "
                    "ml.fit(model, frame['t'], frame['d'])."
                )
            raise ValueError(f"log_density could not index an array ({error}). {advice}") from error
        for i, floats in enumerate(sample.arrays):
            with suppress(IndexError, TypeError):
                self._try([*arrays[:i], floats, *arrays[i + 1 :]])
                arrays[i] = floats
        return sample._replace(arrays=tuple(arrays))

    def _try(self, arrays: Any) -> Array:
        """The log-density at the start. A function that changes its data in place fails here."""
        for array in arrays:
            array.flags.writeable = False
        with np.errstate(all="ignore"):
            return self.log_density(
                *arrays, **{n: d.start.copy()[()] for n, d in self.domains.items()}
            )

    def _names(self, count: int) -> list[str]:
        """What the function calls its data, for messages."""
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        names = list(code.co_varnames[: code.co_argcount]) if code else []
        names = [name for name in names if name not in self.domains and name != "self"]
        return names if len(names) == count else [f"data[{i}]" for i in range(count)]
