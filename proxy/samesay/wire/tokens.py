"""Logprobs in a small form, for open streams and stored runs."""

import marshal
from collections.abc import Iterable, Sequence
from typing import Any

from samesay.answers import Token
from samesay.wire.codec import as_objects

# An answer that comes later than this follows reasoning, where its probability says little.
MAX_TOKENS = 256
# The logprobs of a reply with more tokens than this cost more than all else that we do with it.
LONG_REPLY = 1024


def pack_token(token: Token) -> list[tuple[Any, Any]]:
    """Pairs of text and logprob: the token's own, then its alternatives."""
    entries = [token, *as_objects(token.get("top_logprobs"))]
    return [(entry.get("token"), entry.get("logprob")) for entry in entries]


def unpack_token(pairs: Iterable[Sequence[Any]]) -> Token:
    first, *rest = [{"token": text, "logprob": logprob} for text, logprob in pairs]
    return {**first, "top_logprobs": rest}


class TokenLog:
    """A parsed token takes about 3 kB and a packed one 150 bytes: it counts with 1,000 streams."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []

    @property
    def full(self) -> bool:
        return len(self._packed) >= MAX_TOKENS

    def extend(self, tokens: Iterable[Token]) -> None:
        self._packed += [marshal.dumps(pack_token(token)) for token in tokens]

    def tokens(self) -> list[Token]:
        return [unpack_token(marshal.loads(packed)) for packed in self._packed]
