"""The name of a template."""

import hashlib
import re

from samesay.formats.skeleton import Skeleton

MAX_NAME_LENGTH = 128

_NUMBER = re.compile(r"\d+")
_UNSTORABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def template_name(skeleton: Skeleton) -> str:
    """Such as review-question-answer-3fa2c19b. Every process gives a skeleton the same one."""
    # A date or a count in the instructions is a value, and so are case and spacing.
    fixed = "".join(_NUMBER.sub("0", skeleton.fixed).casefold().split())
    digest = hashlib.sha256(ascii((skeleton.labels, fixed)).encode()).hexdigest()[:8]
    words = "-".join(skeleton.labels[:3]).replace(" ", "_")[:48] or "unlabelled"
    return f"{storable(words)}-{digest}"


def possible_names(given: str | None, skeleton: Skeleton) -> list[str]:
    """The most exact first. Where the text before its fields varies, only the labels name it."""
    found = [template_name(skeleton), template_name(skeleton._replace(fixed=""))]
    return [storable(given), *found] if given else found


def storable(name: str) -> str:
    return _UNSTORABLE.sub("\ufffd", name[:MAX_NAME_LENGTH])
