"""Gives every running generation one more token. Generations join and leave between steps."""

import torch
from torch import Tensor
from transformers import PreTrainedModel

from samesay.errors import SamesayError
from samesay_server.model.engine.batch import Batch, Past, Row, can_batch
from samesay_server.model.engine.generation import Generation, Prompt, Token
from samesay_server.model.engine.prefixes import Prefixes
from samesay_server.model.engine.sampling import sample
from samesay_server.model.engine.vocabulary import Vocabulary

# A pass has a fixed cost, that of reading the weights. Padding beyond this many tokens costs a CPU
# more than a second pass would.
MAX_PADDING = 32


class Runner:
    def __init__(self, model: PreTrainedModel, vocabulary: Vocabulary) -> None:
        if not can_batch(model):
            raise SamesayError(
                f"The local engine cannot run {model.name_or_path}, whose layers are not all "
                "plain attention. Serve it with vLLM."
            )
        self._model = model
        self._vocabulary = vocabulary
        self._prefixes = Prefixes()
        self.clear()

    def clear(self) -> None:
        """Frees what the generations so far have held."""
        self._batch: Batch | None = None
        self._members: list[Generation] = []
        self._joining: dict[Generation, Past] = {}

    @torch.inference_mode()
    def step(self, generations: list[Generation]) -> list[Token]:
        logits = self._continue([each for each in generations if each.output])
        logits |= self._start([each for each in generations if not each.output])
        return [sample(logits[each], each, self._vocabulary) for each in generations]

    def _continue(self, generations: list[Generation]) -> dict[Generation, Tensor]:
        if not generations:
            self.clear()
            return {}
        if self._batch and generations == self._members:
            self._batch.extend([each.output[-1:] for each in generations])
        else:
            self._batch = Batch(self._model, self._rows(generations))
            self._members = generations
        return dict(zip(generations, self._batch.logits.cpu(), strict=True))

    def _rows(self, generations: list[Generation]) -> list[Row]:
        pasts = dict(zip(self._members, self._batch.pasts(), strict=True)) if self._batch else {}
        pasts |= self._joining
        histories = {each: [*each.prompt, *each.output] for each in generations}
        return [Row(ids, pasts[each], len(ids) - 1) for each, ids in histories.items()]

    def _start(self, generations: list[Generation]) -> dict[Generation, Tensor]:
        logits: dict[Prompt, Tensor] = {}
        pasts: dict[Prompt, Past] = {}
        prompts = dict.fromkeys(each.prompt for each in generations)
        # Looked up afresh for each pass, since one prompt can supply the opening of the next.
        while unread := [self._prefixes.row(prompt) for prompt in prompts if prompt not in logits]:
            rows = _alike(unread)
            batch = Batch(self._model, rows)
            for row, scores, past in zip(rows, batch.logits.cpu(), batch.pasts(), strict=True):
                prompt = tuple(row.ids)
                logits[prompt], pasts[prompt] = scores, past
                self._prefixes.remember(prompt, past)
        self._joining = {each: pasts[each.prompt] for each in generations}
        return {each: logits[each.prompt] for each in generations}


def _alike(rows: list[Row]) -> list[Row]:
    """The rows with least to compute: as many as can share a pass without much padding."""
    rows = sorted(rows, key=lambda row: row.fresh)
    while sum(rows[-1].fresh - row.fresh for row in rows) > MAX_PADDING:
        rows.pop()
    return rows
