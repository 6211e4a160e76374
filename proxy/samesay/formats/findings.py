"""Why a line was or was not taken for a field, in the words that `samesay formats` prints."""

from enum import Enum
from typing import NamedTuple

from samesay.formats.field import Field


class Why(Enum):
    LISTED = "its label is in the profile's `labels`"
    FORM = "a prompt word, in a message that reads as a form"
    FRAME = "a prompt word that opens or closes a form around other text"

    FROZEN = "your code may look for this label in the reply"
    UNLISTED = "its label is not in the profile's `labels`"
    UNKNOWN = "not a prompt word; if your application wrote it, add it to `labels`"
    BODY = "it is in the body of a field"
    PASTED = "the message reads as a pasted text, and not as a form"
    ASIDE = "an option or a word of emphasis"
    QUOTED = "it is inside a fence, tags or quotation marks"
    DATA = "it reads as data, code, a log or a mail"
    PROSE = "what comes before the colon is no label"

    @property
    def is_field(self) -> bool:
        return self in (Why.LISTED, Why.FORM, Why.FRAME)


class Finding(NamedTuple):
    field: Field
    why: Why
