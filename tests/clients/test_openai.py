"""What OpenAI's SDKs see through the proxy is what they see directly, but for the verdict."""

import json
from contextlib import nullcontext
from dataclasses import dataclass, replace

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.clients import generated
from tests.clients.comparing import MODES, split_verdicts
from tests.clients.generated import CANONICAL, prompt, prompted
from tests.clients.mimic import Mimic, Speech
from tests.clients.sdks import node_observer, observe_python
from tests.support.upstream import always

ROUTES = ("chat", "completions", "responses")
PROMPT_KEYS = {"messages", "prompt", "input"}
SCORING = {"logprobs", "top_logprobs", "include", "stream_options"}
VARYING = {"temperature", "store", "n", "metadata", "stream"}


# Python's SDK marks the whole completions route as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


@dataclass
class Run:
    results: list  # without the verdicts
    error: list | None
    verdicts: list
    calls: list  # as the upstream saw them


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # shrinking, at some twenty calls a step, takes minutes
        suppress_health_check=[HealthCheck.too_slow],
    )


@pytest.fixture(scope="module", params=["python", pytest.param("node", marks=pytest.mark.programs)])
def observe(request):
    with nullcontext(observe_python) if request.param == "python" else node_observer() as function:
        yield function


@pytest.fixture(scope="module")
def compare(rig, observe):
    def run(client, route, call, arguments, mode):
        rig.upstream.seen.clear()
        headers = {"x-samesay-mode": mode, "x-request-id": "mine"}
        results, error = observe(client, route, call, {**arguments, "extra_headers": headers})
        assert rig.upstream.seen, error
        results, verdicts = split_verdicts(results)
        return Run(results, error, verdicts, list(rig.upstream.seen))

    def compare(script, route, call, arguments, last_only=False):
        """Returns the direct run, and each mode's."""
        rig.upstream.script = script
        direct = run(rig.direct, route, call, arguments, "relay")
        by_mode = {mode: run(rig.proxied, route, call, arguments, mode) for mode in MODES}
        start = -1 if last_only else 0
        for mode, proxied in by_mode.items():
            assert proxied.results[start:] == direct.results[start:], mode
            assert proxied.error == direct.error, mode
        return direct, by_mode

    return compare


def without(body, keys):
    return [(key, value) for key, value in body.items() if key not in keys]


def check_primary(sent, asked, canonical, mode):
    assert sent.path == asked.path
    assert sent.headers["authorization"] == asked.headers["authorization"]
    assert "x-samesay-mode" not in sent.headers
    wanted = asked.body | canonical
    added = set() if mode == "relay" else SCORING
    assert without(sent.body, added) == without(wanted, added)
    if mode == "relay" and wanted == asked.body:
        assert sent.raw == asked.raw
    if wanted.get("logprobs") or wanted.get("top_logprobs"):
        assert without(sent.body, {"stream_options"}) == without(wanted, {"stream_options"})
    assert set(wanted.get("include", [])) <= set(sent.body.get("include", []))


def check_extra(sent, asked, formats):
    body, changed = sent.body, PROMPT_KEYS | SCORING | VARYING
    assert {key: body[key] for key in PROMPT_KEYS & body.keys()} in formats
    assert without(body, changed) == without(asked.body, changed)
    assert (body["temperature"], body.get("n"), body.get("store", False)) == (0, None, False)


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("route", ROUTES)
def test_replies_are_the_same_and_requests_change_only_as_documented(compare, route, streamed):
    statuses = set()

    @examples(12)
    @given(st.data(), generated.formats, generated.layouts, st.booleans())
    def run(data, number, layout, structured):
        options = data.draw(generated.options(route, streamed, structured))
        mimic = data.draw(generated.mimics(structured))
        formats = [prompted(route, each, layout) for each in range(8)]
        arguments = {**formats[number], **options, "stream": streamed}
        direct, by_mode = compare(mimic, route, "create", arguments)
        assert direct.error is None
        [asked] = direct.calls
        for mode, proxied in by_mode.items():
            verdicts, [primary, *extras] = proxied.verdicts, proxied.calls
            check_primary(primary, asked, formats[CANONICAL], mode)
            for extra in extras:
                check_extra(extra, asked, formats)
            assert mode in ("flag", "vote") or not extras
            copies = 0 if mode == "relay" else 2 if streamed and route == "responses" else 1
            assert [verdict["calls"] for verdict in verdicts] == [1 + len(extras)] * copies
            statuses.update(verdict["status"] for verdict in verdicts)

    run()
    # The comparison means little unless variants were really asked, and none of them differs.
    assert "consistent" in statuses
    assert not statuses & {"inconsistent", "noisy"}


@pytest.mark.parametrize("helper", ["parse", "stream"])
@pytest.mark.parametrize("route", ["chat", "responses"])
@examples(5)
@given(data=st.data(), number=generated.formats, layout=generated.layouts)
def test_the_helpers_give_the_same_results(compare, route, helper, data, number, layout):
    options = data.draw(generated.options(route, helper == "stream", structured=True))
    mimic = data.draw(generated.mimics(structured=True))
    # The stream helper cannot read Azure's chunks, with or without a proxy.
    mimic = replace(mimic, filtered=False)
    _, by_mode = compare(mimic, route, helper, prompted(route, number, layout) | options)
    assert by_mode["relay"].verdicts == []


