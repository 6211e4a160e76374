"""The tables of a report, and the warnings that go with them."""

from collections.abc import Iterator

from samesay.formats import CANONICAL, formats_of, set_name
from samesay_monitor.report import caveats
from samesay_monitor.report.confidence import Band
from samesay_monitor.report.groups import GroupReport
from samesay_monitor.report.mitigations import Mitigation
from samesay_monitor.report.policy_tables import policy_tables
from samesay_monitor.report.summary import Report, title
from samesay_monitor.report.tables import (
    Table,
    change,
    count,
    items_of,
    percent,
    plain,
    share,
    whole_percent,
)

MEANINGS = {
    "Setwise": "items whose answers all agree, among those with two answers or more.",
    "Pairwise": "pairs of formats that agree, among those with an answer in both.",
    "Strict": "items that give one answer in every format, with none lacking.",
    "Noise floor": "items whose answer changes when the same prompt is sent again.",
}


def overview(report: Report) -> Table:
    rows = [
        [
            title(group.group),
            f"{group.items:,}",
            *map(
                plain,
                (group.scores.accuracy, group.scores.pairwise, group.scores.setwise, group.strict),
            ),
        ]
        for group in report.groups
    ]
    pooled = map(percent, (report.accuracy, report.pairwise, report.setwise))
    rows.append(["all groups", f"{report.items:,}", *pooled, ""])
    return Table(["Group", "items", "accuracy", "pairwise", "setwise", "strict"], rows)


def warnings(group: GroupReport) -> Iterator[str]:
    yield from caveats.left_out(group)
    yield from caveats.uninformative(group)
    yield from caveats.noise(group)
    yield from caveats.logprobs(group.coverage)


def headline(group: GroupReport) -> Table:
    figures = {
        "setwise consistency": group.scores.setwise,
        "pairwise consistency": group.scores.pairwise,
        "strict consistency": group.strict,
        "noise floor": group.noise_floor,
        "unparsed replies": group.unparsed,
    }
    if group.coverage.free_text_replies:
        figures["free text replies"] = group.free_text
    if group.scores.accuracy:
        chance = f" (chance: {percent(group.chance)})" if group.chance else ""
        figures |= {
            f"accuracy{chance}": group.scores.accuracy,
            "accuracy on consistent items": group.accuracy_when_consistent,
            "accuracy on inconsistent items": group.accuracy_when_inconsistent,
            "spread (best format minus worst)": group.spread,
        }
    rows = [
        [name, share(figure) if figure else "not measured", items_of(figure)]
        for name, figure in figures.items()
    ]
    notes = [f"{name}: {meaning}" for name, meaning in MEANINGS.items()]
    notes.append(f"Formats: {set_name(group.format_set)}. Figures of another set do not compare.")
    return Table(["Summary", "share", "items"], rows, notes)


def formats(group: GroupReport) -> Table:
    head = ["Format", "accuracy", "unparsed", "free text", "replies"]
    rows = [
        [
            f'{one.format} "{one.looks_like}"',
            share(one.accuracy),
            *(f"{replies:,}" for replies in (one.unparsed, one.free_text, one.replies)),
        ]
        for one in group.formats
    ]
    if not group.coverage.free_text_replies:
        head, *rows = ([*row[:3], *row[4:]] for row in (head, *rows))
    note = f"Format {CANONICAL} is the canonical one, which the proxy rewrites prompts to."
    return Table(head, rows, [note])


def elements(group: GroupReport) -> Table:
    rows = [
        [one.element, share(one.flip_rate), change(one.accuracy_change)]
        for one in group.elements
        if one.flip_rate
    ]
    note = "Over the pairs of formats 0 to 7 that differ in this element alone, as it is added."
    return Table(["Format element", "answer flips", "change in accuracy"], rows, [note])


def elements_by_item(group: GroupReport) -> Table:
    rows = [
        [one.element, share(one.items_flipped), f"{one.items_flipped_alone:,}"]
        + [f"{n:,}" if one.accuracy_change else "-" for n in (one.items_helped, one.items_hurt)]
        for one in group.elements
        if one.items_flipped
    ]
    head = ["Format element, by item", "items flipped", "alone", "helps", "hurts"]
    note = "Alone: items that no other element flips. Helps, hurts: an item's accuracy."
    return Table(head, rows, [note])


def subjects(group: GroupReport) -> Table:
    rows = [
        [one.subject, f"{one.items:,}", share(one.scores.accuracy), share(one.scores.setwise)]
        for one in group.subjects
    ]
    return Table(["Subject", "items", "accuracy", "setwise consistency"], rows)


