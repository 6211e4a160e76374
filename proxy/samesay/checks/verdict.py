"""The verdict as callers see it."""

from samesay.checks.policy import Conclusion
from samesay.wire.codec import Json
from samesay.wire.dialect import Usage


def verdict_object(check_id: str, conclusion: Conclusion, calls: int, usage: Usage) -> Json:
    verdict: Json = {
        "id": check_id,
        "status": conclusion.status,
        "reason": conclusion.reason,
        "answer": conclusion.returned.answer,
        "confidence": conclusion.returned.reading.confidence,
        "agreement": conclusion.agreement,
        "calls": calls,
        "formats": [
            {"format": outcome.ask.format, "answer": outcome.answer}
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


def verdict_headers(verdict: Json) -> list[tuple[bytes, bytes]]:
    return [
        (b"x-samesay-" + key.encode(), str(verdict[key]).encode())
        for key in ("id", "status", "calls")
    ]
