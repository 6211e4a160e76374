"""Limits the tokens of extra calls whose replies are only read, never returned.

A limit suits every upstream better than hanging up on a stream: the call still reports its usage,
and keeps its connection. The price is a second call where the limit came too soon.
"""

from collections.abc import Callable
from dataclasses import dataclass

from samesay.answers import Reader, Reading, Reply
from samesay.answers.early import Complete, by_opening, by_schema
from samesay.relay.prompted import Prompted
from samesay.upstream.caller import Caller, Order, Received, Refusal
from samesay.wire.dialect import Dialect

_CAPS = (16, 24, 32, 48, 64, 96, 128, 192, 256)  # the Responses API takes no less than 16
_SLACK = 1.5  # another format may word the same answer at greater length
_LEAST_GAIN = 2  # times the cap: a shorter reply is not worth the risk of a second call
_REFUSED = (400, 422)


@dataclass(slots=True)
class EarlyStop:
    dialect: Dialect
    cap: int
    complete: Complete
    second_tries: int  # those that fit in `max_calls`, beside all that the check may ask

    async def call(
        self, caller: Caller, order: Order, grant: Callable[[Caller], bool]
    ) -> Received | Refusal | None:
        """A reply that holds its whole answer. None if that takes a call that is not granted."""
        if self.second_tries > 0:
            self.second_tries -= 1  # held meanwhile, since a wave's calls run at once
            received = await caller.call(self._capped(order))
            if self._suffices(received):
                self.second_tries += 1
                return received
            if not grant(caller):
                return None
        return await caller.call(order)

    def _capped(self, order: Order) -> Order:
        """Under the key that the caller's own limit has, which the upstream is known to take."""
        keys = (self.dialect.cap_key, "max_tokens")
        key = next((key for key in keys if order.body.get(key)), self.dialect.cap_key)
        return order.adding(order.edits.added | {key: self.cap})

    def _suffices(self, received: Received | Refusal) -> bool:
        if isinstance(received, Refusal):
            return received.status not in _REFUSED
        reply = received.reply
        return not reply.truncated or self.complete(reply)


def early_stop(
    prompted: Prompted, reader: Reader, primary: Received, reading: Reading, spare_calls: int
) -> EarlyStop | None:
    """The cap is set by where the primary's answer ended."""
    tokens = primary.body.usage.completion_tokens
    caps = [cap for cap in _CAPS if cap * _LEAST_GAIN <= tokens]
    if not caps or spare_calls < 1:
        return None
    reply = primary.reply
    if not (complete := _test_of_completeness(prompted, reader, reply, reading)):
        return None
    for cap in caps:
        start = reply.text[: int(len(reply.text) * cap / _SLACK / tokens)]
        if complete(Reply(start, truncated=True)):
            return EarlyStop(prompted.dialect, cap, complete, spare_calls)
    return None


def _test_of_completeness(
    prompted: Prompted, reader: Reader, reply: Reply, reading: Reading
) -> Complete | None:
    profile, traits = prompted.profile, prompted.traits
    if profile.early_stop == "never" or reading.answer is None or reading.after_reasoning:
        return None
    # A tool call may follow any text, and a pattern or an index may pick out the last of several.
    if traits.tools or profile.answer.pattern or "[" in (profile.answer.path or ""):
        return None
    if prompted.request.get("min_tokens"):  # vLLM refuses a cap below it
        return None
    if traits.schema:
        return by_schema(reader, reply, traits.schema)
    return by_opening(reader, reply, reading) if profile.early_stop == "opening" else None
