"""Names the model and the template of a request, from sets that never outgrow their caps."""

from dataclasses import dataclass

from cachetools import LRUCache

from samesay.formats import Skeleton
from samesay.formats.names import storable, template_name

OTHER = "other"

# Each template may be used with this many models, on average.
_PAIRS_A_TEMPLATE = 10
# Text before the first field may be a value, such as a pasted document. So once this many
# templates share their labels, a further text has to come back before it counts as fixed.
_TRUSTED_TEXTS = 5
# A user's name in the instructions comes back with every turn, so there is a limit all the same.
_MAX_TEXTS = 20


@dataclass(frozen=True, slots=True)
class Template:
    name: str
    skeleton: Skeleton


_OVERFLOW = Template(OTHER, Skeleton((), ""))


class Naming:
    """First come, first named. All that arrives past a cap is `other`."""

    def __init__(self, max_models: int, max_templates: int) -> None:
        self._max_models = max_models
        self._max_templates = max_templates
        self._models: set[str] = set()
        self._templates: dict[str, Template] = {}
        self._pairs: set[tuple[str, str]] = set()
        self._names: LRUCache[Skeleton, str] = LRUCache(1024)
        self._seen_once: LRUCache[str, None] = LRUCache(4096)

    def name(self, model: str, given: str | None, skeleton: Skeleton) -> tuple[str, Template]:
        """`given` is the caller's own name for the template."""
        model = self._model(model)
        template = self._admit(storable(given), skeleton) if given else self._found(skeleton)
        if (pair := (model, template.name)) not in self._pairs:
            if len(self._pairs) >= _PAIRS_A_TEMPLATE * self._max_templates:
                return model, _OVERFLOW
            self._pairs.add(pair)
        return model, template

    def _model(self, model: str) -> str:
        if model not in self._models and (model := storable(model)) not in self._models:
            if len(self._models) >= self._max_models:
                return OTHER
            self._models.add(model)
        return model

    def _found(self, skeleton: Skeleton) -> Template:
        if (name := self._names.get(skeleton)) is None:
            name = self._names[skeleton] = template_name(skeleton)
        if name in self._templates or not skeleton.fixed:
            return self._admit(name, skeleton)
        alike = sum(one.skeleton.labels == skeleton.labels for one in self._templates.values())
        if alike < (_MAX_TEXTS if name in self._seen_once else _TRUSTED_TEXTS):
            return self._admit(name, skeleton)
        self._seen_once[name] = None
        return self._found(skeleton._replace(fixed=""))

    def _admit(self, name: str, skeleton: Skeleton) -> Template:
        if name not in self._templates:
            if name == OTHER or len(self._templates) >= self._max_templates:
                return _OVERFLOW
            self._templates[name] = Template(name, skeleton)
        return self._templates[name]
