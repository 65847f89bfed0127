"""What the regressions share: y depends on a row x through z = intercept + x @ coef."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlelib.fitting import Array, Model, Params, checks
from mlelib.fitting.domains import Domain, Real
from mlelib.fitting.result import Fit
from mlelib.fitting.sample import Sample, aligned
from mlelib.models.bernoulli import Bernoulli
from mlelib.models.design import read_table
from mlelib.models.exponential import Exponential
from mlelib.models.poisson import Poisson

# A column lies in the span of others if it is this near, which allows for single precision.
IN_SPAN = 1e-6
ADVICE = "To compare them as they are, use AIC."


class Regression(Model):
    """The sample holds X, y and, if the model takes one, each row's exposure or trials."""

    domains: Mapping[str, Domain] = {"intercept": Real(0.0), "coef": Real(0.0)}
    conditional = True
    #: The model that this one becomes when X has no columns.
    without_columns: type[Model]
    #: ``size(values)`` checks the exposure or trials, if given, and returns them by name.
    size: Callable[..., dict[str, Array]]
    #: ``mean(z, *size)`` is the mean of y.
    mean: Callable[..., Array]
    #: ``draw(rng, z, params, *size)`` simulates y.
    draw: Callable[..., Array]

    def response(self, y: Any, *size: Any) -> dict[str, Array]:
        """Check what follows X, and return the arrays by name."""
        check = checks.counts if self.discrete else checks.vector
        return {"y": check(y, "y"), **self.size(*size)}

    def read(self, X: Any, y: Any, *size: Any) -> Sample:
        matrix, coding = read_table(X)
        response = self.response(y, *(_for_each(matrix, value) for value in size))
        return aligned({"X": matrix, **response}, coding.columns, coding)

    def read_new(self, sample: Sample, *data: Any) -> Sample:
        X, *size = self._with_size(sample, self._rows(sample, data[0], *data[2:]))
        return aligned({"X": X, **self.response(data[1], *size)}, sample.columns, sample.schema)

    def _rows(self, sample: Sample, X: Any, *given: Any, **named: Any) -> tuple[Array, ...]:
        """New rows of X, and their sizes if there are any."""
        checks.same_order(X, *given, *named.values())
        X = sample.schema.encode(X)
        named = {name: _for_each(X, value) for name, value in named.items()}
        return aligned({"X": X, **self.size(*(_for_each(X, v) for v in given), **named)}).arrays

    def _with_size(self, sample: Sample, rows: tuple[Array, ...]) -> tuple[Array, ...]:
        if len(sample.arrays) > 1 + len(rows):
            (name,) = self.size([1])
            raise ValueError(f"The fit used {name}. Pass the {name} of the new rows too.")
        return rows

    @np.errstate(over="ignore")
    def predict(self, sample: Sample, params: Params, *rows: Any, **named: Any) -> Array:
        X, *size = self._rows(sample, *rows, **named)
        return self.mean(linear_predictor(X, params), *size)

    def predictor(self, sample: Sample, params: Params, *rows: Any, **named: Any) -> tuple:
        X, *size = self._rows(sample, *rows, **named)
        gradient = {"intercept": np.ones(len(X)), "coef": X}
        return linear_predictor(X, params), gradient, lambda z: self.mean(z, *size)

    def simulate(self, sample: Sample, params: Params, rng: Any, *rows: Any, **named: Any) -> Array:
        if np.isscalar(rows[0]):
            raise ValueError(f"{self!r} draws one y for each row of X. Pass rows, not a number.")
        X, *size = self._with_size(sample, self._rows(sample, *rows, **named))
        return self.draw(rng, linear_predictor(X, params), params, *size)

    def redraw(self, sample: Sample, params: Params, rng: np.random.Generator) -> Sample:
        X, _, *size = sample.arrays
        y = self.draw(rng, linear_predictor(X, params), params, *size)
        return sample._replace(arrays=(X, y.astype(float), *size))

    def not_nested(self, smaller: Fit, larger: Fit) -> str | None:
        if not isinstance(larger.model, Regression):
            return None
        if not isinstance(smaller.model, type(larger.model) | larger.model.without_columns):
            known = isinstance(smaller.model, Regression | Bernoulli | Poisson | Exponential)
            return (
                f"{smaller.model!r} is not a case of {larger.model!r}. {ADVICE}" if known else None
            )
        (inner, inner_offset), (outer, outer_offset) = _span(smaller), _span(larger)
        if not np.ptp(inner, axis=0).any() and not np.ptp(inner_offset):
            inner, inner_offset = inner[:1], inner_offset[:1]  # the order of rows is no matter
        elif not np.array_equal(smaller.sample.arrays[1], larger.sample.arrays[1]):
            return "The fits have different rows. Give both the same rows, in the same order."
        inner = np.broadcast_to(inner, (len(outer), inner.shape[1]))
        needed = np.column_stack([inner, inner_offset - outer_offset])
        rounding = IN_SPAN**2 * abs(needed).max(axis=0)
        if "intercept" in larger.labels:
            needed, outer = needed - needed.mean(axis=0), (outer - outer.mean(axis=0))[:, 1:]
        basis = np.linalg.qr(outer)[0]
        outside = abs(needed - basis @ (basis.T @ needed)).max(axis=0)
        if (outside <= IN_SPAN * abs(needed).max(axis=0) + rounding).all():
            return None
        return (
            "The fits are not nested: the columns of larger cannot make every prediction that "
            f"smaller can. Give larger all of smaller's columns, and any exposure. {ADVICE}"
        )


def linear_predictor(X: Array, params: Params) -> Array:
    return params["intercept"] + X @ params["coef"]


def score(sample: Sample, residual: Array) -> Array:
    """X.T @ (y - mu), with the column of ones: the form of every regression's gradient."""
    weighted = residual * sample.counts
    return np.append(weighted.sum(), weighted @ sample.arrays[0])


def _for_each(X: Array, size: Any) -> Any:
    """One exposure, or one number of trials, stands for every row."""
    return np.full(len(X), size) if np.isscalar(size) else size


def _span(fit: Fit) -> tuple[Array, Array]:
    """The columns whose coefficients are free, and the part of z that is not."""
    model, sample = fit.model, fit.sample
    if not isinstance(model, Regression):
        return np.ones((1, 1)), np.zeros(1)
    X = np.column_stack([np.ones(sample.rows), sample.arrays[0]])
    labels = ["intercept", *(model.label(sample, "coef", (j,)) for j in range(X.shape[1] - 1))]
    free = np.isin(labels, fit.labels)
    beta = np.append(fit.params["intercept"], fit.params["coef"])
    exposures = sample.arrays[2:] if model.without_columns is Poisson else ()
    return X[:, free], X[:, ~free] @ beta[~free] + sum(map(np.log, exposures))
