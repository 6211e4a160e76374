"""Reads the values at a JSON path."""

from functools import lru_cache
from typing import Any

import jsonpath_rfc9535 as jsonpath

from samesay.answers.fields import Counted, compact, reasons_before
from samesay.answers.objects import Node, last_json
from samesay.answers.readers import UNPARSED, Place, Reader, Reading, measure, visible_text
from samesay.answers.reply import Reply
from samesay.answers.scale import Scale
from samesay.answers.single import read_node
from samesay.answers.structured import value_part


@lru_cache(maxsize=256)
def _query(path: str) -> jsonpath.JSONPathQuery:
    return jsonpath.compile(path)


def _lowered(node: Node) -> Node:
    if isinstance(node.value, dict):
        members = {key.strip().lower(): _lowered(member) for key, member in node.value.items()}
        return Node(members, node.start, node.end, cut=node.cut)
    if isinstance(node.value, list):
        return Node([_lowered(item) for item in node.value], node.start, node.end, cut=node.cut)
    return node


def _select(path: str, root: Node) -> list[tuple[Place, Node]]:
    try:
        locations = [match.location for match in _query(path).find(root.plain())]
    except (jsonpath.JSONPathError, RecursionError):
        return []
    nodes = []
    for location in locations:
        node: Any = root
        for step in location:
            node = node.value[step]
        nodes.append((tuple(location), node))
    return nodes


class PathReader(Reader):
    kind = "json"

    def __init__(self, path: str, scale: Scale) -> None:
        self._path = path
        self._scale = scale
        self.labels = scale.labels

    def read(self, reply: Reply) -> Reading:
        if reply.tool_calls and not reply.refused:
            return self._read(reply, reply.tool_calls[0].arguments.strip())
        return super().read(reply)

    def lists(self, answer: str) -> bool:
        return self._scale.lists(answer)

    def normalize(self, value: str) -> str | None:
        found = self._scale.whole(value, 0, len(value))
        return (found and found.answer) or None

    def fields(self, reply: Reply) -> dict[Place, Any]:
        text = reply.tool_calls[0].arguments if reply.tool_calls else visible_text(reply)
        root = last_json(text, reply.truncated)
        selected = self._selected(root) if root else []
        return {place: Counted(None).normal((), node) for place, node in selected}

    def _selected(self, root: Node) -> list[tuple[Place, Node]]:
        return _select(self._path, root) or _select(self._path.lower(), _lowered(root))

    def _read(self, reply: Reply, text: str) -> Reading:
        if not (root := last_json(text, reply.truncated)):
            return UNPARSED
        nodes = [node for _, node in self._selected(root)]
        open_ended = root.cut and not _query(self._path).singular_query()
        if not nodes or open_ended or any(node.cut for node in nodes):
            return UNPARSED
        if len(nodes) == 1 and isinstance(nodes[0].value, str):
            return read_node(reply, text, root, nodes[0], self._scale)
        counted = Counted(None)
        values = [counted.normal((), node) for node in nodes]
        parts = [value_part(leaf) for node in nodes for leaf in counted.spans((), node)]
        answer = compact(values[0] if len(values) == 1 else values)
        return measure(reply, text, answer, parts, reasons_before(root, nodes[-1].start))
