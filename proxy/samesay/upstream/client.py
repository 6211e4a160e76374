"""One upstream, over aiohttp. Its exceptions are translated here, and go no further."""

import os
from collections.abc import AsyncIterable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from types import TracebackType
from typing import Self

import aiohttp
from yarl import URL

from samesay.errors import RequestError, UpstreamError
from samesay.upstream.capabilities import Capabilities
from samesay.upstream.headers import Headers, for_caller
from samesay.upstream.pressure import Pressure
from samesay.upstream.proxies import proxy_for

MEBIBYTE = 1 << 20

# Below the five seconds after which vLLM drops an idle connection, so we never reuse a dying one.
_KEEPALIVE_SECONDS = 3
_CONNECT_SECONDS = 10
# A shorter key is a placeholder, such as EMPTY or x, and replacing it would garble other words.
_SHORTEST_SECRET = 6
_JSON = ("content-type", "application/json")


@dataclass(frozen=True, slots=True)
class Target:
    """Where a call goes. `url` is percent-encoded already."""

    url: str
    headers: Sequence[tuple[str, str]] = ()

    def for_json(self) -> "Target":
        """We have read the body as JSON, whatever type `curl -d` gave it."""
        others = [pair for pair in self.headers if pair[0] != "content-type"]
        return Target(self.url, [*others, _JSON])


class Response:
    """An open reply. Leaving its `with` block before the end closes the connection."""

    def __init__(self, upstream: "Upstream", response: aiohttp.ClientResponse) -> None:
        self._upstream = upstream
        self._response = response
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._upstream.pressure.open_calls -= 1
        self._response.release()

    @property
    def streams(self) -> bool:
        return self.headers.get("content-type", "").lower().startswith("text/event-stream")

    @property
    def caller_headers(self) -> Headers:
        headers = for_caller(self._response.raw_headers)
        if not self._upstream.key:
            return headers
        return [(name, self._upstream.redact(value)) for name, value in headers]

    async def read_unbounded(self) -> bytes:
        """The next bytes, decompressed, or none at the end."""
        try:
            return await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError) as error:
            raise self._upstream.translate(error) from error

    async def read_all(self) -> bytes:
        parts, size = [], 0
        while data := await self.read_unbounded():
            parts.append(data)
            self._upstream.check_size(size := size + len(data))
        body = b"".join(parts)
        return self._upstream.redact(body) if self.status != 200 else body


class Upstream:
    """Use as an async context manager, inside the event loop that makes the calls."""

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float = 600,
        max_reply_bytes: int = 256 * MEBIBYTE,
        busy_at: int = 256,
    ) -> None:
        self.url = url
        self.key = key
        self._secret = key.encode() if key and len(key) >= _SHORTEST_SECRET else None
        self.max_reply_bytes = max_reply_bytes
        self.capabilities = Capabilities()
        self.pressure = Pressure(busy_at)
        self._timeout = timeout

    async def __aenter__(self) -> Self:
        # Looked up once: aiohttp's own `trust_env` does it in a thread on every call.
        proxy = proxy_for(URL(self.url))
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEPALIVE_SECONDS),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=self._timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("content-type",),
            proxy=proxy,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def target(self, path: str) -> Target:
        """For calls of our own, with our own key."""
        headers = [("authorization", f"Bearer {self.key}")] if self.key else []
        return Target(self.url + path, [*headers, _JSON])

    async def send(
        self, method: str, target: Target, body: bytes | AsyncIterable[bytes] | None = None
    ) -> Response:
        # From a file, aiohttp writes in pieces and lets other requests run in between.
        data = BytesIO(body) if isinstance(body, bytes) and len(body) > MEBIBYTE else body
        self.pressure.open_calls += 1
        try:
            response = await self._session.request(
                method,
                URL(target.url, encoded=True),
                headers=target.headers,
                data=data,
                allow_redirects=False,
            )
            if not 200 <= response.status < 600:
                response.close()
                message = f"The upstream at {self.url} answered with the status {response.status}."
                raise UpstreamError(message, "upstream_invalid")
        except BaseException as error:
            self.pressure.open_calls -= 1
            if isinstance(error, aiohttp.ClientError | TimeoutError):
                raise self.translate(error) from error
            if isinstance(error, ValueError):
                message = "The request has a header or a path that HTTP does not allow."
                raise RequestError(message, "invalid_request") from error
            raise
        return Response(self, response)

    def check_size(self, reply_bytes: int) -> None:
        if reply_bytes > self.max_reply_bytes:
            message = f"The upstream's reply is over the limit of {self.max_reply_bytes} bytes."
            raise UpstreamError(message, "reply_too_large")

    def translate(self, error: Exception) -> UpstreamError:
        """In words of our own: aiohttp's can quote the request's headers and query."""
        name = f"The upstream at {self.url}"
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return UpstreamError(f"{name} is unreachable: {_cause(error)}.", "upstream_unreachable")
        if isinstance(error, TimeoutError):
            message = f"{name} sent nothing for {self._timeout:g} seconds."
            return UpstreamError(message, "upstream_timeout", status=504)
        if isinstance(error, aiohttp.ClientResponseError):
            return UpstreamError(f"{name} did not answer in valid HTTP.", "upstream_invalid")
        return UpstreamError(f"{name} broke off before its reply ended.", "upstream_interrupted")

    def redact(self, body: bytes) -> bytes:
        """Some upstreams quote the key that they refuse, and a held key is not the caller's."""
        return body.replace(self._secret, b"[redacted]") if self._secret else body


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name does not resolve"
    if isinstance(error, aiohttp.ClientConnectorError) and error.errno:
        return os.strerror(error.errno).lower()
    return "no connection could be made"
