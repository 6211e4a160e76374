"""Judges that read a comparison as a model would, from the prompt alone."""

import json
import re
from types import SimpleNamespace

from tests.support.model import FakeModel, prompt_of

JUDGE = "judge"


def comparison_of(body):
    prompt = prompt_of(body)
    texts, end = json.JSONDecoder().raw_decode(prompt)
    same, different = re.findall(r"write only: (\S+)", prompt[end:])
    question, one, other = texts.values()
    return SimpleNamespace(question=question, one=one, other=other, same=same, different=different)


class FakeJudge(FakeModel):
    """Says what `rule` makes of a comparison. By default it finds any two replies the same."""

    def __init__(self, rule=lambda asked: asked.same):
        super().__init__()
        self.rule = rule

    def say(self, body):
        return self.rule(comparison_of(body))


def by_first_word(asked):
    return asked.same if asked.one.split()[0] == asked.other.split()[0] else asked.different


def judged(model, judge):
    """A script for an upstream that serves both."""

    async def script(seen, request):
        is_judge = seen.method == "POST" and seen.body["model"] == JUDGE
        return await (judge if is_judge else model)(seen, request)

    return script


def comparisons(upstream):
    bodies = (seen.body for seen in upstream.seen if seen.method == "POST")
    return [comparison_of(body) for body in bodies if body["model"] == JUDGE]
