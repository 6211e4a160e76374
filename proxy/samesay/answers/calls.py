"""Reads tool calls: their names, and the arguments that are not free text."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from samesay.answers.confidence import Alignment
from samesay.answers.fields import Path, leaves, reasons_before
from samesay.answers.labels import Labels
from samesay.answers.objects import Node, find_json, last_json
from samesay.answers.prose import is_reasoning, is_refusal
from samesay.answers.readers import (
    UNPARSED,
    UNPARSED_CALL,
    Part,
    Place,
    Reader,
    Reading,
    measure,
    visible_text,
)
from samesay.answers.reply import Reply, ToolCall
from samesay.answers.scale import Found
from samesay.answers.structured import Shape, written

NO_CALL = "no_call"

_NAME = re.compile(r"[\w.-]+")
_OPENING = re.compile(r"[\s,;]*+([\w.-]++)\s*+\(\s*+")
_CLOSING = re.compile(r"(?:\{\s*+\}|null)?\s*+\)")


def _arguments(call: ToolCall) -> Node | None:
    if "".join(call.arguments.split()) in ("", "{}", "null"):
        return Node({}, 0, 0)
    root = last_json(call.arguments)
    return root if root and not root.cut else None


def _given(shape: Shape, root: Node) -> dict[Path, Node]:
    return {path: node for path, node in shape.fields(root).items() if not node.is_null}


def _written_calls(text: str) -> list[ToolCall]:
    """Calls as `name({...})`, one after another. Empty if anything else is there."""
    calls = []
    while opening := _OPENING.match(text):
        rest = text[opening.end() :]
        nodes = [] if _CLOSING.match(rest) else find_json(rest)
        end = nodes[0].end if nodes and nodes[0].start == 0 else 0
        if not (closing := _CLOSING.match(rest, end)):
            return []
        calls.append(ToolCall(opening[1], rest[:end]))
        text = rest[closing.end() :]
    return [] if text.strip() else calls


def _json_calls(text: str, tools: Sequence[Mapping[str, Any]]) -> list[ToolCall]:
    """Calls as the API writes them, or the bare arguments of a request's only tool."""
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        return []
    calls = []
    given = given.get("tool_calls", given) if isinstance(given, dict) else given
    for one in given if isinstance(given, list) else [given]:
        if not isinstance(one, dict):
            return []
        call = one["function"] if isinstance(one.get("function"), dict) else one
        name, arguments = call.get("name"), call.get("arguments", call.get("parameters"))
        is_named = arguments is not None or any(tool.get("name") == name for tool in tools)
        if not (isinstance(name, str) and is_named):
            if len(tools) != 1:
                return []
            name, arguments = str(tools[0].get("name")), one
        spelled = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls.append(ToolCall(name, spelled))
    return calls


class ToolReader(Reader):
    kind = "tool"

    def __init__(self, first: Reply, tools: Sequence[Mapping[str, Any]]) -> None:
        self._tools = tools
        self._first = {call.name: call for call in reversed(first.tool_calls)}

    def read(self, reply: Reply) -> Reading:
        if reply.refused or reply.truncated:  # another call may have been on its way
            return UNPARSED
        return self._read_calls(reply) if reply.tool_calls else super().read(reply)

    def normalize(self, value: str) -> str | None:
        value = value.strip()
        if value == NO_CALL:
            return value
        text = f"{value}()" if _NAME.fullmatch(value) else value
        calls = _written_calls(text) or _json_calls(text, self._tools)
        return self.read(Reply(tool_calls=calls)).answer if calls else None

    def arguments(self, reply: Reply) -> dict[str, list[dict[Place, Any]]]:
        """For each tool that a reply calls, the counted arguments of each call."""
        called: dict[str, list[dict[Place, Any]]] = {}
        for call in reply.tool_calls:
            shape, root = self._shape(call.name), _arguments(call)
            values = shape.values(_given(shape, root)) if root else {}
            called.setdefault(call.name, []).append(values)
        return called

    def _read(self, reply: Reply, text: str) -> Reading:
        if is_refusal(text) or UNPARSED_CALL.search(text):
            return UNPARSED
        return measure(reply, text, NO_CALL, (), False)

    def _shape(self, name: str) -> Shape:
        schema = next((t.get("parameters") for t in self._tools if t.get("name") == name), None)
        return Shape(_arguments(self._first[name]) if name in self._first else None, schema)

    def _read_calls(self, reply: Reply) -> Reading:
        calls: list[str] = []
        parts: list[Part] = []
        stream = Alignment(reply.tokens, "", False).stream if len(reply.tool_calls) == 1 else ""
        reasoned = is_reasoning(visible_text(reply))
        shapes = {name: self._shape(name) for name in {call.name for call in reply.tool_calls}}
        for call in reply.tool_calls:
            if not call.name or not (root := _arguments(call)):
                return UNPARSED
            shape = shapes[call.name]
            fields = _given(shape, root)
            values = shape.values(fields)
            calls.append(f"{call.name}({written(values) if values else ''})")
            last = max((leaf.start for _, leaf in leaves(root)), default=0)
            reasoned = reasoned or reasons_before(root, last)
            stream, parts = _spelled_call(stream, call, shape, fields)
        return measure(reply, stream, " ".join(sorted(calls)), parts, reasoned)


def _spelled_call(
    stream: str, call: ToolCall, shape: Shape, fields: Mapping[Path, Node]
) -> tuple[str, list[Part]]:
    """The tokens' text of a call, from the markup that opens it, and its parts in that text."""
    arguments = stream.rfind(call.arguments)
    name = stream.rfind(call.name, 0, max(0, arguments))
    if name < 0:
        return "", []
    # The first token is the choice to call at all, so the markup before the name counts too.
    text = visible_text(Reply(stream[: arguments + len(call.arguments)]))
    shift = len(text) - len(call.arguments.rstrip())
    opening = Found(call.name, 0, shift - arguments + name + len(call.name))
    return text, [(opening, Labels({})), *shape.parts(fields, shift)]
