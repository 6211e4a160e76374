"""Reads a request's body, up to a limit."""

from collections.abc import AsyncIterable

from samesay.errors import RequestError


async def read_body(parts: AsyncIterable[bytes], limit: int, refusal: str | None = None) -> bytes:
    kept, size = [], 0
    async for part in parts:
        if (size := size + len(part)) > limit:
            raise too_large(limit, refusal)
        kept.append(part)
    return b"".join(kept)


def too_large(limit: int, refusal: str | None = None) -> RequestError:
    message = refusal or f"The request body is over the limit of {limit} bytes."
    return RequestError(message, "request_too_large", status=413)
