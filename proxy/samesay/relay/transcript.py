"""What `capture` keeps of a check: the request, each reply, and the two prompts of a flip."""

from collections.abc import Mapping

from samesay.answers import Reply
from samesay.checks.audit import compared
from samesay.checks.evidence import Ask, Evidence
from samesay.relay.prompted import Prompted
from samesay.wire.codec import Json

MAX_REQUEST_BYTES = 256 << 10
MAX_REPLY_LENGTH = 4000

# What shapes an answer. Any other field may hold a credential or name a person.
_KEPT = (
    {"model", "messages", "prompt", "input", "instructions", "suffix", "echo", "stop"}
    | {"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"}
    | {"response_format", "text", "structured_outputs", "verbosity"}
    | {"guided_json", "guided_choice", "guided_regex", "guided_grammar"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "reasoning", "reasoning_effort"}
    | {"temperature", "top_p", "top_k", "min_p", "seed", "logit_bias"}
    | {"frequency_penalty", "presence_penalty", "repetition_penalty"}
    | {"chat_template_kwargs", "add_generation_prompt", "continue_final_message"}
)


def transcript_of(
    prompted: Prompted, size: int, evidence: Evidence, replies: Mapping[Ask, Reply]
) -> Json:
    # A hosted tool's definition carries that tool's keys, and replaying it would run it again.
    kept = size <= MAX_REQUEST_BYTES and not evidence.side_effects
    request = {key: value for key, value in prompted.request.items() if key in _KEPT}
    stronger = [_said(reply) for ask, reply in replies.items() if ask.escalated]
    return {
        "route": prompted.dialect.route,
        "request": request if kept else None,
        "replies": [
            {"format": ask.format, "control": ask.repeat, "text": _said(reply)}
            for ask, reply in replies.items()
            if not ask.escalated
        ],
        **({"escalated": stronger[0]} if stronger else {}),
        "flip": _flip(prompted, evidence) if kept else [],
    }


def bytes_held(transcript: Json, size: int) -> int:
    """Roughly, for a request of `size` bytes."""
    copies = bool(transcript["request"]) + len(transcript["flip"])
    return copies * size + sum(len(reply["text"]) for reply in transcript["replies"])


def _said(reply: Reply) -> str:
    calls = (f"{call.name}({call.arguments})" for call in reply.tool_calls)
    return "\n".join(filter(None, [reply.text, *calls]))[:MAX_REPLY_LENGTH]


def _flip(prompted: Prompted, evidence: Evidence) -> list[Json]:
    """The texts that differ between the first two formats that disagreed."""
    votes = [outcome for outcome in compared(evidence) if outcome.answer is not None]
    if not (dissenter := next((one for one in votes if one.answer != votes[0].answer), None)):
        return []
    formats = votes[0].ask.format, dissenter.ask.format
    pairs = [pair for pair in zip(*map(prompted.texts, formats), strict=True) if len(set(pair)) > 1]
    return [
        {"format": number, "prompt": "\n\n".join(pair[side] for pair in pairs)}
        for side, number in enumerate(formats)
    ]
