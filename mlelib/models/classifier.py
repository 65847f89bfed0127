"""Classification by Bayes' rule, with one Gaussian for each class, as in chapter 8."""

from collections.abc import Callable
from functools import partialmethod
from typing import Any, Self

import numpy as np

from mlelib.fitting import Array, checks
from mlelib.fitting.sample import Sample, aligned, with_weights
from mlelib.models.design import Coding
from mlelib.models.multivariate import mean_and_cov
from mlelib.models.singular import require_full_rank
from mlelib.models.stack import Gaussian, deviations

# How far from 1 priors may sum, when they were typed as decimals.
PRIORS_TOLERANCE = 1e-6


class GaussianClassifier:
    """Fit a Gaussian to each class by maximum likelihood, and predict by Bayes' rule.

    It follows scikit-learn's conventions, so it works in pipelines, cross-validation and grid
    searches, with or without metadata routing.

    Parameters
    ----------
    priors : "uniform", mapping or sequence, optional
        The probability of each class, by label or in the order of ``classes_``. The default is
        each class's share of the rows; ``"uniform"`` compares the bare likelihoods.

    Attributes
    ----------
    classes_ : array of shape (K,)
        The labels, sorted.
    priors_ : array of shape (K,)
        The probability of each class.
    means_ : array of shape (K, d)
        The mean of each class.
    covs_ : array of shape (K, d, d)
        The covariance matrix of each class, which divides by the size of the class.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : array of shape (d,)
        The names of the columns. It is set only if X had some.

    Examples
    --------
    >>> import mlelib as ml
    >>> classifier = ml.GaussianClassifier().fit([1, 3, 5, 7], ["low", "low", "high", "high"])
    >>> classifier.predict([2, 9]).tolist()
    ['low', 'high']
    >>> classifier.predict_proba([4]).tolist()
    [[0.5, 0.5]]
    """

    def __init__(self, priors: Any = None) -> None:
        self.priors = priors

    def __repr__(self) -> str:
        return f"GaussianClassifier({'' if self.priors is None else f'priors={self.priors!r}'})"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from labelled rows. Returns the classifier itself.

        Raises ``NoMaximumError`` if a class has d rows or fewer, or if within it a column is
        constant or follows from others.

        Parameters
        ----------
        X : array or frame of shape (n, d) or (n,)
            The features.
        y : array of shape (n,)
            Each row's label.
        sample_weight : array of shape (n,), optional
            How many times each row occurred.
        """
        import pandas as pd

        checks.same_order(X, y, sample_weight)
        sample = _labelled(checks.matrix(X, "X", copy=False), y, sample_weight)
        (x, labels), columns = sample.arrays, checks.column_names(X)
        codes, classes = pd.factorize(labels, sort=True)
        if len(classes) < 2:
            raise ValueError(f"Every label in y is {classes.item()!r}. Two classes are needed.")
        fits = []
        for c, label in enumerate(classes.tolist()):  # (8.3)
            rows, subject = np.flatnonzero(codes == c), f"class {label!r}"
            # take is several times quicker than x[rows], along the array's own order in memory.
            x_c = x.T.take(rows, axis=1).T if x.flags.f_contiguous else x.take(rows, axis=0)
            weights = None if sample.weights is None else sample.weights[rows]
            group = Sample((x_c,), columns, weights)
            fits.append(mean_and_cov(group, subject))
            require_full_rank(group, *fits[-1], subject)
        self.priors_ = _priors(self.priors, classes.tolist(), np.bincount(codes, sample.weights))
        self.means_, self.covs_ = map(np.array, zip(*fits))
        self.classes_, self.n_features_in_ = classes, x.shape[1]
        vars(self).pop("feature_names_in_", None)
        if columns:
            self.feature_names_in_ = np.array(columns, dtype=object)
        return self

    def predict(self, X: Any) -> Array:
        """The most probable label for each row of ``X``, with shape (n,).

        Parameters
        ----------
        X : array or frame of shape (n, d)
            New rows, with the columns used in fitting.
        """
        best = self._apply(lambda g: g.argmax(axis=0), X)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of ``classes_`` for each row of ``X``, with shape (n, K).

        Parameters
        ----------
        X : array or frame of shape (n, d)
            New rows, with the columns used in fitting.
        """
        return self._apply(lambda g: bayes(g)[0], X)

    def predict_log_proba(self, X: Any) -> Array:
        """The log of ``predict_proba(X)``, which stays finite where that would round to 0.

        Parameters
        ----------
        X : array or frame of shape (n, d)
            New rows, with the columns used in fitting.
        """
        return self._apply(lambda g: g - bayes(g)[1], X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose label is predicted.

        Parameters
        ----------
        X : array or frame of shape (n, d)
            New rows, with the columns used in fitting.
        y : array of shape (n,)
            Their true labels.
        sample_weight : array of shape (n,), optional
            How many times each row occurred.
        """
        checks.same_order(X, y, sample_weight)
        sample = _labelled(self.predict(X), y, sample_weight)
        return float(sample.mean(sample.arrays[0] == sample.arrays[1]))

    def _apply(self, function: Callable[[Array], Array], X: Any) -> Array:
        if not hasattr(self, "classes_"):
            raise ValueError("This classifier has not been fitted. Call fit(X, y) first.")
        columns = tuple(getattr(self, "feature_names_in_", ()))
        return for_new_rows(function, self.priors_, Gaussian(self.means_, self.covs_), X, columns)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, by name. ``deep`` is scikit-learn's, and changes nothing here."""
        return {"priors": self.priors}

    def set_params(self, **params: Any) -> Self:
        """Change the settings named in ``params``. They take effect at the next ``fit``."""
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise ValueError(f"There is no setting {unknown[0]!r}. The only one is 'priors'.")
        vars(self).update(params)
        return self

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which methods take ``sample_weight``, and whether they want it."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):  # the one name that sklearn.clone keeps
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            method.add_request(param="sample_weight", alias=None)
        return request

    def _request(self, method: str, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn should route ``sample_weight`` to a method."""
        request = self._metadata_request = self.get_metadata_routing()
        getattr(request, method).add_request(param="sample_weight", alias=sample_weight)
        return self

    set_fit_request = partialmethod(_request, "fit")
    set_score_request = partialmethod(_request, "score")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


@np.errstate(divide="ignore")  # a prior may be 0
def log_joint(x: Array, pi: Array, f: Gaussian) -> Array:
    """g of shape (K, rows), for a stack f of K Gaussians with the priors pi."""
    return np.log(pi)[:, None] + f.log_density(deviations(x, f.mean))  # (8.5)


def bayes(g: Array) -> tuple[Array, Array]:
    """Bayes' rule (8.4) from g of shape (K, rows): each class's probability, and log f(x)."""
    largest = g.max(axis=0)
    terms = np.exp(g - largest)  # the largest becomes 1, so the sum cannot underflow
    total = terms.sum(axis=0)
    return terms / total, largest + np.log(total)


@np.errstate(over="ignore", invalid="ignore")
def for_new_rows(
    function: Callable[[Array], Array], pi: Array, f: Gaussian, X: Any, columns: tuple[str, ...]
) -> Array:
    """Check X, and apply ``function`` to its g a block at a time. Rows come first in the result."""
    x, parts, usable = Coding(columns, f.mean.shape[1], {}).encode(X), [], []
    for block in Sample((x,)).blocks(width=f.mean.size):
        g = log_joint(block.arrays[0], pi, f)
        parts.append(function(g))
        usable.append(g.max(axis=0) > -np.inf)
    rule = "that is so large that even the log-density overflows. Correct or drop that row"
    checks.require(np.concatenate(usable), x, "X", rule)
    return np.concatenate(parts, axis=-1).T


def _labelled(x: Array, y: Any, weights: Any) -> Sample:
    """Rows beside their labels, none of which is missing."""
    import pandas as pd

    if np.shape(y)[1:] not in ((), (1,)) or not np.ndim(y):
        raise ValueError(f"y has shape {np.shape(y)}. Pass one label for each row.")
    labels = pd.DataFrame(y).iloc[:, 0]  # unlike NumPy, it does not turn 1 or NaN into text
    rule = "a label is missing. Drop such rows first"
    checks.require(labels.notna().to_numpy(), labels.to_numpy(), "y", rule)
    return with_weights(aligned({"X": x, "y": labels.to_numpy()}), weights)


def _priors(given: Any, classes: list[Any], counts: Array) -> Array:
    if given is None:
        return counts / counts.sum()  # (8.3)
    if isinstance(given, str) and given == "uniform":
        return np.full(len(classes), 1 / len(classes))
    values = given
    if hasattr(given, "keys"):
        by_label = dict(given)
        values = [by_label[c] for c in classes] if by_label.keys() == set(classes) else ()
    if np.shape(values) == counts.shape:
        priors = checks.vector(values, "priors")
        if (priors > 0).all() and abs(priors.sum() - 1) < PRIORS_TOLERANCE:
            return priors / priors.sum()
    raise ValueError(
        f"priors is {given!r}. Pass 'uniform', or a probability above 0 for each of the classes "
        f"{classes}, with a sum of 1."
    )
