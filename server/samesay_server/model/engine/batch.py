"""Forward passes over rows of unequal length.

Rows are padded on the left and nowhere else, so all end in the last column and the distance
between two tokens is what it would be alone. Sliding-window attention depends on that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature

import torch
from torch import Tensor
from transformers import DynamicCache, PreTrainedModel
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

Past = list[Tensor]
"""One row's keys and values, alternating layer by layer, each of shape (heads, tokens, size)."""


@dataclass(frozen=True)
class Row:
    ids: Sequence[int]
    past: Past
    known: int
    """How many of `ids` the past is good for. At least the last is left to compute."""

    @property
    def fresh(self) -> int:
        return len(self.ids) - self.known


def can_batch(model: PreTrainedModel) -> bool:
    """Whether all that the model remembers is keys and values, which can be cut and padded."""
    layers = DynamicCache(config=model.config).layers
    return all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)


class Batch:
    def __init__(self, model: PreTrainedModel, rows: Sequence[Row]) -> None:
        self._model = model
        # Every row computes as many tokens as the neediest one, and takes the rest from its past.
        fresh = max(row.fresh for row in rows)
        self._lengths = [max(len(row.ids) - fresh, 0) for row in rows]
        self._cache = DynamicCache()
        # A model that knows the cache by its older name would ignore it under the newer, silently.
        is_older = "past_key_values" in signature(model.forward).parameters
        self._cache_keyword = "past_key_values" if is_older else "cache"
        if any(self._lengths):
            padded = _pad([row.past for row in rows], self._lengths)
            for layer, (keys, values) in enumerate(zip(padded[::2], padded[1::2], strict=True)):
                self._cache.update(keys, values, layer)
        self.extend([row.ids[-fresh:] for row in rows])

    def extend(self, ids: Sequence[Sequence[int]]) -> None:
        """Appends tokens to each row, and sets `logits` to those that follow each row's last."""
        device = self._model.device
        fresh = max(map(len, ids))
        self._lengths = [length + len(new) for length, new in zip(self._lengths, ids, strict=True)]
        width = self._cache.get_seq_length() + fresh
        lengths = torch.tensor(self._lengths, device=device)
        positions = torch.arange(-width, 0, device=device) + lengths[:, None]
        padded = [[0] * (fresh - len(new)) + [*new] for new in ids]
        output = self._model(
            input_ids=torch.tensor(padded, device=device),
            attention_mask=(positions >= 0).long(),
            position_ids=positions[:, -fresh:].clamp(min=0),
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_keyword: self._cache},
        )
        self.logits: Tensor = output.logits[:, -1].float()

    def keep(self, rows: Sequence[int]) -> None:
        """Drops every other row."""
        self._cache.batch_select_indices(torch.tensor(rows, device=self._model.device))
        self._lengths = [self._lengths[row] for row in rows]

    def pasts(self) -> list[Past]:
        """Each row's past without its padding, as views of the batch's memory."""
        tensors = [tensor for keys, values, *_ in self._cache for tensor in (keys, values)]
        return [
            [tensor[row, :, -length:] for tensor in tensors]
            for row, length in enumerate(self._lengths)
        ]


class Unbatched:
    """A `Batch` for models whose memory cannot be cut or padded: each step rereads each row."""

    def __init__(self, model: PreTrainedModel, prompts: Sequence[Sequence[int]]) -> None:
        self._model = model
        self._rows: list[list[int]] = [[] for _ in prompts]
        self.extend(prompts)

    def extend(self, ids: Sequence[Sequence[int]]) -> None:
        self._rows = [[*row, *new] for row, new in zip(self._rows, ids, strict=True)]
        self.logits = torch.stack([self._after(row) for row in self._rows])

    def keep(self, rows: Sequence[int]) -> None:
        self._rows = [self._rows[row] for row in rows]

    def _after(self, row: list[int]) -> Tensor:
        ids = torch.tensor([row], device=self._model.device)
        logits: Tensor = self._model(input_ids=ids, use_cache=False, logits_to_keep=1).logits
        return logits[0, -1].float()


def _pad(pasts: Sequence[Past], lengths: Sequence[int]) -> list[Tensor]:
    padded = [
        tensor.new_zeros(len(pasts), tensor.shape[0], max(lengths), tensor.shape[2])
        for tensor in max(pasts, key=len)
    ]
    for row, (past, length) in enumerate(zip(pasts, lengths, strict=True)):
        if length:
            for target, tensor in zip(padded, past, strict=True):
                target[row, :, -length:] = tensor[:, :length]
    return padded
