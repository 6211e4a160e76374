"""Chooses the scale of a single answer. A mention counts only where the prompt asked for one."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from samesay.answers.labels import (
    TRUE_FALSE,
    YES_NO,
    Booleans,
    Labels,
    OpenLabels,
    is_interjection,
    word_count,
)
from samesay.answers.numbers import EXPRESSION, Numbers
from samesay.answers.objects import Node
from samesay.answers.offers import Offer
from samesay.answers.options import Options
from samesay.answers.prose import EDGE, is_refusal, locate, stated
from samesay.answers.rule import AnswerRule
from samesay.answers.scale import CLOSERS, Found, Scale, fold
from samesay.answers.values import normal_value

_UNLISTED_OPTIONS = 10  # with no list to go by, the letters A to J
_SHORT_REPLY = 30  # words
_CODE = re.compile(r"```\w+\n|[(=;<{]")
_DIGIT = re.compile(r"\d")
_FIGURES = re.compile(r"[\d ,.]+")
_WITH_NUMBER = re.compile(r"\b\d")
_SUM = re.compile(r"= ?\\?[-$]?\d|\d (?:[+*×/x-]|plus|minus|times|divided by) \$?\d|\d\*\*")
_LETTERED = re.compile(r"[(*]*[A-H](?:[.)][ *][^\n]{1,100}|(?:(?:, ?| or | and )[A-H])+\.?)")
_PREDICATE = re.compile(
    r"(?:\b(?:is|are|as|was|be|seems|es|est|ist)(?: an?| \w+ly)? |[*\"':是]\s?)\Z"
)


def ruled_scale(
    rule: AnswerRule, offer: Offer, text: str, *, cut_out: bool = False
) -> Scale | None:
    """The scale that a rule names. With `cut_out`, a pattern or path isolates the answer."""
    if rule.kind == "option":
        return Options(rule.choices or offer.options)
    if rule.kind == "boolean":
        return Booleans(YES_NO if set(map(fold, rule.choices)) == set(YES_NO) else TRUE_FALSE)
    if rule.kind == "number":
        return Numbers(one_digit=len(text) == 1 and offer.asks_one_digit)
    if rule.choices:
        labels = Labels.of(rule.choices)
        lettered = rule.kind == "auto" and (
            set(map(fold, offer.options)) == set(labels.spellings.values())
            or (not locate(labels, text, False) and locate(Options(rule.choices), text, False))
        )
        return Options(rule.choices) if lettered else labels
    if rule.kind != "label":
        return None
    if not cut_out and (offered := _named_list(offer, text)):
        return Labels.of(offered, others=partial(offer.admits, offered))
    first = None if cut_out else stated(OpenLabels(), text)
    return OpenLabels(first.answer if first else "")


def guess_scale(offer: Offer, text: str, truncated: bool) -> Scale | None:
    """The scale of a reply in prose, or None for free text."""
    if "```" in text and (_CODE.search(text) or not _is_short(text)):
        return None
    # An essay is not searched throughout: an answer that it has shows near one of its ends.
    if len(text) > 4 * EDGE and not guess_scale(offer, _edges(text), truncated):
        return None
    if offer.options:
        options = Options(offer.options)
        loosely = not offer.asks_writing
        if locate(options, text, False, sentences=loosely):
            return options
        other = _plain_scale(offer, text)
        if loosely and (not other or other.kind == "option") and (truncated or _is_short(text)):
            return options
    if not text or is_refusal(text):
        return next((_list_scale(offer, labels) for labels in offer.label_lists()), None)
    return _plain_scale(offer, text) or _label_scale(offer, text) or _asked_scale(offer, text)


def guess_value_scale(
    offer: Offer, node: Node, labels: Sequence[str], is_answer: bool
) -> Scale | None:
    """The scale of the one counted field of an object, or None to compare it as it stands."""
    if not isinstance(node.value, str) or node.is_null:
        return None
    if labels:
        return None if normal_value(node.value) != fold(node.value) else Labels.of(labels)
    if offer.options and locate(Options(offer.options), node.value, False):
        return Options(offer.options)
    if not is_answer:
        label = normal_value(node.value)
        offered = next((labels for labels in offer.label_lists() if label in labels), ())
        # Whatever a field holds is what the caller's code will get.
        return Labels.of(offered, others=str.isalpha) if offered and label.isalpha() else None
    if EXPRESSION.fullmatch(node.value.strip()):
        return Numbers()
    return _plain_scale(offer, node.value.strip()) or _label_scale(offer, node.value.strip())


def _edges(text: str) -> str:
    return f"{text[:EDGE]} {text[-EDGE:]}"


def _is_short(text: str) -> bool:
    return len(text) < 400 and word_count(text) <= _SHORT_REPLY


def _plain_scale(offer: Offer, text: str) -> Scale | None:
    """The scale of a reply that leaves no doubt, whatever the prompt."""
    letters = Options(count=_UNLISTED_OPTIONS)
    if stated(letters, text) or _LETTERED.fullmatch(text):
        return letters
    if found := stated(Booleans(), text):
        return _booleans(offer, text[found.start : found.end])
    if stated(Numbers(), text):
        return Numbers(one_digit=len(text) == 1 and offer.asks_one_digit)
    return None


def _booleans(offer: Offer, spelled: str) -> Scale:
    if offered := next(filter(_is_polar, offer.label_lists()), None):
        return _list_scale(offer, offered)
    return Booleans(TRUE_FALSE if fold(spelled) in ("true", "false") else YES_NO)


def _is_polar(labels: Iterable[str]) -> bool:
    return {"yes", "no"} <= set(labels) or {"true", "false"} <= set(labels)


def _list_scale(offer: Offer, labels: Sequence[str]) -> Scale:
    if len(labels) == 2 and _is_polar(labels):
        return Booleans(YES_NO if "yes" in labels else TRUE_FALSE)
    return Labels.of(labels, others=partial(offer.admits, labels))


def _named_list(offer: Offer, text: str) -> tuple[str, ...]:
    """The prompt's list of labels from which the reply takes its answer."""
    words = text.lower().replace("_", " ").replace("-", " ")
    for labels in offer.label_lists():
        if not any(label.replace("_", " ").replace("-", " ") in words for label in labels):
            continue
        scale = Booleans() if len(labels) == 2 and _is_polar(labels) else Labels.of(labels)
        if stated(scale, text):
            return labels
        if len(text) > 1500 or offer.asks_writing:
            continue
        found = locate(scale, text, False)
        # A short reply that denies a label, or names two, is a failed answer and not an essay.
        named = [found] if found else scale.mentions(text, 0, len(text)) if _is_short(text) else []
        if any(_is_verdict(text, one) for one in named):
            return labels
    return ()


