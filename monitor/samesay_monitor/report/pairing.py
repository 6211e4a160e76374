"""Pairs the items of two runs, whatever their order. They wait on disk meanwhile."""

import hashlib
import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from samesay.formats import CANONICAL, FormatSet
from samesay_monitor.datasets.ids import is_positional
from samesay_monitor.report.scores import Score, replied, score
from samesay_monitor.report.strict import Standing, standing
from samesay_monitor.trials import Group, Source, Trial


class Entry(NamedTuple):
    id: str
    gold: str | None
    asked: bool  # there is a reply to the canonical prompt
    answer: str | None  # in that reply
    unfinished: bool
    standing: Standing
    score: Score


@dataclass(slots=True)
class Shelf:
    """One run's items."""

    table: str
    format_set: FormatSet = "study"
    numbers: dict[Group, int] = field(default_factory=dict)
    sizes: Counter[Group] = field(default_factory=Counter)
    standings: defaultdict[Group, Counter[Standing]] = field(
        default_factory=lambda: defaultdict(Counter)
    )


def shelve(database: sqlite3.Connection, table: str, source: Source) -> Shelf:
    shelf = Shelf(table)

    def rows() -> Iterator[tuple[int, str, str, str]]:
        for trial in source.trials():
            entry = _entry(trial)
            shelf.format_set = trial.format_set
            shelf.sizes[trial.group] += 1
            shelf.standings[trial.group][entry.standing] += 1
            number = shelf.numbers.setdefault(trial.group, len(shelf.numbers))
            yield number, json.dumps(trial.id), _identity(trial), json.dumps(entry)

    database.execute("CREATE TABLE incoming (part, id, identity, entry)")
    database.executemany("INSERT INTO incoming VALUES (?, ?, ?, ?)", rows())
    # An id that occurs twice pairs first with first, and second with second.
    database.executescript(f"""
        CREATE TABLE {table} AS SELECT *, rowid AS place,
            row_number() OVER (PARTITION BY part, id ORDER BY rowid) AS turn,
            row_number() OVER (PARTITION BY part, identity ORDER BY rowid) AS copy FROM incoming;
        CREATE INDEX {table}_key ON {table} (part, id, turn);
        CREATE INDEX {table}_identity ON {table} (part, identity, copy);
        DROP TABLE incoming;
    """)
    return shelf


def _identity(trial: Trial) -> str:
    """The id, unless that is only a position in a file."""
    if not (trial.prompt and is_positional(trial.id)):
        return json.dumps(trial.id)
    return hashlib.blake2b(json.dumps(trial.prompt(CANONICAL)).encode(), digest_size=16).hexdigest()


def _entry(trial: Trial) -> Entry:
    replies, canonical = replied(trial), trial.formats.get(CANONICAL)
    item = score([seen.reading.answer for seen in replies.values()], trial.gold)
    asked = canonical is not None and not canonical.failed
    answer = canonical.reading.answer if canonical else None
    unfinished = len(replies) < len(trial.distinct)
    return Entry(trial.id, trial.gold, asked, answer, unfinished, standing(trial), item)


def paired_items(
    database: sqlite3.Connection, before: Shelf, after: Shelf, groups: tuple[Group, Group]
) -> Iterator[tuple[Entry, Entry]]:
    """A position outlives an edit of the prompt, and says nothing once any line has moved."""
    parts = before.numbers[groups[0]], after.numbers[groups[1]]

    def join(keys: str, rest: str) -> sqlite3.Cursor:
        query = f"""
            SELECT a.entry, b.entry FROM {before.table} a JOIN {after.table} b USING ({keys})
            WHERE a.part = ? AND b.part = ? {rest}
        """
        return database.execute(query, parts)

    moved = join("identity, copy", "AND a.id != b.id LIMIT 1").fetchall()
    for old, new in join("identity, copy" if moved else "id, turn", "ORDER BY a.place"):
        yield _restored(old), _restored(new)


def _restored(text: str) -> Entry:
    fields = json.loads(text)
    return Entry._make([*fields[:-1], Score(*fields[-1])])


def paired_groups(before: Collection[Group], after: Collection[Group]) -> list[tuple[Group, Group]]:
    """A model or strategy that the runs share must match; where they share none, it is the change.

    Ids repeat from one dataset to the next, so datasets must match unless each run has just one.
    """
    matched = []
    for name in ("dataset", "model", "strategy"):
        old, new = ({getattr(group, name) for group in groups} for groups in (before, after))
        if old & new or (name == "dataset" and len(old) + len(new) > 2):
            matched.append(name)
    return [
        (one, other)
        for one, other in product(sorted(before), sorted(after))
        if all(getattr(one, name) == getattr(other, name) for name in matched)
    ]
