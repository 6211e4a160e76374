"""The sets of formats. A number means the same in every set."""

from collections.abc import Iterable
from typing import Literal

from samesay.formats.field import CANONICAL, FORMATS, Field
from samesay.formats.styles import STYLES, sample

FormatSet = Literal["study", "wide"]

WIDE_FORMATS = range(len(FORMATS), len(FORMATS) + len(STYLES))


def formats_of(name: FormatSet) -> range:
    return FORMATS if name == "study" else range(WIDE_FORMATS.stop)


def set_of(numbers: Iterable[int]) -> FormatSet:
    """The smallest set that has them all."""
    return "study" if all(number in FORMATS for number in numbers) else "wide"


def set_name(name: FormatSet) -> str:
    """As it stands beside a figure."""
    return f"the {name} set of {len(formats_of(name))}"


def distance(one: int, other: int) -> int:
    """How unlike two formats are. An added format is further off than any of the study's."""
    added = sum(number in WIDE_FORMATS for number in {one} ^ {other})
    bits = [CANONICAL if number in WIDE_FORMATS else number for number in (one, other)]
    return (bits[0] ^ bits[1]).bit_count() + 4 * added


def describe(format: int) -> str:
    """A sample of the format on one line, such as " QUESTION:text". ↵ stands for a newline."""
    if format in WIDE_FORMATS:
        return sample(STYLES[format]).replace("\n", "↵")
    if format not in FORMATS:
        raise ValueError(f"a format is a number from 0 to {WIDE_FORMATS[-1]}, not {format!r}")
    return Field(0, 0, "Question", "question", ":", has_value=True).opening(format) + "text"
