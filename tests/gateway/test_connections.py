"""Callers that offer an upgrade, stall, or are merely slow, byte for byte on a socket."""

import asyncio
import json
import logging
import socket
import time
from contextlib import contextmanager
from http.client import HTTPResponse

import pytest
from aiohttp import web

from tests.support.model import FakeModel, chat, event, prompt_of
from tests.support.proxy import H2C, eventually, is_idle, running_proxy
from tests.support.routes import STREAMED
from tests.support.upstream import always

TIMEOUT = 1
BODY = json.dumps(chat("Hello")).encode()


@pytest.fixture(scope="module")
def impatient(module_rig):
    with running_proxy(upstream=module_rig.upstream.url, limits={"caller_timeout": TIMEOUT}) as one:
        yield one


def head(headers, path="/v1/chat/completions", method="POST"):
    lines = [f"{name}: {value}" for name, value in {"Host": "localhost", **headers}.items()]
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode()


def request(body=BODY, headers=None, path="/v1/chat/completions"):
    own = {"Content-Type": "application/json", "Content-Length": len(body)}
    return head(own | (headers or {}), path) + body


@contextmanager
def connected(proxy):
    with socket.socket() as caller:
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 * 1024)
        caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        caller.settimeout(30)
        caller.connect(("127.0.0.1", int(proxy.url.rpartition(":")[2])))
        yield caller


def reply(caller):
    with HTTPResponse(caller) as response:
        response.begin()
        return response.status, json.load(response)


CHUNKED = b"%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)


@pytest.mark.parametrize("step", [1, 50, 10_000])
@pytest.mark.parametrize(
    "content",
    [request(headers=H2C), head(H2C | {"Transfer-Encoding": "chunked"}) + CHUNKED],
    ids=["of a stated length", "chunked"],
)
def test_an_offer_of_http2_is_declined_and_the_request_served(rig, content, step):
    with connected(rig.proxy) as caller:
        for _ in range(2):  # the connection stays usable
            for start in range(0, len(content), step):
                caller.sendall(content[start : start + step])
                time.sleep(0.001)
            assert reply(caller)[0] == 200
    assert [prompt_of(seen.body) for seen in rig.upstream.seen] == ["Hello"] * 2
    assert not rig.upstream.seen[0].headers.keys() & {"upgrade", "http2-settings"}


def test_a_body_beside_that_offer_is_never_read_as_a_request(rig):
    rig.upstream.script, content = always({}), request() * 2000
    with connected(rig.proxy) as caller:
        caller.sendall(request(content, H2C | {"Content-Type": "text/plain"}, "/v1/files"))
        assert reply(caller) == (200, {})
    assert [seen.raw for seen in rig.upstream.seen] == [content]


@pytest.mark.parametrize("path", ["/v1/realtime?model=m", "/v1/responses", "/openai/v1/realtime"])
def test_a_websocket_is_refused_by_name(rig, path):
    headers = {"Connection": "keep-alive, Upgrade", "Upgrade": "WebSocket"}
    with connected(rig.proxy) as caller:
        caller.sendall(head(headers, path, "GET"))
        status, body = reply(caller)
    assert (status, body["error"]["code"]) == (400, "websocket_not_supported")
    assert not rig.upstream.seen


@pytest.mark.parametrize(
    "sent",
    [
        request()[:30],
        request()[:-5],
        request(headers=H2C)[:-5],
        request(headers={"Content-Type": "audio/wav"}, path="/v1/files")[:-5],
    ],
    ids=["headers", "body", "body after an offer", "upload"],
)
@pytest.mark.parametrize("reused", [False, True], ids=["new", "reused"])
def test_a_caller_that_stops_sending_gets_a_408_and_frees_its_slot(rig, impatient, sent, reused):
    with connected(impatient) as caller:
        if reused:
            caller.sendall(request())
            assert reply(caller)[0] == 200
        caller.sendall(sent)
        status, body = reply(caller)
        assert (status, body["error"]["code"], caller.recv(1)) == (408, "caller_timeout", b"")
        assert eventually(lambda: is_idle(impatient))


def test_a_caller_that_never_speaks_is_closed(impatient):
    with connected(impatient) as caller:
        assert caller.recv(1) == b""


@pytest.mark.parametrize("route", STREAMED, ids=str)
def test_a_caller_that_stops_reading_loses_its_slot_and_its_call(rig, impatient, route, caplog):
    ended = []

    async def endless(seen, request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        try:
            while True:
                await response.write(event({"choices": [], "filler": "x" * 10_000}))
        finally:
            ended.append(seen)

    def errors():
        return [getattr(record, "fields", {}).get("error") for record in caplog.records]

    rig.upstream.script = endless
    caplog.set_level(logging.INFO, "samesay")
    with connected(impatient) as caller:
        caller.sendall(request(json.dumps(route.request()).encode(), path=route.path))
        assert eventually(lambda: ended and is_idle(impatient))
    assert eventually(lambda: "caller_timeout" in errors())


def test_a_slow_sender_and_a_slow_upstream_are_waited_for(rig, impatient):
    async def slow(seen, request):
        await asyncio.sleep(2 * TIMEOUT)
        return await FakeModel()(seen, request)

    rig.upstream.script, content = slow, request()
    with connected(impatient) as caller:
        for place in range(len(content)):
            caller.sendall(content[place : place + 1])
            time.sleep(4 * TIMEOUT / len(content))
        assert reply(caller)[0] == 200


def test_a_slow_reader_gets_its_whole_reply(rig, impatient):
    content = b"x" * (8 << 20)
    rig.upstream.script = always(content, content_type="application/octet-stream")
    with connected(impatient) as caller, HTTPResponse(caller) as response:
        caller.sendall(head({}, "/v1/files/f/content", "GET"))
        response.begin()
        parts = []
        for _ in range(60):
            parts.append(response.read(16 * 1024))
            time.sleep(TIMEOUT / 20)
        assert b"".join(parts) + response.read() == content
