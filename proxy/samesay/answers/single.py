"""Reads one option, truth value, number or label, from prose or from a field of JSON."""

from typing import Any

from samesay.answers.fields import Counted, Path, flatten, is_answer_key, reasons_before
from samesay.answers.labels import Labels
from samesay.answers.objects import Node, last_json
from samesay.answers.options import Options
from samesay.answers.prose import is_reasoning, is_refusal, locate
from samesay.answers.readers import UNPARSED, Place, Reader, Reading, measure
from samesay.answers.reply import Reply
from samesay.answers.scale import Found, Scale


def in_node(scale: Scale, node: Node) -> Found | None:
    """The answer in a JSON value, placed in the text around it."""
    if isinstance(node.value, list) and len(node.value) == 1 and not node.cut:
        return in_node(scale, node.value[0])
    if node.cut or node.is_null or not isinstance(node.value, str):
        return None
    found = locate(scale, node.value, False)
    if not found:
        return None
    if len(node.value) != node.end - node.start:  # escapes have moved the characters
        return Found(found.answer, node.start, node.end)
    return Found(found.answer, node.start + found.start, node.start + found.end)


def read_node(reply: Reply, text: str, root: Node, node: Node, scale: Scale) -> Reading:
    found = in_node(scale, node)
    if not found or not found.answer:
        return UNPARSED
    reasoned = reasons_before(root, node.start) or is_reasoning(lead_up(text, root))
    return measure(reply, text, found.answer, [(found, scale)], reasoned)


def lead_up(text: str, root: Node) -> str:
    """The prose before the first JSON in a reply."""
    return text[: root.start].partition("{")[0].partition("```")[0]


class SingleReader(Reader):
    """With `path`, the first reply was JSON and had its answer there."""

    def __init__(self, scale: Scale, path: Path | None = None) -> None:
        self.kind = scale.kind if path is None else "json"
        self._scale = scale
        self.labels = scale.labels
        self._path = path

    def normalize(self, value: str) -> str | None:
        found = locate(self._scale, value.strip(), False)
        return found.answer if found else None

    def lists(self, answer: str) -> bool:
        return self._scale.lists(answer)

    def fields(self, reply: Reply) -> dict[Place, Any]:
        return {} if self._path is None else {self._path: self.read(reply).answer}

    def _read(self, reply: Reply, text: str) -> Reading:
        root = last_json(text, reply.truncated) if "{" in text else None
        if root and (node := self._answer_node(root)):
            if node.is_null and self._path and not is_answer_key(self._path):
                return measure(reply, text, "null", (), reasons_before(root, node.start))
            return read_node(reply, text, root, node, self._scale)
        # What an explanation says on the way is not the answer of the object around it.
        if (root and root.cut) or text.lstrip("`json \n").startswith('{"'):
            return UNPARSED
        found = None if self._refuses(text) else locate(self._scale, text, reply.truncated)
        if not found:
            return UNPARSED
        reasoned = is_reasoning(text[: found.start])
        return measure(reply, text, found.answer, [(found, self._scale)], reasoned)

    def _refuses(self, text: str) -> bool:
        if not is_refusal(text):
            return False
        # "Cannot be determined" may be one of the choices.
        listed = isinstance(self._scale, Labels | Options)
        return not (listed and self._scale.whole(text, 0, len(text)))

    def _answer_node(self, root: Node) -> Node | None:
        fields = flatten(root)
        if self._path in fields:
            return fields[self._path]
        if named := [node for path, node in fields.items() if is_answer_key(path)]:
            return named[-1]
        if root.cut or self._path is not None:
            return None
        counted = Counted(root)
        fitting = [
            node
            for path, node in fields.items()
            if counted.counts(path, node) and in_node(self._scale, node)
        ]
        return fitting[0] if len(fitting) == 1 else None
