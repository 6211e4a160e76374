"""The format vote as a mitigation: each format of an item stands for one request."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from samesay.answers import Reading
from samesay.formats import CANONICAL
from samesay.policy.check import Check
from samesay.policy.evidence import Ask, Evidence, Outcome
from samesay.policy.gate import wants_variants
from samesay.policy.plan import Plan
from samesay.profile import Profile
from samesay_monitor.report.scores import answer_of
from samesay_monitor.trials import Seen

Pattern = tuple[str | None, ...]


class Served(NamedTuple):
    """What the caller of one request gets, and the calls that it took."""

    answer: str | None
    calls: Sequence[Seen]


class Vote:
    def __init__(self, profile: Profile) -> None:
        self._plan = Plan("vote", profile.threshold, profile.waves, profile.max_calls)
        # Of a trial of the study's set, this order picks what that set's own would.
        self._order = profile.wide_order
        # The policy sees only which answers are equal, and few such patterns occur.
        self._played = lru_cache(maxsize=32768)(self._play)

    def cleared(self, primary: Seen) -> bool:
        """The gate lets this reply through, or it has no answer to vote on."""
        return not wants_variants(self._plan, Outcome(Ask(None), primary.reading))

    def each_as_primary(
        self, replies: Mapping[int, Seen], control: Seen | None, unreturnable: Collection[int] = ()
    ) -> Iterator[Served]:
        """With no gate. A repeat gives the same answer again, unless `control` knows better."""
        variants = [number for number in self._order if number in replies]
        greedy = all(seen.greedy for seen in replies.values())
        for number, primary in replies.items():
            repeat = control if number == CANONICAL and control and not control.failed else primary
            others = [other for other in variants if other != number]
            seen = [primary, *[replies[other] for other in others], repeat]
            barred = tuple([at for at, other in enumerate(others, 1) if other in unreturnable])
            returned, calls = self._played(_pattern(seen), greedy, barred)
            yield Served(answer_of(seen[returned]), [seen[place] for place in calls])

    def _play(
        self, pattern: Pattern, greedy: bool, unreturnable: tuple[int, ...]
    ) -> tuple[int, tuple[int, ...]]:
        """Formats are places in `pattern` here: the primary, the variants, the primary again."""

        def place(ask: Ask) -> int:
            return ask.format or (-1 if ask.repeat else 0)

        def outcome(ask: Ask) -> Outcome:
            return Outcome(ask, Reading(pattern[place(ask)]), greedy)

        evidence = Evidence(outcome(Ask(0)), range(1, len(pattern) - 1), unreturnable=unreturnable)
        conclusion = Check(self._plan, evidence).play(outcome)
        calls = (place(made.ask) for made in conclusion.evidence.outcomes)
        return place(conclusion.returned.ask), (0, *calls)


def _pattern(replies: Sequence[Seen]) -> Pattern:
    answers = [seen.reading.answer for seen in replies]
    return tuple([None if one is None else str(answers.index(one)) for one in answers])
