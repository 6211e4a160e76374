import json

import openai
import pytest

from tests.support.model import DONE, PROMPT, USAGE, FakeModel, delta, event, token
from tests.support.proxy import chunks_of, eventually
from tests.support.responses import named_event
from tests.support.routes import STREAMED, Route, objects_of, text_of, verdict_of, without_verdict
from tests.support.upstream import by_format, dribble, restreamed

CHAT, COMPLETIONS, RESPONSES = STREAMED
SHOUTED = PROMPT.replace("Answer:", "ANSWER:")


@pytest.fixture(params=STREAMED, ids=str)
def route(request):
    return request.param


def through_first_delta(events):
    return events[:4] if events[0].startswith(b"event:") else events[:1]


@pytest.mark.parametrize("then", ["end", "reset"])
def test_a_stream_that_stops_short_ends_in_an_error_and_is_counted(rig, route, mode, then):
    def interrupted():
        return rig.proxy.metric("samesay_upstream_calls_total", result="interrupted")

    before = interrupted()
    rig.upstream.script = restreamed(through_first_delta, then=then)
    response = route.post(rig.proxy, mode)
    assert text_of(response) == "B"
    assert chunks_of(response)[-1]["error"]["type"] == "upstream_error"
    assert not any(word in response.text for word in ("[DONE]", '"stop"', "response.completed"))
    assert len(rig.upstream.seen) == 1
    assert eventually(lambda: interrupted() == before + 1)


def test_the_sdk_raises_for_a_stream_that_stops_short(rig):
    rig.upstream.script = restreamed(through_first_delta)
    with pytest.raises(openai.APIError, match="closed the stream"):
        list(rig.proxy.sdk.chat.completions.create(**CHAT.request()))
    with pytest.raises(openai.APIError, match="closed the stream"):
        list(rig.proxy.sdk.responses.create(**RESPONSES.request()))


def test_half_an_event_is_dropped_so_that_the_error_can_be_read(rig, route):
    rig.upstream.script = restreamed(lambda events: [*through_first_delta(events), b'data: {"i'])
    assert "error" in chunks_of(route.post(rig.proxy))[-1]


def test_a_variants_fragment_gets_no_vote(rig, route):
    broken = restreamed(through_first_delta, FakeModel(default="C"))
    rig.upstream.script = by_format(broken, {4: FakeModel()})
    response = route.post(rig.proxy, "vote")
    verdict = verdict_of(response)
    assert (text_of(response), verdict["status"]) == ("B", "suspect")
    assert verdict["reason"] == "upstream_error"
    assert {one["answer"] for one in verdict["formats"][1:]} == {None}


def test_a_stream_that_stops_before_its_second_choice_ends_in_an_error(rig):
    rig.upstream.script = dribble(event(delta("B", "stop")))
    assert "error" in chunks_of(CHAT.post(rig.proxy, n=2))[-1]


def test_an_upstream_that_ignores_n_is_not_at_fault(rig):
    rig.upstream.script = dribble(event(delta("B", "stop")), DONE)
    assert verdict_of(CHAT.post(rig.proxy, n=2))["answer"] == "B"


def test_text_that_was_held_back_leaves_before_the_error(rig, route):
    rig.upstream.script = restreamed(through_first_delta, FakeModel(default="Ans"))
    assert text_of(route.post(rig.proxy, content=SHOUTED)) == "Ans"


def test_the_upstreams_own_error_event_arrives_once_and_is_not_checked(rig, route, mode):
    if route is RESPONSES:
        ending = named_event({"type": "error", "code": None, "message": "boom", "param": None})
    else:
        ending = event({"error": {"message": "boom", "code": 500}}) + DONE
    model = FakeModel(default="Ans")
    rig.upstream.script = restreamed(lambda events: [*through_first_delta(events), ending], model)
    response = route.post(rig.proxy, mode, SHOUTED)
    assert (text_of(response), response.text.count("boom")) == ("Ans", 1)
    assert "boom" in json.dumps(chunks_of(response)[-1])
    assert len(rig.upstream.seen) == 1


@pytest.mark.parametrize("mode", ["relay", "score"])
def test_characters_and_events_that_are_split_across_reads_arrive_whole(rig, route, mode):
    def cut_up(events):
        stream = b"".join(events)
        cuts = [n for n, byte in enumerate(stream) if byte > 0x7F or byte == ord("\n")]
        return [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]

    rig.upstream.script = restreamed(cut_up, FakeModel(default="B\u2028é", confidence=None))
    assert text_of(route.post(rig.proxy, mode)) == "B\u2028é"


