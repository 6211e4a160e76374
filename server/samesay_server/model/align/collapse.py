"""Tells a model that has given up, and so is perfectly consistent, from data that is unbalanced."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from samesay_monitor.intervals import wilson
from samesay_monitor.report.tables import percent
from samesay_server.model.align.asking import Asked

NEARLY_ALL = 0.9
_LEAST_UNSEEN = 20  # to be judged alone: fewer may well share one answer
_LEFT = 0.25  # of the other answers' due share, less than this is left in a collapse


def collapse(
    before: Sequence[Asked], after: Sequence[Asked], taught: Sequence[str], seen: int = 0
) -> str | None:
    """What shows that the model has collapsed, if anything does. The `seen` items come first."""
    sign = _sign(before, after, taught)
    if sign or len(after) - seen < _LEAST_UNSEEN:
        return sign
    # It may have learnt the seen items by heart, and give one answer to all others.
    return _sign(before[seen:], after[seen:], taught)


def _sign(before: Sequence[Asked], after: Sequence[Asked], taught: Sequence[str]) -> str | None:
    lost, had_lost = _unparsed(after), _unparsed(before)
    if lost > 0.5 and (lost == 1 or wilson(lost * len(after), len(after))[0] > had_lost):
        return f"{percent(lost)} of its replies hold no answer, against {percent(had_lost)} before"
    # One template may collapse while another keeps the whole looking varied.
    templates = defaultdict[str, list[tuple[Asked, Asked]]](list)
    for old, new in zip(before, after, strict=True):
        templates[old.template].append((old, new))
    for pairs in templates.values():
        olds, news = zip(*pairs, strict=True)
        if sign := _one_answer(olds, news, taught if len(templates) == 1 else ()):
            return ("in one template, " if len(templates) > 1 else "") + sign
    return None


def _one_answer(before: Sequence[Asked], after: Sequence[Asked], taught: Sequence[str]) -> str:
    given = _answers(after)
    if not given:
        return ""
    favourite = max(dict.fromkeys(given), key=given.count)
    golds = [item.gold for item in after if item.gold is not None]
    # Without gold, the model should be as varied as it was, or as the labels that it was taught.
    witnesses = [golds] if 2 * len(golds) >= len(after) else [_answers(before), taught]
    due = max(_others(answers, favourite) for answers in witnesses)
    left = _others(given, favourite)
    beyond_chance = wilson(left * len(after), len(after))[1] < due
    if left > 1 - NEARLY_ALL or left >= _LEFT * due or not beyond_chance:
        return ""
    return (
        f"{percent(1 - left)} of its answers are {favourite!r}, "
        f"where about {percent(1 - due)} should be"
    )


def _answers(items: Iterable[Asked]) -> list[str]:
    return [said.answer for item in items for said in item.formats.values() if said.answer]


def _others(answers: Sequence[str], favourite: str) -> float:
    others = [answer.casefold() != favourite.casefold() for answer in answers]
    return fmean(others) if others else 0.0


def _unparsed(items: Iterable[Asked]) -> float:
    return fmean(said.answer is None for item in items for said in item.formats.values())
