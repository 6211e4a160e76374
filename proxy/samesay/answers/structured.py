"""Reads the counted fields of a JSON object."""

from collections.abc import Mapping, Sequence
from typing import Any

from samesay.answers.fields import Counted, Path, compact, flatten, reasons_before
from samesay.answers.labels import Labels
from samesay.answers.objects import Node, last_json
from samesay.answers.prose import is_reasoning
from samesay.answers.readers import UNPARSED, Part, Place, Reader, Reading, measure, visible_text
from samesay.answers.reply import Reply
from samesay.answers.scale import Found
from samesay.answers.single import lead_up
from samesay.answers.values import Values, normal_value

_NULL = Node("null", 0, 0)


def value_part(node: Node, labels: Sequence[str] = (), shift: int = 0) -> Part:
    scale = Labels({label: normal_value(label) for label in labels}) if labels else Values()
    return Found(normal_value(str(node.value)), node.start + shift, node.end + shift), scale


def written(values: Mapping[Place, Any]) -> str:
    return compact({".".join(map(str, place)): value for place, value in values.items()})


class Shape:
    """The counted fields of the first reply's object, or of one tool's arguments."""

    def __init__(self, first: Node | None, schema: Any) -> None:
        self.counted = Counted(first, schema)
        self.first = self.fields(first) if first else {}

    def fields(self, root: Node) -> dict[Path, Node]:
        flat = flatten(root).items() if root.value != {} else ()
        return {path: node for path, node in flat if self.counted.counts(path, node)}

    def values(self, fields: Mapping[Path, Node]) -> dict[Place, Any]:
        values: dict[Place, Any] = {}
        for path, node in fields.items():
            if not self.counted.is_prose(path, node):
                values[path] = self.counted.normal(path, node)
            elif path in self.first:
                # Free text that the first reply kept short. It must not tell the two apart.
                values[path] = self.counted.normal(path, self.first[path])
        return values

    def differs(self, fields: Mapping[Path, Node]) -> bool:
        first = self.values(self.first)
        return any(value != first.get(path) for path, value in self.values(fields).items())

    def parts(self, fields: Mapping[Path, Node], shift: int = 0) -> list[Part]:
        return [
            value_part(leaf, self.counted.closed.get(path, ()), shift)
            for path, node in fields.items()
            for leaf in self.counted.spans(path, node)
            if leaf.start < leaf.end
        ]


class ObjectReader(Reader):
    kind = "json"

    def __init__(self, shape: Shape, schema: Any) -> None:
        self._shape = shape
        self._schema = schema
        closed = [path for path in shape.counted.closed if shape.counted.counts(path, _NULL)]
        self.paths = list(dict.fromkeys([*shape.first, *closed]))

    def normalize(self, value: str) -> str | None:
        return self.read(Reply(value)).answer if last_json(value) else super().normalize(value)

    def fields(self, reply: Reply) -> dict[Place, Any]:
        root = last_json(visible_text(reply), reply.truncated)
        return self._shape.values((self._fields(root) if root else None) or {})

    def _read(self, reply: Reply, text: str) -> Reading:
        root = last_json(text, reply.truncated)
        fields = self._fields(root) if root else None
        if not root or not fields or any(node.cut for node in fields.values()):
            return UNPARSED
        if all(self._shape.counted.is_prose(*field) for field in fields.items()):
            return UNPARSED
        values = self._shape.values(fields)
        answer = compact(*values.values()) if len(values) == 1 else written(values)
        parts = self._shape.parts(fields)
        last = max((found.start for found, _ in parts), default=0)
        reasoned = reasons_before(root, last) or is_reasoning(lead_up(text, root))
        return measure(reply, text, answer, parts, reasoned)

    def _fields(self, root: Node) -> dict[Path, Node] | None:
        flat, fields, lacking = flatten(root), {}, []
        parents = {path[:size] for path in flat for size in range(len(path))}
        for path in self.paths:
            if path in flat:
                fields[path] = flat[path]
            elif path in parents:  # null in the first reply, and an object here
                fields |= {
                    inner: node for inner, node in flat.items() if inner[: len(path)] == path
                }
            elif not root.cut and (self._schema or _under_null(path, flat)):
                fields[path] = _NULL
            else:
                lacking.append(path)
        if lacking:
            # A key may only have been renamed, so it takes a changed value to show a flip.
            if root.cut or not self._shape.differs(fields):
                return None
            fields |= dict.fromkeys(lacking, _NULL)
        related = any(node is not _NULL for node in fields.values())
        return fields if related or any(_under_null(path, flat) for path in self.paths) else None


def _under_null(path: Path, flat: Mapping[Path, Node]) -> bool:
    return any(path[:size] in flat and flat[path[:size]].is_null for size in range(len(path)))
