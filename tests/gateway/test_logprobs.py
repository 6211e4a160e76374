"""Logprobs as real servers write them, on every route."""

import json
import math

import pytest

from tests.support.model import DONE, FakeModel, delta, event, token
from tests.support.routes import Route, text_of, verdict_of
from tests.support.upstream import always, dribble

HALF, FIFTH = math.log(0.5), math.log(0.2)


def judged(rig, route, text, *tokens):
    rig.upstream.script = FakeModel(default=text, tokens=list(tokens))
    response = route.post(rig.proxy)
    assert text_of(response) == text
    verdict = verdict_of(response)
    json.dumps(verdict, allow_nan=False)
    return verdict["answer"], verdict["confidence"]


@pytest.mark.parametrize("odd", [-math.inf, math.nan, -9999.0, -3.4e38, None])
def test_a_logprob_that_is_no_number_adds_nothing(rig, route, odd):
    assert judged(rig, route, "B", token("B", HALF, ("B", HALF), (" B", odd))) == ("B", 0.5)
    assert judged(rig, route, "B", token("B", odd)) in [("B", None), ("B", 0)]


def test_logits_in_place_of_logprobs_give_no_confidence(rig, route):
    assert judged(rig, route, "B", token("B", 17.5, ("B", 17.5), ("C", 12.0))) == ("B", None)


def test_logprobs_beside_an_empty_delta_count(rig):
    early = delta("")
    early["choices"][0]["logprobs"] = {"content": [token("B", HALF)]}
    rig.upstream.script = dribble(event(early), event(delta("B", "stop")), DONE)
    response = Route("chat", stream=True).post(rig.proxy)
    assert verdict_of(response)["confidence"] == pytest.approx(0.5)
    assert '"logprob"' not in response.text


def test_the_answer_is_found_between_thinking_and_the_end_of_turn(rig, route):
    thinking = [token(text, -0.001) for text in ("<think>", "B", "?", "</think>")]
    tokens = [*thinking, token("B", HALF), token("<|im_end|>", -0.001)]
    assert judged(rig, route, "B", *tokens) == ("B", pytest.approx(0.5))


def test_alternatives_with_the_same_text_add_up(rig, route):
    twin = " B" if route.name == "completions" else "B"  # there they are the keys of one map
    first = token("B", HALF, ("C", FIFTH), (twin, FIFTH), ("B", HALF))
    assert judged(rig, route, "B", first) == ("B", pytest.approx(0.7))


@pytest.mark.parametrize("piece", ["", "\ufffd"])
def test_a_character_that_spans_tokens_leaves_the_answer_readable(rig, route, piece):
    tokens = [token("B", HALF), token(" ", -0.1), token(piece, -0.1), token(piece, -0.1)]
    assert judged(rig, route, "B 🍑", *tokens) in [("B", None), ("B", pytest.approx(0.5))]


@pytest.mark.parametrize("text", ["Answer: C\nNo, wait.\nAnswer: B", "A plum is one. Answer: B"])
def test_a_wordy_variant_does_not_count_as_a_flip(rig, route, text):
    rig.upstream.script = FakeModel({3: text})
    assert verdict_of(route.post(rig.proxy, "flag"))["status"] == "consistent"


def test_completions_may_write_logprobs_in_the_chat_shape(rig):
    logprobs = {"content": [token("B", HALF)]}
    choice = {"index": 0, "text": "B", "logprobs": logprobs, "finish_reason": "stop"}
    rig.upstream.script = always({"choices": [choice]})
    assert verdict_of(Route("completions").post(rig.proxy))["confidence"] == pytest.approx(0.5)


@pytest.mark.parametrize("logprobs", [None, {"content": None}, {"content": [{}]}, [], 7])
def test_logprobs_that_are_missing_leave_the_confidence_null(rig, logprobs):
    choice = {"index": 0, "message": {"content": "B"}, "logprobs": logprobs}
    rig.upstream.script = always({"choices": [choice]})
    verdict = verdict_of(Route("chat").post(rig.proxy))
    assert (verdict["answer"], verdict["reason"]) == ("B", "no_logprobs")


def test_togethers_shapes_are_read_and_hidden(rig):
    columns = {"tokens": ["B"], "token_logprobs": [HALF], "token_ids": [7]}
    whole = {"index": 0, "message": {"content": "B"}, "logprobs": columns}
    chunk = delta("B", "stop")
    chunk["choices"][0] |= {"logprobs": HALF, "top_logprobs": {"B": HALF, "C": FIFTH}}
    for stream, script in enumerate([always({"choices": [whole]}), dribble(event(chunk), DONE)]):
        rig.upstream.script = script
        response = Route("chat", stream=bool(stream)).post(rig.proxy)
        assert verdict_of(response)["confidence"] == pytest.approx(0.5)
        assert str(HALF) not in response.text
