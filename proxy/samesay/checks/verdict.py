"""The verdict as callers see it."""

import hashlib

from samesay.checks.policy import Conclusion
from samesay.wire.codec import Json
from samesay.wire.dialect import Usage

# Some clients cannot read an event over 64 kB, and an answer is listed once for each format.
MAX_ANSWER_LENGTH = 256


def verdict_object(check_id: str, conclusion: Conclusion, calls: int, usage: Usage) -> Json:
    verdict: Json = {
        "id": check_id,
        "status": conclusion.status,
        "reason": conclusion.reason,
        "answer": _bounded(conclusion.returned.answer),
        "confidence": conclusion.returned.reading.confidence,
        "agreement": conclusion.agreement,
        "calls": calls,
        "formats": [
            {"format": outcome.ask.format, "answer": _bounded(outcome.answer)}
            for outcome in conclusion.evidence.asked
        ],
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
        },
    }
    if usage.cached_tokens is not None:
        verdict["usage"]["cached_tokens"] = usage.cached_tokens
    if conclusion.fields:
        verdict["fields"] = list(conclusion.fields)
    if conclusion.action:
        verdict["action"] = conclusion.action
    return verdict


def _bounded(answer: str | None) -> str | None:
    """A long answer ends in a digest of the whole, so that answers still compare as they did."""
    if answer is None or len(answer) <= MAX_ANSWER_LENGTH:
        return answer
    digest = "…" + hashlib.sha256(answer.encode(errors="surrogatepass")).hexdigest()[:16]
    return answer[: MAX_ANSWER_LENGTH - len(digest)] + digest


def verdict_headers(verdict: Json) -> list[tuple[bytes, bytes]]:
    return [
        (b"x-samesay-" + key.encode(), str(verdict[key]).encode())
        for key in ("id", "status", "calls")
    ]
