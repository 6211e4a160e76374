"""The training loop. A step's batch depends only on the seed and the step's number."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from samesay.errors import SamesayError
from samesay_server.model.align.losses import loss_of
from samesay_server.model.align.schedule import Lesson, Schedule
from samesay_server.model.align.settings import Settings

_WARM_UP = 0.1


class Trainer:
    """Puts an adapter into `model`, in place."""

    def __init__(self, model: PreTrainedModel, schedule: Schedule, settings: Settings) -> None:
        torch.manual_seed(settings.seed)
        self.adapted: Any = get_peft_model(model, _lora(model, settings))
        self.losses: list[float] = []
        self.adapted.eval()  # dropout would make one item's formats differ by chance
        self._model = model
        self._schedule = schedule
        self._settings = settings
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(self._weights, weight_decay=0)

    def train(self) -> Iterator[None]:
        """Yields after each of the remaining steps."""
        for lessons in islice(self._schedule, len(self.losses), None):
            with _fast_products(self._model.device):
                self._step(lessons)
            yield

    def state(self) -> dict[str, Any]:
        weights = [weight.detach() for weight in self._weights]
        return {"weights": weights, "moments": self._optimizer.state_dict(), "losses": self.losses}

    @torch.no_grad()
    def restore(self, state: dict[str, Any]) -> None:
        for weight, saved in zip(self._weights, state["weights"], strict=True):
            weight.copy_(saved)
        self._optimizer.load_state_dict(state["moments"])
        self.losses = state["losses"]

    def _step(self, lessons: Sequence[Lesson]) -> None:
        step, steps, settings = len(self.losses), self._schedule.steps, self._settings
        pace = min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        self._optimizer.param_groups[0]["lr"] = settings.learning_rate * pace
        with torch.autocast("cpu", torch.bfloat16, enabled=_has_fast_bfloat16(self._model.device)):
            loss = loss_of(self._model, lessons, settings)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        if not math.isfinite(value := loss.item()):
            raise SamesayError(f"Training diverged at step {step + 1}. Lower --learning-rate.")
        self.losses.append(value)


def _lora(model: PreTrainedModel, settings: Settings) -> LoraConfig:
    head = model.get_output_embeddings()  # type: ignore[no-untyped-call]
    linear = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D) and module is not head
    }
    attention = [name for name in linear if "attn" in name or "attention" in name]
    chosen = attention if attention and settings.modules == "attention" else list(linear)
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.rank,
        lora_alpha=2 * settings.rank,
        target_modules=sorted({name.rpartition(".")[2] for name in chosen}),
        fan_in_fan_out=isinstance(linear[chosen[0]], Conv1D),
    )


def _has_fast_bfloat16(device: torch.device) -> bool:
    """It halves a step's time on a CPU that has the instructions. Others only emulate it."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def _fast_products(device: torch.device) -> Iterator[None]:
    """TF32 on a GPU, for training alone: such rounding could pass for a flip."""
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if device.type == "cuda" else precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(precision)
