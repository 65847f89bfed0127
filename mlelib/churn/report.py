"""A backtest's result, as tables, sentences and plots."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mlelib import plots
from mlelib.churn.forecasting import FEW_CUSTOMERS
from mlelib.plots.figures import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SCORES = {"auc": "AUC", "log_loss": "log loss", "brier": "Brier score"}


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """What `backtest` returns. It displays as a table of scores and a verdict.

    Attributes
    ----------
    as_of : pandas.Timestamp
        The last day that the forecast saw.
    horizon_days : int
        The length of the hidden period.
    customers : pandas.DataFrame
        For each customer: ``churned``, ``recency``, and each method's probability of churn.
        With amounts, also the actual ``spend``, ``expected_spend`` and ``recent_spend``.
    scores : pandas.DataFrame
        For each method: ``auc``, ``log_loss`` and ``brier``, with 95% intervals in columns such
        as ``auc_low`` and ``auc_high``. They allow for chance among customers, not among periods.
    spend : pandas.DataFrame or None
        With amounts, rows for the forecast, the same as last period, and the actual spend: the
        ``total``, its range from `revenue` in ``low`` and ``high``, and for each customer the
        mean absolute error, ``mean_error``, and the mean Poisson ``deviance``, which is infinite
        if someone given 0 did spend.
    beats_recency : bool
        Whether the 95% interval for the forecast's gain in AUC over recency lies above 0.
    verdict : str
        The findings in words.
    notes : tuple of str
        Any weakness of the forecast or of the test.

    Examples
    --------
    >>> import mlelib as ml
    >>> orders = ml.churn.read_orders(ml.datasets.cdnow(), customer="customer_id", time="date")
    >>> ml.churn.backtest(orders).scores.index.tolist()
    ['forecast', 'plain BG/NBD', 'recency alone', 'base rate']
    """

    as_of: pd.Timestamp
    horizon_days: int
    customers: pd.DataFrame
    scores: pd.DataFrame
    spend: pd.DataFrame | None
    beats_recency: bool
    verdict: str
    notes: tuple[str, ...]

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        """Plot the share who churned against the forecast, in up to ten groups.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        """
        ax, churned = axes(ax), self.customers["churned"].to_numpy()
        groups = np.clip(len(churned) // FEW_CUSTOMERS, 2, 10)
        ax.plot([0, 1], [0, 1], ":", color=plots.GREY, label="perfect")
        for method, colour, style in (
            ("plain BG/NBD", plots.ORANGE, "s--"),
            ("forecast", plots.BLUE, "o-"),
        ):
            p = self.customers[method].to_numpy()
            edges = np.quantile(p, np.arange(1, groups) / groups)
            group = np.unique(np.searchsorted(edges, p), return_inverse=True)[1]
            said, saw = (np.bincount(group, v) / np.bincount(group) for v in (p, churned))
            ax.plot(said, saw, style, color=colour, label=method, markersize=5, linewidth=1.5)
        ax.set(xlabel="probability of churn that was forecast", ylabel="share who churned")
        ax.legend(loc="upper left")
        return ax

    def plot_gains(self, ax: Axes | None = None) -> Axes:
        """Plot the share of the churners found against the share of the list read.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        """
        ax, churned = axes(ax), self.customers["churned"].to_numpy()
        ax.plot([0, churned.mean(), 1], [0, 1, 1], color=plots.GREY, linewidth=1, label="perfect")
        for column, colour, style in ("forecast", plots.BLUE, "-"), ("recency", plots.GREEN, "--"):
            # Tied customers enter together, so their order in the table cannot matter.
            level = np.unique(-self.customers[column].to_numpy(), return_inverse=True)[1] + 1
            read, found = np.bincount(level).cumsum(), np.bincount(level, churned).cumsum()
            ax.plot(read / read[-1], found / found[-1], style, color=colour, label=column)
        ax.plot([0, 1], [0, 1], ":", color=plots.GREY, label="random order")
        ax.set(xlabel="share of customers, highest risk first", ylabel="share of churners found")
        ax.legend(loc="lower right")
        return ax

    def _parts(self) -> tuple[str, pd.DataFrame, str]:
        churned = self.customers["churned"]
        title = (
            f"{churned.sum():,} of {len(churned):,} customers bought nothing in the "
            f"{self.horizon_days} days after {self.as_of:%Y-%m-%d}"
        )
        cells = [
            ["none" if np.isnan(c).any() else "{:.3f} ({:.3f}–{:.3f})".format(*c) for c in row]
            for row in self.scores.to_numpy().reshape(-1, len(SCORES), 3)
        ]
        table = pd.DataFrame(cells, list(self.scores.index), list(SCORES.values()))
        key = "Brackets are 95% intervals. A higher AUC is better; so is a lower loss or score."
        return title, table, " ".join([self.verdict, *self.notes, key])

    def __repr__(self) -> str:
        title, table, footer = self._parts()
        return f"{title}\n{table.to_string()}\n{textwrap.fill(footer, 80)}"

    def _repr_html_(self) -> str:
        title, table, footer = self._parts()
        return f"<p>{title}</p>{table.to_html(border=0)}<p>{html.escape(footer)}</p>"