def subjects_by_format(group: GroupReport) -> Table:
    rows = [
        [one.subject, *map(whole_percent, one.accuracy_by_format), share(one.spread)]
        for one in group.subjects
        if one.scores.accuracy
    ]
    note = "Accuracy in each format, in percent. With few items, a spread is mostly noise."
    return Table(
        ["Subject, by format", *map(str, formats_of(group.format_set)), "spread"], rows, [note]
    )


def band_name(band: Band) -> str:
    return f"{band.low:g} to {band.high:g}"


def confidence(group: GroupReport) -> Table:
    head = ["Confidence in the answer", "setwise consistency", "items"]
    if not (figures := group.confidence):
        return Table(head, [])
    rows = [[band_name(one), share(one.setwise), items_of(one.setwise)] for one in figures.bands]
    notes = [
        f"Mean confidence: {percent(figures.when_consistent)} on consistent items, "
        f"{percent(figures.when_inconsistent)} on inconsistent ones."
    ]
    if area := figures.auroc:
        notes.append(
            "How well one call's confidence foretells a flip (AUROC; 0.5 is chance): "
            f"{area.value:.3f} [{area.low:.3f}, {area.high:.3f}], "
            f"on {count(figures.auroc_inconsistent_items, 'inconsistent item')}."
        )
    if figures.items_after_reasoning:
        notes.append(
            f"In {count(figures.items_after_reasoning, 'item')} the answer follows reasoning, "
            "where its probability says little."
        )
    return Table(head, rows, notes)


def mitigation_name(mitigation: Mitigation) -> str:
    hyphenated = mitigation.name in ("reference_guided", "self_consistency")
    return mitigation.name.replace("_", "-" if hyphenated else " ")


def _mark(one: Mitigation) -> str:
    return " (c)" if one.by_construction else " (u)" if one.upper_bound else ""


def _mitigation_row(name: str, one: Mitigation, baseline: bool = False) -> list[str]:
    scores = one.baseline if baseline else one.scores
    mark = _mark(one) if scores.setwise and not baseline else ""
    cells = [plain(scores.setwise), plain(scores.pairwise), plain(scores.accuracy)]
    cost = [f"{one.calls:.2f}", f"{one.tokens:,.0f}" if one.tokens else "-"]
    return [name + mark, *cells, *(["", ""] if baseline else cost), f"{one.items:,}"]


def mitigations(group: GroupReport) -> Table:
    rows = []
    for one in group.mitigations if group.coverage.checked_items else ():
        rows.append(_mitigation_row(mitigation_name(one), one))
        if one.baseline != group.scores:
            rows.append(_mitigation_row("  none, same items", one, baseline=True))
    notes = ["Calls and tokens are for one request."]
    if any(one.upper_bound for one in group.mitigations):
        notes.append("(u) Consistency is an upper bound: the simulated votes share their replies.")
    if any(one.by_construction for one in group.mitigations):
        notes.append("(c) Consistent by construction: every format becomes one prompt.")
    head = ["Mitigation", "setwise", "pairwise", "accuracy", "calls", "tokens", "items"]
    return Table(head, rows, notes)


def gains(group: GroupReport) -> Table:
    rows = [
        [
            mitigation_name(one) + _mark(one),
            change(one.gain.setwise),
            change(one.gain.accuracy),
        ]
        for one in group.mitigations
        if one.name != "none" and one.gain.setwise
    ]
    return Table(["Gain over no mitigation", "setwise consistency", "accuracy"], rows)


def canonicalizing(group: GroupReport) -> Table:
    head = ["Canonicalizing your requests", "share", "requests"]
    if not (figures := group.canonicalizing):
        return Table(head, [])
    rewritten, changed, accuracy = figures.rewritten, figures.changed, figures.accuracy_change
    rows = [["rewritten", percent(rewritten / figures.requests), f"{figures.requests:,}"]]
    if rewritten:
        rows.append(["of those, the answer changed", share(changed), items_of(changed)])
    if accuracy:
        rows.append(["of those, change in accuracy", change(accuracy), items_of(accuracy)])
    return Table(head, rows)


def flips(group: GroupReport, most: int = 5) -> Table:
    rows = [
        [
            flip.id,
            ", ".join(flip.change) + " (noisy)" * flip.noisy,
            f"{flip.before.answer} -> {flip.after.answer}",
        ]
        for flip in group.flips[:most]
    ]
    total = group.coverage.inconsistent_items
    notes = [f"{len(rows)} of {total:,}. `samesay report` gives more with --html or --items."]
    head = ["Flipped item", "smallest change", "answer"]
    return Table(head, rows, notes if total > len(rows) else [], words=3)


def group_tables(group: GroupReport) -> list[Table]:
    parts = (headline, canonicalizing, formats, elements, elements_by_item, subjects)
    tables = [part(group) for part in (*parts, subjects_by_format, confidence, mitigations, gains)]
    return [table for table in tables if table.rows] + policy_tables(group.policies)
