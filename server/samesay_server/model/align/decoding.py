"""Greedy replies to many prompts at once, each decoded no further than its answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import torch
from transformers import PreTrainedModel

from samesay.answers import Reply, Token
from samesay.errors import SamesayError
from samesay_server.model.engine.batch import Batch, Row, can_batch
from samesay_server.model.engine.generation import Prompt
from samesay_server.model.engine.vocabulary import Vocabulary

ALTERNATIVES = 10
# Tokens in a batch, times the numbers that the model holds for each: its width times its depth.
_CPU_BATCH, _GPU_BATCH = 2**25, 2**29
_PAUSE = re.compile(r"(?:[.!。}]|\n)\s*\Z")


@dataclass(slots=True)
class Call:
    """A prompt, and its reply so far."""

    prompt: Prompt
    limit: int
    stops: Sequence[str]
    settles: Callable[[Reply], bool]  # whether an unfinished reply already holds its answer
    spelled: bytes = b""
    tokens: list[Token] = field(default_factory=list)
    ended: bool = False  # by itself

    def reply(self) -> Reply:
        text = self.spelled.decode(errors="replace")
        return Reply(text, tokens=self.tokens, truncated=not self.ended)


class Decoder:
    def __init__(self, model: PreTrainedModel, vocabulary: Vocabulary) -> None:
        if not can_batch(model):
            raise SamesayError(
                f"Cannot align {model.name_or_path}, whose layers are not all plain attention."
            )
        self._model = model
        self._token = cache(lambda id: vocabulary.token(id, 0.0))
        config = model.config.get_text_config()
        room = _GPU_BATCH if model.device.type == "cuda" else _CPU_BATCH
        self._batch_tokens = room // (config.hidden_size * config.num_hidden_layers)

    def decode(self, calls: Sequence[Call], advance: Callable[[], None], *, logprobs: bool) -> None:
        """Fills in the reply of each call."""
        for group in self._groups(calls):
            self._decode(group, logprobs)
            for _ in group:
                advance()

    def _groups(self, calls: Sequence[Call]) -> Iterator[list[Call]]:
        """By length, so that there is little padding."""
        group: list[Call] = []
        for call in sorted(calls, key=lambda call: len(call.prompt)):
            if group and (len(group) + 1) * len(call.prompt) > self._batch_tokens:
                yield group
                group = []
            group.append(call)
        if group:
            yield group

    @torch.no_grad()
    def _decode(self, calls: list[Call], logprobs: bool) -> None:
        batch = Batch(self._model, [Row(call.prompt, [], 0) for call in calls])
        for length in range(1, max(call.limit for call in calls) + 1):
            best = batch.logits.log_softmax(-1).topk(ALTERNATIVES if logprobs else 1)
            ids, scores = best.indices.tolist(), best.values.tolist()
            going = []
            for row, call in enumerate(calls):
                if logprobs:
                    call.tokens.append(self._entry(ids[row], scores[row]))
                if self._goes_on(call, ids[row][0]) and length < call.limit:
                    going.append(row)
            if not going:
                return
            if len(going) < len(calls):
                batch.keep(going)
                calls = [calls[row] for row in going]
            batch.extend([ids[row][:1] for row in going])

    def _goes_on(self, call: Call, id: int) -> bool:
        token = self._token(id)
        call.ended = token.ends_reply
        if not (token.special or token.ends_reply):
            call.spelled += token.bytes
        for stop in call.stops:
            call.spelled, found, _ = call.spelled.partition(stop.encode(errors="replace"))
            call.ended |= bool(found)
        if call.ended:
            return False
        reply = call.reply()
        return not (_PAUSE.search(reply.text) and call.settles(reply))

    def _entry(self, ids: list[int], scores: list[float]) -> Token:
        top = [
            {"token": self._token(id).text, "logprob": score}
            for id, score in zip(ids, scores, strict=True)
        ]
        return {**top[0], "top_logprobs": top}
