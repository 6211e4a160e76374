"""Fits the rules of one template, or those for any other. No gold answer is used."""

from collections.abc import Iterator, Sequence

from samesay.policy.gate import Signals, is_scored, reply_signals, weights_for
from samesay.tuned import Rules, Weights
from samesay_monitor.tuning.items import Item
from samesay_monitor.tuning.offsets import fit_offsets
from samesay_monitor.tuning.regression import fit_weights

LEAST_ITEMS = 20

_MARGIN: Weights = {"bias": 0, "asked": -1, "margin": -1}
_REASONING: Weights = {"bias": 0, "asked": -1, "margin": 0, "surprise": 0, "worst": 0, "length": 0}


def fit_rules(
    items: Sequence[Item],
    primary: int,
    preferred: Sequence[int],
    *,
    one_template: bool,
) -> Rules:
    """`preferred` lists every format, and breaks ties."""
    items = [item for item in items if item.readings[primary].answer is not None]
    order, risks = _best_order(items, primary, preferred)
    scored = [item for item in items if is_scored(item.readings[primary])]
    reasoned = [item for item in items if item.readings[primary].doubt]

    def weights(among: Sequence[Item], prior: Weights) -> Weights | None:
        rows = [row for item in among for row in _steps(item, primary, order)]
        return fit_weights(rows, prior) if len(among) >= LEAST_ITEMS else None

    offsets = fit_offsets(scored, primary) if one_template and len(scored) >= LEAST_ITEMS else None
    rules = Rules(
        canonical=primary,
        order=tuple(order),
        offsets=offsets,
        margin=None if offsets else weights(scored, _MARGIN),
        reasoning=weights(reasoned, _REASONING),
    )
    # The threshold is fit for replies that say nothing only if it is chosen with some of them.
    silent = sum(not weights_for(rules, item.readings[primary]) for item in items)
    if silent >= min(LEAST_ITEMS, len(items)):
        return rules.model_copy(update={"risks": tuple(risks)})
    return rules


def _best_order(
    items: Sequence[Item], primary: int, preferred: Sequence[int]
) -> tuple[list[int], list[float]]:
    """Each next format is the one that flips the most items that those before it did not."""
    flipping = {
        number: {place for place, item in enumerate(items) if item.flips(primary, number)}
        for number in preferred
        if number != primary
    }
    order, risks, left, risk = [], [], len(items), 1.0
    while flipping:
        order.append(max(flipping, key=lambda number: len(flipping[number])))
        found = flipping.pop(order[-1])
        # Always falling, so that some threshold stops after any number of formats.
        risk = float(f"{min((len(found) + 0.5) / (left + 1), 0.95 * risk):.3g}")
        risks.append(risk)
        left -= len(found)
        flipping = {number: places - found for number, places in flipping.items()}
    return order, risks


def _steps(item: Item, primary: int, order: Sequence[int]) -> Iterator[tuple[Signals, bool]]:
    for asked, number in enumerate(item.variants(primary, order)):
        yield reply_signals(item.readings[primary], asked), (flipped := item.flips(primary, number))
        if flipped:
            return
