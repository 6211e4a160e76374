"""What the chat and completions routes share: a reply is a list of choices."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from io import StringIO

from samesay.answers import Reply, Token, ToolCall
from samesay.formats import LabelRestorer
from samesay.wire.codec import (
    Json,
    as_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    encode,
    is_error,
)
from samesay.wire.dialect import ChunkReader, Dialect, Edits, Usage, spent_on_reasoning
from samesay.wire.sse import Event
from samesay.wire.tokens import TokenLog

_PLAIN_KEYS = frozenset({"role", "content"})


class ChoicesDialect(Dialect):
    text_key: str

    @abstractmethod
    def message(self, choice: Json) -> Json:
        """The object of a choice, whole or streamed, that holds `text_key`."""

    @abstractmethod
    def choice(self, text: str) -> Json:
        """The part of a streamed choice that carries `text`."""

    @abstractmethod
    def logprobs(self, request: Json) -> Json: ...

    def scoring(self, request: Json) -> Json:
        fields = self.logprobs(request)
        options = as_object(request.get("stream_options"))
        if request.get("stream") is True and not options.get("include_usage"):
            fields["stream_options"] = {**options, "include_usage": True}
        return fields

    def read(self, body: Json, request: Json) -> Reply:
        choices = (choice for choice in as_objects(body.get("choices")) if _index(choice) == 0)
        choice = next(choices, {})
        draft = _Draft(self, request)
        draft.add(choice)
        draft.reasoned |= spent_on_reasoning(body)
        return draft.reply(_tokens(choice))

    def hide(self, body: Json, edits: Edits) -> None:
        for choice in as_objects(body.get("choices")):
            _hide_logprobs(choice, edits)
            message = self.message(choice)
            if text := as_text(message.get(self.text_key)):
                message[self.text_key] = edits.restored(text)

    def chunks(self, edits: Edits) -> ChunkReader:
        return _ChoiceChunks(self, edits)


def scores_prompt(request: Json) -> bool:
    """vLLM then replies with the prompt's own tokens, which the caller lines up with its text."""
    return request.get("prompt_logprobs") is not None


def output_literals(request: Json) -> list[str]:
    vllm = as_object(request.get("structured_outputs"))
    values = [request.get("stop")]
    for kind in ("choice", "regex", "grammar"):
        values += vllm.get(kind), request.get(f"guided_{kind}")
    return [text for value in values for text in [value, *as_list(value)] if isinstance(text, str)]


def output_schema(request: Json) -> Json | None:
    schema = (
        as_object(as_object(request.get("response_format")).get("json_schema")).get("schema")
        or as_object(request.get("structured_outputs")).get("json")  # vLLM's own two fields
        or request.get("guided_json")
    )
    return as_object(schema) or None


def _index(choice: Json) -> int:
    return as_count(choice.get("index"))


def _hide_logprobs(choice: Json, edits: Edits) -> bool:
    if "logprobs" not in edits.added or choice.get("logprobs") is None:
        return False
    choice["logprobs"] = None
    return True


def _tokens(choice: Json) -> Sequence[Token]:
    logprobs = as_object(choice.get("logprobs"))
    if "tokens" not in logprobs:  # the chat shape, which llama.cpp uses for completions too
        return as_objects(logprobs.get("content"))
    texts, values = as_list(logprobs["tokens"]), as_list(logprobs.get("token_logprobs"))
    tops = as_list(logprobs.get("top_logprobs")) or [None] * len(texts)
    return [
        {
            "token": text,
            "logprob": value,
            "top_logprobs": [{"token": t, "logprob": p} for t, p in as_object(top).items()],
        }
        for text, value, top in zip(texts, values, tops, strict=False)
    ]


