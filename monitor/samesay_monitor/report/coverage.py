"""How much of a group was checked, and why the rest was not."""

from collections.abc import Mapping
from dataclasses import dataclass

from samesay_monitor.report.scores import Score, is_free_text, is_unparsed
from samesay_monitor.trials import Seen, Trial


@dataclass(slots=True)
class Coverage:
    checked_items: int = 0
    inconsistent_items: int = 0
    # The items with fewer than two answers to compare, by cause.
    unchecked_one_prompt: int = 0
    unchecked_unparsed: int = 0
    unchecked_free_text: int = 0
    unchecked_failed: int = 0
    items_lacking_formats: int = 0
    replies: int = 0  # to the formats, each different prompt once
    unparsed_replies: int = 0
    free_text_replies: int = 0
    sampled_replies: int = 0  # the upstream refused temperature 0
    answers_without_confidence: int = 0
    calls: int = 0  # with controls and mitigations
    failed_calls: int = 0  # or not made yet

    @property
    def answers(self) -> int:
        return self.replies - self.unparsed_replies - self.free_text_replies

    def add(self, trial: Trial, replies: Mapping[int, Seen], item: Score) -> None:
        self._add_calls(trial, replies)
        self.items_lacking_formats += len(trial.formats) < len(trial.numbers)
        if item.setwise is not None:
            self.checked_items += 1
            self.inconsistent_items += not item.setwise
        elif len(trial.distinct) < 2:
            self.unchecked_one_prompt += 1
        elif len(replies) < len(trial.distinct):
            self.unchecked_failed += 1
        elif any(map(is_free_text, replies.values())):
            self.unchecked_free_text += 1
        else:
            self.unchecked_unparsed += 1

    def _add_calls(self, trial: Trial, replies: Mapping[int, Seen]) -> None:
        self.replies += len(replies)
        for seen in replies.values():
            self.unparsed_replies += is_unparsed(seen)
            self.free_text_replies += is_free_text(seen)
            self.sampled_replies += not seen.greedy
            if seen.reading.answer is not None:
                self.answers_without_confidence += seen.reading.confidence is None
        calls = _calls(trial)
        self.calls += len(calls)
        self.failed_calls += sum([seen.failed for seen in calls])


def _calls(trial: Trial) -> list[Seen]:
    calls = [trial.control]
    for number in trial.distinct:
        calls += trial.formats.get(number), trial.referenced.get(number)
        calls += trial.samples.get(number, ())
    # A request that was written in one of the formats shares that format's call.
    if trial.as_sent and not any(seen is trial.as_sent for seen in trial.formats.values()):
        calls.append(trial.as_sent)
    return [seen for seen in calls if seen]
