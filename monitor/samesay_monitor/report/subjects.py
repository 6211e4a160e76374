"""The figures of each subject."""

from collections import defaultdict
from dataclasses import dataclass

from samesay_monitor.report.accuracy import AccuracyTally, Marks
from samesay_monitor.report.estimates import Estimate
from samesay_monitor.report.scores import Score, Scores, ScoreTally

MAX_SUBJECTS = 100
OTHER_SUBJECTS = "(other subjects)"


@dataclass(frozen=True, slots=True)
class Subject:
    subject: str
    items: int
    scores: Scores
    accuracy_by_format: list[Estimate | None]
    spread: Estimate | None


class SubjectTally:
    def __init__(self) -> None:
        self._scores: defaultdict[str, ScoreTally] = defaultdict(ScoreTally)
        self._accuracy: defaultdict[str, AccuracyTally] = defaultdict(AccuracyTally)

    def add(self, name: str, item: Score, marks: Marks) -> None:
        if name not in self._scores and len(self._scores) >= MAX_SUBJECTS:
            name = OTHER_SUBJECTS
        self._scores[name].add(item)
        self._accuracy[name].add(marks)

    def result(self) -> list[Subject]:
        return [self._subject(name) for name in sorted(self._scores)]

    def _subject(self, name: str) -> Subject:
        scores, accuracy = self._scores[name], self._accuracy[name]
        by_format = [accuracy.in_format(number) for number in accuracy.numbers]
        return Subject(name, scores.items, scores.result(), by_format, accuracy.spread())
