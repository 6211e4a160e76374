"""The numbers in running text, and whether two texts give different ones for one thing.

A wrong "changed" would be reported as a flip, so what can be read in two ways is left alone.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product, takewhile
from types import MappingProxyType

from samesay.answers.words import FILLERS, stem

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = MappingProxyType(
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
)
_MAGNITUDES = MappingProxyType(
    {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
    | {"trillion": 10**12}
)
_SUFFIXES = MappingProxyType({"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9})
_SYMBOLS = MappingProxyType(
    {"$": "dollar", "usd": "dollar", "€": "euro", "eur": "euro", "£": "pound", "gbp": "pound"}
    | {"¥": "yen", "₹": "rupee", "%": "percent", "°": "degree"}
    | dict.fromkeys(("st", "nd", "rd"), "th")
)
_SECONDS = MappingProxyType({"minut": 60, "hour": 3600, "day": 86_400, "week": 604_800})  # by stem
_WORD = "|".join([*_SPELLED, *_MAGNITUDES])
_MAGNITUDE = "|".join(_MAGNITUDES)
_PART = r"(?:half|halves|(?:quarter|third|fourth|fifth|tenth)s?)\b"
_NUMBER = re.compile(
    rf"""(?P<minus>(?<![\w%)])(?<!\d\ )[-−]|\b(?:minus|negative)\ )?(?P<currency>[$€£¥₹]\ ?)?
    (?: (?P<figure>(?<!\d)\d{{1,3}}(?:\ \d{{3}})+(?![.,]?\d)|\d{{4}}-\d\d-\d\d
          |\d+(?:[.,:/]\d+)*|(?<![\w.])\.\d+)
        (?P<scale>(?:\ (?:{_MAGNITUDE})\b)*)
      | \b(?P<words>(?:{_WORD})\b(?:(?:[\ -]|(?:(?<=dred)|(?<=sand))\ and\ )(?:{_WORD})\b)*))
    (?P<unread>(?:(?:\ and\ (?:a|one))?[\ -]{_PART}|\ point\ (?:{_WORD})\b|\ \d/\d|[e^]-?\d+)+)?""",
    re.VERBOSE,
)
_LIST_MARKER = re.compile(
    r"^[ \t*#>]*(?:step )?\d{1,2}[.):](?=\**\s+\S)|\(\d{1,2}\)|\[\d{1,2}\]"
    r"|(?<=[:;,.] )\d{1,2}\)|(?<=: )1\.(?= )|\bstep \d{1,2}\b",
    re.MULTILINE,
)
_IN_TWO_UNITS = re.compile(
    r"(?<!\d)(\d+) (?:(?:year|week|day|hour|minute|pound|dollar)s?|feet|foot|ft)(?:,| and)? "
    r"(\d+)(?= (?:month|day|hour|minute|second|ounce|cent|inch))"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[, ]\d{2,3})*[, ]\d{3}(?:\.\d+)?")
_GROUPED_BY_POINTS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_PLAIN = re.compile(r"\d*\.?\d+|\d+/0*[1-9]\d*")
_NEXT_WORDS = re.compile(r"(?:[ -]?(?:[^\W\d_]+|[%°$€£])){0,2}")
_TERM = re.compile(r"[^\W\d_]+|[%°$€£]")
_ROUGHLY = re.compile(r"(?:about|around|approx\w*\.?|roughly|nearly|almost|over|some|[~≈]) ?\Z")
_PRONOUN = re.compile(r"\b(?:the|this|that|no|any|each|every|which|another) \Z")
_NO_UNIT = FILLERS | {"and", "or", "but", "from", "with", "by", "if", "per", "after", "before"}
_MAX_FIGURE = 40  # characters
_MAX_COMPARED = 40


@dataclass(frozen=True, slots=True)
class Quantity:
    values: frozenset[Fraction | str]  # each way to read it; a string for a time, date or version
    units: frozenset[str]  # the currency, or the words after it
    after: str  # the word before it
    slack: Fraction  # how far rounding may have moved it

    def may_equal(self, other: "Quantity") -> bool:
        slack = max(self.slack, other.slack)
        return any(
            one == two if isinstance(one, str) or isinstance(two, str) else abs(one - two) <= slack
            for one, two in product(self.values, other.values)
        )


class Quantities:
    def __init__(self, text: str) -> None:
        text = _LIST_MARKER.sub("", text.casefold())
        text = _IN_TWO_UNITS.sub(r"\1:\2:0", text)  # one figure, to compare with its like only
        self._all = list(_quantities(text))
        # What each value counts. A number with no unit may count anything, which is written "".
        self._counted = {
            (value, unit) for one in self._all for value in one.values for unit in one.units or [""]
        }
        self._values = {value for value, _ in self._counted}
        self._wording = _TERM.findall(_NUMBER.sub(" number ", text))

    def changed_in(self, other: "Quantities") -> bool:
        """Not where one text only has more numbers, or may give them in other units."""
        if self._wording == other._wording and len(self._all) == len(other._all):
            return _changed_in_place(self._all, other._all)
        alone = len(self._all) == len(other._all) == 1
        if alone and _durations_differ(self._all[0], other._all[0]):
            return True
        pairs = product(self._missing_from(other), other._missing_from(self))
        return any(_one_role(*pair, alone) and not pair[0].may_equal(pair[1]) for pair in pairs)

    def _missing_from(self, other: "Quantities") -> list[Quantity]:
        missing = [one for one in self._all if not other._holds(one)][:_MAX_COMPARED]
        near = other._all[:_MAX_COMPARED]
        return [
            one
            for one in missing
            if not any(one.may_equal(two) for two in near if one.values.isdisjoint(two.values))
        ]

    def _holds(self, one: Quantity) -> bool:
        if not one.units:
            return not self._values.isdisjoint(one.values)
        return not self._counted.isdisjoint(product(one.values, [*one.units, ""]))


def _changed_in_place(ours: Sequence[Quantity], theirs: Sequence[Quantity]) -> bool:
    """In texts of the same words. "3 and 5" may become "5 and 3", but no number may move on."""
    moved = [
        at
        for at, (one, other) in enumerate(zip(ours, theirs, strict=True))
        if one.units == other.units and not one.may_equal(other)
    ]
    if not moved:
        return False
    joined = all(ours[at].after in ("and", "or", "") for at in moved[1:])
    return not joined or {ours[at].values for at in moved} != {theirs[at].values for at in moved}


def _durations_differ(one: Quantity, other: Quantity) -> bool:
    """By more than a tenth, since four weeks pass for thirty days."""
    ours, theirs = _seconds(one), _seconds(other)
    return bool(ours and theirs) and all(abs(a - b) > a / 20 + b / 20 for a in ours for b in theirs)


def _seconds(one: Quantity) -> list[Fraction]:
    if not one.units.isdisjoint(map(stem, ("business", "working"))):  # five working days are a week
        return []
    numbers = [value for value in one.values if isinstance(value, Fraction)]
    return [number * _SECONDS[unit] for number in numbers for unit in one.units & _SECONDS.keys()]


def _one_role(one: Quantity, other: Quantity, alone: bool) -> bool:
    if one.units and other.units:
        return not one.units.isdisjoint(other.units)
    if any(isinstance(value, str) for value in one.values | other.values):
        return False
    return alone or bool(one.after and one.after == other.after and one.units == other.units)


def _quantities(text: str) -> Iterator[Quantity]:
    for match in _NUMBER.finditer(text):
        before, rest = text[max(match.start() - 24, 0) : match.start()], text[match.end() :][:60]
        following = _NEXT_WORDS.match(rest)
        terms = _TERM.findall(following[0] if following else "")
        terms = list(takewhile(lambda term: term not in _NO_UNIT, terms))
        if match["unread"] or re.search(rf"{_PART} (?:of )?(?:an? )?\Z", before):
            continue
        if match["words"] == "one" and (not terms or _PRONOUN.search(before)):
            continue
        if values := _values(match, terms[0] if terms else ""):
            yield _quantity(match, values, terms, before)


def _quantity(
    match: re.Match[str], values: set[Fraction | str], terms: list[str], before: str
) -> Quantity:
    figure = match["figure"] or ""
    numbers = [abs(value) for value in values if isinstance(value, Fraction)]
    if not numbers:
        terms = [re.sub(r"\d+", "0", figure)]  # a time is compared with a time
    elif match["currency"]:
        terms = [match["currency"].strip()]
    elif figure and (prefix := re.search(r"[a-z]+\Z", before)):
        terms = [prefix[0]]  # as in B12
    slack = Fraction(0)
    if numbers and _ROUGHLY.search(before):
        slack = min(numbers) / 20
    elif numbers and (decimals := re.fullmatch(r"\d*\.(\d*[1-9])", figure)):
        slack = Fraction(_scale(match) * 49, 10 ** (len(decimals[1]) + 2))
    last = re.search(r"([^\W\d_]+)\W*\Z", before)
    units = frozenset(stem(_SYMBOLS.get(term, term)) for term in terms)
    return Quantity(frozenset(values), units, last[1] if last else "", slack)


def _values(match: re.Match[str], unit: str) -> set[Fraction | str]:
    figure = match["figure"]
    if len(match[0]) > (_MAX_FIGURE if figure else 5 * _MAX_FIGURE):
        return set()
    numbers = _figure(figure) if figure else _in_words(match["words"])
    if figure and not numbers:
        if time := re.fullmatch(r"(\d\d?):(\d\d)", figure):  # on either clock
            return {f"{int(time[1]) % 12}:{time[2]}"}
        return {re.sub(r"\b0+(?=\d)", "", figure)}
    factors = {Fraction(1), Fraction(_SUFFIXES.get(unit, 1))}
    if unit in ("%", "percent"):
        factors.add(Fraction(1, 100))
    scale = -_scale(match) if match["minus"] else _scale(match)
    return {number * factor * scale for number, factor in product(numbers, factors)}


def _scale(match: re.Match[str]) -> int:
    scale = 1
    for word in (match["scale"] or "").split():
        scale *= _MAGNITUDES[word]
    return scale


def _figure(figure: str) -> set[Fraction]:
    """`1.500` is one and a half in English, and fifteen hundred in German."""
    spellings = [figure] if _PLAIN.fullmatch(figure) else []
    if _GROUPED.fullmatch(figure):
        spellings.append(re.sub("[, ]", "", figure))
    elif _GROUPED_BY_POINTS.fullmatch(figure) or re.fullmatch(r"\d+,\d+", figure):
        spellings.append(figure.replace(".", "").replace(",", "."))
    return set(map(Fraction, spellings))


def _in_words(phrase: str) -> set[Fraction]:
    """Empty for words that are not one number, such as a year read in pairs."""
    total = group = 0
    for word in re.split("(?: and)?[ -]", phrase):
        if word in _SPELLED:
            if group % (10 if _SPELLED[word] < 10 else 100) or group % 100 == 10:
                return set()
            group += _SPELLED[word]
        elif _MAGNITUDES[word] < 1000:
            group = (group or 1) * _MAGNITUDES[word]
        else:
            total, group = total + (group or 1) * _MAGNITUDES[word], 0
    return {Fraction(total + group)}
