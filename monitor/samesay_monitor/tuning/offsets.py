"""Learns how each format shifts each answer's log-probability, and how far that forecast errs."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from samesay.policy.gate import UNLISTED, Signals, closest_call, gaps, is_scored
from samesay.tuned import Offsets, Weights
from samesay_monitor.readings import is_stand_in
from samesay_monitor.tuning.items import Item
from samesay_monitor.tuning.regression import fit_weights

# An answer that is rarer gets no shift of its own: most numbers, and all free text.
_LEAST_SIGHTINGS, _MAX_ANSWERS = 10, 64
_LEAST_SPREAD = 0.01
_PRIOR_ITEMS = 2
_PRIOR: Weights = {"bias": 0, "asked": 0, "margin": 0, "forecast": -2}

Array = NDArray[np.float64]


def fit_offsets(items: Sequence[Item], primary: int) -> Offsets:
    """The primary's reply is scored in each of `items`."""
    formats = sorted({number for item in items for number in item.readings})
    pairs = [_leaders(item, primary) for item in items]
    counts = Counter(one for pair in pairs for one in pair if one and not is_stand_in(one))
    answers = sorted(one for one, n in counts.most_common(_MAX_ANSWERS) if n >= _LEAST_SIGHTINGS)
    signs = np.array([[(one == a) - (one == b) for one in answers] for a, b in pairs], dtype=float)
    margins = np.array(
        [
            [_margin(item, number, *pair) for number in formats]
            for item, pair in zip(items, pairs, strict=True)
        ]
    )
    own = margins[:, formats.index(primary)]
    moves = margins - own[:, None]
    # Only a close call can flip, and a shift is not quite the same for a clear one.
    reach = max(3 * _typical(np.abs(moves), np.ones(len(items)), 0), _LEAST_SPREAD)
    closeness = 1 / (1 + (own / reach) ** 2)
    shifts = np.array([_shifts(signs, move, closeness) for move in moves.T])
    spreads = _spreads(moves - signs @ shifts.T, closeness)
    offsets = Offsets(
        shifts={
            number: {
                one: round(float(shift), 3) + 0 for one, shift in zip(answers, row, strict=True)
            }
            for number, row in zip(formats, shifts, strict=True)
        },
        spreads=dict(zip(formats, map(tuple, spreads.round(3).tolist()), strict=True)),
        weights=_PRIOR,
    )
    rows = [row for item in items for row in _steps(offsets, item, primary)]
    return offsets.model_copy(update={"weights": fit_weights(rows, _PRIOR)})


def _leaders(item: Item, primary: int) -> tuple[str, str]:
    reading = item.readings[primary]
    rivals = gaps(reading)
    return reading.answer or UNLISTED, min(rivals, key=rivals.__getitem__)


def _margin(item: Item, number: int, answer: str, rival: str) -> float:
    """NaN where this format's reply does not show both."""
    reading = item.readings.get(number)
    if not reading or not is_scored(reading):
        return np.nan
    behind = gaps(reading) | {reading.answer or UNLISTED: 0.0}
    if rival == UNLISTED and reading.answer == answer:
        return min(gaps(reading).values())
    return behind.get(rival, np.nan) - behind.get(answer, np.nan)


def _shifts(signs: Array, moves: Array, closeness: Array) -> Array:
    """Ridge regression: a margin moves by the answer's shift less its rival's."""
    weighted = signs.T * np.where(np.isnan(moves), 0, closeness)
    solved = np.linalg.solve(
        weighted @ signs + np.eye(signs.shape[1]), weighted @ np.nan_to_num(moves)
    )
    return solved.astype(np.float64)


def _spreads(errors: Array, closeness: Array) -> Array:
    """Between each two formats. One with few readings gets the spread of them all."""
    overall = _typical(np.abs(errors), closeness, 0)
    spreads = [
        [_typical(np.abs(one - other)[:, None], closeness, overall) for other in errors.T]
        for one in errors.T
    ]
    return np.maximum(spreads, _LEAST_SPREAD)


def _typical(sizes: Array, closeness: Array, prior: float) -> float:
    """A weighted mean over items and formats, which a few wild replies move less than an RMS."""
    weights = np.where(np.isnan(sizes), 0, closeness[:, None])
    total = (weights * np.nan_to_num(sizes)).sum() + _PRIOR_ITEMS * prior
    return float(total / (weights.sum() + _PRIOR_ITEMS))


def _steps(offsets: Offsets, item: Item, primary: int) -> Iterator[tuple[Signals, bool]]:
    """What the gate would see before each call of a check with no threshold, and what followed."""
    asked, unasked = [item.outcome(primary)], set(item.variants(primary))
    while closest := closest_call(offsets, primary, asked, unasked):
        number, signals = closest
        yield signals, (flipped := item.flips(primary, number))
        if flipped:
            return
        asked.append(item.outcome(number))
        unasked.remove(number)
