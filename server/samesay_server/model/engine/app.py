"""The engine's routes."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from samesay.errors import HttpError, RequestError
from samesay_server.bodies import read_body
from samesay_server.listen import is_loopback
from samesay_server.model import weights
from samesay_server.model.adapters import Adapter
from samesay_server.model.engine import onednn
from samesay_server.model.engine.generation import Generation, Prompt
from samesay_server.model.engine.replies import ChatReply, CompletionReply, Json, Reply
from samesay_server.model.engine.requests import Body, ChatBody, CompletionBody
from samesay_server.model.engine.runner import Runner
from samesay_server.model.engine.scheduler import Job, Scheduler
from samesay_server.model.engine.vocabulary import Vocabulary

MAX_BODY_BYTES = 4 * 2**20
DEFAULT_CHAT_TOKENS = 512
DEFAULT_COMPLETION_TOKENS = 16  # As at OpenAI.
ROUTES = "POST /v1/chat/completions, POST /v1/completions, GET /v1/models and GET /health"


def create_app(name: str, adapter: Adapter | None = None) -> FastAPI:
    """Loads the model, which may mean downloading it."""
    engine = Engine(name, adapter)
    app = FastAPI(lifespan=engine.lifespan, openapi_url=None)
    app.post("/v1/chat/completions")(engine.chat)
    app.post("/v1/completions")(engine.complete)
    app.get("/v1/models")(engine.models)
    app.get("/v1/models/{name:path}")(engine.model)
    app.get("/health")(engine.health)
    app.exception_handler(HttpError)(_refuse)
    app.exception_handler(HTTPException)(_no_route)
    return app


class Engine:
    def __init__(self, name: str, adapter: Adapter | None = None) -> None:
        model, tokenizer = weights.load(name)
        if adapter:
            from samesay_server.model.engine import lora  # peft is an extra of its own

            lora.apply(model, adapter)
        onednn.pack(model)
        self._name = name
        self._device = model.device.type
        self._created = int(time.time())
        self._vocabulary = Vocabulary(model, tokenizer)
        self._scheduler = Scheduler(Runner(model, self._vocabulary))

    @asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        steps = asyncio.create_task(self._scheduler.run())
        yield
        steps.cancel()

    async def chat(self, request: Request) -> Response:
        body = ChatBody.parse(await _read(request))
        prompt = await asyncio.to_thread(self._vocabulary.encode_chat, body.messages)
        job = self._submit([prompt], "messages", body, DEFAULT_CHAT_TOKENS, body.top_logprobs)
        return LiveResponse(ChatReply(job, self._name, logprobs=body.logprobs), body)

    async def complete(self, request: Request) -> Response:
        body = CompletionBody.parse(await _read(request))
        prompts = await asyncio.to_thread(lambda: list(map(self._vocabulary.encode, body.prompt)))
        job = self._submit(prompts, "prompt", body, DEFAULT_COMPLETION_TOKENS, body.logprobs or 0)
        reply = CompletionReply(job, self._name, logprobs=body.logprobs is not None)
        return LiveResponse(reply, body)

    async def models(self) -> Json:
        return {"object": "list", "data": [await self.model()]}

    async def model(self) -> Json:
        return {
            "id": self._name,
            "object": "model",
            "created": self._created,
            "owned_by": "samesay",
            "max_model_len": self._vocabulary.context,
        }

    async def health(self) -> Json:
        return {"status": "ok", "device": self._device, **self._scheduler.load()}

    def _submit(
        self, prompts: list[Prompt], param: str, body: Body, default_tokens: int, alternatives: int
    ) -> Job:
        wanted = body.max_completion_tokens or body.max_tokens or default_tokens
        generations: list[Generation] = []
        for prompt in prompts:
            limit = min(wanted, self._room_after(prompt, param))
            for _ in range(body.n):
                generations.append(Generation(len(generations), prompt, body, limit, alternatives))
        return self._scheduler.submit(generations)

    def _room_after(self, prompt: Prompt, param: str) -> int:
        context = self._vocabulary.context
        if not prompt:
            raise RequestError("The prompt is empty.", "invalid_value", param=param)
        if len(prompt) >= context:
            message = (
                f"The prompt has {len(prompt)} tokens, and this model's maximum context length is "
                f"{context}, reply included. Shorten the prompt."
            )
            raise RequestError(message, "context_length_exceeded", param=param)
        return context - len(prompt)


class LiveResponse(Response):
    """Sends a reply, and stops the work on it if the caller hangs up first."""

    def __init__(self, reply: Reply, body: Body) -> None:
        super().__init__()
        self._reply = reply
        self._body = body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The body has been read, so the only message left to receive is the disconnect.
        hang_up = asyncio.ensure_future(receive())
        hang_up.add_done_callback(lambda _: self._reply.job.abort(_hung_up()))
        try:
            if self._body.stream:
                events = self._reply.events(include_usage=self._body.stream_options.include_usage)
                await StreamingResponse(events, media_type="text/event-stream").stream_response(
                    send
                )
            else:
                await JSONResponse(await self._reply.whole())(scope, receive, send)
        finally:
            hang_up.cancel()


async def _read(request: Request) -> bytes:
    if _is_from_foreign_page(request):
        message = "The local engine does not answer web pages."
        raise RequestError(message, "forbidden_origin", status=403)
    try:
        return await read_body(request.stream(), MAX_BODY_BYTES)
    except ClientDisconnect as error:
        raise _hung_up() from error


def _is_from_foreign_page(request: Request) -> bool:
    """A browser posts JSON to another site only with that site's leave, which is never given.

    A page can still post other types, or rebind its own name to this machine, which shows in Host.
    Origin alone is no sign: the proxy passes on that of a caller which it has admitted.
    """
    is_json = request.headers.get("content-type", "").partition(";")[0] == "application/json"
    return "origin" in request.headers and not (is_json and is_loopback(request.url.hostname or ""))


def _hung_up() -> HttpError:
    return RequestError("The caller hung up.", "cancelled", status=499)


async def _refuse(_: Request, error: HttpError) -> Response:
    headers = {"retry-after": "1"} if error.status == 503 else None
    return JSONResponse(error.envelope(), error.status, headers)


async def _no_route(request: Request, error: HTTPException) -> Response:
    message = f"The local engine has no {request.method} {request.url.path}. It offers {ROUTES}."
    refusal = RequestError(message, "unknown_url", status=error.status_code)
    return JSONResponse(refusal.envelope(), refusal.status, error.headers)
