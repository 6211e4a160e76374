"""Sorts the free-text replies of one check into meanings, whose names are their answers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from samesay.answers.readers import UNPARSED_CALL, Reader, Reading, visible_text
from samesay.answers.reply import Reply
from samesay.answers.rule import AnswerRule

# Their patterns take a while to compile, which a proxy with no judge is spared.
if TYPE_CHECKING:
    from samesay.answers.denials import Statements
    from samesay.answers.quantities import Quantities

MAX_TEXT = 8000  # characters; a longer reply is not compared, since a part would not speak for it


@dataclass(frozen=True)
class Said:
    text: str
    _contradictions: dict[str, bool] = field(default_factory=dict, compare=False)

    @cached_property
    def _quantities(self) -> "Quantities":
        from samesay.answers.quantities import Quantities

        return Quantities(self.text)

    @cached_property
    def _statements(self) -> "Statements":
        from samesay.answers.denials import Statements

        return Statements(self.text)

    def contradicts(self, other: "Said") -> bool:
        """True needs no judge, and no judge can overrule it. False says nothing."""
        if not self.is_weighed_against(other):
            denied = self._statements.opposed_by(other._statements)
            found = denied or self._quantities.changed_in(other._quantities)
            self._contradictions[other.text] = found
        return self._contradictions[other.text]

    def is_weighed_against(self, other: "Said") -> bool:
        """Whether `contradicts` knows its result. Working it out can take half a second."""
        return other.text in self._contradictions


def opens_in_prose(rule: AnswerRule, reader: Reader, first: Reply) -> bool:
    """Whether a check with this first reply has meanings to compare, and no short answer."""
    unused_tools = reader.kind == "tool" and rule.kind == "auto"
    text = prose_of(reader, first) if reader.kind == "free_text" or unused_tools else None
    return text is not None and len(text) <= MAX_TEXT


def prose_of(reader: Reader, reply: Reply) -> str | None:
    """The whole of what a reply says in words. "I cannot refund it" is a meaning like any other."""
    text = visible_text(reply)
    if reply.refused or reply.truncated or reply.tool_calls:
        return None
    has_tools = reader.kind == "tool" or reader.calls is not None
    return None if has_tools and UNPARSED_CALL.search(text) else text or None


def _reading(number: int) -> Reading:
    return Reading(f"meaning {number + 1}", by_meaning=True)


class Meanings:
    """Each meaning is shown to the judge by its first reply. They are only ever added to."""

    def __init__(self) -> None:
        self._members: list[list[Said]] = []
        self._numbers: dict[str, int] = {}
        self._ruled_out: set[tuple[str, int]] = set()

    def reading(self, text: str) -> Reading | None:
        """None until the text has a meaning."""
        return _reading(self._numbers[text]) if text in self._numbers else None

    def add(self, said: Said) -> Reading:
        """Makes `said` a new meaning, unless it has one."""
        if said.text not in self._numbers:
            self._numbers[said.text] = len(self._members)
            self._members.append([said])
        return _reading(self._numbers[said.text])

    def unweighed(self, said: Said) -> Said | None:
        """A reply that `next_rival` or `note` may yet have to weigh `said` against."""
        if said.text in self._numbers:
            return None
        placed = (one for members in self._members for one in members)
        return next((one for one in placed if not said.is_weighed_against(one)), None)

    def next_rival(self, said: Said) -> str | None:
        """The text to compare `said` with. None once it has a meaning, or can have no old one."""
        if said.text in self._numbers:
            return None
        for number, members in enumerate(self._members):
            if self._may_join(said, number):
                return members[0].text
        return None

    def note(self, said: Said, rival: str, *, same: bool) -> None:
        """Takes the judge's word, unless another reply has joined meanwhile and contradicts it."""
        number = self._numbers[rival]
        if same and self._may_join(said, number):
            self._numbers[said.text] = number
            self._members[number].append(said)
        else:
            self._ruled_out.add((said.text, number))

    def _may_join(self, said: Said, number: int) -> bool:
        # "Five days" and "seven days" may each pass for "a few days", and are not one meaning.
        contradicted = map(said.contradicts, self._members[number])
        return (said.text, number) not in self._ruled_out and not any(contradicted)
