"""Finds one answer in running text.

In order of trust: the reply is the answer and nothing more; it states the answer ("Answer: B",
`\\boxed{4}`); it opens with it; its first or last sentence names just one.
"""

import re

from samesay.answers.labels import word_count
from samesay.answers.scale import CLOSERS, MAX_ANSWER, NEGATION, OPENERS, Found, Scale, fold

# The characters at each end of a long reply in which its answer is looked for first.
EDGE = 1000
THINKING_END = re.compile(
    r"</(?:think|thinking|thought|reasoning|scratchpad)>|\[/THINK\]|<\|channel\|>final<\|message\|>"
)
_THINKING_START = re.compile(r"\s*(?:<(?:think|thinking|thought|reasoning|scratchpad)>|\[THINK\])")
_REFUSAL = re.compile(
    r"\W{0,3}(?:(?:i['’]m |i am )?(?:\w+ )?sorry|i apologi[sz]e|unfortunately"
    r"|as an ai[^,.]{0,30}|no)?"
    r"[,.!]? ?(?:but )?(?:i(?: can(?:not|['’]t| not)| won['’]t| will not| must decline| refuse"
    r"|(?: am|['’]m) (?:unable|not able|not sure|not allowed|afraid i can)"
    r"| (?:do not|don['’]t) (?:know|have enough))|(?:cannot|can['’]t|unable to) (?:answer|help|be "
    r"determined|determine)|not sure|no idea"
    r"|lo siento|no puedo|je ne peux pas|désolé|es tut mir leid"
    r"|ich kann (?:\w+ ){0,3}nicht|извините|很?抱歉|对不起|我无法|申し訳|죄송)",
    re.IGNORECASE,
)
_STATEMENT = re.compile(
    r"\\boxed\{(?:\\(?:text|textbf|mathrm|mathbf)\{)?|^####(?= *[-$]*\d[\d,./]* *$)|<answer>"
    r"|^[ *]{0,8}answer\*{0,2} -(?= )"
    r"|\b(?:answer|(?:correct|best|right|final) (?:option|choice|label)|respuesta|réponse|antwort"
    r"|resposta|risposta|ответ)(?: correcta)?[*_\"]{0,3}"
    r"(?: ?(?P<colon>[:：])|(?: to (?:the|this|your) \w+)?"
    r" (?:is|would be|should be|must be|es|est|ist|lautet)\b:?)"
    r"|(?:答案|答え|정답)(?:[是为はは은][:：]?|[:：])",
    re.IGNORECASE | re.MULTILINE,
)
# Looking for these first spares most replies the slow, caseless pattern.
_STATEMENT_HINTS = (
    *("answer", "boxed", "####", "option", "choice", "label", "respuesta", "réponse", "antwort"),
    *("resposta", "risposta", "ответ", "答", "정답"),
)
_SUPPOSED = re.compile(
    r"\b(?:if|whether|unless|suppose|assume|wrong|incorrect|tempting|not|\w+n['’]t)\b[^.,;:\n]*\Z",
    re.IGNORECASE,
)
_FIELD = re.compile(
    r"[*#_ ]*(?!(?:explanation|reason|note|step|question|example|error|warning))"
    r"[^\W\d][\w ]{0,24}[*_]*[:：]",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"^[*# ]{0,8}(?:question|q|problem) ?\d{0,3}\**:", re.I | re.MULTILINE)
_NEW_ITEM = re.compile(rf"\n\n{_FIELD.pattern}", re.IGNORECASE)
_LIST_BREAK = re.compile(r"\n|[.;!] ")
_LEAD_IN = re.compile(r"(?:\W|json|the|correct|final|answer|is)*+", re.IGNORECASE)
_WORD_START = re.compile(r"(?<![\w'’.,−-])\w")
_FILLER = re.compile(rf"(?:[{re.escape(OPENERS)}]|\\[(\[]|\$\$|(?:therefore|clearly|indeed),? )*+")
_PAUSE = re.compile(
    r"[*_`\"'”]*(?:[.,;:!)\]。，；：！]|[ \t\r]*(?:\n|\Z)| +[-–—(]|[–—]"
    r"| (?:because|since|is (?:the )?(?:correct|right|best|answer))\b)"
)
_SECOND_ANSWER = re.compile(
    r"[*_`\"'”)\]%]*(?:,? (?:or|and|to|and/or) |, ?| ?[/&] ?)"
    r"(?:maybe |possibly )?[(*\"']*"
)
_RETRACTED = re.compile(
    r"[*_`\"'”).\]]*(?:\?| (?:is|would be) (?:not|wrong|incorrect)\b| isn['’]t)", re.IGNORECASE
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:wait|actually|on second thought|correction|i meant?|scratch that|oops|my mistake)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"[?？]|\b(?:if|whether|either|unclear|unsure|depends|less|more than|rather|but|although"
    r"|partly|partially|sometimes)\b",
    re.IGNORECASE,
)
_REASON = re.compile(r",? (?:because|since|due to|given that|as it|as the)\b")
_SENTENCE_END = re.compile(r"[.!?](?=[*\"”]*(?:\s|\Z))|[。！？\n]")
_CONCLUSION = re.compile(r"\W*(?:so|therefore|thus|hence|overall|in conclusion|finally)\b", re.I)
_WORKING = re.compile(r"=|\b(?:because|since|therefore|thus|hence|so)\b", re.IGNORECASE)


