"""Reads what a template looks like, and its latest flips."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, select

from samesay.formats import Skeleton
from samesay.formats.names import Likeness
from samesay.wire.codec import Json
from samesay_monitor.store.tables import FLIPPED, checks, templates
from samesay_monitor.store.trends import Subject, Window

_MAX_KNOWN = 1000


class StoredFlip(NamedTuple):
    time: float
    subject: Subject
    audited: bool
    labels: list[str]
    verdict: Json
    transcript: Json | None


def skeletons(connection: Connection, names: Collection[str]) -> dict[str, Skeleton]:
    rows = connection.execute(select(templates).where(templates.c.name.in_(names)))
    return {
        row.name: Skeleton(tuple(json.loads(row.labels)), json.loads(row.fixed or '""'))
        for row in rows
    }


def known_templates(connection: Connection) -> dict[str, Likeness | None]:
    """Those last seen, by name."""
    query = select(templates.c.name, templates.c.likeness).order_by(templates.c.last_seen.desc())
    rows = connection.execute(query.limit(_MAX_KNOWN))
    return {name: Likeness.parse(text) if text else None for name, text in rows}


def latest_flips(
    connection: Connection, window: Window, limit: int, subject: Subject | None = None
) -> Iterator[StoredFlip]:
    """Newest first. A transcript can be large, so each is fetched when its turn comes."""
    columns = [column for column in checks.columns if column is not checks.c.transcript]
    equal = subject._asdict() if subject else {}
    query = select(*columns).filter_by(**equal, format_set=window.format_set).where(FLIPPED)
    query = query.where(checks.c.time >= window.start).order_by(checks.c.time.desc()).limit(limit)
    rows = connection.execute(query).all()
    known = skeletons(connection, {row.template for row in rows})
    for row in rows:
        transcript = connection.scalar(select(checks.c.transcript).where(checks.c.id == row.id))
        yield StoredFlip(
            row.time,
            Subject(row.model, row.template),
            row.audited,
            list(known[row.template].labels) if row.template in known else [],
            json.loads(row.verdict),
            json.loads(transcript) if transcript else None,
        )
