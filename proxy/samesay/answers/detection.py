"""Settles how a check's replies are read, from its rule, its request and its first reply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from samesay.answers.calls import ToolReader
from samesay.answers.fields import flatten, is_answer_key
from samesay.answers.guessing import guess_scale, guess_value_scale, ruled_scale
from samesay.answers.numbers import EXPRESSION, Numbers
from samesay.answers.objects import Node, find_json, last_json
from samesay.answers.offers import Offer
from samesay.answers.paths import PathReader
from samesay.answers.readers import UNPARSED, PatternReader, Reader, Reading, visible_text
from samesay.answers.reply import Reply
from samesay.answers.rule import AnswerRule
from samesay.answers.single import SingleReader
from samesay.answers.structured import ObjectReader, Shape
from samesay.answers.values import Values

_JSON_OPENING = re.compile(r"(?:```(?:json\w?)?\s*)?", re.IGNORECASE)
_CODE_FENCE = re.compile(r"```(?!json)\w", re.IGNORECASE)


def detect(
    rule: AnswerRule,
    first: Reply,
    *,
    prompt: str = "",
    schema: Mapping[str, Any] | None = None,
    tools: Sequence[Mapping[str, Any]] = (),
) -> Reader:
    """The reader for every reply of a check.

    `prompt` is the request's system and user text, `schema` its response schema, and `tools` its
    functions, each as {"name", "parameters"}.
    """
    offer, text = Offer(prompt), visible_text(first)
    if rule.path:
        return PathReader(rule.path, ruled_scale(rule, offer, text, cut_out=True) or Values())
    if rule.pattern:
        return PatternReader(rule.pattern, ruled_scale(rule, offer, text, cut_out=True) or Values())
    if rule.kind == "tool" or (rule.kind == "auto" and first.tool_calls):
        return ToolReader(first, tools)
    reader = _text_reader(rule, offer, text, first.truncated, schema)
    if tools and reader.kind == "free_text" and rule.kind != "text":
        return ToolReader(first, tools)
    if tools:
        reader.calls = ToolReader(first, tools)
    return reader


def normalize(rule: AnswerRule, value: str) -> str | None:
    """A gold answer in normal form, or None if it is no answer of the rule's kind."""
    reader = detect(rule, Reply(value))
    return reader.normalize(value)


def _text_reader(rule: AnswerRule, offer: Offer, text: str, truncated: bool, schema: Any) -> Reader:
    if rule.kind == "text":
        return Reader()
    is_json = schema or rule.kind == "json" or _is_json(text, offer)
    root = last_json(text, truncated) if is_json else None
    if rule.kind not in ("auto", "json") or (rule.choices and rule.kind == "auto"):
        return SingleReader(ruled_scale(rule, offer, _answer_text(root) or text) or Values())
    if root or rule.kind == "json" or (schema and not text):
        return _json_reader(root, offer, schema) or _Unsettled(offer, schema)
    scale = guess_scale(offer, text, truncated)
    return SingleReader(scale) if scale else Reader()


def _is_json(text: str, offer: Offer) -> bool:
    """Whether a reply is JSON, as opposed to prose or code with an example in it."""
    nodes = find_json(text) if "{" in text or "[" in text else []
    if not nodes or _CODE_FENCE.search(text):
        return False
    before, after = text[: nodes[0].start], text[nodes[-1].end :]
    if _JSON_OPENING.fullmatch(before) or _answer_text(nodes[-1]):
        return True
    is_last = not after.strip("` \n.") or (len(before) < 100 and len(after) < 200)
    return is_last and offer.asks_json


def _answer_text(root: Node | None) -> str:
    fields = flatten(root).items() if root else ()
    values = (node.value for path, node in fields if is_answer_key(path))
    return next((value for value in values if isinstance(value, str)), "")


def _json_reader(root: Node | None, offer: Offer, schema: Any) -> Reader | None:
    """None where neither the schema nor the reply shows which fields count."""
    shape = Shape(root, schema)
    reader = ObjectReader(shape, schema)
    if not reader.paths:
        if not root or root.cut:
            return None
        # The answer may be a sentence that names an option, such as "B) " and its text.
        text = _answer_text(root)
        scale = Numbers() if EXPRESSION.fullmatch(text) else guess_scale(offer, text, False)
        return SingleReader(scale, ("answer",)) if scale and text else Reader()
    if len(reader.paths) != 1 or (path := reader.paths[0]) not in shape.first:
        return reader
    if is_answer_key(path) and (shape.first[path].is_null or shape.first[path].cut):
        return None
    labels = shape.counted.closed.get(path, ())
    scale = guess_value_scale(offer, shape.first[path], labels, is_answer_key(path))
    return SingleReader(scale, path) if scale else reader


class _Unsettled(Reader):
    """JSON whose first reply broke off before its answer. Each other reply shows its own fields."""

    kind = "json"

    def __init__(self, offer: Offer, schema: Any) -> None:
        self._offer = offer
        self._schema = schema

    def _read(self, reply: Reply, text: str) -> Reading:
        reader = _json_reader(last_json(text, reply.truncated), self._offer, self._schema)
        return reader.read(reply) if reader else UNPARSED
