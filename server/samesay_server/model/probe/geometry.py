"""Distances between formats and between items, as draws of a bootstrap, one layer at a time."""

import numpy as np

from samesay_monitor.report.estimates import Floats
from samesay_server.model.probe.bootstrap import Bootstrap, ratio
from samesay_server.model.probe.tally import FIRST, SECOND, Tally


class Geometry:
    def __init__(self, tally: Tally, bootstrap: Bootstrap, layer: int) -> None:
        self._weights = bootstrap.weights
        self._items = bootstrap.totals(np.ones(len(tally.items)))
        self._sums = tally.sums[bootstrap.lots, :, layer].astype(float)
        self._squares = self._weights @ tally.squares[bootstrap.lots, layer]

    def between_items(self) -> Floats:
        """The root mean square distance between two items in one format."""
        formats = self._sums.shape[1]
        together = self._squared_totals(self._sums.reshape(len(self._sums), -1)) / formats
        spread = self._squares - together / self._items
        # What rounding leaves where all states are the same.
        spread[spread < 1e-5 * self._squares] = 0
        distances: Floats = np.sqrt(ratio(2 * spread, self._items - 1))
        return distances

    def between_means(self, distinct: Floats) -> Floats:
        """For each pair of formats, between their mean states: (draws, pairs).

        An item that writes one prompt in both adds nothing to the difference, and `distinct`
        counts the others.
        """
        differences = self._sums[:, FIRST] - self._sums[:, SECOND]
        squared = [self._squared_totals(pair) for pair in differences.swapaxes(0, 1)]
        return ratio(np.sqrt(np.transpose(squared)), distinct)

    def projection(self) -> tuple[Floats, float]:
        """The formats' mean states on their two principal axes, and the share that those keep."""
        means = self._sums.sum(axis=0) / self._items[0]
        axes, lengths, _ = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
        kept = ratio(np.sum(lengths[:2] ** 2), np.sum(lengths**2))
        return axes[:, :2] * lengths[:2], float(np.nan_to_num(kept, nan=1))

    def _squared_totals(self, vectors: Floats) -> Floats:
        """The squared length of each draw's sum of the lots' vectors, without making the sums."""
        squared: Floats = np.sum(self._weights @ (vectors @ vectors.T) * self._weights, axis=1)
        return squared.clip(min=0)
