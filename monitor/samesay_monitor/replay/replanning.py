"""Carries a run over from a samesay that wrote its prompts in another way.

Replies to two spellings of one format must never meet in a trial. So a finished trial stays as it
is, and an unfinished one keeps its replies only if its remaining calls would match them.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from samesay.wire import DIALECTS
from samesay.wire.codec import encode
from samesay_monitor.files import replacing
from samesay_monitor.replay.folder import (
    FORMAT_VERSION,
    REPLIES,
    Manifest,
    Replies,
    read_trials,
    rewriting,
    write_manifest,
    write_trials,
)
from samesay_monitor.replay.plan import PlannedTrial
from samesay_monitor.replay.planner import Planner


def replanned(folder: Path, manifest: Manifest, planner: Planner) -> Manifest:
    """Leaves the folder alone unless a call that is still to be made needs a new plan."""
    replies = Replies(folder, manifest.calls)

    if all(_can_go_on(trial, planner) for trial in _unfinished(manifest, replies)):
        return manifest
    with rewriting(folder) as staged:
        replies.path.touch(0o600)
        with replacing(staged / REPLIES) as log:
            count, calls = write_trials(staged, _carried_over(manifest, replies, planner, log))
        changes = {"format_version": FORMAT_VERSION, "trials": count, "calls": calls}
        manifest = manifest.model_copy(update=changes)
        write_manifest(staged, manifest)
    return manifest


def _carried_over(
    manifest: Manifest, replies: Replies, planner: Planner, log: BinaryIO
) -> Iterator[PlannedTrial]:
    """The trials of the new plan. The replies that they keep go to `log`, under new numbers."""
    # A logged request is read from its file again: the stored one may hold the rest of its row.
    logged = {_key(trial) for trial in _unfinished(manifest, replies) if not trial.task}
    reread = (trial for trial in (planner.trials() if logged else ()) if _key(trial) in logged)
    upcoming, first = next(reread, None), 0
    with replies.path.open("rb") as old_log:
        for old, numbers in read_trials(replies.path.parent, manifest):
            if (stored := _stored(replies, numbers)) == len(numbers):
                new = old
            elif old.task:
                new = old.with_formats(planner.profile)
            elif upcoming and _key(upcoming) == _key(old):
                new, upcoming = upcoming, next(reread, None)
            else:
                continue  # it has side effects
            # A sample's seed is its call's number, so after a shift two could get the same.
            reseeded = old.samples and first != numbers.start
            if new is old or (stored and not reseeded and _asks_the_same(old, new, planner)):
                for place, number in enumerate(numbers, start=first):
                    if record := replies.read(old_log, number):
                        log.write(encode(record | {"call": place}) + b"\n")
            elif stored:
                planner.outdated += 1
            first += len(new.calls())
            yield new


def _unfinished(manifest: Manifest, replies: Replies) -> Iterator[PlannedTrial]:
    for trial, numbers in read_trials(replies.path.parent, manifest):
        if _stored(replies, numbers) < len(numbers):
            yield trial


def _stored(replies: Replies, numbers: range) -> int:
    return replies.states.count(Replies.STORED, numbers.start, numbers.stop)


def _can_go_on(trial: PlannedTrial, planner: Planner) -> bool:
    is_safe = not DIALECTS[trial.route].traits(trial.request).side_effects
    return bool(trial.prompts_hash) and is_safe and trial.is_current(planner.profile)


def _asks_the_same(old: PlannedTrial, new: PlannedTrial, planner: Planner) -> bool:
    return (old.route, old.request) == (new.route, new.request) and old.is_current(planner.profile)


def _key(trial: PlannedTrial) -> tuple[str, str, str]:
    return trial.dataset, trial.model, trial.id
