"""What every model shares: checked data, the search for a maximum, and inference from it."""

# ruff: noqa: F401
from mlelib.fitting.checks import Array
from mlelib.fitting.model import Derivatives, Estimate, Model
from mlelib.fitting.parameters import Index, Params
from mlelib.fitting.sample import Sample
