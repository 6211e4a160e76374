"""An audit's replies as the store keeps them for `samesay tune`: numbers and listed answers."""

from collections.abc import Collection, Sequence

from samesay.answers import Reading
from samesay.answers.confidence import Doubt
from samesay.policy.evidence import Outcome
from samesay.wire.codec import Json

_WITHHELD = "(withheld "


class StandIns:
    """Equal answers get equal stand-ins, so a flip still shows. A hash could be guessed."""

    def __init__(self, listed: Collection[str]) -> None:
        self._listed = listed
        self._given: dict[str, str] = {}

    def __call__(self, answer: str) -> str:
        if answer in self._listed:
            return answer
        return self._given.setdefault(answer, f"{_WITHHELD}{len(self._given) + 1})")


def is_stand_in(answer: str) -> bool:
    return answer.startswith(_WITHHELD)


def pack_readings(outcomes: Sequence[Outcome], listed: Collection[str]) -> list[Json]:
    shown = StandIns(listed)
    return [
        {
            "format": one.ask.format,
            "answer": one.answer and shown(one.answer),
            "alternatives": {shown(answer): p for answer, p in one.reading.alternatives.items()},
            "reasoned": one.reading.after_reasoning,
            "doubt": one.reading.doubt and list(one.reading.doubt),
        }
        for one in outcomes
        if one.ask.format is not None
    ]


def unpack_readings(packed: Sequence[Json]) -> dict[int, Reading]:
    return {
        one["format"]: Reading(
            one["answer"],
            "unparsed" if one["answer"] is None else None,
            one["alternatives"].get(one["answer"]),
            one["reasoned"],
            one["alternatives"],
            doubt=one["doubt"] and Doubt(*one["doubt"]),
        )
        for one in packed
    }
