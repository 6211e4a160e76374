"""Between text and tokens: prompts to ids, and each id to its exact bytes."""

import re
from functools import cache
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.convert_slow_tokenizer import bytes_to_unicode

from samesay.errors import RequestError
from samesay_server.model.engine.generation import Prompt, Token
from samesay_server.model.engine.requests import Message

BYTE_FALLBACK = re.compile(r"<0x([0-9A-F]{2})>")
UNSTATED_CONTEXT = 2048


class Vocabulary:
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        config = model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", UNSTATED_CONTEXT)
        self.chats = bool(tokenizer.chat_template)
        self._tokenizer: Any = tokenizer
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._special = set(tokenizer.all_special_ids)
        letters = bytes_to_unicode()  # type: ignore[no-untyped-call]
        self._byte_of = {letter: byte for byte, letter in letters.items()}
        # SentencePiece drops the space that opens a text, so tokens are decoded after this one.
        self._anchor = tokenizer.encode("a", add_special_tokens=False)
        self._anchor_length = len(self._decode(self._anchor))
        self._bytes = cache(self._spell)  # bounded by the vocabulary

    def encode_chat(self, messages: list[Message]) -> Prompt:
        if not self.chats:
            message = "This model has no chat template. Use /v1/completions, or an instruct model."
            raise RequestError(message, "no_chat_template", param="messages")
        turns = [message.for_template() for message in messages]
        try:
            text = self._tokenizer.apply_chat_template(
                turns, add_generation_prompt=True, tokenize=False
            )
        except TemplateError as error:
            message = f"The model's chat template refused the messages: {error}"
            raise RequestError(message, "invalid_value", param="messages") from error
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def encode(self, text: str) -> Prompt:
        return tuple(self._tokenizer.encode(text, verbose=False))

    def encode_reply(self, text: str, *, ended: bool) -> list[int]:
        """As the model would write it after a prompt."""
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return [*ids, self._tokenizer.eos_token_id] if ended else ids

    def token(self, id: int, logprob: float, alternatives: tuple[Token, ...] = ()) -> Token:
        special, ends_reply = id in self._special, id in self._ends
        return Token(id, self._bytes(id), logprob, alternatives, special, ends_reply)

    def _spell(self, id: int) -> bytes:
        text = self._decode([*self._anchor, id])[self._anchor_length :]
        if "\N{REPLACEMENT CHARACTER}" not in text:
            return text.encode()
        # Part of a character. Its bytes survive only in the vocabulary's own spelling.
        spelling = self._tokenizer.convert_ids_to_tokens(id)
        if fallback := BYTE_FALLBACK.fullmatch(spelling):
            return bytes.fromhex(fallback[1])
        if set(spelling) <= self._byte_of.keys():
            return bytes(self._byte_of[letter] for letter in spelling)
        return text.encode()

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))
