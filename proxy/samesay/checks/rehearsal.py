"""Plays a check on replies that are already there, with the policy that serves."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from samesay.checks.action import calls_to_escalate
from samesay.checks.audit import Audit, Catch
from samesay.checks.budget import CallBudget
from samesay.checks.evidence import Ask, Evidence, Outcome
from samesay.checks.policy import Conclusion, conclude, next_asks
from samesay.profile import Profile


def play(
    profile: Profile,
    evidence: Evidence,
    outcome: Callable[[Ask], Outcome],
    budget: CallBudget | None = None,
) -> Conclusion:
    """As the live driver does it, with no deadline and an upstream that is never busy."""
    extra = profile.max_calls - 1 - calls_to_escalate(profile, replaceable=evidence.replaceable)
    while asks := next_asks(profile, evidence):
        granted = min(len(asks), extra - len(evidence.outcomes))
        if budget:
            granted = budget.spend(granted, on_credit=sum(ask.repeat for ask in asks))
        if not granted:
            return conclude(profile, evidence, "budget")
        evidence = evidence.plus([outcome(ask) for ask in asks[:granted]])
    return conclude(profile, evidence)


def play_flag(
    profile: Profile, evidence: Evidence, replies: Mapping[int | None, Outcome]
) -> Conclusion:
    """In `flag` and left to its gate, whatever the profile says. A repeat gives the same answer."""

    def outcome(ask: Ask) -> Outcome:
        return replace(replies[ask.format], ask=ask) if ask.repeat else replies[ask.format]

    return play(profile.model_copy(update={"mode": "flag", "exhaustive": False}), evidence, outcome)


def graded(audit: Audit, profile: Profile, evidence: Evidence) -> Audit:
    """An audit that found a flip tests the tuned gate: would it have met a disagreement?"""
    if not evidence.gate or not audit.inconsistent:
        return audit
    replies = {one.ask.format: one for one in evidence.asked}
    played = play_flag(profile, replace(evidence, audited=False, outcomes=()), replies)
    caught = played.evidence.dissenter is not None
    return replace(audit, catch=Catch(caught, evidence.gate.promise))
