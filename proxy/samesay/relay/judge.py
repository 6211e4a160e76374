"""Gives each free-text reply of a check its meaning, asking the judge where code cannot tell."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from samesay.answers import Reader, Reply
from samesay.answers.comparison import Comparison, question_of
from samesay.answers.meanings import MAX_TEXT, Meanings, Said, prose_of
from samesay.answers.prose import is_refusal
from samesay.answers.readers import UNPARSED
from samesay.policy.evidence import Ask, Outcome, Reason
from samesay.relay.prompted import Prompted
from samesay.upstream.caller import Caller, Order
from samesay.wire.chat import CHAT
from samesay.wire.dialect import Edits

# A verdict is a few tokens. The rest is room for a judge that thinks first.
_MAX_TOKENS = 1024


class Judge:
    """`caller` asks the judge's model, on the chat route. `grant` allows it one call or none."""

    def __init__(
        self,
        prompted: Prompted,
        reader: Reader,
        first: Reply,
        caller: Caller,
        grant: Callable[[Caller], bool],
    ) -> None:
        self._prompted = prompted
        self._reader = reader
        self._caller = caller
        self._grant = grant
        self._meanings = Meanings()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failures: dict[str, Reason] = {}
        text = prose_of(reader, first) or ""
        self.first_reading = self._meanings.add(Said(text))
        self.first_refuses = is_refusal(text)

    async def outcome(self, ask: Ask, reply: Reply, *, greedy: bool) -> Outcome:
        text = prose_of(self._reader, reply)
        if text is None:
            return Outcome(ask, self._reader.read(reply) if reply.tool_calls else UNPARSED, greedy)
        # Identical texts wait for the first of them, and take its result.
        async with self._turns[text]:
            failure = self._failures.get(text) or await self._place(Said(text))
            if failure and failure != "budget":
                self._failures[text] = failure
        return Outcome(ask, self._meanings.reading(text) or UNPARSED, greedy, failure)

    async def _place(self, said: Said) -> Reason | None:
        if len(said.text) > MAX_TEXT:
            return "free_text"
        await self._weigh(said)
        while (rival := self._meanings.next_rival(said)) is not None:
            if not self._grant(self._caller):
                return "budget"
            comparison = Comparison(self._question, rival, said.text)
            body = {"messages": comparison.messages()}
            added = {"temperature": 0, CHAT.cap_key: _MAX_TOKENS, **CHAT.unstored(body)}
            received = await self._caller.ask_model(Order(body, Edits(body, added)))
            if received is None:
                return "upstream_error"
            if (same := comparison.verdict(received.reply)) is None:
                return "unparsed"
            await self._weigh(said)
            self._meanings.note(said, rival, same=same)
        self._meanings.add(said)
        return None

    async def _weigh(self, said: Said) -> None:
        """Runs the rules in a thread. The meanings change only on the loop, after the last wait."""
        while other := self._meanings.unweighed(said):
            await asyncio.to_thread(said.contradicts, other)

    @cached_property
    def _question(self) -> str:
        return question_of(self._prompted.texts(None))
