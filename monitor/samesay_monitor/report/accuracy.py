"""Accuracy in each format, and how far the formats lie apart."""

from collections import Counter

import numpy as np

from samesay_monitor.intervals import TAIL
from samesay_monitor.report.estimates import Estimate, Mean, resamples, unseen_share
from samesay_monitor.report.scores import is_right
from samesay_monitor.trials import Trial

Marks = tuple[bool | None, ...]  # right or wrong in each format


def marks_of(trial: Trial) -> Marks:
    return tuple(is_right(trial.formats.get(number), trial.gold) for number in trial.numbers)


class AccuracyTally:
    def __init__(self) -> None:
        self._marks: Counter[Marks] = Counter()

    def add(self, marks: Marks) -> None:
        self._marks[marks] += 1

    @property
    def numbers(self) -> range:
        """The items of one tally are of one set of formats."""
        return range(len(next(iter(self._marks), ())))

    def in_format(self, number: int) -> Estimate | None:
        mean = Mean()
        for marks, items in self._marks.items():
            mean.add(marks[number], items)
        return mean.result()

    def spread(self) -> Estimate | None:
        """The best format's accuracy less the worst's, on the items that have every format.

        Noise alone widens a range, so its own percentiles would never reach zero. The interval
        uses the range of each resample's errors, which bounds the error of the range.
        """
        asked = [n for n in self.numbers if any(marks[n] is not None for marks in self._marks)]
        whole = [marks for marks in self._marks if all(marks[n] is not None for n in asked)]
        if len(asked) < 2 or not whole:
            return None
        right = np.array([[marks[n] for n in asked] for marks in whole], dtype=float)
        counts = [self._marks[marks] for marks in whole]
        accuracy = np.average(right, axis=0, weights=counts)
        errors = np.concatenate([shares @ right - accuracy for shares in resamples(counts)])
        margin = float(np.quantile(np.ptp(errors, axis=1), 1 - 2 * TAIL))
        value, items, alike = float(np.ptp(accuracy)), sum(counts), margin < 1e-12
        margin = unseen_share(items) if alike else margin
        low, high = max(0.0, value - margin), min(1.0, value + margin)
        return Estimate(value, low, high, items, "exact" if alike else "bootstrap")
