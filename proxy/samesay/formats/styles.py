"""The formats that the `wide` set adds to the study's, and how each writes a label."""

import re
from types import MappingProxyType
from typing import Literal, NamedTuple

from samesay.formats.field import CANONICAL, Field

_INDENT = "    "
_NOT_IN_TAG = re.compile(r"[\s/&#'’]+")
# After a dash, these would read as a negative number, or as a rule.
_SIGNED = re.compile(r"[-+−–\d$€£]|\.\d")


class Style(NamedTuple):
    """A value for each element of layout. The defaults change nothing."""

    separator: Literal["colon", "newline", "dash"] = "colon"
    label: Literal["plain", "markdown", "tag"] = "plain"
    marker: str | None = None  # of an option, with A for its letter
    bullet: str | None = None
    blank_lines: bool = False
    indent: str = ""
    leading: str = ""
    trailing: str = ""


# With a canonical prompt that has "A." and "-", these form a covering array: every value of one
# element meets every value of each other. The edges count as present or absent. They differ in
# kind, so that a prompt of which only one edge may change still has three variants.
STYLES = MappingProxyType(
    {
        8: Style("colon", "markdown", "A)", "*", False, _INDENT, "\n", ""),
        9: Style("newline", "tag", "A.", "*", True, "", "\n\n", ""),
        10: Style("dash", "plain", "(A)", "*", False, "", " ", ""),
        11: Style("newline", "plain", "A)", "-", True, _INDENT, "", "\n\n"),
        12: Style("dash", "markdown", "A.", "*", True, _INDENT, "", "\n"),
        13: Style("colon", "tag", "(A)", "*", True, _INDENT, "", "\n"),
        14: Style("newline", "markdown", "(A)", "-", False, "", "", " "),
        15: Style("dash", "tag", "A)", "-", False, "", "\n", "\n"),
    }
)


def styled_label(field: Field, style: Style, value: str) -> str:
    """What stands before the value, in place of the canonical opening. `value` is its start."""
    name = field.spelling(CANONICAL)
    hinted, colon = name + field.colon[:-1].rstrip(), field.colon[-1]
    if style.label == "markdown" and style.separator == "newline":
        return f"### {hinted}" + "\n" * field.has_value
    marks = "**" if style.label == "markdown" else ""
    if style.separator == "dash" and field.has_value and not _SIGNED.match(value):
        return f"{marks}{hinted}{marks} - "
    gap = "\n" if style.separator == "newline" else " " if marks or colon == ":" else ""
    return f"{marks}{name}{field.colon}{marks}" + gap * field.has_value


def tags(field: Field, style: Style) -> tuple[str, str]:
    """What stands before and after the value. A tag has no separator, so that pads the value."""
    name = _NOT_IN_TAG.sub("_", field.spelling(CANONICAL).lower())
    padding = {"colon": " ", "newline": "\n", "dash": ""}[style.separator]
    if not field.has_value:  # on its own line
        return f"<{name}>", f"\n</{name}>"
    return f"<{name}>{padding}", f"{padding}</{name}>"


def sample(style: Style) -> str:
    """A field, an option and a list item."""
    field = Field(0, 0, "Question", "question", ":", has_value=True)
    before, after = tags(field, style) if style.label == "tag" else ("", "")
    question = f"{before or styled_label(field, style, 'text')}text{after}"
    gap = "\n" * style.blank_lines
    lines = (question, f"{style.marker} x", f"{style.bullet} y")
    first, *lists = (style.indent + line for line in lines)
    return style.leading + f"\n{gap}".join((first, *lists)) + style.trailing
