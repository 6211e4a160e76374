"""Every figure of one dataset, model and strategy."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from samesay.formats import CANONICAL, FormatSet
from samesay_monitor.report.accuracy import marks_of
from samesay_monitor.report.by_format import (
    ElementFigures,
    FormatFigures,
    FormatTally,
    compared_pairs,
)
from samesay_monitor.report.calibration import Alternatives, Calibration
from samesay_monitor.report.canonicalizing import CanonicalizingFigures, CanonicalizingTally
from samesay_monitor.report.confidence import ConfidenceFigures, ConfidenceTally
from samesay_monitor.report.costs import tokens_in
from samesay_monitor.report.coverage import Coverage
from samesay_monitor.report.estimates import Estimate, Mean
from samesay_monitor.report.flips import Flip, Sample, answers_by_format, smallest_flip
from samesay_monitor.report.guessing import Commonest, GuessingTally
from samesay_monitor.report.mitigations import Mitigation, MitigationTally
from samesay_monitor.report.policies import Policies
from samesay_monitor.report.scores import (
    Score,
    Scores,
    ScoreTally,
    differ,
    is_free_text,
    is_unparsed,
    replied,
    score,
)
from samesay_monitor.report.strict import Standing, standing, strict_consistency
from samesay_monitor.report.subjects import Subject, SubjectTally
from samesay_monitor.report.vote import Vote
from samesay_monitor.trials import Group, Trial


@dataclass(frozen=True, slots=True)
class GroupReport:
    group: Group
    format_set: FormatSet
    items: int
    coverage: Coverage
    scores: Scores
    strict: Estimate | None
    incomplete_items: int  # some format lacks an answer
    commonest_answer: Commonest | None  # among the parsed replies
    chance: float | None
    at_chance: bool | None  # accuracy cannot be told from guessing, or is worse
    spread: Estimate | None
    unparsed: Estimate | None
    free_text: Estimate | None
    noise_floor: Estimate | None
    accuracy_when_consistent: Estimate | None
    accuracy_when_inconsistent: Estimate | None
    formats: list[FormatFigures]
    agreement: list[list[float | None]]
    elements: list[ElementFigures]
    subjects: list[Subject]
    confidence: ConfidenceFigures | None
    mitigations: list[Mitigation]
    policies: Policies
    canonicalizing: CanonicalizingFigures | None
    flips: list[Flip]


class Digest(NamedTuple):
    """What is needed of an item again, once all of them have been seen."""

    id: str
    gold: str | None
    score: Score
    answers: list[str | None]
    alternatives: dict[int, Alternatives]
    tokens: float


class GroupTally:
    def __init__(self, group: Group, format_set: FormatSet, vote: Vote) -> None:
        self.group = group
        self._format_set = format_set
        self._coverage = Coverage()
        self._scores = ScoreTally()
        self._standings: Counter[Standing] = Counter()
        self._guessing = GuessingTally()
        self._unparsed, self._free_text, self._noise = Mean(), Mean(), Mean()
        self._accuracy_when = {True: Mean(), False: Mean()}
        self._formats = FormatTally()
        self._subjects = SubjectTally()
        self._confidence = ConfidenceTally()
        self._mitigations = MitigationTally(vote)
        self._calibration = Calibration()
        self._canonicalizing = CanonicalizingTally()
        self._flips: Sample[Flip] = Sample()

    def add(self, trial: Trial) -> Digest:
        replies, pairs, marks = replied(trial), compared_pairs(trial), marks_of(trial)
        canonical = trial.formats.get(CANONICAL)
        answers = [seen.reading.answer for seen in replies.values()]
        item = score(answers, trial.gold)
        self._scores.add(item)
        self._coverage.add(trial, replies, item)
        self._standings[standing(trial)] += 1
        self._guessing.add(answers, trial.gold, trial.chance)
        if replies:
            self._unparsed.add(sum(map(is_unparsed, replies.values())) / len(replies))
            self._free_text.add(sum(map(is_free_text, replies.values())) / len(replies))
        self._noise.add(differ(canonical, trial.control))
        self._formats.add(trial, pairs, marks)
        self._mitigations.add(trial, replies, item)
        self._canonicalizing.add(trial)
        if trial.subject:
            self._subjects.add(trial.subject, item, marks)
        if item.setwise is not None:
            self._accuracy_when[bool(item.setwise)].add(item.accuracy)
            self._confidence.add(replies, canonical, bool(item.setwise))
        if not all(pairs.values()):
            self._flips.offer(lambda: smallest_flip(trial, pairs))
        alternatives = {number: seen.reading.alternatives for number, seen in replies.items()}
        if any(alternatives.values()):
            self._calibration.learn(alternatives, countable=trial.chance is not None)
        tokens = tokens_in(list(replies.values())) / max(1, len(replies))
        return Digest(trial.id, trial.gold, item, answers_by_format(trial), alternatives, tokens)

    def calibrate(self, item: Digest) -> None:
        if self._calibration.applies and any(item.alternatives.values()):
            answers = [
                self._calibration.answer(number, item.answers[number], alternatives)
                for number, alternatives in item.alternatives.items()
            ]
            after = score(answers, item.gold)
            self._mitigations.record("batch_calibration", item.score, after, 1, item.tokens)

    def result(self, policies: Policies) -> GroupReport:
        scores = self._scores.result()
        accuracy, chance = scores.accuracy, self._guessing.chance()
        return GroupReport(
            group=self.group,
            format_set=self._format_set,
            items=self._scores.items,
            coverage=self._coverage,
            scores=scores,
            strict=strict_consistency(self._standings),
            incomplete_items=self._standings["incomplete"],
            commonest_answer=self._guessing.commonest_answer(),
            chance=chance,
            at_chance=accuracy.low <= chance if accuracy and chance else None,
            spread=self._formats.accuracy.spread(),
            unparsed=self._unparsed.result(),
            free_text=self._free_text.result(),
            noise_floor=self._noise.result(),
            accuracy_when_consistent=self._accuracy_when[True].result(),
            accuracy_when_inconsistent=self._accuracy_when[False].result(),
            formats=self._formats.formats(),
            agreement=self._formats.agreement(),
            elements=self._formats.elements(),
            subjects=self._subjects.result(),
            confidence=self._confidence.result(),
            mitigations=self._mitigations.result(),
            policies=policies,
            canonicalizing=self._canonicalizing.result(),
            flips=self._flips.result(),
        )
