"""Usage: calls.py URL [SECONDS]

What stopping variants early and the prefix cache save, on a vLLM at URL (ending in /v1) that was
started with --enable-prompt-tokens-details. It asks until SECONDS (220) are nearly over.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

from rig import SAMESAY, SUBJECT_CORE, free_port, running

LABELS = ["positive", "negative"]
# One wave and no gate, so that a slow server gets through several checks.
CONFIG = {
    "mode": "flag",
    "threshold": 1,
    "waves": [7],
    "max_calls": 24,
    "deadline": 600,
    "store": "off",
    "answer": {"kind": "label", "choices": LABELS},
    "profiles": {name: {"early_stop": name} for name in ("never", "schema", "opening")}
    | {name: {"vary": name, "exhaustive": True} for name in ("last", "all")},
}
REVIEWS = [
    "The kettle boils in a minute and has not leaked once.",
    "The strap broke on the second day, and nobody answered my letters.",
    "It is loud, but it does clean the carpet.",
    "I expected more for the price, though the colour is nice.",
    "My children ask for this soup every week.",
    "The map is out of date and tears along the folds.",
    "Slow to arrive, and worth the wait.",
    "It works, on the days when it switches on.",
]
EXAMPLES = {
    "The lamp flickers.": "Negative. The reviewer reports a fault in the one thing that a lamp is "
    "for, and names nothing that would make up for it, so a reader would expect to be let down and "
    "would most likely look for another lamp before spending any money on this one.",
    "These boots kept me dry.": "Positive. The reviewer says that the boots did the job that they "
    "were bought for, and has no complaint about the fit or the price, so a reader would expect to "
    "be pleased and would most likely buy the same pair for the next wet season.",
}
SCHEMA = {
    "type": "object",
    "properties": {"answer": {"enum": LABELS}, "explanation": {"type": "string"}},
    "required": ["answer", "explanation"],
    "additionalProperties": False,
}
POLICY = "Role: You sort the reviews of a shop.\nRules: " + " ".join(
    f"A review of goods from aisle {aisle} is judged by what it says of them, and not by its tone."
    for aisle in range(1, 29)
)


def turn(review: str) -> dict:
    text = f"Review: {review}\nQuestion: Is it positive or negative? Then say why.\nAnswer:"
    return {"role": "user", "content": text}


def explained(review: str, *, as_json: bool) -> dict:
    messages = []
    for example, reply in EXAMPLES.items():
        label, why = reply.split(". ", 1)
        said = json.dumps({"answer": label.lower(), "explanation": why}) if as_json else reply
        messages += [turn(example), {"role": "assistant", "content": said}]
    body = {"messages": [*messages, turn(review)], "max_tokens": 64}
    shape = {"type": "json_schema", "json_schema": {"name": "review", "schema": SCHEMA}}
    return body | {"response_format": shape} if as_json else body


def instructed(review: str) -> dict:
    return {"messages": [{"role": "system", "content": POLICY}, turn(review)], "max_tokens": 2}


def check(url: str, body: dict, profile: str, deadline: float) -> tuple[tuple, Counter]:
    """What the verdict found, and what its extra calls cost. Each starts with a cold cache."""
    own = {"temperature": 0, "cache_salt": uuid4().hex, "samesay": {"profile": profile}}
    request = Request(f"{url}/v1/chat/completions", json.dumps(body | own).encode())
    started = time.monotonic()
    try:
        with urlopen(request, timeout=max(deadline - started, 0.001)) as response:
            reply = json.load(response)
    except HTTPError as error:
        sys.exit(f"The upstream answered {error.code}: {error.read().decode()}")
    verdict, primary = reply["samesay"], reply["usage"]
    primary |= primary.get("prompt_tokens_details") or {}
    cost = Counter(
        {key: total - (primary.get(key) or 0) for key, total in verdict["usage"].items()}
    )
    cost.update(calls=verdict["calls"] - 1, seconds=time.monotonic() - started)
    return (verdict["status"], verdict["reason"], verdict["answer"], verdict["formats"]), cost


def compare(url: str, bodies: list[dict], profiles: list[str], deadline: float) -> None:
    totals, equal, took = {profile: Counter() for profile in profiles}, [], 0.0
    for place, body in enumerate(bodies):
        if (started := time.monotonic()) + took > deadline:
            break
        order = profiles[::-1] if place % 2 else profiles
        try:
            checks = {profile: check(url, body, profile, deadline) for profile in order}
        except TimeoutError:
            break
        (one, _), (other, _) = checks.values()
        equal.append(one == other)
        for profile, (_, cost) in checks.items():
            totals[profile].update(cost)
        took = time.monotonic() - started
    for profile, total in totals.items() if equal else ():
        reported = "cached_tokens" in total and total["prompt_tokens"]
        cached = f"{total['cached_tokens'] / total['prompt_tokens']:.0%}" if reported else "unknown"
        print(
            f"  {profile:8} {total['calls']:3} extra calls, "
            f"{total['completion_tokens']:5,} completion tokens, "
            f"{total['prompt_tokens']:6,} prompt tokens ({cached} cached), "
            f"{total['seconds']:.1f} s for the requests"
        )
    print(f"  equal verdicts: {sum(equal)} of {len(equal)}" if equal else "  out of time")


def main(upstream: str, seconds: float = 220) -> None:
    deadline, port = time.monotonic() + float(seconds), free_port()
    with urlopen(f"{upstream}/models", timeout=10) as response:
        model = json.load(response)["data"][0]["id"]
    as_json, in_prose = (
        [explained(one, as_json=kind) for one in REVIEWS] for kind in (True, False)
    )
    parts = [
        ("vary, with a long system prompt", list(map(instructed, REVIEWS[:2])), ["last", "all"]),
        ("early_stop, in prose", in_prose, ["never", "opening"]),
        ("early_stop, under a schema", as_json, ["never", "schema"]),
    ]
    with TemporaryDirectory() as folder:
        config = Path(folder, "samesay.yml")
        config.write_text(json.dumps({**CONFIG, "upstream": upstream, "model": model}))
        command = [*SAMESAY, "serve", "--config", config, "--port", port]
        with running(command, port, SUBJECT_CORE) as proxy:
            for done, (title, bodies, profiles) in enumerate(parts):
                print(f"{title} ({model})", flush=True)
                now = time.monotonic()
                compare(proxy.url, bodies, profiles, now + (deadline - now) / (len(parts) - done))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
