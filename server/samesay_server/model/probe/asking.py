"""Puts a file's items to a model in every format, and says what was seen inside and out."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from transformers import PreTrainedModel

from samesay.answers import Reading
from samesay.errors import SamesayError
from samesay.formats import CANONICAL, FORMATS
from samesay.policy.gate import gaps
from samesay.wire.dialect import TOP_LOGPROBS
from samesay_server.model.adapters import Adapter
from samesay_server.model.decoding import calls_of, decode, reader_of
from samesay_server.model.engine import onednn
from samesay_server.model.probe.passes import Passes
from samesay_server.model.probe.tally import Observation, Sureness
from samesay_server.model.prompts import Item

MAX_TOKENS = 128  # for a request with no limit of its own

# Tokens to a pass, padding included. A CPU gains nothing from more than one item at a time.
_GPU_TOKENS = 16_384


def prepare(model: PreTrainedModel, adapter: Adapter | None) -> None:
    if adapter:
        from samesay_server.model.engine import lora  # peft is an extra of its own

        lora.apply(model, adapter)
    onednn.pack(model)


def observe(
    model: PreTrainedModel, items: Iterable[Item], batch_tokens: int | None = None
) -> Iterator[Observation]:
    if batch_tokens is None:
        batch_tokens = _GPU_TOKENS if model.device.type == "cuda" else 0
    passes = Passes(model)
    for batch in _batches(items, batch_tokens):
        try:
            yield from _observe(passes, batch)
        except torch.OutOfMemoryError:
            raise SamesayError(
                f"The GPU ran out of memory at item {batch[0].id}. Leave out the longest prompts, "
                "or use the CPU by setting CUDA_VISIBLE_DEVICES to nothing."
            ) from None


def _batches(items: Iterable[Item], tokens: int) -> Iterator[list[Item]]:
    batch: list[Item] = []
    for item in items:
        width = max(len(one.tokens(number)) for one in (*batch, item) for number in FORMATS)
        too_wide = width * len(FORMATS) * (len(batch) + 1) > tokens
        if batch and too_wide:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


@torch.inference_mode()
def _observe(passes: Passes, items: Sequence[Item]) -> list[Observation]:
    calls = [calls_of(item, FORMATS, item.cap or MAX_TOKENS, TOP_LOGPROBS) for item in items]
    rows = [call for by_format in calls for call in by_format.values()]
    batch, states = passes.start([call.prompt for call in rows])
    if not states.isfinite().all():
        raise SamesayError(f"The model's hidden states overflowed at item {items[0].id}.")
    decode(batch, rows)
    observations = []
    for item, by_format in zip(items, calls, strict=True):
        row_of = {call.prompt: rows.index(call) for call in by_format.values()}
        places = [row_of[item.tokens(number)] for number in FORMATS]
        reader = reader_of(item, by_format)
        readings = [reader.read(rows[place].reply) for place in places]
        answers = [reading.answer for reading in readings]
        sureness = _sureness(readings[CANONICAL])
        observations.append(Observation(states[places].numpy(), places, answers, sureness))
    return observations


def _sureness(reading: Reading) -> Sureness | None:
    if reading.confidence is None:
        return None
    return Sureness(reading.confidence, min(gaps(reading).values()))
