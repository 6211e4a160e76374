"""Finds the labelled lines of a text: the keyed lines that are not quoted, data or code.

"Name: demo" may be a label or a line of YAML, and only its neighbours can tell. Keyed lines
with nothing but indented lines, list items and comments between them form a *run*; runs with
only blank lines between them form a *block*. A sign of data puts its run in doubt, nested keys
their whole block, and the head of a mail all that follows. In doubt, only the labels that a
prompt puts around its data still count.
"""

import re
from collections.abc import Collection, Iterator
from enum import Enum, auto
from itertools import islice, pairwise

from samesay.formats import vocabulary
from samesay.formats.enclosures import enclosed_spans
from samesay.formats.findings import Why
from samesay.formats.lines import Line, Look, keyed_lines, keyed_starts

# More keyed lines than this are a data dump, whatever they look like.
MAX_KEYED_LINES = 10_000

Run = list[Line]


class _Setting(Enum):
    PROMPT = auto()
    DATA = auto()
    MAIL = auto()  # in or after the head of a mail or an HTTP message


_CONTINUATION = r"\n(?:  |\t| ?[-+#])[^\n]*+"
_WITHIN_RUN = re.compile(rf"(?:{_CONTINUATION})*+\n")
_WITHIN_BLOCK = re.compile(rf"(?:{_CONTINUATION}|\n ?\r?(?=\n))*+\n")
_MACHINE_LINE = re.compile(
    r"""\[?\d{2,4}[-:/]\d\d[-:/]\d\d        # a timestamp
      | \$\ [a-z./] | \#!/                  # a shell
      | \[[\w.-]+\]\s*$                     # a section of an INI file
      | [A-Z-]{2,20};[A-Z-]{2,20}=          # a property of a calendar or a card, with a parameter
      | commit\ [0-9a-f]{7}
      | [-+][\w-]+:                         # a changed key, in a diff with no header
    """,
    re.VERBOSE,
)
_HTTP_START = re.compile(r"HTTP/\d|[A-Z]{3,7} \S+ HTTP/\d")


def labelled_lines(text: str, listed: Collection[str] | None) -> list[Line]:
    """Of a text that starts with a newline. `listed` holds the only keys that count."""
    lines = list(islice(keyed_lines(text, listed or ()), MAX_KEYED_LINES + 1))
    if not lines or len(lines) > MAX_KEYED_LINES:
        return []
    lines = list(_outside_enclosures(text, lines))
    if listed is not None:
        return [line for line in lines if line.listed and line.look is not Look.PARENT]
    _mark_logs(lines)
    found = _prompt_lines(text, lines) if lines else []
    if len(found) == 1 and _continues_prose(text, found[0]):
        return []
    return found


def passed_over(text: str, listed: Collection[str] | None) -> dict[int, Why]:
    """Why each keyed line would not be a labelled one, by its start."""
    lines = list(islice(keyed_lines(text, listed or ()), MAX_KEYED_LINES + 1))
    reasons = dict.fromkeys(keyed_starts(text), Why.PROSE)
    reasons |= {line.field.start: Why.QUOTED for line in lines}
    for line in _outside_enclosures(text, lines):
        reasons[line.field.start] = Why.DATA if listed is None or line.listed else Why.UNLISTED
    return reasons


def _outside_enclosures(text: str, lines: list[Line]) -> Iterator[Line]:
    spans = enclosed_spans(text)[::-1]
    enclosed_until = 0
    for line in lines:
        while spans and spans[-1][0] < line.field.start:
            enclosed_until = max(enclosed_until, spans.pop()[1])
        if line.field.start >= enclosed_until:
            yield line


def _mark_logs(lines: list[Line]) -> None:
    """One "Warning:" is emphasis. With other levels about, it is a log."""
    levels = [line for line in lines if line.field.key in vocabulary.LOG_LEVELS]
    if len(levels) > 1:
        for line in levels:
            line.look = Look.LOG


