"""The part of a check that the caller does not wait for: an audit, or all of `watch`."""

from dataclasses import dataclass, replace

from samesay.checks.audit import Audit, audit_calls, audit_of, obstacle
from samesay.checks.budget import Allowance, CallBudget, Sampler, check_calls
from samesay.checks.policy import Conclusion, is_doubtful
from samesay.checks.rehearsal import graded
from samesay.profile import Profile
from samesay.relay.check import Check
from samesay.relay.ledger import Ledger
from samesay.relay.prompted import Prompted

# A token with its alternatives, as Python objects.
_TOKEN_BYTES = 550


@dataclass(slots=True)
class FollowUp:
    profile: Profile
    check: Check
    ledger: Ledger
    told: Conclusion  # what the caller was told
    audits: bool
    budget: CallBudget | None = None
    reserved: int = 0
    sampler: Sampler | None = None
    priced_calls: int = 0  # how many calls the request may reach at an audit's price

    @property
    def bytes_held(self) -> int:
        """Roughly, while it waits: the request and the primary's reply."""
        generated = sum(call.usage.completion_tokens for call in self.ledger.calls)
        return self.ledger.request_bytes + generated * _TOKEN_BYTES

    async def run(self) -> None:
        ledger = self.ledger
        try:
            conclusion = await self.check.resume(self.told.evidence, audited=self.audits)
            # The verdict stays about the reply that the caller has.
            ledger.conclusion = replace(
                conclusion, returned=self.told.returned, action=self.told.action
            )
            if self.audits:
                ledger.audit = audit_of(conclusion.evidence, conclusion.reason)
                if isinstance(ledger.audit, Audit):
                    ledger.audit = graded(ledger.audit, self.profile, conclusion.evidence)
        except Exception:
            ledger.fault()

    def close(self, *, shed: bool) -> None:
        ledger = self.ledger
        if self.budget:
            self.budget.settle(self.reserved, sum(call.extra for call in ledger.calls))
        if self.sampler:
            self.sampler.charge(max(len(ledger.calls) - self.priced_calls, 0))
        if shed:
            ledger.shed = True
            ledger.conclusion = replace(self.told, reason=self.told.reason or "budget")
            ledger.audit = "budget" if self.audits else ledger.audit


def follow_up(
    prompted: Prompted, check: Check, ledger: Ledger, allowance: Allowance
) -> FollowUp | None:
    profile, told = prompted.profile, ledger.conclusion
    if told is None:
        return None
    if check.audited:
        needed = audit_calls(profile.formats) + (not told.evidence.primary.greedy)
        affordable = profile.max_calls >= needed
        ledger.audit = obstacle(told.evidence, can_vary=prompted.can_vary)
        if not ledger.audit and affordable:
            priced = len(ledger.calls) + audit_calls(profile.formats)
            return FollowUp(
                profile,
                check,
                ledger,
                told,
                audits=True,
                sampler=allowance.audits,
                priced_calls=priced,
            )
        ledger.audit = ledger.audit or "budget"
    if profile.mode != "watch" or not prompted.can_vary or told.evidence.side_effects:
        return None
    if not is_doubtful(profile, told.evidence.primary, prompted.gate):
        return None
    budget, calls = None if profile.exhaustive else allowance.checks, check_calls(profile)
    if budget and not budget.reserve(calls):
        return None
    return FollowUp(profile, check, ledger, told, audits=False, budget=budget, reserved=calls)
