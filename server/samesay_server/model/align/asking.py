"""Puts items to a model in several formats, and reads the replies as the proxy would."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from filelock import FileLock
from pydantic import TypeAdapter
from transformers import PreTrainedModel

from samesay.errors import SamesayError
from samesay.formats import CANONICAL, FORMATS
from samesay.formats.names import template_name
from samesay_monitor.files import write_text
from samesay_server.model.decoding import Call, calls_of, decode, reader_of
from samesay_server.model.engine import onednn
from samesay_server.model.engine.batch import Batch, can_batch
from samesay_server.model.openings import Openings
from samesay_server.model.prompts import Item

# Given a stage's name and how many of how many steps are done, yields what to call after each.
Progress = Callable[[str, int, int], AbstractContextManager[Callable[[], None]]]

_ALTERNATIVES = 10
_ITEMS_AT_ONCE = 2048  # A call holds its tokens' alternatives until it is read.
# Tokens in a batch, times the numbers that the model holds for each: its width times its depth.
_CPU_BATCH, _GPU_BATCH = 2**25, 2**29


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
    model: PreTrainedModel
    max_tokens: int
    progress: Progress
    memory: Path | None = None  # a folder for the replies of this one model, so as to ask once

    def __post_init__(self) -> None:
        if not can_batch(self.model):
            raise SamesayError(
                f"Cannot align {self.model.name_or_path}, whose layers are not all plain attention."
            )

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
            write_text(path, json.dumps(asked, default=asdict))
            return asked

    @torch.no_grad()
    def _ask(
        self, stage: str, items: Sequence[Item], formats: Sequence[int], chances: bool
    ) -> list[Asked]:
        asked: list[Asked] = []
        total = sum(len(self._calls(item, formats, chances)) for item in items)
        openings = Openings(self.model)
        with self.progress(stage, 0, total) as advance, onednn.borrowed(self.model):
            for start in range(0, len(items), _ITEMS_AT_ONCE):
                some = items[start : start + _ITEMS_AT_ONCE]
                calls = [self._calls(item, formats, chances) for item in some]
                for group in self._groups([call for each in calls for call in each.values()]):
                    decode(Batch(self.model, openings.rows([call.prompt for call in group])), group)
                    for _ in group:
                        advance()
                asked += map(_read, some, calls)
        return asked

    def _calls(self, item: Item, formats: Sequence[int], chances: bool) -> dict[int, Call]:
        # A format is not unseen for an item that it writes as one of the training formats does.
        trained = set(map(item.tokens, FORMATS))
        formats = [n for n in formats if n in FORMATS or item.tokens(n) not in trained]
        own = None if item.trial.task else item.cap  # a question's is only replay's default
        limit = min(self.max_tokens, own or self.max_tokens)
        return calls_of(item, formats, limit, _ALTERNATIVES if chances else 0)

    def _groups(self, calls: Sequence[Call]) -> Iterator[list[Call]]:
        """By length, so that there is little padding."""
        config = self.model.config.get_text_config()
        room = _GPU_BATCH if self.model.device.type == "cuda" else _CPU_BATCH
        tokens = room // (config.hidden_size * config.num_hidden_layers)
        group: list[Call] = []
        for call in sorted(calls, key=lambda call: len(call.prompt)):
            if group and (len(group) + 1) * len(call.prompt) > tokens:
                yield group
                group = []
            group.append(call)
        if group:
            yield group


def _read(item: Item, calls: dict[int, Call]) -> Asked:
    reader = reader_of(item, calls)
    said = {}
    for number, call in sorted(calls.items()):
        reply, reading = call.reply, reader.read(call.reply)
        chances = dict(reading.alternatives)
        said[number] = Said(reading.answer, reply.text, not reply.truncated, chances)
    gold = item.gold and (reader.normalize(item.gold) or item.gold)
    return Asked(_template(item), gold, said)


def _template(item: Item) -> str:
    """Items that share this are taken to share their possible answers, and any bias among them."""
    if task := item.trial.task:
        return f"{task}: {', '.join(item.choices) if task == 'label' else len(item.choices)}"
    return template_name(item.prompted.skeleton())
