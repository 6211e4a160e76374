"""The proxy's own policy, played out on replies that are already there."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from samesay.formats import CANONICAL
from samesay.policy.budget import Allowance
from samesay.policy.check import Check
from samesay.policy.conclusion import Conclusion
from samesay.policy.evidence import Ask, Evidence, Outcome
from samesay.policy.plan import Plan
from samesay.profile import Profile
from samesay.tuned import Gate
from samesay_monitor.trials import Seen, Trial


class Request(NamedTuple):
    """An item as it reaches the proxy, with the reply that each call would get."""

    evidence: Evidence
    replies: dict[Ask, Seen]

    @property
    def primary(self) -> Seen:
        return self.replies[self.evidence.primary.ask]

    def reply_to(self, ask: Ask) -> Seen:
        """A repeat that was never made is taken to give the same answer again."""
        return self.replies.get(ask) or self.replies[Ask(ask.format)]


class Played(NamedTuple):
    conclusion: Conclusion
    calls: Sequence[Seen]  # without the stronger model's


def request_of(trial: Trial, profile: Profile) -> Request | None:
    """None if a call is missing: a policy would then look cheaper, and blinder, than it is."""
    gate = _gate(trial, profile)
    canonical = gate.rules.canonical if gate else CANONICAL
    number: int | None = canonical
    primary = trial.formats.get(canonical)
    if trial.as_sent and not profile.canonicalize:
        primary = trial.as_sent
        number = next((n for n in trial.distinct if trial.formats[n] is primary), None)
    if not primary or any(seen.failed for seen in (primary, *trial.formats.values())):
        return None
    replies, prompts = {Ask(number): primary}, {id(primary)}
    for other in profile.tuned_order if gate else profile.asking_order:
        if (seen := trial.formats.get(other)) and id(seen) not in prompts:
            prompts.add(id(seen))
            replies[Ask(other)] = seen
    variants = [ask.format for ask in list(replies)[1:] if ask.format is not None]
    if trial.control and not trial.control.failed and primary is trial.formats.get(CANONICAL):
        replies[Ask(number, repeat=True)] = trial.control
    first = _outcome(Ask(number), primary)
    return Request(Evidence(first, variants, unreturnable=trial.unreturnable, gate=gate), replies)


class Simulator:
    """Serves requests one after another, so that they share the profile's `budget`."""

    def __init__(self, profile: Profile) -> None:
        self._plan = Plan.of(profile)
        limited = profile.checks and not profile.exhaustive
        self._budget = (
            Allowance.of(profile, profile.mode, profile.formats, Random(0)).checks
            if limited
            else None
        )

    def serve(self, request: Request) -> Played:
        def outcome(ask: Ask) -> Outcome:
            # What the stronger model says is in another run, if anywhere.
            return Outcome(ask) if ask.escalated else _outcome(ask, request.reply_to(ask))

        if self._budget:
            self._budget.earn()
        conclusion = Check(self._plan, request.evidence).play(outcome, self._budget)
        made = [request.reply_to(one.ask) for one in conclusion.evidence.outcomes]
        return Played(conclusion, [request.primary, *made])


def _outcome(ask: Ask, seen: Seen) -> Outcome:
    return Outcome(ask, seen.reading, seen.greedy)


def _gate(trial: Trial, profile: Profile) -> Gate | None:
    policy = profile.policy(trial.group.model)
    return policy.gate(trial.template_names(), trial.likeness) if policy else None
