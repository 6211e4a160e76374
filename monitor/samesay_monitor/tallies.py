"""Sums over requests, from which every published rate is worked out."""

from collections.abc import Iterable
from typing import NamedTuple

from samesay.policy.audit import Audit
from samesay_monitor.observations import Observation

MINUTE, HOUR, DAY = 60, 3600, 86400
MINUTES_KEPT_FOR = 2 * DAY


class Tally(NamedTuple):
    requests: float = 0
    tokens: float = 0  # of all calls; cached tokens are among the prompt's
    extra_calls: float = 0
    extra_tokens: float = 0
    scored: float = 0  # requests with a confidence
    confidence: float = 0  # theirs, added up
    checked: float = 0  # requests on which two formats gave an answer
    flips: float = 0  # inconsistent verdicts
    audits: float = 0
    audit_inconsistent: float = 0
    audit_disagreement: float = 0
    audit_controls: float = 0
    audit_noisy: float = 0
    gate_flips: float = 0  # audits that found a flip, of requests that met a tuned gate
    gate_caught: float = 0
    gate_promised: float = 0  # the share that each one's policy promises, added up

    @classmethod
    def of(cls, observation: Observation) -> "Tally":
        verdict, audit = observation.verdict, observation.audit
        tally = cls(
            requests=1,
            tokens=verdict.usage.prompt_tokens + verdict.usage.completion_tokens,
            extra_calls=observation.extra_calls,
            extra_tokens=observation.extra_tokens,
            scored=observation.confidence is not None,
            confidence=observation.confidence or 0,
            checked=observation.checked,
            flips=verdict.status == "inconsistent",
        )
        return tally.with_audit(audit) if audit else tally

    def with_audit(self, audit: Audit) -> "Tally":
        return self._replace(
            audits=1,
            audit_inconsistent=audit.inconsistent,
            audit_disagreement=audit.disagreement,
            audit_controls=audit.noisy is not None,
            audit_noisy=bool(audit.noisy),
            gate_flips=audit.catch is not None,
            gate_caught=audit.catch.caught if audit.catch else 0,
            gate_promised=audit.catch.promise if audit.catch else 0,
        )

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*(float(sum(column)) for column in zip(*tallies, strict=True)))
