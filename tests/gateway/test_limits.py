import gzip
import json

import pytest

from tests.support.model import PATHS, PROMPT, FakeModel, chat, prompt_of
from tests.support.proxy import chunks_of, eventually, open_request, running_proxy
from tests.support.routes import STREAMED, WHOLE, verdict_of
from tests.support.upstream import always, by_format, dribble, hang

LIMIT = 20_000


@pytest.fixture(scope="module")
def small(module_rig):
    limits = {"request_bytes": LIMIT, "reply_bytes": LIMIT}
    with running_proxy(upstream=module_rig.upstream.url, limits=limits, max_calls=3) as proxy:
        yield proxy


@pytest.mark.parametrize("path", [*PATHS.values(), "/v1/embeddings"])
def test_a_large_body_is_refused_before_it_is_sent(rig, small, path):
    headers = {"content-type": "application/json", "content-length": str(LIMIT + 1)}
    with open_request(small, path, {}, headers) as connection:
        response = connection.getresponse()
        assert (response.status, f"limit of {LIMIT} bytes".encode() in response.read()) == (
            413,
            True,
        )
    assert not rig.upstream.seen


def test_a_body_of_no_stated_length_is_counted(rig, small):
    def status(size):
        content = json.dumps(chat()).encode().ljust(size)
        return small.http.post(PATHS["chat"], content=iter([content[:9], content[9:]])).status_code

    assert [status(LIMIT), status(LIMIT + 1)] == [200, 413]


def test_an_upload_and_a_download_flow_through_at_any_size(rig, small):
    content = bytes(range(256)) * 1000
    rig.upstream.script = always(content, content_type="application/octet-stream")
    response = small.post(content, "/v1/files", {"content-type": "multipart/form-data; boundary=b"})
    assert response.content == rig.upstream.seen[0].raw == content


def test_a_long_context_with_a_large_image_fits_the_default_limits(rig):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * (8 << 20)}}
    text = "All work and no play.\n" * 20_000 + "\n"
    rig.proxy.verdict(chat([image, {"type": "text", "text": f"{text} {PROMPT}"}]))
    assert prompt_of(rig.upstream.seen[0].body) == [image, {"type": "text", "text": text + PROMPT}]


@pytest.mark.parametrize("route", WHOLE, ids=str)
def test_nesting_is_served_up_to_its_limit(rig, route):
    def nested(levels):
        return json.loads("[" * levels + "]" * levels)

    assert verdict_of(route.post(rig.proxy, "flag", deep=nested(199)))["status"] == "consistent"
    assert route.post(rig.proxy, deep=nested(200)).json()["error"]["code"] == "too_deep"


def test_a_compressed_request_is_refused_by_name(rig):
    response = rig.proxy.post(gzip.compress(b"{}"), headers={"content-encoding": "gzip"})
    assert (response.status_code, rig.upstream.seen) == (415, [])


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize("route", WHOLE, ids=str)
def test_a_reply_is_measured_once_decompressed(rig, small, route, status):
    content = gzip.compress(b" " * (100 * LIMIT))
    rig.upstream.script = always(content, status, headers={"content-encoding": "gzip"})
    response = route.post(small)
    assert (response.status_code, response.json()["error"]["code"]) == (502, "reply_too_large")
    assert response.headers["x-should-retry"] == "false"


@pytest.mark.parametrize("mode", ["relay", "vote"])
@pytest.mark.parametrize("route", STREAMED, ids=str)
def test_an_event_that_never_ends_is_cut_off(rig, small, route, mode):
    rig.upstream.script = dribble(b"data: ", b"x" * 2 * LIMIT, then="hang")
    assert chunks_of(route.post(small, mode))[-1]["error"]["code"] == "reply_too_large"
    assert eventually(lambda: rig.upstream.seen[0].cancelled)


def test_no_option_takes_a_request_past_its_calls(rig, small, route):
    rig.upstream.script = FakeModel({4: "A"})
    response = route.post(small, "vote", samesay={"exhaustive": True, "max_calls": 64})
    assert verdict_of(response)["calls"] == len(rig.upstream.seen) == 3


def test_a_silent_upstream_is_a_504(start_proxy, upstream):
    upstream.script = hang
    response = start_proxy(limits={"upstream_timeout": 0.1}).post(chat())
    assert (response.status_code, response.json()["error"]["code"]) == (504, "upstream_timeout")


def test_a_check_ends_before_the_sdk_would_ask_again(rig):
    rig.upstream.script = by_format(hang, {4: FakeModel()})
    headers = {"x-stainless-read-timeout": "0.5"}
    verdict = verdict_of(rig.proxy.post(chat(), headers=headers, mode="flag"))
    assert (verdict["answer"], verdict["reason"]) == ("B", "deadline")
