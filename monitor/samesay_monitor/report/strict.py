"""Strict consistency, which the exit codes go by: every format must give the one answer.

Setwise consistency leaves out replies with no answer, so a run could pass by giving few answers.
"""

from collections import Counter
from typing import Literal

from samesay_monitor.report.estimates import Estimate, Mean
from samesay_monitor.report.scores import answer_of
from samesay_monitor.report.tables import count
from samesay_monitor.trials import Trial

Standing = Literal["consistent", "inconsistent", "incomplete", "one_prompt"]


def standing(trial: Trial) -> Standing:
    """An item is incomplete if any format lacks an answer, whatever the others say."""
    if len(trial.distinct) == 1 and len(trial.formats) == len(trial.numbers):
        return "one_prompt"
    answers = {answer_of(trial.formats.get(number)) for number in trial.numbers}
    if None in answers:
        return "incomplete"
    return "consistent" if len(answers) == 1 else "inconsistent"


def strict_consistency(standings: Counter[Standing]) -> Estimate | None:
    mean = Mean()
    for name, items in standings.items():
        mean.add(None if name == "one_prompt" else name == "consistent", items)
    return mean.result()


def shortfall(strict: Estimate | None, incomplete: int, least: float) -> str | None:
    """Why a group does not reach `least`, if it does not."""
    if not strict:
        return "no item could be checked"
    if strict.value >= least:
        return None
    why = f" (some format lacks an answer in {incomplete:,} of {count(strict.items, 'item')})"
    return f"strict consistency is {strict.value:.4f}, under {least:g}" + why * bool(incomplete)
