"""Names the fields of JSON, or of tool calls, in which replies with different answers differ."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from samesay.answers.calls import ToolReader
from samesay.answers.fields import normal_key
from samesay.answers.readers import Place, Reader
from samesay.answers.reply import Reply

MAX_FIELDS = 10
_MAX_NAME = 100  # characters
_KEY = re.compile(r"""["']([^"'\n]{1,100})["']\s*:""")
_STEP = re.compile(r"\.|\[\d+\]")


def flipped_fields(reader: Reader, first: Reply, others: Sequence[Reply]) -> list[str]:
    """Such as `items[0].sku`, with each key as the replies spell it. Empty for other answers."""
    places = chain.from_iterable(_places(reader, first, other) for other in others)
    spellings: dict[str, str] = {}
    for reply in (*reversed(others), first):
        text = "\n".join([reply.text, *(call.arguments for call in reply.tool_calls)])
        spellings |= {normal_key(key): key for key in _KEY.findall(text)}
    return list(dict.fromkeys(_name(place, spellings) for place in places))[:MAX_FIELDS]


def keys_of(name: str) -> list[str]:
    return [key for key in _STEP.split(name) if key not in ("", "$")]


def _places(reader: Reader, one: Reply, other: Reply) -> Iterator[Place]:
    tools = reader if isinstance(reader, ToolReader) else reader.calls
    if isinstance(tools, ToolReader) and (one.tool_calls or other.tool_calls):
        return _call_places(tools.arguments(one), tools.arguments(other))
    return _field_places(reader.fields(one), reader.fields(other))


def _call_places(
    one: Mapping[str, list[dict[Place, Any]]], other: Mapping[str, list[dict[Place, Any]]]
) -> Iterator[Place]:
    """A tool's name if it was called more or less often, and else the arguments that changed."""
    several = len(one.keys() | other.keys()) > 1
    for name in dict.fromkeys([*one, *other]):
        ours, theirs = one.get(name, []), other.get(name, [])
        if len(ours) != len(theirs):
            yield (name,)
            continue
        # Calls come in any order, so those that both replies make are set aside first.
        ours, theirs = [x for x in ours if x not in theirs], [x for x in theirs if x not in ours]
        for pair in zip(ours, theirs, strict=False):
            yield from ((name, *place) if several else place for place in _field_places(*pair))


def _field_places(one: Mapping[Place, Any], other: Mapping[Place, Any]) -> Iterator[Place]:
    for place in dict.fromkeys([*one, *other]):
        yield from _value_places(place, one.get(place), other.get(place))


def _value_places(place: Place, one: Any, other: Any) -> Iterator[Place]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in dict.fromkeys([*one, *other]):
            yield from _value_places((*place, key), one.get(key), other.get(key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _value_places((*place, index), *pair)
    elif one != other:
        yield place


def _name(place: Place, spellings: Mapping[str, str]) -> str:
    steps = (f"[{s}]" if isinstance(s, int) else f".{spellings.get(s, s)}" for s in place)
    name = "".join(steps).removeprefix(".") or "$"
    return name if len(name) <= _MAX_NAME else name[: _MAX_NAME - 1] + "…"
