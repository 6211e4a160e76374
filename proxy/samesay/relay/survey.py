"""Calls of our own making, outside any caller's request: `ask`, `doctor` and the playground."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from samesay.answers import Reply
from samesay.answers.meanings import opens_in_prose
from samesay.checks.evidence import Ask, Evidence, Outcome
from samesay.checks.policy import Conclusion, conclude, next_asks
from samesay.errors import RequestError, UpstreamError
from samesay.relay.caller import Caller, Received, Refusal
from samesay.relay.flipped import with_fields
from samesay.relay.judge import Judge
from samesay.relay.ledger import Ledger
from samesay.relay.orders import extra_order
from samesay.relay.prompted import Prompted
from samesay.relay.second_model import Destination, SecondModel
from samesay.upstream.capabilities import error_message
from samesay.upstream.client import Upstream
from samesay.wire.chat import CHAT
from samesay.wire.codec import as_objects, as_text, decode_reply

_HINTS = {
    401: " Set SAMESAY_API_KEY.",
    404: " Check the model's name, and that the URL ends in /v1.",
}


@dataclass(frozen=True, slots=True)
class Survey:
    conclusion: Conclusion
    replies: dict[Ask, Reply]


class Judging(NamedTuple):
    model: str
    upstream: Upstream


class RefusedError(UpstreamError):
    def __init__(self, message: str, answered: int) -> None:
        super().__init__(message, "upstream_refused")
        self.answered = answered  # the upstream's status


def refusal_error(status: int, content: bytes) -> UpstreamError:
    hint = _HINTS.get(status, "")
    message = " ".join(error_message(content).split())[:300].rstrip(".")
    return RefusedError(f"The upstream answered {status}: {message}.{hint}", status)


async def list_models(upstream: Upstream) -> list[str]:
    with await upstream.send("GET", upstream.target("/models")) as response:
        content = await response.read_all()
    if response.status != 200:
        raise refusal_error(response.status, content)
    return [as_text(one.get("id")) for one in as_objects((decode_reply(content) or {}).get("data"))]


async def only_model(upstream: Upstream, hint: str = "Name one with --model") -> str:
    models = await list_models(upstream)
    if len(models) != 1:
        examples = f", such as {models[0][:100]}" if models else ""
        message = f"The upstream lists {len(models)} models. {hint}{examples}."
        raise RequestError(message, "model_required")
    return models[0]


async def ask_greedily(upstream: Upstream, prompted: Prompted, number: int | None) -> Received:
    dialect = prompted.dialect
    caller = Caller(upstream, upstream.target(dialect.path), dialect, prompted.request, Ledger())
    received = await caller.call(extra_order(prompted, number))
    if isinstance(received, Refusal):
        raise refusal_error(received.status, received.content)
    if not received.body.complete:
        raise UpstreamError("The upstream's reply is not a completion.", "upstream_invalid")
    return received


async def survey(
    upstream: Upstream, prompted: Prompted, judged_by: Judging | None = None
) -> Survey:
    """Asks every format, even where the replies are free text and a check would not."""
    profile = prompted.profile.model_copy(update={"mode": "flag", "exhaustive": True})
    primary = Ask(prompted.primary_format)
    first = await ask_greedily(upstream, prompted, primary.format)
    replies = {primary: first.body.reply()}
    reader = prompted.reader(replies[primary])
    judge = None
    if judged_by and opens_in_prose(profile.answer, reader, replies[primary]):
        destination = Destination(*judged_by, judged_by.upstream.target(CHAT.path))
        model = SecondModel(destination, CHAT, Ledger(), profile.max_calls)
        judge = Judge(prompted, reader, replies[primary], model)

    async def outcome(ask: Ask) -> Outcome:
        received = await ask_greedily(upstream, prompted, ask.format)
        replies[ask] = received.body.reply()
        if judge:
            return await judge.outcome(ask, replies[ask], greedy=received.greedy)
        return Outcome(ask, reader.read(replies[ask]), received.greedy)

    acted = prompted.traits.side_effects or first.body.acted
    variants = [] if acted else prompted.variants(every=True)
    reading = judge.first_reading if judge else reader.read(replies[primary])
    evidence = Evidence(Outcome(primary, reading, first.greedy), variants, side_effects=acted)
    asks = [Ask(number) for number in variants]
    while asks:
        evidence = evidence.plus(await asyncio.gather(*map(outcome, asks)))
        asks = next_asks(profile, evidence)
    conclusion = conclude(profile, evidence)
    if conclusion.status == "inconsistent":
        conclusion = with_fields(conclusion, reader, replies.__getitem__)
    return Survey(conclusion, replies)
