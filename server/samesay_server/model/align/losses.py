"""The loss of one batch, in which every item comes in the same number of formats."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import PreTrainedModel

from samesay_server.model.align.schedule import Lesson
from samesay_server.model.align.settings import Method, Settings

_IGNORED = -100
_TINY = 1e-6


def loss_of(model: PreTrainedModel, lessons: Sequence[Lesson], settings: Settings) -> Tensor:
    rows = [(prompt, lesson.example) for lesson in lessons for prompt in lesson.prompts]
    # Padded on the left, the replies share the last columns, and only those need logits.
    ids = _padded([[*prompt, *example.reply[:-1]] for prompt, example in rows], -1, model.device)
    wanted = _padded([example.reply for _, example in rows], _IGNORED, model.device)
    aligning = settings.method is not Method.SUPERVISED
    mask = (ids >= 0).long()
    output = model(
        input_ids=ids.clamp(min=0),
        attention_mask=mask,
        position_ids=(mask.cumsum(-1) - 1).clamp(min=0),
        use_cache=False,
        output_hidden_states=aligning,
        logits_to_keep=wanted.shape[1],
    )
    logits = output.logits[:, -wanted.shape[1] :]
    loss = cross_entropy(logits.flatten(0, 1), wanted.flatten(), ignore_index=_IGNORED)
    if not aligning:
        return loss

    # The column, from the right, whose output is the answer's first token.
    columns = [example.decision - len(example.reply) for _, example in rows]
    deciding = torch.arange(len(rows), device=ids.device), torch.tensor(columns, device=ids.device)
    depth = len(output.hidden_states) - 1  # the first holds the embeddings
    first, last = sorted(max(1, round(share * depth)) for share in settings.layers)
    states = torch.stack([each[deciding] for each in output.hidden_states[first : last + 1]])
    distances = format_distance(torch.unflatten(states, 1, (len(lessons), -1)))
    return loss + settings.alignment * distances.mean()


def format_distance(states: Tensor) -> Tensor:
    """For each layer of (layers, items, formats, width): variance by format over all variance.

    A plain distance could be lowered by shrinking every state, or by making all items alike.
    """
    within = states.var(dim=2).mean(dim=1).sum(dim=-1)
    return within / (states.flatten(1, 2).var(dim=1).sum(dim=-1) + _TINY)


def _padded(rows: Sequence[Sequence[int]], filler: int, device: torch.device) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([[filler] * (width - len(row)) + [*row] for row in rows], device=device)
