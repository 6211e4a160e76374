"""What was asked and answered for each item: where runs and recorded files meet the report."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from samesay.answers import AnswerRule, Reading
from samesay.formats import FormatSet, formats_of
from samesay.formats.names import Likeness
from samesay.profile import Profile
from samesay.wire.dialect import Usage


@dataclass(frozen=True, slots=True, order=True)
class Group:
    """The trials that are summed up together."""

    dataset: str
    model: str
    strategy: str  # "as-written" for logged requests


@dataclass(frozen=True, slots=True)
class Seen:
    """One reply."""

    reading: Reading
    text: str = ""
    usage: Usage = field(default_factory=Usage)
    greedy: bool = True
    failed: bool = False  # the call itself failed, or has not been made yet


@dataclass(frozen=True, slots=True)
class Trial:
    """One item, put to one model with one strategy."""

    id: str
    group: Group
    formats: Mapping[int, Seen]  # formats that write the same prompt share one `Seen` object
    distinct: Sequence[int]  # one format for each different prompt; a single one if no fields
    gold: str | None = None  # in the normal form of `Reading.answer`
    subject: str | None = None
    chance: float | None = None  # the accuracy of guessing, where the answers can be counted
    control: Seen | None = None  # the canonical prompt, asked again
    as_sent: Seen | None = None  # a logged request, as its caller wrote it
    rewritten: bool = False  # canonicalizing changes that request
    referenced: Mapping[int, Seen] = field(default_factory=dict)  # with a Reference field
    samples: Mapping[int, Sequence[Seen]] = field(default_factory=dict)  # for self-consistency
    prompt: Callable[[int], str] | None = None  # the text in a format, made on demand
    template_names: Callable[[], Sequence[str]] = tuple  # those that a tuned gate looks up
    likeness: Callable[[], Likeness] | None = None  # for where it lists none of them
    format_set: FormatSet = "study"
    unreturnable: Collection[int] = ()  # formats that vote, but whose reply the proxy never sends

    @property
    def numbers(self) -> range:
        """The formats that it has if none is lacking."""
        return formats_of(self.format_set)


@dataclass(frozen=True, slots=True)
class Source:
    """A run folder or a recorded file. `trials` can be called again for another pass."""

    name: str
    trials: Callable[[], Iterator[Trial]]
    profile: Profile = field(default_factory=Profile)  # for simulating the proxy's policy
    facts: Mapping[str, str] = field(default_factory=dict)  # how it was made, for a report's head


def task_rule(task: str, choices: Sequence[str] = ()) -> AnswerRule:
    kinds = {"multiple_choice": "option", "true_false": "boolean", "math": "number"}
    return AnswerRule.model_validate({"kind": kinds.get(task, "label"), "choices": choices})
