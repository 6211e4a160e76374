"""Learns from an upstream's errors which of our added fields it refuses."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from cachetools import TTLCache

from samesay.wire.codec import Json, as_object, as_text, decode_reply, is_error
from samesay.wire.sse import Framer

REMEMBER_SECONDS = 600

# llama.cpp answers 500 to some combinations of fields.
_REFUSAL_STATUSES = frozenset({400, 403, 422, 500})

# The words by which an error names each field. The first match wins, so the narrower come first.
_NAMED_BY = {
    "top_logprobs": re.compile(r"top_logprobs"),
    "stream_options": re.compile(r"stream_options|include_usage"),
    "logprobs": re.compile(r"logprobs"),
    "include": re.compile(r"logprobs|['\"`]include\b"),
    "temperature": re.compile(r"temperature"),
    "max_completion_tokens": re.compile(r"max_completion_tokens"),
    "store": re.compile(r"(?:['\"`]|: )store\b"),
}
_LEAST_NEEDED_FIRST = ("store", "stream_options", "logprobs", "include", "temperature")
# No field of ours lengthens a prompt or shortens a reply, and such a call may be billed.
_TOO_LONG = re.compile(r"max_\w*tokens|could not finish|context (?:length|size|window)")


class Blame(NamedTuple):
    """Fields to leave out of another try."""

    fields: frozenset[str]
    named: bool  # by the error itself; otherwise a guess


def _error(body: bytes) -> Json:
    envelope = decode_reply(body) or {}
    return as_object(envelope.get("error")) or envelope  # SGLang's is flat


def error_message(body: bytes) -> str:
    return as_text(_error(body).get("message")) or body[:4096].decode(errors="replace")


def out_of_quota(body: bytes) -> bool:
    """A 429 that no waiting will cure."""
    error = _error(body)
    return "insufficient_quota" in (error.get("type"), error.get("code"))


def blame(status: int, body: bytes, added: Collection[str]) -> Blame | None:
    """Which of the fields that we added an error may be about."""
    if status not in _REFUSAL_STATUSES:
        return None
    error = _error(body)
    param = as_text(error.get("param")).removeprefix("body.").partition(".")[0]
    message = error_message(body).lower()
    named = (f for f, words in _NAMED_BY.items() if f in added and words.search(message))
    if field := param if param in added else next(named, None):
        return Blame(_with_dependents(field), named=True)
    # An error that names no cause may still be ours, and must not fail a request that would work.
    if param or isinstance(error.get("code"), str) or status not in (400, 422):
        return None
    if _TOO_LONG.search(message):
        return None
    field = next((field for field in _LEAST_NEEDED_FIRST if field in added), None)
    return Blame(_with_dependents(field), named=False) if field else None


def blame_in_stream(opening: bytes, added: Collection[str]) -> Blame | None:
    """vLLM's engine checks some fields only after the 200, and opens the stream with its error."""
    if not added or b'"error"' not in opening:
        return None
    first = next((event.data for event in Framer().feed(opening) if event.data), b"")
    blamed = blame(400, first, added) if is_error(decode_reply(first) or {}) else None
    return blamed if blamed and blamed.named else None


def _with_dependents(field: str) -> frozenset[str]:
    return frozenset({field, "top_logprobs"} if field in ("logprobs", "include") else {field})


class Capabilities:
    """Refused fields by scope: the model, the credential, and what else a refusal depends on."""

    def __init__(self) -> None:
        self._refused: TTLCache[Hashable, frozenset[str]] = TTLCache(4096, REMEMBER_SECONDS)
        self.ever_refused = False  # most upstreams never do, and a scope takes time to work out

    def refused(self, scope: Hashable) -> frozenset[str]:
        return self._refused.get(scope, frozenset())

    def learn(self, scope: Hashable, blames: Sequence[Blame]) -> None:
        """Call it once a try has worked. Of the guesses before that, only the last is proven."""
        proven = [one.fields for one in blames if one.named or one is blames[-1]]
        self._refused[scope] = self.refused(scope).union(*proven)
        self.ever_refused = True
