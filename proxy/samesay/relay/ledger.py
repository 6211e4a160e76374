"""What one request cost and how it went, for the verdict, the metrics, the store and the log."""

import logging
import sys
import time
import traceback
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple

from samesay.checks.audit import Audit
from samesay.checks.evidence import Reason
from samesay.checks.policy import Conclusion
from samesay.formats import FormatSet, Skeleton
from samesay.wire.codec import Json
from samesay.wire.dialect import Usage

log = logging.getLogger("samesay")

# An id is no secret, since only the operator can look one up. So it is not worth a system call.
_random_bytes = Random().randbytes

CallResult = Literal["ok", "refused", "error", "interrupted", "cancelled"]


@dataclass(slots=True)
class Call:
    extra: bool
    result: CallResult = "cancelled"  # until it is seen to end
    usage: Usage = field(default_factory=Usage)


class Traffic(NamedTuple):
    """What a request is grouped by."""

    model: str
    template: str | None  # the caller's name for it
    skeleton: Skeleton
    format: str
    format_set: FormatSet


class Offered(NamedTuple):
    """The labels, keys and tools that a request gives its reply to choose from."""

    labels: frozenset[str] = frozenset()
    conversation: frozenset[int] = frozenset()  # requests that share a mark count as one


class Stopwatch:
    """Adds up the time inside its `with` blocks, which must neither nest nor await."""

    seconds = _since = 0.0

    def __enter__(self) -> None:
        self._since = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self._since


@dataclass(slots=True)
class Ledger:
    id: str = field(default_factory=lambda: "chk_" + _random_bytes(12).hex())
    route: str = "other"
    mode: str = "none"
    upstream: str | None = None
    request_bytes: int = 0
    traffic: Traffic | None = None
    calls: list[Call] = field(default_factory=list)
    conclusion: Conclusion | None = None
    audit: Audit | Reason | None = None  # a reason if it was picked and does not count
    offered: Offered = field(default_factory=Offered)
    listed_answers: set[str] = field(default_factory=set)  # on offer, though perhaps by a user
    own_answers: set[str] = field(default_factory=set)  # the profile's, and names of meanings
    transcript: Json | None = None  # only with `capture`
    refusals: dict[str, int] = field(default_factory=dict)  # the status, by second model
    shed: bool = False
    faults: int = 0
    working: Stopwatch = field(default_factory=Stopwatch)  # our own work, no waiting

    @property
    def usage(self) -> Usage:
        return sum((call.usage for call in self.calls), Usage())

    def summary(self) -> Json:
        """For the log."""
        fields: Json = {
            "status": self.conclusion and self.conclusion.status,
            "reason": self.conclusion and self.conclusion.reason,
            "calls": [call.result for call in self.calls],
        }
        if self.conclusion and self.conclusion.action:
            fields["action"] = self.conclusion.action
        if self.refusals:
            fields["refusals"] = self.refusals
        return fields

    def open_call(self, *, extra: bool) -> Call:
        self.calls.append(Call(extra))
        return self.calls[-1]

    def fault(self) -> None:
        """Notes the exception being handled, without its message: that may quote a prompt."""
        self.faults += 1
        error = sys.exception()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        frames = traceback.extract_tb(error.__traceback__ if error else None)
        fields = {
            "request_id": self.id,
            "error": type(error).__name__,
            "stack": [f"{frame.filename}:{frame.lineno}" for frame in frames],
        }
        log.error("internal fault", extra={"fields": fields})
