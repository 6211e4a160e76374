"""Puts a LoRA adapter on the engine's model."""

from typing import Any

import torch
from peft import PeftConfig, get_peft_model, set_peft_model_state_dict
from safetensors.torch import load_file
from transformers import PreTrainedModel

from samesay.errors import SamesayError
from samesay_server.model.adapters import WEIGHTS, Adapter
from samesay_server.model.weights import first_line


def apply(model: PreTrainedModel, adapter: Adapter) -> None:
    """Changes the model in place."""
    refusal = f"Cannot load the adapter in {adapter.folder} on {adapter.model}"
    try:
        config = PeftConfig.from_pretrained(str(adapter.folder))
        config.base_model_name_or_path = None  # checked already, and peft would warn of a copy
        adapted: Any = get_peft_model(model, config)
        keys: Any = set_peft_model_state_dict(adapted, load_file(adapter.folder / WEIGHTS))
    except Exception as error:  # Each file format and kind of misfit has exceptions of its own.
        misfit = "size mismatch" in str(error)
        reason = "its layers have other sizes." if misfit else first_line(error)
        raise SamesayError(f"{refusal}: {reason}") from error
    # peft lets an adapter for a model of another depth load in part.
    if keys.unexpected_keys or any("lora_" in key for key in keys.missing_keys):
        raise SamesayError(f"{refusal}: it was made for other layers.")
    # Merged, it costs no time. In half precision, rounding would lose much of it.
    if model.dtype == torch.float32:
        adapted.merge_and_unload()
    model.eval()  # type: ignore[no-untyped-call]