class _Draft:
    """One choice, put together from its deltas. A whole choice is a single delta."""

    def __init__(self, dialect: ChoicesDialect, request: Json) -> None:
        self._dialect = dialect
        # An echoed prompt, with the answers of its examples, is no reply.
        self._readable = not request.get("echo")
        self._text = StringIO()
        self._calls: defaultdict[int, tuple[StringIO, StringIO]] = defaultdict(
            lambda: (StringIO(), StringIO())
        )
        self._refused = self._truncated = self.reasoned = False

    def add(self, choice: Json) -> None:
        message = self._dialect.message(choice)
        self._text.write(as_text(message.get(self._dialect.text_key)))
        if message.keys() <= _PLAIN_KEYS and not choice.get("finish_reason"):
            return
        if message.get("reasoning") or message.get("reasoning_content"):
            self.reasoned = True
        if message.get("refusal") or choice.get("finish_reason") == "content_filter":
            self._refused = True
        if choice.get("finish_reason") == "length":
            self._truncated = True
        calls = as_objects(message.get("tool_calls"))
        if message.get("function_call"):
            calls = calls or [{"function": message["function_call"]}]
        for place, call in enumerate(calls):
            function = as_object(call.get("function") or call.get("custom"))
            name, arguments = self._calls[as_count(call.get("index", place))]
            name.write(as_text(function.get("name")))
            arguments.write(as_text(function.get("arguments") or function.get("input")))

    def reply(self, tokens: Sequence[Token]) -> Reply:
        if not self._readable:
            return Reply()
        return Reply(
            text=self._text.getvalue(),
            tool_calls=[ToolCall(n.getvalue(), a.getvalue()) for n, a in self._calls.values()],
            tokens=tokens,
            refused=self._refused,
            truncated=self._truncated,
            reasoned=self.reasoned,
        )


class _ChoiceChunks(ChunkReader):
    def __init__(self, dialect: ChoicesDialect, edits: Edits) -> None:
        super().__init__(edits)
        self._dialect = dialect
        self._draft = _Draft(dialect, edits.asked)
        self._tokens = TokenLog()
        self._open: set[int] = set()
        self._ended: set[int] = set()
        self._restorers = defaultdict[int, LabelRestorer](lambda: LabelRestorer(edits.spellings))
        self._last: Json = {}

    def feed(self, event: Event, chunk: Json) -> list[Event]:
        if is_error(chunk):
            self.failed = True
            return [*self.leftover(), event]
        choices = as_objects(chunk.get("choices"))
        changed = False
        if chunk.get("usage"):
            self.usage = Usage.of(chunk)
            self._draft.reasoned |= spent_on_reasoning(chunk)
        if "stream_options" in self._edits.added and "usage" in chunk:
            if chunk.pop("usage") and not choices:
                return []
            changed = True
        for choice in choices:
            self._last = chunk
            self._follow(choice)
            changed |= _hide_logprobs(choice, self._edits) | self._restore(choice)
        return [event.with_data(encode(chunk)) if changed else event]

    def _follow(self, choice: Json) -> None:
        index = _index(choice)
        if index == 0 and self.analysing:
            self._draft.add(choice)
            if not self._tokens.full:
                self._tokens.extend(_tokens(choice))
        if choice.get("finish_reason"):
            self._ended.add(index)
            self._open.discard(index)
        elif index not in self._ended:
            self._open.add(index)
        self.finished = not self._open

    @property
    def all_finished(self) -> bool:
        asked = self._edits.asked
        prompts = sum(not isinstance(item, int) for item in as_list(asked.get("prompt")))
        wanted = (as_count(asked.get("n")) or 1) * (prompts or 1)
        return self.finished and len(self._ended) >= wanted

    def _restore(self, choice: Json) -> bool:
        if not self._edits.spellings:
            return False
        restorer = self._restorers[_index(choice)]
        message = self._dialect.message(choice)
        text = as_text(message.get(self._dialect.text_key))
        restored = restorer.feed(text) + (restorer.flush() if choice.get("finish_reason") else "")
        if restored == text:
            return False
        if message:
            message[self._dialect.text_key] = restored
        else:
            choice.update(self._dialect.choice(restored))
        return True

    def reply(self) -> Reply:
        return self._draft.reply(self._tokens.tokens())

    def leftover(self) -> list[Event]:
        if not self._edits.spellings:
            return []
        held = {index: restorer.flush() for index, restorer in self._restorers.items()}
        return [self._chunk(index, text) for index, text in held.items() if text]

    def blank(self) -> list[Event]:
        return [self._chunk(0, "")] if self._last else []

    def _chunk(self, index: int, text: str) -> Event:
        choice = {"index": index, **self._dialect.choice(text), "finish_reason": None}
        return Event.of(encode({**self._last, "choices": [choice]}))

    def error(self, envelope: Json) -> Event:
        return Event.of(encode(envelope))
