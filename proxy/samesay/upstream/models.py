"""The models that an upstream serves, for a command that was given none."""

from samesay.errors import RequestError
from samesay.upstream.caller import refusal_error
from samesay.upstream.client import Upstream
from samesay.wire.codec import as_objects, as_text, decode_reply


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
