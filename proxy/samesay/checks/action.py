"""What `on_inconsistent` makes of a conclusion."""

from dataclasses import replace

from samesay.checks.evidence import Outcome, Reason
from samesay.checks.policy import Conclusion
from samesay.profile import Profile

_LEAST_CALLS_TO_ESCALATE = 3  # the primary, a variant, and the stronger model's


def calls_to_escalate(profile: Profile, *, replaceable: bool) -> int:
    """How many of `max_calls` a check leaves, so that it can act on a flip that it finds."""
    wanted = profile.on_inconsistent == "escalate" and replaceable
    return int(wanted and profile.max_calls >= _LEAST_CALLS_TO_ESCALATE)


def should_escalate(profile: Profile, conclusion: Conclusion) -> bool:
    evidence = conclusion.evidence
    return (
        conclusion.status == "inconsistent"
        and evidence.primary.answer is not None  # a refusal stands, as it does in a vote
        and calls_to_escalate(profile, replaceable=evidence.replaceable) > 0
    )


def acted_on(
    profile: Profile, conclusion: Conclusion, stronger: Outcome | Reason | None = None
) -> Conclusion:
    """`stronger` is the stronger model's reply, or why it gave none, if it was to be asked."""
    if conclusion.status != "inconsistent" or profile.on_inconsistent == "keep":
        return conclusion
    if profile.on_inconsistent == "reject":
        return replace(conclusion, action="rejected")
    if isinstance(stronger, Outcome):
        return replace(conclusion, action="escalated", returned=stronger)
    return replace(conclusion, action="kept", reason=stronger or conclusion.reason)
