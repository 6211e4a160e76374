"""Usage: soak.py [SECONDS]

Ten minutes of mixed traffic in every mode, with callers that hang up, upstream connections that
reset, the proxy stopped under load and restarted, and the upstream killed and restarted. Exits
with 1 unless every promise holds.
"""

import asyncio
import json
import os
import random
import re
import statistics
import sys
import time
import uuid
from collections import Counter
from contextlib import ExitStack

import aiohttp
from rig import LOAD_CORE, Server, instant_upstream, request, samesay

CALLERS = 64
PATIENCE = 30  # seconds, after which a request counts as unanswered
GROWTH = 1.05


async def call(session: aiohttp.ClientSession, url: str) -> str:
    """What became of one request. Each reply carries its caller's token as its id."""
    token = uuid.uuid4().hex
    model = f"m-delay{random.choice([0, 5, 40])}-chunks8-gap2-reset3-sure{random.choice([60, 95])}"
    options = {"mode": random.choice(["relay", "score", "watch", "flag", "vote"])}
    body = request(model + random.choice(["", "-flip"]), user=token, samesay=options)
    body["stream"] = random.random() < 0.5
    hangs_up = random.random() < 0.1
    try:
        async with asyncio.timeout(random.uniform(0, 0.08) if hangs_up else PATIENCE):
            # A new key each time keeps the per-credential caches turning over.
            async with session.post(url, json=body, headers={"authorization": token}) as response:
                content = await response.read()
    except (TimeoutError, aiohttp.ClientError) as error:
        if hangs_up and isinstance(error, TimeoutError):
            return "hung up"
        outcome, seen = "unanswered", repr(error)
    else:
        outcome = judge(response.status, content, token, streamed=body["stream"])
        seen = repr(content[-300:])
    if outcome in ("unanswered", "wrong caller"):
        print(time.strftime("%X"), outcome, options, body["model"], seen, file=sys.stderr)
    return outcome


def judge(status: int, content: bytes, token: str, *, streamed: bool) -> str:
    if status != 200:
        return f"error {status}" if "error" in json.loads(content) else "unanswered"
    datas = re.findall(rb"^data: (\{.*)", content, re.MULTILINE) if streamed else [content]
    replies = [json.loads(data) for data in datas]
    if any(reply.get("id", token) != token for reply in replies):
        return "wrong caller"
    if replies and "error" in replies[-1]:
        return "error in the stream"
    finished = any(choice["finish_reason"] for reply in replies for choice in reply["choices"])
    return "answered" if finished else "unanswered"


async def soak(seconds: float, upstream: Server, proxy: Server, stack: ExitStack) -> bool:
    outcomes, memory, end = Counter(), [], time.monotonic() + seconds
    in_rotation = asyncio.Event()
    in_rotation.set()

    async def caller() -> None:
        while time.monotonic() < end:
            await in_rotation.wait()
            outcome = await call(session, f"{proxy.url}/v1/chat/completions")
            outcomes[outcome] += 1

    async def restart_proxy() -> None:
        """As behind a load balancer: it gets no new requests, and has to finish those it has."""
        nonlocal proxy
        await asyncio.sleep(seconds / 10)
        in_rotation.clear()
        await asyncio.sleep(0.05)
        old = proxy.process
        old.terminate()
        await asyncio.to_thread(old.wait)
        proxy = await asyncio.to_thread(stack.enter_context, samesay(upstream, port=proxy.port))
        in_rotation.set()

    async def restart_upstream() -> None:
        await asyncio.sleep(seconds / 2)
        upstream.process.kill()
        await asyncio.sleep(2)
        await asyncio.to_thread(stack.enter_context, instant_upstream(upstream.port))

    async def watch_memory() -> None:
        while time.monotonic() < end:
            await in_rotation.wait()
            memory.append(proxy.megabytes())
            await asyncio.sleep(1)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(
            restart_proxy(), restart_upstream(), watch_memory(), *(caller() for _ in range(CALLERS))
        )
        await asyncio.sleep(2)
    in_flight = proxy.metric("samesay_in_flight_requests") + proxy.metric("samesay_pending_checks")
    faults = proxy.metric("samesay_internal_errors_total")
    fifth = len(memory) // 5
    early, late = statistics.median(memory[fifth : 2 * fifth]), statistics.median(memory[-fifth:])
    print(f"{outcomes.total():,} requests in {seconds:.0f} seconds")
    for outcome in sorted({*outcomes, "unanswered", "wrong caller"}):
        print(f"  {outcome}: {outcomes[outcome]:,}")
    print(f"in flight at the end: {in_flight:.0f}\ninternal errors: {faults:.0f}")
    print(f"since the restart: {proxy.verdicts()}")
    print(f"memory: {early:.1f} MB in the second fifth, {late:.1f} MB in the last")
    broken = outcomes["unanswered"] or outcomes["wrong caller"] or in_flight or faults
    return not broken and late <= early * GROWTH


def main() -> None:
    os.sched_setaffinity(0, {LOAD_CORE})
    with ExitStack() as stack:
        upstream = stack.enter_context(instant_upstream())
        proxy = stack.enter_context(samesay(upstream))
        held = asyncio.run(
            soak(float(sys.argv[1]) if sys.argv[1:] else 600, upstream, proxy, stack)
        )
    sys.exit(0 if held else 1)


if __name__ == "__main__":
    main()
