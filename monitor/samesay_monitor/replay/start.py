"""Plans a new run, or makes sure that an old one is being resumed as it was begun."""

from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from samesay.errors import SamesayError
from samesay_monitor.replay.folder import (
    MANIFEST,
    Manifest,
    read_manifest,
    write_manifest,
    write_trials,
)
from samesay_monitor.replay.planner import Planner
from samesay_monitor.replay.replanning import replanned


def open_run(folder: Path, planner: Planner, upstream: str) -> Manifest:
    if (folder / MANIFEST).exists():
        return _resumed(folder, planner)
    planner.default_model = default_model = cache(planner.default_model)
    trials, calls = write_trials(folder, planner.trials())
    if not trials:
        raise SamesayError(
            "There is nothing to ask: the files hold no items, apart from demonstrations and "
            "requests with side effects."
        )
    manifest = Manifest(
        samesay_version=version("samesay"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        upstream=upstream,
        recipe=planner.recipe,
        profile=planner.profile,
        default_model=default_model() if default_model.cache_info().currsize else None,
        trials=trials,
        calls=calls,
    )
    write_manifest(folder, manifest)
    return manifest


def _resumed(folder: Path, planner: Planner) -> Manifest:
    manifest = read_manifest(folder)
    before, now = (recipe.model_dump(mode="json") for recipe in (manifest.recipe, planner.recipe))
    if manifest.default_model and before == now:
        before["models"], now["models"] = manifest.default_model, planner.default_model()
    for key in before:
        if before[key] != now[key]:
            change = (
                ""
                if key in ("files", "demonstrations")
                else f" ({_shown(before[key])}, not {_shown(now[key])})"
            )
            raise SamesayError(
                f"{folder} was begun with other {key.replace('_', ' ')}{change}, so its replies "
                "cannot be reused. Repeat its command to resume it, or give --out a new folder."
            )
    if manifest.profile != planner.profile:  # the rest of a profile only changes how it is read
        manifest = manifest.model_copy(update={"profile": planner.profile})
        write_manifest(folder, manifest)
    planner.default_model = cache(planner.default_model)
    return replanned(folder, manifest, planner)


def _shown(value: object) -> str:
    text = " and ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return text or "none given"
