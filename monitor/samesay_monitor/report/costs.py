"""Calls and tokens for one request. They have no upper limit, unlike the report's shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from samesay_monitor.intervals import TAIL
from samesay_monitor.trials import Seen


@dataclass(frozen=True, slots=True)
class Cost:
    value: float
    low: float | None  # of the normal 95% interval; None for a single item
    high: float | None


def tokens_in(calls: Sequence[Seen]) -> int:
    return sum([seen.usage.prompt_tokens + seen.usage.completion_tokens for seen in calls])


class MeanCost:
    def __init__(self) -> None:
        self._items = self._total = self._squares = 0

    def add(self, cost: int) -> None:
        self._items += 1
        self._total += cost
        self._squares += cost * cost

    def result(self) -> Cost | None:
        """None if nothing was spent, which means that nothing was recorded."""
        items, total = self._items, self._total
        if not total:
            return None
        mean = total / items
        if items < 2:
            return Cost(mean, None, None)
        error = math.sqrt((items * self._squares - total**2) / (items - 1)) / items
        margin = NormalDist().inv_cdf(1 - TAIL) * error
        return Cost(mean, max(mean - margin, 0), mean + margin)
