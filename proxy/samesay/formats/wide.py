"""A prompt in the formats that the `wide` set adds.

Each is a few edits to the canonical text of the last message that the caller wrote. They touch
only whitespace, labels and the markers of lists, and only where `outline` allows it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from samesay.formats.field import CANONICAL, Field
from samesay.formats.outline import Kind, Row, ends_on_cue, is_pinned, outline
from samesay.formats.prompt import MAX_PASSAGE_LENGTH, Passage, Prompt
from samesay.formats.styles import STYLES, Style, styled_label, tags

# A message with more lines is a document, and only its edges change.
MAX_LINES = 10_000
# Beside code or data a space may mean something, so it gives way to this.
_IN_PLACE_OF_SPACE = "\n\n\n"


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class _Message(NamedTuple):
    """A message's passages as one text, each after a newline."""

    passages: list[int]
    text: str
    rows: list[Row]
    may_lead: bool
    may_trail: bool


class WidePrompt:
    """`literals` are the stop sequences. If `continued`, the reply extends the last passage."""

    def __init__(
        self, prompt: Prompt, literals: Iterable[str], *, continued: bool, vary_all: bool
    ) -> None:
        self._texts = prompt.render(CANONICAL)
        self._reserved = frozenset("".join(literals))
        self._messages = []
        fields = prompt.canonical_fields()
        for passages in varied_messages(prompt.passages, vary_all):
            is_open = continued and passages[-1] == len(self._texts) - 1
            instructs = prompt.passages[passages[0]].instructs
            placed, offset = [], 1
            for index in passages:
                placed += [(one.moved(offset), free) for one, free in fields.get(index, ())]
                offset += len(self._texts[index]) + 1
            text = "\n".join(("", *(self._texts[index] for index in passages)))
            systems = (one.text for one in prompt.passages[: passages[0]] if one.instructs)
            rows = _outlined(text, placed, "\n".join(systems), instructs, is_open)
            may_trail = not (is_open or ends_on_cue(text))
            self._messages.append(
                _Message(passages, text, rows, not is_pinned(text[1:]), may_trail)
            )

    def render(self, format: int) -> list[str]:
        """One text for each passage."""
        style = _sparing(STYLES[format], self._reserved)
        texts = list(self._texts)
        for message in self._messages:
            pending = sorted(_edits(message, style), key=lambda edit: edit[:2])[::-1]
            position = 1
            for index in message.passages:
                end = position + len(texts[index])
                pieces: list[str] = []
                while pending and pending[-1].start <= end:
                    edit = pending.pop()
                    pieces += message.text[position : edit.start], edit.text
                    position = edit.end
                texts[index] = "".join((*pieces, message.text[position:end]))
                position = end + 1
        return texts

    def moves_only_edges(self, format: int) -> bool:
        """Whether all that differs from the canonical prompt is the whitespace around a message."""
        style = _sparing(STYLES[format], self._reserved)
        return not any(
            message.text[edit.start : edit.end] != edit.text
            # The indent of a lone sentence is leading whitespace.
            and not (edit.start == 1 and edit.text.isspace() and _opens_in_prose(message))
            for message in self._messages
            for edit in _inner_edits(message, style)
        )


def varied_messages(passages: Sequence[Passage], vary_all: bool = False) -> list[list[int]]:
    """The passages of each message that these formats change."""
    written = [index for index, passage in enumerate(passages) if _is_written(passage)]
    messages = [list(parts) for _, parts in groupby(written, lambda at: passages[at].message)]
    return messages if vary_all else messages[-1:]


def _is_written(passage: Passage) -> bool:
    text = passage.text
    return passage.editable and 0 < len(text) <= MAX_PASSAGE_LENGTH and not text.isspace()


def _outlined(
    text: str, placed: Sequence[tuple[Field, bool]], system: str, instructs: bool, continued: bool
) -> list[Row]:
    if text.count("\n") > MAX_LINES:
        return []
    fields, free = [field for field, _ in placed], {field for field, free in placed if free}
    return outline(text, fields, free, system, instructs=instructs, continued=continued)


def _sparing(style: Style, reserved: frozenset[str]) -> Style:
    """Without the marks of a stop sequence: a reply that mirrored them would end elsewhere."""
    if {"newline": "\n", "dash": "-"}.get(style.separator) in reserved:
        style = style._replace(separator="colon")
    if "\n" in reserved:
        style = style._replace(blank_lines=False, indent="")
    if "-" in reserved:  # an indent would put a space before each bullet
        style = style._replace(indent="")
    if not reserved.isdisjoint("<>" if style.label == "tag" else "*#"):
        style = style._replace(label="plain")
    if not reserved.isdisjoint("-*•"):
        style = style._replace(bullet=None)
    return style if reserved.isdisjoint("()") else style._replace(marker=None)


def _edits(message: _Message, style: Style) -> Iterator[_Edit]:
    """Edits at one place apply in this order."""
    end = len(message.text)
    if message.may_lead:
        yield _Edit(1, 1, _edge(style.leading, _opens_in_prose(message)))
    yield from _inner_edits(message, style)
    if message.may_trail:
        is_prose = bool(message.rows) and message.rows[-1].own and not message.rows[-1].ends_quoted
        yield _Edit(end, end, _edge(style.trailing, is_prose))


def _opens_in_prose(message: _Message) -> bool:
    return bool(message.rows) and message.rows[0].own and message.rows[0].kind is Kind.SENTENCE


def _edge(whitespace: str, beside_prose: bool) -> str:
    return _IN_PLACE_OF_SPACE if whitespace == " " and not beside_prose else whitespace


def _inner_edits(message: _Message, style: Style) -> Iterator[_Edit]:
    nothing = Row(0, "", Kind.BLANK)
    rows = message.rows
    for (above, row), below in zip(pairwise([nothing, *rows]), [*rows[1:], nothing], strict=False):
        if not row.own:
            continue
        opens_block = row.kind is Kind.FIELD or row.kind is not above.kind
        if style.blank_lines and opens_block and above is not nothing:
            yield _Edit(row.start, row.start, "\n")
        # The lines that hang under this one would no longer be further in.
        if style.indent and not below.text[:1].isspace():
            yield _Edit(row.start, row.start, style.indent)
        yield from _marks(row, style)


def _marks(row: Row, style: Style) -> Iterator[_Edit]:
    if field := row.field:
        if style.label == "tag" and row.value_end and len(field.colon) == 1:
            opening, closing = tags(field, style)
            yield _Edit(field.start, field.end, opening)
            yield _Edit(row.value_end, row.value_end, closing)
        else:
            value = row.text[field.end - row.start :][:2]
            yield _Edit(field.start, field.end, styled_label(field, style, value))
    elif row.kind is Kind.OPTION and style.marker:
        marker = row.text.partition(" ")[0]
        yield _Edit(
            row.start, row.start + len(marker), style.marker.replace("A", marker.strip("()."))
        )
    elif row.kind is Kind.ITEM and style.bullet and not row.text[0].isdigit():
        yield _Edit(row.start, row.start + 1, style.bullet)
