"""Reads once what a batch's prompts open with, which is often what the last batch opened with."""

from collections.abc import Sequence
from itertools import takewhile

from transformers import PreTrainedModel

from samesay_server.model.engine.batch import Batch, Past, Row
from samesay_server.model.engine.generation import Prompt


class Openings:
    """Good only while the model's weights stay as they are."""

    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._opening: Prompt = ()
        self._past: Past = []

    def rows(self, prompts: Sequence[Prompt]) -> list[Row]:
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        opening = tuple(ids[0] for ids in takewhile(lambda ids: len(set(ids)) == 1, columns))
        if opening != self._opening[: len(opening)]:
            self._past = Batch(self._model, [Row(opening, [], 0)]).pasts()[0]
            self._opening = opening
        return [Row(prompt, self._past, len(opening)) for prompt in prompts]