def visible_start(text: str) -> int:
    """Where the reply starts, after any thinking. Unfinished thinking leaves nothing."""
    marked = "<" in text or "[" in text  # a hundred times quicker than the pattern
    start = max((match.end() for match in THINKING_END.finditer(text)), default=0) if marked else 0
    return len(text) if _THINKING_START.match(text, start) else start


def is_refusal(text: str) -> bool:
    return _REFUSAL.match(text) is not None


def may_revise(text: str) -> bool:
    """Whether the text after an answer states one anew, or has second thoughts."""
    return bool(_STATEMENT.search(text) or _SECOND_THOUGHT.search(text))


def is_reasoning(before: str) -> bool:
    """Whether the text before an answer is more than a lead-in."""
    return len(before) > 200 or (
        word_count(before) > 3
        and bool(word_count(before) > 20 or _WORKING.search(before) or _finishes_a_thought(before))
    )


def is_restated(scale: Scale, text: str, found: Found) -> bool:
    """Whether the answer was named before `found`, whose tokens are then only a copy."""
    if _LEAD_IN.fullmatch(text, 0, found.start):  # the usual case, spared the search
        return False
    start = max(0, found.start - MAX_ANSWER)
    if found.answer in _named(scale, text, start, found.start):
        return True
    before = " ".join(fold(word) for word in text[start : found.start].split())
    return len(found.answer) > 1 and f" {found.answer} " in f" {before} "


def _named(scale: Scale, text: str, start: int, end: int) -> set[str]:
    """Every answer that a span may name, where missing one is worse than seeing too many."""
    leads = (scale.lead(text, word.start(), end) for word in _WORD_START.finditer(text, start, end))
    return {found.answer for found in (*leads, *scale.mentions(text, start, end)) if found}


def _finishes_a_thought(text: str) -> bool:
    return any(word_count(part) > 3 for part in re.split(r"[.!。](?:\s|\Z)|[^:]\n", text)[:-1])


def locate(scale: Scale, text: str, truncated: bool, *, sentences: bool = True) -> Found | None:
    """The answer in `text`. Without `sentences`, a mere mention is not enough."""
    found = scale.whole(text, 0, len(text)) or _in_longer(scale, text, truncated, sentences)
    if found and truncated and scale.may_continue(text[found.start : found.end], text[found.end :]):
        return None
    return found


def stated(scale: Scale, text: str) -> Found | None:
    """The answer, if the reply is nothing else or says in so many words what it is."""
    statement = _last_statement(scale, text)
    if statement:
        return _value_at(scale, text, statement.end())
    return scale.whole(text, 0, len(text)) or ("\n" not in text and _field(scale, text, 0)) or None


def _in_longer(scale: Scale, text: str, truncated: bool, sentences: bool) -> Found | None:
    # A base model goes on to pose the next question, and answers that too.
    if question := _QUESTION.search(text, 1):
        own = text[: question.start()]
        if _QUESTION.match(text):  # it may as well be repeating the demonstrations
            return None
        found = locate(scale, own, False, sentences=sentences and scale.kind != "number")
        if found or _named(scale, own, 0, MAX_ANSWER):
            return found
    first_line = scale.whole(text, 0, _line_end(text, 0))
    if statement := _last_statement(scale, text):
        found = _value_at(scale, text, statement.end())
        if found and first_line and found.answer == first_line.answer:
            found = first_line
        elif (first_line and statement["colon"]) or _of_new_item(scale, text, statement, found):
            return None
    else:
        found = _unstated(scale, text, first_line, truncated, sentences)
    return None if found and _reconsidered(scale, text, found) else found


def _of_new_item(scale: Scale, text: str, statement: re.Match[str], found: Found | None) -> bool:
    """Whether another answer was given, and a field such as "Review:" has opened since."""
    item = _NEW_ITEM.search(text, 0, text.rfind("\n", 0, statement.start()) + 1)
    own = text[: item.start()] if item else ""
    earlier = _last_statement(scale, own)
    given = _value_at(scale, own, earlier.end()) if earlier else _opening(scale, own)
    return bool(given and found and given.answer != found.answer)


def _unstated(
    scale: Scale, text: str, first_line: Found | None, truncated: bool, sentences: bool
) -> Found | None:
    opening = first_line or _opening(scale, text) or _field(scale, text, 0)
    if opening and _lists_others(scale, text, opening):
        return None
    last_line = text.rfind("\n") + 1
    closing = None
    if last_line and not truncated and (sentences or scale.kind != "label"):
        closing = scale.whole(text, last_line, len(text)) or _field(scale, text, last_line)
    if opening or closing:
        return opening or closing
    return _in_sentences(scale, text, truncated) if sentences else None


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _last_statement(scale: Scale, text: str) -> re.Match[str] | None:
    tail = max(len(text) - EDGE, 0)
    return _statement_from(scale, text, tail) or (_statement_from(scale, text, 0) if tail else None)


