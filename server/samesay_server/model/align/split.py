"""Which items and formats are trained on, and which are kept for measuring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random

from samesay.errors import SamesayError
from samesay.formats import CANONICAL, WIDE_FORMATS
from samesay_server.model.align.settings import Settings
from samesay_server.model.prompts import Item

LEAST_ITEMS = 8
# In pairs that differ in every element, so that an even number of them is balanced.
_SEEN = (CANONICAL, 3, 1, 6, 2, 5, 7, 0)


@dataclass(frozen=True, slots=True)
class Split:
    train: Sequence[Item]
    held_out: Sequence[Item]


def shuffled(items: Iterable[Item], seed: int) -> list[Item]:
    order = list(items)
    Random(seed).shuffle(order)
    return order


def split(items: Iterable[Item], settings: Settings) -> Split:
    distinct = shuffled(items, settings.seed)
    if len(distinct) < LEAST_ITEMS:
        raise SamesayError(
            f"Training and measuring need {LEAST_ITEMS} different items or more, "
            f"and {len(distinct)} were read."
        )
    held_out = min(settings.eval_items, len(distinct) // 4)
    return Split(distinct[held_out:], distinct[:held_out])


def seen_formats(count: int) -> list[int]:
    return list(_SEEN[:count])


def unseen_formats(count: int) -> list[int]:
    """The same for every run, so that two can be compared. Drawn, as neighbours are alike."""
    wide = [number for number in WIDE_FORMATS if number not in _SEEN]
    Random(0).shuffle(wide)
    return sorted(wide[:count])


def measured_formats(settings: Settings) -> list[int]:
    return seen_formats(settings.seen_formats) + unseen_formats(settings.unseen_formats)
