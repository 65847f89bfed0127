"""The subsample from which the search, the regressions and BG/NBD start on large data."""

import numpy as np

from mlelib.search.scale import Array

# A subsample has at least this many rows, this many for each parameter, and this share of all.
LEAST_ROWS, ROWS_PER_PARAMETER, LEAST_SHARE = 500, 50, 0.01
# It saves little unless the data are this many times larger.
LEAST_SAVING = 6
# Multiples of this spread evenly over (0, 1), and keep step with no pattern in the rows.
GOLDEN = (5**0.5 - 1) / 2


def subsample(rows: int, parameters: float) -> Array | None:
    """The positions of some rows whose fit would make a good start, if that would save time."""
    size = int(max(LEAST_ROWS, ROWS_PER_PARAMETER * parameters, LEAST_SHARE * rows))
    if rows < LEAST_SAVING * size:
        return None
    return np.sort((np.arange(size) * GOLDEN % 1 * rows).astype(int))
