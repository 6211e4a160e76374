"""A live check: joins the policy's driver to the upstream."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from samesay.answers import Reply
from samesay.answers.differences import quotes_nothing
from samesay.answers.meanings import opens_in_prose
from samesay.checks.action import acted_on, calls_to_escalate, should_escalate
from samesay.checks.budget import CallBudget
from samesay.checks.driver import run_check
from samesay.checks.evidence import Ask, Evidence, Outcome, Reason
from samesay.checks.policy import Conclusion, wants_variants
from samesay.errors import HttpError
from samesay.profile import Profile
from samesay.relay.caller import Caller, Received, Refusal
from samesay.relay.early_stop import EarlyStop, early_stop
from samesay.relay.flipped import with_fields
from samesay.relay.judge import Judge
from samesay.relay.ledger import Ledger
from samesay.relay.orders import extra_order
from samesay.relay.prompted import Prompted
from samesay.relay.replacing import ask_stronger, may_replace
from samesay.relay.second_model import Locate, SecondModel
from samesay.relay.transcript import transcript_of
from samesay.wire.chat import CHAT
from samesay.wire.dialect import Dialect


class Check:
    _early_stop: EarlyStop | None = None
    _judge: Judge | None = None

    def __init__(
        self,
        prompted: Prompted,
        caller: Caller,
        primary: Received,
        ledger: Ledger,
        locate: Locate,
        budget: CallBudget | None = None,
    ) -> None:
        self._prompted = prompted
        self._profile = prompted.profile
        self._caller = caller
        caller.max_calls = self._profile.max_calls
        self._ledger = ledger
        self._locate = locate
        self._budget = None if self._profile.exhaustive else budget
        self._replaceable = may_replace(prompted)
        self._primary = Ask(prompted.primary_format)
        self.received = {self._primary: primary}

    async def run(self) -> Conclusion:
        with self._ledger.working:
            received = self.received[self._primary]
            reply = received.body.reply()
            self._reader = self._prompted.reader(reply)
            primary = self._outcome(self._primary, received, reply)
            if self._profile.judge and self._profile.mode != "score" and not primary.failure:
                primary = self._engage_judge(self._profile.judge, primary, reply)
            gate = None if self._judge else self._prompted.gate
            variants = (
                self._prompted.variants() if wants_variants(self._profile, primary, gate) else ()
            )
            evidence = Evidence(
                primary,
                variants,
                side_effects=self._prompted.traits.side_effects,
                replaceable=self._replaceable,
                gate=gate,
                unreturnable=self._prompted.unreturnable(variants) if self._replaceable else (),
            )
        if evidence.variants:
            self._plan_early_stop(self._profile, evidence)
        conclusion = await run_check(self._profile, evidence, self._ask, self._grant)
        if conclusion.returned is not primary and received.body.stored:
            conclusion = await self._store_winner(conclusion)
        if self._profile.on_inconsistent != "keep":
            escalates = should_escalate(self._profile, conclusion)
            stronger = await self._escalate() if escalates else None
            conclusion = acted_on(self._profile, conclusion, stronger)
        return self._finished(conclusion)

    async def resume(self, evidence: Evidence, *, audited: bool) -> Conclusion:
        """Goes on after the reply has left, with calls that are already paid for."""
        everything = audited or self._profile.exhaustive
        profile = self._profile.model_copy(update={"mode": "flag", "exhaustive": everything})
        self._budget, self._replaceable = None, False
        evidence = replace(
            evidence,
            variants=self._prompted.variants(every=audited),
            audited=audited,
            outcomes=tuple(outcome for outcome in evidence.outcomes if not outcome.failure),
        )
        self._plan_early_stop(profile, evidence)
        conclusion = await run_check(profile, evidence, self._ask, self._grant)
        for outcome in (evidence.primary, *conclusion.evidence.outcomes) if audited else ():
            self._ledger.listed_answers.update(
                filter(self._reader.lists, outcome.reading.alternatives)
            )
        return self._finished(conclusion)

    def _engage_judge(self, name: str, primary: Outcome, reply: Reply) -> Outcome:
        if not opens_in_prose(self._profile.answer, self._reader, reply):
            return primary
        model = self._second_model(name, CHAT)
        self._judge = Judge(self._prompted, self._reader, reply, model, self._grant_comparison)
        # A refusal is compared like any text, and stands like any refusal.
        self._replaceable &= not self._judge.first_refuses
        return self._noted(replace(primary, reading=self._judge.first_reading))

    def _plan_early_stop(self, profile: Profile, evidence: Evidence) -> None:
        if self._judge:
            return
        # Each variant and two repeats come first, so that no second try takes the place of one.
        spare = 0 if profile.exhaustive else self._room() - len(evidence.variants) - 2
        primary, reading = self.received[self._primary], evidence.primary.reading
        with self._ledger.working:
            self._early_stop = early_stop(self._prompted, self._reader, primary, reading, spare)

    def _second_model(self, name: str, dialect: Dialect) -> SecondModel:
        destination = self._locate(name, dialect)
        return SecondModel(destination, dialect, self._ledger, self._profile.max_calls)

    async def _escalate(self) -> Outcome | Reason | None:
        if not (name := self._profile.escalate_to):
            return None
        model = self._second_model(name, self._prompted.dialect)
        received = await ask_stronger(model, self._prompted, self._ledger, self._budget)
        if not isinstance(received, Received):
            return received
        ask = replace(self._primary, escalated=True)
        self.received[ask] = received
        with self._ledger.working:
            return self._outcome(ask, received, received.body.reply())

    def _finished(self, conclusion: Conclusion) -> Conclusion:
        if conclusion.status == "inconsistent":
            conclusion = with_fields(conclusion, self._reader, self._reply_to)
            declared = set(self._prompted.traits.contract())
            names = (name for name in conclusion.fields if quotes_nothing(name, declared))
            self._ledger.listed_answers.update(names)
        if self._profile.capture:
            replies = {ask: self._reply_to(ask) for ask in self.received}
            size, evidence = self._ledger.request_bytes, conclusion.evidence
            self._ledger.transcript = transcript_of(self._prompted, size, evidence, replies)
        return conclusion

    def _reply_to(self, ask: Ask) -> Reply:
        return self.received[ask].body.reply()

    async def _store_winner(self, conclusion: Conclusion) -> Conclusion:
        """The Responses API stores by default, and a caller may continue from the id it gets."""
        ask = conclusion.returned.ask
        if self._grant([replace(ask, repeat=True)]):
            with suppress(TimeoutError):
                async with asyncio.timeout(self._profile.deadline):
                    if (await self._ask(ask, stored=True)).answer == conclusion.returned.answer:
                        return conclusion
        return replace(conclusion, returned=conclusion.evidence.primary, reason="side_effects")

    def _outcome(self, ask: Ask, received: Received, reply: Reply) -> Outcome:
        if not received.body.complete:
            return Outcome(ask, failure="upstream_error")
        return self._noted(Outcome(ask, self._reader.read(reply), received.greedy))

    def _noted(self, outcome: Outcome) -> Outcome:
        reading = outcome.reading
        if reading.answer and (reading.by_meaning or self._reader.lists(reading.answer)):
            self._ledger.listed_answers.add(reading.answer)
        return outcome

    async def _ask(self, ask: Ask, *, stored: bool = False) -> Outcome:
        with self._ledger.working:
            returnable = self._replaceable and self._profile.elects and not ask.repeat
            returnable = returnable and self._prompted.returnable(ask.format)
            order = extra_order(self._prompted, ask.format, returnable=returnable, stored=stored)
        try:
            if self._early_stop and not (returnable or stored):
                received = await self._early_stop.call(self._caller, order, self._budget)
            else:
                received = await self._caller.call(order)
        except HttpError:
            return Outcome(ask, failure="upstream_error")
        if isinstance(received, Refusal):
            return Outcome(ask, failure="upstream_error")
        self.received[ask] = received
        if self._judge and received.body.complete:
            reply = received.body.reply()
            return self._noted(await self._judge.outcome(ask, reply, greedy=received.greedy))
        with self._ledger.working:
            return self._outcome(ask, received, received.body.reply())

    def _room(self) -> int:
        reserved = calls_to_escalate(self._profile, replaceable=self._replaceable)
        return self._profile.max_calls - reserved - len(self._ledger.calls)

    def _grant(self, asks: Sequence[Ask]) -> int:
        # A disagreement that is left without its control would waste the calls that found it.
        return self._spend(len(asks), self._caller.spare_calls, sum(ask.repeat for ask in asks))

    def _grant_comparison(self, judge: SecondModel) -> bool:
        return self._spend(1, judge.spare_calls, on_credit=1) > 0

    def _spend(self, calls: int, spare: int, on_credit: int) -> int:
        wanted = max(min(calls, self._room()), 0)
        self._ledger.shed |= spare < wanted
        wanted = min(wanted, spare)
        return self._budget.spend(wanted, on_credit) if self._budget else wanted