def _is_verdict(text: str, found: Found) -> bool:
    """Whether a label stands as a judgement ("it is positive"), not as a word among others."""
    before, after = text[: found.start], text[found.end :]
    if len(before) > 100 and len(after) > 100:
        return False
    ends_clause = after[:1] in CLOSERS.replace(" ", "")
    return (ends_clause and (_is_short(text) or not before)) or bool(
        _PREDICATE.search(before[-30:])
    )


def _label_scale(offer: Offer, text: str) -> Scale | None:
    if labels := _named_list(offer, text):
        return _list_scale(offer, labels)
    if is_interjection(text):
        return next((_list_scale(offer, labels) for labels in offer.label_lists()), None)
    found = stated(OpenLabels(), text)
    if not found or offer.asks_writing or text.endswith(("!", "！")):
        return None
    # A small model may copy out the prompt's "Text: ..." line instead of judging it.
    if ":" in text and offer.contains(text) and (offered := next(offer.label_lists(), None)):
        return _list_scale(offer, offered)
    # As labels, "1 000" and "1000" would be two answers.
    if (_WITH_NUMBER.search if offer.asks_quantity else _FIGURES.fullmatch)(found.answer):
        return Numbers()
    if word_count(found.answer) > 1 and text.endswith(".") and not found.start:
        return OpenLabels(found.answer) if text.istitle() else None
    return OpenLabels(found.answer)


def _asked_scale(offer: Offer, text: str) -> Scale | None:
    """The scale of a reply that reads as an answer only because of the question."""
    if offer.asks_writing:
        return None
    found = locate(Booleans(), text, False, sentences=False)
    if found and (offer.asks_yes_or_no or any(map(_is_polar, offer.label_lists()))):
        return _booleans(offer, text[found.start : found.end])
    # An essay holds numbers too, but does no sums with them.
    numeric = (_DIGIT if _is_short(text) else _SUM).search(text)
    return Numbers() if numeric and offer.asks_quantity else None
