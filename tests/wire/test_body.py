"""Fuzz: replies in which any value may be of the wrong kind, cut into reads anywhere."""

import json
import math
import random

import pytest

from samesay.wire import DIALECTS
from samesay.wire.body import StreamedBody, WholeBody
from samesay.wire.dialect import Edits
from tests.support.model import DONE, FakeModel, request_for

ODD = [None, True, -1, 2**70, math.nan, "", "stop", "\ud83d", [], [None], [{}], {}, {"a": []}]
MODEL = FakeModel(default="Answer: B\nAns", split=lambda text: [text[:3], text[3:]])


def mutated(value, rng):
    if isinstance(value, dict):
        return {key: mutated_member(item, rng) for key, item in value.items()}
    if isinstance(value, list):
        return [mutated_member(item, rng) for item in value]
    return value


def mutated_member(value, rng):
    return rng.choice(ODD) if rng.random() < 0.08 else mutated(value, rng)


def mutated_stream(request, rng):
    events = MODEL.events(request)
    chunks = [json.loads(one.partition(b"data:")[2]) for one in events if one != DONE]
    lines = [f"data: {json.dumps(mutated(chunk, rng))}\n\n".encode() for chunk in chunks]
    return b"".join(lines) + DONE


def through(body, content, rng, verdict):
    cuts = sorted(rng.sample(range(len(content)), 4))
    reads = [content[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    leaving = b"".join(map(body.feed, reads))
    body.close(None)
    assert isinstance(body.reply().text, str)
    assert body.usage.prompt_tokens >= 0
    return leaving + body.ending(verdict)


def streamed(dialect, edits):
    return StreamedBody(dialect, edits, lambda: pytest.fail("a chunk was not analysed"), bytes)


@pytest.mark.parametrize("route", DIALECTS)
def test_a_stream_that_needs_no_edit_leaves_byte_for_byte(route):
    rng, dialect, request = random.Random(0), DIALECTS[route], request_for(route, stream=True)
    for _ in range(200):
        content = mutated_stream(request, rng)
        assert through(streamed(dialect, Edits(request)), content, rng, None) == content


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", DIALECTS)
def test_any_reply_is_read_and_leaves_as_json(route, stream):
    rng, dialect, request = random.Random(0), DIALECTS[route], request_for(route, stream=stream)
    edits = Edits(request, dialect.scoring(request), {"Answer": "ANSWER"}, rewritten=True)
    sent = request | edits.added
    for _ in range(200):
        if stream:
            body, content = streamed(dialect, edits), mutated_stream(sent, rng)
        else:
            body = WholeBody(dialect, edits, bytes)
            content = json.dumps(mutated(MODEL.whole(sent), rng)).encode()
        lines = through(body, content, rng, {"id": "v"}).replace(DONE, b"").splitlines()
        datas = [line.removeprefix(b"data: ") for line in lines if line.endswith(b"}")]
        assert sum("samesay" in json.loads(data) for data in datas) in (1, int(body.complete))
