"""What is kept of each item. Nothing here grows with items times layers times width.

An item leaves its distances, which are scalars. Its states go into running sums, and one of them,
projected to a fixed size, perhaps into a sample of bounded size.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samesay.formats import CANONICAL, FORMATS
from samesay_monitor.report.estimates import Floats

# The 28 pairs of formats, in the order of `combinations`: the first and the second of each.
FIRST, SECOND = np.triu_indices(len(FORMATS), k=1)

# A distance between mean states needs the states to be resampled. Items are dealt at random into
# this many lots, and the bootstrap draws lots: up to this many items, that is drawing items.
LOTS = 64
SAMPLE = 2000
SKETCH = 256

Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]


class Sureness(NamedTuple):
    """Of one reply."""

    confidence: float  # the answer's probability, which other wordings take from too
    margin: float  # its log-probability less that of the likeliest other answer


@dataclass(frozen=True, slots=True)
class Observation:
    """One item in the eight formats."""

    states: Singles  # (formats, layers, width), at the prompt's last token
    prompts: Sequence[Hashable]  # equal where two formats write the same prompt
    answers: Sequence[str | None]
    sureness: Sureness | None  # of the canonical reply


@dataclass(frozen=True, slots=True)
class Pairs:
    """The 28 pairs of formats of one item."""

    lot: int
    distances: Singles  # (layers, pairs)
    distinct: Flags  # two different prompts
    compared: Flags  # those with two answers
    differ: Flags  # those with two different answers


@dataclass(frozen=True, slots=True)
class OnePass:
    """What the canonical prompt alone showed of an item, and whether any format flipped it."""

    sketch: Singles  # (layers, SKETCH)
    sureness: Sureness
    flipped: bool


class Tally:
    def __init__(self, first: Observation) -> None:
        formats, self.layers, width = first.states.shape
        self._random = np.random.default_rng(0)
        self._projection = self._random.standard_normal((width, SKETCH), dtype=np.float32)
        # States are far from zero and close together, so their sums are taken about one of them.
        self._origin = first.states[CANONICAL].copy()
        self._deal: list[int] = []
        self._offered = 0
        self.sums = np.zeros((LOTS, formats, self.layers, width), np.float32)
        self.squares: Floats = np.zeros((LOTS, self.layers))  # averaged over the formats
        self.items: list[Pairs] = []
        self.sample: list[OnePass] = []
        self.unparsed = 0
        self.add(first)

    def add(self, seen: Observation) -> None:
        self._deal = self._deal or self._random.permutation(LOTS).tolist()
        lot, states = self._deal.pop(), seen.states - self._origin
        self.sums[lot] += states
        self.squares[lot] += np.square(states, dtype=float).sum(axis=2).mean(axis=0)
        self.unparsed += seen.answers.count(None)

        answered = np.array([answer is not None for answer in seen.answers])
        distinct = _unequal(seen.prompts)
        compared = distinct & answered[FIRST] & answered[SECOND]
        differ = compared & _unequal(seen.answers)
        distances = np.linalg.norm(states[FIRST] - states[SECOND], axis=2).T
        self.items.append(Pairs(lot, distances, distinct, compared, differ))
        if compared.any() and seen.sureness:
            sketch = states[CANONICAL] @ self._projection
            self._offer(OnePass(sketch, seen.sureness, bool(differ.any())))

    def _offer(self, one: OnePass) -> None:
        """Reservoir sampling: a file may be sorted by its answers."""
        self._offered += 1
        if len(self.sample) < SAMPLE:
            self.sample.append(one)
        elif (place := self._random.integers(self._offered)) < SAMPLE:
            self.sample[place] = one


def _unequal(values: Sequence[Hashable]) -> Flags:
    return np.array([one != other for one, other in combinations(values, 2)])
