"""A field's opening, and how each format writes it."""

from typing import NamedTuple

from samesay.formats.labels import canonical_case, upper_case

INDENT, CAPITALS, SPACE = 1, 2, 4
CANONICAL = SPACE
FORMATS = range(8)


class Field(NamedTuple):
    """A line's opening, from the start of the line up to its value."""

    start: int
    end: int
    label: str
    key: str
    colon: str  # with what precedes it and never changes: " (yes or no):", or the French " :"
    has_value: bool

    def moved(self, offset: int) -> "Field":
        start, end, *rest = self
        return Field._make((start + offset, end + offset, *rest))

    def spelling(self, format: int) -> str:
        canonical = canonical_case(self.label)
        return upper_case(canonical) if format & CAPITALS else canonical

    def opening(self, format: int) -> str:
        indent = " " if format & INDENT else ""
        # The full-width colon has its space built in.
        space = " " if format & SPACE and self.has_value and self.colon[-1] == ":" else ""
        return indent + self.spelling(format) + self.colon + space


def check_format(format: int) -> None:
    if format not in FORMATS:
        raise ValueError(f"a format is a number from 0 to 7, not {format!r}")
