"""The published rates. Only audits feed them, and without an audit there is no rate."""

import math
from typing import NamedTuple

from samesay_monitor.intervals import wilson
from samesay_monitor.tallies import Tally


class Rate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float
    audits: int


def setwise(tally: Tally) -> Rate | None:
    """The share of requests on which any two formats disagree."""
    return _rate(tally.audit_inconsistent, tally.audits)


def pairwise(tally: Tally) -> Rate | None:
    """The share of format pairs that disagree.

    An audit's share lies between 0 and 1, so it varies less than a coin with the same mean would,
    and the interval errs on the wide side.
    """
    return _rate(tally.audit_disagreement, tally.audits)


def noise(tally: Tally) -> Rate | None:
    """The share of repeats that change the answer. Compare it with `pairwise`."""
    return _rate(tally.audit_noisy, tally.audit_controls)


def above_noise(tally: Tally) -> bool:
    """Whether pairwise exceeds noise beyond chance, by Newcombe's interval for a difference."""
    formats, repeats = pairwise(tally), noise(tally)
    if not formats or not repeats:
        return False
    doubt = math.hypot(formats.value - formats.low, repeats.high - repeats.value)
    return formats.value - repeats.value > doubt


def caught(tally: Tally) -> Rate | None:
    """The share of audited flips that the tuned gate would have found."""
    return _rate(tally.gate_caught, tally.gate_flips)


def promised(tally: Tally) -> float:
    """Averaged over those flips, since each model has a policy of its own."""
    return tally.gate_promised / tally.gate_flips if tally.gate_flips else 0


def _rate(total: float, audits: float) -> Rate | None:
    return Rate(total / audits, *wilson(total, int(audits)), int(audits)) if audits else None
