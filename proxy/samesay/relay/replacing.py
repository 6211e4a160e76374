"""When the caller may get something other than the primary's reply, and what that is."""

from samesay.checks.verdict import verdict_headers
from samesay.errors import RequestError
from samesay.relay.caller import Refusal
from samesay.relay.prompted import Prompted
from samesay.upstream.headers import Headers
from samesay.wire.codec import Json, as_count, encode

_OURS = {b"content-type": b"application/json", b"x-should-retry": b"false"}


def may_replace(prompted: Prompted) -> bool:
    """A caller that asks for its reply to be stored gets one stored reply: the primary."""
    profile, request = prompted.profile, prompted.request
    return (
        (profile.mode == "vote" or profile.on_inconsistent == "escalate")
        and _may_find_flip(prompted)
        and as_count(request.get("n")) <= 1
        and not request.get("store")
    )


def must_buffer(prompted: Prompted) -> bool:
    rejects = prompted.profile.on_inconsistent == "reject" and _may_find_flip(prompted)
    return rejects or may_replace(prompted)


def _may_find_flip(prompted: Prompted) -> bool:
    profile = prompted.profile
    return (
        profile.checks
        and profile.max_calls > 1
        and (profile.budget != 0 or profile.exhaustive)
        and prompted.can_vary
        and not prompted.traits.side_effects
    )


def rejection(verdict: Json, upstreams: Headers) -> Refusal:
    message = "The model's answer changed with the prompt's format, so samesay withheld the reply."
    envelope = RequestError(message, "inconsistent_answer").envelope()
    # Also inside the error, which is all that the SDKs' exceptions keep of a body.
    content = encode({"error": envelope["error"] | {"samesay": verdict}, "samesay": verdict})
    kept = [pair for pair in upstreams if pair[0] not in _OURS]
    return Refusal(422, [*kept, *_OURS.items(), *verdict_headers(verdict)], content, None)
