"""Whether one text denies what another states, in nearly the same words.

"Not bad" and "good" share no words, so only a judge can tell how they relate.
"""

import re
from collections.abc import Iterator

from samesay.answers.words import FILLERS, stem

Claim = tuple[str, ...]  # the stems of a clause, without its negations

_NEGATIONS = frozenset(
    {"not", "no", "non", "never", "neither", "nicht", "pas", "não", "niet", "не"}
)
_IGNORED = FILLERS | {"ne", "nor"}  # the other halves of "pas" and "neither"
_NEGATING_PREFIX = re.compile(
    r"un(?!less|til)(?=\w{3})|non(?=\w{3})|dis(?=agree|allow|approv|like|honest|satisf|qualif)"
    r"|(?!invaluable|inflammable|indifferent|inhabit)i[nmlr](?=\w{2,}(?:ble|al|ate|[ea]nt|ive|ect"
    r"|id|ete|ure|ar)$)"
)
# These may deny a clause without a negation in it.
_DOUBT = re.compile(
    r"\b(?:avoid|fail|lack|doubt|refus|reject|den[iy]|stop|prohibit|forbid|wrong|false|myth|hardly"
    r"|barely|rarely|seldom|only|just|except|unless|until|without|nothing|nobody|nowhere|none"
    r"|free\b|if\b)"
)
_CONTRACTIONS = (
    (re.compile(r"\b(?:cannot|(?:ca|wo|sha|ai)n't)\b|n't\b"), " not"),
    (re.compile(r"'(?:s|re|m|ll|ve|d)\b"), ""),
)
_OPENING = re.compile(r"\W*(yes|no)[*_]*(?:[,.!;:]|\s[-–—]|[–—]|\s*$)")
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w))+\??")
_CONDITION = re.compile(r"\b(?:if|unless|when|whether)\b")
_CLAUSE_BREAK = re.compile(
    r";|, (?:so|and|as|since)\b|\b(?:but|because|however|although)\b"
    r"|\band (?=(?:it|they|you|we|i|the|is|are|can|will|does|do|has|not)\b)"
)
_MAX_MATCHED = 30  # words of a clause that a denial may repeat before the clause goes on


class Statements:
    def __init__(self, text: str) -> None:
        text = text.casefold().replace("’", "'")
        opening = _OPENING.match(text)
        self._verdict = opening[1] if opening else None
        text = text[opening.end() :] if opening else text
        for contraction, written_out in _CONTRACTIONS:
            text = contraction.sub(written_out, text)
        self._stated: set[Claim] = set()
        self._denied: set[Claim] = set()
        for clause in _clauses(text):
            self._add(clause)

    def _add(self, clause: str) -> None:
        claim, negations = _claim(clause)
        if not claim:
            return
        (self._denied if negations % 2 else self._stated).add(claim)
        if not negations and not _DOUBT.search(clause):
            # "You can return it within a week" states that you can return it.
            self._stated.update(claim[:size] for size in range(2, min(len(claim), _MAX_MATCHED)))

    def opposed_by(self, other: "Statements") -> bool:
        if {self._verdict, other._verdict} == {"yes", "no"}:
            return True
        # A text that both states and denies a thing is telling cases apart.
        return any(
            (one._stated - one._denied) & (two._denied - two._stated)
            for one, two in ((self, other), (other, self))
        )


def _clauses(text: str) -> Iterator[str]:
    for sentence in _SENTENCE.findall(text):
        if sentence.rstrip("*_ ").endswith(":") and (
            _DOUBT.search(sentence) or _claim(sentence)[1]
        ):
            return  # a list of things not to do follows
        if _CONDITION.search(sentence) and not sentence.endswith("?"):
            yield sentence  # to negate both of its halves is not to deny it
        elif not sentence.endswith("?"):
            yield from _CLAUSE_BREAK.split(sentence)


def _claim(clause: str) -> tuple[Claim, int]:
    """What a clause is about, and how many times it is negated."""
    stems, negations = [], 0
    for word in re.findall(r"[^\W_]+", clause):
        if word in _NEGATIONS:
            negations += 1
        elif word not in _IGNORED:
            # "Understand" is no negation, but it counts as one in both texts.
            prefix = _NEGATING_PREFIX.match(word)
            negations += bool(prefix)
            stems.append(stem(word[prefix.end() :] if prefix else word))
    return tuple(stems), negations
