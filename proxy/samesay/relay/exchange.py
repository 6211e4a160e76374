"""One request to a route that we understand, from the caller's body to the reply's last byte.

Whatever goes wrong in our own analysis, the caller gets the upstream's reply.
"""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import Protocol

from samesay.checks.budget import Allowance
from samesay.checks.evidence import Ask, Evidence, Outcome
from samesay.checks.policy import Conclusion
from samesay.checks.verdict import verdict_headers, verdict_object
from samesay.profile import Profile
from samesay.relay.caller import Caller, Order, Received, Refusal
from samesay.relay.check import Check
from samesay.relay.follow_up import FollowUp, follow_up
from samesay.relay.ledger import Ledger, Traffic
from samesay.relay.orders import primary_order
from samesay.relay.prompted import Prompted
from samesay.relay.replacing import must_buffer, rejection
from samesay.relay.scoring import Habit, Habits
from samesay.relay.second_model import Locate
from samesay.upstream.client import Target, Upstream
from samesay.upstream.headers import Headers
from samesay.wire.codec import Json, as_text
from samesay.wire.dialect import TOP_LOGPROBS, Dialect, Edits
from samesay.wire.sse import Event

# A request over this is scanned in a thread, so that it does not hold up the small ones.
_LARGE_BYTES = 1 << 15
# Of the time that the caller's SDK will wait, so that the reply is there before it gives up.
_PATIENCE_USED = 0.9
_CHARACTERS_A_TOKEN = 4

# What is left when our own analysis fails. It must not need the policy, which may be at fault.
_UNREAD = Outcome(Ask(None))
_UNCHECKED = Conclusion("unchecked", "unparsed", _UNREAD, Evidence(_UNREAD))


class Sink(Protocol):
    """Where the reply goes: `respond` once, or `start`, any number of `write`, and `end`."""

    @property
    def started(self) -> bool: ...

    async def respond(self, status: int, headers: Headers, content: bytes) -> None: ...

    async def start(self, status: int, headers: Headers) -> None: ...

    async def write(self, content: bytes) -> None: ...

    async def end(self, content: bytes) -> None: ...


@dataclass(frozen=True, slots=True)
class Inbound:
    dialect: Dialect
    body: Json  # without our own options
    raw: bytes | None  # the same, as the caller wrote it; None if it had to change
    profile: Profile
    allowance: Allowance
    template: str | None = None  # the caller's name for its prompt
    deployment: str | None = None  # on Azure's older paths, this stands for the model

    @property
    def model(self) -> str:
        return self.deployment or as_text(self.body.get("model")) or "default"


