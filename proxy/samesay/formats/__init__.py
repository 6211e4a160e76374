"""Private: finds the fields of a prompt, canonicalizes them and makes its variants.

Text in, text out. Four invariants hold:

1. The study's eight formats of a prompt canonicalize to the same text, apart from the case of
   labels that keep theirs. So no rule may read what they change in a field: one leading space,
   the label's case, or the space after the colon.
2. Only a field's label and the spaces beside it change; in the formats that `wide` adds, also
   list markers and whitespace. In doubt, text is left alone.
3. The reply parses as it would have: labels of the output contract are frozen, and recased
   labels get the caller's spelling back, as varied labels get its spaces.
4. A message's canonical form depends on no later message.

Every pass is linear in the text: repeats in patterns are bounded or possessive.
"""

from samesay.formats.field import CANONICAL, FORMATS
from samesay.formats.prompt import Passage, Prompt, parse_prompt
from samesay.formats.restore import LabelRestorer
from samesay.formats.sets import (
    WIDE_FORMATS,
    FormatSet,
    describe,
    distance,
    formats_of,
    set_name,
    set_of,
)
from samesay.formats.skeleton import Skeleton

__all__ = [
    "CANONICAL",
    "FORMATS",
    "WIDE_FORMATS",
    "FormatSet",
    "LabelRestorer",
    "Passage",
    "Prompt",
    "Skeleton",
    "describe",
    "distance",
    "formats_of",
    "parse_prompt",
    "set_name",
    "set_of",
]
