"""A model's figures before and after: seen and unseen items by seen and unseen formats."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from samesay.formats import FORMATS
from samesay_monitor.report.estimates import Estimate, Floats, Mean, estimate, resamples
from samesay_monitor.report.scores import PairedTally, Scores, ScoreTally, score
from samesay_server.model.align.asking import Asked

Kind = Literal["seen", "unseen"]
Answers = Sequence[str | None]  # one item's, in each format

_SHOWN_ANSWERS = 10


@dataclass(frozen=True, slots=True)
class Figures:
    scores: Scores
    kappa: Estimate | None
    unparsed: Estimate | None
    shares: dict[str, float]  # of all replies, for the commonest answers


@dataclass(frozen=True, slots=True)
class Cell:
    items: Kind
    formats: Kind
    count: int  # of items
    before: Figures
    after: Figures
    change: Scores  # over the items that have the figure on both sides


def cells(items: Kind, before: Sequence[Asked], after: Sequence[Asked]) -> list[Cell]:
    asked = sorted({number for item in before for number in item.formats})
    kinds: dict[Kind, list[int]] = {
        "seen": [number for number in asked if number in FORMATS],
        "unseen": [number for number in asked if number not in FORMATS],
    }
    found = []
    for kind, formats in kinds.items():
        paired = PairedTally()
        for pair in zip(before, after, strict=True):
            paired.add(*(score(item.answers(formats), item.gold) for item in pair))
        old, new = _figures(before, formats), _figures(after, formats)
        found.append(Cell(items, kind, len(before), old, new, paired.result().change))
    return found


def _figures(items: Sequence[Asked], formats: Sequence[int]) -> Figures:
    answers = [item.answers(formats) for item in items]
    scores, unparsed = ScoreTally(), Mean()
    for item, given in zip(items, answers, strict=True):
        scores.add(score(given, item.gold))
        unparsed.add(given.count(None) / len(given) if given else None)
    counts = Counter(answer for given in answers for answer in given if answer is not None)
    replies = sum(map(len, answers))
    shares = {answer: times / replies for answer, times in counts.most_common(_SHOWN_ANSWERS)}
    agreement = kappa(zip((item.template for item in items), answers, strict=True))
    return Figures(scores.result(), agreement, unparsed.result(), shares)


def kappa(items: Iterable[tuple[str, Answers]]) -> Estimate | None:
    """Fleiss's, from each item's template and answers. One answer to a template has none.

    Chance is taken within a template, or giving each template its one answer would pass for skill.
    """
    parsed = (
        (name, tuple(sorted(one for one in given if one is not None))) for name, given in items
    )
    kinds = Counter((name, given) for name, given in parsed if len(given) > 1)
    columns = sorted({(name, answer) for name, given in kinds for answer in given})
    if len(columns) == len({name for name, _ in columns}):
        return None
    agreement = np.array([score(given, None).pairwise for _, given in kinds])
    belongs = np.array([[name == other for other, _ in columns] for name, _ in kinds])
    shares = belongs * [[given.count(one) / len(given) for _, one in columns] for _, given in kinds]

    def corrected(weights: Floats) -> Floats:
        by_chance = np.sum((weights @ shares) ** 2 / np.maximum(weights @ belongs, 1e-9), axis=-1)
        gain: Floats = (weights @ agreement - by_chance) / np.maximum(1 - by_chance, 1e-9)
        return gain

    counts = list(kinds.values())
    drawn = np.concatenate([corrected(weights) for weights in resamples(counts)])
    value = float(corrected(np.array(counts) / sum(counts)))
    return estimate(value, drawn, sum(counts), least=-1.0)
