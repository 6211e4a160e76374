"""A finished check, reduced to what the metrics and the store may know of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from samesay.checks.audit import Audit, compared
from samesay.checks.policy import Conclusion
from samesay.checks.verdict import verdict_object
from samesay.formats import FormatSet
from samesay.relay.ledger import Ledger, Traffic
from samesay.relay.transcript import bytes_held
from samesay.wire.codec import Json
from samesay_monitor.disclosure import Disclosure
from samesay_monitor.readings import StandIns, pack_readings
from samesay_monitor.templates import Naming, Template


@dataclass(frozen=True, slots=True)
class Observation:
    time: float
    model: str
    template: Template
    format: str  # as the caller wrote the prompt: 0 to 7, `mixed`, or `none` without fields
    format_set: FormatSet  # that its profile checks with
    mode: str
    verdict: Json
    confidence: float | None  # the primary's, whichever reply was returned
    extra_calls: int
    extra_tokens: int
    checked: bool  # whether two formats gave an answer
    audit: Audit | None
    transcript: Json | None  # these two only with `capture`
    fixed: str | None
    captured_bytes: int  # roughly
    readings: list[Json] | None = None  # only of an audit


def observe(
    ledger: Ledger, conclusion: Conclusion, traffic: Traffic, naming: Naming, disclosure: Disclosure
) -> Observation:
    model, template = naming.name(traffic.model, traffic.template, traffic.skeleton)
    verdict = verdict_object(ledger.id, conclusion, len(ledger.calls), ledger.usage)
    controls = (outcome for outcome in conclusion.evidence.outcomes if outcome.ask.repeat)
    verdict["controls"] = [{"format": one.ask.format, "answer": one.answer} for one in controls]
    kept, keeps_field = disclosure.weigh(template.name, ledger)
    if ledger.transcript is None:
        _withhold_content(verdict, kept, keeps_field)
    else:
        kept |= ledger.listed_answers
    extra = [call.usage for call in ledger.calls if call.extra]
    audit = ledger.audit if isinstance(ledger.audit, Audit) else None
    # A meaning's name says nothing from one request to the next, so a gate cannot learn from it.
    teaches = audit is not None and not conclusion.evidence.primary.reading.by_meaning
    return Observation(
        time=time.time(),
        model=model,
        template=template,
        format=traffic.format,
        format_set=traffic.format_set,
        mode=ledger.mode,
        verdict=verdict,
        confidence=conclusion.evidence.primary.reading.confidence,
        extra_calls=len(extra),
        extra_tokens=sum(usage.prompt_tokens + usage.completion_tokens for usage in extra),
        checked=len(conclusion.evidence.votes) > 1,
        audit=audit,
        transcript=ledger.transcript,
        fixed=template.skeleton.fixed if ledger.transcript else None,
        captured_bytes=bytes_held(ledger.transcript, ledger.request_bytes)
        if ledger.transcript
        else 0,
        readings=pack_readings(compared(conclusion.evidence), kept) if teaches else None,
    )


def _withhold_content(verdict: Json, kept: set[str], keeps_field: Callable[[str], bool]) -> None:
    shown = StandIns(kept)
    for holder in (*verdict["formats"], *verdict["controls"], verdict):
        if (answer := holder["answer"]) is not None:
            holder["answer"] = shown(answer)
    if "fields" in verdict:
        verdict["fields"] = [
            name if keeps_field(name) else "(withheld)" for name in verdict["fields"]
        ]
