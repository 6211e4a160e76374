"""What tuning knows of a request: how its reply read in each format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from samesay.answers import Reading
from samesay.formats import CANONICAL
from samesay.policy.evidence import Ask, Outcome


def disagree(readings: Iterable[Reading]) -> bool:
    return len({reading.answer for reading in readings} - {None}) > 1


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    model: str
    template: str
    readings: Mapping[int, Reading]  # formats that write the same prompt share one object
    inconsistent: bool
    gold: str | None = None
    served: int = CANONICAL  # the format of an audit's primary

    def outcome(self, number: int) -> Outcome:
        return Outcome(Ask(number), self.readings[number])

    def variants(self, primary: int, order: Iterable[int] = ()) -> list[int]:
        """Each other prompt once, under the first of its numbers, as the proxy lists them."""
        numbers = {id(self.readings[primary]): primary}
        for number in (*order, *self.readings):
            if number in self.readings:
                numbers.setdefault(id(self.readings[number]), number)
        return list(numbers.values())[1:]

    def flips(self, primary: int, number: int) -> bool:
        return number in self.readings and disagree((self.readings[primary], self.readings[number]))
