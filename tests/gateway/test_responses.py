"""What is particular to /v1/responses. The other files run their cases on this route too."""

import pytest

from tests.support.model import PROMPT, FakeModel, format_of
from tests.support.proxy import chunks_of
from tests.support.responses import named_event
from tests.support.routes import Route, objects_of, text_of, verdict_of
from tests.support.upstream import always, restreamed

STREAM = Route("responses", stream=True)


@pytest.fixture(params=[Route("responses"), STREAM], ids=str)
def route(request):
    return request.param


def final(response):
    last = objects_of(response)[-1]
    return last.get("response", last)


def stored_formats(upstream):
    return [format_of(seen.body) for seen in upstream.seen if seen.body.get("store", True)]


def test_each_mode_gives_its_reply_and_verdict(rig, route, mode):
    rig.upstream.script = FakeModel({4: "A"})
    response = route.post(rig.proxy, mode, store=False)
    status = {"relay": None, "score": "suspect"}.get(mode, "inconsistent")
    assert text_of(response) == ("B" if mode == "vote" else "A")
    assert final(response).get("samesay", {}).get("status") == status
    assert stored_formats(rig.upstream) == []


def test_a_winner_is_asked_again_so_that_its_id_can_be_continued(rig, route):
    rig.upstream.script = FakeModel({4: "A"})
    response = route.post(rig.proxy, "vote", temperature=0.7)
    returned = final(response)
    assert (text_of(response), returned["id"], returned["store"]) == ("B", "format-0", True)
    assert (returned["temperature"], returned["top_logprobs"]) == (0.7, 0)
    assert stored_formats(rig.upstream) == [4, 0]
    assert verdict_of(response)["calls"] == len(rig.upstream.seen)


@pytest.mark.parametrize("again", [FakeModel(default="C"), always({}, 500)], ids=["flips", "fails"])
def test_a_winner_that_does_not_repeat_itself_leaves_the_primary(rig, route, again):
    def script(seen, request):
        is_again = format_of(seen.body) != 4 and "store" not in seen.body
        return (again if is_again else FakeModel({4: "A"}))(seen, request)

    rig.upstream.script = script
    response = route.post(rig.proxy, "vote")
    verdict = verdict_of(response)
    assert (text_of(response), final(response)["id"]) == ("A", "format-4")
    assert (verdict["answer"], verdict["status"]) == ("A", "inconsistent")
    assert verdict["reason"] == "side_effects"


@pytest.mark.parametrize(
    "fields",
    [
        {"conversation": "conv_1"},
        {"previous_response_id": "resp_1"},
        {"background": True},
        {"prompt": {"id": "pmpt_1"}},
        {"tools": [{"type": "function", "name": "f"}, {"type": "web_search"}]},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_request_with_state_upstream_is_sent_once(rig, route, fields):
    response = route.post(rig.proxy, "vote", samesay={"exhaustive": True}, **fields)
    assert (len(rig.upstream.seen), verdict_of(response)["reason"]) == (1, "side_effects")


def test_instructions_are_canonicalized_and_echoed_as_the_caller_wrote_them(rig, route, mode):
    items = [
        {"role": "assistant", "content": [{"type": "output_text", "text": "REMARK:x"}]},
        {"type": "function_call_output", "call_id": "c", "output": "RESULT:x"},
        {"role": "user", "content": [{"type": "input_text", "text": " " + PROMPT}]},
    ]
    response = route.post(rig.proxy, mode, items, instructions="TOPIC:fruit")
    sent = rig.upstream.seen[0].body
    assert (sent["instructions"], sent["input"][:2]) == ("Topic: fruit", items[:2])
    assert sent["input"][2]["content"][0]["text"] == PROMPT
    assert final(response)["instructions"] == "TOPIC:fruit"


@pytest.mark.parametrize("said", ["Answer: B", "B\nAns"])
def test_a_restored_label_reads_the_same_in_every_event(rig, mode, said):
    rig.upstream.script = FakeModel(default=said, split=list)
    response = STREAM.post(rig.proxy, mode, PROMPT.replace("Answer:", "ANSWER:"))
    *_, text, part, item, last = events = chunks_of(response)
    holders = [text, part["part"], item["item"]["content"][0]]
    holders += last["response"]["output"][0]["content"]
    texts = {text_of(response), *(holder["text"] for holder in holders)}
    assert texts == {said.replace("Answer", "ANSWER")}
    assert [one["sequence_number"] for one in events] == list(range(len(events)))


def test_the_sdks_stream_helper_keeps_the_verdict(rig):
    with rig.proxy.sdk.responses.stream(model="m", input=PROMPT) as stream:
        response = stream.get_final_response()
    assert (response.output_text, response.samesay["status"]) == ("B", "suspect")


@pytest.mark.parametrize("status", ["incomplete", "failed"])
def test_the_other_endings_of_a_stream_are_not_taken_for_a_break(rig, mode, status):
    ending = {"type": f"response.{status}", "response": {"status": status, "output": []}}
    rig.upstream.script = restreamed(lambda events: [events[0], named_event(ending)])
    events = chunks_of(STREAM.post(rig.proxy, mode))
    assert [one["type"] for one in events] == ["response.created", ending["type"]]
    # A failure before any output may be for a field of ours.
    assert len(rig.upstream.seen) == 1 + (status == "failed" and mode != "relay")


def test_a_winner_is_stored_where_the_upstream_does_not_say_what_it_stores(rig):
    def script(seen, request):
        reply = FakeModel({4: "A"}).whole(seen.body)
        return always({key: value for key, value in reply.items() if key != "store"})(seen, request)

    rig.upstream.script = script
    assert final(Route("responses").post(rig.proxy, "vote"))["id"] == "format-0"
    assert stored_formats(rig.upstream) == [4, 0]
