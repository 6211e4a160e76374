"""What each item is taught to reply.

A question gets the reply that its prompt asks for. A logged request gets one in the model's own
words, since its caller parses the reply and the adapter must not change its shape.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

from samesay.answers import Reply
from samesay.errors import SamesayError
from samesay.formats import CANONICAL
from samesay_server.model.align.asking import Asked, Asker
from samesay_server.model.align.labels import own_labels
from samesay_server.model.align.settings import Method, Settings
from samesay_server.model.align.split import seen_formats
from samesay_server.model.prompts import Item

_COMMONEST = 8  # how many of a template's replies are tried as a wording

Wording = tuple[str, str, bool]  # a reply's text, its answer, and whether it ended by itself


@dataclass(frozen=True, slots=True)
class Example:
    item: int  # its place among the training items
    answer: str
    reply: list[int]
    decision: int  # how many tokens of the reply come before the answer


def ask_for_labels(asker: Asker, items: Sequence[Item], settings: Settings) -> list[Asked]:
    """The base model's replies, as far as `examples` needs them."""
    if settings.method is Method.UNLABELLED:
        return asker.ask("Labelling", items, seen_formats(settings.label_formats), chances=True)
    if all(item.trial.task for item in items):
        return []
    return asker.ask("Learning the replies' wording", items, [CANONICAL])


def examples(items: Sequence[Item], asked: Sequence[Asked], settings: Settings) -> list[Example]:
    if settings.method is Method.UNLABELLED:
        labels = own_labels(asked, settings.kept, centre=settings.centre)
    else:
        labels = [item.gold for item in items]
    wordings = defaultdict[str, Counter[Wording]](Counter)
    for one in asked:
        wordings[one.template].update(_wordings(one))
    found = []
    for place, (item, label) in enumerate(zip(items, labels, strict=True)):
        if label is None:
            continue
        if item.trial.task:
            wording: Wording | None = _as_asked_for(item, label)
        else:
            wording = _in_own_words(item, label, asked[place], wordings[asked[place].template])
        if wording:
            found.append(_example(place, item, *wording))
    if len(found) < 2:
        raise SamesayError(
            f"Only {len(found)} of the {len(items):,} training items can be taught an answer. "
            "The model's replies must hold a label, an option, a number or JSON within "
            f"{settings.max_tokens} tokens: raise --max-tokens, or set `answer` in a config file."
        )
    return found


def _wordings(asked: Asked) -> list[Wording]:
    return [(one.text, one.answer, one.ended) for one in asked.formats.values() if one.answer]


def _as_asked_for(item: Item, answer: str) -> Wording:
    if item.trial.task == "label":  # the reader gives labels in lower case
        answer = next((text for text in item.choices if text.casefold() == answer), answer)
    if not item.vocabulary.chats:
        return f" {answer}\n\n", answer, False
    return answer if item.trial.task == "label" else json.dumps({"Answer": answer}), answer, True


def _in_own_words(item: Item, label: str, own: Asked, usual: Counter[Wording]) -> Wording | None:
    first = own.formats[CANONICAL]
    reader = item.reader(Reply(first.text, truncated=not first.ended))
    answer = reader.normalize(label) or label
    # A reply that came only once may speak of its own item, and so cannot serve for another.
    common = [wording for wording, count in usual.most_common(_COMMONEST) if count > 2]
    for text, ended in _rewordings([*common, *_wordings(own)], answer, label):
        if reader.read(Reply(text, truncated=not ended)).answer == answer:
            return text, answer, ended
    return None


def _rewordings(wordings: Sequence[Wording], answer: str, label: str) -> Iterator[tuple[str, bool]]:
    """Replies that may give `answer`, the likeliest first."""
    yield from ((text, ended) for text, given, ended in wordings if given == answer)
    for text, given, ended in wordings:
        if match := _mention(given, text):
            cases = (str.lower, str.upper, str.capitalize)
            case = next((case for case in cases if case(match[0]) == match[0]), str)
            yield text[: match.start()] + case(answer) + text[match.end() :], ended
    yield label, True


def _mention(answer: str, text: str) -> re.Match[str] | None:
    mentions = re.finditer(rf"(?<!\w){re.escape(answer)}(?!\w)", text, re.IGNORECASE)
    return max(mentions, key=lambda match: (match[0] == answer, match.start()), default=None)


def _example(place: int, item: Item, text: str, answer: str, ended: bool) -> Example:
    encode = item.vocabulary.encode_reply
    reply = encode(text, ended=ended)
    mention = _mention(answer, text)
    opening = encode(text[: mention.start() if mention else 0], ended=False)
    decision = sum(takewhile(bool, map(eq, opening, reply[:-1])))
    return Example(place, answer, reply, decision)
