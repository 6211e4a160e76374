"""Labels with no gold: what the model itself says, once the formats' noise and its bias are gone.

A plain majority repeats the model's bias, and training on it drifts towards one answer. Centring
judges each item against the others of its template instead (batch calibration).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from samesay_server.model.align.asking import Asked, Said

Chances = dict[str, float]

_FLOOR = 1e-4  # for an answer that is not among a token's likeliest alternatives
_LEAST_TO_CENTRE = 6
_CLOSED = 0.9  # the share of all probability that a closed set of answers holds


def own_labels(asked: Sequence[Asked], kept: float, *, centre: bool) -> list[str | None]:
    """An answer for each item, or None for one that is left out."""
    templates = defaultdict[str, dict[int, Chances]](dict)
    for place, item in enumerate(asked):
        if answered := [said for said in item.formats.values() if said.answer is not None]:
            templates[item.template][place] = _average(answered)
    labels: list[str | None] = [None] * len(asked)
    for items in templates.values():
        scores, closed = items, _closed_set(list(items.values()))
        if closed and centre:
            scores = _centred(items, closed)
        # Each answer keeps its share, or the surest items would be all of the favoured one.
        ranked = defaultdict[str, list[tuple[float, int, str]]](list)
        for place, chances in scores.items():
            answer = max(chances, key=chances.__getitem__)
            ranked[answer if closed else ""].append((-chances[answer], place, answer))
        for rivals in ranked.values():
            for _, place, answer in sorted(rivals)[: math.ceil(kept * len(rivals))]:
                labels[place] = answer
    return labels


def _average(answered: Sequence[Said]) -> Chances:
    total = defaultdict[str, float](float)
    for said in answered:
        for answer, chance in _normal(said.chances or {str(said.answer): 1}).items():
            total[answer] += chance
    return _normal(total)


def _closed_set(items: Sequence[Chances]) -> list[str]:
    """The answers that most items weigh. Empty if answers differ by item, as numbers do."""
    counts = Counter(answer for chances in items for answer in chances)
    common = [answer for answer, count in counts.items() if count >= max(len(items) / 20, 3)]
    held = fmean(sum(chances.get(answer, 0) for answer in common) for chances in items)
    return common if len(items) >= _LEAST_TO_CENTRE and held >= _CLOSED else []


def _centred(items: dict[int, Chances], closed: list[str]) -> dict[int, Chances]:
    # A plain mean, unlike that of the logarithms, cannot overturn a sure answer.
    priors = {
        answer: fmean(max(each.get(answer, 0), _FLOOR) for each in items.values())
        for answer in closed
    }
    # An answer that is never in the running would win, on noise, against its own tiny prior.
    least = 0.1 / len(closed)
    return {
        place: _normal({key: p / max(priors.get(key, 1), least) for key, p in chances.items()})
        for place, chances in items.items()
    }


def _normal(weights: Chances) -> Chances:
    total = sum(weights.values()) or 1
    return {answer: weight / total for answer, weight in weights.items()}
