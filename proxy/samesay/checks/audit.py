"""Audits: requests picked at random and asked in every format, with a control.

The gate picks doubtful requests, and a check stops at the first flip, so neither says how common
flips are. An audit that lacks a format would say too little as well, and is left out whole.
"""

from collections import Counter
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

from samesay.checks.evidence import Evidence, Outcome, Reason
from samesay.formats import FormatSet, formats_of


class Catch(NamedTuple):
    """How a tuned gate fared on a flip."""

    caught: bool
    promise: float


@dataclass(frozen=True, slots=True)
class Audit:
    disagreement: float  # the share of pairs of formats whose answers differ
    noisy: bool | None  # whether one prompt gave two answers; None if either was unparsed
    catch: Catch | None = None

    @property
    def inconsistent(self) -> bool:
        return self.disagreement > 0


def audit_calls(formats: FormatSet) -> int:
    """The other formats and two controls, for a sampled primary. A greedy one needs one control."""
    return len(formats_of(formats)) + 1


def controlled(evidence: Evidence) -> list[Outcome]:
    """What an audit asks again. The last is the one whose repeat measures noise."""
    primary, *variants = evidence.asked
    if _control_stands_in(evidence):
        # A sample differs from its control by design. Noise is between two greedy replies.
        return [primary, *[one for one in variants if one.answer is not None][:1]]
    return [primary]


def obstacle(evidence: Evidence, *, can_vary: bool) -> Reason | None:
    """Why a request cannot be audited, as far as its primary shows."""
    if evidence.primary.failure:
        return evidence.primary.failure
    if evidence.side_effects:
        return "side_effects"
    if evidence.primary.reading.reason == "free_text":
        return "free_text"
    return None if can_vary else "no_fields"


def compared(evidence: Evidence) -> list[Outcome]:
    """One reply for each prompt, with a sampled primary's control in its place."""
    primary, *variants = evidence.asked
    control = evidence.repeat_of(primary) if _control_stands_in(evidence) else None
    return [control or primary, *variants]


def audit_of(evidence: Evidence, cut_short: Reason | None = None) -> Audit | Reason:
    """What an audit found, or why it does not count."""
    originals = controlled(evidence)
    repeats = [repeat for one in originals if (repeat := evidence.repeat_of(one))]
    # Any other repeat follows only a flip, so to count its failure would leave flips out.
    failures = (one.failure for one in (*evidence.asked, *repeats) if one.failure)
    if reason := obstacle(evidence, can_vary=bool(evidence.variants)) or next(failures, None):
        return reason
    if evidence.unasked or len(repeats) < len(originals):
        return cut_short or "budget"
    # The caller's own prompt may be in none of the formats.
    answers = (one.answer for one in compared(evidence) if one.ask.format is not None)
    tally = Counter(answer for answer in answers if answer is not None)
    if tally.total() < 2:
        return "unparsed"
    agreeing = sum(comb(votes, 2) for votes in tally.values()) / comb(tally.total(), 2)
    twice = {originals[-1].answer, repeats[-1].answer}
    return Audit(1 - agreeing, None if None in twice else len(twice) > 1)


def _control_stands_in(evidence: Evidence) -> bool:
    return not evidence.primary.greedy and evidence.greedy_on_offer
