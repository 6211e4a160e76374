"""Plays a `flag` check on replies that are already there, with the policy that serves."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from samesay.checks.audit import Audit, Catch
from samesay.checks.evidence import Ask, Evidence, Outcome
from samesay.checks.policy import next_asks
from samesay.profile import Profile


def flagging(profile: Profile) -> Profile:
    return profile.model_copy(update={"mode": "flag", "exhaustive": False})


def rehearse(
    profile: Profile, evidence: Evidence, replies: Mapping[int | None, Outcome]
) -> Iterator[Evidence]:
    """The evidence at the start, and after each wave. A repeat gives the same answer again."""
    yield evidence
    while asks := next_asks(profile, evidence)[: profile.max_calls - 1 - len(evidence.outcomes)]:
        evidence = evidence.plus([_outcome(ask, replies) for ask in asks])
        yield evidence


def _outcome(ask: Ask, replies: Mapping[int | None, Outcome]) -> Outcome:
    reply = replies[ask.format]
    return replace(reply, ask=ask) if ask.repeat else reply


def _would_catch(profile: Profile, audited: Evidence) -> bool:
    """Whether a check of this audited request, left to its gate, would have met a disagreement."""
    replies = {one.ask.format: one for one in audited.asked}
    *_, played = rehearse(flagging(profile), replace(audited, audited=False, outcomes=()), replies)
    return played.dissenter is not None


def graded(audit: Audit, profile: Profile, evidence: Evidence) -> Audit:
    """An audit that found a flip tests the tuned gate that the request met."""
    if not evidence.gate or not audit.inconsistent:
        return audit
    return replace(audit, catch=Catch(_would_catch(profile, evidence), evidence.gate.promise))
