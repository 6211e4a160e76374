"""Lines that open with a phrase and a colon, and what each one looks like by itself."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from samesay.formats import vocabulary
from samesay.formats.field import Field
from samesay.formats.labels import LABEL_CHARACTER, MAX_LENGTH, is_label, label_key

_KEYED_LINE = re.compile(
    rf"""\n\ ?
    (?P<phrase>[^\W\d_](?:{LABEL_CHARACTER}|[_.]){{0,{MAX_LENGTH}}}+)
    (?P<colon>(?:(?<=\ )\([^\n():]{{1,32}}+\))?[:：])
    (?P<gap>[ \t]*+)(?P<value>[^\n]*)""",
    re.VERBOSE,
)
_HEADER = re.compile(
    r"(?:accept|access|content|if|proxy|sec|set|x)-[a-z-]+"
    r"|[a-z-]+-(?:agent|by|control|encoding|id|modified|path|signature|to|version)"
)
_EXCEPTION = re.compile(r"[\w.]+(?:error|exception|warning)")
_LOGGER_NAME = re.compile(r"[\w.]++:")
_NESTED_KEY = re.compile(r"\s*?\n(?: {2,}+|\t++)(?:- )?[\w\"][\w.\"/-]++:(?:\s|\Z)")
_INDENTED = re.compile(r"\n(?:  |\t)[ \t]*+\S")
_DEEPLY_INDENTED = re.compile(r"\n(?:    |\t)[ \t]*+\S")
_COMPACT_TIME = re.compile(r"\d{8}T\d{6}Z?")
_TICKER = re.compile(r"[A-Z\d]{1,6}+(?![\w%]|[.,]\d)")
_TERM = r"""(?:"[^"]{1,80}+"|[^\s:"]{1,80}+)"""
_FILTER = rf"[-(]?[A-Za-z][A-Za-z_.]{{1,40}}+:(?!//|\\){_TERM}"
# What follows the first colon of "Status:Open AND Owner:me", or of "A:hover { color: red }".
_REST_OF_EXPRESSION = re.compile(
    rf"""{_TERM}(?:\ (?:AND|OR|NOT)){{1,2}}+\ {_FILTER}
      | (?:(?:active|after|before|checked|disabled|empty|focus|hover|link|target|visited)
          | (?:first|focus|last|nth|only)-[a-z-]{{1,20}}+ | (?:has|is|not|where)(?=\())
        (?:\([^()]{{1,40}}+\))?(?:(?:,\ ?|\ ?[>+~]\ ?|\ ?[.\#:])[\w.\#:-]{{1,40}}+){{0,8}}+
        \ ?\{{\ ?[a-z-]{{2,40}}+\ ?:
    """,
    re.VERBOSE,
)
_BLOCK_SCALARS = frozenset({"|", "|-", "|+", ">", ">-", ">+"})


class Look(Enum):
    LABEL = auto()  # a field, unless its surroundings are data
    CODE = auto()  # a label whose value or next line may be code or a list
    KEY = auto()  # a key of some data
    LOG = auto()
    HEADER = auto()
    PARENT = auto()  # a key with other keys nested under it


@dataclass(slots=True)
class Line:
    field: Field
    look: Look
    value: str
    end: int
    gap: int  # characters between the colon and the value
    padding: int  # the columns that they take
    listed: bool  # the caller named this label


def keyed_starts(text: str) -> Iterator[int]:
    """Where each line starts that has a phrase and a colon, whatever the phrase."""
    return (match.start() + 1 for match in _KEYED_LINE.finditer(text))


def keyed_lines(text: str, listed: Collection[str]) -> Iterator[Line]:
    for match in _KEYED_LINE.finditer(text):
        phrase, colon, gap, value = match.groups()
        label, value = phrase.rstrip(), value.rstrip()
        colon = phrase[len(label) :] + colon
        key = label_key(label)
        field = Field(match.start() + 1, match.end("gap"), label, key, colon, bool(value))
        if _is_one_token(field, value) or (_is_expression(key, value) and key not in listed):
            continue
        look = Look.LABEL if key in listed else _label_look(field, value)
        if look is Look.LABEL:
            look = _shape_look(text, match.end(), value)
        if look:
            padding = len(gap.expandtabs()) if value else 0
            yield Line(field, look, value, match.end(), len(gap), padding, key in listed)


def _is_one_token(field: Field, value: str) -> bool:
    """Whether the colon sits inside a URL, a path, a scoped name or a time, or would unspaced."""
    if value.startswith(("//", ":", "=")):
        return True
    if len(field.label) == 1:
        return value.startswith(("\\", "/")) and value[1:2] not in ("(", "[")
    return (
        field.label[-1].isdigit() and value[:1].isdigit() and field.key not in vocabulary.NUMBERED
    )


def _is_expression(key: str, value: str) -> bool:
    """Whether the line opens with a ticker, a search query or a CSS rule."""
    if key in vocabulary.EXCHANGES:
        return _TICKER.match(value) is not None
    if ":" not in value or key in vocabulary.ASKING or key in vocabulary.INTRODUCING:
        return False
    return _REST_OF_EXPRESSION.match(value) is not None


def _label_look(field: Field, value: str) -> Look | None:
    """None for prose."""
    key = field.key
    if key in vocabulary.SPOKEN_LEVELS and not _LOGGER_NAME.match(value):
        return Look.LABEL if is_label(field.label) else Look.LOG
    if key in vocabulary.LOG_LEVELS or _EXCEPTION.fullmatch(key):
        return Look.LOG
    if "-" in key and _HEADER.fullmatch(key):
        return Look.HEADER
    if field.colon.startswith("  ") or key in vocabulary.CALENDAR:
        return Look.KEY
    if is_label(field.label):
        return Look.LABEL
    return Look.KEY if " " not in field.label and field.label.isascii() else None


def _shape_look(text: str, line_end: int, value: str) -> Look:
    if not value:
        if _NESTED_KEY.match(text, line_end):
            return Look.PARENT
        return Look.CODE if _INDENTED.match(text, line_end) else Look.LABEL
    if value in _BLOCK_SCALARS:
        return Look.PARENT
    # Prose may end in a semicolon too, but at greater length, or as a question in Greek.
    is_statement = value.endswith((";", "{")) and value.isascii() and value.count(" ") < 4
    is_code = (
        is_statement or _COMPACT_TIME.fullmatch(value) or _DEEPLY_INDENTED.match(text, line_end)
    )
    return Look.CODE if is_code else Look.LABEL
