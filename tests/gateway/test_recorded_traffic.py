"""Exchanges that real applications recorded come back byte for byte, but for the verdict."""

import json
import re

import pytest

from tests.shared_data import needs_shared_data, rows
from tests.support.upstream import always

pytestmark = needs_shared_data

OURS = re.compile(r',?"samesay":')


def without_our_object(text):
    decoder = json.JSONDecoder()
    while found := OURS.search(text):
        end = decoder.raw_decode(text, found.end())[1]
        text = text[: found.start()] + text[end + (not found[0].startswith(",")) :]
    return text


@pytest.mark.parametrize("mode", ["relay", "score"])
def test_every_exchange_comes_back_as_recorded(rig, mode):
    changed, unsigned = [], []
    for one in rows("traffic.jsonl"):
        kind = "application/json" if one["reply"].startswith("{") else "text/event-stream"
        rig.upstream.script = always(one["reply"].encode(), one["status"], kind)
        response = rig.proxy.post(one["request"], one["route"], {"x-samesay-mode": mode})
        assert response.status_code == one["status"]
        if without_our_object(response.text) != one["reply"]:
            changed.append(one["id"])
        if mode == "score" and one["status"] == 200 and not OURS.search(response.text):
            unsigned.append(one["id"])
    assert changed == []
    # Its events are in no shape of OpenAI's, so none of them can be said to end the reply.
    assert unsigned == ["openllmetry-124"] * (mode == "score")
    assert rig.proxy.metric("samesay_internal_errors_total") == 0
