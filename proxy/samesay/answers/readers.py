"""What a reading holds, and what all readers share."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal

from samesay.answers.confidence import Alignment, Doubt, doubt_of
from samesay.answers.prose import is_reasoning, is_refusal, is_restated, visible_start
from samesay.answers.reply import Reply
from samesay.answers.scale import Found, Scale
from samesay.answers.values import normal_value


@dataclass(frozen=True, slots=True)
class Reading:
    answer: str | None  # in normal form: equal strings are one answer
    reason: Literal["free_text", "unparsed"] | None = None  # why there is no answer
    confidence: float | None = None
    after_reasoning: bool = False  # thinking, working or the same answer came before it
    alternatives: Mapping[str, float] = field(default_factory=dict)  # includes `answer`
    by_meaning: bool = False  # free text, whose answer is the name of its meaning
    doubt: Doubt | None = field(default=None, compare=False, kw_only=True)  # only after reasoning


UNPARSED = Reading(None, "unparsed")
UNPARSED_CALL = re.compile(r'<tool_call>|\[TOOL_CALLS\]|<function[= ]|"(?:arguments|parameters)":')
Part = tuple[Found, Scale]
Place = tuple[str | int, ...]  # the keys and indexes that lead to a field


def visible_text(reply: Reply) -> str:
    return reply.text[visible_start(reply.text) :].strip()


def measure(reply: Reply, text: str, answer: str, parts: Sequence[Part], reasoned: bool) -> Reading:
    """The reading of an answer whose `parts` are spelled in `text`."""
    # Models that can think write an empty pair of tags when told not to.
    hidden = reply.text[: visible_start(reply.text)]
    thinking = re.sub(r"<[^<>]*>|\[/?THINK\]", "", hidden)
    reasoned = reasoned or reply.reasoned or bool(thinking.strip())
    if len(parts) == 1 and not reasoned:
        reasoned = is_restated(parts[0][1], text, parts[0][0])
    if not reply.tokens or not parts:
        return Reading(answer, after_reasoning=reasoned)
    alignment = Alignment(reply.tokens, text, reply.reasoned)
    reasoned = reasoned or alignment.after_thinking
    doubt = doubt_of(reply.tokens) if reasoned else None
    if hidden.startswith(alignment.stream):  # the tokens ran out during the thinking
        return Reading(answer, after_reasoning=reasoned, doubt=doubt)
    shares = []
    for found, scale in parts:
        distribution = alignment.distribution(found, scale)
        if distribution is None:
            return Reading(answer, after_reasoning=reasoned, doubt=doubt)
        if len(parts) == 1 and found.answer == answer:
            return Reading(answer, None, distribution[answer], reasoned, distribution, doubt=doubt)
        shares.append(distribution[found.answer])
    return Reading(answer, None, prod(shares), reasoned, {answer: prod(shares)}, doubt=doubt)


class Reader:
    """Reads every reply of one check in the same way. This base finds only free text."""

    kind: str = "free_text"
    # Set where the request has tools: a call is then an answer, whatever the first reply was.
    calls: "Reader | None" = None
    labels: Collection[str] = ()  # the answers that the request spells out

    def read(self, reply: Reply) -> Reading:
        if reply.refused:
            return UNPARSED
        if reply.tool_calls and self.calls:
            return self.calls.read(reply)
        text = visible_text(reply)
        # A call that the server failed to parse is not a choice to make none.
        if not text or (self.calls and UNPARSED_CALL.search(text)):
            return UNPARSED
        return self._read(reply, text)

    def normalize(self, value: str) -> str | None:
        """A gold answer in the form that this reader gives."""
        return normal_value(value) or None

    def lists(self, answer: str) -> bool:
        """Whether an answer is an option, a rating or a label on offer, rather than free text."""
        return False

    def fields(self, reply: Reply) -> dict[Place, Any]:
        """The normal value of each field of JSON that makes up a reply's answer."""
        return {}

    def _read(self, reply: Reply, text: str) -> Reading:
        return UNPARSED if is_refusal(text) else Reading(None, "free_text")


class PatternReader(Reader):
    def __init__(self, pattern: str, scale: Scale) -> None:
        self.kind = scale.kind
        self._pattern = re.compile(pattern)
        self._scale = scale
        self.labels = scale.labels

    def normalize(self, value: str) -> str | None:
        found = self._scale.whole(value, 0, len(value))
        return (found and found.answer) or None

    def lists(self, answer: str) -> bool:
        return self._scale.lists(answer)

    def _read(self, reply: Reply, text: str) -> Reading:
        matches = [match for match in self._pattern.finditer(text) if match[0]]
        if not matches:
            return UNPARSED
        match = matches[-1]
        groups = (number for number, group in enumerate(match.groups(), 1) if group is not None)
        start, end = match.span(self._pattern.groupindex.get("answer") or next(groups, 0))
        found = self._scale.whole(text, start, end) if start < end else None
        if not found or not found.answer:
            return UNPARSED
        if reply.truncated and self._scale.may_continue(text[start:end], text[end:]):
            return UNPARSED
        reasoned = is_reasoning(text[: found.start])
        return measure(reply, text, found.answer, [(found, self._scale)], reasoned)
