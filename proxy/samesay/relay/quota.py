"""How many more calls one check may make. Every extra call of a request is granted here."""

from dataclasses import dataclass

from samesay.checks.budget import CallBudget
from samesay.relay.ledger import Ledger


@dataclass(slots=True)
class Quota:
    """It counts the ledger's calls, so a call that is granted has to start without waiting."""

    max_calls: int
    ledger: Ledger
    budget: CallBudget | None
    reserved: int = 0  # of `max_calls`, for the stronger model

    @property
    def room(self) -> int:
        return max(self.max_calls - self.reserved - len(self.ledger.calls), 0)

    def grant(self, calls: int, spare: int, on_credit: int) -> int:
        """`spare` is what their upstream has room for. `on_credit` of them may overdraw."""
        wanted = min(calls, self.room)
        self.ledger.shed |= spare < wanted
        wanted = min(wanted, spare)
        return self.budget.spend(wanted, on_credit) if self.budget else wanted

    def grant_sequel(self, spare: int) -> bool:
        """One call, without which those that are already paid for would be wasted."""
        return self.grant(1, spare, on_credit=1) > 0
