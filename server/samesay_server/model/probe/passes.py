"""Reads prompts together, and keeps each layer's output at their last token."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from samesay.errors import SamesayError
from samesay_server.model.engine.batch import Batch, Unbatched, can_batch
from samesay_server.model.engine.generation import Prompt
from samesay_server.model.openings import Openings


class Passes:
    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._layers = _layers_of(model)
        takes = signature(model.forward).parameters.keys()
        self._batches = bool(takes & {"cache", "past_key_values"}) and can_batch(model)
        self._openings = Openings(model)

    def start(self, prompts: Sequence[Prompt]) -> tuple[Batch | Unbatched, Tensor]:
        """The batch, ready for its first reply token, and the states: (prompts, layers, width)."""
        rows = self._openings.rows(prompts) if self._batches else None
        with self._watching() as outputs:
            batch = Batch(self._model, rows) if rows else Unbatched(self._model, prompts)
        states = torch.stack([torch.cat(layer) for layer in outputs], dim=1)
        return batch, states.float().cpu()

    @contextmanager
    def _watching(self) -> Iterator[list[list[Tensor]]]:
        """`output_hidden_states` would hold every token, and give the last layer after its norm."""
        outputs: dict[nn.Module, list[Tensor]] = {layer: [] for layer in self._layers}

        def keep(layer: nn.Module, _: Any, output: Any) -> None:
            states = output[0] if isinstance(output, tuple | list) else output
            if states.ndim != 3:
                raise _unreadable(self._model)
            outputs[layer].append(states[:, -1].clone())

        with ExitStack() as hooks:
            for layer in self._layers:
                hooks.enter_context(layer.register_forward_hook(keep))
            yield list(outputs.values())


def _layers_of(model: PreTrainedModel) -> nn.ModuleList:
    depth = model.config.get_text_config(decoder=True).num_hidden_layers
    for module in model.get_decoder().modules():  # type: ignore[no-untyped-call]
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise _unreadable(model)


def _unreadable(model: PreTrainedModel) -> SamesayError:
    return SamesayError(
        f"Cannot probe {model.name_or_path}: it is not a stack of layers that each give one "
        "vector for a token."
    )
