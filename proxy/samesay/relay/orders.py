"""The bodies that are sent upstream: the primary's, and each variant's."""

from dataclasses import replace

from samesay.relay.caller import Order
from samesay.relay.prompted import Prompted
from samesay.wire.dialect import Dialect, Edits

# One choice is enough for a vote, and vLLM and SGLang refuse an id that is in use.
_REQUEST_IDS = frozenset({"request_id", "rid"})
_NOT_IN_EXTRA_CALLS = _REQUEST_IDS | {"n", "best_of"}
_STREAMING = frozenset({"stream", "stream_options"})


def primary_order(prompted: Prompted, raw: bytes | None = None) -> Order:
    request = prompted.request
    rendering = prompted.primary()
    # A call with effects cannot be made again, so it carries nothing that it could fail for.
    bare = prompted.profile.mode == "relay" or prompted.traits.side_effects
    added = {} if bare else prompted.dialect.scoring(request)
    edits = Edits(request, added, rendering.spellings, rewritten=rendering.body is not request)
    return Order(rendering.body, edits, raw=None if edits.rewritten else raw)


def escalation_order(prompted: Prompted) -> Order:
    """The primary's prompt with the caller's own parameters, for another model."""
    order = primary_order(prompted)
    body = {key: value for key, value in order.body.items() if key not in _REQUEST_IDS}
    return Order(body, order.edits, extra=True)


def extra_order(
    prompted: Prompted, number: int | None, *, returnable: bool = False, stored: bool = False
) -> Order:
    """A reply that may be returned is asked as the caller asked, so a stream is replayed whole."""
    request = prompted.request
    rendering = prompted.render(number)
    dropped = _NOT_IN_EXTRA_CALLS if returnable else _NOT_IN_EXTRA_CALLS | _STREAMING
    if request.get("store"):
        dropped |= {"store", "metadata"}  # OpenAI refuses metadata on a chat call not stored
    body = {key: value for key, value in rendering.body.items() if key not in dropped}
    added = prompted.dialect.scoring(body) | ({} if stored else prompted.dialect.unstored(body))
    if body.get("temperature") != 0:
        added["temperature"] = 0
    return Order(body, Edits(request, added, rendering.spellings, rewritten=True), extra=True)


def capped_order(order: Order, dialect: Dialect, tokens: int) -> Order:
    """Under the key that the caller's own limit has, which the upstream is known to take."""
    keys = (dialect.cap_key, "max_tokens")
    key = next((key for key in keys if order.body.get(key)), dialect.cap_key)
    return replace(order, edits=replace(order.edits, added=order.edits.added | {key: tokens}))
