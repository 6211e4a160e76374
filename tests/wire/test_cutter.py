import json
import random

import pytest

from samesay.wire.cutter import LogprobsCutter

PIECES = ['"', "\\", "[", "]", "{", "}", '"logprobs":[{"token"', "é", "\n\n", " a", "\\\\"]


def reply(chance, *, scored):
    def text():
        return "".join(chance.choices(PIECES, k=chance.randrange(5)))

    tokens = [{"token": text(), "top_logprobs": [{"token": text()}]} for _ in range(40)]
    schema = {"properties": {"logprobs": {"type": "string"}}}
    return {
        "choices": [{"text": text(), "logprobs": {"content": tokens} if scored else None}],
        "output": [{"logprobs": tokens if scored else [], "text": text()}],
        "schema": schema,
    }


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("size", [1, 7, 300, 1 << 20])
def test_only_logprobs_are_cut_however_the_bytes_arrive(seed, size):
    scored, plain = (
        json.dumps(reply(random.Random(seed), scored=one), indent=seed % 3 or None).encode()
        for one in (True, False)
    )
    cutter = LogprobsCutter()
    kept = [cutter.feed(scored[at : at + size]) for at in range(0, len(scored), size)]
    assert b"".join(kept) + cutter.flush() == plain
