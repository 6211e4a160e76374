"""What a check has seen so far."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from samesay.answers import Reading
from samesay.tuned import Gate

Reason = Literal[
    "no_fields",
    "no_logprobs",
    "reasoning",
    "free_text",
    "unparsed",
    "side_effects",
    "budget",
    "deadline",
    "upstream_error",
]

NO_READING = Reading(None, "unparsed")


@dataclass(frozen=True, slots=True)
class Ask:
    """One call. `format` is None for a primary in none of the formats."""

    format: int | None
    repeat: bool = False  # a prompt that was asked before; repeats never vote
    escalated: bool = False  # put to the stronger model, which is no part of the evidence


@dataclass(frozen=True, slots=True)
class Outcome:
    ask: Ask
    reading: Reading = NO_READING
    greedy: bool = True
    failure: Reason | None = None

    @property
    def answer(self) -> str | None:
        return self.reading.answer


@dataclass(frozen=True, slots=True)
class Evidence:
    primary: Outcome
    # The formats whose prompt differs from the primary's and from each other's, in asking order.
    variants: Sequence[int] = ()
    side_effects: bool = False
    replaceable: bool = True
    unreturnable: Collection[int | None] = ()  # variants that vote, but whose reply is never sent
    audited: bool = False
    outcomes: tuple[Outcome, ...] = ()
    gate: Gate | None = None  # a tuned one, in place of the profile's threshold and order

    def plus(self, outcomes: Sequence[Outcome]) -> "Evidence":
        return replace(self, outcomes=(*self.outcomes, *outcomes))

    @property
    def asked(self) -> list[Outcome]:
        """The primary and each variant, without repeats."""
        return [self.primary, *(outcome for outcome in self.outcomes if not outcome.ask.repeat)]

    @property
    def votes(self) -> list[Outcome]:
        return [outcome for outcome in self.asked if outcome.answer is not None]

    @property
    def unasked(self) -> list[int]:
        asked = {outcome.ask.format for outcome in self.asked}
        return [number for number in self.variants if number not in asked]

    @property
    def dissenter(self) -> Outcome | None:
        """The first vote that differs from the first."""
        votes = self.votes
        return next((vote for vote in votes if vote.answer != votes[0].answer), None)

    @property
    def greedy_on_offer(self) -> bool:
        """False once the upstream has refused temperature 0."""
        return all(outcome.greedy for outcome in self.outcomes)

    def repeat_of(self, outcome: Outcome) -> Outcome | None:
        wanted = Ask(outcome.ask.format, repeat=True)
        return next((other for other in self.outcomes if other.ask == wanted), None)
