"""Numbers. An expression is not a number: nothing here computes what the model left undone."""

import re
from decimal import Context, Decimal
from fractions import Fraction

from samesay.answers.scale import CLOSERS, MAX_ANSWER, Found, Scale, trim

_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve"),
)
_MAGNITUDES = ("hundred", "thousand", "million", "billion", "trillion")
_CURRENCY = r"(?:\\?\$|US\$|[€£¥₹]|\\\()"
_NUMBER = re.compile(
    rf"""(?<![A-Za-z0-9_.])(?<!\d[,:\ ])(?:[~≈]\ ?)?{_CURRENCY}{{0,2}}
    (?P<spelled>
      (?P<sign>[-−+]?){_CURRENCY}?
      (?: (?:(?P<whole>\d{{1,9}})\ )?(?P<top>\d{{1,30}})\ ?/\ ?(?P<bottom>\d{{1,30}})
        | (?P<tex_whole>\d{{1,9}})?\\[dt]?frac\{{(?P<tex_top>-?\d{{1,30}})\}}
          \{{(?P<tex_bottom>\d{{1,30}})\}}
        | (?P<digits>
            (?:[1-9]\d{{0,2}}(?:(?:,|\{{,\}}|\\,|[\u202f\u00a0])\d{{3}}){{1,20}}|\d{{1,60}})
            (?:\.\d{{1,60}})?|\.\d{{1,60}})
          (?P<exponent>[eE][-+]?\d{{1,2}})?
      )(?!\d|[.,:eE\ ]\d)
      (?:\ (?P<magnitude>(?i:{"|".join(_MAGNITUDES)}))\b)?
    )""",
    re.VERBOSE,
)
_UNIT = re.compile(
    r"(?![kKMBx]\b) ?(?:\\?[%$€£¥°]|\\\)?|\\(?:text|mathrm)\{[^{}\d]{1,30}\})?"
    r"(?: ?(?!(?:or|and|to|is|are|not|plus|minus|times)\b)[^\W\d_]++(?:/[^\W\d_]++)?[²³]?){0,3}"
)
_OPERATION = re.compile(
    r" *(?:[-−–+*/×÷^x] *[$(]*\.?\d|\\(?:times|cdot|div|pi|sqrt)|[=^π√²³])|\(|[kKMBx]\b"
    r"| (?:year|day|hour|minute|feet|foot|pound|dollar)s?(?: and|,)? \d"
)
_OPERAND = re.compile(r"(?:[\d)] *[-−–+*/×÷^x]|\\times|\\cdot|\\div|\\sqrt\{|[√<>≤≥]) *[$(]*\Z")
_ABOUT = re.compile(r"(?i:about|approximately|roughly|around|exactly) ")
_EQUALS = re.compile(r"(?![\d.,$]+ \()[-−+*/×÷^\d\s.,$%()x]*=|[A-Za-z] ?=")
_UNREAD = re.compile(r"\d[.,: ]\d")  # "3:30", "1.200,50", "1 000"
_GROUPING = re.compile(r"[^\d.]")
EXPRESSION = re.compile(r"[$(-]*+\d[\d.,$%() ]*+[-+*/×÷=][-+*/×÷=\d.,$%() ]++")


def _value(match: re.Match[str]) -> str | None:
    if match["digits"]:
        value = Fraction(_GROUPING.sub("", match["digits"]) + (match["exponent"] or ""))
    elif bottom := int(match["bottom"] or match["tex_bottom"]):
        whole = int(match["whole"] or match["tex_whole"] or 0)
        value = whole + Fraction(int(match["top"] or match["tex_top"]), bottom)
    else:
        return None
    if magnitude := match["magnitude"]:
        value *= 1000 ** _MAGNITUDES.index(magnitude.lower()) if magnitude[0] not in "hH" else 100
    if match["sign"] in ("-", "−"):
        value = -value
    if value.denominator == 1:
        return str(value.numerator)
    # Twelve digits make 1/3 and 0.333333333333333 one answer, and hide the noise of binary floats.
    context = Context(prec=12 + len(str(abs(int(value)))) - 1)
    quotient = context.divide(Decimal(value.numerator), Decimal(value.denominator))
    return format(quotient.normalize(context), "f")


def _found(match: re.Match[str] | None) -> Found | None:
    value = match and _value(match)
    return Found(value, *match.span("spelled")) if match and value else None


def plain_number(text: str) -> str | None:
    """The normal form of a number that has no unit after it."""
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"
    found = _found(_NUMBER.fullmatch(text))
    return found.answer if found else None


class Numbers(Scale):
    """With `one_digit`, the prompt asked for a rating that a single token holds."""

    kind = "number"

    def __init__(self, *, one_digit: bool = False) -> None:
        self._one_digit = one_digit

    def lists(self, answer: str) -> bool:
        # Only a rating scale is a closed set. Any other number may be a code, an age or a dose.
        return self._one_digit and len(answer) == 1 and answer.isdigit()

    def exact(self, text: str) -> str | None:
        found = self.whole(text, 0, len(text))
        return found.answer if found else None

    def whole(self, text: str, start: int, end: int) -> Found | None:
        start, end = trim(text, start, end)
        if end - start > MAX_ANSWER:
            return None
        if (word := text[start:end].lower()) in _WORDS:
            return Found(str(_WORDS.index(word)), start, end)
        found = _found(_NUMBER.match(text, start, end))
        if found and _UNIT.fullmatch(text[found.end : end].rstrip(CLOSERS + "$\\")):
            return found
        return None

    def lead(self, text: str, start: int, end: int) -> Found | None:
        if about := _ABOUT.match(text, start, end):
            start = about.end()
        while equals := _EQUALS.match(text, start, end):
            start = end - len(text[equals.end() : end].lstrip())
        found = _found(_NUMBER.match(text, start, end))
        return found if found and not _OPERATION.match(text, found.end, end) else None

    def mentions(self, text: str, start: int, end: int) -> list[Found]:
        # What stands before an equals sign is working.
        start = max(start, text.rfind("=", start, end))
        numbers = [
            found for match in _NUMBER.finditer(text, start, end) if (found := _found(match))
        ]
        unfinished = any(
            _OPERATION.match(text, found.end, end)
            or _OPERAND.search(text, max(start, found.start - 10), found.start)
            for found in numbers
        )
        return [] if unfinished or _UNREAD.search(_NUMBER.sub("#", text[start:end])) else numbers

    def may_continue(self, spelled: str, rest: str) -> bool:
        return rest in ("", ".", ",", "/", " ") and not (self._one_digit and len(spelled) == 1)

    def resolve(self, prefix: str, given: str, last: bool) -> str | None:
        number = plain_number(prefix.strip(CLOSERS.replace(".", "")))
        return number if last or number == given else None
