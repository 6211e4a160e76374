"""Tunes one model's policy: canonical formats first, then the rules, then the threshold."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, Context
from typing import NamedTuple

from samesay.checks.tuned import Policy, Rules
from samesay.errors import SamesayError
from samesay.formats import CANONICAL
from samesay.profile import Profile
from samesay_monitor.templates import OTHER
from samesay_monitor.tuning.best_format import Finding, best_format
from samesay_monitor.tuning.bound import least_share, supports
from samesay_monitor.tuning.items import Item
from samesay_monitor.tuning.rules import LEAST_ITEMS, fit_rules
from samesay_monitor.tuning.simulation import (
    Point,
    Trace,
    curve,
    last_point,
    plain_trace,
    tuned_trace,
)
from samesay_monitor.tuning.sources import Sample

FOLDS = 5


class Goal(NamedTuple):
    """One of the two."""

    catch: float | None = None
    calls: float | None = None


@dataclass(frozen=True, slots=True)
class Tuning:
    policy: Policy
    items: int
    flips: int
    chosen: Point
    tuned: list[Point]  # on held-out items
    plain: list[Point]
    traces: Mapping[str | None, list[Trace]]  # by template; None for those too rare for their own
    findings: Mapping[str, Finding]


def tune_models(
    sample: Sample, goal: Goal, names: Sequence[str], template: str | None, *, keep_format: bool
) -> list[Tuning]:
    """`names` and `template` are what the data's model and template are called live, if given."""
    models = defaultdict(list)
    for item in sample.items:
        models[item.model].append(replace(item, template=template) if template else item)
    if names and len(models) > 1:
        raise SamesayError(
            f"--model names one model, and {sample.name} holds {len(models)}. "
            "Leave it out, and edit each policy's `models` in the file."
        )
    return [
        tune_model(items, sample.profile, goal, names or [model], keep_format=keep_format)
        for model, items in sorted(models.items())
    ]


def tune_model(
    items: Sequence[Item], profile: Profile, goal: Goal, names: Sequence[str], *, keep_format: bool
) -> Tuning:
    items = sorted(items, key=_lot)
    templates, rare = _by_template(items)
    searched = {} if keep_format else {name: best_format(own) for name, own in templates.items()}
    findings = {name: finding for name, finding in searched.items() if finding}
    # A flip is a change from the primary's answer, so all the rest is fitted after this.
    primaries = {name: finding.format for name, finding in findings.items() if finding.confirmed}
    rules, traces, plain = {}, {}, []
    for name, own in {**templates, None: rare}.items():
        primary = primaries.get(name or "", CANONICAL)
        fitter = _Fitter(own if name else items, primary, profile, one_template=name is not None)
        rules[name], traces[name] = fitter.rules, list(fitter.held_out(own))
        plain += [plain_trace(profile, item, primary) for item in own]
    points = curve([trace for own in traces.values() for trace in own])
    flips = sum(item.inconsistent for item in items)
    chosen = choose(points, flips, goal)
    policy = Policy(
        models=tuple(names),
        promise=least_share(chosen.caught, flips),
        threshold=float(Context(6, ROUND_DOWN).create_decimal(repr(chosen.threshold))),
        templates={name: rules[name] for name in templates},
        fallback=rules[None],
    )
    return Tuning(policy, len(items), flips, chosen, points, curve(plain), traces, findings)


def choose(points: Sequence[Point], flips: int, goal: Goal) -> Point:
    """Where no point supports `catch`, the cheapest that catches the most."""
    if goal.catch is None:
        return last_point(point for point in points if point.calls <= (goal.calls or 1))
    if not last_point(points).caught:
        # With no flip to learn from, nothing says that any request can be cleared.
        return last_point(points)._replace(threshold=0)
    cheapest = {point.caught: point for point in reversed(points)}
    proven = (cheapest[n] for n in sorted(cheapest) if supports(n, flips, goal.catch))
    return next(proven, cheapest[points[-1].caught])


def _lot(item: Item) -> int:
    """By id, so that the same data gives the same file, and an item's copies share a fold."""
    return int.from_bytes(hashlib.sha256(ascii(item.id).encode()).digest()[:8])


def _by_template(items: Sequence[Item]) -> tuple[dict[str, list[Item]], list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.template].append(item)
    # Each fold has to be fitted in the same way as the whole.
    common = {
        name: groups[name]
        for name in sorted(groups)
        if name != OTHER and len(groups[name]) >= 2 * LEAST_ITEMS
    }
    return common, [item for item in items if item.template not in common]


class _Fitter:
    def __init__(
        self, items: Sequence[Item], primary: int, profile: Profile, *, one_template: bool
    ) -> None:
        self._items = items
        self._primary = primary
        self._profile = profile
        self._one_template = one_template
        seen = {number for item in items for number in item.readings}
        self._formats = [n for n in dict.fromkeys((*profile.asking_order, *seen)) if n in seen]
        self.rules = self._fit(items)

    def held_out(self, tested: Sequence[Item]) -> Iterator[Trace]:
        """Each item's trace, under rules that were fitted without its fold."""
        # Each fold finds its own order, but a threshold must mean as many formats in all of them.
        risks = [risk for _, risk in self.rules.order]
        for fold in range(FOLDS):
            if own := [item for item in tested if _lot(item) % FOLDS == fold]:
                rules = self._fit([one for one in self._items if _lot(one) % FOLDS != fold], risks)
                yield from (tuned_trace(self._profile, item, rules) for item in own)

    def _fit(self, items: Sequence[Item], risks: Sequence[float] | None = None) -> Rules:
        return fit_rules(
            items, self._primary, self._formats, one_template=self._one_template, risks=risks
        )
