"""Figures that are computed for all resamples at once.

In an array of draws, the first row is the figure of the data itself and the rest are resamples.
A figure that is undefined, such as a correlation with a constant, is NaN.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from samesay_monitor.intervals import TAIL
from samesay_monitor.report.estimates import Estimate, Floats, resamples


class Bootstrap:
    def __init__(self, lots: Sequence[int]) -> None:
        """`lots` holds each item's. The items of a lot are drawn together."""
        self.lots, self._places = np.unique(lots, return_inverse=True)
        self.weights = weights_of(len(self.lots))

    def totals(self, values: ArrayLike) -> Floats:
        """Draws of the sum over items, which run along the first axis."""
        values = np.asarray(values)
        sums = np.zeros((len(self.lots), *values.shape[1:]))
        np.add.at(sums, self._places, values)
        return np.tensordot(self.weights, sums, axes=1)


def weights_of(count: int, seed: int = 0) -> Floats:
    """How often each of `count` things is in each draw."""
    shares = np.concatenate(list(resamples([1] * count, seed)))
    return np.vstack([np.ones(count), np.rint(shares * count)])


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    quotients: Floats = np.asarray(above) / np.where(np.asarray(below) > 0, below, np.nan)
    return quotients


def estimate_of(draws: Floats, items: int) -> Estimate | None:
    """None unless the data, and most resamples of it, define the figure."""
    value, drawn = float(draws[0]), draws[1:][np.isfinite(draws[1:])]
    if items < 2 or not np.isfinite(value) or 2 * len(drawn) < len(draws):
        return None
    low, high = map(float, np.quantile(drawn, [TAIL, 1 - TAIL]))
    return Estimate(value, min(low, value), max(high, value), items)
