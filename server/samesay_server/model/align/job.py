"""From a user's file and a model's name to a finished folder."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch

from samesay.errors import SamesayError
from samesay.formats import FORMATS
from samesay.profile import Profile
from samesay.wire.codec import Json
from samesay_monitor.replay.planner import digest
from samesay_server.model import weights
from samesay_server.model.align.asking import Progress
from samesay_server.model.align.folder import opened
from samesay_server.model.align.results import Results
from samesay_server.model.align.run import run
from samesay_server.model.align.settings import Settings
from samesay_server.model.align.split import split, unseen_formats
from samesay_server.model.engine.vocabulary import Vocabulary
from samesay_server.model.prompts import Prompts


def align(
    file: Path,
    out: Path,
    name: str,
    settings: Settings,
    profile: Profile,
    progress: Progress,
    say: Callable[[str], None],
) -> tuple[Results, Json]:
    """The results, and their record as it stands in the folder."""
    # The adapter names its base, and has to find it from any working directory.
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    reading = profile.model_dump(mode="json", include={"answer", "labels", "vary"})
    with opened(
        out, {"file": digest(file), "model": name, **reading, **asdict(settings)}
    ) as folder:
        if results := folder.finished():
            return results, folder.record(results)
        folder.begin()
        model, tokenizer = weights.load(name, float32=True)
        formats = [*FORMATS, *unseen_formats(settings.unseen_formats)]
        prompts = Prompts(file, Vocabulary(model, tokenizer), profile, settings.limit, formats)
        items = split(prompts, settings)
        if note := prompts.note():
            say(note)
        try:
            outcome = run(model, items, settings, progress, folder.work, folder.state)
        except torch.OutOfMemoryError:
            raise SamesayError(
                "The device ran out of memory. Use shorter prompts, a smaller --batch-items "
                "or a smaller model."
            ) from None
        folder.finish(outcome.results, outcome.adapted)
        return outcome.results, folder.record(outcome.results)
