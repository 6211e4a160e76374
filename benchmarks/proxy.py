"""Measures the upstream alone, nginx, LiteLLM and samesay in one run, and prints the tables.

It needs wrk and nginx on the PATH and two cores, and takes about eight minutes. The subjects take
turns, round after round, so that a machine whose speed drifts slows them all alike.
"""

import asyncio
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import aiohttp
from peers import KEY, litellm, nginx
from rig import LOAD_CORE, Server, instant_upstream, request, samesay

PATH = "/v1/chat/completions"
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
STREAMED, BRIEFLY_STREAMED = "m-chunks500-gap20", "m-chunks5-gap20"
DIRECT, PEER, SCORE = "the upstream alone", "LiteLLM", "samesay `score`"
ROUNDS = 4

WRK_SCRIPT = """
wrk.method, wrk.body = "POST", [==[%s]==]
wrk.headers["content-type"], wrk.headers["authorization"] = "application/json", "Bearer %s"
function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print("result", summary.requests * 1e6 / summary.duration, latency:percentile(50), failed)
end
"""


class Cost(NamedTuple):
    rate: float  # requests a second, at 64 connections
    median: float  # microseconds, at one
    chunk: float  # microseconds of CPU


def wrk(server: Server, folder: Path, connections: int, seconds: int) -> tuple[float, float]:
    script = folder / "post.lua"
    script.write_text(WRK_SCRIPT % (json.dumps(request()), KEY))
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "30", "-s", script]
    output = subprocess.check_output([*command, server.url + PATH], text=True)
    rate, median, failed = map(float, re.search(r"^result(.*)", output, re.MULTILINE)[1].split())
    if failed:
        sys.exit(f"Requests failed, so the figures would mean nothing:\n{output}")
    server.wait_until_idle()
    # The requests that wrk left open were half done, on average. For a slow subject that counts.
    return rate + connections / 2 / seconds, median


def client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=HEADERS)


async def streams(server: Server, model: str, count: int) -> tuple[int, int, float]:
    """Runs `count` streams at once. Returns their chunks, their failures and the peak memory."""

    async def one() -> tuple[int, bool]:
        async with session.post(server.url + PATH, json=request(model, stream=True)) as response:
            content = await response.read()
        return content.count(b"data: {"), not content.endswith(b"data: [DONE]\n\n")

    async with client() as session:
        everything, peak = asyncio.gather(*(one() for _ in range(count))), 0.0
        while not everything.done():
            peak = max(peak, server.megabytes())
            await asyncio.wait([everything], timeout=0.5)
    chunks, failures = map(sum, zip(*everything.result(), strict=True))
    return chunks, failures, peak


async def timed(server: Server, body: dict, repeats: int) -> tuple[float, dict]:
    """The median seconds of a request, and its last verdict."""
    content, times = json.dumps(body).encode(), []
    async with client() as session:
        for _ in range(repeats):
            started = time.perf_counter()
            async with session.post(
                server.url + PATH, data=content, raise_for_status=True
            ) as reply:
                verdict = (await reply.json()).get("samesay")
            times.append(time.perf_counter() - started)
    return statistics.median(times), verdict


def warm_up(server: Server, folder: Path) -> None:
    wrk(server, folder, 8, 3)
    asyncio.run(streams(server, BRIEFLY_STREAMED, 2))


def cost(server: Server, folder: Path, *, streamed: bool) -> Cost:
    median = wrk(server, folder, 1, 2)[1]
    rate = wrk(server, folder, 64, 8)[0]
    if not streamed:
        return Cost(rate, median, 0)
    before = server.cpu_seconds()
    chunks, failures, _ = asyncio.run(streams(server, STREAMED, 10))
    if failures:
        sys.exit("Streams failed, so the figures would mean nothing.")
    return Cost(rate, median, (server.cpu_seconds() - before) / chunks * 1e6)


