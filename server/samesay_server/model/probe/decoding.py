"""The greedy replies to one item, each decoded only until its answer is settled."""

from dataclasses import replace

from torch import Tensor

from samesay.answers import Reading, Reply
from samesay.formats import CANONICAL, FORMATS
from samesay.wire.codec import Json, as_count, as_list
from samesay.wire.dialect import TOP_LOGPROBS
from samesay_server.model.engine.generation import Generation, Prompt, Token
from samesay_server.model.engine.requests import Body
from samesay_server.model.engine.sampling import sample
from samesay_server.model.prompts import Item

MAX_TOKENS = 128  # for a request with no limit of its own

# Short of one of these, "A" may yet become "A or B".
_ENDINGS = (".", "!", "\n", "}", "。")


class Replies:
    def __init__(self, item: Item) -> None:
        self._item = item
        request = item.prompted.request
        stops = as_list(request.get("stop")) or [request.get("stop")]
        body = Body.model_construct(temperature=0, stop=[s for s in stops if isinstance(s, str)])
        cap = as_count(request.get(item.prompted.dialect.cap_key) or request.get("max_tokens"))
        self._canonical = item.tokens(CANONICAL)
        # Formats that write the same prompt share one reply.
        self.prompts = list(dict.fromkeys(map(item.tokens, FORMATS)))
        room = item.vocabulary.context - max(map(len, self.prompts))
        self._generations = {
            prompt: Generation(
                0, prompt, body, min(cap or MAX_TOKENS, room), self._alternatives(prompt)
            )
            for prompt in self.prompts
        }
        self._replies = {prompt: Reply(truncated=True) for prompt in self.prompts}

    def advance(self, prompt: Prompt, logits: Tensor) -> int | None:
        """Returns the reply's next token, or None if there is no need to go on."""
        generation = self._generations[prompt]
        if piece := generation.add(sample(logits, generation, self._item.vocabulary)):
            reply = self._replies[prompt]
            self._replies[prompt] = reply = Reply(
                reply.text + piece.text,
                tokens=[*reply.tokens, *map(_entry, piece.tokens)],
                truncated=piece.finish != "stop",
            )
            if generation.done or self._is_settled(reply):
                return None
        return generation.output[-1]

    def readings(self) -> list[Reading]:
        """By format."""
        replies = [self._replies[self._item.tokens(number)] for number in FORMATS]
        first = next((one for one in (replies[CANONICAL], *replies) if one.text), Reply())
        return list(map(self._item.reader(first).read, replies))

    def _alternatives(self, prompt: Prompt) -> int:
        """Only the canonical reply's confidence is used."""
        return TOP_LOGPROBS if prompt == self._canonical else 0

    def _is_settled(self, reply: Reply) -> bool:
        if not reply.text.rstrip(' "*').endswith(_ENDINGS):
            return False
        reading = self._item.reader(reply).read(replace(reply, tokens=()))
        return reading.answer is not None and not reading.after_reasoning


def _entry(token: Token) -> Json:
    others = list(map(_entry, token.alternatives))
    return {"token": token.text, "logprob": token.logprob, "top_logprobs": others}
