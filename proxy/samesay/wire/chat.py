"""/v1/chat/completions"""

from samesay.wire.choices import ChoicesDialect, output_literals, output_schema, scores_prompt
from samesay.wire.codec import Json, as_object, as_objects
from samesay.wire.dialect import TOP_LOGPROBS, Slot, Traits, message_slots
from samesay.wire.effects import declared_tools, may_act


class Chat(ChoicesDialect):
    route = "chat"
    path = "/chat/completions"
    prompt_key = "messages"
    cap_key = "max_completion_tokens"
    text_key = "content"

    def slots(self, request: Json) -> list[Slot]:
        if scores_prompt(request) or request.get("echo"):  # the prompt is part of the reply
            return []
        return list(message_slots(request.get("messages"), "messages"))

    def traits(self, request: Json) -> Traits:
        tools = declared_tools(request)
        return Traits(
            literals=output_literals(request),
            schema=output_schema(request),
            tools=[as_object(tool.get("function") or tool.get("custom")) for tool in tools]
            + as_objects(request.get("functions")),
            side_effects=may_act(request, tools),
        )

    def logprobs(self, request: Json) -> Json:
        if request.get("logprobs") or request.get("top_logprobs") or request.get("echo"):
            return {}
        return {"logprobs": True, "top_logprobs": TOP_LOGPROBS}

    def unstored(self, request: Json) -> Json:
        return {"store": False}

    def message(self, choice: Json) -> Json:
        return as_object(choice.get("message") or choice.get("delta"))

    def choice(self, text: str) -> Json:
        return {"delta": {"content": text}}


CHAT = Chat()