def measure_round(servers: dict[str, Server], folder: Path, backwards: bool) -> dict[str, Cost]:
    """Each subject's cost, with the upstream's own latency taken off."""
    titles = list(servers)[:: -1 if backwards else 1]
    costs = {title: cost(servers[title], folder, streamed=title != DIRECT) for title in titles}
    own = costs[DIRECT].median
    return {title: costs[title]._replace(median=costs[title].median - own) for title in servers}


def print_costs(rounds: list[dict[str, Cost]]) -> None:
    """Means over the rounds. A ratio is of means, with its lowest and highest round."""

    def mean(title: str, measure: str) -> float:
        return statistics.mean(getattr(costs[title], measure) for costs in rounds)

    def ratio(title: str, measure: str, digits: int) -> str:
        each = [getattr(costs[title], measure) / getattr(costs[PEER], measure) for costs in rounds]
        spread = f" ({min(each):.{digits}f} to {max(each):.{digits}f})" if title != PEER else ""
        return f"{mean(title, measure) / mean(PEER, measure):.{digits}f}{spread}"

    print(
        "| | requests a second | × LiteLLM | latency added | × LiteLLM | CPU a chunk | × LiteLLM |"
    )
    print("|---|---|---|---|---|---|---|")
    for title in rounds[0]:
        cells = [title, f"{mean(title, 'rate'):,.0f}", ratio(title, "rate", 1)]
        if title != DIRECT:
            cells += f"{mean(title, 'median') / 1000:.2f} ms", ratio(title, "median", 3)
            cells += f"{mean(title, 'chunk'):,.0f} µs", ratio(title, "chunk", 3)
        print("|", " | ".join(cells + [""] * (7 - len(cells))), "|")


def compare(upstream: Server, folder: Path) -> None:
    subjects = {
        "nginx": nginx(upstream, folder),
        "samesay `relay`": samesay(upstream, "--mode", "relay"),
        PEER: litellm(upstream, folder, ["m", STREAMED, BRIEFLY_STREAMED]),
        SCORE: samesay(upstream, "--mode", "score"),
    }
    with ExitStack() as stack:
        servers = {DIRECT: upstream}
        servers |= {title: stack.enter_context(subject) for title, subject in subjects.items()}
        for server in servers.values():
            warm_up(server, folder)
        rounds = []
        for number in range(ROUNDS):
            print(f"Round {number + 1} of {ROUNDS}", file=sys.stderr)
            rounds.append(measure_round(servers, folder, backwards=number % 2 == 1))
        print_costs(rounds)
        print(f"\n{SCORE}: {servers[SCORE].verdicts()}")


def print_waits(upstream: Server, proxy: Server) -> None:
    cases = {
        "the gate clears it": "m-delay200",
        "the first variant disagrees": "m-delay200-sure60-flip",
        "all formats agree": "m-delay200-sure60",
    }
    direct = asyncio.run(timed(upstream, request("m-delay200"), 9))[0]
    print("\n| `flag`, when | status | calls | wait, in round trips |\n|---|---|---|---|")
    for name, model in cases.items():
        seconds, verdict = asyncio.run(timed(proxy, request(model, samesay={"mode": "flag"}), 9))
        print(f"| {name} | `{verdict['status']}` | {verdict['calls']} | {seconds / direct:.2f} |")


def print_scale(proxy: Server) -> None:
    small, large = (asyncio.run(timed(proxy, request(size=n), 41))[0] for n in (10**5, 10**6))
    print(f"\nA 1 MB prompt takes {large / small:.1f} times as long as one of 100 KB.")
    chunks, failures, peak = asyncio.run(streams(proxy, "m-chunks300-gap150", 1000))
    print(f"1,000 open streams, {chunks:,} chunks: {failures} errors, {peak:.0f} MB at the peak.")


def main() -> None:
    os.sched_setaffinity(0, {LOAD_CORE})
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    with TemporaryDirectory() as name, instant_upstream() as upstream:
        compare(upstream, Path(name))
        with samesay(upstream) as proxy:
            print_waits(upstream, proxy)
            print_scale(proxy)


if __name__ == "__main__":
    main()
