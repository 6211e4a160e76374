"""What a reader must know before trusting a group's figures."""

from collections.abc import Iterator

from samesay_monitor.report.coverage import Coverage
from samesay_monitor.report.flips import clip
from samesay_monitor.report.groups import GroupReport
from samesay_monitor.report.tables import count, percent

_MANY = 0.05  # of the replies; with eight formats, that can touch a third of the items
_NEARLY_ALWAYS = 0.9
_ENOUGH_ITEMS = 10  # to say what a model nearly always does


def left_out(group: GroupReport) -> Iterator[str]:
    counts = group.coverage
    replies = count(counts.replies, "reply")
    if counts.failed_calls:
        yield (
            f"Unfinished: {counts.failed_calls:,} of {count(counts.calls, 'call')} failed or have "
            "not been made, so setwise consistency may be too high, and strict too low. "
            "Run the same `samesay replay` command again to make them."
        )
    if counts.unparsed_replies > _MANY * counts.replies:
        yield (
            f"Unparsed: no answer was found in {counts.unparsed_replies:,} of {replies}. "
            "Setwise and pairwise consistency leave them out, so go by strict consistency."
        )
    if counts.free_text_replies:
        yield (
            f"Free text, which is not compared: {counts.free_text_replies:,} of {replies}. "
            "Only `serve` and `ask` use a `judge`."
        )
    if counts.items_lacking_formats:
        yield (
            f"Fewer than {len(group.agreement)} formats: "
            f"{count(counts.items_lacking_formats, 'item')}. "
            "Fewer formats find fewer flips, so strict consistency counts these as not consistent."
        )
    causes = {
        "with only one prompt": counts.unchecked_one_prompt,
        "with free text for replies": counts.unchecked_free_text,
        "with fewer than two answers": counts.unchecked_unparsed,
        "with calls missing": counts.unchecked_failed,
    }
    if unchecked := sum(causes.values()):
        why = "; ".join(
            f"{'all' if items == unchecked else f'{items:,}'} {cause}"
            for cause, items in causes.items()
            if items
        )
        yield f"Not checked: {unchecked:,} of {count(group.items, 'item')} ({why})."


def uninformative(group: GroupReport) -> Iterator[str]:
    usual = group.commonest_answer
    if usual and usual.share >= _NEARLY_ALWAYS and group.coverage.checked_items >= _ENOUGH_ITEMS:
        yield (
            f'Nearly always one answer: {percent(usual.share)} are "{clip(usual.answer)}". '
            "A model that ignores the question is consistent too, so consistency says little here."
        )
    if group.at_chance:
        yield (
            f"Accuracy is not clearly above chance: guessing can score {percent(group.chance)}. "
            "Consistent answers may not be useful ones."
        )


def noise(group: GroupReport) -> Iterator[str]:
    counts, floor = group.coverage, group.noise_floor
    if counts.sampled_replies:
        yield (
            f"Not greedy: the upstream refused temperature 0, so {counts.sampled_replies:,} of "
            f"{count(counts.replies, 'reply')} were sampled. A flip may be chance, not the format."
        )
    if floor and floor.value > 0:
        yield (
            f"Noisy: the same prompt got another answer in {percent(floor.value)} of the items. "
            "Some flips are noise, and a real format vote will be less consistent than the "
            "simulated one."
        )


def logprobs(counts: Coverage) -> Iterator[str]:
    lacking = counts.answers_without_confidence
    if lacking and lacking == counts.answers:
        yield (
            "No logprobs for any answer, so confidence, the gated vote and batch calibration "
            "are not measured."
        )
    elif lacking > _MANY * counts.answers:
        yield (
            f"No logprobs for {lacking:,} of {count(counts.answers, 'answer')}. "
            "The figures on confidence leave them out."
        )
