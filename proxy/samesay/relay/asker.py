"""Makes the calls that a check asks for, and reads an outcome from each reply."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from samesay.answers import Reader, Reply
from samesay.answers.differences import flipped_fields
from samesay.answers.meanings import opens_in_prose
from samesay.errors import HttpError
from samesay.policy.budget import CallBudget, Quota
from samesay.policy.check import Check, Wave
from samesay.policy.conclusion import Conclusion
from samesay.policy.evidence import Ask, Evidence, Outcome
from samesay.policy.gate import wants_variants
from samesay.policy.plan import Plan
from samesay.relay.early_stop import EarlyStop, early_stop
from samesay.relay.judge import Judge
from samesay.relay.prompted import Prompted
from samesay.upstream.caller import Caller, Destination, Received, Refusal
from samesay.wire.chat import CHAT
from samesay.wire.dialect import Dialect

# A request over this has its variants written in a thread, so that it does not hold up the rest.
_LARGE_BYTES = 1 << 12
# A variant that an early stop cut short is asked again only beside this many repeats.
_REPEATS = 2

# Where the calls of a request go, for the name of a second model and a route.
Locate = Callable[[str, Dialect], Destination]


class Asker:
    """For one request, whose primary's reply decides how every later one is read."""

    with_logprobs = True  # in extra calls
    shed = False  # a call was not made because its upstream was busy
    failure: Refusal | HttpError | None = None  # of the latest variant that failed

    def __init__(
        self, prompted: Prompted, caller: Caller, primary: Received, reader: Reader, locate: Locate
    ) -> None:
        self.prompted = prompted
        self.reader = reader
        self._caller = caller
        self.meter = caller.meter
        self._locate = locate
        self._quota: Quota | None = None
        self._judge: Judge | None = None
        self._early_stop: EarlyStop | None = None
        self._elects = False  # a variant's reply may go to the caller
        self.received: dict[Ask, Received] = {}
        self.primary = self._read(Ask(prompted.primary_format), primary)

    def judge_by(self, model: str) -> None:
        """Compares by meaning from here on, if the primary is free text."""
        prompted, reply = self.prompted, self.reply_to(self.primary.ask)
        if not self.primary.failure and opens_in_prose(prompted.profile.answer, self.reader, reply):
            caller = self._caller.beside(self._locate(model, CHAT), CHAT)
            self._judge = Judge(prompted, self.reader, reply, caller, self._grant_sequel)
            self.primary = replace(self.primary, reading=self._judge.first_reading)

    def reply_to(self, ask: Ask) -> Reply:
        return self.received[ask].reply

    def replies(self) -> dict[Ask, Reply]:
        return {ask: self.reply_to(ask) for ask in self.received}

    def first_evidence(self) -> Evidence:
        prompted, judge = self.prompted, self._judge
        return Evidence(
            self.primary,
            side_effects=prompted.traits.side_effects or self._caller.acted,
            # A refusal is compared like any text, and stands like any refusal.
            replaceable=prompted.may_replace and not (judge and judge.first_refuses),
            stored=self.received[self.primary.ask].body.stored,
            gate=None if judge else prompted.gate,
        )

    async def check(
        self,
        plan: Plan,
        evidence: Evidence,
        *,
        budget: CallBudget | None = None,
        limited: bool = True,
        whole_replies: bool = False,
        give_up_at: float = math.inf,
    ) -> Conclusion:
        """Unless `limited`, no deadline, limit on calls or busy upstream stops it.

        `whole_replies` rules out an early stop. `give_up_at` is on the monotonic clock.
        """
        held_back = Check(plan, evidence).held_back
        self._quota = Quota(plan.max_calls, budget, held_back) if limited else None
        self._elects = evidence.replaceable and plan.elects
        if plan.even_prose or wants_variants(plan, evidence.primary, evidence.gate):
            parts = evidence, not (whole_replies or plan.exhaustive)
            large = self.prompted.size > _LARGE_BYTES
            evidence = (
                await asyncio.to_thread(self._ready, *parts) if large else self._ready(*parts)
            )

        def deadline() -> float:
            seconds = self.prompted.profile.deadline if limited else math.inf
            return min(time.monotonic() + seconds, give_up_at)

        steps, shared = Check(plan, evidence).steps(), deadline()
        try:
            asks = next(steps)
            while True:
                is_last_word = asks[0].stored or asks[0].escalated  # it has a deadline of its own
                asks = steps.send(await self._wave(asks, deadline() if is_last_word else shared))
        except StopIteration as end:
            return self._with_fields(end.value)

    def _ready(self, evidence: Evidence, may_stop_early: bool) -> Evidence:
        """Writes the variants, and plans how they are asked."""
        prompted, primary = self.prompted, self.primary
        with self.meter.working:
            variants = prompted.variants(every=evidence.audited or self._quota is None)
            barred = prompted.unreturnable(variants) if self._elects else ()
            if variants and may_stop_early and self._quota and not self._judge:
                spare = self._quota.room(len(self.meter.calls)) - len(variants) - _REPEATS
                parts = self.reader, self.received[primary.ask], primary.reading
                self._early_stop = early_stop(prompted, *parts, spare)
        return replace(evidence, variants=variants, unreturnable=barred)

    async def _wave(self, asks: Sequence[Ask], deadline: float) -> Wave:
        async def in_time(ask: Ask) -> Outcome:
            try:
                async with asyncio.timeout(None if deadline == math.inf else seconds):
                    return await self._ask(caller, ask)
            except TimeoutError:
                return Outcome(ask, failure="deadline")

        caller = self._stronger() if asks[0].escalated else self._caller
        if caller.destination.elsewhere and self.received[self.primary.ask].body.stored:
            return "side_effects"  # the caller's next turn would name an id unknown to its upstream
        if (seconds := deadline - time.monotonic()) <= 0:
            return "deadline"
        if not (granted := self._grant(asks, caller)):
            return "budget"
        # The group cancels every call when the caller hangs up.
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(in_time(ask)) for ask in asks[:granted]]
        return [task.result() for task in tasks]

    def _stronger(self) -> Caller:
        name, dialect = str(self.prompted.profile.escalate_to), self.prompted.dialect
        return self._caller.beside(self._locate(name, dialect), dialect)

    def _grant(self, asks: Sequence[Ask], caller: Caller) -> int:
        """A granted call has to start without waiting, since only started calls are counted."""
        if not self._quota:
            return len(asks)
        made, spare = len(self.meter.calls), caller.spare_calls
        self.shed |= spare < self._quota.fitting(asks, made)
        return self._quota.grant(asks, made, spare)

    def _grant_sequel(self, caller: Caller) -> bool:
        """One call, without which those that are already paid for would be wasted."""
        return self._grant([replace(self.primary.ask, repeat=True)], caller) > 0

    async def _ask(self, caller: Caller, ask: Ask) -> Outcome:
        if ask.escalated:
            # Its whole reply is awaited, so that the primary's is left if it breaks off.
            stronger = await caller.ask_model(self.prompted.escalation_order())
            if not stronger:
                return Outcome(ask, failure="upstream_error")
            with self.meter.working:
                return self._read(ask, stronger)
        outcome = await self._ask_format(ask)
        return Outcome(ask, failure="side_effects") if caller.acted else outcome

    async def _ask_format(self, ask: Ask) -> Outcome:
        prompted = self.prompted
        with self.meter.working:
            returnable = self._elects and not ask.repeat and prompted.returnable(ask.format)
            order = prompted.extra_order(ask.format, returnable=returnable, stored=ask.stored)
            order = order if self.with_logprobs else order.with_alternatives(None)
        received: Received | Refusal | HttpError | None
        try:
            if self._early_stop and not (returnable or ask.stored):
                received = await self._early_stop.call(self._caller, order, self._grant_sequel)
            else:
                received = await self._caller.call(order)
        except HttpError as error:
            received = error
        if received is None:
            return Outcome(ask, failure="budget")
        if not isinstance(received, Received):
            self.failure = received
            return Outcome(ask, failure="upstream_error")
        ask = replace(ask, stored=False)  # the stored reply takes the place of the first
        if not (self._judge and received.body.complete):
            with self.meter.working:
                return self._read(ask, received)
        self.received[ask] = received
        return await self._judge.outcome(ask, received.reply, greedy=received.greedy)

    def _read(self, ask: Ask, received: Received) -> Outcome:
        self.received[ask] = received
        if not received.body.complete:
            return Outcome(ask, failure="upstream_error")
        return Outcome(ask, self.reader.read(received.reply), received.greedy)

    def _with_fields(self, conclusion: Conclusion) -> Conclusion:
        """Names the fields of JSON or of a tool call that flipped."""
        if conclusion.status != "inconsistent":
            return conclusion
        first, *votes = [one for one in conclusion.evidence.compared if one.answer is not None]
        others = [self.reply_to(one.ask) for one in votes if one.answer != first.answer]
        fields = flipped_fields(self.reader, self.reply_to(first.ask), others) if others else []
        return replace(conclusion, fields=tuple(fields))
