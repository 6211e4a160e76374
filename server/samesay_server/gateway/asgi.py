"""One caller's connection, in ASGI's terms."""

import asyncio
from collections.abc import AsyncIterator

from starlette.types import Receive, Scope, Send

from samesay.errors import HttpError
from samesay.upstream.headers import Headers
from samesay.wire.codec import encode
from samesay_server.bodies import read_body, too_large
from samesay_server.protocol import TIMED_OUT


class CallerHungUpError(Exception):
    pass


class Connection:
    """A `with` block on it is cancelled, with every upstream call in it, if the caller hangs up."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._state = scope.get("state", {})
        self.method: str = scope["method"]
        self.path: str = scope["raw_path"].decode("latin-1")
        self.query: str = scope["query_string"].decode("latin-1")
        self.raw_headers: Headers = scope["headers"]
        self._headers: dict[bytes, bytes] = dict(self.raw_headers)
        self._body_read = False
        self._served_by: asyncio.Task[object] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self.status: int | None = None
        self.error: str | None = None
        self.ended = False
        self.hung_up = False

    def header(self, name: bytes) -> str:
        return self._headers.get(name, b"").decode("latin-1")

    async def body_parts(self) -> AsyncIterator[bytes]:
        while not self._body_read:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                self._note_hang_up()
                raise CallerHungUpError
            if not message.get("more_body"):
                self._body_read = True
                if self._served_by:
                    self._watcher = asyncio.create_task(self._watch(self._served_by))
            yield message.get("body", b"")

    async def body(self, limit: int) -> bytes:
        if int(self.header(b"content-length") or 0) > limit:
            raise too_large(limit)
        return await read_body(self.body_parts(), limit)

    def __enter__(self) -> None:
        self._served_by = asyncio.current_task()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        task, self._served_by = self._served_by, None
        if not (task and self._watcher):
            return
        self._watcher.cancel()
        # If another cancellation is left, the server is shutting down.
        if self.hung_up and task.uncancel() == 0 and kind is asyncio.CancelledError:
            raise CallerHungUpError from None

    async def _watch(self, task: asyncio.Task[object]) -> None:
        await self._receive()  # after the body, only a disconnect can come
        if not self.ended:
            self._note_hang_up()
            task.cancel()

    def _note_hang_up(self) -> None:
        self.hung_up = True
        if TIMED_OUT in self._state:
            self.error = TIMED_OUT

    @property
    def started(self) -> bool:
        return self.status is not None

    async def start(self, status: int, headers: Headers) -> None:
        self.status = status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, content: bytes) -> None:
        await self._send({"type": "http.response.body", "body": content, "more_body": True})

    async def end(self, content: bytes) -> None:
        self.ended = True
        await self._send({"type": "http.response.body", "body": content})

    async def respond(self, status: int, headers: Headers, content: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(content))])
        await self.end(content)

    async def refuse(self, error: HttpError) -> None:
        """Once a reply has started, leaving it unfinished is the only way to tell the caller."""
        self.error = error.code
        if not self.started:
            headers = [(b"content-type", b"application/json")]
            if error.status == 503:
                headers.append((b"retry-after", b"1"))
            if error.code == "reply_too_large":  # the SDKs would pay for it twice more
                headers.append((b"x-should-retry", b"false"))
            await self.respond(error.status, headers, encode(error.envelope()))
