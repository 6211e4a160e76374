"""What every kind of single answer shares."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import NamedTuple

# Markdown, quotes, brackets and end punctuation. `+`, `#`, `-` and `%` are part of an answer.
_WRAPPING = " \t\r\n\u00a0\u3000*_`\"'“”‘’«»„「」『』()[]（）【】"
OPENERS = _WRAPPING + "¡¿"
CLOSERS = _WRAPPING + ".,;:!。，、；：！।"
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between words
MAX_ANSWER = 300  # characters; nothing longer is compared whole

NEGATION = re.compile(
    r"\b(?:not|no|non|never|neither|nor|cannot|hardly|barely|without|except|unlikely|far from"
    r"|anything but|wrong|incorrect|nicht|kein\w*|pas|ni|não|niet|не)\b"
    r"|n['’]t\b|[不没非]|ない|ません",
    re.IGNORECASE,
)


class Found(NamedTuple):
    """An answer in normal form, and the characters that spell it."""

    answer: str
    start: int
    end: int


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """The part of a span inside its decoration."""
    core = text[start:end].lstrip(OPENERS)
    start = end - len(core)
    return start, start + len(core.rstrip(CLOSERS))


def fold(text: str) -> str:
    """Text without its case, decoration, end punctuation and extra spaces."""
    text = unicodedata.normalize("NFKC", text)
    return " ".join(text.lstrip(OPENERS).rstrip(CLOSERS).casefold().split())


def only_completion(prefix: str, spellings: Mapping[str, str]) -> str | None:
    """The one answer that has a spelling which starts with `prefix`."""
    answers = {answer for spelling, answer in spellings.items() if spelling.startswith(prefix)}
    return answers.pop() if prefix and len(answers) == 1 else None


class Scale:
    """A set of possible answers, and the ways to spell each."""

    kind: str

    def exact(self, text: str) -> str | None:
        """The answer, if `text` is an answer and nothing more."""
        raise NotImplementedError

    @property
    def labels(self) -> Collection[str]:
        """The answers that the request spells out."""
        return ()

    def lists(self, answer: str) -> bool:
        """Whether an answer is from a closed set that the request offers."""
        return False

    def whole(self, text: str, start: int, end: int) -> Found | None:
        """As `exact`, for a span that may be decorated."""
        start, end = trim(text, start, end)
        answer = self.exact(text[start:end]) if 0 < end - start <= MAX_ANSWER else None
        return None if answer is None else Found(answer, start, end)

    def lead(self, text: str, start: int, end: int) -> Found | None:
        """The answer that a span opens with."""
        return None

    def mentions(self, text: str, start: int, end: int) -> list[Found]:
        """Every answer that a sentence names."""
        return []

    def may_continue(self, spelled: str, rest: str) -> bool:
        """Whether an answer may be incomplete, when only `rest` came between it and a cut."""
        return False

    def resolve(self, prefix: str, given: str, last: bool) -> str | None:
        """The answer that tokens spelling `prefix` lead to.

        `given` is the reply's own answer. `last` says that the reply's answer ended at this token.
        """
        found = self.whole(prefix, 0, len(prefix))
        return found.answer if found and last else None
