"""Cuts logprobs out of JSON as it flows by, without parsing or holding them.

They are a hundred times the size of their text, and ten times that again once parsed. Every step
here is a method of `bytes` on a whole read, so Python never visits a token.
"""

import re
from typing import NamedTuple

# Inside a string the closing quote would be escaped, so this is always a key. What follows it
# tells logprobs from a schema's property of the same name, which a response may repeat.
_START = re.compile(
    rb'"logprobs"\s*:\s*(?=\[\s*\{\s*"(?:token|bytes|logprob)"'
    rb'|\{\s*"(?:content|refusal|tokens|token_ids|token_logprobs|text_offset|top_logprobs)")'
)
_LONGEST_START = 256  # bytes, with the indentation of pretty JSON
_PAIRS = {ord("["): b"[]", ord("{"): b"{}"}
_ABSENT = {b"[]": b"[]", b"{}": b"null"}
_ALL_BUT = {pair: bytes(set(range(256)) - {*pair, ord('"')}) for pair in _ABSENT}
_BLOCK = 1 << 14


class _Place(NamedTuple):
    """Where we are in the value that is being cut."""

    pair: bytes  # its brackets
    depth: int = 1
    quoted: bool = False

    def after(self, block: bytes) -> "_Place | None":
        """None if the value ends within `block`, whose escapes are blanked."""
        marks = b'"' * self.quoted + block.translate(None, _ALL_BUT[self.pair])
        pieces = marks.replace(b'""', b"").split(b'"')
        brackets = b"".join(pieces[::2])
        while self.pair in brackets:
            brackets = brackets.replace(self.pair, b"")
        closed = brackets.count(self.pair[1:])
        if closed >= self.depth:
            return None
        return _Place(self.pair, self.depth + len(brackets) - 2 * closed, len(pieces) % 2 == 0)


class LogprobsCutter:
    """Each value becomes what an upstream writes when none are asked for. All else is kept."""

    def __init__(self) -> None:
        self._place: _Place | None = None
        self._held = b""  # what the next read may turn into a key or an escape

    def feed(self, data: bytes) -> bytes:
        data, self._held, kept = self._held + data, b"", list[bytes]()
        while data:
            if self._place:
                data = self._skip(self._place, data)
            elif start := _START.search(data):
                self._place = _Place(_PAIRS[data[start.end()]])
                kept += data[: start.end()], _ABSENT[self._place.pair]
                data = data[start.end() + 1 :]
            else:
                # No key lies across the end of an event, and that must not wait.
                safe = max(len(data) - _LONGEST_START, _event_end(data))
                kept.append(data[:safe])
                data, self._held = b"", data[safe:]
        return b"".join(kept)

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return b"" if self._place else held

    def _skip(self, place: _Place, data: bytes) -> bytes:
        """What follows the value, or nothing if it goes on."""
        plain = data.replace(b"\\\\", b"..").replace(b'\\"', b"..") if b"\\" in data else data
        if plain.endswith(b"\\"):
            plain, self._held = plain[:-1], b"\\"
        at, size = 0, _BLOCK
        while at < len(plain):
            if further := place.after(plain[at : at + size]):
                place, at = further, at + size
            elif size > 1:
                size //= 2
            else:
                self._place, self._held = None, b""
                return data[at + 1 :]
        self._place = place
        return b""


def _event_end(data: bytes) -> int:
    ends = ((data.rfind(end), len(end)) for end in (b"\n\n", b"\r\n\r\n"))
    return max((at + length for at, length in ends if at >= 0), default=0)
