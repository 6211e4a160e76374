"""Loads a causal language model and its tokenizer onto the best device at hand."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import GatedRepoError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from samesay.errors import SamesayError
from samesay_server.model.adapters import CONFIG

_MAX_FLOAT32_PARAMETERS = 2e9  # on a GPU that does not say how much memory it has


def load(name: str, *, float32: bool = False) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """`name` is a Hugging Face Hub name or a folder. Code that comes with a model is never run."""
    device = best_device()
    # Half precision rounds enough to flip a close answer, so it is kept only to save memory.
    dtype = torch.float32 if float32 or device.type == "cpu" else "auto"
    config = _find(name)
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model: Any = AutoModelForCausalLM.from_pretrained(
            name, config=config, dtype=dtype, trust_remote_code=False
        )
        model.to(device)
        return (model.float() if _fits_in_float32(model) else model).eval(), tokenizer
    except Exception as error:  # Each file format and device has exceptions of its own.
        raise SamesayError(f"Cannot load the model {name!r}: {first_line(error)}") from error


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def _fits_in_float32(model: PreTrainedModel) -> bool:
    most = _MAX_FLOAT32_PARAMETERS
    if model.device.type == "cuda":
        most = torch.cuda.mem_get_info(model.device)[0] / 8  # half of what is free
    return model.num_parameters() <= most and not getattr(model, "is_quantized", False)


def _find(name: str) -> Any:
    try:
        return AutoConfig.from_pretrained(name, trust_remote_code=False)
    except Exception as error:
        if isinstance(error.__cause__, GatedRepoError):
            reason = "it is gated. Accept its terms on the Hugging Face Hub, then set HF_TOKEN."
        elif isinstance(error, OSError) and not Path(name).is_dir():
            reason = (
                "it is not a folder, and the Hugging Face Hub did not supply it. "
                "Check the name and the network; a private model needs HF_TOKEN."
            )
        elif Path(name, CONFIG).is_file():
            reason = "it is an adapter, which goes after --adapter."
        else:
            reason = first_line(error)
        raise SamesayError(f"Cannot load the model {name!r}: {reason}") from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
