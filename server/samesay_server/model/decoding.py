"""Greedy replies to an item's formats, each decoded only until its answer is settled."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from samesay.answers import Reader, Reply
from samesay.formats import CANONICAL
from samesay.wire.codec import Json, as_list
from samesay_server.model.engine.batch import Batch, Unbatched
from samesay_server.model.engine.generation import Generation, Prompt, Token
from samesay_server.model.engine.requests import Body
from samesay_server.model.prompts import Item

# Short of one of these, "A" may yet become "A or B".
_PAUSE = re.compile(r'[.!。}\n][\s"*]*\Z')
_BRACKET = re.compile(r"[{\[]")


class Call:
    """One prompt, and its reply so far."""

    def __init__(self, item: Item, prompt: Prompt, max_tokens: int, alternatives: int) -> None:
        stop = item.trial.request.get("stop")
        stops = [text for text in as_list(stop) or [stop] if isinstance(text, str)]
        limit = min(max_tokens, item.vocabulary.context - len(prompt))
        self._item = item
        self._generation = Generation(0, prompt, Body.model_construct(stop=stops), limit, 0)
        self.prompt = prompt
        self.alternatives = alternatives  # of each token; with none, no token is kept
        self.reply = Reply(truncated=True)

    def add(self, ids: Sequence[int], logprobs: Sequence[float]) -> bool:
        """Takes the likeliest next tokens, the best first. Returns whether to go on."""
        token = self._item.vocabulary.token
        top = tuple(map(token, ids[: self.alternatives], logprobs))
        if not (piece := self._generation.add(token(ids[0], logprobs[0], top))):
            return True
        self.reply = Reply(
            self.reply.text + piece.text,
            tokens=[*self.reply.tokens, *map(_entry, piece.tokens if top else ())],
            truncated=piece.finish != "stop",
        )
        return not (self._generation.done or self._is_settled())

    def _is_settled(self) -> bool:
        if not _PAUSE.search(self.reply.text) or _has_open_json(self.reply.text):
            return False
        reading = self._item.reader(self.reply).read(replace(self.reply, tokens=()))
        return reading.answer is not None and not reading.after_reasoning


def calls_of(
    item: Item, formats: Iterable[int], max_tokens: int, alternatives: int
) -> dict[int, Call]:
    """Of the formats that write the same prompt, only the first has a call."""
    first_to_write: dict[Prompt, int] = {}
    for number in (CANONICAL, *formats):
        first_to_write.setdefault(item.tokens(number), number)
    return {
        number: Call(item, prompt, max_tokens, alternatives)
        for prompt, number in first_to_write.items()
    }


def decode(batch: Batch | Unbatched, calls: Sequence[Call]) -> None:
    """Fills in the replies. The batch has just read the calls' prompts."""
    width = max(1, *(call.alternatives for call in calls))
    while True:
        best = batch.logits.log_softmax(-1).topk(width)
        ids, logprobs = best.indices.tolist(), best.values.tolist()
        going = [row for row, call in enumerate(calls) if call.add(ids[row], logprobs[row])]
        if not going:
            return
        if len(going) < len(calls):
            batch.keep(going)
            calls = [calls[row] for row in going]
        batch.extend([ids[row][:1] for row in going])


def reader_of(item: Item, calls: Mapping[int, Call]) -> Reader:
    """As in the proxy, the reply to the canonical prompt settles how all are read."""
    return item.reader(next((call.reply for call in calls.values() if call.reply.text), Reply()))


def _has_open_json(text: str) -> bool:
    """Its first value may pass for the answer, though the fields that count are yet to come."""
    if not (bracket := _BRACKET.search(text)):
        return False
    try:
        json.JSONDecoder().raw_decode(text, bracket.start())
    except (ValueError, RecursionError):
        return True
    return False


def _entry(token: Token) -> Json:
    others = list(map(_entry, token.alternatives))
    return {"token": token.text, "logprob": token.logprob, "top_logprobs": others}
