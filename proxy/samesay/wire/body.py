"""The body of a successful reply on its way to the caller, streamed or whole.

Both kinds are fed bytes and hand back what may leave at once. The rest leaves in `ending`, when
the verdict is known.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from samesay.answers import Reply
from samesay.errors import UpstreamError
from samesay.wire.codec import Json, decode_reply, encode, is_error
from samesay.wire.dialect import Dialect, Edits, Usage
from samesay.wire.sse import DONE, Event, Framer


class Body(Protocol):
    def feed(self, data: bytes) -> bytes: ...

    def close(self, error: UpstreamError | None) -> None:
        """No more bytes will come; `error` says why if the connection broke."""

    @property
    def ended(self) -> bool:
        """The upstream has said its last word, though it may not have hung up."""

    @property
    def complete(self) -> bool: ...

    @property
    def stored(self) -> bool: ...

    @property
    def usage(self) -> Usage: ...

    def reply(self) -> Reply: ...

    def ending(self, verdict: Json | None) -> bytes: ...

    def plain_ending(self) -> bytes:
        """For when `ending` fails: no verdict, and no more work of ours than is needed."""


class WholeBody:
    ended = False

    def __init__(self, dialect: Dialect, edits: Edits, redact: Callable[[bytes], bytes]) -> None:
        self._redact = redact
        self._dialect = dialect
        self._edits = edits
        self._parts: list[bytes] = []
        self._body: Json = {}

    def feed(self, data: bytes) -> bytes:
        self._parts.append(data)
        return b""

    def close(self, error: UpstreamError | None) -> None:
        if error:
            raise error
        self._body = decode_reply(b"".join(self._parts)) or {}
        if not self.complete:  # an error under a 200
            self._parts = [self._redact(b"".join(self._parts))]
            self._body = decode_reply(self._parts[0]) or {}

    @property
    def complete(self) -> bool:
        return bool(self._body) and not is_error(self._body)

    @property
    def stored(self) -> bool:
        return self._body.get("store") is True

    @property
    def usage(self) -> Usage:
        return Usage.of(self._body)

    def reply(self) -> Reply:
        return self._dialect.read(self._body, self._edits.asked)

    def ending(self, verdict: Json | None) -> bytes:
        if not self._body or not (verdict or self._edits.rewritten):
            return b"".join(self._parts)
        self._dialect.hide(self._body, self._edits)
        return encode({**self._body, "samesay": verdict} if verdict else self._body)

    def plain_ending(self) -> bytes:
        content = b"".join(self._parts)
        with suppress(Exception):
            if self._edits.added and (body := decode_reply(content)):
                self._dialect.hide(body, replace(self._edits, spellings={}))
                return encode(body)
        return content


class StreamedBody:
    """Events leave as they arrive, up to the one that ends the last choice: that gets the verdict.

    `on_fault` is told when a chunk cannot be analysed. The stream then flows on, unread.
    `redact` cleans the upstream's error events.
    """

    def __init__(
        self,
        dialect: Dialect,
        edits: Edits,
        on_fault: Callable[[], None],
        redact: Callable[[bytes], bytes],
    ) -> None:
        self._redact = redact
        self._chunks = dialect.chunks(edits)
        self._on_fault = on_fault
        self._framer = Framer()
        self._held: list[Event] = []
        self._done = False
        self._lost = False  # a chunk left as it came, so we cannot tell whether the reply ended

    def feed(self, data: bytes) -> bytes:
        leaving: list[Event] = []
        for event in self._framer.feed(data):
            events = self._translate(event)
            if not (self._chunks.finished or self._done):
                leaving += self._held + events
                self._held = []
            elif self._held:
                self._held += events
            else:
                leaving += events[:-1]
                self._held = events[-1:] or [_NOTHING]
        return b"".join([event.raw for event in leaving])

    def _translate(self, event: Event) -> list[Event]:
        data = event.data
        if data == DONE:
            self._done = True
            return [*self._leftover(), event]
        chunk = decode_reply(data) if data else None
        if chunk is None:
            return [event]
        try:
            events = self._chunks.feed(event, chunk)
        except Exception:
            events = self._recover(event)
        return [Event(self._redact(e.raw)) for e in events] if self._chunks.failed else events

    def _recover(self, event: Event) -> list[Event]:
        held = self._leftover()
        self._give_up()
        try:
            # Decoded afresh, since the first try may have changed the chunk.
            return [*held, *self._chunks.feed(event, decode_reply(event.data) or {})]
        except Exception:
            self._lost = True
            return [*held, Event(self._redact(event.raw))]

    def _leftover(self) -> list[Event]:
        try:
            return self._chunks.leftover()
        except Exception:
            self._give_up()
            return []

    def _give_up(self) -> None:
        if self._chunks.analysing:
            self._on_fault()
            self._chunks.stop_analysing()

    def close(self, error: UpstreamError | None) -> None:
        # A last event may lack only its empty line. Half an event would garble what follows it.
        last = Event(self._framer.rest + b"\n\n")
        if last.data == DONE or decode_reply(last.data):
            self._held += self._translate(last)
        if self._done or self._chunks.failed or self._chunks.all_finished:
            return
        if self._lost and not error:
            return
        error = error or UpstreamError(
            "The upstream closed the stream before the reply was finished.", "stream_interrupted"
        )
        self._chunks.failed = True
        self._held += [*self._leftover(), self._chunks.error(error.envelope())]

    @property
    def ended(self) -> bool:
        return self._done or self._chunks.ended

    @property
    def complete(self) -> bool:
        return self._chunks.finished and not self._chunks.failed

    @property
    def stored(self) -> bool:
        return self._chunks.stored

    @property
    def usage(self) -> Usage:
        return self._chunks.usage

    def reply(self) -> Reply:
        return self._chunks.reply() if self._chunks.analysing else Reply()

    def ending(self, verdict: Json | None) -> bytes:
        unfinished = self._done and not (self._chunks.finished or self._chunks.failed)
        if verdict and unfinished:
            self._held[:0] = self._chunks.blank()
        carried = self._chunks.finished or unfinished
        if verdict and carried and (chunk := decode_reply(self._held[0].data)):
            self._chunks.attach(chunk, verdict)
            self._held[0] = self._held[0].with_data(encode(chunk))
        return self.plain_ending()

    def plain_ending(self) -> bytes:
        return b"".join([event.raw for event in self._held])


_NOTHING = Event(b"")
