"""A sample of the items that flipped, each with the smallest change of format that flips it."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from samesay.formats import CANONICAL, WIDE_FORMATS, describe, distance
from samesay_monitor.report.by_format import ELEMENTS, Pair
from samesay_monitor.report.scores import answer_of, differ
from samesay_monitor.trials import Trial
from samesay_monitor.unlike_lines import unlike_lines

SAMPLE_SIZE = 30
_MAX_LINES = 40
_MAX_CHARACTERS = 400

T = TypeVar("T")


class Sample(Generic[T]):
    """A uniform sample of a stream, in the stream's order, and the same one every time."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[T] = []
        self._random = random.Random(0)

    def offer(self, make: Callable[[], T]) -> None:
        self.count += 1
        place = self._random.randrange(self.count)
        if place < SAMPLE_SIZE:
            if len(self._kept) == SAMPLE_SIZE:
                del self._kept[place]
            self._kept.append(make())

    def result(self) -> list[T]:
        return list(self._kept)


@dataclass(frozen=True, slots=True)
class Side:
    format: int
    answer: str | None
    prompt: str  # shortened; a sample of the format where the prompt is not known
    reply: str


@dataclass(frozen=True, slots=True)
class Flip:
    id: str
    gold: str | None
    answers: list[str | None]
    change: list[str]
    before: Side
    after: Side
    noisy: bool  # the control differed too, so the format may not be the cause


def answers_by_format(trial: Trial) -> list[str | None]:
    return [answer_of(trial.formats.get(number)) for number in trial.numbers]


def smallest_flip(trial: Trial, pairs: Mapping[Pair, bool]) -> Flip:
    """The fewest elements changed, starting as near the canonical format as can be."""
    flips = [way for pair, agree in pairs.items() if not agree for way in (pair, pair[::-1])]
    start, end = min(flips, key=lambda way: (distance(*way), distance(way[0], CANONICAL), way))
    change = _change(start, end)
    prompts = _excerpts(*map(trial.prompt or describe, (start, end)))
    before, after = (
        Side(number, answer_of(trial.formats[number]), prompt, clip(trial.formats[number].text))
        for number, prompt in zip((start, end), prompts, strict=True)
    )
    noisy = bool(differ(trial.formats.get(CANONICAL), trial.control))
    return Flip(trial.id, trial.gold, answers_by_format(trial), change, before, after, noisy)


def _change(start: int, end: int) -> list[str]:
    if start in WIDE_FORMATS or end in WIDE_FORMATS:
        return [f"layout of format {start} to {end}"]
    return [
        ("add " if end & bit else "drop ") + name for bit, name in ELEMENTS if (start ^ end) & bit
    ]


def _excerpts(one: str, other: str) -> tuple[str, str]:
    """Of a long prompt, the last lines that show a difference."""
    first, second = one.split("\n"), other.split("\n")
    changed = [at for at, unlike in enumerate(unlike_lines(second, first)) if unlike]
    end = max(changed, default=0) + _MAX_LINES // 4
    start = max(0, min(end, len(first)) - _MAX_LINES)
    end = start + _MAX_LINES

    def excerpt(lines: list[str]) -> str:
        shown = [line[:_MAX_CHARACTERS] + "…" * (len(line) > _MAX_CHARACTERS) for line in lines]
        return "\n".join(["…"] * (start > 0) + shown[start:end] + ["…"] * (end < len(lines)))

    return excerpt(first), excerpt(second)


def clip(text: str) -> str:
    """Keeps both ends, since the answer is usually at one of them."""
    half = _MAX_CHARACTERS // 2
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:half]} … {text[-half:]}"
