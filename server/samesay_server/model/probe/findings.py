"""A probe's figures, as plain data: what `--json` prints."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from samesay.formats import FORMATS
from samesay_monitor.report.by_format import ELEMENTS
from samesay_monitor.report.estimates import Estimate, Floats, Mean
from samesay_server.model.probe import correlation
from samesay_server.model.probe.bootstrap import Bootstrap, estimate_of, ratio
from samesay_server.model.probe.correlation import Lead
from samesay_server.model.probe.geometry import Geometry
from samesay_server.model.probe.prediction import Prediction, predict
from samesay_server.model.probe.tally import FIRST, SECOND, Flags, Observation, Pairs, Tally

# The pairs of formats that differ in one element alone.
APART_BY: Mapping[str, Flags] = {name: np.equal(FIRST ^ SECOND, bit) for bit, name in ELEMENTS}
_EVERY_PAIR = np.ones(len(FIRST), dtype=bool)


@dataclass(frozen=True, slots=True)
class Layer:
    layer: int  # from 1
    distance: float  # between two formats of one item, on average
    distance_interval: tuple[float, float] | None
    item_distance: Estimate | None  # between two items in one format
    relative_distance: Estimate | None  # the first over the second
    correlation_by_format: Estimate | None
    correlation_by_item: Estimate | None
    elements: dict[str, Estimate | None]  # the relative distance that each makes alone
    flip_auroc: float | None
    projection: list[tuple[float, float]]  # of each format's mean state
    projection_share: float  # of the variance between those means


@dataclass(frozen=True, slots=True)
class Findings:
    facts: dict[str, str]  # the model, the file, the device
    items: int
    left_out: dict[str, int]
    compared_items: int  # with answers to two different prompts
    inconsistent_items: int
    unparsed: float  # the share of replies with no answer
    disagreement: Estimate | None  # the share of an item's pairs, on average
    element_disagreement: dict[str, Estimate | None]
    lead_by_format: Lead
    lead_by_item: Lead
    prediction: Prediction
    layers: list[Layer]


def summarize(
    observations: Iterable[Observation], facts: Mapping[str, str], left_out: Mapping[str, int]
) -> Findings:
    """There must be one observation at least. `left_out` is read after the last."""
    rest = iter(observations)
    tally = Tally(next(rest))
    for seen in rest:
        tally.add(seen)
    items = tally.items
    compared = sum(bool(item.compared.any()) for item in items)
    flipped = sum(bool(item.differ.any()) for item in items)
    prediction, aurocs = predict(tally.sample)
    curves = _Curves(tally, compared)
    layers = [
        curves.layer(place, aurocs[place] if aurocs else None) for place in range(tally.layers)
    ]
    return Findings(
        facts=dict(facts),
        items=len(items),
        left_out=dict(left_out),
        compared_items=compared,
        inconsistent_items=flipped,
        unparsed=tally.unparsed / len(items) / len(FORMATS),
        disagreement=_disagreement(items, _EVERY_PAIR),
        element_disagreement={name: _disagreement(items, on) for name, on in APART_BY.items()},
        lead_by_format=correlation.lead(np.array(curves.by_format), compared, flipped),
        lead_by_item=correlation.lead(np.array(curves.by_item), compared, flipped),
        prediction=prediction,
        layers=layers,
    )


def _disagreement(items: Iterable[Pairs], among: Flags) -> Estimate | None:
    mean = Mean()
    for item in items:
        if compared := item.compared[among].sum():
            mean.add(float(item.differ[among].sum() / compared))
    return mean.result()


class _Curves:
    """Every layer is drawn from the same resamples, so that layers can be compared."""

    def __init__(self, tally: Tally, compared_items: int) -> None:
        self._tally, self._compared_items = tally, compared_items
        self._bootstrap = bootstrap = Bootstrap([item.lot for item in tally.items])
        self._compared = np.array([item.compared for item in tally.items])
        self._differ = np.array([item.differ for item in tally.items])
        self._distinct = bootstrap.totals([item.distinct for item in tally.items])
        self._rates = ratio(bootstrap.totals(self._differ), bootstrap.totals(self._compared))
        self.by_format: list[Floats] = []
        self.by_item: list[Floats] = []

    def layer(self, place: int, auroc: float | None) -> Layer:
        items, bootstrap = len(self._tally.items), self._bootstrap
        distances = np.array([item.distances[place] for item in self._tally.items])
        totals = bootstrap.totals(distances)  # a prompt is at no distance from itself

        def mean(among: Flags) -> Floats:
            return ratio(totals[:, among].sum(axis=1), self._distinct[:, among].sum(axis=1))

        geometry = Geometry(self._tally, bootstrap, place)
        unit, distance = geometry.between_items(), mean(_EVERY_PAIR)
        by_format = correlation.by_format(geometry.between_means(self._distinct), self._rates)
        by_item = correlation.by_item(distances, self._compared, self._differ, bootstrap)
        self.by_format.append(by_format)
        self.by_item.append(by_item)
        points, share = geometry.projection()
        raw = estimate_of(distance, items)
        return Layer(
            layer=place + 1,
            distance=float(np.nan_to_num(distance[0])),
            distance_interval=(raw.low, raw.high) if raw else None,
            item_distance=estimate_of(unit, items),
            relative_distance=estimate_of(ratio(distance, unit), items),
            correlation_by_format=estimate_of(by_format, self._compared_items),
            correlation_by_item=estimate_of(by_item, self._compared_items),
            elements={
                name: estimate_of(ratio(mean(on), unit), items) for name, on in APART_BY.items()
            },
            flip_auroc=auroc,
            projection=[(x, y) for x, y in points.tolist()],
            projection_share=share,
        )
