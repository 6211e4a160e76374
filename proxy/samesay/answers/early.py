"""Whether a reply that was cut short already holds the answer that all of it would.

Only a schema can prove that: the reply is one object, and a field that has closed cannot change.
Prose can always go on to take its answer back, so `opening` is a judgement and no proof.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from samesay.answers.fields import Counted, flatten, is_answer_key, normal_key
from samesay.answers.objects import Node, find_json
from samesay.answers.prose import may_revise
from samesay.answers.readers import Reader, Reading
from samesay.answers.reply import Reply

Complete = Callable[[Reply], bool]

# Only what follows shows that "1." is not the start of "1.5".
_SENTENCE_END = re.compile(r"""[.!][*"”]*\s|[。！\n]""")
_SINGLE_KINDS = ("option", "boolean", "number", "label")


def by_schema(reader: Reader, first: Reply, schema: Mapping[str, Any]) -> Complete | None:
    """None if `first` does not show a whole object with every field of the schema."""
    root, properties = _only_object(first), schema.get("properties")
    if not root or root.cut or not isinstance(properties, Mapping):
        return None
    fields, counted = flatten(root), Counted(root, schema)
    if {path[0] for path in fields if path} != set(map(normal_key, properties)):
        return None
    needed = {path for path in fields if is_answer_key(path) or counted.counts(path, fields[path])}

    def complete(reply: Reply) -> bool:
        partial = _only_object(reply)
        closed = (
            {path for path, node in flatten(partial).items() if not node.cut} if partial else ()
        )
        return needed.issubset(closed) and reader.read(reply).answer is not None

    return complete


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


def _only_object(reply: Reply) -> Node | None:
    text = reply.text.strip()
    nodes = find_json(text, reply.truncated) if text.startswith("{") else []
    return nodes[0] if len(nodes) == 1 and (nodes[0].cut or nodes[0].end == len(text)) else None
