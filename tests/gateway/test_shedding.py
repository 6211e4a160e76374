"""Checks give way before any primary does."""

from contextlib import ExitStack

import pytest

from tests.support.model import FakeModel
from tests.support.proxy import eventually, is_idle, open_request
from tests.support.routes import Route, text_of, verdict_of
from tests.support.upstream import always, by_format, hang

CHAT = Route("chat")


def outcome(response):
    verdict = verdict_of(response)
    return text_of(response), verdict["status"], verdict["reason"], verdict["calls"]


SHED = ("B", "suspect", "budget", 1)
CHECKED = ("B", "consistent", None, 8)


@pytest.mark.parametrize("status", [429, 503, 529])
def test_a_variant_that_is_turned_away_pauses_checks_and_no_primary(rig, route, status, own_model):
    busy = always({"error": {"message": "Busy."}}, status, headers={"retry-after": "60"})
    rig.upstream.script = by_format(busy, {4: FakeModel()})
    before = rig.proxy.metric("samesay_shed_checks_total")
    assert outcome(route.post(rig.proxy, "vote", model=own_model)) == (*SHED[:3], 2)
    assert outcome(route.post(rig.proxy, "vote", model=own_model)) == SHED
    assert rig.proxy.metric("samesay_shed_checks_total") == before + 2


def test_a_pause_is_for_one_model_and_key_and_is_never_shortened(rig, own_model):
    for milliseconds in ("60000", "0.001"):
        rig.upstream.script = always({}, 429, headers={"retry-after-ms": milliseconds})
        assert CHAT.post(rig.proxy, model=own_model).status_code == 429
    rig.upstream.script = FakeModel()
    assert outcome(CHAT.post(rig.proxy, "flag", model=own_model)) == SHED
    assert outcome(CHAT.post(rig.proxy, "flag")) == CHECKED
    other = {"authorization": "Bearer other"}
    assert outcome(CHAT.post(rig.proxy, "flag", model=own_model, headers=other)) == CHECKED


def test_checks_come_back_after_a_pause(rig, own_model):
    rig.upstream.script = always({}, 429, headers={"retry-after-ms": "20", "retry-after": "60"})
    CHAT.post(rig.proxy, model=own_model)
    rig.upstream.script = FakeModel()
    assert eventually(lambda: outcome(CHAT.post(rig.proxy, "flag", model=own_model)) == CHECKED)


@pytest.mark.parametrize("unit", ["requests", "tokens"])
@pytest.mark.parametrize(
    ("remaining", "limit", "expected"),
    [("49", "500", SHED), ("50", "500", CHECKED), ("-1", "-1", CHECKED), ("x", "500", CHECKED)],
)
def test_the_end_of_a_rate_limit_is_left_to_primaries(rig, unit, remaining, limit, expected):
    async def script(seen, request):
        response = await FakeModel()(seen, request)
        response.headers[f"X-RateLimit-Remaining-{unit}"] = remaining
        response.headers[f"X-RateLimit-Limit-{unit}"] = limit
        return response

    rig.upstream.script = script
    assert outcome(CHAT.post(rig.proxy, "flag")) == expected


@pytest.mark.parametrize("limits", [{"busy_calls": 3}, {"in_flight": 4}], ids=str)
def test_under_load_checks_stop_while_primaries_are_still_served(start_proxy, upstream, limits):
    proxy = start_proxy(limits=limits)
    with ExitStack() as stack:
        upstream.script = hang
        for _ in range(3):
            stack.enter_context(open_request(proxy, CHAT.path, CHAT.request()))
        assert eventually(lambda: len(upstream.seen) == 3)
        upstream.script = FakeModel()
        assert outcome(CHAT.post(proxy, "vote", samesay={"exhaustive": True})) == SHED
    assert eventually(lambda: is_idle(proxy))
    assert outcome(CHAT.post(proxy, "flag")) == CHECKED
