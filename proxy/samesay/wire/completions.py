"""/v1/completions"""

from samesay.formats import Passage
from samesay.wire.choices import ChoicesDialect, output_literals, output_schema, scores_prompt
from samesay.wire.codec import Json, as_list
from samesay.wire.dialect import TOP_LOGPROBS, Slot, Traits
from samesay.wire.effects import declared_tools, may_act


class Completions(ChoicesDialect):
    route = "completions"
    path = "/completions"
    prompt_key = "prompt"
    cap_key = "max_tokens"
    text_key = "text"

    def slots(self, request: Json) -> list[Slot]:
        # An echoed prompt is part of the reply, and a suffix has to fit the prompt's last byte.
        editable = not (request.get("echo") or request.get("suffix") or scores_prompt(request))
        prompt = request.get("prompt")
        if isinstance(prompt, str):
            return [Slot(("prompt",), Passage(prompt, 0, editable))]
        return [
            Slot(("prompt", index), Passage(text, index, editable))
            for index, text in enumerate(as_list(prompt))
            if isinstance(text, str)
        ]

    def traits(self, request: Json) -> Traits:
        return Traits(
            literals=output_literals(request),
            schema=output_schema(request),
            side_effects=may_act(request, declared_tools(request)),
            several_prompts=len(as_list(request.get("prompt"))) > 1,
        )

    def logprobs(self, request: Json) -> Json:
        if request.get("logprobs") is not None or request.get("echo"):
            return {}
        return {"logprobs": TOP_LOGPROBS}

    def unstored(self, request: Json) -> Json:
        return {}

    def message(self, choice: Json) -> Json:
        return choice

    def choice(self, text: str) -> Json:
        return {"text": text}


COMPLETIONS = Completions()
