"""The policy: given the evidence, which calls come next, and what is concluded in the end.

Both are pure functions of the evidence, so a recorded run can be put through the very policy that
serves live traffic.

A disagreement between two formats may be the format's doing, or noise: sampling, or a server whose
greedy output depends on its batch. Repeats tell them apart. With temperature 0 on offer, one
repeat of the primary's prompt (the control) is enough. Without it, both formats are repeated.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from samesay.answers import Reading
from samesay.checks.audit import controlled
from samesay.checks.evidence import Ask, Evidence, Outcome, Reason
from samesay.checks.forecast import weights_for, worth_asking
from samesay.formats import CANONICAL, distance
from samesay.profile import Profile
from samesay.tuned import Gate

Status = Literal["consistent", "inconsistent", "noisy", "confident", "suspect", "unchecked"]
Action = Literal["escalated", "rejected", "kept"]


@dataclass(frozen=True, slots=True)
class Conclusion:
    status: Status
    reason: Reason | None
    returned: Outcome
    evidence: Evidence
    action: Action | None = None  # what `on_inconsistent` did, if it had anything to do
    fields: tuple[str, ...] = ()  # those of JSON or of a tool call that flipped

    @property
    def agreement(self) -> float | None:
        votes = self.evidence.votes
        if len(votes) < 2 or self.returned.answer is None:
            return None
        return sum(vote.answer == self.returned.answer for vote in votes) / len(votes)


def gate_confidence(reading: Reading) -> float | None:
    """Confidence, where it says something: after a chain of thought it is nearly always high."""
    return None if reading.after_reasoning else reading.confidence


def wants_variants(profile: Profile, primary: Outcome, gate: Gate | None = None) -> bool:
    return profile.checks and is_doubtful(profile, primary, gate)


def is_doubtful(profile: Profile, primary: Outcome, gate: Gate | None = None) -> bool:
    """The gate."""
    if primary.failure or primary.reading.reason == "free_text":
        return False
    if profile.exhaustive or primary.reading.by_meaning:
        return True
    if gate:
        return primary.answer is not None and worth_asking(gate, [primary]) is not None
    confidence = gate_confidence(primary.reading)
    return primary.answer is not None and (confidence is None or confidence < profile.threshold)


def next_asks(profile: Profile, evidence: Evidence) -> list[Ask]:
    """The calls of the next wave, the most needed first. None means that the check is done."""
    if evidence.side_effects or not wants_variants(profile, evidence.primary, evidence.gate):
        return []
    again = (controlled(evidence) if evidence.audited else []) + _to_repeat(evidence)
    formats = dict.fromkeys(one.ask.format for one in again if evidence.repeat_of(one) is None)
    repeats = [Ask(number, repeat=True) for number in formats]
    if profile.exhaustive:
        return repeats + [Ask(number) for number in evidence.unasked]
    if _settled(profile, evidence):
        return repeats
    if evidence.gate and not evidence.dissenter:
        # One at a time, since each reply changes what is worth asking next.
        chosen = worth_asking(evidence.gate, evidence.asked, evidence.unasked)
        return repeats if chosen is None else [*repeats, Ask(chosen)]
    size = _wave_size(profile.waves, len(evidence.asked) - 1)
    return repeats + [Ask(number) for number in evidence.unasked[:size]]


def conclude(profile: Profile, evidence: Evidence, cut_short: Reason | None = None) -> Conclusion:
    primary = evidence.primary
    failures = (outcome.failure for outcome in evidence.outcomes if outcome.failure)
    reason = cut_short or next(failures, None)
    status: Status
    if evidence.dissenter:
        status, unconfirmed = _weigh_disagreement(evidence)
        reason = reason or unconfirmed
    elif changed := _changed_on_repeat(evidence):
        # The control of a sample speaks for its format, and so disagrees with the variants.
        stands_in = not changed.greedy and evidence.greedy_on_offer and len(evidence.votes) > 1
        status = "inconsistent" if stands_in else "noisy"
    elif primary.answer is None:
        blocked: Reason | None = (
            "side_effects" if profile.checks and evidence.side_effects else None
        )
        status, reason = "unchecked", primary.failure or blocked or primary.reading.reason
    elif primary.reading.by_meaning and any(one.answer is None for one in evidence.outcomes):
        # Identical texts need no judge, so the replies that it left open are the telling ones.
        status, reason = "unchecked", reason or "unparsed"
    elif len(evidence.votes) > 1:
        status = "consistent"
        if len(evidence.votes) < len(evidence.asked):
            reason = reason or "unparsed"
    else:
        status, reason = _weigh_confidence(profile, evidence, reason)
    replaces = status == "inconsistent" and profile.elects and _votes(profile, evidence)
    return Conclusion(status, reason, _winner(evidence) if replaces else primary, evidence)


def _wave_size(waves: tuple[int, ...], asked: int) -> int:
    return next((end - asked for end in accumulate(waves) if end > asked), waves[-1])


def _votes(profile: Profile, evidence: Evidence) -> bool:
    # A refusal is the model's word too: a variant that slips past it is not returned.
    return profile.mode == "vote" and evidence.replaceable and evidence.primary.answer is not None


def _settled(profile: Profile, evidence: Evidence) -> bool:
    if not _votes(profile, evidence):
        return evidence.dissenter is not None
    if evidence.dissenter and (not profile.elects or _noise_is_final(evidence)):
        return True
    tally = Counter(vote.answer for vote in evidence.votes)
    answer = _leading_answer(evidence)
    lead = tally.pop(answer) - max(tally.values(), default=0)
    remaining = evidence.unasked
    if answer == evidence.primary.answer:
        return lead >= len(remaining)
    # A majority is of no use until one of its replies may be returned.
    in_hand = _winner(evidence) is not evidence.primary
    hopeless = all(number in evidence.unreturnable for number in remaining)
    return lead > len(remaining) if in_hand else hopeless


def _noise_is_final(evidence: Evidence) -> bool:
    """A sample that differs from its control may yet be followed by greedy replies that differ."""
    noisy = _weigh_disagreement(evidence)[0] == "noisy"
    return noisy and (evidence.primary.greedy or not evidence.greedy_on_offer)


def _leading_answer(evidence: Evidence) -> str | None:
    """The commonest answer, or the primary's if none leads."""
    (answer, most), *others = Counter(vote.answer for vote in evidence.votes).most_common(2)
    return evidence.primary.answer if others and others[0][1] == most else answer


