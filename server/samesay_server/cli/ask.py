"""`samesay ask`: one prompt in every format."""

import asyncio
import sys
from contextlib import AsyncExitStack
from typing import Annotated

import typer
from rich.table import Table

from samesay.errors import SamesayError
from samesay.formats import describe
from samesay.relay.prompted import Prompted
from samesay.relay.survey import Survey, survey
from samesay.upstream.caller import Destination
from samesay.upstream.client import Upstream
from samesay.upstream.models import only_model
from samesay.wire.chat import CHAT
from samesay.wire.codec import Json
from samesay_server.cli.common import (
    ConfigOption,
    FormatsOption,
    ModelOption,
    UpstreamOption,
    client_key,
    console,
    printable,
    upstream_url,
)
from samesay_server.model.launcher import DEFAULT_MODEL
from samesay_server.settings import Settings, load_settings

_MEANINGS = {
    "consistent": "every format that gave an answer gave the same one",
    "inconsistent": "the answer changed with the format",
    "noisy": "the answer changed with no change of format",
}
_REASONS = {
    "no_fields": "the prompt has no line such as `Question: ...` to vary. Try --formats wide",
    "free_text": "the replies are free text, which takes a --judge and a whole reply to compare",
    "unparsed": "a reply held no answer that could be read",
    "upstream_error": "the judge's call failed. Check its name and its upstream's key",
}


def ask(
    prompt: Annotated[str, typer.Argument(help="The user message, or - to read standard input.")],
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="A system message.")] = None,
    max_tokens: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The longest reply.")
    ] = None,
    formats: FormatsOption = None,
    judge: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that compares free text.")
    ] = None,
    upstream: UpstreamOption = None,
    model: ModelOption = None,
    config: ConfigOption = None,
) -> None:
    """Ask one prompt in every format, and show the answers as a table."""
    settings = load_settings(config, upstream=upstream, model=model, formats=formats, judge=judge)
    judging = _for_judge(settings, settings.meant_by(settings.judge)) if settings.judge else None
    settings = settings.for_model(settings.model)
    text = sys.stdin.read().removesuffix("\n") if prompt == "-" else prompt
    if not text.strip():
        raise SamesayError("The prompt is empty.")
    if "\\n" in text and "\n" not in text:
        print("samesay: \\n is sent as typed. For line breaks, quote as $'a\\nb'.", file=sys.stderr)
    messages = [{"role": "system", "content": system}] if system else []
    request = CHAT.capped({"messages": [*messages, {"role": "user", "content": text}]}, max_tokens)
    with upstream_url(settings) as url:
        result = asyncio.run(_survey(settings, judging, url, request))
    _show(result)


def _for_judge(settings: Settings, model: str) -> Settings:
    is_local = not settings.upstreams and model == (settings.model or DEFAULT_MODEL)
    if not (settings.upstream or is_local or any(one.serves(model) for one in settings.upstreams)):
        raise SamesayError(f"The judge {model!r} is neither the local model nor on an upstream.")
    return settings.for_model(model)


async def _survey(settings: Settings, judging: Settings | None, url: str, request: Json) -> Survey:
    async with AsyncExitStack() as stack:

        async def connect(to: Settings) -> Upstream:
            return await stack.enter_async_context(Upstream(to.upstream or url, client_key(to)))

        upstream = await connect(settings)
        judge = Destination.at(await connect(judging), CHAT, judging.model) if judging else None
        request = {"model": settings.model or await only_model(upstream), **request}
        return await survey(upstream, Prompted(CHAT, request, settings.profile()), judge)


def _show(result: Survey) -> None:
    conclusion = result.conclusion
    table = Table("format", "looks like", "answer", "confidence", "reply", box=None)
    outcomes = [conclusion.evidence.primary, *conclusion.evidence.outcomes]
    for outcome in sorted(outcomes, key=lambda one: (one.ask.repeat, one.ask.format or 0)):
        number, confidence = outcome.ask.format, outcome.reading.confidence
        reply = printable(result.replies[outcome.ask].text.strip())
        table.add_row(
            ("as sent" if number is None else str(number)) + (" again" * outcome.ask.repeat),
            "" if number is None else f'"{describe(number)}"',
            printable(outcome.answer or "-"),
            "-" if confidence is None else f"{confidence:.2f}",
            reply if len(reply) <= 60 else reply[:59] + "…",
            style="yellow" if outcome.answer != conclusion.returned.answer else None,
        )
    output = console()
    output.print(table)
    meaning = _MEANINGS.get(conclusion.status) or _REASONS.get(conclusion.reason or "")
    if conclusion.reason == "unparsed" and conclusion.returned.reading.by_meaning:
        meaning = _MEANINGS.get(
            conclusion.status, "a reply was cut short, or the judge gave no verdict"
        )
    output.print(f"\n{conclusion.status}" + (f": {meaning}" if meaning else ""), soft_wrap=True)
    if conclusion.fields:
        output.print(
            printable(f"fields that flipped: {', '.join(conclusion.fields)}"), soft_wrap=True
        )
