"""What each remedy gains and costs, beside doing nothing on the same items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from samesay.formats import CANONICAL, WIDE_FORMATS
from samesay_monitor.report.costs import tokens_in
from samesay_monitor.report.estimates import Average, Estimate
from samesay_monitor.report.scores import PairedTally, Score, Scores, score
from samesay_monitor.report.vote import Served, Vote
from samesay_monitor.trials import Seen, Trial

Name = Literal[
    "none",
    "reference_guided",
    "self_consistency",
    "format_vote",
    "gated_format_vote",
    "batch_calibration",
    "canonicalize",
]


@dataclass(frozen=True, slots=True)
class Mitigation:
    name: Name
    items: int
    calls: float  # for each request
    tokens: float | None  # likewise; None where no usage was recorded
    scores: Scores
    baseline: Scores
    gain: Scores
    by_construction: bool
    # Every simulated vote on an item draws on the same replies, where real ones would ask anew.
    upper_bound: bool


class _Tally:
    def __init__(self) -> None:
        self.paired, self.calls, self.tokens = PairedTally(), Average(), Average()

    def result(self, name: Name, *, wide: bool) -> Mitigation:
        paired = self.paired.result()
        scores, certain = paired.after, name == "canonicalize" and not wide
        if certain and scores.setwise:
            one = Estimate(1.0, 1.0, 1.0, scores.setwise.items, "by_construction")
            scores = replace(scores, pairwise=one, setwise=one)
        calls, tokens = self.calls.result() or 0.0, self.tokens.result() or None
        figures = scores, paired.before, paired.change
        is_vote = name in ("format_vote", "gated_format_vote")
        return Mitigation(name, paired.items, calls, tokens, *figures, certain, is_vote)


class MitigationTally:
    def __init__(self, vote: Vote) -> None:
        self._vote = vote
        self._tallies = {name: _Tally() for name in get_args(Name)}
        self._gate_was_used = self._wide = False

    def add(self, trial: Trial, replies: Mapping[int, Seen], baseline: Score) -> None:
        """Each of `replies` stands for one request, which reached the proxy in that format."""
        self._wide = trial.format_set == "wide"
        for name, served in self._serve(trial, replies).items():
            if served:
                calls = [seen for request in served for seen in request.calls]
                after = score([request.answer for request in served], trial.gold)
                cost = len(calls) / len(served), tokens_in(calls) / len(served)
                self.record(name, baseline, after, *cost)

    def record(self, name: Name, before: Score, after: Score, calls: float, tokens: float) -> None:
        tally = self._tallies[name]
        tally.paired.add(before, after)
        tally.calls.add(calls)
        tally.tokens.add(tokens)

    def _serve(self, trial: Trial, replies: Mapping[int, Seen]) -> dict[Name, list[Served]]:
        voted = list(self._vote.each_as_primary(replies, trial.control, trial.unreturnable))
        gated = [
            _once(primary) if len(vote.calls) > 1 and self._vote.cleared(primary) else vote
            for primary, vote in zip(replies.values(), voted, strict=True)
        ]
        self._gate_was_used = self._gate_was_used or gated != voted
        referenced = [trial.referenced[number] for number in replies if number in trial.referenced]
        sampled = [trial.samples[number] for number in replies if trial.samples.get(number)]
        canonical = trial.formats.get(CANONICAL)
        return {
            "none": [_once(seen) for seen in replies.values()],
            "reference_guided": [_once(seen) for seen in referenced] if _whole(referenced) else [],
            "self_consistency": list(map(_majority, sampled)) if all(map(_whole, sampled)) else [],
            "format_vote": voted,
            "gated_format_vote": gated,
            # It undoes the study's formats, and none of those that `wide` adds.
            "canonicalize": (
                [_once(seen if n in WIDE_FORMATS else canonical) for n, seen in replies.items()]
                if canonical and not canonical.failed
                else []
            ),
        }

    def result(self) -> list[Mitigation]:
        return [
            tally.result(name, wide=self._wide)
            for name, tally in self._tallies.items()
            if tally.paired.items and (name != "gated_format_vote" or self._gate_was_used)
        ]


def _whole(calls: Sequence[Seen]) -> bool:
    """With calls missing a remedy would look more consistent, and cheaper, than it is."""
    return not any(seen.failed for seen in calls)


def _once(seen: Seen) -> Served:
    return Served(seen.reading.answer, (seen,))


def _majority(samples: Sequence[Seen]) -> Served:
    """A tie goes to the answer that was sampled first."""
    votes = Counter(seen.reading.answer for seen in samples if seen.reading.answer is not None)
    return Served(votes.most_common(1)[0][0] if votes else None, samples)
