"""The report on a whole run or file."""

import json
import pickle
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryFile

from samesay.errors import SamesayError
from samesay.formats import FormatSet, set_name
from samesay_monitor.files import replacing_text
from samesay_monitor.report.estimates import Estimate
from samesay_monitor.report.groups import Digest, GroupReport, GroupTally
from samesay_monitor.report.policies import PolicyTally
from samesay_monitor.report.scores import ScoreTally
from samesay_monitor.report.strict import shortfall
from samesay_monitor.report.vote import Vote
from samesay_monitor.trials import Group, Source


@dataclass(frozen=True, slots=True)
class Report:
    # These four are pooled over the groups, in which an item counts once for each.
    items: int
    accuracy: float | None
    pairwise: float | None
    setwise: float | None
    name: str
    finished: bool
    format_set: FormatSet
    facts: Mapping[str, str]
    groups: list[GroupReport]


def summarize(source: Source, items: Path | None = None) -> Report:
    """Reads the source once. Each item's answers are written to `items`, if that is given."""
    vote, pooled = Vote(source.profile), ScoreTally()
    tallies: dict[Group, GroupTally] = {}
    policies: dict[Group, PolicyTally] = {}
    with ExitStack() as files:
        # The second pass reads digests from disk: far quicker than parsing each reply again.
        spool = files.enter_context(TemporaryFile())
        for trial in source.trials():
            if trial.group not in tallies:
                tallies[trial.group] = GroupTally(trial.group, trial.format_set, vote)
                policies[trial.group] = PolicyTally(trial.group, source.profile)
            digest = tallies[trial.group].add(trial)
            pooled.add(digest.score)
            pickle.dump((trial.group, digest, policies[trial.group].add(trial)), spool)
        if not tallies:
            raise SamesayError(f"{source.name} holds no items.")
        spool.seek(0)
        out = items and files.enter_context(replacing_text(items))
        for _ in range(pooled.items):
            group, digest, first_reply = pickle.load(spool)
            tallies[group].calibrate(digest)
            for other in policies.values() if first_reply else ():
                other.offer(group, first_reply)
            if out:
                out.write(_item_line(digest, group if len(tallies) > 1 else None))
    groups = [tallies[group].result(policies[group].result()) for group in sorted(tallies)]
    scores = pooled.result()
    values = _value(scores.accuracy), _value(scores.pairwise), _value(scores.setwise)
    finished = not any(group.coverage.failed_calls for group in groups)
    format_set = groups[0].format_set  # a source has only one
    facts = {**source.facts, "formats": set_name(format_set)}
    return Report(pooled.items, *values, source.name, finished, format_set, facts, groups)


def _item_line(item: Digest, group: Group | None) -> str:
    line = {"id": item.id, "answers": item.answers}
    return json.dumps({**line, "group": asdict(group)} if group else line) + "\n"


def _value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None


def title(group: Group) -> str:
    return " / ".join(filter(None, (group.dataset, group.model, group.strategy)))


def shortfalls(report: Report, least: float) -> list[str]:
    """Why the report does not show a strict consistency of `least` in every group."""
    found = []
    for group in report.groups:
        strict = group.strict if group.coverage.checked_items else None
        if problem := shortfall(strict, group.incomplete_items, least):
            found.append(f"{title(group.group)}: {problem}")
    return found