def test_chunks_that_carry_no_text_are_forwarded_untouched(rig, route, mode):
    odd = [
        b": keep-alive\n\n",
        b'data: {"id": "", "model": "", "choices": [], "prompt_filter_results": [{}]}\n\n',
        b'data: {"choices": [{"index": 0, "content_filter_results": {}}]}\n\n',
        b"data: not json\n\n",
    ]
    if route is RESPONSES:
        odd[1:3] = [named_event({"type": "response.unheard_of", "x": 1})]
    rig.upstream.script = restreamed(lambda events: [*odd, events[0], *odd, *events[1:]])
    content = route.post(rig.proxy, mode, samesay={"threshold": 0.5}).content
    assert [content.count(one) for one in odd] == [2] * len(odd)
    assert mode == "relay" or b'"status":"confident","reason":null,"answer":"B"' in content


def test_a_filter_chunk_after_the_finish_keeps_its_place(rig):
    late = {"choices": [{"index": 0, "content_filter_results": {}}]}
    rig.upstream.script = dribble(event(delta("B", "stop")), event(late), DONE)
    finish, last = chunks_of(CHAT.post(rig.proxy))
    assert (finish["samesay"]["answer"], last) == ("B", late)


@pytest.mark.parametrize("route", [CHAT, COMPLETIONS], ids=str)
def test_interleaved_choices_are_gathered_by_index(rig, route, mode):
    def script(seen, request):
        own = FakeModel(default="Answer: B", split=list, tokens=[token("Answer: B", -0.01)])
        other = FakeModel(default="Answer: C", split=list, tokens=[token("Answer: C", -3)])
        zero, one = own.events(seen.body), other.events(seen.body)
        mixed = [e for pair in zip(one[1:20:2], zero[:20:2], strict=True) for e in pair]
        return dribble(b"".join(mixed), DONE)(seen, request)

    rig.upstream.script = script
    response = route.post(rig.proxy, mode, SHOUTED, n=2)
    assert [text_of(response, index) for index in (0, 1)] == ["ANSWER: B", "ANSWER: C"]
    if mode != "relay":
        verdict = chunks_of(response)[-1]["samesay"]
        assert (verdict["answer"], verdict["confidence"]) == ("B", pytest.approx(0.99, abs=0.001))


def test_an_event_leaves_before_the_next_one_exists(rig, route):
    rig.upstream.script = restreamed(through_first_delta, then="hang")
    request = route.request(samesay={"mode": "flag"})
    with rig.proxy.http.stream("POST", route.path, json=request) as response:
        assert any('"B"' in line for line in response.iter_lines())


def test_an_upstream_that_lingers_after_its_last_event_does_not_hold_the_caller(rig, route):
    rig.upstream.script = restreamed(list, then="hang")
    assert verdict_of(route.post(rig.proxy))["answer"] == "B"


def test_a_stream_with_no_finish_reason_gets_none_invented(rig):
    rig.upstream.script = dribble(event(delta("B")), DONE)
    response = CHAT.post(rig.proxy, "flag")
    assert {chunk["choices"][0]["finish_reason"] for chunk in chunks_of(response)} == {None}
    assert verdict_of(response)["answer"] == "B"
    assert "error" not in response.text


@pytest.mark.parametrize(
    "last",
    [
        {"choices": [], "usage": USAGE | {"cost": 0.1}},
        delta(finish="stop") | {"usage": USAGE},
    ],
    ids=["with a cost", "beside the finish reason"],
)
def test_usage_that_comes_unasked_is_relayed(rig, last):
    ending = [] if last["choices"] else [event(delta(finish="stop"))]
    rig.upstream.script = dribble(event(delta("B")), *ending, event(last), DONE)
    assert without_verdict(chunks_of(CHAT.post(rig.proxy))[-1]) == last


def test_a_fingerprint_outlives_the_usage_chunk_that_we_asked_for(rig):
    ours = {"choices": [], "usage": USAGE, "system_fingerprint": "vllm-1"}
    rig.upstream.script = dribble(event(delta("B", "stop")), event(ours), DONE)
    [chunk] = chunks_of(CHAT.post(rig.proxy))
    assert (chunk["system_fingerprint"], "usage" in chunk) == ("vllm-1", False)


@pytest.mark.parametrize("name", ["chat", "completions", "responses"])
def test_a_whole_reply_that_breaks_off_is_a_502(rig, name):
    async def script(seen, request):
        request.transport.write(b'HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"choi')
        request.transport.close()
        return await FakeModel()(seen, request)

    rig.upstream.script = script
    response = Route(name).post(rig.proxy)
    assert (response.status_code, response.json()["error"]["code"]) == (502, "upstream_interrupted")


def test_an_empty_stream_ends_in_an_error(rig, route):
    rig.upstream.script = dribble()
    assert "error" in objects_of(route.post(rig.proxy))[-1]