class Exchange:
    follow_up: FollowUp | None = None  # what is left to do once the reply has gone
    _buffers = False
    _habit: Habit | None = None

    def __init__(
        self,
        inbound: Inbound,
        upstream: Upstream,
        target: Target,
        locate: Locate,
        ledger: Ledger,
        sink: Sink,
        habits: Habits,
    ) -> None:
        self._habits = habits
        self._caller_leaves_at = time.monotonic() + _patience(target) * _PATIENCE_USED
        self._inbound = inbound
        self._ledger = ledger
        self._sink = sink
        self._locate = locate
        self._gives_verdict = inbound.profile.mode != "relay"
        self._caller = Caller(upstream, target, inbound.dialect, inbound.body, ledger)

    async def run(self) -> None:
        large = self._ledger.request_bytes > _LARGE_BYTES
        prompted, order = await asyncio.to_thread(self._prepare) if large else self._prepare()
        received = await self._ask_primary(prompted, order)
        verdict = None
        if self._gives_verdict and isinstance(received, Received):
            received, verdict = await self._check(prompted, received)
        if isinstance(received, Refusal):
            await self._refuse(received)
            return
        with self._ledger.working:
            content = b"".join([*received.unsent, self._ending(received, verdict)])
        if self._sink.started:
            await self._sink.end(content)
        else:
            headers = received.headers + (verdict_headers(verdict) if verdict else [])
            await self._sink.respond(200, headers, content)

    async def _ask_primary(self, prompted: Prompted | None, order: Order) -> Received | Refusal:
        flow, inbound = None if self._buffers else self._flow, self._inbound
        if prompted and order.edits.adds_logprobs:
            try:
                self._habit = self._habits.of(prompted, inbound.model, inbound.template)
            except Exception:
                self._ledger.fault()
        if not (prompted and self._habit):
            return await self._caller.call(order, flow)
        with self._habit.asking(prompted) as self._caller.alternatives:
            return await self._caller.call(order, flow)

    def _learn_habit(self, prompted: Prompted, primary: Received, check: Check) -> None:
        if self._habit and primary.body.complete:
            tokens = primary.body.usage.completion_tokens
            tokens = tokens or len(primary.body.reply().text) // _CHARACTERS_A_TOKEN
            scored = self._habit.learn(prompted, check.first_reading, tokens)
            self._caller.alternatives = TOP_LOGPROBS if scored else None

    async def _refuse(self, refusal: Refusal) -> None:
        if self._sink.started:  # by an earlier try, so the error can only be an event
            await self._sink.end(Event.of(b" ".join(refusal.content.splitlines())).raw)
        else:
            await self._sink.respond(refusal.status, refusal.headers, refusal.content)

    def _prepare(self) -> tuple[Prompted | None, Order]:
        inbound = self._inbound
        if self._gives_verdict or inbound.profile.canonicalize:
            try:
                with self._ledger.working:
                    prompted = Prompted(inbound.dialect, inbound.body, inbound.profile)
                    if inbound.profile.tuned and (policy := inbound.profile.policy(inbound.model)):
                        prompted.follow(policy, inbound.template)
                    self._buffers = must_buffer(prompted)
                    return prompted, primary_order(prompted, inbound.raw)
            except Exception:
                self._ledger.fault()
        return None, Order(inbound.body, Edits(inbound.body), raw=inbound.raw)

    async def _flow(self, headers: Headers, content: bytes) -> None:
        if not self._sink.started:
            ours = [(b"x-samesay-id", self._ledger.id.encode())] if self._gives_verdict else []
            await self._sink.start(200, headers + ours)
        if content:
            await self._sink.write(content)

    async def _check(
        self, prompted: Prompted | None, primary: Received
    ) -> tuple[Received | Refusal, Json | None]:
        ledger, allowance, returned = self._ledger, self._inbound.allowance, primary
        if allowance.checks:
            allowance.checks.earn()
        if prompted:
            try:
                # Drawn before the check, or the audits would not be a fair sample.
                audited = allowance.audits is not None and allowance.audits.picks()
                parts = prompted, self._caller, primary, ledger, self._locate
                check = Check(*parts, allowance.checks, audited=audited)
                check.caller_leaves_at = self._caller_leaves_at
                self._learn_habit(prompted, primary, check)
                ledger.conclusion = await check.run()
                returned = check.received(ledger.conclusion.returned.ask)
                with ledger.working:
                    ledger.traffic = self._traffic(prompted)
                    self.follow_up = follow_up(prompted, check, ledger, allowance)
            except Exception:
                ledger.fault()
        ledger.conclusion = ledger.conclusion or _UNCHECKED
        try:
            verdict = verdict_object(ledger.id, ledger.conclusion, len(ledger.calls), ledger.usage)
            if ledger.conclusion.action == "rejected":
                return rejection(verdict, primary.headers), verdict
        except Exception:
            ledger.fault()
            return primary, None
        return returned, verdict

    def _traffic(self, prompted: Prompted) -> Traffic:
        inbound = self._inbound
        return Traffic(
            inbound.model,
            inbound.template,
            prompted.skeleton(),
            prompted.written_format,
            inbound.profile.formats,
        )

    def _ending(self, received: Received, verdict: Json | None) -> bytes:
        try:
            return received.body.ending(verdict)
        except Exception:
            self._ledger.fault()
            return received.body.plain_ending()


def _patience(target: Target) -> float:
    """The seconds after which OpenAI's SDKs hang up and ask again, which they send along."""
    for name, value in target.headers:
        if name in ("x-stainless-read-timeout", "x-stainless-timeout"):
            return float(value) if value.replace(".", "", 1).isdecimal() else math.inf
    return math.inf
