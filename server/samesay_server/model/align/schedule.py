"""Which items each step trains on, and in which formats. It is the same for every method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random

from samesay.formats import CANONICAL, FORMATS
from samesay_server.model.align.examples import Example
from samesay_server.model.align.settings import Settings
from samesay_server.model.engine.generation import Prompt
from samesay_server.model.prompts import Item

LEAST_STEPS = 30
_POOL = 8  # batches whose items are sorted by length together, to spare padding


@dataclass(frozen=True, slots=True)
class Lesson:
    example: Example
    prompts: Sequence[Prompt]  # its item in several formats


@dataclass(frozen=True, slots=True)
class Schedule:
    items: Sequence[Item]
    examples: Sequence[Example]
    settings: Settings

    @property
    def steps(self) -> int:
        return self.settings.steps or max(LEAST_STEPS, len(self.items) // self.settings.batch_items)

    def __iter__(self) -> Iterator[list[Lesson]]:
        return islice(self._batches(), self.steps)

    def taught(self) -> list[Example]:
        """Those that some step uses."""
        used = {lesson.example.item for batch in self for lesson in batch}
        return [example for example in self.examples if example.item in used]

    def _batches(self) -> Iterator[list[Lesson]]:
        chance, examples = Random(self.settings.seed), list(self.examples)
        size = min(self.settings.batch_items, len(examples))
        while True:
            chance.shuffle(examples)
            whole = examples[: len(examples) - len(examples) % size]
            for start in range(0, len(whole), size * _POOL):
                pool = sorted(whole[start : start + size * _POOL], key=self._length)
                for at in chance.sample(range(0, len(pool), size), len(pool) // size):
                    yield [self._lesson(example, chance) for example in pool[at : at + size]]

    def _length(self, example: Example) -> int:
        return len(self.items[example.item].tokens(CANONICAL))

    def _lesson(self, example: Example, chance: Random) -> Lesson:
        item = self.items[example.item]
        prompts = list(dict.fromkeys(map(item.tokens, FORMATS)))
        chance.shuffle(prompts)
        wanted = range(self.settings.batch_formats)
        return Lesson(example, [prompts[at % len(prompts)] for at in wanted])
