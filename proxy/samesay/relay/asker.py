"""Makes the calls that one check asks for, keeps their replies, and reads an outcome from each."""

from collections.abc import Sequence
from dataclasses import replace

from samesay.answers import AnswerRule, Reader, Reply
from samesay.answers.meanings import opens_in_prose
from samesay.answers.scale import fold
from samesay.checks.evidence import Ask, Evidence, Outcome
from samesay.errors import HttpError
from samesay.relay.caller import Caller, Received, Refusal
from samesay.relay.early_stop import EarlyStop, early_stop
from samesay.relay.judge import Judge
from samesay.relay.ledger import Ledger, Offered
from samesay.relay.orders import extra_order
from samesay.relay.prompted import Prompted
from samesay.relay.quota import Quota
from samesay.relay.second_model import SecondModel

_BULK = 500  # keys and strings in JSON
_NO_RULE = AnswerRule()


def _is_bulk(reply: Reply) -> bool:
    """Records by the hundred and no logprobs: slow to read, and with nothing to score."""
    texts = (reply.text, *(call.arguments for call in reply.tool_calls))
    return not reply.tokens and sum(text.count('",') + text.count('":') for text in texts) > _BULK


class Asker:
    """The primary's reply decides how every later one is read."""

    judge: Judge | None = None
    early_stop: EarlyStop | None = None
    elects = False  # a variant's reply may go to the caller

    def __init__(
        self, prompted: Prompted, caller: Caller, primary: Received, ledger: Ledger, quota: Quota
    ) -> None:
        self._prompted = prompted
        self._caller = caller
        self._ledger = ledger
        self._quota = quota
        reply = primary.body.reply()
        only_scored = prompted.profile.mode == "score" and prompted.profile.answer == _NO_RULE
        self.reader = Reader() if only_scored and _is_bulk(reply) else prompted.reader(reply)
        self._note_offer()
        self.received = {Ask(prompted.primary_format): primary}
        self.primary = self._read(Ask(prompted.primary_format), primary, reply)

    def judge_by(self, model: SecondModel) -> None:
        """Compares by meaning from here on, if the primary is free text."""
        prompted, reply = self._prompted, self.reply_to(self.primary.ask)
        if opens_in_prose(prompted.profile.answer, self.reader, reply):
            self.judge = Judge(prompted, self.reader, reply, model, self._quota.grant_sequel)
            self.primary = self._noted(replace(self.primary, reading=self.judge.first_reading))

    def plan_early_stop(self, evidence: Evidence) -> None:
        # Each variant and two repeats come first, so that no second try takes the place of one.
        spare = 0 if self.judge else self._quota.room - len(evidence.variants) - 2
        primary, reading = self.received[self.primary.ask], self.primary.reading
        self.early_stop = early_stop(self._prompted, self.reader, primary, reading, spare)

    def grant(self, asks: Sequence[Ask]) -> int:
        # A disagreement that is left without its control would waste the calls that found it.
        controls = sum(ask.repeat for ask in asks)
        return self._quota.grant(len(asks), self._caller.spare_calls, on_credit=controls)

    async def ask(self, ask: Ask, *, stored: bool = False) -> Outcome:
        with self._ledger.working:
            returnable = self.elects and not ask.repeat and self._prompted.returnable(ask.format)
            order = extra_order(self._prompted, ask.format, returnable=returnable, stored=stored)
        try:
            if self.early_stop and not (returnable or stored):
                received = await self.early_stop.call(self._caller, order, self._quota)
            else:
                received = await self._caller.call(order)
        except HttpError:
            return Outcome(ask, failure="upstream_error")
        if received is None:
            return Outcome(ask, failure="budget")
        if isinstance(received, Refusal):
            return Outcome(ask, failure="upstream_error")
        if not (self.judge and received.body.complete):
            return self.keep(ask, received)
        self.received[ask] = received
        judged = await self.judge.outcome(ask, received.body.reply(), greedy=received.greedy)
        return self._noted(judged)

    def keep(self, ask: Ask, received: Received) -> Outcome:
        """Takes in a reply that no judge compares."""
        self.received[ask] = received
        with self._ledger.working:
            return self._read(ask, received, received.body.reply())

    def reply_to(self, ask: Ask) -> Reply:
        return self.received[ask].body.reply()

    def _read(self, ask: Ask, received: Received, reply: Reply) -> Outcome:
        if not received.body.complete:
            return Outcome(ask, failure="upstream_error")
        return self._noted(Outcome(ask, self.reader.read(reply), received.greedy))

    def _note_offer(self) -> None:
        prompted = self._prompted
        self._ledger.own_answers.update(map(fold, prompted.profile.answer.choices))
        # A stop sequence is in the contract too, and is no offer.
        contract = set(prompted.traits.contract()).difference(prompted.traits.literals)
        if labels := frozenset((*self.reader.labels, *contract)):
            self._ledger.offered = Offered(labels, prompted.conversation())

    def _noted(self, outcome: Outcome) -> Outcome:
        reading = outcome.reading
        if reading.answer and reading.by_meaning:
            self._ledger.own_answers.add(reading.answer)
        elif reading.answer and self.reader.lists(reading.answer):
            self._ledger.listed_answers.add(reading.answer)
        return outcome
