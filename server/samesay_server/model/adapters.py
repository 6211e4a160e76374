"""A LoRA adapter's folder, checked before anything slow starts. It needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveInt, ValidationError

from samesay.errors import SamesayError, explain

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"


class _Config(BaseModel):
    peft_type: Literal["LORA"]
    base_model_name_or_path: str | None = None
    r: PositiveInt
    rank_pattern: dict[str, PositiveInt] | None = None


@dataclass(frozen=True, slots=True)
class Adapter:
    folder: Path
    model: str  # the base model to load it on
    rank: int


def find_adapter(folder: Path, model: str | None) -> Adapter:
    """Without `model`, the base is the one that the adapter was trained on."""
    config = _read_config(folder)
    base = config.base_model_name_or_path
    if model and base and _short_name(model) != _short_name(base):
        raise SamesayError(
            f"The adapter in {folder} was trained on {base}, not on {model}. Leave out --model, "
            f"or if the weights are the same, change base_model_name_or_path in {CONFIG}."
        )
    if not (model := model or base):
        raise SamesayError(f"{folder / CONFIG} names no base model. Name it with --model.")
    return Adapter(folder.resolve(), model, max([config.r, *(config.rank_pattern or {}).values()]))


def _read_config(folder: Path) -> _Config:
    try:
        if not folder.is_dir():
            raise SamesayError(f"The adapter {folder} is not a folder.")
        for name in (CONFIG, WEIGHTS):
            if not (folder / name).is_file():
                raise SamesayError(
                    f"{folder} holds no adapter: {name} is missing. "
                    "`samesay align` writes one only when its run has ended well."
                )
        return _Config.model_validate_json((folder / CONFIG).read_bytes())
    except OSError as error:
        raise SamesayError(f"Cannot read the adapter in {folder}: {error.strerror}.") from None
    except ValidationError as error:
        raise SamesayError(f"{folder / CONFIG} is not a LoRA adapter's: {explain(error)}") from None


def _short_name(model: str) -> str:
    """What a Hub name shares with a copy of the model, and with its place in the Hub's cache."""
    path = Path(model).resolve() if Path(model).is_dir() else Path(model)
    if path.parent.name == "snapshots":
        return path.parent.parent.name.rpartition("--")[2].casefold()
    return path.name.casefold()
