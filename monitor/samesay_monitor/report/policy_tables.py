"""The simulated policies, as tables."""

from samesay_monitor.report.costs import Cost
from samesay_monitor.report.policies import Policies, Policy
from samesay_monitor.report.tables import Table, change, count, share


def policy_tables(policies: Policies) -> list[Table]:
    if not policies.simulated:
        return []
    outcomes = [
        [_name(one), *map(share, (one.answered, one.accuracy, one.accuracy_when_answered))]
        for one in policies.simulated
    ]
    costs = [
        [_name(one), _cost(one.calls, 2), _cost(one.tokens, 0), change(one.gain)]
        for one in policies.simulated
    ]
    gate = "the tuned gate" if policies.tuned else "the profile's threshold"
    notes = [
        f"The proxy's policy, played on {count(policies.simulated[0].items, 'item')} with {gate}. "
        "A rejected request is not answered, and counts as wrong.",
        *policies.missing,
    ]
    return [
        Table(["Policy", "answered", "accuracy", "when answered"], outcomes, notes),
        Table(["Policy, for one request", "calls", "tokens", "accuracy over score"], costs),
    ]


def _name(policy: Policy) -> str:
    name = policy.name.replace("_", ", ")
    return f"{name} to {policy.escalate_to}" if policy.escalate_to else name


def _cost(cost: Cost | None, digits: int) -> str:
    if not cost:
        return "-"
    figures = (one for one in (cost.value, cost.low, cost.high) if one is not None)
    value, *bounds = (f"{one:,.{digits}f}" for one in figures)
    return f"{value} [{', '.join(bounds)}]" if bounds else value
