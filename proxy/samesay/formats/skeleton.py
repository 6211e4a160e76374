"""What the prompts of one template share, in whichever format they are written."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from samesay.formats.field import Field
from samesay.formats.prompt import Passage, Prompt
from samesay.formats.prompt_words import Role, role_of

MAX_LABELS = 12
MAX_FIXED_LENGTH = 2000

# A shorter text says too little to tell one system prompt from another.
_TELLING_LENGTH = 20

Placed = Sequence[tuple[int, Field]]


class Skeleton(NamedTuple):
    """Only `labels` may be shown without `capture`. The texts may hold a user's words."""

    labels: tuple[str, ...]  # in lower case, each once, however many demonstrations repeat it
    fixed: str
    instructions: str = ""  # of the system messages alone
    declared: tuple[str, ...] = ()  # the names of the tools, and the keys of the response schema
    cued: bool = False  # its form has no speakers, and ends in a label for the model to fill in
    without_form: "Skeleton | None" = None  # if it has both a system prompt and a form


def skeleton_of(parts: Iterable[tuple[str, Sequence[Field]]]) -> Skeleton:
    """Only the text before a part's first field is fixed: a value may run over many lines."""
    labels: dict[str, None] = {}
    heads = []
    for text, fields in parts:
        heads.append(text[: min(fields[0].start if fields else len(text), MAX_FIXED_LENGTH)])
        labels.update({field.key: None for field in fields})
    return Skeleton(tuple(labels)[:MAX_LABELS], "\n".join(heads)[:MAX_FIXED_LENGTH].strip())


def template_skeleton(prompt: Prompt, declared: tuple[str, ...] = ()) -> Skeleton:
    """From the system messages, and the last other message that has fields: history grows."""
    passages = prompt.passages
    # What follows a label is a value, even where that label is no field.
    ends = {index: line.start for index, line in reversed(prompt.labelled_lines)}
    parts = {
        index: (passages[index].text[: ends.get(index, MAX_FIXED_LENGTH)], fields)
        for index, fields in _shared(passages, prompt.fields).items()
    }
    system = [index for index in parts if passages[index].instructs]
    form = [field for index in parts if not passages[index].instructs for field in parts[index][1]]
    bare = skeleton_of(parts[index] for index in system)
    instructions = bare.fixed
    if len(instructions) < _TELLING_LENGTH:
        instructions = skeleton_of((passages[index].text, ()) for index in system).fixed
    bare = bare._replace(instructions=instructions, declared=declared)
    if not form:
        return bare
    labels, fixed, *_ = skeleton_of(parts.values())
    is_chat = any(role_of(field.label, field.key) is Role.SPEAKER for field in form)
    cued = len(form) > 1 and not form[-1].has_value and not is_chat
    return Skeleton(labels, fixed, instructions, declared, cued, bare if instructions else None)


def literal_skeleton(prompt: Prompt) -> Skeleton:
    """With every labelled line taken for a field. Its labels may be content, so never show it."""
    shared = _shared(prompt.passages, prompt.labelled_lines)
    return skeleton_of((prompt.passages[index].text, own) for index, own in shared.items())


def _shared(passages: Sequence[Passage], fields: Placed) -> dict[int, list[Field]]:
    """The fields of each passage that a skeleton is made from."""
    fielded = (passages[index] for index, _ in reversed(fields))
    last = next((passage.message for passage in fielded if not passage.instructs), None)
    shared: dict[int, list[Field]] = {
        index: [] for index, passage in enumerate(passages) if passage.instructs
    }
    for index, field in fields:
        if index in shared or passages[index].message == last:
            shared.setdefault(index, []).append(field)
    return dict(sorted(shared.items()))