def _winner(evidence: Evidence) -> Outcome:
    """A vote for the leading answer that may be returned, or else the primary."""
    answer = _leading_answer(evidence)
    if answer == evidence.primary.answer:
        return evidence.primary
    agreeing = (vote for vote in evidence.votes if vote.answer == answer)
    returnable = (vote for vote in agreeing if vote.ask.format not in evidence.unreturnable)
    # A reply tends to mirror its prompt, so the least unusual format is the safest to parse.
    return min(
        returnable,
        key=lambda vote: distance(vote.ask.format or 0, CANONICAL),
        default=evidence.primary,
    )


def _to_repeat(evidence: Evidence) -> list[Outcome]:
    if not (dissenter := evidence.dissenter):
        return []
    first = evidence.votes[0]
    return [first] if evidence.greedy_on_offer else [first, dissenter]


def _changed_on_repeat(evidence: Evidence) -> Outcome | None:
    """Only an audit repeats a prompt while all formats agree."""
    for vote in reversed(evidence.votes) if evidence.audited else ():
        if (repeat := evidence.repeat_of(vote)) and repeat.answer not in (None, vote.answer):
            return vote
    return None


def _weigh_disagreement(evidence: Evidence) -> tuple[Status, Reason | None]:
    """The status, and a reason if a repeat that it rests on gave no answer."""
    originals = _to_repeat(evidence)
    repeats = [repeat.answer if (repeat := evidence.repeat_of(o)) else None for o in originals]
    changed = any(
        answer not in (None, original.answer)
        for original, answer in zip(originals, repeats, strict=True)
    )
    if not evidence.greedy_on_offer:
        if changed:
            return "noisy", None
        return ("unchecked", "unparsed") if None in repeats else ("inconsistent", None)
    control = repeats[0]
    unconfirmed: Reason | None = "unparsed" if control is None else None
    if originals[0].greedy:
        return ("noisy" if changed else "inconsistent"), unconfirmed
    if len({control, *(vote.answer for vote in evidence.votes[1:])} - {None}) > 1:
        return "inconsistent", unconfirmed
    return ("unchecked" if unconfirmed else "noisy"), unconfirmed


def _weigh_confidence(
    profile: Profile, evidence: Evidence, reason: Reason | None
) -> tuple[Status, Reason | None]:
    """Only the primary has an answer."""
    if reason is None and wants_variants(profile, evidence.primary, evidence.gate):
        if evidence.side_effects:
            reason = "side_effects"
        elif evidence.outcomes:
            reason = "unparsed"
        elif not evidence.variants:  # or else a tuned gate found none of them worth a call
            reason = "no_fields"
    reading = evidence.primary.reading
    if reading.by_meaning:
        return "unchecked", reason or "free_text"
    if evidence.gate and weights_for(evidence.gate.rules, reading):
        doubtful = worth_asking(evidence.gate, [evidence.primary]) is not None
        return ("suspect" if doubtful else "confident"), reason
    confidence = gate_confidence(reading)
    if confidence is None:
        reason = reason or ("side_effects" if evidence.side_effects else None)
        return "unchecked", reason or ("reasoning" if reading.after_reasoning else "no_logprobs")
    return ("confident" if confidence >= profile.threshold else "suspect"), reason
