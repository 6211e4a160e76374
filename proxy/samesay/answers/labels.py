"""Short labels: from a known list, true or false, or any few words."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from types import MappingProxyType

from samesay.answers.scale import NEGATION, UNSPACED, Found, Scale, fold, only_completion

Admits = Callable[[str], bool]

TRUE_FALSE = ("True", "False")
YES_NO = ("yes", "no")
TRUTH = MappingProxyType(
    dict.fromkeys(("true", "yes", "oui", "sí", "sim", "ja", "да", "是", "是的", "はい"), True)
    | dict.fromkeys(("false", "no", "non", "não", "nein", "нет", "否", "不是", "いいえ"), False)
)

_WORD = rf"[^\W{UNSPACED}]"
_NOUN_FOLLOWS = re.compile(r" +(?!(?:because|since|as|or|and|but)\b)\w")
_NOT_A_LABEL = re.compile(
    r"[\n,;:=<>{}()\[\]`|?!，。？！]|\.\s|^#"
    r"|\b(?:i|you|we|it|this|that|there|here|is|are|was|or|please|let's)\b."
    r"|^(?:hi|hello|hey|greetings|welcome|thanks|thank you|sorry|sure|certainly|of course|bye"
    r"|goodbye|good (?:morning|afternoon|evening|night|day|luck)|no problem|got it|understood"
    r"|hola|bonjour|salut|hallo|ciao|olá|gracias|merci|danke|привет|здравствуйте)\b"
    r"|^(?:你好|您好|谢谢|こんにちは|안녕)"
)
_INTERJECTION = re.compile(
    r"hm+|mm+h?m|u(?:h+m*|m+)|erm|[ao]hh+|huh|well|wow|oops|alright|nope|nah|yep|yup|yeah"
)
_UNSPACED = re.compile(f"[{UNSPACED}]")


def _loose(text: str) -> str:
    return fold(text).replace("_", " ").replace("-", " ") if len(text) > 2 else fold(text)


def _any_of(spellings: Iterable[str]) -> str:
    choices = "|".join("[ _-]".join(map(re.escape, text.split(" "))) for text in spellings)
    return f"(?i:{choices or '(?!)'})"


def is_interjection(text: str) -> bool:
    return _INTERJECTION.fullmatch(fold(text).rstrip("?…")) is not None


def word_count(text: str) -> int:
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) // 2)


class Labels(Scale):
    """A known list. A single word from outside it is an answer too, if `others` admits it."""

    kind = "label"

    def __init__(self, answers: Mapping[str, str], *, others: Admits | None = None) -> None:
        self.spellings = {_loose(text): answer for text, answer in answers.items() if text}
        self._others = others

    @classmethod
    def of(cls, labels: Iterable[str], *, others: Admits | None = None) -> "Labels":
        return cls({label: label for label in map(fold, labels)}, others=others)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Longest first, so that "not spam" is not read as "spam".
        spellings = sorted(self.spellings.keys() - {"a", "i"}, key=len, reverse=True)
        spaced = _any_of(text for text in spellings if not _UNSPACED.match(text))
        unspaced = _any_of(filter(_UNSPACED.match, spellings))
        # Each use of `_WORD` is slow to compile, above all without case, and each list compiles.
        return re.compile(rf"(?<!{_WORD})(?<!\w-){spaced}(?!{_WORD}|-\w)|{unspaced}")

    @property
    def labels(self) -> Collection[str]:
        return self.spellings.values()

    def lists(self, answer: str) -> bool:
        # What only looks like a list, such as a login, tends to hold more than words.
        return answer in self.spellings.values() and _loose(answer).replace(" ", "").isalpha()

    def exact(self, text: str) -> str | None:
        answer = self.spellings.get(_loose(text))
        if answer is None and self._others and text.isalpha() and word_count(text) == 1:
            return OpenLabels().exact(text) if self._others(fold(text)) else None
        return answer

    def lead(self, text: str, start: int, end: int) -> Found | None:
        return self._found(self._pattern.match(text, start, end))

    def mentions(self, text: str, start: int, end: int) -> list[Found]:
        matches = self._pattern.finditer(text, start, end)
        return [found for match in matches if (found := self._found(match))]

    def _found(self, match: re.Match[str] | None) -> Found | None:
        answer = match and self.spellings.get(_loose(match[0]))
        return Found(answer, *match.span()) if match and answer else None

    def may_continue(self, spelled: str, rest: str) -> bool:
        word = _loose(spelled)
        longer = any(text != word and text.startswith(f"{word} ") for text in self.spellings)
        return not rest and (longer or word not in self.spellings)

    def resolve(self, prefix: str, given: str, last: bool) -> str | None:
        word = _loose(prefix)
        if given not in self.spellings.values() and word == given:
            return given
        return self.spellings.get(word) or only_completion(word, self.spellings)


class Booleans(Labels):
    """Yes is true and no is false. `names` is the pair that answers are written in."""

    kind = "boolean"

    def __init__(self, names: tuple[str, str] = TRUE_FALSE) -> None:
        self.spellings = {word: names[not truth] for word, truth in TRUTH.items()}
        self._others = None

    def _found(self, match: re.Match[str] | None) -> Found | None:
        # "No doubt" and "a true story" answer nothing, nor does the Chinese copula.
        if match and match[0] in ("是", "不是", "否"):
            return None
        if match and _NOUN_FOLLOWS.match(match.string, match.end()) and match[0].lower() != "yes":
            return None
        return super()._found(match)

    def resolve(self, prefix: str, given: str, last: bool) -> str | None:
        word = fold(prefix)
        english = {text: self.spellings[text] for text in ("true", "false", "yes", "no")}
        return self.spellings.get(word) or only_completion(word, english)


class OpenLabels(Scale):
    """Any name of a few words. `first` is the label that the first reply gave."""

    kind = "label"

    def __init__(self, first: str = "") -> None:
        self._first = set(first.split())

    def exact(self, text: str) -> str | None:
        label = fold(text).removeprefix("the ")
        if len(label) > 48 or not 0 < word_count(label) <= 4 or _NOT_A_LABEL.search(label):
            return None
        if _INTERJECTION.fullmatch(label):
            return None
        # "Curie" and "Marie Curie" may or may not be one answer; "spam" and "not spam" are two.
        words = set(label.split())
        nested = self._first and (words < self._first or words > self._first)
        return None if nested and not NEGATION.search(" ".join(words ^ self._first)) else label

    def may_continue(self, spelled: str, rest: str) -> bool:
        return not rest.strip(" ")

    def resolve(self, prefix: str, given: str, last: bool) -> str | None:
        word = fold(prefix)
        if len(word) >= 3 and given.startswith(word) and " " not in given[len(word) :]:
            return given
        return super().resolve(prefix, given, last) if word[:1].isalnum() else None
