"""Carries out what the policy asks for, wave by wave, within the deadline."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from samesay.checks.evidence import Ask, Evidence, Outcome
from samesay.checks.policy import Conclusion, conclude, next_asks
from samesay.profile import Profile

Asker = Callable[[Ask], Coroutine[Any, Any, Outcome]]


async def run_check(
    profile: Profile,
    evidence: Evidence,
    ask: Asker,
    grant: Callable[[Sequence[Ask]], int],
    seconds: float,
) -> Conclusion:
    """`ask` reports a failed call in its outcome. `grant` says how many of a wave may be asked."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while asks := next_asks(profile, evidence):
        if loop.time() >= deadline:
            return conclude(profile, evidence, "deadline")
        granted = grant(asks)
        if not granted:
            return conclude(profile, evidence, "budget")
        outcomes = await _run_wave(asks[:granted], ask, deadline)
        evidence = evidence.plus(outcomes)
        for outcome in outcomes:
            if outcome.failure in ("deadline", "side_effects"):
                return conclude(profile, evidence, outcome.failure)
    return conclude(profile, evidence)


async def _run_wave(asks: Sequence[Ask], ask: Asker, deadline: float) -> list[Outcome]:
    async def in_time(one: Ask) -> Outcome:
        try:
            async with asyncio.timeout_at(deadline):
                return await ask(one)
        except TimeoutError:
            return Outcome(one, failure="deadline")

    # The group cancels every call when the caller hangs up.
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(in_time(one)) for one in asks]
    return [task.result() for task in tasks]
