"""The share caught against calls a request, with a panel for each model."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from samesay_monitor.files import replacing
from samesay_monitor.tuning.summary import heading, sampled
from samesay_monitor.tuning.tuner import Tuning

SUFFIXES = (".png", ".svg", ".pdf")

_BLUE, _ORANGE, _GREY = "#1f5fa8", "#c2570c", "#66707a"


def save_plot(tunings: Sequence[Tuning], path: Path) -> None:
    with matplotlib.rc_context():
        matplotlib.rc("font", size=9)
        matplotlib.rc("text", parse_math=False)
        figure = Figure(figsize=(5.6, 3.4 * len(tunings)), layout="constrained")
        panels = figure.subplots(len(tunings), squeeze=False)[:, 0]
        for axes, tuning in zip(panels, tunings, strict=True):
            _draw(axes, tuning)
        with replacing(path, private=False) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=100)


def _draw(axes: Axes, tuning: Tuning) -> None:
    flips, full, chosen = max(tuning.main.flips, 1), sampled(tuning), tuning.main.chosen
    axes.plot([1, full.calls], [0, full.caught / flips], "--", color=_GREY, label="random sampling")
    gates = [
        (tuning.plain, _ORANGE, "confidence gate"),
        (tuning.main.points, _BLUE, "tuned, held out"),
    ]
    for points, colour, label in gates:
        calls, shares = [one.calls for one in points], [one.caught / flips for one in points]
        axes.step([1, *calls], [0, *shares], where="post", color=colour, label=label)
    axes.plot(chosen.calls, chosen.caught / flips, "o", color=_BLUE, label="the policy written")
    # The bundled font has few scripts, and a model's name may be in any.
    axes.set_title(heading(tuning).encode("ascii", "replace").decode()[-80:], size=9)
    axes.set(xlabel="calls a request, controls aside", ylabel="inconsistent items caught")
    axes.set(xlim=(1, None), ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", frameon=False)
