"""Reads single verdicts and captured traffic."""

import json
import re
from collections.abc import Iterator

from sqlalchemy import Connection, select

from samesay.wire import DIALECTS
from samesay.wire.codec import Json
from samesay_monitor.store.tables import checks

_CHECK_ID = re.compile(r"chk_[0-9a-f]{1,64}")


def stored_verdict(connection: Connection, check_id: str) -> Json | None:
    """The verdict as a reply holds it, with what else is known of its request."""
    if not _CHECK_ID.fullmatch(check_id):
        return None
    row = connection.execute(select(checks).filter_by(id=check_id)).first()
    if row is None:
        return None
    verdict: Json = json.loads(row.verdict)
    return verdict | {
        "created": int(row.time),
        "mode": row.mode,
        "model": row.model,
        "template": row.template,
        "format": row.format,
        "format_set": row.format_set,
        "audited": row.audited,
        "captured": row.transcript and json.loads(row.transcript),
    }


def latest_audits(connection: Connection, limit: int) -> Iterator[tuple[str, str, str, list[Json]]]:
    """The id, model, template and readings of each, newest first."""
    query = select(checks.c.id, checks.c.model, checks.c.template, checks.c.readings)
    query = query.where(checks.c.checked, checks.c.readings.is_not(None))
    for row in connection.execute(query.order_by(checks.c.time.desc()).limit(limit)):
        yield row.id, row.model, row.template, json.loads(row.readings)


def captured_requests(
    connection: Connection, since: float = 0, **equal: str | bool
) -> Iterator[Json]:
    """Oldest first, in OpenAI's batch layout. `equal` holds columns and their wanted values."""
    query = select(checks.c.id, checks.c.template, checks.c.transcript).filter_by(**equal)
    query = query.where(checks.c.transcript.is_not(None), checks.c.time >= since)
    for row in connection.execute(query.order_by(checks.c.time).execution_options(yield_per=200)):
        transcript = json.loads(row.transcript)
        if transcript["request"]:
            yield {
                "custom_id": row.id,
                "subject": row.template,
                "method": "POST",
                "url": "/v1" + DIALECTS[transcript["route"]].path,
                "body": transcript["request"],
            }