@pytest.mark.parametrize("route", ROUTES)
@examples(4)
@given(data=st.data(), number=generated.formats)
def test_an_error_inside_a_stream_is_the_same(compare, route, data, number):
    options = data.draw(generated.options(route, streamed=True))
    mimic = data.draw(generated.mimics(fails_after=st.integers(0, 6)))
    arguments = {**prompted(route, number, "plain"), **options, "stream": True}
    _, by_mode = compare(mimic, route, "create", arguments)
    assert len(by_mode["relay"].calls) == 1
    # An error in place of the first output may be about our logprobs.
    assert len(by_mode["score"].calls) <= 2


RETRY_HEADERS = st.fixed_dictionaries(
    {"x-request-id": st.just("req_1")},
    optional={
        "retry-after": st.sampled_from(["7", "Fri, 31 Dec 1999 23:59:59 GMT"]),
        "retry-after-ms": st.just("250"),
        "x-should-retry": st.sampled_from(["true", "false"]),
        "x-ratelimit-remaining-tokens": st.just("-1"),
    },
)


@examples(12)
@given(
    route=st.sampled_from(ROUTES),
    streamed=st.booleans(),
    status=st.sampled_from([400, 401, 403, 404, 409, 422, 429, 500, 503]),
    message=generated.texts,
    shape=st.sampled_from(["nested", "flat", "page"]),
    headers=RETRY_HEADERS,
)
def test_errors_are_the_same(compare, route, streamed, status, message, shape, headers):
    error = {"message": message, "type": "some_error", "param": None, "code": "slow_down"}
    body = {"nested": {"error": error}, "flat": error, "page": b"<h1>Down</h1>"}[shape]
    script = always(body, status, "text/html" if shape == "page" else "application/json", headers)
    # A model of its own, because a 429 pauses the checks of the model that it came from.
    arguments = {**prompted(route, 3, "plain"), "model": "failing", "stream": streamed}
    direct, by_mode = compare(script, route, "create", arguments)
    assert direct.error[1] == status
    most = 1 if status in (401, 409, 429, 503) else 2  # the rest may be about our logprobs
    assert all(len(run.calls) <= most for run in by_mode.values())


@pytest.mark.parametrize("call", ["create", "stream"])
@pytest.mark.parametrize("route", ["chat", "responses"])
@pytest.mark.parametrize("ending", ["", "\n- {initial}"], ids=["plain", "held"])
def test_a_label_that_the_model_repeats_has_the_callers_spelling(compare, route, call, ending):
    async def repeat_label(seen, request):
        label = "QUESTION" if "QUESTION" in json.dumps(seen.body) else "Question"
        said = (label[:3], label[3:], ": B", ending.format(initial=label[0]))
        return await Mimic((Speech(said),))(seen, request)

    arguments = {**prompted(route, 6, "plain"), "model": "m"}
    direct, by_mode = compare(repeat_label, route, call, arguments, last_only=True)
    assert "QUESTION: B" in json.dumps(direct.results[-1])
    assert json.dumps(prompt(CANONICAL)) in json.dumps(by_mode["relay"].calls[0].body)


@pytest.mark.parametrize("route", ["chat", "responses"])
@pytest.mark.parametrize("helper", ["parse", "stream"])
def test_the_helpers_give_the_verdict(rig, observe, route, helper):
    rig.upstream.script = Mimic()
    arguments = {"model": "m", "extra_headers": {"x-samesay-mode": "flag"}}
    results, error = observe(rig.proxied, route, helper, arguments | prompted(route, 3, "plain"))
    assert error is None
    assert {verdict["status"] for verdict in split_verdicts(results)[1]} == {"consistent"}
    # Python's chat helper takes the top-level fields from the first chunk alone.
    dropped = (observe, route, helper) == (observe_python, "chat", "stream")
    assert ("samesay" in results[-1]) != dropped


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("route", ROUTES)
def test_an_overruled_reply_is_the_majoritys_own(rig, observe, route, streamed):
    def dissent(seen, request):
        said = "A" if json.dumps(prompt(CANONICAL)).encode() in seen.raw else "B"
        return Mimic((Speech((said, ".")),))(seen, request)

    rig.upstream.script = dissent
    arguments = {"model": "m", "stream": streamed, "extra_headers": {"x-samesay-mode": "vote"}}
    majority, _ = observe(rig.direct, route, "create", arguments | prompted(route, 0, "plain"))
    arguments |= prompted(route, CANONICAL, "plain")
    got, error = observe(rig.proxied, route, "create", arguments)
    results, verdicts = split_verdicts(got)
    assert (results, error) == (majority, None)
    assert (verdicts[0]["status"], verdicts[0]["answer"]) == ("inconsistent", "B")
