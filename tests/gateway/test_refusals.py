"""A field that samesay added is never why a request fails."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.support.model import DONE, FakeModel, event
from tests.support.proxy import chunks_of, eventually
from tests.support.responses import named_event
from tests.support.routes import STREAMED, Route, text_of, verdict_of
from tests.support.upstream import Held, always, dribble

CHAT = Route("chat")


def refusing(refused, refusal, otherwise=None):
    otherwise = otherwise or FakeModel()
    return lambda seen, request: (refusal if refused(seen.body) else otherwise)(seen, request)


def saying(status, message, param=None, code=None):
    return always({"error": {"message": message, "param": param, "code": code}}, status)


def wants_logprobs(body):
    return "logprobs" in body or "include" in body


@pytest.mark.parametrize(
    "refusal",
    [
        saying(400, "'logprobs' is not supported with this model.", "logprobs", "unsupported"),
        saying(403, "You are not allowed to request logprobs from this model"),
        saying(500, "logprobs is not supported with tools + stream", code=500),
        always({"object": "error", "message": "No logprobs here.", "code": 400}, 400),
        saying(400, "Bad request."),
        saying(503, "No provider offers logprobs for this model."),
    ],
    ids=["named", "forbidden", "llama.cpp", "flat", "unexplained", "unavailable"],
)
def test_refused_logprobs_are_left_out_and_remembered(rig, route, refusal, own_model):
    rig.upstream.script = refusing(wants_logprobs, refusal)
    first, _, third = [route.post(rig.proxy, model=own_model) for _ in range(3)]
    assert (text_of(first), verdict_of(first)["reason"]) == ("B", "no_logprobs")
    assert verdict_of(first)["calls"] > 1
    assert verdict_of(third)["calls"] == 1


def test_a_refusal_is_remembered_by_model_key_and_effort(rig, own_model):
    rig.upstream.script = refusing(wants_logprobs, saying(400, "no", "logprobs"))
    for _ in range(2):
        CHAT.post(rig.proxy, model=own_model)
    rig.upstream.script = FakeModel()
    others = [
        CHAT.post(rig.proxy, model=own_model + "2"),
        CHAT.post(rig.proxy, model=own_model, headers={"authorization": "Bearer other"}),
        CHAT.post(rig.proxy, model=own_model, reasoning_effort="none"),
    ]
    assert [verdict_of(one)["status"] for one in others] == ["suspect"] * 3


def test_the_callers_own_include_outlives_the_refusal_of_ours(rig, own_model):
    refusal = saying(400, "Not supported with reasoning models.", "include", "unsupported")
    rig.upstream.script = refusing(lambda body: len(body["include"]) > 1, refusal)
    request = {"model": own_model, "include": ["reasoning.encrypted_content"]}
    assert text_of(Route("responses").post(rig.proxy, **request)) == "B"
    assert rig.upstream.seen[-1].body == Route("responses").request(**request)


def test_a_cap_on_alternatives_keeps_the_logprobs(rig, own_model):
    refusal = saying(400, "Must be less than or equal to 3.", "top_logprobs")
    rig.upstream.script = refusing(lambda body: "top_logprobs" in body, refusal)
    assert verdict_of(CHAT.post(rig.proxy, model=own_model))["confidence"] == pytest.approx(0.6)


def test_a_check_goes_on_without_a_temperature_that_is_refused(rig, route, own_model):
    refusal = saying(400, "Only the default (1) value is supported.", "temperature")
    model = FakeModel({3: "C"})
    rig.upstream.script = refusing(lambda body: body["temperature"] == 0, refusal, model)
    response = route.post(rig.proxy, "flag", model=own_model, temperature=1)
    assert verdict_of(response)["status"] == "inconsistent"
    assert sum(seen.body["temperature"] == 0 for seen in rig.upstream.seen) == 1


def test_n_and_stop_and_token_limits_are_never_added(rig, route):
    route.post(rig.proxy, "vote")
    sent = {key for seen in rig.upstream.seen for key in seen.body}
    assert not sent & {"n", "stop", "max_tokens", "max_completion_tokens", "max_output_tokens"}


def test_the_refusal_of_a_field_that_the_caller_sent_is_the_callers(rig, own_model):
    rig.upstream.script = saying(400, "no", "logprobs")
    response = CHAT.post(rig.proxy, model=own_model, logprobs=True)
    assert (response.status_code, len(rig.upstream.seen)) == (400, 1)


def test_an_error_that_outlasts_our_fields_teaches_nothing(rig, route, own_model):
    rig.upstream.script = saying(400, "The prompt is too long.")
    assert route.post(rig.proxy, model=own_model).status_code == 400
    assert rig.upstream.seen[-1].body == route.request(model=own_model)
    rig.upstream.script = FakeModel()
    assert verdict_of(route.post(rig.proxy, model=own_model))["status"] == "suspect"


@pytest.mark.parametrize(
    "message",
    [
        "Could not finish the message because max_tokens was reached.",
        "Maximum context length is 8.",
    ],
)
def test_an_error_about_length_is_not_paid_for_again(rig, route, message):
    rig.upstream.script = saying(400, message)
    assert (route.post(rig.proxy).status_code, len(rig.upstream.seen)) == (400, 1)


def test_a_refusal_in_a_stream_with_tools_leaves_other_requests_their_logprobs(rig, own_model):
    rig.upstream.script = refusing(
        lambda body: {"logprobs", "tools", "stream"} <= set(body),
        saying(400, "logprobs is not supported with tools + stream"),
    )
    fields = {"model": own_model, "tools": [{"type": "function", "function": {"name": "f"}}]}
    verdicts = [verdict_of(route.post(rig.proxy, **fields)) for route in (STREAMED[0], CHAT)]
    assert [verdict["confidence"] for verdict in verdicts] == [None, pytest.approx(0.6)]


REFUSING_STREAM = dribble(event({"error": {"message": "Too many logprobs.", "code": 400}}), DONE)


@pytest.mark.parametrize("route", STREAMED, ids=str)
@pytest.mark.parametrize("mode", ["score", "vote"])
def test_a_refusal_that_opens_a_stream_is_asked_again_too(rig, route, mode, own_model):
    rig.upstream.script = refusing(wants_logprobs, REFUSING_STREAM)
    response = route.post(rig.proxy, mode, model=own_model)
    assert (text_of(response), verdict_of(response)["answer"]) == ("B", "B")
    assert "Too many" not in response.text


def test_an_error_on_that_second_try_arrives_with_its_status(rig, own_model):
    rig.upstream.script = refusing(wants_logprobs, REFUSING_STREAM, saying(429, "Slow down."))
    response = STREAMED[0].post(rig.proxy, model=own_model)
    assert (response.status_code, response.json()["error"]["message"]) == (429, "Slow down.")


def failing_stream(seen, request):
    """It opens as every response does, and only then finds fault."""
    opening = FakeModel().events(seen.body)[0]
    failed = {"type": "response.failed", "response": {"error": {"message": "It went wrong."}}}
    return dribble(opening, named_event(failed))(seen, request)


async def hanging_up(seen, request):
    request.transport.abort()
    return web.Response()


@pytest.mark.parametrize(
    "failure",
    [
        saying(500, "Internal Server Error"),
        saying(404, "No endpoints found that can handle the requested parameters.", code=404),
        always({"error": {"message": "Provider returned an error.", "code": 502}}),
        hanging_up,
    ],
    ids=["500", "404", "under a 200", "hang-up"],
)
def test_any_other_failure_of_our_fields_is_asked_again_as_it_came(rig, route, failure, own_model):
    rig.upstream.script = refusing(wants_logprobs, failure)
    assert text_of(route.post(rig.proxy, model=own_model)) == "B"
    assert [seen.body for seen in rig.upstream.seen[1:]] == [route.request(model=own_model)]


def test_an_error_after_the_opening_of_a_response_never_reaches_the_caller(rig, own_model):
    rig.upstream.script = refusing(wants_logprobs, failing_stream)
    response = Route("responses", stream=True).post(rig.proxy, model=own_model)
    kinds = [chunk["type"] for chunk in chunks_of(response)]
    assert (kinds.count("response.created"), kinds[-1]) == (1, "response.completed")
    assert "went wrong" not in response.text


def test_nor_does_one_that_is_slow_to_come(rig, own_model):
    async def slowly_failing(seen, request):
        response = await dribble(FakeModel().events(seen.body)[0])(seen, request)
        await asyncio.sleep(2.3)
        await response.write(event({"error": {"message": "Too many logprobs.", "code": 400}}))
        return response

    rig.upstream.script = refusing(wants_logprobs, slowly_failing)
    response = STREAMED[0].post(rig.proxy, model=own_model)
    assert (text_of(response), response.text.count('"role"')) == ("B", 1)


def test_a_reply_that_breaks_off_is_not_paid_for_again(rig, own_model):
    async def breaking_off(seen, request):
        response = web.StreamResponse(headers={"content-type": "application/json"})
        await response.prepare(request)
        await response.write(b'{"choices": [')
        await asyncio.sleep(0.05)
        return await hanging_up(seen, request)

    rig.upstream.script = breaking_off
    assert (CHAT.post(rig.proxy, model=own_model).status_code, len(rig.upstream.seen)) == (502, 1)


@pytest.mark.parametrize("fields", [{"store": True}, {"headers": {"idempotency-key": "k"}}])
@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_is_final_where_a_second_call_would_show(rig, fields, stream, own_model):
    rig.upstream.script = dribble(then="reset") if stream else hanging_up
    response = Route("chat", stream).post(rig.proxy, model=own_model, **fields)
    assert ("upstream_interrupted" in response.text, len(rig.upstream.seen)) == (True, 1)


def test_a_stream_that_opens_with_a_search_is_not_asked_again(rig, own_model):
    searched = event({"choices": [], "citations": ["https://news.example"]})
    rig.upstream.script = dribble(searched, then="reset")
    assert "news.example" in STREAMED[0].post(rig.proxy, model=own_model).text
    assert len(rig.upstream.seen) == 1


def test_one_fault_that_meets_many_calls_at_once_teaches_nothing(rig, own_model):
    fault = Held(saying(500, "Oops."))
    rig.upstream.script = refusing(wants_logprobs, fault)
    with ThreadPoolExecutor(6) as pool:
        for _ in range(6):
            pool.submit(CHAT.post, rig.proxy, model=own_model)
        assert eventually(lambda: len(rig.upstream.seen) == 6)
        fault.released.set()
    rig.upstream.script = FakeModel()
    assert verdict_of(CHAT.post(rig.proxy, model=own_model))["confidence"] == pytest.approx(0.6)


def test_a_variant_at_temperature_0_has_no_top_p(rig, route):
    refusal = saying(400, "top_p must be 1 when using greedy sampling.")
    rig.upstream.script = refusing(lambda b: b["temperature"] == 0 and "top_p" in b, refusal)
    verdict = verdict_of(route.post(rig.proxy, "flag", temperature=0.7, top_p=0.9))
    assert (verdict["status"], verdict["calls"]) == ("consistent", 8)


def test_one_passing_refusal_teaches_nothing(rig, own_model):
    rig.upstream.script = refusing(lambda _: len(rig.upstream.seen) == 1, saying(400, "Oops."))
    verdicts = [verdict_of(CHAT.post(rig.proxy, model=own_model)) for _ in range(2)]
    assert [verdict["confidence"] for verdict in verdicts] == [None, pytest.approx(0.6)]


@pytest.mark.parametrize(
    "fields",
    [
        {"prediction": {"type": "content", "content": "B"}},
        {"thinking": {"type": "enabled"}},
        {"stream": True},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_refusal_holds_only_for_requests_like_it(rig, fields, own_model):
    rig.upstream.script = refusing(
        lambda body: wants_logprobs(body) and fields.keys() <= body.keys(), saying(400, "logprobs")
    )
    like = [verdict_of(CHAT.post(rig.proxy, model=own_model, **fields)) for _ in range(3)]
    assert [verdict["calls"] for verdict in like] == [2, 2, 1]
    assert verdict_of(CHAT.post(rig.proxy, model=own_model))["confidence"] == pytest.approx(0.6)


def test_only_the_primary_carries_the_requests_own_id(rig):
    CHAT.post(rig.proxy, "flag", rid="r1", request_id="r1")
    assert [b'"r1"' in seen.raw for seen in rig.upstream.seen] == [True] + [False] * 7
