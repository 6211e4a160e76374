"""A live check, step by step: the gate, the policy's calls, and what is done about a flip."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import replace

from samesay.answers import Reading
from samesay.checks.action import acted_on, calls_to_escalate, should_escalate
from samesay.checks.budget import CallBudget
from samesay.checks.driver import run_check
from samesay.checks.evidence import Ask, Evidence, Outcome, Reason
from samesay.checks.policy import Conclusion, wants_variants
from samesay.relay.asker import Asker
from samesay.relay.caller import Caller, Received
from samesay.relay.flipped import with_fields
from samesay.relay.ledger import Ledger
from samesay.relay.orders import escalation_order
from samesay.relay.prompted import Prompted
from samesay.relay.quota import Quota
from samesay.relay.replacing import may_replace
from samesay.relay.second_model import Locate, SecondModel
from samesay.relay.transcript import transcript_of
from samesay.wire.chat import CHAT
from samesay.wire.dialect import Dialect

# A request over this has its variants written in a thread, so that it does not hold up the rest.
_LARGE_BYTES = 1 << 12


class Check:
    """If `audited`, an audit follows, and counts the replies of this check among its own."""

    caller_leaves_at = math.inf  # on the monotonic clock

    def __init__(
        self,
        prompted: Prompted,
        caller: Caller,
        primary: Received,
        ledger: Ledger,
        locate: Locate,
        budget: CallBudget | None,
        *,
        audited: bool,
    ) -> None:
        self.audited = audited
        self._prompted = prompted
        self._profile = profile = prompted.profile
        self._ledger = ledger
        self._locate = locate
        self._caller = caller
        caller.max_calls = profile.max_calls
        self._quota = Quota(profile.max_calls, ledger, None if profile.exhaustive else budget)
        with ledger.working:
            self._asker = Asker(prompted, caller, primary, ledger, self._quota)
            if profile.judge and profile.mode != "score" and primary.body.complete:
                self._asker.judge_by(self._second_model(profile.judge, CHAT))

    def received(self, ask: Ask) -> Received:
        return self._asker.received[ask]

    @property
    def first_reading(self) -> Reading:
        return self._asker.primary.reading

    @property
    def _side_effects(self) -> bool:
        return self._prompted.traits.side_effects or self._caller.acted

    @property
    def _seconds(self) -> float:
        return min(self._profile.deadline, self.caller_leaves_at - time.monotonic())

    async def _ask(self, ask: Ask) -> Outcome:
        outcome = await self._asker.ask(ask)
        return Outcome(ask, failure="side_effects") if self._caller.acted else outcome

    async def run(self) -> Conclusion:
        profile, prompted, asker = self._profile, self._prompted, self._asker
        with self._ledger.working:
            # A refusal is compared like any text, and stands like any refusal.
            replaceable = may_replace(prompted) and not (asker.judge and asker.judge.first_refuses)
            evidence = Evidence(
                asker.primary,
                side_effects=self._side_effects,
                replaceable=replaceable,
                gate=None if asker.judge else prompted.gate,
            )
            doubtful = wants_variants(profile, evidence.primary, evidence.gate)
        if doubtful:
            asker.elects = replaceable and profile.elects
            self._quota.reserved = calls_to_escalate(profile, replaceable=replaceable)
            evidence = await self._ready(evidence)
        conclusion = await run_check(profile, evidence, self._ask, asker.grant, self._seconds)
        self._quota.reserved = 0
        if self._side_effects:  # a variant may have been the first to show them
            conclusion = replace(
                conclusion, evidence=replace(conclusion.evidence, side_effects=True)
            )
        if conclusion.returned is not evidence.primary and self._primary_is_stored:
            conclusion = await self._store_winner(conclusion)
        if profile.on_inconsistent != "keep":
            stronger = await self._escalate() if should_escalate(profile, conclusion) else None
            conclusion = acted_on(profile, conclusion, stronger)
        return self._finished(conclusion)

    async def resume(self, evidence: Evidence, *, audited: bool) -> Conclusion:
        """Goes on after the reply has left, with calls that are already paid for."""
        everything = audited or self._profile.exhaustive
        profile = self._profile.model_copy(update={"mode": "flag", "exhaustive": everything})
        asker = self._asker
        self._quota.budget, asker.elects = None, False
        answered = tuple(outcome for outcome in evidence.outcomes if not outcome.failure)
        evidence = await self._ready(replace(evidence, audited=audited, outcomes=answered))
        conclusion = await run_check(profile, evidence, self._ask, asker.grant, profile.deadline)
        for outcome in (evidence.primary, *conclusion.evidence.outcomes) if audited else ():
            self._ledger.listed_answers.update(
                filter(asker.reader.lists, outcome.reading.alternatives)
            )
        return self._finished(conclusion)

    async def _ready(self, evidence: Evidence) -> Evidence:
        """Writes the variants, and plans how they are asked."""

        def prepare() -> Evidence:
            with self._ledger.working:
                variants = self._prompted.variants(every=evidence.audited)
                barred = self._prompted.unreturnable(variants) if self._asker.elects else ()
                ready = replace(evidence, variants=variants, unreturnable=barred)
                if variants and not (self.audited or self._profile.exhaustive):
                    self._asker.plan_early_stop(ready)
                return ready

        large = self._ledger.request_bytes > _LARGE_BYTES
        return await asyncio.to_thread(prepare) if large else prepare()

    @property
    def _primary_is_stored(self) -> bool:
        """The Responses API stores by default, and a caller may continue from the id it gets."""
        return self.received(self._asker.primary.ask).body.stored

    async def _store_winner(self, conclusion: Conclusion) -> Conclusion:
        winner = conclusion.returned
        if self._asker.grant([replace(winner.ask, repeat=True)]):
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds):
                    if (await self._asker.ask(winner.ask, stored=True)).answer == winner.answer:
                        return conclusion
        return replace(conclusion, returned=conclusion.evidence.primary, reason="side_effects")

    async def _escalate(self) -> Outcome | Reason | None:
        """Waits for its whole reply, so that the caller can have the primary's if it breaks off."""
        if not (name := self._profile.escalate_to):
            return None
        if self._side_effects:
            return "side_effects"
        model = self._second_model(name, self._prompted.dialect)
        if model.elsewhere and self._primary_is_stored:
            return "side_effects"  # the caller's next turn would name an id unknown to its upstream
        if not self._quota.grant_sequel(model.spare_calls):
            return "budget"
        try:
            async with asyncio.timeout(self._seconds):
                received = await model.ask(escalation_order(self._prompted))
        except TimeoutError:
            return "deadline"
        ask = replace(self._asker.primary.ask, escalated=True)
        return self._asker.keep(ask, received) if received else "upstream_error"

    def _second_model(self, name: str, dialect: Dialect) -> SecondModel:
        destination = self._locate(name, dialect)
        return SecondModel(destination, dialect, self._ledger, self._profile.max_calls)

    def _finished(self, conclusion: Conclusion) -> Conclusion:
        asker = self._asker
        if conclusion.status == "inconsistent":
            conclusion = with_fields(conclusion, asker.reader, asker.reply_to)
        if self._profile.capture:
            replies = {ask: asker.reply_to(ask) for ask in asker.received}
            size, evidence = self._ledger.request_bytes, conclusion.evidence
            self._ledger.transcript = transcript_of(self._prompted, size, evidence, replies)
        self._prompted.forget_variants()
        return conclusion
