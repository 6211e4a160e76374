"""Tables from the lines that align.py writes, for its held-out items.

A figure is the mean over seeds and items. Its 95% interval resamples both, with the same draws on
each side of a comparison.
"""

from collections import defaultdict
from functools import cache

import numpy as np

from samesay.formats import FORMATS
from samesay_monitor.intervals import TAIL
from samesay_monitor.report.estimates import RESAMPLES
from samesay_monitor.report.scores import score

# What an aligned run may set, and still have the data and steps of a supervised one.
PULLS = ("method", "seed", "alignment", "layers")


class Runs:
    """One setting's runs. `side` is before for the base model."""

    def __init__(self, name, lines, side="after"):
        self.name, self.side = name, side
        self.lines = sorted(lines, key=lambda line: line["seed"])
        self.settings = lines[0]["settings"]
        self.unseen = [[answers(given, False) for given in line[side]] for line in self.lines]
        if any(line["settings"] | {"seed": 0} != self.settings | {"seed": 0} for line in lines):
            raise SystemExit(f"The runs named {name} differ in more than their seed.")

    def of_items(self, figure, seen=False):
        """An array of seeds by items, with NaN where an item lacks the figure."""
        rows = []
        for line in self.lines:
            pairs = zip(line[self.side], line["gold"], strict=True)
            scores = (score(answers(given, seen), gold) for given, gold in pairs)
            rows.append([getattr(each, figure) for each in scores])
        return np.array(rows, dtype=float)

    def drawn(self, figure, seen=False):
        """The figure, and then its value in each resample."""
        values = self.of_items(figure, seen)
        return resampled(1 - values if figure == "pairwise" else values)

    def parsed(self):
        """The share of replies with an answer. Merely learning to give one raises accuracy."""
        shares = [[np.mean([*map(bool, given)]) for given in row] for row in self.unseen]
        return resampled(np.array(shares))

    def kappa(self):
        """Fleiss's in the unseen formats, and then its value in each resample."""
        names = {answer for row in self.unseen for given in row for answer in given if answer}
        by_chance = sum(resampled(shares_of(name, self.unseen)) ** 2 for name in names)
        return (resampled(self.of_items("pairwise")) - by_chance) / np.maximum(1 - by_chance, 1e-9)

    def mean(self, pick):
        """Of a figure in the cell of unseen items in unseen formats."""
        return np.mean([pick(line["table"][-1][self.side]) for line in self.lines])


def resampled(values):
    by_seed, by_item = (draws(count, axis) for axis, count in enumerate(values.shape))
    total, known = (
        (by_seed @ each * by_item).sum(axis=1)
        for each in (np.nan_to_num(values), ~np.isnan(values))
    )
    return total / known


def shares_of(name, rows):
    """Of each item's parsed replies, where there are two to compare."""
    counts = np.array([[given.count(name) for given in row] for row in rows])
    parsed = np.array([[len(given) - given.count(None) for given in row] for row in rows])
    return counts / np.where(parsed > 1, parsed, np.nan)


def answers(given, seen):
    numbers = ((answer, number) for answer, formats in given.items() for number in formats)
    return [answer or None for answer, number in numbers if (number in FORMATS) == seen]


@cache
def draws(count, seed):
    """How often each of `count` is drawn. The first row is the sample itself."""
    times = np.random.default_rng(seed).multinomial(count, [1 / count] * count, size=RESAMPLES)
    return np.vstack([np.ones(count), times])


def shown(drawn, scale=100, style=".1f"):
    low, high = np.quantile(drawn[1:], [TAIL, 1 - TAIL], method="nearest") * scale
    return f"{drawn[0] * scale:{style}} [{low:{style}}, {high:{style}}]"


def figures(runs):
    labels = [line["label_accuracy"] for line in runs.lines if runs.side == "after"]
    collapsed = sum(bool(line["collapse"]) for line in runs.lines if runs.side == "after")
    return {
        "run": runs.name + (f" ({collapsed} collapsed)" if collapsed else ""),
        "seeds": len(runs.lines) if runs.side == "after" else "",
        "disagreement, seen formats, %": shown(runs.drawn("pairwise", seen=True)),
        "disagreement, unseen formats, %": shown(runs.drawn("pairwise")),
        "accuracy, %": shown(runs.drawn("accuracy")),
        "accuracy of parsed replies, %": shown(runs.drawn("accuracy") / runs.parsed()),
        "setwise, %": shown(runs.drawn("setwise")),
        "kappa": shown(runs.kappa(), 1, ".2f"),
        "commonest answer": f"{runs.mean(lambda c: max(c['shares'].values(), default=0)):.0%}",
        "unparsed": f"{runs.mean(lambda cell: cell['unparsed']['value']):.1%}",
        "own labels right": f"{np.mean(labels):.0%}" if labels and None not in labels else "",
    }


def target(runs, rival, most, slack):
    ratio = runs.drawn("pairwise") / rival.drawn("pairwise")
    gain = runs.drawn("accuracy") - rival.drawn("accuracy")
    meets = (ratio <= most) & (gain >= -slack)
    sound = not any(line["collapse"] for line in runs.lines)
    return {
        "run": runs.name,
        "against": rival.name,
        "ratio of disagreement": shown(ratio, 1, ".2f"),
        "change in accuracy, points": shown(gain, style="+.1f"),
        "target": "met" if sound and meets[0] else "missed",
        "resamples that meet it": f"{meets[1:].mean():.0%}",
    }


def shared(runs):
    return {key: value for key, value in runs.settings.items() if key not in PULLS}


def markdown(rows):
    if not rows:
        return ""
    table = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in table)


@np.errstate(divide="ignore", invalid="ignore")
def summarize(lines):
    by_name = defaultdict(dict)
    for line in lines:
        if "error" not in line:
            by_name[line["name"]][line["seed"]] = line
    if not by_name:
        return "No run of this split has ended well."
    every = [Runs(name, list(seeds.values())) for name, seeds in sorted(by_name.items())]
    supervised = [runs for runs in every if runs.settings["method"] == "supervised"]
    targets = []
    for runs in every:
        if runs.settings["method"] == "unlabelled":
            targets.append(target(runs, Runs("base", runs.lines[:1], "before"), 1 / 2, 0))
        elif runs.settings["method"] == "aligned":
            rivals = (rival for rival in supervised if shared(rival) == shared(runs))
            targets += [target(runs, rival, 2 / 3, 0.01) for rival in rivals]
    base = Runs("base", every[0].lines[:1], "before")
    note = (
        f"{len(base.lines[0]['gold']):,} unseen items; unless it says otherwise, a figure is for "
        f"the {sum(number not in FORMATS for number in base.lines[0]['formats'])} unseen formats."
    )
    return "\n\n".join(
        [note, markdown([figures(runs) for runs in (base, *every)]), markdown(targets)]
    )