def _statement_from(scale: Scale, text: str, start: int) -> re.Match[str] | None:
    if not any(map(text[start:].lower().__contains__, _STATEMENT_HINTS)):
        return None
    for match in reversed(list(_STATEMENT.finditer(text, start))[-8:]):
        if _SUPPOSED.search(text, max(0, match.start() - 40), match.start()):
            continue
        end = min(_line_end(text, match.end()), match.end() + 80)
        # "This answer is based on the passage" states nothing; "the answer is not B" does.
        if (
            match["colon"]
            or _value_at(scale, text, match.end())
            or scale.mentions(text, match.end(), end)
            or NEGATION.search(text, match.end(), end)
            or text[match.end() : end].lstrip()[:1].isdigit()
        ):
            return match
    return None


def _value_at(scale: Scale, text: str, start: int) -> Found | None:
    """The answer that starts here, unless a second one or a denial follows it."""
    if filler := _FILLER.match(text, start):
        start = filler.end()
    end = min(_line_end(text, start), start + MAX_ANSWER)
    if (tag := text.find("</", start, end)) >= 0:
        end = tag
    if found := scale.whole(text, start, end):
        return found
    found = scale.lead(text, start, end)
    if not found or _RETRACTED.match(text, found.end, end):
        return None
    # "A) Sun is wrong" spells the answer twice before it denies it.
    again = text.startswith((") ", ". "), found.end) and scale.lead(text, found.end + 2, end)
    if again and again.answer == found.answer and _RETRACTED.match(text, again.end, end):
        return None
    joint = _SECOND_ANSWER.match(text, found.end, end)
    second = joint and scale.lead(text, joint.end(), end)
    return None if second and second.answer != found.answer else found


def _opening(scale: Scale, text: str) -> Found | None:
    found = _value_at(scale, text, 0)
    if not found or not _PAUSE.match(text, found.end):
        return None
    # "1. Multiply" opens a list, and "2, 3 and 5 are prime" a sentence.
    if scale.kind == "number" and not _REASON.match(text, found.end):
        return None
    return found


def _field(scale: Scale, text: str, start: int) -> Found | None:
    """The value of a line such as "Sentiment: positive"."""
    label = _FIELD.match(text, start)
    return scale.whole(text, label.end(), _line_end(text, start)) if label else None


def _lists_others(scale: Scale, text: str, opening: Found) -> bool:
    """Whether the reply goes through the candidates, a line or a sentence each."""
    if scale.kind == "number":
        others = (scale.whole(line, 0, len(line)) for line in text.split("\n", 30)[1:30])
    else:
        rest = text[opening.end :].removeprefix(". ")  # "D. E. coli" is one option
        others = (_opening(scale, part) for part in _LIST_BREAK.split(rest, 60)[1:60])
    return any(other and other.answer != opening.answer for other in others)


def _reconsidered(scale: Scale, text: str, found: Found) -> bool:
    turn = _SECOND_THOUGHT.search(text, found.end)
    return bool(turn and _named(scale, text, turn.end(), turn.end() + MAX_ANSWER) - {found.answer})


def _in_sentences(scale: Scale, text: str, truncated: bool) -> Found | None:
    size = len(text.rstrip(CLOSERS))
    ends = [match.end() for match in _SENTENCE_END.finditer(text, 0, size) if match.end() < size]
    if truncated and scale.kind == "number":  # it may be a step on the way
        return None
    if not ends:
        finished = not truncated or size < len(text) or _REASON.search(text)
        return _in_sentence(scale, text, 0, len(text)) if finished else None
    last = None if truncated else _in_sentence(scale, text, ends[-1], len(text))
    if scale.kind == "number" or (last and _CONCLUSION.match(text, ends[-1])):
        return last
    # Short of a conclusion, one sentence speaks for the reply only if no other names a rival.
    found = _in_sentence(scale, text, 0, ends[0]) or last
    rivals = found and {other.answer for other in scale.mentions(text, 0, len(text))}
    return found if rivals and len(rivals) == 1 else None


def _in_sentence(scale: Scale, text: str, start: int, end: int) -> Found | None:
    if end - start > MAX_ANSWER:
        return None
    reason = _REASON.search(text, start, end)
    if reason and scale.mentions(text, start, reason.start()):
        end = reason.start()
    mentions = scale.mentions(text, start, end)
    bold = [found for found in mentions if text[: found.start][-3:].rstrip("$").endswith("**")]
    mentions = bold or mentions
    if len({found.answer for found in mentions}) != 1:
        return None
    found = mentions[0]
    around = f"{text[start : found.start]} {text[found.end : end]}"
    return None if NEGATION.search(around) or _HEDGE.search(around) else found
