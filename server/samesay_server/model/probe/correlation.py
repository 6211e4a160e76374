"""Spearman's correlation of distance with disagreement, and where in the stack it is highest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from samesay_monitor.report.estimates import Estimate, Floats
from samesay_server.model.probe.bootstrap import Bootstrap, estimate_of, ratio
from samesay_server.model.probe.tally import Flags, Singles

# With fewer inconsistent items, a bootstrap's intervals are too narrow to conclude from.
LEAST_FLIPS = 10

THIRDS = ("early", "middle", "late")


@dataclass(frozen=True, slots=True)
class Lead:
    """The mean correlation in each third of the layers."""

    early: Estimate | None
    middle: Estimate | None
    late: Estimate | None
    middle_less_early: Estimate | None
    middle_less_late: Estimate | None
    verdict: Literal["leads", "trails", "unclear", "too_few_flips"]  # of the middle third


def by_format(distances: Floats, disagreement: Floats) -> Floats:
    """Over the pairs of formats. Both are (draws, pairs), and NaN where nothing was compared."""
    known = np.isfinite(distances) & np.isfinite(disagreement)
    x, y = (_centred_ranks(values, known) for values in (distances, disagreement))
    spread = np.sqrt(np.sum(x * x, axis=1) * np.sum(y * y, axis=1))
    # Two points are always in line.
    return ratio(np.sum(x * y, axis=1), spread * (known.sum(axis=1) > 2))


def by_item(distances: Singles, compared: Flags, differ: Flags, bootstrap: Bootstrap) -> Floats:
    """Over every compared pair of every item. All are (items, pairs); ranks are not redrawn."""
    ordered = np.sort(distances[compared])
    places = np.searchsorted(ordered, distances) + np.searchsorted(ordered, distances, "right")
    x = compared * (places - len(ordered)).astype(float)
    sums = np.stack([each.sum(axis=1) for each in (compared, x, x * x, differ, x * differ)], axis=1)
    n, sum_x, sum_xx, sum_y, sum_xy = bootstrap.totals(sums).T
    spread = (n * sum_xx - sum_x**2) * (n * sum_y - sum_y**2)
    return ratio(n * sum_xy - sum_x * sum_y, np.sqrt(spread.clip(min=0)))


def thirds(layers: int) -> list[range]:
    """Of the layers' places, from 0."""
    cut = round(layers / 3)
    return [range(cut), range(cut, layers - cut), range(layers - cut, layers)]


def lead(correlations: Floats, items: int, flipped: int) -> Lead:
    """From (layers, draws). The thirds are fixed beforehand: a peak would be picked by its luck."""
    early, middle, late = (_mean(correlations[list(part)]) for part in thirds(len(correlations)))
    means = [estimate_of(draws, items) for draws in (early, middle, late)]
    gaps = [estimate_of(middle - other, items) for other in (early, late)]
    verdict: Literal["leads", "trails", "unclear", "too_few_flips"] = "unclear"
    if flipped < LEAST_FLIPS:
        verdict = "too_few_flips"
    elif all(one and one.low > 0 for one in (means[1], *gaps)):
        verdict = "leads"
    elif any(gap and gap.high < 0 for gap in gaps):
        verdict = "trails"
    return Lead(means[0], means[1], means[2], gaps[0], gaps[1], verdict)


def _mean(correlations: Floats) -> Floats:
    return ratio(np.nansum(correlations, axis=0), np.isfinite(correlations).sum(axis=0))


def _centred_ranks(values: Floats, known: Flags) -> Floats:
    """Within each row, twice over. Ties share a rank, and what is not known has 0."""
    values = np.where(known, values, np.nan)
    above = values[:, :, None] > values[:, None, :]
    ranks: Floats = (above.sum(axis=2) - above.sum(axis=1)).astype(float)
    return ranks