def _prompt_lines(text: str, lines: list[Line]) -> list[Line]:
    trusted = set(vocabulary.ASKING)
    if any(line.field.key in trusted for line in lines):
        trusted |= vocabulary.OFFERING
    labelled = [
        (line, setting)
        for line, setting in _settings(text, lines)
        if line.look in (Look.LABEL, Look.CODE)
    ]
    found = [line for line, at in labelled if at is _Setting.PROMPT or line.field.key in trusted]
    if labelled and _is_cue(text, labelled[-1][0]) and (found or labelled[-1][1] is _Setting.MAIL):
        trusted.add(labelled[-1][0].field.key)
    return [line for line, at in labelled if at is _Setting.PROMPT or line.field.key in trusted]


def _is_cue(text: str, line: Line) -> bool:
    """A prompt that ends on a bare label asks for its value, so that label is the prompt's own."""
    return not (line.value or text[line.end :].strip() or line.field.key in vocabulary.HEADERS)


def _settings(text: str, lines: list[Line]) -> Iterator[tuple[Line, _Setting]]:
    ambient = _Setting.PROMPT
    for block in _split(text, lines, _WITHIN_BLOCK):
        nested = any(line.look is Look.PARENT for line in block)
        for run in _split(text, block, _WITHIN_RUN):
            above = _line_above(text, run[0])
            introducing = ambient is _Setting.PROMPT
            if _is_head(run, above):
                ambient = _Setting.MAIL
            setting = _Setting.DATA if nested or _is_data(text, run, above) else ambient
            for line in run:
                introducing = introducing and _introduces(line)
                yield line, _Setting.PROMPT if introducing else setting


def _introduces(line: Line) -> bool:
    key = line.field.key
    return key in vocabulary.INTRODUCING or (key in vocabulary.MAIL_NAMES and not line.value)


def _split(text: str, lines: list[Line], within: re.Pattern[str]) -> list[Run]:
    groups = [[lines[0]]]
    for previous, line in pairwise(lines):
        if within.fullmatch(text, previous.end, line.field.start):
            groups[-1].append(line)
        else:
            groups.append([line])
    return groups


def _is_head(run: Run, above: str) -> bool:
    """Whether the run heads a mail or an HTTP message, whose body is then someone else's text."""
    names = {line.field.key for line in run} & vocabulary.HEADERS
    return (
        (len(names) > 1 and names != {"subject", "date"})
        or any(line.look is Look.HEADER for line in run)
        or _HTTP_START.match(above) is not None
    )


def _is_data(text: str, run: Run, above: str) -> bool:
    return (
        any(line.look is not Look.LABEL or _above_machine_line(text, line) for line in run)
        or any(_are_aligned(upper, lower) for upper, lower in pairwise(run))
        or above.endswith((";", "{"))
        or _MACHINE_LINE.match(above) is not None
    )


def _above_machine_line(text: str, line: Line) -> bool:
    return bool(line.value) and _MACHINE_LINE.match(text, line.end + 1) is not None


def _are_aligned(upper: Line, lower: Line) -> bool:
    """Whether two values are padded into a column, as in a table."""
    if not (upper.value and lower.value) or max(upper.padding, lower.padding) < 3:
        return False
    shift = len(upper.field.label) + upper.padding - len(lower.field.label) - lower.padding
    return shift == 0 or min(upper.padding, lower.padding) >= 3


def _continues_prose(text: str, line: Line) -> bool:
    """In verse and wrapped text, a colon may fall near the start of a line by chance."""
    above = _line_above(text, line)
    if not above or line.field.key in vocabulary.NUMBERED or not text[line.end :].strip():
        return False
    return above.endswith(",") or (line.field.label.count(" ") > 1 and not above.endswith(":"))


def _line_above(text: str, line: Line) -> str:
    end = line.field.start - 1
    return text[text.rfind("\n", 0, end) + 1 : end].rstrip()
