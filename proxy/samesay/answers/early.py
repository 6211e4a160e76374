"""Whether a reply that was cut short already holds the answer that all of it would.

Only a schema can prove that: the reply is one object, and a field that has closed cannot change.
Prose can always go on to take its answer back, so `opening` is a judgement and no proof.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from samesay.answers.fields import Counted, is_answer_key, normal_key
from samesay.answers.objects import Node, find_json
from samesay.answers.prose import may_revise
from samesay.answers.readers import Reader, Reading
from samesay.answers.reply import Reply

Complete = Callable[[Reply], bool]

# Only what follows shows that "1." is not the start of "1.5".
_SENTENCE_END = re.compile(r"""[.!][*"”]*\s|[。！\n]""")
_SINGLE_KINDS = ("option", "boolean", "number", "label")


def by_schema(reader: Reader, first: Reply, schema: Mapping[str, Any]) -> Complete | None:
    """A reply is complete when all that it may still write are fields that no reader looks at."""
    members, properties = _members(first), schema.get("properties")
    if not isinstance(properties, Mapping) or schema.get("additionalProperties") is not False:
        return None
    counted = Counted(Node(members, 0, 0), schema)

    def is_ignored(key: str) -> bool:
        path, part = (normal_key(key),), properties[key]
        # An object or a list may hold an answer of its own.
        plain = isinstance(part, Mapping) and part.get("type") in ("string", "number", "integer")
        named = is_answer_key(path)
        return plain and not named and key in members and not counted.counts(path, members[key])

    needed = [key for key in properties if not is_ignored(key)]

    def complete(reply: Reply) -> bool:
        closed = {key for key, node in _members(reply).items() if not node.cut}
        return closed.issuperset(needed) and reader.read(reply).answer is not None

    return complete if complete(first) else None


def by_opening(reader: Reader, first: Reply, reading: Reading) -> Complete | None:
    """None unless `first` gives its answer in its first sentence, and never returns to it.

    Only that same answer is complete, so that no flip ever rests on part of a reply.
    """

    def complete(reply: Reply) -> bool:
        text = reply.text.lstrip()
        if not (end := _SENTENCE_END.search(text)) or may_revise(text[end.end() :]):
            return False
        readings = map(reader.read, (Reply(text[: end.end()]), reply))
        return all(one.answer == reading.answer and not one.after_reasoning for one in readings)

    return complete if reader.kind in _SINGLE_KINDS and complete(first) else None


def _members(reply: Reply) -> dict[str, Node]:
    """Of a reply that is one JSON object and nothing else, as an enforced schema makes it."""
    text = reply.text.strip()
    nodes = find_json(text, reply.truncated) if text.startswith("{") else []
    if len(nodes) != 1 or not isinstance(members := nodes[0].value, dict):
        return {}
    return members if nodes[0].cut or nodes[0].end == len(text) else {}
