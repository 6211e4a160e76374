"""Puts items to a model in several formats, and reads the replies as the proxy would."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from samesay.answers import Reply
from samesay.formats import CANONICAL
from samesay.formats.names import template_name
from samesay.wire.codec import as_list
from samesay_server.model.align.decoding import Call, Decoder
from samesay_server.model.align.files import drafted
from samesay_server.model.prompts import Item

# Given a stage's name and how many of how many steps are done, yields what to call after each.
Progress = Callable[[str, int, int], AbstractContextManager[Callable[[], None]]]

_CAPS = ("max_completion_tokens", "max_tokens", "max_output_tokens")


@dataclass(frozen=True, slots=True)
class Said:
    answer: str | None
    text: str
    ended: bool  # by itself, and not because the answer was settled or the tokens ran out
    chances: dict[str, float]  # of each answer, if they were asked for


@dataclass(frozen=True, slots=True)
class Asked:
    """One item's replies."""

    template: str
    gold: str | None  # in the normal form of the answers
    formats: dict[int, Said]  # of those that write the same prompt, only the first

    def answers(self, formats: Sequence[int]) -> list[str | None]:
        return [self.formats[number].answer for number in formats if number in self.formats]


@dataclass(frozen=True, slots=True)
class Asker:
    decoder: Decoder
    max_tokens: int
    progress: Progress
    memory: Path | None = None  # a folder for the replies of this one model, so as to ask once

    def ask(
        self, stage: str, items: Sequence[Item], formats: Sequence[int], *, chances: bool = False
    ) -> list[Asked]:
        """The canonical format is always asked, since its reply settles how all are read."""
        if self.memory is None:
            return self._ask(stage, items, formats, chances)
        prompts = [item.tokens(CANONICAL) for item in items]
        key = hashlib.sha256(repr((prompts, formats, chances, self.max_tokens)).encode())
        path = self.memory / f"{key.hexdigest()[:16]}.json"
        with FileLock(path.with_suffix(".lock")):
            if path.exists():
                return TypeAdapter(list[Asked]).validate_python(json.loads(path.read_bytes()))
            asked = self._ask(stage, items, formats, chances)
            with drafted(path) as draft:
                draft.write_text(json.dumps(asked, default=asdict))
            return asked

    def _ask(
        self, stage: str, items: Sequence[Item], formats: Sequence[int], chances: bool
    ) -> list[Asked]:
        calls = [self._calls(item, [CANONICAL, *formats]) for item in items]
        every = [call for by_format in calls for call in by_format.values()]
        with self.progress(stage, 0, len(every)) as advance:
            self.decoder.decode(every, advance, logprobs=chances)
        return [_read(item, by_format) for item, by_format in zip(items, calls, strict=True)]

    def _calls(self, item: Item, formats: Sequence[int]) -> dict[int, Call]:
        request = item.trial.request
        stop = request.get("stop")
        stops = [text for text in as_list(stop) or [stop] if text and isinstance(text, str)]
        # A question's own cap is only replay's default.
        own = [] if item.trial.task else [request.get(key) for key in _CAPS]
        limit = min([self.max_tokens, *(cap for cap in own if isinstance(cap, int) and cap > 0)])

        def settles(reply: Reply) -> bool:
            reading = item.reader(reply).read(reply)
            return reading.answer is not None and not reading.after_reasoning

        first_to_write = {item.tokens(number): number for number in reversed(formats)}
        return {
            number: Call(prompt, min(limit, item.vocabulary.context - len(prompt)), stops, settles)
            for prompt, number in first_to_write.items()
        }


def _read(item: Item, calls: dict[int, Call]) -> Asked:
    reader = item.reader(calls[CANONICAL].reply())
    said = {}
    for number, call in sorted(calls.items()):
        reply = call.reply()
        reading = reader.read(reply)
        said[number] = Said(reading.answer, reply.text, call.ended, dict(reading.alternatives))
    gold = item.gold and (reader.normalize(item.gold) or item.gold)
    return Asked(_template(item), gold, said)


def _template(item: Item) -> str:
    """Items that share this are taken to share their possible answers, and any bias among them."""
    if task := item.trial.task:
        return f"{task}: {', '.join(item.choices) if task == 'label' else len(item.choices)}"
    return template_name(item.prompted.skeleton())
