"""Long-run limits on extra calls, as a share of requests."""

import math
from dataclasses import dataclass
from random import Random

from samesay.checks.audit import audit_calls
from samesay.formats import formats_of
from samesay.profile import WATCH_BUDGET, Profile


class CallBudget:
    """Each request earns `share` of a call. At most `burst` calls can be saved up."""

    def __init__(self, share: float, burst: int) -> None:
        self._share = share
        self._burst = max(burst, share)
        self._balance = float(burst) if share else 0.0

    def earn(self) -> None:
        self._balance = min(self._balance + self._share, self._burst)

    def spend(self, wanted: int, on_credit: int = 0) -> int:
        """How many calls may be made. Up to `on_credit` always may; later requests repay them."""
        granted = min(wanted, max(int(self._balance), on_credit))
        self._balance -= granted
        return granted

    def reserve(self, calls: int) -> bool:
        """All or nothing, for a check that runs later."""
        if self._balance < calls:
            return False
        self._balance -= calls
        return True

    def settle(self, reserved: int, spent: int) -> None:
        self._balance += reserved - spent


class Sampler:
    """Picks a share of requests, without looking at them.

    It picks one at random from each run of 1/share. Each request has the same chance, as with a
    coin, but no streak of picks can overdraw the budget. Each request earns `budget` calls, of
    which `spare` are more than its share of the picks is priced at.
    """

    def __init__(self, share: float, random: Random, budget: float = 0, spare: float = 0) -> None:
        self._share = share
        self._budget = budget
        self._spare = spare
        self._debt = 0.0
        self._random = random
        self._position = 0.0
        self._next = random.random()

    def charge(self, calls: int) -> None:
        """For calls beyond an audit's price, such as a judge's. They put off the next pick."""
        self._debt += calls

    def picks(self) -> bool:
        if self._debt > self._spare:
            self._debt -= self._budget
            return False
        if self._debt > 0:
            self._debt = 0
        self._position += self._share
        if self._position <= self._next:
            return False
        self._position -= 1
        self._next = self._random.random()
        return True


@dataclass(frozen=True, slots=True)
class Allowance:
    """What the requests of one profile share, in one mode and with one set of formats."""

    checks: CallBudget | None = None  # for the checks that the gate asks for; None is no limit
    audits: Sampler | None = None

    @classmethod
    def of(cls, profile: Profile, random: Random) -> "Allowance":
        budget, audited = _budgets(profile)
        burst = check_calls(profile) if profile.mode == "watch" else profile.max_calls
        share = audited_share(profile)
        spare = math.inf if profile.exhaustive else audited - share * audit_calls(profile.formats)
        return cls(
            None if budget is None else CallBudget(budget - audited, burst),
            Sampler(share, random, audited, max(spare, 0)) if share else None,
        )


def audited_share(profile: Profile) -> float:
    """Of the profile's requests."""
    if profile.mode == "watch" and profile.exhaustive:
        return 1
    return min(_budgets(profile)[1] / audit_calls(profile.formats), 1)


def _budgets(profile: Profile) -> tuple[float | None, float]:
    """All extra calls for each request, and those of them that go to audits."""
    budget, audited = profile.budget, profile.audit_budget
    if profile.mode != "watch":
        return budget, (audited or 0) if profile.checks else 0
    budget = max(WATCH_BUDGET, audited or 0) if budget is None else budget
    return budget, budget / 2 if audited is None else audited


def check_calls(profile: Profile) -> int:
    """The extra calls that a check is expected to stay within: the variants and a control."""
    return min(len(formats_of(profile.formats)), profile.max_calls - 1)
