"""One run on a loaded model: label, measure, train, and measure again."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import PreTrainedModel

from samesay.errors import SamesayError
from samesay_monitor.files import replacing
from samesay_server.model.align.asking import Asked, Asker, Progress
from samesay_server.model.align.collapse import collapse
from samesay_server.model.align.examples import Example, ask_for_labels, examples
from samesay_server.model.align.figures import cells
from samesay_server.model.align.results import Results
from samesay_server.model.align.schedule import Schedule
from samesay_server.model.align.settings import Method, Settings
from samesay_server.model.align.split import Split, measured_formats
from samesay_server.model.align.training import Trainer
from samesay_server.model.prompts import Item

CHECKPOINT_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Outcome:
    results: Results
    adapted: Any  # a PEFT model
    before: list[Asked]  # of the held-out items
    after: list[Asked]


def run(
    model: PreTrainedModel,
    split: Split,
    settings: Settings,
    progress: Progress,
    memory: Path,
    checkpoint: Path | None = None,
) -> Outcome:
    """Changes `model`. The folder `memory` keeps the base model's replies."""
    settings = replace(settings, method=_method(split.train, settings.method))
    asker = Asker(model, settings.max_tokens, progress)
    base = replace(asker, memory=memory)
    labelling = ask_for_labels(base, split.train, settings)
    schedule = Schedule(split.train, examples(split.train, labelling, settings), settings)
    taught = schedule.taught()
    seen = [split.train[example.item] for example in taught[: settings.seen_items]]
    formats = measured_formats(settings)
    seen_before = base.ask("Before, on seen items", seen, formats)
    before = base.ask("Before, on unseen items", split.held_out, formats)

    trainer = Trainer(model, schedule, settings)
    _train(trainer, schedule.steps, progress, checkpoint)
    trainer.adapted.merge_adapter()  # as the engine does; the adapter's own weights stay
    seen_after = asker.ask("After, on seen items", seen, formats)
    after = asker.ask("After, on unseen items", split.held_out, formats)

    answers = [example.answer for example in taught]
    results = Results(
        settings,
        model.device.type,
        formats,
        dict(Counter(answers).most_common()),
        _label_accuracy(taught, labelling) if settings.method is Method.UNLABELLED else None,
        trainer.losses,
        cells("seen", seen_before, seen_after) + cells("unseen", before, after),
        collapse(seen_before + before, seen_after + after, answers, seen=len(seen)),
    )
    return Outcome(results, trainer.adapted, before, after)


def _method(items: Sequence[Item], named: Method | None) -> Method:
    with_gold = sum(item.gold is not None for item in items)
    if named is None:
        return Method.ALIGNED if 2 * with_gold > len(items) else Method.UNLABELLED
    if named is not Method.UNLABELLED and not with_gold:
        raise SamesayError(
            f"The method {named} needs gold answers, and the file has none. "
            f"Use --method {Method.UNLABELLED}."
        )
    return named


def _train(trainer: Trainer, steps: int, progress: Progress, checkpoint: Path | None) -> None:
    if checkpoint and checkpoint.exists():
        try:
            trainer.restore(torch.load(checkpoint, map_location="cpu", weights_only=True))
        except Exception as error:  # Each kind of damage has an exception of its own.
            raise SamesayError(f"{checkpoint} is damaged. Delete it to train afresh.") from error
    saved = time.monotonic()
    with progress("Training", len(trainer.losses), steps) as advance:
        for _ in trainer.train():
            due = len(trainer.losses) == steps or time.monotonic() - saved >= CHECKPOINT_SECONDS
            if checkpoint and due:
                with replacing(checkpoint) as file:
                    file.write(_serialized(trainer.state()))
                saved = time.monotonic()
            advance()


def _serialized(state: dict[str, Any]) -> bytes:
    """In memory, since torch would hide a full disk behind an error of its own."""
    torch.save(state, buffer := BytesIO())
    return buffer.getvalue()


def _label_accuracy(taught: Sequence[Example], labelling: Sequence[Asked]) -> float | None:
    pairs = ((example.answer, labelling[example.item].gold) for example in taught)
    marks = [answer.casefold() == gold.casefold() for answer, gold in pairs if gold is not None]
    return fmean(marks) if marks else None
