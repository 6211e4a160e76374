"""Two runs, item by item."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from typing import TextIO

from samesay.errors import SamesayError
from samesay.formats import FormatSet
from samesay_monitor.report.estimates import Estimate, Mean
from samesay_monitor.report.flips import Sample
from samesay_monitor.report.pairing import Entry, Shelf, paired_groups, paired_items, shelve
from samesay_monitor.report.scores import PairedTally, Scores
from samesay_monitor.report.strict import strict_consistency
from samesay_monitor.trials import Group, Source


@dataclass(frozen=True, slots=True)
class Changed:
    id: str
    gold: str | None
    answers: tuple[str | None, str | None]
    consistent: tuple[bool | None, bool | None]
    incomplete: tuple[bool, bool]  # some format lacks an answer


@dataclass(slots=True)
class Counts:
    paired: int = 0
    only_before: int = 0
    only_after: int = 0
    unfinished: int = 0  # paired, and left out because a call is missing
    other_gold: int = 0
    changed: int = 0  # in answer or consistency
    became_right: int = 0
    became_wrong: int = 0
    became_consistent: int = 0
    became_inconsistent: int = 0
    became_unchecked: int = 0
    # The items that have an answer in every format, in each run.
    complete_before: int = 0
    complete_after: int = 0

    def add(self, old: Entry, new: Entry) -> None:
        self.other_gold += None not in (old.gold, new.gold) and old.gold != new.gold
        if old.asked and new.asked and None not in (old.gold, new.gold):
            was_right, is_right = old.answer == old.gold, new.answer == new.gold
            self.became_right += is_right and not was_right
            self.became_wrong += was_right and not is_right
        move = old.score.setwise, new.score.setwise
        self.became_consistent += move == (0, 1)
        self.became_inconsistent += move == (1, 0)
        self.became_unchecked += move[0] is not None and move[1] is None
        self.complete_before += old.standing in ("consistent", "inconsistent")
        self.complete_after += new.standing in ("consistent", "inconsistent")


@dataclass(frozen=True, slots=True)
class GroupComparison:
    groups: tuple[Group, Group]
    counts: Counts
    before: Scores
    after: Scores
    change: Scores
    answer_changed: Estimate | None  # in the canonical format
    changed_items: list[Changed]  # a sample


@dataclass(frozen=True, slots=True)
class Unpaired:
    group: Group
    items: int


@dataclass(frozen=True, slots=True)
class Strict:
    group: Group
    strict: Estimate | None
    incomplete_items: int


@dataclass(frozen=True, slots=True)
class Comparison:
    before: str
    after: str
    format_set: FormatSet
    pairs: list[GroupComparison]
    # The groups that have no counterpart.
    only_before: list[Unpaired]
    only_after: list[Unpaired]
    strict_after: list[Strict]  # of the whole second run, paired or not


def compare_runs(before: Source, after: Source, out: TextIO | None = None) -> Comparison:
    """Every changed item is written to `out`, if that is given."""
    with closing(sqlite3.connect("")) as database:  # a temporary file
        old, new = shelve(database, "earlier", before), shelve(database, "later", after)
        if old.sizes and new.sizes and old.format_set != new.format_set:
            raise SamesayError(
                f"{before.name} has the {old.format_set} set of formats, and {after.name} the "
                f"{new.format_set} set. More formats find more flips, so the two do not compare. "
                "Replay both with the same --formats."
            )
        pairs = [
            _compare(groups, paired_items(database, old, new, groups), old, new, out)
            for groups in paired_groups(old.sizes, new.sizes)
        ]
    if not any(pair.counts.paired for pair in pairs):
        raise SamesayError(
            f"{before.name} and {after.name} have no item in common. "
            "Items pair by id, and by dataset, model and strategy where a run has several."
        )
    alone = (
        _unpaired(old, [p.groups[0] for p in pairs]),
        _unpaired(new, [p.groups[1] for p in pairs]),
    )
    strict = [
        Strict(group, strict_consistency(standings), standings["incomplete"])
        for group, standings in sorted(new.standings.items())
    ]
    return Comparison(before.name, after.name, new.format_set, pairs, *alone, strict)


def _unpaired(shelf: Shelf, paired: list[Group]) -> list[Unpaired]:
    return [Unpaired(*entry) for entry in sorted(shelf.sizes.items()) if entry[0] not in paired]


def _compare(
    groups: tuple[Group, Group],
    items: Iterable[tuple[Entry, Entry]],
    before: Shelf,
    after: Shelf,
    out: TextIO | None,
) -> GroupComparison:
    counts, scores, answer_changed = Counts(), PairedTally(), Mean()
    sample: Sample[Changed] = Sample()
    for old, new in items:
        counts.paired += 1
        if old.unfinished or new.unfinished:
            counts.unfinished += 1
            continue
        counts.add(old, new)
        scores.add(old.score, new.score)
        other_answer = old.answer != new.answer if old.asked and new.asked else None
        # Two replies that hold no answer do not agree.
        answer_changed.add(None if old.answer is None and new.answer is None else other_answer)
        if other_answer or (old.score.setwise, old.standing) != (new.score.setwise, new.standing):
            sample.offer(partial(_changed, old, new))
            if out:
                line = {**asdict(_changed(old, new)), "groups": [asdict(one) for one in groups]}
                out.write(json.dumps(line) + "\n")
    counts.changed = sample.count
    counts.only_before = before.sizes[groups[0]] - counts.paired
    counts.only_after = after.sizes[groups[1]] - counts.paired
    paired = scores.result()
    figures = paired.before, paired.after, paired.change, answer_changed.result()
    return GroupComparison(groups, counts, *figures, sample.result())


def _changed(old: Entry, new: Entry) -> Changed:
    was, now = (
        None if one.score.setwise is None else bool(one.score.setwise) for one in (old, new)
    )
    incomplete = old.standing == "incomplete", new.standing == "incomplete"
    return Changed(new.id, new.gold, (old.answer, new.answer), (was, now), incomplete)
