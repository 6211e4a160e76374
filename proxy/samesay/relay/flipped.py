"""Adds to an inconsistent conclusion the fields that flipped."""

from collections.abc import Callable
from dataclasses import replace

from samesay.answers import Reader, Reply
from samesay.answers.differences import flipped_fields
from samesay.checks.audit import compared
from samesay.checks.evidence import Ask
from samesay.checks.policy import Conclusion


def with_fields(
    conclusion: Conclusion, reader: Reader, reply_to: Callable[[Ask], Reply]
) -> Conclusion:
    votes = [one for one in compared(conclusion.evidence) if one.answer is not None]
    others = [reply_to(one.ask) for one in votes if one.answer != votes[0].answer]
    fields = flipped_fields(reader, reply_to(votes[0].ask), others) if others else []
    return replace(conclusion, fields=tuple(fields))
